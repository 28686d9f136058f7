"""The judges of the exercises, a file for one lesson or two. Importing this registers them.

Above each judge stands the function that draws its cases. A judge's later parameters have defaults,
so that a case which a lecturer wrote for an earlier release keeps its meaning.
"""

from workbench.course.exercises import (
    algorithms,
    bug_hunt,
    capstone,
    contractions,
    first_steps,
    floating_point,
    gpu,
    models,
    outlining,
    parallelism,
    patterns,
    preprocessing,
    reading_ir,
    reductions,
    speed,
    tiling,
    tracing,
    training,
    upstream,
    vectors,
)

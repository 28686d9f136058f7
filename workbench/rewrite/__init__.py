"""Changing a program, and keeping the record of every change.

A pattern rewrites one op. A pass is patterns in phases. A pipeline is a list of passes, and
running it gives a `Lowering`: one stage per pass. Start with `driver`. Beside it, `budget` stops a
pass that grows without end, and `mistakes` watches over a student's patterns.
This package imports `build` and `ir`.
"""

from workbench.rewrite.driver import Phase
from workbench.rewrite.editing import Passes, pipeline
from workbench.rewrite.mistakes import Mistake
from workbench.rewrite.passes import (
    EXTRAS,
    PASSES,
    PIPELINES,
    Pass,
    borrowed,
    define_pass,
    function_pass,
    module_pass,
    once,
    repeatedly,
)
from workbench.rewrite.patterns import Pattern, module_of, pattern
from workbench.rewrite.pipelines import Lowering, Pipeline, lower, run_unrecorded
from workbench.rewrite.record import Refusal, Rewrite, Stage
from workbench.rewrite.rewriter import Rewriter

"""Schedules: which op to tile, fuse and vectorize, and how, said step by step.

`interpreter` is the pass that runs a script of the `transform` dialect, and `python` writes such a
script from calls. The steps use the code of the passes: there is no second way to tile.
"""

from workbench.schedule import interpreter
from workbench.schedule.python import Handle, Schedule

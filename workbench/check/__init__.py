"""Running every stage, and judging what it gives and how long it takes.

`checker` is the place to start. `trials` chooses the inputs, and `witnesses` aims some of them.
`outcomes` runs a stage, `verdicts` judges its result, and `blame` finds the rewrite at fault.
This package imports `backend` and what is below it.
"""

from workbench.check.checker import Checker, check
from workbench.check.counterexample import Counterexample
from workbench.check.equivalence import equivalent
from workbench.check.report import Culprit, Report, StageReport

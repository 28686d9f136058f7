"""Changing a program, and keeping the record of every change.

A pattern rewrites one op. A pass is patterns in phases. A pipeline is a list of passes, and
running it gives a `Lowering`: one stage per pass. `editing` has pipelines as values, and
`mistakes` watches over a student's patterns, with the help of `misuse`.
This package imports `ir` and `dialects`.
"""

from workbench.rewrite.editing import Passes, pipeline
from workbench.rewrite.mistakes import Mistake
from workbench.rewrite.passes import PASSES, PIPELINES, Pass, Phase, define_pass, once, repeatedly
from workbench.rewrite.patterns import Pattern, pattern
from workbench.rewrite.pipelines import Lowering, Pipeline, lower, run_unrecorded
from workbench.rewrite.record import Refusal, Rewrite, Stage
from workbench.rewrite.rewriter import Rewriter

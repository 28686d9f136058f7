"""Two rewrites that are right on paper and lose accuracy in floats. They are off by default."""

from workbench import build
from workbench.ir import Operation
from workbench.rewrite import Rewriter, pattern

_IS_OFF = "{} loses the digits of a small x; the option decompose-log1p-expm1 does it anyway"


@pattern("stablehlo.log_plus_one")
def decompose_log1p(op: Operation, rewriter: Rewriter, enabled: bool = True) -> None:
    """log_plus_one(x)  ->  log(x + 1)

    In f32, 1e-10 + 1 is 1, so this gives 0 where the right answer is 1e-10.
    """
    if not enabled:
        return rewriter.decline(_IS_OFF.format("log(x + 1)"))
    rewriter.replace_casting(op, build.log(op.operands[0] + 1))


@pattern("stablehlo.exponential_minus_one")
def decompose_expm1(op: Operation, rewriter: Rewriter, enabled: bool = True) -> None:
    """exponential_minus_one(x)  ->  exponential(x) - 1

    In f32, exp(1e-10) is 1, so this gives 0 where the right answer is 1e-10.
    """
    if not enabled:
        return rewriter.decline(_IS_OFF.format("exp(x) - 1"))
    rewriter.replace_casting(op, build.exp(op.operands[0]) - 1)

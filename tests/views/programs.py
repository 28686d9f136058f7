"""Small programs that between them have something for every view."""

import threading

import numpy as np

import workbench as wb
from tests.reductions import COMBINERS, reduce_text

SUM = reduce_text([8, 70], [1], "f32", COMBINERS["add"], 0.0)
X = np.arange(560, dtype=np.float32).reshape(8, 70)

ROUTE = "canonicalize-reduction, hlo-to-linalg, tile{vector-bits=128}, vectorize, lower-vector-multi-reduction"
THREADED = "hlo-to-linalg, tile{sizes=2,16}, tile-to-in-parallel, vectorize"

NAME = "<script>window.ran=1</script><img src=x onerror=window.ran=1>'\"&amp;`\\N"
ODDLY_NAMED = SUM.replace("@main", '@"' + NAME.replace("\\", "\\5C").replace('"', "\\22") + '"')

WEIGHTS = ", ".join(f"{n}.5" for n in range(40))
SCALED = f"""func.func @main(%x: tensor<40xf32>) -> tensor<40xf32> {{
  %w = stablehlo.constant dense<[{WEIGHTS}]> : tensor<40xf32>
  %a = stablehlo.negate %x : tensor<40xf32>
  %b = stablehlo.subtract %a, %w : tensor<40xf32>
  return %b : tensor<40xf32>
}}"""

ENDLESS = """func.func @main() -> i1 {
  %true = arith.constant true
  scf.while : () -> () { scf.condition(%true) } do { scf.yield }
  return %true : i1
}"""


@wb.pattern("stablehlo.subtract")
def add_instead(op, rewriter):
    """A mistake: x - y  ->  x + y"""
    rewriter.replace(op, rewriter.value("stablehlo.add", *op.operands))


def hold_blame(explorer):
    """Its stages get their verdicts, but nothing is blamed until the event that this gives is set."""
    checker, may_blame = explorer.sessions[0].checker, threading.Event()
    report = checker.report
    checker.report = lambda stages: may_blame.wait() and report(stages)
    return may_blame


def chain(length):
    """A function of `length` elementwise ops, one after another."""
    names = ["abs", "negate", "sine", "tanh"]
    lines = [f"%v{n + 1} = stablehlo.{names[n % 4]} %v{n} : tensor<8xf32>" for n in range(length)]
    head = "func.func @main(%v0: tensor<8xf32>) -> tensor<8xf32> {"
    return wb.parse("\n".join([head, *lines, f"return %v{length} : tensor<8xf32>", "}"]))

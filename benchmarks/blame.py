"""How long `wb.check` takes to find one wrong rewrite among 1,000, with no inputs given.

    python benchmarks/blame.py [REWRITES]

Times are of the processor, and leave out importing numba.
"""

import sys
import time

import workbench as wb

TYPE = "tensor<16xf32>"


def chain(count: int) -> wb.Module:
    """x + 1 - 1 + 1 - 1 ..., with each step on a line of its own."""
    lines = [f"%v{i + 1} = stablehlo.subtract %v{i}, %c{i % 2} : {TYPE}" for i in range(count)]
    constants = [f"%c{i} = stablehlo.constant dense<{n}.0> : {TYPE}" for i, n in enumerate((1, -1))]
    body = "\n".join([*constants, *lines, f"return %v{count} : {TYPE}"])
    return wb.parse(f"func.func @main(%v0: {TYPE}) -> {TYPE} {{\n{body}\n}}")


def one_wrong_rewrite(count: int):
    """A lowering, and the number of its wrong rewrite."""
    module, wrong = chain(count), count * 7 // 10

    @wb.pattern("stablehlo.subtract")
    def add_the_opposite(op, rewriter):
        x, y = op.operands
        sign = 1 if op.location.line == wrong + 4 else -1
        opposite = rewriter.constant(sign * wb.splat_value(y), y.type, "stablehlo.constant")
        rewriter.replace(op, rewriter.value("stablehlo.add", x, opposite))

    return wb.lower(module, [add_the_opposite]), wrong


def main() -> None:
    wb.check(wb.lower(chain(2), []))
    start = time.process_time()
    lowering, wrong = one_wrong_rewrite(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
    print(f"{len(lowering.stages[1].rewrites)} rewrites: {time.process_time() - start:.2f} s")
    for compiled in (False, True):
        start = time.process_time()
        report = wb.check(lowering, compiled=compiled)
        print(f"wb.check(compiled={compiled}): {time.process_time() - start:.2f} s")
        assert report.culprit.rewrite.index == wrong, report.culprit
    print(report.culprit)


if __name__ == "__main__":
    main()

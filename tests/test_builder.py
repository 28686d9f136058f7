"""`workbench.build`, the operators on values, and ops made through their classes."""

import operator
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from tests.stages import assert_same, ops
from workbench import build
from workbench.dialects import indexing, stablehlo, vector
from workbench.dialects.func import Return, create_function
from workbench.ir import (
    F32,
    F64,
    I1,
    I32,
    INDEX,
    SCALARS,
    Block,
    Builder,
    Module,
    Region,
    TensorType,
    VectorType,
)

ROOT = Path(__file__).parent.parent


def function(types, body):
    module = Module(regions=[Region(Block())])
    with Builder(module.body) as b:
        create_function(b, "main", build.region_of(types, body, Return, isolated=True))
    module.verify()
    return module


def run(module, *inputs):
    result = wb.interpret(module, *inputs)
    assert_same(wb.interpret(wb.lower(module, "plain").final, *inputs), result)
    return result


FORMULAS = {
    "f32": [lambda x, y: (x + y) * x - y / 2, lambda x, y: 3 - abs(-x) / (1 + y * y), lambda x, y: 2 / x + np.float32(3) * y],
    "i32": [lambda x, y: (x & y) ^ (~x | 5), lambda x, y: (x << 2) - (y >> 1) * -x, lambda x, y: 7 - abs(x) + (1 << (y & 3))],
}  # fmt: skip
COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge]


@pytest.mark.parametrize("container", [TensorType, VectorType])
@pytest.mark.parametrize("name", FORMULAS)
def test_operators_give_what_numpy_gives(container, name):
    type = container([4], SCALARS[name])
    x, y = np.array([[-7, 3, 1, 9], [2, 3, -4, 5]], type.dtype)
    for formula in (*FORMULAS[name], *COMPARISONS):
        assert_same(run(function([type, type], formula), x, y), formula(x, y))


def test_the_type_picks_the_dialect():
    types = {"stablehlo.add": TensorType([2], F32), "arith.addf": F32, "arith.addi": I32}
    for name, type in types.items():
        assert len(ops(function([type], lambda x: x + 1), name)) == 1


def test_a_number_fills_a_shape_that_is_known_only_at_run_time():
    module = function([TensorType([-1], F32)], lambda x: 1 - x)
    assert_same(run(module, np.float32([1, 2, 5])), np.float32([0, -1, -4]))


def test_a_comparison_with_nan_is_false_unless_it_asks_whether_they_differ():
    module = function([F32], lambda x: [x < x, x >= x, x.equals(x), x.differs(x)])
    assert list(run(module, np.float32("nan"))) == [False, False, False, True]


def test_arithmetic_on_known_indices_makes_no_op():
    def body(n):
        four = build.index(4)
        assert (four * 3 - 2, n * 0, build.minimum(four, 9), build.ceil_divide(four, 3)) == (
            10,
            0,
            4,
            2,
        )
        assert n + 0 is n and 1 * n is n and n // 1 is n
        return [(n - 9) // 4, build.remainder(n - 9, 4)]

    assert list(run(function([INDEX], body), 2)) == [-2, -3]


def test_conversions_keep_the_number():
    module = function(
        [I32], lambda x: [x.to(F64), x.to(I1), x.to(INDEX), build.convert(x, F64, SCALARS["ui32"])]
    )
    assert list(run(module, np.int32(-2))) == [-2, True, -2, 2**32 - 2]


def test_a_loop_carries_its_values():
    def fibonacci(n):
        with build.loop(0, n, carrying=[0, 1]) as loop:
            a, b = loop.carried
            loop.next(b, a + b)
        return loop.results[0]

    assert [run(function([INDEX], fibonacci), n) for n in (0, 1, 10)] == [0, 1, 55]


def test_loops_and_a_branch_update_a_tensor():
    def lower_triangle(x):
        with build.loops(build.sizes_of(x), carrying=[x]) as loops:
            (whole,), (i, j) = loops.carried, loops.position
            with build.when(j > i) as above:
                above.gives(build.store(build.constant(0, F32), whole, [i, j]))
                above.otherwise(whole)
            loops.next(*above.results)
        return loops.results

    x = np.arange(1, 13, dtype=np.float32).reshape(3, 4)
    assert_same(run(function([TensorType([-1, 4], F32)], lower_triangle), x), np.tril(x))


def test_an_op_is_made_through_its_class_and_remade_with_changes():
    def body(x):
        zero = build.constant(0, TensorType([], F32))
        adder = build.region_of([zero.type] * 2, operator.add, stablehlo.Return)
        rows = stablehlo.Reduce.make(inits=[zero], inputs=[x], dimensions=[1], regions=[adder])
        return [rows.result, rows.remake(dimensions=[0]).result]

    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert_same(run(function([TensorType([2, 3], F32)], body), x), (x.sum(1), x.sum(0)))


def hand_on_too_few(x):
    with build.loop(0, 3, carrying=[x, x]) as loop:
        loop.next(x)


@pytest.mark.parametrize(
    ("slip", "cause"),
    [
        (lambda x: x if x < 0 else -x, "decided when the program runs"),
        (lambda x: max(x, -x), "build.select"),
        (lambda x: x.to(I32) * 0.5, "0.5 is no i32"),
        (lambda x: x & x, "no op for `and` on vector<2xf32>"),
        (lambda x: vector.Transpose.of(x, permutaton=[0]), "no field `permutaton`.*`permutation`"),
        (lambda x: vector.Transpose.of(x, x), "takes source"),
        (hand_on_too_few, "carries 2 values, but `next` is given 1"),
    ],
)
def test_a_slip_is_named(slip, cause):
    with pytest.raises(wb.Error, match=cause):
        function([VectorType([2], F32)], slip)


def test_no_op_is_made_outside_a_pass():
    (x,) = function([F32], lambda x: x).symbols["main"].body.arguments
    with pytest.raises(wb.Error, match="only while a pattern or a pass runs"):
        x + x
    assert len(x.uses) == 1


def test_the_older_form_takes_its_builder_first():
    def triangular(n):
        b = wb.ir.current_builder()
        return indexing.loop(b, (0, n, 1), [b.index(0)], lambda i, xs: [indexing.add(b, xs[0], i)])

    assert run(function([INDEX], triangular), 5) == 10


@pytest.fixture(scope="module")
def manual():
    """What the blocks of `your_own_pass.md` define, from "Building ops" to "Editing a pipeline"."""
    text = (ROOT / "docs" / "your_own_pass.md").read_text(encoding="utf-8")
    section = text[text.index("## Building ops") : text.index("## Editing a pipeline")]
    names = {"wb": wb, "__name__": "manual"}
    for block in re.findall(r"```python\n(.*?)```", section, re.DOTALL):
        exec(block, names)
    yield names
    del wb.ir.REGISTRY["my.square"], wb.rewrite.PASSES["mark-deaths"]


@pytest.mark.parametrize(
    ("name", "formula"),
    [("reduce_transposed", lambda x: x.sum(1)), ("dot_to_loop", lambda x: x[0] @ x[1])],
)
def test_the_manuals_patterns_are_right(manual, name, formula):
    module = wb.lower(wb.trace(formula, np.ones((3, 5), np.float32)), "hlo-preprocess").final
    lowering = wb.lower(module, [manual[name]])
    assert lowering.stages[-1].rewrites and wb.check(lowering, compiled=False).ok


def test_the_manuals_op_and_function_pass_work(manual):
    text = """func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %y = my.square %x : (tensor<2xf32>) -> tensor<2xf32>
      %z = stablehlo.logistic %y : tensor<2xf32>
      return %z : tensor<2xf32> }"""
    steps = [manual["lower_square"], "mark-deaths", manual["expand_logistic"]]
    lowering = wb.lower(wb.parse(text), steps)
    marked = lowering.stage("mark-deaths")
    assert len(marked.rewrites) == 1 and marked.doc.startswith("Note on each op")
    assert ops(marked.module, "stablehlo.logistic")[0].attributes["my.deaths"] == 1
    assert not ops(lowering.final, "stablehlo.logistic") and wb.check(lowering, compiled=False).ok


def test_a_module_pass_is_blamed_like_a_pattern(monkeypatch):
    monkeypatch.setitem(wb.rewrite.PASSES, "swap-all", None)

    @wb.module_pass("swap-all")
    def swap_all(module, rewriter):
        for op in ops(module, "stablehlo.subtract"):
            rewriter.move_before(op)
            rewriter.replace(op, op.operands[1] - op.operands[0])

    module = function([TensorType([2], F32)] * 2, operator.sub)
    assert wb.check(wb.lower(module, "swap-all"), compiled=False).culprit.pattern == "swap_all"


@pytest.mark.slow
def test_mypy_sees_a_wrong_field(tmp_path):
    pytest.importorskip("mypy")
    lines = [
        "stablehlo.Transpose.of(x, permutation=[0])",
        "stablehlo.Transpose.of(x, permutaton=[0])",
        "stablehlo.Pad.of(operand=x, padding=x)",
        "stablehlo.Concatenate.make(x, dimension=0)",
    ]
    head = "from workbench.dialects import stablehlo\nfrom workbench.ir import Value\nx: Value\n"
    (tmp_path / "slips.py").write_text(head + "\n".join(lines))
    command = [sys.executable, "-m", "mypy", tmp_path / "slips.py"]
    said = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert set(re.findall(r"slips.py:(\d+): error", said)) == {"5", "6", "7"}, said

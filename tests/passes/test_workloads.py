"""A workload must be the shape of the result: the verifier says so if it can, and else the run."""

import numpy as np
import pytest

import workbench as wb
from tests.reductions import COMBINERS, reduce_text, window_text
from tests.stages import assert_every_stage, assert_upstream_accepts, op_names

ADD = COMBINERS["add"]
X = np.arange(30, dtype=np.float32).reshape(2, 3, 5)
WRONG = "has a workload that is not the shape of its result"
# Each is the last pass before a pattern spoils the workload of that op.
PLACES = [
    ("identify-reduction-regions", "flow.reduction.region"),
    ("outline-reduction-regions", "flow.dispatch"),
    ("hlo-to-linalg", "flow.dispatch"),
    ("bufferize", "flow.dispatch"),
]
SLIPS = {
    "zero": lambda b, m, n: [0, n],
    "one_less": lambda b, m, n: [m, b.value("arith.subi", n, b.index(1))],
    "one_more": lambda b, m, n: [b.value("arith.addi", m, b.index(1)), n],
    "negative": lambda b, m, n: [-1, n],
    "permuted": lambda b, m, n: [n, m],
    "too_short": lambda b, m, n: [m],
    "too_long": lambda b, m, n: [m, n, 1],
}


def spoilt(shape, after, name, slip):
    """A sum over the last of three axes, lowered with a slip in its workload."""

    @wb.pattern(name)
    def set_workload(op, rewriter):
        if "spoilt" not in op.attributes:
            others = [list(op.operand_groups[i]) for i in range(1, len(op.operand_fields))]
            attributes = {k: v for k, v in op.attributes.items() if k != "operandSegmentSizes"}
            operands = [SLIPS[slip](rewriter, *op.workload), *others]
            regions = [region.clone() for region in op.regions]
            new = rewriter.create(
                name, operands, op.result_types, attributes | {"spoilt": 1}, regions
            )
            rewriter.replace(op, new.results)

    passes = wb.pipeline("default").without("canonicalize-reduction").after(after, set_workload)
    return wb.lower(wb.parse(reduce_text(shape, [2], "f32", ADD, 0.0)), passes)


@pytest.mark.parametrize("slip", SLIPS)
@pytest.mark.parametrize(("after", "name"), PLACES)
def test_the_rewrite_that_sets_a_wrong_static_workload_is_refused(after, name, slip):
    with pytest.raises(wb.Error, match=rf"{name} {WRONG}: it is \[.*must be \[2, 3\]") as caught:
        spoilt(X.shape, after, name, slip)
    assert caught.value.pattern == "set_workload"


@pytest.mark.parametrize("slip", ["negative", "too_short", "too_long"])
def test_some_slips_are_refused_whatever_the_sizes(slip):
    with pytest.raises(wb.Error, match=r"must be \[\?, \?\]"):
        spoilt("???", *PLACES[1], slip)


def assert_fails_from_the_slip_on(lowering, run):
    first = lowering.stages.index(lowering.stage("set_workload"))
    for stage in lowering.stages[first:]:
        if stage.rewrites:
            with pytest.raises(wb.Error, match=WRONG) as caught:
                run(wb.parse(str(stage.module)), X)
            assert caught.value.location.line


@pytest.mark.parametrize("slip", ["zero", "one_less", "one_more", "permuted"])
@pytest.mark.parametrize(("after", "name"), PLACES)
def test_a_wrong_dynamic_workload_is_an_error_at_every_later_stage(after, name, slip):
    assert_fails_from_the_slip_on(spoilt("???", after, name, slip), wb.interpret)


@pytest.mark.slow
@pytest.mark.parametrize("slip", ["one_less", "permuted"])
@pytest.mark.parametrize(("after", "name"), PLACES)
def test_kernels_give_the_same_error_and_the_check_blames_the_rewrite(after, name, slip):
    lowering = spoilt("???", after, name, slip)
    assert_fails_from_the_slip_on(lowering, lambda module, x: wb.compile(module)(x))
    assert wb.check(lowering, compiled=False).culprit.pattern == "set_workload"


@pytest.mark.slow
def test_a_workload_that_turns_out_right_runs():
    lowering, square = spoilt("???", *PLACES[1], "permuted"), X[:, :2]
    assert_every_stage(lowering.stage("set_workload").module, [square], square.sum(2), "plain")
    assert "cf.assert" in op_names(lowering.final)
    assert_upstream_accepts(lowering)


@pytest.mark.parametrize("pipeline", ["default", "identify-reduction-regions, plain"])
@pytest.mark.parametrize(
    "text",
    [
        reduce_text("???", [1], "ui32", COMBINERS["compose"]),
        reduce_text(["?", 3, "?", "?"], [1, 3], "f32", COMBINERS["last_nonzero"]),
        window_text("??", "??", [(3, 2, 2, 2, 1, -2), (2, 3, 1, 1, 0, 1)], "f32", ADD),
    ],
    ids=["one axis", "two axes", "windows"],
)
def test_the_workloads_that_the_passes_make_need_no_check(text, pipeline):
    assert "cf.assert" not in op_names(wb.lower(wb.parse(text), pipeline).final)


def dispatching_a_function(workload, rows="?"):
    """The function has its output first, and it writes the first column of its input to that."""
    out, x = f"memref<{rows}xf32>", f"memref<{rows}x3xf32>"
    return f"""
    flow.executable @ex {{
      func.func @column(%out: {out}, %x: {x}) {{
        linalg.generic {{indexing_maps = [affine_map<(i) -> (i, 0)>, affine_map<(i) -> (i)>],
            iterator_types = ["parallel"]}} ins(%x : {x}) outs(%out : {out}) {{
        ^bb0(%element: f32, %old: f32):
          linalg.yield %element : f32
        }}
        return
      }}
    }}
    func.func @main(%out: {out}, %x: {x}, %n: index) {{
      %c3 = arith.constant 3 : index
      flow.dispatch @ex::@column[{workload}](%out, %x) : ({out}, {x})
      return
    }}"""


@pytest.mark.parametrize("workload", ["", "%c3", "%n, %c3"])
def test_the_result_of_a_plain_function_is_the_buffer_that_it_writes(workload):
    with pytest.raises(wb.Error, match=rf"(?s):14:.*{WRONG}.*must be \[4\]"):
        wb.parse(dispatching_a_function(workload, rows=4))


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_plain_function_runs_only_with_the_right_workload(compiled):
    module, x = wb.parse(dispatching_a_function("%n")), X.reshape(10, 3)
    run = wb.compile(module) if compiled else lambda *inputs: wb.interpret(module, *inputs)
    out = np.full(10, -1, np.float32)
    for n in (0, 9, 11, -1):
        with pytest.raises(wb.Error, match=WRONG):
            run(out, x, n)
    assert (out == -1).all()
    run(out, x, 10)
    assert out.tolist() == x[:, 0].tolist()


def test_a_region_may_leave_its_workload_empty():
    text = window_text([3], [3], [(2, 1, 1, 1, 1, 0)], "i32", ADD, clamp=True, init=0)
    assert "flow.reduction.region[] " in text
    x, expected = np.array([[1, 10, 100], [2, 11, 110]], np.int32)
    assert_every_stage(text, [x], expected, compiled=False)

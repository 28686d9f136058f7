"""Profiling a model by layer, and cutting a layer out, from Python and in the explorer."""

import numpy as np
import pytest

import workbench as wb
from tests.models.layered import X, forward, mlp, model, norm
from tests.stages import assert_same, op_names, ops, random_array


def test_a_cut_layer_gets_the_values_that_reached_it_and_gives_what_it_gave():
    small, (x,) = wb.cut(model(), "2.mlp", X)
    assert_same(x, norm(forward(X, 2)), 1e-5, scale=1.0)
    assert_same(wb.interpret(small, x), mlp(x, 2), 1e-5, scale=1.0)
    assert op_names(small).count("stablehlo.dot_general") == 1 and wb.check(small, x).ok
    block, inputs = wb.cut(model(), "h.1", X)
    assert_same(wb.interpret(block, *inputs), forward(X, 2), 1e-5, scale=1.0)


def test_one_reduction_can_be_cut_out_by_any_of_its_ops():
    module = model()
    reduction = ops(wb.lower(module, []).final, "stablehlo.reduce")[1]
    for op in reduction, reduction.body.ops[0]:
        small, inputs = wb.cut(module, op, X)
        assert_same(wb.interpret(small, *inputs), forward(X, 1).sum(-1), 1e-5, scale=9.0)


def test_a_call_takes_its_function_along():
    module = wb.parse("""
    func.func private @twice(%x: tensor<2xi32>) -> tensor<2xi32> {
      %y = stablehlo.add %x, %x : tensor<2xi32>
      return %y : tensor<2xi32>
    }
    func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {
      %y = stablehlo.negate %x : tensor<2xi32>
      %z = call @twice(%y) : (tensor<2xi32>) -> tensor<2xi32>
      return %z : tensor<2xi32>
    }""")
    small, inputs = wb.cut(module, ops(module, "func.call")[0], [1, 2])
    assert wb.interpret(small, *inputs).tolist() == [-2, -4] and list(small.symbols) == [
        "twice",
        "main",
    ]


@pytest.mark.parametrize(
    ("part", "cause"),
    [("mlp", "may be h.0.mlp or h.1.mlp"), ("h.1.nrom", "did you mean `h.1.norm`"), (3, "an op")],
)
def test_a_part_that_is_not_there_is_refused(part, cause):
    with pytest.raises(wb.Error, match=cause):
        wb.cut(model(), part, X)


def test_a_kernel_that_layers_share_is_charged_to_each():
    profile = wb.profile(wb.lower(model(), "fast"), X)
    products = [call for call in profile.calls if call.location.layer.endswith("mlp")]
    assert {call.location.layer for call in products} == {f"h.{n}.mlp" for n in range(3)}
    assert len(profile.kernels) < len(profile.calls) and {x.times for x in profile.calls} == {1}
    for totals in profile.layers, profile.kernels:
        assert sum(totals.values()) + profile.host == pytest.approx(profile.seconds)
    assert "h.1.mlp" in repr(profile) and "h.1.mlp" in profile._repr_html_()


def test_each_call_is_that_of_its_own_line():
    def function(small, large):
        few = np.sort(small)
        many = np.sort(large)
        return few, many

    inputs = random_array([3], "f4"), random_array([300_000], "f4")
    profile = wb.profile(wb.trace(function, *inputs), *inputs)
    assert "many" in max(profile.calls, key=lambda call: call.seconds).location.source_line


def test_the_explorer_cuts_a_layer_out_and_goes_back():
    view = wb.explore(lowering := wb.lower(model(), "fast"), X, stage="fuse", tab="graph")
    view.answer([0, "cut_out", "h.1.norm"])
    assert view.content["part"] == "h.1.norm" and view.wait().ok
    assert_same(view.inputs[0], forward(X, 1), 1e-5, scale=1.0)
    view.answer([0, "cut_out", ops(view.program, "stablehlo.reduce")[0].id])
    assert "stablehlo.subtract" not in op_names(view.program)
    for _ in range(3):
        view.answer([0, "undo_cut"])
    assert (view.lowering, view.stage.name, view.content["part"]) == (lowering, "fuse", None)


@pytest.mark.parametrize("stage", [0, -1])
def test_the_explorers_profile_leads_to_ops_of_the_stage(stage):
    view = wb.explore(wb.lower(model(), "fast"), X)
    calls = view.answer([0, "profile", view.sessions[0].ends[stage]])["calls"]
    shown = view.lowering.stages[stage].ops
    linked = [call for call in calls if call["layer"] and call["op"]]
    assert len(linked) >= 9 and all(shown[x["op"]].location.layer == x["layer"] for x in linked)

import gc

import numpy as np
import pytest

import workbench as wb
from tests.stages import assert_same, op_names
from workbench.rewrite import Pass, once

TIMES = """
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %two = stablehlo.constant dense<2.0> : tensor<4xf32>
  %three = stablehlo.constant dense<3.0> : tensor<4xf32>
  %a = stablehlo.multiply %x, %two : tensor<4xf32>
  %b = stablehlo.multiply %a, %three : tensor<4xf32>
  %c = stablehlo.multiply %b, %two : tensor<4xf32>
  return %c : tensor<4xf32>
}"""


@wb.pattern("stablehlo.multiply")
def double_by_adding(op, rewriter):
    """x * 2  ->  x + x"""
    x, factor = op.operands
    if wb.splat_value(factor) != 2:
        return rewriter.decline("the factor is not the constant 2")
    total = rewriter.create("stablehlo.add", [x, x], [op.results[0].type])
    rewriter.replace(op, total.results)


def test_a_pattern_is_a_stage_with_its_rewrites_and_refusals():
    module = wb.parse(TIMES)
    text = str(module)
    lowering = wb.lower(module, ["inline", double_by_adding])
    assert [stage.name for stage in lowering.stages] == ["input", "inline", "double_by_adding"]
    stage = lowering.stages[2]
    assert [rewrite.pattern for rewrite in stage.rewrites] == ["double_by_adding"] * 2
    (refusal,) = stage.declined
    assert (refusal.pattern, refusal.op.location.line, refusal.reason) == (
        "double_by_adding",
        6,
        "the factor is not the constant 2",
    )
    assert [
        op_names(m).count("stablehlo.add") for r in stage.rewrites for m in (r.before, r.after)
    ] == [0, 1, 1, 2]
    assert op_names(lowering.final).count("stablehlo.constant") == 1  # %two went with its last use.
    assert str(module) == str(lowering.stages[0].module) == text


def test_new_ops_inherit_the_place_of_the_old():
    final = wb.lower(wb.parse(TIMES), [double_by_adding]).final
    assert [op.location.line for op in final.walk() if op.name == "stablehlo.add"] == [5, 7]


@pytest.mark.parametrize("name", ["any_size_sum", "masked_max"])
def test_the_module_after_every_rewrite_is_valid_and_right(name):
    module = wb.examples.load(name)
    inputs = (
        [np.ones((2, 3, 19), np.float32)]
        if name == "any_size_sum"
        else [np.ones((2, 8), np.float32), np.zeros(2, np.float32), 3]
    )
    for stage in wb.lower(module).stages:
        for rewrite in stage.rewrites:
            before, after = rewrite.before, rewrite.after
            after.verify()
            assert_same(wb.interpret(after, *inputs), wb.examples.numpy_version(name)(*inputs))
            old, new = ({op.id for op in m.walk()} for m in (before, after))
            assert (rewrite.added, rewrite.removed) == (new - old, old - new)


def test_the_driver_folds_and_records_it():
    text = """
    func.func @main(%v: vector<2x3xf32>) -> vector<2x3xf32> {
      %a = vector.shape_cast %v : vector<2x3xf32> to vector<6xf32>
      %b = vector.shape_cast %a : vector<6xf32> to vector<2x3xf32>
      return %b : vector<2x3xf32>
    }"""
    stage = wb.lower(wb.parse(text), [double_by_adding]).stages[1]
    assert {rewrite.pattern for rewrite in stage.rewrites} == {"fold"}
    assert "vector.shape_cast" not in op_names(stage.module)


def test_patterns_that_never_settle_are_stopped():
    @wb.pattern("stablehlo.multiply")
    def swap(op, rewriter):
        rewriter.replace(op, rewriter.create(op.name, op.operands[::-1]).results)

    with pytest.raises(wb.Error, match="never settles.*swap"):
        wb.lower(wb.parse(TIMES), [swap])


@pytest.mark.parametrize(
    "mistake, cause",
    [
        (lambda op, r: r.erase(op), "cannot be erased while stablehlo.multiply still uses %a"),
        (lambda op, r: r.replace(op, []), "has 1 result, but is replaced by 0 values"),
        (
            lambda op, r: r.replace(op, r.create("stablehlo.negate", op.operands[:1])),
            "only by values",
        ),
        (lambda op, r: r.replace(op, r.index(1)), "cannot be replaced by a index"),
        (lambda op, r: r.create("stablehlo.addd", op.operands), "did you mean `stablehlo.add`"),
        (
            lambda op, r: r.replace(op, r.value("stablehlo.add", op.operands[0])),
            "rewrite 0, by <lambda>, left the program invalid: stablehlo.add takes 2",
        ),
    ],
)
def test_mistakes_with_the_rewriter_are_errors(mistake, cause):
    with pytest.raises(wb.Error, match=cause):
        wb.lower(wb.parse(TIMES), [wb.pattern("stablehlo.multiply")(mistake)])


@pytest.mark.parametrize(
    "pipeline",
    [
        "inline,tile{sizes=4,8 vector-bits=128}",
        "builtin.module(inline, func.func(tile{sizes=4,8 vector-bits=128}))",
        ["inline", "tile{ sizes=4,8  vector-bits=128 }"],
    ],
)
def test_ways_to_write_a_pipeline(pipeline):
    stages = wb.lower(wb.parse(TIMES), pipeline).stages[1:]
    assert [(s.name, s.spelling) for s in stages] == [
        ("inline", "inline"),
        ("tile", "tile{sizes=4,8 vector-bits=128}"),
    ]


@pytest.mark.parametrize(
    "pipeline, cause",
    [
        ("vectorise", "did you mean `vectorize`"),
        ("tile{size=4}", "has no option `size`; did you mean `sizes`"),
        ("tile{sizes=four}", "must be whole numbers"),
        (
            "lower-vector-multi-reduction{lowering-strategy=best}",
            "inner-parallel or inner-reduction",
        ),
        ("tile{sizes=4", "at `tile{sizes=4`"),
        ([len], "put @wb.pattern"),
    ],
)
def test_bad_pipelines(pipeline, cause):
    with pytest.raises(wb.Error, match=cause):
        wb.lower(wb.parse(TIMES), pipeline)


def test_a_pass_that_changes_nothing_shares_its_module_and_no_later_pass_touches_it():
    @wb.pattern("stablehlo.multiply")
    def refuse(op, rewriter):
        rewriter.decline("no")

    first, idle, last = wb.lower(wb.parse(TIMES), [refuse, double_by_adding]).stages
    assert idle.module is first.module and str(idle.module) == str(wb.parse(TIMES))
    assert "stablehlo.add" in op_names(last.module)
    assert len(idle.declined) == 3
    assert {refusal.op for refusal in idle.declined} < set(idle.module.walk())


@pytest.mark.parametrize("fault", ["types", "operands", "order"])
def test_a_built_in_pattern_that_breaks_the_program_is_named_too(fault):
    def broken(op, rewriter):
        x = op.operands[0]
        other = {
            "types": [rewriter.index(1)],
            "operands": [],
            "order": [op.parent.terminator.operands[0]],
        }[fault]
        if op.next.name == "stablehlo.multiply":
            rewriter.replace(op, rewriter.create("stablehlo.add", [x, *other], [x.type]).results)

    broken.__module__ = "workbench.passes.broken"
    with pytest.raises(wb.Error, match="by broken, left the program invalid"):
        wb.lower(wb.parse(TIMES), wb.pattern("stablehlo.multiply")(broken))
    assert gc.isenabled()


@pytest.mark.as_users_lower
def test_a_stage_is_made_when_it_is_asked_for_and_is_what_its_pass_left():
    module, passes = wb.examples.load("softmax"), wb.pipeline()
    stages = wb.lower(module).stages
    assert sum(stage.kept is not None for stage in stages) == 2
    for count in (9, 4, 12, 11, len(passes)):
        assert str(stages[count].module) == str(wb.lower(module, passes[:count]).final)
        assert stages[count].module is stages[count].module
    for before, stage in zip(stages, stages[1:], strict=False):
        assert (stage.module is before.module) == (not stage.rewrites)
        assert all(refusal.op.name == refusal.op_name for refusal in stage.declined)


@pytest.mark.as_users_lower
@pytest.mark.parametrize("after", [[], ["plain"], [double_by_adding]])
def test_a_built_in_pattern_that_breaks_the_program_is_named_whatever_follows(after):
    def reshaped(op, rewriter):
        wrong = rewriter.value("stablehlo.reshape", op.operands[0], type=op.type.with_shape([99]))
        rewriter.set_operand(op, 0, wrong)

    reshaped.__module__ = "workbench.passes.broken"
    broken = Pass("broken", lambda: [once(wb.pattern("stablehlo.multiply")(reshaped))], "")
    with pytest.raises(
        wb.Error, match="rewrite 0 of broken, by reshaped, left the program invalid"
    ):
        wb.lower(wb.parse(TIMES), [broken, *after])


def test_what_is_known_of_an_op_is_forgotten_when_it_changes():
    final = wb.lower(wb.trace(lambda x: x.T * 2, np.ones((2, 3))), "hlo-to-linalg, fuse").final
    (nest,) = (op for op in final.walk() if op.name == "linalg.generic")
    assert nest.static_domain() == [3, 2]
    nest.set_attribute("indexing_maps", nest.maps[::-1])
    assert nest.static_domain() == [2, 3]
    nest.set_operand(0, nest.outputs[0])
    assert nest.inputs == nest.outputs

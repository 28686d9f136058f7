import pytest

import workbench as wb
from workbench.views.provenance import lives


def ancestry(found, id):
    return [found[id].name, *(ancestry(found, found[id].origin) if found[id].origin else [])]


@pytest.mark.parametrize("pipeline", ["default", "fast"])
@pytest.mark.parametrize("name", ["sum_two_axes", "argmax", "softmax"])
def test_every_op_goes_back_to_the_input_and_lives_just_while_it_is_in_the_program(name, pipeline):
    lowering = wb.lower(wb.examples.load(name), pipeline)
    found, moment = lives(lowering), 0
    for stage in lowering.stages:
        moment += len(stage.rewrites)
        alive = {id for id, x in found.items() if x.born <= moment < (x.died or moment + 1)}
        assert alive == {op.id for op in stage.module.walk()}
    for life in found.values():
        assert (life.origin is None) == (life.born == 0)
        assert life.origin is None or found[life.origin].born < life.born


def test_a_rewrite_of_a_whole_function_keeps_each_ops_own_origin():
    lowering = wb.lower(wb.examples.load("column_sum"))
    found = lives(lowering)
    chains = {" ".join(dict.fromkeys(ancestry(found, op.id))) for op in lowering.final.walk()}
    for name, origin in (
        ("memref.subview", "tensor.extract_slice"),
        ("vector.load", "vector.transfer_read"),
    ):
        own = [chain for chain in chains if chain.startswith(name)]
        assert own and all(chain.startswith(f"{name} {origin} ") for chain in own)
        assert all(chain.endswith("stablehlo.reduce") for chain in own)


def test_a_refusal_stays_with_its_op():
    lowering = wb.lower(wb.examples.load("sum_two_axes"), "canonicalize-reduction, hlo-to-linalg")
    (reduce,) = (life for life in lives(lowering).values() if life.name == "stablehlo.reduce")
    (stage, _, reason, is_skip), *others = reduce.declined
    assert not is_skip and all(is_skip for *_, is_skip in others)
    assert stage == 1 and "not adjacent" in reason and reduce.died

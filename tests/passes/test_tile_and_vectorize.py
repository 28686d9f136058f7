import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from tests import tools
from tests.reductions import COMBINERS, reduce_text, reductions, window_reductions
from tests.stages import assert_every_stage, op_names, ops, random_array


@settings(max_examples=80)
@given(
    st.one_of(reductions(), window_reductions()),
    st.lists(st.integers(0, 5), min_size=1, max_size=5),
)
def test_no_tile_size_changes_a_result(case, sizes):
    pipeline = ["hlo-to-linalg", f"tile{{sizes={','.join(map(str, sizes))}}}", "vectorize", "plain"]
    assert_every_stage(case.text, case.inputs, case.expected, pipeline, compiled=False)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("size, masked", [(128, False), (131, True)])
def test_only_a_remainder_needs_a_mask(axis, size, masked):
    module = wb.parse(reduce_text([8, size], [axis], "f32", COMBINERS["add"]))
    names = op_names(wb.lower(module).stage("vectorize").module)
    assert "vector.multi_reduction" in names and "linalg.generic" not in names
    assert ("vector.mask" in names) == masked


def test_a_row_sum_keeps_its_partial_sums_in_registers():
    module = wb.parse(reduce_text([8, 256], [1], "f32", COMBINERS["add"]))
    inner = ops(wb.lower(module).final, "scf.for")[-1]
    assert {op.name for op in inner.body.ops} == {
        "memref.subview",
        "vector.load",
        "arith.addf",
        "scf.yield",
    }


def test_lanes_never_reorder_a_combiner_that_may_not_commute():
    rows, columns = (
        wb.lower(wb.parse(reduce_text([64, 64], [axis], "ui32", COMBINERS["compose"])))
        for axis in (1, 0)
    )
    assert any(
        "not one that is known to be commutative" in r.reason for r in rows.stage("tile").declined
    )
    assert all(op.type.rank == 0 for op in ops(rows.final, "arith.muli"))
    assert any(op.type.rank == 1 for op in ops(columns.final, "arith.muli"))


@st.composite
def rearrangements(draw):
    shape = draw(
        st.lists(st.sampled_from([1, 2, 3, 9, 35]), min_size=1, max_size=3).filter(
            lambda s: np.prod(s) < 1000
        )
    )
    return (
        shape,
        draw(st.permutations(range(len(shape)))),
        draw(st.sampled_from([np.float32, np.int64, np.bool_])),
    )


@settings(max_examples=15)
@given(rearrangements())
def test_transposes_broadcasts_and_reshapes(case):
    jax, (shape, order, dtype) = tools.jax(), case
    x = random_array(shape, dtype)

    def program(np, x):
        turned = np.transpose(x, order)
        return (
            turned,
            np.broadcast_to(turned[..., None], (*turned.shape, 5)),
            turned.reshape(-1, shape[0]),
        )

    assert_every_stage(
        wb.from_jax(lambda x: program(jax.numpy, x), x), [x], program(np, x), compiled=False
    )


def test_a_transpose_is_compiled_as_blocks():
    x = random_array((16, 19), np.float32)
    lowering = assert_every_stage(
        wb.from_jax(tools.jax().numpy.transpose, x), [x], x.T, compiled=["lower-to-loops"]
    )
    assert ops(lowering.final, "vector.shuffle")

"""`fuse`: the values stay NumPy's, nests merge where that pays, and a refusal says why."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.algebra import program
from tests.reductions import Case, tensor
from tests.stages import assert_every_stage, assert_upstream_accepts, op_names, ops, random_array

PASSES = "hlo-to-linalg, fuse"
SIZES = st.sampled_from([0, 1, 2, 3, 3, 3, 9, 17])


class Draft:
    """StableHLO on i32, written op by op, with what NumPy gives for each value."""

    def __init__(self, x, dynamic=False):
        self.values, self.lines, self.dynamic = {"%x": x}, [], dynamic

    def type(self, name):
        shape = self.values[name].shape
        return tensor(["?"] * len(shape) if self.dynamic else shape, "i32")

    def add(self, op, operands, value):
        name = f"%v{len(self.values)}"
        self.values[name] = np.asarray(value, np.int32)
        types = ", ".join(map(self.type, operands))
        self.lines.append(f"{name} = {op.format(*operands)} : ({types}) -> {self.type(name)}")
        return name

    def subtract(self, x, y):
        return self.add("stablehlo.subtract {}, {}", [x, y], self.values[x] - self.values[y])

    def square(self, x):
        return self.add("stablehlo.multiply {}, {}", [x, x], np.square(self.values[x]))

    def transpose(self, x, order):
        return self.add(
            f"stablehlo.transpose {{}}, dims = {order}", [x], self.values[x].transpose(order)
        )

    def sum(self, x, axis):
        start = self.add('"stablehlo.constant"() {{value = dense<5> : tensor<i32>}}', [], 5)
        op = f"stablehlo.reduce({{}} init: {{}}) applies stablehlo.add across dimensions = [{axis}]"
        return self.add(op, [x, start], self.values[x].sum(axis, np.int32, initial=5))

    def repeat(self, x, axis, size):
        """As JAX does it: a reshape adds an axis of size 1, and a broadcast stretches that."""
        column = np.expand_dims(self.values[x], axis)
        op = f"stablehlo.broadcast_in_dim {{}}, dims = {list(range(column.ndim))}"
        return self.add(
            op, [self.add("stablehlo.reshape {}", [x], column)], column.repeat(size, axis)
        )

    def iota(self, like, axis):
        op = f'"stablehlo.iota"() {{{{iota_dimension = {axis} : i64}}}}'
        return self.add(op, [], np.indices(self.values[like].shape)[axis])

    def case(self, *results):
        types = ", ".join(map(self.type, results))
        body = "\n".join([*self.lines, f"return {', '.join(results)} : {types}"])
        text = f"func.func @main(%x: {self.type('%x')}) -> ({types}) {{\n{body}\n}}"
        return Case(text, (self.values["%x"],), [self.values[name] for name in results])


@st.composite
def programs(draw):
    shape = draw(st.lists(SIZES, min_size=2, max_size=3).filter(lambda s: np.prod(s) < 200))
    draft, names = Draft(random_array(shape, "i4"), draw(st.integers(0, 3)) == 0), ["%x"]
    steps = ["subtract", "square", "transpose", "sum"] + ["center", "iota"] * (not draft.dynamic)
    for step in draw(st.lists(st.sampled_from(steps), min_size=3, max_size=6)):
        x = names[-1]
        shape = draft.values[x].shape
        axis = draw(st.integers(0, len(shape) - 1))
        if step == "subtract":
            others = [name for name in names if draft.values[name].shape == shape]
            x = draft.subtract(draft.square(x), draw(st.sampled_from(others)))
        elif step == "transpose":
            x = draft.transpose(x, draw(st.permutations(range(len(shape)))))
        elif step == "center":
            x = draft.subtract(x, draft.repeat(draft.square(draft.sum(x, axis)), axis, shape[axis]))
        elif step == "iota":
            x = draft.subtract(x, draft.iota(x, axis))
        else:
            x = draft.sum(x, axis) if step == "sum" and len(shape) > 1 else draft.square(x)
        names.append(x)
    return draft.case(names[-1], *draw(st.lists(st.sampled_from(names), max_size=1)))


def fused(case, compiled=False):
    return assert_every_stage(case.text, case.inputs, case.expected, PASSES, compiled=compiled)


def nests(stage):
    return ops(stage.module, "linalg.generic")


def reasons(lowering):
    return " ".join(r.reason for r in lowering.stage("fuse").declined if not r.is_skip)


@settings(max_examples=40)
@given(programs())
def test_any_program_keeps_its_values_and_gains_no_nest(case):
    _, before, after = fused(case).stages
    assert len(nests(after)) <= len(nests(before))


@pytest.mark.slow
@settings(max_examples=10)
@given(programs())
def test_any_program_keeps_its_values_compiled(case):
    fused(case, compiled=["fuse"])


@pytest.fixture
def draft():
    return Draft(random_array([3, 3, 3], "i4"))


def test_a_chain_ends_up_inside_its_reduction(draft):
    turned = draft.transpose(draft.subtract(draft.square("%x"), draft.iota("%x", 0)), [1, 2, 0])
    lowering = fused(draft.case(draft.sum(turned, 1)))
    (nest,) = nests(lowering.stage("fuse"))
    assert nest.inputs == lowering.final.symbols["main"].body.arguments
    assert nest.maps[0].picked == [1, 0, 2]
    assert len(ops(lowering.final, "tensor.empty")) == 1
    assert_upstream_accepts(lowering)


def test_a_reshape_and_a_broadcast_end_up_in_the_map(draft):
    lowering = fused(draft.case(draft.subtract("%x", draft.repeat(draft.sum("%x", 1), 1, 3))))
    total, difference = nests(lowering.stage("fuse"))
    assert difference.inputs[1] is total.result and difference.maps[1].picked == [0, 2]
    assert "comes from a reduction, which must finish first" in reasons(lowering)


def test_a_reshape_that_moves_elements_stays(draft):
    row = draft.add("stablehlo.reshape {}", ["%x"], draft.values["%x"].reshape(9, 1, 3))
    assert "tensor.expand_shape" in op_names(fused(draft.case(draft.square(row))).final)


def test_work_that_is_needed_twice_is_not_copied(draft):
    square = draft.square("%x")
    lowering = fused(draft.case(draft.sum(square, 0), square))
    assert len(ops(lowering.final, "arith.muli")) == 1
    assert "needed elsewhere too, and would be computed twice" in reasons(lowering)


@pytest.mark.parametrize("read_again", ["by a broadcast", "in two places"])
def test_work_is_not_repeated_for_each_read(draft, read_again):
    square = draft.square("%x")
    if read_again == "by a broadcast":
        result = draft.repeat(square, 0, 2)
    else:
        result = draft.subtract(square, draft.transpose(square, [1, 0, 2]))
    lowering = fused(draft.case(result))
    assert len(nests(lowering.stage("fuse"))) == 2
    assert "would be computed each time that it is read" in reasons(lowering)


def test_a_transpose_and_an_iota_are_cheap_enough_to_copy(draft):
    turned, counts = draft.transpose("%x", [2, 0, 1]), draft.iota("%x", 1)
    lowering = fused(draft.case(draft.subtract(turned, counts), draft.subtract(counts, turned)))
    assert len(nests(lowering.stage("fuse"))) == 2 and not reasons(lowering)


def test_each_read_of_a_cheap_producer_keeps_its_own_place():
    """The second nest reads %t twice, once transposed."""
    text = two_nests("%new = arith.index_cast %i : index to i32", "SECOND", IN_PLACE, IN_PLACE)
    fetch = "%turned = tensor.extract %t[%j, %i] : tensor<3x3xi32>"
    text = text.replace("SECOND", f"{fetch}\n%new = arith.subi %in, %turned : i32")
    rows, columns = np.indices([3, 3], np.int32)
    assert len(nests(fused(Case(text, (X,), rows - columns)).stage("fuse"))) == 1


def test_a_body_stops_growing_at_the_limit():
    x = random_array([9], "i4")
    module = program("add(" * 60 + "x" + ", 1)" * 60, "i32", [9])
    lowering = fused(Case(module, (x,), x + 60))
    assert sorted(len(nest.body.ops) - 1 for nest in nests(lowering.stage("fuse"))) == [12, 48]
    assert "and the limit is 48" in reasons(lowering)


def test_a_nest_that_can_use_vectors_is_kept_from_one_that_cannot():
    x = np.array([-3, 0, 2, 5], np.int32)
    lowering = fused(Case(program("power(add(x, 1), 3)", "i32"), (x,), (x + 1) ** 3))
    assert len(nests(lowering.stage("fuse"))) == 2
    assert "only one can use vectors" in reasons(lowering)


def two_nests(first, second, first_maps, second_maps):
    """%x goes into a nest that makes %t, and %t into one that gives the result. All are 3 x 3."""
    T = "tensor<3x3xi32>"

    def nest(source, body, maps):
        maps = ", ".join(f"affine_map<(i, j) -> ({each})>" for each in maps)
        return f"""linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel"]}}
            ins({source} : {T}) outs(%x : {T}) {{
          ^bb0(%in: i32, %out: i32):
            %i = linalg.index 0 : index
            %j = linalg.index 1 : index
            {body}
            linalg.yield %new : i32
          }} -> {T}"""

    return f"""func.func @main(%x: {T}) -> {T} {{
      %c2 = arith.constant 2 : index
      %t = {nest("%x", first, first_maps)}
      %r = {nest("%t", second, second_maps)}
      return %r : {T}
    }}"""


X = random_array([3, 3], "i4")
IN_PLACE, MINUS_OUT = ["i, j", "i, j"], "%new = arith.subi %in, %out : i32"


def test_a_producer_may_write_transposed_and_read_its_indices_and_its_output():
    first = """%n = arith.index_cast %i : index to i32
      %scaled = arith.muli %in, %n : i32
      %new = arith.subi %scaled, %out : i32"""
    text = two_nests(first, MINUS_OUT, ["i, j", "j, i"], IN_PLACE)
    made = (X * np.arange(3, dtype=np.int32)[:, None]).T - X
    assert len(nests(fused(Case(text, (X,), made - X)).stage("fuse"))) == 1


@pytest.mark.parametrize(("place", "expected"), [("%j, %i", X.T), ("%c2, %j", X[[2, 2, 2]])])
def test_an_element_that_is_fetched_by_loop_indices_becomes_an_input(place, expected):
    first = f"%new = tensor.extract %x[{place}] : tensor<3x3xi32>"
    lowering = fused(Case(two_nests(first, MINUS_OUT, IN_PLACE, IN_PLACE), (X,), expected - X))
    assert len(nests(lowering.stage("fuse"))) == 1 and not ops(lowering.final, "tensor.extract")


def test_a_fetch_from_a_longer_axis_stays_a_fetch():
    constant = "%wide = arith.constant dense<[4, 5, 6, 7]> : tensor<4xi32>"
    fetch = "%new = tensor.extract %wide[%j] : tensor<4xi32>"
    text = two_nests(fetch, MINUS_OUT, IN_PLACE, IN_PLACE).replace("%c2 =", f"{constant}\n%c2 =")
    lowering = fused(Case(text, (X,), np.arange(4, 7, dtype=np.int32) - X))
    assert len(ops(lowering.final, "tensor.extract")) == 1


def test_a_nest_with_effects_is_not_fused():
    first = "check.expect_eq %in, %out : i32\n%new = arith.addi %in, %out : i32"
    lowering = fused(Case(two_nests(first, MINUS_OUT, IN_PLACE, IN_PLACE), (X,), X))
    assert "comes from a nest that has effects" in reasons(lowering)


def test_a_producer_stays_if_it_alone_gives_the_length_of_a_loop(draft):
    lowering = fused(draft.case(draft.sum(draft.iota("%x", 0), 0)))
    assert "no operand would give the length of loop d2" in reasons(lowering)

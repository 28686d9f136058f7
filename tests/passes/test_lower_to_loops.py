"""`lower-to-loops` alone, on buffers and vectors, against NumPy and plain Python."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from tests.reductions import Case, tensor
from tests.stages import assert_every_stage, assert_upstream_accepts, op_names, ops, random_array
from workbench.ir import VectorType
from workbench.limits import MAX_UNROLLED_ROWS

PASS = "lower-to-loops"
SIZES = st.sampled_from([0, 1, 2, 3, 3, 9, 17])
LANES = st.sampled_from([1, 2, 3, 4, 8, 9])
LEFT_OVER = re.compile(r"linalg\.|affine\.|flow\.|memref\.copy|vector\.(transfer|transpose|mask$)")


def memref(shape):
    return tensor(shape, "i32").replace("tensor", "memref")


def vector(shape, element="i32"):
    return tensor(shape, element).replace("tensor", "vector")


def function(arguments, result, body):
    return f"func.func @main({arguments}) -> {result} {{\n{body}\nreturn %r : {result}\n}}"


def fresh_copy(shape, dynamic):
    """%r as a copy of %x, so that every run starts from the same input."""
    type = memref(["?"] * len(shape) if dynamic else shape)
    sizes = [f"%n{axis}" for axis in range(len(shape)) if dynamic]
    lines = [f"%c{n} = arith.constant {n} : index" for n in range(len(sizes))]
    lines += [f"{n} = memref.dim %x, %c{axis} : {type}" for axis, n in enumerate(sizes)]
    lines += [
        f"%r = memref.alloc({', '.join(sizes)}) : {type}",
        f"memref.copy %x, %r : {type} to {type}",
    ]
    return type, "\n".join(lines)


def lowered(case, compiled=False, pipeline=PASS):
    lowering = assert_every_stage(
        case.text, case.inputs, case.expected, pipeline, compiled=compiled
    )
    for op in lowering.final.walk():
        assert not LEFT_OVER.match(op.name)
        assert all(type.rank == 1 for type in op.result_types if isinstance(type, VectorType))
    return lowering


@st.composite
def nests(draw):
    """`out = out * 3 + in + i` in the order of the loops, so that any other order shows."""
    sizes = draw(st.lists(SIZES, min_size=1, max_size=3).filter(lambda s: np.prod(s) < 100))
    loops, dynamic = range(len(sizes)), draw(st.booleans())
    read = draw(st.permutations(loops))
    written = draw(st.permutations(loops))[: draw(st.integers(0, len(sizes)))]
    x, y = (random_array([sizes[n] for n in map], "i4", i) for i, map in enumerate([written, read]))
    expected = x.astype(object)
    for at in np.ndindex(*sizes):
        place = tuple(at[n] for n in written)
        expected[place] = (expected[place] * 3 + int(y[tuple(at[n] for n in read)]) + at[0]) % 2**32

    def map(picked):
        return f"affine_map<({', '.join(f'd{n}' for n in loops)}) -> ({', '.join(f'd{n}' for n in picked)})>"

    (out, copy), source = (
        fresh_copy(x.shape, dynamic),
        memref(["?"] * y.ndim if dynamic else y.shape),
    )
    kinds = ", ".join('"parallel"' if n in written else '"reduction"' for n in loops)
    body = f"""{copy}
      %three = arith.constant 3 : i32
      linalg.generic {{indexing_maps = [{map(read)}, {map(written)}], iterator_types = [{kinds}]}}
          ins(%y : {source}) outs(%r : {out}) {{
      ^bb0(%in: i32, %out: i32):
        %i = linalg.index 0 : index
        %n = arith.index_cast %i : index to i32
        %a = arith.muli %out, %three : i32
        %b = arith.addi %a, %in : i32
        %c = arith.addi %b, %n : i32
        linalg.yield %c : i32
      }}"""
    text = function(f"%x: {out}, %y: {source}", out, body)
    return Case(text, (x, y), expected.astype(np.uint32).view(np.int32))


@st.composite
def transfers(draw):
    """A read or a write of a box that may be transposed, masked, and stick out of its buffer."""
    x = random_array([draw(SIZES), draw(SIZES)], "i4")
    axes = draw(st.sampled_from([(0, 1), (0, 1), (1, 0), (1,), (0,)]))
    shape = [draw(LANES) for _ in axes]
    start = [draw(st.integers(0, max(0, n - 1))) for n in x.shape]
    if len(axes) == 1 and not x.size:  # An index that the transfer does not move must be in bounds.
        x = random_array([max(1, n) for n in x.shape], "i4")
    in_memory_order = [shape[axes.index(axis)] for axis in sorted(axes)]
    is_masked, is_write, dynamic = (draw(st.booleans()) for _ in range(3))
    mask = np.random.default_rng(1).random(in_memory_order) < (0.7 if is_masked else 1)
    v, read, written = random_array(shape, "i4", 2), np.full(shape, -7, np.int32), x.copy()
    for lane in np.ndindex(*shape):
        step = dict(zip(axes, lane, strict=True))
        place = tuple(first + step.get(axis, 0) for axis, first in enumerate(start))
        if np.less(place, x.shape).all() and mask[tuple(step[axis] for axis in sorted(axes))]:
            read[lane], written[place] = x[place], v[lane]

    (buffer, copy), masking = fresh_copy(x.shape, dynamic), ", %mask" * is_masked
    map = f"{{permutation_map = affine_map<(d0, d1) -> ({', '.join(f'd{a}' for a in axes)})>}}"
    arguments = f"%x: {buffer}, %i: index, %j: index, %v: {vector(shape)}, %mask: {vector(mask.shape, 'i1')}"
    if is_write:
        body = f"{copy}\nvector.transfer_write %v, %r[%i, %j]{masking} {map} : {vector(shape)}, {buffer}"
        return Case(function(arguments, buffer, body), (x, *start, v, mask), written)
    body = f"""%pad = arith.constant -7 : i32
      %r = vector.transfer_read %x[%i, %j], %pad{masking} {map} : {buffer}, {vector(shape)}"""
    return Case(function(arguments, vector(shape), body), (x, *start, v, mask), read)


@st.composite
def lane_moves(draw):
    """One op on an n-D vector %v. %w is another of that shape, and %i a position on axis 0."""
    shape = draw(st.lists(LANES, min_size=2, max_size=3).filter(lambda s: np.prod(s) < 100))
    v, w = random_array(shape, "i4"), random_array(shape, "i4", 1)
    i, order = draw(st.integers(0, shape[0] - 1)), draw(st.permutations(range(len(shape))))
    T, row, counts = vector(shape), vector(shape[1:]), [i, *(n - 1 or 1 for n in shape[1:])]
    picks = [i + shape[0], 0, i]
    leading = (counts > np.indices(shape).T).all(-1).T
    moves = [
        (f"arith.subi %v, %w : {T}", v - w),
        (f"vector.transpose %v, {order} : {T} to RESULT", v.transpose(order)),
        (f"vector.shape_cast %v : {T} to RESULT", v.reshape(shape[::-1])),
        (f"vector.broadcast %v : {T} to RESULT", np.stack([v, v])),
        (f"vector.shuffle %v, %w {picks} : {T}, {T}", np.concatenate([v, w])[picks]),
        (f"vector.extract %v[%i] : {row} from {T}", v[i]),
        (f"vector.insert %first, %v[%i] : {row} into {T}", np.stack([*v[:i], w[0], *v[i + 1 :]])),
        (f"arith.select %mask, %v, %w : {vector(shape, 'i1')}, {T}", np.where(leading, v, w)),
    ]
    lines = [f"%k{axis} = arith.constant {n} : index" for axis, n in enumerate(counts) if axis]
    lines += [
        f"%mask = vector.create_mask %i, {', '.join(f'%k{a}' for a in range(1, v.ndim))} : {vector(shape, 'i1')}",
        f"%first = vector.extract %w[0] : {row} from {T}",
        *(f"%r{n} = {op.replace('RESULT', vector(x.shape))}" for n, (op, x) in enumerate(moves)),
    ]
    types = ", ".join(vector(x.shape) for _, x in moves)
    lines.append(f"return {', '.join(f'%r{n}' for n in range(len(moves)))} : {types}")
    text = f"func.func @main(%v: {T}, %w: {T}, %i: index) -> ({types}) {{ {' '.join(lines)} }}"
    return Case(text, (v, w, i), [x for _, x in moves])


@pytest.mark.parametrize(
    ("family", "examples", "compiled"),
    [
        (nests, 25, False),
        (transfers, 50, False),
        (lane_moves, 8, False),
        pytest.param(nests, 6, True, marks=pytest.mark.slow),
        pytest.param(transfers, 10, True, marks=pytest.mark.slow),
        pytest.param(lane_moves, 2, True, marks=pytest.mark.slow),
    ],
)
def test_values_stay_and_only_loops_and_rows_are_left(family, examples, compiled):
    @settings(max_examples=examples)
    @given(family())
    def test(case):
        lowered(case, compiled and [PASS])

    test()


def test_a_nest_is_one_loop_for_each_axis_around_a_load_and_a_store():
    x = random_array([2, 9], "i4")
    type, body = fresh_copy(x.shape, dynamic=False)
    lowering = lowered(Case(function(f"%x: {type}", type, body), (x,), x))
    outer, inner = ops(lowering.final, "scf.for")
    assert [wb.splat_value(loop.upper) for loop in (outer, inner)] == [2, 9]
    assert [op.name for op in inner.body.ops] == ["memref.load", "memref.store", "scf.yield"]
    assert_upstream_accepts(lowering)


@pytest.mark.parametrize("sizes", [(2, 3), (3, 2)])
def test_a_copy_between_different_sizes_is_an_error(sizes):
    module = wb.parse("""func.func @main(%x: memref<?xi32>, %y: memref<?xi32>) {
      memref.copy %x, %y : memref<?xi32> to memref<?xi32>
      return
    }""")
    with pytest.raises(wb.Error, match="out of bounds"):
        wb.interpret(wb.lower(module, PASS).final, *(np.zeros(n, np.int32) for n in sizes))


@pytest.mark.parametrize("i", [-7, 0, 5])
@pytest.mark.parametrize(
    ("op", "oracle"),
    [
        ("apply affine_map<(d)[s] -> (d floordiv 2 + (d mod 3) * 10 - s)>", lambda d, s: d // 2 + d % 3 * 10 - s),
        ("min affine_map<(d)[s] -> (d ceildiv 2, s - d)>", lambda d, s: min(-(-d // 2), s - d)),
        ("max affine_map<(d)[s] -> (d, s, 1)>", lambda d, s: max(d, s, 1)),
    ],
    ids=["apply", "min", "max"],
)  # fmt: skip
def test_an_affine_map_becomes_arithmetic(op, oracle, i):
    text = function("%d: index, %s: index", "index", f"%r = affine.{op}(%d)[%s]")
    lowered(Case(text, (i, 4), np.int64(oracle(i, 4))))


def reading(shape, attributes):
    body = f"""%pad = arith.constant 0 : i32
      %c1 = arith.constant 1 : index
      %r = vector.transfer_read %x[%c1, %c1], %pad {attributes} : memref<5x9xi32>, {vector(shape)}"""
    return function("%x: memref<5x9xi32>", vector(shape), body)


X = random_array([5, 9], "i4")


@pytest.mark.parametrize(
    ("shape", "attributes", "expected", "accesses"),
    [
        ([4, 8], "", X[1:, 1:], ["vector.load"] * 4),
        ([2, 9], "", np.pad(X[1:3, 1:], [(0, 0), (0, 1)]), ["vector.maskedload"] * 2),
        ([3, 8], "{in_bounds = [true, true], permutation_map = affine_map<(i, j) -> (i, 0)>}", X[1:4, 1:2].repeat(8, 1), ["memref.load"] * 3),
        ([3, 8], "{in_bounds = [true, true], permutation_map = affine_map<(i, j) -> (0, j)>}", X[1:2, 1:].repeat(3, 0), ["vector.load"]),
    ],
    ids=["inside", "one lane too long", "a column repeated", "a row repeated"],
)  # fmt: skip
def test_a_read_takes_the_cheapest_access_for_each_row(shape, attributes, expected, accesses):
    final = lowered(Case(reading(shape, attributes), (X,), expected)).final
    assert [name for name in op_names(final) if name.endswith("load")] == accesses


@pytest.mark.parametrize("count", [0, 1, 8, 9])
@pytest.mark.parametrize(("kind", "oracle"), [("maxsi", max), ("mul", np.prod), ("add", sum)])
def test_a_masked_lane_changes_nothing_in_a_reduction(kind, oracle, count):
    body = f"""%mask = vector.create_mask %n : vector<9xi1>
      %r = vector.mask %mask {{ vector.reduction <{kind}>, %v, %start : vector<9xi32> into i32 }} : vector<9xi1> -> i32"""
    v, text = (
        np.arange(-9, 0, dtype=np.int32),
        function("%v: vector<9xi32>, %n: index, %start: i32", "i32", body),
    )
    lowered(Case(text, (v, count, -20), np.int32(oracle([-20, *v[:count].tolist()]))))


def test_a_row_with_gaps_is_read_lane_by_lane():
    view = "memref<4xi32, strided<[2]>>"
    body = f"""%pad = arith.constant 0 : i32
      %c0 = arith.constant 0 : index
      %even = memref.subview %x[0] [4] [2] : memref<9xi32> to {view}
      %r = vector.transfer_read %even[%c0], %pad : {view}, vector<4xi32>"""
    case = Case(function("%x: memref<9xi32>", "vector<4xi32>", body), (X[0],), X[0, :8:2])
    assert [name for name in op_names(lowered(case).final) if "load" in name] == ["memref.load"]


@pytest.mark.parametrize("order", [[1, 2, 0], [2, 0, 1], [0, 2, 1]])
def test_a_transpose_is_not_confused_with_its_inverse(order):
    v, type = random_array([2, 2, 2], "i4"), vector([2, 2, 2])
    text = function(f"%v: {type}", type, f"%r = vector.transpose %v, {order} : {type} to {type}")
    lowered(Case(text, (v,), v.transpose(order)))


def test_a_loop_carries_each_row_by_itself():
    T, v = vector([3, 2]), random_array([3, 2], "i4")
    body = f"""%c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %step = arith.constant dense<[[1, 2], [3, 4], [5, 6]]> : {T}
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%total = %v) -> ({T}) {{
        %next = arith.addi %total, %step : {T}
        scf.yield %next : {T}
      }}"""
    expected = v + 4 * np.arange(1, 7, dtype=np.int32).reshape(3, 2)
    (loop,) = ops(
        lowered(Case(function(f"%v: {T}, %n: index", T, body), (v, 4), expected)).final, "scf.for"
    )
    assert list(map(str, loop.result_types)) == ["vector<2xi32>"] * 3


def test_a_dispatch_is_inlined_and_its_executable_goes():
    module = wb.trace(lambda x: x.max(1), X)
    passes = [
        "identify-reduction-regions",
        "outline-reduction-regions",
        "hlo-to-linalg",
        "bufferize",
        PASS,
    ]
    assert list(lowered(Case(module, (X,), X.max(1)), pipeline=passes).final.symbols) == ["main"]


def doubling(type):
    return wb.parse(function(f"%v: {type}", type, f"%r = arith.addi %v, %v : {type}"))


REDUCING = function(
    "%v: vector<2x4xi32>, %start: vector<2xi32>",
    "vector<2xi32>",
    "%r = vector.multi_reduction <add>, %v, %start [1] : vector<2x4xi32> to vector<2xi32>",
)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: wb.lower(wb.trace(np.negative, X), "hlo-to-linalg").final, "it works on tensors; bufferize it first"),
        (lambda: wb.lower(wb.trace(np.max, X), "identify-reduction-regions, outline-reduction-regions").final, "its entry has no body yet"),
        (lambda: wb.parse(reading([2, 2], "").replace("memref", "tensor")), "vector.transfer_read works on a tensor"),
        (lambda: wb.parse(REDUCING), "vector.multi_reduction has no form on rows"),
        (lambda: doubling("vector<2x[4]xi32>"), "set-vscale gives them"),
        (lambda: doubling("vector<1000x1000xi32>"), r"has a vector of more than \d+ lanes"),
        (lambda: doubling(vector([MAX_UNROLLED_ROWS + 1, 1])), r"would unroll to over \d+ rows"),
    ],
    ids=["tensors", "entry", "transfer", "multi_reduction", "scalable", "lanes", "rows"],
)  # fmt: skip
def test_what_is_not_ready_stays_as_it_is_and_says_why(make, reason):
    module = make()
    stage = wb.lower(module, PASS).stages[1]
    assert str(stage.module) == str(module)
    assert any(re.search(reason, refusal.reason) for refusal in stage.declined)

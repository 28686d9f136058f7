"""Recipes for the StableHLO ops that combine many elements: reductions, dots, sorts and so on."""

from collections.abc import Sequence
from typing import Any

from workbench.dialects.shared.combining import kind_of
from workbench.dialects.stablehlo.convolution_layout import Layout
from workbench.dialects.stablehlo.dots import DotDimensions
from workbench.dialects.stablehlo.gather import GatherDimensions
from workbench.dialects.stablehlo.scatter import ScatterDimensions
from workbench.fuzz.programs.draft import REAL, Draft, recipe
from workbench.ir import I32, SCALARS, Region, TensorType, Type, Value

_RETURN = "stablehlo.return"


def _compare(d: Draft, direction: str, x: Value, y: Value, **attributes: Any) -> Value:
    return d.b.value("stablehlo.compare", x, y, comparison_direction=direction, **attributes)


def _combiner(d: Draft, scalar: Type) -> tuple[Region, Value]:
    """An associative combiner, and an initial value that is sometimes not neutral."""
    if scalar.element.kind != "complex" and d.chance(0.12):  # It is not commutative.
        zero = d.constant(scalar, 0)

        def last_nonzero(a: Value, b: Value) -> Value:
            return d.b.value("stablehlo.select", _compare(d, "EQ", b, zero), a, b)

        return d.region([scalar] * 2, _RETURN, last_nonzero), d.of_type(scalar, constant=0.6)
    names = ["add", "add", "add", "multiply"] + ["maximum", "minimum"] * (
        scalar.element.kind != "complex"
    )
    name = "stablehlo." + d.pick(names + ["and", "or", "xor"] * scalar.element.is_integer)
    region = d.region([scalar] * 2, _RETURN, lambda a, b: d.b.value(name, a, b))
    kind = kind_of(name, scalar)
    if kind and d.chance(0.5):
        neutral = 0 if kind.name == "add" else kind.neutral(scalar.element)
        return region, d.b.constant(neutral, scalar, "stablehlo.constant")
    return region, d.of_type(scalar, constant=0.6)


@recipe("stablehlo.reduce")
def _reduce(d: Draft, name: str) -> None:
    x = d.tensor(least_rank=d.pick([1, 2, 2, 3]))
    axes = {"dimensions": d.some(range(x.type.rank), int(d.chance(0.95)))}
    scalar = x.type.with_shape(())
    if x.type.element.kind not in REAL or d.chance(0.8):
        region, init = _combiner(d, scalar)
        d.b.create(name, [[x], [init]], None, axes, [region])
        return

    def argmax(best: Value, best_at: Value, new: Value, new_at: Value) -> list[Value]:
        keep = d.b.value(
            "stablehlo.or", _compare(d, "GE", best, new), _compare(d, "NE", best, best)
        )
        return [d.b.value("stablehlo.select", keep, *p) for p in ((best, new), (best_at, new_at))]

    places, place = d.of_type(x.type.with_element(I32), constant=0), TensorType((), I32)
    region = d.region([scalar, place] * 2, _RETURN, argmax)
    d.b.create(
        name, [[x, places], [d.constant(scalar), d.constant(place, 0)]], None, axes, [region]
    )


@recipe("stablehlo.reduce_window")
def _reduce_window(d: Draft, name: str) -> None:
    x = d.tensor(least_rank=1, static=True)
    shape, (region, init) = x.type.shape, _combiner(d, x.type.with_shape(()))

    def per_axis(*choices: Any) -> list[Any]:
        return [d.pick(choices) if axis < 2 else choices[0] for axis in range(len(shape))]

    attributes = {
        "window_dimensions": per_axis(1, 2, 2, 3),
        "window_strides": per_axis(1, 1, 2),
        "base_dilations": per_axis(1, 1, 1, 1, 2),
        "window_dilations": per_axis(1, 1, 1, 2),
        "padding": per_axis((0, 0), (0, 0), (1, 1), (0, 2), (-1, 1)),
    }
    if d.chance(0.35):  # A running total, as JAX writes it.
        along = d.pick(range(len(shape)))
        sizes, step = [n if a == along else 1 for a, n in enumerate(shape)], d.pick([1, 1, -1])
        attributes = {"window_dimensions": sizes, "padding": [(n - 1, 0)[::step] for n in sizes]}
    d.b.create(name, [[x], [init]], None, attributes, [region])


@recipe("stablehlo.select_and_scatter")
def _select_and_scatter(d: Draft, name: str) -> None:
    x = d.tensor(["int", "float"], least_rank=1, static=True)
    scalar, sizes = x.type.with_shape(()), [min(n, 2) for n in x.type.shape]
    stride = d.pick([1, 2])
    source = d.shaped(
        [(n - w) // stride + 1 for n, w in zip(x.type.shape, sizes, strict=True)], scalar.element
    )
    bodies = [lambda a, b: _compare(d, "GE", a, b), lambda a, b: d.b.value("stablehlo.add", a, b)]
    regions = [d.region([scalar] * 2, _RETURN, body) for body in bodies]
    attributes = {"window_dimensions": sizes, "window_strides": [stride] * len(sizes)}
    d.b.create(name, [x, source, d.constant(scalar, 0)], [x.type], attributes, regions)


@recipe("stablehlo.dot")
def _dot(d: Draft, name: str) -> None:
    element, inner = d.element([*REAL, "complex"]), d.size()
    rows, columns = ([d.pick([1, 2, 3, 5])] * d.chance(0.8) for _ in range(2))
    d.b.value(name, d.shaped([*rows, inner], element), d.shaped([inner, *columns], element))


@recipe("stablehlo.dot_general")
def _dot_general(d: Draft, name: str) -> None:
    x = d.tensor([*REAL, "complex"], least_rank=d.pick([1, 2, 3, 4]))
    axes = list(range(x.type.rank)) if d.chance(0.5) else d.shuffled(range(x.type.rank))
    batch = axes[: d.pick([0, 0, 1, 1, 2])]
    summed = d.shuffled(axes[len(batch) :][-d.pick([1, 1, 2]) :])
    sizes = [x.type.shape[axis] for axis in batch + summed]
    sizes += [
        d.pick([1, 2, 3]) for _ in range(d.pick([0, 1, 1, 2] if x.type.size < 30 else [0, 1]))
    ]
    order = list(range(len(sizes))) if d.chance(0.5) else d.shuffled(range(len(sizes)))
    places = tuple(map(order.index, range(len(batch + summed))))
    dims = DotDimensions(tuple(batch), places[: len(batch)], tuple(summed), places[len(batch) :])
    y = d.shaped([sizes[axis] for axis in order], x.type.element)
    d.b.value(name, x, y, dot_dimension_numbers=dims)


@recipe("stablehlo.convolution")
def _convolution(d: Draft, name: str) -> None:
    spatial, element = d.pick([1, 2]), d.element(["int", "float"])
    groups, is_pointwise = d.pick([1, 1, 1, 2]), d.chance(0.4)
    by_batch, seen = groups > 1 and d.chance(0.3), d.pick([1, 2])

    def per_axis(usual: Any, *others: Any) -> list[Any]:
        return [usual if d.chance(0.75) else d.pick(others) for _ in range(spatial)]

    def laid_out(sizes: Sequence[int], axes: Sequence[int]) -> Value:
        return d.shaped([sizes[axes.index(axis)] for axis in range(len(sizes))], element)

    axes = range(spatial + 2)
    layout = Layout(*(tuple(axes if d.chance(0.6) else d.shuffled(axes)) for _ in range(3)))
    batch, features = (groups, seen) if by_batch else (d.pick([1, 2]), seen * groups)
    kernel = [1] * spatial if is_pointwise else per_axis(2, 1, 3)
    d.b.value(
        name,
        laid_out([batch, *per_axis(3, 2, 4), features], layout.input),
        laid_out([*kernel, seen, groups * d.pick([1, 2])], layout.kernel),
        dimension_numbers=layout,
        window_strides=per_axis(1, 2),
        padding=per_axis((0, 0), (1, 1), (0, 1), (-1, 1)),
        lhs_dilation=per_axis(1, 1, 2),
        rhs_dilation=per_axis(1, 2),
        window_reversal=per_axis(False, True),
        feature_group_count=1 if by_batch else groups,
        batch_group_count=groups if by_batch else 1,
    )


@recipe("stablehlo.sort")
def _sort(d: Draft, name: str) -> None:
    x = d.tensor(REAL, least_rank=1)
    inputs = [x] + [d.of_type(x.type.with_element(I32), constant=0) for _ in range(d.chance(0.6))]
    order = (
        {"compare_type": "TOTALORDER"} if x.type.element.kind == "float" and d.chance(0.5) else {}
    )
    direction = d.pick(["LT", "GT"])
    types = [y.type.with_shape(()) for y in inputs for _ in range(2)]
    region = d.region(types, _RETURN, lambda a, b, *_: _compare(d, direction, a, b, **order))
    attributes = {"dimension": d.pick(range(x.type.rank)), "is_stable": True}
    d.b.create(name, [inputs], None, attributes, [region])


@recipe("chlo.top_k")
def _top_k(d: Draft, name: str) -> None:
    x = d.tensor(REAL, least_rank=1, static=True)
    d.b.create(name, [x], None, {"k": d.rng.randint(1, min(4, x.type.shape[-1]))})


@recipe("stablehlo.gather")
def _gather(d: Draft, name: str) -> None:
    x = d.tensor(least_rank=1, static=True)
    axis, sizes = 0 if d.chance(0.6) else d.pick(range(x.type.rank)), list(x.type.shape)
    sizes[axis] = d.pick([1, 1, min(2, sizes[axis])])
    collapsed = (axis,) * (sizes[axis] == 1)
    offsets = tuple(range(1, 1 + x.type.rank - len(collapsed)))
    dims = GatherDimensions(offsets, collapsed, start_index_map=(axis,), index_vector_dim=1)
    indices = d.shaped([d.pick([1, 2, 4]), 1], I32)
    d.b.value(name, x, indices, dimension_numbers=dims, slice_sizes=sizes)


@recipe("stablehlo.scatter")
def _scatter(d: Draft, name: str) -> None:
    x = d.tensor(REAL, least_rank=1, static=True)
    axis, count = d.pick(range(x.type.rank)), d.pick([1, 3, 4])
    window = [n for a, n in enumerate(x.type.shape) if a != axis]
    dims = ScatterDimensions(
        tuple(range(1, x.type.rank)),
        (axis,),
        scatter_dims_to_operand_dims=(axis,),
        index_vector_dim=1,
    )
    op = "stablehlo." + d.pick(["add", "add", "maximum", "subtract"])
    body = d.pick([lambda old, new: new, *[lambda old, new: d.b.value(op, old, new)] * 3])
    operands: list[Any] = [
        [x],
        d.shaped([count, 1], I32),
        [d.shaped([count, *window], x.type.element)],
    ]
    region = d.region([x.type.with_shape(())] * 2, _RETURN, body)
    d.b.create(name, operands, None, {"scatter_dimension_numbers": dims}, [region])


@recipe("stablehlo.fft")
def _fft(d: Draft, name: str) -> None:
    kind, length = d.pick(["FFT", "IFFT", "RFFT", "IRFFT"]), d.pick([1, 2, 4, 8, 3, 6])
    shape = [2] * d.chance(0.5) + [length // 2 + 1 if kind == "IRFFT" else length]
    x = d.shaped(shape, SCALARS["f32" if kind == "RFFT" else "complex<f32>"])
    d.b.value(name, x, fft_type=kind, fft_length=[length])


@recipe("stablehlo.batch_norm_inference")
def _batch_norm(d: Draft, name: str) -> None:
    x = d.tensor(["float"], least_rank=1, static=True)
    axis = d.pick(range(x.type.rank))
    others = [d.shaped([x.type.shape[axis]], x.type.element) for _ in range(4)]
    d.b.value(name, x, *others, epsilon=0.125, feature_index=axis)

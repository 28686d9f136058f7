"""Recipes for the StableHLO and CHLO ops that compute element by element, or only move elements."""

import math
from typing import Any

from workbench.fuzz.programs.draft import ANY, REAL, Draft, elementwise_ops, recipe
from workbench.ir import I1, I32, REGISTRY, SCALARS, TensorType, Value

DIRECTIONS = ("LT", "LE", "GT", "GE", "EQ", "NE")


@recipe(*(name for name in elementwise_ops("stablehlo", "chlo") if "constant" not in name))
def _elementwise(d: Draft, name: str) -> None:
    kind: Any = REGISTRY[name]
    x = d.tensor([k for k in kind.kinds if k != "complex" or name.startswith("stablehlo")])
    others = [d.of_type(x.type, constant=0.45) for _ in range(kind.arity - 1)]
    operands = [x, *others] if d.chance(0.75) else [*others, x]
    if name.endswith("compare"):
        directions = DIRECTIONS[4:] if x.type.element.kind == "complex" else DIRECTIONS
        d.b.value(name, *operands, comparison_direction=d.pick(directions))
    elif name.endswith("select"):
        d.b.value(name, _condition(d, *operands[:2]), *d.shuffled(operands[:2]))
    elif name.endswith("complex"):
        element = SCALARS["complex<f64>" if x.type.element.bits == 64 else "complex<f32>"]
        d.b.value(name, *operands, type=x.type.with_element(element))
    elif name.endswith("reduce_precision"):
        d.b.value(name, x, exponent_bits=d.pick([5, 8]), mantissa_bits=d.pick([2, 7, 10]))
    else:
        d.b.value(name, *operands)


def _condition(d: Draft, x: Value, y: Value) -> Value:
    if x.type.element.kind == "complex" or d.chance(0.3):
        return d.of_type(x.type.with_element(I1))
    return d.b.value("stablehlo.compare", x, y, comparison_direction=d.pick(DIRECTIONS))


@recipe("stablehlo.convert")
def _convert(d: Draft, name: str) -> None:
    x = d.tensor()
    elements = [SCALARS[e] for e in ("f32", "f32", "f16", "bf16", "f64", "i32", "i8", "ui8", "i1")]
    if x.op and x.op.name == name:  # There and back again.
        elements += [x.op.operands[0].type.element] * len(elements)
    d.b.value(name, x, type=x.type.with_element(d.pick(elements)))


@recipe("stablehlo.bitcast_convert")
def _bitcast(d: Draft, name: str) -> None:
    x = d.tensor(["int", "uint"])
    d.b.value(
        name, x, type=x.type.with_element(SCALARS[f"{d.pick(['i', 'ui'])}{x.type.element.bits}"])
    )


@recipe("stablehlo.iota")
def _iota(d: Draft, name: str) -> None:
    type = TensorType(d.shape(1), d.element(REAL))
    d.b.value(name, type=type, iota_dimension=d.pick(range(type.rank)))


@recipe("stablehlo.transpose")
def _transpose(d: Draft, name: str) -> None:
    x = d.tensor(least_rank=d.pick([2, 3]))
    d.b.value(name, x, permutation=d.shuffled(range(x.type.rank)))


@recipe("stablehlo.reverse")
def _reverse(d: Draft, name: str) -> None:
    x = d.tensor(least_rank=1)
    d.b.value(name, x, dimensions=sorted(d.some(range(x.type.rank), 1)))


def regrouped(d: Draft, shape: tuple[int, ...]) -> list[int]:
    """Another shape with as many elements."""
    sizes, left = [], math.prod(shape)
    for _ in range(d.pick([0, 1, 1, 2])):
        sizes.append(d.pick(n for n in range(1, left + 1) if left % n == 0))
        left //= sizes[-1]
    return d.shuffled([*sizes, left])


@recipe("stablehlo.reshape")
def _reshape(d: Draft, name: str) -> None:
    x = d.tensor(static=True)
    d.b.value(name, x, type=x.type.with_shape(regrouped(d, x.type.shape)))


@recipe("stablehlo.broadcast_in_dim")
def _broadcast(d: Draft, name: str) -> None:
    """Sometimes of two values, so that an elementwise op can have broadcasts on both sides."""
    x = d.tensor(static=True)
    rank = x.type.rank + d.pick([0, 1, 1, 2] if x.type.size < 30 else [0])
    dims = d.shuffled(range(rank))[: x.type.rank]
    dims = sorted(dims) if d.chance(0.7) else dims
    known = {axis: n for axis, n in zip(dims, x.type.shape, strict=True) if n > 1}
    type = x.type.with_shape(known.get(axis, d.pick([1, 2, 3])) for axis in range(rank))
    if d.chance(0.4):
        d.values.append(d.b.value(name, d.of_type(x.type), type=type, broadcast_dimensions=dims))
    d.b.value(name, x, type=type, broadcast_dimensions=dims)


@recipe("stablehlo.slice")
def _slice(d: Draft, name: str) -> None:
    x = d.tensor(least_rank=1, static=True)
    starts = [d.pick([0, d.pick(range(n))]) for n in x.type.shape]
    limits = [d.pick([n, d.rng.randint(s, n)]) for s, n in zip(starts, x.type.shape, strict=True)]
    strides = [d.pick([1, 1, 2, 3]) for _ in starts]
    d.b.value(name, x, start_indices=starts, limit_indices=limits, strides=strides)


@recipe("stablehlo.pad")
def _pad(d: Draft, name: str) -> None:
    x = d.tensor(least_rank=1, static=True)
    low, high, interior = (
        [d.pick(choices) for _ in x.type.shape]
        for choices in ([0, 0, 1, 2, -1], [0, 0, 1], [0, 0, 0, 1])
    )
    filler = d.of_type(x.type.with_shape(()), constant=0.7)
    d.b.value(
        name, x, filler, edge_padding_low=low, edge_padding_high=high, interior_padding=interior
    )


@recipe("stablehlo.concatenate")
def _concatenate(d: Draft, name: str) -> None:
    x = d.tensor(least_rank=1)
    axis, parts = d.pick(range(x.type.rank)), [x]
    for _ in range(d.pick([0, 1, 1, 2])):
        shape = [d.pick([n, 1, 2]) if a == axis else n for a, n in enumerate(x.type.shape)]
        parts.append(d.shaped(shape, x.type.element))
    d.b.value(name, d.shuffled(parts), dimension=axis)


@recipe("stablehlo.dynamic_slice", "stablehlo.dynamic_update_slice")
def _dynamic_slice(d: Draft, name: str) -> None:
    x = d.tensor(least_rank=1, static=True)
    sizes = [d.rng.randint(1, n) for n in x.type.shape]
    starts = [d.of_type(TensorType((), I32)) for _ in sizes]
    if name.endswith("update_slice"):
        d.b.value(name, x, d.shaped(sizes, x.type.element), starts)
    else:
        d.b.value(name, x, starts, slice_sizes=sizes)


@recipe("stablehlo.while")
def _while(d: Draft, name: str) -> None:
    x, counter = d.tensor(REAL, static=True), TensorType((), I32)
    start, step, limit = (d.constant(counter, n) for n in (0, 1, d.pick([0, 1, 3])))
    other, op = d.of_type(x.type), d.pick(["stablehlo.add", "stablehlo.maximum"])
    bodies = [
        lambda i, _: d.b.value("stablehlo.compare", i, limit, comparison_direction="LT"),
        lambda i, y: [d.b.value("stablehlo.add", i, step), d.b.value(op, y, other)],
    ]
    regions = [d.region([counter, x.type], "stablehlo.return", body) for body in bodies]
    d.b.create(name, [[start, x]], None, None, regions)


@recipe("stablehlo.if")
def _if(d: Draft, name: str) -> None:
    x, condition = d.tensor(ANY), d.argument(TensorType((), I1))
    bodies = [lambda: x, lambda: d.b.value("stablehlo.multiply", x, x)]
    regions = [d.region([], "stablehlo.return", body) for body in d.shuffled(bodies)]
    d.b.create(name, [condition], [x.type], None, regions)


@recipe("func.call")
def _call(d: Draft, name: str) -> None:
    x = d.tensor()
    with d.b.region([x.type, x.type], isolated=True) as body:
        op = d.pick(["stablehlo.add", "stablehlo.multiply"])
        d.b.create("func.return", [d.b.value(op, *body.block.arguments)], [])
    d.b.create(name, [[x, d.of_type(x.type)]], [x.type], {"callee": d.function(body)})

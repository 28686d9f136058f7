"""Recipes for `arith`, `math` and `vector`, on vectors and scalars."""

from collections.abc import Sequence
from typing import Any

from workbench import build
from workbench.dialects.arith import FLOAT_PREDICATES, Cast
from workbench.dialects.shared.combining import KINDS
from workbench.dialects.vector.masks import vector_type
from workbench.fuzz.programs.draft import Draft, elementwise_ops, recipe
from workbench.fuzz.programs.stablehlo import regrouped
from workbench.ir import I1, INDEX, REGISTRY, SCALARS, TensorType, Type, Value, VectorType

_SIGNLESS = ("int", "float")
_INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")


def _operand(d: Draft, kinds: Sequence[str] = _SIGNLESS, ranks: range = range(1, 5)) -> Value:
    """Rank 0 stands for a scalar."""
    kinds = [kind for kind in kinds if kind in (*_SIGNLESS, "bool")]

    def fits(type: Type) -> bool:
        is_fixed = not isinstance(type, TensorType) and not any(getattr(type, "scalable", ()))
        return is_fixed and type.element.kind in kinds and type.rank in ranks and type.size < 300

    if value := d.latest(fits):
        return value
    shape, element = d.shape(ranks[0], least_size=1)[: ranks[-1]], d.element(kinds)
    d.values.append(d.argument(VectorType(shape, element) if shape else element))
    return d.values[-1]


@recipe(*elementwise_ops("arith", "math"))
def _elementwise(d: Draft, name: str) -> None:
    kind: Any = REGISTRY[name]
    x = _operand(d, kind.kinds, range(3))
    operands = d.shuffled([x, *(d.of_type(x.type, constant=0.45) for _ in range(kind.arity - 1))])
    operands.sort(key=lambda y: y is not x and d.chance(0.5))
    if issubclass(kind, Cast):
        names = ["index"] if "index" in name else ["i8", "i16", "i32", "i64", "f16", "f32", "f64"]
        targets = [SCALARS[n] for n in names if SCALARS[n].kind in kind.to_kinds]
        d.b.value(name, x, type=x.type.with_element(d.pick(targets)))
    elif name.startswith("arith.cmp"):
        predicates = FLOAT_PREDICATES if name.endswith("f") else _INTEGER_PREDICATES
        d.b.value(name, *operands, predicate=d.pick(predicates))
    elif name == "arith.select":
        compare = (
            ("arith.cmpf", "ogt olt oge ugt")
            if x.type.element.kind == "float"
            else ("arith.cmpi", "sgt slt ult eq")
        )
        condition = d.b.value(compare[0], *operands[:2], predicate=d.pick(compare[1].split()))
        d.b.value(name, condition, *d.shuffled(operands[:2]))
    else:
        d.b.value(name, *operands)


def _mask(d: Draft, type: VectorType) -> Value:
    if d.chance(0.5):
        return d.argument(type.with_element(I1))
    counts = [d.argument(INDEX) if d.chance(0.6) else n for n in type.shape]
    return d.b.value("vector.create_mask", counts, type=type.with_element(I1))


@recipe("vector.multi_reduction", "vector.reduction", "vector.mask", "vector.create_mask")
def _reduction(d: Draft, name: str) -> None:
    is_flat = name == "vector.reduction"
    x = _operand(d, ranks=range(1, 2) if is_flat else range(d.pick([1, 2, 2, 3]), 5))
    type = vector_type(x)
    if not is_flat and d.chance(0.1):
        type = VectorType(type.shape, type.element, [False] * (type.rank - 1) + [True])
        x = d.argument(type)
    kinds = [kind for kind, combining in KINDS.items() if combining.op_name(type.element)]
    attributes: dict[str, Any] = {"kind": d.pick(["add", "add", *kinds])}
    dims = sorted(d.some(range(type.rank), 1))
    kept = [dim for dim in range(type.rank) if dim not in dims]
    acc = [d.of_type(type.with_dims(kept) if kept else type.element, constant=0.2)]
    if not is_flat:
        attributes["reduction_dims"] = dims
    mask = _mask(d, type) if "mask" in name or d.chance(0.3) else None
    name = name if is_flat else "vector.multi_reduction"
    build.masked(mask, lambda: d.b.value(name, x, acc, **attributes))


@recipe("vector.transpose")
def _transpose(d: Draft, name: str) -> None:
    x = _operand(d, ranks=range(d.pick([2, 3]), 5))
    d.b.value(name, x, permutation=d.shuffled(range(x.type.rank)))


@recipe("vector.shape_cast")
def _shape_cast(d: Draft, name: str) -> None:
    x = _operand(d)
    d.b.value(name, x, type=x.type.with_shape(regrouped(d, x.type.shape)))


@recipe("vector.broadcast")
def _broadcast(d: Draft, name: str) -> None:
    x = _operand(d, ranks=range(3))
    shape = [d.pick([1, 2, 3]), *(n if n > 1 else d.pick([1, 3]) for n in x.type.shape)]
    d.b.value(name, x, type=VectorType(shape, x.type.element))


@recipe("vector.extract", "vector.insert")
def _extract_or_insert(d: Draft, name: str) -> None:
    x = _operand(d)
    depth = d.rng.randint(1, x.type.rank)
    position, rest = [d.pick(range(n)) for n in x.type.shape[:depth]], x.type.shape[depth:]
    part = (
        [d.of_type(x.type.with_shape(rest) if rest else x.type.element)] if "insert" in name else []
    )
    d.b.value(name, *part, x, position)


@recipe("vector.extract_strided_slice")
def _strided_slice(d: Draft, name: str) -> None:
    x = _operand(d)
    offsets = [d.pick(range(n)) for n in x.type.shape]
    sizes = [d.rng.randint(1, n - at) for n, at in zip(x.type.shape, offsets, strict=True)]
    d.b.value(
        name,
        x,
        type=x.type.with_shape(sizes),
        offsets=offsets,
        sizes=sizes,
        strides=[1] * len(sizes),
    )


@recipe("vector.shuffle")
def _shuffle(d: Draft, name: str) -> None:
    x = _operand(d, ranks=range(1, 2))
    lanes = [d.pick(range(2 * x.type.size)) for _ in range(d.size(1))]
    d.b.value(name, x, d.of_type(x.type), mask=lanes)


@recipe("vector.fma")
def _fma(d: Draft, name: str) -> None:
    x = _operand(d, ["float"])
    d.b.value(name, x, d.of_type(x.type), d.of_type(x.type))

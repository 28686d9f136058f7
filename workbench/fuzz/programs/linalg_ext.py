"""Recipes for the LinalgExt ops, on tensors."""

from workbench import build
from workbench.dialects.linalg_ext.base import Yield, without
from workbench.fuzz.programs.draft import Draft, recipe
from workbench.ir import F32, I32, Region, ScalarType, Value

_SIGNLESS = ("int", "float")


def _combiner(d: Draft, element: ScalarType) -> Region:
    floats, integers = ["addf", "addf", "maximumf", "mulf"], ["addi", "addi", "maxsi", "subi"]
    name = "arith." + d.pick(floats if element.kind == "float" else integers)
    return build.region_of([element] * 2, lambda x, y: d.b.value(name, x, y), Yield)


def _comparator(d: Draft, elements: list[ScalarType]) -> Region:
    name, order = ("arith.cmpf", "o") if elements[0].kind == "float" else ("arith.cmpi", "s")
    predicate = order + d.pick(["lt", "gt", "le", "ge"])
    pairs = [element for element in elements for _ in range(2)]
    return build.region_of(
        pairs, lambda x, y, *_: d.b.value(name, x, y, predicate=predicate), Yield
    )


def _operand_and_axis(d: Draft) -> tuple[Value, int]:
    x = d.tensor(_SIGNLESS, least_rank=1)
    return x, d.pick(range(x.type.rank))


@recipe("iree_linalg_ext.scan")
def _scan(d: Draft, name: str) -> None:
    x, axis = _operand_and_axis(d)
    outputs = [d.of_type(x.type), d.shaped(without(x.type.shape, axis), x.type.element)]
    attributes = {"dimension": axis, "inclusive": d.chance(0.5)}
    d.b.create(name, [[x], outputs], None, attributes, [_combiner(d, x.type.element)])


@recipe("iree_linalg_ext.sort")
def _sort(d: Draft, name: str) -> None:
    x, axis = _operand_and_axis(d)
    outputs = [x] + [d.shaped(x.type.shape, I32) for _ in range(d.chance(0.6))]
    region = _comparator(d, [y.type.element for y in outputs])
    d.b.create(name, [[], outputs], None, {"dimension": axis}, [region])


@recipe("iree_linalg_ext.reverse")
def _reverse(d: Draft, name: str) -> None:
    x, _ = _operand_and_axis(d)
    axes = sorted(d.some(range(x.type.rank), 1))
    d.b.create(name, [[x], [d.of_type(x.type)]], None, {"dimensions": axes})


@recipe("iree_linalg_ext.topk")
def _topk(d: Draft, name: str) -> None:
    x, axis = _operand_and_axis(d)
    shape = [d.pick([1, 2, 3]) if a == axis else n for a, n in enumerate(x.type.shape)]
    inputs = [x] + [d.shaped(x.type.shape, I32) for _ in range(d.chance(0.4))]
    outputs = [d.shaped(shape, element) for element in (x.type.element, I32)]
    d.b.create(
        name, [inputs, outputs], None, {"dimension": axis}, [_comparator(d, [x.type.element])]
    )


@recipe("iree_linalg_ext.scatter")
def _scatter(d: Draft, name: str) -> None:
    x, is_unique = d.tensor(_SIGNLESS, least_rank=1, static=True), d.chance(0.3)
    count = min(d.pick([1, 3, 4]), x.type.shape[0] if is_unique else 4)
    updates = d.shaped([count, *x.type.shape[1:]], x.type.element)
    indices = d.argument(x.type.with_shape([count, 1]).with_element(I32))
    region = _combiner(d, x.type.element)
    d.b.create(name, [[updates, indices], [x]], None, {"unique_indices": is_unique}, [region])


@recipe("iree_linalg_ext.fft")
def _fft(d: Draft, name: str) -> None:
    stage = d.pick([1, 2, 3])
    shape = [3] * d.chance(0.5) + [2**stage * d.pick([1, 2])]
    tables = [d.shaped([2 ** (stage - 1)], F32) for _ in range(2 * d.chance(0.5))]
    d.b.create(name, [[d.b.index(stage), *tables], [d.shaped(shape, F32) for _ in range(2)]])

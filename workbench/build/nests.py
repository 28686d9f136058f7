"""Loop nests as `linalg` ops, and the scalars that go in and out of their bodies."""

from collections.abc import Callable, Sequence

from workbench.build.arithmetic import minimum
from workbench.build.constants import constant, index
from workbench.build.conversions import convert, signless
from workbench.build.slices import cast, empty_tensor, load, sizes_of
from workbench.ir import INDEX, AffineMap, ScalarType, Type, Value, current_builder
from workbench.ir.known import Index, constant_value, splat_element

_LARGEST_INDEX = 2**63 - 1


def generic(
    inputs: Sequence[Value],
    outputs: Sequence[Value],
    maps: Sequence[AffineMap],
    body: Callable[..., Sequence[Value]],
) -> Sequence[Value]:
    """A `linalg.generic`. `body` takes one scalar for each operand, and gives one for each output.

    A loop that does not index the outputs is a reduction.
    """
    b = current_builder()
    with b.region(operand.type.element for operand in (*inputs, *outputs)) as region:
        for argument in region.block.arguments:
            argument.name = "in" if argument.position < len(inputs) else "out"
        b.create("linalg.yield", list(map(index, body(*region.block.arguments))))
    loops = range(maps[-1].num_dims)
    kinds = ["parallel" if loop in maps[-1].picked else "reduction" for loop in loops]
    attributes = {"indexing_maps": maps, "iterator_types": kinds}
    return b.create("linalg.generic", [inputs, outputs], None, attributes, [region]).results


def loop_index(loop: int) -> Value:
    """In the body of a `generic`, how far one of its loops has come."""
    return current_builder().value("linalg.index", dim=loop)


def fill(scalar: Value, output: Value) -> Value:
    """`output` with `scalar` everywhere."""
    b = current_builder()
    with b.region([scalar.type] * 2) as body:
        b.create("linalg.yield", body.block.arguments[:1])
    op = b.create("linalg.fill", [[scalar], [output]], None, None, [body])
    return op.result if op.results else output


def filled(scalar: Value, sizes: Sequence[Index]) -> Value:
    return fill(scalar, empty_tensor(sizes, scalar.type.element))


def generate(
    sizes: Sequence[Index], element: ScalarType, compute: Callable[[list[Value]], Value]
) -> Value:
    """A tensor whose element at each position is `compute(position)`."""

    def body(_: Value) -> list[Value]:
        return [compute([loop_index(loop) for loop in range(len(sizes))])]

    output = empty_tensor(sizes, element.signless)
    return generic([], [output], [AffineMap.identity(len(sizes))], body)[0]


def map_elements(tensors: Sequence[Value], type: Type, compute: Callable[..., Value]) -> Value:
    """A tensor whose element at each position is `compute(the tensors' elements there)`."""
    shape = [max(n) for n in zip(type.shape, *(x.type.shape for x in tensors), strict=True)]
    inputs = [signless(cast(x, x.type.with_shape(shape))) for x in tensors]
    output = empty_tensor(sizes_of(inputs[0]) if inputs else shape, type.element.signless)
    maps = [AffineMap.identity(len(shape))] * (len(inputs) + 1)
    return generic(inputs, [output], maps, lambda *xs: [compute(*xs[:-1])])[0]


def copy_into(source: Value, map: AffineMap, output: Value) -> Value:
    """`output` with `source[map(position)]` at each position."""
    maps = [map, AffineMap.identity(map.num_dims)]
    return generic([source], [output], maps, lambda element, _: [element])[0]


def element_of(tensor: Value, position: Sequence[Index] = ()) -> Value:
    """One element of a StableHLO tensor, as a signless scalar."""
    if (splat := splat_element(tensor)) is not None:
        return constant(splat, tensor.type.element)
    return load(signless(tensor), position)


def index_in(tensor: Value, position: Sequence[int] = ()) -> Index:
    """One element of an integer tensor, as an index."""
    if (array := constant_value(tensor)) is not None:
        return min(int(array[tuple(position)]), _LARGEST_INDEX)
    return as_index(element_of(tensor, position), tensor.type.element)


def as_index(scalar: Value, element: ScalarType) -> Value:
    if element.name == "ui64":  # Its upper half would turn negative, so it is cut off.
        scalar = minimum(scalar, _LARGEST_INDEX, kind="uint")
    return convert(scalar, INDEX, element)

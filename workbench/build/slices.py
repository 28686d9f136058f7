"""Sizes, slices and elements. Most of these work on a tensor and on a memref alike."""

from collections.abc import Iterable, Sequence

from workbench.ir import Index, Value, current_builder, known_size, static_sizes
from workbench.ir.types import MemRefType, ScalarType, TensorType, Type, product


def _dialect(value: Value) -> str:
    return "memref" if isinstance(value.type, MemRefType) else "tensor"


def size_of(value: Value, axis: int) -> Index:
    size = known_size(value, axis)
    return current_builder().value(f"{_dialect(value)}.dim", value, axis) if size is None else size


def sizes_of(value: Value, axes: Iterable[int] | None = None) -> list[Index]:
    """The sizes of some axes; by default, of all."""
    return [size_of(value, axis) for axis in (range(value.type.rank) if axes is None else axes)]


def _dynamic(sizes: Sequence[Index]) -> list[Value]:
    return [size for size in sizes if isinstance(size, Value)]


def empty_tensor(sizes: Sequence[Index], element: ScalarType) -> Value:
    type = TensorType(static_sizes(sizes), element)
    return current_builder().value("tensor.empty", _dynamic(sizes), type=type)


def allocate(sizes: Sequence[Index], element: ScalarType, on_stack: bool = False) -> Value:
    name, type = (
        "memref.alloca" if on_stack else "memref.alloc",
        MemRefType(static_sizes(sizes), element),
    )
    return current_builder().value(name, _dynamic(sizes), [], type=type)


def load(source: Value, position: Sequence[Index]) -> Value:
    name = "memref.load" if isinstance(source.type, MemRefType) else "tensor.extract"
    return current_builder().value(name, source, list(position))


def store(scalar: Value, target: Value, position: Sequence[Index]) -> Value:
    """Write one element, and return `target` as it is afterwards. A tensor is then a new one."""
    name = "memref.store" if isinstance(target.type, MemRefType) else "tensor.insert"
    op = current_builder().create(name, [current_builder().index(scalar), target, list(position)])
    return op.result if op.results else target


def cast(value: Value, type: Type) -> Value:
    """`value` under a type that differs from its own in `?`s at most."""
    if value.type == type:
        return value
    return current_builder().value(f"{_dialect(value)}.cast", value, type=type)


def take_slice(
    whole: Value,
    offsets: Sequence[Index],
    sizes: Sequence[Index],
    strides: Sequence[Index] | None = None,
    kept_axes: Sequence[int] | None = None,
) -> Value:
    """A slice of a tensor, or a view of a memref. Axes that are not kept must have size 1."""
    b, box = current_builder(), [list(offsets), list(sizes), list(strides or [1] * len(sizes))]
    if kept_axes is None and _is_everything(whole, *box):
        return whole
    starts, shape, steps = map(static_sizes, box)
    if isinstance(whole.type, MemRefType):
        view = whole.type.sliced(starts, shape, steps, kept_axes)
        return b.value("memref.subview", whole, *box, type=view)
    kept = shape if kept_axes is None else [shape[axis] for axis in kept_axes]
    return b.value("tensor.extract_slice", whole, *box, type=whole.type.with_shape(kept))


def put_slice(
    part: Value,
    whole: Value,
    offsets: Sequence[Index],
    sizes: Sequence[Index],
    strides: Sequence[Index] | None = None,
) -> Value:
    """The tensor `whole` with `part` put in."""
    box = [list(offsets), list(sizes), list(strides or [1] * len(sizes))]
    if part.type == whole.type and _is_everything(whole, *box):
        return part
    return current_builder().value("tensor.insert_slice", part, whole, *box)


def _is_everything(whole: Value, *box: Sequence[Index]) -> bool:
    offsets, sizes, strides = box
    everything = [known_size(whole, axis) for axis in range(whole.type.rank)]
    return set(offsets) <= {0} and set(strides) <= {1} and sizes == everything


def collapse(tensor: Value, groups: Sequence[Sequence[int]]) -> Value:
    """`tensor` with one axis for each group of its axes."""
    type = tensor.type.with_shape(product(tensor.type.shape[a] for a in group) for group in groups)
    return current_builder().value("tensor.collapse_shape", tensor, type=type, reassociation=groups)


def regroup(tensor: Value, sizes: Sequence[Index]) -> Value:
    """Any reshape in the `tensor` dialect: a collapse into one axis, and then an expansion."""

    def expand(flat: Value, sizes: Sequence[Index], groups: Sequence[range]) -> Value:
        b, type = current_builder(), flat.type.with_shape(static_sizes(sizes))
        return b.value("tensor.expand_shape", flat, sizes, type=type, reassociation=groups)

    shape = static_sizes(sizes)
    if tensor.type.is_static and tuple(shape) == tensor.type.shape:
        return tensor
    if tensor.type.rank == 0:
        tensor = expand(tensor, [1], [])
    elif tensor.type.rank > 1:
        tensor = collapse(tensor, [range(tensor.type.rank)])
    tensor = cast(tensor, tensor.type.with_shape([product(shape)]))
    if not shape:
        return collapse(tensor, [])
    return tensor if len(shape) == 1 else expand(tensor, sizes, [range(len(shape))])

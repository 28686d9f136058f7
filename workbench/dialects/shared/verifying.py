"""Rules about shapes and element types that the verifiers of many ops share."""

import itertools
from collections.abc import Sequence

from workbench.ir import Operation, Type, Value, compatible, counted


def verify_indices(op: Operation, source: Value, indices: Sequence[object]) -> None:
    if len(indices) != source.type.rank:
        raise op.error(f"gives {len(indices)} indices, but {source} has rank {source.type.rank}")


def verify_same_element(op: Operation, first: Value, *others: Value) -> None:
    for other in others:
        if other.type.element != first.type.element:
            raise op.error(
                f"needs one element type, but {first} is {first.type} and {other} is {other.type}"
            )


def verify_axes(op: Operation, axes: Sequence[int], source: Value, verb: str = "uses") -> None:
    """Each axis must be an axis of `source`, and be named only once."""
    for position, axis in enumerate(axes):
        if not 0 <= axis < source.type.rank:
            raise op.error(f"{verb} axis {axis}, but {source} has rank {source.type.rank}")
        if axis in axes[:position]:
            raise op.error(f"{verb} axis {axis} twice")


def verify_result(op: Operation, result: Value, wanted: Type) -> None:
    """The result must have the type `wanted`, give or take some `?`."""
    given = result.type
    same_kind = isinstance(given, type(wanted)) or isinstance(wanted, type(given))
    if not (
        same_kind and given.element == wanted.element and compatible(given.shape, wanted.shape)
    ):
        raise op.error(f"gives {wanted}, but its result is written as {result.type}")


def verify_results(op: Operation) -> None:
    """`verify_result` for each result, against the types that the op infers."""
    wanted = op.infer_types()
    if len(wanted) != len(op.results):
        raise op.error(f"has {counted(len(wanted), 'result')}, not {len(op.results)}")
    for result, type in zip(op.results, wanted, strict=True):
        verify_result(op, result, type)


def common_shape(op: Operation, values: Sequence[Value], what: str = "operands") -> list[int]:
    """The one shape that these values must have, with a `?` only where none knows better."""
    firsts = list({x.type.shape: x for x in reversed(values)}.values())[::-1]
    for y, x in itertools.combinations(firsts, 2):
        if not compatible(x.type.shape, y.type.shape):
            raise op.error(f"needs {what} of one shape, but {y} is {y.type} and {x} is {x.type}")
    return [max(sizes) for sizes in zip(*(x.type.shape for x in values), strict=True)]


def verify_can_hold(op: Operation, wanted: Type, value: Value) -> None:
    """StableHLO lets a combiner work in a wider type than that of its operands."""
    given, wanted = value.type.element, wanted.element
    same_family = given.kind == wanted.kind or {given.kind, wanted.kind} == {"int", "uint"}
    if not same_family or given.bits > wanted.bits:
        raise op.error(f"combines {wanted}, which cannot hold the {given} of {value}")


def verify_integer_indices(op: Operation, indices: Value) -> None:
    if indices.type.element.kind not in ("int", "uint", "index"):
        raise op.error(f"needs integers as indices, but {indices} is {indices.type}")


def verify_numbers(op: Operation, *values: Value) -> None:
    """Each must be a number, or be made of numbers. A tuple or a function is not."""
    for value in values:
        if value.type.element.kind == "none":
            raise op.error(f"works on numbers, but {value} is {value.type}")

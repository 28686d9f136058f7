"""Telling a note from an attribute that the op would ignore.

An op declares every attribute of its upstream definition: as an `Attr`, which it obeys or refuses,
or among its `hints`. Any other attribute is a note that somebody left on it, such as
`mhlo.sharding` or a pass's `seen`. A note is kept and printed, and means nothing. So one that looks
as if it were meant for the op is an error.
"""

from collections.abc import Collection

from workbench.ir.attributes import DialectAttribute
from workbench.ir.errors import suggestion
from workbench.ir.operation import REGISTRY, Operation

_LABELS = ("name", "sym_visibility")  # Some ops declare these, but tools put them on any op.


def verify_notes(op: Operation) -> None:
    """Refuse a note that misspells one of the op's attributes, or holds a value of its dialect."""
    for key in _notes_without_dialect(op):
        value, likely = op.attributes[key], suggestion(key, op.attribute_fields)
        if likely or (isinstance(value, DialectAttribute) and _dialect(value) == _dialect(op)):
            raise op.error(f"has no attribute `{key}`{likely}")


def verify_written_notes(op: Operation, properties: Collection[str]) -> None:
    """In text, also refuse a note in `<{...}>`, or one that another op of the dialect obeys.

    A pattern may leave the latter, when it hands all of one op's attributes to the next.
    """
    for key in _notes_without_dialect(op):
        relatives = (kind for kind in REGISTRY.values() if _dialect(kind) == _dialect(op))
        is_obeyed = key not in _LABELS and any(key in kind.attribute_fields for kind in relatives)
        if key in properties or is_obeyed:
            raise op.error(f"has no attribute `{key}`{suggestion(key, op.attribute_fields)}")


def _notes_without_dialect(op: Operation) -> list[str]:
    """A name with a dialect in front, such as `jax.result_info`, is that dialect's business."""
    undeclared = (key for key in op.attributes if key not in op.attribute_fields)
    return [key for key in undeclared if key not in op.hints and "." not in key]


def _dialect(named: Operation | type[Operation] | DialectAttribute) -> str:
    return named.name.partition(".")[0]

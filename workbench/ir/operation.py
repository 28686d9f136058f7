"""Values and operations. With `blocks.py`, this is the whole structure of the IR.

An operation uses values and defines new ones. It may own regions; a region holds a block; a block
holds operations. Every value is defined exactly once (SSA) and knows all of its uses.

The methods that change this structure are plumbing for `Builder` and `Rewriter`. A pass goes
through the rewriter, which keeps the record.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from workbench.ir import hooks
from workbench.ir.errors import UNKNOWN_LOCATION, Error, Location
from workbench.ir.facts import forget_facts, until_changed
from workbench.ir.fields import INTS, SEGMENT_SIZES, Attr, IndexList, OperandField
from workbench.ir.operators import Operators, current_builder
from workbench.ir.scope import other_unknown_ops, why_out_of_scope
from workbench.ir.types import Type

if TYPE_CHECKING:
    from workbench.ir.blocks import Block, Region
    from workbench.ir.builder import Builder
    from workbench.ir.constraints import Constraints
    from workbench.ir.meaning import Run

SEGMENTS = "operandSegmentSizes"
"""The attribute that says how many operands each field has, where counting cannot tell."""

REGISTRY: dict[str, type[Operation]] = {}
"""Every known op, by name. Defining a subclass of Operation with a name adds it."""

# Values, ops and blocks keep their `id` from stage to stage, so a view can follow them.
new_id = itertools.count().__next__


class Use(NamedTuple):
    op: Operation
    position: int


class Value(Operators):
    """The result of an op, or the argument of a block."""

    __slots__ = ("id", "name", "owner", "position", "type", "uses")

    def __init__(self, type: Type, owner: Operation | Block | None, position: int) -> None:
        self.type = type
        self.owner = owner
        self.position = position
        self.uses: dict[Use, None] = {}  # A dict, as a set that keeps its order.
        self.name: str | None = None  # The name that the author gave it, without the %.
        self.id = new_id()

    @property
    def op(self) -> Operation | None:
        """The op that defines this value; None for a block argument."""
        return self.owner if isinstance(self.owner, Operation) else None

    @property
    def block(self) -> Block | None:
        return self.owner.parent if isinstance(self.owner, Operation) else self.owner

    @property
    def users(self) -> list[Operation]:
        return list(dict.fromkeys(use.op for use in self.uses))

    def __repr__(self) -> str:
        return hooks.name_of(self)


class Operation:
    """One instruction. Each known op is a subclass; an unknown one is a plain Operation.

    A subclass declares its fields (see `fields.py`) and the facts below, and overrides `verify`,
    `evaluate` and, if it has algebraic shortcuts, `fold`.
    """

    name: str = ""
    aliases: ClassVar[tuple[str, ...]] = ()  # Older names, which are read but never written.
    syntax: ClassVar[str | None] = None  # The custom form; see `syntax/template.py`.
    num_results: ClassVar[int | None] = 1  # None: any number.
    num_regions: ClassVar[int | None] = 0
    terminators: ClassVar[tuple[str, ...]] = ()  # The ops that may end this op's regions.
    is_terminator: ClassVar[bool] = False
    is_constant: ClassVar[bool] = False
    is_isolated: ClassVar[bool] = False  # Its regions use no value from outside.
    has_branches: ClassVar[bool] = False  # Its regions may have several blocks.
    is_elementwise: ClassVar[bool] = False  # It can be evaluated on a whole batch at once.
    takes_sizes: ClassVar[bool] = False  # Its constraints are also about an operand's elements.
    hints: ClassVar[tuple[str, ...]] = ()  # Attributes that cannot change a value; see `notes.py`.
    unwritten: ClassVar[tuple[str, ...]] = ()  # Attributes of ours that the generic form lacks.
    has_segments: ClassVar[bool] = False  # It needs the SEGMENTS attribute.
    property_keys: frozenset[str] = frozenset()  # Of an unknown op: what stood in `<{...}>`.
    known_facts: tuple[str, ...] = ()  # See `facts.py`.

    operand_fields: ClassVar[tuple[OperandField, ...]] = ()
    attribute_fields: ClassVar[dict[str, Attr[Any]]] = {}
    _variadic_fields: ClassVar[int] = 0

    def __init_subclass__(cls) -> None:
        for base in cls.__mro__:  # The nearest class that declares operands declares them all.
            if operands := [f for f in vars(base).values() if isinstance(f, OperandField)]:
                cls.operand_fields = tuple(operands)
                break
        for position, field in enumerate(cls.operand_fields):
            field.position = position
        cls._variadic_fields = sum(field.variadic for field in cls.operand_fields)
        inherited = [field for base in reversed(cls.__mro__) for field in vars(base).values()]
        attributes = {field.key: field for field in inherited if isinstance(field, Attr)}
        for field in cls.operand_fields:
            if isinstance(field, IndexList):
                attributes[field.key] = Attr(INTS, key=field.key)
        if cls.has_segments:
            attributes[SEGMENTS] = Attr(SEGMENT_SIZES, key=SEGMENTS)
        cls.attribute_fields = attributes
        if vars(cls).get("name"):
            REGISTRY.update(dict.fromkeys((cls.name, *vars(cls).get("aliases", ())), cls))

    def __init__(
        self,
        operands: Iterable[Value] = (),
        result_types: Iterable[Type] = (),
        attributes: Mapping[str, Any] | None = None,
        regions: Iterable[Region] = (),
        location: Location = UNKNOWN_LOCATION,
    ) -> None:
        self.location = location
        self.attributes = (
            {k: self.read_attribute(k, v) for k, v in attributes.items()} if attributes else {}
        )
        self.operands = tuple(operands)
        self.results = tuple([Value(type, self, i) for i, type in enumerate(result_types)])
        self.regions = tuple(regions)
        self.parent: Block | None = None
        self.previous: Operation | None = None
        self.next: Operation | None = None
        self.id = new_id()
        for position, operand in enumerate(self.operands):
            operand.uses[Use(self, position)] = None
        for region in self.regions:
            region.parent = self

    def read_attribute(self, key: str, raw: Any) -> Any:
        field = self.attribute_fields.get(key)
        try:
            return field.kind.read(raw) if field else raw
        except (ValueError, TypeError, IndexError):
            assert field is not None
            raise self.error(f"needs `{key}` to be {field.kind.description}") from None

    # Making an op. It goes where the current builder points, and mypy knows its fields.

    @classmethod
    def make(cls, *operands: Any, **fields: Any) -> Self:
        """A new op: `Reduce.make(inputs, inits, dimensions=[0], regions=[adder])`.

        Operands go in order or by name, and attributes by name or in a dict of `attributes`.
        Without `result_types`, the op infers them.
        """
        return current_builder().make(cls, operands, **fields)

    @classmethod
    def of(cls, *operands: Any, type: Type | None = None, **fields: Any) -> Value:
        """`make` for an op with one result, which it returns: `Transpose.of(x, permutation=p)`."""
        return cls.make(*operands, result_types=type and [type], **fields).result

    def remake(self, **changes: Any) -> Self:
        """A new op like this one, but for `changes`. None takes an attribute away."""
        same: dict[str, Any] = {f.name: getattr(self, f.name) for f in self.operand_fields}
        same["attributes"] = self.attributes
        if "regions" not in changes:
            same["regions"] = [region.clone() for region in self.regions]
        return self.make(**same | changes)

    def with_values(
        self, operands: Sequence[Value], types: Iterable[Type], regions: Iterable[Region] = ()
    ) -> Self:
        """`remake`, for code that serves ops of any class: as many operands, and new types."""
        return current_builder().create(self.name, operands, types, self.attributes, regions)

    # What an op means. Subclasses override these.

    def verify(self) -> None:
        """Raise `self.error(...)` if the op makes no sense."""

    def constrain(self, c: Constraints) -> None:
        """Tell `c` what the op needs of its sizes, and which it gives; see `constraints.py`."""

    def evaluate(self, run: Run, *operands: Any) -> Any:
        """Compute the results with NumPy: one array, a list of them, or None for no results."""
        others = other_unknown_ops(self)
        if reason := why_out_of_scope(self.name):
            raise self.error(f"cannot be run: {reason}{others}")
        raise self.error(f"is not an op that Workbench can run{others}")

    def canonical_attribute(self, key: str) -> Any:
        """An attribute as MLIR spells it, for the printer."""
        field = self.attribute_fields.get(key)
        return field.kind.write(self.attributes[key]) if field else self.attributes[key]

    def fold(self, b: Builder) -> Any:
        """Something simpler that equals the result: a Value or a constant array. Else None."""

    def infer_types(self) -> Sequence[Type]:
        """The result types, for an op whose text or builder leaves them out."""
        if self.num_results and not self.operands:
            raise self.error("needs its result type, since it has no operand to take that from")
        return [self.operands[0].type] if self.num_results else []

    @property
    def fits_custom_form(self) -> bool:
        """Whether the custom form can say all about this op. If not, it prints as generic."""
        return True

    def hidden_values(self) -> Sequence[Value]:
        """The values in this op's regions whose names its custom form does not show."""
        return ()

    def implied_attributes(self) -> dict[str, Any]:
        """Attributes that the custom form takes for granted, but the generic form must show."""
        return {}

    def tied_operand(self, result: Value) -> Value | None:
        """The tensor operand of which `result` is an updated version, if there is one."""
        return None

    def operand_of_same_shape(self, result: Value) -> Value | None:
        return self.tied_operand(result)

    @property
    def stated_sizes(self) -> Sequence[int | Value] | None:
        """The sizes of the result, if the op is given them."""
        return None

    def writes_to(self, buffer: Value) -> bool:
        """Whether the op itself changes the contents of this operand, a memref."""
        return False

    @property
    def called(self) -> Operation | None:
        """The function that the op hands its last operands to, if it is a call."""
        return None

    @property
    def has_effects(self) -> bool:
        """Whether the op must stay even if nothing uses its results."""
        unknown = type(self) is Operation
        nested = (op for region in self.regions for op in region.ops if not op.is_terminator)
        return unknown or not self.results or any(op.has_effects for op in nested)

    # Looking around.

    @property
    def has_open_constraints(self) -> bool:
        """Whether the verifier may have left some of the op's constraints to run time."""
        if type(self).constrain is Operation.constrain:
            return False
        return self.takes_sizes or not all(x.type.is_static for x in self.operands + self.results)

    @property
    def result(self) -> Value:
        (result,) = self.results
        return result

    @property
    def type(self) -> Type:
        """The type of the first result."""
        return self.results[0].type

    @property
    def result_types(self) -> list[Type]:
        return types_of(self.results)

    @property
    def body(self) -> Block:
        """The block of the first region."""
        return self.regions[0].block

    @property
    def parent_op(self) -> Operation | None:
        return self.parent.parent_op if self.parent else None

    def ancestors(self) -> Iterator[Operation]:
        """This op, then each op around it, from the inside out."""
        op: Operation | None = self
        while op is not None:
            yield op
            op = op.parent_op

    def walk(self) -> Iterator[Operation]:
        """This op and every op nested in it, in the order of the text."""
        pending = [self]
        while pending:
            op = pending.pop()
            yield op
            for region in op.regions[::-1]:
                pending += region.ops[::-1]

    @until_changed
    def operand_groups(self) -> list[tuple[Value, ...]]:
        """The operands of each field. Without SEGMENTS, the variadic fields share equally."""
        fields, variadic = self.operand_fields, self._variadic_fields
        sizes = self.attributes.get(SEGMENTS)
        if sizes is None:
            share = (len(self.operands) - len(fields) + variadic) // max(1, variadic)
            sizes = [share if field.variadic else 1 for field in fields]
        ends = itertools.accumulate(sizes, initial=0)
        return [self.operands[start:end] for start, end in itertools.pairwise(ends)]

    def error(self, cause: str) -> Error:
        """An error about this op. `cause` continues a sentence that starts with the op's name."""
        return Error(f"{self.name} {cause}", self.location)

    def __str__(self) -> str:
        return hooks.print_op(self)

    def __repr__(self) -> str:
        return f"<{self.name} at {self.location}>"

    # Plumbing.

    def set_operand(self, position: int, value: Value) -> None:
        del self.operands[position].uses[Use(self, position)]
        self.operands = (*self.operands[:position], value, *self.operands[position + 1 :])
        value.uses[Use(self, position)] = None
        forget_facts(self)

    def set_attribute(self, key: str, value: Any) -> None:
        self.attributes[key] = value
        forget_facts(self)

    def set_result_types(self, types: Iterable[Type]) -> None:
        self.results = tuple(Value(type, self, i) for i, type in enumerate(types))

    def destroy(self) -> None:
        """Take this op out of its block, and out of its operands' use lists."""
        if self.parent is not None:
            self.parent.remove(self)
        for op in self.walk():
            for position, operand in enumerate(op.operands):
                operand.uses.pop(Use(op, position), None)

    def clone(self, mapping: dict[Value, Value] | None = None, keep_ids: bool = False) -> Self:
        """A deep copy. `mapping` redirects operands, and learns the copy of each value."""
        mapping = {} if mapping is None else mapping
        regions = [region.clone(mapping, keep_ids) for region in self.regions]
        operands = [mapping.get(operand, operand) for operand in self.operands]
        copy = type(self)(operands, self.result_types, None, regions, self.location)
        copy.name, copy.property_keys = self.name, self.property_keys
        copy.attributes = dict(self.attributes)
        pair_up(self.results, copy.results, mapping, keep_ids)
        if keep_ids:
            copy.id = self.id
        return copy


def types_of(values: Iterable[Value]) -> list[Type]:
    return [value.type for value in values]


def pair_up(
    originals: Sequence[Value], copies: Sequence[Value], mapping: dict[Value, Value], keep_ids: bool
) -> None:
    """Tell `mapping` of each copy, which takes the name of its original."""
    for original, copy in zip(originals, copies, strict=True):
        mapping[original] = copy
        copy.name = original.name
        if keep_ids:
            copy.id = original.id

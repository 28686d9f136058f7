"""The one way to change a program. It writes down each change as it makes it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from workbench.build import cast_like
from workbench.ir import Block, Builder, Module, Operation, Value, counted
from workbench.rewrite.edits import Edit, Erase, Insert, SetAttribute, SetOperand


class Rewriter(Builder):
    """A Builder that can also replace and erase. New ops go just before the op that matched."""

    def __init__(self, module: Module, recording: bool = True) -> None:
        super().__init__(module.body)
        self.module = module
        self.recording = recording
        self._symbols: set[str] | None = None  # Every name that an op has had, once it is asked.
        self._numbers: dict[str, int] = {}
        self.begin(module)

    def begin(self, op: Operation) -> None:
        """Start a rewrite of `op`. The driver calls this."""
        if op.parent is None:
            self.block, self.before = op.body, None
        else:
            self.move_before(op)
        self.location = op.location
        self.origin = op.id  # What new ops are made from. A rewrite of many ops moves this along.
        self.origins: dict[int, int] = {}
        self.edits: list[Edit] = []
        self.changed = False
        self.latest_comparison = None
        self.reason: str | None = None
        self.has_skipped = False
        self.touched: list[Operation] = []  # New ops, and ops with new operands.
        self.released: list[Value] = []  # Values that have lost a use.

    def decline(self, reason: str) -> None:
        """Leave the op as it is. The reason is a sentence about this op, with its numbers."""
        self.reason = reason

    def skip(self, reason: str) -> None:
        """`decline` an op that is not what the pattern is for. Such refusals are listed last."""
        self.reason, self.has_skipped = reason, True

    def unused_number(self, name_with: Callable[[int], str]) -> int:
        """The next number that gives a new symbol's name. Many can be asked for in linear time."""
        if self._symbols is None:
            self._symbols = _symbols_in(self.module)
        number = self._numbers.get(name_with(0), 0)
        while name_with(number) in self._symbols:
            number += 1
        self._numbers[name_with(0)] = number + 1
        return number

    def replace(self, op: Operation, values: Sequence[Value] | Value) -> None:
        """Use `values` wherever the results of `op` are used, and erase `op`."""
        values = [values] if isinstance(values, Value) else values
        if not isinstance(values, Sequence) or not all(isinstance(v, Value) for v in values):
            raise op.error(
                f"can be replaced only by values, such as `new_op.results`, not {values!r}"
            )
        if len(values) != len(op.results):
            given = counted(len(values), "value")
            raise op.error(f"has {counted(len(op.results), 'result')}, but is replaced by {given}")
        for result, value in zip(op.results, values, strict=True):
            if value is result or (value.op and result in value.op.operands):
                raise op.error(
                    f"cannot be replaced by a value that needs its own result {result}: that would "
                    "be a use before its definition"
                )
            self.replace_uses(result, value)
        self.erase(op)

    def replace_casting(self, op: Operation, values: Iterable[Value] | Value) -> None:
        """`replace`, by values whose types may differ from the op's in signedness and in `?`s."""
        pairs = zip([values] if isinstance(values, Value) else values, op.results, strict=True)
        self.replace(op, [cast_like(value, result) for value, result in pairs])

    def replace_uses(self, old: Value, new: Value) -> None:
        for user, position in list(old.uses):
            if new.type != old.type:
                raise user.error(
                    f"uses {old}, a {old.type}, which cannot be replaced by a {new.type}"
                )
            self.set_operand(user, position, new)

    def set_operand(self, op: Operation, position: int, value: Value) -> None:
        if not isinstance(value, Value):
            raise op.error(f"needs a value as an operand, not {value!r}")
        if not -len(op.operands) <= position < len(op.operands):
            raise op.error(f"has {counted(len(op.operands), 'operand')}, so none at {position}")
        position %= len(op.operands)  # A use is recorded under its true position.
        self.released.append(op.operands[position])
        op.set_operand(position, value)
        self._record(op, SetOperand(op.id, position, value.id))

    def set_attribute(self, op: Operation, key: str, value: Any) -> None:
        op.set_attribute(key, op.read_attribute(key, value))
        self._record(op, SetAttribute(op.id, key, op.attributes[key]))

    def erase(self, op: Operation) -> None:
        if op.parent is None:
            raise op.error("is not in the program; `replace` has already erased what it replaced")
        for result in op.results:
            if result.uses:
                raise op.error(f"cannot be erased while {result.users[0].name} still uses {result}")
        nested = list(op.walk())
        self._record(op, Erase(op.id, tuple(inner.id for inner in nested)))
        self.released += [operand for inner in nested for operand in inner.operands]
        if op is self.before:  # The pattern may still create ops; they go where `op` was.
            self.before = op.next
        op.destroy()

    def insert(self, op: Operation, block: Block, before: Operation | None) -> None:
        super().insert(op, block, before)
        self.origins[op.id] = self.origin
        if self.holds(op):  # A region under construction is recorded whole, along with its op.
            self.changed = True
            self.touched += op.walk()
            if self._symbols is not None:
                self._symbols |= _symbols_in(op)
            if self.recording:
                self.edits.append(Insert.of(op, block, before))

    def clone(self, op: Operation, mapping: dict[Value, Value] | None = None) -> Operation:
        copy = super().clone(op, mapping)
        if self.recording:
            pairs = zip(copy.walk(), op.walk(), strict=False)
            self.origins |= {new.id: old.id for new, old in pairs if new.name == old.name}
        return copy

    @property
    def has_only_inserted(self) -> bool:
        return all(isinstance(edit, Insert) for edit in self.edits)

    def holds(self, op: Operation) -> bool:
        """Whether `op` is in the program: it is neither erased nor under construction."""
        while op.parent and op.parent.parent and op.parent.parent.parent:  # Block, region, op.
            op = op.parent.parent.parent
        return op is self.module

    def _record(self, op: Operation, edit: Edit) -> None:
        if self.holds(op):
            self.changed = True
            self.touched.append(op)
            self.edits.append(edit)


def _symbols_in(root: Operation) -> set[str]:
    return {op.attributes["sym_name"] for op in root.walk() if "sym_name" in op.attributes}

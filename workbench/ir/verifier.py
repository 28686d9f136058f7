"""The rules that hold for every op. Each op adds its own in its `verify` method."""

from collections.abc import Container, Iterable, Sequence

from workbench.ir import Region
from workbench.ir.blocks import Block
from workbench.ir.branches import SUCCESSORS, dominators
from workbench.ir.crashes import NO_BUGS, crash
from workbench.ir.errors import Error, counted, give_place
from workbench.ir.fields import REQUIRED, IndexList, OptionalOperand
from workbench.ir.notes import verify_notes
from workbench.ir.operation import SEGMENTS, Operation, Value
from workbench.ir.types import Type, UnrankedType

Suspects = Container[Operation] | None
"""The ops whose fields may be wrong. None stands for all."""


def verify_tree(root: Operation, only: Iterable[Operation] | None = None) -> None:
    """Verify everything nested in `root`, or its structure and `only` some ops' own rules."""
    _verify_structure(root, set())  # This makes it safe for ops to look around.
    _verify_own_rules(root, root.walk() if only is None else only)


def verify_changes(root: Operation, changed: Iterable[Operation]) -> None:
    """For a tree that was valid: dominance everywhere, and all rules at and around the changes."""
    suspects = {around: None for op in changed for around in op.ancestors()}
    _verify_structure(root, set(), suspects)
    _verify_own_rules(root, suspects)


def _verify_own_rules(root: Operation, ops: Iterable[Operation]) -> None:
    for op in ops:
        if op is not root:
            try:
                op.verify()
            except NO_BUGS as problem:
                give_place(problem, op.location)
                raise
            except Exception as problem:
                raise crash(problem, type(op), "verify", op.location) from problem


def inferred_types(op: Operation) -> Sequence[Type]:
    """`op.infer_types()`, for a new op that has not been verified yet."""
    try:
        return op.infer_types()
    except NO_BUGS as problem:
        give_place(problem, op.location)
        raise
    except Exception as problem:
        # Inferring takes the operands and attributes on trust, so they may be what is wrong.
        _verify_fields(op)
        if op.num_results == 1:
            _verify_up_to_the_result(op)
        raise crash(problem, type(op), "infer_types", op.location) from problem


def _verify_up_to_the_result(op: Operation) -> None:
    try:
        op.verify()
    except NO_BUGS as problem:
        give_place(problem, op.location)
        raise
    except Exception:  # It found nothing wrong before it looked for the result.
        return


def _verify_structure(op: Operation, visible: set[Value], suspects: Suspects = None) -> None:
    """Dominance: an operand is `visible` if it was defined earlier, in this block or around it."""
    for operand in op.operands:
        if operand not in visible:
            raise op.error(f"uses {operand} where it is not defined; a definition must come first")
    _verify_types(op, op.results)
    if type(op) is not Operation and (suspects is None or op in suspects):
        _verify_fields(op)
        if op.num_results not in (None, len(op.results)):
            raise op.error(f"has {counted(op.num_results or 0, 'result')}, not {len(op.results)}")
    inside = set() if op.is_isolated else visible
    for region in op.regions:
        if len(region.blocks) > 1:
            _verify_branching(op, region, inside)
        elif region.blocks:
            _verify_block(op, region.block, inside, suspects)


def _verify_block(
    op: Operation, block: Block, visible: set[Value], suspects: Suspects = None
) -> list[Value]:
    """Gives the values that the block defines."""
    defined = list(block.arguments)
    _verify_types(op, defined)
    visible.update(defined)
    for nested in block.ops:
        _verify_structure(nested, visible, suspects)
        visible.update(nested.results)
        defined += nested.results
    visible.difference_update(defined)
    _verify_terminator(op, block)
    return defined


def _verify_branching(op: Operation, region: Region, visible: set[Value]) -> None:
    """A block also sees the values of the blocks that dominate it."""
    if not (op.has_branches or type(op) is Operation):
        raise op.error("cannot have several blocks in a region; put them in scf.execute_region")
    defined: dict[Block, list[Value]] = {}
    for block, above in dominators(region).items():
        seen = {value for each in above for value in defined.get(each, ())}
        defined[block] = _verify_block(op, block, visible | seen)


def _verify_types(op: Operation, values: Sequence[Value]) -> None:
    for value in values:
        if not isinstance(value.type, Type):
            raise op.error(f"needs a type, such as `x.type`, where it has {value.type!r}")


def _verify_terminator(owner: Operation, block: Block) -> None:
    for op in block.ops:
        if op.is_terminator and op is not block.last:
            raise op.error("must be the last op of its block")
    last = block.last
    if last is not None and SUCCESSORS in last.attributes:
        return
    if owner.terminators and (last is None or last.name not in owner.terminators):
        cause = f"{owner.name} needs its region to end with {owner.terminators[0]}"
        if last and (last.is_terminator or type(last) is Operation):  # It was meant to be the end.
            raise Error(f"{cause}, not {last.name}", last.location)
        raise Error(cause, owner.location)


def _verify_fields(op: Operation) -> None:
    """The attributes, regions and operands must be those that the op's class declares."""
    for key, attribute in op.attribute_fields.items():
        if attribute.default is REQUIRED and key not in op.attributes:
            raise op.error(f"needs the attribute `{key}`")
    verify_notes(op)
    if op.num_regions not in (None, len(op.regions)):
        raise op.error(f"has {counted(op.num_regions or 0, 'region')}, not {len(op.regions)}")

    fields = op.operand_fields
    if SEGMENTS in op.attributes and not op.has_segments:
        raise op.error(f"has no attribute `{SEGMENTS}`")
    if SEGMENTS in op.attributes and len(op.attributes[SEGMENTS]) != len(fields):
        raise op.error(f"needs {counted(len(fields), 'number')} in `{SEGMENTS}`")
    groups = op.operand_groups
    if sum(map(len, groups)) != len(op.operands) or any(
        len(group) > 1 if isinstance(field, OptionalOperand) else not (field.variadic or group)
        for field, group in zip(fields, groups, strict=True)
    ):
        names = ", ".join(field.name + "..." * field.variadic for field in fields)
        raise op.error(f"takes ({names}), but has {counted(len(op.operands), 'operand')}")
    for field, group in zip(fields, groups, strict=True):
        if isinstance(field, IndexList):
            wanted_count = op.attributes[field.key].count(field.FROM_OPERAND)
            if wanted_count != len(group):
                raise op.error(f"needs {counted(wanted_count, 'operand')} for `{field.name}`")
        for value in group:
            if not field.allows(value.type):
                wanted = " or ".join(map(_describe, field.accepts))
                hint = "; that is unranked, so write a `?` for each dimension"
                hint *= isinstance(value.type, UnrankedType)
                raise op.error(
                    f"needs {wanted} for `{field.name}`, but {value} is {value.type}{hint}"
                )


def _describe(wanted: type[Type] | Type) -> str:
    if isinstance(wanted, Type):
        return str(wanted)
    return "a " + wanted.__name__.removesuffix("Type").lower()

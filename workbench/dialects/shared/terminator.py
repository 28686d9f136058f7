"""The op that ends a region and hands values to the op around it."""

from collections.abc import Sequence

from workbench.ir import Block, Operands, Operation, Type, type_list, types_of


class Terminator(Operation):
    values = Operands()
    syntax = "$attrs(? $values : $type(values)?)"
    num_results = 0
    is_terminator = True


def verify_block(
    op: Operation, block: Block, takes: Sequence[Type], gives: Sequence[Type], what: str = "body"
) -> None:
    """Check the types of a block's arguments, and of the values that it ends with."""
    ending = block.terminator.operands
    for verb, wanted, actual in (("take", takes, block.arguments), ("give", gives, ending)):
        if list(wanted) != types_of(actual):
            raise op.error(
                f"needs its {what} to {verb} ({type_list(wanted)}), "
                f"but it {verb}s ({type_list(types_of(actual))})"
            )

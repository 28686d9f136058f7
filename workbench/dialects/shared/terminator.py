"""The op that ends a region and hands values to the op around it."""

from collections.abc import Sequence

from workbench.ir import Block, Operands, Operation, Region, Type, type_list, types_of
from workbench.ir.branches import SUCCESSORS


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


def verify_region(
    op: Operation, region: Region, takes: Sequence[Type], gives: Sequence[Type]
) -> None:
    """`verify_block` for a region whose blocks may branch, so that any of them may be the last."""
    for block in region.blocks:
        own = types_of(block.arguments), types_of(block.terminator.operands)
        is_last = SUCCESSORS not in block.terminator.attributes
        verify_block(
            op, block, takes if block is region.block else own[0], gives if is_last else own[1]
        )

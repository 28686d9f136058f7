"""Regions of several blocks, with branches between them. `lift-cf-to-scf` makes them structured.

A branch names its targets by their places in the region. A block comes after all that dominate it,
so a value's definition still comes before its uses.
"""

from workbench.ir import Block, Region

SUCCESSORS = "successors"
"""The attribute of a branch that lists those places."""


def successors(block: Block) -> list[Block]:
    places = block.last.attributes.get(SUCCESSORS, ()) if block.last else ()
    return [block.parent.blocks[place] for place in places] if block.parent else []


def predecessors(region: Region) -> dict[Block, list[Block]]:
    """For each block, the blocks that branch to it: once for each edge."""
    found: dict[Block, list[Block]] = {block: [] for block in region.blocks}
    for block in region.blocks:
        for target in successors(block):
            found[target].append(block)
    return found


def dominators(region: Region) -> dict[Block, set[Block]]:
    """For each block, the blocks that every path to it goes through, itself included."""
    entry, *others = region.blocks
    found = {entry: {entry}} | {block: set(region.blocks) for block in others}
    sources, has_changed = predecessors(region), True
    while has_changed:
        has_changed = False
        for block in others:
            common = found[block].intersection(*(found[each] for each in sources[block])) | {block}
            has_changed |= common != found[block]
            found[block] = common
    return found

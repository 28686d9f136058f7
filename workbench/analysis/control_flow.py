"""The loops and the joins of a region whose blocks branch to each other."""

from graphlib import TopologicalSorter

from workbench.ir import Block, Region
from workbench.ir.branches import dominators, successors


class ControlFlow:
    """An edge goes *back* if its target dominates its source. That target is a loop's header.

    Raises CycleError if a cycle has no such edge, which means that it has several entrances.
    """

    def __init__(self, region: Region) -> None:
        self.dominators = dominators(region)
        self.sources: dict[Block, list[Block]] = {region.block: []}  # Of the forward edges.
        back_edges, pending = [], [region.block]
        while pending:
            for target in successors(block := pending.pop()):
                if target in self.dominators[block]:
                    back_edges.append((block, target))
                else:
                    pending += [] if target in self.sources else [target]
                    self.sources.setdefault(target, []).append(block)
        self.order = list(TopologicalSorter(self.sources).static_order())
        self.loops: dict[Block, set[Block]] = {header: {header} for _, header in back_edges}
        for latch, header in back_edges:
            pending = [latch]
            while pending:
                if (block := pending.pop()) not in self.loops[header]:
                    self.loops[header].add(block)
                    pending += [*self.sources[block], *(a for a, b in back_edges if b is block)]

    def immediate_dominator(self, block: Block) -> Block:
        """The last block that every path to this one goes through."""
        return max(self.dominators[block] - {block}, key=lambda each: len(self.dominators[each]))

    def loop_before(self, block: Block) -> Block | None:
        """The header of the outermost loop that has just ended when a run comes to this block."""
        above = self.immediate_dominator(block)
        left = [h for h, loop in self.loops.items() if above in loop and block not in loop]
        return max(left, key=lambda header: len(self.loops[header]), default=None)

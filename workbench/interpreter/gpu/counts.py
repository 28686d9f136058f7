"""Counting what a kernel costs on any GPU. These figures are the same on every machine."""

from __future__ import annotations

import html
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field

import numpy as np

from workbench.dialects.gpu import SUBGROUP, Barrier, Launch, Shuffle
from workbench.interpreter.gpu.memory import Access, Batch, Watcher
from workbench.ir import Array, Operation

LINE = 128  # Bytes. Global memory moves in aligned lines, and workgroup memory has 32 banks of 4.
BANKS, WORD = 32, 4

HEADINGS = (
    "workgroups",
    "steps",
    "idle lanes",
    "transactions",
    "bank conflicts",
    "barriers",
    "shuffles",
)


@dataclass
class Counts:
    """A *step* is one op, run by one subgroup."""

    workgroups: int = 0
    steps: int = 0
    idle_lanes: int = 0  # Over all steps: the lanes that were switched off.
    transactions: int = 0  # For each step on global memory: the lines that it touches.
    bank_conflicts: int = 0  # For each on workgroup memory: the turns that it needs, less one.
    barriers: int = 0  # For each workgroup.
    shuffles: int = 0  # For each subgroup.

    def __add__(self, other: Counts) -> Counts:
        return Counts(*(x + y for x, y in zip(astuple(self), astuple(other), strict=False)))

    @property
    def cells(self) -> list[str]:
        cells = [f"{number:,}" for number in astuple(self)[: len(HEADINGS)]]
        cells[2] = f"{self.idle_lanes / max(1, SUBGROUP * self.steps):.0%}"
        return cells


@dataclass(repr=False)
class Totals(Counts):
    """Those of a whole run. `launches` has each launch's own, in the order in which they ran."""

    launches: list[Counts] = field(default_factory=list)

    def _table(self) -> list[list[str]]:
        rows = [[f"launch {n}", *each.cells] for n, each in enumerate(self.launches, 1)]
        return [["", *HEADINGS], *rows[:20], *[["all", *self.cells]] * (len(rows) != 1)]

    def __repr__(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self._table(), strict=True)]
        return "\n".join("  ".join(map(str.rjust, row, widths)) for row in self._table())

    def _repr_html_(self) -> str:
        rows = (
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            for n, row in enumerate(self._table())
            for tag in ["td" if n else "th"]
        )
        return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


class Counter(Watcher):
    def __init__(self) -> None:
        self.launches: list[Counts] = []

    def totals(self) -> Totals:
        return Totals(**vars(sum(self.launches, Counts())), launches=self.launches)

    def start(self, launch: Launch, grid: Sequence[int]) -> None:
        self.launches.append(Counts(workgroups=int(np.prod(grid))))

    def step(self, batch: Batch, op: Operation, active: Array) -> None:
        if op.is_constant or op.name == "memref.alloc":
            return
        counts, starts = self.launches[-1], np.arange(0, active.shape[1], SUBGROUP)
        subgroups = int(np.logical_or.reduceat(active, starts, axis=1).sum())
        counts.steps += subgroups
        counts.idle_lanes += SUBGROUP * subgroups - int(active.sum())
        counts.shuffles += subgroups * isinstance(op, Shuffle)
        counts.barriers += int(active[:, 0].sum()) * isinstance(op, Barrier)

    def access(self, batch: Batch, access: Access) -> None:
        counts, memory = self.launches[-1], access.memory
        subgroups = access.rows * batch.launch.threads + access.threads // SUBGROUP
        if memory.space == "global":
            lines = access.addresses * memory.width // LINE
            counts.transactions += len(np.unique(subgroups << 32 | lines))
        elif memory.space == "workgroup":  # Lanes that want the very same word get it at once.
            unit = max(1, memory.width // WORD)
            wanted = np.unique(subgroups << 32 | access.addresses % memory.size)
            _, numbers = np.unique(wanted >> 32, return_inverse=True)
            queues = np.zeros((numbers.max() + 1, BANKS), int)
            np.add.at(queues, (numbers, (wanted & 2**32 - 1) * unit % BANKS), 1)
            counts.bank_conflicts += int(np.maximum(queues.max(axis=1) - unit, 0).sum())

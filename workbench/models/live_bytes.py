"""How many bytes are live while a call runs, buffer by buffer: measuring that, and drawing it."""

import html
import itertools
import threading
import weakref
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from workbench.backend.cpu.host import Site
from workbench.limits import amount

MAX_COLUMNS, MAX_BANDS = 240, 48
_WIDTH, _HEIGHT = 720, 200
_COLOURS = ["#4477aa", "#66ccee", "#228833", "#ccbb44", "#ee6677", "#aa3377"]  # Paul Tol's.


@dataclass
class LiveBytes:
    """The buffers that one call allocates, its results included. Inputs and weights are not.

    A *band* is one place in the host's code that allocates, so in a loop it is many buffers.
    """

    writers: Sequence[Site | None]  # For each band: the first kernel that comes after it.
    steps: list[dict[int, int]]  # At each call of a kernel: the bytes of each band that has any.

    @property
    def totals(self) -> list[int]:
        return [sum(step.values()) for step in self.steps]

    @property
    def peak(self) -> int:
        return max(self.totals, default=0)

    def __repr__(self) -> str:
        return f"<at most {amount(self.peak)} live, over {len(self.steps):,} calls of kernels>"

    def _repr_svg_(self) -> str:
        """As an image it cannot take the page's colours, so it brings its own background."""
        style = 'xmlns="http://www.w3.org/2000/svg" width="720" style="background:white;'
        return self.drawn({}).replace('style="', style, 1)

    def drawn(self, links: dict[int, int | None]) -> str:
        """An SVG, with the oldest buffer at the bottom. `links` has an op's id for some bands."""
        per_column = -(-len(self.steps) // MAX_COLUMNS) or 1
        groups = (self.steps[n : n + per_column] for n in range(0, len(self.steps), per_column))
        columns = [max(group, key=lambda step: sum(step.values())) for group in groups]
        largest: Counter[int] = Counter()
        for column in columns:
            largest |= column
        shown = sorted(band for band, _ in largest.most_common(MAX_BANDS))
        below, shapes = [0] * len(columns), []
        for band, colour in zip(shown, itertools.cycle(_COLOURS)):
            above = [n + column.get(band, 0) for n, column in zip(below, columns, strict=True)]
            title = f"{amount(largest[band])}{_described(self.writers[band])}"
            shapes.append(self._band(below, above, colour, title, links.get(band)))
            below = above
        totals = [sum(column.values()) for column in columns]
        shapes.append(self._band(below, totals, "#bbbbbb", "all the smaller buffers", None))
        words = f"Live bytes, buffer by buffer. The peak is {amount(self.peak)}."
        ends = f"kernel calls in order, 1 to {len(self.steps):,}"
        return (
            f'<svg role="group" aria-label="{words}" viewBox="0 -20 {_WIDTH} {_HEIGHT + 38}" '
            f'style="width:100%;max-width:{_WIDTH}px;font:14px sans-serif" fill="currentColor">'
            f'<text y="-6">{words}</text>{"".join(shapes)}'
            f'<path d="M0 0H{_WIDTH}" stroke="currentColor" stroke-dasharray="3 3"/>'
            f'<path d="M0 {_HEIGHT}H{_WIDTH}" stroke="currentColor"/>'
            f'<text x="{_WIDTH}" y="{_HEIGHT + 14}" text-anchor="end">{ends}</text></svg>'
        )

    def _band(
        self, below: list[int], above: list[int], colour: str, title: str, op: int | None
    ) -> str:
        width, scale = _WIDTH / max(1, len(below)), _HEIGHT / max(1, self.peak)
        boxes, start = [], 0
        for (low, high), run in itertools.groupby(zip(below, above, strict=True)):
            left, start = start * width, start + len(list(run))
            if high > low:
                corner = f"M{left:.1f} {_HEIGHT - low * scale:.1f}"
                boxes.append(f"{corner}V{_HEIGHT - high * scale:.1f}H{start * width:.1f}")
                boxes.append(f"V{_HEIGHT - low * scale:.1f}Z")
        link = "" if op is None else f' data-op="{op}" cursor="pointer"'
        title = f"<title>{html.escape(title)}</title>"
        return f'<path d="{"".join(boxes)}" fill="{colour}"{link}>{title}</path>'


def _described(writer: Site | None) -> str:
    if writer is None:
        return ""
    where = writer.location.layer or (writer.location.line and f"line {writer.location.line}")
    return f", for {writer.kernel}" + f" ({where})" * bool(where)


class Ledger:
    """Is told of each buffer, and notices by itself when one is freed."""

    def __init__(self) -> None:
        self.steps: list[dict[int, int]] = []
        self._live: list[tuple[int, int, weakref.ref[Any]]] = []
        self._lock = threading.Lock()

    def note(self, band: int, size: int, buffer: Any) -> None:
        with self._lock:
            self._live.append((band, size, weakref.ref(buffer)))

    def step(self) -> None:
        sizes: Counter[int] = Counter()
        with self._lock:
            self._live = [entry for entry in self._live if entry[2]() is not None]
            for band, size, _ in self._live:
                sizes[band] += size
            self.steps.append(dict(sizes))

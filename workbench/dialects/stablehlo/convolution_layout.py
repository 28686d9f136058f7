"""Which axis of a convolution's input, kernel and output plays which part."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from workbench.ir import DialectAttribute
from workbench.ir.fields import INTS, Kind

LAYOUT_TEXT = re.compile(r"\[([\w\s,]*)\]\s*x\s*\[([\w\s,]*)\]\s*->\s*\[([\w\s,]*)\]")
_RAW_FIELD = re.compile(r"(\w+)\s*=\s*(\[[^\]]*\]|\d+)")


@dataclass(frozen=True)
class Layout:
    """Each tuple lists axes in the canonical order, so it is the transpose that gets there.

    That order is (batch, spatial..., feature) for the input and the output, and
    (spatial..., input feature, output feature) for the kernel. `[b, f, 0, 1]` is (0, 2, 3, 1).
    """

    input: tuple[int, ...]
    kernel: tuple[int, ...]
    output: tuple[int, ...]

    @staticmethod
    def canonical(rank: int) -> Layout:
        return Layout(*[tuple(range(rank))] * 3)

    @property
    def rank(self) -> int:
        return len(self.input)

    def spelling(self, side: str) -> str:
        """One of "input", "kernel" and "output", as in `[b, f, 0, 1]`."""
        labelled = zip(getattr(self, side), _labels(side, self.rank), strict=True)
        return f"[{', '.join(label for _, label in sorted(labelled))}]"

    def __str__(self) -> str:
        return f"{self.spelling('input')}x{self.spelling('kernel')}->{self.spelling('output')}"


def _labels(side: str, rank: int) -> list[str]:
    spatial = [str(n) for n in range(rank - 2)]
    return [*spatial, "i", "o"] if side == "kernel" else ["b", *spatial, "f"]


def _from_text(text: str) -> Layout:
    if text.startswith("raw"):
        fields = _RAW_FIELD.findall(text)
        return _from_fields({key: list(map(int, re.findall(r"\d+", v))) for key, v in fields})
    found = LAYOUT_TEXT.fullmatch(text)
    if not found:
        raise ValueError

    def axes(side: str, written: str) -> tuple[int, ...]:
        labels = [label.strip() for label in written.split(",")]
        return tuple(map(labels.index, _labels(side, len(labels))))

    return Layout(*map(axes, ("input", "kernel", "output"), found.groups()))


def _from_fields(fields: Mapping[str, Any]) -> Layout:
    """The older spelling, which names each part. What it leaves out is 0, or empty."""

    unread = dict(fields)

    def axes(side: str, *parts: str) -> tuple[int, ...]:
        found: list[int] = []
        for part in parts:
            if part == "spatial":
                found += INTS.read(unread.pop(f"{side}_spatial_dimensions", ()))
            else:
                axis = unread.pop(f"{side}_{part}_dimension", 0)
                found += INTS.read(axis if isinstance(axis, Sequence) else [axis])
        return tuple(found)

    layout = Layout(
        axes("input", "batch", "spatial", "feature"),
        axes("kernel", "spatial", "input_feature", "output_feature"),
        axes("output", "batch", "spatial", "feature"),
    )
    if unread:
        raise ValueError
    return layout


def _read(raw: Any) -> Layout:
    if isinstance(raw, DialectAttribute):
        raw = raw.body
    if isinstance(raw, str):
        raw = _from_text(raw.strip())
    elif isinstance(raw, dict):
        raw = _from_fields(raw)
    if not isinstance(raw, Layout):
        raise TypeError
    if any(sorted(axes) != list(range(raw.rank)) for axes in (raw.input, raw.kernel, raw.output)):
        raise ValueError
    return raw


LAYOUT = Kind(
    "a layout that names each axis once, such as [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]",
    _read,
    lambda layout: DialectAttribute("stablehlo.conv", str(layout)),
)

"""A bar for each stage's time, beside NumPy's."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from workbench.check import StageReport
from workbench.check.report import MARKS
from workbench.check.timing import Timing, duration

# Stand-ins, which become the page's own colours once the chart is SVG.
_INK, _BAR = "#010101", "#020202"
_COLOURS = {_INK: "currentColor", _BAR: "var(--jp-brand-color2, #64b5f6)"}
_ROW_INCHES = 0.26


def time_chart(names: Sequence[str], done: Sequence[StageReport], numpy: Timing | None) -> str:
    """SVG, in which the bar of stage n has the class `bar-n`. Stages not yet `done` have none."""
    timings = [Timing(stage.seconds, stage.spread) for stage in done]
    rows = dict(enumerate(timings)) | ({len(names): numpy} if numpy else {})
    rows = {row: timing for row, timing in rows.items() if timing.median > 0}
    longest = max((timing.median for timing in rows.values()), default=1)

    figure = Figure(figsize=(4.6, _ROW_INCHES * (len(names) + 1)))
    axes = figure.add_axes(
        (0.44, 0, 0.56, 1), xlim=(0, 1.6 * longest), ylim=(len(names) + 0.5, -0.5)
    )
    axes.set_axis_off()
    text: dict[str, Any] = {"va": "center", "fontsize": 9, "color": _INK, "parse_math": False}
    for row, name in enumerate([*names, "NumPy"]):
        axes.text(
            -0.03 * longest,
            row,
            name if len(name) < 31 else name[:29] + "…",
            ha="right",
            gid=f"name-{row}",
            **text,
        )
        mark = f"  {MARKS[done[row].verdict]}" if row < len(done) else ""
        if row not in rows:
            axes.text(0, row, mark.strip() or "…", **text)
            continue
        median, spread = rows[row]
        axes.barh(
            row, median, 0.7, color="#9e9e9e" if row == len(names) else _BAR, gid=f"bar-{row}"
        )
        whisker = min(spread / 2, 0.08 * longest)
        axes.plot([median - whisker, median + whisker], [row, row], color=_INK, linewidth=1)
        axes.text(median + whisker + 0.03 * longest, row, duration(median) + mark, **text)

    drawing = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(drawing, format="svg", transparent=True)
    svg = drawing.getvalue()
    svg = re.sub(r"<(metadata|style)\b.*?</\1>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    svg = re.sub(r'id="((?:bar|name)-\d+)"', r'class="\1"', svg)  # A page may have several charts.
    svg = re.sub(r' clip-path="[^"]*"', "", svg)
    for stand_in, colour in _COLOURS.items():
        svg = svg.replace(stand_in, colour)
    return svg

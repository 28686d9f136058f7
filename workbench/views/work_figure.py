"""A trace as one still picture, for where widgets cannot run."""

import base64
import io
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

MAX_ARRAYS = 3
MAX_LABELS = 60
MAX_RULED = 80  # Rows or columns. Beyond this, a line around each element is only a grey haze.
_CELL_INCHES, _WIDTH_INCHES, _HEIGHT_INCHES = 0.5, 6.5, 2.0
_COLOURS = ("#a6cee3", "#fdbf6f", "#b2df8a", "#cab2d6")

Box = tuple[int, ...]


def work_png(trace: dict[str, Any]) -> str:
    """In base64. Each box has the number of the first step that touches it, or its thread."""
    arrays = sorted(trace["arrays"], key=lambda a: -a["sheet"][0] * a["sheet"][1])[:MAX_ARRAYS]
    spare = max(a.get("overhang", 0) for step in trace["steps"] for a in step["accesses"])
    columns = max(array["sheet"][1] for array in arrays) + spare
    heights = [min(_HEIGHT_INCHES, 0.28 * array["sheet"][0]) for array in arrays]
    size = min(_WIDTH_INCHES, max(2, columns * _CELL_INCHES)), sum(heights) + 0.35 * len(arrays)
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(len(arrays), squeeze=False, height_ratios=heights)
    for (axes,), array in zip(grid, arrays, strict=True):
        axes.set(xlim=(0, columns), ylim=(array["sheet"][0], 0))
        axes.set_axis_off()
        axes.set_title(f"{array['name']} : {array['type']}", size=9, loc="left", parse_math=False)
        _draw(axes, array["sheet"], _first_touches(trace, array["number"]))
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100, metadata={"Software": None})
    return base64.b64encode(picture.getvalue()).decode()


def _draw(axes: Axes, sheet: Box, touched: dict[Box, tuple[int, int | None, int]]) -> None:
    rows, columns = sheet
    edge: dict[str, Any] = {"edgecolor": "#333", "linewidth": 0.7, "clip_on": False}
    centred: dict[str, Any] = {"ha": "center", "va": "center", "size": 8}
    axes.add_patch(Rectangle((0, 0), columns, rows, facecolor="#f4f4f4", **edge))
    for (row, column, height, width), (step, thread, overhang) in reversed(touched.items()):
        colour = _COLOURS[(step if thread is None else thread) % len(_COLOURS)]
        axes.add_patch(Rectangle((column, row), width, height, facecolor=colour, **edge))
        if len(touched) <= MAX_LABELS:
            label = f"step {step + 1}" if thread is None else f"thread {thread}"
            axes.text(column + width / 2, row + height / 2, label, **centred)
            for lane in range(overhang):
                axes.text(column + width + lane + 0.5, row + height / 2, "×", **centred)
    if max(sheet) <= MAX_RULED:
        axes.vlines(range(columns), 0, rows, "#0002", linewidth=0.5)
        axes.hlines(range(rows), 0, columns, "#0002", linewidth=0.5)


def _first_touches(trace: dict[str, Any], array: int) -> dict[Box, tuple[int, int | None, int]]:
    """For each box: the step, its thread, and how many masked lanes follow each row."""
    touched: dict[Box, tuple[int, int | None, int]] = {}
    for number, step in enumerate(trace["steps"]):
        for access in (each for each in step["accesses"] if each["array"] == array):
            boxes, facts = access["boxes"], (number, step["thread"], access.get("overhang", 0))
            for i in range(0, len(boxes), 4):
                touched.setdefault(tuple(boxes[i : i + 4]), facts)
    return touched

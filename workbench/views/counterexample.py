"""A counterexample: its inputs, and the expected beside the actual values."""

import html

import numpy as np

from workbench.check.counterexample import Counterexample
from workbench.check.distances import same_bits
from workbench.interpreter.arguments import unpack_results
from workbench.ir import Array, scalar_type_of

MAX_ROWS, MAX_COLUMNS = 8, 10

_STYLE = """<style>
.wb-example { color: var(--jp-content-font-color1, #000);
  background: var(--jp-layout-color0, #fff) }
.wb-example .wb-row { display: flex; flex-wrap: wrap; gap: 4px 28px; margin: 6px 0 }
.wb-example .wb-row > div { max-width: 100%; overflow-x: auto }
.wb-example .wb-note { color: var(--jp-content-font-color2, #555); font-size: 0.9em }
.wb-example .wb-row table { border-collapse: collapse; margin: 2px 0; table-layout: auto }
.wb-example .wb-row table tbody tr { background: none }
.wb-example .wb-row td, .wb-example .wb-row th { padding: 1px 8px; text-align: right;
  white-space: nowrap; font: var(--jp-code-font-size, 13px) var(--jp-code-font-family, monospace) }
.wb-example .wb-row td { border: 1px solid var(--jp-border-color2, #ddd) }
.wb-example .wb-row th { color: var(--jp-content-font-color2, #555); font-size: 11px }
.wb-example .wb-row td.wb-differs { font-weight: 700;
  background: color-mix(in srgb, var(--jp-error-color1, red) 18%, transparent) }
</style>"""


def counterexample_html(counterexample: Counterexample) -> str:
    """Of a large array, it shows the part around the first element that differs."""
    inputs = [
        _array(f"input {number}", array, focus=_first(np.asarray(array != 0)))
        for number, array in enumerate(counterexample.inputs)
    ]
    rows = ["".join(inputs) or "<div>The program takes no inputs.</div>"]
    expected = unpack_results(counterexample.expected)
    actual = [] if counterexample.actual is None else unpack_results(counterexample.actual)
    for number, wanted in enumerate(expected):
        suffix = f", result {number}" if len(expected) > 1 else ""
        rows.append(_comparison(suffix, wanted, actual[number] if number < len(actual) else None))
    if counterexample.actual is None:
        rows.append("<div>✗ There is no actual value: the program stopped with an error.</div>")
    body = "".join(f'<div class="wb-row">{row}</div>' for row in rows)
    return f'{_STYLE}<div class="wb-example">{body}</div>'


def _comparison(suffix: str, expected: Array, actual: Array | None) -> str:
    if actual is None:
        return _array(f"expected{suffix}", expected)
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        note = "✗ The type or the shape differs."
        return _array(f"expected{suffix}", expected) + _array(f"actual{suffix}", actual, note=note)
    differs = ~same_bits(actual, expected)
    count, focus = np.count_nonzero(differs), _first(differs)
    note = f"✗ marks what differs: {count} of {differs.size}." if count else "The same."
    return _array(f"expected{suffix}", expected, differs, focus) + _array(
        f"actual{suffix}", actual, differs, focus, "✗ ", note
    )


def _first(marked: Array) -> int:
    return int(np.argmax(marked)) if marked.size else 0


def _array(
    title: str,
    array: Array,
    differs: Array | None = None,
    focus: int = 0,
    mark: str = "",
    note: str = "",
) -> str:
    """The last axis runs across, and all the others down. `focus` is a flat position."""
    kind = " × ".join([*map(str, array.shape), str(scalar_type_of(array.dtype) or array.dtype)])
    heading = f'<b>{html.escape(title)}</b> <span class="wb-note">{html.escape(kind)}</span>'
    if array.size == 0:
        return f'<div>{heading}<div class="wb-note">No elements. {html.escape(note)}</div></div>'
    width = array.shape[-1] if array.ndim else 1
    rows = _window(array.size // width, focus // width, MAX_ROWS)
    columns = _window(width, focus % width, MAX_COLUMNS)
    is_cut = len(rows) * len(columns) < array.size

    def cell(flat: int) -> str:
        text = html.escape(str(array.flat[flat]))
        if differs is not None and differs.flat[flat]:
            return f'<td class="wb-differs">{mark}{text}</td>'
        return f"<td>{text}</td>"

    def label(row: int) -> str:
        place = ", ".join(str(int(i)) for i in np.unravel_index(row, array.shape[:-1]))
        return f"<th>{place}</th>"

    is_labelled = array.ndim > 2 or (is_cut and array.ndim == 2)
    lines = [
        (label(row) if is_labelled else "") + "".join(cell(row * width + c) for c in columns)
        for row in rows
    ]
    if is_cut:
        lines.insert(0, "".join(f"<th>{c}</th>" for c in ["index"] * is_labelled + [*columns]))
        note = f"A part is shown. {note}"
    table = "".join(f"<tr>{line}</tr>" for line in lines)
    footer = f'<div class="wb-note">{html.escape(note)}</div>' if note else ""
    return f"<div>{heading}<table><tbody>{table}</tbody></table>{footer}</div>"


def _window(length: int, focus: int, most: int) -> range:
    start = 0 if focus < most else min(focus - most // 2, length - most)
    return range(start, min(length, start + most))

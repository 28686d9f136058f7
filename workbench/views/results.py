"""A stage's results, beside those of the input program."""

from __future__ import annotations

import html
from collections.abc import Sequence

import numpy as np

from workbench.check.verdicts import same_bits
from workbench.ir import Array

MAX_ROWS = 12


def results_html(outputs: Sequence[Array], expected: Sequence[Array]) -> str:
    if not outputs:
        return "<p>This stage gives no results.</p>"
    return "".join(
        _table(number, *pair) for number, pair in enumerate(zip(outputs, expected, strict=False))
    )


def _table(number: int, actual: Array, expected: Array) -> str:
    """The first elements and, so that none goes unseen, the first that differ."""
    heading = f"<b>Result {number}</b>: {actual.dtype}, shape {actual.shape}"
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"<p>{heading}, but it should be {expected.dtype}, shape {expected.shape}.</p>"
    differs = ~same_bits(actual, expected).reshape(-1)
    wanted = [
        *np.flatnonzero(differs)[: MAX_ROWS // 2].tolist(),
        *range(min(actual.size, MAX_ROWS)),
    ]
    shown = sorted(list(dict.fromkeys(wanted))[:MAX_ROWS])
    rows = [["element", "this stage, compiled", "the input, in NumPy", ""]]
    for flat in shown:
        place = [int(i) for i in np.unravel_index(flat, actual.shape)]
        rows.append(
            [
                str(place),
                str(actual.flat[flat]),
                str(expected.flat[flat]),
                "differs" * int(differs[flat]),
            ]
        )
    cells = ("".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in rows)
    return (
        f"<p>{heading}. {np.count_nonzero(differs)} of {actual.size} elements differ.</p>"
        f"<table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"
    )

"""What stands in for a live view where widgets cannot run, or once its kernel is gone.

None has a time in it.
"""

import base64
import html
import re
from collections.abc import Sequence
from typing import Any

from workbench.rewrite import Lowering

MAX_CHARACTERS = 20_000
MAX_REWRITES = 2_000  # With more, printing every stage takes seconds.
MAX_GRAPH_OPS = 400  # Beyond this, Graphviz takes seconds, and the graph cannot be read anyway.

_ROW_CLASSES = {"+": "added", "-": "removed"}

_NOTE = "<p><i>This is a still version. For the live view, run the cells down to here.</i></p>"

# The output before a still version is its widget. With no kernel, that is only an error message.
# nbgrader's pages would hide the marker of a fold.
_STYLE = """<style>
.jp-OutputArea-child:has(> .lm-Panel):has(+ * > * > .wb-still):not(:has(.wb-view)) { display: none }
.wb-still { margin-bottom: 1em }
.wb-still summary { display: list-item; cursor: pointer }
</style>"""


def with_note(still: dict[str, Any]) -> dict[str, Any]:
    """A still version by MIME type, with HTML that shows it under a note."""
    body = still.get("text/html", "")
    if svg := still.get("image/svg+xml"):
        body = _image("image/svg+xml", base64.b64encode(svg.encode()).decode(), "The graph")
    if png := still.get("image/png"):
        body = _image("image/png", png, "The elements that each step touches")
    return still | {"text/html": f'<div class="wb-still">{_STYLE}{_NOTE}\n{body}</div>'}


def _image(kind: str, encoded: str, words: str) -> str:
    return f'<img alt="{words}" src="data:{kind};base64,{encoded}">'


def stages_html(lowering: Lowering, opened: int) -> str:
    return "\n".join(_folds(lowering, opened))


def comparison_html(titles: Sequence[str], lowerings: Sequence[Lowering]) -> str:
    parts = []
    for title, lowering in zip(titles, lowerings, strict=True):
        parts += [f"<p><b>{html.escape(title)}</b></p>", *_folds(lowering)]
    return "\n".join(parts)


def _folds(lowering: Lowering, opened: int | None = None) -> list[str]:
    """A fold of text for each stage that changed. Of a large program, only for two."""
    is_small = sum(len(stage.rewrites) for stage in lowering.stages) <= MAX_REWRITES
    return [
        f"<details{' open' * (number == opened)}>"
        f"<summary>{number}. {html.escape(stage.name)}</summary>"
        f"<pre>{html.escape(_shortened(str(stage.module)))}</pre></details>"
        for number, stage in enumerate(lowering.stages)
        if number in (0, opened) or (stage.rewrites and is_small)
    ]


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_CHARACTERS else f"{text[:MAX_CHARACTERS]} …"


def diff_html(rows: Sequence[tuple[str, str]]) -> str:
    from workbench.views.text import code_block  # Its lexers are slow to build.

    return code_block(
        (_ROW_CLASSES.get(mark, ""), f"{mark} " + re.sub("\x03.*?\x04", "…", line))
        for mark, line in rows
    )


def table_html(page: dict[str, Any]) -> str:
    """A page from `arrays.page`. Where it differs from the other array, a cell has both."""
    cells = page.get("cells", [])
    others = page.get("others") or [[None] * len(row) for row in cells]
    texts = [
        [html.escape(x if y is None else f"{x} ≠ {y}") for x, y in zip(*pair, strict=True)]
        for pair in zip(cells, others, strict=True)
    ]
    rows = [
        "".join(f"<td>{text}</td>" for text in row[start : start + page["across"]])
        for row in texts
        for start in range(0, len(row), page["across"])
    ]
    caption = page["type"]
    if cells and [len(cells), len(cells[0])] != list(page["sheet"]):
        caption += ", from row {} and column {}".format(*page["corner"])
    if "differing" in page:
        caption += f"; elements that differ: {page['differing']}"
    body = "\n".join(f"<tr>{row}</tr>" for row in rows)
    return f"<p>{html.escape(caption)}</p>\n<table>{body}</table>"

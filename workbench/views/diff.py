"""What changed between two versions of a program."""

from __future__ import annotations

import difflib

from workbench.ir import Module
from workbench.syntax import listing
from workbench.syntax.printer import value_names
from workbench.views.text import code_block

_ROW_CLASSES = {" ": "", "+": "added", "-": "removed"}


def diff_lines(before: Module, after: Module) -> list[tuple[str, str]]:
    """Every line of both, after " ", "-" or "+". Renumbering alone is no change."""
    old, new = (str(module).split("\n") for module in (before, after))
    matcher = difflib.SequenceMatcher(None, _comparable(before), _comparable(after), autojunk=False)
    rows = []
    for tag, i, i_end, j, j_end in matcher.get_opcodes():
        if tag != "equal":
            rows += [("-", line) for line in old[i:i_end]]
        rows += [(" " if tag == "equal" else "+", line) for line in new[j:j_end]]
    return rows


def _comparable(module: Module) -> list[tuple[int, str]]:
    """Each line without its value names. Ops keep their ids, so the id tells equal lines apart."""
    printed = listing(module, dict.fromkeys(value_names(module), "%"))
    return [(op.id, line) for op, line in zip(printed.ops, printed.lines, strict=True)]


def diff_html(before: Module, after: Module, show_removed: bool = True) -> str:
    rows = [row for row in diff_lines(before, after) if show_removed or row[0] != "-"]
    return code_block((_ROW_CLASSES[mark], f"{mark} {line}") for mark, line in rows)

"""What changed between two versions of a program. Renumbering alone is no change."""

import difflib
from collections.abc import Hashable

from workbench.views.snapshot import Snapshot

_MAX_EXACT_LINES = 1500  # Beyond this, matching common lines such as `}` takes seconds.

Run = tuple[str, int, int, int]
"""A mark, the first old line, the first new line, and how many lines.

The marks are " " (the same), "-" (removed), "+" (added) and "~" (it has other operands now).
"""


def changes(old: Snapshot, new: Snapshot, related: bool = True) -> list[Run]:
    """The ops of `related` versions keep their ids. Others can be matched only by their text."""
    related = related and not old.ops.keys().isdisjoint(new.ops)
    matcher = difflib.SequenceMatcher(
        None,
        _comparable(old, related),
        _comparable(new, related),
        autojunk=not related and len(new.lines) > _MAX_EXACT_LINES,
    )
    runs: list[Run] = []
    for tag, i, i_end, j, j_end in matcher.get_opcodes():
        if tag != "equal":
            runs += [("-", i, j, i_end - i), ("+", i_end, j, j_end - j)]
            continue
        for line, other in zip(range(i, i_end), range(j, j_end), strict=True):
            mark = "~" if related and _is_rewired(old, line, new, other) else " "
            if runs and runs[-1][0] == mark:
                runs[-1] = (*runs[-1][:3], runs[-1][3] + 1)
            else:
                runs.append((mark, line, other, 1))
    return [run for run in runs if run[3]]


def diff_lines(old: Snapshot, new: Snapshot) -> list[tuple[str, str]]:
    """Every line of both, each after its mark."""
    return [
        (mark, old.lines[i + n] if mark == "-" else new.lines[j + n])
        for mark, i, j, count in changes(old, new)
        for n in range(count)
    ]


def _comparable(version: Snapshot, by_id: bool) -> list[Hashable]:
    """Each line without its value names. A rebuilt function has a new id, but its old name."""
    return [
        (by_id and version.ops[owner].get("symbol", owner), line)
        for owner, line in zip(version.owners, version.nameless_lines, strict=True)
    ]


def _is_rewired(old: Snapshot, line: int, new: Snapshot, other: int) -> bool:
    before, after = old.ops[old.owners[line]], new.ops[new.owners[other]]
    if before.get("operands") == after.get("operands") or old.lines[line] == new.lines[other]:
        return False
    pairs = zip(before.get("operands", ()), after.get("operands", ()), strict=False)
    return any(x != y and old.values[x][0] != new.values[y][0] for x, y in pairs)

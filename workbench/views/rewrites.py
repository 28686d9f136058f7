"""What a pass did, and what it declined to do, in words."""

from __future__ import annotations

import html
import re
from collections import Counter

from workbench.rewrite import Stage

MAX_ITEMS = 60


def prose(text: str) -> str:
    """Escaped text, with `this` set as code."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(text))


def rewrites_html(stage: Stage) -> str:
    if stage.start is None:
        return "<p>This is the input: no pass has run yet.</p>"
    done = Counter((r.pattern, r.op_name, r.rule.summary) for r in stage.rewrites)
    declined = Counter((r.pattern, r.op.name, r.reason) for r in stage.declined)
    return _section("Rewrote", done) + _section("Declined", declined)


def _section(title: str, items: Counter[tuple[str, str, str]]) -> str:
    rows = [
        f"<li><code>{html.escape(pattern)}</code> on <code>{html.escape(op)}</code>"
        f"{f' ({count} times)' * (count > 1)}: {prose(words)}</li>"
        for (pattern, op, words), count in items.items()
    ]
    if len(rows) > MAX_ITEMS:
        rows[MAX_ITEMS:] = [f"<li>… and {len(rows) - MAX_ITEMS} more</li>"]
    return f"<p><b>{title}</b></p>" + (f"<ul>{''.join(rows)}</ul>" if rows else "<p>Nothing.</p>")

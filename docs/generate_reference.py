"""Writes reference.md from the docstrings of the passes, patterns and ops."""

from __future__ import annotations

import inspect
import itertools
import textwrap
from pathlib import Path

import workbench  # noqa: F401
from workbench.ir import REGISTRY, Operation
from workbench.rewrite import PASSES, PIPELINES, Pass, Pattern
from workbench.rewrite.passes import Option

HEAD = """# Passes and ops

Generated from the code by `make reference`. Options go in braces after a pass's name:
`tile{sizes=4,8}`. Every pass also folds ops and erases unused ones as it goes.
"""


def patterns_of(each: Pass) -> list[Pattern]:
    """The patterns that the pass uses under any one change of an option."""
    changes = [f"{o.name}={choice}" for o in each.options.values() for choice in o.choices]
    phases = [phase for change in ["", *changes] for phase in each.with_options(change).phases]
    return list({p.name: p for phase in phases for p in phase.patterns}.values())


def as_markdown(doc: str) -> str:
    """A paragraph with indented lines is a sketch of IR, and is set as code."""
    paragraphs = doc.split("\n\n")
    return "\n\n".join(f"```\n{p}\n```" if "\n    " in f"\n{p}" else p for p in paragraphs)


def describe_pass(each: Pass) -> str:
    lines = [f"### `{each.name}`", "", as_markdown(each.doc), ""]
    if each.options:
        lines += ["| Option | Takes | Default |", "| --- | --- | --- |"]
        for option in each.options.values():
            default = Option.write(option.default) or "none"
            lines.append(f"| `{option.name}` | {option.expects} | {default} |")
        lines.append("")
    for rule in patterns_of(each):
        lines += [
            f"- **`{rule.name}`**: " + textwrap.indent(as_markdown(rule.doc), "  ").lstrip(),
            "",
        ]
    return "\n".join(lines)


def describe_op(kind: type[Operation]) -> str:
    meaning = " ".join((inspect.getdoc(kind) or "").partition("\n\n")[0].split())
    attributes = [
        k
        for k in kind.attribute_fields
        if k not in ("operandSegmentSizes", "fastmath", "overflowFlags")
    ]
    cells = [
        f"`{kind.name}`",
        meaning.replace("|", "\\|"),
        ", ".join(f"`{key}`" for key in attributes),
    ]
    return f"| {' | '.join(cells)} |"


def page() -> str:
    parts = [HEAD, "## Pipelines\n"]
    for name, steps in PIPELINES.items():
        parts.append(f"`{name}`: {', '.join(f'`{step}`' for step in steps)}.\n")
    parts += [
        "## Passes\n",
        *(describe_pass(each) for _, each in sorted(PASSES.items())),
        "## Ops\n",
    ]
    kinds = sorted(set(REGISTRY.values()), key=lambda kind: kind.name)
    for dialect, group in itertools.groupby(kinds, lambda kind: kind.name.partition(".")[0]):
        rows = ["| Op | Meaning | Attributes |", "| --- | --- | --- |", *map(describe_op, group)]
        parts.append("\n".join([f"### {dialect}\n", *rows, ""]))
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(page(), encoding="utf-8")

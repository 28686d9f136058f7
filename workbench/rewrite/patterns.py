"""Patterns: functions that look at one op, and either rewrite it or say why not."""

from __future__ import annotations

import ast
import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from workbench.ir import REGISTRY, Error, Operation, hooks, suggestion

Root = str | type[Operation]


@dataclass(frozen=True, eq=False)
class Pattern:
    function: Callable[..., None]
    roots: tuple[Root, ...]
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def doc(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def summary(self) -> str:
        """The first paragraph of the docstring, on one line."""
        return " ".join(self.doc.partition("\n\n")[0].split())

    @property
    def is_built_in(self) -> bool:
        packages = "workbench.passes.", "workbench.rewrite.", "workbench.schedule."
        return module_of(self.function).startswith(packages)

    @property
    def source(self) -> str:
        """Its Python. One of Workbench's comes with its imports, ready to paste and to change."""
        try:
            text = textwrap.dedent(inspect.getsource(self.function))
        except (OSError, TypeError):
            raise Error(f"Python has not kept the source of {self.name}") from None
        is_ours = module_of(self.function).startswith("workbench.")
        return with_imports(text, inspect.unwrap(self.function)) if is_ours else text

    def matches(self, op: Operation) -> bool:
        return any(op.name == r if isinstance(r, str) else isinstance(op, r) for r in self.roots)

    def using(self, **options: Any) -> Pattern:
        """This pattern, with values for its keyword arguments."""
        return replace(self, options=self.options | options)

    def __call__(self, op: Operation, rewriter: Any) -> Any:
        return self.function(op, rewriter, **self.options)

    def in_place_of(self, other: Pattern) -> Pattern:
        """This pattern, with those of the other's options that it takes."""
        taken = inspect.signature(self.function).parameters
        return self.using(**{k: v for k, v in other.options.items() if k in taken} | self.options)

    def _repr_html_(self) -> str | None:
        try:
            return hooks.highlight(self.source, "python")
        except Error:
            return None

    def __repr__(self) -> str:
        return f"<pattern {self.name}>"


def module_of(function: Callable[..., Any]) -> str:
    """The name of its module, which tells ours from a student's. A bare `exec` gives it none."""
    return function.__module__ or ""


def with_imports(text: str, neighbour: Callable[..., Any]) -> str:
    """`text`, after a line that imports the names that it shares with the module of `neighbour`."""
    used = {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}
    names = ", ".join(sorted(used & neighbour.__globals__.keys()))
    if len(neighbour.__module__ + names) > 85:
        names = f"(\n{textwrap.indent(textwrap.fill(names, 96), '    ')}\n)"
    return f"from {neighbour.__module__} import {names}\n\n\n{text}"


def pattern(*roots: Root) -> Callable[[Callable[..., None]], Pattern]:
    """Make `function(op, rewriter)` a pattern for the ops with these names, or of these classes.

    The function either changes the program through the rewriter or returns
    `rewriter.decline(reason)`. Its docstring is what the explorer shows beside each rewrite.
    """
    if not roots or not all(isinstance(root, str | type) for root in roots):
        raise Error('a pattern needs the name of an op, as in @wb.pattern("stablehlo.add")')
    for name in (root for root in roots if isinstance(root, str) and root not in REGISTRY):
        dialects = {known.partition(".")[0] for known in REGISTRY}
        if "." not in name or name.partition(".")[0] in dialects:  # Other dialects are a user's.
            raise Error(f"there is no op `{name}`{suggestion(name, REGISTRY)}")
    canonical = tuple(
        REGISTRY[r].name if isinstance(r, str) and r in REGISTRY else r for r in roots
    )
    return lambda function: Pattern(function, canonical)

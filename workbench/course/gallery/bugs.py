"""One exhibit of the gallery: a wrong pattern, a program that it breaks, and its cure."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from workbench.check import Report, check
from workbench.ir import Error, Module
from workbench.rewrite import PASSES, Passes, Pattern, lower, pipeline
from workbench.rewrite.patterns import with_imports
from workbench.syntax import parse

BUGS: dict[str, Bug] = {}
"""By the name of the wrong pattern."""


@dataclass(frozen=True)
class Bug:
    pattern: Pattern
    place: str  # The built-in pattern that it stands in for, or the pass that it runs before.
    text: str  # A program that it breaks.
    hint: str
    explanation: str
    cure: tuple[str, str]  # A piece of the pattern's source, and what should stand there.
    upstream: bool = False
    skips: tuple[str, ...] = ()  # Passes that would change the op before the pattern sees it.

    @property
    def name(self) -> str:
        return self.pattern.name

    @property
    def family(self) -> str:
        return self.pattern.function.__module__.rpartition(".")[2]

    @property
    def program(self) -> Module:
        return parse(self.text, f"{self.name}.mlir")

    @property
    def pipeline(self) -> Passes:
        """The default pipeline, with the wrong pattern in it."""
        return self._pipeline_with(self.pattern)

    @property
    def solution(self) -> str:
        """The source of a right pattern."""
        definition = self.pattern.source.partition("\n\n\n")[2].replace(*self.cure)
        return with_imports(definition, self.pattern.function)

    def check(self, pattern: Pattern | None = None) -> Report:
        """Interpret the program after each stage, with `pattern` in the place of the wrong one."""
        pattern = self.pattern if pattern is None else pattern
        lowering = lower(self.program, self._pipeline_with(pattern))
        if not any(
            r.rule.function is pattern.function for s in lowering.stages for r in s.rewrites
        ):
            raise Error(f"{pattern.name} rewrote nothing in this program, so it is no fix")
        return check(lowering, compiled=False)

    def _pipeline_with(self, pattern: Pattern) -> Passes:
        passes = pipeline("default").without(*self.skips)
        edit = passes.before if self.place in PASSES else passes.swap
        return edit(self.place, pattern)

    def __repr__(self) -> str:
        return f"<bug {self.name}: {self.pattern.summary}>"


def exhibit(pattern: Pattern, *about: Any, **more: Any) -> None:
    """Put a wrong pattern in the gallery. The other arguments are those of `Bug`."""
    BUGS[pattern.name] = Bug(pattern, *about, **more)


def program(arguments: str, results: str, *lines: str) -> str:
    """A function whose last line defines `%r`, or `%r:2` if there are two results."""
    returned = "%r#0, %r#1" if ">, " in results else "%r"
    body = "".join(f"  {line}\n" for line in (*lines, f"return {returned} : {results}"))
    return f"func.func @main({arguments}) -> ({results}) {{\n{body}}}"


def reduction(source: str, result: str, axes: list[int], op: str, init: str) -> str:
    """A `reduce` of f32. `op` may be "last_nonzero", which is associative but not commutative."""
    x, y = (f"tensor<{sizes}{'x' * bool(sizes)}f32>" for sizes in (source, result))
    across = f"across dimensions = {axes} : ({x}, tensor<f32>) -> {y}"
    lines = [f"%r = stablehlo.reduce(%x init: %init) applies stablehlo.{op} {across}"]
    if op == "last_nonzero":
        lines = [
            f"%r = stablehlo.reduce(%x init: %init) {across}",
            "  reducer(%a: tensor<f32>, %b: tensor<f32>) {",
            "    %zero = stablehlo.constant dense<0.0> : tensor<f32>",
            "    %nil = stablehlo.compare EQ, %b, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>",
            "    %last = stablehlo.select %nil, %a, %b : tensor<i1>, tensor<f32>",
            "    stablehlo.return %last : tensor<f32>",
            "  }",
        ]
    return program(f"%x: {x}", y, f"%init = stablehlo.constant dense<{init}> : tensor<f32>", *lines)


def window(shape: str, result: str, attributes: str, op: str, init: str) -> str:
    """A `reduce_window` of f32."""
    x, y = f"tensor<{shape}xf32>", f"tensor<{result}xf32>"
    return program(
        f"%x: {x}",
        y,
        f"%init = stablehlo.constant dense<{init}> : tensor<f32>",
        '%r = "stablehlo.reduce_window"(%x, %init) ({',
        "^bb0(%a: tensor<f32>, %b: tensor<f32>):",
        f"  %c = stablehlo.{op} %a, %b : tensor<f32>",
        "  stablehlo.return %c : tensor<f32>",
        f"}}) {{{attributes}}} : ({x}, tensor<f32>) -> {y}",
    )


MINUS_INFINITY = "0xFF800000"

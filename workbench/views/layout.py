"""Laying a graph out with Graphviz, which may take for ever, and which Interrupt cannot stop."""

import functools
import os
import shutil
import subprocess
import sys
from typing import Any

import graphviz

from workbench.ir import Error
from workbench.limits import LAYOUT_SECONDS, MAX_DRAWN_STATEMENTS

_SURELY_QUICK = 200  # Nodes and edges. A larger graph goes to a process that can be ended.
_BUNDLED_DOT = """import sys, pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(format=sys.argv[1], prog="dot"))"""
_ADVICE = "read it as text, or open it in wb.explore"


class Graph(graphviz.Digraph):
    """A Digraph that can be laid out without the `dot` program: pygraphviz has Graphviz inside."""

    def pipe(self, format: str | None = None, *args: Any, **kwargs: Any) -> Any:
        format = format or self.format
        if len(self.body) > _SURELY_QUICK:
            data = self._in_another_process(format)
        elif shutil.which("dot"):
            return super().pipe(format, *args, **kwargs)
        else:
            data = _bundled_graphviz().AGraph(string=self.source).draw(format=format, prog="dot")
        return data.decode(kwargs["encoding"]) if kwargs.get("encoding") else data

    def _in_another_process(self, format: str) -> bytes:
        if len(self.body) > MAX_DRAWN_STATEMENTS:
            limit = f"{MAX_DRAWN_STATEMENTS:,} nodes and edges"
            raise Error(f"this graph is past the limit of {limit}; {_ADVICE}")
        bundled = [sys.executable, "-c", _BUNDLED_DOT, format]
        command = ["dot", f"-T{format}"] if shutil.which("dot") else bundled
        try:
            return subprocess.check_output(
                command, input=self.source.encode(), stderr=subprocess.PIPE, timeout=LAYOUT_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise Error(f"Graphviz found no layout in {LAYOUT_SECONDS} s; {_ADVICE}") from None
        except subprocess.CalledProcessError as problem:
            last_words = problem.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise Error(f"Graphviz failed: {last_words or problem.returncode}") from None

    def __repr__(self) -> str:
        return "<graph of a module>"

    def svg(self) -> str:
        """The `<svg>` element alone, to put in a page."""
        text = self.pipe("svg", encoding="utf-8")
        return text[text.index("<svg") :]


@functools.cache
def _bundled_graphviz() -> Any:
    """On first use its font library may warn of settings that it does not know. That is no help."""
    import pygraphviz

    standard_error = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            pygraphviz.AGraph(string="digraph { a }").draw(format="svg", prog="dot")
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)
    return pygraphviz

"""A program as a graph: ops are boxes, values are arrows, and regions are frames around boxes."""

import itertools
from collections.abc import Collection, Sequence

import graphviz

from workbench.dialects import memref
from workbench.dialects.bufferization import Materialize
from workbench.dialects.flow import Dispatch, in_thirds
from workbench.dialects.tiling import DestinationOp
from workbench.dialects.vector.memory import Store, TransferWrite
from workbench.ir import INDEX, MemRefType, Module, Operation, Value
from workbench.syntax.attribute_printer import attribute_text
from workbench.syntax.printer import value_names
from workbench.views.layout import Graph

_FONT = {"fontname": "Helvetica,Arial,sans-serif", "fontsize": "10"}
_SHOWN_ATTRIBUTES = (
    "value",
    "callee",
    "entry_point",
    "dimensions",
    "kind",
    "reduction_dims",
    "permutation",
    "window_dimensions",
    "comparison_direction",
    "iterator_types",
)
_MAX_LABEL_WIDTH = 48


def draw(module: Module, marked: Collection[int] = ()) -> Graph:
    """The ops whose ids are `marked` get a heavy outline. Constant indices are left out."""
    graph = Graph(
        "program", graph_attr={**_FONT, "ranksep": "0.3", "nodesep": "0.2", "compound": "true"}
    )
    graph.node_attr.update(
        _FONT, shape="box", style="rounded,filled", fillcolor="#f4f6f8", height="0.3"
    )
    graph.edge_attr.update(arrowsize="0.6", color="#607080")
    drawing = _Drawing(graph, value_names(module), marked)
    drawing.add_ops(graph, module.body.ops)
    for dispatch in (op for op in module.walk() if isinstance(op, Dispatch)):
        entry = dispatch.entry
        frame = drawing.frames[entry.parent_op or entry]
        graph.edge(drawing.nodes[dispatch], drawing.nodes[entry], style="dashed", lhead=frame)
    return graph


class _Drawing:
    def __init__(self, graph: Graph, names: dict[Value, str], marked: Collection[int]) -> None:
        self.graph, self.names, self.marked = graph, names, marked
        self.nodes: dict[Operation, str] = {}
        self.frames: dict[Operation, str] = {}
        self.sources: dict[Value, str] = {}  # The node that made a value, or last wrote a buffer.
        self._numbers = itertools.count()

    def add_ops(self, parent: graphviz.Digraph, ops: Sequence[Operation]) -> None:
        for op in ops:
            if op.is_constant and op.type == INDEX:
                continue
            if any(region.blocks for region in op.regions) and op.name != "linalg.fill":
                self._add_frame(parent, op)
            else:
                self._add_op(parent, op)

    def _add_frame(self, parent: graphviz.Digraph, op: Operation) -> None:
        name = self.frames[op] = f"cluster_{next(self._numbers)}"
        is_named = "sym_name" in op.attributes
        label = _label([f"{op.name} @{op.attributes['sym_name']}"] if is_named else [], limit=80)
        with parent.subgraph(name=name) as frame:
            frame.attr(
                label=label,
                style="rounded" if is_named else "rounded,dashed",
                color="#8090a0",
                labeljust="l",
            )
            head = None if is_named else self._add_op(frame, op)
            for block in (block for region in op.regions for block in region.blocks):
                for argument in block.arguments:
                    lines = [self.names[argument], str(argument.type)]
                    self.sources[argument] = self._add_node(
                        frame, lines, "argument", fillcolor="#ffffff"
                    )
                    if head:
                        self.graph.edge(
                            head, self.sources[argument], style="dotted", arrowhead="none"
                        )
                self.add_ops(frame, block.ops)
                if block.last in self.nodes:  # A region's results come out at its end.
                    self.sources.update(dict.fromkeys(op.results, self.nodes[block.last]))
                    self.nodes.setdefault(op, self.nodes[block.last])

    def _add_op(self, parent: graphviz.Digraph, op: Operation) -> str:
        lines = [op.name, *details(op)]
        lines += [f"{self.names[result]} : {result.type}" for result in op.results]
        if op.id in self.marked:
            node = self._add_node(parent, lines, "new", fillcolor="#dff2e1", penwidth="2")
        else:
            node = self._add_node(parent, lines, "op")
        for source in dict.fromkeys(self.sources[x] for x in op.operands if x in self.sources):
            self.graph.edge(source, node)
        self.sources.update(dict.fromkeys((*op.results, *written_buffers(op)), node))
        self.nodes[op] = node
        return node

    def _add_node(self, parent: graphviz.Digraph, lines: list[str], role: str, **style: str) -> str:
        node = f"n{next(self._numbers)}"
        parent.node(node, _label(lines), **{"class": role}, **style)
        return node


def written_buffers(op: Operation) -> Sequence[Value]:
    if isinstance(op, memref.Store | memref.Copy | Store | TransferWrite | Materialize):
        return [x for x in op.operands if isinstance(x.type, MemRefType)][-1:]
    if isinstance(op, Dispatch):
        return in_thirds(op.buffers)[2]
    return op.outputs if isinstance(op, DestinationOp) and not op.on_tensors else ()


def details(op: Operation) -> list[str]:
    """The attributes that say most about an op, each short enough for a box."""
    return [_shortened(_detail(op, key)) for key in _SHOWN_ATTRIBUTES if key in op.attributes]


def _shortened(line: str, limit: int = _MAX_LABEL_WIDTH) -> str:
    return line if len(line) <= limit else line[: limit - 1] + "…"


def _detail(op: Operation, key: str) -> str:
    value = op.attributes[key]
    if key in op.attribute_fields and isinstance(value, str | tuple):
        return value if isinstance(value, str) else f"[{', '.join(map(str, value))}]"
    return attribute_text(op.canonical_attribute(key)).partition(" : ")[0].partition("::")[0]


def _label(lines: Sequence[str], limit: int = _MAX_LABEL_WIDTH) -> str:
    """DOT gives a meaning to backslashes, to entities and to a label in angle brackets."""
    short = (_shortened(line, limit) for line in lines)
    printable = ("".join(c if c.isprintable() else "?" for c in line) for line in short)
    return graphviz.nohtml(
        r"\n".join(graphviz.escape(line).replace("&", "&amp;") for line in printable)
    )

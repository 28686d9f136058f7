"""`torch.compile(model, backend="workbench")`. PyTorch finds this through an entry point.

Dynamo captures graphs from the model's Python, and AOTAutograd turns each into ATen ops, with one
more graph for its gradient. Weights are inputs of these graphs, so a model can be trained.
"""

import functools
import weakref
from collections.abc import Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch.nn.attention import SDPBackend, sdpa_kernel

from workbench.backend import compile
from workbench.frontend.pytorch.capture import decompositions
from workbench.frontend.pytorch.graphs import Converter, to_array, to_tensor
from workbench.interpreter.arguments import unpack_results
from workbench.ir import Error
from workbench.rewrite import Lowering, Pipeline, lower

_graphs: list[weakref.ref["_Graph"]] = []


def lowerings() -> list[Lowering]:
    return [graph.lowering for reference in _graphs if (graph := reference())]


def backend(
    graph: torch.fx.GraphModule, inputs: Sequence[Any], options: Any = None, **more: Any
) -> Any:
    pipeline = (options := dict(options or {})).pop("pipeline", "fast")
    for name in (*options, *more):
        raise Error(f'the backend "workbench" has no `{name}`; its one option is "pipeline"')
    compiler = aot_autograd(
        fw_compiler=functools.partial(_Graph, pipeline), decompositions=decompositions()
    )
    with sdpa_kernel(SDPBackend.MATH):  # The gradient of a fused attention is no core op.
        return compiler(graph, inputs)


class _Graph:
    """One graph, as a function from a list of tensors and sizes to another."""

    def __init__(self, pipeline: Pipeline, graph: torch.fx.GraphModule, _: Sequence[Any]) -> None:
        self._boxed_call = True  # PyTorch's wrappers copy this, and then pass one list.
        inputs = graph.graph.find_nodes(op="placeholder")
        (self._given,) = graph.graph.output_node().args
        self._is_used = [bool(node.users) or _has_symbols(node) for node in inputs]
        used = [node for node, is_used in zip(inputs, self._is_used, strict=True) if is_used]
        results = [node for node in self._given if isinstance(node, torch.fx.Node)]
        module = Converter(graph, "graph", {}).module(used, results, {})
        self.lowering = lower(module, pipeline)
        self._kernel = compile(self.lowering.final)
        _graphs[:] = [*(each for each in _graphs if each()), weakref.ref(self)]

    def __call__(self, arguments: list[Any]) -> list[Any]:
        used = (x for x, is_used in zip(arguments, self._is_used, strict=True) if is_used)
        results = self._kernel(*(to_array(x) if torch.is_tensor(x) else x for x in used))
        arrays = iter(unpack_results(results))
        return [
            _as_given(x, next(arrays)) if isinstance(x, torch.fx.Node) else x for x in self._given
        ]


def _has_symbols(node: torch.fx.Node) -> bool:
    example = node.meta.get("val")
    sizes = example.shape if torch.is_tensor(example) else [example]
    return any(isinstance(size, torch.SymInt) for size in sizes)


def _as_given(node: torch.fx.Node, array: Any) -> Any:
    """With the strides that the graph promises, since the code after it may take a view."""
    example = node.meta["val"]
    if not torch.is_tensor(example):
        return int(array)
    tensor = to_tensor(array).to(example.device)
    order = list(example.dim_order())
    if order == sorted(order):
        return tensor
    return tensor.permute(order).contiguous().permute([order.index(a) for a in range(len(order))])

"""Recording a model or a function with `torch.export`, as a graph of core ATen ops."""

import contextlib
import dataclasses
import functools
import inspect
import io
import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree as pytree

from workbench.frontend.pytorch.graphs import Converter
from workbench.frontend.pytorch.places import NotingLines
from workbench.frontend.tracing.places import users_line
from workbench.frontend.tracing.recorder import parameter_names
from workbench.ir import Error, Module

# PyTorch can write these in terms of the ops that we convert, but by default does not.
_DECOMPOSED = """
    native_batch_norm_backward native_layer_norm_backward native_group_norm_backward
    embedding_dense_backward grid_sampler_2d col2im upsample_nearest1d upsample_nearest2d
    upsample_nearest3d _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d
    upsample_linear1d upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d
    copysign linalg_vector_norm dist unfold addmv ldexp polar diagonal_scatter bucketize
"""


def decompositions() -> dict[Any, Callable[..., Any]]:
    """For every op that has no conversion of its own."""
    packets = [getattr(torch.ops.aten, name) for name in _DECOMPOSED.split()]
    table = torch._decomp.get_decompositions(packets) | dict(_core_decompositions())
    return {op: rule for op, rule in table.items() if not _is_kept(op)}


@functools.cache
def _core_decompositions() -> Mapping[Any, Callable[..., Any]]:
    return torch.export.default_decompositions().materialize()


def _is_kept(op: Any) -> bool:
    return op is torch.ops.aten.scaled_dot_product_attention.default


class Captured(NamedTuple):
    module: Module
    rebuild: Callable[[Sequence[Any]], Any]  # From the module's results to what the model returns.
    state: Callable[[], list[Any]]  # It changes with the weights, and with `model.train()`.


class _Flat(torch.nn.Module):
    """Takes and gives flat lists of tensors, which `torch.export` always accepts."""

    def __init__(self, model: Callable[..., Any], arguments: Any, on_return: Any) -> None:
        super().__init__()
        self.model, self.uses = model, torch.nn.ModuleDict(_modules_used_by(model))
        (self._leaves, self._shape), self._on_return = pytree.tree_flatten(arguments), on_return

    def forward(self, *tensors: torch.Tensor) -> list[torch.Tensor]:
        args, kwargs = _with_tensors(self._leaves, self._shape, tensors)
        with torch.fx.traceback.preserve_node_meta(), NotingLines():
            leaves, shape = pytree.tree_flatten(self.model(*args, **kwargs))
        plain = (torch.Tensor, int, float, str)
        self._on_return(([x if isinstance(x, plain) else None for x in leaves], shape))
        return [x for x in leaves if isinstance(x, torch.Tensor)]


def _with_tensors(leaves: Sequence[Any], shape: Any, tensors: Sequence[Any]) -> Any:
    unused = iter(tensors)
    return pytree.tree_unflatten([next(unused) if torch.is_tensor(x) else x for x in leaves], shape)


def _modules_used_by(function: Any) -> dict[str, torch.nn.Module]:
    """Those that a function names. As parts of the model, they give their names to its ops."""
    if inspect.ismethod(function):
        found = {"self": function.__self__}
    elif inspect.isfunction(function):
        variables = inspect.getclosurevars(function)
        found = {**variables.globals, **variables.nonlocals}
    else:
        return {}
    modules = {name: x for name, x in found.items() if isinstance(x, torch.nn.Module)}
    return {name: x for name, x in modules.items() if not hasattr(torch.nn.ModuleDict(), name)}


def capture(
    model: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    dynamic_shapes: Any = None,
    may_write: bool = True,
) -> Captured:
    """With `may_write`, a write to an argument, or to a buffer that is not read, is dropped."""
    name = getattr(model, "__name__", type(model).__name__).strip("<>")
    arguments = tuple(args), dict(kwargs)
    named = [(path, x) for path, x in pytree.tree_leaves_with_path(arguments) if torch.is_tensor(x)]
    # Two arguments that are one tensor would be taken for one input.
    tensors = tuple(x.detach() for _, x in named)
    returned: list[Any] = []
    flat = _Flat(model, arguments, returned.append)
    parameters = parameter_names(getattr(model, "forward", model), len(args))
    shapes = dynamic_shapes and (tuple(_dims(dynamic_shapes, parameters, p) for p, _ in named),)
    with _explained(name):
        program = torch.export.export(flat, tensors, dynamic_shapes=shapes, strict=False)
    names = [_name_at(path, parameters) for path, _ in named]
    leaves, shape = returned[-1]
    others, layers = list(program.constants.values()), list(flat.modules())

    def state() -> list[Any]:
        own = (x for m in layers for x in (*m._parameters.values(), *m._buffers.values()))
        stored = (x for x in (*own, *others) if torch.is_tensor(x) and not x.is_inference())
        return [*(m.training for m in layers), *((x.data_ptr(), x._version) for x in stored)]

    rebuild = functools.partial(_with_tensors, leaves, shape)
    return Captured(convert(program, name, names, may_write), rebuild, state)


def _keys(path: Sequence[Any]) -> list[Any]:
    return [dataclasses.astuple(entry)[0] for entry in path]


def _name_at(path: Sequence[Any], parameters: Sequence[str]) -> str:
    is_keyword, first, *others = _keys(path)
    return "_".join(map(str, [first if is_keyword else parameters[first], *others]))


def _dims(dynamic_shapes: Any, parameters: Sequence[str], path: Sequence[Any]) -> Any:
    """What `dynamic_shapes`, in either of `torch.export`'s forms, says of one tensor."""
    is_keyword, first, *others = _keys(path)
    if isinstance(dynamic_shapes, dict):
        found = dynamic_shapes.get(first if is_keyword else parameters[first])
    else:
        found = None if is_keyword else dynamic_shapes[first]
    for key in others:
        found = found and found[key]
    return found


@contextlib.contextmanager
def _explained(name: str) -> Iterator[None]:
    """PyTorch's own report runs to pages, and is partly printed."""
    level = logging.root.manager.disable
    try:
        logging.disable(max(level, logging.WARNING))
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    except Exception as problem:
        cause = str(problem).strip().partition("\n\n")[0]
        if "DataDependent" in type(problem).__name__:
            cause = "Python needs a tensor's numbers here, as an `if` does; use torch.where"
        raise Error(f"PyTorch could not trace {name}: {cause}", users_line(problem)) from problem
    finally:
        logging.disable(level)


def convert(
    program: torch.export.ExportedProgram,
    name: str,
    names: Sequence[str] = (),
    may_write: bool = True,
) -> Module:
    with _explained(name):
        program = program.run_decompositions(decompositions())
    signature, nodes = program.graph_signature, {node.name: node for node in program.graph.nodes}
    stored = {**program.constants, **program.state_dict}
    weights = {
        spec.arg.name: (_without_root(spec.target), stored[spec.target])
        for spec in signature.input_specs
        if spec.target in stored
    }
    given = [nodes[s.arg.name] for s in signature.input_specs if s.kind == InputKind.USER_INPUT]
    inputs = [
        node for node in given if isinstance(node.meta.get("val"), torch.Tensor | torch.SymInt)
    ]
    for node, own_name in zip(inputs, names, strict=False):
        node.meta["name"] = own_name
    results = [s.arg.name for s in signature.output_specs if s.kind == OutputKind.USER_OUTPUT]
    outputs = [nodes[each] for each in results if each in nodes]
    converter = Converter(program.graph_module, name, weights)
    module = converter.module(inputs, outputs, program.range_constraints)
    changed = {s.target for s in signature.output_specs if s.kind != OutputKind.USER_OUTPUT}
    for spec in signature.input_specs:
        read = converter.known.get(nodes[spec.arg.name])
        is_state = spec.target and read and read.value.uses
        if (spec.target or spec.arg.name) in changed and (is_state or not may_write):
            what = _without_root(spec.target or nodes[spec.arg.name].meta.get("name"))
            raise Error(
                f"{name} updates `{what}` each time that it is called, and a module has no state; "
                "pass that as an input and return its new value, or call `model.eval()`",
                module.location,
            )
    return module


def _without_root(target: str | None) -> str:
    return str(target).removeprefix("model.").removeprefix("uses.")

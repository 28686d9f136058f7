"""Going through a graph of ATen ops, and converting each."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.fx import Node

from workbench import build
from workbench.dialects import cf
from workbench.frontend.modules import module_around
from workbench.frontend.pytorch.places import location_of
from workbench.frontend.pytorch.sizes import (
    INDICES,
    Size,
    Unsupported,
    index_of,
    is_formula,
    size_of,
)
from workbench.frontend.pytorch.table import (
    NO_EFFECT_ON_VALUES,
    conversion_for,
    element_of,
    name_of,
)
from workbench.frontend.pytorch.tensors import Spec, Tensor, constant, full
from workbench.ir import I64, INDEX, Array, Block, Builder, Error, Location, Module, counted
from workbench.syntax.weights import as_weights

_SYMBOLIC = torch.SymInt, torch.SymBool, torch.SymFloat
_NO_CONVERSION = {
    **dict.fromkeys(
        ("nonzero", "masked_select", "_unique2", "unique_dim", "unique_consecutive", "bincount"),
        "the size of its result depends on the data; use torch.where",
    ),
    **dict.fromkeys(
        ("rand", "randn", "randint", "randperm", "rand_like", "randn_like", "bernoulli", "normal"),
        "it draws random numbers; draw them outside, and pass them as an input",
    ),
    "_local_scalar_dense": "`.item()` needs a number while the model is traced; keep it a tensor",
}


class Refused(Exception):
    """Stands for a result that could not be converted. What uses it is not reported again."""


def to_array(tensor: torch.Tensor) -> Array:
    """It shares the tensor's memory, if that is the processor's."""
    tensor = tensor.detach().cpu().resolve_conj().resolve_neg()
    dtype = element_of(tensor.dtype).dtype
    if dtype.kind == "V" or "float8" in dtype.name:  # PyTorch cannot give these to NumPy.
        return tensor.view(getattr(torch, f"int{8 * dtype.itemsize}")).numpy().view(dtype)
    return tensor.numpy()


def to_tensor(array: Array) -> torch.Tensor:
    if array.dtype.kind == "V" or "float8" in array.dtype.name:
        return torch.from_numpy(array.view(f"i{array.itemsize}")).view(
            getattr(torch, array.dtype.name)
        )
    return torch.from_numpy(array)


def _spec(example: Any) -> Spec:
    if not isinstance(example, torch.Tensor):
        return Spec((), I64)
    if example.layout != torch.strided:
        raise Unsupported("a tensor is sparse")
    return Spec(tuple(map(size_of, example.shape)), element_of(example.dtype))


class Converter:
    """Makes a module of a graph. Its inputs are the placeholders that are not `weights`."""

    def __init__(
        self, graph: torch.fx.GraphModule, name: str, weights: Mapping[str, tuple[str, Any]]
    ) -> None:
        """`weights` has a name and a tensor for some placeholders."""
        self.graph, self.weights, self.place = graph, weights, Location(f"<torch {name}>")
        self.known: dict[Node, Any] = {}
        self.problems: dict[tuple[str, str, int], Location] = {}

    def module(
        self, inputs: Sequence[Node], outputs: Sequence[Node], ranges: Mapping[Size, Any]
    ) -> Module:
        try:
            body = Block([_spec(node.meta["val"]).type for node in inputs])
        except Unsupported as problem:
            raise Error(f"an input cannot be converted: {problem}", self.place) from None
        token = INDICES.set({})
        try:
            with Builder(body) as self.b:
                self.b.location = self.place
                self._take_inputs(inputs, body)
                self._assert_ranges(ranges)
                for node in self.graph.graph.nodes:
                    self._visit(node)
                self._refuse_if_needed()
                self.b.location = self.place
                self.b.create("func.return", [self._result(node).value for node in outputs])
        finally:
            INDICES.reset(token)
        return module_around(body, self.place.file.strip("<>"))

    def _take_inputs(self, inputs: Sequence[Node], body: Block) -> None:
        """A symbol is the size of the first input that has it, or else an input itself."""
        indices, numbers = INDICES.get(), {}
        for node, value in zip(inputs, body.arguments, strict=True):
            example, value.name = node.meta["val"], node.meta.get("name", node.name)
            if not isinstance(example, torch.Tensor):
                numbers[size_of(example)], self.known[node] = value, size_of(example)
                continue
            spec = _spec(example)
            self.known[node] = Tensor(spec.sizes, spec.element, value, example)
            for axis, size in enumerate(spec.sizes):
                if is_formula(size) and size not in indices:
                    indices[size] = build.size_of(value, axis)
                elif is_formula(size):
                    self._require("eq", indices[size], build.size_of(value, axis), _SAME_SIZES)
        for size, value in numbers.items():
            if is_formula(size) and size not in indices:
                indices[size] = build.element_of(value).to(INDEX)

    def _assert_ranges(self, ranges: Mapping[Size, Any]) -> None:
        """PyTorch traces for sizes from 2 on, and takes the graph to hold for 0 and 1 as well."""
        for size, limits in ranges.items():
            if size in INDICES.get() and limits.lower > 2:
                self._require(
                    "sge", index_of(size), int(limits.lower), _OUT_OF_RANGE.format("least")
                )
            if size in INDICES.get() and limits.upper < 2**62:
                self._require(
                    "sle", index_of(size), int(limits.upper), _OUT_OF_RANGE.format("most")
                )

    def _require(self, predicate: str, x: Any, y: Any, message: str) -> None:
        holds = self.b.value("arith.cmpi", build.index(x), build.index(y), predicate=predicate)
        cf.Assert.make(holds, msg=message, shows_numbers=True)

    def _visit(self, node: Node) -> None:
        if node.op != "call_function":
            return
        self.b.location = place = location_of(node)
        try:
            self.known[node] = self._convert(node)
        except Refused:
            if conversion_for(node.target) or _is_plumbing(node):
                return
            self._note(node, _why_no_conversion(node), place)
        except Unsupported as problem:
            self._note(node, str(problem), place)

    def _note(self, node: Node, cause: str, place: Location) -> None:
        what = f"{name_of(node.target)}: {cause}"
        self.problems.setdefault((what, place.file, place.line), place)

    def _convert(self, node: Node) -> Any:
        example, convert = node.meta.get("val"), conversion_for(node.target)
        if node.target is operator.getitem:
            results, position = self._value(node.args[0]), node.args[1]
            if not isinstance(position, int) or position >= len(results):
                raise Unsupported("this result of the op is not converted")
            return results[position]
        if _is_plumbing(node):
            return size_of(example)
        if convert is None:
            raise Unsupported(_why_no_conversion(node))
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), self._value)
        options = {key: x for key, x in kwargs.items() if key not in NO_EFFECT_ON_VALUES}
        several = isinstance(example, list | tuple)
        examples = list(example) if several else [example]
        try:
            given = convert(_spec(examples[0]), *args, **options)
        except (TypeError, Error) as problem:
            cause = problem.cause if isinstance(problem, Error) else problem
            raise Unsupported(f"it is not converted with these arguments ({cause})") from problem
        pairs = zip(given if several else [given], examples, strict=False)
        results = [None if each is None else _fitted(x, each) for x, each in pairs]
        return results if several else results[0]

    def _value(self, node: Node) -> Any:
        """Weights become constants where they are first used, and so belong to that layer."""
        if node not in self.known and (node.name in self.weights or node.op == "get_attr"):
            target = str(node.target)
            name, tensor = self.weights.get(node.name) or (target, getattr(self.graph, target))
            if not isinstance(tensor, torch.Tensor) or tensor.is_meta:
                raise Unsupported(f"{name} is not a tensor with numbers")
            weights = constant(as_weights(to_array(tensor), name))
            weights.value.name = weights.value.name or name.replace(".", "_")
            self.known[node] = _fitted(weights, node.meta.get("val", tensor))
        if node not in self.known:
            raise Refused
        return self.known[node]

    def _result(self, node: Node) -> Tensor:
        result = self._value(node)
        return result if isinstance(result, Tensor) else full((), result, I64)

    def _refuse_if_needed(self) -> None:
        if self.problems:
            lines = (
                f"  {place}: {what}" + f"\n      {place.source_line.strip()}" * bool(place.line)
                for (what, *_), place in self.problems.items()
            )
            heading = f"{counted(len(self.problems), 'op')} of this model cannot be converted:"
            raise Error("\n".join([heading, *lines]), self.place)


_SAME_SIZES = "the model was traced with two sizes equal, but they are %d and %d"
_OUT_OF_RANGE = "a dynamic size is %d, but the model was traced for at {} %d"


def _is_plumbing(node: Node) -> bool:
    """Whether it only works out sizes, which each node's example has already, or checks them."""
    name = name_of(node.target)
    if name.startswith(("aten._assert_scalar", "aten._assert_tensor_metadata", "aten.sym_constr")):
        return True
    is_number = isinstance(node.meta.get("val"), (*_SYMBOLIC, int))
    return node.target is operator.getitem or (is_number and "_local_scalar_dense" not in name)


def _why_no_conversion(node: Node) -> str:
    name = name_of(node.target).removeprefix("aten.").partition(".")[0]
    return _NO_CONVERSION.get(name, "there is no conversion for it")


def _fitted(result: Tensor, example: torch.Tensor) -> Tensor:
    spec = _spec(example)
    value = result.to(spec.element).reshape(spec.sizes).value
    return Tensor(spec.sizes, spec.element, build.cast(value, spec.type), example)

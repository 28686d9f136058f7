"""`wb.jit`: a function that is compiled when it is first called with new shapes."""

import functools
import sys
import traceback
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from workbench.backend import Kernel, compile
from workbench.frontend.from_jax import from_jax
from workbench.frontend.tracing.places import package_of
from workbench.frontend.tracing.recorder import traced_with_result
from workbench.frontend.trees import Tree, flatten
from workbench.interpreter.arguments import unpack_results
from workbench.ir import Error, Module
from workbench.rewrite import Lowering, Pipeline, lower
from workbench.rewrite.pipelines import passes_of

Flat = Callable[..., Any]
"""The user's function, taking just the inputs of the module, one after another."""


class Imported(NamedTuple):
    module: Module
    rebuild: Callable[..., Any]  # From the module's results and inputs to the function's results.
    to_array: Callable[[Any], Any] = np.asarray
    is_stale: Callable[[], bool] = lambda: False


class Compiled(NamedTuple):
    imported: Imported
    lowering: Lowering
    kernel: Kernel


class Jitted:
    """Made by `wb.jit`."""

    def __init__(self, function: Callable[..., Any], pipeline: Pipeline) -> None:
        if not callable(function):
            raise Error(f"wb.jit needs a function, but got {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self._function, self._passes = function, passes_of(pipeline)
        self._compiled: dict[Hashable, Compiled] = {}
        self._latest: Compiled | None = None
        self._takes_floats = True  # As inputs, so that a new learning rate needs no new kernel.
        self.inputs: tuple[Any, ...] = ()

    @property
    def lowering(self) -> Lowering:
        """That of the latest call."""
        return self._called().lowering

    @property
    def kernel(self) -> Kernel:
        return self._called().kernel

    def _called(self) -> Compiled:
        if self._latest is None:
            raise Error("this function has not been called yet, so nothing has been compiled")
        return self._latest

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        leaves, tree = flatten((args, kwargs))
        try:
            compiled, inputs = self._compiled_for(leaves, tree)
        except Error:
            if not self._takes_floats or not any(type(x) is float for x in leaves):
                raise
            self._takes_floats = False  # The function may need its number.
            compiled, inputs = self._compiled_for(leaves, tree)
        arrays = tuple(map(compiled.imported.to_array, inputs))
        self._latest, self.inputs = compiled, arrays
        return compiled.imported.rebuild(unpack_results(compiled.kernel(*arrays)), inputs)

    def _compiled_for(self, leaves: Sequence[Any], tree: Tree) -> tuple[Compiled, list[Any]]:
        library = _library_of(self._function, leaves)
        with_floats = self._takes_floats and library != "torch"
        varies = [_is_array(x) or (with_floats and type(x) is float) for x in leaves]
        inputs = [x for x, is_input in zip(leaves, varies, strict=True) if is_input]
        key = library, tree, *map(_looks, leaves, varies)
        compiled = self._compiled.get(key)
        if compiled is None or compiled.imported.is_stale():
            fixed = [None if is_input else x for x, is_input in zip(leaves, varies, strict=True)]

            def arguments(*given: Any) -> Any:
                unused = iter(given)
                return tree.build(
                    next(unused) if v else x for x, v in zip(fixed, varies, strict=True)
                )

            imported = _IMPORTERS[library](self._function, arguments, inputs)
            lowering = lower(imported.module, self._passes)
            compiled = self._compiled[key] = Compiled(imported, lowering, compile(lowering.final))
        return compiled, inputs

    def __repr__(self) -> str:
        return f"<jitted {getattr(self, '__name__', type(self._function).__name__)}>"


def _is_array(x: Any) -> bool:
    return hasattr(x, "shape") and hasattr(x, "dtype") and not isinstance(x, type)


def _looks(leaf: Any, is_input: bool) -> Any:
    """All that the compiled code depends on."""
    if is_input:
        is_in_order = not isinstance(leaf, np.ndarray) or leaf.flags.c_contiguous
        form = (leaf.shape, leaf.dtype) if _is_array(leaf) else None
        return type(leaf), form, is_in_order or leaf.strides
    try:
        hash(leaf)
    except TypeError:
        raise Error(
            "an argument must be an array, a dict, list or tuple of those, or a fixed value that "
            f"can be hashed, and a {type(leaf).__name__} is none of them"
        ) from None
    return type(leaf), repr(leaf) if type(leaf) is float else leaf  # -0.0 is not 0.0.


def _library_of(function: Any, leaves: Sequence[Any]) -> str:
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    if torch and (isinstance(function, torch.nn.Module) or any(map(torch.is_tensor, leaves))):
        return "torch"
    return "jax" if jax and any(isinstance(x, jax.Array) for x in leaves) else "numpy"


def _applied(function: Callable[..., Any], arguments: Flat) -> Flat:
    def flat(*inputs: Any) -> Any:
        args, kwargs = arguments(*inputs)
        return function(*args, **kwargs)

    flat.__name__ = getattr(function, "__name__", "function")
    return flat


def _from_numpy(function: Callable[..., Any], arguments: Flat, inputs: Sequence[Any]) -> Imported:
    try:
        module, rebuild = traced_with_result(function, arguments, inputs)
    except Error as problem:
        steps = traceback.walk_tb(getattr(problem.__cause__, "__traceback__", None))
        if not any(package_of(frame) == "jax" for frame, _ in steps):
            raise
        return _from_jax(function, arguments, inputs)  # A JAX function, given NumPy's arrays.
    return Imported(module, rebuild)


def _from_jax(function: Callable[..., Any], arguments: Flat, inputs: Sequence[Any]) -> Imported:
    import jax

    flat, shapes = _applied(function, arguments), []

    @functools.wraps(flat)
    def noting_its_shape(*given: Any) -> Any:
        leaves, shape = jax.tree.flatten(flat(*given))
        shapes.append((shape, [_key_kind(jax, x) for x in leaves]))
        return leaves

    module = from_jax(noting_its_shape, *inputs, keep_unused=True)
    shape, kinds = shapes[-1]

    def rebuild(results: Sequence[Any], _: object) -> Any:
        pairs = zip(results, kinds, strict=True)
        wrap = jax.random.wrap_key_data
        return shape.unflatten(wrap(x, impl=k) if k else jax.numpy.asarray(x) for x, k in pairs)

    def to_array(x: Any) -> Any:
        array = np.asarray(jax.random.key_data(x) if _key_kind(jax, x) else x)
        return array.astype(jax.dtypes.canonicalize_dtype(array.dtype), copy=False)

    return Imported(module, rebuild, to_array)


def _key_kind(jax: Any, x: Any) -> Any:
    """The generator, if `x` is a `jax.random.key`. A module takes and gives its bits."""
    is_key = _is_array(x) and jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key)
    return jax.random.key_impl(x) if is_key else None


def _from_torch(function: Callable[..., Any], arguments: Flat, inputs: Sequence[Any]) -> Imported:
    import torch

    from workbench.frontend.pytorch.capture import capture
    from workbench.frontend.pytorch.graphs import to_array, to_tensor

    if other := next((type(x) for x in inputs if not torch.is_tensor(x)), None):
        raise Error(f"a PyTorch function needs tensors, but got a {other.__name__}")
    args, kwargs = arguments(*inputs)
    module, rebuild, state = capture(function, args, kwargs, may_write=False)
    then = state()
    return Imported(
        module,
        lambda results, _: rebuild(list(map(to_tensor, results))),
        to_array,
        lambda: state() != then,
    )


_IMPORTERS = {"numpy": _from_numpy, "jax": _from_jax, "torch": _from_torch}

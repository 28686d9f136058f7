"""Programs from JAX."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import workbench.dialects  # noqa: F401
from workbench.ir import Error, Module
from workbench.syntax import parse


def from_jax(function: Callable[..., Any], *arrays: Any, keep_unused: bool = False) -> Module:
    """The StableHLO that JAX gives for `function` on arrays of these shapes and types.

    As in JAX, 64-bit types need `jax_enable_x64`, and an argument that is never used is dropped,
    unless `keep_unused` is set.
    """
    try:
        import jax
    except ImportError:
        raise Error("wb.from_jax needs JAX; install it with `pip install jax`") from None
    name = getattr(function, "__name__", "function").strip("<>")
    with _constants_in_the_text(jax.config):
        try:
            traced = jax.jit(function, keep_unused=keep_unused).trace(*arrays)
            text = traced.lower().as_text()
        except Exception as problem:
            raise Error(f"JAX could not trace {name}: {problem}") from problem
        if "custom_call @lapack_" in text:
            # For a platform that it has never heard of, JAX spells most linear algebra out instead.
            with contextlib.suppress(NotImplementedError):
                text = traced.lower(lowering_platforms=("workbench",)).as_text()
    return parse(text, f"<jax {name}>")


@contextlib.contextmanager
def _constants_in_the_text(config: Any) -> Iterator[None]:
    """Otherwise a newer JAX makes an extra argument of each large array that a function uses."""
    option = "jax_embedded_constants_max_bytes"
    with contextlib.ExitStack() as afterwards:
        if option in config.values:
            afterwards.callback(config.update, option, config.values[option])
            config.update(option, sys.maxsize)
        yield

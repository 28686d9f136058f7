"""The table that says how each ATen op becomes StableHLO."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

from workbench.frontend.pytorch.sizes import Unsupported
from workbench.ir import SCALARS, ScalarType, scalar_type_of

Conversion = TypeVar("Conversion", bound=Callable[..., Any])

CONVERSIONS: dict[str, Callable[..., Any]] = {}
"""By the op's name, such as "max.dim"; a name with no dot stands for all that op's overloads.

A conversion gets the `Spec` of the op's first result, and then the op's own arguments. What it
returns is reshaped and rounded to what PyTorch says the op gives.
"""

NO_EFFECT_ON_VALUES = ("device", "layout", "memory_format", "non_blocking", "pin_memory", "dtype")
"""Keywords that conversions do not get. The `dtype` is that of the result."""

# Some of PyTorch's decompositions use `prims` ops. These mean what the ATen ops of that name do.
# `prims.div` and its kin are left out: given a dynamic size, they record that of the example.
_PRIMITIVES = "abs amax amin neg pow reciprocal rsqrt signbit sqrt sum"

_ELEMENTS = {  # PyTorch's names are NumPy's.
    element.dtype.name: element
    for element in map(scalar_type_of, (x.dtype for x in SCALARS.values() if x.kind != "none"))
    if element
}


def converts(*names: str) -> Callable[[Conversion], Conversion]:
    def register(conversion: Conversion) -> Conversion:
        CONVERSIONS.update(dict.fromkeys(names, conversion))
        return conversion

    return register


def name_of(target: Any) -> str:
    return str(target if isinstance(target, torch._ops.OperatorBase) else target.__name__)


def conversion_for(target: Any) -> Callable[..., Any] | None:
    name = name_of(target).removeprefix("aten.")
    if (short := name.removeprefix("prims.").partition(".")[0]) in _PRIMITIVES.split():
        name = f"{short}.default" if name.startswith("prims.") else name
    return CONVERSIONS.get(name) or CONVERSIONS.get(name.rpartition(".")[0])


def element_of(dtype: torch.dtype) -> ScalarType:
    name = str(dtype).removeprefix("torch.")
    if name not in _ELEMENTS:
        raise Unsupported(f"StableHLO has no elements like {dtype}")
    return _ELEMENTS[name]

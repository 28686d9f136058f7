"""Inputs for a program that was given none."""

from __future__ import annotations

import math

import numpy as np

from workbench.dialects.func import Function
from workbench.ir import DYNAMIC, INDEX, Array, Error, Type, VectorType

DYNAMIC_SIZE = 67  # Odd, and longer than any vector that a pass chooses, so that masks are at work.
VSCALE = 2
MAX_ELEMENTS = 2**28


def seeded_inputs(function: Function, seed: int = 0, vscale: int | None = None) -> list[Array]:
    """The same random arrays every time: normal floats, small integers and fair booleans."""
    rng = np.random.default_rng(seed)
    arrays = []
    for type in function.function_type.inputs:
        shape = [DYNAMIC_SIZE if size == DYNAMIC else size for size in type.shape]
        if isinstance(type, VectorType):
            shape = list(type.shape_at(vscale or VSCALE))
        if type.element.kind == "none" or math.prod(shape) > MAX_ELEMENTS:
            raise Error(f"cannot make up an input of {type}; pass one", function.location)
        arrays.append(np.asarray(_random(rng, type, shape)).astype(type.dtype))
    return arrays


def _random(rng: np.random.Generator, type: Type, shape: list[int]) -> Array:
    match type.element.kind:
        case "bool":
            return rng.integers(0, 2, shape)
        case "int":
            return rng.integers(-9, 10, shape)
        case "uint" | "index":
            return rng.integers(0, 3 if type == INDEX else 10, shape)
        case "complex":
            return rng.standard_normal(shape) + 1j * rng.standard_normal(shape)
    return rng.standard_normal(shape)

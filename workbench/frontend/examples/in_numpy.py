"""What each example computes, in NumPy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.ir import Array


def max_pool(x: Array) -> Array:
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), axis=(1, 2))
    return windows[:, ::2, ::2].max(axis=(-2, -1))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sum_two_axes": lambda x: x.sum(axis=(0, 2)),
    "row_sum": lambda x: x.sum(axis=1),
    "column_sum": lambda x: x.sum(axis=0),
    "any_size_sum": lambda x: x.sum(axis=(1, 2)),
    "argmax": lambda x: x.argmax(axis=0).astype(np.int32),
    "max_pool": max_pool,
    "multi_reduction": lambda v, acc: acc + v.sum(axis=(0, 2)),
    "masked_max": lambda v, acc, n: np.maximum(acc, v[:, :n].max(axis=1, initial=-np.inf)),
}

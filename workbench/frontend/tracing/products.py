"""NumPy's sums of products. All but the convolutions become `dot_general`."""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from workbench.dialects.stablehlo.convolution_layout import Layout
from workbench.dialects.stablehlo.dots import DotDimensions
from workbench.frontend.tracing.shapes import diagonal_view
from workbench.frontend.tracing.traced import Traced, as_traced, common_dtype, emit
from workbench.frontend.tracing.translations import translates
from workbench.ir import Error

Labelled = tuple[Any, list[Hashable]]
"""A traced array, and a label for each of its axes, as in `einsum`."""


def _promoted(*arrays: Any) -> list[Any]:
    traced = list(map(as_traced, arrays))
    return [x.astype(common_dtype(*traced)) for x in traced]


@translates(np.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> Traced:
    a, b = _promoted(a, b)
    left, right = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    summed = normalize_axis_tuple(left, a.ndim), normalize_axis_tuple(right, b.ndim)
    if [a.shape[axis] for axis in summed[0]] != [b.shape[axis] for axis in summed[1]]:
        raise ValueError(f"the shapes {a.shape} and {b.shape} differ on the axes that are summed")
    return emit("dot_general", a, b, dot_dimension_numbers=DotDimensions((), (), *summed))


@translates(np.dot)
def dot(a: Any, b: Any) -> Traced:
    a, b = _promoted(a, b)
    return tensordot(a, b, (-1, max(b.ndim - 2, 0))) if a.ndim and b.ndim else a * b


@translates(np.inner)
def inner(a: Any, b: Any) -> Traced:
    a, b = _promoted(a, b)
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


translates(np.outer)(lambda a, b: np.ravel(a)[:, None] * np.ravel(b))
translates(np.vdot)(lambda a, b: dot(np.conj(np.ravel(a)), np.ravel(b)))


@translates((np.matmul, "__call__"))
def matmul(a: Any, b: Any) -> Traced:
    a, b = _promoted(a, b)
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[max(b.ndim - 2, 0)]:
        raise ValueError(f"cannot multiply the shapes {a.shape} and {b.shape}")
    if a.ndim == 1 or b.ndim <= 2:
        return dot(a, b)
    return einsum("...ij,...jk->...ik", a, b)


@translates(np.einsum)
def einsum(subscripts: Any, *operands: Any, optimize: Any = False) -> Traced:
    """One `dot_general` for each operand after the first, from left to right."""
    arrays = _promoted(*operands)
    inputs, output = _labels(subscripts, [x.ndim for x in arrays])
    if len(operands) == 1 and output and set(inputs[0]) == set(output):
        array, labels = _without_repeats(operands[0], inputs[0])  # With no sum, NumPy gives a view.
        return array.transpose([labels.index(label) for label in output])
    pending = list(map(_without_repeats, arrays, inputs))
    result = pending.pop(0)
    while pending:
        other = pending.pop(0)
        result = _contract(result, other, {*output, *(a for _, labels in pending for a in labels)})
    array, labels = _summed(result, set(output))
    return as_traced(array.transpose([labels.index(label) for label in output]))


def _labels(subscripts: Any, ranks: Sequence[int]) -> tuple[list[list[Hashable]], list[Hashable]]:
    """The axes that `...` stands for get the labels -1, -2 and so on, from the right."""
    if not isinstance(subscripts, str):
        raise Error("wb.trace needs the subscripts of np.einsum as a string")
    # For NumPy's message, if they are malformed.
    np.einsum(subscripts, *(np.zeros((1,) * rank) for rank in ranks))
    left, arrow, right = subscripts.replace(" ", "").partition("->")

    def expanded(term: str, count: int) -> list[Hashable]:
        words = re.findall(r"\.\.\.|\w", term)
        return [
            label for word in words for label in (range(-count, 0) if word == "..." else [word])
        ]

    terms = left.split(",")
    counts = [rank - len(term.replace("...", "")) for term, rank in zip(terms, ranks, strict=True)]
    if not arrow:
        right = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    return list(map(expanded, terms, counts)), expanded(right, max(counts))


def _without_repeats(array: Any, labels: list[Hashable]) -> Labelled:
    for label in dict.fromkeys(labels):
        while len(axes := [axis for axis, each in enumerate(labels) if each == label][:2]) == 2:
            if array.shape[axes[0]] != array.shape[axes[1]]:
                raise ValueError(f"the axes named {label} differ in size in {array.shape}")
            array = diagonal_view(array, 0, axes[0], axes[1], writable=True)
            labels = [each for axis, each in enumerate(labels) if axis not in axes] + [label]
    return array, labels


def _summed(operand: Labelled, needed: set[Hashable]) -> Labelled:
    array, labels = operand
    axes = tuple(axis for axis, label in enumerate(labels) if label not in needed)
    return array.sum(axes, array.dtype) if axes else array, [a for a in labels if a in needed]


def _unstretched(operand: Labelled, other: Labelled) -> Labelled:
    """An axis of size 1 that would be broadcast is dropped: the other operand has it alone."""
    (array, labels), sizes = operand, dict(zip(other[1], other[0].shape, strict=True))
    kept = [a for a, n in enumerate(array.shape) if n != 1 or sizes.get(labels[a], 1) == 1]
    return array.reshape([array.shape[axis] for axis in kept]), [labels[axis] for axis in kept]


def _contract(first: Labelled, second: Labelled, needed: set[Hashable]) -> Labelled:
    first, second = _unstretched(first, second), _unstretched(second, first)
    x, left = _summed(first, needed | {*second[1]})
    y, right = _summed(second, needed | {*first[1]})
    shared = [label for label in left if label in right]
    if [x.shape[left.index(a)] for a in shared] != [y.shape[right.index(a)] for a in shared]:
        raise ValueError(f"the shapes {x.shape} and {y.shape} differ on an axis that they share")
    batch, summed = [a for a in shared if a in needed], [a for a in shared if a not in needed]
    dims = (tuple(map(side.index, group)) for group in (batch, summed) for side in (left, right))
    result = emit("dot_general", x, y, dot_dimension_numbers=DotDimensions(*dims))
    return result, batch + [label for label in left + right if label not in shared]


@translates(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full") -> Traced:
    a, v = sorted(_promoted(a, v), key=lambda x: -x.size)
    if a.ndim != 1 or v.ndim != 1 or v.size == 0:
        raise ValueError(
            f"it needs two vectors with elements, not the shapes {a.shape} and {v.shape}"
        )
    reach = v.size - 1
    paddings = {"full": (reach, reach), "same": (v.size // 2, reach // 2), "valid": (0, 0)}
    if mode not in paddings:
        raise ValueError(f"the mode must be full, same or valid, not {mode!r}")
    return emit(
        "convolution",
        a.reshape(1, -1, 1),
        v.reshape(-1, 1, 1),
        dimension_numbers=Layout.canonical(3),
        padding=[paddings[mode]],
        window_reversal=[True],
        feature_group_count=1,
        batch_group_count=1,
    ).reshape(-1)


@translates(np.correlate)
def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    a, v = _promoted(a, v)
    if v.size > a.size:  # NumPy swaps them, which matters for where "same" cuts.
        return np.conj(correlate(v, a, mode))[::-1]
    return convolve(a, np.conj(v)[::-1], mode)

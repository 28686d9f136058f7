"""Random convolutions and dots as MLIR text, and what XLA makes of that same text."""

import re

import numpy as np
from hypothesis import strategies as st

from tests.stages import random_array
from tests.tools import jax
from workbench.ir import scalar_type_of


def xla(text, *inputs):
    """Hand the text to XLA, with no JAX tracing in between."""
    module = jax()
    device = module.devices("cpu")[0]
    executable = device.client.compile_and_load(text, [device])
    results = executable.execute([module.device_put(x, device) for x in inputs])
    return tuple(map(np.asarray, results))


def tensor(shape, dtype):
    sizes = "".join("?x" if size is None else f"{size}x" for size in shape)
    return f"tensor<{sizes}{scalar_type_of(np.dtype(dtype))}>"


def program(op, argument_types, result_type):
    """A function of one op. `op` names its operands %arg0, %arg1 and so on."""
    arguments = ", ".join(f"%arg{i}: {type}" for i, type in enumerate(argument_types))
    return f"""
    func.func @main({arguments}) -> {result_type} {{
      %0 = {op} : ({", ".join(argument_types)}) -> {result_type}
      return %0 : {result_type}
    }}"""


class Case:
    def __init__(self, op, shapes, result_shape, dtype, result_dtype=None):
        self.op, self.shapes, self.result_shape = op, shapes, result_shape
        self.dtype, self.result_dtype = dtype, result_dtype or dtype
        self.inputs = [random_array(shape, dtype, seed) for seed, shape in enumerate(shapes)]

    def text(self, dynamic=False):
        def type(shape, dtype):
            return tensor([None] * len(shape) if dynamic else shape, dtype)

        arguments = [type(shape, self.dtype) for shape in self.shapes]
        return program(self.op, arguments, type(self.result_shape, self.result_dtype))

    def expected(self):
        """A sum of products starts from 0.0, so it is never -0.0. XLA leaves that start out."""
        results = xla(self.text(), *self.inputs)
        is_sum = re.search(r"stablehlo\.(dot|convolution)", self.text())
        return tuple(x + np.zeros_like(x) for x in results) if is_sum else results

    def __repr__(self):
        return self.text()


@st.composite
def convolutions(draw, dtypes=("float32",)):
    rank = draw(st.sampled_from([2, 1, 3]))
    kind = draw(st.sampled_from(["plain", "pointwise", "depthwise", "features", "batches"]))
    groups = 1 if kind in ("plain", "pointwise") else draw(st.integers(2, 3))
    feature_groups, batch_groups = (1, groups) if kind == "batches" else (groups, 1)
    seen = 1 if kind == "depthwise" else draw(st.integers(2, 3))
    batch, made = draw(st.integers(1, 2)), groups * draw(st.integers(1, 3))

    def per_axis(strategy):
        return draw(st.lists(strategy, min_size=rank, max_size=rank))

    widest = 1 if kind == "pointwise" else 3
    kernel, sizes = per_axis(st.integers(1, widest)), per_axis(st.integers(5, 7))
    strides = per_axis(st.integers(1, draw(st.sampled_from([widest, 2]))))
    lhs_dilation, rhs_dilation = per_axis(st.integers(1, 2)), per_axis(st.integers(1, 2))
    padding = per_axis(st.tuples(st.integers(-1, 2), st.integers(0, 2)).map(list))
    reversal = per_axis(st.integers(0, 1))
    positions = [
        max(0, ((n - 1) * spread + sum(pad) - (k - 1) * gap) // stride + 1)
        for n, k, stride, spread, gap, pad in zip(
            sizes, kernel, strides, lhs_dilation, rhs_dilation, padding, strict=True
        )
    ]
    spatial = [str(axis) for axis in range(rank)]
    layouts, shapes = [], []
    for labels, shape in (
        (["b", *spatial, "f"], [batch * batch_groups, *sizes, seen * feature_groups]),
        ([*spatial, "i", "o"], [*kernel, seen, made]),
        (["b", *spatial, "f"], [batch, *positions, made]),
    ):
        order = draw(st.permutations(range(rank + 2)))
        layouts.append(f"[{', '.join(labels[axis] for axis in order)}]")
        shapes.append([shape[axis] for axis in order])
    op = (
        f"stablehlo.convolution(%arg0, %arg1) dim_numbers = {layouts[0]}x{layouts[1]}->{layouts[2]}, "
        f"window = {{stride = {strides}, pad = {padding}, lhs_dilate = {lhs_dilation}, "
        f"rhs_dilate = {rhs_dilation}, reverse = {str([bool(r) for r in reversal]).lower()}}} "
        f"{{batch_group_count = {batch_groups} : i64, feature_group_count = {feature_groups} : i64}}"
    )
    return Case(op, shapes[:2], shapes[2], draw(st.sampled_from(dtypes)))


@st.composite
def dots(draw, dtypes=("float32",)):
    batch, summed, rows, columns = (
        draw(st.lists(st.sampled_from([2, 3, 2, 3, 1]), max_size=2)) for _ in range(4)
    )
    shapes, batch_axes, summed_axes, free_sizes = [], [], [], []
    for free in (rows, columns):
        sizes = batch + summed + free
        order = draw(st.just(list(range(len(sizes)))) | st.permutations(range(len(sizes))))
        places = [order.index(axis) for axis in range(len(sizes))]
        shapes.append([sizes[axis] for axis in order])
        batch_axes.append(places[: len(batch)])
        summed_axes.append(places[len(batch) : len(batch + summed)])
        free_sizes += [sizes[axis] for axis in order if axis >= len(batch + summed)]
    op = (
        f"stablehlo.dot_general %arg0, %arg1, batching_dims = {batch_axes[0]} x {batch_axes[1]}, "
        f"contracting_dims = {summed_axes[0]} x {summed_axes[1]}"
    )
    return Case(op, shapes, batch + free_sizes, draw(st.sampled_from(dtypes)))

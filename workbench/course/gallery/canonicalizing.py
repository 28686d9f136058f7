"""Wrong ways to bring a reduction into the shape of a row or column reduction."""

import math
from collections.abc import Sequence

from workbench import build
from workbench.course.gallery.bugs import exhibit, program, reduction
from workbench.course.gallery.older import __getattr__  # noqa: F401
from workbench.dialects.stablehlo.reductions import Reduce
from workbench.ir import Index, Value
from workbench.rewrite import Rewriter, pattern

_PLACE = "reshape_to_rank_2"


def reduce_matrix(
    rewriter: Rewriter, op: Reduce, inputs: Sequence[Value], sizes: Sequence[Index], axis: int
) -> None:
    """Replace `op` by the same reduction of one axis of `inputs`, as matrices of these sizes."""
    kept = build.sizes_of(op.inputs[0], kept_axes(op))
    flat = op.remake(inputs=[build.reshape(x, sizes) for x in inputs], dimensions=[axis])
    rewriter.replace_casting(op, [build.reshape(result, kept) for result in flat.results])


def kept_axes(op: Reduce) -> list[int]:
    return [axis for axis in range(len(op.input_shape)) if axis not in op.dimensions]


def count(op: Reduce, axes: Sequence[int]) -> int:
    """How many elements these axes have together. Their sizes must be static."""
    return math.prod(op.input_shape[axis] for axis in axes)


@pattern(Reduce)
def reshape_all_inputs(op: Reduce, rewriter: Rewriter) -> None:
    """Make a column reduction of a reduction over every axis, whatever its number of inputs."""
    if kept_axes(op) or not op.inputs[0].type.is_static:
        return rewriter.decline("it keeps an axis, or has a `?`")
    first = op.inputs[0].type
    flat = [build.reshape(x.to(first.element), [first.size, 1]) for x in op.inputs]
    typed = [x.to(init.type.element) for x, init in zip(flat, op.inits, strict=True)]
    reduce_matrix(rewriter, op, typed, [first.size, 1], 0)


exhibit(
    reshape_all_inputs,
    _PLACE,
    program(
        "%x: tensor<2x2xf32>, %ids: tensor<2x2xi32>",
        "tensor<f32>, tensor<i32>",
        "%low = stablehlo.constant dense<0xFF800000> : tensor<f32>",
        "%none = stablehlo.constant dense<-1> : tensor<i32>",
        "%r:2 = stablehlo.reduce(%x init: %low), (%ids init: %none) across dimensions = [0, 1]",
        "    : (tensor<2x2xf32>, tensor<2x2xi32>, tensor<f32>, tensor<i32>)",
        "    -> (tensor<f32>, tensor<i32>)",
        "  reducer(%a: tensor<f32>, %b: tensor<f32>) (%i: tensor<i32>, %j: tensor<i32>) {",
        "    %keep = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>",
        "    %value = stablehlo.select %keep, %a, %b : tensor<i1>, tensor<f32>",
        "    %id = stablehlo.select %keep, %i, %j : tensor<i1>, tensor<i32>",
        "    stablehlo.return %value, %id : tensor<f32>, tensor<i32>",
        "  }",
    ),
    "The wrong id is close to the right one. Which type has it been through?",
    "Every input takes the first one's element type, and an f32 holds only 24 bits of an i32.",
    ("x.to(first.element)", "x"),
    upstream=True,
)


@pattern(Reduce)
def reshape_to_rows(op: Reduce, rewriter: Rewriter) -> None:
    """Make a row reduction: a row for each result, and a column for each element of it."""
    if len(op.input_shape) < 3 or not op.inputs[0].type.is_static:
        return rewriter.decline("it has fewer than three axes, or a `?`")
    kept, reduced = kept_axes(op), sorted(op.dimensions)
    inputs = list(op.inputs)
    reduce_matrix(rewriter, op, inputs, [count(op, kept), count(op, reduced)], 1)


exhibit(
    reshape_to_rows,
    _PLACE,
    reduction("2x2x2", "2x2", [1], "add", "0.0"),
    "Which elements of the input end up in one row?",
    "A reshape moves no data, so it can merge only axes that are already last.",
    ("list(op.inputs)", "[build.transpose(x, kept + reduced) for x in op.inputs]"),
)


@pattern(Reduce)
def reshape_to_columns(op: Reduce, rewriter: Rewriter) -> None:
    """Make a column reduction of a reduction over the leading axes."""
    kept, reduced = kept_axes(op), sorted(op.dimensions)
    if len(reduced) < 2 or reduced != list(range(len(reduced))) or min(op.input_shape) < 0:
        return rewriter.decline("it does not reduce several leading axes of static sizes")
    reduce_matrix(rewriter, op, op.inputs, [count(op, kept), count(op, reduced)], 1)


exhibit(
    reshape_to_columns,
    _PLACE,
    reduction("2x2x3", "3", [0, 1], "add", "0.0"),
    "Read the docstring, and then the last line.",
    "The leading axes become the rows of the matrix, so it is axis 0 that must be reduced.",
    ("[count(op, kept), count(op, reduced)], 1", "[count(op, reduced), count(op, kept)], 0"),
)


@pattern(Reduce)
def transpose_then_reshape(op: Reduce, rewriter: Rewriter) -> None:
    """Move the reduced axes to the end, and make a row reduction."""
    if len(op.input_shape) < 3 or not op.inputs[0].type.is_static:
        return rewriter.decline("it has fewer than three axes, or a `?`")
    kept, reduced = kept_axes(op), list(op.dimensions)
    moved = [build.transpose(x, kept + reduced) for x in op.inputs]
    reduce_matrix(rewriter, op, moved, [count(op, kept), count(op, reduced)], 1)


exhibit(
    transpose_then_reshape,
    _PLACE,
    reduction("2x2x2", "2", [2, 0], "last_nonzero", "0.0"),
    "A sum would come out right. How is `dimensions` written in this program?",
    "`dimensions` is a set. However it is listed, elements are combined in row-major order.",
    ("list(op.dimensions)", "sorted(op.dimensions)"),
)


@pattern(Reduce)
def reshape_any_size(op: Reduce, rewriter: Rewriter) -> None:
    """Make a row reduction of a reduction over the trailing axes, with sizes found at run time."""
    kept, reduced = kept_axes(op), sorted(op.dimensions)
    if len(reduced) < 2 or kept != list(range(len(kept))):
        return rewriter.decline("it does not reduce several trailing axes")
    sizes = build.sizes_of(op.inputs[0])
    columns = math.prod(sizes[len(kept) :])
    rows = math.prod(sizes) // columns
    reduce_matrix(rewriter, op, op.inputs, [rows, columns], 1)


exhibit(
    reshape_any_size,
    _PLACE,
    reduction("?x?x?", "?", [1, 2], "add", "7.0"),
    "How many columns has the matrix, for this input?",
    "With no columns, dividing cannot tell how many rows there are. Multiply the kept sizes.",
    (
        "math.prod(sizes) // columns",
        "math.prod(sizes[: len(kept)])",
    ),
)


@pattern(Reduce)
def drop_unit_axes(op: Reduce, rewriter: Rewriter) -> None:
    """A reduction of axes of size 1 has nothing to combine: it is a reshape."""
    if len(op.inputs) > 1 or count(op, op.dimensions) != 1 or min(op.input_shape) < 0:
        return rewriter.decline("it has several inputs, or reduces an axis whose size is not 1")
    combiner = op.body.ops[0].name.removeprefix("stablehlo.")
    if len(op.body.ops) != 2:
        return rewriter.decline(f"its combiner is more than a {combiner}")
    result = build.reshape(op.inputs[0], op.type.shape)
    rewriter.replace(op, result)


exhibit(
    drop_unit_axes,
    _PLACE,
    reduction("3x1", "3", [1], "maximum", "0.0"),
    "A reduction of one element still has two operands.",
    "The initial value counts once, even when there is only one element to combine it with.",
    (
        "(op, result)",
        "(op, build.apply(combiner, build.broadcast(op.inits[0], op.type.shape, []), result))",
    ),
)

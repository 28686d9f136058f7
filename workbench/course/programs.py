"""Small programs for the judges, made from a few words and numbers, so that a case is one line."""

import ast
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.course.gallery import bugs
from workbench.ir import SCALARS, Module
from workbench.syntax import parse

Shape = Sequence[int | str]


def shaped(shape: Shape, element: str = "f32", kind: str = "tensor") -> str:
    return f"{kind}<{''.join(f'{size}x' for size in shape)}{element}>"


def function(arguments: str, results: str, *lines: str, returns: str = "%r") -> Module:
    return parse(function_text("main", arguments, results, lines, returns), "the exercise")


def function_text(
    name: str, arguments: str, results: str, lines: Sequence[str], returns: str = "%r"
) -> str:
    body = "".join(f"  {line}\n" for line in (*lines, f"return {returns} : {results}"))
    return f"func.func @{name}({arguments}) -> ({results}) {{\n{body}}}"


def literal(number: float, element: str) -> str:
    """A number as MLIR writes it. An infinity or a NaN is written as its bits."""
    type = SCALARS[element]
    if type.is_integer:
        return str(int(number))
    if math.isfinite(number):
        return repr(float(number))
    return f"0x{int(np.array(number, type.dtype).view(f'u{type.bits // 8}')):X}"


def formula(text: str, element: str = "f32", size: Shape = (4,), **shapes: Shape) -> Module:
    """StableHLO for nested calls, such as "add(negate(x), 0.0)". A comma gives more results.

    An argument has the shape `size` unless `shapes` says otherwise, and a number fills the shape of
    the operand beside it. The two ops that move data are `transpose(x, permutation)` and
    `broadcast(x, shape, dims)`. What is written twice is computed once, and used twice.
    """
    arguments: dict[str, Shape] = {}
    lines: list[str] = []
    made: dict[str, tuple[str, Shape]] = {}

    def emit(op: str, shape: Shape) -> tuple[str, Shape]:
        if op not in made:
            made[op] = f"%{len(lines)}", shape
            lines.append(f"{made[op][0]} = stablehlo.{op}")
        return made[op]

    def build(node: ast.expr, beside: Shape = ()) -> tuple[str, Shape]:
        if isinstance(node, ast.Name):
            return f"%{node.id}", arguments.setdefault(node.id, shapes.get(node.id, size))
        if not isinstance(node, ast.Call):
            number = ast.get_source_segment(text, node)
            return emit(f"constant dense<{number}> : {shaped(beside, element)}", beside)
        name, attribute = ast.unparse(node.func), ""
        if name in ("transpose", "broadcast"):
            operands = [build(node.args[0])]
            *given, dims = map(ast.literal_eval, node.args[1:])
            shape = given[0] if given else [operands[0][1][axis] for axis in dims]
            name, attribute = name.replace("broadcast", "broadcast_in_dim"), f", dims = {dims}"
        else:
            tensors = [x for x in node.args if isinstance(x, ast.Name | ast.Call)]
            shape = max((build(x)[1] for x in tensors), key=len)
            operands = [build(x, shape) for x in node.args]
        values = ", ".join(value for value, _ in operands)
        types = ", ".join(shaped(each, element) for _, each in operands)
        return emit(f"{name} {values}{attribute} : ({types}) -> {shaped(shape, element)}", shape)

    tree = ast.parse(text, mode="eval").body
    results = [build(node) for node in (tree.elts if isinstance(tree, ast.Tuple) else [tree])]
    last = f"%{len(lines) - 1}"
    lines[-1] = lines[-1].replace(last, "%r", 1)
    return function(
        ", ".join(f"%{name}: {shaped(each, element)}" for name, each in arguments.items()),
        ", ".join(shaped(shape, element) for _, shape in results),
        *lines,
        returns=", ".join("%r" if value == last else value for value, _ in results),
    )


def reduction(
    shape: Shape, axes: Sequence[int], op: str = "add", start: str = "0.0", element: str = "f32"
) -> Module:
    """For floats, `op` may be "last_nonzero", which is associative but not commutative."""
    kept = [size for axis, size in enumerate(shape) if axis not in axes]
    source, result = ("x".join(map(str, sizes)) for sizes in (shape, kept))
    text = bugs.reduction(source, result, list(axes), op, start)
    return parse(text.replace("f32", element), "the exercise")


def multi_reduction(
    shape: Shape, dims: Sequence[int], kind: str = "add", element: str = "f32", masked: bool = False
) -> Module:
    kept = [size for dim, size in enumerate(shape) if dim not in dims]
    source, mask = (shaped(shape, each, "vector") for each in (element, "i1"))
    result = shaped(kept, element, "vector") if kept else element
    op = f"vector.multi_reduction <{kind}>, %v, %acc {list(dims)} : {source} to {result}"
    if masked:
        line = f"%r = vector.mask %mask {{ {op} }} : {mask} -> {result}"
        return function(f"%v: {source}, %acc: {result}, %mask: {mask}", result, line)
    return function(f"%v: {source}, %acc: {result}", result, f"%r = {op}")


def convolution(
    image: Sequence[int], kernel: Sequence[int], stride: Any, pad: Any, element: str = "f32"
) -> Module:
    """In the regular layout. One number may stand for both strides, or for all four pads."""
    strides, pads = np.broadcast_to(stride, 2).tolist(), np.broadcast_to(pad, (2, 2)).tolist()
    sizes = [(image[1 + i] + sum(pads[i]) - kernel[i]) // strides[i] + 1 for i in (0, 1)]
    x, w, result = (
        shaped(each, element) for each in (image, kernel, [image[0], *sizes, kernel[3]])
    )
    return function(
        f"%x: {x}, %w: {w}",
        result,
        "%r = stablehlo.convolution(%x, %w)",
        "  dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],",
        f"  window = {{stride = {strides}, pad = {pads}}}",
        f"  {{batch_group_count = 1, feature_group_count = 1}} : ({x}, {w}) -> {result}",
    )

"""Small programs, and patterns that make a student's slips in them."""

import numpy as np

import workbench as wb
from tests.reductions import COMBINERS, reduce_text, tensor
from workbench.dialects.shared.combining import kind_of
from workbench.ir import SCALARS, scalar_type_of


def reduction(name, element, shape):
    """Over the last axis, from the neutral value."""
    neutral = kind_of(f"stablehlo.{name}", SCALARS[element]).neutral(SCALARS[element])
    if SCALARS[element].kind == "float":
        init = f"0x{neutral.view(f'u{neutral.itemsize}'):X}"
    else:
        init = str(neutral).lower()
    return wb.parse(reduce_text(shape, [len(shape) - 1], element, COMBINERS[name], init))


def traced_with(line, x, result):
    """A function of `%x`, whose type is T in the line that makes `%r`."""
    type = tensor(x.shape, scalar_type_of(x.dtype))
    body = line.replace("T", type)
    return wb.parse(f"func.func @main(%x: {type}) -> {result} {{ {body} return %r : {result} }}")


def once(name, change):
    """A pattern that calls `change(op, rewriter)` on the first op of that name."""
    done = []

    @wb.pattern(name)
    def slip(op, rewriter):
        if not done:
            done.append(op)
            change(op, rewriter)

    return slip


def slicing(*kept):
    """A reduction sees only these slices of its last axis."""

    def part(b, x, along):
        start, limit, _ = along.indices(x.type.shape[-1])
        return b.value(
            "stablehlo.slice",
            x,
            start_indices=[0] * (x.type.rank - 1) + [start],
            limit_indices=[*x.type.shape[:-1], limit],
            strides=np.ones(x.type.rank, int).tolist(),
        )

    def change(op, b):
        for position, x in enumerate(op.inputs):
            parts = [part(b, x, along) for along in kept]
            b.set_operand(
                op, position, b.value("stablehlo.concatenate", parts, dimension=x.type.rank - 1)
            )

    return once("stablehlo.reduce", change)

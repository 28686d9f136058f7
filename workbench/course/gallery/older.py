"""What the gallery's patterns imported in release 0.1, so that a pasted copy of one still runs."""

import sys
from collections.abc import Callable
from typing import Any

from workbench import build
from workbench.dialects import indexing, scf
from workbench.dialects.indexing import taking_builder
from workbench.ir import Operation, ScalarType, TensorType, Value
from workbench.passes.hlo_preprocess import windows
from workbench.rewrite import Rewriter

explicit_pad = taking_builder(lambda x, filler, axes: windows.pad_for(axes, x, filler))


def masked(b: Rewriter, mask: Value | None, name: str, *operands: Any, **attributes: Any) -> Value:
    return build.masked(mask, lambda: b.value(name, *operands, **attributes))


class Tensors:
    """`t.add(x, 2)` builds `stablehlo.add`. The methods for shapes are those of `build`."""

    sizes, full_like = staticmethod(build.sizes_of), staticmethod(build.constant_like)
    convert, complex = staticmethod(build.convert), staticmethod(build.from_parts)
    iota, slice_axis = staticmethod(build.iota), staticmethod(build.slice_axis)
    transpose, reshape = staticmethod(build.transpose), staticmethod(build.reshape)
    merge_axes, broadcast = staticmethod(build.merge_axes), staticmethod(build.broadcast)
    index_tensor = staticmethod(build.index_tensor)

    def __init__(self, rewriter: Rewriter) -> None:
        self.b = rewriter

    def __getattr__(self, name: str) -> Callable[..., Value]:
        def make(*operands: Value | float, **attributes: Any) -> Value:
            like = [operand for operand in operands if isinstance(operand, Value)][-1]
            values = [x if isinstance(x, Value) else self.full_like(like, x) for x in operands]
            return self.b.value(f"stablehlo.{name.rstrip('_')}", *values, **attributes)

        return make

    def scalar(self, number: Any, element: ScalarType) -> Value:
        return build.constant(number, TensorType((), element))

    def compare(self, direction: str, x: Value, y: Value | float, **attributes: Any) -> Value:
        return self.__getattr__("compare")(x, y, comparison_direction=direction, **attributes)

    def replace(self, op: Operation, *values: Value) -> None:
        self.b.replace_casting(op, values)


def mixed_features(t: Tensors, x: Value, kernel: Value) -> Value:
    return sys.modules[f"{__package__}.preprocessing"].mix_features(x, kernel)


def __getattr__(name: str) -> Any:
    """Each module of the gallery takes this over, and so offers these names too."""
    offered = vars(indexing) | globals() | {"indexing": indexing, "scf": scf}
    if name.startswith("_") or name not in offered:
        raise AttributeError(f"the gallery has no `{name}`")
    return offered[name]

"""The named products, convolutions and poolings of `linalg`, as a table.

A row gives the loops in order, and then the indices of each operand, as `np.einsum` does. A capital
runs over a window: with a loop `H`, the first operand's `h` is `h * stride + H * dilation`.
"""

import functools
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from workbench import build
from workbench.dialects.matmul import FormulaNest, Product
from workbench.ir import AffineMap, Value, affine, counted
from workbench.ir.fields import INTS, MAP, Attr, list_of

_PRODUCTS = {
    "dot": "k: k, k, ",
    "matvec": "mk: mk, k, m",
    "vecmat": "nk: k, kn, n",
    "batch_matvec": "bmk: bmk, bk, bm",
    "batch_vecmat": "bnk: bk, bkn, bn",
    "batch_matmul": "bmnk: bmk, bkn, bmn",
    "batch_reduce_matmul": "bmnk: bmk, bkn, mn",
    "quantized_matmul": "mnk: mk, kn, , , mn",
    "quantized_batch_matmul": "bmnk: bmk, bkn, , , bmn",
    "mmt4d": "pqrmnk: prmk, qrnk, pqmn",
    "batch_mmt4d": "bpqrmnk: bprmk, bqrnk, bpqmn",
    "conv_1d": "wW: w, W, w",
    "conv_2d": "hwHW: hw, HW, hw",
    "conv_3d": "dhwDHW: dhw, DHW, dhw",
    "conv_1d_nwc_wcf": "nwfWc: nwc, Wcf, nwf",
    "conv_1d_ncw_fcw": "nfwcW: ncw, fcW, nfw",
    "conv_2d_nhwc_hwcf": "nhwfHWc: nhwc, HWcf, nhwf",
    "conv_2d_nhwc_hwcf_q": "nhwfHWc: nhwc, HWcf, , , nhwf",
    "conv_2d_nhwc_fhwc": "nhwfHWc: nhwc, fHWc, nhwf",
    "conv_2d_nhwc_fhwc_q": "nhwfHWc: nhwc, fHWc, , , nhwf",
    "conv_2d_nchw_fchw": "nfhwcHW: nchw, fcHW, nfhw",
    "conv_2d_nchw_fchw_q": "nfhwcHW: nchw, fcHW, , , nfhw",
    "conv_2d_ngchw_fgchw": "ngfhwcHW: ngchw, fgcHW, ngfhw",
    "conv_2d_ngchw_gfchw": "ngfhwcHW: ngchw, gfcHW, ngfhw",
    "conv_2d_nhwgc_gfhwc": "nhwgfHWc: nhwgc, gfHWc, nhwgf",
    "conv_3d_ndhwc_dhwcf": "ndhwfDHWc: ndhwc, DHWcf, ndhwf",
    "conv_3d_ncdhw_fcdhw": "nfdhwcDHW: ncdhw, fcDHW, nfdhw",
    "depthwise_conv_1d_nwc_wc": "nwcW: nwc, Wc, nwc",
    "depthwise_conv_1d_ncw_cw": "nwcW: ncw, cW, ncw",
    "depthwise_conv_1d_nwc_wcm": "nwcmW: nwc, Wcm, nwcm",
    "depthwise_conv_2d_nhwc_hwc": "nhwcHW: nhwc, HWc, nhwc",
    "depthwise_conv_2d_nhwc_hwc_q": "nhwcHW: nhwc, HWc, , , nhwc",
    "depthwise_conv_2d_nchw_chw": "nhwcHW: nchw, cHW, nchw",
    "depthwise_conv_2d_nhwc_hwcm": "nhwcmHW: nhwc, HWcm, nhwcm",
    "depthwise_conv_3d_ndhwc_dhwc": "ndhwDHWc: ndhwc, DHWc, ndhwc",
    "depthwise_conv_3d_ncdhw_cdhw": "ndhwDHWc: ncdhw, cDHW, ncdhw",
    "depthwise_conv_3d_ndhwc_dhwcm": "ndhwmDHWc: ndhwc, DHWcm, ndhwcm",
}
_ALL_POOLINGS = "sum max min max_unsigned min_unsigned"
_POOLINGS = {
    "nwc": ("nwcW: nwc, W, nwc", _ALL_POOLINGS),
    "ncw": ("ncwW: ncw, W, ncw", "sum max"),
    "nhwc": ("nhwcHW: nhwc, HW, nhwc", _ALL_POOLINGS),
    "nchw": ("nchwHW: nchw, HW, nchw", "sum max"),
    "ndhwc": ("ndhwcDHW: ndhwc, DHW, ndhwc", "sum max min"),
}
_STEPS = replace(INTS, write=lambda steps: np.array(steps, np.int64))


class Indexed(FormulaNest):
    """Its maps come from a row of the table."""

    row: ClassVar[str]

    @property
    def usual_maps(self) -> Sequence[AffineMap]:
        strides, dilations = (self.attributes.get(key) for key in ("strides", "dilations"))
        return _maps(self.row, strides, dilations)

    def verify(self) -> None:
        windows = sum(map(str.isupper, self.row.partition(":")[0]))
        for key in ("strides", "dilations"):
            steps = self.attributes.get(key, [1] * windows)
            if len(steps) != windows or min(steps, default=1) < 1:
                raise self.error(f"needs {counted(windows, 'positive number')} in `{key}`")
        super().verify()


@functools.cache
def _maps(
    row: str, strides: tuple[int, ...] | None, dilations: tuple[int, ...] | None
) -> tuple[AffineMap, ...]:
    loops, operands = row.split(": ")
    first, *others = operands.split(", ")
    slid = [letter for letter in first if letter.upper() in loops]

    def index(letter: str) -> affine.AffineExpr:
        if letter not in slid:
            return affine.Dim(loops.index(letter))
        stride, dilation = ((n or [1] * 3)[slid.index(letter)] for n in (strides, dilations))
        return affine.linear({loops.index(letter): stride, loops.index(letter.upper()): dilation})

    picked = (AffineMap.picking(len(loops), map(loops.index, letters)) for letters in others)
    return AffineMap(len(loops), tuple(map(index, first))), *picked


class NamedProduct(Indexed, Product):
    """A quantized one has two more operands: the numbers that stand for zero in each factor."""

    def formula(self, *elements: Value) -> Value:
        if self.arity == 2:
            return super().formula(*elements)
        x, y, x_zero, y_zero, total = (self.converted(each, elements[-1]) for each in elements)
        return total + (x - x_zero) * (y - y_zero)


class Pooling(Indexed):
    """The second operand gives only the shape of the window."""

    arity = 2
    operation: ClassVar[str]

    def formula(self, *elements: Value) -> Value:
        x, _, total = elements
        kind = None if self.is_signed else "uint"
        return build.apply(self.operation, total, self.converted(x, total), kind=kind)


class Contract(Product):
    """Any sum of products. `indexing_maps` say which."""

    name = "linalg.contract"
    indexing_maps = Attr(list_of(MAP))

    @property
    def usual_maps(self) -> Sequence[AffineMap]:
        return ()


def _define(base: type[Indexed], name: str, row: str, doc: str, **facts: Any) -> None:
    loops, operands = row.split(": ")
    *inputs, output = (f"[{', '.join(letters)}]" for letters in operands.split(", "))
    facts |= {"name": f"linalg.{name}", "row": row, "arity": len(inputs), "__module__": __name__}
    facts["__doc__"] = f"{doc}: `{' '.join(inputs[:2])} -> {output}`."
    if not loops.islower() and not re.fullmatch(r"conv_\dd", name):
        facts |= {"strides": Attr(_STEPS, None), "dilations": Attr(_STEPS, None)}
    if name in ("batch_matmul", "batch_reduce_matmul"):
        facts["indexing_maps"] = Attr(list_of(MAP), None)
    type(name.title().replace("_", ""), (base,), facts)


for _name, _row in _PRODUCTS.items():
    _define(NamedProduct, _name, _row, "A convolution" if "conv" in _name else "A sum of products")

for _layout, (_row, _ways) in _POOLINGS.items():
    for _way in _ways.split():
        _operation = {"sum": "add", "max": "maximum", "min": "minimum"}[_way[:3]]
        _facts = {"operation": _operation, "is_signed": "unsigned" not in _way}
        _define(Pooling, f"pooling_{_layout}_{_way}", _row, f"Each window's {_way[:3]}", **_facts)

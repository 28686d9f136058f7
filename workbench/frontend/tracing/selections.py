"""`x[mask]`. Its size depends on the data, so it is kept as all of `x`, beside the mask.

That is enough for arithmetic on it, for reducing it, and for putting it back through the same mask.
"""

from __future__ import annotations

import functools
import math
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from workbench.frontend.tracing.recording import builder
from workbench.frontend.tracing.reductions import identity_of
from workbench.frontend.tracing.traced import Traced, as_traced
from workbench.ir import Error, Location, Value, fingerprint

SIZE_DEPENDS_ON_DATA = (
    "the size of x[mask] depends on the data, and a tensor's size is fixed; reduce it or assign it "
    "through the same mask, or use np.where(mask, x, other)"
)
_REDUCTIONS = ("sum", "prod", "any", "all", "max", "min", "mean", "var", "std")


class Selection(NDArrayOperatorsMixin):
    is_selection = True

    def __init__(self, rows: Any, mask: Traced, location: Location) -> None:
        """`rows` has a row for each element of the mask, chosen or not."""
        self.rows, self.mask, self.location = rows, mask, location

    @staticmethod
    def of(x: Traced, mask: Traced) -> Selection:
        rows = as_traced(x).reshape(mask.size, *x.shape[mask.ndim :])
        return Selection(rows, as_traced(mask), builder().location)

    def _with(self, rows: Any) -> Selection:
        return Selection(rows, self.mask, self.location)

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise Error(SIZE_DEPENDS_ON_DATA, self.location)

    __array__ = __len__ = __iter__ = __getitem__ = __setitem__ = __bool__ = __float__ = refuse

    def spread(self, mask: Traced, rank: int) -> Any:
        """Each row in its place again, for an array of this rank."""
        if not _are_alike(mask.value, self.mask.value) or self.rows.ndim != rank - mask.ndim + 1:
            self.refuse()
        return self.rows.reshape(*mask.shape, *self.rows.shape[1:])

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, out: Any = ()) -> Any:
        def operand(x: Any) -> Any:
            if isinstance(x, Selection) and x.rows.ndim == self.rows.ndim:
                return x.rows if _are_alike(x.mask.value, self.mask.value) else self.refuse()
            is_same_for_all = not isinstance(x, Selection) and np.ndim(x) < self.rows.ndim
            return x if is_same_for_all or np.shape(x)[0] == 1 else self.refuse()

        if ufunc is np.matmul and args[0] is self and self.rows.ndim == 2 and not out:
            return self._with(self.rows @ args[1])
        if method != "__call__" or ufunc.signature or ufunc.nout > 1:
            self.refuse()
        targets: Any = {"out": tuple(map(operand, out))} if out else {}
        rows = ufunc(*map(operand, args), **targets)
        return out[0] if out else self._with(rows)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        name = function.__name__.replace("amax", "max").replace("amin", "min")
        if name not in _REDUCTIONS or args[0] is not self:
            self.refuse()
        return self._reduce(name, *args[1:], **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in ("dtype", "ndim"):
            return getattr(self.rows, name)
        if name in ("astype", "copy", "clip", "round"):
            return lambda *args, **kwargs: self._with(getattr(self.rows, name)(*args, **kwargs))
        return functools.partial(self._reduce, name) if name in _REDUCTIONS else self.refuse()

    def _reduce(self, name: str, axis: Any = None, *, keepdims: bool = False, **more: Any) -> Any:
        rows, function = self.rows, getattr(np, name)
        axes = normalize_axis_tuple(range(rows.ndim) if axis is None else axis, rows.ndim)
        if 0 not in axes:
            return self._with(function(rows, axes, keepdims=keepdims, **more))
        chosen = self.mask.reshape(-1, *[1] * (rows.ndim - 1))
        if name in ("max", "min"):
            more.setdefault("initial", identity_of(getattr(np, f"{name}imum"), rows.dtype))
        if name not in ("mean", "var", "std"):
            return function(rows, axes, keepdims=keepdims, where=chosen, **more)
        count = self.mask.sum() * math.prod(rows.shape[each] for each in axes if each)
        dtype = np.mean(np.zeros(1, rows.dtype)).dtype
        if name != "mean":
            distance = abs(rows - self._reduce("mean", axes, keepdims=True))
            rows, count = distance * distance, np.maximum(count - more.pop("ddof", 0), 0)
            dtype = rows.dtype
        total = rows.sum(axes, np.result_type(dtype, "f4"), keepdims=keepdims, where=chosen, **more)
        mean = (total / count.astype(total.dtype)).astype(dtype)
        return np.sqrt(mean) if name == "std" else mean


def _are_alike(a: Value, b: Value, depth: int = 8) -> bool:
    """Whether they are one value, or were computed in the same way: `y[x > 0] = x[x > 0]`."""
    if a is b or not (a.op and b.op and depth) or a.op.regions:
        return a is b
    forms = [(x.op.name, x.type, fingerprint(x.op.attributes)) for x in (a, b) if x.op]
    pairs = zip(a.op.operands, b.op.operands, strict=False)
    is_same_op = forms[0] == forms[1] and len(a.op.operands) == len(b.op.operands)
    return is_same_op and all(_are_alike(x, y, depth - 1) for x, y in pairs)

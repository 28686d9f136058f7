"""An array that has no numbers, and records what is done to it."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.frontend.tracing.layout import Layout, strides_of_result
from workbench.frontend.tracing.numberless import INTO_TRACED, NeedsNumbers, Numberless
from workbench.frontend.tracing.recording import RECORDING, builder, tensor_type
from workbench.frontend.tracing.translations import TRANSLATIONS, translate
from workbench.ir import Array, Error, Region, Value, scalar_type_of

PYTHON_NUMBERS = (bool, int, float, complex)

_LONG_LINEAGE = 32
"""Past this many views of views, a reshape that copies is found out at once. That ends the chain,
which a loop could otherwise make too long for Python's recursion."""


def emit(
    name: str,
    *operands: Traced,
    shape: Sequence[int] | None = None,
    dtype: Any = None,
    regions: Sequence[Region] = (),
    **attributes: Any,
) -> Any:
    """Record an op, and give its result, or a list of several. A plain name is StableHLO's.

    With no `shape` or `dtype`, the op infers its types.
    """
    types = None
    if shape is not None or dtype is not None:
        shape = operands[0].shape if shape is None else shape
        types = [tensor_type(shape, operands[0].dtype if dtype is None else dtype)]
    name = name if "." in name else f"stablehlo.{name}"
    op = builder().create(name, [x.value for x in operands], types, attributes, regions)
    op.verify()
    RECORDING.get().ops += 1
    return Traced(op.result) if len(op.results) == 1 else list(map(Traced, op.results))


def scalar_region(dtypes: Sequence[Any], body: Callable[..., Sequence[Traced]]) -> Region:
    """A combiner or a comparator: `body`, traced on single elements."""
    with builder().region([tensor_type((), dtype) for dtype in dtypes], isolated=True) as region:
        results = body(*map(Traced, region.block.arguments))
        builder().create("stablehlo.return", [result.value for result in results])
    return region


def as_traced(x: Any, dtype: Any = None, shape: Sequence[int] | None = None) -> Traced:
    """Any array or number as a new traced array, converted and broadcast if asked."""
    if isinstance(x, list | tuple) and _traced_in(x):
        x = TRANSLATIONS[np.stack]([as_traced(item) for item in x])
    if isinstance(x, Traced):
        require_fit(x, x.dtype)
    else:
        array = np.asarray(x, dtype)
        type = tensor_type(shape if array.ndim == 0 and shape else array.shape, array.dtype)
        x = Traced(builder().constant(array, type, "stablehlo.constant"))
    if dtype is not None and x.dtype != dtype:
        is_test = x.dtype.kind == "c" and np.dtype(dtype).kind == "b"  # `convert` drops .imag.
        x = x != 0 if is_test else emit("convert", x, dtype=dtype)
    if shape is not None and x.shape != tuple(shape):
        np.broadcast_to(x.stand_in, shape)  # For NumPy's message, if the shapes do not fit.
        dims = range(len(shape) - x.ndim, len(shape))
        x = emit("broadcast_in_dim", x, shape=shape, broadcast_dimensions=dims)
    return Traced(x.value)


def number_of(x: Any) -> Any:
    """The Python number that `x` is or stands for, or else None."""
    return x.number if isinstance(x, Traced) else x if type(x) in PYTHON_NUMBERS else None


def require_fit(x: Any, dtype: np.dtype[Any]) -> None:
    """Refuse a Python int that `dtype` cannot hold, since converting it would wrap it round."""
    number = number_of(x)
    is_integer = type(number) is int and dtype.kind in "iu"
    if is_integer and not np.iinfo(dtype).min <= number <= np.iinfo(dtype).max:
        raise Error(f"the Python integer {number} is out of bounds for {dtype}; use a wider type")


def _traced_in(items: Any) -> list[Traced]:
    if isinstance(items, list | tuple):
        return [x for item in items for x in _traced_in(item)]
    return [items] if isinstance(items, Traced) else []


def _map_traced(visit: Callable[[Traced], Any], items: Any) -> Any:
    if isinstance(items, list | tuple):
        mapped = [_map_traced(visit, item) for item in items]
        return mapped if isinstance(items, list) else tuple(mapped)
    return visit(items) if isinstance(items, Traced) else items


def constant_array(x: Any) -> Any:
    """A traced array with these numbers and this layout. Anything else stays as it is."""
    if isinstance(x, tuple) and not hasattr(x, "_fields"):
        return tuple(map(constant_array, x))
    if type(x) is not np.ndarray or not scalar_type_of(x.dtype):
        return x
    traced = as_traced(x)
    traced.is_scalar, traced.layout = False, Layout.of(x)
    return traced


def are_known(items: Any) -> bool:
    return all(x.known is not None for x in _traced_in(items))


def on_numbers(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Make the real call. Each traced argument must be known, or be an int that can be fixed."""

    def numbers(x: Traced) -> Any:
        return x._as_number() if x.is_scalar else np.asarray(x)

    given, *values = _map_traced(numbers, [args, *kwargs.values()])
    return constant_array(function(*given, **dict(zip(kwargs, values, strict=True))))


def common_dtype(*arrays: Any) -> np.dtype[Any]:
    """NumPy's promotion, in which a Python number takes the type of the arrays around it."""
    return np.result_type(*(x.stand_in if isinstance(x, Traced) else x for x in arrays))


@dataclass
class View:
    """In NumPy, `x[1:]` and `x.T` share memory with `x`: a write to one shows in the other."""

    base: Traced
    read: Callable[[Traced], Traced]  # From the base to the view.
    write: Callable[[Traced], Traced] | None  # From a new view to the new base. None: read-only.
    arrange: Callable[[Array], Array]  # What NumPy would do to the base.
    key: Any = None  # The subscript, if it was made by one.
    may_copy: bool = False  # NumPy makes a copy instead, if the base's layout allows no view.
    seen: Value | None = None  # The value that the base had when it was last read.

    @functools.cached_property
    def shares_memory(self) -> bool:
        if not self.may_copy:
            return True
        memory = self.base.memory
        return memory.size == 0 or np.may_share_memory(memory, self.arrange(memory))


class Traced(Numberless):
    """A name for a StableHLO value. Values never change, so a write makes it name another."""

    __slots__ = ("is_scalar", "latest", "layout", "number", "recording", "source")

    def __init__(self, value: Value, number: Any = None, view: View | None = None) -> None:
        self.latest = value
        self.number = number  # If it stands for a Python number: that, for the example arguments.
        self.source = view  # Set if this is a view of another array.
        self.layout = Layout()
        self.is_scalar = not self.shape and view is None  # An array of rank 0 is not a scalar.
        self.recording = RECORDING.get()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """The type that this stands for. `isinstance` accepts both this and the true type."""
        if self.number is not None:
            return type(self.number)
        return self.dtype.type if self.is_scalar else np.ndarray

    @property
    def weak(self) -> bool:
        """Whether it takes the type of the arrays around it, as a Python number does."""
        return type(self.number) in (int, float, complex)

    @property
    def lineage(self) -> list[Traced]:
        """This array, the one that it is a view of, and so on to the one that owns the memory."""
        arrays = [self]
        while view := arrays[-1].source:
            arrays.append(view.base)
        return arrays

    def viewed(self, *how: Any, may_copy: bool = False) -> Traced:
        """A view of this array; `how` is the next fields of a `View`."""
        view = View(self, *how)
        view.may_copy, view.seen = may_copy, self.value
        if self.is_scalar:
            is_copy = view.write is not None  # Nothing may write through to a scalar.
        else:
            is_copy = may_copy and len(self.lineage) > _LONG_LINEAGE and not view.shares_memory
        if not is_copy:
            return Traced(view.read(self).value, view=view)
        copy, memory = as_traced(view.read(self)), view.arrange(self.memory)
        copy.is_scalar, copy.layout = np.isscalar(memory), Layout.of(np.asarray(memory))
        return copy

    @property
    def value(self) -> Value:
        if self.recording is not RECORDING.get(None):
            raise Error("this traced array is left over from another wb.trace")
        if (view := self.source) and (current := view.base.value) is not view.seen:
            view.seen = current
            if view.shares_memory:
                self.latest = view.read(view.base).value
        return self.latest

    def overwrite(self, new: Traced) -> None:
        if self.is_scalar:
            raise Error("a scalar cannot be written to; use an array, as np.zeros((), like=x)")
        if self.source and self.source.shares_memory:
            if self.source.write is None:
                raise Error("this array is a read-only view; write to a `.copy()` of it")
            self.source.base.overwrite(self.source.write(new))
            self.source.seen = self.source.base.value
        self.latest = new.value

    @property
    def memory(self) -> Any:
        """Zeros that are laid out as NumPy would lay out this array."""
        if self.source:
            return self.source.arrange(self.source.base.memory)
        zeros = self.layout.zeros(self.shape, self.dtype)
        return zeros.item() if self.weak else zeros[()] if self.is_scalar else zeros

    @property
    def stand_in(self) -> Any:
        """Zeros of this shape and type, for asking NumPy what a call would give or refuse."""
        zero = np.zeros((), self.dtype)
        return zero.item() if self.weak else np.broadcast_to(zero, self.shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.latest.type.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.latest.type.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return len(self.stand_in)

    def __iter__(self) -> Iterator[Traced]:
        return iter([self[index] for index in range(len(self))])

    def __repr__(self) -> str:
        return f"<traced {self.latest.type}>"

    # NumPy's protocols.

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        name = f"{function.__module__}.{function.__name__}".replace("numpy", "np", 1)
        given = {key: value for key, value in kwargs.items() if key != "out" or value is not None}
        if not all(issubclass(each, Traced | np.ndarray) for each in types):
            return NotImplemented
        try:
            return _as_made_by(function, args, given, translate(function, name, args, given))
        except Error:
            if not are_known([args, *kwargs.values()]):
                raise
        return on_numbers(function, args, kwargs)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        is_numpys = getattr(np, ufunc.__name__, None) is ufunc
        name = f"{'np.' * is_numpys}{ufunc.__name__}.{method}".removesuffix(".__call__")
        if any(getattr(type(x), "is_selection", False) for x in args):
            return NotImplemented
        key = (ufunc, method) if is_numpys else name
        if key not in TRANSLATIONS and are_known([args, *kwargs.values()]):
            return on_numbers(getattr(ufunc, method), args, kwargs)
        targets = kwargs.pop("out", ())
        chosen = kwargs.pop("where", True) if targets and method == "__call__" else True
        if targets and method in ("reduce", "accumulate") and kwargs.get("dtype") is None:
            kwargs["dtype"] = common_dtype(args[0], *targets)  # The total is kept in `out`.
        result = translate(key, name, args, kwargs)
        if not targets:
            function = ufunc if method == "__call__" else getattr(ufunc, method)
            return _as_made_by(function, args, kwargs, result)
        if len(targets) > 1 or not isinstance(targets[0], Traced):
            raise NeedsNumbers(f"{name} cannot write into an ordinary array; {INTO_TRACED}")
        target = targets[0]
        if not np.can_cast(result.dtype, target.dtype, "same_kind"):
            raise Error(
                f"{name} gives {result.dtype}, which an array of {target.dtype} cannot hold"
            )
        result = as_traced(result, target.dtype, target.shape)
        target.overwrite(result if chosen is True else as_traced(np.where(chosen, result, target)))
        return target

    def __getitem__(self, key: Any) -> Traced:
        return _as_made_by(operator.getitem, (self, key), {}, TRANSLATIONS["x[key]"](self, key))

    def __setitem__(self, key: Any, value: Any) -> None:
        TRANSLATIONS["x[key] = value"](self, key, value)

    # Attributes and methods. Most are the NumPy function of the same name.

    def __setattr__(self, name: str, value: Any) -> None:
        if name in Traced.__slots__:
            object.__setattr__(self, name, value)
        elif name in ("real", "imag"):
            getattr(self, name)[...] = value
        else:
            raise Error(f"wb.trace does not support assigning to the array's `.{name}`")

    def __getattr__(self, name: str) -> Any:
        if name in ("real", "imag", "T", "mT"):
            return getattr(np, {"T": "transpose", "mT": "matrix_transpose"}.get(name, name))(self)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"an array has no attribute `{name}`")
        function = getattr(np, name, None)
        if function not in TRANSLATIONS and (function, "__call__") not in TRANSLATIONS:
            if (known := self.known) is not None:
                return getattr(known, name)
            raise Error(f"wb.trace does not support the array's `.{name}`")
        return lambda *args, **kwargs: getattr(np, name)(self, *args, **kwargs)

    def astype(self, dtype: Any, copy: bool = True) -> Traced:
        if not copy and self.dtype == dtype:
            return self
        result = as_traced(self, dtype)
        result.is_scalar = self.is_scalar
        return _as_made_by(np.ndarray.astype, (self, dtype), {}, result)

    def copy(self, order: Any = "C") -> Any:
        return self if self.is_scalar else np.copy(self, order)

    def __copy__(self, *_: Any) -> Traced:
        return self.copy("K")

    __deepcopy__ = __copy__

    def conjugate(self) -> Any:
        return np.conjugate(self) if self.dtype.kind == "c" else self

    conj = conjugate

    def view(self, dtype: Any = None) -> Traced:
        return TRANSLATIONS["x.view"](self, self.dtype if dtype is None else dtype)

    def reshape(self, *shape: Any, order: Any = "C") -> Traced:
        return TRANSLATIONS[np.reshape](self, shape[0] if len(shape) == 1 else shape, order)

    def transpose(self, *axes: Any) -> Traced:
        return TRANSLATIONS[np.transpose](self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self, order: Any = "C") -> Traced:
        return as_traced(self.reshape(-1, order=order))

    def sort(self, axis: Any = -1, *args: Any, **kwargs: Any) -> None:
        if axis is None:
            raise Error("x.sort works in place, so it needs an axis; use np.sort(x, axis=None)")
        self.overwrite(translate(np.sort, "x.sort", (self, axis, *args), kwargs))

    def fill(self, value: Any) -> None:
        if not self.is_scalar:  # NumPy fills a copy of a scalar, which nothing can see.
            self[...] = value


_KEEP_RANK_0: set[Any] = {
    *(np.zeros, np.ones, np.empty, np.full, np.zeros_like, np.ones_like, np.empty_like),
    *(np.full_like, np.copy, np.where, np.tensordot, np.roll, np.tile, np.pad),
}
"""These give an array even at rank 0. The other functions give a scalar."""


def _as_made_by(function: Any, args: Sequence[Any], kwargs: dict[str, Any], result: Any) -> Any:
    """`result`, with each new array in it set to have the layout that the real call gives."""
    owners = [x.lineage[-1] for x in _traced_in([args, *kwargs.values()])]
    given = _map_traced(lambda x: x, [args, *kwargs.values()])  # The user may change a list later.

    def find(position: int) -> tuple[int, ...] | None:
        zeros, *values = _map_traced(lambda x: x.memory, given)
        keywords = dict(zip(kwargs, values, strict=True))
        if function is np.average:  # It refuses weights that add up to zero.
            zeros, keywords = _with_weights_of_one(*zeros, **keywords)
        return strides_of_result(function, zeros, keywords, position)

    for position, x in enumerate(result if isinstance(result, tuple | list) else [result]):
        if not isinstance(x, Traced) or any(x.lineage[-1] is owner for owner in owners):
            continue
        if x.source:
            if x.source.write is None:
                continue
            x.latest, x.source = x.value, None  # A view of a temporary is as good as a new array.
        if function in _KEEP_RANK_0:
            x.is_scalar = False
        has_order = sum(size > 1 for size in x.shape) > 1
        needs = [owner.layout for owner in owners]
        x.layout = Layout(None, functools.partial(find, position), needs) if has_order else Layout()
    return result


def _with_weights_of_one(a: Any, axis: Any = None, weights: Any = None, **more: Any) -> Any:
    return (a, axis, None if weights is None else np.ones_like(weights)), more

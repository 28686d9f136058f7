"""An array that has no numbers, and records what is done to it."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NoReturn, TypeVar

import numpy as np

from workbench.frontend.tracing.places import location_in, users_frame
from workbench.ir import Array, Builder, Error, Region, TensorType, Value, scalar_type_of
from workbench.limits import MAX_OPS, MAX_RANK

Translation = TypeVar("Translation", bound=Callable[..., Any])

TRANSLATIONS: dict[Any, Callable[..., Any]] = {}
"""What stands in for each NumPy function, for each (ufunc, method), and for `x[...]`."""


def translates(*originals: Any) -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        TRANSLATIONS.update(dict.fromkeys(originals, translation))
        return translation

    return register


@dataclass
class Recording:
    builder: Builder
    frames: dict[FrameType, None] = field(default_factory=dict)  # Those that have made an op.
    ops: int = 0


RECORDING: ContextVar[Recording] = ContextVar("recording")


def builder() -> Builder:
    """The builder of the running trace, set to give new ops the line that the user is at."""
    recording, frame = RECORDING.get(None), users_frame()
    if recording is None:
        raise Error("this traced array is left over from a wb.trace that has ended")
    if recording.ops > MAX_OPS:
        raise Error(
            f"this function makes more than the limit of {MAX_OPS:,} ops; a Python loop is "
            "unrolled, so work on whole arrays instead"
        )
    recording.frames[frame] = None
    recording.builder.location = location_in(frame.f_code, frame.f_lasti)
    return recording.builder


def tensor_type(shape: Sequence[int], dtype: Any) -> TensorType:
    element = scalar_type_of(np.dtype(dtype))
    if element is None:
        raise Error(f"StableHLO has no elements like NumPy's {np.dtype(dtype)}")
    if len(shape) > MAX_RANK:
        raise Error(f"this array has rank {len(shape)}, and the limit is {MAX_RANK}")
    return TensorType(shape, element)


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
    if isinstance(x, list | tuple) and _holds_traced(x):
        x = TRANSLATIONS[np.stack]([as_traced(item) for item in x])
    if not isinstance(x, Traced):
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


def _holds_traced(items: Any) -> bool:
    is_nested = isinstance(items, list | tuple)
    return any(map(_holds_traced, items)) if is_nested else isinstance(items, Traced)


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
    seen: Value | None = None  # The value that the base had when it was last read.


class Traced:
    """A name for a StableHLO value. Values never change, so a write makes it name another."""

    def __init__(self, value: Value, weak: bool = False, view: View | None = None) -> None:
        self.latest = value
        self.weak = weak  # It stands for a Python number.
        self.view = view
        self.recording = RECORDING.get()

    def viewed(self, *how: Any) -> Traced:
        """A view of this array; `how` is the rest of the fields of a `View`."""
        view = View(self, *how)
        view.seen = self.value
        return Traced(view.read(self).value, view=view)

    @property
    def value(self) -> Value:
        if self.recording is not RECORDING.get(None):
            raise Error("this traced array is left over from another wb.trace")
        if self.view and self.view.base.value is not self.view.seen:
            self.latest, self.view.seen = self.view.read(self.view.base).value, self.view.base.value
        return self.latest

    def overwrite(self, new: Traced) -> None:
        if self.view:
            if self.view.write is None:
                raise Error("this array is a read-only view; write to a `.copy()` of it")
            self.view.base.overwrite(self.view.write(new))
            self.view.seen = self.view.base.value
        self.latest = new.value

    @property
    def memory(self) -> Array:
        """An untouched array that is laid out as NumPy would lay out this one."""
        return self.view.arrange(self.view.base.memory) if self.view else np.empty(self.shape, bool)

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
        return _call(function, name, args, given)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        is_numpys = getattr(np, ufunc.__name__, None) is ufunc
        name = f"{'np.' * is_numpys}{ufunc.__name__}.{method}".removesuffix(".__call__")
        targets = kwargs.pop("out", ())
        result = _call((ufunc, method) if is_numpys else name, name, args, kwargs)
        if not targets:
            return result
        if len(targets) > 1 or not isinstance(targets[0], Traced):
            raise Error(f"{name} cannot write into an ordinary array; {_INTO_TRACED}")
        target = targets[0]
        if not np.can_cast(result.dtype, target.dtype, "same_kind"):
            raise Error(
                f"{name} gives {result.dtype}, which an array of {target.dtype} cannot hold"
            )
        target.overwrite(as_traced(result, target.dtype, target.shape))
        return target

    def __getitem__(self, key: Any) -> Traced:
        return TRANSLATIONS["x[key]"](self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        TRANSLATIONS["x[key] = value"](self, key, value)

    # What would need the numbers.

    def __bool__(self) -> NoReturn:
        raise Error(
            "an `if`, `while`, `and`, `or` or `not` needs the truth of a traced value, which has "
            "no numbers yet; use np.where(condition, a, b), or & | ~"
        )

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise Error(
            "a traced array has no numbers, so it cannot become or index an ordinary array; "
            "leave out np.asarray, use np.stack instead of np.array([a, b]), and make a table an "
            "argument to index it; "
            f"{_INTO_TRACED}"
        )

    def _as_number(self, *args: Any) -> NoReturn:
        raise Error(
            "a traced value has no number yet, so it cannot be a Python number, a size or a list "
            "index; use np.sqrt and the like instead of `math`, and .astype instead of float(); "
            f"{_INTO_TRACED}"
        )

    __int__ = __float__ = __complex__ = __index__ = item = tolist = _as_number

    # Methods. Most are the NumPy function of the same name.

    def __getattr__(self, name: str) -> Any:
        if name in ("real", "imag", "T", "mT"):
            return getattr(np, {"T": "transpose", "mT": "matrix_transpose"}.get(name, name))(self)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"an array has no attribute `{name}`")
        function = getattr(np, name, None)
        if function not in TRANSLATIONS and (function, "__call__") not in TRANSLATIONS:
            raise Error(f"wb.trace does not support the array's `.{name}`")
        return lambda *args, **kwargs: getattr(np, name)(self, *args, **kwargs)

    def astype(self, dtype: Any, copy: bool = True) -> Traced:
        return self if not copy and self.dtype == dtype else as_traced(self, dtype)

    def __copy__(self, *_: Any) -> Traced:
        return as_traced(self)

    __deepcopy__ = __copy__

    def reshape(self, *shape: Any, order: Any = "C") -> Traced:
        return TRANSLATIONS[np.reshape](self, shape[0] if len(shape) == 1 else shape, order)

    def transpose(self, *axes: Any) -> Traced:
        return TRANSLATIONS[np.transpose](self, axes[0] if len(axes) == 1 else axes or None)

    def flatten(self) -> Traced:
        return as_traced(self.reshape(-1))

    def sort(self, *args: Any, **kwargs: Any) -> None:
        self.overwrite(TRANSLATIONS[np.sort](self, *args, **kwargs))

    def fill(self, value: Any) -> None:
        self[...] = value


_INTO_TRACED = "to fill an array with traced values, make it with np.zeros(shape, like=x)"


def _call(key: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if key not in TRANSLATIONS:
        raise Error(f"wb.trace does not support {name}")
    try:
        inspect.signature(TRANSLATIONS[key]).bind(*args, **kwargs)
    except TypeError as problem:
        raise Error(f"wb.trace does not support {name} with these arguments: {problem}") from None
    try:
        return TRANSLATIONS[key](*args, **kwargs)
    except (ValueError, TypeError, IndexError, OverflowError) as problem:
        raise Error(f"{name}: {problem}") from problem


def _define_operator(word: str, ufunc: np.ufunc, has_variants: bool = True) -> None:
    def apply(*operands: Any) -> Any:
        result = ufunc(*operands)
        if all(x.weak if isinstance(x, Traced) else type(x) in (int, float) for x in operands):
            for part in result if isinstance(result, tuple) else [result]:
                part.weak = part.dtype.kind != "b"
        return result

    def in_place(x: Traced, y: Any) -> Any:
        return ufunc(x, y, out=x) if x.ndim else apply(x, y)  # NumPy's scalars never change.

    setattr(Traced, f"__{word}__", apply)
    if has_variants:
        setattr(Traced, f"__r{word}__", lambda x, y: apply(y, x))
        setattr(Traced, f"__i{word}__", in_place)


_ARITHMETIC: dict[str, np.ufunc] = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "matmul": np.matmul, "pow": np.power},
    **{"truediv": np.divide, "floordiv": np.floor_divide, "mod": np.remainder, "divmod": np.divmod},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
    **{"lshift": np.left_shift, "rshift": np.right_shift},
}
_OTHERS: dict[str, np.ufunc] = {
    **{"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal},
    **{"gt": np.greater, "ge": np.greater_equal},
    **{"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert},
}
for _word, _ufunc in (_ARITHMETIC | _OTHERS).items():
    _define_operator(_word, _ufunc, has_variants=_word in _ARITHMETIC)

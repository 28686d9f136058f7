"""Reductions as MLIR text, each with what it should give, worked out in plain Python and NumPy."""

import functools
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

from workbench.ir import SCALARS

INTEGERS = [f"{sign}i{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["f16", "bf16", "f32", "f64"]
COMPLEX = ["complex<f32>", "complex<f64>"]


def tensor(shape, element):
    return "tensor<" + "".join(f"{size}x" for size in shape) + f"{element}>"


def dtype(element):
    return SCALARS[element].dtype


@dataclass(frozen=True)
class Combiner:
    name: str
    body: str  # From %a and %b to %r, on the type T.
    function: object
    elements: tuple

    def __repr__(self):
        return self.name

    def region(self, element, terminator="stablehlo.return"):
        scalar = tensor([], element)
        return f"{{ ^bb0(%a: T, %b: T):\n {self.body}\n {terminator} %r : T }}".replace(
            " T", f" {scalar}"
        ).replace("(T", f"({scalar}")


def _applies(name, function, elements):
    return Combiner(name, f"%r = stablehlo.{name} %a, %b : T", function, tuple(elements))


COMBINERS = {
    combiner.name: combiner
    for combiner in [
        _applies("add", np.add, ["i1", *INTEGERS, *FLOATS, *COMPLEX]),
        _applies("multiply", np.multiply, ["i1", *INTEGERS, "f32", "f64", *COMPLEX]),
        _applies("maximum", np.maximum, ["i1", *INTEGERS, *FLOATS]),
        _applies("minimum", np.minimum, ["i1", *INTEGERS, *FLOATS]),
        _applies("and", np.bitwise_and, ["i1", *INTEGERS]),
        _applies("or", np.bitwise_or, ["i1", *INTEGERS]),
        _applies("xor", np.bitwise_xor, ["i1", *INTEGERS]),
        # These are associative but not commutative: any change of order shows.
        Combiner(
            "last_nonzero",
            """%z = stablehlo.subtract %b, %b : T
            %is = stablehlo.compare EQ, %b, %z : (T, T) -> tensor<i1>
            %r = stablehlo.select %is, %a, %b : tensor<i1>, T""",
            lambda a, b: np.where(b == 0, a, b),
            (*INTEGERS, *FLOATS, *COMPLEX),
        ),
        # A number is the map x -> x * low + high, on 16 bits each, and combining composes them.
        Combiner(
            "compose",
            """%s = stablehlo.constant dense<16> : T
            %m = stablehlo.constant dense<65535> : T
            %al = stablehlo.and %a, %m : T
            %bl = stablehlo.and %b, %m : T
            %ah = stablehlo.subtract %a, %al : T
            %bh = stablehlo.subtract %b, %bl : T
            %p = stablehlo.multiply %al, %bl : T
            %low = stablehlo.and %p, %m : T
            %q = stablehlo.multiply %ah, %bl : T
            %high = stablehlo.add %q, %bh : T
            %r = stablehlo.or %high, %low : T""",
            lambda a, b: (
                (((a & 65535) * (b & 65535)) & 65535)
                | ((a - (a & 65535)) * (b & 65535) + b - (b & 65535))
            ),
            ("ui32",),
        ),
    ]
}


def elements_for(combiner, shape, element, seed=0):
    """Elements whose reduction is exact in any order, and depends on every one of them."""
    rng, kind = np.random.default_rng(seed), SCALARS[element].kind
    if kind == "bool":
        usual = combiner.name in ("and", "multiply", "minimum")
        return np.asarray((rng.random(shape) < 2 / (2 + np.prod(shape))) != usual)
    if kind in ("int", "uint"):
        limits = np.iinfo(dtype(element))
        array = np.asarray(
            rng.integers(limits.min, limits.max, shape, dtype(element), endpoint=True)
        )
        return np.asarray(array | 1) if combiner.name in ("multiply", "compose") else array
    if combiner.name == "multiply":
        choices = [1, -1] * 8 + [2, 0.5] + [1j, -1j] * (kind == "complex")
        return np.asarray(rng.choice(choices, shape)).astype(dtype(element))
    reach = 2 if combiner.name == "add" else 100
    real, imaginary = rng.integers(-reach, reach + 1, (2, *shape))
    return np.asarray(real + 1j * imaginary if kind == "complex" else real).astype(dtype(element))


def reduce_text(shape, axes, element, combiner, init=None):
    """A size may be "?". With no literal for `init`, it is the second argument."""
    x, scalar = tensor(shape, element), tensor([], element)
    result = tensor([size for axis, size in enumerate(shape) if axis not in axes], element)
    argument, constant = (
        (f", %init: {scalar}", "")
        if init is None
        else ("", f"%init = stablehlo.constant dense<{init}> : {scalar}")
    )
    return f"""
    func.func @main(%x: {x}{argument}) -> {result} {{
      {constant}
      %0 = "stablehlo.reduce"(%x, %init) ({combiner.region(element)})
          {{dimensions = dense<{list(axes) or ""}> : tensor<{len(axes)}xi64>}} : ({x}, {scalar}) -> {result}
      return %0 : {result}
    }}"""


def reduced(x, init, axes, combiner):
    """Left to right, in row-major order, with the initial value once."""
    kept = [size for axis, size in enumerate(x.shape) if axis not in axes]
    moved = np.moveaxis(x, sorted(axes), range(len(axes)))
    steps = [moved[position] for position in np.ndindex(moved.shape[: len(axes)])]
    with np.errstate(all="ignore"):
        return np.asarray(functools.reduce(combiner.function, steps, np.full(kept, init, x.dtype)))


@dataclass(frozen=True)
class Case:
    text: str
    inputs: tuple
    expected: np.ndarray

    def __repr__(self):
        return f"{self.text}\n{[x.shape for x in self.inputs]}"


SIZES = st.sampled_from([0, 1, 1, 2, 3, 3, 4, 5, 7, 8, 9, 17, 33, 65])


@st.composite
def combiners_and_elements(draw):
    combiner = draw(st.sampled_from(list(COMBINERS.values())))
    return combiner, draw(st.sampled_from(combiner.elements))


@st.composite
def reductions(draw):
    shape = draw(st.lists(SIZES, max_size=4).filter(lambda s: np.prod(s) <= 1500))
    axes = draw(st.permutations([axis for axis in range(len(shape)) if draw(st.integers(0, 2))]))
    combiner, element = draw(combiners_and_elements())
    written = [draw(st.sampled_from([size, size, size, "?"])) for size in shape]
    x, init = elements_for(combiner, shape, element), elements_for(combiner, [], element, seed=1)
    return Case(
        reduce_text(written, axes, element, combiner), (x, init), reduced(x, init, axes, combiner)
    )


def windowed(x, init, windows, combiner, clamp=False):
    """One element at a time. A window is (size, stride, base dilation, dilation, low, high)."""

    def element(position):
        index = []
        for at, size, (_, _, spread, _, low, _) in zip(position, x.shape, windows, strict=True):
            at, last = at - low, (size - 1) * spread
            at = min(max(at, 0), last) if clamp else at
            if size == 0 or not 0 <= at <= last or at % spread:
                return init
            index.append(at // spread)
        return x[tuple(index)]

    shape = []
    for n, (size, stride, spread, dilation, low, high) in zip(x.shape, windows, strict=True):
        length = low + max(0, (n - 1) * spread + 1) + high
        shape.append(len(range(0, length - (size - 1) * dilation, stride)))
    result = np.empty(shape, x.dtype)
    for where in np.ndindex(*shape):
        offsets = np.ndindex(*(window[0] for window in windows))
        places = (
            [i * w[1] + k * w[3] for i, k, w in zip(where, ks, windows, strict=True)]
            for ks in offsets
        )
        with np.errstate(all="ignore"):
            result[where] = functools.reduce(combiner.function, map(element, places), init)
    return result


def window_text(shape, result_shape, windows, element, combiner, clamp=False, init=None):
    """`stablehlo.reduce_window` cannot clamp, so that case is written as a region."""
    x, scalar, result = tensor(shape, element), tensor([], element), tensor(result_shape, element)
    sizes, strides, spreads, dilations = ([window[i] for window in windows] for i in range(4))
    padding = [list(window[4:]) for window in windows]
    if clamp:
        op = f"""flow.reduction.region[] ins(%x : {x}) init(%init : {scalar}) dimensions = {list(range(len(shape)))}
            window = {sizes} strides = {strides} base_dilations = {spreads} window_dilations = {dilations}
            padding = {padding} padding_mode = 0 -> {result} {combiner.region(element, "flow.return")}"""
    else:
        op = f""""stablehlo.reduce_window"(%x, %init) ({combiner.region(element)})
            {{window_dimensions = {sizes}, window_strides = {strides}, base_dilations = {spreads},
             window_dilations = {dilations}, padding = {padding}}} : ({x}, {scalar}) -> {result}"""
    argument, constant = (
        (f", %init: {scalar}", "")
        if init is None
        else ("", f"%init = stablehlo.constant dense<{init}> : {scalar}")
    )
    return f"func.func @main(%x: {x}{argument}) -> {result} {{\n{constant}\n%0 = {op}\nreturn %0 : {result} }}"


_USUALLY_ONE = st.sampled_from([1, 1, 1, 2, 3])
_PADDING = st.sampled_from([0, 0, 0, 0, 1, 2, -1, -2])
WINDOWS = st.tuples(st.integers(1, 3), _USUALLY_ONE, _USUALLY_ONE, _USUALLY_ONE, _PADDING, _PADDING)


@st.composite
def window_reductions(draw):
    shape = draw(st.lists(SIZES, min_size=1, max_size=3).filter(lambda s: np.prod(s) <= 150))
    windows, clamp = [draw(WINDOWS) for _ in shape], draw(st.integers(0, 3)) == 0
    combiner, element = draw(combiners_and_elements())
    x, init = elements_for(combiner, shape, element), elements_for(combiner, [], element, seed=1)
    expected = windowed(x, init[()], windows, combiner, clamp)
    dynamic = [draw(st.integers(0, 3)) == 0 for _ in shape]
    before, after = (
        ["?" if d else n for d, n in zip(dynamic, s, strict=True)] for s in (shape, expected.shape)
    )
    return Case(window_text(before, after, windows, element, combiner, clamp), (x, init), expected)

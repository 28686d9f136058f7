"""Generated functions, full of views and writes: each gives NumPy's values, or is refused.

For more seeds, run `python -m tests.frontend.test_trace_generated FIRST LAST`.
"""

import collections
import random
import re
import sys
import warnings

import numpy as np
import pytest

import workbench as wb
from tests.stages import assert_same

# In a template, A and B are arrays or NumPy's scalars, and N and M are Python's numbers. Every value
# is a small multiple of a power of two, so no result depends on how a sum is rounded.
VIEWS = """
    A.T | A[KEY] | A[KEY] | A[KEY] | A[...] | A.reshape(-1) | A.reshape(-1) | A.reshape(SHAPE)
    A.reshape(SHAPE, order=ORDER) | A.ravel() | A.ravel(ORDER) | A.flatten(ORDER) | A.squeeze()
    A.swapaxes(0, -1) | np.moveaxis(A, 0, -1) | np.flip(A, AXIS) | np.expand_dims(A, AXIS) | A.real
    A.imag | A.conj() | A.view() | A.view(A.dtype.str.replace("i","u")) | np.atleast_2d(A) | A[i]
    A[..., i] | A[i, ...] | A.diagonal() | np.einsum("ii->i", A) | np.einsum("ij->ji", A)
    np.einsum("...", A) | np.einsum("iij->ji", A) | np.broadcast_to(A, (2, *A.shape))
    np.array_split(A, 2, AXIS)[0] | A.astype(TYPE, copy=False) | np.diff(A, 0) | A.mT
"""
NEW_ARRAYS = """
    A + B | A - B.T | A * 2 | A.T * 2 | -A | A + N | N - A | A * N | A < N | A == B | N >= A | A // 2
    A.copy() | A.copy(ORDER) | np.copy(A) | A.astype(TYPE) | np.zeros_like(A) | np.full_like(A, N)
    np.ones(SHAPE, TYPE, ORDER, like=x) | np.where(A > 1, A, B) | np.where(A > 1, A, N) | A @ A.T
    np.clip(A, N, M) | np.clip(A, 0, N) | np.maximum(A, N) | A.sum() | A.sum(AXIS) | A.max(AXIS)
    A.min(AXIS, keepdims=True) | A.cumsum(AXIS) | np.sort(A, AXIS) | A.argmax(AXIS) | A[[1, 0]]
    A[..., [0, 1, 1]] | A[:, j] | A.take(j, AXIS) | np.concatenate([A, A], AXIS) | np.stack([A, A], AXIS)
    np.roll(A, 1, AXIS) | np.tile(A, 2) | A.repeat(2, AXIS) | np.pad(A, 1) | np.triu(A) | np.dot(A, B)
    np.einsum("ij,kj->ki", A, A) | np.tensordot(A, A, A.ndim) | np.add.outer(A, B) | A.round()
    np.diff(A) | A[MASK] | A * 2**N | A ** 2 | np.isclose(A, N) | np.isscalar(A) + A
    isinstance(A, np.ndarray) + A
"""
NUMBERS = """
    N + M | N - M | N * M | -N | ~N | abs(N) | N // M | N % M | N / 4 | 2**N | N**2 | N > M | N == M
    N & M | N << 2 | N >> 1 | round(N) | divmod(N, M)[1] | isinstance(N, int) + N
"""
WRITES = """
    A += 1 | A *= 2 | A -= B | A += N | A[KEY] = N | A[KEY] = 7 | A[KEY] += 1 | A[KEY] *= 2 | A[...] = B
    A[..., 0] = 9 | A[i] = 5 | A[i] += 1 | A[j] += 1 | A[[1, 0]] = 3 | A[A > 2] = N | A[MASK] = 4
    A.fill(N) | A.sort(AXIS) | A.real = 2 | A.imag = N | np.add(A, 1, out=B) | np.negative(A, out=A)
    np.add.at(A, j, N) | np.multiply.at(A, [0, 0], 1.5) | np.maximum.at(A, j, N)
    A.reshape(-1)[1] = 9 | A.T.reshape(-1)[0] = 8 | A.ravel()[-1] = 6 | A.ravel(ORDER)[0] += 1
"""
TYPES = ["f4", "f8", "i8", "i4", "u1", "i1", "?", "c16"]
ITEMS = ["0", "-1", "1", ":", ":", "1:", ":2", "::2", "::-1", "None", "..."]


def templates(table):
    return [template.strip() for template in re.split(r"[|\n]", table) if template.strip()]


def draw_array(rng):
    """A function that makes an array afresh, since a copy would lose its layout."""
    shape = [rng.choice([1, 2, 2, 3, 3]) for _ in range(rng.choice([0, 1, 2, 2, 2, 3, 3]))]
    steps = [rng.choice([1, 1, 1, 1, 2, -1]) for _ in shape]
    sizes = [size * abs(step) for size, step in zip(shape, steps, strict=True)]
    values = np.random.default_rng(rng.getrandbits(32)).integers(0, 9, sizes)
    dtype, order = rng.choice(TYPES), rng.choice("CCF")
    return lambda: np.array(values, dtype, order=order)[(*(np.s_[::step] for step in steps), ...)]


def draw_line(rng, variables):
    """A statement on these variables, and the name that it assigns to, if any."""
    arrays = [name for name in variables if name[0] in "xyv"]
    numbers = [name for name in variables if name[0] in "stn"]
    first = rng.choice(arrays[-2:] if rng.random() < 0.5 else arrays)
    shape = np.shape(variables[first])
    blanks = {
        "A": first,
        "B": rng.choice(arrays),
        "N": rng.choice(numbers),
        "M": rng.choice([*numbers, "3", "300", "0.5"]),
        "KEY": ", ".join(rng.choices(ITEMS, k=rng.randint(1, max(len(shape), 1)))),
        "SHAPE": rng.choice([shape[::-1], (*shape, 1), (-1, *shape[-1:]), (*shape[:1], -1)]),
        "MASK": [rng.random() < 0.6 for _ in range(rng.choice([2, 3]))],
        "AXIS": rng.choice([0, -1, 1]),
        "ORDER": repr(rng.choice("CF")),
        "TYPE": repr(rng.choice(TYPES)),
    }
    table = rng.choices([VIEWS, NEW_ARRAYS, NUMBERS, WRITES], [4, 4, 1, 4])[0]
    pattern = rf"(?<![.\w])({'|'.join(blanks)})\b"
    line = re.sub(pattern, lambda blank: str(blanks[blank[0]]), rng.choice(templates(table)))
    if table is WRITES:
        return line, None
    name = f"{'n' if table is NUMBERS else 'v'}{len(variables)}"
    return f"{name} = {line}", name


def source_of(lines, names):
    body = "".join(f"    {line}\n" for line in lines)
    return f"def function(x, y, s, t, i, j):\n{body}    return {', '.join(names)}\n"


def function_of(source):
    scope = {"np": np}
    exec(source, scope)
    return scope["function"]


def is_exact(x):
    """Whether sums of such values are exact, in any order."""
    x = np.asarray(x)
    return (
        x.dtype != object
        and x.size < 200
        and np.all((abs(x * 1.0) < 1000) & (x * 8.0 == np.round(x * 8.0)))
    )


def may_cast_out_of_range(line, variables):
    """NumPy leaves the cast of a float to an integer type that cannot hold it undefined."""
    used = [np.asarray(variables[name]) for name in re.findall(r"\w+", line) if name in variables]
    kinds = " ".join(x.dtype.str for x in used) + line
    return (
        re.search(r"astype|\.at\(|\] = |fill|full_like|real = ", line)
        and re.search(r"f4|f8|c16|1\.5", kinds)
        and re.search(r"i1|u\d", kinds)
        and any(np.any((x.real < 0) | (x.real > 50)) for x in used)
    )


def generate(seed):
    """The source of a function that NumPy can run, and a function that makes its inputs."""
    rng = random.Random(seed)
    makers = draw_array(rng), draw_array(rng)
    numbers = rng.choices([0, 1, 2, 3, -1, -2, 300, -300, 0.5, -1.5, 2.0, True], k=2)

    def inputs():
        return [*(make() for make in makers), *numbers, np.int64(-1), np.array([0, -1, 0])]

    lines, names, values = [], list("xyst"), inputs()[:4]
    while len(lines) < 10:
        variables = dict(zip(names, values, strict=True))
        line, name = draw_line(rng, variables)
        if may_cast_out_of_range(line, variables):
            continue
        longer = [*names, name] if name else names
        try:
            results = function_of(source_of([*lines, line], longer))(*inputs())
        except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError):
            continue
        if all(map(is_exact, results)):
            lines, names, values = [*lines, line], longer, results
    return source_of(lines, names), inputs


def outcome(seed):
    """Either "equal", or "refused" and why. A wrong value fails an assertion."""
    with warnings.catch_warnings(action="ignore"):
        source, inputs = generate(seed)
        function = function_of(source)
        try:
            module = wb.trace(function, *inputs())
        except wb.Error as problem:
            return f"refused: {problem.cause:.90}"
        actual, expected = wb.interpret(module, *inputs()), function(*inputs())
    # Adding False keeps the type, and drops the sign of a zero: in a maximum, NumPy may pick either.
    actual, expected = ([np.add(x, False) for x in side] for side in (actual, expected))
    assert_same(tuple(actual), tuple(expected), where=f"seed {seed}: {inputs()}\n{source}")
    return "equal"


@pytest.mark.parametrize(
    "seeds", [range(60), pytest.param(range(60, 660), marks=pytest.mark.slow)], ids=["few", "many"]
)
def test_a_generated_function_gives_numpys_values_or_is_refused(seeds):
    outcomes = list(map(outcome, seeds))
    assert outcomes.count("equal") > 0.85 * len(seeds), "refusing everything is no way to be right"


if __name__ == "__main__":
    counts = collections.Counter()
    for seed in range(*map(int, sys.argv[1:])):
        try:
            counts[outcome(seed)] += 1
        except AssertionError as failure:
            counts["wrong"] += 1
            print(failure)
    for name, count in counts.most_common():
        print(count, name)

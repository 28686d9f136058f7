"""A kernel does what its text would do in Python."""

import random

import numpy as np
import pytest

import workbench as wb
from workbench.backend.cpu.cache import machine_code
from workbench.backend.cpu.kernels import KernelSource


def random_kernel(rng):
    def number():
        x, y = rng.choices(["a", "b", "n", "m", "3", "-2"], k=2)
        return rng.choice(
            [f"{x} + {y}", f"{x} - {y}", f"{x} * -2", f"{x} // 3", f"({x} == {y}) * 5"]
        )

    def test():
        relation = rng.choice(["<", "<=", ">", ">=", "==", "!="])
        plain = f"{number()} {relation} {number()}"
        return rng.choice([plain, f"not -4 <= {plain}", f"a > 0 and ({plain} or b < 0)"])

    def lines(depth):
        inner = lambda: [f"    {line}" for line in lines(depth + 1)]  # noqa: E731
        for kind in rng.choices(range(3 if depth == 3 else 8), k=2):
            i = f"i{rng.getrandbits(40)}"
            if kind < 3:
                yield [f"a = ({number()}) // 2", "a, b = b, a", "b = b + 1"][kind]
            elif kind == 3:
                yield from [f"if {test()}:", *inner(), "else:", *inner()]
            elif kind == 4:
                yield from [f"if {test()} and a == 1:", "    return b"]
            elif kind == 5:
                yield from [
                    f"for {i} in range(m, n, {rng.randint(1, 3)}):",
                    f"    b = b + {i}",
                    *inner(),
                ]
            elif kind == 6:
                yield from [f"for {i} in range(n):", *inner()]
            else:
                yield from [f"{i} = 0", "while True:", *inner(), f"    {i} = {i} + 1"]
                yield from [f"    if not {i} < m:", "        break"]

    body = ["a = n", "b = m", *lines(0), "return a * 1000 + b"]
    return "def kernel(n, m):\n" + "".join(f"    {line}\n" for line in body)


@pytest.mark.parametrize("seed", range(25))
def test_random_control_flow_agrees_with_python(seed):
    text, scope = random_kernel(random.Random(seed)), {}
    exec(text, scope)
    kernel = machine_code(KernelSource(text, (False, False)))
    for n in range(-2, 4):
        for m in range(-2, 3):
            assert kernel(n, m) == scope["kernel"](n, m), text


@pytest.mark.parametrize(
    "bounds", [(-(2**63), 2**63 - 1, 2**62), (2**63 - 5, 2**63 - 1, 3), (5, -5, 1)]
)
def test_a_loop_counts_rightly_at_the_ends_of_64_bits(bounds):
    text = "def kernel(a, b, c):\n n = 0\n for i in range(a, b, c):\n  n = n + 1\n return n\n"
    assert machine_code(KernelSource(text, (False,) * 3))(*bounds) == len(range(*bounds))


def test_an_integer_beyond_64_bits_does_not_reach_a_kernel():
    with pytest.raises(OverflowError):
        machine_code(KernelSource("def kernel(n):\n return n\n", (False,)))(2**64)


def test_small_copies_share_their_kernels_whatever_their_sizes():
    pieces = [
        np.arange(rows * 5, dtype=np.float32).reshape(rows, 5) + rows for rows in range(2, 40)
    ]
    kernel = wb.compile(wb.trace(lambda *xs: np.concatenate(xs), *pieces))
    np.testing.assert_array_equal(kernel(*pieces), np.concatenate(pieces))
    assert len(kernel.build.program.kernels) <= 5

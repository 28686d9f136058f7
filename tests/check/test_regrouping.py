"""No regrouping of a made-up formula is ever called wrong, whatever is done with its result."""

import random

import pytest

import workbench as wb
from tests.algebra import rewritten

OUTER = ["{}", "{}", "tanh({})", "floor({})", "gt({}, x)", "eq({}, y)", "maximum({}, 0)", "f16({})"]
OUTER += ["divide(1, {})", "exponential({})", "select(lt({}, 1), x, z)", "i32({})", "sqrt({})"]
TERMS = ["x", "y", "z", "x", "y", "z", "3", "0.1", "sine(x)", "multiply(y, 0.3)", "abs(z)", "-7"]


def grouped(rng, op, terms):
    if len(terms) == 1:
        return terms[0]
    cut = rng.randrange(1, len(terms))
    return f"{op}({grouped(rng, op, terms[:cut])}, {grouped(rng, op, terms[cut:])})"


def regrouping(seed):
    rng = random.Random(seed)
    op, outer = rng.choice(["add", "add", "multiply"]), rng.choice(OUTER)
    terms = ["x", "y", "z", *rng.choices(TERMS, k=rng.randrange(3))]
    before, after = (outer.format(grouped(rng, op, rng.sample(terms, len(terms)))) for _ in "ab")
    return before, after, rng.choice(["f16", "bf16", "f32", "f64"]), rng.choice([(4,), (300,)])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
def test_a_regrouping_is_never_wrong(seed):
    report = wb.check(rewritten(*regrouping(seed)), compiled=False)
    assert report.ok, f"{regrouping(seed)}\n{report}"

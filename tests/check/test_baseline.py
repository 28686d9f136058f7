"""The time that stages are compared with is that of what its name says."""

import numpy as np
import pytest

import workbench as wb
from workbench.check import Checker, baseline
from workbench.measure.timing import Timing

X = np.arange(6, dtype=np.float32)[::-1].reshape(2, 3)


@pytest.fixture(autouse=True)
def timed(monkeypatch):
    """What each timed call gave, twice over."""
    results = []

    def measure(call):
        results.extend([call(), call()])
        return Timing(len(results), 0)

    monkeypatch.setattr(baseline, "measure", measure)
    return results


def name_for(module, *inputs):
    return Checker(wb.lower(module, []), inputs).baseline.name


@pytest.mark.parametrize("name", wb.examples.names())
def test_an_example_is_compared_with_its_numpy_version(name):
    assert name_for(wb.examples.load(name)) == "NumPy"


def test_a_traced_function_is_timed_on_arguments_like_its_own(timed):
    seen = []

    def function(weights, x, scale):
        seen.append((type(x), type(scale)))
        return {"y": x * weights["b"] - weights["a"], "n": x.sum() * scale}

    module = wb.trace(function, {"b": X, "a": X + 1}, X, 2)
    assert name_for(wb.lower(module, "hlo-to-linalg").final, X + 1, X, X, 3) == "NumPy"
    assert seen[1:] == [(np.ndarray, int)] * 3
    assert timed[0]["n"] == 45


def test_a_function_that_writes_to_its_argument_starts_afresh_each_time(timed):
    def double(x):
        x *= 2
        return x

    assert name_for(wb.trace(double, X), X) == "NumPy with copying"
    np.testing.assert_array_equal(timed, [X * 2, X * 2])


def test_anything_else_is_not_called_numpy(capsys):
    def talkative(x):
        print("hello")
        return -x

    factor = 2
    stale = wb.trace(lambda x: x * factor, X)
    factor = 3
    take = wb.trace(lambda x, i: x[i], X, np.array([0]))
    for module, *inputs in (
        [wb.parse(str(stale)), X],
        [stale, X],
        [wb.trace(talkative, X), X],
        [take, X, np.array([7])],
    ):
        assert name_for(module, *inputs) == "the IR op by op"
    assert capsys.readouterr().out == "hello\n"


def test_both_sides_of_a_comparison_share_one_baseline(timed):
    comparison = wb.compare(wb.parse(str(wb.trace(np.negative, X))), [], "hlo-to-linalg", X)
    left, right = comparison.wait()
    assert len(timed) == 2 and left.numpy == right.numpy
    assert left.table()[-1][0] == comparison.progress[1]["numpy"]["name"] == "the IR op by op"
    comparison.close()

"""`jnp.linalg`, for which JAX would call LAPACK."""

import numpy as np
import pytest

import workbench as wb
from tests.stages import assert_every_stage, assert_same, random_array
from tests.tools import jax


def positive_definite(shape, dtype):
    x = random_array(shape, dtype)
    return x @ x.mT.conj() + 4 * np.eye(shape[-1], dtype=dtype)


@pytest.mark.parametrize("name", ["cholesky", "inv", pytest.param("det", marks=pytest.mark.slow)])
def test_linear_algebra_is_spelled_out(name):
    a = positive_definite([4, 4], "f4")
    module = wb.from_jax(getattr(jax().numpy.linalg, name), a)
    for stage in (module, wb.lower(module).final):
        assert_same(wb.interpret(stage, a), getattr(np.linalg, name)(a), tolerance=1e-5)


def test_what_jax_cannot_spell_out_is_refused_by_name():
    a = positive_definite([4, 4], "f4")
    with pytest.raises(wb.Error, match="calls @lapack_ssyevd"):
        wb.interpret(wb.from_jax(jax().numpy.linalg.eigvalsh, a), a)


@pytest.mark.parametrize(
    ("element", "dtype", "lower"),
    [("f32", "f4", True), ("complex<f64>", "c16", False), ("f16", "f2", False)],
)
def test_cholesky_reads_one_triangle(element, dtype, lower):
    a, type = positive_definite([2, 3, 3], dtype), f"tensor<?x3x3x{element}>"
    text = f"""func.func @main(%a: {type}) -> {type} {{
      %l = stablehlo.cholesky %a{", lower = true" * lower} : {type}
      return %l : {type}
    }}"""
    expected = np.linalg.cholesky(a.astype(np.result_type(dtype, "f4")), upper=not lower)
    half = np.tril(a) if lower else np.triu(a)
    tolerance = 4 * np.finfo(dtype).eps
    terms = np.abs(half / expected.diagonal(0, 1, 2).min())  # Products are subtracted from these.
    expected = expected.astype(dtype)
    assert_every_stage(text, [half], expected, "default", tolerance, ["input"], terms)

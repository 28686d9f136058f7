import jax
import pytest


@pytest.fixture(autouse=True)
def in_32_bits():
    """Other tests switch JAX's 64-bit types on, for the whole process."""
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", False)
    yield
    jax.config.update("jax_enable_x64", before)

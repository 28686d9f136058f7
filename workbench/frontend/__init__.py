"""Where programs come from, other than text: NumPy, JAX, notebook cells and the examples.

This package imports nothing above `dialects`.
"""

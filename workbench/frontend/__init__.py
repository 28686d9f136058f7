"""Where programs come from, besides text: NumPy, JAX, PyTorch, notebook cells and the examples.

This package imports nothing above `interpreter`.
"""

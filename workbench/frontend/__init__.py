"""Where programs come from, other than text: JAX, and the built-in examples.

This package imports nothing above `dialects`.
"""

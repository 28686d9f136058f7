"""Making programs up, checking a pass on them, and shrinking the one that fails.

Start with `fuzzer`. This package imports `check` and what is below that.
"""

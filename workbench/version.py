"""On PyPI, `workbench` is another project, so the distribution has a name of its own."""

DISTRIBUTION = "tensor-workbench"
__version__ = "0.2.0"

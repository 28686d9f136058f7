"""`target="gpu"`: launches as WGSL, run through wgpu.

`kernels.py` writes one launch as WGSL, with the arithmetic of `scalars.py` and the functions of
`library.py`. `host.py` writes the Python that calls the kernels, and `device.py` runs them.
"""

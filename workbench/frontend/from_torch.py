"""Programs from PyTorch. The work is done in `pytorch/`, which needs PyTorch to be imported."""

import importlib.util
from typing import Any

from workbench.ir import Error, Module


def from_torch(model: Any, /, *tensors: Any, dynamic_shapes: Any = None, **keywords: Any) -> Module:
    """The StableHLO for a PyTorch module or function, on tensors of these shapes and types.

    Its inputs are the tensors among the arguments, and its results those that are returned. Weights
    are constants that share the model's memory. `dynamic_shapes` is as for `torch.export.export`.
    """
    if not importlib.util.find_spec("torch"):
        raise Error("wb.from_torch needs PyTorch; install it with `pip install torch`")
    import torch

    from workbench.frontend.pytorch.capture import capture, convert

    if isinstance(model, torch.export.ExportedProgram):
        if dynamic_shapes is not None:
            raise Error("an exported program has its dynamic shapes already")
        return convert(model, "exported")
    if not callable(model):
        raise Error(f"wb.from_torch needs a module or a function, but got {type(model).__name__}")
    return capture(model, tensors, keywords, dynamic_shapes).module

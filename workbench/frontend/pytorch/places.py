"""Where a node of PyTorch's graph came from: a line of Python, in one of the model's modules."""

import dataclasses
import linecache
import os
import re
import sys
from typing import Any

import torch

from workbench.frontend.tracing.places import location_in, shown_name
from workbench.ir import Location

_FRAME = re.compile(r'File "(.*)", line (\d+), in ')
_TORCH = os.path.dirname(torch.__file__) + os.sep
_OURS = os.path.dirname(__file__) + os.sep

# Dynamo writes `L['self']._modules['h'][3]` for `h.3`. "model" is what `capture.py` calls it.
_ROOT = re.compile(r"^(?:[LG]\['\w+'\]|model|uses)\.?")
_SUBSCRIPT = re.compile(r"(?:\.?_modules)?\['?(\w+)'?\]")


class NotingLines(torch.overrides.TorchFunctionMode):
    """`torch.export` notes only the lines of methods called `forward`. This notes any."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_code.co_filename.startswith(_TORCH):
            frame = frame.f_back
        is_ours = frame.f_code.co_filename.startswith(_OURS)
        note = {} if is_ours else {"workbench": location_in(frame.f_code, frame.f_lasti)}
        with torch.fx.traceback.annotate(note):
            return function(*args, **kwargs or {})


def location_of(node: torch.fx.Node) -> Location:
    """The innermost line that is not PyTorch's own, if there is one."""
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    frames = [each for each in frames if not each[0].startswith(_OURS)]
    own = [each for each in frames if not each[0].startswith(_TORCH)] or frames
    paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    layer = _SUBSCRIPT.sub(r".\1", _ROOT.sub("", paths[-1])).lstrip(".") if paths else ""
    if noted := node.meta.get("custom", {}).get("workbench"):
        return dataclasses.replace(noted, layer=layer)
    if not own:
        return Location("<torch>", layer=layer)
    file, line = own[-1][0], int(own[-1][1])
    text = linecache.getline(file, line).rstrip("\n")
    return Location(shown_name(file), line, len(text) - len(text.lstrip()) + 1, text, layer)

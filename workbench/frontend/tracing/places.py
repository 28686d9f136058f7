"""Finding the line of the user's Python that is running, or that raised."""

import functools
import itertools
import linecache
import os
import site
import sys
import sysconfig
from pathlib import Path
from types import CodeType, FrameType

from workbench.frontend.magic import running_shell
from workbench.ir import UNKNOWN_LOCATION, Location


def is_users(frame: FrameType) -> bool:
    module = str(frame.f_globals.get("__name__"))
    return not f"{module}.".startswith(("numpy.", "workbench.frontend.tracing.", "workbench.ir."))


def is_librarys(frame: FrameType) -> bool:
    """Whether the frame runs code that the user did not write: Python's, a package's or ours."""
    return is_library_file(frame.f_code.co_filename)


@functools.cache
def is_library_file(file: str) -> bool:
    folders = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
    return file.startswith((*folders, f"{Path(__file__).parents[2]}{os.sep}"))


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def users_frame() -> FrameType:
    frame = sys._getframe()
    while not is_users(frame) and frame.f_back is not None:
        frame = frame.f_back
    return frame


def location_in(code: CodeType, instruction: int) -> Location:
    """Where the instruction at this byte offset was written."""
    line, _, column, _ = next(itertools.islice(code.co_positions(), instruction // 2, None))
    line = line or code.co_firstlineno
    text = linecache.getline(code.co_filename, line).rstrip("\n")
    before = text.encode()[: column or 0].decode(errors="ignore")  # Python counts bytes.
    return Location(shown_name(code.co_filename), line, len(before) + 1, text)


def shown_name(file: str) -> str:
    """A notebook's cell is `In[3]`, not the temporary file that Python knows it by."""
    shell = running_shell()
    label = shell.compile.format_code_name(file) if shell else None
    return label[1] if label else file


def users_line(problem: BaseException) -> Location:
    """The innermost line on the way to an exception that is not a library's."""
    steps, step = [], problem.__traceback__
    while step is not None:
        steps += [step] * (not is_librarys(step.tb_frame))
        step = step.tb_next
    return location_in(steps[-1].tb_frame.f_code, steps[-1].tb_lasti) if steps else UNKNOWN_LOCATION

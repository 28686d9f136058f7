"""Saying whose fault it is when an op's own code raises a Python exception.

An op refuses a bad program with `self.error(...)`. Any other exception is a bug in the op's class,
and that class is either Workbench's or a user's.
"""

import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path

from workbench.ir.errors import Error, Location
from workbench.ir.operation import Operation

NO_BUGS = (Error, MemoryError, RecursionError)
"""The exceptions that a right op may raise too."""

_LIBRARIES = (
    str(Path(__file__).parent.parent),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    "<frozen",
)


class Crash(Error):
    """A method of an op's class raised an exception. That says nothing about the program."""

    is_ours = False  # Whether the class is one of Workbench's.


def crash(problem: Exception, kind: type[Operation], method: str, location: Location) -> Crash:
    what = f"`{method}` of {kind.name} raised {type(problem).__name__}: {problem}"
    if kind.__module__.startswith("workbench."):
        error = Crash(f"this is a fault of Workbench's own, not of your program: {what}", location)
        error.is_ours = True
        error.frames = _listed(traceback.extract_tb(problem.__traceback__)[-3:])
    else:
        error = Crash(f"your op's class {kind.__name__} has a fault: {what}", location)
        error.frames = users_frames(problem, getattr(kind, method, None))
    return error


def users_frames(problem: Exception, function: object) -> str:
    """The traceback, without the libraries' frames. Those in the file of `function` all stay."""
    home = getattr(getattr(function, "__code__", None), "co_filename", None)
    frames = traceback.extract_tb(problem.__traceback__)
    theirs = [f for f in frames if f.filename == home or not f.filename.startswith(_LIBRARIES)]
    return _listed(theirs[-10:])


def _listed(frames: Iterable[traceback.FrameSummary]) -> str:
    lines = []
    for frame in frames:
        # A notebook's cell has no file name that would mean anything.
        file = f"{frame.filename}, " if Path(frame.filename).is_file() else ""
        lines.append(f"  {file}line {frame.lineno}, in {frame.name}\n    {frame.line or ''}")
    return "\n".join(lines)

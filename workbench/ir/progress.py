"""When long work on a program shows a progress bar. `views` draws it."""

import itertools
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from workbench.ir import hooks
from workbench.ir.operation import Operation

LARGE_PROGRAM = 300  # Ops. Size decides, and not time, so that a notebook runs alike everywhere.


def progress_on(
    program: Operation, title: str, total: int, large: int = LARGE_PROGRAM
) -> AbstractContextManager[Callable[[int], None]]:
    """Gives a function to call with how many are done. Views, on their threads, have their own."""
    is_large = any(itertools.islice(program.walk(), large, None))
    if is_large and threading.current_thread() is threading.main_thread():
        return hooks.progress_bar(title, total)
    return nullcontext(lambda done: None)

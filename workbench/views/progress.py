"""A progress bar, for a notebook or a terminal. It leaves nothing behind."""

import html
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from workbench.frontend.magic import running_shell

_SECONDS_BETWEEN_UPDATES = 0.1
_IS_DRAWN = ContextVar("is_drawn", default=False)
_NOTHING = {"text/html": ""}


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with how many are done. Only the outermost bar is drawn."""
    if _IS_DRAWN.get():
        yield lambda done: None
        return
    draw = _in_notebook if hasattr(running_shell(), "kernel") else _in_terminal
    token = _IS_DRAWN.set(True)
    try:
        with draw(title, total) as show:
            yield show
    finally:
        _IS_DRAWN.reset(token)


@contextmanager
def _in_notebook(title: str, total: int) -> Iterator[Callable[[int], None]]:
    from IPython.display import display

    def bar(done: int) -> dict[str, str]:
        meter = f'<progress value="{done}" max="{total}"></progress>'
        return {"text/html": f"<label>{html.escape(title)} {meter} {done} of {total}</label>"}

    # It starts as it ends, empty, so that a stored notebook is the same in every run.
    handle, shown_at = display(_NOTHING, raw=True, display_id=True), 0.0
    handle.update(bar(0), raw=True)

    def show(done: int) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at > _SECONDS_BETWEEN_UPDATES:
            handle.update(bar(done), raw=True)
            shown_at = time.monotonic()

    try:
        yield show
    finally:
        handle.update(_NOTHING, raw=True)


@contextmanager
def _in_terminal(title: str, total: int) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    is_hidden = not console.is_terminal
    with Progress(
        console=console, transient=True, redirect_stdout=False, disable=is_hidden
    ) as progress:
        task = progress.add_task(title, total=total)
        yield lambda done: progress.update(task, completed=done)

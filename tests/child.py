"""Running a dangerous test in another process, under caps on memory and time.

If it hangs or crashes, that one test fails. Starting a process takes seconds, so tests share one.
"""

import _thread
import atexit
import functools
import importlib
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback

import pytest

ALLOWANCE = "1G"  # What Workbench is told that it may use.
HARD_CAP = 3 * 2**30  # What the system lets it have.
PATIENCE = 300  # Seconds on a busy machine. No test takes a tenth of this.


def in_child(test):
    """Decorates a test that takes no fixtures, only parameters that can be pickled."""

    @functools.wraps(test)
    def in_parent(**parameters):
        process, pipe = _child()
        pipe.send((test.__module__, test.__name__, parameters))
        try:
            failure = pipe.recv() if pipe.poll(PATIENCE) else TimeoutError()
        except EOFError as death:
            failure = death
        if isinstance(failure, Exception):
            process.kill()
            process.join()
            _child.cache_clear()
            failure = f"the child ended with {process.exitcode}, after {failure!r}"
        if failure:
            pytest.fail(failure, pytrace=False)

    return in_parent


def assert_interrupt_stops(work, after=0.2):
    """Press Interrupt, as Jupyter does, once `work` has had so many seconds of processor time."""
    start, is_over = time.process_time(), threading.Event()

    def press():
        while not is_over.wait(0.01):
            if time.process_time() - start > after:
                is_posix = os.name == "posix"
                return os.kill(os.getpid(), signal.SIGINT) if is_posix else _thread.interrupt_main()

    threading.Thread(target=press).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            work()
    finally:
        is_over.set()


@functools.cache
def _child():
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=[theirs], daemon=True)
    process.start()
    theirs.close()
    atexit.register(process.kill)
    return process, ours


def _serve(pipe):
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (HARD_CAP, HARD_CAP))
    os.environ |= {"WORKBENCH_MEMORY": ALLOWANCE, "OPENBLAS_NUM_THREADS": "1"}
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    while True:
        module, name, parameters = pipe.recv()
        try:
            getattr(importlib.import_module(module), name).__wrapped__(**parameters)
            pipe.send(None)
        except BaseException:
            pipe.send(traceback.format_exc())

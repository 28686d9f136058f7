"""`workbench doctor`: checking an installation, and saying how to repair it."""

import importlib.metadata
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from workbench import limits
from workbench.analysis.target import register_bits
from workbench.backend import store
from workbench.backend.threads import thread_count
from workbench.cli.lessons import TOUR, shipped_lessons
from workbench.frontend import examples
from workbench.ir import Error, counted
from workbench.version import DISTRIBUTION, __version__


def _quoted(word: str) -> str:
    """For a command that the reader will paste. Windows knows only double quotes."""
    if sys.platform == "win32":
        return f'"{word}"' if re.search(r"[ <>&]", word) else word
    return shlex.quote(word)


_PYTHON = _quoted(sys.executable)
_REINSTALL = f"In Workbench's folder, run: {_PYTHON} -m pip install --force-reinstall ."
_WIDGET_EXTENSIONS = {
    "@jupyter-widgets/jupyterlab-manager": "jupyterlab_widgets",
    "anywidget": "anywidget",
}
_LEAST_MEMORY = 2**29
_PATIENCE = 600  # Seconds.
_TRIAL = """
import numpy as np, workbench as wb
x = np.arange(400, dtype=np.float32).reshape(4, 100)
kernel = wb.compile(wb.lower(wb.trace(lambda x: x.sum(1), x)).final)
assert (kernel(x) == x.sum(1)).all(), "a kernel gave wrong values"
"""
_GPU_TRIAL = """
import numpy as np, workbench as wb
from workbench.backend.gpu.device import default_device
try:
    default_device()
except wb.Error as problem:
    raise SystemExit(print(f"none in use: {problem.cause}"))
x = np.arange(400, dtype=np.float32).reshape(4, 100)
kernel = wb.compile(wb.lower(wb.trace(lambda x: x.sum(1), x), "gpu").final, target="gpu")
assert (kernel(x) == x.sum(1)).all(), f"{kernel.device} gave wrong values"
print(kernel.device)
"""


class Ailment(Exception):
    def __init__(self, symptom: str, cure: str) -> None:
        super().__init__(symptom)
        self.cure = cure


def examine() -> bool:
    """Print a line for each check. One that fails does not stop the others."""
    is_well = True
    for name, check in CHECKS.items():
        try:
            print(f"ok       {name}: {check()}", flush=True)
        except Exception as problem:
            is_well = False
            cure = problem.cure if isinstance(problem, Ailment) else _REINSTALL
            print(f"PROBLEM  {name}: {problem}\n         {cure}", flush=True)
    return is_well


def _python() -> str:
    version = platform.python_version()
    if not (3, 11) <= sys.version_info[:2] <= (3, 14):
        raise Ailment(f"this is {version}", "Install Workbench with Python 3.11 to 3.14.")
    return f"{version} on {platform.system()} {platform.machine()}, at {sys.executable}"


def _packages() -> str:
    from packaging.requirements import Requirement

    installed = {}
    for wanted in map(Requirement, importlib.metadata.requires(DISTRIBUTION) or ()):
        if wanted.marker is None or wanted.marker.evaluate({"extra": ""}):
            cure = f"Run: {_PYTHON} -m pip install {_quoted(f'{wanted.name}{wanted.specifier}')}"
            try:
                version = installed[wanted.name] = importlib.metadata.version(wanted.name)
            except importlib.metadata.PackageNotFoundError:
                raise Ailment(f"{wanted.name} is missing", cure) from None
            if not wanted.specifier.contains(version, prereleases=True):
                raise Ailment(f"{wanted.name} is {version}, but must be {wanted.specifier}", cure)
    others = (f"{name} {installed[name]}" for name in ("numpy", "numba", "jupyterlab"))
    return f"{DISTRIBUTION} {__version__}, {', '.join(others)}"


def _settings() -> str:
    try:
        threads, bits, _ = thread_count(), register_bits(), limits.memory_allowance()
    except Error as problem:
        raise Ailment(problem.cause, "Correct that variable, or unset it.") from None
    return f"{counted(threads, 'thread')}, and registers of {bits} bits"


def _memory() -> str:
    try:
        shortage = limits.lack_of_memory(_LEAST_MEMORY)
    except Error as problem:
        raise Ailment(problem.cause, "Correct that variable, or unset it.") from None
    if shortage:
        raise Ailment(f"a lesson {shortage}", "Shut down the kernels that you no longer use.")
    return f"at least {limits.amount(_LEAST_MEMORY)} is free"


def _cache() -> str:
    directory = store.cache_directory()
    try:
        store.write("doctor", bytes(2**16))
        store.discard("doctor")
    except OSError as problem:
        raise Ailment(
            f"cannot write to {directory} ({problem.strerror}), so each session compiles afresh",
            "Make room there, or set WORKBENCH_CACHE to a folder of your own.",
        ) from None
    return f"{limits.amount(store.trim())} of {limits.amount(store.MAX_CACHE_BYTES)} in {directory}"


def _kernels() -> str:
    """In another process, since a broken LLVM can crash the one that it is in."""
    command = [sys.executable, "-c", _TRIAL]
    trial = subprocess.run(command, capture_output=True, text=True, timeout=_PATIENCE)
    if trial.returncode == 0:
        return "one was compiled, and gave the right values"
    last_words = trial.stderr.strip().rpartition("\n")[2]
    if last_words.startswith(f"{Error.__module__}."):  # Our own refusal, which names its cause.
        raise Ailment(last_words.partition("error: ")[2], "Correct that, and try again.")
    raise Ailment(
        last_words or f"the process crashed with status {trial.returncode}",
        f"Unset any NUMBA_ variables, and run: {_PYTHON} -m pip install --force-reinstall numba",
    )


def _gpu() -> str:
    """A GPU is optional, so its absence is no problem. One that gives wrong values is."""
    trial = subprocess.run(
        [sys.executable, "-c", _GPU_TRIAL], capture_output=True, text=True, timeout=_PATIENCE
    )
    if trial.returncode:
        last_words = trial.stderr.strip().rpartition("\n")[2]
        raise Ailment(
            last_words or "its driver crashed", "Update the driver of your graphics card."
        )
    return trial.stdout.strip()


def _graphs() -> str:
    dot = shutil.which("dot")
    try:
        examples.load("row_sum").graph().pipe("svg", quiet=True)
    except Exception as problem:
        cure = f"Run: {_PYTHON} -m pip install --force-reinstall pygraphviz"
        raise Ailment(str(problem), f"Repair or remove {dot}." if dot else cure) from None
    return f"laid out by {dot or 'pygraphviz'}"


def _notebooks() -> str:
    from jupyter_client.kernelspec import get_kernel_spec

    spec = get_kernel_spec("python3")
    program = Path(spec.argv[0])  # Jupyter takes a bare `python` to mean its own.
    if program.is_absolute() and program.parent.resolve() != Path(sys.executable).parent.resolve():
        raise Ailment(
            f"they would run in {program}, as {spec.resource_dir} says",
            f"Remove that folder, or run: {_PYTHON} -m ipykernel install --user",
        )
    return "they run in this Python"


def _widgets() -> str:
    from jupyter_core.paths import jupyter_path

    for extension, package in _WIDGET_EXTENSIONS.items():
        if not any(Path(folder, extension).is_dir() for folder in jupyter_path("labextensions")):
            raise Ailment(
                f"JupyterLab lacks {extension}, so the explorer would not show",
                f"Run: {_PYTHON} -m pip install --force-reinstall --no-deps {package}",
            )
    return "JupyterLab has the extensions that the explorer needs"


def _lessons() -> str:
    names = [lesson.name for lesson in shipped_lessons()]
    if TOUR not in names:
        raise Ailment("they are missing", _REINSTALL)
    return f"{len(names)} are installed"


CHECKS: dict[str, Callable[[], str]] = {
    "Python": _python,
    "Packages": _packages,
    "Settings": _settings,
    "Memory": _memory,
    "Cache": _cache,
    "Kernels": _kernels,
    "GPU": _gpu,
    "Graphs": _graphs,
    "Notebooks": _notebooks,
    "Widgets": _widgets,
    "Lessons": _lessons,
}

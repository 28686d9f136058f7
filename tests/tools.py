"""The optional tools and data that tests use. Each skips the test, with the reason, if missing."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from workbench.ir import Error
from workbench.syntax import split_chunks


def not_on_windows(reason):
    return pytest.mark.skipif(os.name == "nt", reason=f"on Windows, {reason}")


def corpus(*parts):
    root = os.environ.get("WORKBENCH_CORPUS")
    if not root:
        pytest.skip(
            "set WORKBENCH_CORPUS to the folder with the StableHLO and upstream test programs"
        )
    return Path(root, *parts)


def corpus_chunks(*parts):
    """The `// -----` parts of a corpus file that hold something, each with its first line."""
    chunks = split_chunks(corpus(*parts).read_text())
    return [(text, line) for text, line in chunks if "func" in text]


def jax():
    module = pytest.importorskip("jax", reason="JAX is not installed")
    pytest.importorskip("jax.export")  # An older JAX does not import it by itself.
    module.config.update("jax_enable_x64", True)
    return module


def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed")


def transformers():
    torch()
    module = pytest.importorskip("transformers", reason="transformers is not installed")
    module.logging.disable_progress_bar()
    return module


def gpu():
    """The device, which may be one in software."""
    from workbench.backend.gpu.device import default_device

    try:
        return default_device()
    except Error as problem:
        pytest.skip(problem.cause)


def program(name, package):
    path = shutil.which(name)
    if path is None:
        pytest.skip(f"{name} is not installed (Debian's {package})")
    return path


def mlir_opt(text, *flags):
    """What `mlir-opt-22` prints for `text`. It must accept it."""
    command = [program("mlir-opt-22", "mlir-22-tools"), *flags]
    run = subprocess.run(command, input=text, capture_output=True, text=True)
    assert run.returncode == 0, f"{run.stderr}\n{text}"
    return run.stdout


def file_check(module, checks, folder):
    """Match a module's text against FileCheck directives."""
    (folder / "checks").write_text(checks)
    command = [sys.executable, "-m", "filecheck", str(folder / "checks")]
    run = subprocess.run(command, input=str(module), capture_output=True, text=True)
    assert run.returncode == 0, f"{run.stdout}{run.stderr}\n{module}"


_TO_LLVM = """--convert-elementwise-to-linalg --one-shot-bufferize=bufferize-function-boundaries
--convert-bufferization-to-memref --convert-linalg-to-loops --lower-affine --scf-forall-to-for
--expand-realloc --memref-expand --lower-vector-mask --lower-vector-multi-reduction
--convert-vector-to-scf=full-unroll --expand-strided-metadata --lower-affine --convert-scf-to-cf
--arith-expand --convert-math-to-llvm --convert-math-to-libm --convert-vector-to-llvm
--convert-to-llvm --reconcile-unrealized-casts"""


def in_llvm(text):
    return mlir_opt(text, *_TO_LLVM.split())


def mlir_runner(text):
    """What `mlir-runner-22` prints for a `@main` without results, with each address as 0."""
    runner = Path(program("mlir-runner-22", "mlir-22-tools")).resolve()
    names = "libmlir_runner_utils.so*", "libmlir_c_runner_utils.so*"
    libraries = ",".join(str(next((runner.parent.parent / "lib").glob(name))) for name in names)
    command = [runner, "--entry-point-result=void", f"--shared-libs={libraries}"]
    run = subprocess.run(command, input=in_llvm(text), capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return re.sub(r"base@ = 0x\w+", "base@ = 0x0", run.stdout)

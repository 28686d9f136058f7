"""The cell that opens each lesson, so that it runs where nothing has been installed."""

import re

from nbformat import NotebookNode, v4

from workbench.cli.lessons import INSTALL_CELL, NO_SOURCE
from workbench.version import DISTRIBUTION

_OPTIONAL = ("jax", "torch", "transformers")

# Workbench is on no index, so its name alone must never reach pip. Colab reads `@title`.
_CELL = """# @title Run this first: it installs what is missing, as on Colab.
import subprocess
import sys
from importlib import invalidate_caches, metadata

{no_source}  # The path or URL of Workbench's wheel, or git+URL. If it is empty, you are asked.
for package in [{packages}]:
    if not any(metadata.distributions(name=package)):
        if package == "{ours}":
            package = SOURCE or input("The path or URL of Workbench's wheel: ").strip()
        print(f"Installing {{package}}, which may take some minutes.")
        command = [sys.executable, "-m", "pip", "install", "--prefer-binary", package]
        if "google.colab" in sys.modules:  # A newer one would replace Colab's own server.
            command.append("jupyterlab==4.2.*")
        pip = subprocess.run(command, capture_output=True)
        if pip.returncode:
            raise RuntimeError(pip.stderr.decode(errors="replace"))
        invalidate_caches()"""


def optional_packages(code: str) -> list[str]:
    return [name for name in _OPTIONAL if re.search(rf"^(import|from) {name}\b", code, re.M)]


def install_cell(code: str) -> NotebookNode:
    """For a lesson with this code. It is folded in JupyterLab and Colab, and not on the site."""
    packages = ", ".join(f'"{name}"' for name in (DISTRIBUTION, *optional_packages(code)))
    text = _CELL.format(no_source=NO_SOURCE, packages=packages, ours=DISTRIBUTION)
    folded = {"jupyter": {"source_hidden": True}, "cellView": "form", "tags": ["remove-cell"]}
    return v4.new_code_cell(text, id=INSTALL_CELL, metadata=folded)

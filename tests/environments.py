"""Empty Python environments outside the checkout, and Workbench as a student would be given it."""

import os
import shutil
import subprocess
import sys
import tomllib

from tests import tools
from tests.browser import ROOT

OLDEST, NEWEST = "3.11", "3.14"
LOWEST = "--resolution=lowest-direct"

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]

# Nothing may lead back to the checkout, or to the environment of the tests.
ISOLATED = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "VIRTUAL_ENV")}


def run(*command, **options):
    options |= {"capture_output": True, "encoding": "utf-8"}
    done = subprocess.run(list(map(str, command)), env=ISOLATED, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def uv(*arguments, **options):
    return run(sys.executable, "-m", "uv", *arguments, **options)


def empty_environment(folder, version):
    """Gives its Python."""
    found = tools.program(f"python{version}", f"python{version}")
    uv("venv", "--python", found, folder / "environment")
    return shutil.which("python", path=folder / "environment" / ("bin", "Scripts")[os.name == "nt"])


def wheel(folder):
    uv("build", "--wheel", "--out-dir", folder, ROOT)
    return str(next(folder.glob("*.whl")))


def git_url(folder):
    """Of a new repository, so that it has the files as they are now."""
    copy = folder / "repository"
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in ["init"], ["add", "."], ["commit", "--message=All"]:
        run(*git, *step, cwd=copy)
    return f"git+{copy.as_uri()}"

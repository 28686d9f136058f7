"""What a student does first: install into an empty environment, and run the tour."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import environments
from tests.environments import NEWEST, OLDEST, PROJECT, run, uv

pytestmark = pytest.mark.slow

SYSTEMS = {
    "x86_64-manylinux_2_28": [OLDEST, NEWEST],
    "aarch64-manylinux_2_28": [OLDEST, NEWEST],
    "aarch64-apple-darwin": [OLDEST, NEWEST],
    "x86_64-apple-darwin": [OLDEST, "3.13"],
    "x86_64-pc-windows-msvc": [OLDEST, NEWEST],
}


def test_these_are_the_pythons_that_the_package_allows():
    assert PROJECT["requires-python"] == f">={OLDEST},<3.{int(NEWEST[2:]) + 1}"


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
@pytest.mark.parametrize("source", [environments.wheel, environments.git_url])
def test_the_tour_runs_in_an_empty_environment(tmp_path, source, version):
    python = environments.empty_environment(tmp_path, version)
    uv("pip", "install", "--python", python, source(tmp_path))
    run(python, "-m", "workbench", "lessons", cwd=tmp_path)
    tour = ["--to=notebook", "--execute", "--stdout", "lessons/01_tour.ipynb"]
    cells = json.loads(run(python, "-m", "nbconvert", *tour, cwd=tmp_path))["cells"]
    shown = json.dumps([cell.get("outputs") for cell in cells])
    assert "lower-to-loops" in shown and "widget-view" in shown and "Not yet" in shown
    assert "stderr" not in shown and "Installing" not in shown


def test_every_dependency_has_a_wheel_on_each_system():
    def resolve(system, version):
        flags = f"--python-platform={system}", f"--python-version={version}"
        wanted = "\n".join(PROJECT["dependencies"])
        return uv("pip", "compile", "-", "--only-binary=:all:", *flags, input=wanted)

    targets = [(system, version) for system in SYSTEMS for version in SYSTEMS[system]]
    with ThreadPoolExecutor(8) as pool:  # They wait for the index.
        assert all(
            "llvmlite==" in listing for listing in pool.map(resolve, *zip(*targets, strict=True))
        )
    with pytest.raises(AssertionError, match="numba"):
        resolve("x86_64-apple-darwin", NEWEST)

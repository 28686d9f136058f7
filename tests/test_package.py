import importlib
import os
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

import workbench as wb
from tests import environments
from tests.browser import jupyter_lab
from tests.stages import assert_same, typical_sizes
from workbench.check.inputs import seeded_inputs
from workbench.dialects.func import entry_function

ROOT = Path(__file__).parent.parent


def python(script):
    return subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True
    ).stdout


def test_importing_loads_nothing_heavy():
    loaded = python("import sys, workbench; print(*sys.modules)").split()
    heavy = {"numba", "llvmlite", "matplotlib", "ipywidgets", "jax", "scipy", "ml_dtypes"}
    assert not heavy & set(loaded)


def test_the_public_names_are_those_in_the_manual():
    documented = set(
        re.findall(r"\bwb\.(\w+)", (ROOT / "docs" / "api.md").read_text(encoding="utf-8"))
    )
    assert documented == set(wb.__all__)
    assert all(hasattr(wb, name) for name in wb.__all__)


def test_what_the_lessons_use_is_in_the_manual():
    manual = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    section = manual.split("## What the lessons import")[1].split("\n## ")[0]
    rows = dict(re.findall(r"^\| `(workbench[\w.]*)` \| (.*?) \|", section, re.MULTILINE))
    lessons = "".join(path.read_text("utf-8") for path in ROOT.glob("teaching/lessons/*.md"))
    imports = re.findall(r"from (workbench[\w.]*) import (.*)", lessons)
    assert imports
    for module, names in imports:
        assert set(names.split(", ")) <= set(re.findall(r"\w+", rows.get(module, ""))), module
    for method in re.findall(r"rewriter\.(\w+)\(", lessons):
        assert re.search(rf"`(with )?{method}\(", manual), method


def test_what_the_manual_offers_for_the_projects_is_there():
    manual = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    section = manual.split("## What the projects use")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(workbench[\w.]*)` \| (.*?) \|", section, re.MULTILINE)
    assert rows
    for module, names in rows:
        for name in re.findall(r"`(\w+)", names):
            assert hasattr(importlib.import_module(module), name), name


def test_the_readmes_examples_run():
    text = (ROOT / "README.md").read_text(encoding="utf-8")
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
    assert repr(names["report"].counterexample.inputs[0]) == "array(-0.)"


def test_the_reference_is_up_to_date():
    """In a process of its own, since other tests define ops and passes. `make reference` writes it."""
    script = "import runpy; print(ascii(runpy.run_path('docs/generate_reference.py')['page']()))"
    assert python(script).strip() == ascii(
        (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    )


@pytest.mark.parametrize("name", wb.examples.names())
def test_each_example_computes_its_numpy_version(name):
    module = wb.examples.load(name)
    inputs = seeded_inputs(entry_function(module))
    expected = wb.examples.numpy_version(name)(*inputs)
    assert_same(wb.interpret(module, *inputs), expected, 1e-5, scale=typical_sizes(expected))


@pytest.mark.slow
def test_the_wheel_works_outside_the_checkout(tmp_path):
    """The dependencies are this environment's, but the package is only the wheel's."""
    only_ours = "--python", sys.executable, "--no-deps", "--target", tmp_path / "site"
    environments.uv("pip", "install", *only_ours, environments.wheel(tmp_path))
    site = {"PYTHONPATH": str(tmp_path / "site")}
    command = [sys.executable, str(tmp_path / "site" / "bin" / "workbench")]
    check = subprocess.run(
        [*command, "check"], cwd=tmp_path, env=os.environ | site, capture_output=True, text=True
    )
    assert check.returncode == 0 and "lower-to-loops" in check.stdout, check.stderr
    assert (tmp_path / "site" / "workbench" / "notebooks" / "01_tour.ipynb").exists()
    assert not (tmp_path / "site" / "teaching").exists()
    for path in (tmp_path / "site" / "workbench").rglob("*.*"):
        assert not re.search(rb"BEGIN (SOLUTION|HIDDEN)|\"starter\"", path.read_bytes()), path
    with jupyter_lab(tmp_path, command, **site) as address:
        tour = address.replace("/lab/tree/", "/api/contents/")
        assert (
            b"A tour of a tensor compiler"
            in urllib.request.build_opener(urllib.request.ProxyHandler({})).open(tour).read()
        )

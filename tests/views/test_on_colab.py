"""The tour on Colab's terms: old packages, no install yet, and no message from a thread."""

import json

import pytest

from tests import environments
from tests.environments import LOWEST, OLDEST, PROJECT, uv
from tests.views.colab import colab
from tests.views.lab import View, expect
from workbench.cli.lessons import copy_missing_lessons

pytestmark = pytest.mark.slow

ON_COLAB = """numba==0.61.* ipywidgets==7.7.1 ipykernel==6.17.1 traitlets==5.7.1 pip==24.1.2
jupyter_client==7.4.9 jupyter_server==2.14.0 notebook==6.5.7"""
NOT_ON_COLAB = ("jupyterlab", "pygraphviz")


def test_the_tour_installs_workbench_and_explores_with_no_restart(tmp_path):
    python = environments.empty_environment(tmp_path, OLDEST)
    present = [each for each in PROJECT["dependencies"] if not each.startswith(NOT_ON_COLAB)]
    uv("pip", "install", "--python", python, LOWEST, *present, *ON_COLAB.split())
    before = uv("pip", "freeze", "--python", python).splitlines()
    copy_missing_lessons(tmp_path / "lessons", environments.wheel(tmp_path))
    cells = json.loads((tmp_path / "lessons" / "01_tour.ipynb").read_bytes())["cells"]
    sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]

    with colab(python, tmp_path) as notebook:
        outputs = {source: notebook.run(source) for source in sources}
        assert set(before) < set(uv("pip", "freeze", "--python", python).splitlines())
        (frame,) = (outputs[source] for source in sources if "wb.explore(lowering, x)" in source)
        view = View(frame.locator(".wb-view")).measured()
        expect(frame.locator(".wb-still")).to_be_hidden()
        view.stage("vectorize").click()
        expect(view.text).to_contain_text("vector.transfer_read")
        expect(view.tab("Work")).to_contain_text("Step 1 of")

        view.button("Knobs").click()
        view.enter("tile sizes", "2, 8")
        expect(view.tab("IR")).to_contain_text("2x8xf32>")
        expect(view.measured().status).to_contain_text("as NumPy")
        expect(notebook.run("len(dropped) > 10").locator("body")).to_have_text("True")
        assert not notebook.page.problems

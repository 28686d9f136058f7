"""The autograder's archive, laid out and run as Gradescope's specification says."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest

nbformat = pytest.importorskip("nbformat")
pytest.importorskip("nbgrader", reason="nbgrader is not installed")
from teaching.sources import ROOT, lessons  # noqa: E402

pytestmark = pytest.mark.slow
(LESSON,) = lessons("0")


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path = tmp_path_factory.mktemp("gradescope") / "autograder.zip"
    command = [sys.executable, "-m", "teaching.gradescope", "0", str(path), "--seconds", "15"]
    subprocess.run(command, cwd=ROOT, check=True)
    assert subprocess.run(command, cwd=ROOT, capture_output=True).returncode  # It never overwrites.
    return path


def marked(archive, root, files):
    """This environment stands in for the one that setup.sh makes."""
    with zipfile.ZipFile(archive) as file:
        assert file.getinfo("run_autograder").external_attr >> 16 & 0o111
        file.extractall(root / "source")
    (root / "source" / "environment").symlink_to(sys.prefix)
    shutil.copy(root / "source" / "run_autograder", root)
    (root / "submission").mkdir()
    for name, text in files.items():
        (root / "submission" / name).write_text(text, encoding="utf-8")
    subprocess.run(["bash", "run_autograder"], cwd=root, check=True)
    return json.loads((root / "results" / "results.json").read_text(encoding="utf-8"))


def with_answer(body):
    notebook = LESSON.for_student()
    notebook.cells[LESSON.tasks[0].position + 1].source += f"\n\ndef warm_up(matrix):\n    {body}"
    return nbformat.writes(notebook)


def test_right_wrong_endless_empty_and_damaged_submissions(archive, tmp_path):
    for body, score, said in [
        ("return matrix.sum(1)", 1, "Right"),
        ("return matrix.sum(0)", 0, "should give"),
        ("while True: pass", 0, "ran out of time"),
    ]:
        results = marked(archive, tmp_path / said, {"00_index (1).ipynb": with_answer(body)})
        (test,) = results["tests"]
        assert (test["name"], test["score"], test["max_score"]) == ("warm_up", score, 1)
        assert said in test["output"] and "seed" not in json.dumps(results)
    for files, said in [({}, "and not none"), ({"00_index.ipynb": ""}, "cannot be read")]:
        results = marked(archive, tmp_path / said, files)
        assert results["score"] == 0 and said in results["output"]

import importlib.metadata
import json
import os
import sys

import pytest

from workbench.cli import doctor, main


@pytest.fixture
def examine(capsys, monkeypatch, tmp_path):
    """Runs some of the checks, as if Workbench had been installed with these requirements."""
    requirements = ["numpy>=2", "numba", "jupyterlab", 'absent; extra == "hub"']
    monkeypatch.setattr(importlib.metadata, "requires", lambda _: requirements)
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path))

    def examine(*names):
        monkeypatch.setattr(doctor, "CHECKS", {name: doctor.CHECKS[name] for name in names})
        with pytest.raises(SystemExit) as exit:
            main(["doctor"])
        return exit.value.code, capsys.readouterr().out

    examine.requirements = requirements
    return examine


@pytest.mark.slow
def test_a_sound_installation(examine):
    status, said = examine(*doctor.CHECKS)
    assert status == 0 and said.count("ok  ") == len(doctor.CHECKS), said


@pytest.mark.parametrize(
    ("requirement", "symptom"), [("numpy>=99", "must be >=99"), ("not-here>=1", "is missing")]
)
def test_a_package_that_is_missing_or_old(examine, requirement, symptom):
    examine.requirements.append(requirement)
    status, said = examine("Packages", "Python")
    quote = '"' if os.name == "nt" else "'"
    assert status == 1 and symptom in said and f"pip install {quote}{requirement}{quote}" in said
    assert "ok       Python" in said


@pytest.mark.parametrize(
    ("variable", "value", "check", "advice"),
    [
        ("WORKBENCH_THREADS", "all", "Settings", "unset it"),
        ("WORKBENCH_MEMORY", "10M", "Memory", "Shut down the kernels"),
        ("WORKBENCH_CACHE", __file__, "Cache", "set WORKBENCH_CACHE to a folder"),
        pytest.param("NUMBA_DISABLE_JIT", "1", "Kernels", "while NUMBA_DISABLE_JIT is set", marks=pytest.mark.slow),
    ],
    ids=["threads", "memory", "cache", "numba"],
)  # fmt: skip
def test_a_bad_setting(examine, monkeypatch, variable, value, check, advice):
    monkeypatch.setenv(variable, value)
    status, said = examine(check)
    assert status == 1 and f"PROBLEM  {check}" in said and advice in said


def test_a_compiler_that_crashes(examine, monkeypatch):
    monkeypatch.setattr(doctor, "_TRIAL", "import os; os._exit(139)")
    assert "crashed with status 139" in examine("Kernels")[1]


def test_notebooks_that_would_run_in_another_python(examine, tmp_path, monkeypatch):
    (tmp_path / "kernels" / "python3").mkdir(parents=True)
    other = str(tmp_path / "old" / "python")
    spec = {"argv": [other], "display_name": "Old", "language": "python"}
    (tmp_path / "kernels" / "python3" / "kernel.json").write_text(json.dumps(spec))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    status, said = examine("Notebooks")
    assert status == 1 and other in said and f"{sys.executable} -m ipykernel" in said


def test_a_missing_extension(examine, monkeypatch):
    monkeypatch.setattr("jupyter_core.paths.jupyter_path", lambda _: [])
    assert "--no-deps jupyterlab_widgets" in examine("Widgets")[1]

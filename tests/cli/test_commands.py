import io
import json
import os
import subprocess
import sys

import numpy as np
import pytest

import workbench as wb
from tests import tools
from tests.reductions import COMBINERS, reduce_text
from workbench.cli import lessons, main
from workbench.rewrite import PASSES, define_pass, once

SUM = reduce_text([4, 300], [1], "f32", COMBINERS["add"])


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sum.mlir").write_text(SUM)

    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with pytest.raises(SystemExit) as exit:
            main(arguments)
        return exit.value.code, *capsys.readouterr()

    return run


def test_opt_prints_the_ir_after_the_pipeline(run):
    expected = f"{wb.lower(wb.parse(SUM), 'hlo-to-linalg,tile{sizes=2}').final}\n"
    assert run("opt", "sum.mlir", "--pipeline", "hlo-to-linalg,tile{sizes=2}") == (0, expected, "")
    status, out, err = run(
        "opt", "-", "--pipeline=hlo-to-linalg,tile{sizes=2}", "--print-ir-after-all", stdin=SUM
    )
    assert (status, out) == (0, expected)
    assert "IR Dump After hlo-to-linalg" in err and err.endswith(expected)


def test_opt_takes_the_parts_of_a_file_alone_and_counts_lines_from_its_top(run):
    status, out, err = run(
        "opt", "-", "--split-input-file", stdin=f"{SUM}\n// -----\nnonsense\n// -----\n{SUM}"
    )
    assert (status, out.count("func.func @main"), out.count("// -----")) == (1, 2, 2)
    assert err.startswith(f"<stdin>:{SUM.count(chr(10)) + 3}:1: error:")


def test_opt_lists_every_pass(run):
    status, out, _ = run("opt", "--list-passes")
    assert status == 0 and set(PASSES) <= set(out.splitlines())


def test_run_reads_and_writes_arrays(run):
    np.save("x.npy", np.ones((4, 300), np.float32))
    np.save("init.npy", np.float32(5))
    assert run("run", "sum.mlir", "--input", "x.npy", "init.npy") == (
        0,
        "[305. 305. 305. 305.]\n",
        "",
    )
    assert (
        run("run", "sum.mlir", "--input", "x.npy", "--input", "init.npy", "--output", "y.npz")[0]
        == 0
    )
    assert np.load("y.npz")["arr_0"].tolist() == [305] * 4


@tools.not_on_windows("links need special rights")
@pytest.mark.parametrize(
    "output", ["sum.mlir", "./x.npy", "soft.npz", "hard.npz", "weights.npz", "notes.txt"]
)
def test_run_replaces_earlier_results_and_no_other_file(run, tmp_path, output):
    np.save("x.npy", np.ones((4, 300), np.float32))
    np.save("init.npy", np.float32(5))
    np.savez("weights.npz", w=[1])
    np.savez("y.npz", [1])
    os.symlink("x.npy", "soft.npz")
    os.link("sum.mlir", "hard.npz")
    (tmp_path / "notes.txt").write_text("mine")
    before = (tmp_path / output).read_bytes()
    command = "run", "sum.mlir", "--pipeline=", "--input", "x.npy", "init.npy", "--output"
    status, _, err = run(*command, output)
    assert status == 1 and "left as it is" in err and (tmp_path / output).read_bytes() == before
    assert run(*command, "y.npz")[0] == 0 and np.load("y.npz")["arr_0"].tolist() == [305] * 4


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
@pytest.mark.parametrize("arguments", [["opt", "sum.mlir"], ["opt", "--list-passes"], ["--help"]])
def test_a_full_disk_is_a_message(run, monkeypatch, arguments):
    with monkeypatch.context() as patch, open("/dev/full", "w") as full:
        patch.setattr(sys, "stdout", full)
        status, _, err = run(*arguments)
    assert (status, err) == (1, "error: cannot write the output: No space left on device\n")


@pytest.mark.parametrize("flags", [[], ["--generic"]])
def test_a_log_of_both_streams_reads_back(run, monkeypatch, flags):
    text = f"module @m {{\n{SUM}\n}}\n// -----\n{SUM}"
    flags = ["--split-input-file", *flags]
    # As after `> log 2>&1`: one file, and only the second stream is written line by line.
    with monkeypatch.context() as patch, open("log", "a") as out, open("log", "a", 1) as err:
        patch.setattr(sys, "stdout", out)
        patch.setattr(sys, "stderr", err)
        run(
            "opt",
            "-",
            "--pipeline=inline,hlo-to-linalg",
            "--print-ir-after-all",
            *flags,
            stdin=text,
        )
    status, out, err = run("opt", "log", "--split-input-file")
    assert (status, err) == (0, "")
    assert ["linalg" in part for part in out.split("// -----")] == [False, True, True] * 2


def test_check_prints_each_stage_and_fails_on_a_wrong_one(run, monkeypatch):
    status, out, _ = run("check", "sum.mlir")
    assert status == 0
    assert all(
        word in out for word in ("lower-vector-multi-reduction", "rounding", "op by op", "µs")
    )

    @wb.pattern("arith.addf")
    def subtract_instead(op, rewriter):
        rewriter.replace(op, rewriter.value("arith.subf", *op.operands))

    monkeypatch.setitem(PASSES, "faulty", None)
    define_pass("faulty")(lambda: [once(subtract_instead)])
    status, out, err = run("check", "sum.mlir", "--pipeline", "hlo-to-linalg,faulty")
    assert status == 1 and "wrong" in out and "subtract_instead" in err


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        (["opt", "gone.mlir"], 1, "gone.mlir: error: cannot read"),
        (["opt", "sum.mlir", "--pipeline", "tiel"], 1, "no pass or pipeline `tiel`"),
        (["run", "sum.mlir"], 1, "takes 2 inputs"),
        (["run", "sum.mlir", "--input", "sum.mlir"], 1, "not one array"),
        (["opt"], 2, "give a FILE"),
        (["opt", "sum.mlir", "--no-such-flag"], 2, "No such option"),
        (["dance"], 2, "No such command"),
    ],
)
def test_exit_statuses(run, arguments, status, message):
    code, out, err = run(*arguments)
    assert (code, out) == (status, "")
    assert message in err and "Traceback" not in err


@tools.not_on_windows("links need special rights")
def test_an_upgrade_adds_lessons_and_never_touches_one_that_is_there(run, tmp_path, monkeypatch):
    def release(text, *names):
        for name in names:
            (tmp_path / name).write_text(json.dumps({"cells": [], "metadata": {"title": text}}))
        monkeypatch.setattr(lessons, "shipped_lessons", lambda: [tmp_path / name for name in names])
        return run("lessons", "mine")

    release("old", "a.ipynb")
    edited, link = tmp_path / "mine" / "a.ipynb", tmp_path / "mine" / "b.ipynb"
    edited.write_text("my answers")
    link.symlink_to(tmp_path / "elsewhere")
    before = edited.stat().st_mtime_ns
    assert release("new", "a.ipynb", "b.ipynb", "c.ipynb") == (0, "Copied to mine: c.ipynb\n", "")
    assert (edited.read_text(), edited.stat().st_mtime_ns) == ("my answers", before)
    assert not (tmp_path / "elsewhere").exists()


def test_lab_copies_only_what_is_missing_and_passes_flags_on(run, tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(
        os, "execv", lambda program, command: started.append(command) or sys.exit(0)
    )
    monkeypatch.setattr(subprocess, "call", lambda command: started.append(command) or 0)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "01_tour.ipynb").write_text("my notes")
    assert run("lab", "mine", "--port", "9999")[0] == 0
    assert (tmp_path / "mine" / "01_tour.ipynb").read_text() == "my notes"
    cells = json.loads((tmp_path / "mine" / "02_reading_ir.ipynb").read_text(encoding="utf-8"))[
        "cells"
    ]
    assert cells and not any(cell.get("outputs") for cell in cells)
    assert started[0][-2:] == ["--port", "9999"]
    assert not any("token" in flag or "ip=" in flag for flag in started[0])
    assert run("lab", "--no-browser")[0] == 0
    assert (tmp_path / "lessons" / "01_tour.ipynb").exists() and started[1][-1] == "--no-browser"


def test_a_revised_lesson_comes_beside_the_old_one_with_its_answers(run, tmp_path):
    run("lessons", "mine")
    path = tmp_path / "mine" / "00_index.ipynb"
    old = json.loads(path.read_bytes())
    (answer,) = (c for c in old["cells"] if c["metadata"].get("nbgrader", {}).get("solution"))
    answer["source"], old["cells"][1]["source"] = ["# Mine: é"], ["# An older title"]
    path.write_text(json.dumps(old), encoding="utf-8")
    run("lessons", "mine")
    assert not list(path.parent.glob("*.v*"))  # The student's own edits are no new version.

    del old["metadata"]["workbench_version"]  # As in release 0.1.
    path.write_text(json.dumps(old), encoding="utf-8")
    run("lessons", "mine")
    (new,) = path.parent.glob("*.v*")
    sources = ["".join(cell["source"]) for cell in json.loads(new.read_bytes())["cells"]]
    assert "# Mine: é" in sources and sources[1].startswith("# Tensor compilers")
    new.write_text("Worked on", encoding="utf-8")
    run("lessons", "mine")
    assert json.loads(path.read_bytes()) == old and new.read_text(encoding="utf-8") == "Worked on"


def test_a_lesson_that_has_only_gained_its_first_cell_is_not_revised(run, tmp_path):
    run("lessons", "mine")
    path = tmp_path / "mine" / "01_tour.ipynb"
    old = json.loads(path.read_bytes())
    del old["metadata"]["workbench_version"], old["cells"][0]
    path.write_text(json.dumps(old), encoding="utf-8")
    run("lessons", "mine")
    assert not list(path.parent.glob("*.v*"))


@pytest.mark.parametrize("source", ["git+https://example.org/w@v1", 'C:\\new "a" it\'s\n.whl'])
def test_the_first_cell_installs_only_what_is_missing(run, tmp_path, monkeypatch, source):
    def installs(lesson, present):
        asked = []
        monkeypatch.setattr("importlib.metadata.distributions", lambda name: [name in present])
        done = subprocess.CompletedProcess([], 0)
        monkeypatch.setattr(subprocess, "run", lambda words, **_: asked.append(words[-1]) or done)
        (path,) = (tmp_path / "mine").glob(f"{lesson}_*")
        exec("".join(json.loads(path.read_bytes())["cells"][0]["source"]), {})
        return asked

    run("lessons", "mine", "--source", source)
    assert installs("01", present=["tensor-workbench"]) == []
    assert installs("01", present=["workbench"]) == [source]
    assert installs("23", present=["torch"]) == [source, "transformers"]


@pytest.mark.slow
def test_verdicts_can_be_written_to_a_file_under_windows_encoding():
    command = [sys.executable, "-m", "workbench", "check"]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True
    )
    assert done.returncode == 0 and "≈" in done.stdout.decode()

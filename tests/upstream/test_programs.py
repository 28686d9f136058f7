"""Whole programs in upstream's dialects print what `mlir-runner` prints for them."""

import contextlib
import io
from pathlib import Path

import pytest

import workbench as wb
from tests import tools
from tests.stages import assert_upstream_accepts
from workbench.check import Checker
from workbench.syntax.printer import print_op
from workbench.views.viewer import Viewer

PROGRAMS = sorted((Path(__file__).parent / "programs").glob("*.mlir"))
each_program = pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)


def printed(run):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        run()
    return output.getvalue()


def interpreted(module):
    return printed(lambda: wb.interpret(module))


@each_program
def test_every_stage_prints_what_upstream_does(path):
    expected = tools.mlir_runner(path.read_text())
    lowering = wb.lower(wb.load(path))
    for stage in lowering.stages:
        assert interpreted(stage.module) == expected, stage.name
        assert str(wb.parse(str(stage.module))) == str(stage.module)


@pytest.mark.slow
@each_program
def test_kernels_print_it_too_and_the_check_agrees(path):
    module = wb.load(path)
    expected, kernel = interpreted(module), wb.compile(module)
    assert printed(kernel) == printed(kernel) == expected  # Each run has fresh globals.
    assert printed(wb.compile(wb.lower(module, "fast").final)) == expected
    reports = []
    assert not printed(lambda: reports.append(wb.check(module)))
    assert "wrong" not in {stage.verdict for stage in reports[0].stages}, reports[0]


@each_program
def test_both_forms_go_to_upstream_and_come_back(path):
    module = wb.load(path)
    expected = interpreted(module)
    for text in str(module), print_op(module, generic=True):
        for flags in [], ["--mlir-print-op-generic"]:
            assert interpreted(wb.parse(tools.mlir_opt(text, *flags))) == expected
    assert_upstream_accepts(wb.lower(module))


LEARNERS_GO_OUT_OF_BOUNDS = {
    f"vector-{name}" for name in ("store", "maskedload", "maskedstore", "compressstore")
}
# These print memory that they never wrote. The number is that of the line that holds it.
LEARNERS_PRINT_RUBBISH = {"int4-dequant-matmul-vectorization-decode": 2, "vector-store": 14}


@pytest.mark.slow
@pytest.mark.parametrize("how", ["interpreted", "compiled", "lowered"])
def test_the_learners_corpus(how):
    paths = sorted(tools.corpus("learners").glob("*.mlir"))
    assert len(paths) >= 45
    for path in paths:
        module, expected = wb.load(path), path.with_suffix(".out").read_text().splitlines()
        module = wb.lower(module).final if how == "lowered" else module
        stops = path.stem in LEARNERS_GO_OUT_OF_BOUNDS
        with (
            contextlib.redirect_stdout(io.StringIO()) as output,
            pytest.raises(wb.Error, match="out of bounds") if stops else contextlib.nullcontext(),
        ):
            wb.interpret(module) if how == "interpreted" else wb.compile(module)()
        if module.symbols["main"].function_type.results:  # It stands first or last.
            assert expected.pop(0 if expected[0] == "0" else -1) == "0"
        lines = output.getvalue().splitlines()
        if line := LEARNERS_PRINT_RUBBISH.get(path.stem):
            del lines[line - 1], expected[line - 1]
        assert lines and lines == expected[: len(lines) if stops else None], path.name


def test_the_explorer_shows_the_numbers_that_were_printed():
    module = wb.parse(
        "func.func @main() { %c = arith.constant 2.5 : f32\n vector.print %c : f32\n return }"
    )
    viewer = Viewer(Checker(module, ()), [module])
    assert viewer.outline()["results"] == ["the printed f32"]
    assert viewer.fetch(("result", 0, 0, 0), lambda: None)[0].tolist() == [2.5]

import re
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from tests.stages import as_tuple, assert_same
from workbench.course import gallery

BUGS = [
    pytest.param(bug, id=bug.name, marks=() if bug.upstream else pytest.mark.slow)
    for bug in map(gallery.load, gallery.names())
]


@pytest.mark.parametrize("bug", BUGS)
def test_each_bug_is_blamed_and_its_counterexample_reproduces_it(bug):
    report = bug.check()
    assert not report.ok and report.culprit.pattern == bug.name
    example, rewrite = report.counterexample, report.culprit.rewrite
    assert_same(wb.interpret(bug.program, *example.inputs), example.expected)
    assert_same(wb.interpret(rewrite.before, *example.inputs), example.expected)
    if example.actual is None:
        with pytest.raises(wb.Error):
            wb.interpret(rewrite.after, *example.inputs)
    else:
        assert_same(wb.interpret(rewrite.after, *example.inputs), example.actual)
        pairs = zip(as_tuple(example.actual), as_tuple(example.expected), strict=True)
        assert not all(np.array_equal(*pair, equal_nan=True) for pair in pairs)

    test = wb.parse(example.mlir())
    assert wb.interpret(test) == ()
    (guilty,) = [each for each in bug.pipeline if each.name == report.culprit.stage]
    with pytest.raises(wb.Error if example.actual is None else wb.CheckFailed):
        wb.interpret(wb.lower(test, guilty).final)


@pytest.mark.parametrize("bug", BUGS)
def test_each_solution_can_be_pasted_and_is_right(bug):
    cell = {"__name__": "__main__"}
    exec(bug.solution, cell)
    assert bug.check(cell[bug.name]).ok


def test_there_are_bugs_for_all_five_passes_and_no_pipeline_has_one():
    families = [gallery.load(name).family for name in gallery.names()]
    assert len(families) >= 30 and len(set(families)) == 5
    assert not set(gallery.names()) & set(wb.pipeline("default", "fast", "plain").patterns)


def test_a_fix_that_never_fires_is_no_fix():
    shy = wb.pattern("stablehlo.log_plus_one")(lambda op, rewriter: rewriter.decline("no"))
    with pytest.raises(wb.Error, match="rewrote nothing"):
        gallery.load("expand_log1p").check(shy)
    with pytest.raises(wb.Error, match="did you mean `expand_log1p`"):
        gallery.load("expand_logp")


RELEASED = Path(__file__).with_name("gallery_solved_in_release_0_1.txt").read_text("utf-8")


@pytest.mark.parametrize("source", RELEASED.split("# %%\n"), ids=range(35))
def test_a_solution_that_was_pasted_from_the_last_release_still_cures_its_bug(source):
    exec(source, scope := {"__name__": "__main__"})
    name = re.search(r"^def (\w+)", source, re.MULTILINE)[1]
    assert gallery.load(name).check(scope[name]).ok

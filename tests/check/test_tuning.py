"""`wb.tune`. Times are made up here, so that no test depends on a clock."""

import itertools

import numpy as np
import pytest

import workbench as wb
from tests.stages import assert_same, random_array
from workbench.measure import tuning
from workbench.measure.timing import Timing
from workbench.rewrite import PASSES, Pass, once

X = random_array((3, 40), np.float32)
SUM = wb.trace(lambda x: x.sum(1), X)


def tuned(monkeypatch, knobs, *seconds):
    times = itertools.chain(seconds, itertools.repeat(9.0))
    monkeypatch.setattr(tuning, "measure", lambda call: Timing(next(times), 0))
    if knobs:
        monkeypatch.setattr(tuning, "KNOBS", knobs)
    return wb.tune(SUM, X)


def test_it_keeps_a_clear_gain_and_not_a_slight_one(monkeypatch):
    knobs = [tuning.Knob("tile", ["sizes=1,8", "sizes=3,8"])]
    best = tuned(monkeypatch, knobs, 1.0, 0.5, 0.49)
    assert [trial.kept for trial in best.trials] == [True, True, False]
    assert "sizes=1,8" in repr(best) and best.seconds == 0.5
    assert_same(wb.compile(wb.lower(SUM, best).final)(X), X.sum(1))
    assert best._repr_html_().count("<tr>") == 3


def test_every_knob_turns_and_no_program_is_timed_twice(monkeypatch):
    best = tuned(monkeypatch, None, 1.0)
    assert repr(best) == repr(wb.pipeline("fast")) and "Nothing" in best.summary
    assert 1 < len(best.trials) < tuning.TRIALS
    assert not any(trial.refusal for trial in best.trials)


def test_a_quick_but_wrong_setting_is_refused(monkeypatch):
    @wb.pattern("stablehlo.add")
    def add_to_max(op, rewriter):
        rewriter.replace(op, rewriter.value("stablehlo.maximum", *op.operands))

    def plan(*, cheat: bool = False):
        return [once(add_to_max)] * cheat

    monkeypatch.setitem(PASSES, "inline", Pass("inline", plan, ""))
    best = tuned(monkeypatch, [tuning.Knob("inline", ["cheat"])], 1.0, 0.1)
    assert "cheat" not in repr(best) and "wrong" in best.trials[1].refusal


def test_it_needs_a_module():
    with pytest.raises(wb.Error, match="expected a module"):
        wb.tune(wb.lower(SUM))

"""What a student sees while long work goes on."""

import contextlib

import numpy as np
import pytest

import workbench as wb
from workbench.check import Checker
from workbench.views import progress
from workbench.views.session import Session


@pytest.fixture
def bars(monkeypatch):
    drawn = []

    @contextlib.contextmanager
    def draw(title, total):
        drawn.append((title, total, counts := []))
        yield counts.append

    monkeypatch.setattr(progress, "_in_terminal", draw)
    monkeypatch.setattr(progress, "_in_notebook", draw)
    return drawn


def negations(count):
    def negate(x):
        for _ in range(count):
            x = -x
        return x

    return wb.trace(negate, np.ones(2, np.float32))


def test_only_a_large_program_gets_a_bar_and_only_one(bars):
    wb.lower(negations(3), "inline,canonicalize")
    assert not bars
    lowering = wb.lower(negations(400), "inline,canonicalize")
    assert bars == [("Lowering", 2, [1, 2])]
    wb.check(lowering, np.ones(2, np.float32), compiled=False)
    assert bars[1:] == [("Checking", 4, [1, 2, 3])]


def reports_while_looking_at(stage, pipeline):
    module = wb.trace(lambda x: (x * 2).sum(1), np.ones((4, 8), np.float32))
    session, seen = Session(Checker(wb.lower(module, pipeline), ())), []
    session.measuring.in_view = stage
    session.measuring.on_progress = lambda: seen.append(session.progress())
    session.measuring.wait()
    return seen


def test_the_stage_in_view_is_measured_before_its_turn():
    _, second, *_, last = reports_while_looking_at(3, "hlo-to-linalg,fuse,bufferize")
    assert len(second["stages"]) == 1 and second["previews"][3]["median"] > 0
    assert len(last["stages"]) == 4 and not last["previews"]


def test_no_stage_is_judged_ahead_of_a_students_pattern():
    @wb.pattern("stablehlo.multiply")
    def drop_the_factor(op, rewriter):
        rewriter.replace(op, op.operands[0])

    seen = reports_while_looking_at(3, [drop_the_factor, "hlo-to-linalg,bufferize"])
    assert not any(each["previews"] for each in seen)
    assert seen[-1]["culprit"]["stage"] == 1

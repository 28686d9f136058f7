import time
from types import SimpleNamespace

import pytest

from workbench.backend.threads import poll
from workbench.check import turns
from workbench.views import background, jobs
from workbench.views.watching import Abandoned


@pytest.fixture
def naps(monkeypatch):
    """Every job counts as one that has run for long."""
    background._finish_all()  # Those that other tests have left.
    taken = []
    monkeypatch.setattr(turns, "LONGEST_TURN", -1)
    monkeypatch.setattr(jobs, "time", SimpleNamespace(monotonic=time.monotonic, sleep=taken.append))
    return taken


def wanted():
    return True


def test_only_the_older_of_two_long_jobs_idles(naps):
    with jobs.job(wanted) as older:
        older()
        with jobs.job(wanted) as newer:
            newer()
            assert not naps
            older()
            assert len(naps) == 1
        older()
    assert len(naps) == 1


@pytest.mark.parametrize("is_awaited", [False, True])
def test_a_long_job_idles_while_a_cell_runs_unless_the_cell_waits_for_it(
    naps, monkeypatch, is_awaited
):
    monkeypatch.setattr(jobs._cell_is_running, "is_set", lambda: True)
    with jobs.job(wanted, lambda: is_awaited):
        poll()
    assert len(naps) == (not is_awaited)


def test_a_job_that_is_not_wanted_ends_at_the_next_poll():
    with pytest.raises(Abandoned), jobs.job(lambda: False):
        poll()
    poll()

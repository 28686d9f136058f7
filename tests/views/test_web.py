"""The explorer's scripts under Node: their own tests, and the types of what Python sends them."""

import json
import subprocess

import pytest

import workbench as wb
from tests import tools
from tests.browser import ROOT
from tests.views.programs import SCALED, SUM, THREADED, X, add_instead

pytestmark = pytest.mark.slow


def node(*arguments):
    program = tools.program("node", "nodejs")
    if not (ROOT / "node_modules").exists():
        pytest.skip("`make lint` has not installed the tools for JavaScript")
    return subprocess.run([program, *arguments], cwd=ROOT, capture_output=True, text=True)


@pytest.mark.parametrize(
    "file", sorted(ROOT.glob("tests/views/web/*.test.js")), ids=lambda x: x.name
)
def test_the_scripts_own_tests_pass(file):
    run = node("--test", file)
    assert run.returncode == 0, run.stdout


def messages():
    """Real ones, each after the type that `messages.d.ts` gives it."""
    view = wb.explore(wb.lower(wb.parse(SUM), THREADED), X, threads=2)
    wrong = wb.explore(wb.lower(wb.parse(SCALED), [add_instead]))
    both = wb.compare(wb.parse(SUM), [], "hlo-to-linalg", X)
    for each in view, wrong, both:
        each.wait()
        yield "Progress[]", [session.progress() for session in each.sessions]
    alone = wb.show.diff(view.lowering.stages[1]), wb.show.values(view.program, X)
    for each in view, both, *alone, wb.show.work(view.lowering, X):
        yield "Content", each.content
    launches = wb.explore(wb.lower(wb.parse(SUM), "gpu"), X)
    last = launches.sessions[0].ends[-1]
    yield "Content", launches.content
    yield (
        "LaunchTrace",
        launches.answer([0, "trace", last, launches.answer([0, "nests", last])["main"]]),
    )
    yield "Place", view.place
    yield 'Answer<"between">', both.answer([0, "between", 0, 1])
    end = view.sessions[0].ends[-1]
    for kind, *details in [
        ("program", end),
        ("change", 0, end),
        ("history",),
        ("source", 1, None),
        ("array", ["result", end, 0, 0], ["result", 0, 0, 0], None),
        ("nests", end),
        ("trace", end, view.answer([0, "nests", end])["main"]),
        ("profile", end),
    ]:
        yield f'Answer<"{kind}">', view.answer([0, kind, *details])


def test_python_sends_what_the_types_say(tmp_path):
    sent = [f"({json.dumps(value)}) satisfies {type};" for type, value in messages()]
    unknown = ["// @ts-expect-error", '({"stage": 0, "rewrite": null, "new": 1}) satisfies Place;']
    (tmp_path / "sent.ts").write_text("\n".join(sent + unknown))
    types = ROOT / "workbench" / "views" / "web" / "messages.d.ts"
    run = node("node_modules/.bin/tsc", "--strict", "--noEmit", types, tmp_path / "sent.ts")
    assert run.returncode == 0, run.stdout

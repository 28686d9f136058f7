import base64
import gc
import gzip
import json
import os
import re
import sys
import textwrap
import time
import weakref

import ipywidgets
import numpy as np
import pytest

import workbench as wb
from tests.browser import ROOT
from tests.child import in_child
from tests.views.programs import ENDLESS, ODDLY_NAMED, ROUTE, SCALED, SUM, X, add_instead
from workbench.check import turns
from workbench.check.turns import ONE_AT_A_TIME
from workbench.check.verdicts import Reference
from workbench.cli import main
from workbench.course import gallery
from workbench.dialects.func import entry_function
from workbench.models import profiling
from workbench.views import export


def ask(view, *question):
    return view.answer([0, *question])


def display(view, shown=True):
    """What the browser says when it draws the view, or takes it away."""
    view._handle_custom_msg({"display": "one", "shown": shown}, [])


@pytest.fixture
def notebook(monkeypatch):
    """The variables of the user's notebook."""
    monkeypatch.setitem(sys.modules, "__main__", type(sys)("__main__"))
    variables = vars(sys.modules["__main__"])
    variables.update(wb=wb, program=wb.parse(SUM), x=X)
    return variables


def test_it_steps_at_once_and_the_times_fill_in():
    with ONE_AT_A_TIME:
        view = wb.explore(wb.lower(wb.parse(SUM), "hlo-to-linalg"), X)
        display(view)
        assert isinstance(view, ipywidgets.DOMWidget) and view.progress[0]["stages"] == []
        view.go("hlo-to-linalg")
        assert view.stage is view.lowering.stages[1]
        assert "linalg.generic" in "".join(ask(view, "program", len(view.stage.rewrites))["lines"])
        early = view._repr_mimebundle_()
    assert view.wait().ok
    assert [stage["bytes"] for stage in view.progress[0]["stages"]] == [X.nbytes + 32] * 2
    assert view._repr_mimebundle_() == early and "linalg.generic" in early["text/html"]
    profile = ask(view, "profile", 0)
    assert 32 <= profile["allocated"] < 100 and {call["times"] for call in profile["calls"]} == {1}


def test_a_nudge_brings_back_the_place_only_if_a_knob_has_moved_it(monkeypatch):
    def sent_again(version):
        sent.clear()
        view._handle_custom_msg({"nudge": "one-1", "version": version, "waiting": []}, [])
        return set(sent)

    view, sent = wb.explore(wb.lower(wb.parse(SUM), "hlo-to-linalg, tile"), X, stage=2), []
    ask(view, "set_option", 1, "sizes", "2,8")
    view.go(2, rewrite=0)
    ask(view, "set_threads", "2")
    monkeypatch.setattr(view, "send_state", lambda names: sent.extend(names))
    assert [sent_again(1), sent_again(3)] == [{"content", "progress"}, {"progress"}]
    ask(view, "set_option", 1, "sizes", "4,8")  # It has other rewrites.
    assert [sent_again(3), sent_again(4)] == [{"content", "progress", "place"}, {"progress"}]


def test_kernels_that_overlap_on_threads_are_taken_from_the_hosts_time_only_once():
    assert profiling.time_covered([(7, 8), (1, 4), (2, 3), (3, 5)]) == 5


def test_a_program_that_cannot_run_can_still_be_explored():
    view = wb.explore(wb.parse('func.func @main() { "my.op"() : () -> () return }'))
    with pytest.raises(wb.Error, match="my.op"):
        view.wait()
    assert "my.op" in view.progress[0]["problem"] and "my.op" in ask(view, "program", 0)["lines"][2]


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"stage": "tyle"}, "no stage `tyle`"),
        ({"stage": 99}, "they go from 0 to 5"),
        ({"stage": 1, "rewrite": 0}, "has 0 rewrites"),
        ({"tab": "grap"}, "did you mean `graph`"),
        ({"threads": "2"}, "threads must be a number"),
    ],
)
def test_what_is_wrong_is_refused_before_anything_shows(options, cause):
    with pytest.raises(wb.Error, match=cause):
        wb.explore(wb.lower(wb.parse(SUM), ROUTE), **options)


def test_wrong_inputs_are_refused_before_anything_shows():
    with pytest.raises(wb.Error, match="its shape is"):
        wb.explore(wb.parse(SUM), np.ones(3, np.float32))


def test_the_line_of_python_gives_the_view_that_the_knobs_made(notebook):
    environment = dict(os.environ)
    view = notebook["view"] = wb.explore(notebook["program"], X)
    assert ask(view, "python", 0, None, "ir") == 'wb.explore(wb.lower(program, "default"), x)'
    knobs = {knob["option"]: knob["position"] for knob in view.content["knobs"]["options"]}
    default = str(view.lowering.final)
    ask(view, "set_option", knobs["sizes"], "sizes", "2 5")
    ask(view, "set_option", knobs["min-work"], "min-work", "")
    ask(view, "set_threads", "3")
    ask(view, "set_element", 0, 1, 2, "nan")
    twin = eval(ask(view, "python", knobs["sizes"] + 1, 1, "work"), notebook)
    assert str(twin.lowering.final) == str(view.lowering.final) != default
    assert "in_parallel" in str(twin.lowering.final) and twin.content["knobs"]["threads"] == 3
    assert np.isnan(twin.inputs[0][1, 2]) and not np.isnan(X).any()
    assert twin.place == {"stage": knobs["sizes"] + 1, "rewrite": 1, "tab": "work"}
    assert dict(os.environ) == environment


def test_a_pattern_of_ones_own_stays_in_the_pipeline(notebook):
    notebook |= {
        "add_instead": add_instead,
        "low": wb.lower(wb.parse(SCALED), [add_instead, "tile"]),
    }
    view = wb.explore(notebook["low"])
    assert ask(view, "python", 0, None, "ir") == "wb.explore(low)"
    ask(view, "set_option", 1, "sizes", "4")
    twin = eval(ask(view, "python", 0, None, "ir"), notebook)
    assert list(map(str, twin.lowering.passes)) == ["add_instead", "tile{sizes=4}"]


def line_of(view):
    return ask(view, "python", 0, None, "ir")


def passes_in(view):
    return [(str(x), x.swaps, [rule.name for rule in x.patterns]) for x in view.lowering.passes]


@pytest.mark.parametrize(
    "passes",
    [
        'gallery.load("outline_as_chain").pipeline.up_to("hlo-to-linalg")',
        'wb.pipeline(ROUTE).without("tile_op", "fold")',
        'wb.pipeline("hlo-to-linalg, tile").swap("tile_op", mine).without("add_instead")',
        '[mine, "canonicalize", wb.define_pass("my-own", mine)]',
    ],
)
def test_the_line_of_python_keeps_the_edits_of_a_pipeline_after_a_restart(notebook, passes):
    notebook |= {"gallery": gallery, "ROUTE": ROUTE, "mine": add_instead}
    view = notebook["_8"] = eval(f"wb.explore(wb.lower(program, {passes}))", notebook)
    line = line_of(view)
    del notebook["_8"]
    assert passes_in(eval(line, notebook)) == passes_in(view) and "#" not in line


def test_an_edited_pipeline_is_not_taken_for_the_stock_one_and_can_be_returned_to(notebook):
    edited = wb.pipeline("plain").without("fold")
    assert wb.compare(notebook["program"], "plain", edited).content["titles"][1] != "plain"
    view = wb.explore(wb.lower(notebook["program"], edited))
    assert view.content["knobs"]["pipeline"] is None
    for name, swaps in ("plain", ()), ("", (("fold", None),)):
        ask(view, "set_pipeline", name)
        assert view.lowering.passes[0].swaps == swaps


def test_the_line_of_python_spells_out_small_inputs_that_have_no_variable(notebook):
    notebook |= {"program": wb.parse(SCALED), "x": X[0, :40].copy()}
    view = wb.explore(wb.lower(notebook["program"], []), notebook["x"])
    notebook["x"][0] = 5  # The view has its own copy.
    assert eval(line_of(view), notebook).inputs[0][0] == 0
    for column, text in enumerate(["-inf", "nan", "-0.0", "0.1", "1e-45"]):
        ask(view, "set_element", 0, 0, column, text)
    assert eval(line_of(view), notebook).inputs[0].tobytes() == view.inputs[0].tobytes()


@pytest.mark.parametrize("lacking", ["an input", "the program", "a pattern"])
def test_the_line_of_python_warns_if_it_would_not_outlive_the_kernel(notebook, lacking):
    program = wb.parse(SUM) if lacking == "the program" else notebook["program"]
    passes = [wb.pipeline("tile").without("fold"), "tile"] if lacking == "a pattern" else []
    view = wb.explore(wb.lower(program, passes), X)
    if lacking == "an input":
        ask(view, "set_element", 0, 0, 0, "7")
    assert "First name this one" in line_of(view)
    notebook["_8"] = view
    assert re.search(f"# Only until the kernel restarts.*{lacking}", line_of(view))
    twin = eval(line_of(view), notebook)
    assert passes_in(twin) == passes_in(view) and np.array_equal(twin.inputs, view.inputs)


@pytest.mark.parametrize("given", [[X], []], ids=["given", "made up"])
def test_undo_goes_back_through_every_change_of_the_inputs(given):
    view = wb.explore(wb.lower(wb.parse(SUM), []), *given)
    edit, draw = ("set_element", 0, 1, 2, "99"), ("draw_inputs", "random numbers")
    earlier = []
    for command in edit, draw, draw, edit:
        earlier.append(view.inputs)
        ask(view, *command)
        ask(view, "set_threads", "1")
        assert not np.array_equal(view.inputs, earlier[-1])
    for inputs in [*reversed(earlier), earlier[0]]:
        ask(view, "undo_inputs")
        assert np.array_equal(view.inputs, inputs)
    assert view.content["changes"] == 0


def test_the_source_of_a_pass_or_a_pattern_is_the_lines_that_it_names():
    view = wb.explore(wb.lower(wb.parse(SUM)))
    for number, stage in enumerate(view.lowering.stages[1:], 1):
        for pattern in {None, *(each.pattern for each in stage.rewrites + stage.declined)}:
            source = ask(view, "source", number, pattern)
            file, first, last = re.fullmatch(
                r"(.*), lines (\d+) to (\d+)", source["place"]
            ).groups()
            lines = (ROOT / file).read_text(encoding="utf-8").splitlines()
            assert textwrap.dedent("\n".join(lines[int(first) - 1 : int(last)])) == "\n".join(
                source["lines"]
            )


def test_a_pass_of_ones_own_has_the_source_of_its_pattern():
    view = wb.explore(wb.lower(wb.parse(SCALED), [add_instead]))
    source = ask(view, "source", 1, "add_instead")
    assert (
        source["place"] == "Your own code" and "def add_instead(op, rewriter):" in source["lines"]
    )
    with pytest.raises(wb.Error, match="just a list of patterns"):
        ask(view, "source", 1, None)


MADE_BY_EXEC = """
import workbench as wb

def other():
    return "stablehlo.add"

@wb.pattern("stablehlo.subtract")
def slip(op, rewriter):
    rewriter.replace(op, rewriter.value(other(), *op.operands))

@wb.define_pass("made-by-exec")
def made():
    return [slip]
"""


def test_a_pass_that_belongs_to_no_module_is_a_students_like_any_other():
    """A marking script may run a cell with a bare `exec`, and run it twice."""
    for _ in range(2):
        exec(MADE_BY_EXEC, cell := {})
    assert not cell["made"].is_built_in and not cell["slip"].is_built_in
    view = wb.explore(wb.lower(wb.parse(SCALED), "made-by-exec"))
    assert view.wait().culprit.rewrite.pattern == "slip"
    for pattern in None, "slip":
        with pytest.raises(wb.Error, match="has not kept the source"):
            ask(view, "source", 1, pattern)
    assert not wb.fuzz(cell["slip"], 8).ok


def test_a_bad_knob_leaves_the_view_as_it_was():
    view = wb.explore(wb.lower(wb.parse(SUM), ROUTE))
    lowering = view.lowering
    for command in ("set_option", 2, "sizes", "x}"), ("set_threads", "0"), ("set_pipeline", "slow"):
        with pytest.raises(wb.Error):
            ask(view, *command)
    assert view.lowering is lowering and view.content["version"] == 1


def test_inputs_that_are_drawn_again_keep_their_shapes():
    x = np.ones((2, 3, 4), np.float32)
    view = wb.explore(wb.lower(wb.examples.load("any_size_sum"), []), x)
    drawn = [ask(view, "draw_inputs", "random numbers") or view.inputs[0] for _ in range(2)]
    assert drawn[0].shape == x.shape and not np.array_equal(*drawn)


def test_measuring_pauses_off_the_screen_and_closing_lets_go_of_everything():
    view = wb.explore(wb.lower(wb.parse(SUM), ROUTE), X)
    measuring = view.sessions[0].measuring
    with ONE_AT_A_TIME:
        display(view)
        thread = measuring._thread
        display(view, shown=False)
    thread.join()
    assert len(measuring.done) <= 1
    view.close()
    with pytest.raises(wb.Error, match="it was closed"):
        view.wait()
    remains = weakref.ref(view.lowering)
    del view, measuring, thread
    gc.collect()
    assert remains() is None


def test_a_comparison_runs_both_pipelines_on_the_same_inputs():
    view = wb.compare(wb.parse(SCALED), "canonicalize", [add_instead])
    assert [report.ok for report in view.wait()] == [True, False]
    assert view.content["titles"] == ["canonicalize", "add_instead"]
    assert [run[0] for run in ask(view, "between", 0, 1)] == [" ", "-", "+", " "]
    assert view.progress[1]["culprit"]["rewrite"] == 0


def stored_answers(page):
    packed = json.loads(re.search(r"offline\(document.body, (.*), STYLE\)", page)[1])["answers"]
    return {key: json.loads(gzip.decompress(base64.b64decode(x))) for key, x in packed.items()}


def test_the_command_writes_one_page_that_needs_nothing_else(tmp_path, capsys, monkeypatch):
    source, output = tmp_path / "sum.mlir", tmp_path / "page.html"
    source.write_text(ODDLY_NAMED)
    route = "hlo-to-linalg, tile{sizes=4}"

    def run(output):
        with pytest.raises(SystemExit) as exit:
            main(["export", str(source), "-o", str(output), "--pipeline", route])
        return exit.value.code

    assert run(output) == 0
    page = output.read_text(encoding="utf-8")
    assert page.count("</script") == 1 and "<img" not in page
    assert set(re.findall(r"https?://[\w.]+", page)) == {"http://www.w3.org"}
    assert "linalg.generic" in str(stored_answers(page)['[0,"program",2]'])

    monkeypatch.setattr(export, "REWRITE_BYTES", 0)
    assert run(output) == 0
    assert len(stored_answers(output.read_text(encoding="utf-8"))) < len(stored_answers(page))

    assert run(source) == 1 and source.read_text() == ODDLY_NAMED
    assert run(tmp_path / "missing" / "page.html") == 1
    assert re.search("not an exported page.*no folder", capsys.readouterr().err, re.DOTALL)


@pytest.mark.parametrize("where", ["input", "kernel"])
@in_child
def test_an_endless_program_neither_holds_up_a_check_nor_outlives_its_view(where):
    turns.LONGEST_TURN = 0.1
    view = wb.explore(wb.lower(wb.parse(ENDLESS), []))
    measuring = view.sessions[0].measuring
    if where == "kernel":  # It is led to believe that the interpreter came to an end.
        quick = entry_function(wb.parse("func.func @main() { return }"))
        view.sessions[0].checker.reference = Reference(quick, [], 1)
    display(view)
    while not ONE_AT_A_TIME._holders:
        time.sleep(0.01)
    assert wb.check(wb.lower(wb.parse(SUM), []), X).ok
    thread = measuring._thread
    assert thread.is_alive()
    view.close()
    thread.join()
    assert not measuring.done


def test_only_a_program_with_many_ops_and_many_weights_waits_to_be_checked(tmp_path):
    def explorer(ops, size):
        lines = "".join(f"%{n + 1} = stablehlo.abs %{n} : tensor<{size}xf32>\n" for n in range(ops))
        text = f"func.func @main(%0: tensor<{size}xf32>) -> tensor<{size}xf32> {{ {lines} return %{ops} : tensor<{size}xf32> }}"
        return wb.explore(wb.lower(wb.parse(text), []))

    assert not explorer(400, 10).progress[0]["held"] and not explorer(3, 10**7).progress[0]["held"]
    whole = explorer(400, 10**7)
    whole.on_screen(True)
    whole.export(tmp_path / "page.html")
    assert whole.progress[0]["held"] and not whole.progress[0]["stages"]

"""The views in real JupyterLab."""

import re
import xml.etree.ElementTree as xml

import pytest

import workbench as wb
from tests import browser
from tests.views import programs
from tests.views.lab import EXPLORE, View, expect, printed, show, type_keys

pytestmark = pytest.mark.slow


def test_stepping_by_pass_and_by_rewrite_with_buttons_keys_and_play(page):
    view = show(page, EXPLORE)
    expect(view.heading).to_have_text("0. input")
    expect(view.stage("canonicalize-reduction")).to_have_class(re.compile("idle"))
    view.button("Next ›").click()
    expect(view.heading).to_contain_text("2. hlo-to-linalg")
    expect(view.line("stablehlo.reduce")).to_have_class(re.compile("removed"))
    expect(view.line("linalg.generic").locator(".mark")).to_have_text("+")
    page.keyboard.press("ArrowRight")
    expect(view.heading).to_contain_text("3. tile")
    page.keyboard.press("r")
    expect(view.heading).to_contain_text("tile_op on linalg.")
    expect(view.locator(".sentence")).to_contain_text("Replace an op by loops")
    page.keyboard.press("ArrowRight")
    expect(view.heading).to_contain_text("rewrite 1 of")
    expect(printed(page, "print(e.stage.name)")).to_have_text("tile")
    printed(page, "e.go('vectorize')")
    expect(view.heading).to_contain_text("4. vectorize")
    view.button("Pass").click()
    view.button("Play").click()
    expect(view.heading).to_contain_text("5. lower-vector-multi-reduction")
    expect(view.button("Next ›")).to_be_disabled()
    page.keyboard.press("Home")
    page.keyboard.press("3")  # To JupyterLab, this key would make the cell a heading.
    expect(view.locator(".page")).to_contain_text("no pass has run yet")


def test_undecided_elements_are_shown_and_never_marked_as_right(page):
    flipping = '"gt(add(add(x, y), z), 0)", "gt(add(x, add(y, z)), 0)"'
    source = f"from tests.algebra import rewritten; wb.explore(rewritten({flipping}), stage=1)"
    view = show(page, source).measured()
    expect(view.status).to_contain_text(re.compile(r"on \d+ sets of inputs.*elements? undecided"))
    expect(view.stage("rule").locator(".verdict")).to_have_text("?")
    expect(view.stage("input").locator(".verdict")).to_have_text("=")


def test_an_op_tells_where_it_is_from_what_it_becomes_and_who_declined_it(page):
    view = show(page, EXPLORE)
    view.line("stablehlo.reduce").locator(".keyword").first.click()
    expect(view.field("Why not?")).to_contain_text("already a row reduction")
    expect(view.field("What does it become?")).to_contain_text("vector.transfer_read")
    view.field("What does it become?").get_by_role("button", name="linalg.generic").click()
    expect(view.text.locator(".selected").first).to_contain_text("linalg.generic")
    view.stage("vectorize").click()
    view.line("vector.transfer_read").locator(".keyword").click()
    expect(view.field("Where from?")).to_contain_text(
        re.compile(r"<string>:\d+.*stablehlo.reduce.*linalg.generic.*stablehlo.reduce")
    )
    view.stage("canonicalize-reduction").click()
    expect(view.tab("Rewrites")).to_contain_text("already a row reduction")


def test_a_pass_and_a_pattern_show_their_source(page):
    view = show(page, "wb.explore(wb.lower(m, ROUTE), X, stage='vectorize', tab='rewrites')")
    view.root.get_by_text("Show the pass's source").click()
    expect(view.locator("details[open]")).to_contain_text('@define_pass("vectorize")')
    card = view.locator(".card", has_text="vectorize_tile").first
    card.get_by_text("Show source").click()
    expect(card).to_contain_text(re.compile(r"workbench/passes/.*, lines \d+.*def vectorize_tile"))


def test_the_text_has_both_diffs_search_folding_and_descriptions(page):
    view = show(page, "wb.explore(wb.lower(wb.parse(SCALED), 'hlo-to-linalg'), stage=1, rewrite=1)")
    view.button("Side by side").click()
    expect(view.text.locator(".row:has(.removed + .added)").first).to_be_visible()
    expect(view.text.locator(".row", has_text="func.func").locator(".line")).to_have_count(2)
    view.button("After").click()
    expect(view.text.locator(".removed")).to_have_count(0)

    view.stage("input").click()
    view.line("stablehlo.negate").locator(".keyword").hover()
    expect(view.root.get_by_role("tooltip")).to_contain_text(re.compile(r"stablehlo.negate: \S+"))
    expect(view.text).not_to_contain_text("3.950000e+01")
    view.text.locator("button.chip").click()
    expect(view.text).to_contain_text("3.950000e+01")
    view.button("Fold func.func").click()
    expect(view.text).not_to_contain_text("subtract")
    page.keyboard.press("/")
    page.keyboard.type("subtract")
    expect(view.text.locator(".found")).to_contain_text("stablehlo.subtract")
    expect(view.text).to_contain_text("1 of 1")

    view.button("Save").click()
    assert view.saved("Save .mlir") == f"{wb.parse(programs.SCALED)}\n"


def test_the_graph_pans_zooms_folds_saves_and_shares_its_selection(page):
    view = show(page, "wb.explore(wb.lower(m, ROUTE), X, stage='hlo-to-linalg', tab='graph')")
    canvas, drawing = view.locator(".canvas"), view.locator(".canvas > g")
    title = canvas.locator(".node.added text", has_text="linalg.generic")
    expect(title).to_contain_text("+ ")
    expect(canvas.locator(".shape", has_text="8×70×f32")).to_have_count(1)
    expect(canvas).to_contain_text("arith.addf")
    canvas.locator(".node.added", has_text="linalg.generic").last.locator(".toggle").click()
    expect(canvas).not_to_contain_text("arith.addf")

    place = drawing.bounding_box()
    view.button("Zoom in").click()
    assert drawing.bounding_box()["width"] == pytest.approx(1.25 * place["width"], 0.02)
    place, frame = drawing.bounding_box(), canvas.bounding_box()
    page.mouse.move(frame["x"] + 5, frame["y"] + 5)
    page.mouse.down()
    page.mouse.move(frame["x"] + 45, frame["y"] + 5)
    page.mouse.up()
    assert drawing.bounding_box()["x"] == pytest.approx(place["x"] + 40, abs=1)
    view.button("Fit").click()
    assert "linalg.generic" in "".join(xml.fromstring(view.saved("Save SVG")).itertext())

    title.click()
    expect(view.tab("IR").locator(".selected").first).to_contain_text("linalg.generic")
    view.line("arith.addf").locator(".keyword").click()
    expect(view.tab("Graph").locator(".selected")).to_contain_text("arith.addf")
    view.button("Before").click()
    expect(canvas.locator(".node.removed").first).to_contain_text("− ")

    large = show(page, "wb.show.graph(chain(400))")
    expect(large.locator(".node")).to_have_count(1)
    expect(large.locator(".node")).to_contain_text("401 ops")


def test_values_show_differ_and_can_be_edited_or_drawn_again(page):
    view = show(
        page, "e = wb.explore(wb.lower(wb.parse(SCALED), [add_instead]), X.ravel()[:40]); e"
    )
    view.line("stablehlo.negate").locator(".value").first.click()
    view.button("Show %a").click()
    values = view.locator(".values-panel")
    expect(values.locator("td").nth(3)).to_have_text("-3.0")
    view.button("Heat map").click()
    expect(values.locator("canvas")).to_have_attribute("width", "40")
    view.button("Table").click()

    view.field("Value").select_option(label="Input %x : tensor<40xf32>")
    view.enter("Element [3]", "twelve")
    expect(values).to_contain_text("`twelve` is not a value of f32")
    view.enter("Element [3]", "100")
    expect(view.field("Element [3]")).to_have_value("100.0")
    view.field("Value").select_option(index=0)
    expect(values.locator("td").nth(3)).to_have_text("-103.5")
    view.field("Compare with").select_option(label="against add_instead")
    expect(values).to_contain_text("40 of 40 elements differ, by up to 79")
    view.field("Compare with").select_option(index=0)
    expect(values.locator("td").nth(3)).to_have_text("-103.5")
    view.button("Draw inputs again").click()
    expect(values.locator("td").nth(3)).not_to_have_text("-103.5")


def test_the_work_shows_tiles_threads_masked_lanes_and_the_accumulator(page):
    view = show(page, "wb.explore(wb.lower(m, THREADED), X, threads=2, stage=-1, tab='work')")
    work = view.locator(".work-panel")
    expect(work.locator(".caption")).to_contain_text("Step 1 of 28 thread 0")
    view.button("Later step").click()
    expect(work.locator(".caption")).to_contain_text("thread 1")
    view.button("Later step").click()
    expect(work.locator(".held td").first).to_have_text("120")  # The sum of 0 to 15.
    view.field("Step of the trace").fill("10")
    expect(work.locator(".lanes")).to_contain_text("32 lanes of which 20 masked")
    expect(work.locator(".tile").first).to_have_attribute("d", re.compile("M"))
    view.button("Play the trace").click()
    expect(work.locator(".caption")).to_contain_text("Step 28 of")


def test_the_cost_has_times_kernels_bytes_and_code(page):
    view = show(page, "wb.explore(wb.lower(m, ROUTE), X, stage=-1, tab='cost')").measured()
    cost = view.locator(".cost-panel")
    expect(cost.locator(".figures")).to_contain_text(
        re.compile(r"± [\d.]+ .?s.*GB/s.*bytes.*allocated")
    )
    expect(view.field("Kernels")).to_contain_text(re.compile(r"kernel_0[\d.]+ .?s"))
    for language, sign in ("Python", "simd."), ("LLVM IR", "define"), ("Assembly", "kernel:"):
        view.button(language).click()
        expect(cost.locator(".listing")).to_contain_text(sign)


def test_the_knobs_lower_again_and_their_python_gives_the_same_view(page):
    view = show(page, "e = wb.explore(wb.lower(m, ROUTE), X, stage='vectorize'); e")
    view.button("Knobs").click()
    python = view.locator(".python")
    view.field("tile vector-bits").select_option("256")
    expect(python).to_contain_text("tile{vector-bits=256}")
    expect(view.text).to_contain_text("x16xf32>")
    view.enter("tile sizes", "two")
    expect(view.locator(".knobs-panel")).to_contain_text("must be whole numbers")
    view.enter("tile sizes", "2, 5")
    expect(view.text).to_contain_text("tensor<2x5xf32>")
    view.field("lower-vector-multi-reduction lowering-strategy").select_option("inner-reduction")
    expect(python).to_contain_text("lowering-strategy=inner-reduction")
    view.enter("threads", "3")
    expect(python).to_contain_text("threads=3")

    twin = show(page, python.inner_text(), 1)
    expect(twin.heading).to_contain_text("4. vectorize")
    expect(twin.text).to_contain_text("tensor<2x5xf32>")
    twin.button("Next ›").click()  # Two explorers go their own ways.
    expect(twin.text).to_contain_text("vector.reduction")
    expect(view.heading).to_contain_text("4. vectorize")
    printed(page, "None")


def test_two_pipelines_stand_side_by_side(page):
    view = show(page, "wb.compare(m, 'hlo-to-linalg', ROUTE, X)")
    expect(view.locator(".outcome")).to_contain_text(
        re.compile(r"The right is (about|[\d.]+×) as (fast|slow) as the left")
    )
    expect(view.locator(".numpy .name")).to_have_text(["the IR op by op"] * 2)
    expect(view.text.locator(".line:first-child", has_text="linalg.generic")).to_have_count(1)
    expect(view.text.locator(".line:last-child", has_text="scf.for").first).to_be_visible()
    view.stage("hlo-to-linalg").last.click()
    expect(view.text.locator(".added, .removed")).to_have_count(0)
    expect(view.tab("Cost").locator(".figures", has_text="allocated")).to_have_count(2)


def test_a_wrong_stage_leads_to_its_rewrite_and_a_counterexample(page):
    view = show(
        page, "wb.explore(wb.lower(wb.parse(SCALED), ['canonicalize', add_instead]))"
    ).measured()
    expect(view.stage("add_instead")).to_contain_text("wrong✗")
    view.stage("add_instead").click()
    expect(view.heading).to_contain_text("add_instead on stablehlo.subtract")
    expect(view.status).to_contain_text("This rewrite broke the program")
    expect(view.line("stablehlo.add")).to_have_class(re.compile("added"))
    expect(view.locator(".counterexample-panel")).to_contain_text(re.compile("expected.*actual"))


def click_before_the_blame(page, then=lambda view: None):
    source = "e = wb.explore(wb.lower(wb.parse(SCALED), [add_instead])); blame = hold_blame(e); e"
    try:
        view = show(page, source)
        view.locator(".stage.wrong").click()
        expect(view.status).to_contain_text("Looking for the cause")
        then(view)
    finally:
        printed(page, "blame.set()")
    expect(view.measured().status).not_to_contain_text("Looking for the cause")
    return view


def test_a_wrong_stage_that_is_clicked_early_leads_to_its_rewrite_once_that_is_found(page):
    view = click_before_the_blame(page)
    expect(view.status).to_contain_text("This rewrite broke the program")
    expect(view.locator(".counterexample-panel")).to_contain_text(re.compile("expected.*actual"))
    view.stage("add_instead").click()
    expect(view.heading).to_contain_text("1. add_instead")


@pytest.mark.parametrize(
    "move",
    [
        lambda view: view.stage("input").click(),
        lambda view: view.tab("Graph"),
        lambda view: view.line("stablehlo.add").locator(".keyword").click(),
    ],
    ids=["to a stage", "to a tab", "to an op"],
)
def test_a_reader_who_has_moved_on_is_not_taken_to_the_rewrite(page, move):
    view = click_before_the_blame(page, then=move)
    expect(view.status).to_contain_text("add_instead is wrong: see why")


def test_each_view_works_alone(page):
    stage = "wb.lower(m, THREADED).stages"
    expect(show(page, f"wb.show.diff({stage}[2])").locator(".added").first).to_be_visible()
    expect(show(page, f"wb.show.graph({stage}[1])").locator(".node.added").first).to_be_visible()
    expect(show(page, "wb.show.values(m, X)").locator("td").first).to_have_text("2415.0")
    expect(show(page, f"wb.show.work({stage}[2], X)").locator(".caption")).to_contain_text("of 20")


def assert_name_is_text_in_every_tab(view):
    view.measured().stage("outline-reduction-regions").click()
    expect(view.text).to_contain_text("<script>window.ran=1</script>")
    view.line("flow.dispatch").locator(".keyword").click()
    expect(view.field("Where from?")).to_contain_text("stablehlo.reduce")
    expect(view.tab("Graph")).to_contain_text("@<script>window.ran=1</script>")
    assert "@<script>" in "".join(xml.fromstring(view.saved("Save SVG")).itertext())
    for tab, sign in (
        ("Rewrites", "Rewrote"),
        ("Values", "from"),
        ("Work", "Step"),
        ("Cost", "kernel_0"),
    ):
        expect(view.tab(tab)).to_contain_text(sign)
        expect(view.locator("script, img")).to_have_count(0)
    assert view.root.page.evaluate("window.ran") is None


def test_an_exported_page_steps_with_the_network_off_and_names_stay_text(page, tmp_path):
    route = "identify-reduction-regions, outline-reduction-regions, hlo-to-linalg"
    view = show(page, f"wb.explore(wb.lower(wb.parse(ODDLY_NAMED), '{route}'), X)")
    assert_name_is_text_in_every_tab(view)
    view.button("Save").click()
    (tmp_path / "page.html").write_text(view.saved("Export page"), encoding="utf-8")

    offline, requests = page.context.browser.new_page(offline=True), []
    offline.set_default_timeout(120_000)
    offline.on("request", lambda request: requests.append(request.url))
    offline.on("pageerror", lambda error: page.problems.append(error))
    offline.goto((tmp_path / "page.html").as_uri())
    saved = View(offline.locator(".wb-view"))
    expect(saved.heading).to_contain_text("2. outline")
    for key in "1", "ArrowRight", "r", "ArrowRight":
        offline.keyboard.press(key)
    expect(saved.heading).to_contain_text("rewrite 1 of")
    expect(saved.text.locator(".added").first).to_be_visible()
    assert_name_is_text_in_every_tab(saved)
    saved.tab("Values")
    saved.field("Value").select_option(index=1)
    expect(saved.locator(".values-panel")).to_contain_text("A saved page holds only this part")
    expect(saved.button("Later columns")).to_have_count(0)
    saved.button("Heat map").click()
    saved.locator("canvas").click()
    saved.button("Table").click()
    expect(saved.locator(".numbers td").first).to_have_text("0.0")
    saved.button("Save").click()
    wb.parse(saved.saved("Save .mlir"))
    own = [offline.url] if browser.NAME == "chromium" else []  # Firefox reports no file's request.
    assert [url for url in requests if not url.startswith(("blob:", "data:"))] == own
    offline.close()


def test_the_keyboard_alone_reaches_an_op_its_history_and_the_knobs(page):
    view = show(page, EXPLORE)
    view.locator(".view").focus()
    for key in "ArrowRight", "/", "Tab", "ArrowDown":
        page.keyboard.press(key)
        expect(view.locator(".page .panel")).to_have_attribute("aria-busy", "false")
    expect(view.field("Where from?")).to_contain_text("stablehlo.")
    page.keyboard.press("2")
    page.keyboard.press("k")
    expect(view.locator(".python")).to_contain_text('tab="graph"')
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    expect(view.locator(".drawer:visible, .below:visible")).to_have_count(0)


def test_the_controls_answer_while_a_stage_is_being_compiled(page):
    printed(page, "from workbench.check.turns import ONE_AT_A_TIME as held; held.__enter__()")
    try:
        view = show(page, EXPLORE)
        expect(view.locator(".measuring")).to_contain_text("Compiling and timing: 0 of 6")
        view.stage("vectorize").click()
        expect(view.text).to_contain_text("vector.transfer_read")
    finally:
        printed(page, "held.__exit__()")
    expect(view.measured().status).to_contain_text("±")


def test_an_endless_program_is_pointed_out_and_lets_other_cells_run(page):
    view = show(page, "wb.explore(wb.lower(wb.parse(ENDLESS), []), tab='values')")
    expect(view.status.get_by_text("If the program never ends")).to_be_visible()
    expect(printed(page, "wb.check(wb.lower(m, ROUTE), X).ok")).to_have_text("True")
    expect(show(page, EXPLORE).measured().status).to_contain_text("±")


def test_each_link_in_an_ops_history_leads_to_an_op_that_is_picked(page):
    view = show(page, EXPLORE)
    for number in range(6):
        view.stage("vectorize").click()
        expect(view.line("vector.transfer_read")).to_have_class(re.compile("added"))
        view.line("vector.transfer_read").locator(".keyword").click()
        expect(view.inspector.locator(".keyword")).to_have_text("vector.transfer_read")
        view.field("Where from?").get_by_role("button").nth(-1 - number).click()
        expect(view.heading).not_to_contain_text("4. vectorize")
        expect(view.text).to_have_attribute("aria-busy", "false")
        expect(view.text.locator(".selected").first).to_be_in_viewport()


def test_a_small_window_shows_the_rewrite_in_the_graph_and_the_times_beside_the_knobs(small_page):
    lowering = "wb.lower(wb.examples.load('sum_two_axes')), stage='lower-vector-multi-reduction'"
    view = show(small_page, f"wb.explore({lowering}, rewrite=0, tab='graph')")
    expect(view.locator(".view")).to_be_in_viewport(ratio=1)
    expect(view.locator(".node.added", has_text="vector.").first).to_be_in_viewport()
    view.stage("identify-reduction-regions").click()
    view.button("Rewrite").click()
    expect(view.heading).to_contain_text("rewrite 0, the only one")
    view.button("Knobs").click()
    expect(view.tab("Cost").locator(".figures")).to_contain_text("allocated")
    # Each measurement draws the table anew, so it is found and measured in one step.
    right = "root => root.querySelector('table[aria-label=Stages]').getBoundingClientRect().right"
    assert 0 < view.locator(".view").evaluate(right) <= view.locator(".drawer").bounding_box()["x"]
    view = show(small_page, "wb.compare(m, [], 'hlo-to-linalg', X)")
    expect(view.locator(".view")).to_be_in_viewport(ratio=1)


def test_shift_enter_down_the_tour_leaves_the_explorer_in_view(small_page):
    page, active = small_page, small_page.locator(".jp-Notebook:visible .jp-Cell.jp-mod-active")
    browser.open_file(page, "01_tour")
    expect(active).to_contain_text("Run this first")
    expect(active).to_be_focused()
    browser.wait_for_kernel(page)
    for _ in range(30):
        is_explorer = "wb.explore(lowering, x)" in active.inner_text()
        type_keys(page, "Shift+Enter")
        browser.wait_for_kernel(page)
        if is_explorer:
            break
    view = View(page.locator(".jp-Notebook:visible .wb-explorer")).measured()
    expect(view.button("Next ›")).to_be_in_viewport(ratio=1)
    expect(view.locator(".view")).to_be_in_viewport(ratio=0.99)


def test_the_tour_runs_and_its_explorer_steps(page):
    browser.open_file(page, "01_tour")
    browser.run_all_cells(page)
    last = page.get_by_text("Not yet. This is not the maximum")
    browser.scroll_to(page, last)
    view = View(page.locator(".jp-Notebook:visible .wb-explorer"))
    browser.scroll_to(page, view.root)
    view.stage("lower-to-loops").click()
    expect(view.text).to_contain_text("vector.load")
    expect(view.measured().status).to_contain_text("as NumPy")
    assert page.locator("[data-mime-type='application/vnd.jupyter.error']").count() == 0

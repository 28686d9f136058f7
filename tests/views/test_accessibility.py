"""The views for a reader with no mouse, with a screen reader, or who cannot tell red from green."""

import re

import pytest

from tests import browser
from tests.views.lab import EXPLORE, expect, show

pytestmark = pytest.mark.slow

AXE = browser.ROOT / "node_modules" / "axe-core" / "axe.min.js"
THREADED = "wb.explore(wb.lower(m, THREADED), X, threads=2, stage=-1)"
WRONG = "wb.explore(wb.lower(wb.parse(SCALED), ['canonicalize', add_instead]))"
OTHERS = [
    "wb.compare(m, 'hlo-to-linalg', ROUTE, X)",
    "wb.explore(wb.lower(m, 'gpu'), X, stage=-1, tab='work')",
    "wb.show.diff(wb.lower(m, ROUTE).stages[3], side_by_side=True)",
    "wb.show.values(m, X)",
]


def violations(view):
    """What axe-core finds, by any of its rules, once the view has been drawn."""
    if not AXE.exists():
        pytest.skip("`make lint` has not installed the tools for JavaScript")
    page = view.root.page
    expect(view.locator(".panel").first).to_be_visible()
    expect(view.locator("[aria-busy=true]")).to_have_count(0)
    if not page.evaluate("'axe' in window"):
        page.add_script_tag(path=AXE)
        page.add_style_tag(content="body { height: 100vh }")  # Or axe takes all text for hidden.
    found = view.root.evaluate("async root => (await axe.run(root)).violations")
    return {
        f"{rule['id']}: {node['html'][:150]} {node['failureSummary']}"
        for rule in found
        for node in rule["nodes"][:3]
    }


def each_state(page):
    view = show(page, THREADED).measured()
    view.line("vector.transfer_read").locator(".keyword").click()
    yield view
    for tab in "Graph", "Rewrites", "Values", "Work", "Cost":
        view.tab(tab)
        yield view
    for button in "Memory", "Assembly", "Knobs", "Save", "Keys":
        view.button(button).click()
        yield view
    view = show(page, WRONG).measured()
    view.stage("add_instead").click()
    yield view
    view.tab("Values")
    view.field("Value").select_option(index=1)
    yield view
    for source in OTHERS:
        yield show(page, source)


@pytest.mark.parametrize("theme", ["Dark", "Light"])
def test_axe_finds_nothing(page, theme):
    browser.choose_from_menu(page, "Settings", "Theme", f"JupyterLab {theme}")
    expect(page.locator("body")).to_have_attribute("data-jp-theme-name", f"JupyterLab {theme}")
    expect(page.locator("#jupyterlab-splash")).to_have_count(0)
    found = set().union(*map(violations, each_state(page)))
    assert not found, "\n".join(sorted(found))


def test_axe_looks_inside_a_view(page):
    view = show(page, EXPLORE).measured()
    view.button("Next ›").evaluate("button => button.textContent = button.title = ''")
    view.heading.evaluate("title => title.style.color = 'color-mix(in srgb, #888, var(--paper))'")
    assert {each.split(":")[0] for each in violations(view)} == {"button-name", "color-contrast"}


def press(target, key="Enter"):
    """Tab along to it, from wherever the focus is."""
    expect(target).to_be_visible()
    for _ in range(150):
        if target.evaluate("element => element.matches(':focus')"):
            assert target.evaluate("element => getComputedStyle(element).outlineStyle") != "none"
            return target.page.keyboard.press(key)
        is_behind = target.evaluate(
            "e => e.getRootNode().activeElement?.compareDocumentPosition(e) & 2"
        )
        target.page.keyboard.press("Shift+Tab" if is_behind else "Tab")
    raise AssertionError(f"Tab never reaches {target}")


def test_tab_and_enter_lead_from_the_cell_to_a_wrong_rewrite_and_out_again(page):
    view = show(page, WRONG).measured()
    press(view.stage("add_instead"))
    expect(view.status).to_contain_text("This rewrite broke the program")
    press(view.root.get_by_role("tab", name="Values"))
    press(view.field("Value"), "ArrowDown")
    press(view.field("Element [0]"), "7")
    page.keyboard.press("Enter")
    expect(view.button("Undo")).to_be_enabled()
    press(view.stage("input"))
    press(view.root.get_by_role("tab", name="Cost"))
    press(view.button("Memory"))
    press(view.locator(".live-bytes [data-op]").first)
    expect(view.text.locator(".selected").first).to_contain_text("stablehlo.")
    for _ in range(60):
        page.keyboard.press("Tab")
        if not view.root.evaluate("root => root.matches(':focus-within')"):
            break
    else:
        raise AssertionError("the focus is trapped")


def test_every_verdict_and_change_has_a_sign_besides_its_colour(page):
    view = show(page, WRONG).measured()
    expect(view.locator(".stages .verdict")).to_have_text(["=", "✗"])
    expect(view.stage("add_instead")).to_have_accessible_name(re.compile("wrong"))
    view.stage("add_instead").click()
    expect(view.text.locator(":is(.removed, .added) > .mark")).to_have_text(["−", "+"])
    expect(view.locator(".counterexample-panel")).to_contain_text("✗ 0.5")
    expect(view.tab("Graph").locator(".node.added text").first).to_contain_text("+ ")
    view.tab("Values")
    view.field("Compare with").select_option(label="against input")
    expect(view.locator("td.differs").first).to_contain_text("≠")

"""Typing into the explorer as a person does: key by key, while the kernel answers."""

import re

import pytest

from tests.views.lab import EXPLORE, expect, printed, show, type_keys

pytestmark = pytest.mark.slow


def show_input(page, source=EXPLORE):
    view = show(page, source)
    view.tab("Values")
    view.field("Value").select_option(index=1)
    return view


def expect_stored(view, expression, text):
    """The kernel has had every edit once the Knobs can be turned, since commands keep order."""
    view.button("Knobs").click()
    view.enter("threads", "none")
    expect(view.locator(".knobs-panel .complaint")).to_contain_text("threads")
    view.button("Knobs").click()
    expect(printed(view.root.page, f"print({expression})")).to_have_text(text)


def test_numbers_that_are_typed_while_the_kernel_answers_are_stored(page):
    view = show_input(page)
    view.field("Element [0, 0]").select_text()
    type_keys(page, "1 0 Tab 2 0 Tab 3 0 Tab 4 0 Tab 5 0 Shift+Tab 4 1 Enter 4 2 Enter")
    expect(view.field("Element [0, 3]")).to_have_value("42.0")
    expect(view.field("Element [0, 3]")).to_be_focused()
    expect_stored(view, "e.inputs[0][0, :6].tolist()", "[10.0, 20.0, 30.0, 42.0, 50.0, 5.0]")


def test_a_long_number_moves_no_field_and_a_refused_one_is_not_missed(page):
    view = show_input(page, "e = wb.explore(wb.lower(wb.parse(SCALED), []), X[0, :40]); e")
    view.field("Element [8]").select_text()
    type_keys(page, "- 0 . 1 2 3 4 5 6 Tab 1 e 4 0 Tab o Tab 7 7 Tab 9 Escape Tab")
    expect(view.root.get_by_role("alert")).to_have_text(
        [
            re.compile(r"\[9\] of %x: `1e40` does not fit in f32"),
            re.compile(r"\[10\] .*not a value"),
        ]
    )
    expect(view.field("Element [9]")).to_have_value("9.0")
    expect_stored(view, "*e.inputs[0][8:13]", "-0.123456 9.0 10.0 77.0 12.0")


def test_edits_keep_their_order_and_their_text_while_the_kernel_is_slow(page):
    view = show_input(page)
    printed(page, "e._changing.acquire()")
    view.field("Element [0, 0]").select_text()
    type_keys(page, "1 Enter 2 Enter 3 Tab 4 Tab")
    view.button("Later columns").click()
    view.button("Earlier columns").click()
    expect(view.field("Element [0, 0]")).to_have_value("3")
    printed(page, "e._changing.release()")
    expect(view.field("Element [0, 1]")).to_have_value("4.0")
    expect_stored(view, "*e.inputs[0][0, :3]", "3.0 4.0 2.0")


def test_a_knob_can_be_typed_in_just_after_another(page):
    view = show(page, EXPLORE)
    view.button("Knobs").click()
    view.field("tile split-from").click()
    type_keys(page, "9 9 Shift+Tab Shift+Tab 2 , 8 , 1 6 Enter Backspace Backspace Backspace Enter")
    expect(view.locator(".python")).to_contain_text("split-from=99 sizes=2,8}")
    expect(view.field("tile sizes")).to_have_value("2,8")


def test_shortcuts_act_on_the_field_and_never_on_the_notebook(page):
    view = show_input(page)
    code = page.locator(".jp-Notebook:visible .cm-content").first
    code.press("End")
    page.keyboard.type(" # mine")
    for opener, name, typed in (
        (view.root.get_by_role("tab", name="Values"), "Element [0, 1]", "1.0"),
        (view.root.get_by_role("tab", name="IR"), "Search", ""),
        (view.button("Knobs"), "tile sizes", ""),
    ):
        opener.click()
        view.field(name).click()
        type_keys(page, "End 4 2 Control+a 7")
        expect(view.field(name)).to_have_value("7")
        type_keys(page, "Control+z " * 8)  # Some more than there are edits to undo.
        expect(view.field(name)).to_have_value(typed)
        expect(view.field(name)).to_be_focused()
    view.button("Next ›").click()
    type_keys(page, "Control+z Control+z")
    expect(code).to_have_text(f"{EXPLORE} # mine")
    expect(page.locator(".jp-Cell.jp-mod-selected")).to_have_count(1)


def test_undo_leads_back_from_drawn_inputs_to_the_typed_and_the_given(page):
    view = show_input(page)
    element = view.field("Element [0, 1]")
    view.field("Element [0, 1]").select_text()
    type_keys(page, "9")
    view.button("Draw inputs again").click(delay=400)  # The kernel answers in mid-click.
    expect(view.field("Element [0, 0]")).not_to_have_value("0.0")
    view.button("Undo").click()
    expect(element).to_have_value("9.0")
    view.button("Undo").click()
    expect(element).to_have_value("1.0")
    expect(view.button("Undo")).to_be_disabled()


def test_a_comparison_of_values_follows_its_stage_or_is_cleared(page):
    view = show(page, "wb.explore(wb.lower(m, ROUTE), X, tab='values')")
    against, values = view.field("Compare with"), view.locator(".values-panel")
    against.select_option(label="against lower-vector-multi-reduction")
    view.button("Knobs").click()
    view.enter("tile sizes", "8,70")
    expect(view.locator(".python")).to_contain_text("sizes=8,70")
    expect(values).to_have_attribute("aria-busy", "false")
    expect(against).to_have_value("against lower-vector-multi-reduction")
    expect(values).to_contain_text("= Identical")
    view.field("pipeline").select_option("plain")
    expect(view.locator(".python")).to_contain_text('"plain"')
    against.select_option(label="against lower-to-loops")
    view.field("pipeline").select_option("your own")
    expect(against).to_have_value("Compare with…")
    expect(values).to_contain_text("8×f32, from")
    expect(view.field("tile sizes")).to_have_value("8,70")

"""A whole model in the explorer: its layers, its profile, and cutting a layer out."""

import pytest

from tests.views.lab import expect, printed, show

pytestmark = pytest.mark.slow

OPEN = """from unittest import mock; from tests.models.layered import model, X as x
with mock.patch("workbench.views.background.is_whole_model", bool):
    e = wb.explore(wb.lower(model(), "fast"), x, tab="graph")
e"""


def test_a_layer_is_opened_profiled_cut_out_and_checked_and_the_model_only_on_request(page):
    view = show(page, OPEN)
    expect(view.status).to_contain_text("takes minutes to check")
    expect(view.locator(".node.layer")).to_have_count(3)
    view.locator(".node.layer", has_text="h.1").locator(".toggle").click()
    view.locator(".node.op.layer", has_text="norm").click()
    view.button("Cut out").click()
    view.measured()
    expect(printed(page, "{op.location.layer for op in e.program.walk()} - {''}")).to_have_text(
        "{'h.1.norm'}"
    )
    view.button("↩ Leave h.1.norm").click()
    view.stage("lower-to-loops").click()
    view.tab("Cost")
    view.field("Layers").get_by_role("button", name="h.2", exact=True).click()
    expect(view.inspector).to_contain_text("(h.2")
    expect(view.locator(".timeline")).to_contain_text("Not checked.")
    view.button("check every stage").click()
    expect(view.measured().status).to_contain_text("on 1 set of inputs")

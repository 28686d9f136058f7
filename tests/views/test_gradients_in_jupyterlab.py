"""A gradient in the explorer: its rules, and the plot of its memory."""

import pytest

from tests.views.lab import expect, show

pytestmark = pytest.mark.slow

OPEN = """import numpy as np
w, x = np.eye(32, dtype="f4"), np.ones((256, 32), "f4")
loss = wb.trace(lambda w, x: np.sin(np.tanh(np.tanh(x @ w) @ w) @ w).sum(), w, x)
wb.explore(wb.lower(loss, "differentiate, hlo-to-linalg, fuse"), w, x, stage=3)"""


def test_a_band_of_live_bytes_leads_to_the_op_that_writes_it(page):
    view = show(page, OPEN).measured()
    view.tab("Cost")
    view.locator(".segmented").get_by_text("Memory").click()
    expect(view.locator(".live-bytes")).to_contain_text("The peak is")
    view.locator(".live-bytes [data-op]").first.click()
    expect(view.inspector).to_contain_text("linalg.")
    view.stage("differentiate").click()
    expect(view.status).to_contain_text("Agrees with differences")
    view.stage("input").click()
    view.tab("Values")
    expect(view.root).to_contain_text("Result : tensor<f32>")

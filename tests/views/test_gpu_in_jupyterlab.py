"""The GPU's knobs, pictures and code in the explorer."""

import pytest

from tests import tools
from tests.views.lab import expect, show

pytestmark = pytest.mark.slow

OPEN = """import numpy as np; x = np.ones((4, 128), "f4")
wb.explore(wb.lower(wb.trace(lambda x: x.sum(1), x), "gpu"), x, stage=-1, tab="work")"""


def test_threads_are_drawn_and_the_knobs_move_the_kernels_to_the_device(page):
    device, view = tools.gpu(), show(page, OPEN)
    expect(view.locator(".caption")).to_contain_text("Workgroup 0 of 4, with 128 threads")
    expect(view.locator(".counts")).to_contain_text("20 transactions")
    view.button("Later step").click()
    expect(view.locator(".phase")).to_contain_text("in workgroup memory")
    view.button("Knobs").click()
    view.field("workgroup size").select_option("32")
    expect(view.locator(".caption")).to_contain_text("with 32 threads")
    view.field("target").select_option("gpu")
    expect(view.locator("code.python")).to_contain_text('target="gpu"')
    expect(view.measured().locator(".timeline")).to_contain_text(device.name)
    view.button("Knobs").click()
    view.tab("Cost")
    expect(view.field("Kernels")).to_contain_text("kernel_0")
    view.button("WGSL").click()
    expect(view.locator(".page")).to_contain_text("@compute @workgroup_size(32)")

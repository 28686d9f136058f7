import pytest

from tests import tools
from tests.browser import ROOT, jupyter_lab, page_at, run_all_cells, scroll_to


@pytest.mark.slow
def test_the_tour_runs_and_the_slider_changes_the_ir_the_graph_and_the_time(tmp_path):
    expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect
    tools.program("chromium", "chromium")
    with jupyter_lab(tmp_path, PYTHONPATH=str(ROOT)) as address, page_at(address) as page:
        assert "/lab/tree/01_tour.ipynb" in address
        run_all_cells(page)
        scroll_to(
            page,
            page.get_by_text("Not yet: this is not the maximum. Which op").last.and_(
                page.locator("pre")
            ),
        )
        assert page.locator("[data-mime-type='application/vnd.jupyter.error']").count() == 0

        explorer = page.locator(".wb-explorer")
        scroll_to(page, explorer)
        heading, panel, times = (
            explorer.locator(name) for name in (".wb-heading", ".wb-panel:visible", ".wb-times")
        )
        expect(heading).to_contain_text("0. input")
        expect(panel).to_contain_text("stablehlo.reduce")
        expect(times).to_contain_text("differs by rounding")
        expect(times.locator("svg")).to_contain_text("NumPy")
        first_time = heading.inner_text().partition("Time:")[2]

        explorer.get_by_role("button", name="Next").click()
        expect(heading).to_contain_text("1. inline")
        explorer.get_by_text("Graph", exact=True).click()
        expect(panel.locator("svg")).to_contain_text("stablehlo.reduce")

        handle, track = (
            explorer.locator(".noUi-handle"),
            explorer.locator(".noUi-base").bounding_box(),
        )
        handle.hover()
        page.mouse.down()
        page.mouse.move(track["x"] + track["width"] + 20, track["y"], steps=3)
        page.mouse.up()
        expect(heading).to_contain_text("lower-to-loops")
        expect(panel.locator("svg")).to_contain_text("vector.load")
        expect(panel.locator("svg")).not_to_contain_text("stablehlo.reduce")
        explorer.get_by_text("IR", exact=True).click()
        expect(panel).to_contain_text("vector.load")
        last_time = heading.inner_text().partition("Time:")[2]
        assert first_time and last_time and first_time != last_time
        explorer.get_by_text("Python", exact=True).click()
        expect(panel).to_contain_text("simd.addf")

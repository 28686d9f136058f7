"""What a view shows once its kernel is gone: after a restart, the next day, or to a marker."""

import json
import re

import pytest

from tests import browser
from tests.views.lab import EXPLORE, IMPORTS, expect, printed, show

pytestmark = pytest.mark.slow


EVERY_VIEW = """low = wb.lower(m, THREADED); tile = low.stages[2]
display(wb.explore(low, X), wb.compare(m, [], 'hlo-to-linalg'), wb.show.diff(tile))
print('between')
display(wb.show.graph(tile), wb.show.values(m, X), wb.show.work(tile, X))"""


def expect_still_versions(page):
    stills = page.locator(".wb-still:visible")
    expect(stills).to_contain_text(["run the cells down to here"] * 6)
    expect(stills).to_contain_text(["stablehlo.reduce", "hlo-to-linalg", "scf.for", "2415.0"])
    assert stills.locator("img").evaluate_all("all => all.map(x => x.naturalWidth > 0)") == [1, 1]
    expect(page.get_by_text("between", exact=True)).to_be_visible()


@pytest.mark.parametrize("how", ["as usual", "untrusted", "with the widgets' state"])
def test_a_saved_notebook_reopens_with_still_versions_and_runs_again(page, folder, how):
    file, keeps_state = folder / "lessons" / "empty.ipynb", how == "with the widgets' state"
    if keeps_state:
        browser.choose_from_menu(page, "Settings", "Save Widget State Automatically")
    printed(page, "None")
    show(page, f"{EVERY_VIEW}  # {how}")
    expect(page.locator(".wb-view:visible")).to_have_count(6)
    expect(page.locator(".wb-still:visible")).to_have_count(0)
    with page.expect_response(lambda reply: reply.request.method == "PUT" and "empty" in reply.url):
        page.get_by_label("Search", exact=True).first.press("Control+s")
    saved = json.loads(file.read_text(encoding="utf-8"))
    assert ("widgets" in saved["metadata"]) == keeps_state
    if how == "untrusted":  # It no longer has its signature, as on another computer.
        file.write_text(json.dumps(saved).replace(how, "elsewhere"), encoding="utf-8")
    with page.expect_response(lambda reply: reply.request.method == "DELETE"):
        browser.choose_from_menu(page, "Kernel", "Shut Down Kernel")
    page.reload()
    browser.wait_for_kernel(page)
    expect(page.get_by_text("Loading widget")).to_have_count(0)
    expect_still_versions(page)
    expect(page.locator(".jp-Notebook")).not_to_contain_text(
        re.compile("Error displaying|No renderer"), use_inner_text=True
    )
    if keeps_state:
        browser.choose_from_menu(page, "Settings", "Save Widget State Automatically")
    browser.run_cell(page, IMPORTS, 1)
    expect(show(page, EXPLORE).heading).to_have_text("0. input")
    expect(page.locator(".wb-still:visible")).to_have_count(0)


def test_nbgraders_feedback_and_formgrader_show_still_versions(page, tmp_path):
    pytest.importorskip("nbgrader", reason="nbgrader is not installed")
    import nbformat

    from teaching.marking import set_up
    from tests.course.test_marking import run

    course, settings = tmp_path / "lessons", tmp_path / "jupyter_config_dir"
    set_up(course, [])
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(source) for source in (IMPORTS, EVERY_VIEW)],
        metadata={"kernelspec": {"name": "python3", "display_name": "Python 3"}},
    )
    roles = {"grade": True, "solution": False, "locked": True, "schema_version": 3}
    notebook.cells[0].metadata.nbgrader = {"grade_id": "imports", "points": 1, **roles}
    for place in course / "source", course / "submitted" / "student":
        (place / "views").mkdir(parents=True)
        nbformat.write(notebook, place / "views" / "views.ipynb")
    for step in "generate_assignment", "autograde", "generate_feedback":
        run(course, "nbgrader", step, "views")
    settings.mkdir()
    (settings / "nbgrader_config.py").write_text(f"c.CourseDirectory.root = {str(course)!r}")
    with page.context.browser.new_page() as tab, browser.jupyter_lab(tmp_path) as address:
        tab.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
        tab.goto((course / "feedback" / "student" / "views" / "views.html").as_uri())
        expect_still_versions(tab)
        server, token = re.split(r"/lab/.*\?", address)
        listing = tab.request.get(
            f"{server}/formgrader/api/submitted_notebooks/views/views?{token}"
        )
        tab.goto(f"{server}/formgrader/submissions/{listing.json()[0]['id']}/?{token}")
        expect_still_versions(tab)


def test_a_restart_is_explained_and_running_again_mends_it(page):
    view = show(page, EXPLORE).measured()
    browser.choose_from_menu(page, "Kernel", "Restart Kernel…")
    page.get_by_role("button", name="Confirm Kernel Restart").click()
    expect(view.root.get_by_role("alert")).to_contain_text("Run the cell again")
    browser.wait_for_kernel(page)
    browser.run_cell(page, IMPORTS, 1)
    view = show(page, EXPLORE)
    view.button("Next ›").click()
    expect(view.text).to_contain_text("linalg.generic")
    expect(view.root.get_by_role("alert")).to_have_count(0)

"""One server, browser and kernel serve all the tests of a file that ask for a `page`."""

import pytest

from tests import browser


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def opened(folder):
    from tests.views.lab import IMPORTS  # This skips the test if there is no Playwright.

    browser.executable()
    with browser.jupyter_lab(folder, PYTHONPATH=str(browser.ROOT)) as address:
        assert "/lab/tree/01_tour.ipynb" in address
        with browser.page_at(browser.empty_notebook(folder, address), 1280, 1000) as page:
            browser.wait_for_kernel(page)
            browser.run_cell(page, IMPORTS)
            yield page


@pytest.fixture
def page(opened):
    opened.bring_to_front()  # In Firefox, keys go to the window that was opened last.
    yield opened
    problems, opened.problems[:] = list(opened.problems), []
    assert not problems


@pytest.fixture
def small_page(page):
    """A laptop's window."""
    usual = page.viewport_size
    page.set_viewport_size({"width": 1280, "height": 680})
    yield page
    page.set_viewport_size(usual)

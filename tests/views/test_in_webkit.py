"""The explorer in Safari's engine, as WebKitGTK has it. Playwright cannot drive that build."""

import contextlib
import os
import subprocess

import pytest

import workbench as wb
from tests import browser, tools
from tests.views import programs
from tests.views.lab import IMPORTS

webdriver = pytest.importorskip("selenium.webdriver", reason="Selenium is not installed")
from selenium.common import WebDriverException  # noqa: E402
from selenium.webdriver import Keys  # noqa: E402
from selenium.webdriver.support.wait import WebDriverWait  # noqa: E402

pytestmark = pytest.mark.slow

FIND = """const [selector, text] = arguments;
const roots = [document, ...[...document.querySelectorAll(".wb-view")].map((x) => x.shadowRoot)];
const all = roots.flatMap((root) => [...root.querySelectorAll(selector)]);
return all.find((each) => each.getClientRects().length && each.textContent.includes(text));"""


class Reader:
    def __init__(self, driver):
        self.driver = driver
        self.wait = WebDriverWait(driver, browser.PATIENCE / 1000, 0.1, [WebDriverException])

    def sees(self, selector, text=""):
        found = lambda driver: driver.execute_script(FIND, selector, text)  # noqa: E731
        return self.wait.until(found, f"never saw {text!r} in {selector}")

    def click(self, selector, text=""):
        element = self.sees(selector, text)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        webdriver.ActionChains(self.driver, duration=0).click(element).perform()

    def type(self, *keys, holding=None):
        actions = webdriver.ActionChains(self.driver)
        if holding:
            actions.key_down(holding).send_keys(*keys).key_up(holding).perform()
        else:
            actions.send_keys(*keys).perform()


@contextlib.contextmanager
def screen():
    command = [tools.program("Xvfb", "xvfb"), "-displayfd", "1", "-screen", "0", "1400x1100x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def reader():
    program = tools.program("WebKitWebDriver", "webkit2gtk-driver")
    with screen() as display:
        service = webdriver.WebKitGTKService(program, env=os.environ | {"DISPLAY": display})
        with webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), service) as driver:
            driver.set_window_size(1380, 1080)
            yield Reader(driver)


def step_through_every_tab(reader):
    reader.sees(".numpy .time", "s")
    reader.click("button", "Next")
    reader.sees(".heading h3", "1. hlo-to-linalg")
    reader.sees(".line.added", "linalg.generic")
    reader.type(Keys.END, "r")
    reader.sees(".heading h3", "rewrite 0")
    reader.type("r")
    reader.sees(".heading h3", "4. vectorize")
    reader.click(".line.added .keyword", "vector.transfer_read")
    reader.sees("[aria-label='Where from?']", "stablehlo.reduce")
    for tab, *sign in (
        ("Graph", ".node.selected", "vector.transfer_read"),
        ("Rewrites", ".card", "vectorize_tile"),
        ("Values", ".values-panel .tools", "Heat map"),
        ("Work", ".caption", "Step 1 of 28"),
        ("Cost", ".figures", "allocated"),
    ):
        reader.click("[role=tab]", tab)
        reader.sees(*sign)


def test_an_exported_page_steps(reader, tmp_path):
    lowering = wb.lower(wb.parse(programs.SUM), programs.THREADED)
    wb.explore(lowering, programs.X, threads=2).export(tmp_path / "page.html")
    reader.driver.get((tmp_path / "page.html").as_uri())
    step_through_every_tab(reader)


def test_the_explorer_steps_turns_knobs_and_blames_in_jupyterlab(reader, tmp_path):
    def run(source):
        reader.click(".jp-Cell .cm-scroller")
        reader.type("a", holding=Keys.CONTROL)
        reader.type(source)
        reader.type(Keys.ENTER, holding=Keys.CONTROL)

    with browser.jupyter_lab(tmp_path, PYTHONPATH=str(browser.ROOT)) as address:
        reader.driver.get(browser.empty_notebook(tmp_path, address))
        reader.sees("#jp-main-statusbar", "| Idle")
        run(f"{IMPORTS}; wb.explore(wb.lower(m, THREADED), X, threads=2)")
        step_through_every_tab(reader)
        reader.click("[role=tab]", "IR")
        reader.click("button", "Knobs")
        reader.click("[aria-label='tile sizes']")
        reader.type("a", holding=Keys.CONTROL)
        reader.type("4, 8", Keys.ENTER)
        reader.sees(".line", "vector<4x8xf32>")

        run("wb.explore(wb.lower(wb.parse(SCALED), [add_instead]))")
        reader.click(".stage.wrong")
        reader.sees(".status", "This rewrite broke the program")
        reader.sees(".counterexample-panel", "✗")

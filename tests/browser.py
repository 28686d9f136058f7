"""Real JupyterLab, started by `workbench lab`, in real Chromium or Firefox."""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from tests import tools

ROOT = Path(__file__).parent.parent
NAME = os.environ.get("WORKBENCH_BROWSER", "chromium")
PATIENCE = 120_000  # Milliseconds.


def executable():
    return tools.program(NAME, {"chromium": "chromium", "firefox": "firefox-esr"}[NAME])


@contextlib.contextmanager
def jupyter_lab(folder, command=(sys.executable, "-m", "workbench"), **environment):
    """Run `workbench lab` on a folder of its own, and give the address that it prints."""
    for name in "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR":
        environment[name] = str(folder / name.lower())
    flags = ["--no-browser", "--ip=127.0.0.1", "--port=0", "--LabApp.news_url=None"]
    flags.append("--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate")
    log = folder / "lab.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [*command, "lab", str(folder / "lessons"), *flags],
            cwd=folder,
            env=os.environ | environment,
            stdout=output,
            stderr=output,
        )
    try:
        while not (
            address := re.search(
                r"http://127\.0\.0\.1:[1-9]\d*/\S+token=\w+(?=\s)", log.read_text()
            )
        ):
            assert server.poll() is None, log.read_text()
            time.sleep(0.2)
        yield address[0]
    finally:
        server.terminate()
        server.wait(60)


@contextlib.contextmanager
def page_at(address, width=1400, height=1000):
    """`page.problems` collects the exceptions that our own script throws."""
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    with playwright.sync_playwright() as driver, tempfile.TemporaryDirectory() as downloads:
        options = {"executable_path": executable(), "downloads_path": downloads}
        if NAME == "firefox":  # The system's own, and not Playwright's patched one.
            options["channel"] = "moz-firefox"
            options["firefox_user_prefs"] = {"browser.download.alwaysOpenPanel": False}
        browser = getattr(driver, NAME).launch(**options)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(PATIENCE)
        playwright.expect.set_options(timeout=PATIENCE)
        browser.downloads = Path(downloads)
        page.problems = []
        page.on("pageerror", lambda e: "blob:" in (e.stack or "") and page.problems.append(e.stack))
        page.goto(address)
        yield page
        browser.close()


def downloaded(button):
    """The text of the file that a click saves. Firefox tells Playwright of no download."""
    folder = button.page.context.browser.downloads
    before = set(folder.iterdir())
    button.click()
    for _ in range(PATIENCE // 100):
        button.page.wait_for_timeout(100)
        new = list(set(folder.iterdir()) - before)
        is_whole = len(new) == 1 and new[0].suffix not in (".part", ".crdownload")
        if is_whole and (text := new[0].read_text(encoding="utf-8")):
            return text
    raise AssertionError(f"{button} saved nothing")


def wait_for_kernel(page):
    """Running a cell before the kernel has connected opens a dialog that asks for one."""
    page.locator(".jp-Notebook .jp-Cell:visible").first.wait_for()
    page.locator("#jp-main-statusbar").get_by_text(re.compile(r"Python.* \| Idle")).wait_for()


def empty_notebook(folder, address, cells=2):
    """Write a notebook among the lessons of `jupyter_lab(folder)`, and give its address."""
    cell = {
        "cell_type": "code",
        "source": "",
        "metadata": {},
        "outputs": [],
        "execution_count": None,
    }
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = {"nbformat": 4, "nbformat_minor": 4, "metadata": {"kernelspec": kernel}}
    (folder / "lessons" / "empty.ipynb").write_text(
        json.dumps(notebook | {"cells": [cell] * cells})
    )
    return address.replace("01_tour", "empty")


def run_cell(page, source, number=0):
    """Type into a cell and run it. Gives the cell, once it has finished."""
    cell = page.locator(".jp-Notebook:visible .jp-Cell").nth(number)
    prompt, editor = cell.locator(".jp-InputPrompt"), cell.locator(".cm-content")
    prompt.evaluate("prompt => prompt.textContent = ''")  # The old number is no sign of this run.
    editor.press("ControlOrMeta+a")  # `fill` selects behind the editor's back, and may add on.
    editor.press("Backspace")
    page.keyboard.insert_text(source)
    typed = "\n".join(editor.locator(".cm-line").all_text_contents())
    assert typed == source, f"the cell holds {typed!r}"
    editor.press("Control+Enter")
    prompt.filter(has_text=re.compile(r"\d")).wait_for()
    return cell


def open_file(page, name):
    page.locator(".jp-DirListing-item", has_text=name).click()
    page.keyboard.press("Enter")


def choose_from_menu(page, menu, *items):
    page.get_by_role("menuitem", name=menu, exact=True).click()
    for item in items:
        page.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()


def run_all_cells(page):
    wait_for_kernel(page)
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu-item[data-command='runmenu:run-all']").click(timeout=20_000)


def scroll_to(page, locator):
    """JupyterLab draws only the cells that are near the screen."""
    page.locator(".jp-Notebook:visible").hover()
    for _ in range(600):
        if locator.is_visible():
            return locator.evaluate("element => element.scrollIntoView()")
        page.locator(".jp-WindowedPanel-outer:visible").evaluate(
            "e => e.scrollTop = e.scrollTop + e.clientHeight >= e.scrollHeight - 5 ? 0 : e.scrollTop + 600"
        )
        page.wait_for_timeout(200)
    raise AssertionError(f"never saw {locator}")

"""A reader's actions in JupyterLab. `conftest.py` has the page that they work on."""

import re

import pytest

from tests import browser

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect

IMPORTS = "import workbench as wb; from tests.views.programs import *; m = wb.parse(SUM)"
EXPLORE = "e = wb.explore(wb.lower(m, ROUTE), X); e"


class View:
    """A view on the page, in the words that a reader would use."""

    def __init__(self, root):
        self.root, self.locator = root, root.locator
        self.heading, self.status = root.locator(".heading h3"), root.locator(".status")
        self.text, self.inspector = root.locator(".ir-panel"), root.locator(".inspector-panel")

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def field(self, name):
        return self.root.get_by_label(name, exact=True)

    def stage(self, name):
        return self.root.get_by_role("button", name=re.compile(f"^{name}:"))

    def tab(self, name):
        self.root.get_by_role("tab", name=name).click()
        return self.locator(".page")

    def line(self, text):
        return self.text.locator(".line", has_text=text).first

    def enter(self, name, text):
        self.field(name).select_text()
        self.field(name).press_sequentially(text)  # Firefox takes `fill` for no edit.
        self.field(name).press("Enter")

    def saved(self, name):
        return browser.downloaded(self.button(name))

    def measured(self):
        expect(self.locator(".numpy").last).to_be_attached()
        return self


def show(page, source, number=0):
    cell = browser.run_cell(page, source, number)
    expect(cell.locator("[data-mime-type='application/vnd.jupyter.error']")).to_have_count(
        0, timeout=1
    )
    return View(cell.locator(".wb-view"))


def printed(page, source):
    return browser.run_cell(page, source, 1).locator(".jp-OutputArea-output")


def type_keys(page, keys):
    """At a person's speed, so that the kernel's answers arrive between the keys."""
    for key in keys.split():
        page.keyboard.press(key)
        page.wait_for_timeout(150)

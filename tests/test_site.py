import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from tests.browser import page_at

ROOT = Path(__file__).parent.parent
pytestmark = pytest.mark.slow


def build(root, site):
    pytest.importorskip("myst_nb", reason="MyST-NB is not installed")
    command = [sys.executable, "-m", "sphinx", "-q", "-W", "-c", "docs", ".", str(site)]
    run = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-4000:]  # A broken link is a warning, and so an error.
    return site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return build(ROOT, tmp_path_factory.mktemp("site") / "html")


def test_the_site_has_every_page_no_broken_link_no_answer_and_nothing_from_elsewhere(site):
    front = (site / "index.html").read_text(encoding="utf-8")
    for source in (*ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/*.ipynb")):
        page = source.relative_to(ROOT).with_suffix(".html").as_posix()
        assert f'href="{page}"' in front and (site / page).exists()
    tour = (site / "notebooks" / "01_tour.html").read_text(encoding="utf-8")
    assert "Not yet." in tour and "stablehlo.reduce" in tour

    for page in site.rglob("*.html"):
        text = page.read_text(encoding="utf-8")
        assert not re.findall(r"<(?:script|link|img)[^>]*(?:src|href)=\"(?:https?:)?//", text)
    for sheet in site.rglob("*.css"):
        assert not re.findall(r"(?:url\(|@import )[\"']?(?:https?:)?//", sheet.read_text("utf-8"))
    sources = {path.name for path in ROOT.glob("teaching/lessons/*.md")}
    assert not [path for path in site.rglob("*") if path.name.removesuffix(".txt") in sources]


def test_a_lesson_that_is_added_or_renamed_is_in_every_sidebar_after_one_build(tmp_path):
    for folder in "docs", "notebooks":
        (tmp_path / folder).mkdir()
    for name in "README", "CONTRIBUTING", "docs/teaching", "docs/projects":
        (tmp_path / f"{name}.md").write_text("# Page")
    for name in "conf.py", "site.css":
        shutil.copy(ROOT / "docs" / name, tmp_path / "docs")

    def write(name):
        cell = nbformat.v4.new_markdown_cell("# Lesson")
        nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "notebooks" / name)

    write("01_first.ipynb")
    write("02_old.ipynb")
    site = build(tmp_path, tmp_path / "build" / "html")
    write("02_added.ipynb")
    (tmp_path / "notebooks" / "02_old.ipynb").rename(tmp_path / "notebooks" / "03_old.ipynb")
    build(tmp_path, site)
    for page in "index.html", "docs/projects.html", "notebooks/01_first.html":
        links = set(re.findall(r"(0[23]_\w+)\.html", (site / page).read_text(encoding="utf-8")))
        assert links == {"02_added", "03_old"}
    assert not (site / "notebooks" / "02_old.html").exists()


# What cannot be read among a page's stored outputs. Contrast is as WCAG defines it. The cells
# of a picture of memory are meant to touch.
FAULTS = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (layers) => {
    for (canvas.fillStyle of layers) canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((x) =>
      x <= 10 ? x / 255 / 12.92 : ((x / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (e) => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : ["white"];
  const text = (e) => { const range = new Range(); range.selectNodeContents(e); return range.getBoundingClientRect(); };
  const faults = new Set();
  for (const e of document.querySelectorAll(".cell_output :not(style)")) {
    if ([...e.childNodes].some((node) => node.data?.trim())) {
      const ratio = luminance([...behind(e), getComputedStyle(e).color]) / luminance(behind(e));
      if (Math.max(ratio, 1 / ratio) < 4.5) faults.add(`faint: ${e.tagName}.${e.className}`);
    }
    const next = e.matches("td, th") && !e.closest(".wb-cells") && e.nextElementSibling;
    if (next && e.innerText && next.innerText && text(next).left - text(e).right < 12) faults.add("columns touch");
    if (e.matches("img[src$='.svg']") && e.getBoundingClientRect().width < 0.8 * e.naturalWidth) faults.add("small graph");
  }
  if (document.documentElement.scrollWidth > innerWidth) faults.add("wider than the window");
  return [...faults];
}"""


def test_the_stored_outputs_can_be_read_in_both_themes(site):
    faults = {}
    with page_at("about:blank", width=1280) as page:
        for lesson in sorted(site.glob("notebooks/*.html")):
            page.goto(lesson.as_uri())
            for theme in "light", "dark":
                page.emulate_media(color_scheme=theme)
                if found := page.evaluate(FAULTS):
                    faults[lesson.stem, theme] = found
    assert not faults

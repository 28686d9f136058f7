"""The documentation site: the README, the manual and the student's lessons. `make site` builds it.

Sphinx reads the whole repository, so that the links that work on GitHub work here too.
"""

import json
import shutil
from pathlib import Path

ROOT = Path(__file__).parent.parent
TEACHING = ["docs/teaching", "docs/projects"]

project = html_title = "Workbench"
extensions = ["myst_nb"]
root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "notebooks/*.ipynb"]  # Not teaching/: it has answers.

nb_execution_mode = "off"  # The stored outputs are tested.
nb_merge_streams = True
myst_heading_anchors = 4
highlight_language = "none"

html_theme = "furo"  # It loads nothing from elsewhere.
html_show_copyright = False
html_static_path = ["site.css"]
html_css_files = ["site.css"]


def pages(pattern):
    return [
        path.relative_to(ROOT).with_suffix("").as_posix() for path in sorted(ROOT.glob(pattern))
    ]


def numbered(page):
    """The guide and the index speak of lessons by their numbers."""
    lesson = json.loads((ROOT / f"{page}.ipynb").read_text(encoding="utf-8"))
    opening = next(cell for cell in lesson["cells"] if cell["cell_type"] == "markdown")
    title = opening["source"][0].strip("# \n").replace("`", "")
    return f"{int(Path(page).name[:2])}. {title} <{page}>"


sidebar = {
    "Lessons": [numbered(page) for page in pages("notebooks/*.ipynb")],
    "Teaching": TEACHING,
    "Manual": [page for page in pages("docs/*.md") if page not in TEACHING] + ["CONTRIBUTING"],
}


def add_sidebar(app, name, source):
    """The README stays plain Markdown, and gets its tables of contents here."""
    for caption, names in sidebar.items() if name == root_doc else ():
        entries = "\n".join(names)
        source[0] += f"\n\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}\n```\n"


def remove_old_pages(app, problem):
    """Sphinx would leave the page of a lesson that has been renamed."""
    for page in Path(app.outdir).glob("[!_]*/*.html"):
        if f"{page.parent.name}/{page.stem}" not in app.env.found_docs:
            page.unlink()


def add_front_page(app, problem):
    if problem is None:
        shutil.copy(Path(app.outdir, "README.html"), Path(app.outdir, "index.html"))


def setup(app):
    app.add_config_value("sidebar", {}, "env")  # When it changes, every page is made again.
    app.connect("build-finished", remove_old_pages)
    app.connect("source-read", add_sidebar)
    app.connect("build-finished", add_front_page)

"""How the objects of lower layers are shown. Each view is loaded when it is first needed."""

from importlib import import_module

from workbench.ir import hooks


def _highlight(text: str, language: str) -> str:
    from workbench.views.text import MLIR, PYTHON, highlighted

    return highlighted(text, PYTHON if language == "python" else MLIR)


hooks.highlight = _highlight
hooks.draw = lambda module: import_module("workbench.views.graph").draw(module)
hooks.show_counterexample = lambda example: import_module(
    "workbench.views.counterexample"
).counterexample_html(example)
hooks.progress_bar = lambda *bar: import_module("workbench.views.progress").progress_bar(*bar)

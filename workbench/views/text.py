"""IR and Python as highlighted HTML."""

import html
import json
from collections.abc import Iterable

from pygments.lexer import Lexer, RegexLexer
from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, String, Text

from workbench.views.bundle import WEB

MAX_LINE_LENGTH = 600  # A constant can take megabytes, which nobody will read.
MAX_LINES = 4000

# The colours are JupyterLab's own, so that they suit its light and dark themes alike.
# Other front ends get dark text on white, whatever their theme.
CODE_STYLE = """<style>
.wb-code { font: var(--jp-code-font-size, 13px)/1.4 var(--jp-code-font-family, monospace) }
.wb-code { color: var(--jp-content-font-color1, #000); background: var(--jp-layout-color0, #fff) }
.wb-code > div { white-space: pre-wrap; min-height: 1.4em }
.wb-code > div { padding-left: var(--hang); text-indent: calc(-1 * var(--hang)) }
.wb-code .k { color: var(--jp-mirror-editor-keyword-color, #080); font-weight: 600 }
.wb-code .t { color: var(--jp-mirror-editor-def-color, #00f) }
.wb-code .s { color: var(--jp-mirror-editor-string-color, #b22) }
.wb-code .n { color: var(--jp-mirror-editor-operator-color, #70c) }
.wb-code .c { color: var(--jp-mirror-editor-comment-color, #488); font-style: italic }
.wb-code .added { background: color-mix(in srgb, var(--jp-success-color1, green) 16%, transparent) }
.wb-code .removed { background: color-mix(in srgb, var(--jp-error-color1, red) 14%, transparent) }
</style>"""

_CLASSES = {
    Keyword.Type: "t",
    Keyword: "k",
    Name.Function: "s",
    String: "s",
    Number: "n",
    Comment: "c",
}


_RULES = json.loads((WEB / "tokens.json").read_text("utf-8"))  # The explorer's page uses them too.
_TOKENS = {"comment": Comment, "string": String, "symbol": String, "number": Number}
_TOKENS |= {"type": Keyword.Type, "keyword": Keyword}


class MlirLexer(RegexLexer):
    tokens = {"root": [(rule, _TOKENS.get(kind, Text)) for kind, rule in _RULES.items()]}
    tokens["root"].append((r"\s+|.", Text))


MLIR, PYTHON = MlirLexer(), PythonLexer()


def highlight_line(line: str, lexer: Lexer = MLIR) -> str:
    if len(line) > MAX_LINE_LENGTH:
        line = f"{line[: MAX_LINE_LENGTH // 2]} … {line[-MAX_LINE_LENGTH // 4 :]}"
    pieces = []
    for _, token, text in lexer.get_tokens_unprocessed(line):
        style = next((name for kind, name in _CLASSES.items() if token in kind), None)
        pieces.append(
            f'<span class="{style}">{html.escape(text)}</span>' if style else html.escape(text)
        )
    return "".join(pieces)


def code_block(lines: Iterable[tuple[str, str]], lexer: Lexer = MLIR) -> str:
    """Each line comes with the CSS class of its row, which may be empty."""
    lines = list(lines)
    rows = []
    for style, line in lines[:MAX_LINES]:
        hang = len(line) - len(line.lstrip("+- ")) + 4  # A line that wraps goes on further in.
        rows.append(
            f'<div class="{style}" style="--hang:{hang}ch">{highlight_line(line, lexer)}</div>'
        )
    if len(lines) > MAX_LINES:
        rows.append(f"<div>… and {len(lines) - MAX_LINES} more lines</div>")
    return f'{CODE_STYLE}<div class="wb-code">{"".join(rows)}</div>'.replace(' class=""', "")


def highlighted(text: str, lexer: Lexer = MLIR) -> str:
    return code_block((("", line) for line in text.splitlines()), lexer)

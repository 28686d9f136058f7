"""The explorer as one HTML page: the same front end, with the answers stored beside it.

Every stage's text is always there. The rest is stored while it fits a budget, so that a large
program still gives a page of a few megabytes; the page says so where something was left out.
"""

import base64
import contextlib
import gzip
import html
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from workbench.ir import Error, Location
from workbench.version import __version__
from workbench.views import arrays, bundle
from workbench.views.background import explain
from workbench.views.session import LANGUAGES, Session
from workbench.views.watching import Abandoned, Patience, Watcher
from workbench.views.widget import key_of

REWRITE_BYTES, WORK_BYTES, VALUE_BYTES = 5_000_000, 1_500_000, 3_000_000
# How many ops are interpreted for a stage's main loop nest, for another nest, and for its values.
MAIN_NEST_OPS, OTHER_NEST_OPS, VALUE_OPS = 12_000, 1_000, 2_000

_OPENING = '<!doctype html>\n<meta name="generator" content="Workbench explorer">\n'


def page(
    session: Session, content: dict[str, Any], place: dict[str, Any], patience: Patience
) -> str:
    while not (session.measuring.is_over or session.measuring.is_held):
        patience()
        session.measuring.wait()
    answers = _Answers(session, patience)
    answers.add_text()
    if not session.measuring.is_held:
        answers.add_cost()
        answers.add_work()
        answers.add_values()
    data = {
        "content": content | {"answers": {}},
        "progress": [session.progress()],
        "place": place,
        "answers": answers.packed,
    }
    title = html.escape(f"@{session.checker.function.sym_name} in Workbench {__version__}")
    literal = json.dumps(data).replace("<", "\\u003c")  # Nothing in it can end the script.
    return (
        f'{_OPENING}<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta name="color-scheme" content="light dark">\n<link rel="icon" href="data:,">\n'
        f'<title>{title}</title>\n<body style="margin: 0">\n'
        "<noscript>This page needs JavaScript.</noscript>\n"
        f'<script type="module">\n{bundle.script()}\n'
        f"main.offline(document.body, {literal}, STYLE);\n</script>\n"
    )


def write(make_page: Callable[[], str], path: Path) -> None:
    """An earlier page is replaced, and any other file is left alone."""
    try:
        if path.is_file() and path.stat().st_size:
            with path.open(encoding="utf-8", errors="replace") as file:
                if file.read(len(_OPENING)) != _OPENING:
                    cause = "this file exists and is not an exported page, so it is left as it is"
                    raise Error(cause, Location(str(path)))
        if not path.parent.is_dir():
            raise Error(f"there is no folder {path.parent}", Location(str(path)))
        path.write_text(make_page(), encoding="utf-8")
    except OSError as problem:
        raise Error(f"cannot write this file: {problem.strerror}", Location(str(path))) from None


class _Answers:
    """Each is compressed alone, so that the page unpacks only what is looked at."""

    def __init__(self, session: Session, patience: Patience) -> None:
        self.packed: dict[str, str] = {}
        self._session, self._patience = session, patience
        self._moments = sorted(set(session.ends))
        self._size = 0

    def _store(self, question: Iterable[Any], reply: dict[str, Any]) -> None:
        text = json.dumps(reply, separators=(",", ":")).encode()
        packed = base64.b64encode(gzip.compress(text, 6, mtime=0)).decode()
        self.packed[key_of([0, *question])] = packed
        self._size += len(packed)

    def _ask(self, *question: Any, ops: int = VALUE_OPS) -> Any:
        self._patience()
        answer = None
        try:
            answer = self._session.answer(question, self._patience_for(ops))
            self._store(question, {"answer": answer})
        except Error as problem:
            self._store(question, {"problem": explain(problem)})
        except Abandoned:
            self._patience()
        return answer

    def _patience_for(self, ops: int) -> Patience:
        allowance = iter(range(ops))

        def patience() -> None:
            self._patience()
            if next(allowance, None) is None:
                raise Abandoned

        return patience

    def _add_step(self, before: int, after: int) -> None:
        self._ask("program", after)
        self._ask("change", before, after)
        for key in self._session.snapshot(after).constants:
            if key_of([0, "constant", key]) not in self.packed:
                self._ask("constant", key)

    def add_text(self) -> None:
        self._ask("history")
        passes = list(zip([0, *self._moments], self._moments, strict=False))
        for start, end in passes:
            self._add_step(start, end)
            self._ask("change", end, end)
        limit = self._size + REWRITE_BYTES
        culprit = self._session.progress().get("culprit")
        if culprit and culprit["rewrite"] is not None:
            blamed = self._session.ends[culprit["stage"] - 1] + culprit["rewrite"]
            self._add_step(blamed, blamed)
            self._add_step(blamed, blamed + 1)
        for moment in range(self._moments[-1]):
            if self._size < limit:
                self._add_step(moment, moment + 1)

    def add_cost(self) -> None:
        languages = list(LANGUAGES[self._session.checker.target])
        for moment in self._moments:
            self._ask("profile", moment)
            for language in languages if moment == self._moments[-1] else languages[:1]:
                self._ask("code", moment, language)

    def add_work(self) -> None:
        """The main nest of each stage comes first."""
        limit, others = self._size + WORK_BYTES, []
        for moment in self._moments:
            found = self._ask("nests", moment)
            self._ask("trace", moment, found["main"], ops=MAIN_NEST_OPS)
            others += [(moment, id) for id, _ in found["nests"] if id != found["main"]]
        for moment, nest in others[: 3 * len(self._moments)]:
            if self._size < limit:
                self._ask("trace", moment, nest, ops=OTHER_NEST_OPS)

    def add_values(self) -> None:
        session, checker = self._session, self._session.checker
        for position in range(len(session.outline()["inputs"])):
            self._ask("array", ["input", 0, position, 0], None, None)
        for moment in self._moments:
            for position in range(len(session.outline()["results"])):
                result = ["result", moment, position, 0]
                self._ask("array", result, None, None)
                for other in {0, *[m for m in self._moments if m < moment][-1:]}:
                    self._ask("array", result, ["result", other, position, 0], None)
        for moment in self._moments:
            limit = self._size + VALUE_BYTES // len(self._moments)
            watcher = Watcher(
                checker.vscale, self._patience_for(VALUE_OPS), session.snapshot(moment).values
            )
            with contextlib.suppress(Abandoned, Error):  # What it saw until then is still right.
                watcher.run_until_enough(session.function_at(moment), checker.inputs)
            self._patience()
            for id, array in sorted(watcher.seen.items(), key=lambda item: item[1].size):
                if self._size < limit:
                    answer = arrays.page(array, None, None) | {"origins": ["interpreted", None]}
                    self._store(["array", ["value", moment, id, 0], None, None], {"answer": answer})

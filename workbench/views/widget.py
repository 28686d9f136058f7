"""What every live view shares: carrying the browser's questions to Python, and the answers back.

Answers and measurements are sent from other threads, and Colab drops such messages. So a browser
that has waited in silence *nudges*, and the thread that hears the nudge sends them again.
"""

import json
import threading
from collections.abc import Sequence
from typing import Any

import anywidget
import traitlets
from IPython.display import display

from workbench.views import bundle, static
from workbench.views.background import explain, in_background
from workbench.views.jobs import job
from workbench.views.viewer import Viewer
from workbench.views.watching import Abandoned, Patience

Question = Sequence[Any]
"""Which viewer is asked, the kind of question, and its arguments."""


def key_of(question: Question) -> str:
    """As the browser's `JSON.stringify` spells it."""
    return json.dumps(question, separators=(",", ":"), ensure_ascii=False)


class View(anywidget.AnyWidget):
    """`content` is all that the first picture needs, so that it shows while the kernel is busy."""

    _esm = f"{bundle.script()}\nexport default {{ render: (host) => main.live(host, STYLE) }};"

    content = traitlets.Dict().tag(sync=True)
    progress: Any = traitlets.List().tag(sync=True)  # For each viewer, what has been measured.

    def __init__(self, viewers: Sequence[Viewer], **traits: Any) -> None:
        self.viewers = list(viewers)
        self._waiting: dict[str, threading.Event] = {}  # Set once the answer is not wanted.
        self._replies: dict[str, tuple[dict[str, Any], list[bytes]]] = {}  # They may be lost.
        self._displays: set[str] = set()
        self._reporting = threading.RLock()  # Held while the traits change.
        super().__init__(**traits)
        self.on_msg(self._receive)

    def present(self, kind: str, first: Sequence[Question], **more: Any) -> None:
        """Tell the browser what to draw, and answer the `first` questions that it would ask."""
        self.content = more | {
            "kind": kind,
            "model": self.model_id,
            "version": self.content.get("version", 0) + 1,
            "outlines": [viewer.outline() for viewer in self.viewers],
            "answers": {key_of(question): self.answer(question) for question in first},
        }

    def answer(self, question: Question, patience: Patience = lambda: None) -> Any:
        side, *rest = question
        return self.viewers[side].answer(rest, patience)

    def changed_since(self, version: int) -> list[str]:
        """The traits that a browser with this version of the content may lack."""
        return ["progress"] if version == self.content["version"] else ["content", "progress"]

    def on_screen(self, is_shown: bool) -> None:
        """Running a cell again takes its old view off the screen, but does not close it."""
        if not is_shown:
            for unwanted in list(self._waiting.values()):
                unwanted.set()
            for viewer in self.viewers:
                viewer.forget()

    def close(self) -> None:
        if self.comm is not None:
            self.on_screen(False)
            self.layout.close()  # It is a widget too, and the registry would keep it for ever.
        super().close()

    def _receive(self, _: object, message: dict[str, Any], buffers: object) -> None:
        if "from" in message:
            self._forget_replies(message["from"], but=message["waiting"])
        if "display" in message:
            (self._displays.add if message["shown"] else self._displays.discard)(message["display"])
            self.on_screen(bool(self._displays))
        elif "cancel" in message:
            self._waiting.get(message["cancel"], threading.Event()).set()
        elif "nudge" in message:
            self._send_again(message["nudge"], message["version"], message["waiting"])
        else:
            unwanted = self._waiting[message["id"]] = threading.Event()
            in_background(lambda: self._reply(message, unwanted), unwanted.set)

    def _reply(self, message: dict[str, Any], unwanted: threading.Event) -> None:
        reply: dict[str, Any] = {"id": message["id"]}
        buffers = []
        try:  # As bytes, since Jupyter would go through a large answer item by item.
            with job(lambda: not unwanted.is_set()) as patience:
                answers = [self.answer(question, patience) for question in message["questions"]]
            buffers.append(json.dumps(answers, separators=(",", ":")).encode())
        except Abandoned:
            reply["problem"] = "it was given up"
        except Exception as problem:
            reply["problem"] = explain(problem)
        reply["version"] = self.content["version"]
        if not self._waiting.pop(message["id"]).is_set():
            self._replies[message["id"]] = reply, buffers
        self.send(reply, buffers)

    def _send_again(self, nudge: str, version: int, waiting: Sequence[str]) -> None:
        with self._reporting:
            self.send_state(self.changed_since(version))
        for id in waiting:
            if id in self._replies:
                self.send(*self._replies[id])
        self.send({"id": nudge})

    def _forget_replies(self, display: str, but: Sequence[str]) -> None:
        for id in list(self._replies):
            if id.startswith(f"{display}-") and id not in but:
                del self._replies[id]

    def static(self) -> dict[str, Any]:
        """What shows where widgets cannot run, as on GitHub, by MIME type."""
        return {}

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """Both versions in one, for whatever takes a single output."""
        live, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        both = live | self.static()
        return (both, metadata) if metadata else both  # On Colab, it names the widget manager.

    def _ipython_display_(self) -> None:
        """Show the widget, and then its still version, which the widget hides while it lives.

        Given one output with both, Jupyter would always choose the widget, even in a reopened
        notebook, where it can only show an error. So they are two outputs.
        """
        live, metadata = super()._repr_mimebundle_() or ({}, {})
        widget = {kind: data for kind, data in live.items() if kind != "text/plain"}
        blank = "text/plain" if metadata else "text/html"  # Colab must not prefer it to the widget.
        display(widget | {blank: ""}, metadata=metadata, raw=True)
        display({"text/plain": repr(self)} | static.with_note(self.static()), raw=True)

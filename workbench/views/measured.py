"""A view of whole lowerings, whose stages are compiled and timed while it is on the screen."""

from collections.abc import Sequence
from typing import Any

from workbench.check import Report
from workbench.ir import Error
from workbench.views.session import Session
from workbench.views.widget import View


class MeasuredView(View):
    def __init__(self, sessions: Sequence[Session], **traits: Any) -> None:
        self.sessions: list[Session] = []
        super().__init__([], **traits)
        self.take(sessions)

    def take(self, sessions: Sequence[Session]) -> None:
        """Show these in place of the old ones, whose measuring stops."""
        with self._reporting:
            for session in self.sessions:
                session.measuring.pause()
            self.sessions, self.viewers = list(sessions), list(sessions)
            for session in sessions:
                session.measuring.on_progress = self._report_progress
                if self._displays:
                    session.measuring.start()
            self._report_progress()

    def _report_progress(self) -> None:
        with self._reporting:
            self.progress = [session.progress() for session in self.sessions]

    def on_screen(self, is_shown: bool) -> None:
        super().on_screen(is_shown)
        for session in self.sessions:
            (session.measuring.start if is_shown else session.measuring.pause)()

    def report_of(self, side: int) -> Report:
        """Wait for it. A knob that is turned meanwhile starts the measuring afresh."""
        while not (measuring := self.sessions[side].measuring).is_over and self.comm is not None:
            measuring.wait()
        if measuring.report is None:
            raise Error(f"the stages were not all run: {measuring.problem or 'it was closed'}")
        self._report_progress()
        return measuring.report

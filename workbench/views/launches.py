"""Drawing a launch: which thread of its first workgroup touches which element, barrier by barrier.

Memory is drawn in lines of 128 bytes. In global memory a line is one transaction, and in workgroup
memory a column is one bank. So waste shows as a shape.
"""

import html
from collections.abc import Sequence
from typing import Any

from workbench.dialects.func import Function
from workbench.dialects.gpu import SUBGROUP, Launch
from workbench.interpreter.gpu.counts import HEADINGS, LINE, Counter
from workbench.interpreter.gpu.memory import Access, Batch, Memory
from workbench.ir import Array, Error, Operation
from workbench.views.watching import Patience, PatientInterpreter, SeenEnough

MAX_PHASES, MAX_LINES = 40, 8
_COLOURS = ("#a6cee3", "#fdbf6f", "#b2df8a", "#cab2d6", "#fb9a99", "#ffed6f", "#8dd3c7", "#d9d9d9")
_CELL = "min-width:17px;padding:1px 0;border:1px solid #8884;text-align:center;font-size:8.5px"
_LABEL = "padding:0 6px 0 0;text-align:right;font-size:10px;white-space:nowrap"

Touches = dict[int, list[int]]
"""The threads that touch each address."""


def trace_launch(
    entry: Function, launch: Launch, inputs: Sequence[Array], vscale: int, patience: Patience
) -> dict[str, Any]:
    run, problem = _UpToLaunch(launch, vscale, patience), ""
    try:
        run.run_until_enough(entry, inputs)
    except Error as error:  # A race is just what one wants to see a picture of.
        if not run.recorder.launches:
            raise
        problem = error.cause
    if not run.recorder.launches:
        raise Error("with these inputs, the run never comes to this gpu.launch", launch.location)
    phases = run.recorder.phases
    return {
        "phases": [
            "".join(_figure(*key, x) for key, x in phase.items()) for phase in phases[:MAX_PHASES]
        ],
        "complete": len(phases) <= MAX_PHASES,
        "title": f"Workgroup 0 of {run.recorder.launches[0].workgroups:,}, "
        f"with {launch.threads} threads",
        "counts": []
        if problem or _hides_work(launch)
        else list(zip(HEADINGS, run.recorder.launches[0].cells, strict=True))[1:],
        "problem": problem,
    }


def _hides_work(launch: Launch) -> bool:
    return any(op.name == "gpu.all_reduce" for op in launch.walk())


def launch_html(trace: dict[str, Any], most: int = 6) -> str:
    """The first few phases, for where widgets cannot run."""
    parts = [f"<p><b>Phase {n}</b></p>{x}" for n, x in enumerate(trace["phases"][:most], 1)]
    words = ". ".join(filter(None, [trace["title"], trace["problem"]]))
    return f"<p>{html.escape(words)}. A barrier ends each phase.</p>{''.join(parts)}"


class _Recorder(Counter):
    def __init__(self) -> None:
        super().__init__()
        self.phases: list[dict[tuple[Memory, bool], Touches]] = []
        self._epoch = -1

    def access(self, batch: Batch, access: Access) -> None:
        super().access(batch, access)
        own = (access.rows == 0) & (batch.groups[0, 0] == 0)
        if not own.any() or access.memory.space == "private" or len(self.phases) > MAX_PHASES:
            return
        if self._epoch != batch.epochs[0, 0]:
            self.phases.append({})
            self._epoch = batch.epochs[0, 0]
        touches = self.phases[-1].setdefault((access.memory, access.writes), {})
        if len(touches) < 2**14:
            for address, thread in zip(
                access.addresses[own].tolist(), access.threads[own].tolist(), strict=True
            ):
                touches.setdefault(address, []).append(thread)


class _UpToLaunch(PatientInterpreter):
    def __init__(self, launch: Launch, vscale: int, patience: Patience) -> None:
        super().__init__(vscale, patience)
        self._launch, self.recorder = launch, _Recorder()

    def launch(self, op: Operation, sizes: Sequence[int]) -> None:
        self.gpu_watchers = [self.recorder] * (op is self._launch)
        super().launch(op, sizes)
        if op is self._launch:
            raise SeenEnough


def _figure(memory: Memory, writes: bool, touches: Touches) -> str:
    across = LINE // memory.width
    lines = sorted({address // across for address in touches})
    rows = (
        f'<tr style="background:none"><td style="{_LABEL}">'
        f"{html.escape(memory.name_of(line * across))}</td>"
        + "".join(_cell(touches.get(line * across + column)) for column in range(across))
        + "</tr>"
        for line in lines[:MAX_LINES]
    )
    more = f", the first {MAX_LINES} lines of {len(lines):,}{'+' * (len(touches) >= 2**14)}" * (
        len(lines) > MAX_LINES
    )
    access = f"{'Writes' if writes else 'Reads'} {html.escape(str(memory.value))}"
    title = f"<b>{access}</b> in {memory.space} memory{more}"
    style = "border-collapse:collapse;margin:2px 0 8px;table-layout:auto"
    table = f'<table class="wb-cells" style="{style}">{"".join(rows)}</table>'
    return f"<div>{title}{table}</div>"


def _cell(threads: list[int] | None) -> str:
    """It has the number of the first thread, in the colour of its subgroup. A + stands for more."""
    if threads is None:
        return f'<td style="{_CELL}"></td>'
    colour, others = _COLOURS[threads[0] // SUBGROUP % len(_COLOURS)], len(set(threads)) > 1
    return f'<td style="{_CELL};color:#000;background:{colour}">{threads[0]}{"+" * others}</td>'

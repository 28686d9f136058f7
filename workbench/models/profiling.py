"""Where the time and the memory of one call go: by layer, and by kernel."""

import ast
import contextlib
import html
import math
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from workbench.backend import Kernel
from workbench.backend.cpu.host import Program
from workbench.dialects.shared.console import Muted, printing_to
from workbench.ir import Array, Location
from workbench.measure.timing import BUDGET_SECONDS, MAX_SAMPLES, duration
from workbench.models.live_bytes import Ledger, LiveBytes

Span = tuple[float, float]  # When a call began, and when it ended.

FEWEST_SAMPLES = 3  # Unless that takes ten times the budget.
SHOWN_ROWS = 12


class Call(NamedTuple):
    """One place in the host's code that calls a kernel."""

    kernel: str
    op_id: int  # These two are of its loop nest.
    location: Location
    times: int
    seconds: float


@dataclass
class Profile:
    """Each figure is the median over several runs, with a stopwatch around each kernel."""

    calls: list[Call]
    host: float  # The seconds outside the kernels.
    buffers: list[int]  # The size of each that a run allocates.
    memory: LiveBytes

    @property
    def seconds(self) -> float:
        return self.host + sum(call.seconds for call in self.calls)

    @property
    def kernels(self) -> dict[str, float]:
        """The slowest first."""
        return _totals((call.kernel, call.seconds) for call in self.calls)

    @property
    def layers(self) -> dict[str, float]:
        """The slowest first, each without the layers inside it. "" is what belongs to none."""
        return _totals((call.location.layer, call.seconds) for call in self.calls)

    def _tables(self) -> dict[str, list[tuple[str, str, float]]]:
        has_layers = any(self.layers)
        tables = {"Layer": self.layers} if has_layers else {}
        return {
            title: [
                (name or "(no layer)", duration(seconds), seconds / self.seconds)
                for name, seconds in list(totals.items())[:SHOWN_ROWS]
            ]
            for title, totals in (tables | {"Kernel": self.kernels}).items()
        }

    def _heading(self) -> str:
        return f"One call takes {duration(self.seconds)}; {duration(self.host)} is outside kernels."

    def __repr__(self) -> str:
        lines = [self._heading()]
        for title, rows in self._tables().items():
            width = max((len(name) for name, *_ in rows), default=0)
            lines += ["", title, *(f"{n:{width}}  {t:>9}  {share:4.0%}" for n, t, share in rows)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        left, bar = 'style="text-align:left"', "display:inline-block;height:.8em;background:#4a90d9"
        parts = [f"<p>{self._heading()} These are the slowest.</p>"]
        for title, rows in self._tables().items():
            cells = (
                f"<tr><td {left}>{html.escape(name)}</td><td>{taken}</td><td>{share:.0%}</td>"
                f'<td {left}><span style="{bar};width:{24 * share:.1f}em"></span></td></tr>'
                for name, taken, share in rows
            )
            heading = f"<tr><th {left}>{title}</th><th>Time</th><th>Share</th><th></th></tr>"
            parts.append(f"<table>{heading}{''.join(cells)}</table>")
        return "\n".join(parts)


def _totals(pairs: Iterable[tuple[str, float]]) -> dict[str, float]:
    totals: Any = Counter()
    for name, seconds in pairs:
        totals[name] += seconds
    return dict(totals.most_common())


@printing_to(Muted())
def profile(kernel: Kernel, inputs: Sequence[Any]) -> Profile:
    """Run the host's code with a stopwatch around each call of a kernel, and count its buffers."""
    arguments = [np.array(x, order="C") for x in kernel.arrays_for(inputs)]
    kernel(*arguments)  # This chooses the code for these inputs, and warms the caches.
    program, scope = kernel.build.program, dict(kernel.build.scope)
    sites = [site for function in program.sites for site in function]
    spans: list[list[Span]] = [[] for _ in sites]
    finish = scope.get("finish", tuple)  # A GPU's kernel has only been queued by its call.

    def timed(site: int, function: Callable[..., int], *given: Any) -> int:
        start = time.perf_counter()
        status = function(*given)
        finish()
        spans[site].append((start, time.perf_counter()))
        return status

    def run() -> None:
        with scope.get("lock", contextlib.nullcontext()):
            scope["run"](*arguments)

    code, writers = _instrumented(program)
    exec(code, scope)
    sizes, steps = _watch_memory(run, scope)
    memory = LiveBytes([sites[n] if n < len(sites) else None for n in writers], steps)
    scope |= {"timed": timed, "noted": lambda band, size: scope["allocate"](size)}
    runs, began = list[list[float]](), time.perf_counter()
    while len(runs) < MAX_SAMPLES:
        for each in spans:
            each.clear()
        start = time.perf_counter()
        run()
        elapsed = time.perf_counter() - start
        in_kernels = time_covered(span for each in spans for span in each)
        runs.append([elapsed - in_kernels, *map(time_covered, spans)])
        if time.perf_counter() - began > BUDGET_SECONDS * (1 if runs[FEWEST_SAMPLES - 1 :] else 10):
            break
    host, *medians = map(statistics.median, zip(*runs, strict=True))
    measured = zip(sites, map(len, spans), medians, strict=True)
    calls = [Call(*site, times, seconds) for site, times, seconds in measured]
    return Profile(calls, host, sizes, memory)


def _watch_memory(
    run: Callable[[], None], scope: dict[str, Any]
) -> tuple[list[int], list[dict[int, int]]]:
    """In a run of its own, which is not timed: the size of each buffer, and what is live when."""
    sizes, ledger = list[int](), Ledger()

    def noted(band: int, size: int) -> Array:
        sizes.append(size)
        ledger.note(band, size, buffer := scope["allocate"](size))
        return buffer

    def timed(site: int, function: Callable[..., int], *given: Any) -> int:
        ledger.step()
        return function(*given)

    scope |= {"timed": timed, "noted": noted}
    run()
    return sizes, ledger.steps


def _instrumented(program: Program) -> tuple[Any, list[int]]:
    """The host's code, in which the nth `kernel(...)` has become `timed(n, kernel, ...)`.

    The nth `allocate(...)` has become `noted(n, ...)`. For each, it gives the next kernel's number.
    """
    code, names = ast.parse("\n".join(program.functions)), set(program.kernels.values())
    calls = [node for node in ast.walk(code) if isinstance(node, ast.Call)]
    launches, writers = 0, list[int]()
    for call in sorted(calls, key=lambda call: call.lineno):
        if (name := getattr(call.func, "id", "")) in names or name == "kernel_in_parallel":
            call.args[:0] = ast.Constant(launches), call.func
            call.func, launches = ast.Name("timed", ast.Load()), launches + 1
        elif name == "allocate":
            call.args.insert(0, ast.Constant(len(writers)))
            call.func = ast.Name("noted", ast.Load())
            writers.append(launches)
    return compile(ast.fix_missing_locations(code), "<host>", "exec"), writers


def time_covered(spans: Iterable[Span]) -> float:
    """How long at least one call was running. Those on different threads overlap."""
    covered, reached = 0.0, -math.inf
    for began, ended in sorted(spans):
        covered += max(0.0, ended - max(began, reached))
        reached = max(reached, ended)
    return covered

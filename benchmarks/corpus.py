"""How much of StableHLO's own test corpus Workbench can read and run.

    python benchmarks/corpus.py                       # everything
    python benchmarks/corpus.py --run interpreted     # no compiling
    python benchmarks/corpus.py --folder ops --sample 40 --seed 1 --processes 2

A case is one `// -----` chunk of one file. `docs/corpus.md` describes the method.
"""

from __future__ import annotations

import argparse
import contextlib
import functools
import json
import os
import random
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

import workbench as wb
from workbench.dialects.func import Function
from workbench.ir import DYNAMIC
from workbench.syntax import split_chunks

FOLDERS = ("programs", "ops", "dynamic")
WAYS = ("interpreted", "compiled")
PIPELINES = ("default", "fast")
GPU = "device"  # With this way, all ways are tried after the `gpu` pipeline, and no other.
ROUND_TRIP = "round-trip"
DYNAMIC_SIZE = 3  # What every `?` is, in the inputs that are made up for `dynamic/`.


@dataclass(frozen=True)
class Case:
    folder: str
    path: Path
    line: int
    text: str

    @property
    def name(self) -> str:
        return f"{self.folder}/{self.path.name}" + f":{self.line}" * (self.line > 1)


@dataclass(frozen=True)
class Outcome:
    name: str
    folder: str
    disabled: bool  # StableHLO itself does not run it.
    causes: dict[str, str | None]  # By column: why it failed, or None if it passed.
    seconds: float


def columns(ways: Sequence[str]) -> list[str]:
    if GPU in ways:
        return [f"{way}, gpu" for way in ways]
    afters = ["", *(f", {pipeline}" for pipeline in PIPELINES)]
    return [ROUND_TRIP, *(way + after for way in ways for after in afters)]


def cases(root: Path, folder: str, sample: int | None = None, seed: int = 0) -> list[Case]:
    """The cases of a folder, or a seeded sample of them."""
    found = [
        Case(folder, path, line, text)
        for path in sorted((root / "stablehlo" / folder).glob("*.mlir"))
        for text, line in split_chunks(path.read_text())
        if re.search(r"^\s*func", text, re.MULTILINE)
    ]
    if sample is None or sample >= len(found):
        return found
    return [found[i] for i in sorted(random.Random(seed).sample(range(len(found)), sample))]


def has_only_words(case: Case) -> bool:
    """Whether its tensors all have elements that any GPU has."""
    elements = set(re.findall(r"tensor<(?:[\d?]+x)*([^>,]+)", case.text))
    return elements <= {"f32", "i32", "ui32", "i1"}


def judge(case: Case, wanted: Sequence[str]) -> Outcome:
    """Try one case for each of these columns. A crash is a failure like any other."""
    module = functools.cache(lambda: wb.parse(case.text, case.name, case.line))
    lowered = functools.cache(lambda pipeline: wb.lower(module(), pipeline).final)
    run = _compare_with_source if case.folder == "dynamic" else _run_own_checks

    passed: set[tuple[str, str]] = set()  # The two pipelines often end in the very same text.

    def trial(column: str) -> None:
        if column == ROUND_TRIP:
            return _round_trip(module())
        way, _, pipeline = column.partition(", ")
        if not pipeline:
            return run(module(), module(), way)
        if (key := (way, str(lowered(pipeline)))) not in passed:
            run(module(), lowered(pipeline), way)
            passed.add(key)

    start = time.process_time()
    causes = {column: _cause(trial, column) for column in wanted}
    return Outcome(
        case.name, case.folder, "RUN-DISABLED" in case.text, causes, time.process_time() - start
    )


def _cause(trial: Callable[[str], None], column: str) -> str | None:
    try:
        trial(column)
    except wb.Error as error:
        return error.cause
    except Exception as crash:
        return f"crashed with {type(crash).__name__}: {crash}"
    return None


def _round_trip(module: wb.Module) -> None:
    text = str(module)
    if str(wb.parse(text)) != text:
        raise wb.Error("its printed text, read again, prints differently")


def _call(module: wb.Module, entry: str, way: str, inputs: Sequence[Any] = ()) -> tuple[Any, ...]:
    if way != "interpreted":
        results = wb.compile(module, entry, target="gpu" if way == GPU else "cpu")(*inputs)
    else:
        results = wb.interpret(module, *inputs, entry=entry)
    return results if isinstance(results, tuple) else (results,)


def _public_functions(module: wb.Module) -> list[Function]:
    functions = (op for op in module.body.ops if isinstance(op, Function))
    return [f for f in functions if f.sym_visibility == "public"]


def _run_own_checks(source: wb.Module, stage: wb.Module, way: str) -> None:
    """Every public function without arguments checks itself."""
    entries = [f.sym_name for f in _public_functions(source) if not f.function_type.inputs]
    if not entries:
        raise wb.Error("it has no function without arguments")
    if _count_checks(source) and not _count_checks(stage):
        raise wb.Error("its checks were lost on the way")
    for entry in entries:
        _call(stage, entry, way)


def _count_checks(module: wb.Module) -> int:
    names = (op.attributes.get("call_target_name", op.name) for op in module.walk())
    return sum(name.startswith("check.") for name in names)


def _compare_with_source(source: wb.Module, stage: wb.Module, way: str) -> None:
    """These programs expect no values, so the interpreter's run of the source stands in."""
    for function in _public_functions(source):
        inputs = _made_up_inputs(function)
        expected = _call(source, function.sym_name, "interpreted", inputs)
        actual = _call(stage, function.sym_name, way, inputs)
        for got, wanted in zip(actual, expected, strict=True):
            if (got.shape, got.dtype) != (wanted.shape, wanted.dtype) or not _near(got, wanted):
                raise wb.Error("its results differ from those of the interpreted source")


def _made_up_inputs(function: Function) -> list[Any]:
    """JAX passes each symbolic size as a scalar, in front of the arrays."""
    rng, inputs = np.random.default_rng(0), []
    are_sizes = True
    for type in function.function_type.inputs:
        are_sizes = are_sizes and type.rank == 0 and type.element.is_integer
        shape = [DYNAMIC_SIZE if size == DYNAMIC else size for size in type.shape]
        if are_sizes:
            values = DYNAMIC_SIZE
        elif type.element.is_integer:
            values = rng.integers(0, 2 if type.element.kind == "bool" else 4, shape)
        else:
            real, imaginary = rng.normal(size=(2, *shape))
            values = real + 1j * imaginary if type.element.kind == "complex" else real
        inputs.append(np.asarray(values).astype(type.dtype))
    return inputs


def _near(got: Any, wanted: Any) -> bool:
    """Floats may differ by 8 roundings of themselves, or of a typical one."""
    if got.dtype.kind in "biu":
        return bool((got == wanted).all())
    tolerance = 8 * float(ml_dtypes.finfo(got.dtype).eps)
    got, wanted = got.astype(np.complex128), wanted.astype(np.complex128)
    sizes = np.abs(wanted[np.isfinite(wanted)])
    typical = float(np.median(sizes)) if sizes.size else 0.0
    with np.errstate(all="ignore"):
        return np.allclose(got, wanted, tolerance, tolerance * typical, equal_nan=True)


def judge_all(chosen: Sequence[Case], ways: Sequence[str], processes: int = 1) -> Iterator[Outcome]:
    one = functools.partial(judge, wanted=columns(ways))
    if processes == 1:
        yield from map(one, chosen)
    else:
        with ProcessPoolExecutor(processes) as pool:
            yield from pool.map(one, chosen, chunksize=4)


def report(outcomes: Sequence[Outcome]) -> str:
    """The table in Markdown, and then the cause of each failure."""
    names = list(outcomes[0].causes)
    rows = {folder: [o for o in outcomes if o.folder == folder] for folder in FOLDERS}
    rows["of these, RUN-DISABLED upstream"] = [o for o in outcomes if o.disabled]
    lines = [f"| | cases | {' | '.join(names)} |", "| --- |" + " ---: |" * (len(names) + 1)]
    for title, group in rows.items():
        if group:
            counts = (sum(o.causes[name] is None for o in group) for name in names)
            cells = " | ".join(f"{n} ({n / len(group):.1%})" for n in counts)
            lines.append(f"| {title} | {len(group)} | {cells} |")
    lines.append("")
    for outcome in outcomes:
        by_cause: dict[str, list[str]] = {}
        for name, cause in outcome.causes.items():
            if cause is not None:
                by_cause.setdefault(cause, []).append(name)
        for cause, failed in by_cause.items():
            where = "all" if failed == names else "; ".join(failed)
            lines.append(f"{outcome.name}{' (RUN-DISABLED)' * outcome.disabled} [{where}]: {cause}")
    return "\n".join(lines)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("--corpus", type=Path, default=os.environ.get("WORKBENCH_CORPUS"), help="holds stablehlo/")
    add("--folder", choices=FOLDERS, action="append", help="default: all three")
    add("--run", choices=[*WAYS, GPU], action="append", help="default: the first two")
    add("--sample", type=int, help="at most this many cases of each folder")
    add("--seed", type=int, default=0, help="of the sample")
    add("--match", default="", help="only the cases whose name has this regular expression")
    add(
        "--words", action="store_true", help="only the cases with no type but f32, i32, ui32 and i1"
    )
    add("--processes", type=int, default=1)
    add("--log", type=Path, help="write each outcome here as it comes, as a line of JSON")
    options = parser.parse_args(arguments)
    if options.corpus is None:
        parser.error("give --corpus, or set WORKBENCH_CORPUS")
    if options.processes < 1 or (options.sample is not None and options.sample < 1):
        parser.error("--processes and --sample must be positive")
    try:
        wanted = re.compile(options.match)
    except re.error as problem:
        parser.error(f"--match is not a regular expression: {problem}")
    chosen = [
        case
        for folder in options.folder or FOLDERS
        for case in cases(options.corpus, folder, options.sample, options.seed)
        if wanted.search(case.name) and (has_only_words(case) or not options.words)
    ]
    if not chosen:
        parser.error(f"there is no such case in {options.corpus / 'stablehlo'}")

    outcomes = []
    with options.log.open("w") if options.log else contextlib.nullcontext() as log:
        for outcome in judge_all(chosen, options.run or WAYS, options.processes):
            outcomes.append(outcome)
            if log:
                print(json.dumps(asdict(outcome)), file=log, flush=True)
            if sys.stderr.isatty():
                print(f"{len(outcomes)} of {len(chosen)}", end="\r", file=sys.stderr)
    print(report(outcomes))


if __name__ == "__main__":
    main()

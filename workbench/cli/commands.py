"""The commands."""

import contextlib
import io
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from workbench.backend import compile
from workbench.check import check
from workbench.check.running import with_written_inputs
from workbench.cli import doctor, files, lessons
from workbench.dialects.func import entry_function
from workbench.frontend import examples
from workbench.interpreter.arguments import unpack_results
from workbench.ir import Error
from workbench.rewrite import PASSES, PIPELINES, lower
from workbench.rewrite.pipelines import passes_of
from workbench.syntax import parse_file, print_op, split_chunks

app = typer.Typer(
    help="Watch a tensor compiler work.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Pipeline = Annotated[
    str, typer.Option(help="A pipeline, or passes such as 'inline,tile{sizes=4,8}'.")
]
Target = Annotated[str, typer.Option(help="Where the kernels run: cpu or gpu.")]
Entry = Annotated[str | None, typer.Option(help="The function to run. By default, main.")]
Inputs = Annotated[
    list[Path] | None, typer.Option("--input", help="A .npy file for each argument.")
]
_FILE_HELP = "A .mlir file, or - for standard input."


@app.command(context_settings={"ignore_unknown_options": True})
def lab(
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[DIR] [JUPYTER FLAGS]")] = None,
) -> None:
    """Copy the lessons that are missing from DIR (./lessons), and open the tour in JupyterLab."""
    flags = list(arguments or [])
    directory = Path(flags.pop(0) if flags and not flags[0].startswith("-") else "lessons")
    lessons_command(directory)
    raise typer.Exit(lessons.open_lab(directory, flags))


@app.command("lessons")
def lessons_command(
    directory: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("lessons"),
    source: Annotated[
        str, typer.Option(help="The URL of a wheel, or git+URL, from which they install Workbench.")
    ] = "",
) -> None:
    """Copy the lessons that are missing from DIR (./lessons). None is ever overwritten."""
    if copied := lessons.copy_missing_lessons(directory, source):
        print(f"Copied to {directory}: {', '.join(copied)}")
    if revised := lessons.add_revised_lessons(directory, source):
        print(f"Revised, with your answers, beside your own: {', '.join(revised)}")


@app.command("doctor")
def doctor_command() -> None:
    """Check this installation, and say how to repair it."""
    raise typer.Exit(0 if doctor.examine() else 1)


@app.command("check")
def check_command(
    file: Annotated[
        str | None, typer.Argument(help=f"{_FILE_HELP} By default, the tour's example.")
    ] = None,
    pipeline: Pipeline = "default",
    inputs: Inputs = None,
    entry: Entry = None,
    target: Target = "cpu",
) -> None:
    """Compile and run every stage, and print its verdict and its time."""
    module = (
        examples.load("sum_two_axes") if file is None else parse_file(*files.program_text(file))
    )
    arrays = files.load_inputs(inputs or [], entry_function(module, entry))
    with Console(stderr=True).status("Compiling and timing every stage"):
        report = check(lower(module, pipeline), *arrays, entry=entry, target=target)
    heading, *rows = report.table()
    table = Table(box=None)
    for position, title in enumerate(heading):
        table.add_column(title, justify="left" if position < 2 else "right", no_wrap=True)
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=120).print(table)
    print(*report.notes(), sep="\n")
    if not report.ok:
        raise Error(repr(report.culprit))


@app.command()
def opt(
    file: Annotated[str | None, typer.Argument(help=_FILE_HELP)] = None,
    pipeline: Pipeline = "",
    split_input_file: Annotated[
        bool,
        typer.Option("--split-input-file", help="Take each part between `// -----` lines alone."),
    ] = False,
    print_ir_after_all: Annotated[
        bool, typer.Option("--print-ir-after-all", help="Print each stage to standard error.")
    ] = False,
    generic: Annotated[
        bool, typer.Option("--generic", help="Print every op in generic form.")
    ] = False,
    list_passes: Annotated[
        bool, typer.Option("--list-passes", help="List the passes and pipelines.")
    ] = False,
) -> None:
    """Print the IR after a pipeline, as mlir-opt would."""
    if list_passes:
        return _list_passes()
    if file is None:
        raise typer.BadParameter("give a FILE, or - for standard input")
    passes = passes_of(pipeline)
    text, name = files.program_text(file)
    failed = False
    for number, (chunk, line) in enumerate(split_chunks(text) if split_input_file else [(text, 1)]):
        if number:
            print("// -----", flush=True)  # Both streams may go to one file.
        try:
            lowering = lower(parse_file(chunk, name, line), passes)
        except Error as problem:  # As in mlir-opt, one bad part does not stop the others.
            print(problem, file=sys.stderr)
            failed = True
            continue
        for stage in lowering.stages[1:] if print_ir_after_all else ():
            print(f"// -----// IR Dump After {stage.name} //----- //", file=sys.stderr)
            print(print_op(stage.module, generic), file=sys.stderr)
        print(print_op(lowering.final, generic), flush=True)
    raise typer.Exit(int(failed))


def _list_passes() -> None:
    for name, each in sorted(PASSES.items()):
        print(f"{name}\n    {each.summary}")
        for option in each.options.values():
            print(f"    {option.name}: {option.expects}")
    for name, steps in PIPELINES.items():
        print(f"\npipeline {name}: {', '.join(steps)}")


@app.command()
def run(
    file: Annotated[str, typer.Argument(help=_FILE_HELP)],
    pipeline: Pipeline = "default",
    inputs: Inputs = None,
    output: Annotated[Path | None, typer.Option(help="A .npz file for the results.")] = None,
    entry: Entry = None,
    target: Target = "cpu",
) -> None:
    """Compile a program and run it."""
    if output is not None:
        files.refuse_to_overwrite(output)
    module = parse_file(*files.program_text(file))
    function = entry_function(module, entry)
    arrays = files.load_inputs(inputs or [], function)
    kernel = compile(lower(module, pipeline).final, function.sym_name, target=target)
    outputs = with_written_inputs(function, unpack_results(kernel(*arrays)), arrays)
    if output is not None:
        return files.save_results(output, outputs)
    for array in outputs:
        print(array)


@app.command()
def export(
    file: Annotated[str, typer.Argument(help=_FILE_HELP)],
    output: Annotated[Path, typer.Option("--output", "-o", help="The HTML file to write.")],
    pipeline: Pipeline = "default",
    inputs: Inputs = None,
    entry: Entry = None,
) -> None:
    """Write the explorer as one page, which steps with no kernel and no network."""
    from workbench.views.explorer import Explorer  # The widgets are slow to import.

    module = parse_file(*files.program_text(file))
    arrays = files.load_inputs(inputs or [], entry_function(module, entry))
    with Console(stderr=True).status("Compiling, timing and tracing every stage"):
        Explorer(lower(module, pipeline), arrays, entry).export(output)


def _one_flag_for_each_input(arguments: Sequence[str]) -> list[str]:
    """`--input a.npy b.npy` means `--input a.npy --input b.npy`."""
    spelled: list[str] = []
    for argument in arguments:
        if spelled[-2:-1] == ["--input"] and argument.endswith(".npy"):
            spelled.append("--input")
        spelled.append(argument)
    return spelled


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # On Windows, a file would get cp1252, with no ≈.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    try:
        try:
            app(
                _one_flag_for_each_input(sys.argv[1:] if arguments is None else arguments),
                prog_name="workbench",
            )
        finally:
            print(end="", flush=True)  # A full disk may show only now.
    except Error as problem:
        print(problem, file=sys.stderr)
        sys.exit(1)
    except OSError as problem:
        with contextlib.suppress(OSError):
            sys.stdout.close()  # Close it now, or Python fails to flush it at exit.
        what = problem.filename or "cannot write the output"
        print(Error(f"{what}: {problem.strerror}"), file=sys.stderr)
        sys.exit(1)

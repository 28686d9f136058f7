"""From a file or a string to a verified module."""

import bisect
import codecs
import copyreg
import functools
import os
import re
from collections.abc import Mapping
from typing import Any, BinaryIO

from workbench.ir import Array, Crash, Error, Location, Module
from workbench.limits import MAX_TEXT_BYTES
from workbench.syntax.attribute_parser import FindWeights
from workbench.syntax.origins import with_origins
from workbench.syntax.parser import Parser
from workbench.syntax.pasted import CHUNK_MARK, plain, split_chunks, unfenced
from workbench.syntax.saving import read_weights, weights_file
from workbench.syntax.slips import at_the_slip
from workbench.syntax.weights import CHECKSUM, as_weights, in_this_process, setting_aside, stem_of

_BYTECODE_MARK = b"ML\xefR"
_IS_BYTECODE = (
    "this is MLIR bytecode; print it as text with `mlir-opt` or `stablehlo-opt` "
    "(in JAX: `lowered.as_text()` or `exported.mlir_module()`)"
)
_TOO_LONG = (
    f"this text is longer than the limit of {MAX_TEXT_BYTES // 10**6} MB; "
    "pass large constants as inputs instead"
)
_FILE_NAME = re.compile(r'[^\n"{}]{1,300}\.(?:mlir|txt|md)')


def parse(text: str, file: str = "<string>", first_line: int = 1) -> Module:
    """Read MLIR text and verify it. `file` and `first_line` are for the error messages."""
    return _parse(text, file, first_line, in_this_process)


def parse_file(text: str, path: str | os.PathLike[str], first_line: int = 1) -> Module:
    """`parse`, for text from a file. The weights that it names are in the file beside that."""

    @functools.cache
    def find(name: str, shape: tuple[int, ...]) -> Array | None:
        is_expected = CHECKSUM.search(name) or weights_file(path).exists()
        return read_weights(path, name) if is_expected else None

    return _parse(text, str(path), first_line, find)


def _parse(text: str, file: str, first_line: int, find_weights: FindWeights) -> Module:
    if isinstance(text, bytes | bytearray) and text.startswith(_BYTECODE_MARK):
        raise Error(_IS_BYTECODE)
    if not isinstance(text, str):
        raise Error(f"expected MLIR text, but got {type(text).__name__}; wb.load reads a file")
    if len(text) > MAX_TEXT_BYTES:
        raise Error(_TOO_LONG, Location(file))
    if _FILE_NAME.fullmatch(text) and not text.startswith("//"):
        raise Error(f"expected MLIR text, but got the name `{text}`; wb.load reads a file")
    text = unfenced(plain(text), file, first_line)
    parser, marks = Parser(text, file, first_line), list(CHUNK_MARK.finditer(text))
    parser.find_weights = find_weights
    mark = next((each for each in marks if each["banner"]), marks[0] if marks else None)
    try:
        module = _read_and_verify(parser)
    except RecursionError:
        raise parser.error("this is nested too deeply") from None
    except MemoryError:
        raise parser.error("there is not enough memory to read this") from None
    except Error as error:
        # One part may be at fault, or only their sum.
        if mark and len(split_chunks(text)) > 1 and not isinstance(error, Crash):
            raise Error(f"{error.cause} ({_in_chunks(mark)})", error.location) from None
        raise
    if mark and _is_several_programs(module, mark, text, first_line):
        raise parser.error(_in_chunks(mark), mark.start())
    return module


def _read_and_verify(parser: Parser) -> Module:
    module = None
    try:
        module = parser.module()
        module.verify()
        return module
    except Crash:
        raise
    except Error as error:
        better = with_origins(error, module, parser) if module else at_the_slip(error, parser)
        raise better from None


def _is_several_programs(module: Module, mark: re.Match[str], text: str, first_line: int) -> bool:
    """Bare functions with only `// -----` between them are one program, as in `mlir-opt`."""
    ops, starts = module.body.ops, [first_line - 1 + line for _, line in split_chunks(text)]
    if sum(isinstance(op, Module) for op in ops) > 1:
        return True
    parts = {bisect.bisect(starts, op.location.line) for op in ops}
    return len(parts) > 1 and bool(mark["banner"] or any(isinstance(op, Module) for op in ops))


def _in_chunks(mark: re.Match[str]) -> str:
    return (
        f"this text is several programs, with `{'IR Dump' if mark['banner'] else '// -----'}` "
        "lines between them; take them apart with `workbench.syntax.split_chunks(text)` or "
        "`workbench opt --split-input-file`"
    )


def load(path: str | os.PathLike[str]) -> Module:
    """Read a `.mlir` file and verify it. Its weights are in the `.safetensors` beside it."""
    return parse_file(read_text(path), path)


def read_text(path: str | os.PathLike[str]) -> str:
    if not isinstance(path, str | os.PathLike):
        raise Error(f"expected the name of a file, but got {type(path).__name__}")
    if "\n" in str(path) or "\0" in str(path):
        raise Error("expected the name of a file, but got text; wb.parse reads that")
    try:
        with open(os.path.expanduser(path), "rb") as stream:
            return read_stream(stream, str(path))
    except OSError as problem:
        raise Error(f"cannot read this file: {problem.strerror}", Location(str(path))) from None


def read_stream(stream: BinaryIO, file: str) -> str:
    """Text from UTF-8 or (as PowerShell's `>` writes it) UTF-16."""
    data = stream.read(len(_BYTECODE_MARK))
    if data == _BYTECODE_MARK:
        raise Error(_IS_BYTECODE, Location(file))
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    most = 2 + 2 * MAX_TEXT_BYTES if is_utf16 else MAX_TEXT_BYTES
    data += stream.read(most)
    if len(data) > most:
        raise Error(_TOO_LONG, Location(file))
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8")
    except UnicodeDecodeError as problem:
        line = data.count(b"\n", 0, problem.start) + 1
        column = problem.start - data.rfind(b"\n", 0, problem.start)
        raise Error(
            "this is not UTF-8 text; save it as UTF-8", Location(file, line, column)
        ) from None
    if "\0" in text:
        cause = "this holds zero bytes, so it is not UTF-8 text; if it is text, save it as UTF-8"
        raise Error(cause, Location(file))
    return text


def _pickled(module: Module) -> tuple[Any, ...]:
    """As its text. Following its links would take a level of recursion for each op."""
    with setting_aside(stem_of) as weights:
        return _unpickled, (str(module), weights)


def _unpickled(text: str, weights: Mapping[str, Array] | None = None) -> Module:
    parser, arrays = Parser(text, "<pickled>"), weights or {}
    parser.find_weights = lambda name, _: as_weights(arrays[name], CHECKSUM.sub("", name))
    return parser.module()


copyreg.pickle(Module, _pickled)

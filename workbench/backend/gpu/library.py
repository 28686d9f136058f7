"""The functions that a kernel calls: those of `library.wgsl`, and `exp` and its kin.

WGSL's own `exp` may be off by a hundred ULP. So ours are the formulas that `approximate-math` uses,
which go through the same emitter as any kernel.
"""

import functools
import itertools
import re
from collections.abc import Iterator
from importlib import resources

from workbench.backend.gpu.statements import Statements
from workbench.dialects import func
from workbench.ir import SCALARS, Block, Builder
from workbench.passes.shared.elementary import PI, Formulas, FormulasWithRoom

_CALL = re.compile(r"\b(\w+)\(")
_OF_THE_IR = re.compile(r"([a-z]\w*)_(f32|f64)")
_FORMULAS = {
    "f32": ("exp", "expm1", "log", "log1p", "tanh", "erf", "erfc", "atan2"),
    "f64": ("exp", "expm1", "log", "log1p", "tanh"),
}


def functions_for(text: str) -> dict[str, str]:
    """Each function that the text needs, by name, after those that it calls itself."""
    found: dict[str, str] = {}
    for name in dict.fromkeys(_CALL.findall(text)):
        if name not in found and (source := _function(name)):
            found |= functions_for(source.partition("{")[2]) | {name: source}
    return found


def is_missing(text: str) -> bool:
    return any(_OF_THE_IR.fullmatch(name) and not _function(name) for name in _CALL.findall(text))


@functools.cache
def _function(name: str) -> str | None:
    if (parts := _OF_THE_IR.fullmatch(name)) and parts[1] in _FORMULAS[parts[2]]:
        return _from_formula(name, *parts.groups())
    return _written().get(name)


def _from_formula(name: str, function: str, type: str) -> str:
    block = Block([element := SCALARS[type]] * (2 if function == "atan2" else 1))
    with Builder(block):
        formula = getattr(FormulasWithRoom if function == "atan2" else Formulas, function)
        func.Return.make([formula(Formulas(False, element), *block.arguments)])
    code = Statements()
    code.values |= {x: (f"x{x.position}",) for x in block.arguments}
    code.emit_ops(block.ops[:-1])
    code.line(f"return {code.scalar(block.terminator.operands[0])};")
    parameters = ", ".join(f"x{x.position}: {type}" for x in block.arguments)
    return "\n".join([f"fn {name}({parameters}) -> {type} {{", *code.lines, "}"])


@functools.cache
def _written() -> dict[str, str]:
    text = resources.files(__package__).joinpath("library.wgsl").read_text(encoding="utf-8")
    versions = (each for source in text.strip().split("\n\n")[1:] for each in _versions(source))
    return {re.findall(r"^fn (\w+)", source, re.MULTILINE)[0]: source for source in versions}


def _versions(source: str) -> Iterator[str]:
    """The function for each type and size that it can have."""
    digits = [f"0x{int(2 / PI * 2 ** (32 * n)) % 2**32:08x}" for n in range(8)]
    sizes = [2**n for n in range(11)] if "$N" in source else [0]
    for bits, to, size in itertools.product((32, 64), (32, 64), sizes):
        words = {"TWO_OVER_PI": ", ".join(digits), "TO_UNSIGNED": f"u{to}", "TO": f"i{to}"}
        words |= {"FRACTION": "23u" if bits == 32 else "52u", "BITS": str(bits), "N": str(size)}
        words |= {"INFINITY": "0x7f800000u" if bits == 32 else "0x7ff0000000000000lu"}
        words |= {"T": f"i{bits}", "U": f"u{bits}", "F": f"f{bits}"}
        yield functools.reduce(
            lambda s, word: s.replace(f"${word[0]}", word[1]), words.items(), source
        )

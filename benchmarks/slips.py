"""Break one token of a valid program, and see whether the error points at that line.

    python -m benchmarks.slips [--programs 300] [--seed 0] [--show KIND]

The programs are those of the examples and lessons as they are written, and then generated ones, at
any stage, in custom and generic form.
"""

import argparse
import itertools
import random
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import workbench as wb
from benchmarks.fuzz_parser import LONGEST_TEXT, valid_texts
from workbench.ir import Crash

ROOT = Path(__file__).parent.parent
TOKEN = re.compile(r'//.*|"[^"\n]*"|[%@#!^][\w.]+|\d+(?:\.\d+(?:e[-+]\d+)?)?|x|[A-Za-z_][\w.]*|\S')
SLIPS_OF_EACH_KIND = 4


def misspelt(token):
    return token[:2] + "q" + token[2:]


# For each kind of slip: the tokens that it can happen to, and what is typed instead.
KINDS = {
    "a bracket left out": (r"[()\[\]<>{}]", lambda token: ""),
    "a bracket doubled": (r"[()\[\]<>{}]", lambda token: token * 2),
    "punctuation left out": (r"[,:=\-x]", lambda token: ""),
    "a quote left out": (r'".*', lambda token: token[:-1]),
    "a word left out": (r"[%@#\w].*", lambda token: ""),
    "a word misspelt": (r'["A-Za-z].+', misspelt),
    "a name misspelt": (r"[%@#].+", misspelt),
    "another number": (r"\d+", lambda token: str(int(token) + 1)),
    "another element type": (r"[fi](32|64)", lambda token: token[0] + "16"),
    "a character from a word processor": (r"[x\-]", {"x": "\u00d7", "-": "\u2212"}.get),
}


class Slip(NamedTuple):
    kind: str
    text: str
    line: int


def written_texts():
    """These have ops that take several lines, which the printer never makes."""
    for path in sorted(ROOT.glob("workbench/frontend/examples/*.mlir")):
        yield path.read_text("utf-8")
    for path in sorted(ROOT.glob("teaching/lessons/*.md")):
        yield from re.findall(r'(?s)wb\.parse\("""\n([^#]*?)"""', path.read_text("utf-8"))


def programs(rng):
    return itertools.chain((x for x in written_texts() if len(x) < LONGEST_TEXT), valid_texts(rng))


def slips_in(rng, text):
    tokens = list(TOKEN.finditer(text))
    for kind, (pattern, typed) in KINDS.items():
        fitting = [token for token in tokens if re.fullmatch(pattern, token[0])]
        for token in rng.sample(fitting, min(len(fitting), SLIPS_OF_EACH_KIND)):
            before, after = text[: token.start()], text[token.end() :]
            yield Slip(kind, before + typed(token[0]) + after, before.count("\n") + 1)


def outcome(slip):
    """Where the error is, and the error. Two lines that disagree may both have to be named."""
    try:
        wb.parse(slip.text)
    except Crash:
        raise
    except wb.Error as error:
        if error.location.line == slip.line:
            return "on the line", error
        return "names it" if re.search(rf"line {slip.line}\b", error.cause) else "elsewhere", error
    return "valid", None


def survey(count, seed):
    rng = random.Random(seed)
    for text in itertools.islice(programs(rng), count):
        for slip in slips_in(rng, text):
            yield slip, *outcome(slip)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", help="Print the errors that are elsewhere, of kinds with this.")
    arguments = parser.parse_args()
    counts = defaultdict(Counter)
    for slip, place, error in survey(arguments.programs, arguments.seed):
        counts[slip.kind][place] += 1
        if place == "elsewhere" and arguments.show is not None and arguments.show in slip.kind:
            line = slip.text.split("\n")[slip.line - 1].strip()
            print(f"{slip.kind}, line {slip.line}: {line}\n  {error.location}: {error.cause}")
    counts["all"] = sum(counts.values(), Counter())
    for kind, count in counts.items():
        errors = count.total() - count["valid"]
        shares = (f"{count[p] / errors:6.1%} {p}" for p in ("on the line", "names it", "elsewhere"))
        print(f"{kind:34} {errors:6} errors:", *shares)


if __name__ == "__main__":
    main()

"""Damage valid programs at random. Each must give a `wb.Error`, or a module that round-trips.

    python benchmarks/fuzz_parser.py [--minutes 10] [--seed 0] [--run]

Minutes are processor time. `--run` also lowers and interprets what parses; that may be refused too,
but only with a `wb.Error`. It prints one text for each place where anything else was raised.
"""

import argparse
import contextlib
import functools
import itertools
import random
import re
import sys
import time
import traceback
from collections import Counter

import numpy as np

import workbench as wb
from workbench.check.running import BoundedInterpreter, TooSlow, run_for_outputs
from workbench.dialects.func import entry_function
from workbench.fuzz.programs import RECIPES, Hints, generate
from workbench.ir import Crash
from workbench.syntax import print_op

PIECE = re.compile(r'"[^"\n]*"|[%@#!^]?[A-Za-z_][\w.]*|%\d+|-?\d+(?:\.\d+(?:e[-+]\d+)?)?|\s+|.')
NUMBERS = ["0", "1", "2", "3", "-1", "-2", "64", "99999", str(2**63 - 1), str(-(2**63)), "1e999"]
ODD = [*'[]<>(){}",:=?*\\\0\xa0\u201c\ud800', "->", "//", "```", "0x", "unit", "[]", "{}", "none"]
TYPES = ["i1", "ui8", "i64", "index", "bf16", "f64", "complex<f32>", "tuple<>", "!a.b", "() -> ()"]
LONGEST_TEXT = 5000
MUTANTS_OF_EACH = 40


def valid_texts(rng):
    """Generated programs, at some stage of some pipeline, in custom or generic form."""
    while True:
        program = generate(rng, rng.choice(list(RECIPES)), Hints([], []), 0.3)
        if rng.random() < 0.4:
            passes = list(wb.pipeline(rng.choice(["default", "fast"])))
            program = wb.lower(program, passes[: rng.randrange(len(passes)) + 1]).final
        if len(text := print_op(program, rng.random() < 0.4)) < LONGEST_TEXT:
            yield text


def damaged(rng, text):
    """Mostly like for like, since that gets past the grammar and reaches the verifiers."""
    pieces = PIECE.findall(text)
    solid = [n for n, piece in enumerate(pieces) if piece.strip()]
    for at in rng.choices(solid, k=rng.choice([1, 1, 2, 3])):
        piece, other = pieces[at] or " ", rng.choice(solid)
        alike = [p for p in pieces if p[:1] == piece[0] or p.isdigit() == piece.isdigit() is True]
        numbers = [n for n in solid if pieces[n].lstrip("-").isdigit()] or [at]
        match rng.randrange(9):
            case 0:
                pieces[at] = ""
            case 1:
                pieces[at] = rng.choice(ODD) + rng.choice(["", piece])
            case 2:
                pieces[at] = "".join(pieces[other : other + rng.randrange(8)])
            case 3:
                pieces[at : at + 4] = [""] * len(pieces[at : at + 4])
            case 4:
                pieces[at] = rng.choice(alike or ODD)
            case 5 | 6:
                at = rng.choice(numbers)
                pieces[at] = rng.choice([*NUMBERS, "?", "", f"{pieces[at]}, {pieces[at]}"])
            case _:
                return replaced_everywhere(rng, "".join(pieces))
    return "".join(pieces)


def replaced_everywhere(rng, text):
    """A type or an op changes in all its places at once, so that the text agrees with itself."""
    pattern, others = rng.choice(
        [
            (r"(?:[fi]|ui|bf)\d+\b", TYPES),
            (r"(?<=[<x])\d+x", ["", "0x", "?x", "1x", "[2]x", "2x3x"]),
            (r"tensor<|vector<|memref<", ["tensor<", "vector<", "memref<"]),
            (r"(?:tensor|vector|memref)<[\w?]*>", TYPES),
            (r"\b[a-z_]+\.[a-z_]+\b", list(RECIPES)),
        ]
    )
    return text.replace(rng.choice(re.findall(pattern, text) or ["\0"]), rng.choice(others))


def outcome(text, run=False):
    try:
        module = wb.parse(text)
    except Crash:  # A verifier or parser has stumbled, where it should have refused.
        raise
    except wb.Error as error:
        assert error.location.line > 0 and str(error), "an error must name its place"
        return "refused"
    for generic in False, True:
        printed = print_op(module, generic)
        again = print_op(wb.parse(printed), generic)
        for lines in itertools.zip_longest(printed.split("\n"), again.split("\n")):
            assert lines[0] == lines[1], f"it must round-trip: {lines}"
    for work in (wb.lower, interpret_on_ones) if run else ():
        with contextlib.suppress(wb.Error, TooSlow):
            work(module)
    return "parsed"


def interpret_on_ones(module):
    function = entry_function(module)
    types = function.function_type.inputs
    if all(type.element.kind != "none" and max(type.shape, default=0) < 1000 for type in types):
        inputs = [np.ones([2 if n < 0 else n for n in type.shape], type.dtype) for type in types]
        run_for_outputs(BoundedInterpreter(1, 5000, 100), function, inputs)


def mutants(seed):
    rng = random.Random(seed)
    for text in valid_texts(rng):
        yield from map(functools.partial(damaged, rng), itertools.repeat(text, MUTANTS_OF_EACH))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--run", action="store_true")
    arguments = parser.parse_args()
    counts, places, slowest = Counter(), set(), 0.0
    for text in mutants(arguments.seed):
        if (start := time.process_time()) > 60 * arguments.minutes:
            break
        try:
            counts[outcome(text, arguments.run)] += 1
        except Exception as problem:
            counts["FAILED"] += 1
            frames = traceback.extract_tb(problem.__traceback__)
            frame = [f for f in frames if "site-packages" not in f.filename][-1]
            place = frame.filename, frame.lineno, re.sub(r"^\S+|\d|\n.*", "", str(problem))[:60]
            if place not in places:
                places.add(place)
                shown = f"=== {frame.filename}:{frame.lineno} {problem!r:.600}\n{text}"
                print(shown.encode(errors="backslashreplace").decode(), flush=True)
        slowest = max(slowest, time.process_time() - start)
        if counts.total() % 10_000 == 0:
            print(f"{dict(counts)} after {time.process_time():.0f} s", flush=True)
    print(f"{dict(counts)}; the slowest took {slowest:.2f} s")
    sys.exit(bool(places))


if __name__ == "__main__":
    main()

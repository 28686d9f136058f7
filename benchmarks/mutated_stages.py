"""How good a detector is `wb.check`? Break one rewrite on purpose, and see whether it is blamed.

    python -m benchmarks.mutated_stages [--count 2000] [--seed 0] [--built-in] [--fewer-long]

Each seed makes a program, lowers it to some stage of `default` or `fast`, and lets one rewrite of
that stage also make a mistake from `mutations.py`. `wb.check` gets no inputs. With `--built-in`,
the pass is taken for one of Workbench's own, which get fewer trials than a student's.

A mutant that is not blamed may be right all the same. It counts as a miss if a search that shares
nothing with the checker finds an input on which it differs from the unbroken stage.
"""

import argparse
import functools
import gc
import random
import time
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

import workbench as wb
from benchmarks.differing import differ_on, find_difference
from benchmarks.mutations import MUTATIONS
from workbench.check import Checker, shrinking
from workbench.dialects.shared.combining import KINDS
from workbench.fuzz.programs import RECIPES, Hints, generate
from workbench.ir import SCALARS, Operation
from workbench.rewrite import Lowering, Pass, Pattern, once

FLOATS = ["f16", "bf16", "f32", "f64"]
INTEGERS = [f"{sign}i{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
ELEMENTS = [*FLOATS * 3, *INTEGERS, "i1", "i1", "complex<f32>", "complex<f64>", "f8E4M3FN"]
SHORT, LONG = [3, 8, 33, 70], [257, 1031]
LENGTHS = SHORT + LONG


def reduction(rng):
    """Of any kind, type and length; often with arithmetic before it, or with a threshold."""
    element, length = rng.choice(ELEMENTS), rng.choice(LENGTHS)
    kind = SCALARS[element].kind
    shape, axis = rng.choice([([length], 0), ([length], 0), ([2, length], 1), ([length, 3], 0)])
    names = ["add", "add", "multiply"] + ["maximum", "minimum"] * (kind != "complex")
    names += ["and", "or", "xor"] * SCALARS[element].is_integer

    def tensor(shape, element):
        return f"tensor<{''.join(f'{n}x' for n in shape)}{element}>"

    def constant(name, number, type):
        text = {"bool": ["false", "true"][number % 2], "complex": f"({number}.0, 0.0)"}
        text["float"] = f"{number}.0"
        return f"%{name} = stablehlo.constant dense<{text.get(kind, number)}> : {type}"

    source, value, lines = tensor(shape, element), "%x", []
    if kind != "bool" and rng.random() < 0.5:
        op = rng.choice(["multiply", "subtract", "add", "divide"])
        lines += [constant("c", rng.choice([2, 3, 7, 10]), source)]
        lines += [f"%y = stablehlo.{op} %x, %c : {source}"]
        value = "%y"
    name = rng.choice(names)
    if kind in ("float", "int", "uint") and rng.random() < 0.15:  # As in `(x > 5).any()`.
        flags = tensor(shape, "i1")
        lines += [constant("t", rng.choice([0, 5, 77]), source)]
        direction = rng.choice(["GT", "LE", "EQ"])
        lines += [
            f"%p = stablehlo.compare {direction}, {value}, %t : ({source}, {source}) -> {flags}"
        ]
        element, kind, value, name = "i1", "bool", "%p", rng.choice(["or", "and"])
    start = rng.choice([0, 3] if name in ("add", "xor") else [1, 2])
    start = int(name in ("and", "multiply", "minimum")) if kind == "bool" else start
    scalar, result = tensor([], element), tensor(shape[:axis] + shape[axis + 1 :], element)
    lines += [constant("start", start, scalar)]
    lines += [
        f"%r = stablehlo.reduce({value} init: %start) applies stablehlo.{name} across dimensions ="
        f" [{axis}] : ({tensor(shape, element)}, {scalar}) -> {result}"
    ]
    body = "\n".join([*lines, f"return %r : {result}"])
    return wb.parse(f"func.func @main(%x: {source}) -> {result} {{\n{body}\n}}")


def lanes(rng):
    """A `vector.multi_reduction` of any of the 13 kinds."""
    element = SCALARS[rng.choice([*FLOATS, *INTEGERS[:4], "i1"])]
    kind = rng.choice([name for name, kind in KINDS.items() if kind.op_name(element)])
    length = rng.choice(SHORT)
    source, dim = rng.choice([(f"2x{length}", 1), (f"{length}x2", 0)])
    source, result = f"vector<{source}x{element}>", f"vector<2x{element}>"
    return wb.parse(f"""func.func @main(%x: {source}, %acc: {result}) -> {result} {{
      %r = vector.multi_reduction <{kind}>, %x, %acc [{dim}] : {source} to {result}
      return %r : {result} }}""")


def program(rng):
    def anything(rng):
        recipe = rng.choice(list(dict.fromkeys(RECIPES.values())))
        name = rng.choice([name for name in RECIPES if RECIPES[name] is recipe])
        return generate(rng, name, Hints(), rng.random())

    return rng.choice([reduction] * 5 + [lanes] + [anything] * 4)(rng)


@wb.pattern(Operation)
def touch(op, rewriter):
    """A harmless rewrite, so that a mistake has some to hide among before any pass has run."""
    if op.results and not op.is_constant and not op.regions:
        rewriter.set_attribute(op, "seen", True)


@dataclass
class Mutant:
    mutation: str
    lowering: Lowering
    index: int  # Of the rewrite that is broken, in the last stage.
    unbroken: wb.Module  # What that rewrite should have left.

    @property
    def rewrite(self):
        return self.lowering.stages[-1].rewrites[self.index]


def sabotaged(step, index, sabotage, built_in):
    """The pass, in which rewrite `index` also calls `sabotage`."""

    def wrapped(rule):
        @functools.wraps(rule.function)
        def function(op, rewriter):
            rule(op, rewriter)
            if rewriter.changed and next(count) == index:
                sabotage(rewriter)

        function.__module__ = "workbench.passes.mutant" if built_in else __name__
        return Pattern(function, rule.roots)

    count = iter(range(10**9))
    phases = [replace(p, patterns=list(map(wrapped, p.patterns))) for p in step.phases]
    return Pass(step.name, lambda: phases, step.doc)


def mutant(seed, built_in=False):
    """It tries programs and stages until the seed's mutation applies."""
    rng, mutation = random.Random(seed), MUTATIONS[seed % len(MUTATIONS)]
    while True:
        steps = [
            Pass("touch", lambda: [once(touch)], ""),
            *wb.pipeline(rng.choice(["default", "fast"])),
        ]
        steps = steps[:1] if rng.random() < 0.15 else steps[1:]
        clean = wb.lower(program(rng), steps)
        stages = [
            number
            for number, stage in enumerate(clean.stages)
            if stage.rewrites and any(any(mutation(op)) for op in stage.module.walk())
        ]
        if stages and (found := _mutant(clean, rng.choice(stages), mutation, rng, built_in)):
            return found


def _mutant(clean, number, mutation, rng, built_in):
    stage, edits = clean.stages[number], []
    own = [r for r in stage.rewrites if r.pattern not in ("fold", "erase_dead_op")]

    def sabotage(rewriter):
        """If it can, it breaks an op that this rewrite has made."""
        for ops in (filter(rewriter.holds, list(rewriter.touched)), rewriter.module.walk()):
            if choices := [edit for op in ops if op.parent for edit in mutation(op)]:
                edits.append(rewriter.edits)
                with np.errstate(all="ignore"):
                    return rng.choice(choices)(rewriter, rng)

    if not own:
        return None
    index = rng.randrange(len(own))
    try:
        step = sabotaged(clean.passes[number - 1], index, sabotage, built_in)
        last = wb.lower(stage.start, step).stages[-1]
        (broken,) = (r for r in last.rewrites if edits and r.edits is edits[0])
        broken.after.verify()
    except Exception:  # The mutation did not apply, or the pass or the verifier has stopped at it.
        return None
    lowering = Lowering([clean.stages[0], last], [step])  # The stages between are not in question.
    try:
        if Checker(lowering, (), compiled=False).breaks_a_promise:
            return None
    except wb.Error:  # The generated program has no valid inputs.
        return None
    return Mutant(mutation.__name__, lowering, broken.index, own[index].after)


def outcome_of(mutant):
    """One of `blamed`, `misplaced`, `missed`, `undecided`, `same` and `false alarm`."""
    report, broken = wb.check(mutant.lowering, compiled=False), mutant.rewrite
    if report.culprit and report.culprit.rewrite is broken:
        shows = differ_on(mutant.unbroken, broken.after, report.counterexample.inputs, ulps=0)
        differs = shows or find_difference(mutant.unbroken, broken.after, ulps=0) is not None
        return "blamed" if differs else "false alarm"
    if report.culprit:
        return "misplaced"
    if find_difference(mutant.unbroken, broken.after) is None:
        return "same"
    return "undecided" if report.stages[-1].undecided else "missed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000, help="of mutants that truly differ")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--built-in", action="store_true")
    parser.add_argument(
        "--fewer-long", action="store_true", help="one reduction in five, not three"
    )
    arguments = parser.parse_args()
    LENGTHS.extend(SHORT * arguments.fewer_long)
    gc.set_threshold(100_000)  # The IR is many small objects, which Python would keep looking over.
    shrinking.MAX_TRIES = 0  # Making a counterexample small comes after the blame, and is slow.
    tally, seed = {mutation.__name__: Counter() for mutation in MUTATIONS}, arguments.seed
    total = Counter()
    while total.total() - total["same"] < arguments.count:
        found = mutant(seed, arguments.built_in)
        outcome = outcome_of(found)
        if outcome not in ("blamed", "same"):
            where = found.lowering.stages[-1].name
            print(f"seed {seed}: {found.mutation} in {where}: {outcome}", flush=True)
        tally[found.mutation][outcome] += 1
        total[outcome] += 1
        seed += 1
    for name, counts in {**tally, "all": total}.items():
        differing = counts.total() - counts["same"]
        blamed = counts.pop("blamed", 0)
        share = f"{blamed:4} of {differing:4} blamed, {blamed / max(1, differing):7.2%}"
        print(f"{name:30} {share}; {dict(counts)}")
    print(f"{time.process_time():.0f} s of processor time")


if __name__ == "__main__":
    main()

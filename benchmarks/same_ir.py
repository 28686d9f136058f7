"""Did a change to the passes change what they make? Record before it, and compare after it.

    python -m benchmarks.same_ir record FILE [--share 0.25] [--generated 10]
    python -m benchmarks.same_ir compare FILE [--only TEXT] [--show]

The programs are the examples, a share of StableHLO's corpus, and so many generated ones for each
op. Two results count as the same if they differ only in the order of independent ops, or in names.
"""

import argparse
import difflib
import os
import pickle
import random
import time
from collections import Counter
from pathlib import Path

import workbench as wb
from benchmarks import corpus
from workbench.fuzz.programs import RECIPES, Hints, generate
from workbench.ir import MemRefType, fingerprint

PIPELINES = ("default", "fast", "plain")


def programs(share, generated):
    for name in wb.examples.names():
        yield f"example {name}", str(wb.examples.load(name))
    for folder in corpus.FOLDERS:
        cases = corpus.cases(Path(os.environ["WORKBENCH_CORPUS"]), folder)
        for case in random.Random(0).sample(cases, round(share * len(cases))):
            yield case.name, case.text
    for name in RECIPES:
        for seed in range(generated):
            rng = random.Random(f"{name} {seed}")
            yield f"generated {name} {seed}", str(generate(rng, name, Hints(), rng.random()))


def lowered(text, pipeline):
    """The final text, or the cause of a refusal; and the processor time that lowering took."""
    try:
        module = wb.parse(text)
        start = time.process_time()
        final = wb.lower(module, pipeline).final
    except wb.Error as error:
        return f"// {error.cause}", 0
    seconds = time.process_time() - start
    return str(final), seconds


def shape_of(op, known, place=()):
    """A number for an op that follows from what it computes, and not from where it stands.

    An op on a buffer also counts the effects before it, since it may not be moved past those.
    """
    blocks = []
    for block in (block for region in op.regions for block in region.blocks):
        depth, effects, inside = len(list(op.ancestors())), 0, Counter()
        known.update({x: hash((depth, x.position, x.type)) for x in block.arguments})
        for inner in block.ops:
            in_memory = any(isinstance(x.type, MemRefType) for x in inner.operands)
            is_ordered = inner.has_effects or inner.regions or (in_memory and "load" in inner.name)
            inside[shape_of(inner, known, effects if is_ordered else None)] += 1
            effects += inner.has_effects
        blocks.append(frozenset(inside.items()))
    operands = tuple(known[x] for x in op.operands)
    number = hash((op.name, operands, fingerprint(op.attributes), *op.result_types, place, *blocks))
    known.update({x: hash((number, x.position)) for x in op.results})
    return number


def outcome_of(old, new):
    if old == new:
        return "the same text"
    if not any(text.startswith("//") for text in (old, new)):
        before, after = (shape_of(wb.parse(text), {}) for text in (old, new))
        if before == after:
            return "reordered"
    return "different"


def compare(record, only, show):
    tally, seconds = Counter(), Counter()
    for (name, pipeline), (text, old, old_seconds) in record.items():
        if only not in name:
            continue
        new, new_seconds = lowered(text, pipeline)
        tally[outcome := outcome_of(old, new)] += 1
        seconds.update(then=old_seconds, now=new_seconds)
        if outcome == "different":
            ops = [Counter(op.name for op in wb.parse(each).walk()) for each in (old, new)]
            print(f"{name}, {pipeline}: -{dict(ops[0] - ops[1])} +{dict(ops[1] - ops[0])}")
        if show:
            print(*difflib.unified_diff(old.splitlines(), new.splitlines()), sep="\n")
    print(dict(tally))
    print(
        f"Lowering took {seconds['then']:.0f} s of processor time, and {seconds['now']:.0f} s now"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--share", type=float, default=0.25, help="of the corpus")
    parser.add_argument("--generated", type=int, default=10)
    parser.add_argument("--only", default="", help="a part of the programs' names")
    parser.add_argument("--show", action="store_true", help="print each difference")
    arguments = parser.parse_args()
    if arguments.action == "compare":
        return compare(pickle.loads(arguments.file.read_bytes()), arguments.only, arguments.show)
    record = {
        (name, pipeline): (text, *lowered(text, pipeline))
        for name, text in programs(arguments.share, arguments.generated)
        for pipeline in PIPELINES
    }
    arguments.file.write_bytes(pickle.dumps(record))


if __name__ == "__main__":
    main()

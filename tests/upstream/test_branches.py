"""Raising branches between blocks to `scf`."""

import random

import numpy as np
import pytest

import workbench as wb
from tests.stages import op_names


def random_blocks(rng):
    """Any graph of blocks. Each uses values of blocks that dominate it, and a count ends loops."""
    count = rng.randint(2, 9)
    edges = [
        [rng.randrange(1, count) for _ in range(rng.choice([1, 2, 2, 3]))] for _ in range(count)
    ]
    for block, targets in enumerate(edges[:-1]):
        targets[0] = block + 1
    edges[-1] = []
    above = [{0}, *(set(range(count)) for _ in edges[1:])]
    for _ in edges:
        for block in range(1, count):
            sources = [above[n] for n, targets in enumerate(edges) if block in targets]
            above[block] = set.intersection(*sources) | {block}
    texts = []
    for n, targets in enumerate(edges):
        other = f"%y{rng.choice(sorted(above[n] - {n}))}" if n else "%x0"
        go = [f"^b{target}(%y{n}, %left{n} : i32, i32)" for target in targets]
        lines = [f"^b{n}(%x{n}: i32, %fuel{n}: i32):"] * bool(n) + [
            f"%k{n} = arith.constant {rng.randrange(3, 99, 2)} : i32",
            f"%m{n} = arith.muli %x{n}, %k{n} : i32",
            f"%y{n} = arith.xori %m{n}, {other} : i32",
            f"%left{n} = arith.shrui %fuel{n}, %one : i32",
            f"%low{n} = arith.andi %fuel{n}, %three : i32",
            f"%even{n} = arith.cmpi ule, %low{n}, %one : i32",
        ]
        ends = [
            f"return %y{n} : i32",
            f"cf.br {go[:1] and go[0]}",
            f"cf.cond_br %even{n}, {', '.join(go)}",
            f"cf.switch %low{n} : i32, [default: {', 2: '.join(go[:2])}, 3: {go[-1:] and go[-1]}]",
        ]
        texts.append("\n".join([*lines, ends[len(targets)]]))
    entry, *others = texts
    rng.shuffle(others)
    constants = "%one = arith.constant 1 : i32\n%three = arith.constant 3 : i32"
    body = "\n".join([constants, entry, *others])
    return f"func.func @main(%x0: i32, %fuel0: i32) -> i32 {{\n{body}\n}}"


def test_random_graphs_keep_their_values():
    rng, outcomes = random.Random(0), []
    for _ in range(150):
        module = wb.parse(random_blocks(rng))
        assert str(wb.parse(str(module))) == str(module)
        stage = wb.lower(module, "lift-cf-to-scf").stages[-1]
        outcomes.append(not any(name.startswith("cf.") for name in op_names(stage.module)))
        assert outcomes[-1] or "entered at several blocks" in stage.declined[0].reason
        for _ in range(4):
            inputs = np.int32(rng.randrange(1000)), np.int32(rng.getrandbits(12))
            assert wb.interpret(stage.module, *inputs) == wb.interpret(module, *inputs), module
    assert 80 < sum(outcomes) < 150


IRREDUCIBLE = """func.func @main(%p: i1) {
  cf.cond_br %p, ^a, ^b
^a:
  cf.cond_br %p, ^end, ^b
^b:
  cf.cond_br %p, ^a, ^end
^end:
  return
}"""


def test_a_loop_with_two_entrances_is_interpreted_but_not_compiled():
    module = wb.parse(IRREDUCIBLE)
    assert wb.interpret(module, True) == ()
    with pytest.raises(wb.Error, match=r"cf\.cond_br cannot be compiled: one of its loops can be"):
        wb.compile(module)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("cf.br ^nowhere", r"goes to \^nowhere, which is no later block"),
        ("cf.br ^a\n^a(%x: i1): return", r"passes \(\) to a block that takes \(i1\)"),
        ("cf.br ^a\n^a: return\n^a: return", r"already a block \^a"),
        (
            'cf.cond_br %p, ^a, ^b\n^a: %x = arith.xori %p, %p : i1\ncf.br ^b\n^b: cf.assert %x, ""\nreturn',
            "uses %x where it is not defined",
        ),
        ("scf.if %p { cf.br ^a\n^a: scf.yield }\nreturn", "put them in scf.execute_region"),
    ],
)
def test_bad_branches_are_refused(body, cause):
    with pytest.raises(wb.Error, match=cause):
        wb.parse(f"func.func @main(%p: i1) {{\n{body}\n}}")

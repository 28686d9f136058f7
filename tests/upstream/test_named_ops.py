"""Each named `linalg` op means the `linalg.generic` that upstream makes of it."""

import numpy as np
import pytest

import workbench as wb
from tests import tools
from tests.stages import assert_every_stage, assert_same, op_names, ops, random_array
from workbench.dialects.extras.contractions import Indexed
from workbench.dialects.extras.linalg import FORMULAS, Pointwise
from workbench.ir import REGISTRY
from workbench.syntax.printer import print_op


def function(name, head, shapes, elements, tail="-> RESULT", kind="tensor"):
    """The last operand is the output. A shape of None is a scalar."""
    types = [
        element if shape is None else f"{kind}<{''.join(f'{n}x' for n in shape)}{element}>"
        for shape, element in zip(shapes, elements, strict=True)
    ]
    names, out = [f"%a{n}" for n in range(len(types))], types[-1]
    arguments = ", ".join(f"{x}: {type}" for x, type in zip(names, types, strict=True))
    op = f"linalg.{head} ins({', '.join(names[:-1])} : {', '.join(types[:-1])}) outs({names[-1]} : {out})"
    if kind == "memref":
        body = f"{op} {tail.replace('-> RESULT', '')}\nreturn {names[-1]} : {out}"
    else:
        body = f"%r = {op} {tail.replace('RESULT', out)}\nreturn %r : {out}"
    return f"func.func @{name}({arguments}) -> {out} {{\n{body}\n}}"


def indexed(kind, narrow, wide, storage):
    loops, operands = kind.row.split(": ")
    sizes = {letter: 2 + n % 2 for n, letter in enumerate(loops)}
    windows = sum(map(str.isupper, loops))
    steps = f"dense<{[2, 1, 3][:windows]}> : tensor<{windows}xi64>"
    other = f"dense<{[1, 3, 2][:windows]}> : tensor<{windows}xi64>"
    attributes = f"{{strides = {steps}, dilations = {other}}}" * (
        "strides" in kind.attribute_fields
    )
    first, *others = operands.split(", ")
    shapes = [[12 if x.upper() in loops else sizes[x] for x in first]]
    shapes += [[sizes[x] for x in letters] if letters else None for letters in others[:-1]]
    shapes.append([sizes[x] for x in others[-1]])
    elements = [narrow, narrow, *[wide] * (len(shapes) - 2)]
    name = kind.name.removeprefix("linalg.")
    return function(f"{name}_{wide}", f"{name} {attributes}", shapes, elements, kind=storage)


def table(storage):
    kinds = [kind for kind in REGISTRY.values() if issubclass(kind, Indexed)]
    texts = [indexed(kind, "i8", "i32", storage) for kind in kinds]
    is_for_integers = lambda name: "unsigned" in name or "quantized" in name or name.endswith("_q")  # noqa: E731
    texts += [
        indexed(kind, "f16", "f32", storage) for kind in kinds if not is_for_integers(kind.name)
    ]
    for name, (arity, _) in FORMULAS.items():
        element = "i32" if "unsigned" in name else "f32"
        elements, shapes = (
            ["i1"] * (arity == 3) + [element] * min(3, arity + 1),
            [[2, 3]] * (arity + 1),
        )
        heads = [f"elementwise kind=#linalg.elementwise_kind<{name}>"]
        heads += [
            k.name[7:]
            for k in REGISTRY.values()
            if vars(k).get("function") == name and issubclass(k, Pointwise)
        ]
        texts += [
            function(f"{name}_{n}", head, shapes, elements, kind=storage)
            for n, head in enumerate(heads)
        ]
    maps = "indexing_maps = [affine_map<(i, j, k) -> (k, i)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]"
    sums = "(%x: f32, %y: f32) { %z = arith.maximumf %y, %x : f32\n linalg.yield %z : f32 }"
    for name, *row in [
        ("copy", "copy {cast = #linalg.type_fn<cast_unsigned>}", [[3], [3]], ["i8", "f32"]),
        ("matmul", f"matmul {maps}", [[4, 2], [4, 3], [2, 3]], ["i8", "i8", "i32"]),
        ("contract", f"contract {maps}", [[4, 2], [4, 3], [2, 3]], ["f32"] * 3),
        ("map", "map { arith.subf }", [[2, 3]] * 3, ["f32"] * 3, ""),
        ("long_map", "map", [[2, 3]] * 2, ["f32"] * 2, sums),
        ("reduce", "reduce { arith.subf }", [[2, 3, 4], [3]], ["f32"] * 2, "dimensions = [0, 2]"),
        ("long_reduce", "reduce", [[2, 3], [2]], ["f32"] * 2, f"dimensions = [1] {sums}"),
        ("transpose", "transpose", [[2, 3, 4], [3, 4, 2]], ["f32"] * 2, "permutation = [1, 2, 0]"),
        ("broadcast", "broadcast", [[3], [2, 3, 4]], ["f32"] * 2, "dimensions = [0, 2]"),
    ]:
        texts.append(function(name, *row, kind=storage))
    return "\n".join(texts)


def inputs_of(function):
    types = function.function_type.inputs
    return [random_array(type.shape, type.dtype, seed) for seed, type in enumerate(types)]


def assert_all_agree(module, other):
    for name, function in module.symbols.items():
        results = [wb.interpret(each, *inputs_of(function), entry=name) for each in (other, module)]
        assert_same(*results, where=name)


@pytest.mark.parametrize("storage", ["tensor", "memref"])
def test_maps_loops_and_values_are_those_of_upstream(storage):
    text = table(storage)
    module = wb.parse(text)
    theirs = wb.parse(tools.mlir_opt(text, "--linalg-generalize-named-ops"))
    ours = wb.lower(module, "linalg-generalize-named-ops").final
    for name in module.symbols.keys() - {"map", "long_map"}:  # Upstream leaves `map` as it is.
        (mine,), (other,) = (ops(each.symbols[name], "linalg.generic") for each in (ours, theirs))
        assert (mine.maps, mine.loop_kinds()) == (other.maps, other.loop_kinds()), name
    assert_all_agree(module, theirs)


@pytest.mark.slow
def test_upstream_reads_both_forms_and_we_read_its():
    module = wb.parse(table("tensor"))
    for text in str(module), print_op(module, generic=True):
        for flags in [], ["--mlir-print-op-generic"]:
            assert_all_agree(module, wb.parse(tools.mlir_opt(text, *flags)))


@pytest.mark.slow
@pytest.mark.parametrize("storage", ["tensor", "memref"])
def test_they_are_lowered_rightly(storage):
    module = wb.parse(table(storage))
    final = wb.lower(module).stage("vectorize").module
    for name, function in module.symbols.items():
        if "3d" not in name and "ndhwc" not in name:
            results = [
                wb.interpret(each, *inputs_of(function), entry=name) for each in (final, module)
            ]
            assert_same(*results, tolerance=1e-6, where=name)


@pytest.mark.parametrize("storage", ["tensor", "memref"])
def test_softmax(storage):
    text = function("main", "softmax dimension(0)", [[5, 3]] * 2, ["f32"] * 2, kind=storage)
    x = 30 * random_array([5, 3], np.float32)
    weights = np.exp(x - x.max(0))
    inputs = [x, np.zeros_like(x)]
    assert_every_stage(text, inputs, weights / weights.sum(0), tolerance=1e-6, compiled=False)


@pytest.mark.parametrize("kinds", ['"reduction", "reduction"', '"parallel", "reduction"'])
def test_an_output_may_have_a_constant_index(kinds):
    maps = "affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (1, 0)>"
    head = f"generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}"
    body = (
        "{ ^bb0(%x: f32, %y: f32): %z = arith.addf %x, %y : f32\n linalg.yield %z : f32 } -> RESULT"
    )
    x, start = random_array([1, 40], np.float32), np.float32([[1], [2]])
    text = function("main", head, [[1, 40], [2, 1]], ["f32"] * 2, body)
    lowering = assert_every_stage(
        text, [x, start], start + np.float32([[0], [x.sum()]]), compiled=False
    )
    assert "vector.reduction" in op_names(lowering.final)

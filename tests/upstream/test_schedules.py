"""Schedules: the same loops as upstream makes, the same values as before, and clear refusals."""

import contextlib
import random

import numpy as np
import pytest

import workbench as wb
from tests import tools
from tests.stages import assert_same, op_names, ops, random_array
from workbench.analysis import known
from workbench.dialects.loop_nests import LoopNest


def layer(m=10, k=16, n=12):
    """relu(a @ b + bias)."""
    a, b, c, row = (f"tensor<{shape}xf32>" for shape in (f"{m}x{k}", f"{k}x{n}", f"{m}x{n}", n))
    rows = "%rows" * (m == "?")
    return f"""func.func @main(%a: {a}, %b: {b}, %bias: {row}) -> {c} {{
      %zero = arith.constant 0.0 : f32
      %c0 = arith.constant 0 : index
      %rows = tensor.dim %a, %c0 : {a}
      %empty = tensor.empty({rows}) : {c}
      %zeros = linalg.fill ins(%zero : f32) outs(%empty : {c}) -> {c}
      %product = linalg.matmul ins(%a, %b : {a}, {b}) outs(%zeros : {c}) -> {c}
      %y = linalg.generic {{iterator_types = ["parallel", "parallel"], indexing_maps = [
          affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>]}}
          ins(%product, %bias : {c}, {row}) outs(%empty : {c}) {{
        ^bb0(%p: f32, %q: f32, %out: f32):
          %sum = arith.addf %p, %q : f32
          %relu = arith.maximumf %sum, %zero : f32
          linalg.yield %relu : f32
      }} -> {c}
      return %y : {c}
    }}"""


def reduction(combiner="arith.addf", shape="6x24", dimensions="1", rest="6x"):
    x, y = f"tensor<{shape}xf32>", f"tensor<{rest}f32>"
    return f"""func.func @main(%x: {x}, %start: {y}) -> {y} {{
      %y = linalg.reduce {{ {combiner} }} ins(%x : {x}) outs(%start : {y}) dimensions = [{dimensions}]
      return %y : {y}
    }}"""


CONV = """func.func @main(%x: tensor<1x13x11x2xf32>, %w: tensor<3x3x2x4xf32>, %y: tensor<1x6x5x4xf32>) -> tensor<1x6x5x4xf32> {
  %r = linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>} ins(%x, %w : tensor<1x13x11x2xf32>, tensor<3x3x2x4xf32>)
    outs(%y : tensor<1x6x5x4xf32>) -> tensor<1x6x5x4xf32>
  return %r : tensor<1x6x5x4xf32>
}"""
BUFFERS = """func.func @main(%a: memref<10x16xf32>, %b: memref<16x12xf32>, %c: memref<10x12xf32>) -> memref<10x12xf32> {
  linalg.matmul ins(%a, %b : memref<10x16xf32>, memref<16x12xf32>) outs(%c : memref<10x12xf32>)
  return %c : memref<10x12xf32>
}"""
PROGRAMS = {
    "layer": layer(),
    "any": layer("?"),
    "sum": reduction(),
    "conv": CONV,
    "buffers": BUFFERS,
}
PROGRAMS |= {
    "max": reduction("arith.maximumf", "4x6x10", "0, 2"),
    "minus": reduction("arith.subf", "4x6x10", "0, 2"),
}

# Python, with a schedule `s` and handles to the main op, `fill` and `relu`.
SCRIPTS = [
    ("layer", "s.tile_using_for(op, [4])"),
    ("layer", "s.tile_using_for(op, [5, 4, 8])"),
    ("layer", "s.tile_using_for(op, [0, 20, 1])"),
    ("layer", "s.tile_using_for(op, [4, 5, 3], interchange=[2, 0, 1])"),
    ("layer", "s.tile_using_for(s.tile_using_for(op, [5, 6])[0], [2, 3, 4])"),
    ("layer", "s.tile_using_forall(op, [4, 12])"),
    ("layer", "s.tile_using_forall(op, num_threads=[4, 2])"),
    ("layer", "s.tile_using_forall(op, num_threads=[7])"),
    ("layer", "s.tile_using_for(s.tile_using_forall(op, [0, 4])[0], [2, 0, 1])"),
    ("layer", "loop = s.tile_using_forall(relu, [5, 4])[1]; s.fuse_into_containing_op(op, loop)"),
    (
        "layer",
        "loop = s.tile_using_forall(relu, [4, 5])[1]; s.fuse_into_containing_op(op, loop); s.fuse_into_containing_op(fill, loop)",
    ),
    (
        "layer",
        "loop = s.tile_using_for(relu, [2, 6])[2]; s.tile_using_for(s.fuse_into_containing_op(op, loop), [0, 0, 4])",
    ),
    ("layer", "s.fuse_into_containing_op(fill, s.tile_using_forall(op, [5, 3])[1])"),
    (
        "layer",
        "outer = s.tile_using_forall(relu, [0, 6]); inner = s.tile_using_forall(outer[0], [2]); s.fuse_into_containing_op(s.fuse_into_containing_op(op, outer[1]), inner[1])",
    ),
    ("layer", "s.generalize(op); s.generalize(fill)"),
    ("layer", "s.tile_using_for(s.interchange(s.generalize(op), [2, 0, 1]), [4, 5])"),
    ("layer", "s.split_reduction(op, 4, axis=1)"),
    ("layer", "s.tile_using_forall(s.split_reduction(op, 2)[1], [1])"),
    ("layer", "s.split_reduction(op, 8, axis=2, inner_parallel=True)"),
    ("layer", "s.tile_reduction_using_for(op, [0, 0, 5])"),
    ("layer", "s.pad(op, [0, 2], multiples=[4, 5])"),
    ("layer", "s.vectorize(s.pad(s.tile_using_for(op, [4, 5, 6])[0], [0, 1, 2], nofold=[1]))"),
    ("layer", "s.vectorize(s.tile_using_for(op, [4, 8, 1])[0]); s.vectorize(relu)"),
    (
        "layer",
        "tile, i, j, k = s.tile_using_for(op, [5, 4, 1]); s.vectorize(tile); s.hoist(k); s.apply_pass('math-uplift-to-fma')",
    ),
    ("layer", "s.unroll(s.tile_using_for(op, [1, 4])[1], 4)"),
    ("layer", "s.unroll(s.tile_using_for(op, [5, 4])[2], 3)"),
    ("layer", "s.unroll(s.tile_using_for(op, [2])[1], 2)"),
    ("layer", "s.unroll(s.tile_using_for(op, [4])[1], 8)"),
    ("layer", "s.peel(s.tile_using_for(op, [4, 4])[1])"),
    ("layer", "s.peel(s.tile_using_for(op, [2, 5])[1], front=True)"),
    (
        "layer",
        "main, rest = s.peel(s.tile_using_for(op, [0, 8])[1]); s.vectorize(s.tile_using_for(s.match('linalg.matmul', within=main), [2, 0, 1])[0])",
    ),
    (
        "layer",
        "s.tile_using_for(op, [5, 4]); s.bufferize(); s.tile_using_for(s.match('linalg.generic'), [2])",
    ),
    ("any", "s.vectorize(s.tile_using_for(op, [4, 4, 2])[0])"),
    ("any", "s.tile_using_forall(op, num_threads=[3])"),
    ("any", "s.unroll(s.tile_using_for(op, [2])[1], 2)"),
    ("any", "s.peel(s.tile_using_for(op, [4])[1])"),
    (
        "any",
        "loop = s.tile_using_forall(relu, [4])[1]; s.fuse_into_containing_op(op, loop); s.fuse_into_containing_op(fill, loop)",
    ),
    (
        "sum",
        "s.vectorize(op); s.apply_patterns('vector.lower_multi_reduction', lowering_strategy='innerreduction')",
    ),
    (
        "sum",
        "s.vectorize(s.tile_using_for(op, [4, 16])[0]); s.apply_patterns('vector.lower_multi_reduction', 'canonicalization')",
    ),
    ("sum", "s.vectorize(op, [8, 32])"),
    ("sum", "s.vectorize(s.tile_reduction_using_for(op, [0, 8])[1])"),
    ("max", "s.tile_reduction_using_for(op, [2, 0, 4])"),
    ("max", "s.pad(op, [2], multiples=[8], values=[-np.inf])"),
    ("minus", "s.tile_using_for(op, [1, 4, 3])"),
    ("conv", "s.tile_using_for(op, [0, 4, 2, 0, 1, 1])"),
    ("conv", "s.tile_using_forall(op, [0, 2, 0, 2])"),
    ("buffers", "s.peel(s.tile_using_for(op, [4, 6, 8])[1])"),
    ("buffers", "s.vectorize(s.tile_using_forall(op, [5, 4])[0])"),
]
each_script = pytest.mark.parametrize(
    ("program", "steps"), SCRIPTS, ids=map(str, range(len(SCRIPTS)))
)


def scheduled(program, steps):
    s = wb.schedule(wb.parse(PROGRAMS[program]))
    names = {"op": s.match("linalg.matmul", "linalg.reduce", "linalg.conv_2d_nhwc_hwcf")}
    if program in ("layer", "any"):
        names |= {"fill": s.match("linalg.fill"), "relu": s.match("linalg.generic")}
    exec(steps, names | {"s": s, "np": np})
    return s


def inputs_of(program):
    types = wb.parse(PROGRAMS[program]).symbols["main"].function_type.inputs
    return [
        random_array([7 if n < 0 else n for n in x.shape], x.dtype, seed)
        for seed, x in enumerate(types)
    ]


def assert_same_values(program, run, where=""):
    """The inputs are small multiples of 0.5, so every order of a sum gives the same number."""
    expected = wb.interpret(wb.parse(PROGRAMS[program]), *inputs_of(program))
    assert_same(run(*inputs_of(program)) + 0, expected + 0, where=where)


def structure(block):
    """Each loop with its bounds and its body, each loop nest with its kinds, and each vector's store."""
    found = []
    for op in block.ops:
        if op.name in ("scf.for", "scf.forall"):
            bounds = (
                op.operands[:3] if op.name == "scf.for" else [*op.lowers, *op.uppers, *op.steps]
            )
            numbers = [n if isinstance(n := known(bound), int) else "?" for bound in bounds]
            found.append((op.name, numbers, structure(op.body)))
        elif isinstance(op, LoopNest):
            found.append((op.name, *op.loop_kinds()))
        elif op.name == "tensor.pad":
            found.append((op.name, op.type.shape))
        elif any(inner.name == "vector.transfer_write" for inner in op.walk()):
            found.append("a vector")
    return found


@each_script
def test_upstream_makes_the_same_loops_of_the_script(program, steps):
    s = scheduled(program, steps)
    text = f"{PROGRAMS[program]}\n{s.script}"
    assert str(wb.lower(wb.parse(text), "transform-interpreter").final).count("\n") == str(
        s.module
    ).count("\n")
    theirs = wb.parse(tools.mlir_opt(text, "--transform-interpreter"))
    theirs = wb.lower(
        theirs, "lower-affine"
    ).final  # This also folds constants, and erases dead ops.
    assert structure(s.module.symbols["main"].body) == structure(theirs.symbols["main"].body)
    assert_same_values(program, lambda *xs: wb.interpret(theirs, *xs))


@each_script
def test_each_step_is_a_rewrite_that_keeps_the_values(program, steps):
    s = scheduled(program, steps)
    for rewrite in s.lower().stages[1].rewrites:
        rewrite.after.verify()
        assert str(wb.parse(str(rewrite.after))) == str(rewrite.after)
        assert_same_values(program, lambda *xs, m=rewrite.after: wb.interpret(m, *xs), rewrite)
    assert_same_values(program, lambda *xs: wb.interpret(s.lower("plain").final, *xs))


@pytest.mark.slow
@each_script
def test_the_kernels_give_them_too(program, steps):
    assert_same_values(program, wb.compile(scheduled(program, steps).module))


def random_step(s, rng):
    """One call, which may well be refused."""
    nests = [op for op in s.module.walk() if isinstance(op, LoopNest)]
    loops = [op for op in s.module.walk() if op.name in ("scf.for", "scf.forall")]

    def handle(candidates):
        op = rng.choice(candidates)
        handles = s.split_handle(s.match(op.name))
        number = rng.randrange(len(handles))
        return handles[number], ops(s.module, op.name)[number]

    kind = rng.randrange(9 + 5 * bool(loops))
    if kind >= 9 or not nests:
        loop = handle(loops)[0] if loops else None
        return rng.choice([
            lambda: s.unroll(loop, rng.randint(1, 3)),
            lambda: s.peel(loop, front=rng.random() < 0.3),
            lambda: s.hoist(loop),
            *[lambda: s.fuse_into_containing_op(handle(nests)[0], loop)] * 3 * bool(nests),
            lambda: s.apply_patterns("vector.lower_multi_reduction"),
        ])()  # fmt: skip
    op, payload = handle(nests)
    count = len(payload.loop_kinds())
    sizes = [rng.choice([0, 0, 1, 2, 3, 4, 5, 8]) for _ in range(count)]

    def only(kind):
        return [n * (each == kind) for n, each in zip(sizes, payload.loop_kinds(), strict=True)]

    padded = rng.sample(range(count), rng.randint(0, count))
    return [
        lambda: s.tile_using_for(op, sizes, rng.sample(range(count), count)),
        lambda: s.tile_using_for(op, sizes),
        lambda: s.tile_using_forall(op, **{rng.choice(["sizes", "num_threads"]): only("parallel")}),
        lambda: s.interchange(s.generalize(op), rng.sample(range(count), count)),
        lambda: s.split_reduction(op, rng.choice([2, 4]), axis=rng.randrange(2), inner_parallel=rng.random() < 0.5),
        lambda: s.tile_reduction_using_for(op, only("reduction")),
        lambda: s.pad(op, padded, multiples=[rng.randint(1, 4) for _ in padded], nofold=[rng.randrange(2)]),
        lambda: s.vectorize(op),
        lambda: s.bufferize() if rng.random() < 0.3 else None,
    ][kind]()  # fmt: skip


def try_random_schedules(seeds):
    applied = 0
    for seed in seeds:
        rng = random.Random(seed)
        program = rng.choice([*PROGRAMS, "layer", "any"])
        s = wb.schedule(wb.parse(PROGRAMS[program]))
        for _ in range(6):
            with refusals():
                random_step(s, rng)
                applied += 1
        for module in s.module, s.lower("plain").final if seed % 4 == 0 else s.module:
            assert_same_values(
                program, lambda *xs, m=module: wb.interpret(m, *xs), f"{seed}\n{s.script}"
            )
    assert applied > 2.5 * len(seeds)


@contextlib.contextmanager
def refusals():
    try:
        yield
    except wb.Error as problem:
        assert (
            "is refused" in problem.cause
            or "expected a handle" in problem.cause
            or "either" in problem.cause
        ), problem


def test_random_schedules_keep_the_values():
    try_random_schedules(range(20))


@pytest.mark.slow
def test_more_random_schedules_keep_the_values():
    try_random_schedules(range(20, 150))


@pytest.mark.parametrize(
    ("program", "steps", "cause"),
    [
        (
            "layer",
            "s.tile_using_for(op, [2]); s.vectorize(op)",
            r"is stale: transform\.structured\.tile_using_for on line 1 has consumed",
        ),
        (
            "layer",
            "tile, loop = s.tile_using_for(op, [2]); s.unroll(loop, 2); s.vectorize(tile)",
            r"stale: transform\.loop\.unroll",
        ),
        (
            "layer",
            "s.tile_using_forall(op, [0, 0, 4])",
            "loop d2 of linalg.matmul would all update the same",
        ),
        ("layer", "s.tile_using_for(op, [1, 1, 1, 1])", "has 3 loops"),
        (
            "layer",
            "s.interchange(op, [1, 0, 2])",
            "which `generalize` makes, but %. stands for a linalg.matmul",
        ),
        ("layer", "s.split_reduction(op, 5)", "16 elements cannot be split into 5 parts"),
        (
            "layer",
            "s.fuse_into_containing_op(fill, s.tile_using_for(op, [0, 0, 4])[1])",
            "more than once",
        ),
        (
            "layer",
            "s.fuse_into_containing_op(relu, s.tile_using_for(op, [2])[1])",
            "does not use the result",
        ),
        ("layer", "s.peel(s.tile_using_for(op, [5])[1])", "no tile is short"),
        ("layer", "s.vectorize(op, [4, 12, 16])", "do not hold the 10x12x16 iterations"),
        ("layer", "s.match('linalg.matmull')", "did you mean `linalg.matmul`"),
        ("layer", "s.unroll('scf.for', 2)", "expected a handle"),
        ("any", "s.vectorize(op)", "loop d0 has no bound; tile it"),
        ("max", "s.pad(op, [2], multiples=[8])", "would change the totals"),
        ("minus", "s.tile_using_for(op, [2, 0, 5])", "would reorder the elements"),
        ("minus", "s.tile_reduction_using_for(op, [2])", "known to be commutative"),
    ],
)
def test_an_illegal_step_is_refused_with_its_reason(program, steps, cause):
    with pytest.raises(wb.Error, match=cause):
        scheduled(program, steps)


def test_a_refused_step_leaves_the_schedule_as_it_was():
    s = wb.schedule(wb.parse(layer()))
    op, script = s.match("linalg.matmul"), s.script
    with pytest.raises(wb.Error) as caught:
        s.peel(op)
    assert (s.script, caught.value.location.source_line.strip()) == (script, "s.peel(op)")
    assert len(s.tile_using_for(op, [2, 2])) == 3


def test_too_few_lanes_for_a_dynamic_size_fail_when_the_program_runs():
    s = scheduled("any", "s.vectorize(op, [4, 12, 16])")
    with pytest.raises(wb.Error, match="too few lanes: it has 7 iterations, not 4"):
        wb.interpret(s.module, *inputs_of("any"))


WRITTEN = """module attributes {transform.with_named_sequence} {
  transform.named_sequence @by_rows(%op: !H {transform.consumed}) -> !H {
    %tile, %loop = transform.structured.tile_using_for %op tile_sizes [2] : (!H) -> (!H, !H)
    transform.yield %tile : !H
  }
  transform.named_sequence @__transform_main(%root: !H {transform.readonly}) {
    %all = transform.structured.match interface{LinalgOp} in %root : (!H) -> !H
    %fill, %product, %relu = transform.split_handle %all : (!H) -> (!H, !H, !H)
    %same = transform.get_producer_of_operand %relu[0] : (!H) -> !H
    %function = transform.get_parent_op %same {op_name = "func.func"} : (!H) -> !transform.op<"func.func">
    %ends = transform.merge_handles %fill, %relu : !H
    transform.foreach %ends : !H {
    ^bb0(%one: !H):
      %tile = transform.include @by_rows failures(propagate) (%one) : (!H) -> !H
      transform.structured.vectorize %tile : !H
    }
    %tile, %threads = transform.structured.tile_using_forall %same num_threads [2] (mapping = [#gpu.block<x>]) : (!H) -> (!H, !H)
    %step, %k = transform.structured.tile_using_for %tile tile_sizes [0, 0, 4] : (!H) -> (!H, !H)
    transform.apply_licm to %k : !H
    transform.apply_patterns to %function {
      transform.apply_patterns.canonicalization
      transform.apply_patterns.vector.lower_transfer max_transfer_rank = 2
    } {apply_cse} : !transform.op<"func.func">
    transform.loop.unroll %k {factor = 2} : !H
    transform.yield
  }
}""".replace("!H", "!transform.any_op")


def test_a_script_as_people_write_it():
    text = f"{layer()}\n{WRITTEN}"
    theirs = wb.parse(tools.mlir_opt(text, "--transform-interpreter"))
    for form in (
        text,
        tools.mlir_opt(text),
        tools.mlir_opt(str(wb.parse(text))),
        f"{wb.parse(layer())}\n{WRITTEN}",
    ):
        ours = wb.lower(wb.parse(form), "transform-interpreter").final
        assert not any(name.startswith("transform.") for name in op_names(ours))
        assert structure(ours.symbols["main"].body) == structure(theirs.symbols["main"].body)
    assert_same_values("layer", lambda *xs: wb.interpret(ours, *xs))


def test_unknown_steps_are_all_named():
    text = WRITTEN.replace("apply_licm", "annotate").replace(
        "canonicalization", "gpu.gpu_rewrite_patterns"
    )
    with pytest.raises(
        wb.Error, match=r"transform\.annotate is not a step .* transform\.apply_patterns\.gpu"
    ):
        wb.lower(wb.parse(f"{layer()}\n{text}"), "transform-interpreter")


def test_a_step_that_changes_the_values_is_blamed():
    """Padding with 1 cannot be tried beforehand here, since the body uses an argument."""
    text = """func.func @main(%x: tensor<6xf32>, %y: tensor<f32>, %scale: f32) -> tensor<f32> {
      %r = linalg.reduce ins(%x : tensor<6xf32>) outs(%y : tensor<f32>) dimensions = [0] (%a: f32, %b: f32) {
        %term = arith.mulf %a, %scale : f32
        %sum = arith.addf %term, %b : f32
        linalg.yield %sum : f32
      }
      return %r : tensor<f32>
    }"""
    s = wb.schedule(wb.parse(text))
    s.vectorize(s.pad(s.tile_using_for(s.match("linalg.reduce"), [4])[0], [0], values=[1]))
    assert wb.check(s.lower(), compiled=False).culprit.pattern == "pad"

"""What a `?` keeps from the verifier fails at run time: at every stage, and in the same words."""

import random
import re

import numpy as np
import pytest

import workbench as wb
from tests.stages import assert_same, assert_upstream_accepts, op_names
from workbench.check.inputs import TIES, InputMaker
from workbench.dialects.func import entry_function
from workbench.fuzz.programs import RECIPES, Hints, generate
from workbench.ir import REGISTRY, Operation

ADD = """({ ^bb0(%p: <f32>, %q: <f32>):
  %r = stablehlo.add %p, %q : <f32>
  stablehlo.return %r : <f32> })"""
LESS = """({ ^bb0(%p: <f32>, %q: <f32>MORE):
  %r = stablehlo.compare LT, %p, %q : (<f32>, <f32>) -> <i1>
  stablehlo.return %r : <i1> })"""
PAIRS = """({ ^bb0(%p: <f32>, %q: <f32>, %r: <f32>, %s: <f32>):
  stablehlo.return %r, %s : <f32>, <f32> })"""
COPY = """{indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
  iterator_types = ["parallel"], operandSegmentSizes = array<i32: 1, 1>}"""
ROWS = """dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0],
  start_index_map = [0], index_vector_dim = 1>"""
BATCHED = """dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [1], operand_batching_dims = [0],
  start_indices_batching_dims = [0], start_index_map = [1], index_vector_dim = 1>"""
SCATTER = """scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1],
  inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>"""
CONV = "dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>"
DOT = """dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [1, 2],
  rhs_contracting_dimensions = [0, 1]>"""
SOLVE = """left_side = true, lower = true, unit_diagonal = true,
  transpose_a = #stablehlo<transpose NO_TRANSPOSE>"""
NORM = "{epsilon = 0.5 : f32, feature_index = 1}"
LOOPS = "scf.for", "iree_linalg_ext.in_parallel"
OPEN = -(2**63)  # In a list of sizes: the next operand.
BOX = f"""{{static_offsets = array<i64: 0>, static_sizes = array<i64: {OPEN}>, static_strides = array<i64: 1>,
  operandSegmentSizes = array<i32: 1, 1, 0, 1, 0>}}"""
FRAME = f"""({{ ^bb0(%i: index): %x = arith.constant 7.0 : f32
  tensor.yield %x : f32 }}) {{static_low = array<i64: 1>, static_high = array<i64: {OPEN}>,
  operandSegmentSizes = array<i32: 1, 0, 1>}}"""
BEST = """({ ^bb0(%p: f32, %q: f32):
  %r = arith.cmpf ogt, %p, %q : f32
  iree_linalg_ext.yield %r : i1 }) {dimension = 0, operandSegmentSizes = array<i32: 1, 2>}"""
V, M, T, F, N1, N2 = "<?xf32>", "<?x?xf32>", "<?x?x?xf32>", "<f32>", "<1xi64>", "<2xi64>"

# An op with its regions and attributes, its types, inputs that fit, and then inputs that do not.
# A tuple is the shape of an input; a list holds its elements; None stands for the one that fits.
CASES = [
    ("stablehlo.add", f"({V}, {V}) -> {V}", [(3,), (3,)], [None, (1,)], [(0,), None]),
    ("tensor.concat {dim = 0}", f"({M}, {M}) -> {M}", [(1, 3), (2, 3)], [None, (1, 2)]),
    ("tensor.reshape", f"({V}, {N2}) -> {M}", [(6,), [2, 3]], [None, [2, 2]], [None, [-2, -3]]),
    (f"tensor.pad {FRAME}", f"({V}, index) -> <6xf32>", [(3,), 2], [None, 1], [(6,), -1]),
    ("stablehlo.negate", f"({V}) -> <3xf32>", [(3,)], [(4,)]),
    ("stablehlo.clamp", f"({V}, {V}, {F}) -> {V}", [(3,), (3,), ()], [(1,), None, None]),
    ("arith.addf", f"({M}, {M}) -> {M}", [(2, 3), (2, 3)], [None, (1, 3)], [(0, 3), (0, 2)]),
    ("chlo.next_after", f"({V}, {V}) -> {V}", [(3,), (3,)], [None, (2,)]),
    ("chlo.constant_like {value = 1.0 : f32}", f"({V}) -> <3xf32>", [(3,)], [(2,)]),
    ("chlo.broadcast_add", f"({M}, {V}) -> {M}", [(2, 1), (3,)], [(2, 2), None], [(2, 0), None]),
    ("chlo.top_k {k = 2}", f"({V}) -> (<2xf32>, <2xi32>)", [(3,)], [(1,)]),
    ("stablehlo.concatenate {dimension = 0}", f"({M}, {M}) -> {M}", [(1, 3), (2, 3)], [None, (1, 2)], [(1, 2), None], [None, (0, 2)]),
    ("stablehlo.broadcast_in_dim {broadcast_dimensions = array<i64: 1>}", f"({V}) -> <2x3xf32>", [(1,)], [(4,)], [(2,)]),
    ("stablehlo.dynamic_broadcast_in_dim {broadcast_dimensions = array<i64: 1>}", f"(<4xf32>, {N2}) -> {M}", [(4,), [2, 4]], [None, [1, 3]], [None, [-1, 4]]),
    ("stablehlo.dynamic_broadcast_in_dim {broadcast_dimensions = array<i64>}", f"({F}, {N1}) -> <3xf32>", [(), [3]], [None, [2]]),
    ("stablehlo.dynamic_iota {iota_dimension = 0}", f"({N2}) -> <2x?xf32>", [[2, 3]], [[3, 3]], [[2, -1]]),
    ("stablehlo.reshape", f"({V}) -> <2x2xf32>", [(4,)], [(5,)]),
    ("stablehlo.dynamic_reshape", f"({V}, {N2}) -> {M}", [(6,), [2, 3]], [None, [2, 2]], [None, [-2, -3]]),
    ("stablehlo.transpose {permutation = array<i64: 1, 0>}", f"({M}) -> <2x?xf32>", [(3, 2)], [(2, 3)]),
    ("stablehlo.reverse {dimensions = array<i64: 0>}", f"({V}) -> <3xf32>", [(3,)], [(2,)]),
    ("stablehlo.slice {start_indices = array<i64: 1>, limit_indices = array<i64: 4>, strides = array<i64: 2>}", f"({V}) -> <2xf32>", [(4,)], [(3,)]),
    ("stablehlo.slice {start_indices = array<i64: 4>, limit_indices = array<i64: 4>, strides = array<i64: 1>}", f"({V}) -> <0xf32>", [(4,)], [(3,)]),
    ("stablehlo.real_dynamic_slice", f"({V}, {N1}, {N1}, {N1}) -> {V}", [(5,), [1], [4], [2]], [None, [-1], None, None], [None, [5], None, None], [None, None, [6], [9]], [None, None, None, [0]]),
    ("stablehlo.real_dynamic_slice", f"({V}, {N1}, {N1}, {N1}) -> <2xf32>", [(5,), [1], [4], [2]], [None, None, None, [1]]),
    ("stablehlo.dynamic_slice {slice_sizes = array<i64: 2>}", f"({V}, <i64>) -> <2xf32>", [(3,), ()], [(1,), None]),
    ("stablehlo.dynamic_update_slice", f"({M}, {M}, <i64>, <i64>) -> {M}", [(3, 3), (2, 2), (), ()], [None, (0, 4), None, None]),
    ("stablehlo.pad {edge_padding_low = array<i64: 1>, edge_padding_high = array<i64: -1>, interior_padding = array<i64: 1>}", f"({V}, {F}) -> <5xf32>", [(3,), ()], [(2,), None]),
    ("stablehlo.dynamic_pad", f"({V}, {F}, {N1}, {N1}, {N1}) -> {V}", [(3,), (), [1], [-1], [1]], [None, None, None, None, [-2]]),
    (f"stablehlo.gather {{{ROWS}, slice_sizes = array<i64: 1, 2>}}", f"({M}, <?x?xi32>) -> <?x2xf32>", [(3, 2), (4, 1)], [(3, 1), None], [(0, 2), None], [None, (4, 2)]),
    (f"stablehlo.gather {{{BATCHED}, slice_sizes = array<i64: 1, 1>}}", f"({M}, <?xi32>) -> {V}", [(3, 2), (3,)], [None, (2,)]),
    (f"stablehlo.dynamic_gather {{{ROWS}}}", f"({M}, <?xi32>, {N2}) -> {M}", [(3, 2), (4,), [1, 2]], [None, None, [2, 2]], [None, None, [1, 3]], [None, None, [1, -1]], [(0, 2), None, [0, 2]]),
    ("stablehlo.torch_index_select {dim = 1, batch_dims = 1}", f"({M}, <?xi32>) -> {V}", [(3, 2), (3,)], [None, (2,)], [(3, 0), None]),
    (f"stablehlo.scatter {ADD} {{{SCATTER}}}", f"({M}, <?x?xi32>, {M}) -> {M}", [(3, 2), (4, 1), (4, 2)], [None, (3, 1), None], [None, (4, 2), None], [None, None, (4, 3)]),
    (f"stablehlo.select_and_scatter {LESS[:-1]}, {ADD[1:]} {{window_dimensions = array<i64: 2>}}", f"({V}, {V}, {F}) -> {V}", [(4,), (3,), ()], [None, (2,), None]),
    (f"stablehlo.sort {LESS.replace('MORE', ', %s: <f32>, %t: <f32>')}", f"({V}, {V}) -> ({V}, {V})", [(3,), (3,)], [None, (4,)]),
    (f"stablehlo.map {ADD} {{dimensions = array<i64: 0>}}", f"({V}, {V}) -> {V}", [(3,), (3,)], [None, (4,)]),
    (f"stablehlo.reduce {PAIRS} {{dimensions = array<i64: 1, 2>}}", f"({T}, {T}, {F}, {F}) -> ({V}, {V})", [(2, 2, 3), (2, 2, 3), (), ()], [None, (2, 3, 2), None, None]),
    (f"stablehlo.reduce_window {ADD} {{window_dimensions = array<i64: 2>}}", f"({V}, {F}) -> <2xf32>", [(3,), ()], [(4,), None]),
    ("stablehlo.dot", f"({M}, {V}) -> {V}", [(2, 3), (3,)], [None, (2,)], [(0, 3), (2,)]),
    (f"stablehlo.dot_general {{{DOT}}}", f"({T}, {T}) -> {M}", [(2, 2, 3), (2, 3, 2)], [None, (3, 2, 2)]),
    (f"stablehlo.convolution {{{CONV}}}", f"({T}, {T}) -> {T}", [(1, 4, 2), (2, 2, 3)], [None, (2, 3, 3)]),
    (f"stablehlo.convolution {{{CONV}, feature_group_count = 2}}", f"({T}, {T}) -> {T}", [(1, 4, 2), (2, 1, 4)], [(1, 4, 3), None], [None, (2, 1, 3)]),
    (f"stablehlo.dynamic_conv {{{CONV}}}", f"({T}, {T}, <?x2xi64>) -> <1x5x3xf32>", [(1, 4, 2), (2, 2, 3), [[1, 1]]], [None, None, [[1, 0]]], [None, None, [[1, 1], [1, 1]]]),
    (f"stablehlo.batch_norm_inference {NORM}", f"({M}, {V}, {V}, {V}, {V}) -> {M}", [(2, 3), *[(3,)] * 4], [None, (1,), None, None, None]),
    (f"stablehlo.batch_norm_training {NORM}", f"({M}, {V}, {V}) -> ({M}, {V}, {V})", [(2, 3), (3,), (3,)], [None, None, (1,)]),
    ("stablehlo.cholesky", f"({M}) -> {M}", [(1, 1)], [(2, 3)], [(3, 2)]),
    (f"stablehlo.triangular_solve {{{SOLVE}}}", f"({T}, {T}) -> {T}", [(1, 2, 2), (1, 2, 3)], [(1, 2, 3), None], [(2, 2, 2), None], [None, (1, 3, 3)]),
    ("stablehlo.fft {fft_type = #stablehlo<fft_type RFFT>, fft_length = array<i64: 2>}", f"({V}) -> <2xcomplex<f32>>", [(2,)], [(4,)]),
    ("stablehlo.bitcast_convert", "(<?x?xi32>) -> <?xi64>", [(3, 2)], [(3, 3)]),
    ("stablehlo.rng {rng_distribution = #stablehlo<rng_distribution UNIFORM>, seed = 1}", f"({F}, {F}, {N1}) -> <3xf32>", [(), (), [3]], [None, None, [4]]),
    ("tensor.cast", f"({V}) -> <3xf32>", [(3,)], [(4,)]),
    (f"tensor.expand_shape {{reassociation = [[0], [1, 2]], static_output_shape = array<i64: {OPEN}, {OPEN}, 3>}}", f"({M}, index, index) -> <?x?x3xf32>", [(2, 6), 2, 2], [None, 4, 1], [None, -2, -2]),
    ("tensor.collapse_shape {reassociation = [[0, 1]]}", f"({M}) -> {V}", [(2, 3)]),
    (f"tensor.insert_slice {BOX}", f"({V}, {V}, index) -> {V}", [(2,), (4,), 2], [(3,), None, None], [(1,), None, None]),
    (f"iree_linalg_ext.topk {BEST}", f"({V}, {V}, <?xi32>) -> ({V}, <?xi32>)", [(4,), (2,), (2,)], [None, None, (3,)]),
    ("bufferization.to_buffer", f"({V}) -> memref<3xf32>", [(3,)], [(2,)]),
    (f"linalg.generic ({{ ^bb0(%p: f32, %q: f32): linalg.yield %p : f32 }}) {COPY}", f"({V}, {V}) -> {V}", [(3,), (3,)], [None, (4,)], [(4,), None]),
    ("iree_linalg_ext.reverse {dimensions = array<i64: 0>, operandSegmentSizes = array<i32: 1, 1>}", f"({M}, {M}) -> {M}", [(3, 2), (3, 2)], [None, (4, 2)], [(0, 2), (0, 3)]),
    ("memref.copy", "(memref<?x?xf32>, memref<?x?xf32>) -> ()", [(2, 3), (2, 3)], [(0, 3), (0, 2)]),
    ("bufferization.to_tensor", "(memref<?xf32>) -> <3xf32>", [(3,)], [(2,)]),
    ("bufferization.materialize_in_destination", f"({V}, memref<?xf32>) -> ()", [(3,), (3,)], [None, (4,)]),
]  # fmt: skip
EVERY_CASE = pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].split()[0])


def program(op, signature):
    """A function around the op, in generic form. `<3xf32>` is short for a tensor."""
    name, _, rest = op.replace("MORE", "").partition(" ")
    given, results = (side.strip("()") for side in signature.split(" -> "))
    names = [f"%x{n}" for n in range(len(given.split(", ")))]
    outputs = ", ".join(f"%y{n}" for n, type in enumerate(results.split(", ")) if type)
    text = f"""func.func @main({", ".join(map(": ".join, zip(names, given.split(", "), strict=True)))}) -> ({results}) {{
      {outputs and f"{outputs} ="} "{name}"({", ".join(names)}) {rest} : {signature}
      return {outputs and f"{outputs} : {results}"}
    }}"""
    return wb.parse(re.sub(r"(?<=[ (])<(?=[\d?]|[fi]\d)", "tensor<", text))


def inputs(module, fitting, changes=None):
    arrays = []
    for n, argument in enumerate(module.body.ops[0].body.arguments):
        given = fitting[n] if not changes or changes[n] is None else changes[n]
        if isinstance(given, tuple):
            given = np.arange(n, n + np.prod(given)).reshape(given) % 3 + 1
        arrays.append(np.array(given, argument.type.dtype))
    return arrays


def failure(run, arrays):
    with pytest.raises(wb.Error) as caught:
        run(*arrays)
    return caught.value.cause, caught.value.location.line


def interpreter(module):
    return lambda *arrays: wb.interpret(module, *arrays)


def assert_alike(case, runs_of):
    op, signature, fitting, *misfits = case
    module = program(op, signature)
    expected = wb.interpret(module, *inputs(module, fitting))
    errors = [failure(interpreter(module), inputs(module, fitting, x)) for x in misfits]
    assert all(cause.startswith(op.split()[0]) and line == 2 for cause, line in errors)
    for run in runs_of(module):
        assert_same(run(*inputs(module, fitting)), expected, 1e-5, scale=1.0)
        assert [failure(run, inputs(module, fitting, x)) for x in misfits] == errors


@EVERY_CASE
def test_the_lowered_program_fails_as_the_op_does(case):
    assert_alike(case, lambda module: [interpreter(wb.lower(module, "plain").final)])


@pytest.mark.slow
@EVERY_CASE
def test_so_do_the_kernels_and_every_stage(case):
    def runs_of(module):
        yield wb.compile(module)
        yield wb.compile(wb.lower(module, "fast").final)
        alone = wb.lower(module, "hlo-to-linalg-ext, hlo-to-linalg")
        for stage in [*wb.lower(module).stages, *alone.stages]:
            if stage.rewrites:
                assert str(wb.parse(str(stage.module))) == str(stage.module)
                yield interpreter(stage.module)

    assert_alike(case, runs_of)


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("room", [1, 3])
def test_a_dispatch_needs_an_output_of_the_size_of_its_result(room, compiled):
    body = f"""%zero = stablehlo.constant dense<0.0> : {F}
      %y = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1]
        : ({M}, {F}) -> {V}"""
    outlining = "identify-reduction-regions, outline-reduction-regions"
    text = str(wb.lower(parsed(f"%x: {M}, %n: index", V, body), outlining).final)
    module = wb.parse(re.sub(r"(alloc\(|entry\[)%\w+", r"\1%n", text))
    final, x = wb.lower(module, "plain").final, np.ones((2, 4), np.float32)
    for run in interpreter(module), wb.compile(module) if compiled else interpreter(final):
        assert_same(run(x, 2), x.sum(1))
        cause = f"flow.dispatch makes 2 elements on axis 0, but its output has {room}"
        assert failure(run, [x, room])[0] == cause


def test_each_way_to_constrain_an_op_has_a_case():
    tried = {REGISTRY[case[0].split()[0]].constrain for case in [*CASES, ["flow.dispatch"]]}
    assert {kind.constrain for kind in REGISTRY.values()} - tried == {Operation.constrain}


def parsed(arguments, result, body):
    text = f"func.func @main({arguments}) -> {result} {{\n{body}\nreturn %y : {result}\n}}"
    return wb.parse(re.sub(r"(?<=[ (])<(?=[\d?]|[fi]\d)", "tensor<", text))


def checks_in(module):
    return op_names(module).count("cf.assert")


@pytest.mark.parametrize("pipeline", ["default", "fast"])
def test_one_check_serves_a_whole_chain_of_ops(pipeline):
    body = f"""%sum = stablehlo.add %a, %b : {M}
      %product = stablehlo.multiply %sum, %b : {M}
      %zero = stablehlo.constant dense<0.0> : {F}
      %rows = stablehlo.reduce(%product init: %zero) applies stablehlo.add across dimensions = [1]
        : ({M}, {F}) -> {V}
      %shape = shape.shape_of %a : {M} -> <2xindex>
      %wide = stablehlo.dynamic_broadcast_in_dim %rows, %shape, dims = [0] : ({V}, <2xindex>) -> {M}
      %y = stablehlo.divide %b, %wide : {M}"""
    lowering = wb.lower(parsed(f"%a: {M}, %b: {M}", M, body), pipeline)
    assert [checks_in(stage.module) for stage in lowering.stages[1:]] == [2] * len(
        lowering.stages[1:]
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", wb.examples.names())
def test_no_stage_of_an_example_is_compiled_with_a_check_in_a_loop(name):
    for pipeline in ("default", "fast"):
        for stage in wb.lower(wb.examples.load(name), pipeline).stages:
            loops = [op for op in wb.lower(stage.module, "inline").final.walk() if op.name in LOOPS]
            assert not any(map(checks_in, loops)), (pipeline, stage.name)


@pytest.mark.slow
def test_upstream_reads_the_checks():
    assert_upstream_accepts(wb.lower(program(*CASES[0][:2])))


def test_a_check_in_a_branch_neither_runs_nor_counts_outside_it():
    body = f"""%either = scf.if %p -> {V} {{
        %sum = stablehlo.add %a, %b : {V}
        scf.yield %sum : {V}
      }} else {{
        scf.yield %a : {V}
      }}
      %y = stablehlo.subtract %b, %a : {V}"""
    run = interpreter(wb.lower(parsed(f"%a: {V}, %b: {V}, %p: i1", V, body), "plain").final)
    a, b = np.ones(2, np.float32), np.ones(3, np.float32)
    assert [failure(run, [a, b, p])[1] for p in (True, False)] == [3, 8]


@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_constant_sizes_that_cannot_fit_fail_when_they_run(compiled):
    body = f"""%shape = stablehlo.constant dense<[1, 3]> : {N2}
      %wide = stablehlo.dynamic_broadcast_in_dim %x, %shape, dims = [1] : (<4xf32>, {N2}) -> {M}
      %y = stablehlo.negate %wide : {M}"""
    for stage in wb.lower(parsed("%x: <4xf32>", M, body)).stages:
        stage.module.verify()
        run = wb.compile(stage.module) if compiled else interpreter(stage.module)
        cause = "stablehlo.dynamic_broadcast_in_dim cannot stretch an axis of size 4 to 3"
        assert failure(run, [np.ones(4, np.float32)]) == (cause, 3)


@pytest.mark.slow
def test_a_check_inside_a_kernel_reports_its_numbers():
    view = "memref<?xf32, strided<[1]>>"
    body = f"""%y = arith.constant 1 : index
      scf.for %i = %y to %n step %y {{
        %part = memref.subview %from[0] [%i] [1] : memref<?xf32> to {view}
        memref.copy %part, %to : {view} to memref<?xf32>
      }}"""
    module = parsed("%from: memref<?xf32>, %to: memref<?xf32>, %n: index", "index", body)
    kernel, arrays = wb.compile(module), [np.ones(4, np.float32), np.zeros(1, np.float32)]
    assert failure(kernel, [*arrays, 3]) == failure(interpreter(module), [*arrays, 3])
    assert kernel(*arrays, 2) == 1


def test_the_message_of_a_plain_assertion_stays_as_it_is():
    body = '%y = arith.cmpi eq, %m, %n : index\ncf.assert %y, "%d of %d"'
    assert failure(interpreter(parsed("%m: index, %n: index", "i1", body)), [1, 2])[0] == "%d of %d"


@pytest.mark.slow
def test_generated_programs_refuse_the_same_sizes_once_lowered():
    def fails(module, arrays):
        try:
            wb.interpret(module, *(x.copy() for x in arrays))
        except wb.Error:
            return True
        return False

    rng, refusals = random.Random(0), 0
    for seed in range(600):
        module = generate(rng, rng.choice(list(RECIPES)), Hints(), rng.random())
        maker = InputMaker(entry_function(module))
        if all(type.is_static for type in maker.types):
            continue
        final = wb.lower(module, rng.choice(["plain", "default", "fast"])).final
        for _ in range(6):
            arrays = maker.make(TIES, lambda number, axis: rng.choice([2] * 9 + [0, 1, 3]), seed)
            assert fails(final, arrays) == fails(module, arrays), module
            refusals += fails(module, arrays)
    assert refusals > 20

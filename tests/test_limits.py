"""Programs that are too much in some way. Each gets an answer or a `wb.Error`, and soon."""

import tempfile

import numpy as np
import pytest

import workbench as wb
from tests import tools
from tests.child import in_child
from tests.growing import chain, function
from workbench import limits
from workbench.dialects import indexing
from workbench.frontend.tracing import recording
from workbench.ir import Block, Builder
from workbench.passes.hlo_preprocess import simplifications
from workbench.views import layout


def nested_ifs(depth):
    body = "memref.store %c, %m[] : memref<i1>"
    return function("scf.if %c {" * depth + body + "}" * depth, "%c: i1, %m: memref<i1>")


def doubling(name, first, template):
    lines = [f"{name}{n + 1} = {template.format(f'{name}{n}')}" for n in range(60)]
    return "\n".join([f"{name}0 = {first}", *lines])


def calls(count, times):
    """Each function calls the next so many times."""
    call = "%y{0} = func.call @f{1}(%y{2}) : (f32) -> f32\n"
    bodies = ["".join(call.format(k + 1, n + 1, k) for k in range(times)) for n in range(count)] + [
        f"%y{times} = arith.negf %y0 : f32"
    ]
    return "\n".join(
        f"func.func {'private' * bool(n)} @f{n}(%y0: f32) -> f32 {{ {body} return %y{times} : f32 }}"
        for n, body in enumerate(bodies)
    )


TEXTS = {
    "long": (lambda: " " * (limits.MAX_TEXT_BYTES + 1), "limit of 64 MB"),
    "regions": (lambda: nested_ifs(5000), "nested more than 100 deep"),
    "lists": (lambda: "#a = " + "[" * 10**6, "nested more than 100 deep"),
    "types": (lambda: "!a = " + "tuple<" * 10**5, "nested more than 100 deep"),
    "function types": (lambda: "!a = " + "() -> (" * 10**5, "nested"),
    "literal": (lambda: f"#a = dense<{'[' * 10**6}> : tensor<f32>", "expected a number"),
    "sum": (lambda: f"#a = affine_map<(i) -> ({'i + ' * 10**5}i)>", "nested more than 100 deep"),
    "attribute aliases": (lambda: doubling("#a", "1", "[{0}, {0}]"), "aliases written out"),
    "type aliases": (lambda: doubling("!t", "f32", "tuple<{0}, {0}>"), "aliases written out"),
    "deep aliases": (lambda: doubling("#a", "1", "[[{0}]]"), "nested more than 100 deep"),
    "rank": (lambda: f"!t = tensor<{'1x' * 33}f32>", "the limit is 32"),
    "size": (lambda: f"!t = tensor<{'999999999x' * 3}f32>", "more bytes than 64 bits"),
    "splat list": (
        lambda: (
            '"stablehlo.transpose"() {permutation = dense<0> : tensor<99999999999xi64>} : () -> ()'
        ),
        "`permutation` to be a list",
    ),
    "divisor": (lambda: "#a = affine_map<(i) -> (4 mod (1 - 1))>", "positive divisor, not 0"),
    "digits": (lambda: f"#a = {'9' * 10**6} : i32", "9{40} is not an integer"),
    "slashes": (lambda: function(f"func.return %x, {'/' * 500}", "%x: f32"), "expected"),
    "quotes": (lambda: "#a = #b.c<" + '\\"' * 10**6, "never closed"),
    "newlines": (lambda: "\n" * 10**7 + "?", ":10000001:1: error"),
    "numbers": (lambda: f"#a = dense<[{'1,' * 10**7}1]> : tensor<10000001xi8>", "is left"),
}


@pytest.mark.parametrize("name", TEXTS)
@in_child
def test_text_beyond_a_limit_is_refused(name):
    make, cause = TEXTS[name]
    with pytest.raises(wb.Error, match=cause) as refusal:
        wb.parse(make())
    assert len(str(refusal.value)) < 600


@tools.not_on_windows("all those zeros would be written")
@in_child
def test_a_huge_file_is_not_read_to_its_end():
    with tempfile.NamedTemporaryFile() as file:
        file.truncate(2**36)  # It takes no room on the disk.
        with pytest.raises(wb.Error, match="limit of 64 MB"):
            wb.load(file.name)


@pytest.mark.slow
@in_child
def test_the_limit_on_ops():
    text = function('"a.b"() : () -> ()\n' * (limits.MAX_OPS - 2))
    assert len(list(wb.parse(text).walk())) == 1 + limits.MAX_OPS
    with pytest.raises(wb.Error, match=":200003:1: error: .* limit of 200,000 ops"):
        wb.parse(text + '\n"a.b"() : () -> ()')


@in_child
def test_the_deepest_program_is_printed_lowered_and_run():
    module, flag = wb.parse(nested_ifs(limits.MAX_NESTING - 2)), np.array(False)
    final = wb.lower(module).final
    wb.interpret(wb.parse(str(final)), True, flag)
    assert flag
    loops = "".join(f"scf.for %i{n} = %c to %c step %c {{" for n in range(30))
    store = "memref.store %c, %m[] : memref<index>"
    arguments, buffer = "%c: index, %m: memref<index>", np.array(7)
    wb.compile(wb.parse(function(loops + store + "}" * 30, arguments)))(1, buffer)
    assert buffer == 7
    with pytest.raises(wb.Error, match="too deep"):  # These loops are the host's.
        wb.compile(wb.parse(function(loops + "vector.print %c : index" + "}" * 30, arguments)))


@pytest.mark.parametrize(
    ("count", "times", "cause"), [(40, 2, "limit of 200,000 ops"), (120, 1, "100 calls deep")]
)
@in_child
def test_inlining_that_would_not_end_is_refused(count, times, cause):
    for attempt in wb.lower, wb.compile:
        with pytest.raises(wb.Error, match=cause):
            attempt(wb.parse(calls(count, times)))


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("MAX_REWRITES", 5, "inline is past the limit of 5 rewrites"),
        ("MAX_NEW_OPS", 5, "inline is past the limit of 5 new ops"),
        ("LARGE_BYTES", 0, "inline needs .* of memory, but only 0 bytes is left"),
    ],
)
def test_a_pass_stops_at_its_limits(limit, value, cause, monkeypatch):
    module = wb.parse(calls(3, 3))
    monkeypatch.setattr(limits, limit, value)
    monkeypatch.setenv("WORKBENCH_MEMORY", "1K")
    with pytest.raises(wb.Error, match=cause):
        wb.lower(module, "inline")


@in_child
def test_endless_recursion_is_an_error():
    module = wb.parse(function("%y = func.call @main(%x) : (f32) -> f32", "%x: f32", "f32", "%y"))
    for run in wb.compile(module), lambda x: wb.interpret(module, x):
        with pytest.raises(wb.Error, match="nested"):
            run(1.0)


@pytest.mark.parametrize(
    ("op", "x", "y", "expected"),
    [
        ("divide", [7, -(2**31)], [0, -1], [-1, -(2**31)]),
        ("remainder", [7, -(2**31)], [0, -1], [7, 0]),
        ("shift_left", [7, 7], [32, -1], [0, 0]),
        ("shift_right_logical", [-7, -7], [32, -1], [0, 0]),
        ("shift_right_arithmetic", [-7, 7], [32, -1], [-1, 0]),
    ],
)
@in_child
def test_arithmetic_that_a_processor_would_trap_on_or_leave_undefined(op, x, y, expected):
    type = "tensor<2xi32>"
    body = f"%z = stablehlo.{op} %x, %y : {type}"
    module = wb.parse(function(body, f"%x: {type}, %y: {type}", type, "%z"))
    assert wb.compile(module)(x, y).tolist() == wb.interpret(module, x, y).tolist() == expected


@pytest.mark.parametrize("at", [-1, 8, 2**40, -(2**63), 2**63 - 1])
@in_child
def test_a_store_out_of_bounds_writes_nothing(at):
    module = wb.parse(
        function("memref.store %i, %m[%i] : memref<8xindex>", "%m: memref<8xindex>, %i: index")
    )
    for run in wb.compile(module), lambda *inputs: wb.interpret(module, *inputs):
        around = np.zeros(10, np.int64)
        with pytest.raises(wb.Error, match="memref.store is out of bounds"):
            run(around[1:9], at)
        assert not around.any()


def test_an_index_divided_by_zero_is_lowered_like_any_other():
    body = """%c0 = arith.constant 0 : index
    %y = affine.apply affine_map<()[s] -> (7 floordiv s)>()[%c0]"""
    module = wb.parse(function(body, "", "index", "%y"))
    assert wb.interpret(wb.lower(module).final) == -1  # As `arith.floordivsi` gives.


@pytest.mark.parametrize(
    ("type", "op"),
    [
        ("vector<1000000000xf32>", "arith.negf"),
        ("vector<60000xf32>", "math.tanh"),
        ("vector<30000x2xf32>", "arith.negf"),
    ],
)
@in_child
def test_a_vector_too_large_to_unroll_is_refused(type, op):
    with pytest.raises(wb.Error, match="lanes|unroll"):
        wb.compile(wb.parse(function(f"%y = {op} %x : {type}", f"%x: {type}", type, "%y")))


@in_child
def test_indices_wrap_around_outside_kernels_too():
    squares = wb.parse(chain("{new} = arith.muli {old}, {old} : index", type="index")(50))
    expected = np.array(pow(3, 2**50, 2**64), np.uint64).view(np.int64)
    assert wb.compile(squares)(3, 0, 0, 0) == wb.interpret(squares, 3, 0, 0, 0) == expected
    body = "%y = arith.addi %x, %x : index %z = arith.minsi %x, %y : index"
    assert wb.compile(wb.parse(function(body, "%x: index", "index", "%z")))(2**62) == -(2**63)


def test_index_arithmetic_that_a_pass_does_at_once_is_exact():
    b = Builder(Block())
    assert indexing.remainder(b, -(2**60) - 1, 2**61) == -(2**60) - 1
    assert indexing.multiply(b, 2**62, 6) == -(2**63)


def test_a_number_that_overflows_inside_an_op_is_an_error_about_that_op():
    body = f"""%y = stablehlo.pad %x, %z, low = [0], high = [1], interior = [{2**63 - 1}]
        : (tensor<1xf32>, tensor<f32>) -> tensor<2xf32>"""
    module = wb.parse(function(body, "%x: tensor<1xf32>, %z: tensor<f32>", "tensor<2xf32>", "%y"))
    with pytest.raises(wb.Error, match=":2:.* stablehlo.pad .* does not fit in 64 bits"):
        wb.interpret(module, [1], 0)


@in_child
def test_a_chain_too_long_for_a_pattern_to_follow_is_an_error_about_the_op():
    start = "%m = stablehlo.convert %v0 : (tensor<4xi1>) -> tensor<4xf32>\n"
    links = (
        f"%m{'x' * (n + 1)} = stablehlo.broadcast_in_dim %m{'x' * n}, dims = [0]"
        " : (tensor<4xf32>) -> tensor<4xf32>\n"
        for n in range(1100)
    )
    body = start + "".join(links) + f"%y = stablehlo.multiply %m{'x' * 1100}, %x : tensor<4xf32>"
    module = wb.parse(function(body, "%v0: tensor<4xi1>, %x: tensor<4xf32>", "tensor<4xf32>", "%y"))
    with pytest.raises(wb.Error, match="multiply .* chained too deeply"):
        wb.lower(module, [simplifications.select_instead_of_masking])
    assert wb.interpret(wb.lower(module).final, [1, 0, 0, 1], [2] * 4).tolist() == [2, 0, 0, 2]


def test_a_case_of_many_branches_is_a_shallow_search():
    branches = ", ".join(
        f"{{ %c = stablehlo.constant dense<{n}> : tensor<i32> stablehlo.return %c : tensor<i32> }}"
        for n in range(150)
    )
    body = f'%y = "stablehlo.case"(%k) ({branches}) : (tensor<i32>) -> tensor<i32>'
    module = wb.parse(function(body, "%k: tensor<i32>", "tensor<i32>", "%y"))
    lowered = wb.parse(str(wb.lower(module, "hlo-to-linalg").final))
    for index in -(2**31), -1, 0, 1, 74, 75, 148, 149, 150:
        assert wb.interpret(lowered, index) == (index if 0 <= index < 150 else 149)


def test_tracing_stops_at_the_limits(monkeypatch):
    def endless(x):
        while True:
            x = x + x

    monkeypatch.setattr(recording, "MAX_OPS", 50)
    with pytest.raises(wb.Error, match=r"(?s)limit of 50 ops; a Python loop.*x = x \+ x"):
        wb.trace(endless, np.ones(2))
    with pytest.raises(wb.Error, match="rank 33, and the limit is 32"):
        wb.trace(lambda x: x.reshape([1] * 33), np.ones(1))


def test_a_large_graph_is_laid_out_apart_and_within_limits(monkeypatch):
    graph = wb.parse(chain("{new} = stablehlo.abs {old} : {t}")(120)).graph()
    assert graph.svg().count("stablehlo.abs") == 120
    monkeypatch.setattr(layout, "LAYOUT_SECONDS", 0.001)
    with pytest.raises(wb.Error, match="Graphviz found no layout in"):
        graph.svg()
    monkeypatch.setattr(layout, "MAX_DRAWN_STATEMENTS", 100)
    with pytest.raises(wb.Error, match="limit of 100 nodes and edges"):
        graph.svg()

"""What people paste: the real output of JAX and of MLIR's tools, and what is not MLIR at all."""

import functools

import numpy as np
import pytest

import workbench as wb
from tests.stages import assert_every_stage, assert_same
from tests.tools import jax, mlir_opt
from workbench.syntax import split_chunks

# Under 1 KiB, or a newer JAX would leave them out of its text.
WEIGHTS = np.arange(240, dtype=np.float32).reshape(20, 12) / 2400
X = np.linspace(-1, 1, 40, dtype=np.float32).reshape(2, 20)


def model(x):
    lax = jax().lax
    y = lax.fori_loop(0, 2, lambda _, y: y * 2, x @ WEIGHTS)
    return jax().nn.softmax(lax.cond(y[0, 0] > 0, lax.sin, lax.erf, y))


@functools.cache
def lowered():
    return jax().jit(model).lower(X)


def printed(**options):
    return lowered().compiler_ir("stablehlo").operation.get_asm(**options)


def with_resource():
    """MLIR puts the bytes at the end of the file, after four that give their alignment."""
    data = WEIGHTS.tobytes().hex().upper()
    text = lowered().as_text().replace(f'dense<"0x{data}">', "dense_resource<weights>")
    assert "dense_resource" in text
    return text + f'{{-# dialect_resources: {{builtin: {{weights: "0x04000000{data}"}}}} #-}}'


def generic():
    return printed(print_generic_op_form=True, enable_debug_info=True)


SPELLINGS = {
    "locations and aliases": lambda: lowered().as_text(debug_info=True),
    "locations in place": lambda: printed(use_local_scope=True, enable_debug_info=True),
    "generic, with properties": generic,
    "through mlir-opt": lambda: mlir_opt(generic(), "--allow-unregistered-dialect", "--mlir-print-debuginfo"),
    "mhlo": lambda: lowered().as_text().replace("stablehlo", "mhlo"),
    "dense_resource": with_resource,
    "exported": lambda: jax().export.export(jax().jit(model))(X).mlir_module(),
}  # fmt: skip


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_is_the_same_program(spelling):
    module = wb.parse(SPELLINGS[spelling]())
    assert str(wb.parse(str(module))) == str(module)
    assert_same(wb.interpret(module, X), lowered().compile()(X), 1e-6)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (lambda: printed(large_elements_limit=10), "without --mlir-elide-elementsattrs-if-larger"),
        (lambda: printed(enable_debug_info=True, pretty_debug_info=True), "--mlir-pretty-debuginfo"),
        (lambda: lowered().as_text("hlo"), "XLA's HLO, not MLIR"),
        (lambda: str(jax().make_jaxpr(model)(X)), "a jaxpr, not MLIR"),
        (lambda: jax().export.export(jax().jit(model))(X).mlir_module_serialized, "bytecode; print it"),
    ],
)  # fmt: skip
def test_what_cannot_be_read_says_how_to_print_it_again(text, advice, tmp_path):
    pasted, file = text(), tmp_path / "dump.mlir"
    file.write_bytes(pasted.encode() if isinstance(pasted, str) else pasted)
    for read in (lambda: wb.parse(pasted), lambda: wb.load(file)):
        with pytest.raises(wb.Error, match=advice):
            read()


@pytest.mark.parametrize(
    "chunk", ["func.func @f() { return }", "module { func.func @f() { return } }"]
)
def test_chunks_that_are_not_one_module_say_how_to_take_them_apart(chunk):
    text = f"{chunk}\n// -----\n{chunk}\n"
    with pytest.raises(wb.Error, match="split_chunks.*--split-input-file"):
        wb.parse(text)
    assert [list(wb.parse(part).symbols) for part, _ in split_chunks(text)] == [["f"], ["f"]]


def test_chunks_that_fit_together_are_one_module():
    text = "func.func @f() { return }\n// -----\nfunc.func @g() { return }"
    assert list(wb.parse(text).symbols) == ["f", "g"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("%y = stablehlo.replica_id : tensor<ui32>", "collectives, such as stablehlo.replica_id"),
        ("%y = stablehlo.after_all : !stablehlo.token", "tokens, such as stablehlo.after_all"),
        ('%y = "stablehlo.infeed"() : () -> !stablehlo.token', "tokens"),
        ('%y = "a.b"() : () -> tensor<2x!quant.uniform<i8:f32, 0.1>>', "quantized types"),
        ('%y = "mhlo.all_reduce"(%x) : (tensor<f32>) -> tensor<f32>', "all_reduce.*collectives"),
        ('"stablehlo.outfeed"(%x) : (tensor<f32>) -> ()', "outfeed.*host I/O"),
        ("stablehlo.custom_call @lapack_spotrf(%x) : (tensor<f32>) -> ()", "calls @lapack_spotrf"),
    ],
)
def test_what_is_out_of_scope_is_refused_by_name(line, words):
    text = f"func.func @main(%x: tensor<f32>) {{\n{line}\nreturn }}"
    with pytest.raises(wb.Error, match=words):
        wb.interpret(wb.parse(text), 1.0)
    with pytest.raises(wb.Error, match=words):
        wb.compile(wb.parse(text))


def test_a_sharding_changes_nothing_on_one_device():
    sharding = jax().sharding
    spread = sharding.NamedSharding(
        sharding.Mesh(jax().devices()[:1], ["i"]), sharding.PartitionSpec("i")
    )
    module = wb.from_jax(lambda x: jax().lax.with_sharding_constraint(x + x, spread), X)
    assert_every_stage(module, [X], X + X, compiled=["input"])


def test_an_export_with_symbolic_sizes_runs_and_checks_them():
    export = jax().export
    shape = jax().ShapeDtypeStruct(export.symbolic_shape("2 * b, 20"), np.float32)
    module = wb.parse(export.export(jax().jit(lambda x: x[::2] + 1))(shape).mlir_module())
    assert_every_stage(module, [X], X[::2] + 1, compiled=["input"])
    with pytest.raises(wb.CheckFailed, match="Input shapes do not match"):
        wb.interpret(module, np.zeros((3, 20), np.float32))
    with pytest.raises(wb.CheckFailed):
        wb.compile(module)(np.zeros((3, 20), np.float32))


BARE = "func.func @{}() {{\n  return\n}}\n".format
WRAPPED = f"module {{\n{BARE('main')}}}\n"


@pytest.mark.parametrize(
    "parts", [(BARE("main"), WRAPPED), (WRAPPED, BARE("main")), (BARE("main"), BARE("other"))]
)
def test_two_dumps_are_never_read_as_one_program(parts):
    with pytest.raises(wb.Error, match="several programs, with `IR Dump`"):
        wb.parse("".join(f"// -----// IR Dump After cse //----- //\n{part}" for part in parts))


def test_only_bare_functions_may_be_one_program_across_a_line_of_dashes():
    assert list(wb.parse(f"{BARE('f')}// -----\n{BARE('g')}").symbols) == ["f", "g"]
    with pytest.raises(wb.Error, match="several programs"):
        wb.parse(f"{BARE('main')}// -----\n{WRAPPED}")

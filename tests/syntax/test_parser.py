import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from benchmarks import fuzz_parser
from tests import tools
from tests.stages import ops
from workbench.ir import SCALARS
from workbench.syntax import print_op

UPSTREAM_OPS = """
#rows = affine_map<(d0, d1) -> (d0, d1)>
memref.global "private" constant @table : memref<2xf32> = dense<[1.0, 0.1]>
func.func private @elsewhere(i32) -> (f32, f32)
func.func @"with \\22quotes\\22"(%t: tensor<4x?xf32> {my.note = "x"}, %m: memref<4x8xf32>, %i: index, %v: vector<4x8xf32>,
    %k: vector<4x8xi1>, %b: i1) -> tensor<4x?xf32> attributes {my.flag, my.list = [1, 2.5 : f32, "s", @elsewhere]} {
  %c0 = arith.constant 0 : index
  %f = arith.constant 0.0 : f32
  %part = tensor.extract_slice %t[%i, 0] [2, %i] [1, 1] : tensor<4x?xf32> to tensor<2x?xf32>
  %whole = tensor.insert_slice %part into %t[0, 0] [2, %i] [1, 1] : tensor<2x?xf32> into tensor<4x?xf32>
  %read = vector.transfer_read %part[%c0, %c0], %f {in_bounds = [true, false]} : tensor<2x?xf32>, vector<2x8xf32>
  %written = vector.transfer_write %v, %t[%c0, %c0], %k : vector<4x8xf32>, tensor<4x?xf32>
  %row = vector.extract %v[%i] : vector<8xf32> from vector<4x8xf32>
  %lanes = vector.extract %k[1] : vector<8xi1> from vector<4x8xi1>
  %back = vector.insert %row, %v[1] : vector<8xf32> into vector<4x8xf32>
  %two = vector.shuffle %row, %row [0, 9] : vector<8xf32>, vector<8xf32>
  %sum = vector.mask %lanes { vector.reduction <add>, %row, %f : vector<8xf32> into f32 } : vector<8xi1> -> f32
  %some = vector.maskedload %m[%c0, %c0], %lanes, %row : memref<4x8xf32>, vector<8xi1>, vector<8xf32> into vector<8xf32>
  vector.maskedstore %m[%c0, %c0], %lanes, %row : memref<4x8xf32>, vector<8xi1>, vector<8xf32>
  %split = tensor.expand_shape %t [[0], [1, 2]] output_shape [4, %i, 2] : tensor<4x?xf32> into tensor<4x?x2xf32>
  %view = memref.subview %m[%i, 0] [2, 4] [1, 1] : memref<4x8xf32> to memref<2x4xf32, strided<[8, 1], offset: ?>>
  %new = memref.alloc(%i) : memref<?xf32>
  %g = memref.get_global @table : memref<2xf32>
  %zeros = linalg.fill ins(%f : f32) outs(%t : tensor<4x?xf32>) -> tensor<4x?xf32>
  %twice = linalg.generic {indexing_maps = [#rows, #rows], iterator_types = ["parallel", "parallel"]}
      ins(%t : tensor<4x?xf32>) outs(%zeros : tensor<4x?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %s = arith.addf %in, %in : f32
      linalg.yield %s : f32
  } -> tensor<4x?xf32>
  %less = arith.cmpi slt, %i, %c0 : index
  %picked = arith.select %lanes, %row, %row : vector<8xi1>, vector<8xf32>
  %least = affine.min affine_map<(d0)[s0] -> (4, s0 - d0 * 2, (d0 + 1) floordiv 3)>(%i)[%i]
  %last = scf.while (%n = %i) : (index) -> index { scf.condition(%b) %n : index } do { ^bb0(%n: index): scf.yield %n : index }
  scf.if %b { memref.copy %m, %m : memref<4x8xf32> to memref<4x8xf32> }
  %z = complex.create %f, %f : complex<f32>
  return %twice : tensor<4x?xf32>
}
"""


def in_main(*lines):
    return "func.func @main(%x: tensor<4xf32>) {\n" + "\n".join(lines) + "\nreturn\n}"


@pytest.mark.parametrize("generic", [False, True])
def test_both_forms_round_trip(generic):
    text = print_op(wb.parse(UPSTREAM_OPS), generic)
    assert print_op(wb.parse(text), generic) == text
    assert ('"arith.addf"' in text) == generic


@pytest.mark.parametrize("generic", [False, True])
def test_mlir_opt_reads_our_text_as_the_same_program_and_we_read_its(generic):
    theirs = tools.mlir_opt(UPSTREAM_OPS)
    assert tools.mlir_opt(print_op(wb.parse(UPSTREAM_OPS), generic)) == theirs
    printed = tools.mlir_opt(
        UPSTREAM_OPS, "--mlir-print-debuginfo", *["--mlir-print-op-generic"] * generic
    )
    assert tools.mlir_opt(str(wb.parse(printed))) == theirs


def test_an_unknown_op_is_kept_but_not_run():
    line = '%0 = "my.op"(%x) <{p = #my.mode<fast>}> ({\n    }) {q = 1 : i32} : (tensor<4xf32>) -> !my.thing<3>'
    module = wb.parse(in_main(line))
    assert line in str(module)
    assert ops(wb.lower(module).final, "my.op")
    for run in wb.interpret, lambda module, x: wb.compile(module)(x):
        with pytest.raises(wb.Error, match="2:6: error: my.op"):
            run(module, np.zeros(4, np.float32))


def constant(literal, type):
    return ops(
        wb.parse(in_main(f"%c = stablehlo.constant dense<{literal}> : {type}")),
        "stablehlo.constant",
    )[0]


@pytest.mark.parametrize(
    "literal, type, expected",
    [
        ("0xFF800000", "tensor<f32>", np.float32(-np.inf)),
        ("0x7C00", "tensor<2xf16>", np.float16([np.inf] * 2)),
        ("[0x0000000000000001, -0.0]", "tensor<2xf64>", np.float64([5e-324, -0.0])),
        ("[255, -128]", "tensor<2xi8>", np.int8([-1, -128])),
        ("18446744073709551615", "tensor<ui64>", np.uint64(2**64 - 1)),
        ("[[true], [false]]", "tensor<2x1xi1>", np.array([[True], [False]])),
        ("[(1.0, -2.0)]", "tensor<1xcomplex<f32>>", np.complex64([1 - 2j])),
        ('"0x0000803F00000040"', "tensor<2xf32>", np.float32([1, 2])),
        ("", "tensor<0x3xi32>", np.zeros((0, 3), np.int32)),
    ],
)
def test_constants_are_exact_numpy_arrays(literal, type, expected):
    value = constant(literal, type).attributes["value"]
    assert isinstance(value, np.ndarray) and not value.flags.writeable
    assert (value.dtype, value.shape, value.tobytes()) == (
        expected.dtype,
        expected.shape,
        expected.tobytes(),
    )


@settings(max_examples=60)
@given(
    st.sampled_from(["f16", "bf16", "f32", "f64", "complex<f32>", "i8", "ui64"]),
    st.sampled_from([1, 3, 101]),
    st.randoms(),
)
def test_any_bits_survive_printing(element, count, random):
    data = random.randbytes(count * SCALARS[element].dtype.itemsize)
    op = constant(f'"0x{data.hex()}"', f"tensor<{count}x{element}>")
    (again,) = ops(wb.parse(in_main(str(op))), "stablehlo.constant")
    assert again.attributes["value"].tobytes() == data


def test_a_huge_splat_takes_no_memory():
    assert "dense<1.000000e+00> : tensor<1000000x1000000xf32>" in str(
        constant("1.0", "tensor<1000000x1000000xf32>")
    )


def test_an_error_has_the_place_the_cause_and_the_line():
    with pytest.raises(wb.Error) as caught:
        wb.parse(in_main("  %y = stablehlo.addd %x, %x : tensor<4xf32>"), "sum.mlir")
    assert str(caught.value).splitlines() == [
        "sum.mlir:2:8: error: there is no op `stablehlo.addd`; did you mean `stablehlo.add`?",
        "  %y = stablehlo.addd %x, %x : tensor<4xf32>",
        "       ^",
    ]


@pytest.mark.parametrize(
    "lines, cause",
    [
        (["%y = stablehlo.negate %z : tensor<4xf32>"], "2:23: error: %z is not defined"),
        (
            ["%y = stablehlo.negate %z : tensor<4xf32>", "%z = stablehlo.abs %x : tensor<4xf32>"],
            "before its definition on line 3",
        ),
        (["%x = stablehlo.negate %x : tensor<4xf32>"], "%x is defined a second time"),
        (
            ["%y = stablehlo.negate %x : tensor<5xf32>"],
            "%x is tensor<4xf32> and %y is tensor<5xf32>",
        ),
        (
            ["%y = stablehlo.reshape %x : (tensor<4xi32>) -> tensor<4xi32>"],
            "is written here as tensor<4xi32>",
        ),
        (["%y = stablehlo.add %x : tensor<4xf32>"], "takes 2 operands, not 1"),
        (["%y = stablehlo.and %x, %x : tensor<4xf32>"], "works on boolean or signed or unsigned"),
        (["%a, %b = stablehlo.negate %x : tensor<4xf32>"], "has 1 result, but 2 named"),
        (["%c = stablehlo.constant dense<[1, 2]> : tensor<3xi32>"], r"shape \[2\], but its type"),
        (
            ["%c = stablehlo.constant dense<[[1], [2, 3]]> : tensor<2x2xi32>"],
            "rows of this literal differ",
        ),
        (["%c = stablehlo.constant dense<300> : tensor<i8>"], "300 does not fit in i8"),
        (["%c = stablehlo.constant dense<1.5> : tensor<i8>"], "1.5 is not an integer"),
        (["%c = stablehlo.constant dense<1.0> : tensor<4xf33>"], "`f33` is not a type"),
        (
            ['%y = "stablehlo.transpose"(%x) : (tensor<4xf32>) -> tensor<4xf32>'],
            "needs the attribute `permutation`",
        ),
        (["call @missing() : () -> ()"], "@missing, which is not a function"),
        (['%c = "arith.constant"() <{value = f64}> : () -> f64'], "`value` to be a literal"),
        (['"func.return"() {operandSegmentSizes = array<i32: 0>} : () -> ()'], "has no attribute"),
        (
            [
                "%v = arith.constant dense<1> : vector<2xi8>",
                '%w = "vector.shuffle"(%v, %v) <{mask = array<i64: 0, 3>}> : (vector<2xi8>, vector<2xi8>) -> vector<1xi8>',
            ],
            r"gives \(vector<2xi8>\), but is written with \(vector<1xi8>\)",
        ),
        (["return"], "must be the last op"),
        (["cf.br ^bb1"], "which is no later block"),
        (
            [
                '"my.op"() ({ %i = stablehlo.negate %x : tensor<4xf32> }) : () -> ()',
                "%y = stablehlo.abs %i : tensor<4xf32>",
            ],
            "%i is not defined here",
        ),
        (['"my.op"() {a = ' + "[" * 200 + "]" * 200 + "} : () -> ()"], "nested more than 100 deep"),
    ],
)
def test_refusals(lines, cause):
    with pytest.raises(wb.Error, match=cause):
        wb.parse(in_main(*lines))


def test_a_map_may_not_name_an_index_twice():
    with pytest.raises(wb.Error, match="this map names `j` twice"):
        wb.parse("#map = affine_map<(j, j) -> (j)>")


def test_damaged_text_gives_a_module_or_an_error():
    """`benchmarks/fuzz_parser.py` does the same for longer."""
    outcomes = Counter(map(fuzz_parser.outcome, itertools.islice(fuzz_parser.mutants(0), 600)))
    assert outcomes["parsed"] > 30 and outcomes["refused"] > 300


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(wb.Error, match="gone.mlir: error: cannot read"):
        wb.load(tmp_path / "gone.mlir")

import numpy as np
import pytest

import workbench as wb
from tests.stages import assert_every_stage, op_names

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_inline_leaves_one_function():
    text = """
    func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
      %0 = call @twice(%x) : (tensor<2x3xf32>) -> tensor<2x3xf32>
      %1 = call @twice(%0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
      return %1 : tensor<2x3xf32>
    }
    func.func private @twice(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
      %0 = stablehlo.add %x, %x : tensor<2x3xf32>
      return %0 : tensor<2x3xf32>
    }"""
    assert list(assert_every_stage(text, [X], 4 * X, "inline").final.symbols) == ["main"]


def test_a_recursive_function_is_not_inlined_and_still_runs():
    text = """
    func.func @main(%n: i64) -> i64 {
      %one = arith.constant 1 : i64
      %done = arith.cmpi sle, %n, %one : i64
      %r = scf.if %done -> (i64) { scf.yield %one : i64 } else {
        %less = arith.subi %n, %one : i64
        %rest = func.call @main(%less) : (i64) -> i64
        %product = arith.muli %n, %rest : i64
        scf.yield %product : i64
      }
      return %r : i64
    }"""
    lowering = assert_every_stage(text, [5], np.int64(120))
    assert "calls itself" in lowering.stage("inline").declined[0].reason
    for run in wb.compile(lowering.final), lambda n: wb.interpret(lowering.final, n):
        with pytest.raises(wb.Error, match="nested"):
            run(10**6)


def test_canonicalize_folds_merges_and_drops():
    text = """
    func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
      %two = stablehlo.constant dense<2> : tensor<i32>
      %float = stablehlo.convert %two : (tensor<i32>) -> tensor<f32>
      %four = stablehlo.multiply %float, %float : tensor<f32>
      %fours = stablehlo.broadcast_in_dim %four, dims = [] : (tensor<f32>) -> tensor<2x3xf32>
      %t = stablehlo.transpose %x, dims = [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
      %same = stablehlo.transpose %t, dims = [1, 0] : (tensor<3x2xf32>) -> tensor<2x3xf32>
      %flat = stablehlo.reshape %x : (tensor<2x3xf32>) -> tensor<6xf32>
      %again = stablehlo.reshape %flat : (tensor<6xf32>) -> tensor<2x3xf32>
      %a = stablehlo.add %same, %fours : tensor<2x3xf32>
      %b = stablehlo.add %again, %fours : tensor<2x3xf32>
      %unused = stablehlo.exponential %a : tensor<2x3xf32>
      %r = stablehlo.multiply %a, %b : tensor<2x3xf32>
      return %r : tensor<2x3xf32>
    }"""
    final = assert_every_stage(text, [X], (X + 4) ** 2, "canonicalize", compiled=False).final
    assert op_names(final)[2:-1] == ["stablehlo.constant", "stablehlo.add", "stablehlo.multiply"]


def test_two_loads_with_a_store_between_are_not_duplicates():
    text = """
    func.func @main(%m: memref<f32>, %new: f32) -> f32 {
      %a = memref.load %m[] : memref<f32>
      memref.store %new, %m[] : memref<f32>
      %b = memref.load %m[] : memref<f32>
      %r = arith.subf %a, %b : f32
      return %r : f32
    }"""
    assert (
        wb.interpret(wb.lower(wb.parse(text), "canonicalize").final, np.array(5, np.float32), 2)
        == 3
    )

"""Updating in place must never be seen: the interpreter's tensors are the oracle."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from tests.reductions import COMBINERS, reduce_text
from tests.stages import assert_every_stage, assert_same, op_names, ops

T = "tensor<8xi32>"


@st.composite
def programs(draw):
    """Slices, updates, loops and branches, that use old versions of tensors at random."""
    names = (f"%v{n}" for n in range(10**6))

    def block(tensors, depth):
        lines, tensors = [], list(tensors)

        def pick():
            return draw(st.sampled_from(tensors[-2:] + tensors))

        for _ in range(draw(st.integers(1, 4))):
            kind, new, part, other = (
                draw(st.integers(0, 4 + 3 * (depth < 2))),
                next(names),
                next(names),
                next(names),
            )
            at, to, source = draw(st.sampled_from([0, 4])), draw(st.sampled_from([0, 2, 4])), pick()
            if kind == 0:
                lines += [
                    f"{part} = tensor.extract {pick()}[%c2] : {T}",
                    f"{new} = tensor.insert {part} into {source}[%c1] : {T}",
                ]
            elif kind == 1:
                lines.append(f"{new} = {accumulate(pick(), source, T)}")
            elif kind in (2, 3, 4):
                lines.append(
                    f"{part} = tensor.extract_slice {source}[{at}] [4] [1] : {T} to tensor<4xi32>"
                )
                lines.append(f"{other} = {accumulate('%small', part, 'tensor<4xi32>')}")
                target, to = (source, at) if kind == 2 else (pick(), to)
                lines.append(
                    f"{new} = tensor.insert_slice {part if kind == 4 else other} into {target}[{to}] [4] [1] : tensor<4xi32> into {T}"
                )
            elif kind == 5:
                then, otherwise = (block(tensors, depth + 1) for _ in range(2))
                branches = (
                    f"{{\n{text}\nscf.yield {draw(st.sampled_from(values))} : {T} }}"
                    for text, values in (then, otherwise)
                )
                lines.append(f"{new} = scf.if %go -> ({T}) {' else '.join(branches)}")
            else:
                second, (text, values) = next(names), block([*tensors, part, other], depth + 1)
                yields = ", ".join(draw(st.sampled_from(values[-3:])) for _ in range(2))
                lines.append(
                    f"{new}, {second} = scf.for {next(names)} = %c0 to %c2 step %c1 iter_args({part} = {source}, {other} = {pick()})"
                    f" -> ({T}, {T}) {{\n{text}\nscf.yield {yields} : {T}, {T} }}"
                )
                tensors.append(second)
            tensors.append(new)
        return "\n".join(lines), tensors

    def accumulate(x, into, type):
        a, b, c = next(names), next(names), next(names)
        return f"""linalg.generic {{indexing_maps = [#id, #id], iterator_types = ["parallel"]}} ins({x} : {type}) outs({into} : {type}) {{
            ^bb0({a}: i32, {b}: i32): {c} = arith.subi {a}, {b} : i32 linalg.yield {c} : i32 }} -> {type}"""

    start = f"%own = {accumulate('%x', '%y', T)}"
    text, tensors = block(["%x", "%y", "%own"], 0)
    results = ", ".join([tensors[-1], draw(st.sampled_from(tensors))])
    return f"""#id = affine_map<(d0) -> (d0)>
    func.func @main(%x: {T}, %y: {T}, %small: tensor<4xi32>, %go: i1) -> ({T}, {T}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      {start}
      {text}
      return {results} : {T}, {T}
    }}"""


def check_program(text, go, run):
    module = wb.parse(text)
    rng = np.random.default_rng(0)
    inputs = [*(rng.integers(-999, 999, n, np.int32) for n in (8, 8, 4)), np.bool_(go)]
    for array in inputs[:3]:
        array.flags.writeable = False
    before = [array.copy() for array in inputs]
    lowered = wb.lower(module, "bufferize").final
    assert not any(name.startswith("tensor.") for name in op_names(lowered))
    assert_same(run(lowered, inputs), wb.interpret(module, *inputs), where=f"{module}\n{lowered}")
    assert_same(inputs, before)


@settings(max_examples=150)
@given(programs(), st.booleans())
def test_random_updates_interpreted(text, go):
    check_program(text, go, lambda module, inputs: wb.interpret(module, *inputs))


@pytest.mark.slow
@settings(max_examples=8)
@given(programs(), st.booleans())
def test_random_updates_compiled(text, go):
    check_program(text, go, lambda module, inputs: wb.compile(module)(*inputs))


@pytest.mark.parametrize("axes", [[0], [1], [0, 1]])
def test_a_tiled_reduction_copies_nothing(axes):
    module = wb.parse(reduce_text([100, 103], axes, "f32", COMBINERS["add"]))
    buffers = wb.lower(module).stage("bufferize").module
    assert "memref.copy" not in op_names(buffers)
    assert len(ops(buffers, "memref.alloc")) == 1


def test_a_loop_updates_its_tensor_in_place():
    text = """
    func.func @main(%x: tensor<3xi32>) -> tensor<3xi32> {
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %r:2 = stablehlo.while(%i = %zero, %t = %x) : tensor<i32>, tensor<3xi32>
      cond {
        %three = stablehlo.constant dense<3> : tensor<i32>
        %more = stablehlo.compare LT, %i, %three : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      } do {
        %one = stablehlo.constant dense<1> : tensor<i32>
        %row = stablehlo.reshape %i : (tensor<i32>) -> tensor<1xi32>
        %u = stablehlo.dynamic_update_slice %t, %row, %i : (tensor<3xi32>, tensor<1xi32>, tensor<i32>) -> tensor<3xi32>
        %next = stablehlo.add %i, %one : tensor<i32>
        stablehlo.return %next, %u : tensor<i32>, tensor<3xi32>
      }
      return %r#1 : tensor<3xi32>
    }"""
    lowering = assert_every_stage(
        text, [np.int32([7, 7, 7])], np.int32([0, 1, 2]), compiled=["input"]
    )
    (loop,) = ops(lowering.stage("bufferize").module, "scf.while")
    assert all(op.operands[0].type.size == 1 for op in ops(loop, "memref.copy"))

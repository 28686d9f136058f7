import pytest

import workbench as wb
from tests.stages import ops

TEXT = """
func.func @main(%x: f32, %go: i1) -> f32 {
  %a = arith.negf %x : f32
  %b = scf.if %go -> (f32) {
    %inner = arith.mulf %a, %a : f32
    scf.yield %inner : f32
  } else {
    scf.yield %x : f32
  }
  %c = arith.addf %a, %b : f32
  return %c : f32
}"""


def one(module, name):
    (op,) = ops(module, name)
    return op


def test_values_know_their_uses():
    module = wb.parse(TEXT)
    negated = one(module, "arith.negf").result
    assert [(use.op.name, use.position) for use in negated.uses] == [
        ("arith.mulf", 0),
        ("arith.mulf", 1),
        ("arith.addf", 0),
    ]
    add = one(module, "arith.addf")
    add.set_operand(0, add.operands[1])
    assert [user.name for user in negated.users] == ["arith.mulf"]


def test_ops_know_where_they_were_written():
    assert str(one(wb.parse(TEXT, "f.mlir"), "arith.mulf").location) == "f.mlir:5:14"


@pytest.mark.parametrize(
    "user, definer",
    [
        ("arith.negf", "arith.addf"),
        ("arith.addf", "arith.mulf"),
        ("arith.mulf", "scf.if"),
        ("arith.addf", "arith.addf"),
    ],
    ids=["later", "inside a region", "the op around it", "itself"],
)
def test_a_definition_must_dominate_its_uses(user, definer):
    module = wb.parse(TEXT)
    one(module, user).set_operand(0, one(module, definer).result)
    with pytest.raises(wb.Error, match=f"{user} uses %\\w+ where it is not defined"):
        module.verify()


def test_a_function_cannot_use_another_functions_values():
    module = wb.parse(TEXT + TEXT.replace("@main", "@other"))
    first, second = ops(module, "arith.negf")
    second.set_operand(0, first.result)
    with pytest.raises(wb.Error, match="not defined"):
        module.verify()


def test_a_symbol_is_defined_once():
    with pytest.raises(wb.Error, match="defines @main a second time"):
        wb.parse(TEXT + TEXT)

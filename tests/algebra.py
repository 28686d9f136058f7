"""Programs and patterns from formulas, such as "add(x, multiply(y, 2))"."""

import ast
import re

import workbench as wb
from workbench.dialects.func import create_function
from workbench.ir import SCALARS, Block, Builder, Module, Region, TensorType, Value


def _build(b, formula, variables):
    """`gt(x, y)` compares, `f16(x)` converts, and any other name is a StableHLO op."""
    like = next(iter(variables.values())).type

    def build(node):
        if isinstance(node, ast.Name):
            return variables[node.id]
        if not isinstance(node, ast.Call):
            return b.constant(ast.literal_eval(node), like, "stablehlo.constant")
        name, operands = node.func.id.rstrip("_"), [build(each) for each in node.args]
        if name in SCALARS:
            return b.value("stablehlo.convert", *operands, type=like.with_element(SCALARS[name]))
        if name in ("lt", "le", "gt", "ge", "eq", "ne"):
            return b.value("stablehlo.compare", *operands, comparison_direction=name.upper())
        if name == "batch_norm":
            op = "stablehlo.batch_norm_inference"
            return b.value(op, *operands, epsilon=0.125, feature_index=0)
        return b.value(f"stablehlo.{name}", *operands)

    result = build(ast.parse(formula, mode="eval").body)
    assert isinstance(result, Value)
    return result


def program(formula, element="f32", shape=(4,)):
    names = sorted(set(re.findall(r"\b[xyz]\b", formula)))
    module = Module(regions=[Region(Block())])
    b = Builder(module.body)
    with b.region([TensorType(shape, SCALARS[element])] * len(names), isolated=True) as body:
        b.create(
            "func.return", [_build(b, formula, dict(zip(names, body.block.arguments, strict=True)))]
        )
    create_function(b, "main", body)
    return wb.parse(str(module))


def rewritten(before, after, element="f32", shape=(4,)):
    """The lowering in which the pattern `rule` turns one formula into the other."""
    done = []

    @wb.pattern("func.return")
    def rule(op, rewriter):
        if not done:
            done.append(op)
            rewriter.set_operand(
                op, 0, _build(rewriter, after, dict(zip("xyz", op.parent.arguments, strict=False)))
            )

    return wb.lower(program(before, element, shape), [rule])

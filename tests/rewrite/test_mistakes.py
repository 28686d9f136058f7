import pytest

import workbench as wb
from tests.algebra import program
from workbench.ir import F64, REGISTRY


def scale(factors):
    return factors["missing"]


def retype(op, r):
    op.result.type = op.type.with_element(F64)


def use_too_early(op, r):
    r.replace(op, r.value("stablehlo.negate", op.next.result))


MISTAKES = [
    (
        lambda op, r: r.replace(op, r.value("stablehlo.not", op.operands[0])),
        "left the program invalid: stablehlo.not works on",
    ),
    (use_too_early, "left the program invalid: .* a definition must come first"),
    (lambda op, r: r.replace(op, r.value("stablehlo.abs", op.result)), "use before its definition"),
    (
        lambda op, r: r.replace(op, r.value("stablehlo.is_finite", op.operands[0])),
        "cannot be replaced by a tensor<4xi1>",
    ),
    (lambda op, r: r.erase(op), "cannot be erased while"),
    (lambda op, r: [r.replace(op, op.operands[0]), r.erase(op)], "already erased"),
    (lambda op, r: r.replace(op, None), "only by values"),
    (lambda op, r: r.value("stablehlo.abs", op.operands[0]), "call rewriter.replace"),
    (lambda op, r: [r.constant(7, op.type), r.decline("no")], "put the guards first"),
    (lambda op, r: scale({}), "raised KeyError: 'missing'"),
    (lambda op, r: op.attributes.update(done=True), "changed `done` of the stablehlo.sine behind"),
    (lambda op, r: op.set_operand(0, op.parent.arguments[0]), "changed the operands .* behind"),
    (lambda op, r: setattr(op, "name", "stablehlo.cosine"), "renamed a stablehlo.sine behind"),
    (retype, "changed the results .* behind"),
    (
        lambda op, r: op.parent.insert(REGISTRY["stablehlo.abs"](op.operands, [op.type]), op),
        "behind the rewriter's back",
    ),
]


@pytest.mark.parametrize("padding", [0, 100], ids=["small", "large"])
@pytest.mark.parametrize("mistake, cause", MISTAKES)
def test_a_mistake_is_reported_at_the_rewrite_that_made_it(mistake, cause, padding):
    @wb.pattern("stablehlo.cosine", "stablehlo.tan")
    def harmless(op, rewriter):
        if not op.attributes:
            rewriter.set_attribute(op, "seen", True)

    @wb.pattern("stablehlo.sine")
    def careless(op, rewriter):
        return mistake(op, rewriter)

    module = program("floor(" * padding + "tan(sine(cosine(cosine(x))))" + ")" * padding)
    text = str(module)
    with pytest.raises(wb.Error, match=f"rewrite 2 of mine, by careless, .*{cause}") as raised:
        wb.lower(module, wb.define_pass("mine", harmless, careless))
    assert (raised.value.stage, raised.value.pattern, raised.value.index) == ("mine", "careless", 2)
    assert raised.value.location.line == 5 and str(module) == text


@pytest.mark.parametrize(
    "call, cause",
    [
        ('value("stablehlo.transpose", x, dims=[0])', "needs the attribute `permutation`"),
        ('value("stablehlo.abs", x, result_types=[])', "an argument of `create`, not of `value`"),
        ('value("func.return", x)', "has 0 results, so it is made with `create`"),
        ("value(x, x)", "`name` of rewriter.value must be the name of an op.*not the value %"),
        ('create("stablehlo.abs", x)', "`operands` of rewriter.create must be a list"),
        ('create("stablehlo.abs", [x], x.type)', "`result_types` .* must be a list of types"),
        ('create("stablehlo.abs", [x], None, [1])', "`attributes` .* must be a dict"),
        (
            'constant(0.5, x.type, "half")',
            "must be an op such as \"stablehlo.constant\", not 'half'",
        ),
        ("constant(x.type, 0.5)", "`type` of rewriter.constant must be a type.*not 0.5"),
        ("constant(None, x.type)", "tensor<4xf32> cannot hold None"),
        ("constant([1, 2], x.type)", r"cannot hold \[1, 2\]"),
        ("erase(op.result)", "`op` of rewriter.erase must be an op"),
        ("clone(op, [x])", "must be a dict from values to values"),
        ("set_operand(op, 1, x)", "has 1 operand, so none at 1"),
        ("region(x.type).__enter__()", "`argument_types` of rewriter.region must be a list"),
        ("move_before(rewriter.module)", "is not in a block"),
        ("constant(wb.splat_value(op), x.type)", "splat_value needs a value"),
    ],
)
def test_a_wrong_call_of_the_rewriter_says_what_it_takes(call, cause):
    @wb.pattern("stablehlo.sine")
    def careless(op, rewriter):
        eval(f"rewriter.{call}", {"op": op, "rewriter": rewriter, "x": op.operands[0], "wb": wb})

    with pytest.raises(wb.Error, match=f"by careless, cannot be made: .*{cause}"):
        wb.lower(program("sine(x)"), [careless])


@pytest.mark.parametrize("element, number", [("f32", 0.5), ("i32", 3), ("complex<f32>", 2)])
def test_the_advice_for_a_constant_of_unknown_size_works(element, number):
    module = wb.parse(f"""func.func @main(%x: tensor<?x{element}>) -> tensor<?x{element}> {{
      %y = stablehlo.negate %x : tensor<?x{element}>
      return %y : tensor<?x{element}>
    }}""")

    def lowered(call):
        def fill(op, rewriter):
            rewriter.replace(op, eval(call, {"rewriter": rewriter, "x": op.operands[0]}))

        return wb.lower(module, [wb.pattern("stablehlo.negate")(fill)]).final

    with pytest.raises(wb.Error, match="needs all its sizes") as raised:
        lowered(f'rewriter.constant({number}, x.type, "stablehlo.constant")')
    advised = lowered(raised.value.cause.partition(", use ")[2])
    for result in advised, wb.parse(str(advised)), wb.lower(advised).final:
        assert wb.interpret(result, [1, 2]).tolist() == [number] * 2


def test_an_exception_shows_only_the_students_frames():
    @wb.pattern("stablehlo.sine")
    def careless(op, rewriter):
        scale({})

    with pytest.raises(wb.Error) as raised:
        wb.lower(program("sine(x)"), [careless])
    shown = "\n".join(raised.value._render_traceback_())
    assert (
        "in careless\n    scale({})" in shown and 'in scale\n    return factors["missing"]' in shown
    )
    assert "driver.py" not in shown and "patterns.py" not in shown


def test_patterns_that_undo_each_other_are_both_named():
    def turning(old, new):
        def turn(op, rewriter):
            rewriter.replace(op, rewriter.value(f"stablehlo.{new}", *op.operands))

        turn.__name__ = f"to_{new}"
        return wb.pattern(f"stablehlo.{old}")(turn)

    both = wb.define_pass("both", turning("sine", "tan"), turning("tan", "sine"))
    with pytest.raises(wb.Error, match="never settles.*to_tan and to_sine undo each other"):
        wb.lower(program("sine(x)"), both)


def test_ops_that_are_made_and_not_used_are_no_rewrite():
    @wb.pattern("stablehlo.sine")
    def forgetful(op, rewriter):
        rewriter.create("stablehlo.cosine", op.operands)

    stage = wb.lower(program("sine(x)"), [forgetful]).stages[1]
    assert not stage.rewrites and "did not call rewriter.replace" in stage.declined[0].reason

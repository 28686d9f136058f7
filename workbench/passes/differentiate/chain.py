"""The chain rule, and what a rule for one op is.

The gradient of a value says how the program's result changes with each of its elements. That of the
result itself is 1. Going backwards, each op's rule turns the gradients of its results into those of
its operands. A value that is used several times gets the sum.
"""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any

from workbench import build
from workbench.dialects.func import Function, Return, entry_function
from workbench.dialects.grad import Pullback
from workbench.ir import (
    Error,
    Module,
    Operation,
    TensorType,
    Value,
    counted,
    current_builder,
    types_of,
)
from workbench.ir.types import FunctionType, compatible, type_list
from workbench.rewrite import Pattern, Rewriter, pattern
from workbench.rewrite.patterns import Root

Gradients = dict[Value, Value]
"""By the value that each is of. A value that has none has a gradient of zero."""

Given = Value | Sequence[Value | None] | Gradients
"""What a rule returns: a gradient, or None, for each operand in order; or Gradients."""

_STEPS = "sign", "floor", "ceil", "round_nearest_afz", "round_nearest_even", "bitcast_convert"
FLAT = {f"stablehlo.{name}" for name in _STEPS}
"""Ops whose slope is zero wherever they have one."""


@pattern(Module)
def chain_rule(
    op: Module,
    rewriter: Rewriter,
    *,
    argnums: Sequence[int] = (0,),
    with_value: bool = False,
    entry: str | None = None,
) -> None:
    """Write down the backward half: a pullback for each op that matters, the last op first.

        %y = multiply %x, %w;  %loss = reduce %y;  return %loss
    goes on with
        %dy = pullback(%loss) given (1) onto (%y)
        %dx = pullback(%y) given (%dy) onto (%x);  return %dx
    """
    function = entry_function(op, entry)
    arguments, end = _arguments(function, argnums), function.body.terminator
    (loss,) = end.operands
    rewriter.move_before(end)
    found = backward(function.body.ops[:-1], arguments, [(loss, build.constant(1, loss.type))])
    results = [loss] * with_value + [found.get(x) or zeros_like(x) for x in arguments]
    rewriter.location, rewriter.origin = end.location, end.id
    Return.make(results)
    rewriter.erase(end)
    signature = FunctionType(function.function_type.inputs, types_of(results))
    rewriter.set_attribute(function, "function_type", signature)
    if function.res_attrs:
        rewriter.set_attribute(function, "res_attrs", [{}] * len(results))
    for other in op.body.ops:  # One that could not be inlined stays.
        is_entry = isinstance(other, Function) and other.sym_visibility == "public"
        if is_entry and other is not function and not _is_called(other, function):
            rewriter.erase(other)


def backward(
    ops: Sequence[Operation], inputs: Iterable[Value], seeds: Iterable[tuple[Value, Value]]
) -> Gradients:
    """From the gradients of some results of `ops`, those of the `inputs` that they depend on."""
    rewriter = current_builder()
    assert isinstance(rewriter, Rewriter)
    active, saved = depending_on(inputs, ops), (rewriter.location, rewriter.origin)
    gradients = summed((value, gradient) for value, gradient in seeds if value in active)
    for op in reversed(ops):
        if outputs := [result for result in op.results if result in gradients]:
            rewriter.location, rewriter.origin = op.location, op.id
            used = [x for x in used_by(op) if x in active]
            pullback = Pullback.make(outputs, [gradients.pop(y) for y in outputs], used)
            summed(zip(used, pullback.results, strict=True), gradients)
    rewriter.location, rewriter.origin = saved
    return gradients


def depending_on(inputs: Iterable[Value], ops: Sequence[Operation]) -> set[Value]:
    """The *active* values: those that change, and smoothly, when the inputs do."""
    active = {x for x in inputs if can_change(x)}
    for op in ops:
        if op.name not in FLAT and not active.isdisjoint(used_by(op)):
            active.update(filter(can_change, op.results))
    return active


def can_change(value: Value) -> bool:
    """An integer or a boolean cannot change by a little, and nor can a tensor with no elements."""
    return not value.type.element.is_integer and 0 not in value.type.shape


def used_by(op: Operation) -> list[Value]:
    captured = (value for region in op.regions for value in region.captures())
    return list(dict.fromkeys([*op.operands, *captured]))


def summed(pairs: Iterable[tuple[Value, Value | None]], into: Gradients | None = None) -> Gradients:
    totals = {} if into is None else into
    for value, gradient in pairs:
        if gradient is not None:
            totals[value] = totals[value] + gradient if value in totals else gradient
    return totals


def zeros_like(value: Value) -> Value:
    return build.constant_like(value, 0)


def gradient_rule(*roots: Root) -> Callable[[Callable[..., Given]], Pattern]:
    """Make `function(op, g)` the rule for these ops. `g` is the gradient of the op's result.

    It returns the gradient of each operand, in order. An op with several results gets a `g` for
    each. The rule is a pattern, so it can be swapped, and each use of it is a rewrite.
    """

    def decorate(rule: Callable[..., Given]) -> Pattern:
        @functools.wraps(rule)
        def apply(op: Operation, rewriter: Rewriter) -> None:
            if not (pullback := pullback_of(op)):
                return rewriter.skip("no gradient flows back through it")
            if any(x.type.element.kind != "float" for x in (*pullback.inputs, *pullback.outputs)):
                raise op.error("cannot be differentiated: only real floats have gradients here")
            rewriter.move_before(pullback)
            known = dict(zip(pullback.outputs, pullback.gradients, strict=True))
            given = rule(op, *(known.get(y) or zeros_like(y) for y in op.results))
            found = _by_value(op, given, pullback.inputs)
            gradients = [found.get(x) or zeros_like(x) for x in pullback.inputs]
            rewriter.replace_casting(pullback, gradients)

        return pattern(*roots)(apply)

    return decorate


def pullback_of(op: Operation) -> Pullback | None:
    users = ((y, user) for y in op.results for user in y.users)
    return next(
        (user for y, user in users if isinstance(user, Pullback) and y in user.outputs), None
    )


def wanted(op: Operation) -> Sequence[Value]:
    """For a rule: the values whose gradients are needed. Any others that it makes are erased."""
    pullback = pullback_of(op)
    assert pullback is not None, "only a rule asks"
    return pullback.inputs


def by_formula(
    op: Operation, formula: Callable[[], Sequence[Value]], gradients: Sequence[Value]
) -> Gradients:
    """For a rule: differentiate simpler ops that give the same results as `op`."""
    return through(formula, wanted(op), gradients)


def through(
    formula: Callable[[], Sequence[Value]], inputs: Iterable[Value], gradients: Sequence[Value]
) -> Gradients:
    """Build `formula`, and then the backward half of just those ops."""
    b = current_builder()
    old = set(b.block.ops)
    results = formula()
    new = [op for op in b.block.ops if op not in old]
    return backward(new, inputs, zip(results, gradients, strict=True))


def require_known_sizes(op: Operation) -> None:
    if not all(x.type.is_static for x in (*op.operands, *op.results)):
        raise op.error("can be differentiated only if its sizes are known, and it has a `?`")


@pattern(Module)
def refuse_without_rule(op: Module, rewriter: Rewriter) -> None:
    """Stop if a gradient has to pass through ops that have no rule, and name them all."""
    stuck = [x.outputs[0].op for x in op.walk() if isinstance(x, Pullback)]
    if not stuck:
        return rewriter.skip("every op had a rule")
    names = ", ".join(dict.fromkeys(_name_of(x) for x in reversed(stuck) if x))
    assert stuck[-1] is not None
    cause = f"there is no rule to differentiate {names}; you can write one with @wb.gradient_rule"
    raise Error(cause, stuck[-1].location)


def rules_of(*modules: ModuleType) -> list[Pattern]:
    members = (member for module in modules for member in vars(module).values())
    return [x for x in members if isinstance(x, Pattern) and hasattr(x.function, "__wrapped__")]


def _name_of(op: Operation) -> str:
    target = op.attributes.get("call_target_name") or op.attributes.get("callee")
    return f"{op.name} {target}" if target else op.name


def _is_called(function: Operation, caller: Function) -> bool:
    return any(op.called is function for op in caller.walk())


def _arguments(function: Function, argnums: Sequence[int]) -> list[Value]:
    inputs, results = function.function_type.inputs, function.function_type.results
    name, place = f"@{function.sym_name}", function.location
    if [type == TensorType((), type.element) and type.element.kind for type in results] != [
        "float"
    ]:
        raise Error(
            f"a gradient is of one float, such as a loss, but {name} gives "
            f"({type_list(results)}); sum it up first",
            place,
        )
    for number in argnums:
        if not -len(inputs) <= number < len(inputs):
            raise Error(f"{name} has {counted(len(inputs), 'input')}, so none at {number}", place)
        if not isinstance(inputs[number], TensorType) or inputs[number].element.kind != "float":
            cause = f"input {number} of {name} is {inputs[number]}"
            raise Error(f"{cause}, and only a tensor of floats has a gradient", place)
    return [function.body.arguments[number] for number in argnums]


def _by_value(op: Operation, given: Any, inputs: Sequence[Value]) -> Gradients:
    """What a rule has returned, once it is known to make sense."""
    if not isinstance(given, Mapping):
        given = [given] if isinstance(given, Value) else given
        if not isinstance(given, Sequence) or len(given) != len(op.operands):
            needed = counted(len(op.operands), "gradient")
            raise op.error(f"needs its rule to return {needed}, one for each operand, not {given}")
    pairs = given.items() if isinstance(given, Mapping) else zip(op.operands, given, strict=True)
    needed_pairs = [(x, gradient) for x, gradient in pairs if x in inputs]
    for x, gradient in needed_pairs:
        if gradient is not None and not (isinstance(gradient, Value) and _fits(gradient, x)):
            what = f"a {gradient.type}" if isinstance(gradient, Value) else repr(gradient)
            raise op.error(f"needs a {x.type} as the gradient of {x}, but its rule gives {what}")
    return summed(needed_pairs)


def _fits(gradient: Value, x: Value) -> bool:
    same_element = gradient.type.element == x.type.element
    return same_element and compatible(gradient.type.shape, x.type.shape)

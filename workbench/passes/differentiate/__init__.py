"""`differentiate`: reverse-mode automatic differentiation, as rewrites.

`chain.py` is the algorithm. The other files have a rule for each op.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace

from workbench.dialects.func import entry_function
from workbench.ir import Error, Module
from workbench.passes.differentiate import (
    control_flow,
    elementwise,
    indexing,
    products,
    reductions,
    shapes,
)
from workbench.passes.differentiate.chain import chain_rule, refuse_without_rule, rules_of
from workbench.rewrite import (
    PASSES,
    Pass,
    Pattern,
    Phase,
    borrowed,
    define_pass,
    lower,
    once,
    repeatedly,
)

RULES = rules_of(elementwise, shapes, reductions, products, indexing, control_flow)
RULES += elementwise.BY_SLOPE

_SHORTHANDS = (
    *("make_broadcast_explicit", "name_broadcast_axes", "constant_like_to_broadcast"),
    *("unfuse_batch_norm", "unfuse_batch_statistics", "unfuse_batch_gradient"),
    *("library_call_to_chlo", "use_stablehlo_op"),
)


def _phases(first: Pattern, rules: Sequence[Pattern] = ()) -> list[Phase]:
    return [
        *PASSES["inline"].phases,
        repeatedly(*borrowed("hlo-preprocess", *_SHORTHANDS)),
        once(first),
        repeatedly(*rules, *RULES, bottom_up=True),
        once(refuse_without_rule),
        repeatedly(control_flow.drop_unused_tapes, control_flow.add_slice_in_place),
    ]


@define_pass("differentiate")
def differentiate(*, argnums: tuple[int, ...] = (0,), with_value: bool = False) -> list[Phase]:
    """Make the program give the gradient of its result, by the arguments in `argnums`.

    The result must be one float. With `with-value`, it is still given, before the gradients. Unlike
    every other pass, this changes what the program computes, so it is checked against differences.
    """
    return _phases(chain_rule.using(argnums=argnums, with_value=with_value))


def grad(
    module: Module,
    argnums: int | Sequence[int] = 0,
    entry: str | None = None,
    *,
    with_value: bool = False,
    rules: Sequence[Pattern] = (),
) -> Module:
    """As `jax.grad`: a program with the same inputs, which gives the gradient by those named.

    `with_value` puts the value first. `rules` are tried before the built-in ones.
    """
    entry_function(module, entry)
    return lower(module, differentiating(argnums, entry, with_value=with_value, rules=rules)).final


def differentiating(
    argnums: int | Sequence[int] = 0,
    entry: str | None = None,
    *,
    with_value: bool = False,
    rules: Sequence[Pattern] = (),
) -> Pass:
    """The pass that `wb.grad` runs, to put in a pipeline, step through and check."""
    numbers = tuple(argnums) if isinstance(argnums, Sequence) else (argnums,)
    if not numbers or not all(type(number) is int for number in numbers):
        raise Error(f"argnums must be the position of an argument, or several, not {argnums!r}")
    if isinstance(rules, Pattern) or not all(isinstance(rule, Pattern) for rule in rules):
        raise Error('rules must be a list of functions that have @wb.gradient_rule("the.op") above')

    @functools.wraps(differentiate.plan)
    def plan(*, argnums: tuple[int, ...], with_value: bool) -> list[Phase]:
        first = chain_rule.using(argnums=argnums, with_value=with_value, entry=entry)
        return _phases(first, rules)

    settings = {"argnums": numbers, "with-value": bool(with_value)}
    return replace(differentiate, plan=plan, settings=settings)

"""`workbench.build` in its older form, which takes the builder `b` first and loops as callbacks.

Notebooks that were written with it keep working. No pass uses it.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from workbench import build
from workbench.ir import Builder, Index, ScalarType, Value, known, wrapped  # noqa: F401

Values = Sequence[Value]


def taking_builder(function: Callable[..., Any]) -> Callable[..., Any]:
    def with_builder(b: Builder, *arguments: Any, **keywords: Any) -> Any:
        with b:
            return function(*arguments, **keywords)

    return with_builder


def _operation(name: str) -> Callable[..., Any]:
    return taking_builder(lambda x, y: build.apply(name, x, y))


add, subtract, multiply = map(_operation, ("add", "subtract", "multiply"))
minimum, maximum, remainder = map(_operation, ("minimum", "maximum", "remainder"))
floor_divide, ceil_divide = map(_operation, ("floor_divide", "ceil_divide"))
clamp, apply_map = taking_builder(build.clamp), taking_builder(build.apply_map)
size_of, sizes_of = taking_builder(build.size_of), taking_builder(build.sizes_of)
take_slice, put_slice = taking_builder(build.take_slice), taking_builder(build.put_slice)
collapse, reshape = taking_builder(build.collapse), taking_builder(build.regroup)
cast = taking_builder(build.cast)
empty_tensor = taking_builder(build.empty_tensor)


def product(b: Builder, factors: Iterable[Index]) -> Index:
    return functools.reduce(functools.partial(multiply, b), factors, 1)


def compare(b: Builder, predicate: str, x: Index, y: Index) -> Value:
    return b.value("arith.cmpi", b.index(x), b.index(y), predicate=predicate)


def allocate(
    b: Builder, sizes: Sequence[Index], element: ScalarType, op: str = "memref.alloc"
) -> Value:
    with b:
        return build.allocate(sizes, element, on_stack=op == "memref.alloca")


def load(b: Builder, buffer: Value, position: Sequence[Index]) -> Value:
    return b.value("memref.load", buffer, position)


def store(b: Builder, value: Value, buffer: Value, position: Sequence[Index]) -> None:
    b.create("memref.store", [value, buffer, position])


def loop(
    b: Builder,
    bounds: tuple[Index, Index, Index],
    inits: Values,
    body: Callable[[Value, Values], Values | None],
) -> Values:
    with b, build.loop(*bounds, carrying=inits) as state:
        state.next(*body(state.counter, state.carried) or [])
    return state.results


def loop_nest(b: Builder, sizes: Sequence[Index], body: Callable[[list[Index]], object]) -> None:
    with b, build.nest(sizes) as position:
        body(position)


def updating_nest(
    b: Builder, sizes: Sequence[Index], start: Value, body: Callable[[Value, list[Index]], Value]
) -> Value:
    with b, build.loops(sizes, carrying=[start]) as state:
        state.next(body(state.carried[0], list(state.position)))
    return state.results[0]


def branch(
    b: Builder,
    condition: Value,
    then: Callable[[], Values | None],
    otherwise: Callable[[], Values | None] | None = None,
) -> Values:
    with b, build.when(condition) as taken:
        taken.gives(*then() or [])
        if otherwise is not None:
            taken.otherwise()
            taken.gives(*otherwise() or [])
    return taken.results

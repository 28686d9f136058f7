"""Sorting by keys. A comparator runs n log n times, so what it does to one element can go first."""

from collections.abc import Hashable

from workbench import build
from workbench.dialects.linalg_ext.base import Yield
from workbench.dialects.linalg_ext.sort import Sort
from workbench.ir import AffineMap, Operation, Value, fingerprint
from workbench.rewrite import Rewriter, pattern

MIN_LENGTH = 16


@pattern(Sort)
def precompute_sort_keys(op: Sort, rewriter: Rewriter) -> None:
    """Compute what the comparator makes of each element once, and sort that along with it.

    JAX compares floats by integers that it makes of their bits, so that NaN has a place.

        sort outs(%x) { key(a) < key(b) }
    becomes
        %keys = linalg.generic ins(%x) { key }
        sort outs(%x, %keys) { a_key < b_key }
    """
    if not op.on_tensors or any(inner.regions or inner.has_effects for inner in op.body.ops[:-1]):
        return rewriter.skip("it works on memrefs, or its comparator is more than arithmetic")
    formulas = _formulas_of_one_side(op)
    # A key is where the work on one element ends: an op that looks at both uses it.
    keys = [x for x in formulas if x.op and not all(_is_one_sided(u, formulas) for u in x.users)]
    distinct = list({formulas[key][1]: key for key in keys}.values())
    if not distinct:
        return rewriter.decline("its comparator takes the elements as they are")
    if 0 <= (length := op.static_domain()[op.dimension]) < MIN_LENGTH:
        return rewriter.decline(f"with rows of {length}, an element is compared only a few times")
    count = len(op.outputs)

    def compute_keys(*elements: Value) -> list[Value]:
        mapping = {argument: elements[argument.position // 2] for argument in op.body.arguments}
        for inner in op.body.ops[:-1]:
            build.clone(inner, mapping)
        return [mapping[key] for key in distinct]

    def compare(*elements: Value) -> Value:
        numbers = {formulas[key][1]: count + n for n, key in enumerate(distinct)}
        given = {key: elements[2 * numbers[formulas[key][1]] + formulas[key][0]] for key in keys}
        return build.inline(op.body, elements[: 2 * count], given)[0]

    sizes = build.sizes_of(op.outputs[0])
    blanks = [build.empty_tensor(sizes, key.type.element) for key in distinct]
    maps = [AffineMap.identity(len(sizes))] * (count + len(blanks))
    tensors = [*op.outputs, *build.generic(op.outputs, blanks, maps, compute_keys)]
    region = build.region_of([x.type.element for x in tensors for _ in range(2)], compare, Yield)
    rewriter.replace(op, op.with_operands(rewriter, [], tensors, [region]).results[:count])


Formulas = dict[Value, tuple[int, Hashable]]
"""For a value: its side (0 or 1), and a number that the same value of the other side has too."""


def _is_one_sided(op: Operation, formulas: Formulas) -> bool:
    return bool(op.results) and op.results[0] in formulas


def _formulas_of_one_side(op: Sort) -> Formulas:
    """The values of the comparator that depend on just one of the two elements."""
    found: Formulas = {x: (x.position % 2, ("given", x.position // 2)) for x in op.body.arguments}
    numbers: dict[Hashable, int] = {}
    for inner in op.body.ops[:-1]:
        local = [
            x for x in inner.operands if x.block is op.body and not (x.op and x.op.is_constant)
        ]
        sides = {found[x][0] if x in found else None for x in local}
        if sides in ({0}, {1}) and len(inner.results) == 1 and not inner.type.rank:
            operands = tuple(found[x][1] if x in found else x for x in inner.operands)
            formula = inner.name, inner.type, fingerprint(inner.attributes), operands
            found[inner.result] = int(sides == {1}), numbers.setdefault(formula, len(numbers))
    return found

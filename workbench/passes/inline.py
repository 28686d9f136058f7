"""`inline`: replace each call by the body of the function that it calls."""

from workbench.dialects.func import Call, Function, Return
from workbench.dialects.stablehlo.structure import Composite
from workbench.ir import Module, Operation, Symbol, lookup
from workbench.limits import MAX_CALL_DEPTH, MAX_NEW_OPS, MAX_OPS
from workbench.passes.shared.constraints import assert_constraints
from workbench.rewrite import EXTRAS, Phase, Rewriter, define_pass, once, pattern, repeatedly


@pattern(Module)
def refuse_runaway_inlining(op: Module, rewriter: Rewriter) -> None:
    """Stop before inlining too much: 40 functions that each call the next twice make 2^40 ops."""
    sizes: dict[Operation, int] = {}

    def inlined_size(function: Operation, depth: int) -> int:
        if function not in sizes:
            sizes[function] = 0  # A function that calls itself is not inlined.
            if depth > MAX_CALL_DEPTH:
                raise function.error(f"is called more than {MAX_CALL_DEPTH} calls deep")
            sizes[function] = sum(
                inlined_size(x.function, depth + 1) if isinstance(x, Call | Composite) else 1
                for x in function.walk()
                if x is not function and not isinstance(x, Return)
            )
        return sizes[function]

    total = 0
    for function in (f for f in op.body.ops if isinstance(f, Function)):
        total += inlined_size(function, 0)
        if sizes[function] > MAX_OPS or total > MAX_NEW_OPS:
            raise function.error(f"grows past the limit of {MAX_OPS:,} ops when calls are inlined")
    rewriter.skip(f"with every call inlined it has only {total:,} ops")


@pattern(Call, Composite)
def inline_call(op: Call | Composite, rewriter: Rewriter) -> None:
    """Put a copy of the called function's body in place of the call, or of the composite."""
    function = op.function
    if not function.has_body:
        return rewriter.decline(f"@{function.sym_name} has no body")
    if len(function.regions[0].blocks) > 1:
        return rewriter.decline(f"@{function.sym_name} has branches between blocks")
    if isinstance(op, Call) and (op.no_inline or function.no_inline) and _can_stay(op):
        return rewriter.decline(f"this call of @{function.sym_name} is marked `no_inline`")
    if function in _reachable_from([function]):
        return rewriter.decline(f"@{function.sym_name} calls itself, so inlining would never end")
    rewriter.replace(op, rewriter.inline(function.body, op.operands))


def _can_stay(call: Call) -> bool:
    """Whether the call is in plain control flow. One in a combiner or a nest must be inlined."""
    return all(
        op.name.startswith(("builtin.", "func.", "scf.", "affine.")) for op in call.ancestors()
    )


@pattern(Module)
def erase_unused_functions(op: Module, rewriter: Rewriter) -> None:
    """Erase the private functions that no public one calls any more."""
    functions = [f for f in op.body.ops if isinstance(f, Function)]
    private = [f for f in functions if f.sym_visibility == "private" and f.sym_name != "main"]
    if len(private) == len(functions):
        return rewriter.skip("no function is public, so any may be the one to run")
    needed = _reachable_from(list(set(op.body.ops) - set(private)))
    if needed.issuperset(private):
        return rewriter.skip("no private function is unused")
    for function in (function for function in private if function not in needed):
        rewriter.erase(function)


def _reachable_from(roots: list[Operation]) -> set[Operation]:
    """Everything that these ops refer to by name, directly or not."""
    reached: set[Operation] = set()
    pending = list(roots)
    while pending:
        for op in pending.pop().walk():
            symbols = _symbols_in(op.attributes)
            found = {target for symbol in symbols if (target := lookup(op, symbol))} - reached
            reached |= found
            pending += found
    return reached


def _symbols_in(attribute: object) -> list[Symbol]:
    if isinstance(attribute, Symbol):
        return [attribute]
    members = list(attribute.values()) if isinstance(attribute, dict) else attribute
    if not isinstance(members, list | tuple):
        return []
    return [symbol for member in members for symbol in _symbols_in(member)]


@define_pass("inline")
def inline() -> list[Phase]:
    """Replace calls by their functions' bodies, so that later passes see the whole program.

    Every pipeline starts here, so this is also where the checks on `?` sizes are written down,
    and where the ops that we only read, such as `affine.for`, become ops that we lower.
    """
    return [
        once(refuse_runaway_inlining, assert_constraints),
        repeatedly(*EXTRAS["inline, first"]),
        repeatedly(inline_call, *EXTRAS["inline"]),
        once(erase_unused_functions),
    ]

"""`plan-memory`: one allocation, in which buffers that never live together share their bytes.

It is register allocation, for things of many sizes.
"""

from collections.abc import Mapping

from workbench import build
from workbench.analysis.lifetimes import Lifetime, lifetimes, size_in_bytes
from workbench.dialects import memref
from workbench.dialects.extras.memref import View
from workbench.dialects.func import Function
from workbench.ir import SCALARS, Value
from workbench.rewrite import Phase, Rewriter, define_pass, once, pattern

ALIGNMENT = 64  # A cache line.


@pattern(Function)
def place_in_arena(op: Function, rewriter: Rewriter) -> None:
    """Make each temporary buffer a view of one arena.

        %a = memref.alloc;  ...  %b = memref.alloc;  ...  %c = memref.alloc
    becomes, if %a is dead before %c is made,
        %arena = memref.alloc;  %a = view %arena[0];  %b = view %arena[4096];  %c = view %arena[0]
    """
    if len(op.regions[0].blocks) != 1:
        return rewriter.skip("its body is not one block")
    ops = op.body.ops
    temporaries = {
        x: life for x, life in lifetimes(op.body).items() if life.last < len(ops) - 1 and _fits(x)
    }
    if len(temporaries) < 2:
        return rewriter.decline("it has fewer than two temporary buffers of known size")
    offsets = first_fit(temporaries)
    rewriter.move_before(ops[min(life.first for life in temporaries.values())])
    arena = build.allocate([max(at + _room(x) for x, at in offsets.items())], SCALARS["i8"])
    for buffer, life in temporaries.items():
        allocation = ops[life.first]
        rewriter.move_before(allocation)
        rewriter.location, rewriter.origin = allocation.location, allocation.id
        rewriter.replace(allocation, View.of(arena, offsets[buffer], [], type=buffer.type))


def first_fit(buffers: Mapping[Value, Lifetime]) -> dict[Value, int]:
    """The largest goes first. Each takes the lowest gap that is free for as long as it lives.

    The best plan is NP-hard to find. This one is seldom much above the peak of the live bytes.
    """
    offsets: dict[Value, int] = {}
    for buffer in sorted(buffers, key=_room, reverse=True):
        rivals = (x for x in offsets if buffers[x].overlaps(buffers[buffer]))
        offset = 0
        for rival in sorted(rivals, key=offsets.__getitem__):
            if offset + _room(buffer) <= offsets[rival]:
                break
            offset = max(offset, offsets[rival] + _room(rival))
        offsets[buffer] = offset
    return offsets


def _room(buffer: Value) -> int:
    return -(-size_in_bytes(buffer) // ALIGNMENT) * ALIGNMENT


def _fits(x: Value) -> bool:
    """A buffer that the program frees or resizes by itself must stay one of its own."""
    is_managed = any(user.name in ("memref.dealloc", "memref.realloc") for user in x.users)
    is_arena = any(isinstance(user, View) for user in x.users)
    return type(x.op) is memref.Alloc and size_in_bytes(x) > 0 and not (is_managed or is_arena)


@define_pass("plan-memory")
def plan_memory() -> list[Phase]:
    """Place a function's temporary buffers in one arena, by their lifetimes.

    It works on buffers, so it goes after `bufferize`. Results, buffers with a `?` and those that
    are made inside a loop are left as they are.
    """
    return [once(place_in_arena)]

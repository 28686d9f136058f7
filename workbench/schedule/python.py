"""`wb.schedule`: writing a script from Python. Each call adds one step, and runs the script."""

import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.dialects.loop_nests import LoopNest
from workbench.dialects.transform import scripts, steps
from workbench.dialects.transform.scripts import ANY_OP, Step
from workbench.frontend.tracing.places import location_in
from workbench.ir import Block, Builder, Error, Module, Region, counted, current_builder, suggestion
from workbench.ir.attributes import UNIT, Typed
from workbench.ir.operation import REGISTRY, Operation, Value
from workbench.ir.types import FunctionType, OpaqueType, type_list
from workbench.rewrite import PASSES, Lowering, Pipeline
from workbench.rewrite.pipelines import lower
from workbench.schedule.handles import Handles, Ops, is_script
from workbench.schedule.interpreter import phases_with
from workbench.schedule.nests import vector_sizes


@dataclass(frozen=True, eq=False)
class Handle:
    """Stands for some ops of the program, until a step replaces them."""

    value: Value
    names: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<handle to {', '.join(self.names) or 'no op'}>"


class Schedule:
    """A program, and the steps that have been applied to it. A refused step changes nothing."""

    def __init__(self, module: Module) -> None:
        if not isinstance(module, Module):
            raise Error(f"expected a module, such as wb.parse gives, not {type(module).__name__}")
        if any(map(is_script, module.walk())):
            raise Error(
                'this module has a script; run it with wb.lower(m, "transform-interpreter")'
            )
        self._program, self._steps = module.clone(keep_ids=True), Block([ANY_OP])
        self._program.body.insert(self._holder())
        self._root = self._steps.arguments[0]
        self._root.name = "module"
        self._run()

    def _holder(self) -> Module:
        self._steps.insert(scripts.Yield())
        attributes = {"sym_name": scripts.MAIN, "function_type": FunctionType([ANY_OP], [])}
        attributes["arg_attrs"] = [{"transform.readonly": UNIT}]
        block = Block()
        block.insert(scripts.NamedSequence([], [], attributes, [Region(self._steps)]))
        return Module([], [], {scripts.HAS_SCRIPT: UNIT}, [Region(block)])

    # What there is to look at.

    @property
    def script(self) -> str:
        """The steps as text, which `mlir-opt --transform-interpreter` runs too."""
        return f"{self._program.body.last}\n"

    @property
    def module(self) -> Module:
        """The program after the steps."""
        return self._final

    def lower(self, then: Pipeline = ()) -> Lowering:
        """A lowering in which each step is a rewrite of the first pass, for `wb.explore`."""
        return lower(self._program, ["transform-interpreter", then])

    def __repr__(self) -> str:
        return f"<schedule of {counted(len(self._steps.ops) - 1, 'step')}>"

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return self.module._repr_mimebundle_()

    # Running.

    def _run(self) -> None:
        handles = Handles()
        interpreter = replace(PASSES["transform-interpreter"], plan=lambda: phases_with(handles))
        self._final = lower(self._program, interpreter).final
        self._handles = handles

    @contextmanager
    def _adding(self) -> Iterator[None]:
        """Steps that are built in here go at the end of the script, if they can be run."""
        end, root = self._steps.terminator, self._root
        last = end.previous
        frame = sys._getframe()
        while frame.f_back and frame.f_globals.get("__name__") in (__name__, "contextlib"):
            frame = frame.f_back
        try:
            with Builder(self._steps, end) as b:
                b.location = location_in(frame.f_code, frame.f_lasti)
                yield
            self._run()
        except BaseException:
            while end.previous is not None and end.previous is not last:
                end.previous.destroy()
            self._root = root
            raise

    def _step(self, kind: type[Step], *handles: Handle, **fields: Any) -> Any:
        with self._adding():
            op = kind.make(*map(self._value, handles), **fields)
        return self._results(op)

    def _value(self, handle: Handle) -> Value:
        if not isinstance(handle, Handle) or handle.value.block is not self._steps:
            raise Error(
                f"expected a handle of this schedule, such as `match` gives, not {handle!r}"
            )
        return handle.value

    def _results(self, op: Operation) -> Any:
        names = (tuple(x.name for x in self._handles.ops.get(r.id, ())) for r in op.results)
        handles = tuple(map(Handle, op.results, names))
        return handles[0] if len(handles) == 1 else handles or None

    def _ops(self, handle: Handle) -> Ops:
        """Those of a stale handle count as none. The step that is given it then says why."""
        return self._handles.ops.get(self._value(handle).id, ())

    def _functions(self) -> Value:
        return scripts.Match.of(self._root, ops=["func.func"])

    # The steps.

    def match(self, *names: str, within: Handle | None = None) -> Handle:
        """The ops with these names, in the whole program or `within` the op of a handle."""
        around = self._ops(within) if within else [self.module]
        present = {x.name for op in around for x in op.walk()}
        if around and present.isdisjoint(names):
            hint = suggestion(str(names[0]), present) if names else ""
            nests = ", ".join(
                sorted(
                    name
                    for name in present
                    if name.startswith("linalg.") and name != "linalg.yield"
                )
            )
            hint = hint or (
                f"; there is {nests}" if nests else "; lower it to linalg first, with hlo-to-linalg"
            )
            raise Error(f"there is no {' or '.join(map(str, names)) or 'name'} to match{hint}")
        return self._step(scripts.Match, within or Handle(self._root, ()), ops=names)

    def split_handle(self, handle: Handle) -> tuple[Handle, ...]:
        """A handle for each op of a handle."""
        types = [ANY_OP] * max(1, len(self._ops(handle)))
        handles = self._step(scripts.SplitHandle, handle, result_types=types)
        return handles if isinstance(handles, tuple) else (handles,)

    def tile_using_for(
        self, op: Handle, sizes: Sequence[int], interchange: Sequence[int] | None = None
    ) -> tuple[Handle, ...]:
        """Gives the op on one tile, and then a loop for each size that is not 0."""
        handles = self._step(steps.TileUsingFor, op, sizes=sizes, interchange=interchange)
        return handles if isinstance(handles, tuple) else (handles,)

    def tile_using_forall(
        self,
        op: Handle,
        sizes: Sequence[int] | None = None,
        *,
        num_threads: Sequence[int] | None = None,
    ) -> tuple[Handle, Handle]:
        """Gives the op on one tile, and the loop whose iterations threads share."""
        return self._step(steps.TileUsingForall, op, sizes=sizes, num_threads=num_threads)

    def fuse_into_containing_op(self, producer: Handle, loop: Handle) -> Handle:
        """Gives the producer as it now stands in the loop."""
        return self._step(steps.FuseInto, producer, loop)[0]

    def generalize(self, op: Handle) -> Handle:
        return self._step(steps.Generalize, op)

    def interchange(self, op: Handle, order: Sequence[int]) -> Handle:
        return self._step(steps.Interchange, op, order=order)

    def split_reduction(
        self, op: Handle, factor: int, *, axis: int = 0, inner_parallel: bool = False
    ) -> tuple[Handle, Handle, Handle]:
        """Gives the fill of the partial results, the op that makes them, and the one after it."""
        fields = {"insert_split_dimension": axis, "inner_parallel": inner_parallel or None}
        return self._step(steps.SplitReduction, op, split_factor=factor, **fields)[1:]

    def tile_reduction_using_for(self, op: Handle, sizes: Sequence[int]) -> tuple[Handle, ...]:
        """Gives a fill for each result, the op on one tile, the op after the loop, and the loop."""
        types = [ANY_OP] * (3 + max((len(x.results) for x in self._ops(op)), default=1))
        return self._step(steps.TileReduction, op, sizes=sizes, result_types=types)

    def pad(
        self,
        op: Handle,
        loops: Sequence[int],
        *,
        multiples: Sequence[int] | None = None,
        values: Sequence[float] = (),
        nofold: Sequence[int] = (),
    ) -> Handle:
        """Gives the padded op. `values` default to 0. `nofold` lists operands to copy anyway."""
        elements = [x.type.element for each in self._ops(op)[:1] for x in each.operands]
        numbers = [*values, *[0] * len(elements)]
        try:
            typed = [
                Typed(np.array(n, x.dtype), x) for n, x in zip(numbers, elements, strict=False)
            ]
        except (ValueError, TypeError, OverflowError):
            raise Error(f"{list(values)} are no padding for {type_list(elements)}") from None
        flags = [int(n in nofold) for n in range(len(elements))] if nofold else None
        fields = {"multiples": multiples, "values": typed, "nofold_flags": flags}
        return self._step(steps.Pad, op, loops=loops, **fields)[0]

    def vectorize(self, op: Handle, sizes: Sequence[int] | None = None) -> None:
        """By default, each loop gets as many lanes as it can have iterations."""
        needed = [
            vector_sizes(x) for x in self._ops(op) if isinstance(x, LoopNest) and _is_plain(x)
        ]
        most = [max(each) for each in zip(*needed, strict=False)]
        if sizes is None and most and math.inf not in most:
            sizes = list(map(int, most))  # Upstream cannot tell them from a `min`.
        self._step(steps.Vectorize, op, sizes=sizes)

    def unroll(self, loop: Handle, factor: int) -> None:
        self._step(steps.Unroll, loop, factor=factor)

    def peel(self, loop: Handle, *, front: bool = False) -> tuple[Handle, Handle]:
        """Gives the main loop, and the one that was peeled off."""
        with self._adding():
            typed = scripts.Cast.of(self._value(loop), type=OpaqueType('!transform.op<"scf.for">'))
            op = steps.Peel.make(typed, peel_front=front or None)
        return self._results(op)

    def hoist(self, loop: Handle) -> None:
        """Let a loop carry the slice or the vector that it updates."""
        with self._adding():
            steps.ApplyLicm.make(self._value(loop))  # Upstream must see that the indices stay put.
            steps.HoistSubsets.make(self._value(loop))

    def apply_patterns(self, *names: str, lowering_strategy: str | None = None) -> None:
        """Sets of patterns, such as "vector.lower_multi_reduction", on every function."""
        known = {
            name.removeprefix(steps.PATTERNS): kind
            for name, kind in REGISTRY.items()
            if issubclass(kind, steps.PatternSet)
        }
        options = lowering_strategy and {"lowering_strategy": lowering_strategy}
        with self._adding():
            with current_builder().region() as region:
                for name in names:
                    if name not in known:
                        raise Error(f"there are no patterns `{name}`{suggestion(str(name), known)}")
                    known[name].make(options=options if "multi_reduction" in name else None)
            steps.ApplyPatterns.make(self._functions(), regions=[region])

    def apply_pass(self, name: str) -> None:
        """A pass, such as "math-uplift-to-fma", on every function. All handles are then stale."""
        with self._adding():
            steps.ApplyPass.make(self._functions(), pass_name=name)

    def bufferize(self) -> None:
        """Give each tensor a buffer. All handles are then stale."""
        with self._adding():
            whole = {"bufferize_function_boundaries": True, "allow_return_allocs_from_loops": True}
            self._root = steps.Bufferize.of(self._root, attributes=whole)
        sequence = self._steps.parent_op
        assert sequence is not None
        sequence.attributes["arg_attrs"] = ({"transform.consumed": UNIT},)


def _is_plain(op: LoopNest) -> bool:
    return all(None not in map.picked for map in op.maps)

"""What the `linalg` ops have in common: how a loop nest is verified, run, tiled and made loops."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench import build
from workbench.dialects.affine import map_results
from workbench.dialects.shared.accumulating import accumulate, steps_first
from workbench.dialects.shared.combining import CombiningKind, combiner_kind, kind_of
from workbench.dialects.shared.shaped import checked_position
from workbench.dialects.shared.terminator import verify_block
from workbench.dialects.tiling import Box, Tileable
from workbench.ir import AffineMap, Array, Builder, Index, Region, Run, affine, counted
from workbench.ir.constraints import Constraints, FromTypes
from workbench.ir.fields import INT, Attr
from workbench.ir.operation import Operation, Value, types_of
from workbench.ir.types import DYNAMIC, INDEX, ScalarType, Type


class LoopIndex(Operation):
    """The current index of one loop of the `linalg.generic` around it."""

    name = "linalg.index"
    syntax = " $dim$attrs : $type(results)"
    dim = Attr(INT)
    is_elementwise = True

    def infer_types(self) -> Sequence[Type]:
        return [INDEX]

    @property
    def nest(self) -> LoopNest | None:
        return next((op for op in self.ancestors() if isinstance(op, LoopNest)), None)

    def verify(self) -> None:
        if self.nest is None or not 0 <= self.dim < len(self.nest.loop_kinds()):
            raise self.error(f"is not inside a linalg.generic that has a loop {self.dim}")

    def evaluate(self, run: Run, *operands: Any) -> Any:
        return run.loop_indices[self.dim]


class LoopNest(Tileable):
    """What the linalg ops have in common. A subclass gives `maps` and `loop_kinds`."""

    num_regions = 1
    terminators = ("linalg.yield",)

    @property
    def maps(self) -> Sequence[AffineMap]:
        raise NotImplementedError

    @property
    def reduction_loops(self) -> list[int]:
        return [loop for loop, kind in enumerate(self.loop_kinds()) if kind == "reduction"]

    @property
    def moving_loops(self) -> list[int]:
        """The loops that are not known to have just one iteration."""
        return [loop for loop, size in enumerate(self.static_domain()) if size != 1]

    @property
    def index_ops(self) -> list[LoopIndex]:
        return [op for op in self.walk() if isinstance(op, LoopIndex) and op.nest is self]

    @property
    def has_effects(self) -> bool:
        return not self.on_tensors or super().has_effects

    def axes_of_loop(self, loop: int) -> list[tuple[int, int]]:
        return [(i, m.picked.index(loop)) for i, m in enumerate(self.maps) if loop in m.picked]

    def bounds_for(self, arrays: Sequence[Array]) -> list[int]:
        """How many times each loop runs on these operands."""
        places = (self.axes_of_loop(loop)[0] for loop in range(len(self.loop_kinds())))
        return [arrays[i].shape[axis] for i, axis in places]

    def verify(self) -> None:
        super().verify()
        loops = len(self.loop_kinds())
        if len(self.maps) != len(self.operands):
            raise self.error(
                f"has {counted(len(self.operands), 'operand')}, but {len(self.maps)} maps"
            )
        for operand, map in zip(self.operands, self.maps, strict=True):
            if (map.num_dims, map.num_symbols, len(map.results)) != (loops, 0, operand.type.rank):
                raise self.error(
                    f"cannot index {operand.type} from {counted(loops, 'loop')} by {map}"
                )
        parallel = set(range(loops)) - set(self.reduction_loops)
        for loop in range(loops):
            if not self.axes_of_loop(loop):
                raise self.error(f"has no operand whose size bounds loop d{loop}")
        for map in self.maps[len(self.inputs) :]:
            moving = [
                n for n, e in zip(map.picked, map.results, strict=True) if not isinstance(e, int)
            ]
            missing = parallel - set(moving)  # A loop of one iteration needs no axis.
            is_once = len(set(moving)) == len(moving) and parallel.issuperset(moving)
            if not is_once or (missing and missing.intersection(self.moving_loops)):
                raise self.error(f"must index `outs` by each parallel loop once, unlike {map}")
        self.constrain(FromTypes(self))
        elements = [operand.type.element for operand in self.operands]
        verify_block(self, self.body, elements, elements[len(self.inputs) :])

    def constrain(self, c: Constraints) -> None:
        shapes = [c.shape(operand) for operand in self.operands]
        for loop in range(len(self.loop_kinds())):
            bound, *others = (shapes[i][axis] for i, axis in self.axes_of_loop(loop))
            for size in others:
                bound = c.same(
                    bound, size, f"runs loop d{loop} along axes of different sizes: %d and %d"
                )

    def accumulations(self) -> list[tuple[CombiningKind, Value]] | None:
        """If the body only folds one term into each output: the kind and the term, for each."""
        found = []
        outs = self.body.arguments[len(self.inputs) :]
        for out, result in zip(outs, self.body.terminator.operands, strict=True):
            op = result.op
            kind = op and kind_of(op.name, op.type)
            if not op or not kind or out not in op.operands or len(out.uses) + len(result.uses) > 2:
                return None
            found.append((kind, op.operands[op.operands[0] is out]))
        return found

    def reads_output(self, position: int) -> bool:
        return bool(self.reduction_loops or self.body.arguments[len(self.inputs) + position].uses)

    def update(self, run: Run, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        """Run all the parallel iterations at once, and the reduction's steps in order."""
        bounds = self.bounds_for((*inputs, *outputs))
        if 0 in bounds:
            return
        indices = np.indices(bounds, sparse=True)
        views = [
            self._spread(*pair, indices)
            for pair in zip((*inputs, *outputs), self.maps, strict=True)
        ]
        reduced, count = self.reduction_loops, len(inputs)
        if reduced and count == 1 and combiner_kind(self.body):
            steps = steps_first(np.broadcast_to(views[0], bounds), reduced)
            start = views[1].squeeze(tuple(reduced))
            start[...] = accumulate(run, self.body, [start], [steps])[0]
            return
        state: Sequence[Array] = views[count:]
        for step in np.ndindex(*(bounds[loop] for loop in reduced)):
            now = [_at_step(array, reduced, step) for array in (*views[:count], *indices)]
            state = run.each(self.body, [*now[:count], *state], loop_indices=now[count:])
        for view, final in zip(views[count:], state, strict=True):
            view[...] = final

    def _spread(self, array: Array, map: AffineMap, indices: Sequence[Array]) -> Array:
        """`array` with one axis per loop, of size 1 where the loop does not move through it."""
        loops = [loop for loop in map.picked if loop is not None]
        fixed = {axis: e for axis, e in enumerate(map.results) if isinstance(e, int)}
        if len(set(loops)) + len(fixed) == array.ndim:  # A view will do, and `outs` need one.
            checked_position(
                self, array, [fixed.get(axis, 0) for axis in range(array.ndim) if fixed]
            )
            array = array[(*(fixed.get(axis, slice(None)) for axis in range(array.ndim)), ...)]
            others = tuple(loop for loop in range(len(indices)) if loop not in loops)
            return np.expand_dims(array.transpose(np.argsort(loops)), others)
        position = checked_position(self, array, map_results(map, indices))
        return np.array(array[position], ndmin=len(indices))

    # The tiling interface.

    def iteration_domain(self, b: Builder) -> list[Index]:
        """Each `?` is the largest of its sizes. If they differ, a bounds check will then fail."""
        domain: list[Index] = list(self.static_domain())
        for loop in (loop for loop, size in enumerate(domain) if size == DYNAMIC):
            places = self.axes_of_loop(loop)
            places = [place for place in places if place[0] < len(self.inputs)] or places
            sizes = [build.size_of(self.operands[i], axis) for i, axis in places]
            domain[loop] = functools.reduce(build.maximum, sizes)
        return domain

    def tileable_loops(self) -> list[int]:
        """A loop can be cut if every index that it is in is a plain sum that grows with it."""
        exprs = [expr for map in self.maps for expr in map.results]
        stuck = {loop for expr in exprs if not _grows(expr) for loop in affine.dims_in(expr)}
        return [loop for loop in range(len(self.loop_kinds())) if loop not in stuck]

    def partitionable_loops(self) -> list[int]:
        return [loop for loop in self.tileable_loops() if loop not in self.reduction_loops]

    def operand_tile(self, b: Builder, position: int, tile: Box) -> Box | None:
        operand, (starts, counts) = self.operands[position], tile
        offsets: list[Index] = []
        sizes: list[Index] = []
        for axis, expr in enumerate(self.maps[position].results):
            if isinstance(expr, affine.Dim):
                offset, size = starts[expr.position], counts[expr.position]
            elif _grows(expr) and any(starts[loop] != 0 for loop in affine.dims_in(expr)):
                # From the index of the tile's first iteration to that of its last.
                terms, constant = affine.linear_terms(expr) or ({}, 0)
                offset, size = 0, 1 + constant
                for loop, factor in terms.items():
                    offset = offset + starts[loop] * factor
                    span = (counts[loop] - 1) * factor
                    size = size + span
            else:
                offset, size = 0, build.size_of(operand, axis)
            offsets.append(offset)
            sizes.append(size)
        return (offsets, sizes) if offsets else None

    def tile_regions(self, b: Builder, tile: Box) -> Sequence[Region]:
        """Add the tile's offset to each `linalg.index`, since a tile's loops start from 0."""

        def shifted(*elements: Value) -> list[Value]:
            return self.inline_body(elements, lambda loop: build.loop_index(loop) + tile[0][loop])

        return [build.region_of(types_of(self.body.arguments), shifted, type(self.body.terminator))]

    def inline_body(
        self, elements: Sequence[Value], loop_index: Callable[[int], Index]
    ) -> list[Value]:
        """Copy the body, with `loop_index(n)` in place of `linalg.index n`."""
        indices = {op.result: build.index(loop_index(op.dim)) for op in self.index_ops}
        return build.inline(self.body, elements, replaced=indices)

    def scalar_implementation(self, b: Builder) -> None:
        with build.nest(self.iteration_domain(b)) as counters:
            places = [build.apply_map(map, counters) for map in self.maps]
            elements = list(self.operands)
            for i, argument in enumerate(self.body.arguments):
                if argument.uses and not isinstance(elements[i].type, ScalarType):
                    elements[i] = build.load(self.operands[i], places[i])
            results = self.inline_body(elements, counters.__getitem__)
            for i, result in enumerate(results, start=len(self.inputs)):
                build.store(result, self.operands[i], places[i])


def _grows(expr: affine.AffineExpr) -> bool:
    terms = affine.linear_terms(expr)
    return terms is not None and min([terms[1], *terms[0].values()]) >= 0


def _at_step(array: Array, loops: Sequence[int], step: Sequence[int]) -> Array:
    where = [slice(None)] * array.ndim
    for loop, index in zip(loops, step, strict=True):
        if array.shape[loop] > 1:
            where[loop] = slice(index, index + 1)
    return np.asarray(array[tuple(where)])

"""From StableHLO's scatter, with its six lists of axes, to one table of places."""

from collections.abc import Sequence

from workbench import build
from workbench.dialects import linalg_ext
from workbench.dialects.linalg_ext.base import Yield
from workbench.dialects.shared.verifying import common_shape
from workbench.dialects.stablehlo.scatter import Scatter
from workbench.ir import DYNAMIC, I1, I32, I64, INDEX, Index, TensorType, Value
from workbench.passes.shared.scalars import inline_on_scalars
from workbench.rewrite import Rewriter, pattern


@pattern(Scatter)
def lower_scatter(op: Scatter, rewriter: Rewriter) -> None:
    """Work out where each update lands, and mask out those that land outside.

    The last axes that a window covers whole stay together as a slice. On every other axis, each
    update gets an index of its own.

        stablehlo.scatter(%x, %indices, %updates) { (old, new) }
    becomes
        %places = linalg.generic ...
        %inside = linalg.generic ...
        iree_linalg_ext.scatter ins(%updates, %places, %inside) outs(%x) { (new, old) }
    """
    if not op.has_windows_last:
        return rewriter.decline("the axes of a window are not yet the last axes of its updates")
    inputs, updates = (_uniform(op, group) for group in (op.inputs, op.updates))
    if 0 in (*inputs[0].type.shape, *updates[0].type.shape):
        return rewriter.replace_casting(op, inputs)
    places = Places(op, inputs[0], updates[0])
    if not places.batch:  # The op needs an axis that counts slices, even if there is only one.
        updates = [build.regroup(u, [1, *build.sizes_of(u)]) for u in updates]
    table, inside = places.table(), places.mask()
    if len(inputs) > 1:
        return rewriter.replace_casting(op, _in_loops(op, inputs, updates, table, inside))

    def combine(new: Value, old: Value) -> Value:
        return inline_on_scalars(op.body, [old, new])[0]

    region = build.region_of([inputs[0].type.element] * 2, combine, Yield)
    scatter = linalg_ext.Scatter.make(
        [updates[0], table, inside],
        inputs,
        dimension_map=range(places.depth),
        unique_indices=op.unique_indices,
        regions=[region],
    )
    rewriter.replace_casting(op, scatter.results)


def _uniform(op: Scatter, tensors: Sequence[Value]) -> list[Value]:
    """The tensors with one shape, and in the signless element types of the region."""
    shape, uniform = common_shape(op, tensors), []
    for x, type in zip(tensors, op.element_types, strict=True):
        if x.type.element != type.element:
            x = x.to(type.element)
        uniform.append(build.signless(build.cast(x, TensorType(shape, type.element))))
    return uniform


class Places:
    """Where the updates go. The first `depth` axes are indexed, and a slice spans the rest."""

    def __init__(self, op: Scatter, input: Value, updates: Value) -> None:
        self.op, self.input = op, input
        self.depth = input.type.rank
        while self.depth and self._is_covered(self.depth - 1, updates):
            self.depth -= 1
        # The axes of the updates that count slices: all but those of one slice, which come last.
        self.batch = range(updates.type.rank - (input.type.rank - self.depth))
        self.sizes = [build.size_of(updates, axis) for axis in self.batch] or [1]
        self.limits = build.sizes_of(input)[: self.depth]

    def _is_covered(self, axis: int, updates: Value) -> bool:
        along = self.op.window_axes.get(axis)
        if along is None or axis in self.op.dims.scatter_dims_to_operand_dims:
            return False
        return DYNAMIC != updates.type.shape[along] == self.input.type.shape[axis]

    def _place(self, position: Sequence[Value]) -> list[Index]:
        """Where the slice at this position of the batch starts."""
        op = self.op
        in_updates = dict(zip(self.batch, position, strict=False))
        in_indices = {axis: in_updates[along] for axis, along in op.counting_axes.items()}
        place: list[Index] = [0] * self.depth
        for part, axis in enumerate(op.dims.scatter_dims_to_operand_dims):
            where = [in_indices.get(a, part) for a in range(op.indices.type.rank)]
            place[axis] = build.as_index(
                build.element_of(op.indices, where), op.indices.type.element
            )
        for own, axis in op.batching_axes.items():
            place[axis] = in_indices[own]
        for axis, along in op.window_axes.items():
            if axis < self.depth:
                place[axis] = place[axis] + in_updates[along]
        return place

    def table(self) -> Value:
        """One row of indices for each slice. Those of a slice that is masked out mean nothing."""
        fits = all(isinstance(limit, int) and limit < 2**31 for limit in self.limits)
        element = I32 if fits else I64

        def entry(position: list[Value]) -> Value:
            chosen, *others = map(build.index, self._place(position[:-1]) or [0])
            for part, index in enumerate(others, start=1):
                is_asked_for = build.compare("EQ", position[-1], part)
                chosen = build.select(is_asked_for, index, chosen)
            return build.convert(chosen, element)

        return build.generate([*self.sizes, self.depth], element, entry)

    def mask(self) -> Value:
        """Whether each slice lands inside."""
        return build.generate(
            self.sizes,
            I1,
            lambda at: build.all_of(map(build.is_within, self._place(at), self.limits)),
        )


def _in_loops(
    op: Scatter, inputs: Sequence[Value], updates: Sequence[Value], table: Value, inside: Value
) -> Sequence[Value]:
    """Several inputs share one region, which `iree_linalg_ext.scatter` cannot say: write loops."""
    with build.loops(build.sizes_of(updates[0]), carrying=inputs) as loops:
        position, tensors = loops.position, loops.carried
        batch, offsets = position[: inside.type.rank], position[inside.type.rank :]
        lands = build.load(inside, batch)
        parts = (build.load(table, [*batch, part]) for part in range(table.type.shape[-1]))
        # An update that is dropped writes back what element 0 already holds.
        place = [*(build.select(lands, index.to(INDEX), 0) for index in parts), *offsets]
        olds = [build.load(tensor, place) for tensor in tensors]
        news = inline_on_scalars(
            op.body, [*olds, *(build.element_of(u, position) for u in updates)]
        )
        triples = zip(news, olds, tensors, strict=True)
        loops.next(
            *(build.store(build.select(lands, new, old), x, place) for new, old, x in triples)
        )
    return loops.results

"""How much memory an op is about to take. The interpreter asks for that before it runs the op.

Linux grants almost any request, and kills the process later, when it touches the pages. Each figure
here is a rough upper bound, and `require_memory` doubles it to leave room for one temporary.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from workbench.dialects import linalg_ext, stablehlo
from workbench.dialects.flow import Dispatch, ReductionEntry, in_thirds
from workbench.dialects.linalg_ext.parallel import InParallel
from workbench.dialects.loop_nests import LoopNest
from workbench.dialects.shared.reduction import Reduction
from workbench.dialects.shared.shaped import Allocation, current
from workbench.dialects.shared.windows import Window
from workbench.dialects.shared.writes import may_be_written
from workbench.dialects.stablehlo.contraction import Contraction
from workbench.dialects.stablehlo.convolution import AnyConvolution
from workbench.dialects.stablehlo.gather import Gathering
from workbench.dialects.stablehlo.ordering import TopK
from workbench.dialects.stablehlo.top_k_call import TopKCall
from workbench.ir import Array, MemRefType, Operation, Run, Size, Value
from workbench.ir.constraints import FromArrays

# Besides their results, these ops use so many bytes, mostly for arrays of positions.
_FOR_EACH_RESULT_ELEMENT = {
    (Gathering, stablehlo.TorchIndexSelect, stablehlo.Iota, Contraction): 8,
    (stablehlo.Rng, stablehlo.RngBitGenerator, stablehlo.SelectAndScatter): 32,
}


class Sizes(FromArrays):
    """Checks an op's constraints, and keeps the shapes that they give to its results."""

    def __init__(self, op: Operation, arrays: Sequence[Any]) -> None:
        super().__init__(op, arrays)
        self.given: dict[Value, Sequence[int]] = {}

    def gives(self, sizes: Sequence[Size], results: Sequence[Value] = ()) -> None:
        super().gives(sizes, results)
        self.given.update(dict.fromkeys(results or self.op.results, sizes))


def may_vary(op: Operation) -> bool:
    """Whether the op may need more on another run. If not, the interpreter asks only once."""
    takes_room = isinstance(op, Allocation | InParallel | Dispatch)
    return op.has_open_constraints or (takes_room and bool(op.operands))


def bytes_needed(run: Run, op: Operation, operands: Sequence[Any], sizes: Sizes) -> int:
    if isinstance(op, Allocation):
        sizes.given[op.result] = current(run, op.sizes)
    numeric = [x for x in op.results if x.type.element.kind != "none"]
    counts = {x: _count(sizes.given.get(x, run.shape(x.type))) for x in numeric}
    each = sum(n for kinds, n in _FOR_EACH_RESULT_ELEMENT.items() if isinstance(op, kinds))
    results = sum(n * (run.dtype(x.type).itemsize + each) for x, n in counts.items())
    return results + _working_bytes(run, op, operands, sizes)


def bytes_of_results(run: Run, op: Operation) -> int:
    """`bytes_needed` for an op that needs nothing else, and whose types give its sizes."""
    return sum(_count(run.shape(type)) * run.dtype(type).itemsize for type in op.result_types)


def _count(shape: Iterable[int]) -> int:
    """A size that is still unknown counts as 0. Such a result is counted once it is made."""
    return math.prod(max(0, int(size)) for size in shape)


def _working_bytes(run: Run, op: Operation, arrays: Sequence[Any], sizes: Sizes) -> int:
    match op:
        case stablehlo.Sort() | TopK() | linalg_ext.Sort() | linalg_ext.TopK() | stablehlo.Fft():
            return 32 * arrays[0].size
        case stablehlo.CustomCall() if TopKCall.of(op):
            return 32 * arrays[0].size
        case stablehlo.Scatter():
            return arrays[-1].size * (40 + 8 * op.type.rank)
        case linalg_ext.Scatter():
            return arrays[0].size * (40 + 8 * op.original.type.rank)
        case stablehlo.BitcastConvert() if not op.is_elementwise:
            return 8 * arrays[0].nbytes  # A byte for each bit.
        case stablehlo.SelectAndScatter():
            return _padded_bytes(np.broadcast_to(0, arrays[0].shape), dict(enumerate(op.windows)))
        case AnyConvolution():
            spatial = zip(op.layout.input[1:-1], op.windows_for(sizes), strict=True)
            return _padded_bytes(arrays[0], dict(spatial))
        case Reduction():
            return sum(_padded_bytes(run.value(x), op.axes) for x in op.inputs)
        case Dispatch(entry=ReductionEntry(axes=axes)):
            return sum(_padded_bytes(run.value(x), axes) for x in in_thirds(op.buffers)[0])
        case LoopNest():
            return _iteration_bytes(op, arrays)
        case InParallel():  # To find races, it notes which iteration wrote each element.
            shared = [x for x in op.regions[0].captures() if isinstance(x.type, MemRefType)]
            written = [*filter(may_be_written, shared), *(x.destination for x in op.inserts)]
            return sum(8 * run.value(x).size for x in written)
    return 0


def _padded_bytes(array: Array, axes: Mapping[int, Window | None]) -> int:
    """Windows slide over a padded copy, which is filled in through indices along each axis."""
    if not any(axes.values()):
        return 0
    shape = [(axes.get(axis) or Window()).padded_size(n) for axis, n in enumerate(array.shape)]
    return max(_count(shape) * array.itemsize, 16 * max(shape))


def _iteration_bytes(op: LoopNest, arrays: Sequence[Array]) -> int:
    """An operand is copied for each iteration if it is read by a window, or is folded alone."""
    bounds = op.bounds_for(arrays)
    is_folded = bool(op.reduction_loops) and len(op.inputs) == 1
    total = 8 * sum(bounds) + is_folded * _count(bounds) * arrays[0].itemsize
    for array, map in zip(arrays, op.maps, strict=True):
        if len(set(map.picked) - {None}) < array.ndim:
            total += _count(bounds[loop] for loop in map.loops) * array.itemsize
    return 0 if 0 in bounds else total

"""Which ops round, and how many numbers go into one element of their results."""

import math

from workbench.dialects import linalg_ext, stablehlo
from workbench.dialects.chlo_broadcasts import Broadcasting
from workbench.dialects.extras.linalg import Softmax
from workbench.dialects.extras.vector import Contract, OuterProduct, Scan
from workbench.dialects.flow import Dispatch, ReductionEntry
from workbench.dialects.gpu import AllReduce
from workbench.dialects.linalg_ext.base import ExtOp
from workbench.dialects.loop_nests import LoopNest
from workbench.dialects.shared.elementwise import Elementwise
from workbench.dialects.shared.reduction import Reduction
from workbench.dialects.stablehlo.batch_norm import BatchNorm
from workbench.dialects.stablehlo.contraction import Contraction
from workbench.dialects.stablehlo.convolution import AnyConvolution
from workbench.dialects.stablehlo.dots import AnyDot
from workbench.dialects.vector.reductions import LaneReduction
from workbench.ir import Operation, product

_FORMULAS = (BatchNorm, Contraction, linalg_ext.Fft, stablehlo.Fft, stablehlo.Rng)
_SOLVERS = (stablehlo.Cholesky, stablehlo.TriangularSolve)
_FORMULA_STEPS = 16  # In a batch norm or a butterfly, several steps round and the last may cancel.


def rounds(op: Operation) -> bool:
    """Whether a float result can differ from the exact one.

    The ops in an elementwise body or in a plain function answer for themselves.
    """
    match op:
        case Elementwise():
            return op.inexact
        case _ if isinstance(op, _FORMULAS + _SOLVERS):
            return True
        case LoopNest():
            return bool(op.reduction_loops) and any(map(rounds, op.body.ops))
        case Reduction() | ExtOp() | stablehlo.Scatter():
            return any(rounds(inner) for region in op.regions for inner in region.ops)
        case Contract() | OuterProduct() | Softmax():
            return True
        case LaneReduction() | Scan() | AllReduce():
            return op.kind in ("add", "mul")
        case Dispatch(entry=ReductionEntry() as entry):
            return any(map(rounds, entry.elemental.walk()))
        case Broadcasting():
            return rounds(op.on_scalars())
    return isinstance(op, stablehlo.CustomCall) and op.chlo_function is not None


def terms(op: Operation) -> int:
    """About how many numbers go into one result element, in no fixed order; or DYNAMIC."""
    match op:
        case Elementwise():
            return 1
        case LoopNest():
            return product(op.static_domain()[loop] for loop in op.reduction_loops)
        case Reduction():
            return product(w.size if w else op.input_shape[a] for a, w in op.axes.items())
        case Dispatch(entry=ReductionEntry() as entry):
            return product(
                w.size if w else op.buffers[0].type.shape[a] for a, w in entry.axes.items()
            )
        case LaneReduction():
            return 1 + op.source.type.size // op.type.size
        case Contract():
            sizes = op.sizes(x.type.shape for x in op.operands)
            return 1 + math.prod(sizes[loop] for loop in op.reduction_loops)
        case AllReduce():
            return op.launch.threads
        case OuterProduct():
            return 2
        case Scan():
            return 1 + op.source.type.shape[op.reduction_dim]
        case Softmax():
            return product([_FORMULA_STEPS, op.inputs[0].type.shape[op.dimension]])
        case AnyDot():
            pairs = zip(*(side.contracting for side in op.sides), strict=True)
            return product(max(op.lhs.type.shape[a], op.rhs.type.shape[b]) for a, b in pairs)
        case AnyConvolution():
            return product(op.kernel_shape[:-1])
        case linalg_ext.Scan():
            return op.inputs[0].type.shape[op.dimension]
        case linalg_ext.Scatter():
            return product([2, *op.indices.type.shape[:-1]])
        case stablehlo.Scatter():
            return product([2, op.indices.type.size])
        case stablehlo.BatchNormTraining() | stablehlo.BatchNormGrad():
            return product([_FORMULA_STEPS, *(op.operand.type.shape[a] for a in op.other_axes)])
        case stablehlo.Fft():  # Some lengths take three longer transforms.
            return _FORMULA_STEPS * math.prod(op.fft_length)
        case BatchNorm() | linalg_ext.Fft():
            return _FORMULA_STEPS
    return 1

"""`stablehlo`: whole-tensor ops, as JAX exports them. Its specification decides what each means."""

from workbench.dialects.stablehlo.batch_norm import (
    BatchNormGrad,
    BatchNormInference,
    BatchNormTraining,
)
from workbench.dialects.stablehlo.bits import BitcastConvert, ReducePrecision
from workbench.dialects.stablehlo.cholesky import Cholesky
from workbench.dialects.stablehlo.control_flow import Case, CustomCall, If, Return, While
from workbench.dialects.stablehlo.convolution import Convolution, DynamicConvolution
from workbench.dialects.stablehlo.dots import Dot, DotGeneral
from workbench.dialects.stablehlo.dynamic_slicing import DynamicPad, RealDynamicSlice
from workbench.dialects.stablehlo.elementwise import (
    Clamp,
    Compare,
    Complex,
    Constant,
    Convert,
    Select,
)
from workbench.dialects.stablehlo.fft import Fft
from workbench.dialects.stablehlo.gather import DynamicGather, Gather
from workbench.dialects.stablehlo.index_select import TorchIndexSelect
from workbench.dialects.stablehlo.ordering import Reverse, Sort
from workbench.dialects.stablehlo.random import Rng, RngBitGenerator
from workbench.dialects.stablehlo.reductions import Reduce, ReduceWindow
from workbench.dialects.stablehlo.scatter import Scatter
from workbench.dialects.stablehlo.select_and_scatter import SelectAndScatter
from workbench.dialects.stablehlo.shapes import (
    Broadcast,
    BroadcastInDim,
    Concatenate,
    DynamicBroadcastInDim,
    DynamicIota,
    DynamicReshape,
    GetDimensionSize,
    Iota,
    Reshape,
    Transpose,
)
from workbench.dialects.stablehlo.slicing import DynamicSlice, DynamicUpdateSlice, Pad, Slice
from workbench.dialects.stablehlo.structure import (
    Composite,
    GetTupleElement,
    Map,
    OptimizationBarrier,
    Tuple,
)
from workbench.dialects.stablehlo.triangular_solve import TriangularSolve

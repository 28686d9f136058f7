"""Ops that are shorthand for several simpler ones: batch norms, and CHLO's broadcasting ops.

`hlo-preprocess` takes them apart. So does `hlo-to-linalg`, if they are still there.
"""

import functools
import math
import operator
from collections.abc import Callable

from workbench import build
from workbench.dialects import stablehlo, tensor
from workbench.dialects.chlo_broadcasts import Broadcasting
from workbench.dialects.extras.math import Shorthand
from workbench.dialects.stablehlo.batch_norm import BatchNorm, BatchNormInference, BatchNormTraining
from workbench.ir import DYNAMIC, F32, F64, INDEX, Index, ScalarType, TensorType, Value, limits_of
from workbench.rewrite import Rewriter, pattern


@pattern(Broadcasting)
def make_broadcast_explicit(op: Broadcasting, rewriter: Rewriter) -> None:
    """Stretch each operand to the shape of the result, and use the plain StableHLO op.

        chlo.broadcast_add %x, %row : (tensor<4x8>, tensor<8>)
    becomes
        %rows = broadcast_in_dim %row, dims = [1] : tensor<4x8>
        stablehlo.add %x, %rows
    """

    def either(first: Index, second: Index) -> Index:
        is_one = build.compare("EQ", first, 1)
        return build.select(is_one, *map(rewriter.index, (second, first)))

    def size(axis: int) -> Index:
        if (known := op.infer_types()[0].shape[axis]) != DYNAMIC:
            return known
        found = [(x, op.axes_of(x).index(axis)) for x in op.operands if axis in op.axes_of(x)]
        return functools.reduce(either, (build.size_of(*place) for place in found))

    sizes = [size(axis) for axis in range(op.rank)]
    operands = [build.broadcast(x, sizes, op.axes_of(x)) for x in op.operands]
    rewriter.replace(op, rewriter.value(op.plain, *operands, type=op.type, **op.plain_attributes))


@pattern(BatchNormInference)
def unfuse_batch_norm(op: BatchNormInference, rewriter: Rewriter) -> None:
    """Write out the formula, with a broadcast for each of the numbers that a feature has.

        batch_norm_inference %x, %scale, %offset, %mean, %variance
    becomes
        (%x - %mean) * %scale / sqrt(%variance + epsilon) + %offset
    """
    x, scale, offset, mean, variance = (build.convert(v, _working_type(op)) for v in op.operands)
    spread = functools.partial(_spread, op)
    deviation = build.sqrt(variance + op.epsilon)
    scaled = (x - spread(mean)) * spread(scale)
    result = scaled / spread(deviation) + spread(offset)
    rewriter.replace_casting(op, build.convert(result, op.type.element))


@pattern(BatchNormTraining)
def unfuse_batch_statistics(op: BatchNormTraining, rewriter: Rewriter) -> None:
    """Reduce the data to each feature's mean and variance; the rest is `batch_norm_inference`.

    The variance is the mean of (x - mean)^2. The cheaper mean(x^2) - mean^2 loses all its digits
    when the data lies far from 0.
    """
    element = max(op.type.element, F32, key=lambda scalar: scalar.bits)
    x, scale, offset = (operand.to(element) for operand in op.operands)
    count = math.prod(build.sizes_of(x, op.other_axes))

    def mean_of(data: Value) -> Value:
        return _divided(_sum_by_feature(op, data), count)

    mean = mean_of(x)
    centred = x - _spread(op, mean)
    variance = mean_of(centred * centred)
    result = BatchNormInference.of(x, scale, offset, mean, variance, attributes=op.attributes)
    rewriter.replace_casting(op, [value.to(op.type.element) for value in (result, mean, variance)])


@pattern(stablehlo.BatchNormGrad)
def unfuse_batch_gradient(op: stablehlo.BatchNormGrad, rewriter: Rewriter) -> None:
    """Two sums give the gradients of the scale and the offset, and those give the data's."""
    element = max(op.type.element, F32, key=lambda scalar: scalar.bits)
    x, scale, mean, variance, gradient = (operand.to(element) for operand in op.operands)
    spread, count = functools.partial(_spread, op), math.prod(build.sizes_of(x, op.other_axes))
    deviation = build.sqrt(variance + op.epsilon)
    normal = (x - spread(mean)) / spread(deviation)
    of_scale, of_offset = _sum_by_feature(op, gradient * normal), _sum_by_feature(op, gradient)
    through_statistics = _divided(spread(of_offset) + normal * spread(of_scale), count)
    of_data = spread(scale / deviation) * (gradient - through_statistics)
    rewriter.replace_casting(op, [x.to(op.type.element) for x in (of_data, of_scale, of_offset)])


@pattern(stablehlo.Broadcast)
def name_broadcast_axes(op: stablehlo.Broadcast, rewriter: Rewriter) -> None:
    """`broadcast` is the `broadcast_in_dim` whose operand's axes come last."""
    sizes = [*op.broadcast_sizes, *build.sizes_of(op.operand)]
    dims = range(len(op.broadcast_sizes), len(sizes))
    rewriter.replace_casting(op, build.broadcast(op.operand, sizes, dims))


_FORMULAS: dict[str, Callable[..., Value]] = {
    "math.isnan": lambda x: x.differs(x),
    "math.isinf": lambda x: abs(x).equals(math.inf),
    "math.isfinite": lambda x: abs(x) < math.inf,
    "math.fpowi": lambda x, n: (x.to(F64) ** n.to(F64)).to(x.type.element),
    "math.ipowi": operator.pow,
    "math.cttz": lambda x: build.apply("popcnt", ~x & (x - 1)),
    "arith.ceildivui": lambda x, y: build.select(
        x.equals(0), x, build.apply("divide", x - 1, y, kind="uint") + 1
    ),
}


@pattern(Shorthand)
def write_out_formula(op: Shorthand, rewriter: Rewriter) -> None:
    """Compute a function of `arith` or `math` from simpler ones: `isnan x` is `x != x`."""
    formula = _FORMULAS[op.name]
    if isinstance(op.type, TensorType):
        return rewriter.replace_casting(op, build.map_elements(op.operands, op.type, formula))
    rewriter.replace(op, formula(*op.operands))


def _sum_by_feature(op: BatchNorm, data: Value) -> Value:
    zero = build.constant(0, data.type.with_shape(()))
    adder = build.region_of([zero.type] * 2, operator.add, stablehlo.Return)
    return stablehlo.Reduce.of([data], [zero], dimensions=op.other_axes, regions=[adder])


def _divided(total: Value, count: Index) -> Value:
    if isinstance(count, int):
        return total / count
    divisor = tensor.FromElements.of([count], type=TensorType((), INDEX))
    return total / build.broadcast(divisor.to(total.type.element), build.sizes_of(total), [])


def _spread(op: BatchNorm, per_feature: Value) -> Value:
    return build.broadcast(per_feature, build.sizes_of(op.operand), [op.feature_index])


def _working_type(op: BatchNorm) -> ScalarType:
    """f32, if the op's own type would lose epsilon, which is there to prevent a division by 0."""
    element = op.type.element
    limits = limits_of(element.dtype)
    fits = op.epsilon == 0 or float(limits.tiny) <= abs(op.epsilon) <= float(limits.max)
    return element if fits or element.bits >= 32 else F32


PATTERNS = [make_broadcast_explicit, unfuse_batch_norm, unfuse_batch_statistics]
PATTERNS += [unfuse_batch_gradient, name_broadcast_axes]

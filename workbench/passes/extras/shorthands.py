"""Ops that are shorthand for several simpler ones: batch norms, and CHLO's broadcasting ops.

`hlo-preprocess` takes them apart. So does `hlo-to-linalg`, if they are still there.
"""

import functools
import math
import operator

from workbench import build
from workbench.dialects import stablehlo, tensor
from workbench.dialects.chlo_broadcasts import Broadcasting
from workbench.dialects.stablehlo.batch_norm import BatchNorm, BatchNormInference, BatchNormTraining
from workbench.ir import DYNAMIC, F32, INDEX, Index, ScalarType, TensorType, Value, limits_of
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
        zero = build.constant(0, TensorType((), element))
        adder = build.region_of([zero.type] * 2, operator.add, stablehlo.Return)
        total = stablehlo.Reduce.of([data], [zero], dimensions=op.other_axes, regions=[adder])
        if isinstance(count, int):
            return total / count
        divisor = tensor.FromElements.of([count], type=TensorType((), INDEX))
        return total / build.broadcast(divisor.to(element), build.sizes_of(total), [])

    mean = mean_of(x)
    centred = x - _spread(op, mean)
    variance = mean_of(centred * centred)
    result = BatchNormInference.of(x, scale, offset, mean, variance, attributes=op.attributes)
    rewriter.replace_casting(op, [value.to(op.type.element) for value in (result, mean, variance)])


def _spread(op: BatchNorm, per_feature: Value) -> Value:
    return build.broadcast(per_feature, build.sizes_of(op.operand), [op.feature_index])


def _working_type(op: BatchNorm) -> ScalarType:
    """f32, if the op's own type would lose epsilon, which is there to prevent a division by 0."""
    element = op.type.element
    limits = limits_of(element.dtype)
    fits = op.epsilon == 0 or float(limits.tiny) <= abs(op.epsilon) <= float(limits.max)
    return element if fits or element.bits >= 32 else F32


PATTERNS = [make_broadcast_explicit, unfuse_batch_norm, unfuse_batch_statistics]

"""Batch normalization: each feature is shifted and scaled by numbers of its own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.dialects.shared.numerics import widened
from workbench.dialects.shared.verifying import (
    common_shape,
    verify_axes,
    verify_result,
    verify_same_element,
)
from workbench.ir import Array, Constraints, FromTypes, Operation, Run, Typed, Value
from workbench.ir.fields import FLOAT, INT, Attr, Operand
from workbench.ir.types import F32, TensorType, Type, product

_F32 = replace(
    FLOAT,
    read=lambda raw: float(np.float32(FLOAT.read(raw))),
    write=lambda number: Typed(np.array(number, np.float32), F32),
)


class BatchNorm(Operation):
    """The first operand is the data. Each of the others has one number for each feature."""

    operand: Operand
    scale: Operand
    offset: Operand
    epsilon = Attr(_F32)
    feature_index = Attr(INT)

    @property
    def other_axes(self) -> tuple[int, ...]:
        return tuple(axis for axis in range(self.operand.type.rank) if axis != self.feature_index)

    @property
    def per_feature(self) -> Sequence[Value]:
        return self.operands[1:]

    def infer_types(self) -> Sequence[Type]:
        return [self.operand.type, self.scale.type, self.scale.type][: self.num_results]

    def verify(self) -> None:
        if self.operand.type.element.kind != "float":
            raise self.error(f"works on float elements, but {self.operand} is {self.operand.type}")
        verify_axes(self, [self.feature_index], self.operand, "has its features on")
        for value in self.per_feature:
            verify_same_element(self, value, self.operand)
            if value.type.rank != 1:
                raise self.error(f"needs one number for each feature, but {value} is {value.type}")
        self.constrain(FromTypes(self))
        for result, wanted in zip(self.results, self.infer_types(), strict=True):
            verify_result(self, result, wanted)

    def constrain(self, c: Constraints) -> None:
        features = c.shape(self.operand)[self.feature_index]
        for field, value in zip(self.operand_fields[1:], self.per_feature, strict=False):
            cause = f"needs one number for each feature, so %d, but `{field.name}` has %d"
            features = c.same(features, c.shape(value)[0], cause)
        c.gives(c.shape(self.operand), self.results[:1])
        for statistic in self.results[1:]:
            c.gives([features], [statistic])

    def normalized(self, x: Array, *per_feature: Array) -> Any:
        scale, offset, mean, variance = (
            np.expand_dims(widened(array), self.other_axes) for array in per_feature
        )
        return (widened(x) - mean) * scale / np.sqrt(variance + self.epsilon) + offset


class BatchNormInference(BatchNorm):
    """(x - mean) * scale / sqrt(variance + epsilon) + offset, feature by feature."""

    name = "stablehlo.batch_norm_inference"
    operand = Operand(TensorType)
    scale = Operand(TensorType)
    offset = Operand(TensorType)
    mean = Operand(TensorType)
    variance = Operand(TensorType)

    def evaluate(self, run: Run, *operands: Array) -> Any:
        return self.normalized(*operands)


class BatchNormTraining(BatchNorm):
    """`batch_norm_inference` with the data's own mean and variance, which it also gives."""

    name = "stablehlo.batch_norm_training"
    operand = Operand(TensorType)
    scale = Operand(TensorType)
    offset = Operand(TensorType)
    num_results = 3

    def evaluate(self, run: Run, *operands: Array) -> Any:
        x, axes = widened(operands[0]), self.other_axes
        count = product(x.shape[axis] for axis in axes)
        mean = x.sum(axes) / count
        variance = np.square(x - np.expand_dims(mean, axes)).sum(axes) / count
        return [self.normalized(*operands, mean, variance), mean, variance]


class BatchNormGrad(BatchNorm):
    """From the gradient of `batch_norm_training`'s result, those of its data, scale and offset."""

    name = "stablehlo.batch_norm_grad"
    operand = Operand(TensorType)
    scale = Operand(TensorType)
    mean = Operand(TensorType)
    variance = Operand(TensorType)
    gradient = Operand(TensorType)
    num_results = 3

    @property
    def per_feature(self) -> Sequence[Value]:
        return self.operands[1:-1]

    def verify(self) -> None:
        verify_same_element(self, self.operand, self.gradient)
        common_shape(self, [self.operand, self.gradient], "data and a gradient")
        super().verify()

    def evaluate(self, run: Run, *operands: Array) -> Any:
        x, *statistics, gradient = map(widened, operands)
        if x.shape != gradient.shape:
            raise self.error(f"needs a gradient of the shape {list(x.shape)}")
        axes, count = self.other_axes, product(x.shape[axis] for axis in self.other_axes)
        scale, mean, variance = (np.expand_dims(each, axes) for each in statistics)
        deviation = np.sqrt(variance + self.epsilon)
        normal = (x - mean) / deviation
        of_scale, of_offset = (
            each.sum(axes, keepdims=True) for each in (gradient * normal, gradient)
        )
        of_data = scale / deviation * (gradient - (of_offset + normal * of_scale) / count)
        return [of_data, of_scale.reshape(-1), of_offset.reshape(-1)]

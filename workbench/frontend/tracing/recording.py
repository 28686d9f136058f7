"""The trace that is running, into which new ops go."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import numpy as np

from workbench.frontend.tracing.places import location_in, users_frame
from workbench.ir import Array, Builder, Error, TensorType, Value, scalar_type_of
from workbench.limits import MAX_OPS, MAX_RANK


@dataclass
class Recording:
    builder: Builder
    frames: dict[FrameType, None] = field(default_factory=dict)  # Those that have made an op.
    ops: int = 0
    numbers: dict[Value, Array] = field(default_factory=dict)  # See `numbers.py`.
    has_stand_ins: bool = False  # See `stand_ins.py`.


RECORDING: ContextVar[Recording] = ContextVar("recording")


def builder() -> Builder:
    """The builder of the running trace, set to give new ops the line that the user is at."""
    recording, frame = RECORDING.get(None), users_frame()
    if recording is None:
        raise Error("this traced array is left over from a wb.trace that has ended")
    if recording.ops > MAX_OPS:
        raise Error(
            f"this function makes more than the limit of {MAX_OPS:,} ops; a Python loop is "
            "unrolled, so work on whole arrays instead"
        )
    recording.frames[frame] = None
    recording.builder.location = location_in(frame.f_code, frame.f_lasti)
    return recording.builder


def tensor_type(shape: Sequence[int], dtype: Any) -> TensorType:
    element = scalar_type_of(np.dtype(dtype))
    if element is None:
        raise Error(f"StableHLO has no elements like NumPy's {np.dtype(dtype)}")
    if len(shape) > MAX_RANK:
        raise Error(f"this array has rank {len(shape)}, and the limit is {MAX_RANK}")
    return TensorType(shape, element)

"""`vector`: values of any rank that live in registers."""

from workbench.dialects.vector.masks import ConstantMask, CreateMask, Mask, Vscale, Yield
from workbench.dialects.vector.memory import (
    Load,
    MaskedLoad,
    MaskedStore,
    Store,
    TransferRead,
    TransferWrite,
)
from workbench.dialects.vector.reductions import MultiReduction, Reduction
from workbench.dialects.vector.shapes import (
    Broadcast,
    Extract,
    ExtractStridedSlice,
    FromElements,
    Insert,
    InsertStridedSlice,
    ShapeCast,
    Shuffle,
    Step,
    Transpose,
)

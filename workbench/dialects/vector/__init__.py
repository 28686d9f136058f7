"""`vector`: values of any rank that live in registers."""

from workbench.dialects.vector import masks, memory, reductions, shapes

"""The IR: types, attributes, values, ops, blocks and regions, and the rules that they obey.

Start with `operation.py`. This package imports no other part of Workbench; `hooks.py` lists what
it asks of them.
"""

from workbench.ir.affine import AffineMap
from workbench.ir.attributes import (
    LARGE_CONSTANT,
    UNIT,
    Array,
    DenseArray,
    DialectAttribute,
    Symbol,
    Typed,
    fingerprint,
    owner_of,
    splat_of,
)
from workbench.ir.blocks import Block, Region
from workbench.ir.builder import Builder
from workbench.ir.constraints import Constraints, FromTypes, Size
from workbench.ir.crashes import Crash
from workbench.ir.errors import UNKNOWN_LOCATION, CheckFailed, Error, Location, counted, suggestion
from workbench.ir.fields import Attr, IndexList, Operand, Operands, OptionalOperand
from workbench.ir.known import (
    Index,
    constant_value,
    known,
    known_size,
    origin_of,
    splat_element,
    splat_value,
    static_sizes,
    wrapped,
)
from workbench.ir.meaning import Run
from workbench.ir.module import Module, SymbolTable, lookup, module_of
from workbench.ir.operation import REGISTRY, SEGMENTS, Operation, Value, types_of
from workbench.ir.operators import current_builder
from workbench.ir.rounding import cast
from workbench.ir.types import (
    DYNAMIC,
    F32,
    F64,
    I1,
    I32,
    I64,
    INDEX,
    SCALARS,
    FunctionType,
    MemRefType,
    ScalarType,
    TensorType,
    TupleType,
    Type,
    UnrankedType,
    VectorType,
    compatible,
    limits_of,
    product,
    scalar_type_of,
    type_list,
)

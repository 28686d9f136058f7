"""Other spellings of ops that we have: those of MLIR from 2021 on, of `index`, and of IREE.

They are read as today's ops, and never written.
"""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import workbench.dialects.extras.math
import workbench.dialects.math  # noqa: F401  (Its ops must be known by now.)
from workbench import build
from workbench.dialects import arith, bufferization, linalg, memref, tensor, vector
from workbench.dialects.extras import linalg as named
from workbench.dialects.extras.tensor import Pad, Yield
from workbench.dialects.matmul import Matmul
from workbench.ir import DYNAMIC, I1, INDEX, AffineMap, ScalarType
from workbench.ir.fields import IndexList
from workbench.ir.operation import REGISTRY, SEGMENTS, Operation, Value
from workbench.syntax import Parser, Parts
from workbench.syntax.spellings import OLDER_FORMS, RENAMED

Reader = Callable[[Parser], Parts]

# Until 2022, these were all in one `std` dialect, whose prefix could be left out.
_STANDARD = {
    "memref": "alloc alloca dealloc load store dim subview view get_global rank",
    "cf": "br cond_br switch assert",
    "func": "return call",
}
_WERE_STANDARD = {
    *(name for name in REGISTRY if name.startswith(("arith.", "math."))),
    *(f"{dialect}.{name}" for dialect, names in _STANDARD.items() for name in names.split()),
}
_OLD_NAMES = {name.partition(".")[2]: name for name in sorted(_WERE_STANDARD)} | {
    **{
        f"{name}i_{sign}": f"arith.{name}{sign[0]}i"
        for name in ("div", "rem")
        for sign in ("signed", "unsigned")
    },
    "and": "arith.andi",
    "or": "arith.ori",
    "xor": "arith.xori",
    "shift_left": "arith.shli",
    "shift_right_signed": "arith.shrsi",
    "shift_right_unsigned": "arith.shrui",
    "sexti": "arith.extsi",
    "zexti": "arith.extui",
    "fpext": "arith.extf",
    "fptrunc": "arith.truncf",
    "ceilf": "math.ceil",
    "floorf": "math.floor",
    "fmaf": "math.fma",
    "splat": "vector.broadcast",
    "memref_cast": "memref.cast",
    "global_memref": "memref.global",
    "get_global_memref": "memref.get_global",
}
RENAMED.update(_OLD_NAMES | {f"std.{old}": new for old, new in _OLD_NAMES.items()})
RENAMED.update(
    {
        **{f"util.{name}": f"func.{name}" for name in ("func", "call", "return")},
        "builtin.func": "func.func",
        "math.abs": "math.absf",
        "memref.alloca_scope": "scf.execute_region",
        "memref.alloca_scope.return": "scf.yield",
        "memref.memory_space_cast": "memref.cast",
        "vector.type_cast": "memref.cast",
        "memref.tensor_load": "bufferization.to_tensor",
        "memref.buffer_cast": "bufferization.to_buffer",
        "bufferization.to_memref": "bufferization.to_buffer",
        "linalg.tensor_collapse_shape": "tensor.collapse_shape",
        "linalg.tensor_expand_shape": "tensor.expand_shape",
        "linalg.collapse_shape": "memref.collapse_shape",
        "linalg.expand_shape": "memref.expand_shape",
        "subtensor": "tensor.extract_slice",
        "subtensor_insert": "tensor.insert_slice",
        "index.casts": "arith.index_cast",
        "index.castu": "arith.index_castui",
    }
)


def reads(*names: str) -> Callable[[Reader], Reader]:
    def register(reader: Reader) -> Reader:
        OLDER_FORMS.update(dict.fromkeys(names, reader))
        return reader

    return register


def _as(kind: type[Operation], syntax: str, **attributes: Any) -> Reader:
    def read(parser: Parser) -> Parts:
        parts = parser.by_template(kind, syntax)
        return replace(parts, kind=kind, attributes=parts.attributes | attributes)

    return read


reads("vector.extract")(_as(vector.Extract, " $source$position$attrs : $type(source)"))
reads("bufferization.to_tensor", "memref.tensor_load")(
    _as(bufferization.ToTensor, " $buffer(? $restrict?)(? $writable?)$attrs : $type(buffer)")
)
reads("bufferization.to_memref", "memref.buffer_cast")(
    _as(bufferization.ToBuffer, " $tensor(? $read_only?)$attrs : $type(results)")
)
reads("memref.tensor_store")(
    _as(bufferization.Materialize, " $tensor, $buffer$attrs : $type(buffer)", writable=True)
)


# The `index` dialect is `arith` without the types.

_SIGNED = ("div", "ceildiv", "floordiv", "rem", "shr", "max", "min")
for _name in (
    "add",
    "sub",
    "mul",
    "and",
    "or",
    "xor",
    "shl",
    *(n + s for n in _SIGNED for s in "su"),
):
    if _kind := REGISTRY.get(f"arith.{_name}i"):
        reads(f"index.{_name}")(_as(_kind, " $operands$attrs"))
reads("index.cmp")(_as(arith.CompareIntegers, " $predicate($operands)$attrs"))


@reads("index.constant")
def _index_constant(parser: Parser) -> Parts:
    return Parts([], [INDEX], {"value": np.array(parser.integer())}, kind=arith.Constant)


@reads("index.bool.constant")
def _bool_constant(parser: Parser) -> Parts:
    return Parts([], [I1], {"value": parser.attribute()}, kind=arith.Constant)


def _lane(parser: Parser, operands: list[Value], kind: type[Operation]) -> Parts:
    """`[%i : i32] : vector<4xf32>`, after the operands."""
    position = []
    parser.expect("[")
    if parser.peek("%"):
        position = [parser.operand()]
        parser.expect(":")
        parser.types_of(position)
    parser.expect("]", ":")
    parser.types_of(operands[-1:])
    with parser.builder():
        position = [x.to(INDEX) for x in position]
    attributes = {"static_position": [IndexList.FROM_OPERAND] * len(position)}
    return Parts(operands + position, None, attributes, kind=kind)


reads("vector.extractelement")(lambda parser: _lane(parser, parser.operands(), vector.Extract))
reads("vector.insertelement")(lambda parser: _lane(parser, parser.operands(), vector.Insert))


def _expand_shape(kind: type[Operation]) -> Reader:
    """With no `output_shape`, a group's one `?` is what its other sizes leave."""

    def read(parser: Parser) -> Parts:
        parts = _as(kind, " $source $reassociation$attrs : $type(source) into $type(results)")(
            parser
        )
        source, type = parts.operands[0], (parts.result_types or [])[0]
        groups = kind(attributes=parts.attributes).attributes["reassociation"]
        for axis, group in enumerate(groups):
            sizes = [size for a, size in enumerate(type.shape) if a in group]
            if DYNAMIC in sizes:
                with parser.builder():
                    size = build.size_of(source, axis) // -math.prod(sizes)
                    parts.operands.append(build.index(size))
        literals = [IndexList.FROM_OPERAND if size == DYNAMIC else size for size in type.shape]
        parts.attributes["static_output_shape"] = literals
        return parts

    return read


reads("tensor.expand_shape", "linalg.tensor_expand_shape")(_expand_shape(tensor.ExpandShape))
reads("memref.expand_shape", "linalg.expand_shape")(_expand_shape(memref.ExpandShape))


@reads("bufferization.alloc_tensor")
def _alloc_tensor(parser: Parser) -> Parts:
    """For the values, a new tensor is an empty one, and a copy is the tensor itself."""
    sizes = parser.delimited("()", parser.operand)
    copied = parser.delimited("()", parser.operand) if parser.accept("copy") else []
    parser.dictionary()  # These say in which memory, and there is only one.
    parser.expect(":")
    return Parts(copied or sizes, [parser.type()], kind=tensor.Cast if copied else tensor.Empty)


@reads("memref.prefetch", "affine.prefetch")
def _prefetch(parser: Parser) -> Parts:
    """A hint that changes no value. It is read as a cast that nothing uses."""
    buffer = parser.operand()
    parser.require(re.compile(r"\[[^\]]*\][\s\w,<>]*:"), "`[...], read, locality<3>, data :`")
    parser.types_of([buffer])
    return Parts([buffer], [buffer.type], kind=memref.Cast)


@reads("linalg.pad_tensor")
def _pad_tensor(parser: Parser) -> Parts:
    parts = _as(Pad, Pad.syntax)(parser)
    for end in filter(None, [parts.regions[0].block.last]):
        parts.regions[0].block.insert(Yield(end.operands, location=end.location))
        end.destroy()
    return parts


def _two_operands(parser: Parser) -> Parts:
    """`(%a, %b) : type, type`."""
    operands, attributes = parser.delimited("()", parser.operand), parser.dictionary()
    parser.expect(":")
    if len(operands) != 2:
        raise parser.expected("two operands before this")
    parser.types()
    types = parser.result_types() if parser.accept("->") else []
    return Parts(operands, types, attributes | {SEGMENTS: [1, 1]})


@reads("linalg.fill")
def _fill(parser: Parser) -> Parts:
    """At first the output came before the scalar."""
    parts = _two_operands(parser)
    parts.operands.sort(key=lambda x: not isinstance(x.type, ScalarType))
    return replace(parts, regions=[linalg.Fill.implicit_body(parts.operands[0].type)])


reads("linalg.copy")(lambda parser: named.Copy.with_body(parser, _two_operands(parser), {}))


def _with(kind: Any, **attributes: Any) -> Reader:
    def read(parser: Parser) -> Parts:
        parts = kind.parse_without_body(parser)
        return kind.with_body(parser, parts, attributes)

    return read


def _picking(*operands: Sequence[int]) -> list[AffineMap]:
    return [AffineMap.picking(len(operands[-1]) + 1, loops) for loops in operands]


_BATCHED = REGISTRY["linalg.batch_matmul"]
reads("linalg.matmul_unsigned")(_with(Matmul, cast="cast_unsigned"))
reads("linalg.matmul_transpose_a")(_with(Matmul, indexing_maps=_picking([2, 0], [2, 1], [0, 1])))
reads("linalg.matmul_transpose_b")(_with(Matmul, indexing_maps=_picking([0, 2], [1, 2], [0, 1])))
reads("linalg.batch_matmul_transpose_a")(
    _with(_BATCHED, indexing_maps=_picking([0, 3, 1], [0, 3, 2], [0, 1, 2]))
)
reads("linalg.batch_matmul_transpose_b")(
    _with(_BATCHED, indexing_maps=_picking([0, 1, 3], [0, 2, 3], [0, 1, 2]))
)


@reads("linalg.elemwise_unary", "linalg.elemwise_binary")
def _elemwise(parser: Parser) -> Parts:
    parts = named.AnyElementwise.parse_without_body(parser)
    function = parts.attributes.pop("fun", "exp" if len(parts.operands) == 2 else "add")
    parts.attributes.pop("cast", None)  # It matters only for mixed types, which do not verify.
    return named.AnyElementwise.with_body(parser, parts, {"kind": function})

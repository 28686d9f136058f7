"""Making vectors, and moving values between their lanes."""

from typing import Any

from llvmlite import ir
from llvmlite.ir import IRBuilder as Builder

from workbench.backend.cpu.simd.arithmetic import apply
from workbench.backend.cpu.simd.values import (
    Form,
    Operand,
    from_lanes,
    intrinsic,
    lane,
    primitive,
    shuffled,
    splat,
)
from workbench.dialects.shared.numerics import widened
from workbench.ir import I1, INDEX
from workbench.syntax.literals import read_numbers


@primitive("constant", gives=lambda text, form: Form.named(form))
def constant(b: Builder, text: str, form: str) -> Any:
    """`text` has one number for each lane, or one for all, spelled as in MLIR."""
    wanted = Form.named(form)
    numbers = widened(read_numbers(text.split(), wanted.element.real))
    lanes = wanted.llvm.count if isinstance(wanted.llvm, ir.VectorType) else None
    integer = ir.IntType(wanted.element.bits if wanted.element.is_integer else 8 * numbers.itemsize)
    bits = [
        ir.Constant(integer, int(n) % 2**integer.width)
        for n in numbers.view(f"u{numbers.itemsize}")
    ]
    if lanes is None:
        return b.bitcast(bits[0], wanted.llvm)
    return b.bitcast(
        ir.Constant(ir.VectorType(integer, lanes), bits * (lanes // len(bits))), wanted.llvm
    )


@primitive("broadcast", gives=lambda x, form: Form.named(form))
def broadcast(b: Builder, x: Operand, form: str) -> Any:
    return _repeated(b, x.llvm, Form.named(form).llvm.count)


def _repeated(b: Builder, scalar: Any, lanes: int) -> Any:
    single = from_lanes(b, [scalar])
    return shuffled(b, single, single, [0] * lanes)


@primitive("from_elements", gives=lambda *scalars: Form(scalars[0].form.element, len(scalars)))
def from_elements(b: Builder, *scalars: Operand) -> Any:
    return from_lanes(b, [scalar.llvm for scalar in scalars])


@primitive("extract", gives=lambda vector, index: Form(vector.form.element))
def extract(b: Builder, vector: Operand, index: Operand) -> Any:
    return b.extract_element(vector.llvm, index.llvm)


@primitive("insert", gives=lambda scalar, vector, index: vector.form)
def insert(b: Builder, scalar: Operand, vector: Operand, index: Operand) -> Any:
    return b.insert_element(vector.llvm, scalar.llvm, index.llvm)


@primitive(
    "shuffle", gives=lambda first, second, picks: Form(first.form.element, len(picks.split()))
)
def shuffle(b: Builder, first: Operand, second: Operand, picks: str) -> Any:
    """LLVM needs the two to be equally long, so the shorter is padded first."""
    counts = first.llvm.type.count, second.llvm.type.count
    longest = max(counts)
    vectors = [
        x if n == longest else shuffled(b, x, x, [i % n for i in range(longest)])
        for x, n in zip((first.llvm, second.llvm), counts, strict=True)
    ]
    lanes = [i if i < counts[0] else i - counts[0] + longest for i in map(int, picks.split())]
    return shuffled(b, vectors[0], vectors[1], lanes)


@primitive("create_mask", gives=lambda count, form: Form.named(form))
def create_mask(b: Builder, count: Operand, form: str) -> Any:
    lanes, narrow = Form.named(form).llvm.count, ir.IntType(32)
    clamped = intrinsic(
        b,
        "smin",
        intrinsic(b, "smax", count.llvm, splat(count.llvm.type, 0)),
        splat(count.llvm.type, lanes),
    )
    steps = ir.Constant(ir.VectorType(narrow, lanes), list(map(lane, range(lanes))))
    return b.icmp_signed("<", steps, _repeated(b, b.trunc(clamped, narrow), lanes))


@primitive("lanes_spanned", gives=lambda mask: Form(INDEX))
def lanes_spanned(b: Builder, mask: Operand) -> Any:
    """One more than the number of the last lane that is switched on."""
    lanes, index = mask.llvm.type.count, ir.IntType(64)
    bits = b.bitcast(mask.llvm, ir.IntType(lanes))
    zeros = b.ctlz(bits, ir.Constant(Form(I1).llvm, 0))
    return b.sub(splat(index, lanes), b.zext(zeros, index) if lanes < 64 else b.trunc(zeros, index))


@primitive("reduce", gives=lambda name, vector: Form(vector.form.element))
def reduce(b: Builder, name: str, vector: Operand) -> Any:
    """Combine the two halves of the vector until one lane is left. An odd lane waits its turn."""
    value, count = vector.llvm, vector.llvm.type.count
    while count > 1:
        half = count // 2
        low, high = (shuffled(b, value, value, range(start, start + half)) for start in (0, half))
        combined = apply(b, name, vector.form, low, high)
        if count % 2:
            longer = shuffled(b, combined, combined, [*range(half), 0])
            combined = b.insert_element(
                longer, b.extract_element(value, lane(count - 1)), lane(half)
            )
        value, count = combined, count - half
    return b.extract_element(value, lane(0))

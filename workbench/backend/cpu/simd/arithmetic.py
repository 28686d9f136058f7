"""The `arith`, `math` and `complex` ops. No instruction here carries a fast-math flag."""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from llvmlite.ir import IRBuilder as Builder

from workbench.backend.cpu.simd import narrow_floats
from workbench.backend.cpu.simd.values import (
    Form,
    Operand,
    call,
    from_lanes,
    intrinsic,
    lane,
    like,
    mangled,
    primitive,
    splat,
)
from workbench.ir import F64, I1, SCALARS

Instruction = Callable[..., Any]  # From a builder and LLVM values to an LLVM value.


def _llvm(name: str) -> Instruction:
    return lambda b, *operands: intrinsic(b, name, *operands)


def _libm(name: str) -> Instruction:
    """A function of the C library, called once for each lane."""

    def build(b: Builder, *operands: Any) -> Any:
        type = operands[0].type
        if isinstance(type, ir.VectorType):
            lanes = ([b.extract_element(x, lane(i)) for x in operands] for i in range(type.count))
            return from_lanes(b, [build(b, *scalars) for scalars in lanes])
        return call(b, name + "f" * isinstance(type, ir.FloatType), type, *operands)

    return build


def _extremum(name: str) -> Instruction:
    """IEEE's `maximum` or `minimum`: a NaN wins, and -0 is below +0."""

    def spelled_out(b: Builder, x: Any, y: Any) -> Any:
        beats, join = (">", b.and_) if name == "maximum" else ("<", b.or_)
        integers = like(x.type, ir.IntType(64 if "double" in str(x.type) else 32))
        of_a_tie = b.bitcast(join(b.bitcast(x, integers), b.bitcast(y, integers)), x.type)
        other = b.select(b.fcmp_ordered("==", x, y), of_a_tie, y)
        wins = b.or_(b.fcmp_ordered(beats, x, y), b.fcmp_unordered("uno", x, x))
        return b.select(wins, x, other)

    # Up to numba 0.61, LLVM has no x86 code for these, and ends the process when it meets one.
    return _llvm(name) if binding.llvm_version_info >= (17,) else spelled_out


def _unless_nan(choose: Instruction) -> Instruction:
    def build(b: Builder, x: Any, y: Any) -> Any:
        either = b.select(b.fcmp_unordered("uno", y, y), x, choose(b, x, y))
        return b.select(b.fcmp_unordered("uno", x, x), y, either)

    return build


def _width(type: ir.Type) -> int:
    return (type.element if isinstance(type, ir.VectorType) else type).width


def _division(instruction: str) -> Instruction:
    """The processor would trap on x / 0, and on the smallest integer / -1. Divide by 1 instead."""

    def build(b: Builder, x: Any, y: Any) -> Any:
        by_zero = would_trap = b.icmp_signed("==", y, splat(y.type, 0))
        if instruction[0] == "s":
            is_smallest = b.icmp_signed("==", x, splat(x.type, -(2 ** (_width(x.type) - 1))))
            would_trap = b.or_(
                by_zero, b.and_(is_smallest, b.icmp_signed("==", y, splat(y.type, -1)))
            )
        result = getattr(b, instruction)(x, b.select(would_trap, splat(y.type, 1), y))
        return b.select(by_zero, splat(x.type, -1) if "div" in instruction else x, result)

    return build


def _rounding_division(up: bool) -> Instruction:
    def build(b: Builder, x: Any, y: Any) -> Any:
        zero = splat(x.type, 0)
        is_inexact = b.and_(
            b.icmp_signed("!=", _division("srem")(b, x, y), zero), b.icmp_signed("!=", y, zero)
        )
        goes_that_way = b.icmp_signed(">=" if up else "<", b.xor(x, y), zero)
        correction = b.select(
            b.and_(is_inexact, goes_that_way), splat(x.type, 1 if up else -1), zero
        )
        return b.add(_division("sdiv")(b, x, y), correction)

    return build


def _shift(instruction: str) -> Instruction:
    """LLVM leaves a shift by the width or more undefined. Here it shifts every bit out."""

    def build(b: Builder, x: Any, amount: Any) -> Any:
        most = splat(x.type, _width(x.type) - 1)
        shifted = getattr(b, instruction)(x, intrinsic(b, "umin", amount, most))
        if instruction == "ashr":
            return shifted
        return b.select(b.icmp_unsigned(">", amount, most), splat(x.type, 0), shifted)

    return build


def _defined_everywhere(name: str) -> Instruction:
    """These take a flag that would make one input undefined."""
    return lambda b, x: intrinsic(b, name, x, ir.Constant(ir.IntType(1), 0))


INSTRUCTIONS: dict[str, Instruction] = {
    "addi": Builder.add,
    "subi": Builder.sub,
    "muli": Builder.mul,
    "andi": Builder.and_,
    "ori": Builder.or_,
    "xori": Builder.xor,
    "divsi": _division("sdiv"),
    "divui": _division("udiv"),
    "remsi": _division("srem"),
    "remui": _division("urem"),
    "ceildivsi": _rounding_division(up=True),
    "floordivsi": _rounding_division(up=False),
    "shli": _shift("shl"),
    "shrui": _shift("lshr"),
    "shrsi": _shift("ashr"),
    "maxsi": _llvm("smax"),
    "minsi": _llvm("smin"),
    "maxui": _llvm("umax"),
    "minui": _llvm("umin"),
    "absi": _defined_everywhere("abs"),
    "ctlz": _defined_everywhere("ctlz"),
    "ctpop": _llvm("ctpop"),
    "addf": Builder.fadd,
    "subf": Builder.fsub,
    "mulf": Builder.fmul,
    "divf": Builder.fdiv,
    "remf": Builder.frem,
    "negf": Builder.fneg,
    "maximumf": _extremum("maximum"),
    "minimumf": _extremum("minimum"),
    "maxnumf": _unless_nan(_extremum("maximum")),
    "minnumf": _unless_nan(_extremum("minimum")),
    "absf": _llvm("fabs"),
    "fma": _llvm("fma"),
    "roundeven": _llvm("rint"),
    "powf": _llvm("pow"),
    "rsqrt": lambda b, x: b.fdiv(splat(x.type, 1.0), intrinsic(b, "sqrt", x)),
    **{
        name: _llvm(name)
        for name in ("sqrt", "exp", "log", "sin", "cos", "floor", "ceil", "round", "copysign")
    },
    **{
        name: _libm(name)
        for name in ("exp2", "expm1", "log2", "log1p", "cbrt", "tan", "tanh", "atan2")
    },
    **{name: _libm(name) for name in ("log10", "asin", "acos", "atan", "erf", "erfc")},
    **{name: _libm(name) for name in ("sinh", "cosh", "asinh", "acosh", "atanh")},
    "trunc": _llvm("trunc"),
}


def apply(b: Builder, name: str, form: Form, *operands: Any) -> Any:
    """One row of INSTRUCTIONS, rounded to the element type."""
    return narrow_floats.rounded(b, INSTRUCTIONS[name](b, *operands), form.element)


def _define_instruction(name: str) -> None:
    @primitive(name, gives=lambda x, *others: x.form)
    def build(b: Builder, *operands: Operand) -> Any:
        return apply(b, name, operands[0].form, *(x.llvm for x in operands))


for _name in INSTRUCTIONS:
    _define_instruction(_name)

_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}


@primitive("cmpi", gives=lambda predicate, x, y: x.form.of(I1))
def compare_integers(b: Builder, predicate: str, x: Operand, y: Operand) -> Any:
    compare = b.icmp_signed if predicate[0] == "s" else b.icmp_unsigned
    return compare(_RELATIONS[predicate[-2:]], x.llvm, y.llvm)


@primitive("cmpf", gives=lambda predicate, x, y: x.form.of(I1))
def compare_floats(b: Builder, predicate: str, x: Operand, y: Operand) -> Any:
    return b.fcmp_ordered(predicate, x.llvm, y.llvm)  # MLIR's predicates are LLVM's.


@primitive("select", gives=lambda condition, x, y: x.form)
def select(b: Builder, condition: Operand, x: Operand, y: Operand) -> Any:
    return b.select(condition.llvm, x.llvm, y.llvm)


def _resize(extend: str) -> Callable[[Builder, Operand, Form], Any]:
    def build(b: Builder, x: Operand, to: Form) -> Any:
        grows = to.element.bits > x.form.element.bits
        return getattr(b, extend if grows else "trunc")(x.llvm, to.llvm)

    return build


def _change_precision(b: Builder, x: Operand, to: Form) -> Any:
    if to.element.bits == 64:
        return b.fpext(x.llvm, to.llvm)
    return b.fptrunc(narrow_floats.rounded(b, x.llvm, to.element), to.llvm)


def _to_float(instruction: str) -> Callable[[Builder, Operand, Form], Any]:
    """A narrow float is held in an f32, but going there first would round a long integer twice."""

    def build(b: Builder, x: Operand, to: Form) -> Any:
        convert = getattr(b, instruction)
        if x.form.element.bits <= 16 or not narrow_floats.is_narrow(to.element):
            return narrow_floats.rounded(b, convert(x.llvm, to.llvm), to.element)
        integer = _within_53_bits(b, x.llvm, is_signed=instruction == "sitofp")
        exact = convert(integer, to.of(F64).llvm)
        return b.fptrunc(narrow_floats.rounded(b, exact, to.element), to.llvm)

    return build


def _within_53_bits(b: Builder, x: Any, is_signed: bool) -> Any:
    """An integer that an f64 holds exactly, and that rounds to the same narrow float as `x`.

    The lowest 11 bits of a long integer matter only in whether any is set, so one bit says that.
    """
    if _width(x.type) < 64:
        return x
    low = splat(x.type, 0x7FF)
    carry = b.add(b.and_(x, low), low)  # Bit 11 is set if any of the lower ones was.
    shortened = b.and_(b.or_(x, carry), b.not_(low))
    size = _defined_everywhere("abs")(b, x) if is_signed else x
    return b.select(b.icmp_unsigned(">=", size, splat(x.type, 2**53)), shortened, x)


def _saturating(instruction: str) -> Callable[[Builder, Operand, Form], Any]:
    return lambda b, x, to: call(
        b, f"llvm.{instruction}.sat.{mangled(to.llvm)}.{mangled(x.llvm.type)}", to.llvm, x.llvm
    )


def _bitcast(b: Builder, x: Operand, to: Form) -> Any:
    bits = (
        narrow_floats.to_bits(b, x.llvm, x.form.element)
        if narrow_floats.is_narrow(x.form.element)
        else x.llvm
    )
    return (
        narrow_floats.from_bits(b, bits, to.element)
        if narrow_floats.is_narrow(to.element)
        else b.bitcast(bits, to.llvm)
    )


_CASTS: dict[str, Callable[[Builder, Operand, Form], Any]] = {
    **dict.fromkeys(("extsi", "trunci", "index_cast"), _resize("sext")),
    **dict.fromkeys(("extui", "index_castui"), _resize("zext")),
    **dict.fromkeys(("extf", "truncf"), _change_precision),
    **{name: _to_float(name) for name in ("sitofp", "uitofp")},
    **{name: _saturating(name) for name in ("fptosi", "fptoui")},
    "bitcast": _bitcast,
}


def _define_cast(name: str) -> None:
    @primitive(name, gives=lambda x, to: Form.named(to))
    def build(b: Builder, x: Operand, to: str) -> Any:
        return _CASTS[name](b, x, Form.named(to))


for _name in _CASTS:
    _define_cast(_name)


@primitive("create", gives=lambda real, imaginary: Form(SCALARS[f"complex<{real.form.element}>"]))
def create_complex(b: Builder, real: Operand, imaginary: Operand) -> Any:
    return from_lanes(b, [real.llvm, imaginary.llvm])


@primitive("re", gives=lambda z: Form(z.form.element.real))
def real_part(b: Builder, z: Operand) -> Any:
    return b.extract_element(z.llvm, lane(0))


@primitive("im", gives=lambda z: Form(z.form.element.real))
def imaginary_part(b: Builder, z: Operand) -> Any:
    return b.extract_element(z.llvm, lane(1))

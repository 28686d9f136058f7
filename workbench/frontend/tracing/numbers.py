"""When Python needs the numbers of a traced value, and they can be had.

A value that was made from constants alone is worked out on the spot. A Python int among the
arguments is fixed at its example, and the program then checks that it is given the same again.
"""

import numpy as np

from workbench import build
from workbench.dialects import cf
from workbench.dialects.func import create_function
from workbench.frontend.tracing.recording import RECORDING, builder
from workbench.interpreter import interpret
from workbench.ir import Array, Block, Builder, Module, Operation, Region, Value, types_of


def _sources(value: Value) -> tuple[list[Operation], list[Value]]:
    """The ops that compute a value, in order; and the arguments and known values that they use."""
    known, pending = RECORDING.get().numbers, [value]
    ops, roots = set[Operation](), dict[Value, None]()
    for each in pending:
        if each.op is None or each in known:
            roots[each] = None
        elif each.op not in ops:
            ops.add(each.op)
            pending += each.op.operands
    return sorted(ops, key=lambda op: op.id), list(roots)


def numbers_of(value: Value) -> Array | None:
    """Its elements, read-only, if they do not depend on the arguments."""
    known = RECORDING.get().numbers
    ops, roots = _sources(value)
    if not all(root in known for root in roots):
        return None
    if value not in known:
        module = Module(regions=[Region(Block())])
        b = Builder(module.body)
        with b.region(types_of(roots), isolated=True) as body:
            mapping = dict(zip(roots, body.block.arguments, strict=True))
            for op in ops:
                b.clone(op, mapping)
            b.create("func.return", [mapping[value]])
        create_function(b, "main", body)
        array = interpret(module, *(known[root] for root in roots))
        known[value] = np.broadcast_to(array, array.shape)
    return known[value]


def fix(value: Value, number: int) -> bool:
    """Have the program check that this value, of ints among the arguments, is `number`."""
    recording = RECORDING.get()
    arguments = [root for root in _sources(value)[1] if root not in recording.numbers]
    if not all(root.type.element.is_integer for root in arguments):
        return False
    names = " and ".join(f"`{root.name}`" for root in arguments)
    message = f"the function was traced for another {names}; trace it again, or use wb.jit"
    with builder():
        cf.Assert.make(build.element_of(value).equals(number), msg=message)
    recording.numbers[value] = np.array(number, value.type.dtype)
    return True

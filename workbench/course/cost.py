"""What a fully lowered program costs, counted in its IR. Unlike a time, it never varies."""

import math
from collections import Counter
from dataclasses import dataclass

from workbench.dialects.func import entry_function
from workbench.ir import Error, Module, Operation, Value, VectorType, constant_value

_LOOPS = ("scf.for", "iree_linalg_ext.in_parallel")
_READS = (
    "memref.load",
    "vector.load",
    "vector.maskedload",
    "vector.transfer_read",
    "vector.gather",
)
_COSTLY = ("arith.divf", "math.exp")


@dataclass(frozen=True)
class Cost:
    """All but `scratch_bytes` and `threaded` are for each element of the first input."""

    allocated: float  # Elements of buffers in main memory, the result among them.
    sweeps: float  # Outermost loops that run over the data, one after another.
    scratch_bytes: int  # Of the buffers that one tile keeps on the stack.
    scalar_ops: float  # Arithmetic on single floats.
    vector_ops: float  # Arithmetic on vectors of floats, counted lane by lane.
    divisions: float
    exponentials: float
    threaded: bool

    def __repr__(self) -> str:
        rows = {
            "buffers, in sizes of the input": f"{self.allocated:.2f}",
            "sweeps through memory": f"{self.sweeps:.0f}",
            "scratch bytes of a tile": self.scratch_bytes,
            "scalar ops for each element": f"{self.scalar_ops:.2f}",
            "vector lanes for each element": f"{self.vector_ops:.2f}",
            "divisions for each element": f"{self.divisions:.2f}",
            "calls of exp for each element": f"{self.exponentials:.2f}",
            "uses threads": "yes" if self.threaded else "no",
        }
        return "\n".join(f"{title:31}{value:>8}" for title, value in rows.items())


def cost(module: Module) -> Cost:
    """Count the buffers, the sweeps and the arithmetic of a program of static sizes."""
    main = entry_function(module)
    inputs = main.body.arguments
    if not inputs or not all(x.type.is_static and math.prod(x.type.shape) for x in inputs):
        raise Error("cost needs a program whose inputs have elements, and no `?` among their sizes")
    elements = math.prod(inputs[0].type.shape)
    total: Counter[str] = Counter()
    work_of_loop: Counter[Operation] = Counter()
    for op in main.walk():
        if op.name.startswith(("stablehlo.", "linalg.", "tensor.", "flow.")):
            raise Error(f"this program is not lowered to loops: it still has a {op.name}")
        loops = [outer for outer in op.ancestors() if outer.name in _LOOPS and outer is not op]
        runs = math.prod(map(_trips, loops))
        if op.name == "memref.alloc":
            total["allocated"] += runs * math.prod(op.type.shape)
        elif op.name == "memref.alloca":
            total["scratch"] += math.prod(op.type.shape) * op.type.dtype.itemsize
        elif op.name in _READS and loops:
            work_of_loop[loops[-1]] += runs * math.prod(op.type.shape)
        elif _is_float_arithmetic(op):
            lanes = runs * math.prod(op.type.shape)
            total["vector" if isinstance(op.type, VectorType) else "scalar"] += lanes
            total[op.name] += lanes
    divisions, exponentials = (total[name] / elements for name in _COSTLY)
    return Cost(
        allocated=total["allocated"] / elements,
        sweeps=sum(loaded >= elements / 2 for loaded in work_of_loop.values()),
        scratch_bytes=total["scratch"],
        scalar_ops=total["scalar"] / elements,
        vector_ops=total["vector"] / elements,
        divisions=divisions,
        exponentials=exponentials,
        threaded=any(op.name == _LOOPS[1] for op in main.walk()),
    )


def _is_float_arithmetic(op: Operation) -> bool:
    is_arithmetic = op.name.startswith(("arith.", "math.")) and not op.is_constant
    return is_arithmetic and op.type.element.kind == "float"


def _trips(loop: Operation) -> int:
    if loop.name != "scf.for":
        return _at_most(loop.operands[0])
    start, end, step = map(_at_most, loop.operands[:3])
    return max(0, math.ceil((end - start) / step))


def _at_most(index: Value) -> int:
    """A last tile that may be short, which the IR says with a minimum, counts as a whole one."""
    if (number := constant_value(index)) is not None:
        return int(number)
    if index.op and index.op.name == "arith.minsi":
        known = [int(n) for x in index.op.operands if (n := constant_value(x)) is not None]
        if known:
            return min(known)
    raise Error(f"cost cannot tell how often a loop up to {index} runs")

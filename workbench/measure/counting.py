"""`wb.gpu_counts`: what a program's launches cost, in figures that need no GPU."""

from typing import Any

from workbench.dialects.func import entry_function
from workbench.interpreter import Interpreter, bind_arguments
from workbench.interpreter.gpu.counts import Counter, Totals
from workbench.ir import Error, Module
from workbench.rewrite import Lowering, Stage


def gpu_counts(
    program: Module | Stage | Lowering, *inputs: Any, entry: str | None = None
) -> Totals:
    """Interpret, and count memory transactions, bank conflicts, barriers and idle lanes.

    Of a lowering, it runs the last stage.
    """
    module = program.final if isinstance(program, Lowering) else program
    module = module.module if isinstance(module, Stage) else module
    function = entry_function(module, entry)
    names = {op.name for op in module.walk()}
    if "gpu.launch" not in names:
        raise Error('this program has no gpu.launch; lower it with wb.lower(m, "gpu")')
    if "gpu.all_reduce" in names:
        raise Error("a gpu.all_reduce does not say what it costs; run lower-all-reduce first")
    arrays, vscale = bind_arguments(function, inputs)
    run, counter = Interpreter(vscale), Counter()
    run.gpu_watchers.append(counter)
    run.run(function, [array.copy() for array in arrays])
    return counter.totals()

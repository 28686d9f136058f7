"""Runs a module on NumPy values. It is the oracle: what it gives is what the IR means.

Each op's meaning is its own `evaluate` method; this package walks the blocks and checks the
arguments. It imports `ir` and `dialects`, and shares no code with the lowerings or the backend.
"""

from workbench.interpreter.arguments import Arguments, Results, bind_arguments, pack_results
from workbench.interpreter.interpreter import Interpreter, interpret

"""The `%%mlir` cell magic, for writing IR in a notebook without the quotes."""

import keyword
import sys
from typing import Any

import workbench.dialects  # noqa: F401
from workbench.ir import Error, Module
from workbench.syntax import parse


def load_ipython_extension(shell: Any) -> None:
    """Register `%%mlir`. IPython calls this for `%load_ext workbench`."""
    from IPython.core.magic import no_var_expand

    @no_var_expand
    def mlir(line: str, cell: str) -> Module:
        """Parse and verify the cell as MLIR, and show it. `%%mlir name` also binds it to `name`."""
        name = line.partition("#")[0].strip()
        if name and (not name.isidentifier() or keyword.iskeyword(name)):
            raise Error(f"`%%mlir` takes one Python name to bind the module to, not `{name}`")
        module = parse(cell, f"<cell {name}>" if name else "<cell>", first_line=2)
        if name:
            shell.user_ns[name] = module
        return module

    shell.register_magic_function(mlir, "cell")


def running_shell() -> Any:
    """IPython's shell, or None. Outside IPython this does not load IPython."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def register_if_in_ipython() -> None:
    """Register `%%mlir` on import, so that nobody needs `%load_ext`."""
    if shell := running_shell():
        load_ipython_extension(shell)

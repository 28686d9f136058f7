"""The `workbench` command. It may import every other package.

Exit status: 0; 1 for bad input or a wrong result; 2 for wrong usage.
"""

from workbench.cli.commands import main

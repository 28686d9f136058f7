"""Random programs that are valid, and that have the ops that someone wants to test.

`draft` is the program under construction. `hints` steers it towards a pattern, and the other
modules hold a recipe for each op.
"""

from workbench.fuzz.programs import linalg_ext, stablehlo, structured, vectors
from workbench.fuzz.programs.draft import RECIPES, Hints, generate
from workbench.fuzz.programs.hints import hints_for

"""What the objects of a low layer ask of a higher one, which they may not import.

Each name here is set by the package that its comment names, when that is imported.
"""

from collections.abc import Callable
from typing import Any

name_of: Callable[[Any], str]  # `syntax`: a value's name in the text.
print_op: Callable[[Any], str]  # `syntax`: an op's text.
save: Callable[[Any, Any], Any]  # `syntax`: a module into a file, with its weights beside it.
apply: Callable[..., Any]  # `build`: the op for an operator, such as `x + y`.
convert: Callable[..., Any]  # `build`: the op for `x.to(element)`.
draw: Callable[[Any], Any]  # `views`: a module as a graph.
highlight: Callable[[str, str], str]  # `views`: text in "mlir" or "python", as HTML.
show_counterexample: Callable[[Any], str]  # `views`: a counterexample as HTML.
progress_bar: Callable[[str, int], Any]  # `views`: a bar with a title and a total.

"""`result_accuracy`: how close to the true value a function such as `exponential` must come."""

from typing import Any, NamedTuple

from workbench.dialects.shared.structs import struct
from workbench.ir import Operation, limits_of
from workbench.ir.fields import FLOAT, enum

_MODE = enum(["DEFAULT", "HIGHEST", "TOLERANCE"])


class Accuracy(NamedTuple):
    atol: Any = None
    rtol: Any = None
    ulps: int = 0
    mode: Any = None

    @property
    def is_raised(self) -> bool:
        """Whether the op is computed in f64 and rounded once, which is the best that we have."""
        return self.mode is not None and _MODE.read(self.mode) != "DEFAULT"

    def verify_reachable(self, op: Operation) -> None:
        """Refuse a tolerance that not even that is sure to meet."""
        try:
            is_tolerance = _MODE.read(self.mode or "DEFAULT") == "TOLERANCE"
            rtol = FLOAT.read(self.rtol or 0)
        except (ValueError, TypeError, IndexError):
            raise op.error(f"needs a number as `rtol`, and {_MODE.description} as `mode`") from None
        element = op.type.element.real
        if is_tolerance and element.kind == "float":
            ulps = 4 if element.bits == 64 else 1  # An f64 has no wider type to be computed in.
            if self.ulps < ulps and rtol < ulps * float(limits_of(element.dtype).eps):
                raise op.error(
                    f"cannot promise that `result_accuracy` for {element}; ask for `ulps = {ulps}`"
                )


ACCURACY = struct(Accuracy, "stablehlo.result_accuracy")

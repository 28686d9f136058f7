"""What Workbench cannot run, so that a refusal can say why, and say it all at once."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from workbench.ir.operation import Operation

_LEFT_OUT = {
    "collectives": "all_gather all_reduce all_to_all collective_broadcast collective_permute "
    "cross-replica-sum partition_id reduce_scatter replica_id",
    "tokens": "after_all create_token",
    "host I/O": "infeed outfeed recv send",
    "quantized types": "uniform_dequantize uniform_quantize",
}
_FAMILIES = {op: family for family, ops in _LEFT_OUT.items() for op in ops.split()}


def why_out_of_scope(op_name: str) -> str | None:
    dialect, _, name = op_name.partition(".")
    if dialect in ("stablehlo", "mhlo") and name in _FAMILIES:
        return f"Workbench does not support {_FAMILIES[name]}"
    return None


def other_unknown_ops(op: Operation) -> str:
    """The tail of a message about an op that cannot run: every other kind that we do not know."""
    *_, module = op.ancestors()
    lines: dict[str, int] = {}
    for other in module.walk():
        if not type(other).name and other.name != op.name:
            lines.setdefault(other.name, other.location.line)
    listed = ", ".join(f"{name} (line {line})" for name, line in lines.items())
    return f". Also missing: {listed}" if lines else ""

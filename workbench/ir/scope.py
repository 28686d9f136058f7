"""The parts of StableHLO that Workbench leaves out on purpose, so that a refusal can say so."""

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

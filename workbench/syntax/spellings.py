"""Other ways to write our ops, most of them older. `dialects/extras/older.py` fills the tables."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from workbench.ir import INDEX, REGISTRY, SEGMENTS, Operation
from workbench.syntax.type_parser import MemRefOfVectors

if TYPE_CHECKING:
    from workbench.syntax.parser import Parser, Parts

RENAMED: dict[str, str] = {}
"""Today's name, for each op that is still written as it once was, under another."""

OLDER_FORMS: dict[str, Callable[[Parser], Parts]] = {}
"""Readers for other custom forms, by the name in the text. Each gives one of today's ops."""

_OLD_PREFIX = re.compile(r"^(mhlo|xla_hlo)\.")


def known_kind(name: str) -> type[Operation] | None:
    """The class of an op, by today's name or an older one."""
    return REGISTRY.get(RENAMED.get(name) or _OLD_PREFIX.sub("stablehlo.", name))


def update_generic_form(name: str, kind: type[Operation], parts: Parts) -> type[Operation]:
    if "operand_segment_sizes" in parts.attributes and kind.has_segments:
        parts.attributes[SEGMENTS] = parts.attributes.pop("operand_segment_sizes")
    if _OLD_PREFIX.match(name) and any(x.type.element.kind == "float" for x in parts.operands):
        return REGISTRY.get(name, kind)  # A few ops have lost their float form since then.
    return kind


def index_vectors(parser: Parser, name: str, parts: Parts) -> None:
    """An element of `memref<2xvector<4xi32>>` is a row of `memref<2x4xi32>`."""
    if name in ("memref.load", "memref.store", "vector.load", "vector.store"):
        for type in (x.type for x in parts.operands[:2] if isinstance(x.type, MemRefOfVectors)):
            parts.operands += [parser.implied_constant(np.array(0), INDEX)] * type.vector.rank
            parts.kind = REGISTRY[name.replace("memref", "vector")]
            parts.result_types = [type.vector] if name.endswith("load") else []

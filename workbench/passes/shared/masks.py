"""Patterns for ops that may be inside a `vector.mask`, like MLIR's `MaskableOpRewritePattern`."""

import functools
from collections.abc import Callable
from typing import Any

from workbench.dialects.vector.masks import Maskable
from workbench.ir import Value
from workbench.rewrite import Pattern, Rewriter, pattern


def maskable_pattern(root: type[Maskable]) -> Callable[[Callable[..., Value | None]], Pattern]:
    """`pattern`, for a function that returns the op's replacement, or else declines.

    A `vector.mask` holds exactly one op. So new ops go in front of the mask, and the replacement
    takes the place of the op and its mask together.
    """

    def decorate(function: Callable[..., Value | None]) -> Pattern:
        @functools.wraps(function)
        def rewrite(op: Maskable, rewriter: Rewriter, **options: Any) -> None:
            rewriter.move_before(op.with_its_mask)
            if (replacement := function(op, rewriter, **options)) is not None:
                rewriter.replace(op.with_its_mask, replacement)

        return pattern(root)(rewrite)

    return decorate

"""`online-softmax`: a softmax in one reduction, and attention without its matrix of scores.

After Milakov and Gimelshein's online normalizer, and Dao and others' FlashAttention.
"""

from workbench.ir import Error
from workbench.passes.online_softmax.attention import COLUMNS, ROWS, tile_attention
from workbench.passes.online_softmax.one_reduction import merge_maximum_and_sum
from workbench.rewrite import Phase, define_pass, once


@define_pass("online-softmax")
def online_softmax(
    *, rows: int = ROWS, columns: int = COLUMNS, min_scores: int = 0, merge: bool = True
) -> list[Phase]:
    """Find the maximum and the sum of a softmax together, rescaling the sum as the maximum grows.

    Between two products, that lets attention go through tiles of `rows` x `columns` scores, if one
    head has at least `min-scores`. With `merge`, any other softmax gets one reduction for its two.
    """
    if not (rows and columns):
        raise Error("online-softmax needs at least one row and one column in a tile")
    tiling = tile_attention.using(rows=rows, columns=columns, min_scores=min_scores)
    return [once(tiling), *[once(merge_maximum_and_sum)] * merge]

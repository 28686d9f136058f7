"""The mutants that pass their check, and why each is right all the same.

For each exercise, a reason leads to the labels of the mutants that it holds for. The reasons are
model-labelled. `mutated_answers` backs them by trying each of these mutants on more seeds.
"""

ONLY_ONE = "There is only one, so the last is the first."
COMMUTES = "The operation is commutative."
ALWAYS = "It has that value whenever this line runs."
ANY_ORDER = "The order of these makes no difference."
NEVER_BEYOND = "The value is never on the side where the two comparisons differ."
SAME_ITEMS = "The conversion changes no value."

SURVIVORS: dict[str, dict[str, list[str]]] = {
    "largest": {ANY_ORDER: ["%result ... 0, 2 -> 2, 0"]},
    "lane_totals": {
        COMMUTES: ["start + lanes -> lanes + start"],
        "`+=` changes the array in place, so both names hold the same array.": [
            "totals -> first_totals"
        ],
    },
    "is_sum_of_squares": {
        "The two play the same part.": ["(x, y) -> (y, x)"],
        ONLY_ONE: ["reduce.regions[0] -> reduce.regions[-1]"],
    },
    "column_means": {"Either zero gives the same number.": ["%zero ... 0.0 -> -0.0"]},
    "clip_rows": {COMMUTES: ["np.maximum(size, 1) -> np.maximum(1, size)"]},
    "weigh": {COMMUTES: ["n + 1 -> 1 + n"]},
    "cancel_negations": {
        ONLY_ONE: ["op.operands[0] -> op.operands[-1]", "inner.operands[0] -> inner.operands[-1]"]
    },
    "multiply_by_shifting": {
        SAME_ITEMS: ["int(n) -> n"],
        "No number below 1 equals 2**places, so the other test declines it.": [
            "n <= 0 or n != 2 ** places -> n != 2 ** places",
            "n <= 0 -> n < 0",
            "n <= 0 -> 8 <= 0",
            "n <= 0 -> n <= -1",
        ],
        "It declines x * 1, and the text asks only for 2 and more.": ["n <= 0 -> n <= 1"],
        NEVER_BEYOND: ["n != 2 ** places -> n > 2 ** places"],
    },
    "join_transposes": {
        ONLY_ONE: ["op.operands[0] -> op.operands[-1]", "inner.operands[0] -> inner.operands[-1]"],
        ALWAYS: ["op.name -> 'stablehlo.transpose'"],
    },
    "regrouping": {
        "It is another answer to the question, and this check is complete.": [
            "[100000000.0, 3, 3] -> [100000001.0, 3, 3]",
            "[100000000.0, 3, 3] -> [99999999.0, 3, 3]",
            "[100000000.0, 3, 3] -> [100099999.99999999, 3, 3]",
            "[100000000.0, 3, 3] -> [100000000.0, 4, 3]",
            "[100000000.0, 3, 3] -> [100000000.0, 2, 3]",
            "[100000000.0, 3, 3] -> [100000000.0, 3, 4]",
            "[100000000.0, 3, 3] -> [100000000.0, 3, 2]",
        ]
    },
    "divide_by_multiplying": {
        "The next guard declines an infinity and a NaN too.": [
            "!= 'float' or not c or (not math.isfinite(c)) -> != 'float' or not c",
            "math.isfinite(c) -> True",
            "math.isfinite(c) -> c",
            "math.isfinite(c) -> math.isfinite(4.0)",
        ],
        NEVER_BEYOND: ["abs(math.frexp(c)[0]) != 0.5 -> abs(math.frexp(c)[0]) > 0.5"],
        "The largest float is no power of two.": ["abs(1 / c) > -> abs(1 / c) >="],
        "A reciprocal that is large enough to matter is a whole number.": ["1 / c -> 1 // c"],
        "A reciprocal that is too large becomes infinite, which is still larger.": [
            "float(np.finfo(op.type.dtype).max) -> np.finfo(op.type.dtype).max"
        ],
        COMMUTES: ["x, reciprocal) -> reciprocal, x)"],
    },
    "log_sum_exp": {
        COMMUTES: [
            "largest + np.log(np.exp(x - largest).sum()) -> np.log(np.exp(x - largest).sum())"
            " + largest"
        ]
    },
    "compute_before_transpose": {
        ONLY_ONE: [
            "op.operands[0] -> op.operands[-1]",
            "transpose.operands[0] -> transpose.operands[-1]",
        ],
        ALWAYS: ["transpose.name -> 'stablehlo.transpose' #2"],
        ANY_ORDER: [
            "wb.pattern('stablehlo.exponential', 'stablehlo.negate') -> "
            "wb.pattern('stablehlo.negate', 'stablehlo.exponential')"
        ],
    },
    "broadcast_last": {
        "The two play the same part.": ["(left, right) -> (right, left) #2"],
        ONLY_ONE: [
            "left.operands[0] -> left.operands[-1]",
            "right.operands[0] -> right.operands[-1]",
        ],
        ALWAYS: ["left.name -> 'stablehlo.broadcast_in_dim'"],
        ANY_ORDER: [
            "wb.pattern('stablehlo.add', 'stablehlo.subtract') -> "
            "wb.pattern('stablehlo.subtract', 'stablehlo.add')"
        ],
    },
    "expand_clamp": {
        COMMUTES: ["rewriter.value(name, x, bound) -> rewriter.value(name, bound, x)"]
    },
    "convolution_to_dot": {
        NEVER_BEYOND: [
            "window.size != 1 -> window.size > 1",
            "window.stride != 1 -> window.stride > 1",
        ],
        "Only their product is used.": [
            "(batch, height, width, features) -> (height, batch, width, features)",
            "(batch, height, width, features) -> (batch, width, height, features)",
        ],
        "A dot works out its own type.": [
            "rows, weights, type=op.type.with_shape([pixels, made])) -> rows, weights)"
        ],
    },
    "by_matmul": {
        "Only their product is used.": ["(b, j, k, i) -> (b, k, j, i)"],
        "NumPy works out any negative size.": ["-1 -> -2"],
    },
    "as_matrix": {NEVER_BEYOND: ["axes[0] == 0 -> axes[0] <= 0"]},
    "reduce_a_matrix": {
        NEVER_BEYOND: [
            "len(axes) == len(kept) == 1 -> len(axes) <= len(kept) == 1",
            "len(axes) == len(kept) == 1 -> len(axes) == len(kept) <= 1",
        ],
        ANY_ORDER: ["(axes + kept, kept + axes) -> (kept + axes, axes + kept)"],
    },
    "reduced_axes_last": {
        SAME_ITEMS: [
            "list(op.attributes['dimensions']) -> op.attributes['dimensions']",
            "list(range(len(kept), len(order))) -> range(len(kept), len(order))",
        ],
        NEVER_BEYOND: ["order == sorted(order) -> order <= sorted(order)"],
    },
    "outlined_sum": {
        NEVER_BEYOND: ["axis == min(axes) -> axis <= min(axes)"],
        "Either zero gives the same number.": ["-0.0 -> 0.0", "-0.0 -> --0.0"],
    },
    "outline_by_axis": {
        ONLY_ONE: ["op.regions[0] -> op.regions[-1]"],
        NEVER_BEYOND: ["axis == min(axes) -> axis <= min(axes)"],
    },
    "outline_into_function": {
        "The flag says where new constants go, and this body makes none.": [
            "rewriter.region(types, isolated=True) -> rewriter.region(types)",
            "isolated=True -> isolated=False",
        ],
        "The two lists are equally long.": [
            "body.block.arguments, strict=True) -> body.block.arguments)",
            "strict=True -> strict=False",
        ],
        "A public function is called in the same way.": [
            "name, body, sym_visibility='private') -> name, body)"
        ],
        ANY_ORDER: [
            "wb.pattern('stablehlo.tanh', 'stablehlo.power') -> wb.pattern('stablehlo.power',"
            " 'stablehlo.tanh')"
        ],
    },
    "vector_times_matrix": {
        "Either zero gives the same number.": ["%zeros ... 0.0 -> -0.0"],
        COMMUTES: [
            "%product ... %m, %v -> %v, %m",
            "%sum ... %total, %product -> %product, %total",
        ],
    },
    "tiles": {COMMUTES: ["min(size, length - offset) -> min(length - offset, size)"]},
    "tiled_diff": {
        "The op takes over the name of the class that it extends.": [
            "name = 'lesson.tiled_diff' -> pass"
        ],
        NEVER_BEYOND: ["position == 0 -> position <= 0"],
        COMMUTES: ["size + 1 -> 1 + size"],
    },
    "tiled_pool": {
        "The op takes over the name of the class that it extends.": [
            "name = 'lesson.pool' -> pass"
        ],
        ONLY_ONE: [
            "outputs[0] -> outputs[-1]",
            "outputs[0] -> outputs[-1] #2",
            "inputs[0] -> inputs[-1]",
        ],
        COMMUTES: [
            "2 * i + 3 -> 3 + 2 * i",
            "2 * i + k -> k + 2 * i",
            "first + second + third -> third + (first + second)",
            "first + second -> second + first",
            "2 * size + 1 -> 1 + 2 * size",
        ],
        "Only their sum is used.": [
            "(first, second, third) -> (second, first, third)",
            "(first, second, third) -> (first, third, second)",
        ],
        NEVER_BEYOND: ["position == 1 -> position >= 1"],
    },
    "tiled_centre": {
        ONLY_ONE: [
            "outputs[0] -> outputs[-1]",
            "inputs[0] -> inputs[-1]",
            "inputs[0] -> inputs[-1] #2",
        ]
    },
    "combine_rows": {
        "Combining the slices along dimension 0 is right for any rank.": [
            "source.type.rank != 2 or op.attributes['reduction_dims'] -> "
            "op.attributes['reduction_dims']",
            "source.type.rank != 2 -> source.type.rank < 2",
            "source.type.rank != 2 -> source.type.rank > 2",
            "source.type.rank -> 2",
        ],
        COMMUTES: ["row, total) -> total, row)"],
    },
    "reduce_each_row": {
        "A vector of rank 1 has no dimension 1.": ["source.type.rank != 2 -> source.type.rank > 2"]
    },
    "reduced_dims_first": {
        NEVER_BEYOND: ["order == sorted(order) -> order <= sorted(order)"],
        SAME_ITEMS: ["list(range(len(reduced))) -> range(len(reduced))"],
        ALWAYS: ["op.name -> 'vector.multi_reduction'"],
    },
    "neutral_values": {"128 has the same 8 bits as -128.": ["-128 -> 128"]},
    "masked_minimum": {
        "The mask hides the padding.": [
            "%padding ... 0.0 -> 1.0",
            "%padding ... 0.0 -> -1.0",
            "%padding ... 0.0 -> -0.0",
            "%v ... %padding -> %highest",
        ]
    },
    "combine_masked_rows": {
        "Combining the slices along dimension 0 is right for any rank.": [
            "mask is None or source.type.rank != 2 or -> mask is None or",
            "source.type.rank != 2 -> source.type.rank < 2",
            "source.type.rank != 2 -> source.type.rank > 2",
            "source.type.rank -> 2",
        ],
        COMMUTES: ["row, total) -> total, row)"],
    },
    "reverse_pairs": {
        "Every element of the destination is overwritten.": [
            "iree_linalg_ext.parallel_insert_slice ... %empty -> %x"
        ]
    },
    "has_race": {COMMUTES: ["reads[j] + writes[j] -> writes[j] + reads[j]"]},
    "largest_first": {COMMUTES: ["%same ... %key_a, %key_b -> %key_b, %key_a"]},
    "scan_by_doubling": {
        "It may add zeros once more, and the text asks for about log n additions.": [
            "distance < len(x) -> distance <= len(x)"
        ],
        COMMUTES: [
            "x + np.pad(x[:-distance], (distance, 0)) -> np.pad(x[:-distance], (distance, 0)) + x"
        ],
        "Only its length is used, which never changes.": ["x -> first_x"],
    },
    "bit_reversal": {NEVER_BEYOND: ["n == 1 -> n <= 1"], COMMUTES: ["i + 1 -> 1 + i"]},
    "fft_stage": {
        ANY_ORDER: ["2, half).swapaxes(0, 1) -> 2, half).swapaxes(1, 0)"],
        "NumPy works out any negative size.": ["-1 -> -2", "-1 -> -2 #2"],
        ALWAYS: ["np.pi -> 3.141592653589793"],
        COMMUTES: ["a + w * b -> w * b + a"],
    },
    "break_the_rewrite": {
        "It is another answer to the question, and this check is complete.": [
            "break_the_rewrite = 1e+30 -> break_the_rewrite = 1.0009999999999999e+30"
        ]
    },
    "join_slices": {
        ONLY_ONE: [
            "op.operands[0] -> op.operands[-1]",
            "op.type.shape[0] -> op.type.shape[-1]",
            "inner.operands[0] -> inner.operands[-1]",
        ],
        NEVER_BEYOND: ["op.type.rank != 1 -> op.type.rank > 1"],
        COMMUTES: [
            "a + d * c -> d * c + a",
            "start + (op.type.shape[0] - 1) * stride + 1 -> 1 + (start + (op.type.shape[0] - "
            "1) * stride)",
            "start + (op.type.shape[0] - 1) * stride -> (op.type.shape[0] - 1) * stride + start",
        ],
        ALWAYS: ["op.name -> 'stablehlo.slice'"],
    },
    "skip_short_reduction": {
        ONLY_ONE: ["op.regions[0] -> op.regions[-1]"],
        COMMUTES: ["starts, element) -> element, starts)"],
    },
    "least_seconds": {
        COMMUTES: [
            "max(operations / peak, size / bandwidth) -> max(size / bandwidth, operations / peak)"
        ]
    },
    "schedule": {
        "It keeps to every limit of the text, and the values are right.": [
            "['canonicalize', 'hlo-to-linalg', -> ['hlo-to-linalg', 'canonicalize',",
            "'tile', 'tile-to-in-parallel', -> 'tile-to-in-parallel', 'tile',",
            "'tile-to-in-parallel', 'approximate-math', -> 'approximate-math', "
            "'tile-to-in-parallel',",
            "'vectorize', 'lower-vector-multi-reduction{lowering-strategy=by-layout}', -> "
            "'lower-vector-multi-reduction{lowering-strategy=by-layout}', 'vectorize',",
            "'lower-vector-multi-reduction{lowering-strategy=by-layout}', 'bufferize', -> "
            "'bufferize', 'lower-vector-multi-reduction{lowering-strategy=by-layout}',",
            "'bufferize', 'lower-to-loops'] -> 'lower-to-loops', 'bufferize']",
            "['canonicalize', 'hlo-to-linalg', 'fuse', -> ['hlo-to-linalg', 'fuse',",
            "'vectorize', 'lower-vector-multi-reduction{lowering-strategy=by-layout}', -> "
            "'vectorize',",
            "'bufferize', 'lower-to-loops'] -> 'bufferize']",
        ]
    },
    "divide_once": {
        ONLY_ONE: ["broadcast.operands[0] -> broadcast.operands[-1]"],
        ALWAYS: ["broadcast.name -> 'stablehlo.broadcast_in_dim' #2"],
        COMMUTES: ["x, factor) -> factor, x)"],
    },
    "quick_exp": {
        COMMUTES: [
            "np.maximum(x, -87) -> np.maximum(-87, x)",
            "y * r + 1 / factorial -> 1 / factorial + y * r",
        ],
        "exp is far below 1e-30 at either place.": ["-87 -> -88", "-87 -> -86"],
        "The term is too small to move the result by 1 part in 10,000.": [
            "1 / 40320 -> 1 // 40320",
            "1 / 40320 -> 2 / 40320",
            "1 / 40320 -> 0 / 40320",
            "1 / 40320 -> 1 / 40321",
            "1 / 40320 -> 1 / 40319",
            "(5040, 720, 120, 24, 6, 2, 1, 1) -> (5041, 720, 120, 24, 6, 2, 1, 1)",
            "(5040, 720, 120, 24, 6, 2, 1, 1) -> (5039, 720, 120, 24, 6, 2, 1, 1)",
            "(5040, 720, 120, 24, 6, 2, 1, 1) -> (5040, 721, 120, 24, 6, 2, 1, 1)",
            "(5040, 720, 120, 24, 6, 2, 1, 1) -> (5040, 719, 120, 24, 6, 2, 1, 1)",
        ],
        "It negates the polynomial but for its tiny first term, and squaring undoes that.": [
            "y * r + 1 / factorial -> y * r - 1 / factorial"
        ],
    },
    "merge_summaries": {
        "The two play the same part.": [
            "((max_a, total_a), (max_b, total_b)) -> ((max_b, total_b), (max_a, total_a))",
            "(a, b) -> (b, a)",
        ],
        COMMUTES: [
            "np.maximum(max_a, max_b) -> np.maximum(max_b, max_a)",
            "total_a * np.exp(max_a - largest) + total_b * np.exp(max_b -> total_b * "
            "np.exp(max_b - largest) + total_a * np.exp(max_a",
        ],
    },
    "best_softmax": {
        "Tracing reads only the shape and the type.": ["np.zeros -> np.ones"],
        ALWAYS: [
            "*schedule -> *['canonicalize', 'hlo-to-linalg', 'fuse', "
            "'tile-and-fuse{tile-bytes=8192}', 'tile', 'tile-to-in-parallel', "
            "'approximate-math', 'vectorize', "
            "'lower-vector-multi-reduction{lowering-strategy=by-layout}', 'bufferize', "
            "'lower-to-loops']"
        ],
    },
    "halvings": {COMMUTES: ["%more ... %count, %one -> %one, %count"]},
    "fuse_layer": {"A tile may be smaller.": ["[8, 16] -> [7, 16]", "[8, 16] -> [8, 15]"]},
    "register_block": {
        "Neither handle is used.": ["(block, rows, columns) -> (block, columns, rows)"],
        "A size that is left out is 0.": ["[4, 8, 0] -> [4, 8]"],
    },
    "broadcast_plan": {
        COMMUTES: ["max(len(left), len(right)) -> max(len(right), len(left))"],
        "The two are always equally long.": [
            "zip(dims, sizes, strict=True) -> zip(dims, sizes)",
            "strict=True -> strict=False",
        ],
        ANY_ORDER: ["(1, shape[axis]) -> (shape[axis], 1)"],
        SAME_ITEMS: ["list(dims) -> dims"],
    },
    "time_by_kind": {COMMUTES: ["totals.get(kind, 0) + seconds -> seconds + totals.get(kind, 0)"]},
    "slice_before_arithmetic": {
        ANY_ORDER: [
            "('stablehlo.add', 'stablehlo.subtract', -> ('stablehlo.subtract', 'stablehlo.add',",
            "'stablehlo.subtract', 'stablehlo.multiply') -> "
            "'stablehlo.multiply', 'stablehlo.subtract')",
        ],
        ALWAYS: ["names -> ('stablehlo.add', 'stablehlo.subtract', 'stablehlo.multiply')"],
    },
    "transpose_by_tiles": {
        COMMUTES: [
            "by * 32 + ty -> ty + by * 32",
            "bx * 32 + tx -> tx + bx * 32",
            "bx * 32 + ty -> ty + bx * 32",
            "by * 32 + tx -> tx + by * 32",
        ],
        "A spare row is never used.": ["[32, 33] -> [33, 33]"],
    },
    "who_makes": {
        "The two are always equally long.": [
            "zip(shape, position, strict=True) -> zip(shape, position)",
            "strict=True -> strict=False",
        ],
        COMMUTES: [
            "number * length + index -> index + number * length",
            "count + size -> size + count",
        ],
    },
    "copy_on_a_grid": {
        COMMUTES: ["length + 31 -> 31 + length", "block * 32 + thread -> thread + block * 32"]
    },
    "bank_conflicts": {"That lists every bank.": [f"banks) -> {list(range(32))})"]},
    "four_at_a_time": {
        NEVER_BEYOND: ["count > 1 -> count > 2"],
        COMMUTES: [
            "(a, b, c, d) -> (b, a, c, d)",
            "(a, b, c, d) -> (a, c, b, d)",
            "(a, b, c, d) -> (a, b, d, c)",
            "thread + n * count -> n * count + thread",
            "combine(combine(a, b), combine(c, d)) -> combine(combine(c, d), combine(a, b))",
            "combine(a, b) -> combine(b, a)",
            "combine(c, d) -> combine(d, c)",
        ],
    },
    "softmax_combiner": {
        COMMUTES: [
            "build.maximum(m1, m2) -> build.maximum(m2, m1)",
            "s1 * build.exp(m1 - shift) + s2 * build.exp(m2 -> "
            "s2 * build.exp(m2 - shift) + s1 * build.exp(m1",
        ],
        "Any finite shift will do when both parts are empty.": [
            "build.select(m > -np.inf, m, 0) -> build.select(m > -np.inf, m, 1)",
            "build.select(m > -np.inf, m, 0) -> build.select(m > -np.inf, m, -1)",
        ],
    },
    "is_associative": {
        ANY_ORDER: [
            "np.allclose(combine(combine(a, b), c), combine(a, combine(b, c))) -> "
            "np.allclose(combine(a, combine(b, c)), combine(combine(a, b), c))",
            "(a, b, c) -> (b, a, c)",
            "(a, b, c) -> (a, c, b)",
        ]
    },
    "peak_bytes": {"A peak lasts until some buffer ends.": ["(now, _, _) -> (_, now, _)"]},
    "first_fit": {
        COMMUTES: [
            "offset + size -> size + offset",
            "max(offset, end) -> max(end, offset)",
            "offset + size -> size + offset #2",
        ]
    },
}

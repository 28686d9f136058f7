"""Right answers that are spelt unlike the model answer. Each must pass.

Each is (a piece of the solution, what stands there instead). They are model-written.
"""

_UNUSED = "[op.name for op in module.walk() if op.results and not any(r.users for r in op.results)]"
_MATRIX = "((reduced, kept), 0) if axes[0] == 0 else ((kept, reduced), 1)"
_TILES = "[(offset, min(size, length - offset)) for offset in range(0, length, size)]"
_CHAIN = """    for axis in sorted(axes, reverse=True):
        buffer = dispatch(buffer, axis, start if axis == min(axes) else -0.0)
"""
_SHUFFLE = "return evens + [i + 1 for i in evens]"
_ROUND = "x = x + np.pad(x[:-distance], (distance, 0))"

RIGHT = {
    "warm_up": [
        ("matrix.sum(axis=1)", "map(sum, matrix)"),
        ("matrix.sum(axis=1)", "matrix @ ([1.0] * matrix.shape[1])"),
    ],
    "largest": [("largest = wb.parse(", "largest = (")],
    "lane_totals": [
        ("return totals", "return row.reshape(-1, lanes).sum(axis=0)"),
        ("return totals", "return (sum(row[lane::lanes]) for lane in range(lanes))"),
    ],
    "unused": [
        (_UNUSED, f"set({_UNUSED})"),
        (_UNUSED, f"({_UNUSED[1:-1]})"),
        (_UNUSED, f"{_UNUSED}[::-1]"),
        (_UNUSED, f"dict.fromkeys({_UNUSED}).keys()"),
    ],
    "is_sum_of_squares": [
        ("return False", "return None"),
        (
            'reduce.regions[0].ops[0].name == "stablehlo.add"',
            '[op for op in reduce.walk() if op.name == "stablehlo.add"]',
        ),
    ],
    "column_means": [
        ('}\n"""', '}\n"""\ncolumn_means = wb.parse(column_means)'),
        (
            "dense<2.0> : tensor<3xf32>\n  %means = stablehlo.divide",
            "dense<0.5> : tensor<3xf32>\n  %means = stablehlo.multiply",
        ),
    ],
    "clip_rows": [
        ("x / np.maximum(size, 1)", "np.where(size > 1, x / size, x)"),
        ("x / np.maximum(size, 1)", "x * np.minimum(1, 1 / size)"),
        ("np.sqrt((x * x).sum(axis=1, keepdims=True))", "np.linalg.norm(x, axis=1)[:, None]"),
    ],
    "weigh": [
        ("n**0.5", "np.float32(np.sqrt(n))"),
        (
            "np.arange(1, n + 1, dtype=np.float32) / n**0.5",
            "(np.arange(1, n + 1) / np.sqrt(n)).astype(x.dtype)",
        ),
    ],
    "floor_half": [
        (
            "%half = stablehlo.shift_right_arithmetic %n, %one",
            "%odd = stablehlo.and %n, %one : tensor<4xi32>\n"
            "%even = stablehlo.subtract %n, %odd : tensor<4xi32>\n"
            "%two = stablehlo.constant dense<2> : tensor<4xi32>\n"
            "%half = stablehlo.divide %even, %two",
        )
    ],
    "cancel_negations": [
        (
            'inner.name != "stablehlo.negate"',
            "inner.name != op.name or len(inner.result.users) > 1",
        ),
        ("inner.operands[0])", "inner.operands)"),
    ],
    "multiply_by_shifting": [
        ("n <= 0 or n != 2**places", "n < 2 or n & (n - 1)"),
        ("n <= 0 or n != 2**places", "n & (n - 1)"),  # For 0 it shifts every bit out.
        (
            "    n = wb",
            "    if wb.splat_value(x) is not None:\n        x, factor = factor, x\n    n = wb",
        ),
    ],
    "join_transposes": [
        (
            "rewriter.replace(op, rewriter.value(op.name, inner.operands[0], permutation=both))",
            "rewriter.replace(op, inner.operands[0] if both == sorted(both) else rewriter.value(op.name, inner.operands[0], permutation=both))",
        ),
        (
            "rewriter.replace(op, rewriter.value(op.name, inner.operands[0], permutation=both))",
            'rewriter.set_operand(op, 0, inner.operands[0])\n    rewriter.set_attribute(op, "permutation", both)',
        ),
        ("[first[axis] for axis in second]", "np.array(first)[list(second)]"),
    ],
    "regrouping": [("[1e8, 3, 3]", "np.float32([2**24, 1, 1])"), ("[1e8, 3, 3]", "(3, 3, 10**8)")],
    "add_nothing": [
        ("not op.type.element.is_integer and not np.signbit(zero)", 'str(zero) == "0.0"'),
        (
            "not op.type.element.is_integer and not np.signbit(zero)",
            "isinstance(zero, float) and np.copysign(1, zero) > 0",
        ),
    ],
    "divide_by_multiplying": [
        ("abs(1 / c) > float(np.finfo(op.type.dtype).max)", "np.isinf(1 / op.type.dtype.type(c))"),
        ("abs(math.frexp(c)[0]) != 0.5", "math.frexp(c)[0] not in (0.5, -0.5)"),
    ],
    "log_sum_exp": [
        ("np.log(np.exp(x - largest).sum())", "np.log1p(np.sum(np.exp(x - largest)) - 1)"),
        ("x.max()", "x.max() - 1"),
    ],
    "compute_before_transpose": [
        (
            "rewriter.create(transpose.name, computed.results, [op.type], transpose.attributes)",
            "rewriter.clone(transpose, {source: computed.result})",
        ),
    ],
    "broadcast_last": [
        ("x.type != y.type", "x.type.shape != y.type.shape"),
        (
            "rewriter.create(left.name, [small], [op.type], left.attributes)",
            "rewriter.clone(right, {y: small})",
        ),
    ],
    "expand_clamp": [("bound.type != op.type", "bound.type.rank == 0")],
    "permutation_for": [
        ("[have.index(label) for label in want]", "map(have.index, want)"),
        ("[have.index(label) for label in want]", "np.array([have.find(label) for label in want])"),
    ],
    "convolution_to_dot": [
        (
            "any(window.size != 1 or window.stride != 1 for window in op.windows)",
            "op.type.shape[:3] != image.type.shape[:3]",
        ),
    ],
    "by_matmul": [
        ("return rows @ columns", "return left.reshape(b, j * k, i).swapaxes(1, 2) @ columns"),
        (
            "return rows @ columns",
            "return np.matmul(left.transpose(0, 3, 2, 1).reshape(b, i, -1), right.reshape(b, j * k, -1))",
        ),
    ],
    "as_matrix": [
        (_MATRIX, "((kept, reduced), 1) if axes[-1] == len(shape) - 1 else ((reduced, kept), 0)"),
        (_MATRIX, "[np.array([reduced, kept]), 0] if 0 in axes else [[kept, reduced], -1]"),
        (
            "kept = math.prod(size for axis, size in enumerate(shape) if axis not in axes)",
            "kept = np.prod([size for axis, size in enumerate(shape) if axis not in axes])",
        ),
    ],
    "reduce_a_matrix": [
        (
            "as_matrix(x.type.shape, axes)",
            "as_matrix(x.type.shape, axes) if kept else ((1, math.prod(x.type.shape)), 1)",
        ),
    ],
    "reduced_axes_last": [("order == sorted(order)", "min(axes) >= len(kept)")],
    "outlined_sum": [
        (
            _CHAIN,
            "    for n, axis in enumerate(sorted(axes)):\n        buffer = dispatch(buffer, axis - n, start if n == len(axes) - 1 else 0)\n",
        ),
        (
            _CHAIN,
            "    for axis in sorted(axes)[::-1]:\n        buffer = dispatch(buffer, axis, 0)\n    buffer = buffer + start\n",
        ),
    ],
    "outline_by_axis": [
        ("start if axis == min(axes) else", 'start if axis == min(axes) or "max" in combiner else'),
        ("min(axes)", "axes[0]"),  # identify-reduction-regions sorts them.
        ("tensor, axis, seed)", "tensor, int(axis), start=seed)"),
    ],
    "outline_into_function": [
        (
            "rewriter.clone(op, dict(zip(op.operands, body.block.arguments, strict=True)))",
            "rewriter.create(op.name, body.block.arguments, op.result_types)",
        ),
    ],
    "vector_times_matrix": [
        (
            '(i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>],\n      iterator_types = ["reduction", "parallel"]',
            '(j, i)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i)>],\n      iterator_types = ["parallel", "reduction"]',
        )
    ],
    "tiles": [
        (_TILES, f"({_TILES[1:-1]})"),
        (_TILES, f"np.array({_TILES})"),
        (_TILES, f"set({_TILES})"),
    ],
    "tiled_diff": [("[offset], [size + 1]", "(offset,), (1 + size,)")],
    "tiled_pool": [("2 * offset", "offset + offset")],
    "tiled_centre": [('["parallel", "reduction"]', '"parallel", "reduction"')],
    "combine_rows": [("range(source.type.shape[0])", "reversed(range(source.type.shape[0]))")],
    "reduce_each_row": [
        ("result = accumulator", "result = rewriter.constant(0, op.type)"),
        ('"vector.extract", accumulator', '"vector.extract", result'),
    ],
    "reduced_dims_first": [
        (
            "order = reduced +",
            "order = reduced[::-1] * (reduced[-1] >= len(reduced)) + reduced * (reduced[-1] < len(reduced)) +",
        )
    ],
    "neutral_values": [
        ('"and": -1', '"and": 0xFF'),
        ('"maxsi": -128', '"maxsi": np.int8(-128)'),
        ('"minui": 255', '"minui": -1'),
    ],
    "masked_minimum": [
        (
            "vector.multi_reduction <minimumf>, %v, %highest [0] : vector<8xf32> to f32",
            "vector.reduction <minimumf>, %v, %highest : vector<8xf32> into f32",
        ),
        (
            "%min = vector.mask %mask {\n    vector.multi_reduction <minimumf>, %v, %highest [0] : vector<8xf32> to f32\n  } : vector<8xi1> -> f32",
            "%spare = vector.broadcast %highest : f32 to vector<8xf32>\n%w = arith.select %mask, %v, %spare : vector<8xi1>, vector<8xf32>\n%min = vector.multi_reduction <minimumf>, %w, %highest [0] : vector<8xf32> to f32",
        ),
    ],
    "combine_masked_rows": [
        (
            'combined = rewriter.value(ARITH[op.attributes["kind"]], row, total)\n        total = rewriter.value("arith.select", is_on, combined, total)',
            'neutral = {"add": -0.0, "mul": 1.0, "maximumf": -np.inf}[op.attributes["kind"]]\n        row = rewriter.value("arith.select", is_on, row, rewriter.constant(neutral, row.type))\n        total = rewriter.value(ARITH[op.attributes["kind"]], row, total)',
        )
    ],
    "reverse_pairs": [("4 - 2 * i", "(2 - i) * 2")],
    "has_race": [
        (
            "set(writes[i]) & set(reads[j] + writes[j])",
            "np.isin(writes[i], reads[j] + writes[j]).any()",
        ),
        ("set(reads[j] + writes[j])", "{*reads[j], *writes[j]}"),
    ],
    "private_histograms": [
        (
            "return counts",
            "return [np.bincount(share, minlength=size) for share in bins.reshape(threads, -1)]",
        )
    ],
    "largest_first": [
        (
            "%first = arith.select %same, %by_tag, %by_key",
            "%tie = arith.andi %same, %by_tag : i1\n%first = arith.ori %tie, %by_key",
        )
    ],
    "scan_by_doubling": [
        (_ROUND, "x = np.concatenate([x[:distance], x[distance:] + x[:-distance]])"),
        (_ROUND, "x = x + np.concatenate([np.zeros(distance, x.dtype), x[:-distance]])"),
        (_ROUND, "x = x.copy()\n        x[distance:] = x[distance:] + x[:-distance]"),
        (_ROUND, "x[distance:] = x[distance:] + x[:-distance]"),
    ],
    "bit_reversal": [
        (_SHUFFLE, 'return (int(f"{i:0{n.bit_length() - 1}b}"[::-1], 2) for i in range(n))'),
        (_SHUFFLE, "return np.arange(n).reshape([2] * (n.bit_length() - 1)).T.ravel()"),
    ],
    "fft_stage": [
        (
            "np.exp(-2j * np.pi * np.arange(half) / 2**stage)",
            "[np.exp(-1j * np.pi / half) ** j for j in range(half)]",
        ),
        ("/ 2**stage)", "/ 2**stage).astype(np.complex64)"),
    ],
    "break_the_rewrite": [
        ("1e30", "np.float32(-1e-30)"),
        ("1e30", "2**100"),
        ("1e30", "np.finfo(np.float32).max"),
    ],
    "join_slices": [("a + d * c, c * f", "range(a, 10**6, c)[d], range(a, 10**6, c)[d::f].step")],
    "skip_short_reduction": [("any(size != 1 for size in sizes)", "np.prod(sizes) != 1")],
    "bytes_moved": [("nests * 2 * 4 * elements", "8.0 * elements * nests")],
    "spread": [
        ("(x * x).mean(axis=1)", 'np.einsum("ij,ij->i", x, x) / x.shape[1]'),
        ("    mean = x", "    x = x - x[:, :1]\n    mean = x"),
        ("    mean = x", "    x = x.astype(np.float64)\n    mean = x"),
    ],
    "least_seconds": [
        (
            "max(operations / peak, size / bandwidth)",
            "operations / min(peak, bandwidth * operations / size)",
        )
    ],
    "intensity_of_product": [
        ("2 * n**3 / (3 * 4 * n**2)", "n / 6"),
        ("2 * n**3 / (3 * 4 * n**2)", '__import__("fractions").Fraction(n, 6)'),
    ],
    "schedule": [("8192", "4096"), ("8192", "16000"), ("by-layout", "inner-reduction")],
    "divide_once": [
        ('op.type.element.kind != "float"', "op.type.element.is_integer"),
        (
            "rewriter.create(broadcast.name, [reciprocal], [op.type], broadcast.attributes)",
            "rewriter.clone(broadcast, {y: reciprocal})",
        ),
    ],
    "quick_exp": [
        ("np.maximum(x, -87) * (1 / 128)", "np.where(x < -80, -80, x) * 2**-7"),
        ("return y", "return np.where(x < -75, 0, y)"),
    ],
    "merge_summaries": [
        (
            "    largest =",
            "    if max_a < max_b:\n        return merge_summaries(b, a)\n    return [max_a, total_a + total_b * np.exp(max_b - max_a)]\n    largest =",
        ),
    ],
    "best_softmax": [
        (
            "    return wb",
            "    def mine(x):\n        e = quick_exp(x - x.max(axis=1, keepdims=True))\n        return e * (1 / e.sum(axis=1, keepdims=True))\n\n    program = wb.trace(mine, np.zeros((rows, columns), np.float32))\n    return wb",
        ),
    ],
    "view_layout": [("return offset, strides", "return [offset, tuple(strides)]")],
    "halvings": [
        ("arith.divsi %left, %two", "arith.shrsi %left, %one"),
        ("sge, %left, %two", "sgt, %left, %one"),
    ],
    "fuse_layer": [
        ("_, loop = s.tile_using_forall", "_, _, loop = s.tile_using_for"),
        ("[8, 16]", "[4, 4]"),
    ],
    "register_block": [
        ("s.hoist(terms)", 's.hoist(rows); s.apply_pass("math-uplift-to-fma")'),
        ("block, rows, columns = s.tile_using_for", "block, _ = s.tile_using_forall"),
    ],
    "broadcast_plan": [("return shape, *all_dims", "return [tuple(shape), *map(tuple, all_dims)]")],
    "absorb_transpose": [("source.permutation[axis]", "source.permutation.index(axis)")],
    "time_by_kind": [("return totals", "return dict(sorted(totals.items()))")],
    "slice_before_arithmetic": [("source.name not in names", "not source.is_elementwise")],
    "who_makes": [("number // size, number % size", "*divmod(number, size)")],
    "copy_on_a_grid": [("block * 32 + thread", "thread * ((length + 31) // 32) + block")],
    "bank_conflicts": [("max(map(banks.count, banks))", "np.bincount(banks).max()")],
    "four_at_a_time": [
        ("combine(combine(a, b), combine(c, d))", "combine(combine(combine(d, c), b), a)")
    ],
    "transactions": [("element * width // 128", "element // (128 // width)")],
    "transpose_by_tiles": [("[32, 33]", "[32, 35]")],
    "divide_rule": [("-g * x / (y * y)", "-(g / y) * op.result")],
    "unbroadcast": [(", keepdims=True)", ").reshape(shape)")],
    "softmax_combiner": [("build.select(m > -np.inf, m, 0)", "build.maximum(m, -1e30)")],
    "is_associative": [("for a, b, c in triples", "for c, b, a in triples")],
    "peak_bytes": [("for now, _, _ in buffers", "for _, now, _ in buffers")],
    "first_fit": [("offset = max(offset, end)", "offset += max(0, end - offset)")],
}

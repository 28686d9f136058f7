"""Mistakes that a student might make in each exercise, and what the feedback must say.

Each is (a piece of the solution, what stands there instead, a phrase of the feedback).
"""

WRONG = {
    "warm_up": [
        ("axis=1", "axis=0", "gives [5, 7, 9], but should give [6, 15]"),
        ("return matrix", "matrix", "gives None"),
    ],
    "largest": [
        ("0xFF800000", "0.0", "actual:     [0.0, 0.0]"),
        ("0xFF800000", "-1.0e9", "not the maximum"),
    ],
    "lane_totals": [
        (
            "return totals",
            "return row.reshape(lanes, -1).sum(axis=1)",
            "should give [6, 8, 10, 12]",
        ),
        ("totals +=", "totals =", "gives [5, 6, 7, 8]"),
    ],
    "unused": [
        ("op.results and ", "", "func.return"),
        ("not any", "any", "not ['stablehlo.exponential']"),
        ("any(r.users for r in op.results)", "op.results[0].users", "optimization_barrier"),
        ("module.walk()", 'module.symbols["main"].body.ops', "For this program"),
        ("module.walk()", "(x for f in module.body.ops for x in f.body.ops)", "stablehlo.if"),
    ],
    "is_sum_of_squares": [
        ("x is y and ", "", "multiply %x, %y"),
        ("source is None or ", "", "AttributeError"),
    ],
    "column_means": [
        ("dense<2.0>", "dense<3.0>", "not the mean of each column"),
        ("dense<2.0> : tensor<3xf32>", "dense<2.0> : tensor<f32>", "not valid"),
    ],
    "clip_rows": [
        ("np.maximum(size, 1)", "size", "not the clipped rows"),
        (
            "return x / np.maximum(size, 1)",
            "return np.stack([x[i] / np.maximum(size[i], 1) for i in range(len(x))])",
            "The loop is unrolled",
        ),
    ],
    "weigh": [("n**0.5", "np.sqrt(n)", "on f64"), (", dtype=np.float32", "", "on f64")],
    "floor_half": [("arithmetic", "logical", "2147483644"), ("dense<1>", "dense<2>", "not n // 2")],
    "cancel_negations": [
        (' or inner.name != "stablehlo.negate"', "", "stablehlo.abs"),
        ("inner.operands[0]", "op.operands[0]", "changes what this program computes"),
    ],
    "multiply_by_shifting": [
        (" or n != 2**places", "", "dense<6>"),
        ("constant(places", "constant(n", "changes what this program computes"),
        ("n != 2**places", "n != 2 and n % 4", "dense<12>"),
        ("constant(places", "constant(round(n**0.5)", "changes what this program computes"),
    ],
    "join_transposes": [
        (
            "first[axis] for axis in second",
            "second[axis] for axis in first",
            "changes what this program computes",
        ),
        ("inner is None or ", "", "AttributeError"),
        (' or inner.name != "stablehlo.transpose"', "", "KeyError"),
    ],
    "regrouping": [
        ("1e8, 3, 3", "1e8, -1e8, 3", "must be positive"),
        ("1e8, 3, 3", "1e8, 1, 1", "the same float32"),
    ],
    "add_nothing": [
        ("not np.signbit(zero)", "zero != -0.0", "-0.0"),
        ("not op.type.element.is_integer and ", "", "should rewrite this program"),
    ],
    "divide_by_multiplying": [
        ("abs(math.frexp(c)[0])", "math.frexp(c)[0]", "-0.125 is not a power of two"),
        ("abs(1 / c) >", "abs(c) >", "better to decline"),
    ],
    "log_sum_exp": [
        ("x.max()", "x.mean()", "inf"),
        ("largest + np.log", "np.log", "not log(sum(exp(x)))"),
    ],
    "compute_before_transpose": [
        ("create(op.name", 'create("stablehlo.negate"', "changes what this program computes"),
        ("[source.type]", "[op.type]", "invalid"),
    ],
    "broadcast_last": [
        (
            'left.attributes["broadcast_dimensions"] != right',
            'left.attributes["broadcast_dimensions"] != left',
            "better to decline",
        ),
        ("x.type != y.type", "False", "tensor<2x1xf32>"),
    ],
    "expand_clamp": [
        (
            '("stablehlo.maximum", low), ("stablehlo.minimum", high)',
            '("stablehlo.minimum", high), ("stablehlo.maximum", low)',
            "changes what this program computes",
        ),
        ("bound.type != op.type", "False", "invalid"),
    ],
    "permutation_for": [
        (
            "have.index(label) for label in want",
            "want.index(label) for label in have",
            "should give [0, 2, 3, 1]",
        ),
        ("have.index(label)", "have[want.index(label)]", "should give [0, 1, 2, 3]"),
    ],
    "convolution_to_dot": [
        ("window.low or window.high", "False", "pad = [[1, 1], [1, 1]]"),
        (" or window.stride != 1", "", "stride = [2, 2]"),
    ],
    "by_matmul": [
        (
            "return rows @ columns",
            'return np.einsum("bjki,bkjn->bin", left, right)',
            "one product of rank 3",
        ),
        ("right.transpose(0, 2, 1, 3)", "right.transpose(0, 3, 2, 1)", "not the einsum"),
    ],
    "as_matrix": [
        ("((reduced, kept), 0) if axes[0] == 0 else ", "", "should give [[2, 12], 0]"),
        ("reduced = math.prod", "reduced = sum", "gives [[2, 7], 1]"),
    ],
    "reduce_a_matrix": [
        ("len(axes) == len(kept) == 1", "False", "never settles"),
        (
            "list(range(x.type.rank)) not in (axes + kept, kept + axes)",
            "False",
            "better to decline",
        ),
    ],
    "reduced_axes_last": [
        ("sorted(axes)", "axes", "changes what this program computes"),
        ("kept + sorted(axes)", "kept[::-1] + sorted(axes)", "never settles"),
    ],
    "outlined_sum": [
        ("sorted(axes, reverse=True)", "axes[::-1]", "dispatches the axes [0, 2]"),
        ("start if axis == min(axes) else -0.0", "start", "from 10.0 goes wrong"),
    ],
    "outline_by_axis": [
        ("start if axis == min(axes) else neutral", "start", "dense<1.000000e+01>"),
        (", reverse=True", "", "changes what this program computes"),
        ("    rewriter.replace(op, tensor)", "", "must replace the reduction"),
        (
            "start if axis == min(axes) else neutral\n        tensor = course.dispatch_one_axis(op, rewriter, tensor, axis, seed)\n    rewriter.replace(op, tensor)",
            "start\n        tensor = course.dispatch_one_axis(op, rewriter, tensor, axis, seed)",
            "must replace the reduction",
        ),
    ],
    "outline_into_function": [
        ("dict(zip(op.operands, body.block.arguments, strict=True))", "{}", "invalid"),
        (
            '"func.return", copy.results',
            '"func.return", body.block.arguments[:1]',
            "changes what this program computes",
        ),
    ],
    "vector_times_matrix": [
        ("(i, j) -> (i, j)", "(i, j) -> (j, i)", "expected:"),
        ("affine_map<(i, j) -> (i)>", "affine_map<(i, j) -> (j)>", "not vector @ matrix"),
    ],
    "tiles": [
        ("min(size, length - offset)", "size", "[6, 1]"),
        ("range(0, length, size)", "range(0, length - size + 1, size)", "tiles(7, 3)"),
    ],
    "tiled_diff": [
        (
            "[offset], [size + 1]",
            "[offset + 1], [size]",
            "With tiles of 2",
        ),
        ("[offset], [size + 1]", "None", "With tiles of 2: This is not"),
    ],
    "tiled_pool": [
        ("2 * offset", "offset", "With tiles of 2: This is not"),
        ("2 * size + 1", "2 * size", "With tiles of 2"),
    ],
    "tiled_centre": [
        ('"parallel", "reduction"', '"reduction", "reduction"', "no loop to cut"),
        ('"parallel", "reduction"', '"reduction", "parallel"', "With tiles of 1,2"),
    ],
    "combine_rows": [
        ('ARITH[op.attributes["kind"]]', '"arith.addf"', "<mul>"),
        (
            "range(source.type.shape[0])",
            "range(1, source.type.shape[0])",
            "changes what this program computes",
        ),
    ],
    "reduce_each_row": [
        ("number, result, [i]", "number, accumulator, [i]", "changes what this program computes"),
        ("row, start, kind", "row, [], kind", "changes what this program computes"),
    ],
    "reduced_dims_first": [
        ("reduction_dims=first", "reduction_dims=reduced", "cannot be replaced by"),
        ("order == sorted(order)", "False", "never settles"),
        ("kind=kind", 'kind="add"', "changes what this program computes"),
    ],
    "neutral_values": [
        ('"and": -1', '"and": 1', "<and> of the one lane [3] is 3"),
        ('"minui": 255', '"minui": 127', "<minui> of the one lane [255]"),
    ],
    "masked_minimum": [
        ("vector.create_mask %n", "vector.constant_mask [3]", "not the minimum"),
        ("%v, %highest", "%v, %padding", "not the minimum"),
    ],
    "combine_masked_rows": [
        ("is_on, combined, total", "is_on, total, combined", "changes what this program computes"),
        ("is_on, combined, total", "is_on, combined, row", "changes what this program computes"),
    ],
    "reverse_pairs": [
        ("4 - 2 * i", "2 * i", "not the three pairs in reverse order"),
        ("4 - 2 * i", "5 - 2 * i", "out of bounds"),
    ],
    "has_race": [
        ("reads[j] + writes[j]", "writes[j]", "has_race([[1], [2]], [[0], [1]]) gives False"),
        ("i != j", "i == j + 1", "should give True"),
    ],
    "private_histograms": [
        (
            "np.add.at(counts[thread], share, 1)",
            "counts[thread, share] += 1",
            "should give [[0, 2], [1, 1]]",
        ),
        ("counts[thread]", "counts[0]", "gives [[1, 0, 2, 1], [0, 0, 0, 0]]"),
    ],
    "largest_first": [
        ("%same, %by_tag, %by_key", "%same, %by_key, %by_key", "[2, 0, 1]"),
        ("cmpi sgt", "cmpi ugt", "not sorted by falling key"),
    ],
    "scan_by_doubling": [
        ("distance *= 2", "distance += 1", "not the running total"),
        ("distance = 1", "return np.cumsum(x, dtype=x.dtype)", "only + on whole arrays"),
    ],
    "bit_reversal": [
        ("bit_reversal(n // 2)", "range(n // 2)", "gives [0, 2, 4, 6, 1, 3, 5, 7]"),
        ("2 * i for", "i for", "should give [0, 2, 1, 3]"),
    ],
    "fft_stage": [
        ("-2j", "2j", "Stage 2 on 4 samples"),
        ("2**stage)", "len(z))", "Stage 2 on 8 samples"),
    ],
    "break_the_rewrite": [("1e30", "np.nan", "the same"), ("1e30", "1e-21", "a little rounding")],
    "join_slices": [("a + d * c", "a + d", "[1:9:2]"), ("c * f", "c", "[1:6:2]")],
    "skip_short_reduction": [
        ("size != 1", "size > 1", "tensor<2x0xf32>"),
        ("rewriter.value(combiner,", 'rewriter.value("stablehlo.add",', "stablehlo.maximum"),
    ],
    "bytes_moved": [
        ("2 * 4", "4", "should give 80"),
        ("1 if fused else length", "length", "bytes_moved(3, 10, True)"),
    ],
    "spread": [
        ("mean * mean", "mean", "not the variance"),
        ("(x * x).mean(axis=1) - mean * mean", "x.var(axis=1)", "needs the result of another"),
    ],
    "least_seconds": [
        ("max(", "min(", "should give 20.0"),
        (
            "max(operations / peak, size / bandwidth)",
            "operations / peak + size / bandwidth",
            "gives 22.0",
        ),
    ],
    "intensity_of_product": [("3 * 4", "3", "should give 0.5"), ("2 * n**3", "n**3", "gives 0.25")],
    "schedule": [
        ('"tile-and-fuse{tile-bytes=8192}",', "", "sweeps through memory"),
        ("{tile-bytes=8192}", "", "scratch is over"),
        (
            '"tile-and-fuse{tile-bytes=8192}",\n    "tile",\n    "tile-to-in-parallel",\n    "approximate-math",\n    "vectorize",\n    "lower-vector-multi-reduction{lowering-strategy=by-layout}",\n    "bufferize",\n    "lower-to-loops",',
            '"tile", "tile-to-in-parallel", "approximate-math", "vectorize", "bufferize",',
            "sweeps through memory 4 times",
        ),
    ],
    "divide_once": [
        ('op.type.element.kind != "float"', "False", "xi32"),
        ('divide", one, y', 'divide", y, one', "changes what this program computes"),
        (' or broadcast.name != "stablehlo.broadcast_in_dim"', "", "stablehlo.sine"),
        (
            'broadcast.name != "stablehlo.broadcast_in_dim"',
            'broadcast.attributes["broadcast_dimensions"] is None',
            "KeyError",
        ),
        ("broadcast.attributes", '{"broadcast_dimensions": range(y.type.rank)}', "dims = [1]"),
    ],
    "quick_exp": [
        ("np.maximum(x, -87)", "x", "not right to 1 part in 10,000"),
        ("return y", "return np.exp(x)", "stablehlo.exponential"),
    ],
    "merge_summaries": [
        ("total_a * np.exp(max_a - largest)", "total_a", "wrong summary"),
        ("np.exp(max_b - largest)", "np.exp(max_b) / np.exp(largest)", "nan"),
    ],
    "best_softmax": [
        ("[divide_once, *schedule]", '"fast"', "scratch is over"),
        ("[divide_once, *schedule]", "[*schedule, divide_once]", "divides for each element"),
        ("(rows, columns), np", "(256, 1024), np", "its program takes memref<256x1024xf32>"),
    ],
    "view_layout": [
        ("starts[axis] * apart", "starts[axis]", "should give [5, [4, 2]]"),
        ("insert(0, ", "append(", "gives [5, [2, 4]]"),
    ],
    "halvings": [
        ("sge", "sgt", "not the number of halvings"),
        ("^test(%half,", "^test(%left,", "has not ended"),
        ("sge", "uge", "not the number of halvings"),
    ],
    "fuse_layer": [
        (
            's.fuse_into_containing_op(s.match("linalg.fill"), loop)',
            "",
            "A linalg.fill works on up to 16 x 32",
        ),
        (
            's.fuse_into_containing_op(s.match("linalg.fill"), loop)',
            's.tile_using_for(s.match("linalg.fill"), [8, 16])',
            "2 loop nests",
        ),
        (
            's.fuse_into_containing_op(s.match("linalg.matmul"), loop)',
            "",
            "does not use the result",
        ),
    ],
    "register_block": [
        ("s.hoist(terms)", "", "does not carry"),
        ("[0, 0, 1]", "[0, 0, 2]", "A trip multiplies"),
        ("s.vectorize(step)", "s.vectorize(block)", "is stale"),
    ],
    "broadcast_plan": [
        ("range(rank - len(sizes), rank)", "range(len(sizes))", "should give"),
        ("return None", "pass", "should give None"),
    ],
    "absorb_transpose": [
        ("source.permutation[axis]", "1 - axis", "absorb_transpose"),
        ("source is None or ", "", "AttributeError"),
    ],
    "time_by_kind": [
        ("part.isdigit()", "part[-1:].isdigit()", "should give"),
        ("totals.get(kind, 0) + ", "", "should give"),
    ],
    "slice_before_arithmetic": [
        ("len(op.operand.users) > 1", "False", "only adds work"),
        ("*parts", "*parts[::-1]", "changes what this program computes"),
    ],
    "who_makes": [
        ("(count + size - 1) // size", "count // size + 1", "should give"),
        ("number * length + index", "number + index", "should give"),
    ],
    "copy_on_a_grid": [
        ("own < length", "own < length + 1", "out of bounds"),
        ("block * 32 + thread", "thread", "has a race"),
        ("(length + 31) // 32", "length // 32 + 1", "it starts 2 workgroups"),
    ],
    "bank_conflicts": [("set(elements)", "elements", "should give 0"), (") - 1", ")", "gives 1")],
    "four_at_a_time": [
        ("        build.barrier()", "", "has a race"),
        (
            "        build.barrier()",
            "        build.barrier(); build.barrier()",
            "barriers, and not",
        ),
    ],
    "transactions": [("* width", "* 4", "should give"), ("128", "32", "should give 1")],
    "transpose_by_tiles": [
        ("[32, 33]", "[32, 32]", "bank conflicts"),
        ("build.barrier()", "", "has a race"),
    ],
    "divide_rule": [("-g * x", "g * x", "y gets"), ("return g / y", "return 1 / y", "x gets")],
    "unbroadcast": [(", keepdims=True", "", "should give"), ("axis=0", "axis=-1", "should give")],
    "softmax_combiner": [
        ("build.select(m > -np.inf, m, 0)", "m", "nan"),
        ("s2 * build.exp(m2 - shift)", "s2", "should give"),
    ],
    "is_associative": [
        ("np.allclose", "np.array_equal", "fails your test"),
        ("product(parts, repeat=3)", "permutations(parts, 3)", "only for 10 and 10"),
    ],
    "peak_bytes": [("now <= last", "now < last", "should give"), ("max(", "sum(", "should give")],
    "first_fit": [
        ("sorted(placed)", "placed", "should give"),
        ("start < offset", "start <= offset", "should give"),
    ],
}

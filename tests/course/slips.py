"""Slips of the kind that a student makes and a mechanical mutation does not. Each must be refused.

Each is (a piece of the solution, what stands there instead). They are model-written.
"""

_SHIFT_GUARD = "n <= 0 or n != 2**places"
_FREXP_GUARD = "abs(math.frexp(c)[0]) != 0.5"
_SEED = "start if axis == min(axes) else"
_TWIDDLES = "np.exp(-2j * np.pi * np.arange(half) / 2**stage)"

SLIPS = {
    "warm_up": [
        ("matrix.sum(axis=1)", "[matrix[0].sum(), matrix[1].sum()]"),
        ("matrix.sum(axis=1)", "abs(matrix).sum(axis=1)"),
        ("matrix.sum(axis=1)", "matrix.sum(axis=1, dtype=int)"),
    ],
    "largest": [("0xFF800000", "-3.4028234e38"), ("[0, 2]", "[1, 2]")],
    "lane_totals": [
        ("np.zeros(lanes)", "np.zeros(lanes, int)"),
        ("return totals", "return row[:lanes] + row[lanes : 2 * lanes]"),
        ("range(0, len(row), lanes)", "range(0, len(row) - 1, lanes)"),
        ("return totals", "return row.reshape(-1, lanes)[:4].sum(axis=0)"),
    ],
    "unused": [
        ("not any(r.users for r in op.results)", "any(not r.users for r in op.results)"),
        ("not any(r.users for r in op.results)", "not op.results[-1].users"),
        ("op.results and not", "len(op.results) == 1 and not"),
        ("op.results and not", "op.results and op.operands and not"),
        ("op.results and not", "op.results and not op.regions and not"),
        (
            "not any(r.users for r in op.results)",
            "not any(u.parent_op is op.parent_op for r in op.results for u in r.users)",
        ),
        ("module.walk()", 'module.symbols["main"].walk()'),
    ],
    "is_sum_of_squares": [
        ("x is y", "x.op is y.op"),
        ("x is y", "x.type == y.type"),
        ("x is y", "(x is y or bool(x.op and y.op and x.op.name == y.op.name))"),
        ('== "stablehlo.add"', '!= "stablehlo.maximum"'),
        ('source.name != "stablehlo.multiply"', "len(source.operands) != 2"),
        (
            "source is None or source.name",
            "source is None or source.operands[0] is None or source.name",
        ),
        (
            'reduce.regions[0].ops[0].name == "stablehlo.add"',
            'any(op.name == "stablehlo.add" for op in reduce.parent_op.walk())',
        ),
        ("x is y", "x is y and x.op is None"),
    ],
    "column_means": [
        ("applies stablehlo.add", "applies stablehlo.maximum"),
        ("dense<2.0>", "dense<0.5>"),
    ],
    "clip_rows": [
        ("x / np.maximum(size, 1)", "x / size * np.minimum(size, 1)"),
        ("x / np.maximum(size, 1)", "np.clip(x, -1, 1)"),
        (", keepdims=True))", ")).reshape(-1, 1).max()"),
        ("x / np.maximum(size, 1)", "np.where(size > 1, x / (size + 1e-3), x)"),
        ("np.sqrt((x * x).sum(axis=1, keepdims=True))", "np.hypot(x[:, :1], x[:, 1:2])"),
    ],
    "weigh": [
        ("np.float32", "np.int32"),
        ("np.float32", "np.int8"),
        (
            "x * np.arange(1, n + 1, dtype=np.float32) / n**0.5",
            "(x * np.arange(1, n + 1) / n**0.5).astype(np.float32)",
        ),
        ("n**0.5", "int(n**0.5)"),
    ],
    "floor_half": [
        (
            "%half = stablehlo.shift_right_arithmetic %n, %one",
            "%two = stablehlo.constant dense<2> : tensor<4xi32>\n"
            "%less = stablehlo.subtract %n, %one : tensor<4xi32>\n"
            "%half = stablehlo.divide %less, %two",
        ),
        (
            "%half = stablehlo.shift_right_arithmetic %n, %one : tensor<4xi32>",
            "%f = stablehlo.convert %n : (tensor<4xi32>) -> tensor<4xf32>\n"
            "%c = stablehlo.constant dense<0.5> : tensor<4xf32>\n"
            "%h = stablehlo.multiply %f, %c : tensor<4xf32>\n"
            "%d = stablehlo.floor %h : tensor<4xf32>\n"
            "%half = stablehlo.convert %d : (tensor<4xf32>) -> tensor<4xi32>",
        ),
    ],
    "cancel_negations": [
        (
            "rewriter.replace(op, inner.operands[0])",
            "rewriter.replace(op, inner.operands[0])\n    rewriter.erase(inner)",
        ),
        ('inner.name != "stablehlo.negate"', "len(inner.operands) != 1"),
        ("inner.operands[0])", "op.parent_op.body.arguments[0])"),
        (
            'inner.name != "stablehlo.negate"',
            'inner.name not in ("stablehlo.negate", "stablehlo.subtract")',
        ),
        ("inner is None or", "inner is None or op.type.element.is_integer or"),
    ],
    "multiply_by_shifting": [
        (_SHIFT_GUARD, "n <= 0 or n % 2"),
        (_SHIFT_GUARD, "n not in (2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)"),
        (_SHIFT_GUARD, "n <= 0 or not np.log2(float(n)).is_integer()"),
        (_SHIFT_GUARD, 'bin(n).count("1") != 1'),
        ("not op.type.element.is_integer or n is None", "n is None or n != int(n)"),
        ("not op.type.element.is_integer", 'op.type.element.kind != "int"'),
        ("int(n).bit_length() - 1", "int(abs(n)).bit_length() - 1\n    n = abs(n)"),
        ("constant(places, op.type", "constant(places % 32, op.type"),
    ],
    "join_transposes": [
        (
            "rewriter.replace(op, rewriter.value(op.name, inner.operands[0], permutation=both))",
            "rewriter.replace(op, inner.operands[0] if first == second else rewriter.value(op.name, inner.operands[0], permutation=both))",
        ),
        ("first[axis] for", "first.index(axis) for"),
        (
            'inner.name != "stablehlo.transpose"',
            'inner.name != "stablehlo.transpose" or op.type.rank > 3',
        ),
        ("[first[axis] for axis in second]", "list(np.argsort(first)[np.argsort(second)])"),
        (
            "    first, second",
            "    if inner.type != op.type:\n        return rewriter.decline('shapes')\n    first, second",
        ),
    ],
    "regrouping": [("1e8, 3, 3", "3e38, 3e38, 1"), ("1e8, 3, 3", "0.1, 0.2, 0.3")],
    "add_nothing": [
        (
            "not op.type.element.is_integer and not np.signbit(zero)",
            "not op.type.element.is_integer",
        ),
        (
            "not op.type.element.is_integer and not np.signbit(zero)",
            'str(op.type.element) == "f32" and not np.signbit(zero)',
        ),
        ("not op.type.element.is_integer", 'op.type.element.kind != "int"'),
        ("zero != 0", "zero is None or abs(zero) > 1e-30"),
        ("not np.signbit(zero)", "np.signbit(zero)"),
        ("rewriter.replace(op, x)", "rewriter.replace(op, op.parent_op.body.arguments[0])"),
    ],
    "divide_by_multiplying": [
        (_FREXP_GUARD, "c * (1 / c) != 1"),
        (_FREXP_GUARD, "c % 2 != 0 and (1 / c) % 2 != 0 and abs(c) != 1"),
        (_FREXP_GUARD, "float(op.type.dtype.type(1 / c)) != 1 / c"),
        (_FREXP_GUARD, "not math.log2(abs(c)).is_integer()"),
        ("op.type.dtype).max", "np.float32).max"),
        (
            "abs(1 / c) > float(np.finfo(op.type.dtype).max)",
            "abs(c) < np.finfo(op.type.dtype).tiny",
        ),
        ("abs(math.frexp(c)[0]) != 0.5", "abs(math.frexp(c)[0]) != 0.5 or abs(c) < 1"),
        ("abs(1 / c) >", "1 / c >"),
    ],
    "log_sum_exp": [
        ("x.max()", "np.maximum(x.max(), 0)"),
        ("x.max()", "x[0]"),
        ("x.max()", "abs(x).max()"),
        (".sum())", ".sum() + 1e-3)"),
        ("x.max()", "(x.max() + x.min()) / 2"),
        ("x.max()", "np.where(x.max() > 0, x.max(), x.min())"),
    ],
    "compute_before_transpose": [
        ("transpose.attributes)", '{"permutation": list(range(op.type.rank))[::-1]})'),
        (
            "rewriter.replace(op, moved.results)",
            "rewriter.replace(op, moved.results)\n    rewriter.erase(transpose)",
        ),
        ("[source], [source.type])", "[op.parent_op.body.arguments[0]], [source.type])"),
        (
            "transpose.attributes)",
            '{"permutation": np.argsort(transpose.attributes["permutation"]).tolist()})',
        ),
    ],
    "broadcast_last": [
        ("rewriter.value(op.name, x, y)", 'rewriter.value("stablehlo.add", x, y)'),
        ("x.type != y.type", "x.type.rank != y.type.rank"),
        (
            'left.attributes["broadcast_dimensions"] != right.attributes["broadcast_dimensions"]',
            'set(left.attributes["broadcast_dimensions"]) != set(right.attributes["broadcast_dimensions"])',
        ),
        (
            'side is None or side.name != "stablehlo.broadcast_in_dim" for side in (left, right))',
            "side is None for side in (left, right)) or left.name != right.name",
        ),
        (
            'side is None or side.name != "stablehlo.broadcast_in_dim" for side in (left, right))',
            'side is None for side in (left, right)) or left.name != "stablehlo.broadcast_in_dim"',
        ),
        ("x.type != y.type", "np.prod(x.type.shape) != np.prod(y.type.shape)"),
        ("x.type != y.type", "x.type != y.type or x.type.rank != 1"),
        ("x.type != y.type", "x.type.shape[:1] != y.type.shape[:1]"),
    ],
    "expand_clamp": [
        ("bound.type != op.type", "low.type != op.type"),
        ("bound.type != op.type", "low.type.rank == high.type.rank == 0"),
        (
            "x = rewriter.value(name, x, bound)",
            'beyond = rewriter.value("stablehlo.compare", x, bound, comparison_direction="LT" if "max" in name else "GT")\n        x = rewriter.value("stablehlo.select", beyond, bound, x)',
        ),
    ],
    "permutation_for": [
        ("for label in want]", "for label in want[:4]]"),
        ("[have.index(label) for label in want]", "np.argsort(list(have))[np.argsort(list(want))]"),
    ],
    "convolution_to_dot": [
        (
            "window.low or window.high for window in op.windows",
            "window.low or window.high for window in op.windows[:1]",
        ),
        ("window.low or window.high", "window.low and window.high"),
        ("batch * height * width", "batch * height * height"),
        ("window.size != 1 or window.stride != 1", "window.size != window.stride"),
        ("window.low or window.high", "window.low != window.high"),
    ],
    "by_matmul": [
        ("right.transpose(0, 2, 1, 3)", "right.reshape(b, j, k, -1)"),
        ("j * k, -1)", "j * k, i)"),
    ],
    "as_matrix": [
        ("if axes[0] == 0 else", "if axes[-1] < len(shape) / 2 else"),
        ("math.prod(shape[axis] for axis in axes)", "math.prod(set(shape[axis] for axis in axes))"),
        ("axis not in axes)", "size not in [shape[a] for a in axes])"),
        (
            "math.prod(shape[axis] for axis in axes)",
            "math.prod(shape[axes[0] : axes[0] + 3][: len(axes)])",
        ),
    ],
    "reduce_a_matrix": [
        ("len(axes) == len(kept) == 1", "x.type.rank == 2"),
        ("len(axes) == len(kept) == 1", "len(axes) == 1"),
        (
            "list(range(x.type.rank)) not in (axes + kept, kept + axes)",
            "axes[0] != 0 and axes[-1] != x.type.rank - 1",
        ),
        (
            "list(range(x.type.rank)) not in (axes + kept, kept + axes)",
            "axes[-1] - axes[0] + 1 != len(axes)",
        ),
        (
            "list(range(x.type.rank)) not in (axes + kept, kept + axes)",
            "kept and kept[-1] - kept[0] + 1 != len(kept)",
        ),
        ('sorted(op.attributes["dimensions"])', 'list(op.attributes["dimensions"])'),
        (
            "reshape(rewriter, flat, op.type.shape)",
            "flat if len(kept) < 2 else reshape(rewriter, flat, op.type.shape)",
        ),
    ],
    "reduced_axes_last": [
        ("order == sorted(order)", "max(axes) == x.type.rank - 1"),
        ("list(range(len(kept), len(order)))", "[len(order) - 1]"),
        ("kept + sorted(axes)", "kept + sorted(axes[:-1]) + axes[-1:]"),
        ("kept + sorted(axes)", "kept + sorted(axes, reverse=min(axes) < len(kept))"),
        (
            "kept + sorted(axes)",
            "kept + sorted(axes, key=lambda axis: (x.type.shape[axis] * (min(axes) < len(kept)), axis))",
        ),
    ],
    "outlined_sum": [
        (_SEED, "start if axis == max(axes) else"),
        (_SEED, "start if axis == 0 else"),
        (_SEED, "start if axis == axes[0] else"),
        (f"{_SEED} -0.0", "start / len(axes)"),
    ],
    "outline_by_axis": [
        (_SEED, "start if axis == 0 else"),
        ("NEUTRAL[combiner]", '1.0 if "mul" in combiner else -0.0'),
        ("NEUTRAL[combiner]", "NEUTRAL[combiner] + 0.0"),
        ("-np.inf", "-1e30"),
        ("NEUTRAL[combiner], start.type", "NEUTRAL[combiner], start.type.with_element(wb.ir.F32)"),
        ("sorted(axes, reverse=True)", "sorted({axes[-1], axes[0]}, reverse=True)"),
    ],
    "outline_into_function": [
        (
            "dict(zip(op.operands, body.block.arguments, strict=True))",
            "{op.operands[0]: body.block.arguments[0]}",
        ),
        (
            "dict(zip(op.operands, body.block.arguments, strict=True))",
            "{x: body.block.arguments[0] for x in op.operands}",
        ),
        ("[op.operands]", "[caller.body.arguments]"),
        ("rewriter.replace(op, call.results)", "return call"),
    ],
    "vector_times_matrix": [
        (
            "(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>",
            "(i, j) -> (j, i)>, affine_map<(i, j) -> (j)>",
        ),
    ],
    "tiles": [
        ("min(size, length - offset)", "size if offset + size < length else length % size"),
        ("range(0, length, size)", "range(0, length + 1, size)"),
    ],
    "tiled_diff": [
        ("size + 1", "size + offset"),
        ("size + 1", "3"),
        ("size + 1", "2 * size"),
    ],
    "tiled_pool": [
        ("2 * size + 1", "size + 3"),
        ("2 * size + 1", "3 * size"),
    ],
    "tiled_centre": [
        ('"parallel", "reduction"', '"parallel", "sequential"'),
        ('"parallel", "reduction"', '"parallel"'),
    ],
    "combine_rows": [
        ('ARITH[op.attributes["kind"]]', '"arith." + op.attributes["kind"] + "f"'),
        ("source.type.shape[0]", "source.type.shape[1]"),
        ('op.attributes["reduction_dims"] != (0,)', '0 not in op.attributes["reduction_dims"]'),
        ('op.attributes["reduction_dims"] != (0,)', 'op.attributes["reduction_dims"][0] != 0'),
        ('"maximumf": "arith.maximumf"', '"maximumf": "arith.maxnumf"'),
        ("range(source.type.shape[0])", "range(min(source.type.shape[0], 4))"),
    ],
    "reduce_each_row": [
        (
            'kind=op.attributes["kind"]',
            'kind="add" if op.type.element.kind == "float" else op.attributes["kind"]',
        ),
        ("accumulator, [i])", "result, [0])"),
        ('kind=op.attributes["kind"]', 'kind=op.attributes["kind"].replace("ui", "si")'),
        ('kind=op.attributes["kind"]', 'kind=op.attributes["kind"].replace("maxnumf", "maximumf")'),
    ],
    "reduced_dims_first": [
        ("order == sorted(order)", "reduced[0] == 0"),
        ("if dim not in reduced]", "if dim not in reduced][::-1]"),
        ("list(range(len(reduced)))", "[0]"),
        (
            'list(range(len(reduced))), op.attributes["kind"]',
            'list(range(len(reduced))), op.attributes["kind"].replace("xor", "or")',
        ),
    ],
    "neutral_values": [('"maxsi": -128', '"maxsi": -127'), ('"and": -1', '"and": 127')],
    "masked_minimum": [
        ("vector.create_mask %n", "vector.constant_mask [8]"),
        ("0x7F800000", "3.4e38"),
    ],
    "combine_masked_rows": [
        ("is_on, combined, total)", "is_on, combined, op.operands[1])"),
        (
            'combined = rewriter.value(ARITH[op.attributes["kind"]], row, total)\n        total = rewriter.value("arith.select", is_on, combined, total)',
            'neutral = {"add": 0.0, "mul": 1.0, "maximumf": -np.inf}[op.attributes["kind"]]\n        row = rewriter.value("arith.select", is_on, row, rewriter.constant(neutral, row.type))\n        total = rewriter.value(ARITH[op.attributes["kind"]], row, total)',
        ),
        (
            'combined = rewriter.value(ARITH[op.attributes["kind"]], row, total)\n        total = rewriter.value("arith.select", is_on, combined, total)',
            'neutral = {"add": -0.0, "mul": 1.0, "maximumf": -1e4}[op.attributes["kind"]]\n        row = rewriter.value("arith.select", is_on, row, rewriter.constant(neutral, row.type))\n        total = rewriter.value(ARITH[op.attributes["kind"]], row, total)',
        ),
        (
            "for x in (source, mask))",
            'for x in (source, mask))\n        is_on = rewriter.value("vector.extract", mask, [0])',
        ),
    ],
    "reverse_pairs": [("4 - 2 * i", "2 - i"), ("4 - 2 * i", "(2 * i + 4) mod 6")],
    "has_race": [
        ("if i != j", "if i < j"),
        ("set(writes[i]) &", "set(writes[i] + reads[i]) &"),
        ("set(writes[i])", "set(writes[i][:1])"),
        ("if i != j", "if writes[i] != writes[j] or reads[i] != reads[j]"),
        ("if i != j", "if abs(i - j) in (1, 2)"),
    ],
    "private_histograms": [
        ("np.split(bins, threads)", "[bins[t::threads] for t in range(threads)]"),
        ("np.add.at(counts[thread], share, 1)", "counts[thread] = np.bincount(share)"),
        ("np.add.at(counts[thread], share, 1)", "counts[thread] = np.histogram(share, size)[0]"),
    ],
    "largest_first": [
        ("arith.select %same, %by_tag, %by_key", "arith.ori %by_tag, %by_key"),
        (
            "%by_key = arith.cmpi sgt, %key_a, %key_b",
            "%zero = arith.constant 0 : i32\n%gap = arith.subi %key_a, %key_b : i32\n%by_key = arith.cmpi sgt, %gap, %zero",
        ),
    ],
    "scan_by_doubling": [
        ("distance < len(x)", "2 * distance <= len(x)"),
        ("distance < len(x)", "distance < min(len(x), 128)"),
        ("np.pad(x[:-distance], (distance, 0))", "np.roll(x, distance)"),
        ("distance < len(x)", "distance < len(x) - 1"),
        (
            "np.pad(x[:-distance], (distance, 0))",
            "np.pad(x[:-distance], (distance, 0)).astype(np.int32)",
        ),
    ],
    "bit_reversal": [
        (
            "return evens + [i + 1 for i in evens]",
            'return [int(f"{i:b}"[::-1], 2) for i in range(n)]',
        ),
        (
            "return evens + [i + 1 for i in evens]",
            'return [int(f"{i:08b}"[::-1], 2) // (256 // n) for i in range(n)]',
        ),
        (
            "return evens + [i + 1 for i in evens]",
            'return [int(f"{i:0{round(n**0.5)}b}"[::-1], 2) for i in range(n)]',
        ),
    ],
    "fft_stage": [
        ("2**stage)", "(2 * stage))"),
        (_TWIDDLES, "np.exp(-1j * np.linspace(0, np.pi, half))"),
        ("np.pi", "3.14"),
    ],
    "break_the_rewrite": [("1e30", "-0.0"), ("1e30", "1e300")],
    "join_slices": [
        ("a + d * c", "a + d * f"),
        ("c * f", "c + f - 1"),
        ("c * f", "max(c, f)"),
        ("a + d * c, c * f", "a + d * c, c * f if c > 1 else 1"),
        ("a + d * c", "(a + d) * c"),
    ],
    "skip_short_reduction": [
        ("any(size != 1 for size in sizes)", "max(sizes) != 1"),
        ("any(size != 1 for size in sizes)", "sizes[0] != 1"),
        (
            "rewriter.value(combiner, starts, element)",
            "element if wb.splat_value(start) == 0 else rewriter.value(combiner, starts, element)",
        ),
        (
            "rewriter.value(combiner, starts, element)",
            'element if (combiner, wb.splat_value(start)) == ("stablehlo.add", 0) else rewriter.value(combiner, starts, element)',
        ),
        ("any(size != 1 for size in sizes)", "sum(sizes) != len(sizes)"),
        ("any(size != 1 for size in sizes)", "1 not in sizes or 0 in sizes"),
    ],
    "bytes_moved": [
        ("nests * 2 * 4", "(nests + 1) * 4"),
        ("1 if fused else length", "length // 2 + length % 2 if fused else length"),
    ],
    "spread": [
        ("(x * x).mean(axis=1) - mean * mean", "(x * (x - mean[:, None])).mean(axis=1)"),
        ("(x * x).mean(axis=1)", "(x * x).sum(axis=1) / (x.shape[1] - 1)"),
        (
            "(x * x).mean(axis=1) - mean * mean",
            "(x * x - 2 * x * mean[:, None]).mean(axis=1) + mean * mean",
        ),
    ],
    "least_seconds": [
        ("operations / peak, size / bandwidth", "operations // peak, size // bandwidth"),
        (
            "max(operations / peak, size / bandwidth)",
            "operations / peak if operations > size else size / bandwidth",
        ),
    ],
    "intensity_of_product": [
        ("2 * n**3", "n * n * (2 * n - 1)"),
        ("2 * n**3 / (3 * 4 * n**2)", "round(n / 6, 2)"),
    ],
    "schedule": [
        ('"tile-and-fuse{tile-bytes=8192}",', '"tile-and-fuse{tile-bytes=16384}",'),
        (
            '"tile-and-fuse{tile-bytes=8192}",\n    "tile",',
            '"tile",\n    "tile-and-fuse{tile-bytes=8192}",',
        ),
    ],
    "divide_once": [
        ('op.type.element.kind != "float"', 'op.type.element.kind == "int"'),
        ('op.type.element.kind != "float"', 'str(op.type.element) != "f32"'),
        (
            "broadcast.attributes",
            '{"broadcast_dimensions": sorted(broadcast.attributes["broadcast_dimensions"])}',
        ),
        (
            "    y = broadcast",
            "    if broadcast.operands[0].type.rank == 0:\n        return rewriter.decline('scalar')\n    y = broadcast",
        ),
    ],
    "quick_exp": [
        ("-87", "-60"),
        ("return y", "return np.where(x < -20, 0, y)"),
        ("np.maximum(x, -87)", "np.where(x < -1e20, -87, x)"),
    ],
    "merge_summaries": [
        ("total_b * np.exp(max_b - largest)", "np.exp(max_b - largest)"),
        ("np.maximum(max_a, max_b)", "max(max_a, max_b, 0)"),
        ("return largest,", "return max_a,"),
        ("np.exp(max_a - largest)", "np.exp(max(max_a - largest, -10))"),
    ],
    "best_softmax": [
        (
            "    return wb",
            "    program = wb.trace(softmax, np.zeros((rows, 1024), np.float32))\n    return wb",
        ),
        (
            "    return wb",
            "    program = wb.trace(lambda x: np.exp(x) / np.exp(x).sum(axis=1, keepdims=True), np.zeros((rows, columns), np.float32))\n    return wb",
        ),
        ("(rows, columns), np", "(rows, columns // 8 * 8), np"),
    ],
    "view_layout": [
        ("apart *= shape[axis]", "apart = shape[axis]"),
        ("offset += starts[axis] * apart", "offset += starts[axis] * apart * steps[axis]"),
    ],
    "halvings": [("sge, %left, %two", "ne, %left, %one"), ("return %count", "return %left")],
    "fuse_layer": [("[8, 16]", "[16, 8]"), ("[8, 16]", "[8]")],
    "register_block": [("[4, 8, 0]", "[8, 4, 0]"), ("s.hoist(terms)", "s.unroll(terms, 1)")],
    "broadcast_plan": [("if shape[axis] == 1:", "if shape[axis] == 1 and size > 0:")],
    "absorb_transpose": [("source.permutation[axis]", "1")],
    "time_by_kind": [("part.isdigit()", "part in list('0123456789')")],
    "slice_before_arithmetic": [("rewriter.value(source.name,", 'rewriter.value("stablehlo.add",')],
    "who_makes": [("(count + size - 1) // size", "max(1, count // size)")],
    "copy_on_a_grid": [("(length + 31) // 32", "max(1, length // 32)")],
    "bank_conflicts": [("max(map(banks.count, banks)) - 1", "len(banks) - len(set(banks))")],
    "four_at_a_time": [("combine(combine(a, b), combine(c, d))", "a + b + c + d")],
    "transactions": [
        (
            "len({element * width // 128 for element in elements})",
            "max(elements) * width // 128 - min(elements) * width // 128 + 1",
        )
    ],
    "transpose_by_tiles": [("[bx * 32 + ty, by * 32 + tx]", "[by * 32 + ty, bx * 32 + tx]")],
    "divide_rule": [("(y * y)", "y")],
    "unbroadcast": [("while g.ndim", "if g.ndim")],
    "softmax_combiner": [("build.select(m > -np.inf, m, 0)", "build.maximum(m, 0)")],
    "is_associative": [("combine(a, combine(b, c))", "combine(combine(b, c), a)")],
    "peak_bytes": [("first <= now", "first < now")],
    "first_fit": [("max(offset, end)", "end")],
}

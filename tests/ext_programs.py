"""Random programs of one LinalgExt op. Each case gives (text, inputs, what plain Python expects)."""

import numpy as np

from workbench.ir import scalar_type_of


def tensor_type(array, dynamic=False):
    sizes = ["?" if dynamic else str(n) for n in array.shape]
    return f"tensor<{'x'.join([*sizes, str(scalar_type_of(array.dtype))])}>"


def region(types, body, result):
    arguments = ", ".join(f"%a{i}: {type}" for i, type in enumerate(types))
    return f"{{\n^bb0({arguments}):\n {body}\n iree_linalg_ext.yield %r : {result}\n}}"


def function(op, inputs, outputs, body="", dynamic=False, stage=None):
    types = [tensor_type(x, dynamic) for x in (*inputs, *outputs)]
    if op.startswith("scatter") and dynamic:  # The number of parts in an index must be known.
        types[1] = types[1].replace("?xi32", f"{inputs[1].shape[-1]}xi32")
    operands = [(f"%x{i}", type) for i, type in enumerate(types)]
    ins = [("%stage", "index")] * (stage is not None) + operands[: len(inputs)]
    groups = " ".join(
        f"{word}({', '.join(name for name, _ in group)} : {', '.join(type for _, type in group)})"
        for word, group in (("ins", ins), ("outs", operands[len(inputs) :]))
        if group
    )
    results, result_types = (
        ", ".join(f"%y{i}" for i in range(len(outputs))),
        ", ".join(types[len(inputs) :]),
    )
    return f"""
    func.func @main({", ".join(map(": ".join, operands))}) -> ({result_types}) {{
      %stage = arith.constant {stage or 0} : index
      {results} = iree_linalg_ext.{op} {groups} {body} {"->" if body else ":"} {result_types}
      return {results} : {result_types}
    }}"""


def sort_case(keys, axis, predicate, dynamic=False):
    tags = np.arange(keys.size, dtype=np.int32).reshape(keys.shape)
    body = region(["i32"] * 4, f"%r = arith.cmpi {predicate}, %a0, %a1 : i32", "i1")
    order = np.argsort(keys, axis, kind="stable")
    text = function(f"sort dimension({axis})", [], [keys, tags], body, dynamic)
    return text, [keys, tags], tuple(np.take_along_axis(x, order, axis) for x in (keys, tags))


def scan_case(x, start, axis, inclusive, combiner, dynamic=False):
    """With `subi`, which is not even associative, any change of order shows."""
    terms = np.moveaxis(x, axis, 0)
    terms = terms if inclusive else np.concatenate([start[None], terms])[:-1]
    totals = {"addi": np.add, "subi": np.subtract}[combiner].accumulate(terms, dtype=np.int32)
    body = region(["i32"] * 2, f"%r = arith.{combiner} %a0, %a1 : i32", "i32")
    op = f"scan dimension({axis}) inclusive({str(inclusive).lower()})"
    expected = np.moveaxis(totals, 0, axis), totals[-1] if len(totals) else start
    return function(op, [x], [x, start], body, dynamic), [x, x, np.asarray(start)], expected


def _numbers(rng, shape):
    return np.asarray(rng.integers(-3, 4, shape, np.int32))


def _shape_and_axis(rng, smallest):
    rank = rng.integers(2 if smallest else 1, 4)
    sizes = [n for n in (0, 1, 2, 3, 3, 4, 4, 5, 5, 6) if n >= smallest]
    return rng.choice(sizes, rank).tolist(), int(rng.integers(rank))


def sort(rng, dynamic, smallest=0):
    shape, axis = _shape_and_axis(rng, smallest)
    return sort_case(_numbers(rng, shape), axis, rng.choice(["slt", "sle"]), dynamic)


def scan(rng, dynamic, smallest=0):
    shape, axis = _shape_and_axis(rng, smallest)
    start = _numbers(rng, shape[:axis] + shape[axis + 1 :])
    return scan_case(_numbers(rng, shape), start, axis, rng.random() < 0.5, "subi", dynamic)


def reverse(rng, dynamic, smallest=0):
    shape, axis = _shape_and_axis(rng, smallest)
    x, axes = _numbers(rng, shape), sorted({axis, int(rng.integers(len(shape)))})
    text = function(f"reverse dimensions({axes})", [x], [x], dynamic=dynamic)
    return text, [x, np.zeros_like(x)], np.flip(x, axes)


def topk(rng, dynamic, smallest=0):
    shape, axis = _shape_and_axis(rng, smallest)
    k = int(rng.integers(min(smallest, 1), 4))
    values, best = _numbers(rng, shape), _numbers(rng, [*shape[:axis], k, *shape[axis + 1 :]])
    best_indices, inputs = _numbers(rng, best.shape), [values]
    indices = np.indices(shape, np.int32)[axis]
    if rng.random() < 0.5:
        indices = _numbers(rng, shape)
        inputs.append(indices)
    entries = np.concatenate([best, values], axis), np.concatenate([best_indices, indices], axis)
    order = np.lexsort((entries[1], -entries[0]), axis).take(np.arange(k), axis)
    predicate = rng.choice(["sgt", "sge"])
    body = region(["i32"] * 2, f"%r = arith.cmpi {predicate}, %a0, %a1 : i32", "i1")
    text = function(f"topk dimension({axis})", inputs, [best, best_indices], body, dynamic)
    expected = tuple(np.take_along_axis(x, order, axis) for x in entries)
    return text, [*inputs, best, best_indices], expected


def scatter(rng, dynamic, smallest=0):
    """A slice is 2 long on axis 1, where an index moves it, and covers axis 2."""
    count, width = rng.integers(smallest, 6, 2)
    original, updates = _numbers(rng, (2, 4, width)), _numbers(rng, (count, 2, width))
    indices, expected = rng.integers(0, [2, 3], (count, 2), np.int32), original.copy()
    for (i, j), update in zip(indices, updates, strict=True):
        expected[i, j : j + 2] = update - expected[i, j : j + 2]
    body = region(["i32"] * 2, "%r = arith.subi %a0, %a1 : i32", "i32")
    text = function("scatter unique_indices(false)", [updates, indices], [original], body, dynamic)
    return text, [updates, indices, original], expected


def fft(rng, dynamic, smallest=0):
    """Two transforms of the even and of the odd elements become the transform of them all."""
    stage = int(rng.integers(1, 4))
    rows, blocks, n = rng.integers(smallest, 5), 2 ** rng.integers(3), 2**stage
    x = _numbers(rng, (rows, blocks, n)) + 1j * _numbers(rng, (rows, blocks, n))
    halves = np.concatenate([np.fft.fft(x[..., 0::2]), np.fft.fft(x[..., 1::2])], -1)

    def parts(z):
        flat = z.reshape(rows, blocks * n) if z.ndim > 1 else z
        return [flat.real.astype(np.float32), flat.imag.astype(np.float32)]

    tables = parts(np.exp(-2j * np.pi * np.arange(n // 2) / n)) if rng.random() < 0.5 else []
    text = function("fft", tables, parts(halves), dynamic=dynamic, stage=stage)
    return text, [*tables, *parts(halves)], parts(np.fft.fft(x))


CASES = {case.__name__: case for case in (sort, scan, reverse, topk, scatter, fft)}

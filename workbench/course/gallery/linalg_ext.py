"""Wrong ways to tile the LinalgExt ops, and to write them out as loops."""

from workbench import build
from workbench.course.gallery.bugs import exhibit, program
from workbench.course.gallery.older import __getattr__  # noqa: F401
from workbench.dialects import stablehlo
from workbench.dialects.linalg_ext.reverse import Reverse
from workbench.dialects.linalg_ext.scan import Scan
from workbench.dialects.linalg_ext.scatter import Scatter
from workbench.dialects.linalg_ext.sort import Sort
from workbench.dialects.linalg_ext.topk import TopK
from workbench.ir import INDEX
from workbench.rewrite import Rewriter, pattern


def _with_region(
    head: str, body: str, yielded: str, results: str, arguments: str = ""
) -> list[str]:
    return [
        f"{head} {{",
        f"^bb0(%a: i32, %b: i32{arguments}):",
        f"  %c = {body} : i32",
        f"  iree_linalg_ext.yield %c : {yielded}",
        f"}} -> {results}",
    ]


def _scan(size: str, inclusive: str) -> str:
    x = f"tensor<{size}xi32>"
    head = f"%r:2 = iree_linalg_ext.scan dimension(0) inclusive({inclusive}) ins(%x : {x})"
    head += f" outs(%x, %acc : {x}, tensor<i32>)"
    results = f"{x}, tensor<i32>"
    lines = _with_region(head, "arith.addi %a, %b", "i32", results)
    return program(f"%x: {x}, %acc: tensor<i32>", results, *lines)


def _scatter(combiner: str) -> str:
    head = "%r = iree_linalg_ext.scatter unique_indices(false)"
    head += " ins(%updates, %indices : tensor<3xi32>, tensor<3x1xi32>) outs(%x : tensor<3xi32>)"
    lines = _with_region(head, f"arith.{combiner} %a, %b", "i32", "tensor<3xi32>")
    arguments = "%updates: tensor<3xi32>, %indices: tensor<3x1xi32>, %x: tensor<3xi32>"
    return program(arguments, "tensor<3xi32>", *lines)


@pattern(Scan)
def inclusive_scan_to_loop(op: Scan, rewriter: Rewriter) -> None:
    """An inclusive scan of one row, as a loop. It leaves the last total in the accumulator."""
    (source,), (totals, accumulator) = op.inputs, op.outputs
    if op.on_tensors or source.type.rank != 1 or not op.inclusive:
        return rewriter.decline("it is not an inclusive scan of a 1-D memref")

    length = build.size_of(source, 0)
    with build.when(length > 0):
        build.store(build.load(source, [0]), totals, [0])
    with build.each(1, length) as i:
        (total,) = build.inline(op.body, [build.load(totals, [i - 1]), build.load(source, [i])])
        build.store(total, totals, [i])
        build.store(total, accumulator, [])
    rewriter.erase(op)


exhibit(
    inclusive_scan_to_loop,
    "lower-to-loops",
    _scan("?", "true"),
    "How often does the loop run, for this input?",
    "Only the loop writes the accumulator, and for a scan of length 1 it never runs.",
    (
        "totals, [0])\n",
        "totals, [0])\n        build.store(build.load(source, [0]), accumulator, [])\n",
    ),
    upstream=True,
)


@pattern(Scan)
def exclusive_scan_to_loop(op: Scan, rewriter: Rewriter) -> None:
    """An exclusive scan of one row, as a loop that carries the total."""
    (source,), (totals, accumulator) = op.inputs, op.outputs
    if op.on_tensors or source.type.rank != 1 or op.inclusive:
        return rewriter.decline("it is not an exclusive scan of a 1-D memref")

    with build.loop(0, build.size_of(source, 0), carrying=[build.load(accumulator, [])]) as loop:
        (so_far,), i = loop.carried, loop.counter
        build.store(so_far, totals, [i])
        (total,) = build.inline(op.body, [so_far, build.load(source, [i])])
        build.store(total, accumulator, [])
        loop.next(total)
    rewriter.erase(op)


exhibit(
    exclusive_scan_to_loop,
    "lower-to-loops",
    _scan("3", "false"),
    "The totals are right. What does the op's docstring say of the accumulator?",
    "An exclusive scan leaves its last total there, which does not include the last element.",
    ("store(total, accumulator", "store(so_far, accumulator"),
)


@pattern(Reverse)
def reverse_in_halves(op: Reverse, rewriter: Rewriter) -> None:
    """Cut the reversal of one long row into two tiles."""
    (source,), (result,) = op.inputs, op.outputs
    if not op.on_tensors or source.type.rank != 1 or source.type.size < 4 or not op.dimensions:
        return rewriter.decline("it is not the reversal of a 1-D tensor of 4 or more elements")
    length = source.type.size
    for start, size in ((0, length // 2), (length // 2, length - length // 2)):
        part = build.take_slice(source, [start], [size])
        into = build.take_slice(result, [start], [size])
        tile = op.remake(inputs=[part], outputs=[into]).result
        result = build.put_slice(tile, result, [start], [size])
    rewriter.replace(op, result)


exhibit(
    reverse_in_halves,
    "tile",
    program(
        "%x: tensor<5xi32>",
        "tensor<5xi32>",
        "%r = stablehlo.reverse %x, dims = [0] : tensor<5xi32>",
    ),
    "Where does the first tile of the result come from?",
    "Each tile is reversed, but so must be the order of the tiles.",
    ("source, [start]", "source, [length - start - size]"),
)


@pattern(Sort)
def sort_simply(op: Sort, rewriter: Rewriter) -> None:
    """Choose an algorithm for a sort that names none."""
    if "algorithm" in op.attributes:
        return rewriter.decline("it has an algorithm")
    rewriter.set_attribute(op, "algorithm", "bubble")


exhibit(
    sort_simply,
    "tile",
    program(
        "%keys: tensor<3xi32>, %tags: tensor<3xi32>",
        "tensor<3xi32>, tensor<3xi32>",
        *_with_region(
            "%r:2 = iree_linalg_ext.sort dimension(0)"
            " outs(%keys, %tags : tensor<3xi32>, tensor<3xi32>)",
            "arith.cmpi slt, %a, %b",
            "i1",
            "tensor<3xi32>, tensor<3xi32>",
            ", %s: i32, %t: i32",
        ),
    ),
    "The keys are in order. Look at those that are equal.",
    "This bubble sort swaps whenever the comparator says no, so with `<` it is not stable.",
    ('"bubble"', '"merge"'),
)


@pattern(Scatter)
def scatter_to_loop(op: Scatter, rewriter: Rewriter) -> None:
    """A scatter of single elements into one row, as a loop."""
    if op.on_tensors or op.original.type.rank != 1 or op.updates.type.rank != 1:
        return rewriter.decline("it does not scatter single elements into a 1-D memref")

    with build.each(0, build.size_of(op.updates, 0)) as i:
        place = [build.load(op.indices, [i, 0]).to(INDEX)]
        old, new = build.load(op.original, place), build.load(op.updates, [i])
        build.store(build.inline(op.body, [old, new])[0], op.original, place)
    rewriter.erase(op)


exhibit(
    scatter_to_loop,
    "lower-to-loops",
    _scatter("subi"),
    "A scatter that adds would come out right.",
    "This op's region takes (update, original), which is the reverse of StableHLO's.",
    ("[old, new]", "[new, old]"),
)


@pattern(Scatter)
def scatter_in_two_sweeps(op: Scatter, rewriter: Rewriter) -> None:
    """A scatter of a few single elements, unrolled. The loads go first, to hide their latency."""
    if op.on_tensors or op.original.type.rank != 1 or not 0 < op.updates.type.size <= 4:
        return rewriter.decline("it does not scatter a few elements into a 1-D memref")
    places = [[build.load(op.indices, [i, 0]).to(INDEX)] for i in range(op.updates.type.size)]
    olds = [build.load(op.original, place) for place in places]
    for i, place in enumerate(places):
        (combined,) = build.inline(op.body, [build.load(op.updates, [i]), olds[i]])
        build.store(combined, op.original, place)
    rewriter.erase(op)


exhibit(
    scatter_in_two_sweeps,
    "lower-to-loops",
    _scatter("addi"),
    "Look at the indices, and at what the op promises about them.",
    "If two updates meet, the second must see what the first has written.",
    ("olds[i]", "build.load(op.original, place)"),
)


@pattern(TopK)
def topk_from_the_end(op: TopK, rewriter: Rewriter) -> None:
    """Offer the elements of one row from the last to the first, each with its own index."""
    values, length = op.inputs[0], op.inputs[0].type.size
    if not op.on_tensors or len(op.inputs) > 1 or values.type.rank != 1 or length < 0:
        return rewriter.decline("it has indices already, or is not on a static 1-D tensor")
    backwards = stablehlo.Reverse.of(values, dimensions=[0])
    type = op.outputs[1].type.with_shape([length])
    indices = build.constant(range(length), type)
    rewriter.replace(op, op.remake(inputs=[backwards, indices]).results)


exhibit(
    topk_from_the_end,
    "hlo-to-linalg-ext",
    program(
        "%x: tensor<3xi32>",
        "tensor<1xi32>, tensor<1xi32>",
        "%low = stablehlo.constant dense<-100> : tensor<1xi32>",
        *_with_region(
            "%r:2 = iree_linalg_ext.topk dimension(0) ins(%x : tensor<3xi32>)"
            " outs(%low, %low : tensor<1xi32>, tensor<1xi32>)",
            "arith.cmpi sgt, %a, %b",
            "i1",
            "tensor<1xi32>, tensor<1xi32>",
        ),
    ),
    "The value is right. At which index of the input is it?",
    "The values were reversed, and their indices were not.",
    ("range(length), type", "range(length)[::-1], type"),
)

"""Wrong ways to make StableHLO more regular."""

from workbench import build
from workbench.course.gallery.bugs import MINUS_INFINITY, exhibit, program, window
from workbench.course.gallery.older import __getattr__  # noqa: F401
from workbench.dialects.shared.windows import Window
from workbench.dialects.stablehlo.convolution import Convolution
from workbench.dialects.stablehlo.dots import Dot, DotGeneral
from workbench.dialects.stablehlo.reductions import ReduceWindow
from workbench.dialects.stablehlo.shapes import BroadcastInDim
from workbench.ir import Operation, Value
from workbench.passes.shared.whole_tensors import pad_for
from workbench.rewrite import Rewriter, pattern

_PLAIN = "[b, 0, f]x[0, i, o]->[b, 0, f]"


def _convolution(x: str, w: str, result: str, layout: str, window: str) -> str:
    x, w, result = (f"tensor<{sizes}xf32>" for sizes in (x, w, result))
    return program(
        f"%x: {x}, %w: {w}",
        result,
        f"%r = stablehlo.convolution(%x, %w) dim_numbers = {layout}, window = {{{window}}}",
        "    {batch_group_count = 1 : i64, feature_group_count = 1 : i64}",
        f"    : ({x}, {w}) -> {result}",
    )


def is_pointwise(op: Convolution) -> bool:
    """Whether it has a 1 x 1 kernel, static sizes, and its operands in the canonical layout."""
    in_order = op.layout.input == op.layout.kernel == tuple(range(op.layout.rank))
    is_static = op.lhs.type.is_static and op.rhs.type.is_static
    return in_order and is_static and op.groups == 1 and all(w.size == 1 for w in op.windows)


def mix_features(x: Value, kernel: Value) -> Value:
    """Each position of `x`, (batch, spatial..., feature), times a 1 x 1 kernel."""
    last = x.type.rank - 1
    product = Dot.of(*(build.merge_axes(each, [range(last), [last]]) for each in (x, kernel)))
    return build.reshape(product, [*x.type.shape[:-1], kernel.type.shape[-1]])


@pattern("stablehlo.log_plus_one")
def expand_log1p(op: Operation, rewriter: Rewriter) -> None:
    """Write log_plus_one with an ordinary logarithm."""
    (x,) = op.operands
    u = x + 1
    rewriter.replace(op, build.log(u))


exhibit(
    expand_log1p,
    "decompose_log1p",
    program("%x: tensor<2xf32>", "tensor<2xf32>", "%r = stablehlo.log_plus_one %x : tensor<2xf32>"),
    "What is `u`, in f32, for this input?",
    "1 + x drops the digits of a small x. Scaling by x / (u - 1) puts back what was lost.",
    (
        "    rewriter.replace(op, build.log(u))",
        "    scaled = build.log(u) * (x / (u - 1))\n"
        '    large = build.select(build.apply("is_finite", u), scaled, build.log(u))\n'
        "    rewriter.replace(op, build.select(u.equals(1), x, large))",
    ),
    upstream=True,
)


@pattern(Convolution)
def pointwise_to_dot(op: Convolution, rewriter: Rewriter) -> None:
    """A convolution with a 1 x 1 kernel is a matrix product."""
    if not is_pointwise(op) or op.layout.output != op.layout.input:
        return rewriter.decline("it is not a 1 x 1 convolution in the canonical layout")
    if any(w.stride > 1 for w in op.windows):
        return rewriter.decline("it skips positions")
    x = op.lhs
    rewriter.replace(op, build.reshape(mix_features(x, op.rhs), op.type.shape))


exhibit(
    pointwise_to_dot,
    "hlo-preprocess",
    _convolution("1x3x1", "1x1x1", "1x3x1", _PLAIN, "pad = [[1, -1]]"),
    "The stride is not the only thing in a `window`.",
    "Padding and input dilation add positions, or move them. Apply them first, or decline.",
    (
        "    rewriter.replace(op,",
        "    x = pad_for(op.input_windows, x, build.constant(0, x.type.with_shape(())))\n"
        "    rewriter.replace(op,",
    ),
    upstream=True,
)


@pattern(Convolution)
def pointwise_to_matrix_product(op: Convolution, rewriter: Rewriter) -> None:
    """A convolution with a 1 x 1 kernel, and no stride or padding, is a matrix product."""
    if not is_pointwise(op) or any(w != Window() for w in op.windows):
        return rewriter.decline("it is not a plain 1 x 1 convolution")
    result = mix_features(op.lhs, op.rhs)
    rewriter.replace(op, build.reshape(result, op.type.shape))


exhibit(
    pointwise_to_matrix_product,
    "hlo-preprocess",
    _convolution("1x2x1", "1x1x2", "1x2x2", "[b, 0, f]x[0, i, o]->[b, f, 0]", ""),
    "All the right numbers are there.",
    "The product has its features last. Any other output layout needs a transpose.",
    (
        "build.reshape(result, op.type.shape)",
        "build.transpose(result, [op.layout.output.index(a) for a in range(op.layout.rank)])",
    ),
    upstream=True,
)


@pattern(DotGeneral)
def contract_as_matrices(op: DotGeneral, rewriter: Rewriter) -> None:
    """With no batch, merge each side's free axes and its contracting axes: a matrix product."""
    left, right = op.sides
    if left.batch or not op.type.is_static:
        return rewriter.decline("it has a batch, or a `?`")
    summed = [sorted(side.contracting) for side in (left, right)]
    lhs = build.transpose(op.lhs, [*left.free, *summed[0]])
    rhs = build.transpose(op.rhs, [*summed[1], *right.free])
    lhs = build.merge_axes(lhs, [range(len(left.free)), range(len(left.free), lhs.type.rank)])
    rhs = build.merge_axes(rhs, [range(len(summed[1])), range(len(summed[1]), rhs.type.rank)])
    rewriter.replace(op, build.reshape(Dot.of(lhs, rhs), op.type.shape))


exhibit(
    contract_as_matrices,
    "dot_general_to_dot",
    program(
        "%a: tensor<1x2x2xf32>, %b: tensor<2x2x1xf32>",
        "tensor<1x1xf32>",
        "%r = stablehlo.dot_general %a, %b, contracting_dims = [1, 2] x [1, 0]",
        "    : (tensor<1x2x2xf32>, tensor<2x2x1xf32>) -> tensor<1x1xf32>",
    ),
    "Which axis of %b goes with axis 1 of %a?",
    "Contracting axes come in pairs. Sorting each side by itself breaks the pairs up.",
    ("sorted(side.contracting)", "list(side.contracting)"),
    upstream=True,
)


@pattern(Convolution)
def pad_before_convolving(op: Convolution, rewriter: Rewriter) -> None:
    """Make the padding of a convolution a `pad` of its own."""
    if op.layout.input != tuple(range(op.layout.rank)) or not any(
        w.low or w.high for w in op.windows
    ):
        return rewriter.decline("it has no padding, or its input is not in the canonical layout")
    zero = build.constant(0, op.lhs.type.with_shape(()))
    padded = pad_for(op.input_windows, op.lhs, zero)
    inside = op.remake(lhs=padded, padding=None, lhs_dilation=None, window_reversal=None)
    rewriter.replace(op, inside.results)


exhibit(
    pad_before_convolving,
    "extract_convolution_padding",
    _convolution("1x2x1", "2x1x1", "1x2x1", _PLAIN, "pad = [[1, 0]], reverse = [true]"),
    "Compare the attributes of the convolution before and after the rewrite.",
    "The `pad` takes over the padding and the dilation, but the kernel is still reversed.",
    (", window_reversal=None", ""),
)


@pattern(ReduceWindow)
def pad_before_pooling(op: ReduceWindow, rewriter: Rewriter) -> None:
    """Make the padding of a window a `pad` of its own."""
    if len(op.inputs) > 1 or not any(w.low or w.high for w in op.windows):
        return rewriter.decline("it has several inputs, or no padding")
    filler = build.constant(0, op.inits[0].type)
    padded = pad_for(op.windows, op.inputs[0], filler)
    rewriter.replace(op, op.remake(inputs=[padded], padding=None, base_dilations=None).results)


exhibit(
    pad_before_pooling,
    "extract_window_padding",
    window("4", "4", "window_dimensions = [3], padding = [[1, 1]]", "maximum", MINUS_INFINITY),
    "Only results at an edge are wrong.",
    "A convolution pads with zeros, but a window pads with its initial value.",
    ("build.constant(0, op.inits[0].type)", "op.inits[0]"),
)


@pattern("stablehlo.add", "stablehlo.multiply")
def combine_before_broadcast(op: Operation, rewriter: Rewriter) -> None:
    """If both operands are broadcasts, compute first and broadcast the answer."""
    x, y = (operand.op for operand in op.operands)
    if not (isinstance(x, BroadcastInDim) and isinstance(y, BroadcastInDim)):
        return rewriter.decline("its operands are not both broadcasts")
    if x.operand.type != y.operand.type:
        return rewriter.decline("its operands are broadcast in different ways")
    small = op.remake(inputs=[x.operand, y.operand]).result
    rewriter.replace(op, x.remake(operand=small, result_types=[op.type]).results)


exhibit(
    combine_before_broadcast,
    "compute_before_broadcast",
    program(
        "%x: tensor<2xf32>, %y: tensor<2xf32>",
        "tensor<2x2xf32>",
        "%p = stablehlo.broadcast_in_dim %x, dims = [0] : (tensor<2xf32>) -> tensor<2x2xf32>",
        "%q = stablehlo.broadcast_in_dim %y, dims = [0] : (tensor<2xf32>) -> tensor<2x2xf32>",
        "%t = stablehlo.broadcast_in_dim %y, dims = [1] : (tensor<2xf32>) -> tensor<2x2xf32>",
        "%sum = stablehlo.add %p, %q : tensor<2x2xf32>",
        "%r = stablehlo.multiply %sum, %t : tensor<2x2xf32>",
    ),
    "It fires twice, and the first time it is right.",
    "Two broadcasts of one type may still run along different axes, as in an outer product.",
    (
        "!= y.operand.type:",
        "!= y.operand.type or x.broadcast_dimensions != y.broadcast_dimensions:",
    ),
)


@pattern("stablehlo.logistic")
def expand_logistic(op: Operation, rewriter: Rewriter) -> None:
    """Write the logistic function with one exponential."""
    (x,) = op.operands
    power = build.exp(x)
    rewriter.replace(op, power / (power + 1))


exhibit(
    expand_logistic,
    "hlo-preprocess",
    program("%x: tensor<2xf32>", "tensor<2xf32>", "%r = stablehlo.logistic %x : tensor<2xf32>"),
    "What is `power`, in f32, for this input?",
    "exp(x) overflows from 89 on, and inf / inf is NaN. With exp(-x), overflow is harmless.",
    ("exp(x)\n    rewriter.replace(op, power /", "exp(-x)\n    rewriter.replace(op, 1 /"),
)

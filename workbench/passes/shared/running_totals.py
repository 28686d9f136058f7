"""Running totals of f16, bf16 and smaller floats. Both lowerings to loop nests start with this."""

from workbench import build
from workbench.dialects.stablehlo.reductions import ReduceWindow
from workbench.ir import F32, Type, Value
from workbench.rewrite import Rewriter, pattern


@pattern(ReduceWindow)
def widen_running_total(op: ReduceWindow, rewriter: Rewriter) -> None:
    """Keep a running total in f32, and round only the results. In bf16, 256 + 1 is 256.

        reduce_window(%x) { add } : tensor<1024xbf16>
    becomes
        convert(reduce_window(convert(%x)) { add } : tensor<1024xf32>)
    """
    if not op.totals_in_f32:
        return rewriter.skip("it is not a long running total of floats narrower than f32")

    def wide_type(type: Type) -> Type:
        return type.with_element(F32) if type.element.is_narrow_float else type

    def wide(x: Value) -> Value:
        return build.convert(x, wide_type(x.type).element)

    inputs, inits = ([wide(x) for x in group] for group in (op.inputs, op.inits))
    copies = {x: wide(x) for x in op.regions[0].captures()}
    with rewriter.region(wide_type(x.type) for x in op.body.arguments) as combiner:
        copies.update(zip(op.body.arguments, combiner.block.arguments, strict=True))
        for inner in op.body.ops:
            types = [wide_type(type) for type in inner.result_types]
            copy = inner.with_values([copies[x] for x in inner.operands], types)
            copies.update(zip(inner.results, copy.results, strict=True))
    totals = op.remake(inputs=inputs, inits=inits, regions=[combiner]).results
    pairs = zip(totals, op.result_types, strict=True)
    rewriter.replace_casting(op, (build.convert(total, type.element) for total, type in pairs))

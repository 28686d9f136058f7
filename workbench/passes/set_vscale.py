"""`set-vscale`: give scalable vectors their sizes, as a processor with scalable registers would."""

from workbench import build
from workbench.analysis.functions import functions_of, is_scalable, uses_vscale
from workbench.dialects.vector.masks import ConstantMask, Vscale
from workbench.ir import Error, Module, Operation, Type, VectorType
from workbench.passes.shared.rebuilding import Rebuilder
from workbench.rewrite import Phase, Rewriter, define_pass, once, pattern


class _FixedSizes(Rebuilder):
    def __init__(self, rewriter: Rewriter, vscale: int) -> None:
        super().__init__(rewriter)
        self.vscale = vscale

    def convert_type(self, type: Type) -> Type:
        return type.with_shape(type.shape_at(self.vscale)) if isinstance(type, VectorType) else type

    def rebuild_op(self, op: Operation) -> None:
        if isinstance(op, Vscale):
            self.new[op.result] = build.index(self.vscale)
        elif isinstance(op, ConstantMask):
            counts, type = op.counts_at(self.vscale), self.convert_type(op.type)
            self.new[op.result] = ConstantMask.of(type=type, mask_dim_sizes=counts)
        elif op.is_constant and is_scalable(op.type):
            self.new[op.result] = self.b.constant(
                op.attributes["value"].flat[0], self.convert_type(op.type)
            )
        else:
            self.copy(op)


@pattern(Module)
def fix_scalable_sizes(op: Module, rewriter: Rewriter, *, vscale: int = 1) -> None:
    """Multiply out every scalable dimension: with vscale 2, `vector<4x[8]>` is `vector<4x16>`."""
    if not uses_vscale(op):
        return rewriter.decline("there are no scalable vectors")
    for function in functions_of(op):
        _FixedSizes(rewriter, vscale).rebuild_function(function)


@define_pass("set-vscale")
def set_vscale(*, vscale: int = 1) -> list[Phase]:
    """Replace scalable vectors by vectors of fixed size, for one value of `vscale`."""
    if vscale < 1:
        raise Error(f"vscale must be at least 1, not {vscale}")
    return [once(fix_scalable_sizes.using(vscale=vscale))]

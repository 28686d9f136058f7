"""The steps that change the payload. `workbench/schedule` says what each does."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.dialects.transform.scripts import ANY_OP, DICTIONARY, Step
from workbench.ir import I1, I32, SEGMENTS, Operation, Type, Typed, counted
from workbench.ir.attributes import DenseArray
from workbench.ir.fields import (
    ANY,
    BOOL,
    BOOLS,
    FLAG,
    INT,
    INT_LIST,
    INTS,
    STRING,
    Attr,
    Operand,
    list_of,
    refused,
)
from workbench.ir.types import OpaqueType
from workbench.syntax import Parser, Parts, Printer
from workbench.syntax.attribute_printer import attribute_text

_NO_SCALABLE = refused(
    "a size in a schedule cannot be scalable", lambda raw: not any(BOOLS.read(raw))
)


def _fixed(value: Any) -> Attr[Any]:
    """For an option of which we have only upstream's default."""

    def is_default(raw: Any) -> bool:
        return (list(raw) if isinstance(raw, list | tuple) else raw) == value

    return Attr(refused(f"Workbench has only {attribute_text(value)}", is_default), None)


class Replacing(Step):
    syntax = " $target$attrs : $signature"
    consumes = True


class Sized(Replacing):
    """One with a list of sizes, in which upstream would also take a scalable `[4]`."""

    scalable = Attr(_NO_SCALABLE, None, key="scalable_sizes")

    def read_attribute(self, key: str, raw: Any) -> Any:
        sizes = raw if key.endswith("sizes") and isinstance(raw, list | tuple) else ()
        if any(isinstance(size, list | tuple) for size in sizes):
            raise self.error("has a scalable size, which a schedule cannot have here")
        return super().read_attribute(key, raw)

    def implied_attributes(self) -> dict[str, Any]:
        count = len(getattr(self, "sizes", ()))
        return {"scalable_sizes": DenseArray((False,) * count, I1)}


class TileUsingFor(Sized):
    """Cuts each loop whose size is not 0 into tiles. Gives the op on one tile, and the loops."""

    name = "transform.structured.tile_using_for"
    syntax = " $target tile_sizes $static_sizes(? interchange = $interchange?)$attrs : $signature"
    sizes = Attr(INTS, key="static_sizes")
    interchange = Attr(INTS, ())
    num_results = None

    def infer_types(self) -> Sequence[Type]:
        return [ANY_OP] * (1 + sum(map(bool, self.sizes)))

    def verify(self) -> None:
        if len(self.results) != len(wanted := self.infer_types()):
            raise self.error(
                f"gives the tiled op and each loop, so {counted(len(wanted), 'handle')}"
            )

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        """Until 2024, the sizes came without the word `tile_sizes`."""
        start = parser.position
        parser.operand()
        syntax = cls.syntax if parser.peek("tile_sizes") else cls.syntax.replace(" tile_sizes", "")
        parser.position = start
        return parser.by_template(cls, syntax)


class TileUsingForall(Replacing):
    """Cuts parallel loops into tiles for threads. Gives the op on one tile, and an `scf.forall`."""

    name = "transform.structured.tile_using_forall"
    syntax = (
        " $target(? num_threads $static_num_threads?)(? tile_sizes $static_tile_sizes?)"
        "$attrs : $signature"
    )
    num_threads = Attr(INTS, (), key="static_num_threads")
    sizes = Attr(INTS, (), key="static_tile_sizes")
    hints = ("mapping",)
    num_results = 2

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.attributes.pop(SEGMENTS, None)  # They count sizes that are handles, which we lack.

    def implied_attributes(self) -> dict[str, Any]:
        return {SEGMENTS: DenseArray((1, 0, 0, 0, 0), I32)}

    def verify(self) -> None:
        if bool(self.num_threads) == bool(self.sizes):
            raise self.error("needs either `num_threads` or `tile_sizes`")

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        parts = parser.by_template(cls, cls.syntax.partition("$attrs")[0])
        if parser.accept("(", "mapping", "="):
            parts.attributes["mapping"] = parser.attribute()
            parser.expect(")")
        parts.attributes |= parser.dictionary()
        parser.expect(":")
        parts.result_types = parser.signature(parts.operands)
        return parts


class FuseInto(Replacing):
    """Computes, inside a loop, just the part of an op's result that an iteration uses."""

    name = "transform.structured.fuse_into_containing_op"
    syntax = " $target into $container$attrs : $signature"
    target = Operand(OpaqueType)
    container = Operand(OpaqueType)
    num_results = 2


class Generalize(Replacing):
    """Makes a named `linalg` op a `linalg.generic`."""

    name = "transform.structured.generalize"


class Interchange(Replacing):
    """Reorders the loops of a `linalg.generic`."""

    name = "transform.structured.interchange"
    syntax = " $target iterator_interchange = $iterator_interchange$attrs : $signature"
    order = Attr(INTS, key="iterator_interchange")


class SplitReduction(Replacing):
    """Makes a reduction two. Gives the partial results' tensor, its fill, and the two ops."""

    name = "transform.structured.split_reduction"
    split_factor = Attr(INT)
    insert_split_dimension = Attr(INT, 0)
    inner_parallel = Attr(FLAG, False)
    use_scaling_algorithm = Attr(refused("Workbench splits by reshaping"), None)
    hints = ("use_alloc",)
    num_results = 4


class TileReduction(Replacing):
    """Keeps a tile of partial results. Gives its fill, the op on it, the last op and the loop."""

    name = "transform.structured.tile_reduction_using_for"
    syntax = " $target by tile_sizes = $tile_sizes$attrs : $signature"
    sizes = Attr(INT_LIST, key="tile_sizes")
    reduction_dims = _fixed([])
    num_results = None


class Pad(Replacing):
    """Pads an op's operands to static sizes. Gives the op, the pads, and any copies back."""

    name = "transform.structured.pad"
    syntax = " $target(? pad_to_multiple_of $static_pad_to_multiple_of?)$attrs : $signature"
    values = Attr(list_of(ANY), (), key="padding_values")
    loops = Attr(INT_LIST, (), key="padding_dimensions")
    multiples = Attr(INTS, (), key="static_pad_to_multiple_of")
    nofold_flags = Attr(INT_LIST, ())
    copy_back_op = Attr(STRING, "bufferization.materialize_in_destination")
    transpose_paddings = _fixed([])
    num_results = 3


class Vectorize(Sized):
    """Runs all iterations of an op at once. Masks switch off the lanes beyond its sizes."""

    name = "transform.structured.vectorize"
    syntax = " $target(? vector_sizes $static_vector_sizes?)$attrs : $type(target)"
    sizes = Attr(INTS, (), key="static_vector_sizes")
    hints = ("vectorize_nd_extract", "assume_dynamic_dims_match_vec_sizes")
    num_results = 0


class VectorizeChildren(Replacing):
    """Vectorizes each op in a function that is small enough, and keeps vectors in registers."""

    name = "transform.structured.vectorize_children_and_apply_patterns"
    hints = ("vectorize_nd_extract", "vectorize_padding")


class Unroll(Replacing):
    """Repeats the body of a loop `factor` times. The iterations that are left get a loop too."""

    name = "transform.loop.unroll"
    syntax = " $target$attrs : $type(target)"
    factor = Attr(INT)
    num_results = 0


class Peel(Replacing):
    """Gives the last, short tile a loop of its own; or the first iteration. Gives both loops."""

    name = "transform.loop.peel"
    peel_front = Attr(BOOL, False)
    hints = ("fail_if_already_divisible",)  # As upstream, it then fails either way.
    num_results = 2


class InPlace(Step):
    syntax = " to $target$attrs : $type(target)"
    num_results = 0


class HoistSubsets(InPlace):
    """Lets a loop carry the slice or the vector that it updates, and not the whole tensor."""

    name = "transform.loop.hoist_loop_invariant_subsets"
    syntax = " $target$attrs : $type(target)"


class HoistTransfers(Replacing):
    """The same for each loop of a function."""

    name = "transform.structured.hoist_redundant_vector_transfers"
    hints = ("verify_non_zero_trip",)


class ApplyLicm(InPlace):
    """Moves the arithmetic that is the same in each iteration in front of the loop."""

    name = "transform.apply_licm"


class ApplyCse(InPlace):
    """Where the same thing is computed twice, uses the first result both times."""

    name = "transform.apply_cse"


class ApplyDce(InPlace):
    """Erases the ops that nothing uses."""

    name = "transform.apply_dce"


class Bufferize(Replacing):
    """Gives each tensor a buffer, as `bufferize` does: in the whole module, arguments too."""

    name = "transform.bufferization.one_shot_bufferize"
    hints = (
        *("function_boundary_type_conversion", "bufferize_function_boundaries", "memcpy_op"),
        *("allow_return_allocs_from_loops", "allow_unknown_ops", "check_parallel_regions"),
    )
    test_analysis_only, print_conflicts, dump_alias_sets = map(_fixed, [False] * 3)

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        layouts = ["InferLayoutMap", "IdentityLayoutMap", "FullyDynamicLayoutMap"]
        asked = parser.delimited("{}", parser.word) if parser.accept("layout") else []
        parts = parser.by_template(cls, cls.syntax)
        for number in (n for n, layout in enumerate(layouts) if [layout] == asked):
            parts.attributes[cls.hints[0]] = Typed(np.array(number, np.int32), I32)
        return parts


class ApplyPass(Replacing):
    """Runs one of our passes, by name, on a function or on the module."""

    name = "transform.apply_registered_pass"
    syntax = " $pass_name(? with options = $options?) to $target$attrs : $signature"
    pass_name = Attr(STRING)
    options = Attr(DICTIONARY, {})


class ApplyPatterns(InPlace):
    """Applies the sets of patterns that its region names, until none applies."""

    name = "transform.apply_patterns"
    syntax = " to $target $body$attrs : $type(target)"
    apply_cse = Attr(FLAG, False)
    hints = ("max_iterations", "max_num_rewrites")
    num_regions = 1


class PatternSet(Operation):
    """Names some patterns. Its options are words, such as `lowering_strategy = innerparallel`."""

    options = Attr(DICTIONARY, {})
    num_results = 0

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        options = {}
        while key := parser.match(_OPTION):
            options[key[1]] = parser.require(_SETTING, "a word or a number")[0].strip('"')
        return Parts([], [], ({"options": options} if options else {}) | parser.dictionary())

    def print(self, printer: Printer) -> str:
        text = "".join(f" {key} = {value}" for key, value in self.options.items())
        return text + printer.attributes(self, ["options"])


_OPTION, _SETTING = re.compile(r"(\w+)\s*="), re.compile(r'"\w+"|\w+')

PATTERNS = "transform.apply_patterns."
_SETS = {
    "Those of `canonicalize`.": "canonicalization scf.for_loop_canonicalization "
    "linalg.tiling_canonicalization",
    "Those of `lower-vector-multi-reduction`.": "vector.lower_multi_reduction",
    "Those of `reorder-multi-reduction-dims`.": "vector.reorder_multi_reduction_dims",
    "Those of `flatten-multi-reduction`.": "vector.multi_reduction_flattening",
    "Those of `unroll-multi-reduction`.": "vector.multi_reduction_unrolling",
    "It changes nothing yet: `plain` lowers these ops in its one way.": "vector.lower_masks "
    "vector.lower_masked_transfers vector.lower_transfer vector.transfer_to_scf "
    "vector.transfer_permutation_patterns vector.lower_shape_cast vector.lower_transpose "
    "vector.lower_broadcast vector.lower_outerproduct vector.lower_contraction",
}
for _doc, _names in _SETS.items():
    for _name in _names.split():
        _facts = {"name": PATTERNS + _name, "__doc__": _doc, "__module__": __name__}
        type(re.sub(r"[._]", "", _name.title()), (PatternSet,), _facts)

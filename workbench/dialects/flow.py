"""`flow`: work that is set apart, to be dispatched as a unit. The names are early IREE's."""

from collections.abc import Sequence
from typing import Any

from workbench.dialects.func import Function, resolve_function
from workbench.dialects.shared.reduction import (
    Axes,
    Reduction,
    reduce_arrays,
    reduced_shape,
    reduced_sizes,
)
from workbench.dialects.shared.terminator import Terminator
from workbench.dialects.shared.windows import CLAMP_TO_EDGE, PAD_WITH_INITIAL_VALUE, Windowed
from workbench.dialects.shared.workloads import WithWorkload, static_index
from workbench.dialects.shared.writes import may_be_written
from workbench.ir import Array, Constraints, Run, SymbolTable, known_size, lookup
from workbench.ir.fields import FLAG, INT, INTS, NAME, SIGNATURE, SYMBOL, Attr, Operands
from workbench.ir.operation import Operation, Value, types_of
from workbench.ir.types import DYNAMIC, INDEX, FunctionType, MemRefType, TensorType, Type, type_list

_WHAT_TO_REDUCE = (
    " dimensions = $dimensions(? window = $window_dimensions?)(? strides = $window_strides?)"
    "(? base_dilations = $base_dilations?)(? window_dilations = $window_dilations?)"
    "(? padding = $padding?)(? padding_mode = $padding_mode?)"
)


class OverDimensions(Windowed):
    """Reduces `dimensions` away or, if it has a window, slides that along each of them.

    `padding_mode` 0 repeats the edge; 1 pads with the initial value.
    """

    dimensions = Attr(INTS)
    padding_mode = Attr(INT, None)

    @property
    def axes(self) -> Axes:
        if self.window_dimensions is None:
            return dict.fromkeys(self.dimensions)
        return dict(zip(self.dimensions, self.windows, strict=True))

    @property
    def clamps(self) -> bool:
        return self.padding_mode == CLAMP_TO_EDGE

    def verify_dimensions(self, source: Type) -> None:
        if len(set(self.dimensions) & set(range(source.rank))) != len(self.dimensions):
            raise self.error(f"needs distinct axes of {source}, not {list(self.dimensions)}")
        if self.window_dimensions is not None:
            self.verify_windows(len(self.dimensions))
        if self.padding_mode not in (None, CLAMP_TO_EDGE, PAD_WITH_INITIAL_VALUE):
            raise self.error(f"has the padding modes 0 and 1, but not {self.padding_mode}")


class Return(Terminator):
    """Ends the combiner of a reduction region."""

    name = "flow.return"


class ReductionRegion(OverDimensions, Reduction, WithWorkload):
    """A reduction that is marked for outlining. Its workload must be the shape of its result.

    A region that is written by hand may leave its workload empty, for outlining to work out.
    """

    name = "flow.reduction.region"
    syntax = (
        "[$workload] ins($inputs : $type(inputs)) init($inits : $type(inits))"
        + _WHAT_TO_REDUCE
        + " -> $type(results)$keyword_attrs $body"
    )
    workload = Operands(INDEX)
    inputs = Operands(TensorType)
    inits = Operands(TensorType)
    has_segments = True
    terminators = ("flow.return",)

    def verify_axes(self) -> None:
        self.verify_dimensions(self.inputs[0].type)

    def verify(self) -> None:
        super().verify()
        if self.workload:
            sizes = zip(self.type.shape, self.infer_types()[0].shape, strict=True)
            self.verify_workload([[max(pair) for pair in sizes]])  # A number says more than a `?`.

    def evaluate(self, run: Run, *operands: Array) -> Any:
        if self.workload:
            first_input = operands[len(self.workload)]
            self.check_workload(operands, [reduced_shape(first_input.shape, self.axes)])
        return super().evaluate(run, *operands)


class Executable(SymbolTable):
    """Code that is compiled apart from its caller: an exported entry, and what that needs."""

    name = "flow.executable"
    syntax = " $sym_name$keyword_attrs $body"

    def verify(self) -> None:
        self.verify_symbols()


class ReductionEntry(OverDimensions):
    """An exported function that is given by description: it reduces by the elemental function.

    It takes buffers: the inputs, their initial values, and the outputs. With `from_first` it starts
    from the first element instead, so that a later dispatch can count the initial value once.
    """

    name = "flow.reduction.entry"
    syntax = (
        " $sym_name apply($apply)" + _WHAT_TO_REDUCE + "(? $from_first?)$attrs : $function_type"
    )
    sym_name = Attr(NAME)
    apply = Attr(SYMBOL)
    function_type = Attr(SIGNATURE)
    from_first = Attr(FLAG, False)
    num_results = 0

    @property
    def elemental(self) -> Function:
        return resolve_function(self, self.apply)

    def verify(self) -> None:
        inputs, inits, outputs = in_thirds(self.function_type.inputs)
        scalars = [TensorType((), type.element) for type in inputs]
        wanted = FunctionType(scalars * 2, scalars)
        if not inputs or not self.elemental.has_body or self.elemental.function_type != wanted:
            raise self.error(f"needs an elemental function {wanted} with a body")
        self.verify_dimensions(inputs[0])
        if self.from_first and len(self.dimensions) != 1:
            raise self.error("can start `from_first` on one axis only")
        shapes = [inputs[0].shape, (), reduced_shape(inputs[0].shape, self.axes)]
        expected = [MemRefType(shape, x.element) for shape in shapes for x in inputs]
        if self.function_type != FunctionType(expected, []):
            raise self.error(f"must take ({type_list(expected)}), and give nothing")

    def run_on(self, run: Run, buffers: Sequence[Array]) -> None:
        inputs, inits, outputs = in_thirds(buffers)
        if self.from_first and any(
            w is None and not inputs[0].shape[a] for a, w in self.axes.items()
        ):
            raise self.error("starts from the first element of an axis that is empty")
        combiner = self.elemental.body
        results = reduce_arrays(
            run, combiner, inputs, inits, self.axes, self.clamps, self.from_first
        )
        for output, result in zip(outputs, results, strict=True):
            output[...] = result


def in_thirds(items: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any], Sequence[Any]]:
    """An entry's arguments as (inputs, initial values, outputs)."""
    count = len(items) // 3
    return items[:count], items[count : 2 * count], items[2 * count :]


class Dispatch(WithWorkload):
    """Runs the entry of an executable on buffers. The workload must be the shape of the result.

    If the entry is a plain function, a result is any buffer that the function writes to.
    """

    name = "flow.dispatch"
    syntax = " $entry_point[$workload]($buffers)$attrs : ($type(buffers))"
    workload = Operands(INDEX)
    buffers = Operands(MemRefType)
    entry_point = Attr(SYMBOL)
    has_segments = True
    num_results = 0

    @property
    def entry(self) -> ReductionEntry | Function:
        found = lookup(self, self.entry_point)
        return (
            found if isinstance(found, ReductionEntry) else resolve_function(self, self.entry_point)
        )

    @property
    def outputs(self) -> Sequence[Value]:
        """The buffers that the entry may write to."""
        entry = self.entry
        if isinstance(entry, ReductionEntry):
            return in_thirds(self.buffers)[2]
        if not entry.has_body:
            return self.buffers
        pairs = zip(self.buffers, entry.body.arguments, strict=False)
        return [buffer for buffer, argument in pairs if may_be_written(argument)]

    @property
    def called(self) -> Operation | None:
        return self.entry if isinstance(self.entry, Function) else None

    def writes_to(self, buffer: Value) -> bool:
        return self.called is None and buffer in self.outputs

    def verify(self) -> None:
        wanted, given = self.entry.function_type, FunctionType(types_of(self.buffers), [])
        if given != wanted:
            raise self.error(f"is {given}, but its entry is {wanted}")
        if outputs := self.outputs:
            self.verify_workload([_known_shape(output) for output in outputs])

    def constrain(self, c: Constraints) -> None:
        if isinstance(entry := self.entry, ReductionEntry):
            inputs, _, outputs = in_thirds(self.buffers)
            wanted = reduced_sizes(c, inputs, entry.axes)
            sizes = zip(wanted, c.one_shape(outputs, "outputs"), strict=True)
            for axis, (size, room) in enumerate(sizes):
                cause = f"makes %d elements on axis {axis}, but its output has %d"
                c.require(size, "==", room, cause)

    def evaluate(self, run: Run, *operands: Array) -> None:
        entry, buffers = self.entry, operands[len(self.workload) :]
        if outputs := self.outputs:
            arrays = dict(zip(self.buffers, buffers, strict=True))
            self.check_workload(operands, [arrays[output].shape for output in outputs])
        if isinstance(entry, ReductionEntry):
            entry.run_on(run, buffers)
        else:
            run.call(entry, buffers)


def _known_shape(buffer: Value) -> list[int]:
    sizes = (static_index(known_size(buffer, axis)) for axis in range(buffer.type.rank))
    return [DYNAMIC if size is None else size for size in sizes]

"""`func`: functions and calls."""

from collections.abc import Sequence
from typing import Any

from workbench.dialects.shared.read_only import verify_never_written
from workbench.dialects.shared.terminator import Terminator, verify_region
from workbench.ir import Builder, Error, Operation, Region, Run, Symbol, suggestion, types_of
from workbench.ir.fields import ANY, FLAG, NAME, SIGNATURE, STRING, SYMBOL, Attr, Operands, list_of
from workbench.ir.module import Module, lookup, module_of
from workbench.ir.types import FunctionType, MemRefType, Type, result_list
from workbench.syntax import Parser, Parts, Printer
from workbench.syntax.attribute_printer import attribute_text, dictionary_text, symbol_text

WRITABLE = "bufferization.writable"


class Function(Operation):
    """A named region that can be called. Without a body it is only a declaration."""

    name = "func.func"
    aliases = ("func",)
    sym_name = Attr(NAME)
    function_type = Attr(SIGNATURE)
    sym_visibility = Attr(STRING, "public")
    arg_attrs = Attr(list_of(ANY), None)
    res_attrs = Attr(list_of(ANY), None)
    no_inline = Attr(FLAG, False)
    hints = ("dlti",)
    num_results = 0
    num_regions = 1
    is_isolated = True
    has_branches = True
    terminators = ("func.return",)

    @property
    def has_body(self) -> bool:
        return bool(self.regions[0].blocks)

    def may_write(self, position: int) -> bool:
        """Whether an argument is a buffer of the caller's. One that stands for a tensor is not."""
        extras = self.arg_attrs[position] if self.arg_attrs else {}
        return (
            isinstance(self.function_type.inputs[position], MemRefType)
            and extras.get(WRITABLE) is not False
        )

    def verify(self) -> None:
        signature = self.function_type
        if self.has_body:
            verify_region(self, self.regions[0], signature.inputs, signature.results)
        for extras, types in (
            (self.arg_attrs, signature.inputs),
            (self.res_attrs, signature.results),
        ):
            if extras and [type(extra) for extra in extras] != [dict] * len(types):
                raise self.error("needs one dictionary of attributes for each argument or result")
        for argument in self.body.arguments if self.has_body else ():
            if isinstance(argument.type, MemRefType) and not self.may_write(argument.position):
                verify_never_written(argument, f"an argument with `{WRITABLE} = false`")

    def evaluate(self, run: Run, *operands: Any) -> None:
        """Defining a function does nothing. `func.call` runs it."""

    @classmethod
    def parse(cls, parser: Parser) -> Parts:
        def entry() -> tuple[str, Type, dict[str, Any]]:
            name, type = parser.argument() if parser.peek("%") else ("", parser.type())
            extra = parser.dictionary()
            parser.skip_location()
            return name, type, extra

        attributes: dict[str, Any] = {}
        for word in ("public", "private", "nested"):
            if parser.accept(word):
                attributes["sym_visibility"] = word
        attributes["sym_name"] = parser.symbol_name()
        inputs, results = parser.delimited("()", entry), []
        if parser.accept("->"):
            results = (
                parser.delimited("()", entry) if parser.peek("(") else [("", parser.type(), {})]
            )
        attributes["function_type"] = FunctionType([e[1] for e in inputs], [e[1] for e in results])
        for key, entries in (("arg_attrs", inputs), ("res_attrs", results)):
            if any(extra for _, _, extra in entries):
                attributes[key] = [extra for _, _, extra in entries]
        if parser.accept("attributes"):
            attributes |= parser.dictionary()
        arguments = [(name, type) for name, type, _ in inputs]
        body = parser.region(arguments, isolated=True) if parser.peek("{") else Region()
        if body.ops and (last := body.ops[-1]).name == "stablehlo.return":
            # MLIR lets any terminator end a function, and JAX's comparators make use of that.
            body.block.insert(Return(last.operands, location=last.location))
            last.destroy()
        return Parts([], [], attributes, [body])

    def print(self, printer: Printer) -> str:
        def entries(heads: Sequence[object], extras: Sequence[Any] | None) -> str:
            pairs = zip(heads, extras or [None] * len(heads), strict=True)
            return ", ".join(f"{h} {dictionary_text(e)}" if e else str(h) for h, e in pairs)

        inputs: Sequence[object] = self.function_type.inputs
        if self.has_body:
            inputs = [printer.arguments([argument]) for argument in self.body.arguments]
        text = f" {self.sym_visibility}" if "sym_visibility" in self.attributes else ""
        text += f" {symbol_text(self.sym_name)}({entries(inputs, self.arg_attrs)})"
        if results := self.function_type.results:
            decorated = f"({entries(results, self.res_attrs)})"
            text += f" -> {decorated if any(self.res_attrs or ()) else result_list(results)}"
        text += printer.attributes(self, self.attribute_fields.keys() - {"no_inline"}, keyword=True)
        return f"{text} {printer.region(self.regions[0], label=False)}" if self.has_body else text


class Return(Terminator):
    """Ends a function, and gives its results."""

    name = "func.return"
    aliases = ("return",)


class Call(Operation):
    """Runs a function."""

    name = "func.call"
    aliases = ("call",)
    syntax = " $callee($arguments)$attrs : $signature"
    arguments = Operands()
    callee = Attr(SYMBOL)
    no_inline = Attr(FLAG, False)
    hints = ("arg_attrs", "res_attrs")
    num_results = None

    @property
    def function(self) -> Function:
        return resolve_function(self, self.callee)

    @property
    def called(self) -> Operation | None:
        return self.function

    @property
    def has_effects(self) -> bool:
        return True

    def verify(self) -> None:
        wanted = self.function.function_type
        given = FunctionType(types_of(self.operands), self.result_types)
        if given != wanted:
            raise self.error(f"is {given}, but {attribute_text(self.callee)} is {wanted}")

    def evaluate(self, run: Run, *operands: Any) -> Any:
        return run.call(self.function, operands)


def resolve_function(user: Operation, symbol: Symbol) -> Function:
    function = lookup(user, symbol)
    if not isinstance(function, Function):
        hint = suggestion(f"@{symbol.path[-1]}", (f"@{name}" for name in module_of(user).symbols))
        raise user.error(f"refers to {attribute_text(symbol)}, which is not a function here{hint}")
    return function


def create_function(b: Builder, name: str, body: Region, **attributes: Any) -> Function:
    """A function whose type is that of `body`."""
    type = FunctionType(types_of(body.block.arguments), types_of(body.block.terminator.operands))
    return b.create(
        "func.func", [], [], attributes | {"sym_name": name, "function_type": type}, [body]
    )


def enclosing_function(op: Operation) -> Function | None:
    return next((outer for outer in op.ancestors() if isinstance(outer, Function)), None)


def entry_function(module: Module, entry: str | None = None) -> Function:
    """The function to run: `entry`, else `main`, else the only public one."""
    if not isinstance(module, Module):
        raise Error(f"expected a module, such as wb.parse gives, but got {type(module).__name__}")
    functions = {
        name: op for name, op in module.symbols.items() if isinstance(op, Function) and op.has_body
    }
    public = [name for name, op in functions.items() if op.sym_visibility == "public"]
    names = ", ".join(map(symbol_text, functions))
    if not functions:
        raise Error("this module has no function to run", module.location)
    if entry is None and "main" not in functions and len(public or functions) != 1:
        raise Error(f"there is no @main; choose an entry out of {names}", module.location)
    if entry is None:
        entry = "main" if "main" in functions else next(iter(public or functions))
    if entry not in functions:
        raise Error(f"there is no function @{entry}; there is {names}", module.location)
    return functions[entry]

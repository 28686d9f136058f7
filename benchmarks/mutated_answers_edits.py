"""The small, mechanical edits that turn a model answer into its mutants.

An edit gives one node of the answer's syntax tree a replacement. A string that holds MLIR is edited
word by word. Docstrings and the reasons for declining are left alone: no value depends on them.
"""

from __future__ import annotations

import ast
import copy
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

# Each of a group is put in the place of the one before it.
_LOOKALIKES = [
    ["min", "max"],
    ["minimum", "maximum"],
    ["minimumf", "maximumf"],
    ["any", "all"],
    ["sum", "mean"],
    ["exp", "exp2"],
    ["zeros", "ones"],
    ["low", "high"],
    ["float32", "float16"],
    ["add", "subtract"],
    ["multiply", "divide"],
    ["negate", "abs"],
    ["transpose", "reverse"],
    ["broadcast_in_dim", "reshape"],
    ["shift_left", "shift_right_arithmetic", "shift_right_logical"],
    ["addf", "mulf"],
    ["addi", "subi"],
    ["slt", "ult", "sle", "sgt", "ugt", "sge"],
    ["eq", "ne"],
    ["parallel", "reduction"],
    ["i", "j"],
]
_INSTEAD = {
    word: group[(n + 1) % len(group)] for group in _LOOKALIKES for n, word in enumerate(group)
}
_OPERATORS: dict[type, list[type]] = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Add, ast.Div],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.FloorDiv: [ast.Mult],
    ast.Mod: [ast.FloorDiv],
    ast.Pow: [ast.Mult],
    ast.MatMult: [ast.Mult],
    ast.BitAnd: [ast.BitOr],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
    ast.Eq: [ast.NotEq, ast.LtE, ast.GtE],
    ast.NotEq: [ast.Eq, ast.Lt, ast.Gt],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.Gt],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.Lt],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
}
_STATEMENTS = (ast.Assign, ast.AugAssign, ast.Expr, ast.Return, ast.If, ast.For, ast.While)
_LOOKUPS = (ast.Name, ast.Attribute, ast.Subscript, ast.Call)


@dataclass(frozen=True)
class Mutant:
    kind: str
    label: str  # What was changed into what. No two mutants of an answer have the same.
    source: str


def mutants(source: str, run: Callable[..., Any]) -> list[Mutant]:
    """`run(source, **variables)` checks an answer. It is used to see the values of expressions."""
    tree = ast.parse(source)
    nodes = list(_nodes(tree))
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    first = _first_values(tree, run)
    made = [
        (kind, _label(node, new, parents[node]), _replaced(tree, node, new))
        for number, node in enumerate(nodes)
        for kind, new in _edits(node, first.get(number))
    ]
    made += _stale_variables(tree)
    for node in nodes:
        if isinstance(node, ast.Constant) and "func.func" in str(node.value):
            made += [
                (kind, label, _replaced(tree, node, ast.Constant(text)))
                for kind, label, text in _mlir_edits(node.value)
            ]
    found, seen = {ast.unparse(tree): None}, Counter[str]()
    for kind, label, text in made:
        if text not in found:
            seen[label] += 1
            found[text] = Mutant(kind, label + f" #{seen[label]}" * (seen[label] > 1), text)
    return [mutant for mutant in found.values() if mutant]


def _nodes(node: ast.AST) -> Iterator[ast.AST]:
    """In the order of the text."""
    for child in ast.iter_child_nodes(node):
        is_docstring = isinstance(child, ast.Expr) and isinstance(child.value, ast.Constant)
        is_refusal = isinstance(child, ast.Call) and ast.unparse(child.func) == "rewriter.decline"
        if not is_docstring and not is_refusal:
            yield child
            yield from _nodes(child)


def _label(old: ast.AST, new: ast.AST, parent: ast.AST) -> str:
    """The first line of each. A single word gets its surroundings, and a long line loses some."""
    texts = ast.unparse(old), ast.unparse(new)
    if isinstance(old, ast.Constant | ast.Name):
        texts = ast.unparse(parent), _replaced(parent, old, new)
    before, after = (text.partition("\n")[0].split() for text in texts)
    while len(" ".join(before + after)) > 70 and len(after) > 1 and before[-1] == after[-1]:
        del before[-1], after[-1]
    while len(" ".join(before + after)) > 70 and len(after) > 1 and before[0] == after[0]:
        del before[0], after[0]
    return " ".join([*before, "->", *after])


def _replaced(tree: ast.AST, old: ast.AST, new: ast.AST) -> str:
    """`deepcopy` takes what its memo holds for a node as that node's copy."""
    return ast.unparse(ast.fix_missing_locations(copy.deepcopy(tree, {id(old): new})))


def _with(node: ast.AST, **fields: Any) -> Any:
    changed = copy.copy(node)
    vars(changed).update(fields)
    return changed


def _edits(node: ast.AST, first_value: str | None) -> Iterator[tuple[str, ast.AST]]:
    if first_value is not None:
        yield "first value", ast.parse(first_value, mode="eval").body
    if isinstance(node, _STATEMENTS):
        yield "guard removed" if isinstance(node, ast.If) else "statement dropped", ast.Pass()
    match node:
        case ast.BoolOp(op=op, values=values):
            for rest in _each_left_out(values):
                yield "guard removed", rest[0] if len(rest) == 1 else ast.BoolOp(op, rest)
        case ast.IfExp(body=body, orelse=orelse):
            yield from (("guard removed", side) for side in (body, orelse))
        case ast.ListComp(generators=loops) | ast.GeneratorExp(generators=loops) if loops[-1].ifs:
            yield "guard removed", _with(node, generators=[*loops[:-1], _with(loops[-1], ifs=[])])
        case ast.UnaryOp(operand=operand):
            yield "operator", operand
        case ast.Compare(ops=ops):
            # Nobody asks which of two names is the smaller.
            is_of_names = isinstance(getattr(node.comparators[0], "value", None), str)
            for at, op in enumerate(ops):
                for other in _OPERATORS[type(op)][: 1 if is_of_names else None]:
                    yield "comparison", _with(node, ops=[*ops[:at], other(), *ops[at + 1 :]])
        case ast.BinOp(left=left, op=op, right=right):
            yield from (("operator", side) for side in (left, right))
            if not isinstance(op, ast.Mult | ast.BitAnd):
                yield "swapped", _with(node, left=right, right=left)
        case ast.Call(func=function, args=arguments, keywords=keywords):
            yield from (("swapped", _with(node, args=each)) for each in _each_swap(arguments))
            yield from (("part dropped", _with(node, keywords=k)) for k in _each_left_out(keywords))
            if len(arguments) == 1 and ast.unparse(function) != "wb.parse":
                yield "part dropped", arguments[0]
            if isinstance(function, ast.Name) and function.id in _INSTEAD:
                yield "lookalike", _with(node, func=ast.Name(_INSTEAD[function.id]))
        case ast.List(elts=items) | ast.Tuple(elts=items):
            yield from (("swapped", _with(node, elts=each)) for each in _each_swap(items))
            if isinstance(node, ast.List):
                yield from (("part dropped", _with(node, elts=x)) for x in _each_left_out(items))
        case ast.Attribute(attr=word) if word in _INSTEAD:
            yield "lookalike", _with(node, attr=_INSTEAD[word])
        case ast.Constant(value=str(text)):
            dialect, dot, word = text.rpartition(".")
            if word in _INSTEAD:
                yield "lookalike", ast.Constant(dialect + dot + _INSTEAD[word])
        case ast.Constant(value=bool(truth)):
            yield "constant", ast.Constant(not truth)
        case ast.Constant(value=int() | float() | complex() as number):
            yield from (("constant", ast.parse(repr(n), mode="eval").body) for n in _near(number))
    if isinstance(node, ast.BinOp | ast.BoolOp | ast.AugAssign):
        yield from (("operator", _with(node, op=other())) for other in _OPERATORS[type(node.op)])


def _near(number: Any) -> list[Any]:
    """Off by one. A float is also off by a thousandth, or is the other zero."""
    slightly = [] if isinstance(number, int) else [number * 1.001 or -number]
    return [number + 1, number - 1, *slightly]


def _each_left_out(items: list[Any]) -> list[list[Any]]:
    return [items[:at] + items[at + 1 :] for at in range(len(items))]


def _each_swap(items: list[Any]) -> list[list[Any]]:
    """Of two neighbours."""
    return [[*items[:n], items[n + 1], items[n], *items[n + 2 :]] for n in range(len(items) - 1)]


def _first_values(tree: ast.AST, run: Callable[..., Any]) -> dict[int, str]:
    """For the number of a node, the first value that it has in the check, if that is a literal.

    A student makes this slip by writing in what was true of the lesson's example.
    """
    tree = copy.deepcopy(tree)
    numbers = {
        node: number
        for number, node in enumerate(_nodes(tree))
        if isinstance(node, _LOOKUPS) and not isinstance(getattr(node, "ctx", None), ast.Store)
    }
    first: dict[int, str | None] = {}

    class Watch(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            self.generic_visit(node)
            if node not in numbers:
                return node
            return ast.Call(ast.Name("watch"), [ast.Constant(numbers[node]), node], [])

    def watch(number: int, value: Any) -> Any:
        first.setdefault(number, repr(value) if _is_literal(value) else None)
        return value

    assert run(ast.unparse(Watch().visit(tree)), watch=watch), "the model answer must pass"
    return {number: text for number, text in first.items() if text}


def _is_literal(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_literal, value))
    return type(value) in (bool, int, str) or (type(value) is float and value - value == 0)


def _stale_variables(tree: ast.AST) -> Iterator[tuple[str, str, str]]:
    """Where a variable is assigned again, one use reads the value that it had at first."""

    def names(node: ast.AST, context: type) -> list[ast.Name]:
        return [x for x in _nodes(node) if isinstance(x, ast.Name) and isinstance(x.ctx, context)]

    for function in (node for node in _nodes(tree) if isinstance(node, ast.FunctionDef)):
        known = {argument.arg for argument in function.args.args}
        for at, statement in enumerate(function.body):
            is_update = isinstance(statement, ast.For | ast.While)
            assigned = {name.id for name in names(statement, ast.Store)}
            for use in (x for later in function.body[at:] for x in names(later, ast.Load)):
                if is_update and use.id in known & assigned:
                    kept = ast.parse(f"first_{use.id} = {use.id}").body
                    body = [*function.body[:at], *kept, *function.body[at:]]
                    body = copy.deepcopy(body, {id(use): ast.Name(f"first_{use.id}")})
                    text = _replaced(tree, function, _with(function, body=body))
                    yield "first value", f"{use.id} -> first_{use.id}", text
            known |= assigned


def _mlir_edits(text: str) -> Iterator[tuple[str, str, str]]:
    lines = text.split("\n")
    for at, line in enumerate(lines):
        values = sorted(set(re.findall(r"%\w+", "".join(lines[:at]))))
        for kind, label, new in _line_edits(line, values):
            yield kind, label, "\n".join([*lines[:at], new, *lines[at + 1 :]])


def _line_edits(line: str, values: list[str]) -> Iterator[tuple[str, str, str]]:
    """`values` are those that the lines above have named."""
    if re.match(r"\s*(func\.func|\^bb|$)", line):  # The arguments are given.
        return
    head = line.split()[0]
    if head.startswith("%"):
        yield "statement dropped", f"{head} -> nothing", ""
    words = r"tensor<.*?>|vector<.*?>|%\w+(?::2)? =|%\w+|0x\w+|\d+\.\d+|\w+|(?<= )[-*](?= )"
    for word in re.finditer(words, line):
        for kind, new in _word_edits(word[0], values):
            edited = line[: word.start()] + new + line[word.end() :]
            yield kind, f"{head} ... {word[0]} -> {new}", edited
    for pair in re.finditer(r"(?=(?<![%\w])(%?\w+), (%?\w+))", line):
        edited = f"{line[: pair.start()]}{pair[2]}, {pair[1]}{line[pair.end(2) :]}"
        yield "swapped", f"{head} ... {pair[1]}, {pair[2]} -> {pair[2]}, {pair[1]}", edited


def _word_edits(word: str, values: list[str]) -> list[tuple[str, str]]:
    if re.fullmatch(r"%\w+", word):
        return [("other value", value) for value in values if value != word]
    if word.startswith("0x"):  # The bits of an infinity: the float next to it, and the other sign.
        return [("constant", f"0x{n:X}") for n in (int(word, 16) - 1, int(word, 16) ^ 2**31)]
    if re.fullmatch(r"[\d.]+", word):
        return [("constant", str(n)) for n in _near(float(word) if "." in word else int(word))]
    if word in ("-", "*"):
        return [("operator", "+")]
    return [("lookalike", _INSTEAD[word])] if word in _INSTEAD else []

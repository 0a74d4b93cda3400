"""Formulas, such as sin(2*pi*x). Python's parser reads them, and only these operations are allowed."""

import ast
import math
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from regcli.config.entries import Entry, Supplied
from regcli.config.errors import find, quote, suggest
from regcli.config.kinds import Text, Word, WordOrNumbers, bracket

MOST_CHARACTERS, MOST_DEPTH = 1_000, 100
CONSTANTS = {"pi": math.pi, "e": math.e}
# By the name of NumPy's function, as are the operators.
FUNCTIONS = {
    **{name: name for name in "sin cos tan sinh cosh tanh arcsin arccos arctan".split()},  # noqa: SIM905
    **{name: name for name in ("exp", "log", "log2", "log10", "sqrt", "abs", "sign", "floor", "ceil")},
    **{"ln": "log", "min": "minimum", "max": "maximum"},
}
OPERATORS: dict[type[ast.AST], str] = {
    **{ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.Pow: "power"},
    **{ast.USub: "negative", ast.UAdd: "positive", ast.Mod: "mod"},
    **{ast.Lt: "less", ast.LtE: "less_equal", ast.Gt: "greater", ast.GtE: "greater_equal"},
}
_TYPESET = str.maketrans({"^": "**", "π": "pi", "−": "-", "·": "*", "×": "*", "²": "**2", "³": "**3"})
# A name, which may hold dots as R's do, or any text between backticks. The e of 1e-3 is not a name.
_NAME = re.compile(r"`([^`]+)`|(?<![\w.])([^\W\d][\w.]*)")
_EXAMPLE = "write a formula such as sin(2*pi*x), abs(x) or 1/(1+25*x^2)"


@dataclass(frozen=True)
class Operation:
    """NumPy's function of this name, applied to numbers, to names or to other operations."""

    name: str
    operands: tuple["Formula", ...]


Formula = Operation | float | str


def parse(text: str, refuse: Callable[[str], Exception] = ValueError, columns: bool = False) -> Formula:
    """Read a formula in x or, with `columns`, in any names, which `names_in` then lists.

    `refuse` turns a message into the exception to raise.
    """
    if len(text) > MOST_CHARACTERS:
        raise refuse(f"the formula has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}")
    names: list[str] = []

    def placeholder(match: re.Match[str]) -> str:
        """Hide a name from Python, which would refuse one such as `lambda` or `Sepal.Length`."""
        name = match[1] or match[2]
        names.append(name if columns else name.lower())
        return f"_{len(names) - 1}"

    # Odd pieces lie between backticks, and stay as they are.
    pieces = re.split(r"(`[^`]+`)", text)
    plain = "".join(each if place % 2 else each.translate(_TYPESET) for place, each in enumerate(pieces))
    source = " ".join(_NAME.sub(placeholder, plain).split())
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        juxtaposed = re.search(r"[\d)] ?[a-zA-Z(]", plain)
        hint = "write * for every product, as in 2*x" if juxtaposed else _EXAMPLE
        raise refuse(f"{quote(text)} is not a formula; {hint}") from None

    def restored(part: str) -> str:
        return re.sub(r"\b_(\d+)", lambda match: names[int(match[1])], part)

    def read(node: ast.expr, depth: int) -> Formula:
        def operation(name: str, *operands: ast.expr) -> Operation:
            return Operation(name, tuple(read(operand, depth + 1) for operand in operands))

        if depth > MOST_DEPTH:
            raise refuse(f"the formula is nested more than {MOST_DEPTH} deep; write a simpler one")
        match node:
            case ast.Constant(int() | float() as value) if abs(value) < 1e300:
                return float(value)
            case ast.Name(hidden):
                name = restored(hidden)
                if not (columns or name == "x" or name in CONSTANTS):
                    raise refuse(f"{quote(name)} is not x, pi or e; {_EXAMPLE}")
                return name
            case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
                return operation(OPERATORS[type(op)], operand)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in OPERATORS:
                return operation(OPERATORS[type(op)], left, right)
            case ast.Call(ast.Name(hidden), operands, []) if restored(hidden) not in ("x", *CONSTANTS):
                return operation(_function(restored(hidden).lower(), len(operands), refuse), *operands)
        part = restored(ast.get_source_segment(source, node) or source)
        raise refuse(f"{quote(part)} is not allowed; {_EXAMPLE}")

    return read(tree, 0)


def _function(name: str, operands: int, refuse: Callable[[str], Exception]) -> str:
    """Return NumPy's name for a function that is called with so many operands."""
    if name not in FUNCTIONS:
        raise refuse(f"unknown function {quote(name)}; {suggest(name, FUNCTIONS)}")
    binary = name in ("min", "max")
    if operands != (2 if binary else 1):
        raise refuse(f"{name} takes {'two values' if binary else 'one value'}")
    return FUNCTIONS[name]


def names_in(formula: Formula) -> list[str]:
    """Return the names that a formula uses, in order. They include any of the `CONSTANTS`."""
    if isinstance(formula, Operation):
        return list(dict.fromkeys(name for operand in formula.operands for name in names_in(operand)))
    return [formula] if isinstance(formula, str) else []


def formulas_in(entry: Entry, columns: bool = False) -> tuple[str, ...]:
    """Read a list of formulas, or text with commas between them. The comma in max(x, 0) separates nothing."""
    items = entry.value if isinstance(entry.value, list) else [entry.value]
    if not all(isinstance(item, str) for item in items):
        raise entry.refuse("give a list of formulas, such as [x, x^2, abs(x)]")
    formulas: list[str] = []
    for piece in ",".join(map(str, items)).strip().removeprefix("[").removesuffix("]").split(","):
        last = formulas[-1] if formulas else ""
        unfinished = last.count("(") > last.count(")") or last.count("`") % 2
        if unfinished and len(last) <= MOST_CHARACTERS:
            formulas[-1] += f",{piece}"
        else:
            formulas.append(piece)
    for text in formulas:
        parse(Text().read(replace(entry, value=text)), entry.refuse, columns)
    return tuple(dict.fromkeys(text.strip() for text in formulas))


@dataclass(frozen=True)
class WordOrFormulas(Word):
    """A keyword, or a list of formulas: in x or, with `columns`, in a file's columns."""

    most: int
    columns: bool = False
    metavar = "WORD|FORMULAS"

    def read(self, entry: Entry) -> Any:
        items = entry.value if isinstance(entry.value, list) else [entry.value]
        if len(items) == 1 and isinstance(items[0], str) and find(items[0], self.choices):
            return super().read(entry)
        if isinstance(entry.value, str) and re.fullmatch(r"[a-zA-Z]{2,}|", entry.value.strip()):
            return super().read(entry)  # a misspelt keyword, or nothing
        formulas = formulas_in(entry, self.columns)
        if len(formulas) > self.most:
            raise entry.refuse(f"{len(formulas):,} formulas; give at most {self.most:,}")
        return formulas

    def describe(self) -> str:
        return f"{', '.join(self.choices)}, or a list of formulas"

    def write(self, value: Any) -> str:
        return value if isinstance(value, str) else bracket([Text().write(text) for text in value])


class Target(WordOrNumbers):
    """A keyword, a list of coefficients, a formula or, in Python, a function."""

    metavar = "WORD|LIST|FORMULA"

    def read(self, entry: Entry) -> Any:
        text = entry.value
        if not isinstance(text, str) or re.fullmatch(r"([-+−]?[\d.]+([eE][-+−]?\d+)?|[\s,])*+", text):
            return super().read(entry)
        if text.startswith(Supplied.PREFIX):
            return Supplied.named(text)
        if find(text, self.choices) or re.fullmatch(r"(?!pi$)[a-zA-Z]{2,}", text.strip()):
            return super().read(entry)
        parse(text, entry.refuse)
        return " ".join(text.split())

    def describe(self) -> str:
        return f"a formula in x, {super().describe()}"

    def write(self, value: Any) -> str:
        return Text().write(str(value)) if isinstance(value, str) else super().write(value)

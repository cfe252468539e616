"""Arithmetic that a user wrote, evaluated by walking its syntax tree. Nothing in it can run as code."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

from wavesmith.tools.base.errors import WavesmithError, suggest

_LONGEST = 500
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"min": min, "max": max, "abs": abs}
_FUNCTIONS |= {name: getattr(math, name) for name in ("ceil", "floor", "sqrt", "log", "log2", "log10")}


class Undefined(WavesmithError):
    """The formula is sound, but has no value here: a name is missing, or it divides by zero."""


def names(formula: str) -> set[str]:
    """The variables that it uses. Raises if it is no formula."""
    return {node.id for node in ast.walk(_parse(formula)) if isinstance(node, ast.Name)} - set(_FUNCTIONS)


def evaluate(formula: str, values: Mapping[str, float]) -> float:
    """A comparison gives 1 or 0."""

    def value(node: ast.AST) -> float:
        match node:
            case ast.Constant(int() | float() as number):
                return float(number)
            case ast.Name(name) if name in values:
                return float(values[name])
            case ast.Name(name):
                raise Undefined(f"The formula {formula!r} needs {name}.{suggest(name, values)}")
            case ast.BinOp(left, sign, right):
                return float(_OPERATORS[type(sign)](value(left), value(right)))
            case ast.UnaryOp(sign, operand):
                return float(_OPERATORS[type(sign)](value(operand)))
            case ast.BoolOp(sign, operands):
                return float((all if isinstance(sign, ast.And) else any)(map(value, operands)))
            case ast.Compare(left, signs, others):
                sides = [value(side) for side in (left, *others)]
                return float(all(_OPERATORS[type(sign)](*sides[at : at + 2]) for at, sign in enumerate(signs)))
            case ast.Call(ast.Name(name), arguments):
                return float(_FUNCTIONS[name](*map(value, arguments)))
        raise AssertionError(node)

    try:
        result = value(_parse(formula))
    except (ArithmeticError, ValueError, TypeError, RecursionError) as error:
        raise Undefined(f"The formula {formula!r} has no value: {error}.") from None
    if not math.isfinite(result):
        raise Undefined(f"The formula {formula!r} has no finite value.")
    return result


def _parse(formula: str) -> ast.AST:
    try:
        tree = ast.parse(formula.strip(), mode="eval").body if len(formula) <= _LONGEST else None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        tree = None
    if tree is None or not all(map(_is_allowed, ast.walk(tree))):
        raise WavesmithError(
            f"{formula[:120]!r} is not a formula. Use up to {_LONGEST} characters of numbers, names, "
            f"+ - * / // % **, comparisons, and, or, not, and the functions {', '.join(_FUNCTIONS)}."
        )
    return tree


def _is_allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name) and node.func.id in _FUNCTIONS
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int | float)
    structure = ast.BinOp | ast.UnaryOp | ast.BoolOp | ast.Compare | ast.Name | ast.Load | ast.And | ast.Or
    return isinstance(node, structure) or type(node) in _OPERATORS

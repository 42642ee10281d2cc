"""Convert user input (text, numbers, SymPy expressions) to expressions."""

import numbers
import re
from fractions import Fraction
from itertools import islice
from math import prod
from typing import Any
from weakref import WeakKeyDictionary

from homotopy_ml.algebra.expression import LOG, Expr, Graph, find_denominators, is_negative_power, traverse_postorder
from homotopy_ml.algebra.parser import NAME_PATTERN, parse_equation, parse_expression
from homotopy_ml.errors import InputError

# For each graph, the SymPy Dummy that each name stands for. Two Dummy symbols differ even if their names are equal.
_DUMMIES_BY_GRAPH: WeakKeyDictionary[Graph, dict[str, Any]] = WeakKeyDictionary()


def to_expression(entry: Any, graph: Graph, allow_logarithms: bool = False) -> Expr:
    """Convert text, a number or a SymPy expression to an expression of `graph`.

    A float means the decimal that it prints as, so 0.1 is 1/10.
    """
    if isinstance(entry, str):
        return parse_expression(entry, graph, allow_logarithms)
    if hasattr(entry, "free_symbols"):
        try:
            expression = _from_sympy(entry, graph, {})
        except RecursionError:
            raise InputError("the SymPy expression is nested too deeply") from None
        if not allow_logarithms and any(node.op == LOG for node in traverse_postorder([expression])):
            raise InputError(f"{entry!s:.60} is not rational: use + - * / and integer powers")
        return expression
    if isinstance(entry, bool) or not isinstance(entry, numbers.Number):
        raise InputError(f"expected an expression or a number, not {entry!r:.40}")
    if isinstance(entry, numbers.Rational):
        return graph.make_number(Fraction(int(entry.numerator), int(entry.denominator)))
    if isinstance(entry, complex):
        return to_expression(entry.real, graph) + to_expression(entry.imag, graph) * graph.make_complex(1j)
    if not any(character.isdigit() for character in str(entry)):
        raise InputError(f"{entry} is not a finite number")
    return parse_expression(str(entry), graph)


def to_equation(entry: Any, graph: Graph) -> Expr:
    """Convert `entry` like `to_expression`, but also accept an equation, and return left side - right side.

    The equation is undefined at the zeros of every written denominator. For each denominator g that cancels, as in 0/g
    or 1/g - 1/g, the result has the additional term g/g - 1, which is preserved in copies and in the printed form.
    """
    previous_node_count = len(graph.nodes)
    if hasattr(entry, "lhs") and getattr(entry, "is_Equality", False):
        equation = to_expression(entry.lhs, graph) - to_expression(entry.rhs, graph)
    elif isinstance(entry, str):
        equation = parse_equation(entry, graph)
    else:
        equation = to_expression(entry, graph)
    # A negative power that is not new was already written in an earlier equation, which preserves it.
    new_nodes = islice(reversed(graph.nodes.values()), len(graph.nodes) - previous_node_count)
    written_denominators = dict.fromkeys(node.operands[0] for node in new_nodes if is_negative_power(node))
    remaining_denominators = set(find_denominators([equation])) if written_denominators else set()
    for denominator in written_denominators:
        if denominator not in remaining_denominators:
            equation += denominator / denominator - graph.one
    return equation


def _from_sympy(term: Any, graph: Graph, cache: dict[Any, Expr]) -> Expr:
    import sympy

    if term in cache:
        return cache[term]
    if isinstance(term, sympy.Dummy):
        dummies = _DUMMIES_BY_GRAPH.setdefault(graph, {})
        if dummies.setdefault(term.name, term) != term:
            raise InputError(f"two different Dummy symbols are named {term.name!r}: give each its own name")
    if isinstance(term, sympy.Poly) and term.domain.is_FiniteField:
        raise InputError(f"the modulus {term.get_modulus()} is not supported: coefficients are complex numbers")
    if isinstance(term, sympy.Symbol | sympy.Indexed):
        expression = graph.make_symbol(_escape_name(str(term).replace(" ", "")))
    elif isinstance(term, sympy.Rational):
        expression = graph.make_number(Fraction(term.p, term.q))
    elif isinstance(term, sympy.Float):
        expression = parse_expression(str(term), graph)
    elif term is sympy.I:
        expression = graph.make_complex(1j)
    elif isinstance(term, sympy.Add):
        expression = graph.make_sum(_from_sympy(operand, graph, cache) for operand in term.args)
    elif isinstance(term, sympy.Mul):
        expression = prod((_from_sympy(operand, graph, cache) for operand in term.args), start=graph.one)
    elif isinstance(term, sympy.Pow) and term.exp.is_Integer:
        expression = _from_sympy(term.base, graph, cache) ** int(term.exp)
    elif isinstance(term, sympy.log):
        expression = _from_sympy(term.args[0], graph, cache).log()
    elif isinstance(term, sympy.Poly):
        expression = _from_sympy(term.as_expr(), graph, cache)
    else:
        raise InputError(f"{term!s:.60} is not rational: use + - * / and integer powers")
    cache[term] = expression
    return expression


def _escape_name(name: str) -> str:
    """Return a name that the parser reads as a symbol, so that the model can be written to a file."""
    if re.fullmatch(NAME_PATTERN, name) and name != "I":
        return name
    return "_" + re.sub("[^A-Za-z0-9]", lambda match: f"_{ord(match[0]):x}_", name)

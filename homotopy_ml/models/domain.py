"""Parsing of a model's `domain`: inequalities such as "0 <= w <= 1"."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from homotopy_ml.algebra.expression import Expr, Graph, find_symbols
from homotopy_ml.algebra.modular import PRIME, RandomPoint
from homotopy_ml.algebra.parser import parse_expression
from homotopy_ml.errors import InputError, format_suggestion

_RELATION_PATTERN = re.compile("(<=|>=|==|[<>=≤≥⩽⩾])")
# An equality belongs to both sets.
_AT_MOST_RELATIONS = frozenset(["<", "<=", "≤", "⩽", "=", "=="])
_AT_LEAST_RELATIONS = frozenset([">", ">=", "≥", "⩾", "=", "=="])
_MAX_SUGGESTED_NAMES = 40


class Domain(NamedTuple):
    """The constraints g >= 0 for g in `nonnegative`, and h = 0 for h in `zero`.

    A domain is closed, so strict inequalities are treated as weak ones.
    """

    nonnegative: list[Expr]
    zero: list[Expr]


def parse_domain(entries: Sequence[str], parameter_names: Sequence[str], graph: Graph) -> Domain:
    """Parse the inequalities in `entries`. Drop duplicate and trivial ones, and merge g >= 0 and -g >= 0 to g = 0."""
    slacks: list[Expr] = []
    for number, entry in enumerate(entries, 1):
        try:
            slacks += _parse_inequalities(entry, parameter_names, graph)
        except InputError as error:
            raise InputError(f"domain, entry {number}: {error}") from None
    # The residue at a random point identifies an expression, and PRIME - residue identifies its negative.
    residues = RandomPoint().evaluate_expressions(slacks)
    slack_by_residue = {int(residue): slack for residue, slack in zip(residues, slacks) if residue != 0}
    domain = Domain(nonnegative=[], zero=[])
    while slack_by_residue:
        residue = next(iter(slack_by_residue))
        slack = slack_by_residue.pop(residue)
        negated_slack = slack_by_residue.pop(PRIME - residue, None)
        if negated_slack is None:
            domain.nonnegative.append(slack)
        else:
            domain.zero.append(slack)
    return domain


def _parse_inequalities(entry: str, parameter_names: Sequence[str], graph: Graph) -> list[Expr]:
    """Return the expressions that are nonnegative exactly where the chain of inequalities in `entry` holds."""
    tokens = _RELATION_PATTERN.split(entry)  # operands alternate with relations
    if len(tokens) == 1:
        raise InputError(f'expected an inequality such as "0 <= w <= 1", not {entry!r:.40}')
    operands = []
    for index in range(0, len(tokens), 2):
        # The padding makes the column numbers in parse errors refer to the whole entry.
        padding = " " * len("".join(tokens[:index]))
        operands.append(parse_expression(padding + tokens[index], graph))
    for symbol in find_symbols(operands):
        if symbol.value not in parameter_names:
            hint = format_suggestion(symbol.value, parameter_names[:_MAX_SUGGESTED_NAMES])
            raise InputError(f"{symbol.value} is not a parameter of the model. {hint}")
    try:
        RandomPoint().evaluate_expressions(operands)
    except ZeroDivisionError:
        raise InputError("it divides by an expression that is always zero") from None
    slacks = []
    for left, relation, right in zip(operands, tokens[1::2], operands[1:]):
        at_most_slack = right - left
        at_least_slack = left - right
        if relation in _AT_MOST_RELATIONS:
            slacks.append(at_most_slack)
        if relation in _AT_LEAST_RELATIONS:
            slacks.append(at_least_slack)
    return slacks

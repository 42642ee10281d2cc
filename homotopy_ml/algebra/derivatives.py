"""Automatic differentiation on the graph: reverse mode for a gradient, sparse forward mode for a Jacobian."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from homotopy_ml.algebra.expression import (
    ADD,
    MUL,
    POW,
    SUB,
    Expr,
    find_dependents,
    substitute_expressions,
    traverse_postorder,
)

# The nonzero entries of a matrix row, by column index.
SparseRow = dict[int, Expr]
# Pairs of an operand and the partial derivative with respect to it.
_Partials = list[tuple[Expr, Expr]]


class FunctionSpan(NamedTuple):
    """A linear span of `functions`.

    `build_combination(weights)` returns their linear combination, in a form whose gradient is cheap to evaluate.
    """

    functions: Sequence[Expr]
    build_combination: Callable[[Sequence[Expr]], Expr]

    @staticmethod
    def from_functions(functions: Sequence[Expr]) -> "FunctionSpan":
        """Return the span whose combinations are plain weighted sums."""

        def build_weighted_sum(weights: Sequence[Expr]) -> Expr:
            return functions[0].graph.make_sum(weight * function for weight, function in zip(weights, functions))

        return FunctionSpan(functions, build_weighted_sum)


def _build_partials(node: Expr) -> _Partials:
    graph = node.graph
    if node in graph.custom_derivative_rules:
        return list(graph.custom_derivative_rules[node]().items())
    left = node.operands[0]
    right = node.operands[-1]
    if node.op == MUL:
        return [(left, right), (right, left)]
    if node.op == ADD:
        return [(left, graph.one), (right, graph.one)]
    if node.op == SUB:
        return [(left, graph.one), (right, -graph.one)]
    if node.op == POW:
        return [(left, (left ** (node.value - 1)).scale_by(node.value))]
    return [(left, left**-1)]  # a logarithm


def _linearize_graph(roots: Sequence[Expr], variables: Sequence[Expr]) -> list[tuple[Expr, _Partials]]:
    """Return the nodes that the chain rule visits, operands first, each with its partial derivatives.

    Operands that do not depend on `variables` are omitted.
    """
    dependents = find_dependents(traverse_postorder(roots), variables)
    partials: dict[Expr, _Partials] = {}
    stack = [root for root in roots if root in dependents]
    while stack:
        node = stack.pop()
        if node not in partials and node.operands:
            partials[node] = [(operand, partial) for operand, partial in _build_partials(node) if operand in dependents]
            stack += [operand for operand, _ in partials[node]]
    return sorted(partials.items(), key=lambda item: item[0].index)


def build_gradient(function: Expr, variables: Sequence[Expr]) -> list[Expr]:
    """Return the derivative of `function` with respect to each of `variables`, by reverse accumulation."""
    zero = function.graph.zero
    adjoints = {function: function.graph.one}
    for node, partials in reversed(_linearize_graph([function], variables)):
        for operand, partial in partials:
            adjoints[operand] = adjoints.get(operand, zero) + adjoints[node] * partial
    return [adjoints.get(variable, zero) for variable in variables]


def build_jacobian(functions: Sequence[Expr], variables: Sequence[Expr]) -> list[SparseRow]:
    """Return one sparse row per function, with one column per variable, by forward accumulation."""
    # A row is stored as (factor, entries), so that a unary node costs one product instead of one per entry.
    factored_rows = {x: (x.graph.one, {column: x.graph.one}) for column, x in enumerate(variables)}
    for node, partials in _linearize_graph(functions, variables):
        if len(partials) == 1:
            operand, partial = partials[0]
            factor, entries = factored_rows[operand]
            factored_rows[node] = (partial * factor, entries)
            continue
        row_sum: SparseRow = {}
        for operand, partial in partials:
            operand_row = _scale_row(*factored_rows[operand])
            for column, entry in _scale_row(partial, operand_row).items():
                row_sum[column] = row_sum[column] + entry if column in row_sum else entry
        factored_rows[node] = (node.graph.one, row_sum)
    rows = [_scale_row(*factored_rows[function]) if function in factored_rows else {} for function in functions]
    return [_drop_zero_entries(row) for row in rows]


def _scale_row(factor: Expr, row: SparseRow) -> SparseRow:
    if factor is factor.graph.one:
        return row
    return {column: factor * entry for column, entry in row.items()}


def _drop_zero_entries(row: SparseRow) -> SparseRow:
    return {column: entry for column, entry in row.items() if entry is not entry.graph.zero}


def substitute_rows(rows: Sequence[SparseRow], replacements: Mapping[Expr, Expr]) -> list[SparseRow]:
    """Apply `replacements` to all entries of `rows` in one traversal."""
    entries = iter(substitute_expressions([entry for row in rows for entry in row.values()], replacements))
    return [{column: next(entries) for column in row} for row in rows]

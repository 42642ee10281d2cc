"""Estimate how degrees multiply along a chain of equations: y = x^5 and z = y^5 make z the 25th power of x."""

from collections.abc import Sequence

from homotopy_ml.algebra.expression import ADD, LOG, MUL, POW, SUB, SYMBOL, Expr, is_negative_power, traverse_postorder

# The degree of a polynomial in each variable that occurs in it.
PartialDegrees = dict[Expr, int]

# A polynomial with partial degrees of at most 2 counts as part of a chain only if it has at most this many variables.
_MAX_QUADRATIC_VARIABLE_COUNT = 3


def estimate_chain_degree(expressions: Sequence[Expr], variables: Sequence[Expr]) -> float:
    """Return the highest power of one variable that a polynomial in `expressions` can reach through the others.

    Where a polynomial of degree a in x and b in y vanishes, y can be of the order of x^(a/b). This rule is applied
    until the orders stop changing, at most once per variable.
    """
    relations = [degrees for degrees in _list_polynomial_sums(expressions, variables) if _can_relate_orders(degrees)]
    orders = dict.fromkeys(variables, 1.0)
    highest_order = 1.0
    for _ in variables:
        previous_orders = dict(orders)
        for degrees in relations:
            order = max(previous_orders[x] * degree for x, degree in degrees.items())
            highest_order = max(highest_order, order)
            for x, degree in degrees.items():
                orders[x] = max(orders[x], order / degree)
        if orders == previous_orders:
            break
    return highest_order


def _can_relate_orders(degrees: PartialDegrees) -> bool:
    """Return whether a polynomial with these partial `degrees` can relate the orders of its variables.

    Long sums of products, such as the entries of a symmetric matrix of low rank, square a variable without a chain.
    """
    if len(degrees) <= 1:
        return False
    return len(degrees) <= _MAX_QUADRATIC_VARIABLE_COUNT or max(degrees.values()) > 2


def _list_polynomial_sums(expressions: Sequence[Expr], variables: Sequence[Expr]) -> list[PartialDegrees]:
    """Return the partial degrees of each sum that is a polynomial in `variables` and is not a term of a longer sum."""
    degrees: dict[Expr, PartialDegrees] = {x: {x: 1} for x in variables}
    nodes_outside_sums = list(expressions)
    for node in traverse_postorder(expressions, variables):
        is_polynomial = node.op not in (LOG, SYMBOL) and not is_negative_power(node)
        if is_polynomial and all(operand in degrees for operand in node.operands):
            degrees[node] = _combine_degrees(node, [degrees[operand] for operand in node.operands])
        if node.op not in (ADD, SUB):
            nodes_outside_sums += node.operands
    return [degrees[node] for node in dict.fromkeys(nodes_outside_sums) if node.op in (ADD, SUB) and node in degrees]


def _combine_degrees(node: Expr, operand_degrees: Sequence[PartialDegrees]) -> PartialDegrees:
    if node.op == POW:
        return {x: degree * node.value for x, degree in operand_degrees[0].items()}
    node_degrees: PartialDegrees = {}
    for degrees in operand_degrees:
        for x, degree in degrees.items():
            previous_degree = node_degrees.get(x, 0)
            node_degrees[x] = previous_degree + degree if node.op == MUL else max(previous_degree, degree)
    return node_degrees

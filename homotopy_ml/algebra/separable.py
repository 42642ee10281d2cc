"""Split a problem whose objective is a sum of functions of disjoint blocks of unknowns.

Its set of critical points is the Cartesian product of those of the summands.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from homotopy_ml.algebra.expression import ADD, SUB, Expr, find_dependents, substitute_expressions, traverse_postorder
from homotopy_ml.algebra.problem import Problem

# The unknowns of other blocks are fixed at random fractions of this many bits, which only scale the coordinates.
_FIXED_VALUE_BITS = 24


def split_into_blocks(problem: Problem) -> list[Problem]:
    """Return one problem per block of unknowns, the smallest first, or `[problem]` if there is only one block.

    `problem` must have no constraints.
    """
    terms = list(_iterate_terms(problem.objective))
    blocks = _find_blocks(terms, problem.unknowns)
    if len(blocks) == 1:
        return [problem]
    rng = random.Random(0)
    denominator = 2**_FIXED_VALUE_BITS
    fixed_values = {}
    for x in problem.unknowns:
        numerator = rng.randrange(denominator // 2, 2 * denominator)
        fixed_values[x] = problem.graph.make_number(Fraction(numerator, denominator))
    return [_restrict_to_block(problem, block, terms, fixed_values) for block in sorted(blocks, key=len)]


def has_separate_coordinates(problem: Problem, blocks: Sequence[Problem]) -> bool:
    """Return whether no coordinate depends on two blocks, so that tuples of their points are regular and distinct."""
    functions = [*(problem.separating_functions or problem.coordinates), *problem.chart]
    nodes = traverse_postorder(functions)
    dependents_by_block = [find_dependents(nodes, block.unknowns) for block in blocks]
    for function in functions:
        block_count = sum(function in dependents for dependents in dependents_by_block)
        if block_count > 1:
            return False
    return True


def _iterate_terms(expression: Expr) -> Iterator[Expr]:
    """Yield the summands of `expression` from left to right, with rational coefficients distributed over sums."""
    stack = [expression]
    while stack:
        term = stack.pop()
        coefficient, cofactor = term.split_coefficient()
        if cofactor.op in (ADD, SUB):
            left, right = cofactor.operands
            stack.append(right.scale_by(coefficient if cofactor.op == ADD else -coefficient))
            stack.append(left.scale_by(coefficient))
        else:
            yield term


def _find_blocks(terms: Sequence[Expr], unknowns: Sequence[Expr]) -> list[list[Expr]]:
    """Return the connected components of the graph that joins two unknowns if they occur in the same term."""
    # For each node, a bit mask of the unknowns that it depends on.
    masks = {x: 1 << index for index, x in enumerate(unknowns)}
    for node in traverse_postorder(terms, unknowns):
        masks[node] = 0
        for operand in node.operands:
            masks[node] |= masks[operand]
    block_masks: list[int] = []
    for mask in dict.fromkeys(masks[node] for node in [*unknowns, *terms] if masks[node]):
        overlapping_union = sum(block_mask for block_mask in block_masks if block_mask & mask)
        block_masks = [block_mask for block_mask in block_masks if not block_mask & mask]
        block_masks.append(mask | overlapping_union)
    blocks = []
    for block_mask in block_masks:
        blocks.append([x for x in unknowns if masks[x] & block_mask])
    return blocks


def _restrict_to_block(
    problem: Problem, block: Sequence[Expr], terms: Sequence[Expr], fixed_values: dict[Expr, Expr]
) -> Problem:
    """Return the problem of the `terms` that depend on `block`, with `fixed_values` for the other unknowns."""
    replacements = {x: value for x, value in fixed_values.items() if x not in block}

    def select_dependents(functions: Sequence[Expr]) -> list[Expr]:
        dependents = find_dependents(traverse_postorder(functions), block)
        return [function for function in functions if function in dependents]

    def restrict_functions(functions: Sequence[Expr]) -> list[Expr]:
        restrictions = substitute_expressions(select_dependents(functions), replacements)
        return list(dict.fromkeys(function.split_coefficient()[1] for function in restrictions))

    objective = problem.graph.make_sum(select_dependents(terms))
    coordinates = restrict_functions(problem.separating_functions or problem.coordinates)
    subproblem = Problem(block, problem.data, objective, coordinates, restrict_functions(problem.chart), {})
    return replace(subproblem, upper_bound=problem.upper_bound, degree_override=min(problem.degree, subproblem.degree))

"""Back substitution through a long triangular subsystem, such as x_(k+1) = x_k^2.

Each equation of such a chain multiplies the errors, so paths cannot be tracked through it. The other equations are
solved first, and the unknowns of the chain are then evaluated in Arb.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import log10
from typing import NamedTuple

import numpy as np
from flint import acb, arb

from homotopy_ml.algebra.derivatives import build_gradient
from homotopy_ml.algebra.expression import RATIONAL, Expr, evaluate_in_ring, substitute_expressions
from homotopy_ml.arithmetic.ball_precision import ArbLevel
from homotopy_ml.arithmetic.precision import to_exact_complex
from homotopy_ml.array_types import ComplexArray
from homotopy_ml.runtime.context import Context, TimeLimitExceeded
from homotopy_ml.solver.equalities import find_unproved_equality
from homotopy_ml.solver.isolated import IsolatedRoots, find_isolated_roots
from homotopy_ml.solver.multiplicity import DualSpace
from homotopy_ml.solver.preprocess import TargetSystem
from homotopy_ml.solver.root_count import ExactRootCount
from homotopy_ml.solver.rounding import round_boxes
from homotopy_ml.solver.verification import verify_roots
from homotopy_ml.tracking.endgame.options import EndgameOptions

# The tracker can handle a chain whose product of degrees, which amplifies the errors, has fewer digits than this.
_MIN_AMPLIFICATION_DIGITS = 9
# The roots of the other equations are refined to this many digits.
_REFINEMENT_DIGITS = 200
# Back substitution fails if a nonzero coordinate has a larger relative error.
_MAX_RELATIVE_RADIUS = 1e-30


class _ChainLink(NamedTuple):
    """An equation, and the unknown that it is solved for."""

    equation_index: int
    unknown_index: int


def solve_by_back_substitution(
    target: TargetSystem, method: str, options: EndgameOptions, context: Context
) -> IsolatedRoots | None:
    """Return all solutions of `target`, or None if it has no long chain or the chain does not determine every root."""
    if target.poles or len(target.equations) != len(target.unknowns):
        return None
    chain = _find_linear_chain(target)
    if sum(log10(target.polynomials[link.equation_index].degree) for link in chain) < _MIN_AMPLIFICATION_DIGITS:
        return None
    subsystem = _remove_chain(target, chain)
    roots = verify_roots(find_isolated_roots(subsystem, method, options, context), options, context)
    if roots.interruption:
        return replace(IsolatedRoots.create_empty(target), completeness=None, interruption=roots.interruption)
    if not len(roots.points) or not roots.is_entire_solution_set or np.isnan(roots.values).any():
        return None
    values = _extend_roots(target, chain, subsystem, roots)
    if values is None:
        return None
    # With complex coefficients, a real root of the subsystem can have a non-real extension.
    is_real = roots.is_real & (np.nan_to_num(values).imag == 0).all(axis=1)
    algebra_budget = context.create_budget(options.required_count_cost_limit)
    exact_count = ExactRootCount(target, options, context)
    roots = replace(roots, values=values, is_real=is_real, problem=None, exact_count=None)
    try:
        mismatch = find_unproved_equality(exact_count, values, roots.multiplicities, is_real, algebra_budget)
    except TimeLimitExceeded as error:
        return roots.mark_interrupted(str(error))
    return None if mismatch else roots


def _find_linear_chain(target: TargetSystem) -> list[_ChainLink]:
    """Return links in the order of substitution. Each unknown is linear in its link, and occurs only in later links."""
    degrees = np.array([polynomial.exponents.max(axis=0) for polynomial in target.polynomials])
    chain: list[_ChainLink] = []
    while len(chain) < len(target.unknowns) - 1:
        candidates = np.flatnonzero(degrees.sum(axis=0) == 1)
        if not len(candidates):
            break
        unknown_index = int(candidates[0])
        equation_index = int(degrees[:, unknown_index].argmax())
        chain.insert(0, _ChainLink(equation_index, unknown_index))
        degrees[equation_index] = 0
    return chain


def _remove_chain(target: TargetSystem, chain: Sequence[_ChainLink]) -> TargetSystem:
    """Return the square subsystem of the equations and unknowns outside `chain`."""
    equation_indices = {link.equation_index for link in chain}
    unknown_indices = {link.unknown_index for link in chain}
    unknowns = [unknown for index, unknown in enumerate(target.unknowns) if index not in unknown_indices]
    equations = [equation for index, equation in enumerate(target.equations) if index not in equation_indices]
    # An unknown of the chain may occur in these equations in terms that cancel.
    equations = substitute_expressions(
        equations, {target.unknowns[index]: unknowns[0].graph.zero for index in unknown_indices}
    )
    return TargetSystem(unknowns, equations, (), len(unknowns), np.zeros(len(unknowns), int))


def _extend_roots(
    target: TargetSystem, chain: Sequence[_ChainLink], subsystem: TargetSystem, roots: IsolatedRoots
) -> ComplexArray | None:
    """Return the `roots` of `subsystem` extended to all unknowns of `target`, or None if one is not accurate enough."""
    dual_space = DualSpace(subsystem.polynomials, 10.0**-_REFINEMENT_DIGITS)
    level = ArbLevel(4 * _REFINEMENT_DIGITS)
    # An equation f that is linear in x gives x = -f(0) / f'.
    formulas = {}
    for link in chain:
        x = target.unknowns[link.unknown_index]
        f = target.equations[link.equation_index]
        formulas[x] = [substitute_expressions([-f], {x: x.graph.zero})[0], build_gradient(f, [x])[0]]

    rows = []
    for point, multiplicity in zip(roots.points, roots.multiplicities.tolist()):
        magnitudes = np.abs(point[:, 0])
        errors = 1e-11 * (magnitudes + 1e-4 * magnitudes.max()) + 1e-30
        root = dual_space.refine_root(point, errors, multiplicity)
        if root is None:
            return None
        with level.use_precision():
            # The zero coordinates of `point` have been verified exactly.
            radii = np.where(point[:, 0] == 0, 0, dual_space.compute_error_bounds(root.point))
            centres = level.from_expansions(np.where(point[:, :1] == 0, 0, root.point))
            boxes = dict(zip(subsystem.unknowns, centres + [acb(arb(0, radius), arb(0, radius)) for radius in radii]))
            for x, formula in formulas.items():
                boxes[x] = acb(0)  # x may still occur in terms of the derivative that cancel
                numerator, denominator = _evaluate_in_arb(formula, boxes, level)
                boxes[x] = numerator / denominator
            row = [boxes[x] for x in target.unknowns]
            if not all(map(_is_accurate, row)):
                return None
            rows.append(round_boxes(np.array(row), level))
    return np.array(rows, complex)


def _is_accurate(box: acb) -> bool:
    return box.is_finite() and (box.contains(0) or box.rad() < _MAX_RELATIVE_RADIUS * abs(box.mid()))


def _evaluate_in_arb(expressions: Sequence[Expr], symbol_values: dict[Expr, acb], level: ArbLevel) -> list[acb]:
    def convert_constant(node: Expr) -> acb:
        return level.from_exact([(node.value, 0)] if node.op == RATIONAL else to_exact_complex(np.array([node.value])))[
            0
        ]

    return evaluate_in_ring(expressions, convert_constant, symbol_values)

"""Compute the Horn matrix of a problem with one critical point, by exact algebra modulo a prime.

Along a line of data with parameter s, coordinate j of the estimate is a product of powers of linear forms, so its
logarithmic derivative is the sum over i of H_ij / (s - s_i). Newton lifting gives the power series of the critical
point, Padé approximation recovers the poles s_i from it, and the residues are the entries of H.
"""

from collections.abc import Mapping, Sequence

from flint import nmod, nmod_mat, nmod_poly

from homotopy_ml.algebra.expression import Expr, evaluate_in_ring
from homotopy_ml.algebra.modular import PRIME, RandomPoint
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.algebra.rings import TruncatedSeries

# Padé approximation is tried at each power of 2 in this range of series orders. A matrix of r rows needs about 2r.
_MIN_SERIES_ORDER = 8
_MAX_SERIES_ORDER = 4_096


def compute_horn_matrix(problem: Problem, critical_pair: Mapping[Expr, nmod]) -> list[list[int]] | None:
    """Return the Horn matrix, or None if the estimate does not have the form of a Horn uniformization.

    `critical_pair` assigns residues that solve `problem.equations` to the unknowns and the data.
    """
    point = RandomPoint(7)
    n = len(problem.unknowns)
    inverse_hessian = point.evaluate_matrix(problem.hessian, n, critical_pair).inv()
    path = {x: nmod_poly([value], PRIME) for x, value in critical_pair.items()}
    path |= {u: nmod_poly([critical_pair[u], point.draw_residue()], PRIME) for u in problem.data}

    def evaluate_on_path(functions: Sequence[Expr], length: int) -> list[TruncatedSeries]:
        assignments = {symbol: TruncatedSeries(terms, length) for symbol, terms in path.items()}
        return evaluate_in_ring(
            functions,
            lambda leaf: TruncatedSeries(nmod_poly(point.evaluate_expressions([leaf]), PRIME), length),
            assignments,
        )

    for order in range(1, _MAX_SERIES_ORDER):
        residuals = [series.terms[order] for series in evaluate_on_path(problem.equations, order + 1)]
        correction = inverse_hessian * nmod_mat(n, 1, residuals, PRIME)
        for i, x in enumerate(problem.unknowns):
            path[x] = path[x] - nmod_poly([correction[i, 0]], PRIME).left_shift(order)
        is_power_of_two = order.bit_count() == 1
        if order >= _MIN_SERIES_ORDER and is_power_of_two:
            estimate = evaluate_on_path(problem.coordinates, order + 1)
            log_derivatives = [p.terms.derivative().mul_low((p**-1).terms, order) for p in estimate]
            random_combination = sum(series * point.draw_residue() for series in log_derivatives)
            denominator = _find_pade_denominator(random_combination, order)
            if denominator is not None:
                return _compute_residue_matrix(log_derivatives, denominator)
    return None


def _find_pade_denominator(series: nmod_poly, length: int) -> nmod_poly | None:
    """Return the denominator of the Padé approximant to `length` terms of `series`.

    The method is the extended Euclidean algorithm. Return None unless the degree is so low that surplus terms
    confirm the result.
    """
    previous_remainder = nmod_poly([1], PRIME).left_shift(length)
    remainder = series
    previous_cofactor = nmod_poly([], PRIME)
    cofactor = nmod_poly([1], PRIME)
    while remainder.degree() >= length // 2:
        quotient, next_remainder = divmod(previous_remainder, remainder)
        previous_remainder, remainder = remainder, next_remainder
        previous_cofactor, cofactor = cofactor, previous_cofactor - quotient * cofactor
    return cofactor if cofactor.degree() < length // 2 - 1 else None


def _compute_residue_matrix(log_derivatives: Sequence[nmod_poly], denominator: nmod_poly) -> list[list[int]] | None:
    """Return the residue of each series (columns) at each root of `denominator` (rows), as signed integers.

    Return None if `denominator` does not split into distinct linear factors.
    """
    poles = [root for root, _ in denominator.roots()]
    if len(poles) < denominator.degree():
        return None
    numerators = [series.mul_low(denominator, denominator.degree()) for series in log_derivatives]
    derivative = denominator.derivative()
    rows = [[_to_signed_integer(numerator(pole) / derivative(pole)) for numerator in numerators] for pole in poles]
    return sorted(rows, key=_compute_row_sort_key)


def _to_signed_integer(residue: nmod) -> int:
    value = int(residue)
    return value if 2 * value < PRIME else value - PRIME


def _compute_row_sort_key(row: list[int]) -> tuple[bool, int, list[int]]:
    """Order rows with a positive sum first, the densest leading, and rows with a negative sum last."""
    row_sum = sum(row)
    nonzero_count = sum(entry != 0 for entry in row) if row_sum > 0 else 0
    return row_sum < 0, -nonzero_count, [-entry for entry in row]

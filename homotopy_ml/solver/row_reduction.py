"""Exact row reduction of equations whose leading forms are linearly dependent, or nearly so.

Such a dependence sends paths to infinity or to roots of large norm. Row reduction keeps the ideal, and turns the
cancellation into a lower degree or into coefficients of different sizes, which scaling handles.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
from flint import fmpz_mat

from homotopy_ml.algebra.polynomial import Polynomial, has_real_coefficients
from homotopy_ml.array_types import IntegerArray
from homotopy_ml.solver.preprocess import TargetSystem

# Singular values below this fraction of the largest cost the tracker half of the digits of a double.
_RANK_TOLERANCE = 1e-8


def reduce_dependent_equations(target: TargetSystem) -> TargetSystem | None:
    """Return an equivalent target, or None if no equations of equal degree have dependent leading forms."""
    if not has_real_coefficients(target.equations):
        return None
    equations = []
    for degree in sorted({p.degree for p in target.polynomials}):
        indices = [index for index, p in enumerate(target.polynomials) if p.degree == degree]
        monomials, rows = _build_coefficient_matrix([target.polynomials[index] for index in indices])
        leading_count = np.count_nonzero(monomials.sum(axis=1) == degree)
        leading_forms = [[value / max(map(abs, row[:leading_count])) for value in row[:leading_count]] for row in rows]
        if np.linalg.matrix_rank(leading_forms, rtol=_RANK_TOLERANCE) == len(rows):
            equations += [target.equations[index] for index in indices]
        else:
            equations += [p.to_expression(target.unknowns) for p in _reduce_rows(monomials, rows)]
    if set(equations) == set(target.equations):
        return None
    return replace(target, equations=equations)


def _build_coefficient_matrix(polynomials: Sequence[Polynomial]) -> tuple[IntegerArray, list[list[int]]]:
    """Return the monomials by descending degree, and a row of integer coefficients for each polynomial."""
    terms = [
        dict(zip(map(tuple, p.exponents.tolist()), (real for real, _ in p.integer_coefficients))) for p in polynomials
    ]
    monomials = sorted({monomial for row in terms for monomial in row}, key=lambda m: (sum(m), m), reverse=True)
    return np.array(monomials), [[row.get(monomial, 0) for monomial in monomials] for row in terms]


def _reduce_rows(monomials: IntegerArray, rows: list[list[int]]) -> list[Polynomial]:
    """Return the polynomials of the nonzero rows of the reduced row echelon form."""
    echelon, denominator, rank = fmpz_mat(rows).rref()
    polynomials = []
    for row in echelon.tolist()[:rank]:
        columns = [index for index, value in enumerate(row) if value]
        coefficients = [(Fraction(int(row[index]), int(denominator)), 0) for index in columns]
        polynomials.append(Polynomial(monomials[columns], coefficients))
    return polynomials

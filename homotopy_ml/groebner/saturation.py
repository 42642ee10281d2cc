"""Conditions of the form g != 0 as equations, by the Rabinowitsch trick."""

from collections.abc import Sequence

import numpy as np

from homotopy_ml.algebra.polynomial import Polynomial


def add_inverse_variables(polynomials: Sequence[Polynomial], nonzero: Sequence[Polynomial]) -> list[Polynomial]:
    """Return `polynomials` and z g - 1 for each g in `nonzero`. Each z is a new variable, after the given ones."""
    padding = ((0, 0), (0, len(nonzero)))
    result = [Polynomial(np.pad(polynomial.exponents, padding), polynomial.coefficients) for polynomial in polynomials]
    for index, polynomial in enumerate(nonzero):
        exponents = np.pad(polynomial.exponents, padding)
        exponents[:, polynomial.exponents.shape[1] + index] = 1
        with_constant_term = np.pad(exponents, ((0, 1), (0, 0)))
        result.append(Polynomial(with_constant_term, [*polynomial.coefficients, (-1, 0)]))
    return result

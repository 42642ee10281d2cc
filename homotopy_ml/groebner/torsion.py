"""The isolated roots of an ideal that also has positive-dimensional components.

The torsion of the quotient ring consists of the elements whose multiples span a finite-dimensional space. A generic
torsion element t is zero on every positive-dimensional component and nonzero at every isolated root. So the equation
z t = 1 leaves exactly the isolated roots, with their multiplicities.

Above the maximal degree of a socle monomial, a generic linear form raises the degree of every element, because local
cohomology can only grow on passing to the initial ideal (Sbarra 2001; citation unchecked). So the torsion is the
largest subspace within that degree that is invariant under multiplication by the form.
"""

import numpy as np

from homotopy_ml.array_types import IntegerArray
from homotopy_ml.groebner.f4 import GroebnerBasis, IdealGenerators, PrimeField
from homotopy_ml.groebner.modular_linalg import SECONDS_PER_MULTIPLICATION, EchelonForm, multiply_matrices
from homotopy_ml.groebner.standard_monomials import compute_standard_monomials, find_socle_monomials, index_monomials
from homotopy_ml.runtime.budget import WorkBudget

# The number of linear functionals that are processed between two polls for cancellation.
_FUNCTIONAL_BATCH_SIZE = 64


def compute_isolated_part(basis: GroebnerBasis, budget: WorkBudget) -> IdealGenerators | None:
    """Return the generators of `basis` and z t - 1, with z as a new last variable, or None if there is no torsion."""
    socle_monomials = find_socle_monomials(basis.leading_monomials, budget)
    if not len(socle_monomials):
        return None
    generators = basis.generators
    monomials = compute_standard_monomials(basis.leading_monomials, budget, socle_monomials.sum(axis=1).max())
    size = len(monomials)
    # The estimated cost of `compute_torsion_element`, which is dominated by the elimination for large sizes.
    seconds = 3e-5 * size + 2e-8 * size**2 + SECONDS_PER_MULTIPLICATION * size**3 / 2
    budget.require(seconds, memory_bytes=60 * size**2)
    matrix = basis.build_matrix(np.full(size, GroebnerBasis.LINEAR_FORM_INDEX), monomials, budget)
    seconds += size * matrix.seconds_per_remainder
    columns = index_monomials(monomials, matrix.remainder_monomials)
    column_count = max(size, max(columns, default=0) + 1)

    def compute_torsion_element(coefficients: IntegerArray, prime: int) -> IntegerArray:
        multiplication_matrix = np.zeros((size, column_count), np.int64)
        multiplication_matrix[:, columns] = matrix.reduce_rows(coefficients, prime, budget)
        return _sample_invariant_subspace(multiplication_matrix, prime, budget)

    budget.spend(seconds)
    torsion_element = compute_torsion_element(basis.coefficients, generators.field.prime)
    has_term = torsion_element != 0
    if not has_term.any():
        return None

    def compute_residues(field: PrimeField) -> IntegerArray | None:
        if field == generators.field:
            element = torsion_element
        else:
            coefficients = basis.compute_coefficients(field)
            if coefficients is None:
                return None
            element = compute_torsion_element(coefficients, field.prime)
        minus_one = field.prime - 1
        return np.concatenate([generators.compute_residues(field), element[has_term], [minus_one]])

    new_column = ((0, 0), (0, 1))
    new_row = ((0, 1), (0, 0))
    supports = [np.pad(support, new_column) for support in generators.supports]
    product_support = np.pad(monomials[has_term], new_column, constant_values=1)
    supports.append(np.pad(product_support, new_row))
    seconds_per_prime = basis.seconds_per_prime + seconds
    return IdealGenerators(supports, compute_residues, generators.is_real, generators.field, seconds_per_prime)


def _sample_invariant_subspace(multiplication_matrix: IntegerArray, prime: int, budget: WorkBudget) -> IntegerArray:
    """Return a random element that stays within the degree bound after any number of multiplications by the form.

    `multiplication_matrix` is [A B]. Row i holds the product of monomial i with the form, with the terms within the
    degree bound in A and the others in B. The result v satisfies v A^k B = 0 for all k.
    """
    size = len(multiplication_matrix)
    low_degree_part = multiplication_matrix[:, :size].copy()
    pending_functionals = multiplication_matrix[:, size:].T
    echelon = EchelonForm(size, prime)
    while len(pending_functionals):
        new_functionals = echelon.add_rows(pending_functionals[:_FUNCTIONAL_BATCH_SIZE])
        products = multiply_matrices(low_degree_part, new_functionals.T, prime).T
        pending_functionals = np.vstack([pending_functionals[_FUNCTIONAL_BATCH_SIZE:], products])
        budget.poll_cancellation()
    return echelon.compute_null_vector(np.random.default_rng(0).integers(0, prime, size))

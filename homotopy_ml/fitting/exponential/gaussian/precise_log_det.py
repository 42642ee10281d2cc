"""Maximise log det K - tr(S K) for exact data, by Newton's method in ball arithmetic at adaptive precision.

The function is self-concordant, so an enclosure of the Newton decrement below 1 proves that it has a maximum.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from flint import arb

from homotopy_ml.algebra.exact_numbers import to_fraction
from homotopy_ml.algebra.expression import Rational
from homotopy_ml.arithmetic.conversions import (
    EPSILON,
    compute_whitening,
    count_bits,
    solve_equilibrated,
    to_arb,
    to_arb_array,
    to_arb_matrix,
    to_object_array,
    use_precision,
)
from homotopy_ml.array_types import FloatArray, ObjectArray
from homotopy_ml.errors import HomotopyError
from homotopy_ml.fitting.exponential.gaussian.affine_space import SparseVector, combine_linearly
from homotopy_ml.fitting.exponential.gaussian.log_det import (
    FULL_STEP_DECREMENT,
    MAX_START_TRACE_PER_VARIABLE,
    SCATTER_GROWTH_FACTOR,
    select_step_length,
)

# The initial precision beyond the requested digits. It doubles whenever a step is not resolved.
_GUARD_BITS = 128
# A Hessian's condition number is at most the fourth power of the ratio of two doubles, which is below 2^8400.
_MAX_GUARD_BITS = 2**14
_MAX_STEPS = 3_000
# Above this decrement the line search overflows in doubles, and the damped step is taken.
_MAX_SEARCHED_DECREMENT = 1e100
# The least ratio of a step to its error. The line search stays 1/1000 of a step away from the boundary of the cone.
_STEP_ACCURACY = 10**8


@dataclass(frozen=True, eq=False)
class PreciseIterate:
    """A Newton iterate `x` in fractions, with balls that enclose `covariance` and `information` (minus the Hessian).

    `decrement` is an upper bound on the Newton decrement, and `bits` is the working precision.
    """

    x: ObjectArray
    covariance: ObjectArray
    information: ObjectArray
    decrement: arb
    bits: int


@dataclass(frozen=True, eq=False)
class DeterminantProblem:
    """The exact data of log det K - tr(S K), with S = `scatter` and K = `constant` + sum x_i `directions[i]`."""

    constant: SparseVector
    directions: Sequence[SparseVector]
    scatter: ObjectArray

    def compute_whitening(self, x: Iterable[Rational]) -> ObjectArray | None:
        """Enclose the inverse Cholesky factor of K at `x`. Return None unless K is shown to be positive definite."""
        forms = [self.constant, *self.directions]
        return compute_whitening(evaluate_combination(forms, to_arb_array([1, *x]), len(self.scatter)))

    def compute_trace(self, x: Iterable[Rational]) -> Fraction:
        """Return tr(S K) at the rational point `x`."""
        matrix = combine_linearly([(1, self.constant), *zip(x, self.directions)])
        return Fraction(sum(value * self.scatter[i, j] * (1 if i == j else 2) for (i, j), value in matrix.items()))

    def compute_derivatives(self, covariance: ObjectArray, residual: ObjectArray) -> tuple[ObjectArray, ObjectArray]:
        """Return tr(B_a R) and tr(B_a C B_b C) for the directions B, the `residual` R and the `covariance` C."""
        positions = list(dict.fromkeys(position for form in self.directions for position in form))
        index_of = {position: index for index, position in enumerate(positions)}
        rows, columns = np.array(positions, np.intp).reshape(-1, 2).T
        # Per direction, the pairs (index of the position, weight). An off-diagonal entry occurs twice in a trace.
        direction_terms = []
        for direction in self.directions:
            terms = [(index_of[i, j], to_arb(value if i == j else 2 * value)) for (i, j), value in direction.items()]
            direction_terms.append(terms)

        def contract_positions(values: ObjectArray) -> ObjectArray:
            """Replace the first axis of `values`, over the positions, by an axis over the directions."""
            sums = [sum(values[index] * weight for index, weight in terms) for terms in direction_terms]
            return np.array(sums, object).reshape(len(direction_terms), *values.shape[1:])

        products = covariance[np.ix_(rows, rows)] * covariance[np.ix_(columns, columns)]
        products += covariance[np.ix_(rows, columns)] * covariance[np.ix_(columns, rows)]
        gradient = contract_positions(residual[rows, columns])
        information = contract_positions(contract_positions(products).T) / 2
        return gradient, information


def evaluate_combination(forms: Sequence[SparseVector], weights: Iterable[arb], size: int) -> ObjectArray:
    """Enclose the symmetric matrix whose upper triangle is the sum of `forms` times the balls `weights`."""
    matrix = np.full((size, size), arb(0), object)
    for weight, form in zip(weights, forms):
        for (row, column), value in form.items():
            matrix[row, column] += weight * to_arb(value)
            matrix[column, row] = matrix[row, column]
    return matrix


def _compute_newton_step(
    problem: DeterminantProblem, x: ObjectArray, scatter_weight: Fraction, digits: int, bits: int
) -> tuple[PreciseIterate, ObjectArray] | None:
    """Return the iterate at `x` and the next point, or None if `bits` is too low to resolve the step."""
    size = len(problem.scatter)
    whitening = problem.compute_whitening(x)
    if whitening is None:
        return None
    root = to_arb_matrix(whitening)
    covariance = to_object_array(root.transpose() * root)
    residual = covariance - to_arb_array(problem.scatter) * to_arb(scatter_weight)
    gradient, information = problem.compute_derivatives(covariance, residual)
    step = solve_equilibrated(information, gradient)
    # The Frobenius norm of the whitened step is the Newton decrement.
    step_matrix = to_arb_matrix(evaluate_combination(problem.directions, step, size))
    whitened_step = to_object_array(root * step_matrix * root.transpose())
    decrement = sum((entry.abs_upper() ** 2 for entry in whitened_step.flat), arb(0)).abs_upper().sqrt()
    error = sum(entry.rad() for entry in whitened_step.flat)
    if not (decrement < arb(10) ** -digits or _STEP_ACCURACY * error < decrement):
        return None
    step_length: float | arb = 1.0
    if decrement > _MAX_SEARCHED_DECREMENT:
        step_length = 1 / (2 * decrement)
    elif not decrement < FULL_STEP_DECREMENT:
        step_length = select_step_length(np.linalg.eigvalsh(whitened_step.astype(float)), float(decrement) ** 2)
    # The sum is exact, since rounding it could leave the cone.
    next_point = x + np.array([to_fraction(entry * step_length) for entry in step], object)
    return PreciseIterate(x, covariance, information, decrement, bits), next_point


def generate_precise_iterates(
    problem: DeterminantProblem, start: Sequence[Rational], digits: int
) -> Iterator[PreciseIterate]:
    """Yield Newton's iterates from a `start` at which K is positive definite, resolving decrements to 10^-`digits`."""
    size = len(problem.scatter)
    x = np.array(start, object)
    scatter_weight = Fraction(1, max(1, problem.compute_trace(start) // (MAX_START_TRACE_PER_VARIABLE * size)))
    guard_bits = _GUARD_BITS
    for _ in range(_MAX_STEPS):
        bits = count_bits(digits) + 4 * size + guard_bits
        with use_precision(bits):
            step_result = _compute_newton_step(problem, x, scatter_weight, digits, bits)
        if step_result is None:
            guard_bits *= 2
            if guard_bits > _MAX_GUARD_BITS:
                return
            continue
        iterate, x = step_result
        if scatter_weight == 1:
            yield iterate
        elif iterate.decrement < 1:
            scatter_weight = min(Fraction(1), SCATTER_GROWTH_FACTOR * scatter_weight)


def is_certified_definite(problem: DeterminantProblem, x: Sequence[Rational]) -> bool:
    """Return whether K at `x` is shown to be positive definite."""
    with use_precision(4 * (len(problem.scatter) + _GUARD_BITS)):
        return problem.compute_whitening(x) is not None


def is_certified_bounded(problem: DeterminantProblem, x: Sequence[Rational]) -> bool:
    """Return whether the Newton decrement at `x` is shown to be below 1, which proves that a maximum exists."""
    bits = 4 * (len(problem.scatter) + _GUARD_BITS)
    with use_precision(bits):
        step_result = _compute_newton_step(problem, np.array(x, object), Fraction(1), digits=1, bits=bits)
    if step_result is None:
        return False
    iterate, _ = step_result
    return iterate.decrement < 1


def maximize_precisely(problem: DeterminantProblem, start: Sequence[Rational], digits: int) -> PreciseIterate:
    """Return an iterate whose matrix has a relative error below 10^-`digits`. The maximum must exist."""
    for iterate in generate_precise_iterates(problem, start, digits):
        if iterate.decrement < 2 * arb(10) ** -digits:
            return iterate
    raise HomotopyError(f"Newton's method did not converge in {_MAX_STEPS:,} steps and {_MAX_GUARD_BITS:,} guard bits")


def compute_standard_deviations(
    problem: DeterminantProblem, maximum: PreciseIterate, gradients: ObjectArray
) -> FloatArray:
    """Return sqrt(diag(C' H^-1 C)) in doubles, for the matrix `gradients` C and the information H at the maximum."""
    iterate = maximum
    while True:
        with use_precision(iterate.bits):
            columns = to_arb_array(gradients)
            variances = (columns * solve_equilibrated(iterate.information, columns)).sum(axis=0)
            if all(variance.rad() <= EPSILON * variance for variance in variances):
                return np.array([float(variance.sqrt()) for variance in variances])
        iterate = maximize_precisely(problem, list(iterate.x), iterate.bits // 2)

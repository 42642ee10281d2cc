"""Maximise log det K - tr(S K) over an affine space of symmetric matrices, by Newton's method in doubles.

The function is self-concordant: a Newton decrement below 1 shows that it has a maximum, and full steps then converge.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from homotopy_ml.arithmetic.conversions import EPSILON
from homotopy_ml.array_types import FloatArray
from homotopy_ml.fitting.exponential.cholesky import CholeskyFactor, factorize_gram, invert_lower_triangle

# Below this Newton decrement the full step is taken without a line search.
FULL_STEP_DECREMENT = 0.4
# As in a barrier method, a scatter matrix that is far too large for the start is scaled down until tr(S K) is this
# value per variable. Its weight then grows by the second value whenever the decrement is below 1.
MAX_START_TRACE_PER_VARIABLE = 10
SCATTER_GROWTH_FACTOR = 30

_MAX_STEPS = 600
_CONVERGED_DECREMENT = 1e-13
# Below this decrement convergence is quadratic, so a step that does not halve it shows that rounding error dominates.
_QUADRATIC_DECREMENT = 0.05
# A decrement below 1 shows that the function is bounded. This value leaves a margin for rounding error.
_BOUNDED_DECREMENT = 0.9
# An iterate that has grown to this magnitude and still has a decrement of about 1 is taken to diverge.
_DIVERGENCE_THRESHOLD = 1e10
# The line search tries these multiples of the damped step, and these fractions of the step to the cone's boundary.
_STEP_MULTIPLIERS = 2.0 ** np.arange(0, 14, 0.5)
_BOUNDARY_FRACTIONS = np.array([0.8, 0.9, 0.99, 0.999])


@dataclass(frozen=True, eq=False)
class Pencil:
    """The symmetric matrices `constant` + sum x_i `basis[i]`.

    `constant` has shape (n, n). `basis` has shape (dimension, n, n) and is linearly independent.
    """

    constant: FloatArray
    basis: FloatArray

    @cached_property
    def basis_rows(self) -> FloatArray:
        """The flattened basis, with shape (dimension, n * n)."""
        return self.basis.reshape(len(self.basis), self.constant.size)

    def evaluate(self, x: FloatArray) -> FloatArray:
        """Return the matrix with the coordinates `x`."""
        return self.constant + (x @ self.basis_rows).reshape(self.constant.shape)

    def rescale(self, variable_scales: FloatArray) -> tuple["Pencil", FloatArray]:
        """Return the pencil for variables divided by `variable_scales`, and the divisors that normalise its basis.

        Each basis matrix is divided by its entry of largest magnitude.
        """
        entry_scales = np.outer(variable_scales, variable_scales)
        basis = self.basis * entry_scales
        basis_scales = np.abs(basis).max(axis=(1, 2), initial=0)
        return Pencil(self.constant * entry_scales, basis / basis_scales[:, None, None]), basis_scales

    def whiten_basis(self, covariance_root: FloatArray) -> FloatArray:
        """Return R' B R for each basis matrix B, as rows: the basis for variables whose covariance R R' became I."""
        return (covariance_root.T @ self.basis @ covariance_root).reshape(self.basis_rows.shape)


@dataclass(frozen=True, eq=False)
class NewtonIterate:
    """An iterate `x` with its Newton `decrement`.

    `covariance_root` is a matrix R with R R' = K^-1 at `x`. `information` is minus the Hessian there.
    """

    x: FloatArray
    covariance_root: FloatArray
    information: CholeskyFactor
    decrement: float


def compute_inverse_root(matrix: FloatArray, min_relative_pivot: float = 0.0) -> FloatArray | None:
    """Return an upper triangular R with R R' = `matrix`^-1.

    Return None unless `matrix` is positive definite, with each Cholesky pivot above `min_relative_pivot` times its
    diagonal entry.
    """
    try:
        lower = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return None
    scales = np.sqrt(matrix.diagonal())
    if not (lower.diagonal() > min_relative_pivot**0.5 * scales).all():
        return None
    return np.linalg.inv(lower / scales[:, None]).T / scales[:, None]


def generate_newton_iterates(pencil: Pencil, scatter: FloatArray, x: FloatArray) -> Iterator[NewtonIterate]:
    """Yield Newton's iterates from a point `x` at which K is positive definite.

    If `scatter` is far too large for that point, its weight increases in stages, as in a barrier method. Otherwise the
    iterates would take short steps along the boundary of the cone. Only the iterates at full weight are yielded.
    """
    size = len(scatter)
    root = compute_inverse_root(pencil.evaluate(x))
    max_trace = MAX_START_TRACE_PER_VARIABLE * size
    scatter_weight = max_trace / max(max_trace, float(np.vdot(scatter, pencil.evaluate(x))))
    for _ in range(_MAX_STEPS):
        if root is None:
            raise np.linalg.LinAlgError("the matrix at the start is not positive definite in doubles")
        whitened_basis = pencil.whiten_basis(root)
        information = factorize_gram(whitened_basis @ whitened_basis.T, whitened_basis.transpose)
        gradient = pencil.basis_rows @ (root @ root.T - scatter_weight * scatter).ravel()
        step = information.solve(gradient)
        whitened_step = (step @ whitened_basis).reshape(size, size)
        decrement = float(np.linalg.norm(whitened_step))
        if not np.isfinite(decrement):
            return
        if scatter_weight == 1:
            yield NewtonIterate(x, root, information, decrement)
        elif decrement < 1:
            scatter_weight = min(1, SCATTER_GROWTH_FACTOR * scatter_weight)

        if decrement < FULL_STEP_DECREMENT:
            step_length = 1.0
        else:
            step_length = select_step_length(np.linalg.eigvalsh(whitened_step), float(gradient @ step))
        x = x + step_length * step
        previous_root = root
        root = compute_inverse_root(pencil.evaluate(x), min_relative_pivot=1e-8)
        if root is None:
            # The entries of a nearly singular matrix do not determine its inverse, so update the previous root.
            root = previous_root @ np.linalg.inv(np.linalg.cholesky(np.eye(size) + step_length * whitened_step)).T


def select_step_length(eigenvalues: FloatArray, directional_derivative: float) -> float:
    """Return the best step length on a grid, given the ascending `eigenvalues` of the whitened Newton step.

    The grid runs from the damped step, which self-concordance guarantees, to 0.999 of the step to the cone's boundary.
    """
    lengths = _STEP_MULTIPLIERS / (1 + np.abs(eigenvalues).max())
    if eigenvalues[0] < 0:
        boundary_lengths = _BOUNDARY_FRACTIONS / -eigenvalues[0]
        lengths = np.concatenate(
            [lengths[lengths < boundary_lengths[-1]], boundary_lengths[boundary_lengths < lengths[-1]]]
        )
    changes = np.outer(lengths, eigenvalues)
    gains = lengths * directional_derivative + (np.log1p(changes) - changes).sum(axis=1)
    return float(lengths[np.argmax(gains)])


def maximize_log_det(pencil: Pencil, scatter: FloatArray, start: FloatArray) -> NewtonIterate | None:
    """Return the iterate at the maximum, or None if Newton's method does not converge in doubles."""
    previous = None
    for iterate in generate_newton_iterates(pencil, scatter, start):
        if iterate.decrement < _CONVERGED_DECREMENT:
            return iterate
        if previous and previous.decrement < _QUADRATIC_DECREMENT and iterate.decrement > previous.decrement / 2:
            return previous
        previous = iterate
    return None


def estimate_error(pencil: Pencil, scatter: FloatArray, scatter_error: float, iterate: NewtonIterate) -> float:
    """Return the decrement plus a first-order bound on its rounding error, which is the relative error of the matrix.

    `scatter_error` is the error of an entry of `scatter`, relative to the two standard deviations.
    """
    fitted_deviations = np.linalg.norm(iterate.covariance_root, axis=1)
    fitted_scales = np.outer(fitted_deviations, fitted_deviations)
    sample_deviations = np.sqrt(scatter.diagonal())
    residual_error = EPSILON * fitted_scales + scatter_error * np.outer(sample_deviations, sample_deviations)
    gradient_error = np.abs(pencil.basis_rows) @ residual_error.ravel()
    step_error = np.linalg.norm(np.abs(invert_lower_triangle(iterate.information.lower)) @ gradient_error)
    term_magnitudes = Pencil(np.abs(pencil.constant), np.abs(pencil.basis)).evaluate(np.abs(iterate.x))
    matrix_error = EPSILON * len(scatter) * np.linalg.norm(term_magnitudes * fitted_scales)
    return float(iterate.decrement + step_error + matrix_error)


def _generate_diverging_points(basis: FloatArray) -> Iterator[FloatArray | None]:
    """Yield coordinates of matrices V in the span of `basis` with increasing det(I + V), then None if it is bounded."""
    size = basis.shape[1]
    pencil = Pencil(np.eye(size), basis)
    for iterate in generate_newton_iterates(pencil, np.zeros((size, size)), np.zeros(len(basis))):
        yield iterate.x
        if iterate.decrement < _BOUNDED_DECREMENT:
            yield None
            return
        if np.abs(iterate.x).max() > _DIVERGENCE_THRESHOLD:
            return


def find_positive_definite_point(pencil: Pencil) -> FloatArray | None:
    """Return coordinates at which the matrix is positive definite, or None if the search finds none.

    The projection of the identity is tried first, and then the iterates that maximise det(I + V) over the span.
    """
    size = len(pencil.constant)
    rows = pencil.basis_rows
    projection = factorize_gram(rows @ rows.T, rows.transpose).solve(rows @ (np.eye(size) - pencil.constant).ravel())
    if compute_inverse_root(pencil.evaluate(projection), min_relative_pivot=1e-6) is not None:
        return projection

    basis = pencil.basis
    constant_scale = np.abs(pencil.constant).max()
    if constant_scale:
        # The constant becomes one more direction. Its weight is an appended diagonal entry, and so stays positive.
        basis = np.pad(np.concatenate([basis, pencil.constant[None] / constant_scale]), [(0, 0), (0, 1), (0, 1)])
        basis[-1, -1, -1] = 1
    if not len(basis):
        return None
    for x in _generate_diverging_points(basis):
        if x is None or (constant_scale and not x[-1] > 0):
            continue
        point = x[:-1] * constant_scale / x[-1] if constant_scale else x
        if compute_inverse_root(pencil.evaluate(point), min_relative_pivot=1e-12) is not None:
            return point
    return None


def guess_recession_direction(pencil: Pencil, scatter: FloatArray) -> FloatArray | None:
    """Return a semidefinite direction V with S V = 0, along which the function is unbounded, or None.

    The diagonal of `scatter` must be about 1, or 0. The result depends on tolerances and must be confirmed exactly.
    """
    dimension = len(pencil.basis)
    eigenvalues, eigenvectors = np.linalg.eigh(scatter)
    is_null = eigenvalues <= 4 * len(scatter) * EPSILON * eigenvalues[-1]
    if not is_null.any() or not dimension:
        return None
    null_space = eigenvectors[:, is_null]
    orthonormal_basis = np.linalg.qr(pencil.basis_rows.T)[0].T.reshape(pencil.basis.shape)
    images = (orthonormal_basis @ eigenvectors[:, ~is_null]).reshape(dimension, -1)
    padded_images = np.hstack([images, np.zeros((dimension, dimension))])
    left_vectors, singular_values, _ = np.linalg.svd(padded_images, full_matrices=False)

    # The error of the null space is the rounding error divided by the gap to the next eigenvalue.
    spectral_gap = eigenvalues[~is_null].min(initial=eigenvalues[-1] + 1) / (eigenvalues[-1] + 1)
    rank_tolerance = np.clip(1e-14 / spectral_gap, 1e-12, 1e-6)
    kernel_weights = left_vectors[:, singular_values < rank_tolerance].T
    directions = null_space.T @ np.tensordot(kernel_weights, orthonormal_basis, 1) @ null_space
    if not len(directions):
        return None
    *_, last_point = _generate_diverging_points(directions)
    if last_point is None:
        return None
    return null_space @ np.tensordot(last_point, directions, 1) @ null_space.T

"""The polyhedral start system: random coefficients on the monomials of the target system.

The coefficients have random phases, and moduli exp(-lift) close to the target's, so the roots have the scales of the
target's roots, however much those differ. The roots are tracked from the binomial systems of the mixed cells (Huber and
Sturmfels 1995). A constant term in every equation includes the roots with zero coordinates (Li and Wang 1996). Both
citations are unchecked.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
from flint import fmpz_mat

from homotopy_ml.algebra.expression import Expr
from homotopy_ml.algebra.polynomial import Polynomial, build_monomials, build_polynomial_expression
from homotopy_ml.array_types import ComplexArray, FloatArray, IndexArray, IntegerArray, Mask
from homotopy_ml.errors import HomotopyError
from homotopy_ml.runtime.context import Context
from homotopy_ml.start_systems.base import StartSystem, to_mixed_radix
from homotopy_ml.start_systems.mixed_cells import MixedCells, compute_mixed_cells
from homotopy_ml.tracking.adaptive_tracker import create_tracker
from homotopy_ml.tracking.duplicates import find_near_duplicates
from homotopy_ml.tracking.homotopy import Homotopy
from homotopy_ml.tracking.options import BOUNDED, FAST, TrackerOptions, build_retry_schedule

# A path starts where every term outside its cell is smaller than the cell's terms by a factor of e to this power.
_INITIAL_LOG_DECAY = 9.0
# The half-width of the random perturbation that makes the lifts generic.
_LIFT_PERTURBATION = 0.25
# The roots are only start points, so they need not be accurate.
_FIRST_OPTIONS = replace(FAST, endpoint_tolerance=1e-7)
_RETRY_OPTIONS = replace(BOUNDED, endpoint_tolerance=1e-7)
# A tape has no exponential function, so exp(-z) is approximated by (1 + u + u^2/2)^-K with u = z/K. The paths of two
# cells then belong to slightly different homotopies and can have the same endpoint. Those are tracked again with a
# larger K, which needs more steps.
_FAST_EXPONENT = 64
_ACCURATE_EXPONENT = 2**16


def find_nonzero_unknowns(polynomials: Sequence[Polynomial]) -> Mask:
    """Mark unknowns that are nonzero at every root: setting one to zero reduces an equation to one nonzero term."""
    is_nonzero = np.zeros(polynomials[0].exponents.shape[1], bool)
    occurrences_by_equation = [polynomial.exponents > 0 for polynomial in polynomials]
    while True:
        previous_count = is_nonzero.sum()
        for occurs in occurrences_by_equation:
            is_nonzero_term = ~(occurs & ~is_nonzero).any(axis=1)
            is_absent_from_one_term = (~occurs).sum(axis=0) == 1
            is_absent_from_nonzero_term = (~occurs[is_nonzero_term]).any(axis=0)
            is_nonzero |= is_absent_from_one_term & is_absent_from_nonzero_term
        if is_nonzero.sum() == previous_count:
            return is_nonzero


class PolyhedralStartSystem(StartSystem):
    """If the mixed cells take more than `max_operations` to compute, `cells` is None and `path_count` is invalid."""

    name = "polyhedral"

    def __init__(
        self, unknowns: Sequence[Expr], polynomials: Sequence[Polynomial], context: Context, max_operations: float
    ) -> None:
        self.unknowns = unknowns
        self._polynomials = polynomials
        self._context = context
        self._supports = []
        lifts = []
        all_roots_in_torus = find_nonzero_unknowns(polynomials).all()
        for polynomial in polynomials:
            support = polynomial.exponents
            log2_moduli = polynomial.log2_magnitudes
            has_constant_term = not support.any(axis=1).all()
            if not all_roots_in_torus and not has_constant_term:
                support = np.vstack([support, np.zeros((1, len(unknowns)), np.int64)])
                log2_moduli = np.append(log2_moduli, log2_moduli.min())
            self._supports.append(support.astype(np.int64))
            perturbations = context.generator.uniform(-_LIFT_PERTURBATION, _LIFT_PERTURBATION, len(support))
            lifts.append(perturbations - log2_moduli * np.log(2))
        self._lifts = np.concatenate(lifts)
        self._term_offsets = np.cumsum([0, *map(len, lifts)])
        self._phases = context.sample_unit_circle(len(self._lifts))
        context.activity = "Finding mixed cells"
        self.cells = compute_mixed_cells(
            self._supports, lifts, context.generator, max_operations, context.executor.poll_cancellation
        )
        if self.cells and not all(self.cells.volumes):
            raise HomotopyError("rounding errors produced a mixed cell of volume 0. Try another `seed` or `method`.")
        self.path_count = sum(self.cells.volumes) if self.cells else 0

    @cached_property
    def _coefficients(self) -> list[Expr]:
        return list(map(self.unknowns[0].graph.make_complex, self._phases * np.exp(-self._lifts)))

    def _build_polynomials(self, coefficients: Sequence[Expr]) -> list[Expr]:
        blocks = zip(self._supports, self._term_offsets, self._term_offsets[1:])
        return [
            build_polynomial_expression(coefficients[start:stop], support, self.unknowns)
            for support, start, stop in blocks
        ]

    def build_equations(self) -> list[Expr]:
        return self._build_polynomials(self._coefficients)

    def add_to_targets(self, targets: Sequence[Expr], weight: Expr) -> list[Expr]:
        """Add the coefficients term by term, so that each monomial is evaluated once."""
        graph = weight.graph
        target_coefficients = []
        for polynomial, support in zip(self._polynomials, self._supports):
            target_coefficients += polynomial.build_coefficients(graph) + [graph.zero] * (
                len(support) - len(polynomial)
            )
        coefficient_pairs = zip(target_coefficients, self._coefficients)
        return self._build_polynomials([target + weight * start for target, start in coefficient_pairs])

    def compute_roots(self, indices: IndexArray) -> ComplexArray:
        """Return the roots at `indices`, with NaN for a root whose path failed in every attempt."""
        return self._roots[indices]

    @cached_property
    def _roots(self) -> ComplexArray:
        assert self.cells
        with np.errstate(all="ignore"):
            binomial_roots, cell_indices, decay_rates = self._solve_binomial_systems(self.cells)
        is_binomial_system = len(self._lifts) == 2 * len(self.unknowns)
        if is_binomial_system:
            return binomial_roots
        self._context.activity = f"Solving a start system with {self.path_count:,} roots"
        roots = np.full_like(binomial_roots, np.nan)
        build_homotopy = cache(self._build_homotopy)

        def track_roots(indices: IndexArray, exponent: int, options: TrackerOptions) -> IndexArray:
            """Store the endpoints of the paths `indices`, and return all paths that have failed or coincide."""
            paths = create_tracker(self._context).track_paths(
                build_homotopy(exponent),
                decay_rates[..., None] / exponent,
                binomial_roots[indices, :, None],
                options,
                parameter_rows=cell_indices[indices],
            )
            roots[indices] = np.where(paths.success[:, None], paths.points[..., 0], np.nan)
            return np.flatnonzero(np.isnan(roots).any(axis=1) | find_near_duplicates(roots))

        pending = track_roots(np.arange(len(roots)), _FAST_EXPONENT, _FIRST_OPTIONS)
        if len(pending):
            pending = track_roots(pending, _FAST_EXPONENT, _RETRY_OPTIONS)
        for options in build_retry_schedule(_RETRY_OPTIONS):
            # A retried path can end where another one has, which is then retried too.
            is_retried = np.zeros(len(roots), bool)
            while not is_retried[pending].all():
                indices = pending[~is_retried[pending]]
                is_retried[indices] = True
                pending = track_roots(indices, _ACCURATE_EXPONENT, options)
        roots[pending] = np.nan
        return roots

    def _solve_binomial_systems(self, cells: MixedCells) -> tuple[ComplexArray, IndexArray, ComplexArray]:
        """Return the roots of all cells, the cell index of each root, and the decay rates with shape (cell, term).

        A binomial system is linear in log x, and its roots differ by multiples of 2 pi i in the right-hand side.
        """
        first_terms = cells.edges[..., 0]
        second_terms = cells.edges[..., 1]
        edge_matrices = cells.points[second_terms] - cells.points[first_terms]
        inverses = np.linalg.inv(edge_matrices)
        log_coefficients = 1j * np.angle(self._phases) - self._lifts
        right_hand_sides = log_coefficients[first_terms] - log_coefficients[second_terms] + 1j * np.pi
        principal_logarithms = np.einsum("cij,cj->ci", inverses, right_hand_sides)

        radices = _compute_hermite_diagonals(edge_matrices, cells.volumes)
        cell_indices = np.repeat(np.arange(len(radices)), cells.volumes)
        indices_within_cell = np.arange(len(cell_indices)) - np.cumsum([0, *cells.volumes])[cell_indices]
        branch_indices = to_mixed_radix(indices_within_cell, radices[cell_indices])
        turns = np.zeros(branch_indices.shape)
        for k in np.flatnonzero(radices.max(axis=0) > 1):
            turns += inverses[cell_indices, :, k] * branch_indices[:, k, None]
        roots = np.exp(principal_logarithms[cell_indices] + 2j * np.pi * turns)
        return roots, cell_indices, self._compute_decay_rates(cells, principal_logarithms.real)

    def _compute_decay_rates(self, cells: MixedCells, log_moduli: FloatArray) -> ComplexArray:
        """Return, for each cell and term, the logarithm of the factor that divides the term at the start of a path.

        `log_moduli` holds log|x| for the roots of each cell. The terms of the cell itself do not decay.
        """
        heights = self._lifts - log_moduli @ cells.points.T
        edge_heights = np.take_along_axis(heights, cells.edges[..., 0], axis=1)
        slacks = heights - np.repeat(edge_heights, np.diff(self._term_offsets), axis=1)
        np.put_along_axis(slacks, cells.edges.reshape(len(slacks), -1), np.inf, axis=1)
        scales = np.maximum(_INITIAL_LOG_DECAY / slacks.min(axis=1, keepdims=True) - 1, 0)
        return np.where(slacks < np.inf, slacks, 0) * scales + 0j

    def _build_homotopy(self, exponent: int) -> Homotopy:
        """Return the homotopy from the binomial systems. Its parameters are the decay rates divided by `exponent`."""
        graph = self.unknowns[0].graph
        time = graph.make_symbol("time#")
        decay_rates = graph.make_internal_symbols("decay_rate", len(self._lifts))
        # The rates differ greatly, and the terms with the largest become significant last, so the schedule slows down.
        schedule = (graph.one - time) ** 4
        half = graph.make_complex(0.5)
        coefficients = []
        for coefficient, rate in zip(self._coefficients, decay_rates):
            base = (graph.one + schedule * (rate + schedule * (rate**2 * half))) ** -1
            decayed_coefficient = coefficient * base**exponent
            # Differentiate it as the exponential function that it approximates.
            logarithmic_derivative = rate.scale_by(-exponent)
            graph.custom_derivative_rules[decayed_coefficient] = {
                schedule: logarithmic_derivative * decayed_coefficient
            }.copy
            coefficients.append(decayed_coefficient)
        equations = []
        jacobian_rows = []
        for support, offset in zip(self._supports, self._term_offsets):
            factor_pairs = zip(coefficients[offset:], build_monomials(support, self.unknowns))
            terms = [coefficient * monomial for coefficient, monomial in factor_pairs]
            equations.append(graph.make_sum(terms))
            # No unknown is zero here, so a derivative is the exponent-weighted sum of the terms over the unknown.
            jacobian_row = {}
            for j, powers in enumerate(support.T.tolist()):
                weighted_sum = graph.make_sum(term.scale_by(power) for term, power in zip(terms, powers) if power)
                jacobian_row[j] = weighted_sum / self.unknowns[j]
            jacobian_rows.append(jacobian_row)
        return Homotopy(equations, self.unknowns, time, decay_rates, jacobian_rows)


def _compute_hermite_diagonals(matrices: IntegerArray, volumes: Sequence[int]) -> IntegerArray:
    """Return the diagonal of each matrix's Hermite normal form.

    As mixed radices, its entries enumerate the integer vectors modulo the lattice of the matrix's columns.
    """
    diagonals = np.ones(matrices.shape[:2], np.int64)
    for cell in np.flatnonzero(np.array(volumes) > 1):
        hermite_form = fmpz_mat(matrices[cell].T.tolist()).hnf()
        diagonals[cell] = [int(hermite_form[k, k]) for k in range(matrices.shape[1])]
    return diagonals

"""An acceptance test for endpoints that needs no certificate: Newton's method must return after a perturbation."""

import numpy as np

from homotopy_ml.arithmetic.precision import resize_expansions
from homotopy_ml.array_types import ExpansionArray, Mask
from homotopy_ml.certification.overlaps import subtract_expansions
from homotopy_ml.tracking.complex_time_homotopy import ComplexTimeHomotopy
from homotopy_ml.tracking.options import TrackerOptions

# The relative perturbation, as a multiple of the square root of the unit roundoff.
_PERTURBATION_FACTOR = 1e3
# Newton's method must return to within this fraction of the perturbation.
_RETURN_TOLERANCE = 1e-2
_BITS_PER_TERM = 53


def accept_well_conditioned(homotopy: ComplexTimeHomotopy, points: ExpansionArray, level: int) -> Mask:
    """Mark the roots of `homotopy` at t = 0 that are well conditioned at the precision `level`, or at the next one.

    Within the square root of the unit roundoff of a multiple root, residuals are rounding noise, so Newton's method
    can appear to converge. From farther away it converges only linearly there, but quadratically to a regular root.
    """
    is_accepted = _is_stable_under_perturbation(homotopy, points, level)
    rejected = np.flatnonzero(~is_accepted)
    if len(rejected) and level < homotopy.tracker.max_precision_level:
        refined = homotopy.refine_points(points[rejected], _build_newton_options(level + 1))
        is_accepted[rejected] = refined.success & _is_stable_under_perturbation(homotopy, refined.points, level + 1)
    return is_accepted


def _build_newton_options(level: int) -> TrackerOptions:
    return TrackerOptions(min_precision_level=level, max_precision_level=level)


def _is_stable_under_perturbation(homotopy: ComplexTimeHomotopy, points: ExpansionArray, level: int) -> Mask:
    arithmetic = homotopy.tracker.get_precision_level(level)
    perturbation = _PERTURBATION_FACTOR * float(arithmetic.roundoff**0.5)
    # Relative to each coordinate, because coordinates can differ by more orders of magnitude than the precision has.
    offsets = perturbation * np.abs(points[..., 0])
    phases = np.exp(1j * np.arange(1, points.shape[1] + 1) ** 2)
    # The offsets are added to the first term of the expansion that can represent them.
    term_index = int(arithmetic.bits) // 2 // _BITS_PER_TERM
    perturbed_points = resize_expansions(points, max(points.shape[-1], term_index + 1)).copy()
    perturbed_points[..., term_index] += offsets * phases
    results = homotopy.refine_points(perturbed_points, _build_newton_options(level))
    distances = np.abs(subtract_expansions(results.points, points))
    return results.success & (distances.max(axis=1) <= _RETURN_TOLERANCE * offsets.max(axis=1))

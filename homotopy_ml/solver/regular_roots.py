"""Post-process regular endpoints: test the poles and residual equations, and decide which are real or have zeros."""

from typing import NamedTuple

import numpy as np

from homotopy_ml.algebra.tape import compile_tape
from homotopy_ml.array_types import ExpansionArray, FloatArray, IndexArray, Mask
from homotopy_ml.certification.driver import REFINEMENT_ACCURACIES, build_arb_stage
from homotopy_ml.certification.solution_set import (
    PROVED_TRUE,
    UNDECIDED,
    may_be_real,
    may_contain_zero,
)
from homotopy_ml.runtime.budget import CostLimit
from homotopy_ml.solver.endpoints import EndpointClassifier
from homotopy_ml.tracking.endgame.status import PathStatus
from homotopy_ml.tracking.sensitivity import estimate_sensitivity

# An enclosure in doubles is a few hundred times as wide as the error of its centre.
_MAX_RELATIVE_RADIUS = 1e-11
_DOUBLE_DOUBLE_ACCURACY = 1e-24
# A refinement beyond double-doubles takes about this many Newton steps.
_NEWTON_STEP_COUNT = 3


class RegularRoots(NamedTuple):
    """Regular roots, accurate to double precision.

    Unless `has_undecided_enclosure` is set, enclosures prove that every coordinate stored as nonzero is nonzero, and
    that every root not marked `is_real` is non-real.
    """

    points: ExpansionArray
    is_real: Mask
    has_undecided_enclosure: bool


def reject_invalid_endpoints(classifier: EndpointClassifier) -> None:
    """Reclassify the regular endpoints that violate a residual equation or may lie on a pole.

    Only an enclosure that excludes zero counts as evidence that a value is nonzero.
    """
    target = classifier.target
    paths = classifier.select_paths(PathStatus.REGULAR)
    may_be_pole, may_be_solution = _test_conditions(classifier, paths)
    ambiguous_paths = paths[may_be_solution & (may_be_pole | bool(target.residual_equations))]
    if len(ambiguous_paths):
        _tighten_condition_enclosures(classifier, ambiguous_paths)
        may_be_pole, may_be_solution = _test_conditions(classifier, paths)
    classifier.reject_endpoints(paths[~may_be_solution], PathStatus.EXCESS_SOLUTION)
    classifier.reject_endpoints(paths[may_be_pole], PathStatus.AT_POLE)


def _get_condition_discs(classifier: EndpointClassifier, paths: IndexArray) -> FloatArray:
    """Return the enclosures of the poles, followed by those of the residual equations, at each endpoint."""
    return classifier.solutions.output_discs[paths, len(classifier.target.unknowns) :]


def _test_conditions(classifier: EndpointClassifier, paths: IndexArray) -> tuple[Mask, Mask]:
    """Return for each endpoint whether some pole may vanish, and whether all residual equations may vanish."""
    may_vanish = may_contain_zero(_get_condition_discs(classifier, paths))
    pole_count = len(classifier.target.poles)
    return np.any(may_vanish[:, :pole_count], axis=1), np.all(may_vanish[:, pole_count:], axis=1)


def _tighten_condition_enclosures(classifier: EndpointClassifier, paths: IndexArray) -> None:
    """Refine the endpoints, and recertify those where a condition is numerically nonzero but its enclosure is not."""
    target = classifier.target
    accuracy = _select_accuracy(classifier, len(paths), max(classifier.problem.options.resolution_digits + 10, 40))
    _refine_in_stages(classifier, paths, accuracy)
    tape = compile_tape([target.unknowns], [*target.poles, *target.residual_equations])
    points = _flush_small_coordinates(classifier.solutions.points[paths], accuracy)
    # A value is numerically zero if perturbing the point by its error changes the value by over 10%.
    _, relative_changes = estimate_sensitivity(tape, points, 100 * accuracy, relative=True)
    is_numerically_zero = relative_changes > 0.1
    is_too_wide = (may_contain_zero(_get_condition_discs(classifier, paths)) & ~is_numerically_zero).any(axis=1)
    classifier.solutions.certify_points(build_arb_stage(accuracy).level, paths[is_too_wide], accuracy)


def _select_accuracy(classifier: EndpointClassifier, point_count: int, requested_digits: float) -> float:
    """Return the accuracy for a zero test, which no finite precision decides: `requested_digits`, within budget."""
    homotopy = classifier.homotopy
    accuracy = _DOUBLE_DOUBLE_ACCURACY
    for finer_accuracy in REFINEMENT_ACCURACIES[1:]:
        if accuracy <= 10**-requested_digits:
            break
        level = homotopy.tracker.select_precision_level(finer_accuracy)
        if homotopy.estimate_cost(level, point_count, _NEWTON_STEP_COUNT) < CostLimit.SHORT:
            accuracy = finer_accuracy
    return accuracy


def _refine_in_stages(classifier: EndpointClassifier, paths: IndexArray, accuracy: float) -> None:
    """Refine to `accuracy` through each coarser accuracy.

    Newton's method rejects a step that changes a coordinate near zero by more than the precision level's floor.
    """
    for intermediate_accuracy in (_DOUBLE_DOUBLE_ACCURACY, *REFINEMENT_ACCURACIES[1:]):
        if intermediate_accuracy > accuracy:
            classifier.refine_endpoints(paths, intermediate_accuracy)
    classifier.refine_endpoints(paths, accuracy)


def _flush_small_coordinates(points: ExpansionArray, accuracy: float) -> ExpansionArray:
    """Return `points` with zero for each coordinate that is below `accuracy`, relative to the largest."""
    magnitudes = np.abs(points[..., :1])
    is_significant = magnitudes > accuracy * (magnitudes.max(axis=1, keepdims=True) + 1e-4)
    return points * is_significant  # unlike np.where, the product propagates NaN


def _has_large_radius(discs: FloatArray) -> Mask:
    return discs[..., 2] > _MAX_RELATIVE_RADIUS * np.hypot(discs[..., 0], discs[..., 1])


def refine_regular_roots(classifier: EndpointClassifier, paths: IndexArray) -> RegularRoots:
    """Refine the regular endpoints of `paths`, with exact zeros for their zero coordinates and imaginary parts."""
    solutions = classifier.solutions
    variable_count = classifier.target.user_variable_count
    if solutions.has_real_data:
        classifier.tighten_enclosures(lambda _: paths[solutions.realness[paths] == UNDECIDED])
    is_nearly_real, has_tiny_part = _resolve_small_parts(classifier, paths)

    discs = classifier.get_coordinate_discs(paths)
    is_zero = may_contain_zero(discs)
    is_realness_undecided = solutions.realness[paths] == UNDECIDED
    is_real = (solutions.realness[paths] == PROVED_TRUE) | (is_nearly_real & is_realness_undecided)
    is_undecided = has_tiny_part & (~is_zero & _has_large_radius(discs)).any(axis=1)
    is_undecided |= may_be_real(discs)[:, :variable_count].all(axis=1) & ~is_real
    if solutions.has_real_data:
        is_undecided |= is_real & is_realness_undecided

    points = np.where(is_zero[..., None], 0, solutions.points[paths])
    points[is_real, :variable_count] = points[is_real, :variable_count].real
    return RegularRoots(points, is_real, bool(is_undecided.any()))


def _resolve_small_parts(classifier: EndpointClassifier, paths: IndexArray) -> tuple[Mask, Mask]:
    """Refine the endpoints whose enclosures are wide, or do not exclude a zero coordinate or a real point.

    Return which endpoints are numerically real without a proof, and which have a tiny nonzero coordinate or imaginary
    part. The latter are certified again at a higher precision.
    """
    solutions = classifier.solutions
    variable_count = classifier.target.user_variable_count
    discs = classifier.get_coordinate_discs(paths)
    may_be_zero = may_contain_zero(discs)
    is_possibly_real = may_be_real(discs)[:, :variable_count].all(axis=1) & (solutions.realness[paths] == UNDECIDED)
    is_ambiguous = may_be_zero.any(axis=1) | is_possibly_real
    is_only_wide = _has_large_radius(discs).any(axis=1) & ~is_ambiguous
    if is_only_wide.any():
        classifier.refine_endpoints(paths[is_only_wide], REFINEMENT_ACCURACIES[0])
    accuracy = _select_accuracy(classifier, is_ambiguous.sum(), 2 * classifier.problem.options.coefficient_digits + 12)
    if is_ambiguous.any():
        _refine_in_stages(classifier, paths[is_ambiguous], accuracy)

    is_negligible = _flush_small_coordinates(solutions.points[paths], accuracy)[..., 0] == 0
    values = np.where(may_be_zero & is_negligible, 0, solutions.points[paths, :, 0])[:, :variable_count]
    is_nearly_real = is_possibly_real & (np.abs(values.imag) <= accuracy * np.abs(values)).all(axis=1)
    has_tiny_part = (may_be_zero & ~is_negligible).any(axis=1) | (is_possibly_real & ~is_nearly_real)
    if has_tiny_part.any():
        # Twice the digits give full relative accuracy to a coordinate of the size of `accuracy`.
        doubled_accuracy = min(max(accuracy**2, REFINEMENT_ACCURACIES[-1]), REFINEMENT_ACCURACIES[1])
        points = classifier.refine_endpoints(paths[has_tiny_part], doubled_accuracy)
        solutions.certify_refined(paths[has_tiny_part], points, build_arb_stage(doubled_accuracy))
    return is_nearly_real, has_tiny_part

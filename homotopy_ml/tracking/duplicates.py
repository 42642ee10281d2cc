"""Detect equal solutions at the full resolution of a parameter homotopy.

Keys alone cannot separate points that are closer than 1e-7, so points with matching keys are refined and compared.
"""

from collections.abc import Sequence

import numpy as np

from homotopy_ml.algebra.expression import Expr
from homotopy_ml.algebra.tape import compile_tape
from homotopy_ml.arithmetic.interpreter import evaluate_tape
from homotopy_ml.arithmetic.precision import select_level_for_accuracy
from homotopy_ml.array_types import ComplexArray, ExpansionArray, IndexArray, Mask
from homotopy_ml.certification.overlaps import label_groups
from homotopy_ml.tracking.options import TrackerOptions
from homotopy_ml.tracking.parameter_homotopy import ParameterHomotopy
from homotopy_ml.tracking.sensitivity import estimate_sensitivity
from homotopy_ml.tracking.unique_points import compute_bounded_keys, label_matching_keys


@np.errstate(all="ignore")
def find_near_duplicates(points: ComplexArray) -> Mask:
    """Mark the rows that agree with another row to about seven digits in every coordinate.

    Rows with a coordinate that is zero or not finite are never marked.
    """
    valid = np.flatnonzero(np.isfinite(points / np.abs(points)).all(axis=1))
    magnitudes = np.abs(points[valid])
    groups = label_matching_keys(compute_bounded_keys(np.hstack([points[valid] / magnitudes, np.log(magnitudes)])))
    is_duplicate = np.zeros(len(points), bool)
    is_duplicate[valid] = np.bincount(groups)[groups] > 1
    return is_duplicate


def find_representatives(
    family: ParameterHomotopy, functions: Sequence[Expr], points: ExpansionArray, data: ExpansionArray
) -> IndexArray:
    """Return, for each solution at `data`, the index of the first one at which `functions` have the same values."""
    tape = compile_tape([family.system.unknowns], functions)
    resolution = family.resolution
    full_accuracy = resolution**1.5

    def evaluate_refined(indices: IndexArray, accuracy: float) -> ExpansionArray:
        level = select_level_for_accuracy(accuracy)
        refined_points = family.refine_points(points[indices], data, TrackerOptions(endpoint_tolerance=accuracy)).points
        return level.to_expansions(evaluate_tape(tape, level, level.from_expansions(refined_points)))

    approximate_values, sensitivity = estimate_sensitivity(tape, points, 1e-10, relative=True)
    ill_conditioned = np.flatnonzero(sensitivity.max(axis=1) > 1e-7)
    if len(ill_conditioned):
        # A relative change below 1e-2 bounds the condition number by 1e8, for which double-doubles are enough.
        accuracy = 1e-18 if sensitivity.max() < 1e-2 else full_accuracy
        approximate_values[ill_conditioned] = evaluate_refined(ill_conditioned, accuracy)[..., 0]
    # Most points are not refined yet, so the keys are compared with 100 times the usual tolerance.
    groups = label_matching_keys(compute_bounded_keys(approximate_values) / 100)
    representatives = np.arange(len(points))
    candidates = np.flatnonzero(np.bincount(groups)[groups] > 1)
    if not len(candidates):
        return representatives
    values = evaluate_refined(candidates, full_accuracy)
    radii = resolution / 2 * (np.abs(values[..., 0]) + resolution**0.25)
    representatives[candidates] = candidates[label_groups(values, radii)]
    return representatives

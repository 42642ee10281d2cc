"""Estimate by a finite difference whether a point is near a zero or a pole of some functions."""

import numpy as np

from homotopy_ml.algebra.tape import Tape
from homotopy_ml.arithmetic.interpreter import evaluate_tape
from homotopy_ml.arithmetic.precision import resize_expansions, select_level_for_accuracy
from homotopy_ml.array_types import ComplexArray, ExpansionArray, FloatArray

# The working accuracy relative to the perturbation, which resolves the finite difference to four digits.
_RELATIVE_ACCURACY = 1e-4
_BITS_PER_TERM = 53


def estimate_sensitivity(
    tape: Tape, points: ExpansionArray, radius: float, relative: bool
) -> tuple[ComplexArray, FloatArray]:
    """Return the values of `tape` at `points`, and their relative change when the points are perturbed by `radius`.

    Both results have shape (point, output). A change near 1 indicates a zero or a pole within `radius`, and the change
    is infinite where a value is zero or not finite. If `relative`, the radius is relative to each coordinate, and
    otherwise to the largest coordinate.
    """
    accuracy = radius * _RELATIVE_ACCURACY
    level = select_level_for_accuracy(accuracy)
    with np.errstate(all="ignore"):
        magnitudes = np.abs(points[..., 0])
        max_magnitudes = magnitudes.max(axis=1, keepdims=True)
        scales = magnitudes + radius * (1 + max_magnitudes) if relative else max_magnitudes
        # Deterministic phases, with no pattern that a model is likely to share.
        phases = np.exp(2.4j * np.arange(1, magnitudes.shape[1] + 1) ** 1.3)
        # The perturbation is added to the first term of the expansion that can represent it.
        term_index = int(-np.log2(accuracy)) // _BITS_PER_TERM
        perturbed_points = resize_expansions(points, max(points.shape[-1], level.term_count))
        perturbed_points[..., term_index] += radius * scales * phases
        values = level.to_expansions(evaluate_tape(tape, level, level.from_expansions(points)))
        perturbed_values = level.to_expansions(evaluate_tape(tape, level, level.from_expansions(perturbed_points)))
        change = np.abs((perturbed_values - values).sum(axis=-1)) / np.abs(values[..., 0])
    return values[..., 0], np.where(change < np.inf, change, np.inf)

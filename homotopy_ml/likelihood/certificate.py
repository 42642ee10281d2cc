"""Build the enclosures that a certificate states for a set of critical points."""

import decimal
from fractions import Fraction
from math import log10

import numpy as np

from homotopy_ml.arithmetic.ball_precision import ArbLevel
from homotopy_ml.arithmetic.precision import exact_to_expansions
from homotopy_ml.array_types import ExpansionArray, IndexArray
from homotopy_ml.certification.certificate import ClaimedEnclosure, check_enclosures, enclose_centre
from homotopy_ml.certification.certifier import Certifier
from homotopy_ml.certification.driver import ARB_STAGES, PrecisionStage, certify_until_decided, compute_precision_bits
from homotopy_ml.certification.model_claims import verify_model_claims
from homotopy_ml.errors import HomotopyError
from homotopy_ml.likelihood.critical_set import CriticalSet
from homotopy_ml.runtime.validation import ProgressCallback, create_context
from homotopy_ml.tracking.options import TrackerOptions
from homotopy_ml.tracking.parameter_homotopy import ParameterHomotopy

# The stated radii exceed the proved ones by this factor, so that a check with other rounding still succeeds.
_RADIUS_SAFETY_FACTOR = 100
# A centre is written with this many more digits than its accuracy.
_GUARD_DIGITS = 12


def build_enclosures(points: CriticalSet, progress: ProgressCallback = None) -> list[ClaimedEnclosure]:
    """Return one enclosure per point, with decimal centres and radii that pass the check of a certificate file.

    Raises HomotopyError if some enclosure fails the check at every accuracy.
    """
    if not points.solutions.size:
        return [ClaimedEnclosure([], [], 53)] * len(points)
    problem = points.model.build_problem(points.problem.multiplier_count)
    data = points.exact_data
    if variety := points.model.build_variety():
        problem = verify_model_claims(problem, variety, 0, progress)
    certifier = Certifier(problem, data)
    enclosures = [ClaimedEnclosure([], [], 0)] * len(points)
    undecided_indices = np.arange(len(points))

    def refine_points(indices: IndexArray, stage: PrecisionStage) -> ExpansionArray:
        options = TrackerOptions(endpoint_tolerance=stage.accuracy)
        return homotopy.refine_points(points.solutions[indices], exact_to_expansions(data), options).points

    def certify(indices: IndexArray, refined_points: ExpansionArray, stage: PrecisionStage) -> None:
        nonlocal undecided_indices
        for index, point in zip(indices.tolist(), refined_points):
            if progress:
                progress(f"Enclosing point {index + 1:,} of {len(points):,} for the certificate")
            enclosures[index] = _build_enclosure(certifier, point, stage.accuracy)
        result = check_enclosures(problem, data, enclosures, progress)
        # Only the later of two overlapping enclosures is rejected, but either may be too wide.
        undecided_indices = np.array(sorted({*result.faults, *result.overlapping_points}), int) - 1

    with create_context(0, None, None, None) as context:
        homotopy = ParameterHomotopy(problem.system, context)
        certify_until_decided(ARB_STAGES, lambda _: undecided_indices, refine_points, certify)
    if len(undecided_indices):
        raise HomotopyError(f"{len(undecided_indices)} points could not be proved, so no certificate was written")
    return enclosures


def _build_enclosure(certifier: Certifier, point: ExpansionArray, accuracy: float) -> ClaimedEnclosure:
    """Return the enclosure of a `point` with the relative `accuracy`. A radius that is not finite becomes 0."""
    level = ArbLevel(compute_precision_bits(accuracy))
    digits = _GUARD_DIGITS - int(log10(accuracy))
    centre = []
    for terms in point:
        real = _round_to_decimal(sum(map(Fraction, terms.real)), digits)
        imag = _round_to_decimal(sum(map(Fraction, terms.imag)), digits)
        centre.append((real, imag))
    with level.use_precision():
        _, proved_radii = enclose_centre(certifier, level, centre)
    radii = [
        _round_to_decimal(Fraction(float(radius)) * _RADIUS_SAFETY_FACTOR, 2) if radius < 1e300 else 0
        for radius in proved_radii
    ]
    return ClaimedEnclosure(centre, radii, level.bits)


def _round_to_decimal(value: Fraction | int, digits: int) -> Fraction:
    """Round `value` away from zero to `digits` significant decimal digits."""
    context = decimal.Context(prec=digits, rounding=decimal.ROUND_UP)
    return Fraction(context.divide(value.numerator, value.denominator))

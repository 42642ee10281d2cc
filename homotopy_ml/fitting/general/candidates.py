"""Candidates for the maximum: their construction, classification and deduplication in double precision."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from homotopy_ml.arithmetic.equilibration import equilibrate
from homotopy_ml.array_types import (
    ExpansionArray,
    FloatArray,
)
from homotopy_ml.certification.overlaps import select_representatives
from homotopy_ml.fitting.estimate import HighPrecisionEstimate
from homotopy_ml.fitting.general.enclosure import Enclosure, to_floats
from homotopy_ml.fitting.general.program import NonlinearProgram
from homotopy_ml.fitting.observations import Observations

UNBOUNDED = "the likelihood grows without bound"
NOT_ATTAINED = "the likelihood nears its supremum only at a limit that is no point of the model"

# These relative tolerances only prune candidates in doubles. `rank_candidates` decides between those that remain.
_VALUE_TOLERANCE = 2e-13
_PRECISE_POINT_TOLERANCE = 1e-7
# The relative error in each coordinate of a point that could not be refined.
UNREFINED_POINT_ERROR = 2e-3
# An eigenvalue of the equilibrated Hessian counts as zero up to this modulus.
_EIGENVALUE_TOLERANCE = 1e-11


@dataclass(frozen=True, eq=False)
class Candidate:
    """A point that may be the maximum.

    Attributes:
        unknowns: The program's variables, followed by the Lagrange multipliers if those are known.
        point: The point of the model.
        value: The objective, divided by its unit for these data.
        is_precise: Whether `enclosure` contains a Karush-Kuhn-Tucker point or an exact limit. Otherwise it contains
            only a point near a maximum.
        kind: The type of a regular critical point, as in `CriticalPoint`, and None for any other point.
        is_limit: Whether the parameters reach `point` only in a limit.
        compute_digits: Returns the point to a given number of digits, in place of the active-set method.
        enclosure: The values in ball arithmetic. A candidate that has one is known to be feasible.
    """

    unknowns: FloatArray
    point: FloatArray
    value: float
    is_precise: bool
    kind: str | None = None
    is_limit: bool = False
    compute_digits: Callable[[int], HighPrecisionEstimate | None] | None = None
    enclosure: Enclosure | None = None


def build_candidate(
    program: NonlinearProgram, observed: Observations, enclosure: Enclosure, is_precise: bool
) -> Candidate:
    """Return the candidate at the midpoint of `enclosure`."""
    point = program.model.reshape_coordinates(to_floats(enclosure.coordinates)[None])[0]
    (value,) = to_floats([enclosure.value / observed.objective_scale]).tolist()
    return Candidate(to_floats(enclosure.unknowns), point, value, is_precise, enclosure=enclosure)


def evaluate_candidates(program: NonlinearProgram, observed: Observations, unknowns: FloatArray) -> list[Candidate]:
    """Return an imprecise candidate without an enclosure for each row of `unknowns`."""
    evaluation = program.evaluate_functions(
        observed.data_vector, unknowns[:, : len(program.variables)], use_double_double=True
    )
    points = program.model.reshape_coordinates(evaluation.coordinates)
    values = (evaluation.objective / observed.objective_scale).tolist()
    return [Candidate(row, point, value, is_precise=False) for row, point, value in zip(unknowns, points, values)]


def classify_critical_points(
    program: NonlinearProgram, data: ExpansionArray, unknowns: FloatArray, dimension: int
) -> list[str]:
    """Return the kind of the critical point in each row of `unknowns`, from the bordered Hessian in doubles.

    Each redundant parameter adds a zero eigenvalue, so only the dominant eigenvalues are counted.
    """
    multiplier_count = program.problem.multiplier_count
    hessians = equilibrate(program.hessian(data, unknowns, use_double_double=True), symmetric=True).matrices
    eigenvalues = np.linalg.eigvalsh(hessians)
    dominant_indices = np.argsort(-np.abs(eigenvalues), axis=1)[:, : dimension + 2 * multiplier_count]
    eigenvalues = np.take_along_axis(eigenvalues, dominant_indices, axis=1)
    positive_counts = (eigenvalues > _EIGENVALUE_TOLERANCE).sum(axis=1).tolist()
    negative_counts = (eigenvalues < -_EIGENVALUE_TOLERANCE).sum(axis=1).tolist()
    return [classify_inertia(*counts, multiplier_count, dimension) for counts in zip(positive_counts, negative_counts)]


def classify_inertia(positive_count: int, negative_count: int, multiplier_count: int, dimension: int) -> str:
    """Return "maximum", "minimum", "saddle" or "degenerate", from the signs of the bordered Hessian's eigenvalues.

    Each Lagrange multiplier adds one eigenvalue of each sign.
    """
    if negative_count - multiplier_count == dimension:
        return "maximum"
    if positive_count - multiplier_count == dimension:
        return "minimum"
    return "saddle" if min(positive_count, negative_count) > multiplier_count else "degenerate"


def _compute_sort_key(candidate: Candidate) -> float:
    """Return minus the value, with a bonus that favours critical and precise points among nearly equal values."""
    priority = 0
    if candidate.is_precise:
        priority += 1
    if candidate.kind:
        priority += 2
    return -candidate.value - (1 + abs(candidate.value)) * _VALUE_TOLERANCE * priority


def deduplicate_candidates(candidates: Sequence[Candidate], observed: Observations) -> list[Candidate]:
    """Return one finite candidate per point, by decreasing value.

    Of two candidates at the same point, a precise one is retained unless the other has a clearly higher value.
    """
    finite_candidates = [
        candidate for candidate in candidates if np.isfinite(candidate.value) and np.isfinite(candidate.point).all()
    ]
    if not finite_candidates:
        return []
    finite_candidates.sort(key=_compute_sort_key)
    units = observed.point_scales if observed.has_saturated_model else 1
    points = np.array([(candidate.point / units).ravel() for candidate in finite_candidates])
    is_precise = [candidate.is_precise for candidate in finite_candidates]
    tolerances = np.where(is_precise, _PRECISE_POINT_TOLERANCE, UNREFINED_POINT_ERROR)
    is_retained = select_representatives(points, tolerances[:, None] * (1 + np.abs(points)))
    return [finite_candidates[index] for index in np.flatnonzero(is_retained)]

"""Certify critical points: first in vectorized ball arithmetic, and those that fail after refinement in Arb."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from homotopy_ml.algebra.polynomial import has_real_coefficients
from homotopy_ml.algebra.problem import Problem
from homotopy_ml.algebra.tape import ExactComplex
from homotopy_ml.arithmetic.precision import exact_to_expansions
from homotopy_ml.array_types import ExpansionArray, IndexArray, IntegerArray, Mask
from homotopy_ml.certification.certifier import Certifier
from homotopy_ml.certification.driver import (
    ARB_STAGES,
    DOUBLE_DOUBLE_STAGE,
    DOUBLE_STAGE,
    PrecisionStage,
    certify_until_decided,
)
from homotopy_ml.certification.solution_set import UNDECIDED, SolutionCertifier
from homotopy_ml.tracking.options import TrackerOptions
from homotopy_ml.tracking.parameter_homotopy import ParameterHomotopy


@dataclass(frozen=True)
class CertificationResult:
    """Refined points, of which `is_certified` marks those proved regular, critical and distinct from each other.

    `realness` and `positivity` hold PROVED_TRUE, PROVED_FALSE or UNDECIDED for each point.
    """

    points: ExpansionArray
    is_certified: Mask
    realness: IntegerArray
    positivity: IntegerArray

    @property
    def certified_count(self) -> int:
        return int(self.is_certified.sum())


def certify_critical_points(
    problem: Problem,
    homotopy: ParameterHomotopy,
    data: Sequence[ExactComplex],
    points: ExpansionArray,
    is_complete: bool = False,
) -> CertificationResult:
    """Certify `points` as critical points of `problem` for `data`, with `homotopy` to refine them.

    `is_complete` says that there is no other critical point for these data.
    """
    is_real_model = has_real_coefficients([problem.objective, *problem.coordinates])
    has_real_data = is_real_model and not any(imag for _, imag in data)
    solutions = SolutionCertifier(Certifier(problem, data), homotopy.context, points, has_real_data)

    def find_undecided(stage: PrecisionStage) -> IndexArray:
        # Realness gets only the first accuracies: complex parameters can have a real image, which no precision shows.
        if has_real_data and stage.accuracy >= ARB_STAGES[1].accuracy:
            return np.union1d(solutions.find_unresolved(), np.flatnonzero(solutions.realness == UNDECIDED))
        return solutions.find_unresolved()

    def refine_points(indices: IndexArray, stage: PrecisionStage) -> ExpansionArray:
        options = TrackerOptions(endpoint_tolerance=stage.accuracy)
        return homotopy.refine_points(solutions.points[indices], exact_to_expansions(data), options).points

    solutions.certify_points(DOUBLE_STAGE.level, np.arange(len(points)), DOUBLE_STAGE.accuracy)
    certify_until_decided([DOUBLE_DOUBLE_STAGE, *ARB_STAGES], find_undecided, refine_points, solutions.certify_refined)
    is_certified = solutions.select_distinct()
    if has_real_data and is_complete and is_certified.all():
        solutions.decide_realness_by_conjugation()
    return CertificationResult(solutions.points, is_certified, solutions.realness, solutions.positivity)

"""The certification loop: refine the undecided points, test them, and raise the precision."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import log2

import numpy as np

from homotopy_ml.arithmetic.ball_precision import DOUBLE_BALLS, DOUBLE_DOUBLE_BALLS, ArbLevel, BallLevel
from homotopy_ml.array_types import IndexArray, NumericArray

# The relative accuracy of an endpoint that was tracked in doubles.
DOUBLE_ACCURACY = 1e-10
# The relative accuracies to which a point is refined in turn, until a test succeeds.
REFINEMENT_ACCURACIES = (1e-20, 1e-45, 1e-100, 1e-200)
# Extra precision for the overestimation of radii in interval elimination.
_GUARD_BITS = 110


@dataclass(frozen=True)
class PrecisionStage:
    """The ball arithmetic of one test, and the relative `accuracy` of the points that it tests."""

    level: BallLevel | ArbLevel
    accuracy: float


def compute_precision_bits(accuracy: float) -> int:
    """Return the Arb precision for certifying points of this relative `accuracy`."""
    return int(-log2(accuracy)) + _GUARD_BITS


def build_arb_stage(accuracy: float) -> PrecisionStage:
    """Return the stage that tests points of this relative `accuracy` in Arb."""
    return PrecisionStage(ArbLevel(compute_precision_bits(accuracy)), accuracy)


DOUBLE_STAGE = PrecisionStage(DOUBLE_BALLS, DOUBLE_ACCURACY)
DOUBLE_DOUBLE_STAGE = PrecisionStage(DOUBLE_DOUBLE_BALLS, REFINEMENT_ACCURACIES[0])
ARB_STAGES = tuple(map(build_arb_stage, REFINEMENT_ACCURACIES))


def certify_until_decided(
    stages: Iterable[PrecisionStage],
    find_undecided: Callable[[PrecisionStage], IndexArray],
    refine: Callable[[IndexArray, PrecisionStage], NumericArray],
    certify: Callable[[IndexArray, NumericArray, PrecisionStage], None],
) -> None:
    """Refine and test the undecided points at each of `stages` in turn, until no point is undecided.

    A point is tested at most once per stage. That includes a point that the test of another makes undecided, as when
    their enclosures overlap.

    Parameters
    ----------
    stages
        By increasing precision.
    find_undecided
        Returns the indices of the points that need a test at the stage.
    refine
        Returns the points at the indices, with the accuracy of the stage.
    certify
        Tests the refined points and records the results, as `SolutionCertifier.certify_refined` does.
    """
    for stage in stages:
        tested_indices = np.zeros(0, int)
        while True:
            undecided_indices = find_undecided(stage)
            if not len(undecided_indices):
                return
            indices = np.setdiff1d(undecided_indices, tested_indices)
            if not len(indices):
                break
            certify(indices, refine(indices, stage), stage)
            tested_indices = np.concatenate([tested_indices, indices])

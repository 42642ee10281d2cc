"""A proof that a point is nearly optimal for special data, from the maximum for nearby generic data.

Let D(u, x) be the log-likelihood of the saturated model minus that of the point x, for the data u. Differences of
log-likelihoods are affine in u, so the gap g(u) = D(u, x) - min D(u, .) of a fixed point x is convex in u. Write the
data as u = (1 - t) v + t w, where v are the perturbed data and w lies beyond u on the same line. Since D is never
negative, g(u) <= (1 - t) g(v) + t D(w, x) for each 0 < t < 1 for which w are interior data.
"""

from collections.abc import Sequence

from flint import arb

from homotopy_ml.algebra.expression import Rational
from homotopy_ml.arithmetic.conversions import use_precision
from homotopy_ml.fitting.general.enclosure import Enclosure, to_balls
from homotopy_ml.fitting.general.precise_objective import PreciseObjective

# The largest gap in log-likelihood with which a maximum is global. It is scaled down for a distance between tiny data.
MAX_GAP = 1e-6
# The ratio of successive values of t.
_WEIGHT_RATIO = 4


def prove_small_gap(
    objective: PreciseObjective,
    best: Enclosure,
    perturbed_data: Sequence[Rational],
    perturbation: float,
    perturbed_maxima: Sequence[Enclosure],
) -> bool:
    """Return whether no point of the model has a log-likelihood more than `MAX_GAP` above that of `best`.

    The coordinates of one of `perturbed_maxima` must contain the maximum for `perturbed_data`. `perturbation` is their
    approximate relative distance from the data, and is the first value of t.
    """
    observed = objective.observed
    with use_precision(objective.working_bits):
        data = to_balls(objective.data)
        nearby_data = to_balls(perturbed_data)
        best_divergence = observed.enclose_divergence(nearby_data, best.coordinates)
        gaps = [best_divergence - observed.enclose_divergence(nearby_data, x.coordinates) for x in perturbed_maxima]
        max_gap = arb(MAX_GAP) * observed.objective_scale
        t = arb(perturbation)
        while gaps and t < 1:
            opposite_data = nearby_data + (data - nearby_data) / t
            opposite_term = t * observed.enclose_divergence(opposite_data, best.coordinates)
            if all((1 - t) * gap + opposite_term <= max_gap for gap in gaps):
                return True
            t *= _WEIGHT_RATIO
    return False

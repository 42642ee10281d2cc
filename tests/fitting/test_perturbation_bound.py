"""The bound on the maximum for special data, and the divergences that it uses."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import entropy, multivariate_normal

import homotopy_ml as hml
from homotopy_ml.fitting.general.enclosure import to_balls
from homotopy_ml.fitting.general.precise_objective import PreciseObjective
from homotopy_ml.fitting.general.program import NonlinearProgram
from homotopy_ml.fitting.homotopy import perturbation_bound
from homotopy_ml.fitting.observations import read_observations


def test_the_divergence_of_counts_is_the_relative_entropy():
    observed = read_observations(hml.DiscreteModel(["s", "t", "1"]), [2, 3, 5], False, None)
    divergence = observed.enclose_divergence(to_balls([0.25, 0.25, 0.5]), to_balls([0.125, 0.5, 0.375]))
    assert float(divergence) == pytest.approx(10 * entropy([1, 1, 2], [1, 4, 3]))
    assert not observed.enclose_divergence(to_balls([0.5, 0, 0.5]), to_balls([0.125, 0.5, 0.375])).is_finite()


def test_the_gaussian_divergence_is_a_difference_of_densities():
    rows, other_rows = np.random.default_rng(0).normal(size=(2, 9, 2))
    model = hml.GaussianModel([["a", "b"], ["b", "c"]], mean=["m", "m"])
    data = read_observations(model, other_rows, False, None).exact_data_vector
    observed = read_observations(model, rows, False, None)
    divergence = observed.enclose_divergence(to_balls(data), to_balls([2, 1, 3, 4, 4]))
    saturated = multivariate_normal(other_rows.mean(axis=0), np.cov(other_rows.T, bias=True))
    fitted = multivariate_normal([4, 4], [[2, 1], [1, 3]])
    assert float(divergence) == pytest.approx((saturated.logpdf(other_rows) - fitted.logpdf(other_rows)).sum())


@pytest.mark.parametrize(("exponent", "expected"), [(3, False), (12, True)])
def test_a_tie_that_the_perturbation_reverses_is_not_proved(exponent, expected):
    """The datum e is nearer to 1 than to -1, and the perturbed datum -e is not. The gap of -1 is 2 e."""
    offset = Fraction(1, 10**exponent)
    model = hml.DistanceModel(["t"])
    observed = read_observations(model, [offset], False, None)
    observed.objective_scale = 1.0
    objective = PreciseObjective(NonlinearProgram(model, model.build_problem()), observed)
    points = [objective.enclose_point(to_balls([t])) for t in (-1, 1)]
    assert perturbation_bound.prove_small_gap(objective, points[0], [-offset], float(offset), points) == expected


def test_special_data_are_global_only_within_the_gap():
    """The gap in log-likelihood is proportional to the sample size, and the perturbation does not depend on it."""
    model = hml.load_model("toeplitz:3")
    small, large = (hml.fit(model, np.diag([1, 2, 3]), covariance=True, samples=n, seed=1) for n in (50, 10**9))
    assert small.estimate == pytest.approx(2 * np.eye(3))
    assert (small.maximum, large.maximum) == ("global", "best-found")
    assert "1e-06" in small.evidence
    assert "nearby data" in large.reason

"""Log-linear fits whose face or accuracy doubles cannot decide."""

from decimal import Decimal, localcontext
from math import log

import numpy as np
import pytest
from scipy.optimize import linprog

import homotopy_ml as hml
from homotopy_ml.fitting.exponential.log_linear.nonnegative_support import _solve_by_pivoting, find_nonnegative_support

NO_THREE_WAY_MODEL = hml.ToricModel(facets=[[1, 2], [1, 3], [2, 3]], levels=[2, 2, 2])


def format_counts(counts):
    return ",".join(map(str, counts))


@pytest.mark.parametrize("seed", range(20))
def test_the_nonnegative_support_agrees_with_a_linear_program_per_row(seed):
    generator = np.random.default_rng(seed)
    matrix = generator.integers(-1, 3, (24, 14)) * (generator.random((24, 14)) < 0.25)
    matrix[-3:] = -matrix[:3] - matrix[3:6]
    programs = (linprog(-row, A_ub=-matrix, b_ub=np.zeros(24), bounds=(-1, 1)) for row in matrix)
    expected = [program.fun < -1e-7 for program in programs]
    assert find_nonnegative_support(matrix.astype(object)).tolist() == expected
    assert _solve_by_pivoting(matrix.astype(object)).tolist() == expected


@pytest.mark.parametrize(("side", "on_boundary"), [(-1, False), (0, True), (1, True)])
def test_an_edge_that_is_barely_interior(side, on_boundary):
    """The counts lie on the diagonal x = y. It is a face unless the last point is on the other side from (0, 1)."""
    max_entry = 10**9
    model = hml.ToricModel([[0, 1, 0, max_entry], [0, 1, 1, max_entry + side]])
    result = hml.fit(model, [3, 4, 0, 0])
    assert (result.on_boundary, result.maximum) == (on_boundary, "global")


@pytest.mark.parametrize("seed", range(8))
def test_the_fit_is_invariant_under_a_change_of_basis_with_large_entries(seed):
    generator = np.random.default_rng(seed)
    matrix = generator.integers(-2, 4, (3, 9))
    counts = generator.poisson(0.5 + seed % 2, 9) + np.eye(9, dtype=int)[0]
    basis_change = np.array([[1, 10**6, 0], [0, 1, 10**5], [10**3, 10**9, 1]])
    expected = hml.fit(hml.ToricModel(matrix), counts)
    result = hml.fit(hml.ToricModel(basis_change @ matrix + 10**10), counts)
    assert np.allclose(result.estimate, expected.estimate, 1e-8, 0)
    assert result.degrees_of_freedom == expected.degrees_of_freedom


@pytest.mark.parametrize("method", ["auto", "scaling"])
@pytest.mark.parametrize("large_count", [10**9, 10**18, 10**60])
def test_small_counts_below_the_rounding_error_of_every_margin(large_count, method):
    """The fit is the counts plus t times the signs of the three-way contrast. As `large_count` grows, t tends to 3."""
    counts = [1, *[large_count] * 6, 7]
    result = hml.fit(NO_THREE_WAY_MODEL, format_counts(counts), method=method)
    assert result.fitted.ravel()[[0, 7]] == pytest.approx([4, 4], rel=1e-6)
    assert result.deviance == pytest.approx(2 * (log(1 / 4) + 7 * log(7 / 4)), rel=1e-6)
    assert result.standard_errors["X1[2]"] == pytest.approx(8**-0.5, rel=1e-6)


@pytest.mark.parametrize("large_count", [10**12, 10**25])
def test_the_deviance_of_huge_counts_near_independence(large_count):
    excess = int(large_count**0.5)
    counts = [large_count + excess, large_count - excess, large_count - excess, large_count + excess]
    with localcontext(prec=80):
        expected = 2 * sum(count * (Decimal(count) / large_count).ln() for count in counts)
    result = hml.fit(hml.load_model("segre:2,2"), format_counts(counts))
    assert result.deviance == pytest.approx(float(expected), rel=1e-8)


def test_the_log_likelihood_where_a_probability_rounds_to_one():
    result = hml.fit(hml.ToricModel([[0, 1]]), format_counts([10**20, 5]))
    assert result.log_likelihood == pytest.approx(5 * log(5e-20) - 5, rel=1e-12)
    assert result.standard_errors["theta1"] == pytest.approx(5**-0.5)


def test_standard_errors_where_probabilities_underflow():
    result = hml.fit(hml.load_model("segre:2,2"), "1e290,1e-100,1e-100,1e-100")
    assert result.standard_errors["X1[2]"] == pytest.approx(2e-100**-0.5)

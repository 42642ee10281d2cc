"""`fit` and `fit_many` for general models, against closed forms and independent solvers."""

import json
import tomllib
from fractions import Fraction
from pathlib import Path

import mpmath
import numpy as np
import pytest
from click.testing import CliRunner
from scipy.stats import multivariate_normal

import homotopy_ml as hml
from homotopy_ml.cli import main

CASES = Path(__file__).parent.parent / "cases"
REFERENCE_FITS = tomllib.loads((CASES / "fits.toml").read_text())["fit"]
SAMPLE_COVARIANCE = np.array([[0.8, -1.8, -0.04], [-1.8, 79 / 16, 25 / 24], [-0.04, 25 / 24, 17 / 16]])


def resolve_source(text):
    """Return the path of a file under tests/cases, or a catalogue name or inline data unchanged."""
    return CASES / text if "/" in text else text


def load_case_model(name):
    return hml.load_model(CASES / "models" / f"{name}.toml")


@pytest.mark.parametrize("method", ["auto", "homotopy"])
@pytest.mark.parametrize("reference", REFERENCE_FITS, ids=lambda reference: reference["model"])
def test_fits_match_reference_values(reference, method):
    model = hml.load_model(resolve_source(reference["model"]))
    is_covariance = "covariance" in reference
    data = reference["covariance"] if is_covariance else resolve_source(reference["data"])
    fit = hml.fit(model, data, covariance=is_covariance, method=method, seed=1)
    for key in reference.keys() - {"model", "data", "covariance"}:
        expected = np.array(reference[key]) if key == "estimate" else reference[key]
        assert getattr(fit, key) == pytest.approx(expected, abs=1e-6)
    json.dumps(fit.as_dict(), allow_nan=False)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_the_estimate_scales_with_the_units_of_the_covariance(unit):
    fit = hml.fit(load_case_model("toeplitz-3"), SAMPLE_COVARIANCE * unit, covariance=True, seed=1)
    assert fit.estimate[0] / unit == pytest.approx([2.5278323, -0.2159295, -1.4522862], abs=1e-6)
    assert (fit.maximum, [point.kind for point in fit.critical_points]) == ("global", ["maximum", "maximum", "saddle"])


def test_a_gaussian_likelihood_is_the_density_of_the_sample():
    rows = np.random.default_rng(0).normal(size=(12, 3)) + 5
    fit = hml.fit(load_case_model("toeplitz-3"), rows, seed=1)
    assert fit.log_likelihood == pytest.approx(multivariate_normal(rows.mean(axis=0), fit.estimate).logpdf(rows).sum())
    assert (fit.degrees_of_freedom, fit.aic) == (3, pytest.approx(12 - 2 * fit.log_likelihood))


def test_a_large_mean_causes_no_loss_of_accuracy():
    rows = np.random.default_rng(0).normal(size=(20, 2)) + 1e6
    fit = hml.fit(hml.GaussianModel([["s", 0], [0, "s"]], mean=["m", "m"]), rows, seed=1)
    assert fit.parameters == pytest.approx({"m": rows.mean(), "s": rows.var()}, rel=1e-9)


def test_existence_for_a_singular_sample_depends_on_the_sample():
    assert not hml.fit(load_case_model("toeplitz-3"), np.ones((3, 3)), covariance=True, seed=1).exists
    fit = hml.fit(load_case_model("toeplitz-3"), np.outer([1, 2, 4], [1, 2, 4]), covariance=True, seed=1)
    assert np.trace(np.linalg.solve(fit.estimate, np.outer([1, 2, 4], [1, 2, 4]))) == pytest.approx(3)


def test_standard_errors_of_parametric_and_implicit_binomial_models():
    t = 36 / 64
    assert hml.fit(load_case_model("binomial"), [4, 20, 8]).standard_errors["t"] == pytest.approx(
        (t * (1 - t) / 64) ** 0.5
    )
    errors = hml.fit(load_case_model("hardy-weinberg"), [4, 20, 8]).standard_errors
    assert errors["p2"] == pytest.approx(2 * t * (t * (1 - t) / 64) ** 0.5)
    assert hml.fit(load_case_model("binomial"), [5, 0, 0]).standard_errors is None


def test_fractions_and_digits():
    assert hml.fit(load_case_model("independence"), [[45, 15], [30, 30]]).fractions.point[0, 1] == Fraction(3, 16)
    with mpmath.workdps(70):
        root = mpmath.findroot(lambda t: 52 * t**3 + 27 * t**2 + 2 * t - 23, 0.6)
        for method in ("auto", "homotopy"):
            fit = hml.fit(load_case_model("twisted-cubic"), [11, 7, 5, 2], digits=60, method=method)
            assert abs(mpmath.mpf(fit.exact["parameters"]["t"]) - root) < 1e-59


def test_the_maximum_lies_on_an_active_domain_constraint():
    model = hml.DiscreteModel([["a*b", "a*(1-b)"], ["(1-a)*b", "(1-a)*(1-b)"]], domain=["0 <= a <= 1/4", "b > 0"])
    fit = hml.fit(model, [[45, 15], [30, 30]], seed=1)
    assert fit.exact["parameters"] == {"a": "1/4", "b": "5/8"}
    assert fit.on_boundary
    assert fit.maximum == "best-found"


def test_points_with_complex_parameters_are_excluded():
    fit = hml.fit(hml.DiscreteModel(["1", "1 + x^2", "y"]), [5, 1, 4], seed=1)
    assert fit.estimate == pytest.approx([0.3, 0.3, 0.4])


def test_redundant_parameters_get_feasible_real_values():
    fit = hml.fit(hml.DiscreteModel(["a*b", "c", "1"], domain=["b <= -2"]), [2, 3, 5], seed=1)
    assert fit.estimate == pytest.approx([0.2, 0.3, 0.5])
    assert fit.parameters["b"] <= -2
    assert fit.parameters["a"] * fit.parameters["b"] == pytest.approx(0.4)


def test_a_maximum_outside_the_chart_is_as_accurate_as_one_inside():
    table = np.array([[1, 1, 7, 3], [2, 2, 2, 9], [5, 5, 3, 1]])
    order = [2, 3, 0, 1]
    outside, inside = hml.fit_many(hml.load_model("rank:3,4,2"), [table, table[:, order]], seed=1)
    assert outside.limit
    assert outside.estimate[:, order] == pytest.approx(inside.estimate, abs=1e-10)


def test_a_maximum_at_a_limit_of_the_parameters_is_found():
    assert hml.fit(load_case_model("twisted-cubic"), [0, 0, 0, 5]).estimate.tolist() == [0, 0, 0, 1]
    fit = hml.fit(hml.DiscreteModel(["1 + x^2", "2*x^2", "y"]), [1, 6, 3], seed=1)
    assert fit.estimate == pytest.approx([0.7 / 3, 1.4 / 3, 0.3], abs=1e-7)


def test_the_nearest_point_may_be_an_isolated_singular_one():
    model = hml.DistanceModel(coordinates=["x", "y"], equations=["y^2 - x^2*(x - 1)"])
    fit = hml.fit(model, [0.1, 0.1], seed=1)
    assert fit.estimate == pytest.approx([0, 0], abs=1e-12)
    assert fit.maximum == "global"


def test_the_nearest_matrix_of_rank_one_is_the_truncated_svd():
    data = np.random.default_rng(1).normal(size=(3, 3))
    left, values, right = np.linalg.svd(data)
    fit = hml.fit(hml.DistanceModel([[f"a{i}*b{j}" for j in range(3)] for i in range(3)]), data, seed=1)
    assert fit.estimate == pytest.approx(values[0] * np.outer(left[:, 0], right[0]))
    assert fit.maximum == "global"


def test_master_functions_and_objectives():
    assert hml.fit(hml.MasterModel(["x", "y", "1 - x - y"]), [1, 2, 3]).estimate == pytest.approx([1 / 6, 1 / 3, 1 / 2])
    assert "without bound" in hml.fit(hml.MasterModel(["x", "y", "1 + x + y"]), [1, 2, 3], seed=1).reason
    model = hml.ObjectiveModel("a log(s) + b log(t) - c s - d t", data=list("abcd"))
    assert hml.fit(model, [1, 2, 4, 5], seed=1).parameters == pytest.approx({"s": 0.25, "t": 0.4})


@pytest.mark.parametrize("sample_size", [8, 300, 10**9])
def test_em_finds_no_higher_likelihood(sample_size):
    generator = np.random.default_rng(sample_size)
    tables = generator.multinomial(sample_size, generator.dirichlet(np.ones(9), 4)).reshape(-1, 3, 3)
    for table, fit in zip(tables, hml.fit_many(hml.load_model("rank:3,3,2"), tables, seed=1)):
        left = generator.random((20, 3, 2))
        right = generator.random((20, 2, 3))
        for _ in range(300):
            ratio = table / (left @ right + 1e-300)
            left, right = left * (ratio @ right.mT) / sample_size, right * (left.mT @ ratio)
            right /= right.sum(axis=2, keepdims=True)
        best = (table * np.log(left @ right + 1e-300)).sum(axis=(1, 2)).max()
        assert fit.log_likelihood >= best - 1e-10 * sample_size
        assert abs(np.linalg.det(fit.estimate)) < 1e-11
        assert fit.estimate.min() >= 0


@pytest.mark.parametrize(
    ("domain", "message"),
    [(["t"], "expected an inequality"), (["s > 0"], "not a parameter"), (["t > 1 +"], "column 8")],
)
def test_an_invalid_domain_raises_a_specific_error(domain, message):
    with pytest.raises(hml.InputError, match=message):
        hml.fit(hml.DiscreteModel(["1", "t"], domain=domain), [1, 2])


def test_the_command_prints_json_and_writes_a_plot(tmp_path):
    for model, data in [("binomial:2", "8,6,5"), ("independence:2,2", "1,2,3,4"), ("rank:3,3,2", "7,1,3,2,6,2,4,5,9")]:
        result = CliRunner().invoke(main, ["fit", model, data, "--json", "--plot", str(tmp_path / "fit.svg")])
        assert json.loads(result.stdout)["maximum"] == "global"
        assert "log-likelihood" in (tmp_path / "fit.svg").read_text()
    assert CliRunner().invoke(main, ["fit", "binomial:2", "8,-6,5"]).exit_code == 2


def test_the_summary_uses_the_singular_for_one_degree_of_freedom():
    assert "on 1 degree of freedom" in str(hml.fit(hml.load_model("hardy-weinberg"), [8, 6, 5]))


def test_independence_with_a_zero_count_is_global():
    counts = np.array([[10, 0, 5], [4, 12, 9]])
    fit = hml.fit(hml.load_model("independence:2,3"), counts, seed=1)
    assert fit.maximum == "global"
    assert np.allclose(fit.estimate, np.outer(counts.sum(axis=1), counts.sum(axis=0)) / 40**2)


@pytest.mark.parametrize("seed", range(3))
def test_a_circle_centred_at_the_data_has_only_degenerate_critical_points(seed):
    fit = hml.fit(hml.DistanceModel(coordinates=["x", "y"], equations="x^2 + y^2 = 1"), [0, 0], seed=seed)
    assert {point.kind for point in fit.critical_points} <= {"degenerate"}
    assert fit.ties > 2


def test_parameters_in_a_corner_of_the_domain_are_exact():
    parameters = hml.fit(hml.load_model("binomial-mixture:2,4"), [10, 0, 0, 0, 7], seed=1).parameters
    assert sorted([parameters["t1"], parameters["t2"]]) == [0, 1]
    assert parameters["w1"] == pytest.approx(7 / 17 if parameters["t1"] else 10 / 17, abs=1e-14)


def test_standard_errors_of_an_implicit_model_with_a_zero_count():
    model = hml.DiscreteModel(coordinates=["a", "b", "c"], equations="b^2 = 4 a c")
    errors = hml.fit(model, [3, 0, 7], seed=1).standard_errors
    t = 0.3
    assert list(errors.values()) == pytest.approx(np.array([2 * t, 2 - 4 * t, 2 - 2 * t]) * (t * (1 - t) / 20) ** 0.5)


def test_a_variance_component_written_as_a_square_ends_on_the_boundary():
    model = hml.GaussianModel([["s + t^2", "t^2"], ["t^2", "s + t^2"]])
    negative, positive = (hml.fit(model, [[2, r], [r, 2]], covariance=True, samples=30, seed=1) for r in (-0.5, 0.5))
    assert (negative.on_boundary, negative.parameters["t"], positive.on_boundary) == (True, 0, False)
    assert hml.fit(hml.DiscreteModel(["1 + t^2", "2", "1"]), [1, 10, 5], seed=1).on_boundary


def test_singular_information_gives_no_standard_errors():
    flat = hml.fit(hml.load_model("correlation:2"), [[0.5, 0], [0, 0.5]], covariance=True, samples=100, seed=1)
    assert (flat.parameters, flat.standard_errors) == ({"r1_2": 0}, None)  # the score is a multiple of r^3
    model = hml.load_model("factor-analysis:3,1")
    sample = [[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]
    for seed in (1, 3, 4):  # only the product of two loadings is identified
        assert hml.fit(model, sample, covariance=True, samples=100, seed=seed).standard_errors is None


def test_an_empty_group_gives_ties_and_no_fractions():
    model = hml.DiscreteModel(["a", "1 - a", "b", "1 - b", "c", "1 - c"], domain=["0 <= a <= b", "b <= c <= 1"])
    fit = hml.fit(model, [1, 9, 0, 0, 3, 7], seed=1)
    assert fit.ties
    assert fit.exact is None
    assert 0.1 <= fit.parameters["b"] <= 0.3


def test_an_ill_conditioned_maximum_reaches_its_active_constraints():
    """One slice is fitted exactly, and the other by the independence model."""
    fit = hml.fit(hml.load_model("tensor-rank:2x2x2,2"), [20, 10, 10, 5, 10, 5, 5, 2], seed=1)
    fitted = np.array([20, 10, 10, 5, *np.outer([15, 7], [15, 7]).ravel() / 22])
    assert fit.on_boundary
    assert fit.log_likelihood == pytest.approx([20, 10, 10, 5, 10, 5, 5, 2] @ np.log(fitted / 67), abs=1e-11)


def test_the_summary_shows_information_criteria_of_zero():
    lines = str(hml.fit(hml.DiscreteModel(["1", "0"]), [5, 0], seed=1)).splitlines()
    assert ["AIC,", "BIC", "0.0000,", "0.0000"] in [line.split() for line in lines]


def test_the_stored_critical_points_support_slices():
    fit = hml.fit(hml.DistanceModel(["t", "t^2"]), [0, 1], seed=1)
    assert [point.kind for point in fit._estimate.critical_points[:0:-1]] == ["minimum", "maximum"]


@pytest.mark.parametrize("weight", [0, 0.0, "1 - 1", -1, Fraction(1, 10**400), 10**400], ids=range(6))
def test_a_weight_that_is_not_a_positive_double_is_rejected(weight):
    with pytest.raises(hml.InputError, match="weights"):
        hml.fit(hml.DistanceModel(["t", "t^2"], weights=[1, weight]), [0, 1])


def test_a_structural_zero_in_a_numerator_keeps_its_denominator():
    """The denominator excludes the component b = c, on which the data lie. The rest is b = 2 d."""
    model = hml.DiscreteModel(coordinates=list("abcd"), equations=["a", "a / (b - c) + (b - c) (b - 2 d)"])
    assert hml.fit(model, [0, 2, 2, 4], seed=1).estimate == pytest.approx([0, 0.5, 0.25, 0.25])

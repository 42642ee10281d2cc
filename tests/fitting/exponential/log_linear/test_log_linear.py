"""Fits of log-linear models."""

from fractions import Fraction
from itertools import combinations, product

import mpmath
import numpy as np
import pytest
from scipy.optimize import linprog

import homotopy_ml as hml
from homotopy_ml.data import read_counts
from homotopy_ml.fitting.exponential.log_linear.family import get_family
from homotopy_ml.fitting.exponential.log_linear.fit import fit_log_linear, has_positive_scaling
from homotopy_ml.fitting.exponential.log_linear.zero_margins import fit_zero_margin_face

TRIANGLE_FACETS = [[1, 2], [1, 3], [2, 3]]
CHAIN_FACETS = [[1, 2], [2, 3]]
METHODS = ["auto", "scaling", "newton"]


def fit_counts(model, data, method="auto"):
    return fit_log_linear(model, read_counts(data, model), method)


def build_margin_matrix(facets, levels):
    """Return the matrix that maps a flat table to its margins on `facets`."""
    cell_levels = np.indices(levels).reshape(len(levels), -1)
    blocks = []
    for facet in facets:
        axes = np.subtract(facet, 1)
        margin_indices = np.ravel_multi_index(cell_levels[axes], [levels[axis] for axis in axes])
        blocks.append(margin_indices == np.arange(margin_indices.max() + 1)[:, None])
    return np.vstack(blocks).astype(int)


def compute_facial_set(matrix, counts):
    """Return the cells that are positive in some table with a multiple of the data's statistics."""
    n = len(counts)
    matrix = np.vstack([np.ones(n), matrix])
    equations = np.hstack([matrix, matrix, -matrix @ (counts > 0)[:, None]])
    bounds = [(0, 1)] * n + [(0, None)] * (n + 1)
    costs = [-1] * n + [0] * (n + 1)
    solution = linprog(costs, A_eq=equations, b_eq=np.zeros(len(matrix)), bounds=bounds)
    return solution.x[:n] > 0.5


def assert_is_mle(estimate, matrix, counts, scaling=1):
    """Assert that the estimate satisfies Birch's equations, has the facial set as support, and lies in the model."""
    fitted = estimate.point.ravel()
    counts = counts.ravel()
    assert np.allclose(matrix @ fitted, matrix @ counts / counts.sum(), 1e-9, 1e-13)
    is_in_face = compute_facial_set(matrix, counts)
    assert np.array_equal(fitted > 0, is_in_face)
    design = np.vstack([np.ones(len(counts)), matrix]).T[is_in_face]
    logarithms = np.log((fitted / scaling)[is_in_face])
    assert np.allclose(design @ np.linalg.lstsq(design, logarithms)[0], logarithms, 0, 1e-8)
    assert estimate.dimension == np.linalg.matrix_rank(design) - 1
    assert estimate.on_boundary == (not is_in_face.all())
    assert estimate.cell_count == (None if is_in_face.all() else is_in_face.sum())


@pytest.mark.parametrize("seed", range(30))
def test_random_matrices_satisfy_birchs_equations(seed):
    generator = np.random.default_rng(seed)
    matrix = generator.integers(-1, 3, (generator.integers(1, 5), 9))
    scaling = generator.integers(1, 9, 9)
    counts = generator.poisson(generator.choice([0.3, 1, 20]), 9) + np.eye(9, dtype=int)[0]
    for method in METHODS:
        assert_is_mle(fit_counts(hml.ToricModel(matrix, scaling), counts, method), matrix, counts, scaling)


@pytest.mark.parametrize("seed", range(30))
def test_all_methods_agree_on_sparse_hierarchical_tables(seed):
    generator = np.random.default_rng(seed)
    levels = generator.integers(2, 4, 4).tolist()
    facet_lists = [
        TRIANGLE_FACETS,
        [*CHAIN_FACETS, [4]],
        list(combinations(range(1, 5), 2)),
        list(combinations(range(1, 5), 3)),
    ]
    facets = facet_lists[seed % 4]
    counts = generator.poisson(generator.choice([0.3, 0.7, 2]), levels)
    matrix = build_margin_matrix(facets, levels)
    estimates = [fit_counts(hml.ToricModel(facets=facets, levels=levels), counts, method) for method in METHODS]
    for estimate in [*estimates, fit_counts(hml.ToricModel(matrix), counts.ravel())]:
        assert_is_mle(estimate, matrix, counts)
    for estimate in estimates[1:]:
        assert estimate.parameters == pytest.approx(estimates[0].parameters, abs=1e-7)


@pytest.mark.parametrize("seed", range(6))
def test_the_facial_set_of_a_large_sparse_table(seed):
    levels = [5, 5, 5, 5, 3]
    facets = list(combinations(range(1, 6), 2))
    counts = np.random.default_rng(seed).poisson(0.02 + 0.004 * seed, levels)
    assert_is_mle(
        fit_counts(hml.ToricModel(facets=facets, levels=levels), counts), build_margin_matrix(facets, levels), counts
    )


@pytest.mark.parametrize("seed", range(6))
def test_zero_margins_in_a_model_with_many_parameters(seed):
    generator = np.random.default_rng(seed)
    model = hml.ToricModel(facets=TRIANGLE_FACETS, levels=[10, 9, 9])
    counts = generator.poisson([0.25, 0.4, 2][seed % 3], model.shape)
    counts[generator.random((10, 9)) <= 0.1] = 0
    if seed <= 3:
        counts[:, seed] = 0
    estimate = fit_counts(model, counts)
    assert_is_mle(estimate, build_margin_matrix(TRIANGLE_FACETS, model.shape), counts)
    assert estimate.parameters == pytest.approx(fit_counts(model, counts, "newton").parameters, abs=1e-7)


@pytest.mark.parametrize("mean", [0.05, 0.5, 20])
def test_facets_and_matrix_give_the_same_fit_of_a_large_table(mean):
    levels = [6, 5, 7, 6, 5]
    facets = list(combinations(range(1, 6), 2))
    counts = np.random.default_rng(1).poisson(mean, levels)
    matrix = build_margin_matrix(facets, levels)
    if mean <= 0.1:
        counts[0, 1] = 0
    model = hml.ToricModel(facets=facets, levels=levels)
    reference_fit = fit_counts(model, counts)
    assert np.allclose(matrix @ reference_fit.point.ravel(), matrix @ counts.ravel() / counts.sum(), 1e-11, 0)
    for other_fit in (
        fit_counts(model, counts, "newton"),
        fit_counts(hml.ToricModel(np.asfortranarray(matrix)), counts.ravel()),
    ):
        assert np.allclose(other_fit.point.ravel(), reference_fit.point.ravel(), 1e-9, 0)
        assert other_fit.dimension == reference_fit.dimension
    assert len(model.graph.nodes) < 10


@pytest.mark.parametrize(
    ("arguments", "counts"),
    [
        ({"matrix": [[0, 1, 2, 3]]}, [11, 7, 5, 2]),
        ({"matrix": [[1, 1, 0, 0, 2], [1, 0, 1, 0, 1]], "scaling": [1, 2, 3, "1/2", 5]}, [3, 9, 4, 7, 6]),
        ({"facets": TRIANGLE_FACETS, "levels": [2, 2, 2]}, [3, 9, 4, 7, 6, 11, 2, 5]),
    ],
)
def test_the_homotopy_finds_the_same_positive_point(arguments, counts):
    model = hml.ToricModel(**arguments)
    points = hml.critical_points(model, counts, seed=1).points
    (expected,) = [point.real for point in points if np.allclose(point.imag, 0) and (point.real > 0).all()]
    for method in ("scaling", "newton"):
        estimate = fit_counts(model, counts, method)
        assert estimate.method == method
        assert np.allclose(estimate.point, expected, 1e-10, 0)


def test_positive_margins_can_give_a_boundary_estimate():
    """Haberman's table: the data themselves are the extended estimate."""
    counts = np.array([0, 2, 3, 4, 5, 6, 7, 0])
    estimate = fit_counts(hml.ToricModel(facets=TRIANGLE_FACETS, levels=[2, 2, 2]), counts)
    assert (estimate.on_boundary, estimate.cell_count, estimate.dimension, estimate.compute_standard_errors()) == (
        True,
        6,
        5,
        None,
    )
    assert np.allclose(estimate.point.ravel(), counts / 27, 1e-12, 0)
    assert set(estimate.parameters.values()) == {None}


def test_the_odds_ratio_and_its_standard_error():
    model = hml.ToricModel(facets=[[1, 2]], levels=[2, 2])
    estimate = fit_counts(model, "Arm,Outcome,n\ndrug,yes,45\ndrug,no,15\nplacebo,yes,30\nplacebo,no,30")
    assert estimate.parameters["Arm[placebo]:Outcome[no]"] == pytest.approx(np.log(3))
    assert estimate.compute_standard_errors()["Arm[placebo]:Outcome[no]"] == pytest.approx(
        (1 / 45 + 1 / 15 + 2 / 30) ** 0.5
    )


def test_a_linearly_dependent_row_has_parameter_zero():
    estimate = fit_counts(hml.ToricModel([[0, 1, 2], [2, 1, 0]], [1, 2, 1]), [8, 6, 5])
    assert estimate.parameters == pytest.approx({"theta1": np.log(8 / 11), "theta2": 0})
    assert estimate.compute_standard_errors() == pytest.approx({"theta1": (38 * 8 / 19 * 11 / 19) ** -0.5})


def test_a_binomial_model_gives_fractions():
    result = hml.fit(hml.ToricModel([[0, 1, 2]], [1, 2, 1]), [8, 6, 5])
    assert result.exact["estimate"] == ["121/361", "176/361", "64/361"]


def test_a_decomposable_model_gives_fractions():
    counts = np.random.default_rng(1).integers(0, 50, (3, 2, 4))
    point = fit_counts(hml.ToricModel(facets=CHAIN_FACETS, levels=[3, 2, 4]), counts).compute_fractions().point
    for i, j, k in product(range(3), range(2), range(4)):
        numerator = counts[i, j].sum() * counts[:, j, k].sum()
        denominator = counts[:, j].sum() * counts.sum()
        assert point[i, j, k] == Fraction(int(numerator), int(denominator))


def test_the_refined_estimate_solves_the_likelihood_equation():
    estimate = fit_counts(hml.ToricModel([[0, 1, 2, 3]]), [11, 7, 5, 2])
    point = estimate.compute_digits(60).point
    t = point[1] / point[0]
    n = 25  # the total count
    b = 23  # the sufficient statistic
    assert abs((3 * n - b) * t**3 + (2 * n - b) * t**2 + (n - b) * t - b) < mpmath.mpf(10) ** -60
    assert estimate.compute_fractions() is None


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(10))
def test_accuracy_for_counts_from_one_to_a_billion(seed, method):
    counts = np.random.default_rng(seed).choice([0, 1, 2, 10**9, 3 * 10**9], (2, 3, 3))
    estimate = fit_counts(hml.ToricModel(facets=TRIANGLE_FACETS, levels=[2, 3, 3]), counts, method)
    refined_point = estimate.compute_digits(30).point.ravel()
    matrix = build_margin_matrix(TRIANGLE_FACETS, [2, 3, 3]).astype(object)
    assert max(abs(matrix @ (refined_point * int(counts.sum()) - counts.ravel()))) < 1e-20
    assert np.allclose(estimate.point.ravel(), refined_point.astype(float), 1e-5, 0)


@pytest.mark.parametrize("method", METHODS)
def test_structural_zeros_are_not_a_boundary(method):
    model = hml.ToricModel(facets=[[1], [2]], levels=[3, 3], scaling=1 - np.eye(3))
    estimate = fit_counts(model, [[0, 4, 2], [2, 0, 4], [4, 2, 0]], method)
    assert np.allclose(estimate.point, (1 - np.eye(3)) / 6)
    assert (estimate.on_boundary, estimate.dimension) == (False, 4)


def test_centring_a_large_covariate_does_not_change_the_fit():
    years = np.arange(2000, 2021)
    matrix = np.array([years, years**2, years**3])
    counts = np.random.default_rng(1).poisson(30, 21)
    centred_model = hml.ToricModel([(years - 2010) ** k for k in (1, 2, 3)])
    assert np.allclose(
        fit_counts(hml.ToricModel(matrix), counts).point, fit_counts(centred_model, counts).point, 1e-7, 0
    )


@pytest.mark.parametrize(
    ("scaling", "expected"),
    [(None, True), ([1, 0, "1/2"], True), ([0.5, 1, 2], True), ([1, -1, 2], False), ([1, "I", 1], False)],
)
def test_positive_scalings_are_recognised(scaling, expected):
    assert has_positive_scaling(hml.ToricModel([[0, 1, 2]], scaling)) == expected


@pytest.mark.parametrize("seed", [61, 179])
def test_margins_match_in_a_sparse_table_with_counts_of_one_and_a_trillion(seed):
    generator = np.random.default_rng(seed)
    levels = generator.integers(2, 4, 4).tolist()
    table = generator.choice([0, 0, 1, 1, 2, 10**12], levels)
    pairs = list(combinations(range(4), 2))
    fitted = hml.fit(hml.ToricModel(facets=[[i + 1, j + 1] for i, j in pairs], levels=levels), table).fitted
    assert all(np.allclose(fitted.sum(pair), table.sum(pair), 1e-10, 0.05) for pair in pairs)


def build_block_diagonal_counts(block_size):
    """Return a table of shape (2 * block_size,) * 3 with counts in two diagonal blocks, except on their diagonals."""
    block = np.random.default_rng(0).integers(1, 9, (block_size,) * 3)
    block[np.diag_indices(block_size, 3)] = 0
    return np.kron(np.eye(2, dtype=int)[:, :, None] * np.eye(2, dtype=int), block)


def test_the_dimension_of_a_face_beyond_the_dense_limit():
    """The model on two disjoint blocks is the direct sum of two models without three-way interaction."""
    block_size = 33
    counts = build_block_diagonal_counts(block_size)
    estimate = fit_counts(hml.ToricModel(facets=TRIANGLE_FACETS, levels=counts.shape), counts)
    block_rank = block_size**3 - (block_size - 1) ** 3
    assert (estimate.dimension, estimate.cell_count) == (2 * block_rank - 1, 2 * block_size**3)
    assert estimate.on_boundary
    assert estimate.not_global_reason is None


@pytest.mark.parametrize("seed", range(8))
def test_the_zero_margin_face_agrees_with_a_linear_program_and_a_dense_rank(seed):
    generator = np.random.default_rng(seed)
    levels = [4, 3, 5, 4]
    facets = [list(combinations(range(1, 5), 2)), [[1, 2, 3], [1, 4], [2, 4]]][seed % 2]
    counts = generator.poisson(2, levels) * (generator.random((4, 3, 1, 1)) > 0.3) * (generator.random((3, 1, 4)) > 0.3)
    model = hml.ToricModel(facets=facets, levels=levels)
    estimate = fit_counts(model, counts, "newton")
    matrix = build_margin_matrix(facets, levels)
    is_in_face = compute_facial_set(matrix, counts.ravel())
    face_fit = fit_zero_margin_face(
        get_family(model).hierarchy, counts.ravel() / counts.sum(), estimate.point.ravel(), np.zeros(counts.size)
    )
    assert face_fit.is_facial_set
    assert face_fit.dimension == np.linalg.matrix_rank(matrix[:, is_in_face]) - 1
    expected_coefficients = np.array(list(estimate.parameters.values()), float)
    assert np.allclose(face_fit.coefficients[1:], expected_coefficients, 0, 1e-8, equal_nan=True)


@pytest.mark.parametrize("fitted_value", [1e-3, 1e-12, 1e-17, 1e-30])
def test_margins_that_match_in_doubles_do_not_prove_a_face(fitted_value):
    """The two empty cells of Haberman's table are outside the face, although no margin is zero."""
    frequencies = np.array([0, 2, 3, 4, 5, 6, 7, 0]) / 27
    hierarchy = get_family(hml.ToricModel(facets=TRIANGLE_FACETS, levels=[2, 2, 2])).hierarchy
    fitted = np.maximum(frequencies, fitted_value)
    assert not fit_zero_margin_face(hierarchy, frequencies, fitted, np.zeros(8)).is_facial_set


def test_an_unproved_face_beyond_the_dense_limit_has_a_reason():
    """The empty cell in the first level of each axis has a fitted probability below 10^-20."""
    counts = build_block_diagonal_counts(33).astype(float)
    counts[0] *= 1e-7
    counts[:, 0] *= 1e-7
    counts[:, :, 0] *= 1e-7
    estimate = fit_counts(hml.ToricModel(facets=TRIANGLE_FACETS, levels=counts.shape), counts)
    assert "too small to be proved positive" in estimate.not_global_reason

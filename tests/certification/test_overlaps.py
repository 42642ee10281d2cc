"""The overlap sweep, compared with a test of all pairs and with constructed groups."""

from itertools import combinations

import numpy as np

from homotopy_ml.certification.overlaps import find_close_pairs, find_matches, group_points, select_representatives


def test_sweep_finds_the_same_pairs_as_brute_force():
    generator = np.random.default_rng(0)
    points = generator.normal(size=(80, 2)) + 1j * generator.normal(size=(80, 2))
    radii = generator.random((80, 2))
    expected_pairs = [
        [i, j] for i, j in combinations(range(80), 2) if (np.abs(points[i] - points[j]) <= radii[i] + radii[j]).all()
    ]
    assert len(expected_pairs) > 50
    assert find_close_pairs(points, radii).tolist() == expected_pairs


def test_trailing_terms_distinguish_points():
    points = np.array([[[1, 1e-30]], [[1, 2e-30]], [[1, 1e-30 + 1e-45]]], complex)
    assert find_close_pairs(points, 1e-40).tolist() == [[0, 2]]


def test_groups_are_transitive_and_exclude_points_that_are_not_finite():
    points = np.array([[2.0], [np.nan], [0.0], [9.0], [1.0], [np.nan]])
    assert [group.tolist() for group in group_points(points, 0.6)] == [[0, 2, 4], [1], [3], [5]]
    assert group_points(points[:0], 0.6) == []


def test_matches_pair_only_a_query_with_a_point():
    queries = np.array([[1.0, 2.0], [1.0, 2.0], [5.0, 2.0]])
    points = np.array([[7.0, 2.0], [7.0, 2.0], [1.05, 2.0]])
    assert find_matches(queries, 0.1, points).tolist() == [[0, 2], [1, 2]]
    assert find_matches(queries, 0.1, points[:0]).shape == (0, 2)


def test_only_a_selected_point_excludes_a_later_point():
    points = np.array([[0.0], [1.0], [2.0], [2.1]])
    radii = np.array([[9.0], [1.5], [1.5], [0.01]])
    assert select_representatives(points, radii).tolist() == [True, False, True, True]

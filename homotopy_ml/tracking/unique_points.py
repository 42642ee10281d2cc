"""Deduplicate points in O(n log n) time by short real keys that are compared with a tolerance."""

import numpy as np

from homotopy_ml.arithmetic.precision import concatenate_expansions, resize_expansions
from homotopy_ml.array_types import ComplexArray, ExpansionArray, FloatArray, IndexArray

# A key consists of random linear combinations of the log-moduli and phases of a point's image, so the comparison is
# relative in each coordinate. Points are refined until the error of their keys is a hundredth of the tolerance.
KEY_LENGTH = 4
KEY_TOLERANCE = 1e-7


def compute_bounded_keys(values: ComplexArray) -> FloatArray:
    """Return a key for each row of `values`. It uses z / (1 + |z|) instead of log z, so entries may be zero."""
    column_count = values.shape[1]
    weights = np.random.default_rng(0).normal(size=(column_count, KEY_LENGTH // 2)) / column_count**0.5
    complex_keys = np.einsum("pk,kj->pj", values / (1 + np.abs(values)), weights)
    return np.ascontiguousarray(complex_keys).view(float)


def find_first_matches(sorted_keys: FloatArray, queries: FloatArray) -> IndexArray:
    """Return, for each query, the index of the first key within `KEY_TOLERANCE` in every column, or -1.

    `sorted_keys` must be sorted by their first column.
    """
    matches = np.full(len(queries), -1)
    first_column = np.ascontiguousarray(sorted_keys[:, 0])
    candidates = np.searchsorted(first_column, queries[:, 0] - KEY_TOLERANCE)
    range_stops = np.searchsorted(first_column, queries[:, 0] + KEY_TOLERANCE)
    pending = np.flatnonzero(candidates < range_stops)
    while len(pending):
        is_match = (np.abs(sorted_keys[candidates[pending]] - queries[pending]) < KEY_TOLERANCE).all(axis=1)
        matches[pending[is_match]] = candidates[pending[is_match]]
        candidates[pending] += 1
        pending = pending[~is_match & (candidates[pending] < range_stops[pending])]
    return matches


def label_matching_keys(keys: FloatArray) -> IndexArray:
    """Return a group label for each key. Matching keys have the same label."""
    order = np.argsort(keys[:, 0], kind="stable")
    labels = np.empty_like(order)
    labels[order] = find_first_matches(keys[order], keys[order])
    return labels


class UniquePoints:
    """A growing set of points with distinct keys. Points keep their index, and indexing returns expansions.

    Few points need more than double precision, so the trailing terms of those are stored separately.
    """

    def __init__(self, dimension: int) -> None:
        self._leading_terms = np.zeros((0, dimension), complex)
        self._trailing_terms = np.zeros((0, dimension, 0), complex)
        # The index of the point that each row of `_trailing_terms` belongs to.
        self._multiterm_indices = np.zeros(0, np.int64)
        self._sorted_keys = np.zeros((0, KEY_LENGTH))
        # The index of the point that each row of `_sorted_keys` belongs to.
        self._key_indices = np.zeros(0, np.int64)

    def __len__(self) -> int:
        return len(self._key_indices)

    def __getitem__(self, selection: IndexArray | slice) -> ExpansionArray:
        indices = np.arange(*selection.indices(len(self))) if isinstance(selection, slice) else selection
        points = self._leading_terms[indices][..., None]
        if not len(self._multiterm_indices):
            return points
        rows = np.flatnonzero(np.isin(indices, self._multiterm_indices))
        if len(rows):
            trailing_terms = self._trailing_terms[np.searchsorted(self._multiterm_indices, indices[rows])]
            trailing_count = 1 + int(np.flatnonzero(trailing_terms.any(axis=(0, 1)))[-1])
            points = resize_expansions(points, 1 + trailing_count)
            points[rows, :, 1:] = trailing_terms[..., :trailing_count]
        return points

    @property
    def points(self) -> ExpansionArray:
        return self[:]

    def add_points(self, points: ExpansionArray, keys: FloatArray) -> IndexArray:
        """Insert the points whose keys are new, and return the index in this set of each of `points`."""
        order = np.argsort(keys[:, 0], kind="stable")
        indices = np.empty(len(keys), np.int64)
        matches = find_first_matches(self._sorted_keys, keys[order])
        is_stored = matches >= 0
        indices[order[is_stored]] = self._key_indices[matches[is_stored]]
        new_rows = order[~is_stored]
        if len(new_rows):
            # New points can duplicate each other, so only the first of each group is stored.
            first_rows, groups = np.unique(label_matching_keys(keys[new_rows]), return_inverse=True)
            indices[new_rows] = len(self) + groups
            representatives = new_rows[first_rows]
            self._append_points(points[representatives])
            insertion_indices = np.searchsorted(self._sorted_keys[:, 0], keys[representatives, 0])
            self._sorted_keys = np.insert(self._sorted_keys, insertion_indices, keys[representatives], axis=0)
            self._key_indices = np.insert(self._key_indices, insertion_indices, indices[representatives])
        return indices

    def _append_points(self, points: ExpansionArray) -> None:
        old_count = len(self)
        new_count = old_count + len(points)
        if new_count > len(self._leading_terms):
            capacity = new_count + new_count // 4
            self._leading_terms.resize((capacity, points.shape[1]), refcheck=False)
        self._leading_terms[old_count:new_count] = points[..., 0]
        multiterm_rows = np.flatnonzero(points[..., 1:].any(axis=(1, 2)))
        if len(multiterm_rows):
            self._trailing_terms = concatenate_expansions([self._trailing_terms, points[multiterm_rows, :, 1:]])
            self._multiterm_indices = np.append(self._multiterm_indices, old_count + multiterm_rows)

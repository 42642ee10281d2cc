"""Compare points that have error radii: one sweep for the overlapping pairs, and the groups that those pairs form.

A disc is (real, imag, radius) along the last axis. Points are rows of doubles, of shape (points, coordinates), or of
expansions, of shape (points, coordinates, terms). Their radii broadcast to (points, coordinates).
"""

import numpy as np

from homotopy_ml.arithmetic.precision import concatenate_expansions, resize_expansions
from homotopy_ml.array_types import ComplexArray, ExpansionArray, FloatArray, IndexArray, Mask, NumericArray

# Covers the rounding errors in the comparison of two discs.
_ROUNDING_MARGIN = 1.001
# Bounds the relative error of rounding an expansion, or one term of a sum, to a double.
_DOUBLE_ERROR = 1e-15
# Pairs are compared in blocks to bound the memory, because m equal points give m^2 / 2 pairs.
_PAIRS_PER_BLOCK = 2**16


def are_disjoint(first: FloatArray, second: FloatArray) -> Mask:
    """Return where two arrays of discs are provably disjoint."""
    with np.errstate(all="ignore"):
        distances = np.maximum(np.abs(first[..., 0] - second[..., 0]), np.abs(first[..., 1] - second[..., 1]))
        return distances > (first[..., 2] + second[..., 2]) * _ROUNDING_MARGIN


def find_overlapping_discs(discs: FloatArray) -> IndexArray:
    """Return the index pairs of the rows whose discs may overlap in every column.

    `discs` has the shape (rows, columns, 3). The method is sweep and prune along the real axis of the first column.
    """
    with np.errstate(all="ignore"):
        centres = discs[:, 0, 0]
        radii = discs[:, 0, 2]
        lower_bounds = np.nan_to_num(np.nextafter(centres - radii, -np.inf), nan=-np.inf)
        upper_bounds = np.nan_to_num(np.nextafter(centres + radii, np.inf), nan=np.inf)
    order = np.argsort(lower_bounds, kind="stable")
    lower_bounds = lower_bounds[order]
    upper_bounds = upper_bounds[order]
    overlapping_pairs = [np.zeros((0, 2), int)]
    # The sorted positions of the intervals that may still overlap the interval `offset` positions later.
    positions = np.arange(len(order))
    for offset in range(1, len(order)):
        positions = positions[positions + offset < len(order)]
        positions = positions[lower_bounds[positions + offset] <= upper_bounds[positions]]
        if not len(positions):
            break
        candidates = np.column_stack([order[positions], order[positions + offset]])
        is_separated = are_disjoint(discs[candidates[:, 0]], discs[candidates[:, 1]]).any(axis=1)
        overlapping_pairs.append(candidates[~is_separated])
    return np.concatenate(overlapping_pairs)


def subtract_expansions(minuend: ExpansionArray, subtrahend: ExpansionArray) -> ComplexArray:
    """Return `minuend` - `subtrahend`, rounded to doubles. The terms are summed from the leading one."""
    term_count = max(minuend.shape[-1], subtrahend.shape[-1])
    return (resize_expansions(minuend, term_count) - resize_expansions(subtrahend, term_count)).cumsum(axis=-1)[..., -1]


@np.errstate(all="ignore")
def find_close_pairs(points: NumericArray, radii: FloatArray | float) -> IndexArray:
    """Return the pairs (i, j), i < j, of `points` that differ by at most the sum of their `radii` in every coordinate.

    The pairs are sorted. A point that is not finite is in no pair.
    """
    points = _to_expansions(points)
    radii = np.broadcast_to(radii, points.shape[:2])
    centres = points.sum(axis=-1)
    finite_rows = np.flatnonzero(np.isfinite(centres).all(axis=1))
    # The sweep uses a generic linear form, because many distinct points can share one coordinate.
    coordinate_count = points.shape[1]
    weights = np.exp(1j * np.arange(coordinate_count) ** 2) / max(coordinate_count, 1)
    forms = (centres * weights).sum(axis=1)
    form_radii = ((radii + coordinate_count * _DOUBLE_ERROR * np.abs(centres)) * np.abs(weights)).sum(axis=1)
    discs = np.column_stack([forms.real, forms.imag, form_radii])[finite_rows, None]
    candidates = np.sort(finite_rows[find_overlapping_discs(discs)])
    is_close = np.zeros(len(candidates), bool)
    for start in range(0, len(candidates), _PAIRS_PER_BLOCK):
        block = slice(start, start + _PAIRS_PER_BLOCK)
        first, second = candidates[block].T
        distances = np.abs(subtract_expansions(points[first], points[second]))
        is_close[block] = (distances <= radii[first] + radii[second]).all(axis=1)
    pairs = candidates[is_close]
    return pairs[np.lexsort(pairs.T[::-1])]


def find_matches(
    queries: NumericArray, query_radii: FloatArray | float, points: NumericArray, point_radii: FloatArray | float = 0.0
) -> IndexArray:
    """Return the sorted pairs (index in `queries`, index in `points`) that are close, as in `find_close_pairs`."""
    all_points = concatenate_expansions([_to_expansions(queries), _to_expansions(points)])
    radii = np.vstack([np.broadcast_to(query_radii, queries.shape[:2]), np.broadcast_to(point_radii, points.shape[:2])])
    pairs = find_close_pairs(all_points, radii)
    pairs[:, 1] -= len(queries)
    return pairs[(pairs[:, 0] < len(queries)) & (pairs[:, 1] >= 0)]


@np.errstate(all="ignore")
def select_representatives(points: NumericArray, radii: FloatArray | float) -> Mask:
    """Return a mask that excludes each point that is within its own `radii` of an earlier selected point.

    Only selected points are compared with the rest, because a large cluster has quadratically many close pairs.
    """
    points = _to_expansions(points)
    radii = np.broadcast_to(radii, points.shape[:2])
    is_selected = np.ones(len(points), bool)
    for index in range(len(points) - 1):
        if is_selected[index]:
            distances = np.abs(subtract_expansions(points[index + 1 :], points[index, None]))
            is_selected[index + 1 :] &= ~(distances <= radii[index + 1 :]).all(axis=1)
    return is_selected


def label_groups(points: NumericArray, radii: FloatArray | float) -> IndexArray:
    """Return for each point the smallest index in its connected component of the graph of `find_close_pairs`."""
    first, second = find_close_pairs(points, radii).T
    labels = np.arange(len(points))
    while (labels[first] != labels[second]).any():
        smaller_labels = np.minimum(labels[first], labels[second])
        np.minimum.at(labels, first, smaller_labels)
        np.minimum.at(labels, second, smaller_labels)
    return labels


def group_points(points: NumericArray, radii: FloatArray | float) -> list[IndexArray]:
    """Return the indices of each group of `label_groups`, in increasing order."""
    if not len(points):
        return []
    labels = label_groups(points, radii)
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _to_expansions(points: NumericArray) -> ExpansionArray:
    return points if points.ndim == 3 else points[..., None]

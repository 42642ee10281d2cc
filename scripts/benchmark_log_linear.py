"""Time log-linear fits on about 10^5 cells against ipfn and statsmodels, on one thread.

The time of homotopy_ml includes building the model and reading the counts. The times of the other packages exclude
building their margins and designs. The exit status is 1 unless every fit by facets is at least twice as fast as theirs.

    pip install ipfn statsmodels
    OPENBLAS_NUM_THREADS=1 python scripts/benchmark_log_linear.py
"""

import contextlib
import io
import sys
import warnings
from collections.abc import Callable
from itertools import combinations
from time import process_time
from typing import NamedTuple

import numpy as np
import statsmodels.api as sm
from ipfn.ipfn import ipfn

import homotopy_ml as hml
from homotopy_ml.array_types import FloatArray, IntegerArray

Faces = list[tuple[int, ...]]

# statsmodels needs minutes and gigabytes for a dense design with more entries than this.
MAX_DESIGN_ENTRIES = 21_000_000
MAX_MATRIX_ENTRIES = 4 * MAX_DESIGN_ENTRIES
MIN_SPEEDUP = 2
# The number of levels of each variable, and the facets with axes numbered from 0.
CASES = {
    "10^5, all two-way": ([10] * 5, list(combinations(range(5), 2))),
    "10^5, all three-way": ([10] * 5, list(combinations(range(5), 3))),
    "10^5, five-cycle": ([10] * 5, [(0, 1), (1, 2), (2, 3), (3, 4), (0, 4)]),
    "10^5, chain": ([10] * 5, [(0, 1), (1, 2), (2, 3), (3, 4)]),
    "10^5, independence": ([10] * 5, [(axis,) for axis in range(5)]),
    "50 x 50 x 40, all two-way": ([50, 50, 40], list(combinations(range(3), 2))),
    "2^17, all two-way": ([2] * 17, list(combinations(range(17), 2))),
}


class Timing(NamedTuple):
    seconds: float
    probabilities: FloatArray


def time_fit(fit_table: Callable[[], FloatArray], repeat_count: int) -> Timing:
    """Return the least CPU time of `repeat_count` calls, and the normalised fit."""
    min_seconds = np.inf
    for _ in range(repeat_count):
        start_time = process_time()
        fitted = fit_table()
        min_seconds = min(min_seconds, process_time() - start_time)
    return Timing(min_seconds, fitted.ravel() / fitted.sum())


def simulate_counts(levels: list[int], facets: Faces) -> IntegerArray:
    """Return Poisson counts with a mean of 5, from a random point of the model."""
    generator = np.random.default_rng(1)
    log_means = np.zeros(levels)
    for facet in facets:
        term_shape = [length if axis in facet else 1 for axis, length in enumerate(levels)]
        log_means += generator.normal(0, len(facets) ** -0.5, term_shape)
    return generator.poisson(5 * np.exp(log_means) / np.exp(log_means).mean())


def build_indicator_rows(levels: list[int], faces: Faces, first_level: int) -> IntegerArray | None:
    """Return one row per face and combination of its levels from `first_level` on, or None if that is too large."""
    shapes = [[levels[axis] - first_level for axis in face] for face in faces]
    if sum(map(np.prod, shapes)) * np.prod(levels) > MAX_MATRIX_ENTRIES:
        return None
    cell_levels = np.indices(levels).reshape(len(levels), -1) - first_level
    rows = []
    for face, shape in zip(faces, shapes):
        rows += [(combination == cell_levels[list(face)].T).all(axis=1) for combination in np.ndindex(*shape)]
    return np.array(rows, np.int64)


def time_homotopy_ml(counts: IntegerArray, levels: list[int], facets: Faces) -> dict[str, Timing]:
    """Time the model given by its facets and, if that fits in memory, by its matrix."""
    model_facets = [[axis + 1 for axis in facet] for facet in facets]
    timings = {
        "facets": time_fit(lambda: hml.fit(hml.ToricModel(facets=model_facets, levels=levels), counts).estimate, 3)
    }
    matrix = build_indicator_rows(levels, facets, first_level=0)
    if matrix is not None:
        timings["matrix"] = time_fit(lambda: hml.fit(hml.ToricModel(matrix=matrix), counts.ravel()).estimate, 3)
    return timings


def time_other_packages(counts: IntegerArray, levels: list[int], facets: Faces) -> dict[str, Timing]:
    margins = [counts.sum(axis=tuple(set(range(len(levels))) - set(facet))).astype(float) for facet in facets]

    def fit_with_ipfn() -> FloatArray:
        with contextlib.redirect_stdout(io.StringIO()):
            return ipfn(np.ones(levels), margins, list(map(list, facets)), convergence_rate=1e-8).iteration()

    timings = {"ipfn": time_fit(fit_with_ipfn, 2)}
    faces = set()
    for facet in facets:
        for order in range(1, len(facet) + 1):
            faces.update(combinations(facet, order))
    rows = build_indicator_rows(levels, sorted(faces), first_level=1)
    if rows is not None and rows.size <= MAX_DESIGN_ENTRIES:
        design = sm.add_constant(rows.T.astype(float))
        timings["statsmodels"] = time_fit(lambda: sm.GLM(counts.ravel(), design, sm.families.Poisson()).fit().mu, 1)
    return timings


def run_case(name: str, levels: list[int], facets: Faces) -> float:
    """Print the times, and return the speedup of the fit by facets over the fastest other package."""
    counts = simulate_counts(levels, facets)
    library_timings = time_homotopy_ml(counts, levels, facets)
    baseline_timings = time_other_packages(counts, levels, facets)
    timings = library_timings | baseline_timings
    for timing in timings.values():
        assert np.allclose(timing.probabilities, timings["facets"].probabilities, rtol=1e-4, atol=0)
    baseline_seconds = min(timing.seconds for timing in baseline_timings.values())
    speedups = {label: baseline_seconds / timing.seconds for label, timing in library_timings.items()}
    times_text = ", ".join(f"{label} {1000 * timing.seconds:,.0f} ms" for label, timing in timings.items())
    speedups_text = ", ".join(f"{speedup:.1f} by {label}" for label, speedup in speedups.items())
    print(f"{name}: {times_text}; ratio {speedups_text}", flush=True)
    return speedups["facets"]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    min_speedup = min(run_case(name, levels, facets) for name, (levels, facets) in CASES.items())
    sys.exit(1 if min_speedup < MIN_SPEEDUP else 0)

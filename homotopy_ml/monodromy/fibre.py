"""The size of a generic fibre of a parametrization: the number of parameter values per point of the model.

Two solutions with the same image can be continued so that their images stay equal. Continuing each such pair until its
first member is a fixed base point gives an element of that point's fibre. Continuing pairs of those elements composes
them, and is repeated until the set is closed.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from homotopy_ml.algebra.derivatives import build_jacobian
from homotopy_ml.algebra.expression import substitute_expressions
from homotopy_ml.algebra.modular import RandomPoint
from homotopy_ml.algebra.pivots import find_pivot_columns
from homotopy_ml.algebra.problem import System
from homotopy_ml.array_types import ComplexArray
from homotopy_ml.monodromy.loops import StagnationCounter, track_through_vertices
from homotopy_ml.runtime.context import Context
from homotopy_ml.tracking.homotopy import Homotopy
from homotopy_ml.tracking.options import DEFAULT
from homotopy_ml.tracking.parameter_homotopy import build_quadratic_path_expressions
from homotopy_ml.tracking.unique_points import UniquePoints, compute_bounded_keys

_MIN_PAIRS_PER_ITERATION = 32
_PAIRS_PER_ELEMENT = 4
_MAX_ITERATIONS_WITHOUT_PROGRESS = 2
_TRACKER_OPTIONS = replace(DEFAULT, max_precision_level=1).tighten_tolerances()


def compute_fibre_size(system: System, fibre_pairs: Sequence[ComplexArray], context: Context) -> int:
    """Return the size of the fibre that `fibre_pairs` generate. Each pair has shape (2, unknown)."""
    if not fibre_pairs:
        return 1
    homotopy = _build_fibre_homotopy(system)
    n = len(system.unknowns)
    base_point = context.sample_complex_normal(n)
    fibre = UniquePoints(n)
    fibre.add_points(base_point[None, :, None], compute_bounded_keys(base_point[None]))
    pairs = np.array(fibre_pairs)
    stagnation = StagnationCounter(len(fibre))
    while stagnation.work_without_progress < _MAX_ITERATIONS_WITHOUT_PROGRESS:
        endpoints = track_through_vertices(
            homotopy, pairs[:, 1, :, None], [pairs[:, 0], base_point], context, [_TRACKER_OPTIONS], quadratic_scale=1.0
        ).points
        fibre.add_points(endpoints, compute_bounded_keys(endpoints[..., 0]))
        stagnation.record_iteration(len(fibre))
        pair_count = _MIN_PAIRS_PER_ITERATION + _PAIRS_PER_ELEMENT * len(fibre)
        pairs = fibre.points[..., 0][context.generator.integers(len(fibre), size=(pair_count, 2))]
    return len(fibre)


def _build_fibre_homotopy(system: System) -> Homotopy:
    """Return f(x) - f(y(t)), where f is a maximal independent set of image coordinates and y a quadratic path."""
    graph = system.unknowns[0].graph
    n = len(system.unknowns)
    image_jacobian = RandomPoint().evaluate_matrix(build_jacobian(system.image, system.unknowns), n)
    coordinates = [system.image[index] for index in find_pivot_columns(image_jacobian.transpose())]
    time = graph.make_symbol("time#")
    parameters, path = build_quadratic_path_expressions(time, n)
    targets = substitute_expressions(coordinates, dict(zip(system.unknowns, path)))
    equations = [coordinate - target for coordinate, target in zip(coordinates, targets)]
    return Homotopy(equations, system.unknowns, time, parameters)

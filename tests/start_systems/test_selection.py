import numpy as np
import pytest
from scipy.spatial import ConvexHull

import homotopy_ml as hml
from homotopy_ml.algebra.equation_set import to_equation_set
from homotopy_ml.algebra.polynomial import expand_polynomials
from homotopy_ml.algebra.tape import compile_tape
from homotopy_ml.arithmetic.interpreter import evaluate_to_doubles
from homotopy_ml.arithmetic.precision import DOUBLE
from homotopy_ml.runtime.context import Context
from homotopy_ml.start_systems.mixed_cells import compute_mixed_cells
from homotopy_ml.start_systems.selection import select_start_system
from homotopy_ml.tracking.duplicates import find_near_duplicates

EIGENVALUE_EQUATIONS = ["l*x - x - 2*y - z", "l*y - 3*x - y + z", "l*z - x + y - 5*z", "x + 2*y + 3*z - 1"]


@pytest.mark.parametrize("seed", range(20))
def test_mixed_volume_is_the_alternating_sum_of_volumes(seed):
    generator = np.random.default_rng(seed)
    supports = [
        np.unique([*generator.integers(5, size=(5, 3)), *np.eye(4, 3, dtype=int) + k], axis=0) for k in range(3)
    ]
    expected = 0
    for subset in range(1, 8):
        points = np.zeros((1, 3))
        for k in range(3):
            if subset >> k & 1:
                points = (points[:, None] + supports[k]).reshape(-1, 3)
        expected -= (-1) ** subset.bit_count() * ConvexHull(points).volume
    cells = compute_mixed_cells(supports, [generator.random(len(support)) for support in supports], generator)
    assert sum(cells.volumes) == round(expected)


@pytest.mark.parametrize(
    ("method", "expected_path_count"), [("total-degree", 8), ("multihomogeneous", 3), ("polyhedral", 3)]
)
def test_start_points_are_distinct_roots(method, expected_path_count):
    system = to_equation_set(EIGENVALUE_EQUATIONS)
    with Context(seed=1) as context:
        start_system = select_start_system(
            method, system.unknowns, expand_polynomials(system.equations, system.unknowns), context
        )
        points = start_system.compute_roots(np.arange(start_system.path_count))
    residuals = evaluate_to_doubles(
        compile_tape([system.unknowns], start_system.build_equations()), DOUBLE, points[..., None]
    )
    assert len(points) == expected_path_count
    assert not find_near_duplicates(points).any()
    assert np.abs(residuals).max() < 1e-9


@pytest.mark.parametrize("method", ["multihomogeneous", "polyhedral"])
@pytest.mark.parametrize(("name", "degree"), [("twisted-cubic", 3), ("chy:6", 6)])
def test_ml_degree_from_each_start_system(name, degree, method):
    result = hml.ml_degree(hml.load_model(name), method=method, seed=1)
    assert (result.degree, result.method, result.endings["regular"]) == (degree, method, degree)

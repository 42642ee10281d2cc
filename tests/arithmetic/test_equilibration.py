import numpy as np
import pytest
from flint import arb

from homotopy_ml.arithmetic.equilibration import equilibrate

MATRIX = np.array([[2.0, 1.0, 0.0], [1.0, -3.0, 1.0], [0.0, 1.0, 0.0]])


def test_rows_and_columns_have_unit_norms():
    matrices = np.stack([MATRIX * [[1e-90], [1], [1e40]] * [1e70j, 1e-30, 1], MATRIX])
    scaled, row_scales, column_scales = equilibrate(matrices)
    assert np.abs(scaled).max(axis=1) == pytest.approx(1, rel=0.2)
    assert np.abs(scaled).max(axis=2) == pytest.approx(1, rel=0.2)
    assert np.diag(row_scales[0]) @ matrices[0] @ np.diag(column_scales[0]) == pytest.approx(scaled[0])


def test_symmetric_scaling_preserves_the_inertia():
    units = np.array([1e-60, 1e50, 1e-3])
    scaled = equilibrate(MATRIX * np.outer(units, units), symmetric=True).matrices
    assert scaled == pytest.approx(scaled.T)
    assert np.sign(np.linalg.eigvalsh(scaled)).tolist() == np.sign(np.linalg.eigvalsh(MATRIX)).tolist()


def test_balls_are_scaled_beyond_the_range_of_doubles():
    units = np.array([arb(2) ** -5000, arb(2) ** 3000], object)
    scaled = equilibrate(np.outer(units, units) * np.array([[4, 1], [1, 4]], object), symmetric=True).matrices
    assert scaled.astype(float) / float(scaled[0, 0]) == pytest.approx(np.array([[1, 0.25], [0.25, 1]]))

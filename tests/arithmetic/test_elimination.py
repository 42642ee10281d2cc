import numpy as np
import pytest

from homotopy_ml.arithmetic.elimination import factorize_matrix, solve_factorized


@pytest.mark.parametrize("n", [1, 2, 5, 12])
def test_one_factorization_solves_several_systems(n):
    rng = np.random.default_rng(n)
    matrix = rng.normal(size=(n, n)) + 1j * rng.normal(size=(n, n))
    matrix[range(n - 1), range(n - 1)] = 0  # forces row swaps
    row_scales = 10.0 ** rng.integers(-30, 30, size=(n, 1))
    memory = (row_scales * matrix).ravel().tolist() + [0j] * n
    reals = [1.0] * (2 * n)
    factorize_matrix(memory, 0, n, n, reals, 0, n)
    for _ in range(3):
        expected = rng.normal(size=n)
        memory[n * n :] = ((row_scales * matrix) @ expected).tolist()
        solve_factorized(memory, 0, n, n, reals, n, n * n, 1)
        np.testing.assert_allclose(memory[n * n :], expected, atol=1e-10)

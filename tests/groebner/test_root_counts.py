import math
import random

import numpy as np
import pytest
from flint import nmod_mat

from homotopy_ml.algebra.equation_set import to_equation_set
from homotopy_ml.algebra.polynomial import expand_polynomials
from homotopy_ml.groebner.f4 import GroebnerBasis, IdealGenerators
from homotopy_ml.groebner.modular_linalg import EchelonForm, multiply_matrices
from homotopy_ml.groebner.rur import RationalUnivariateRepresentation
from homotopy_ml.groebner.standard_monomials import compute_dimension, compute_standard_monomials
from homotopy_ml.groebner.torsion import compute_isolated_part
from homotopy_ml.runtime.budget import BudgetExceededError, WorkBudget

PRIME = 2**31 - 1


def compute_basis(equations, seconds=10):
    system = to_equation_set(equations)
    return GroebnerBasis(
        IdealGenerators.from_polynomials(expand_polynomials(system.equations, system.unknowns), 1), WorkBudget(seconds)
    )


def count_roots(basis):
    return len(compute_standard_monomials(basis.leading_monomials, WorkBudget(10)))


def build_cyclic_system(n):
    def multiply_consecutive_variables(start, length):
        return "*".join(f"x{(start + j) % n}" for j in range(length))

    sums = [" + ".join(multiply_consecutive_variables(i, length) for i in range(n)) for length in range(1, n)]
    return [*sums, multiply_consecutive_variables(0, n) + " - 1"]


@pytest.mark.parametrize("seed", range(5))
def test_linear_algebra_agrees_with_flint(seed):
    rng = np.random.default_rng(seed)
    left = rng.integers(PRIME, size=(40, 9))
    right = rng.integers(PRIME, size=(9, 23))
    right[:, rng.random(23) >= 0.7] = 0
    expected = nmod_mat(left.tolist(), PRIME) * nmod_mat(right.tolist(), PRIME)
    rows = multiply_matrices(left, right, PRIME)
    echelon = EchelonForm(23, PRIME)
    assert nmod_mat(rows.tolist(), PRIME) == expected
    assert len(echelon.add_rows(rows[:4])) + len(echelon.add_rows(rows[4:])) == expected.rank()
    null_vector = echelon.compute_null_vector(rng.integers(PRIME, size=23))
    assert not multiply_matrices(rows, null_vector[:, None], PRIME).any()
    expected_rows = expected.rref()[0].tolist()[: echelon.rank]
    assert echelon.compute_reduced_rows().tolist() == [list(map(int, row)) for row in expected_rows]


@pytest.mark.parametrize(("n", "root_count"), [(3, 6), (5, 70), (6, 156)])
def test_root_counts_of_cyclic_systems(n, root_count):
    assert count_roots(compute_basis(build_cyclic_system(n))) == root_count


@pytest.mark.parametrize("seed", range(10))
def test_generic_equations_attain_the_bezout_bound(seed):
    rng = random.Random(seed)
    degrees = [rng.randint(1, 4) for _ in range(3)]

    def sample_affine_form():
        return "(" + " + ".join(f"{rng.randint(1, 10**6)}*{x}" for x in ("x", "y", "z", "I")) + ")"

    equations = ["*".join(sample_affine_form() for _ in range(d)) + f" + {sample_affine_form()}^{d}" for d in degrees]
    assert count_roots(compute_basis(equations)) == math.prod(degrees)


def test_inconsistent_equations_and_curves():
    assert count_roots(compute_basis(["x*y - 1", "x*(y - 1)", "y^2 - 4"])) == 0
    assert compute_dimension(compute_basis(build_cyclic_system(4)).leading_monomials, WorkBudget(1)) == 1
    assert compute_dimension(compute_basis(["a*b", "b*c", "c*d", "d*e", "e*a"]).leading_monomials, WorkBudget(1)) == 2


@pytest.mark.parametrize(
    ("equations", "root_count"),
    [
        (["(y - x^2)*(x - 3)^2", "(y - x^2)*(y - 1)"], 2),
        (["x^2", "x*y"], 0),  # an embedded point is not an isolated root
        (["z*(x^3 - 2)", "z*(y^2 - x)", "z*(z - 1)^2"], 12),
        (["x*z*(x - 1)", "y*z*(y - 1)", "z*(x + y)*(z - 1)"], 3),
    ],
)
def test_isolated_roots_are_separated_from_positive_dimensional_components(equations, root_count):
    assert (
        count_roots(GroebnerBasis(compute_isolated_part(compute_basis(equations), WorkBudget(10)), WorkBudget(10)))
        == root_count
    )


def test_a_curve_alone_has_no_torsion():
    assert compute_isolated_part(compute_basis(["y - x^2", "z - x^3"]), WorkBudget(10)) is None


def test_roots_are_lifted_with_their_multiplicities():
    basis = compute_basis(["(x - I)^2*(7*x - 3)", "y - x^2*10^30 - I/3"])
    points, multiplicities = RationalUnivariateRepresentation(
        basis, compute_standard_monomials(basis.leading_monomials, WorkBudget(1)), 2, WorkBudget(10)
    ).compute_roots(WorkBudget(10))
    expected = {2: [1j, -1e30 + 1j / 3], 1: [3 / 7, 9e30 / 49 + 1j / 3]}
    assert sorted(multiplicities) == [1, 2]
    for point, multiplicity in zip(points.astype(complex), multiplicities):
        np.testing.assert_allclose(point.view(float), np.array(expected[multiplicity]).view(float), 1e-15, 1e-300)


def test_exceeding_the_budget_raises():
    with pytest.raises(BudgetExceededError):
        compute_basis(build_cyclic_system(9), seconds=0.05)

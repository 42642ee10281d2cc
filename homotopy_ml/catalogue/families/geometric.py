"""Families from geometry and physics: generic polynomials, Fermat hypersurfaces, scattering and Grassmannians."""

from itertools import combinations
from math import comb

from homotopy_ml.catalogue.families.builders import (
    build_generic_forms,
    build_symmetric_matrix,
    check_arguments,
    compute_minors,
    format_sum,
    make_names,
)
from homotopy_ml.models.base import Model, check_parameter_count
from homotopy_ml.models.discrete import DiscreteModel, MasterModel


def generic_polynomials(unknowns: int, *degrees: int, draw: int = 0) -> Model:
    """A product of powers of generic polynomials with these degrees."""
    check_arguments(unknowns >= 1, "at least one unknown")
    check_arguments(len(degrees) > unknowns or set(degrees) == {1}, "more polynomials than unknowns")
    check_parameter_count(unknowns)
    return MasterModel(build_generic_forms(["1", *make_names("x", unknowns)], degrees, draw))


def hyperplanes(unknowns: int, n: int, *, draw: int = 0) -> Model:
    """A product of powers of n generic affine-linear forms."""
    check_arguments(n >= 1, "n of at least 1")
    degrees = [1] * n
    return generic_polynomials(unknowns, *degrees, draw=draw)


def _make_projective_coordinates(n: int) -> list[str]:
    check_arguments(n >= 1, "n of at least 1")
    check_parameter_count(n + 1)
    return [f"p{k}" for k in range(n + 1)]


def complete_intersection(n: int, *degrees: int, draw: int = 0) -> Model:
    """The zeros of generic forms with these degrees in projective space of dimension n."""
    check_arguments(len(degrees) <= n, "at most n degrees")
    coordinates = _make_projective_coordinates(n)
    return DiscreteModel(coordinates=coordinates, equations=build_generic_forms(coordinates, degrees, draw))


def fermat(n: int, degree: int) -> Model:
    """The hypersurface p_0^d + ... + p_n^d = 0."""
    check_arguments(degree >= 2, "a degree of at least 2")
    coordinates = _make_projective_coordinates(n)
    return DiscreteModel(coordinates=coordinates, equations=format_sum(f"{p}^{degree}" for p in coordinates))


def chy(n: int) -> Model:
    """The scattering equations of n particles: n points on a line, with three of them at 0, 1 and infinity."""
    check_arguments(n >= 4, "n of at least 4")
    check_parameter_count(n - 3)
    points = make_names("x", n - 3)
    differences_from_one = [f"{x} - 1" for x in points]
    pairwise_differences = [f"{x} - {y}" for x, y in combinations(points, 2)]
    return MasterModel([*points, *differences_from_one, *pairwise_differences])


def cegm(k: int, n: int) -> Model:
    """The scattering equations of n points in projective space of dimension k - 1, with k + 1 of them fixed."""
    check_arguments(2 <= k <= min(n - 2, 8), "k from 2 to n - 2, and at most 8")
    check_parameter_count((k - 1) * (n - k - 1))
    check_arguments(comb(n, k) <= 20_000, "at most 20,000 minors")
    block = [[f"x{i}_{j}" if i > 0 and j > 0 else "1" for j in range(n - k)] for i in range(k)]
    # The maximal minors of [identity | block] are the block's minors of all sizes.
    minor_sizes = range(1, min(k, n - k) + 1)
    return MasterModel([minor for minor in compute_minors(block, *minor_sizes) if minor != "1"])


def _build_pluecker_coordinates(k: int, n: int) -> list[str]:
    """Return the maximal minors of the k x n matrix [identity | parameters]."""
    check_arguments(1 <= k < n, "k from 1 to n - 1")
    check_parameter_count(k * (n - k))
    rows = []
    for i in range(k):
        identity_row = ["1" if i == j else "0" for j in range(k)]
        rows.append(identity_row + make_names(f"x{i + 1}_", n - k))
    return compute_minors(rows, k)


def grassmannian(k: int, n: int) -> Model:
    """Probabilities proportional to the maximal minors of a k x n matrix."""
    return DiscreteModel(_build_pluecker_coordinates(k, n))


def squared_grassmannian(k: int, n: int) -> Model:
    """Probabilities proportional to the squared maximal minors of a k x n matrix: a projection point process."""
    return DiscreteModel([f"({minor})^2" for minor in _build_pluecker_coordinates(k, n)])


def determinantal_process(n: int) -> Model:
    """A random subset of n items, with probabilities proportional to the principal minors of a symmetric matrix."""
    check_arguments(1 <= n <= 8, "n from 1 to 8")
    kernel = build_symmetric_matrix(n, lambda i, j: f"t{i}_{j}")
    return DiscreteModel(["1", *compute_minors(kernel, *range(1, n + 1), principal=True)])

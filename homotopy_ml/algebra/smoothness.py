"""Tests, modulo a prime, of whether the closure of a parametrized variety in its torus is smooth or singular."""

import random
from collections.abc import Sequence
from functools import reduce
from itertools import combinations_with_replacement
from math import comb, prod

from flint import nmod, nmod_mat, nmod_mpoly, nmod_mpoly_ctx

from homotopy_ml.algebra.derivatives import build_jacobian
from homotopy_ml.algebra.expression import Expr, evaluate_in_ring, find_denominators
from homotopy_ml.algebra.matrices import Matrix, build_determinant, multiply_matrices
from homotopy_ml.algebra.modular import PRIME, RandomPoint
from homotopy_ml.algebra.rational import compute_exact_degrees
from homotopy_ml.algebra.rings import ExpansionTooLarge, RationalFunction
from homotopy_ml.algebra.variety import Variety

# Computing the dimension of the span of this many functions takes about a second.
_MAX_SPAN_FUNCTIONS = 1_000
# The highest degree at which `is_embedded` looks for an inverse of the parametrization.
_MAX_INVERSE_DEGREE = 3
# The limit on the degree of a curve's numerators and denominators, which bounds the cost of the resultants.
_MAX_CURVE_DEGREE = 40
# The limit on the size n of a minor, whose Laplace expansion has 2^n subminors.
_MAX_MINOR_SIZE = 10


def _compute_span_dimension(functions: Sequence[Expr], sample_count: int) -> int:
    """Return the dimension of the linear span of `functions`, or `sample_count` if that is smaller."""
    return nmod_mat([RandomPoint(seed).evaluate_expressions(functions) for seed in range(sample_count)], PRIME).rank()


def is_linear(coordinates: Sequence[Expr], dimension: int) -> bool:
    """Return whether the variety of this `dimension` is dense in its affine span."""
    return _compute_span_dimension([coordinates[0].graph.one, *coordinates], dimension + 2) == dimension + 1


def is_toric(monomials: Sequence[Expr], unknowns: Sequence[Expr]) -> bool:
    """Return whether the image of `monomials` is dense in a coset of a subtorus.

    It is if the logarithmic Jacobian has the same column space at two random points.
    """
    n = len(unknowns)
    log_jacobian = build_jacobian([monomial.log() for monomial in monomials], unknowns)
    first_tangents = RandomPoint(0).evaluate_matrix(log_jacobian, n).transpose().tolist()
    second_tangents = RandomPoint(1).evaluate_matrix(log_jacobian, n).transpose().tolist()
    return nmod_mat(first_tangents + second_tangents, PRIME).rank() == n


def find_determinantal_flattening(
    entries: Sequence[Expr], shape: Sequence[int], dimension: int
) -> tuple[int, int] | None:
    """Find a flattening of the table `entries` whose cone, of this `dimension`, is dense in the matrices of its rank.

    Return the flattening's row count and rank, or None. The rows are indexed by leading axes of `shape`.
    """
    values = RandomPoint().evaluate_expressions(entries)
    for axis_count in range(1, len(shape)):
        row_count = prod(shape[:axis_count])
        column_count = len(values) // row_count
        rank = nmod_mat(row_count, column_count, values, PRIME).rank()
        if dimension == rank * (row_count + column_count - rank):
            return row_count, rank
    return None


def is_binomial(polynomial: Expr, unknowns: Sequence[Expr]) -> bool:
    """Return whether `polynomial` is homogeneous and has at most two terms.

    For random vectors a, the functions x -> f(a_1 x_1, ..., a_n x_n) span one dimension per term of f, so a 3 x 3
    matrix of their values is singular if there are at most two terms.
    """
    points = [RandomPoint(seed) for seed in range(7)]
    vectors = [point.evaluate_expressions(unknowns) for point in points]
    scalings = vectors[:3]
    arguments = vectors[3:6]
    scalar = vectors[6][0]

    def evaluate_at_product(*factors: Sequence[nmod]) -> nmod:
        coordinates = map(prod, zip(*factors))
        return points[0].evaluate_expressions([polynomial], dict(zip(unknowns, coordinates)))[0]

    degree = compute_exact_degrees([polynomial], unknowns)[0]
    scaled_value = evaluate_at_product(vectors[0], [scalar] * len(unknowns))
    if scaled_value != evaluate_at_product(vectors[0]) * scalar**degree:
        return False
    return nmod_mat([[evaluate_at_product(a, x) for x in arguments] for a in scalings], PRIME).rank() <= 2


def is_embedded(coordinates: Sequence[Expr], unknowns: Sequence[Expr], allow_negative_exponents: bool = True) -> bool:
    """Return whether the unknowns and the reciprocals of the poles are polynomials of low degree in `coordinates`.

    With `allow_negative_exponents` they are Laurent polynomials. They invert the parametrization on the entire closure
    of its image, which is therefore isomorphic to an open subset of the parameter space.
    """
    one = coordinates[0].graph.one
    target_functions = [*unknowns, *(pole**-1 for pole in find_denominators(coordinates))]
    generators = []
    for coordinate in (one, *coordinates):
        generators.append(coordinate)
        if allow_negative_exponents:
            generators.append(coordinate**-1)
    generators = list(dict.fromkeys(generator.split_coefficient()[1] for generator in generators))
    if set(target_functions) <= set(generators):
        return True
    for degree in range(1, _MAX_INVERSE_DEGREE + 1):
        if comb(len(generators) + degree - 1, degree) > _MAX_SPAN_FUNCTIONS:
            break
        factor_tuples = combinations_with_replacement(generators, degree)
        monomials = list(dict.fromkeys(prod(factors, start=one) for factors in factor_tuples))
        sample_count = len(monomials) + 1
        extended_dimension = _compute_span_dimension([*monomials, *target_functions], sample_count)
        if extended_dimension == _compute_span_dimension(monomials, sample_count):
            return True
    return False


def is_smooth_curve(coordinates: Sequence[Expr], parameter: Expr) -> bool | None:
    """Return whether a rational curve has no cusp and no double point in the torus, or None if its degree is too high.

    The singular points are the common zeros of the differences f(s) - f(t) over all coordinates f, after removing
    their common factor. Resultants of random combinations eliminate t.
    """
    point = RandomPoint()
    context = nmod_mpoly_ctx.get(("s", "t"), PRIME)
    # A random Möbius transformation of the parameter moves every special point away from infinity.
    a, b, c = (int(point.draw_residue()) for _ in range(3))

    def convert_constant(leaf: Expr) -> RationalFunction:
        return RationalFunction.from_polynomial(context.constant(int(point.evaluate_expressions([leaf])[0])))

    def evaluate_coordinates(x: nmod_mpoly) -> list[RationalFunction]:
        return evaluate_in_ring(coordinates, convert_constant, {parameter: RationalFunction(x * a + b, x + c)})

    try:
        functions_of_s, functions_of_t = map(evaluate_coordinates, context.gens())
    except ExpansionTooLarge:
        return None
    # The curve leaves the torus where one of these is zero.
    boundary_polynomials = [polynomial for f in functions_of_s for polynomial in (f.numerator, f.denominator)]
    if max(polynomial.total_degree() for polynomial in boundary_polynomials) > _MAX_CURVE_DEGREE:
        return None
    differences = [
        f.numerator * g.denominator - g.numerator * f.denominator for f, g in zip(functions_of_s, functions_of_t)
    ]
    common_factor = reduce(lambda left, right: left.gcd(right), differences)

    def draw_combination() -> nmod_mpoly:
        terms = (difference / common_factor * int(point.draw_residue()) for difference in differences)
        return sum(terms, context.constant(0))

    first, second, third = (draw_combination() for _ in range(3))
    eliminant = first.resultant(second, "t").gcd(first.resultant(third, "t"))
    # The resultants also vanish where the leading coefficients do, because of a common root at t = infinity.
    leading_coefficient = first
    for _ in range(first.degrees()[1]):
        leading_coefficient = leading_coefficient.derivative("t")
    for polynomial in [leading_coefficient, *boundary_polynomials]:
        eliminant = _remove_common_factors(eliminant, polynomial)
    return eliminant.is_constant()


def _remove_common_factors(polynomial: nmod_mpoly, other: nmod_mpoly) -> nmod_mpoly:
    """Divide `polynomial` by all powers of the factors that it shares with `other`."""
    while not polynomial.is_zero():
        common_factor = polynomial.gcd(other)
        if common_factor.is_constant():
            break
        polynomial = polynomial / common_factor
    return polynomial


def build_singular_locus(variety: Variety, codimension: int) -> Variety | None:
    """Return the subvariety on which the Jacobian drops rank, or None if its minors exceed the size limit.

    It is defined by (dimension + 1) random combinations of the minors, which have no other common zero on `variety`.
    """
    graph = variety.graph
    n = len(variety.unknowns)
    complete_intersection, residual_equations = variety.build_complete_intersection(codimension)
    minor_size = len(complete_intersection)
    if minor_size > _MAX_MINOR_SIZE:
        return None
    sparse_rows = build_jacobian([*variety.ambient_equations, *variety.equation_degrees], variety.unknowns)
    rows = [[row.get(j, graph.zero) for j in range(n)] for row in sparse_rows]
    ambient_rows = rows[: len(variety.ambient_equations)]
    equation_rows = rows[len(variety.ambient_equations) :]
    rng = random.Random(0)

    def draw_matrix(row_count: int, column_count: int) -> Matrix:
        return [
            [graph.make_complex(complex(rng.gauss(), rng.gauss())) for _ in range(column_count)]
            for _ in range(row_count)
        ]

    minors = []
    for _ in range(n - minor_size + 1):
        combined_rows = multiply_matrices(draw_matrix(codimension, len(equation_rows)), equation_rows)
        minors.append(build_determinant(multiply_matrices([*ambient_rows, *combined_rows], draw_matrix(n, minor_size))))
    return Variety(variety.unknowns, complete_intersection, [*residual_equations, *minors], variety.poles)

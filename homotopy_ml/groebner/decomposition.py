"""The absolutely irreducible components of an affine variety, computed modulo a random prime.

The components of dimension d meet d random hyperplanes in the isolated roots of the sliced system. As the constant
term t of the last hyperplane varies, those roots trace a curve, which by Bertini's theorem has one component of the
same degree and multiplicity for each of them. The characteristic polynomial of a random linear form u on the roots is
the equation F(t, u) of a plane projection of that curve, so the components correspond to the absolute factors of F.

The prime, the hyperplanes and the form are drawn from the seed. No tolerance is involved.
"""

import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import gcd

import numpy as np
from flint import nmod_mat, nmod_mpoly, nmod_mpoly_ctx, nmod_poly

from homotopy_ml.algebra.polynomial import Polynomial
from homotopy_ml.array_types import IntegerArray
from homotopy_ml.groebner.f4 import GroebnerBasis, IdealGenerators, PrimeField
from homotopy_ml.groebner.hypersurfaces import count_absolute_factors, find_hypersurface_components
from homotopy_ml.groebner.ideal import Ideal
from homotopy_ml.groebner.rur import RationalUnivariateRepresentation
from homotopy_ml.groebner.saturation import add_inverse_variables
from homotopy_ml.runtime.budget import BudgetExceededError, WorkBudget

# Multivariate factoring cannot be interrupted, and takes seconds at a few times this degree.
_MAX_HYPERSURFACE_DEGREE = 100
# Estimated seconds to factor a polynomial of degree D: this times D^2 in one variable, and times D^3 in two.
_FACTORING_SECONDS = 1e-6
# A curve that this many samples have not proved irreducible almost certainly needs interpolation.
_IRREDUCIBILITY_SAMPLE_COUNT = 25


@dataclass(frozen=True)
class IrreducibleComponent:
    """`multiplicity` is 1 if the equations are reduced at a general point of the component."""

    dimension: int
    degree: int
    multiplicity: int


@dataclass(frozen=True)
class _Specialization(PrimeField):
    """A field with a value for t. A Gröbner basis replays its row reductions for it, as for another prime."""

    offset: int


class _DegenerateSliceError(Exception):
    """The random choices were not generic, which has a probability of about (matrix size) / prime."""


def decompose_polynomials(
    polynomials: Sequence[Polynomial],
    nonzero: Sequence[Polynomial],
    seed: int,
    budget: WorkBudget,
    *,
    min_dimension: int = 0,
    max_dimension: int | None = None,
    coordinate_count: int | None = None,
) -> list[IrreducibleComponent]:
    """Return the irreducible components over the complex numbers, by descending dimension and degree.

    The variety is the closure of the set where all `polynomials` vanish and none of `nonzero` does. `polynomials` must
    have at least one entry, which may be zero. An isolated point has dimension 0 and degree 1. Only dimensions from
    `min_dimension` to `max_dimension` are examined. Degrees refer to the first `coordinate_count` variables, by default
    all, and the equations must determine the other variables from those.

    Raises BudgetExceededError if the estimated cost exceeds `budget`.
    """
    variable_count = polynomials[0].exponents.shape[1]
    coordinate_count = coordinate_count or variable_count
    equations = [polynomial for polynomial in polynomials if len(polynomial)]
    if not all(map(len, nonzero)):
        return []
    if max_dimension is None:
        max_dimension = coordinate_count
    # By Krull's theorem, the codimension is at most the number of equations.
    dimensions = range(max(min_dimension, variable_count - len(equations)), max_dimension + 1)
    if not equations:
        return [IrreducibleComponent(variable_count, 1, 1)] if variable_count in dimensions else []
    generators = IdealGenerators.from_polynomials(add_inverse_variables(equations, nonzero), seed)
    max_degree = max(equation.degree for equation in equations)
    is_factorable = coordinate_count == variable_count and max_degree <= _MAX_HYPERSURFACE_DEGREE
    rng = random.Random(generators.field.prime)
    components = []
    for dimension in dimensions:
        if dimension == variable_count:
            continue
        if dimension == variable_count - 1 and is_factorable:
            factors = find_hypersurface_components(equations, nonzero, seed)
        else:
            factors = _find_components_of_dimension(generators, dimension, coordinate_count, rng, budget)
        components += [IrreducibleComponent(dimension, degree, multiplicity) for degree, multiplicity in factors]
    return sorted(components, key=lambda component: (-component.dimension, -component.degree, component.multiplicity))


def _find_components_of_dimension(
    generators: IdealGenerators, dimension: int, coordinate_count: int, rng: random.Random, budget: WorkBudget
) -> list[tuple[int, int]]:
    """Return the degree and the multiplicity of each component of this `dimension`."""
    while True:
        sliced_generators = _add_hyperplanes(generators, dimension, coordinate_count, rng)
        representation = _represent_isolated_roots(sliced_generators, coordinate_count, budget)
        if representation is None:
            return []
        if dimension == 0:
            return [(1, multiplicity) for multiplicity in representation.multiplicities]
        if representation.distinct_root_count * representation.eliminant_seconds > budget.seconds:
            with suppress(BudgetExceededError):
                cheaper_representation = _represent_from_curve_basis(
                    generators, dimension, coordinate_count, rng, budget
                )
                representation = cheaper_representation or representation
        try:
            return _factor_curve(_sample_eliminants(representation, sliced_generators.field, rng, budget), rng, budget)
        except _DegenerateSliceError:
            continue


def _represent_from_curve_basis(
    generators: IdealGenerators, dimension: int, coordinate_count: int, rng: random.Random, budget: WorkBudget
) -> RationalUnivariateRepresentation | None:
    """Slice a Gröbner basis of the curve, so that each value of t repeats only the last row reductions.

    That basis may cost a quarter of the remaining `budget`, and the unused part is refunded.
    """
    curve_budget = WorkBudget(budget.seconds / 4, budget.poll_cancellation)
    budget.spend(curve_budget.seconds)
    curve_basis = GroebnerBasis(_add_hyperplanes(generators, dimension - 1, coordinate_count, rng), curve_budget)
    budget.refund(curve_budget.seconds)
    sliced_generators = _add_hyperplanes(curve_basis.extract_generators(), 1, coordinate_count, rng)
    return _represent_isolated_roots(sliced_generators, coordinate_count, budget)


def _add_hyperplanes(
    generators: IdealGenerators, hyperplane_count: int, coordinate_count: int, rng: random.Random
) -> IdealGenerators:
    """Append random affine equations in the coordinates. A `_Specialization` sets the last constant term."""
    support = np.eye(coordinate_count + 1, generators.variable_count, dtype=int)
    support[-1] = 0
    coefficients = [rng.randrange(1, generators.field.prime) for _ in range(hyperplane_count * len(support))]
    residues = np.concatenate([generators.compute_residues(generators.field), np.array(coefficients, np.int64)])

    def get_residues(field: PrimeField) -> IntegerArray:
        if isinstance(field, _Specialization):
            return np.append(residues[:-1], field.offset)
        return residues

    supports = [*generators.supports, *[support] * hyperplane_count]
    return IdealGenerators(supports, get_residues, generators.is_real, generators.field, seconds_per_prime=0.0)


def _represent_isolated_roots(
    generators: IdealGenerators, coordinate_count: int, budget: WorkBudget
) -> RationalUnivariateRepresentation | None:
    """Return the representation of the isolated roots, or None if there are none."""
    isolated_part = Ideal(generators, budget).find_isolated_part(budget)
    return isolated_part.build_representation(coordinate_count, budget) if isolated_part else None


def _sample_eliminants(
    representation: RationalUnivariateRepresentation, field: PrimeField, rng: random.Random, budget: WorkBudget
) -> Iterator[tuple[int, dict[int, nmod_poly]]]:
    """Yield distinct random values of t, each with the squarefree factors of F(t, u) by multiplicity."""
    used_offsets = set()
    while True:
        offset = rng.randrange(1, field.prime)
        if offset in used_offsets:
            continue
        used_offsets.add(offset)
        eliminant = representation.compute_eliminant(_Specialization(field.prime, field.imaginary_unit, offset), budget)
        if eliminant is None:
            raise _DegenerateSliceError
        factors = {multiplicity: factor for factor, multiplicity in eliminant.factor_squarefree()[1]}
        multiplicities = [power for power in sorted(factors) for _ in range(factors[power].degree())]
        if multiplicities != representation.multiplicities:
            raise _DegenerateSliceError
        yield offset, factors


def _factor_curve(
    samples: Iterator[tuple[int, dict[int, nmod_poly]]], rng: random.Random, budget: WorkBudget
) -> list[tuple[int, int]]:
    """Return the degree and the multiplicity of each absolute factor of F."""
    curves: dict[int, _PlaneCurve] = {}
    sample_count = 0
    while not curves or not all(curve.is_determined for curve in curves.values()):
        seconds_before = budget.seconds
        offset, factors = next(samples)
        sample_count += 1
        if sample_count == _IRREDUCIBILITY_SAMPLE_COUNT:
            degree = max(curve.degree for curve in curves.values() if not curve.is_determined)
            seconds_per_sample = seconds_before - budget.seconds
            budget.require((degree - sample_count) * seconds_per_sample)
        for multiplicity, factor in factors.items():
            curve = curves.setdefault(multiplicity, _PlaneCurve(factor.degree(), factor.modulus()))
            if not curve.is_determined:
                budget.spend(_FACTORING_SECONDS * curve.degree**2)
                curve.add_sample(offset, factor)
    components = []
    for multiplicity, curve in curves.items():
        components += [(degree, multiplicity) for degree in curve.compute_factor_degrees(rng, budget)]
    return components


class _PlaneCurve:
    """A squarefree polynomial in t and u of total degree `degree`, monic in u, known at some values of t.

    The degree of a factor over the prime field is a sum of factor degrees in every sample. If an irreducible
    polynomial has k conjugate absolute factors, k divides every such degree. So a few samples usually prove absolute
    irreducibility, and only a reducible curve needs the `degree` + 1 samples that interpolation takes.
    """

    def __init__(self, degree: int, prime: int) -> None:
        self.degree = degree
        self._prime = prime
        self._samples: dict[int, nmod_poly] = {}
        self._possible_degrees = set(range(1, degree))
        self._degree_gcd = degree

    def add_sample(self, offset: int, polynomial: nmod_poly) -> None:
        """Record the `polynomial` in u at t = `offset`, and narrow down the possible degrees of factors."""
        self._samples[offset] = polynomial
        subset_sums = {0}
        for factor, _ in polynomial.factor()[1]:
            subset_sums |= {total + factor.degree() for total in subset_sums}
            self._degree_gcd = gcd(self._degree_gcd, factor.degree())
        self._possible_degrees &= subset_sums

    @property
    def _is_proved_irreducible(self) -> bool:
        return not self._possible_degrees and self._degree_gcd == 1

    @property
    def is_determined(self) -> bool:
        return self._is_proved_irreducible or len(self._samples) > self.degree

    def compute_factor_degrees(self, rng: random.Random, budget: WorkBudget) -> list[int]:
        """Return the degree of each absolute factor. The curve must satisfy `is_determined`."""
        if self._is_proved_irreducible:
            return [self.degree]
        budget.spend(_FACTORING_SECONDS * self.degree**3)
        degrees = []
        for factor, _ in self._interpolate().factor()[1]:
            factor_count = count_absolute_factors(factor, self._prime, rng)
            degrees += [int(factor.total_degree()) // factor_count] * factor_count
        return degrees

    def _interpolate(self) -> nmod_mpoly:
        """Return the polynomial in t and u, by solving the Vandermonde system of the samples."""
        vandermonde = [[pow(offset, k, self._prime) for k in range(self.degree + 1)] for offset in self._samples]
        values = nmod_mat([polynomial.coeffs() for polynomial in self._samples.values()], self._prime)
        rows = nmod_mat(vandermonde, self._prime).solve(values).tolist()
        terms = {}
        for i, row in enumerate(rows):
            terms.update({(i, j): int(value) for j, value in enumerate(row) if value != 0})
        polynomial = nmod_mpoly_ctx.get(("t", "u"), self._prime).from_dict(terms)
        if polynomial.total_degree() != self.degree:
            raise _DegenerateSliceError
        return polynomial

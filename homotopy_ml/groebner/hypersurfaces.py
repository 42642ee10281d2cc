"""The irreducible hypersurfaces on which polynomials vanish, from their greatest common divisor modulo a prime."""

import random
from collections.abc import Sequence
from functools import reduce
from math import gcd

from flint import nmod_mpoly, nmod_mpoly_ctx

from homotopy_ml.algebra.polynomial import Polynomial
from homotopy_ml.groebner.f4 import IdealGenerators

# An absolutely irreducible factor has a rational point on at least about half of all lines, so this many lines all miss
# with a probability of about 2^-40.
_MAX_LINE_COUNT = 40


def find_hypersurface_components(
    polynomials: Sequence[Polynomial], nonzero: Sequence[Polynomial], seed: int
) -> list[tuple[int, int]]:
    """Return the degree and the multiplicity of each component of codimension 1 over the complex numbers.

    Components on which one of `nonzero` vanishes identically are omitted. `polynomials` must not all be zero.
    """
    if not all(map(len, nonzero)):
        return []
    # The generators omit zero polynomials, which would shift the boundary between the two groups.
    polynomials = [polynomial for polynomial in polynomials if len(polynomial)]
    generators = IdealGenerators.from_polynomials([*polynomials, *nonzero], seed)
    prime = generators.field.prime
    ring = nmod_mpoly_ctx.get(("x", polynomials[0].exponents.shape[1]), prime)
    residues = iter(generators.compute_residues(generators.field).tolist())
    modular_polynomials = [
        ring.from_dict({tuple(monomial): next(residues) for monomial in support.tolist()})
        for support in generators.supports
    ]
    common_divisor = reduce(nmod_mpoly.gcd, modular_polynomials[: len(polynomials)])
    modular_nonzero = modular_polynomials[len(polynomials) :]
    components = []
    for factor, multiplicity in common_divisor.factor()[1]:
        if all(factor.gcd(polynomial).is_constant() for polynomial in modular_nonzero):
            factor_count = count_absolute_factors(factor, prime, random.Random(seed))
            components += [(int(factor.total_degree()) // factor_count, int(multiplicity))] * factor_count
    return components


def count_absolute_factors(polynomial: nmod_mpoly, prime: int, rng: random.Random) -> int:
    """Return the number of factors, over the algebraic closure, of a `polynomial` that is irreducible modulo `prime`.

    That number divides the degree of every irreducible factor of the restriction to a generic line.
    """
    ring = nmod_mpoly_ctx.get("t", prime)
    degree_gcd = int(polynomial.total_degree())
    for _ in range(_MAX_LINE_COUNT):
        if degree_gcd == 1:
            break
        line = [ring.gen(0) * rng.randrange(prime) + rng.randrange(prime) for _ in polynomial.degrees()]
        _, factors = polynomial.compose(*line, ctx=ring).factor()
        degree_gcd = gcd(degree_gcd, *(int(factor.total_degree()) for factor, _ in factors))
    return degree_gcd

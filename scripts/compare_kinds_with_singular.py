"""Compare random implicit, distance and Gaussian models with Gröbner bases modulo a prime.

    python scripts/compare_kinds_with_singular.py --models 400 > results/singular-kinds.csv

Singular counts the solutions of textbook Lagrange equations, which it derives itself.
"""

import argparse
import itertools
import random
from itertools import combinations_with_replacement

from compare_with_singular import PRIME, generate_polynomial, run_singular, sample_small_integer, write_comparisons

import homotopy_ml as hml

COLUMNS = "seed kind exact degree completeness agrees seconds model"
# Several equations are kept only if they are a reduced complete intersection, off the zeros of `poles`.
IMPLICIT_PROGRAM = """
LIB "elim.lib"; ring r = {prime}, ({x}, l(1..{c})), dp; ideal x = {x}; ideal f = {equations}; ideal u = {data};
ideal v = std(sat(f, {poles})[1]); ideal s = std(sat(v + minor(jacob(f), {c}), {poles})[1]);
if (dim(v) != {n} or dim(s) == {n}) {{ "redundant"; quit; }}
int i; int j; poly g; ideal critical = f;
for (i = 1; i <= {n}; i++) {{
  g = 0; for (j = 1; j <= {c}; j++) {{ g = g + l(j) * diff(f[j], x[i]); }}
  critical = critical, {score};
}}
vdim(groebner(critical)); quit;
"""
GAUSSIAN_PROGRAM = """
LIB "linalg.lib"; ring r = {prime}, ({x}, y), dp; ideal x = {x}; matrix A[3][3] = {entries}; matrix S[3][3] = {data};
S = S + transpose(S); matrix B = adjoint(A); ideal critical = y * det(A) - 1; int i;
if (det(A) == 0 or rank(jacob(ideal(A))) < {n}) {{ "redundant"; quit; }}
for (i = 1; i <= {n}; i++) {{ critical = critical, trace(({score}) * diff(A, x[i])); }}
vdim(groebner(critical)); quit;
"""


def replace_brackets(text):
    return text.replace("[", "(").replace("]", ")")


def format_random_residues(rng, count):
    return ",".join(str(rng.randrange(1, PRIME)) for _ in range(count))


def generate_homogeneous_polynomial(rng, names, degree):
    monomials = list(combinations_with_replacement(names, degree))
    support = rng.sample(monomials, min(rng.randint(2, 5), len(monomials)))
    return "(" + "+".join("*".join([sample_small_integer(rng), *monomial]) for monomial in support) + ")"


def generate_implicit_model(rng, is_discrete):
    extra_coordinates = 1 if is_discrete else 0
    dimension = rng.randint(2, 3)
    names = list("abcd")[: dimension + extra_coordinates]

    def generate_factor():
        degree = rng.randint(1, 3)
        return (
            generate_homogeneous_polynomial(rng, names, degree)
            if is_discrete
            else generate_polynomial(rng, names, degree, rng.randint(2, 5))
        )

    equation_count = rng.randint(1, dimension - 1)
    equations = []
    for _ in range(equation_count):
        is_reducible = rng.randint(0, 1) == 1 and equation_count == 1
        factor_count = 2 if is_reducible else 1
        equations.append(replace_brackets("*".join(generate_factor() for _ in range(factor_count))))
    constraints = list(equations)
    if is_discrete:
        constraints.append("+".join(names) + "-1")
    program = IMPLICIT_PROGRAM.format(
        prime=PRIME,
        x=",".join(names),
        n=len(names),
        c=len(constraints),
        equations=",".join(constraints),
        data=format_random_residues(rng, len(names)),
        poles="*".join(names) if is_discrete else "ideal(1)",
        score="u[i] - x[i] * g" if is_discrete else "u[i] - x[i] - g",
    )
    model_class = hml.DiscreteModel if is_discrete else hml.DistanceModel
    return model_class, {"coordinates": names, "equations": equations}, program


def generate_gaussian_model(rng, is_covariance):
    names = list("abcd")[: rng.randint(1, 4)]
    upper_triangle = {
        pair: replace_brackets(generate_polynomial(rng, names, 1, rng.randint(1, 2)))
        for pair in combinations_with_replacement(range(3), 2)
    }
    upper_triangle |= dict.fromkeys(rng.sample([(0, 1), (0, 2), (1, 2)], rng.randint(0, 2)), "0")
    matrix = [[upper_triangle[min(i, j), max(i, j)] for j in range(3)] for i in range(3)]
    program = GAUSSIAN_PROGRAM.format(
        prime=PRIME,
        x=",".join(names),
        n=len(names),
        entries=",".join(entry for row in matrix for entry in row),
        data=format_random_residues(rng, 9),
        score="det(A) * B - B * S * B" if is_covariance else "B - det(A) * S",
    )
    return hml.GaussianModel, {"covariance" if is_covariance else "concentration": matrix}, program


def compare_model(seed):
    """Return the row for one random model, or None if Singular gives no count."""
    generate = generate_gaussian_model if seed % 3 == 2 else generate_implicit_model
    model_class, definition, program = generate(random.Random(seed), seed % 2 == 1)
    expected = run_singular(program)
    if not expected:
        return None
    row = {"seed": seed, "kind": model_class.kind, "exact": expected[0], "model": definition}
    try:
        result = hml.ml_degree(model_class(**definition), seed=seed, threads=1)
    except hml.InputError as error:
        return row | {"completeness": str(error), "agrees": False}
    return row | {
        "degree": result.degree,
        "completeness": result.completeness,
        "agrees": result.degree == expected[0] and not result.reason,
        "seconds": f"{result.seconds:.2f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=400)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    options = parser.parse_args()
    write_comparisons(map(compare_model, itertools.count(options.first)), COLUMNS, options.models)


if __name__ == "__main__":
    main()

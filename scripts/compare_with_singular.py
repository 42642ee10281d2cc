"""Compare ML degrees and fibres of random small models with Gröbner bases modulo a prime.

    python scripts/compare_with_singular.py --models 400 > results/singular.csv

Needs the program Singular (Debian: apt-get install --no-install-recommends singular-ui singular-modules).
The exact side shares no code with the package: Singular reads the model's text and differentiates it itself.
"""

import argparse
import csv
import itertools
import random
import re
import subprocess
import sys
from fractions import Fraction
from itertools import islice, product
from math import comb

import homotopy_ml as hml

PRIME = 2_147_483_647
TIMEOUT_SECONDS = 20

PROGRAM = """
ring r = {prime}, ({x}, y(1..{m}), z), dp;
ideal x = {x}; ideal f = {functions}; ideal w = {weights}; ideal at = {point};
int i; int j; matrix J[{m}][{n} + {cone}]; ideal critical; ideal fibre; poly score; map base = r, at; ideal g = base(f);
for (i = 1; i <= {m}; i++) {{
  critical = critical, y(i) * f[i] - 1;
  for (j = 1; j <= {n}; j++) {{ J[i, j] = diff(f[i], x[j]); }}
  if ({cone}) {{ J[i, {n} + 1] = f[i]; fibre = fibre, f[i] * g[1] - f[1] * g[i]; }}
  else {{ fibre = fibre, f[i] - g[i]; }}
}}
for (j = 1; j <= {n}; j++) {{
  score = 0; for (i = 1; i <= {m}; i++) {{ score = score + w[i] * y(i) * J[i, j]; }}
  critical = critical, score;
}}
matrix mixing[{n} + {cone}][{m}] = {mixing};
poly regular = det(mixing * J);
if (regular == 0) {{ "redundant"; quit; }}
vdim(groebner(critical + (z * regular - 1)));
for (i = 1; i <= {m}; i++) {{ fibre = fibre, y(i); }}
vdim(groebner(fibre + (z * f[1] - 1)));
quit;
"""


def run_singular(program):
    """Return the integers that a Singular program prints, or None if it rejects its model or times out."""
    try:
        process = subprocess.run(
            ["Singular", "-q"], input=program, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
        )
    except subprocess.TimeoutExpired:
        return None
    if "redundant" in process.stdout:
        return None
    return [int(line) for line in process.stdout.splitlines() if not line.startswith("//")]


def count_with_singular(kind, functions, names, rng):
    """Return the ML degree and the fibre size, or None if parameters are redundant or Singular times out."""

    def sample_residues(count):
        return [rng.randrange(1, PRIME) for _ in range(count)]

    def reduce_coefficient(match):
        value = Fraction(match[1])
        return f"number({value.numerator * pow(value.denominator, -1, PRIME) % PRIME})"

    functions = [re.sub(r"\[(.*?)\]", reduce_coefficient, function) for function in functions]
    weights = sample_residues(len(functions))
    is_projective = kind == "discrete"
    if is_projective:
        functions = [*functions, "+".join(f"({function})" for function in functions)]
        weights = [*weights, -sum(weights) % PRIME]
    column_count = len(names) + 1 if is_projective else len(names)
    lists = {
        "x": names,
        "functions": functions,
        "weights": weights,
        "point": sample_residues(len(names)),
        "mixing": sample_residues(len(functions) * column_count),
    }
    fields = {key: ",".join(map(str, values)) for key, values in lists.items()}
    program = PROGRAM.format(prime=PRIME, m=len(functions), n=len(names), cone=int(is_projective), **fields)
    counts = run_singular(program)
    if not counts:
        return None
    solution_count, fibre_size = counts
    assert solution_count % fibre_size == 0, program
    return solution_count // fibre_size, fibre_size


def sample_small_integer(rng):
    return f"[{rng.choice([-1, 1]) * rng.randint(1, 9)}]"


def list_exponents(variable_count, degree):
    return [row for row in product(range(degree + 1), repeat=variable_count) if sum(row) <= degree]


def format_term(coefficient, names, exponents):
    return "*".join([coefficient, *(f"{name}^{power}" for name, power in zip(names, exponents) if power)])


def generate_polynomial(rng, names, degree, term_count, sample_coefficient=sample_small_integer):
    exponents = list_exponents(len(names), degree)
    support = rng.sample(exponents, min(term_count, len(exponents)))
    return "(" + "+".join(format_term(sample_coefficient(rng), names, row) for row in support) + ")"


def generate_sparse(rng, names, sample_coefficient=sample_small_integer):
    degree = {1: 6, 2: 3, 3: 2}[len(names)]
    count = len(names) + rng.randint(1, 3)
    return [
        generate_polynomial(rng, names, rng.randint(1, degree), rng.randint(1, 3), sample_coefficient)
        for _ in range(count)
    ]


def generate_shared_factors(rng, names):
    factors = [generate_polynomial(rng, names, 1, rng.randint(1, 3)) for _ in range(len(names) + 2)]
    max_factor_count = 3 if len(names) < 3 else 2
    return ["*".join(rng.choices(factors, k=rng.randint(1, max_factor_count))) for _ in range(len(names) + 2)]


def generate_many_to_one(rng, names):
    outer_degree = 2 if len(names) == 1 else 1
    inner = [generate_polynomial(rng, [name], outer_degree + 1, 3) for name in names]
    if len(names) == 2 and rng.random() < 0.5:
        inner = ["(a+b)", "(a*b)"]
    return [generate_polynomial(rng, inner, outer_degree, rng.randint(1, 3)) for _ in range(len(names) + 2)]


def generate_wide_scales(rng, names):
    return generate_sparse(rng, names, lambda rng: f"[{rng.randint(1, 9)}e{rng.randint(-8, 8)}]")


def generate_near_special(rng, names):
    """Perturb one coefficient of a model whose ML degree is lower than that of generic coefficients."""
    power = rng.randint(2, 4) if len(names) == 1 else 2
    multinomial = [
        format_term(f"[{comb(power, sum(row)) * comb(sum(row), row[0])}]", names, row)
        for row in list_exponents(len(names), power)
    ]
    functions = rng.choice([generate_shared_factors(rng, names), generate_many_to_one(rng, names), multinomial])
    index = rng.randrange(len(functions))
    epsilon = f"[1e-{rng.choice([2, 3, 4, 5, 7, 9, 9, 9])}]"
    functions[index] += rng.choice([f"*(1+{epsilon})", f"+{epsilon}", f"+{epsilon}*a"])
    return functions


GENERATORS = (
    generate_sparse,
    generate_shared_factors,
    generate_many_to_one,
    generate_wide_scales,
    generate_near_special,
)
COLUMNS = "seed family kind exact exact_fibre degree fibre completeness agrees seconds model"


def compare_model(seed, options):
    """Return the row for one random model, or None if the model is invalid or Singular gives no count."""
    rng = random.Random(seed)
    generate = GENERATORS[seed % len(GENERATORS)]
    max_parameter_count = 3 if generate in (generate_sparse, generate_shared_factors) else 2
    names = ["a", "b", "c"][: rng.randint(1, max_parameter_count)]
    kind = rng.choice(["discrete", "discrete", "master"])
    functions = generate(rng, names)
    texts = [function.replace("[", "(").replace("]", ")") for function in functions]
    model_class = hml.DiscreteModel if kind == "discrete" else hml.MasterModel
    try:
        model = model_class(texts)
    except hml.InputError:
        return None
    expected = count_with_singular(kind, functions, names, rng)
    if not expected:
        return None
    expected_degree, expected_fibre = expected
    result = hml.ml_degree(model, seed=seed, method=options.method, verify=not options.no_verify, threads=1)
    fibre_agrees = result.fibre == expected_fibre or not result.degree
    return {
        "seed": seed,
        "family": generate.__name__.removeprefix("generate_"),
        "kind": kind,
        "exact": expected_degree,
        "exact_fibre": expected_fibre,
        "degree": result.degree,
        "fibre": result.fibre,
        "completeness": result.completeness,
        "agrees": result.degree == expected_degree and fibre_agrees and not result.reason,
        "seconds": f"{result.seconds:.2f}",
        "model": "; ".join(texts),
    }


def write_comparisons(rows, columns, row_count):
    """Print the first `row_count` rows that are not None as CSV, and exit with status 1 if one disagrees."""
    writer = csv.DictWriter(sys.stdout, columns.split(), lineterminator="\n")
    writer.writeheader()
    agreement_count = 0
    for row in islice(filter(None, rows), row_count):
        writer.writerow(row)
        sys.stdout.flush()
        if row["agrees"]:
            agreement_count += 1
    print(f"{agreement_count} of {row_count} agree", file=sys.stderr)
    sys.exit(0 if agreement_count == row_count else 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=400)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--no-verify", action="store_true")
    options = parser.parse_args()
    rows = (compare_model(seed, options) for seed in itertools.count(options.first))
    write_comparisons(rows, COLUMNS, options.models)


if __name__ == "__main__":
    main()

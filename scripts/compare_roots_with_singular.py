"""Solve random and nearly degenerate systems, and compare with Singular.

    python scripts/compare_roots_with_singular.py 300 > results/roots-singular.csv

The counts in a row are computed modulo a prime: the dimension of the solution set, the degree of its largest part, the
number of isolated roots without and with multiplicity, and the number of their coordinates that are zero. The details
are computed over the rationals, for polynomial systems: the number of real roots of a finite set, or else the
dimension and degree of each absolutely irreducible component.
"""

import argparse
import csv
import random
import subprocess
import sys
import time
from fractions import Fraction

from flint import nmod

import homotopy_ml as hml
from homotopy_ml.algebra.equation_set import to_equation_set
from homotopy_ml.algebra.polynomial import expand_polynomials
from homotopy_ml.system_formats.text_export import eliminate_denominators, format_terms

PRIME = 536_870_909  # 1 modulo 4, so it has an imaginary unit
COUNTS_PROGRAM = """
ideal J = std(I); int d = dim(J); int top = 0; ideal Z = J;
if (d > 0) { ideal R = radical(J); top = mult(std(R)); list P = minAssGTZ(R);
  for (int k = 1; k <= size(P); k++) {
    if (dim(std(P[k])) > 0) { for (int j = 0; j < 30; j++) { Z = std(quotient(Z, P[k])); } kill j; } } }
Z = std(Z); int all = vdim(Z); int distinct = 0; if (all > 0) { distinct = vdim(std(radical(Z))); }
int zeros = 0;
for (int v = 1; v <= COORDINATE_COUNT; v++) {
  ideal W = std(Z + var(v)); if (vdim(W) > 0) { zeros = zeros + vdim(std(radical(W))); } kill W; }
d, top, distinct, all, zeros;
"""
REAL_COUNT_PROGRAM = """
LIB "rootsmr.lib"; ideal J = std(I); int count = 0;
if (dim(J) == 0) { count = nrRootsDeterm(std(radical(J))); }
count;
"""
COMPONENTS_PROGRAM = """
list P = minAssGTZ(I); string line;
for (int k = 1; k <= size(P); k++) {
  ideal J = std(P[k]); int d = dim(J); int total = mult(J); int conjugates = 1;
  if (d > 0 && total > 1) {
    def extension = absPrimdecGTZ(J); setring extension; conjugates = absolute_primes[1][2]; setring r;
    kill extension; }
  for (int j = 1; d > 0 && j <= conjugates; j++) { line = line + string(d) + " " + string(total div conjugates) + " "; }
  kill J, d, total, conjugates, j; }
line;
"""


def run_singular_modulo_prime(system, commands, timeout):
    """Return the integers that `commands` print for the ideal I modulo a prime, or None after `timeout` seconds."""
    system = eliminate_denominators(system)
    imaginary_unit = nmod(-1, PRIME).sqrt()

    def format_residue(value):
        real, imag = (nmod(part.numerator, PRIME) / part.denominator for part in value)
        return str(real + imaginary_unit * imag)

    names = [f"x{k}" for k in range(len(system.unknowns))]
    texts = [
        "0" + "".join(format_terms(p, names, format_residue))
        for p in expand_polynomials(system.equations, system.unknowns)
    ]
    return run_singular(PRIME, names, texts, commands, timeout)


def run_singular(characteristic, names, texts, commands, timeout):
    program = f'LIB "primdec.lib"; ring r = {characteristic}, ({",".join(names)}), dp; ideal I = {",".join(texts)};'
    try:
        process = subprocess.run(
            ["Singular", "-q"], input=f"{program} {commands} quit;", capture_output=True, text=True, timeout=timeout
        )
    except subprocess.TimeoutExpired:
        return None
    if "error occurred" in process.stdout:
        raise RuntimeError(process.stdout)
    return [int(word) for word in process.stdout.splitlines()[-1].split()]


def compute_details(system, dimension, timeout):
    """Return Singular's details over the rationals, or None if they are not available."""
    if system.poles:
        return None
    polynomials = expand_polynomials(system.equations, system.unknowns)
    is_complex = any(imag for p in polynomials for _, imag in p.coefficients)
    if is_complex and dimension > 0:
        return None
    names = [f"x{k}" for k in range(len(system.unknowns))]
    # A real root is a common root of the real and the imaginary parts.
    texts = [
        " + ".join(
            ["0", *(format_term(value[part], row, names) for value, row in zip(p.integer_coefficients, p.exponents))]
        )
        for p in polynomials
        for part in (0, 1)
    ]
    if dimension <= 0:
        return run_singular(0, names, texts, REAL_COUNT_PROGRAM, timeout)
    numbers = run_singular(0, names, texts, COMPONENTS_PROGRAM, timeout)
    return numbers and format_components(zip(numbers[::2], numbers[1::2]))


def format_term(coefficient, exponents, names):
    return "*".join([f"({coefficient})", *(f"{name}^{power}" for name, power in zip(names, exponents))])


def format_components(pairs):
    return [f"{dimension}:{degree}" for dimension, degree in sorted(pairs, reverse=True)]


def generate_sparse_polynomial(rng, names, term_count, degree, max_coefficient=9, constant_probability=0.7):
    monomials = ["*".join(rng.choices(names, k=rng.randint(1, degree))) for _ in range(term_count)]
    if rng.random() < constant_probability:
        monomials.append("1")
    return "(" + " + ".join(f"({rng.choice([-1, 1]) * rng.randint(1, max_coefficient)})*{m}" for m in monomials) + ")"


def generate_random_system(kind, rng):
    names = ["x", "y", "z", "w"][: rng.randint(2, 4 if kind in ("sparse", "unit") else 3)]

    def sample_factor(degree=2):
        return generate_sparse_polynomial(rng, names, rng.randint(1, 3), degree)

    if kind == "sparse":
        return [sample_factor(5) for _ in names]
    if kind == "unit":  # coefficients of 1 and -1 cancel in every way
        return [
            generate_sparse_polynomial(rng, names, rng.randint(2, 4), 3, max_coefficient=1, constant_probability=0.5)
            for _ in names
        ]
    if kind == "powers":
        return [f"{sample_factor()}^{rng.randint(1, 3)}*{sample_factor(1)}" for _ in names]
    if kind == "shared":
        common_factor = [sample_factor() for _ in range(rng.randint(1, 2))]
        return [" + ".join(f"{factor}*{sample_factor(1)}" for factor in common_factor) for _ in names]
    if kind == "overdetermined":
        base = [sample_factor() for _ in names]
        return [
            f"{rng.choice(base)}*{sample_factor(1)} + {f}*{sample_factor(1)}"
            for f in [*base, *base[: rng.randint(1, 2)]]
        ]
    if kind == "underdetermined":
        return [f"{sample_factor()}*{sample_factor(1)}" for _ in names[1:]]
    if kind == "rational":
        return [f"{sample_factor()}/{sample_factor(1)} + {sample_factor(1)}/{sample_factor()}" for _ in names]
    if kind == "scales":
        return [" + ".join(f"{sample_factor(3)}*1e{rng.randint(-12, 12)}" for _ in range(2)) for _ in names]
    if kind == "near":  # a double root, a root at infinity or a curve, slightly perturbed
        common_factor = sample_factor()
        equations = []
        for _ in names:
            cofactor = rng.choice([common_factor, sample_factor(1)])
            equations.append(f"{common_factor}*{cofactor} + {sample_factor()}/10^{rng.randint(5, 25)}")
        return equations
    shifted_variables = [
        f"({name} - {rng.randint(-3, 3)}/{rng.randint(1, 3)} + {rng.randint(0, 1)}*I)" for name in names
    ]
    return [generate_sparse_polynomial(rng, shifted_variables, 3, 4, constant_probability=0) for _ in names]


def generate_near_degenerate_system(kind, rng):
    """Return equations that differ by `epsilon` from a system with another answer."""
    names = ["x", "y", "z", "w"][: rng.randint(3, 4) if "components" in kind else rng.randint(2, 3)]
    epsilon = f"({rng.randint(1, 9)}/{rng.choice([3, 10])}^{rng.choice([12, 25, 50, 100, 130])})"

    def sample_polynomial(degree=2):
        return generate_sparse_polynomial(rng, names, rng.randint(2, 3), degree)

    first = sample_polynomial()
    second = sample_polynomial(1)
    other_equations = [sample_polynomial(rng.randint(1, 2)) for _ in names[2:]]
    if kind == "far-roots":
        return [
            f"{first}*{second} + {sample_polynomial(1)}",
            f"{first} + {epsilon}*{sample_polynomial()} + 1",
            *other_equations,
        ]
    if kind == "small-coordinates":
        return [
            f"{first}*{second}",
            f"y*{sample_polynomial(1)} - {first} - {rng.choice([0, epsilon])}",
            *other_equations,
        ]
    if kind == "clusters":
        return [f"{second}^{rng.randint(1, 2)}*({second}^{rng.randint(1, 2)} - {epsilon})", first, *other_equations]
    if kind == "near-misses":
        last = f"({first} + {epsilon})*{sample_polynomial(1)} + {second}*{sample_polynomial(1)}"
        return [
            f"{first}*{sample_polynomial(1)}",
            f"{second}*{sample_polynomial(1)}",
            *other_equations,
            rng.choice([last, first]),
            last,
        ]
    if kind == "nearly-real":
        return [
            f"({first} + I*{epsilon})*({sample_polynomial(1)} + {rng.choice(['0', 'I*x'])})",
            second,
            *other_equations,
        ]
    sections = [sample_polynomial(rng.randint(1, 2)) for _ in range(rng.randint(1, len(names) - 2))]
    if kind == "close-components":
        return [f"{first}^{rng.randint(1, 2)}*({first} + {epsilon})*{second}", *sections]
    return [f"({second}^2 - {rng.choice([1, 2, -1])}*{sample_polynomial(1)}^2)*{first} + {epsilon}", *sections]


def generate_family(kind, rng):
    """Return equations with the parameters a and b. They degenerate at a = 2 b, and factor for "monodromy"."""
    names = ["x", "y", "z"][: rng.randint(2, 3)]

    def sample_polynomial(degree=1):
        return generate_sparse_polynomial(rng, names, rng.randint(2, 3), degree)

    common_factor = sample_polynomial()
    other_equations = [f"{sample_polynomial(2)} + b*{name}" for name in names[2:]]
    if kind == "monodromy":
        return [
            f"{common_factor}*({sample_polynomial(2)} + a*x)",
            f"({sample_polynomial()} + y)*({sample_polynomial()} + b*y)",
            *other_equations,
        ]
    equations = [
        f"{common_factor}*{sample_polynomial()}",
        f"{common_factor}*{sample_polynomial()} + (a - 2*b)*{sample_polynomial(2)}",
        *other_equations,
    ]
    if kind == "overdetermined-family":
        equations.append(f"({equations[1]})*{sample_polynomial()} + (a - 2*b)*{common_factor}")
    return equations


RANDOM_KINDS = [
    "sparse",
    "unit",
    "powers",
    "shared",
    "overdetermined",
    "underdetermined",
    "rational",
    "scales",
    "near",
    "singular",
]
NEAR_DEGENERATE_KINDS = [
    "far-roots",
    "small-coordinates",
    "clusters",
    "near-misses",
    "nearly-real",
    "close-components",
    "nearly-split-components",
]
FAMILY_KINDS = ["family", "overdetermined-family", "monodromy"]


def generate_case(seed, method):
    """Return the kind, the system, and a function that solves it."""
    kinds = [*RANDOM_KINDS, *NEAR_DEGENERATE_KINDS, *FAMILY_KINDS]
    kind = kinds[seed % len(kinds)]
    rng = random.Random(seed)
    if kind not in FAMILY_KINDS:
        generate = generate_random_system if kind in RANDOM_KINDS else generate_near_degenerate_system
        texts = generate(kind, rng)
        return kind, to_equation_set(texts), lambda: hml.solve(texts, seed=seed, threads=1, method=method)
    family = to_equation_set(generate_family(kind, rng), parameters=["a", "b"])
    value = Fraction(rng.randrange(10**15), 10**15)
    values = [2 * value, value]
    family_method = "monodromy" if kind == "monodromy" else method
    return (
        kind,
        family.substitute_parameters(values),
        lambda: hml.SystemFamily(family, method=family_method, seed=seed, threads=1).solve(values),
    )


def summarize_result(result):
    """Return the counts and the details, as Singular gives them."""
    dimension = max((c.dimension for c in result.components), default=0 if len(result) else -1)
    degree = sum(c.degree for c in result.components if c.dimension == dimension)
    counts = [dimension, degree, len(result), int(result.multiplicities.sum()), int((result.points == 0).sum())]
    return counts, format_components((c.dimension, c.degree) for c in result.components) or [int(result.real.sum())]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--singular-seconds", type=float, default=5)
    options = parser.parse_args()
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(
        ["seed", "kind", "singular", "found", "singular_details", "found_details", "failed", "seconds", "verdict"]
    )
    wrong_count = 0
    for seed in range(options.first, options.first + options.count):
        try:
            kind, equations, solve_case = generate_case(seed, options.method)
            start_time = time.process_time()
            result = solve_case()
        except hml.InputError as error:  # such as a denominator that is zero
            print(f"seed {seed} is rejected: {error}", file=sys.stderr)
            continue
        cpu_seconds = time.process_time() - start_time
        counts, details = summarize_result(result)
        commands = COUNTS_PROGRAM.replace("COORDINATE_COUNT", str(len(equations.unknowns)))
        expected_counts = run_singular_modulo_prime(equations, commands, options.singular_seconds)
        expected_details = expected_counts and compute_details(equations, expected_counts[0], options.singular_seconds)
        if expected_counts and equations.poles:  # Singular's degree is that of the set with the inverses as coordinates
            expected_counts[1] = counts[1]
        if result.reason:
            verdict = "partial"
        elif not expected_counts:
            verdict = "no exact count"
        elif counts == expected_counts and expected_details in (None, details):
            verdict = "agree"
        else:
            verdict = "WRONG"
            wrong_count += 1
        columns = [" ".join(map(str, row or ())) for row in (expected_counts, counts, expected_details, details)]
        writer.writerow([seed, kind, *columns, result.failed, f"{cpu_seconds:.2f}", verdict])
        sys.stdout.flush()
    sys.exit(1 if wrong_count else 0)


if __name__ == "__main__":
    main()

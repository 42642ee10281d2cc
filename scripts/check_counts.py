"""Check ML degrees of models whose critical points are easy to miss, against exact formulas and Singular.

    python scripts/check_counts.py --count 3000 > results/soundness-counts.csv

Case number k uses k as the seed of both its generator and its run. Exits with status 1 if a count is wrong, or if 1% or
more are incomplete.
"""

import argparse
import csv
import random
import re
import sys
import time
from collections import Counter
from fractions import Fraction

from compare_kinds_with_singular import (
    IMPLICIT_PROGRAM,
    format_random_residues,
    generate_homogeneous_polynomial,
    replace_brackets,
)
from compare_with_singular import PRIME, count_with_singular, generate_polynomial, run_singular, sample_small_integer
from count_generators import GENERATORS, Case

import homotopy_ml as hml
from homotopy_ml.persistence.model_file import build_model_from_definition

TIMEOUT_SECONDS = 120


def reduce_numbers(text):
    """Replace each number in square brackets by its residue, for Singular."""

    def reduce_number(match):
        value = Fraction(match[1])
        return f"({value.numerator * pow(value.denominator, -1, PRIME) % PRIME})"

    return re.sub(r"\[(.*?)\]", reduce_number, text)


def generate_nearly_singular_variety(rng):
    """Return a slightly perturbed reducible or singular hypersurface, alone or cut by a second equation.

    Return None if Singular gives no count.
    """
    is_discrete = rng.random() < 0.5
    dimension = rng.choice([2, 2, 3])
    coordinate_count = dimension + 1 if is_discrete else dimension
    names = list("abcd")[:coordinate_count]

    def draw_factor(degree):
        return (
            generate_homogeneous_polynomial(rng, names, degree)
            if is_discrete
            else generate_polynomial(rng, names, degree, rng.randint(2, 4))
        )

    degree = rng.randint(1, 2)
    linear_factor = draw_factor(1)
    degenerate_form = rng.choice([f"{linear_factor}*{draw_factor(degree)}", f"{linear_factor}^{degree + 1}"])
    equations = [f"{degenerate_form}+[1e-{rng.randint(3, 25)}]*{draw_factor(degree + 1)}"]
    if dimension == 3 and rng.random() < 0.6:
        equations.append(draw_factor(rng.randint(1, 2)))
    constraints = [*equations, "+".join(names) + "-1"] if is_discrete else equations
    program = IMPLICIT_PROGRAM.format(
        prime=PRIME,
        x=",".join(names),
        n=len(names),
        c=len(constraints),
        equations=reduce_numbers(",".join(constraints)),
        data=format_random_residues(rng, len(names)),
        poles="*".join(names) if is_discrete else "ideal(1)",
        score="u[i] - x[i] * g" if is_discrete else "u[i] - x[i] - g",
    )
    counts = run_singular(program)
    if not counts:
        return None
    kind = "discrete" if is_discrete else "distance"
    return Case({"kind": kind, "coordinates": names, "equations": list(map(replace_brackets, equations))}, counts[0])


def generate_sparse_high_degree(rng):
    """Return a model with one-digit coefficients: a chain of powers of the unknowns, or a surface with a high power.

    Return None if Singular gives no count.
    """
    linear_factor = f"([{rng.choice([2, 3, 5, 9])}]*a-[1])"
    if rng.random() < 0.5:
        names = ["a", "b", "c"]
        chain = [f"(b-a^{rng.randint(2, 5)})", f"(c-b^{rng.randint(2, 5)})"]
        functions = [linear_factor, *chain, f"(c-{sample_small_integer(rng)}*{linear_factor})", rng.choice(names)]
    else:
        names = ["a", "b"]
        power = f"a^{rng.randint(8, 30)}*b^{rng.randint(0, 2)}"
        functions = [linear_factor, f"({power}+{linear_factor})", generate_polynomial(rng, names, 1, 3), "b"]
    kind = rng.choice(["master", "discrete"])
    counts = count_with_singular(kind, functions, names, rng)
    if not counts:
        return None
    key = "factors" if kind == "master" else "probabilities"
    return Case({"kind": kind, key: list(map(replace_brackets, functions))}, counts[0])


ALL_GENERATORS = GENERATORS | {
    "nearly singular variety": generate_nearly_singular_variety,
    "sparse high degree": generate_sparse_high_degree,
}


def check_case(case, seed):
    """Return the computed degree, the method, and "right", "incomplete" (status 3) or "wrong"."""
    try:
        result = hml.ml_degree(
            build_model_from_definition(case.definition), seed=seed, threads=1, time_limit=TIMEOUT_SECONDS
        )
    except hml.InputError as error:
        is_expected_error = case.degree is None and "empty" in str(error)
        return None, None, "right" if is_expected_error else "wrong"
    except hml.HomotopyError:
        return None, None, "incomplete"
    if case.degree is None or result.degree > case.degree:
        return result.degree, result.method, "wrong"
    if result.reason:
        return result.degree, result.method, "incomplete"
    component_degrees = sorted(component["degree"] for component in result.components or [])
    has_expected_components = case.component_degrees in (None, component_degrees)
    is_correct = result.certified == result.degree == case.degree and has_expected_components
    return result.degree, result.method, "right" if is_correct else "wrong"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=3000)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    generators = list(ALL_GENERATORS.items())
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["seed", "generator", "expected", "degree", "method", "verdict", "cpu_seconds"])
    outcome_counts = Counter()
    for seed in range(options.first, options.first + options.count):
        name, generate_case = generators[seed % len(generators)]
        rng = random.Random(seed)
        case = None
        while case is None:
            case = generate_case(rng)
        start_time = time.process_time()
        degree, method, outcome = check_case(case, seed)
        writer.writerow([seed, name, case.degree, degree, method, outcome, f"{time.process_time() - start_time:.2f}"])
        sys.stdout.flush()
        outcome_counts[outcome] += 1
        if outcome != "right":
            print(f"{outcome}: seed {seed}, {case}", file=sys.stderr)
    print(dict(outcome_counts), file=sys.stderr)
    sys.exit(bool(outcome_counts["wrong"]) or outcome_counts["incomplete"] >= options.count / 100)


if __name__ == "__main__":
    main()

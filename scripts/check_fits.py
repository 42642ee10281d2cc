"""Fit seeded inputs that are badly scaled or nearly degenerate, and compare each estimate with an independent answer.

    python scripts/check_fits.py > results/soundness-fits.csv
    python scripts/check_fits.py --count 20 ellipse isotonic      a few fits of some generators

The inputs and their answers come from fit_generators.py. The exit status is 1 if a fit is wrong.
"""

import argparse
import csv
import random
import sys
import time
from collections import Counter
from math import ceil

import numpy as np
from fit_generators import GENERATORS, SLOW_GENERATORS

import homotopy_ml as hml

# A value may differ from its expected value by these fractions of its natural scale and of its own modulus.
SCALE_TOLERANCE = 1e-7
ROUNDING_TOLERANCE = 1e-15
OUTCOME_COLUMNS = ("fits", "wrong", "status_3", "global", "best_found", "no_estimate", "cpu_seconds")


def to_float_vector(values):
    return np.array(values, object).astype(float).ravel()


def find_errors(case, fit):
    """Return a message for each difference between `fit` and `case`. An undecided fit has no errors."""
    if fit.exists is None:
        return []
    if fit.exists != (case.expected is not None):
        return [f"exists is {fit.exists}: {fit.reason}"]
    errors = []
    if fit.ties != case.ties:
        errors.append(f"ties is {fit.ties}, expected {case.ties}")
    for name, (expected, scales) in (case.expected or {}).items():
        actual = getattr(fit, name)
        if isinstance(expected, dict):
            actual = [(actual or {}).get(key, np.nan) for key in expected]
            expected = list(expected.values())
        elif isinstance(actual, dict):
            actual = list(actual.values())
        expected = to_float_vector(expected)
        difference = np.abs(np.array(actual, float).ravel() - expected)
        tolerance = SCALE_TOLERANCE * to_float_vector(scales) + ROUNDING_TOLERANCE * np.abs(expected)
        if not (difference <= tolerance).all():
            errors.append(f"{name} is {np.ravel(actual).tolist()}, expected {expected.tolist()}")
    return errors


def build_case(name, seed):
    return GENERATORS[name](random.Random(f"{name} {seed}"))


def fit_case(case, seed):
    return hml.fit(case.model, case.data, seed=seed, threads=1, **case.options)


def check_case(case, seed, label):
    """Return the column in which `case` counts, and print the reason for a wrong or undecided fit."""
    try:
        fit = fit_case(case, seed)
        errors = find_errors(case, fit)
    except hml.HomotopyError as error:  # every generated input is valid
        errors = [f"rejected: {error}"]
    if errors:
        print(f"{label}: WRONG: {'; '.join(errors)}", file=sys.stderr)
        return "wrong"
    if fit.exists is None:
        print(f"{label}: {fit.reason}", file=sys.stderr)
        return "status_3"
    return fit.maximum.replace("-", "_") if fit.exists else "no_estimate"


def count_outcomes(name, seeds):
    outcomes = Counter()
    for seed in seeds:
        case = build_case(name, seed)
        start_time = time.process_time()
        outcome = check_case(case, seed, f"{name}, seed {seed}")
        outcomes.update({"fits": 1, outcome: 1, "cpu_seconds": time.process_time() - start_time})
    return outcomes


def write_row(writer, name, outcomes):
    writer.writerow([name, *(round(outcomes[column]) for column in OUTCOME_COLUMNS)])
    sys.stdout.flush()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("generators", nargs="*", default=list(GENERATORS), help=", ".join(GENERATORS))
    parser.add_argument("--count", type=int, default=68, help="fits per generator; slow generators run a quarter")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["generator", *OUTCOME_COLUMNS])
    totals = Counter()
    for name in options.generators:
        count = ceil(options.count / 4) if name in SLOW_GENERATORS else options.count
        outcomes = count_outcomes(name, range(options.first_seed, options.first_seed + count))
        write_row(writer, name, outcomes)
        totals += outcomes
    write_row(writer, "all", totals)
    sys.exit(int(totals["wrong"] > 0))


if __name__ == "__main__":
    main()

"""Compare the fit of one member of each catalogue family with an independent fit in R, on simulated data.

python scripts/compare_catalogue_with_r.py [--reuse]

It runs scripts/catalogue_reference.R, stores R's fits in tests/cases/catalogue-r.json, and writes the differences to
results/catalogue-r.csv. `--reuse` reads the stored fits, and needs no R. The exit status is 1 if any fit differs.
"""

import argparse
import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import homotopy_ml as hml
from homotopy_ml.catalogue.families import FAMILIES

ROOT = Path(__file__).parent.parent
REFERENCE_PATH = ROOT / "tests" / "cases" / "catalogue-r.json"
# R's optimisers stop near the maximum, and its Hessians are finite differences.
TOLERANCES = {
    "log_likelihood": 1e-8,
    "estimate": 1e-4,
    "deviance": 1e-6,
    "degrees_of_freedom": 0,
    "standard_errors": 1e-3,
    "aic": 1e-8,
    "bic": 1e-8,
}
COLUMNS = ["name", "reference", "outcome", "maximum", *TOLERANCES]
# Families with no likelihood to compare, each with a member and the size of its data.
COMPLEX_MODELS = {
    "generic-polynomials:1,1,2": 2,
    "hyperplanes:1,3": 3,
    "complete-intersection:2,2": 3,
    "linear-covariance:2,2": (3, 2),
    "linear-concentration:2,2": (3, 2),
    "one-way-layout:2,3": 2,
    "ed-intersection:2,2": 2,
    "ed-multiview:2": 4,
}
# A sum of squares has no zero in the simplex, and a product of positive powers of polynomials is unbounded.
MODELS_WITHOUT_MAXIMUM = {"fermat:2,2": 3, "chy:4": 2, "cegm:2,4": 2}


def compute_difference(quantity, result, expected):
    """Return the largest difference, relative for standard errors and otherwise relative to at least 1."""
    actual = getattr(result, quantity)
    if actual is None:
        return np.inf
    if quantity == "standard_errors":  # sorted, since a mixture's components and R's coefficients have other orders
        actual = sorted(actual.values())
        expected = sorted(expected)
    if np.size(actual) != np.size(expected):
        return np.inf
    scale = np.abs(expected) if quantity == "standard_errors" else np.maximum(1, np.abs(expected))
    return float((np.abs(np.ravel(actual) - expected) / scale).max())


def compare_fit(reference):
    """Fit the data of one stored fit from R, and return a row with the differences."""
    result = hml.fit(hml.load_model(reference["name"]), reference["data"], seed=1, threads=1)
    quantities = [quantity for quantity in TOLERANCES if quantity in reference]
    differences = {quantity: compute_difference(quantity, result, reference[quantity]) for quantity in quantities}
    failures = [quantity for quantity in quantities if not differences[quantity] <= TOLERANCES[quantity]]
    # A value that R has no counterpart for must not be reported either.
    failures += [key for key in TOLERANCES if key not in reference and getattr(result, key) is not None]
    return {
        "name": reference["name"],
        "reference": reference["method"],
        "outcome": f"differs in {' '.join(failures)}" if failures else "agrees",
        "agrees": not failures,
        "maximum": result.maximum,
        **{quantity: f"{difference:.1e}" for quantity, difference in differences.items()},
    }


def check_model_without_estimate(name, data_shape):
    """Return the row of a model that must be rejected or have no maximum."""
    data = np.arange(1, np.prod(data_shape) + 1).reshape(data_shape) ** 2
    try:
        result = hml.fit(hml.load_model(name), data, seed=1, threads=1)
    except hml.InputError as error:
        is_expected = name in COMPLEX_MODELS and "complex coefficients" in str(error)
        outcome = "complex coefficients" if is_expected else f"differs: {error}"
        return {"name": name, "outcome": outcome, "agrees": is_expected}
    is_expected = name in MODELS_WITHOUT_MAXIMUM and not result.exists
    outcome = "no maximum" if is_expected else "differs in exists"
    return {"name": name, "outcome": outcome, "agrees": is_expected, "maximum": result.maximum}


def generate_rows(references):
    yield from map(compare_fit, references)
    for name, data_shape in (COMPLEX_MODELS | MODELS_WITHOUT_MAXIMUM).items():
        yield check_model_without_estimate(name, data_shape)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--reuse", action="store_true", help="read the stored fits instead of running R")
    if not parser.parse_args().reuse:
        output = subprocess.check_output(["Rscript", ROOT / "scripts" / "catalogue_reference.R"], text=True)
        lines = ",\n".join(json.dumps(reference, separators=(",", ":")) for reference in json.loads(output))
        REFERENCE_PATH.write_text(f"[\n{lines}\n]\n")
    rows = []
    for row in generate_rows(json.loads(REFERENCE_PATH.read_text())):
        print(*(row[column] for column in COLUMNS if column in row), flush=True)
        rows.append(row)
    with (ROOT / "results" / "catalogue-r.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    unchecked_families = sorted(FAMILIES.keys() - {row["name"].partition(":")[0] for row in rows})
    unchecked_text = ", ".join(unchecked_families) or "none"
    difference_count = sum(not row["agrees"] for row in rows)
    print(f"{len(rows)} models, {difference_count} differ; families not checked: {unchecked_text}")
    return 1 if difference_count or unchecked_families else 0


if __name__ == "__main__":
    sys.exit(main())

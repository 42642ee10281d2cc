"""Fit random dense and sparse tables, and fail if EM or BFGS from 100 starts ever finds a higher likelihood.

    python scripts/compare_with_local_search.py > results/local-search.csv

These baselines share no code with the package: each model is implemented here independently in NumPy.
"""

import argparse
import csv
import sys
import time
from collections.abc import Callable
from functools import partial
from math import comb
from typing import NamedTuple

import numpy as np
import sympy
from scipy.optimize import minimize
from scipy.special import xlogy

import homotopy_ml as hml

START_COUNT = 100
EM_STEPS = 1_500
BFGS_STEPS = 60
MAX_START_SAMPLES = 10**5
# Differences in log-likelihood per observation: above which a baseline is better, and within which it has succeeded.
IMPROVEMENT_TOLERANCE = 1e-9
SUCCESS_TOLERANCE = 1e-6
COLUMNS = ("model", "tables", "global", "beaten", "rival_fell_short", "rival_success_rate", "seconds_a_fit")


class Case(NamedTuple):
    """`run_baseline(counts, generator)` returns the log-likelihood that a local method reaches from each start."""

    name: str
    model: object
    run_baseline: Callable
    table_count: int


def run_low_rank_em(rank, counts, generator):
    """Run EM for the tables of nonnegative rank at most `rank`."""
    left = generator.random((START_COUNT, len(counts), rank))
    right = generator.random((START_COUNT, rank, counts.shape[1]))
    for _ in range(EM_STEPS):
        ratios = counts / np.maximum(left @ right, 1e-300)
        left_counts = left * (ratios @ right.swapaxes(1, 2))
        right_counts = right * (left.swapaxes(1, 2) @ ratios)
        left = left_counts / counts.sum()
        right = right_counts / np.maximum(right_counts.sum(axis=2, keepdims=True), 1e-300)
    return xlogy(counts, left @ right).sum(axis=(1, 2))


def run_binomial_mixture_em(counts, generator):
    """Run EM for a mixture of two binomial distributions."""
    n = len(counts) - 1
    successes = np.arange(n + 1)
    binomial_coefficients = np.array([comb(n, k) for k in range(n + 1)])
    weights = generator.dirichlet([1, 1], START_COUNT)[..., None]
    biases = generator.random((START_COUNT, 2, 1))
    for _ in range(EM_STEPS):
        joint = weights * binomial_coefficients * biases**successes * (1 - biases) ** (n - successes)
        expected_counts = joint * counts / np.maximum(joint.sum(axis=1, keepdims=True), 1e-300)
        component_counts = expected_counts.sum(axis=2, keepdims=True)
        weights = component_counts / counts.sum()
        biases = np.minimum((expected_counts @ successes)[..., None] / (n * component_counts + 1e-300), 1)
    return xlogy(counts, joint.sum(axis=1)).sum(axis=1)


def run_bfgs(parametrization, parameter_count, is_in_unit_box, counts, generator):
    """Run BFGS with complex-step gradients. With `is_in_unit_box`, a logistic map keeps the parameters in [0, 1]."""
    complex_steps = 1e-30j * np.eye(parameter_count)

    def compute_cost_and_gradient(x):
        parameters = x + complex_steps
        if is_in_unit_box:
            parameters = 1 / (1 + np.exp(-parameters))
        values = np.array(np.broadcast_arrays(*parametrization(*parameters.T))).reshape(-1, parameter_count)
        probabilities = values / values.sum(axis=0)
        if not (probabilities.real > 0).all():
            return np.inf, np.zeros(parameter_count)
        log_likelihood = counts.ravel() @ np.log(probabilities)
        return -log_likelihood[0].real, -log_likelihood.imag * 1e30

    def sample_feasible_start():
        for _ in range(MAX_START_SAMPLES):
            x = generator.normal(size=parameter_count) * generator.choice([0.3, 2])
            cost, _ = compute_cost_and_gradient(x)
            if cost < np.inf:
                return x
        raise RuntimeError(f"none of {MAX_START_SAMPLES} random starts is feasible")

    run_from = partial(minimize, compute_cost_and_gradient, jac=True, method="BFGS", options={"maxiter": BFGS_STEPS})
    return [-run_from(sample_feasible_start()).fun for _ in range(START_COUNT)]


def build_parametric_case(name, entries, table_count, is_in_unit_box=False):
    """Return the case of the discrete model with the unnormalized probabilities `entries`, with BFGS as baseline."""
    expressions = sympy.sympify(entries)
    symbols = sorted(set().union(*(entry.free_symbols for entry in expressions)), key=str)
    domain = [f"0 <= {symbol} <= 1" for symbol in symbols] if is_in_unit_box else None
    run_baseline = partial(run_bfgs, sympy.lambdify(symbols, expressions), len(symbols), is_in_unit_box)
    return Case(name, hml.DiscreteModel(expressions, domain=domain), run_baseline, table_count)


def format_binomial_mixture(n):
    return [f"{comb(n, k)}*(w*a**{k}*(1-a)**{n - k} + (1-w)*b**{k}*(1-b)**{n - k})" for k in range(n + 1)]


def generate_cases():
    for shape, rank, table_count in [("3,3", 2, 70), ("3,5", 2, 60), ("4,4", 2, 70), ("4,4", 3, 40)]:
        name = f"rank:{shape},{rank}"
        yield Case(name, hml.load_model(name), partial(run_low_rank_em, rank), table_count)
    for n in (4, 6):
        name = f"two coins, {n} tosses, in a box"
        case = build_parametric_case(name, format_binomial_mixture(n), 70, is_in_unit_box=True)
        yield case._replace(run_baseline=run_binomial_mixture_em)
    yield build_parametric_case("two coins, 4 tosses, no domain", format_binomial_mixture(4), 30)
    entries = ["1 + x**2", "2 + x*y", "1 + y**2 + y", "3 - y + x**2", "y**2"]
    yield build_parametric_case("a surface with a pinch", entries, 30)
    entries = ["1 + x**3 + y", "2 - x*y", "x**2 + y**2", "1 + x - y**2", "3 + y**3"]
    yield build_parametric_case("a cubic surface", entries, 30)
    entries = ["a*b", "a**2 + (1-b)**2", "(1 - a*b)**2", "(a - b)**2 + a/5"]
    yield build_parametric_case("a surface in a box", entries, 30, is_in_unit_box=True)


def sample_table(shape, is_sparse, generator):
    """Return multinomial counts for random probabilities. A table that is not sparse may have very large counts."""
    sample_size = generator.choice([6, 12, 30] if is_sparse else [100, 1_000, 10**9])
    probabilities = generator.dirichlet(np.full(np.prod(shape), 0.7 if is_sparse else 2))
    return generator.multinomial(sample_size, probabilities).reshape(shape)


def compare_case(case, table_count, seed, generator):
    """Return the row of `COLUMNS` for `case`, and print each table on which the baseline is better."""
    tables = [sample_table(case.model.shape, k % 2 == 1, generator) for k in range(table_count)]
    start_time = time.process_time()
    fits = hml.fit_many(case.model, tables, seed=seed, threads=1)
    seconds_per_fit = (time.process_time() - start_time) / table_count

    # The baseline's gain in log-likelihood per observation, by table and start.
    gains = np.empty((table_count, START_COUNT))
    with np.errstate(all="ignore"):
        for index, (table, fit) in enumerate(zip(tables, fits)):
            gains[index] = (np.array(case.run_baseline(table, generator)) - fit.log_likelihood) / table.sum()
    best_gains = np.nanmax(gains, axis=1)
    improved_indices = np.flatnonzero(best_gains > IMPROVEMENT_TOLERANCE)
    for index in improved_indices:
        message = f"the baseline is better by {best_gains[index]:.2g} per observation on {tables[index].tolist()}"
        print(f"{case.name}: {message}", file=sys.stderr)
    return {
        "model": case.name,
        "tables": table_count,
        "global": sum(fit.maximum == "global" for fit in fits),
        "beaten": len(improved_indices),
        "rival_fell_short": np.count_nonzero(best_gains < -SUCCESS_TOLERANCE),
        "rival_success_rate": f"{(gains > -SUCCESS_TOLERANCE).mean():.2f}",
        "seconds_a_fit": f"{seconds_per_fit:.3f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--share", type=float, default=1.0, help="the fraction of the 500 tables to fit")
    options = parser.parse_args()
    writer = csv.DictWriter(sys.stdout, COLUMNS, lineterminator="\n")
    writer.writeheader()
    failure_count = 0
    for index, case in enumerate(generate_cases()):
        generator = np.random.default_rng([options.seed, index])
        row = compare_case(case, round(case.table_count * options.share), options.seed, generator)
        writer.writerow(row)
        sys.stdout.flush()
        failure_count += row["beaten"]
    sys.exit(1 if failure_count else 0)


if __name__ == "__main__":
    main()

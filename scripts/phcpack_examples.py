"""Solve the example systems of Debian's phcpack-doc and compare with the roots that they list.

    python scripts/phcpack_examples.py > results/phcpack-examples.csv

`exact` is Singular's count with multiplicity modulo a prime, where it takes only seconds and the set is finite.
"""

import argparse
import csv
import re
import signal
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
from compare_roots_with_singular import run_singular_modulo_prime
from scipy.spatial import KDTree

import homotopy_ml as hml
from homotopy_ml.algebra.polynomial import expand_polynomials

NUMBER = r"[-+]?\d\.\d+E[-+]\d+"
COLUMNS = (
    "name unknowns listed matched roots with_multiplicity certified exact components paths failed completeness seconds"
    " differences"
)


def parse_listed_roots(text, variables):
    """Return the solutions that a PHCpack file lists, with shape (root, variable)."""
    roots = []
    for block in re.split(r"the solution for t", text)[1:]:
        matches = re.findall(rf"(\w+) *: *({NUMBER}) +({NUMBER})", block.split("==")[0])
        coordinates = {name: complex(float(real), float(imag)) for name, real, imag in matches}
        if set(variables) <= set(coordinates):
            roots.append([coordinates[name] for name in variables])
    return np.array(roots, complex).reshape(-1, len(variables))


def explain_unmatched_point(system, point, result):
    """Classify a listed point by its residual and its Jacobian, both relative to the magnitudes of the terms."""
    magnitudes = np.maximum(np.abs(point), 1e-3)
    residuals = []
    jacobian = []
    for polynomial in expand_polynomials(system.equations, system.unknowns):
        exponents = polynomial.exponents
        coefficients = np.array([complex(*pair) for pair in polynomial.coefficients])
        scale = np.abs(coefficients) @ (magnitudes**exponents).prod(axis=1)
        residuals.append(abs(coefficients @ (point**exponents).prod(axis=1)) / scale)
        gradient = [
            (coefficients * (exponents @ unit)) @ (point ** np.maximum(exponents - unit, 0)).prod(axis=1)
            for unit in np.eye(len(point), dtype=int)
        ]
        jacobian.append(gradient * magnitudes / scale)
    if max(residuals) > 1e-8:
        return "listed points do not solve the equations"
    if np.abs(point).max() > 1e6:
        return "listed points lie beyond 1e6, on paths that diverge"
    if np.linalg.svd(jacobian, compute_uv=False).min() >= 1e-6:
        return "listed roots are MISSING"
    if result.positive_dimensional:
        return "listed points are singular, on a component"
    return "listed points are singular"


def explain_unlisted_roots(roots, listed_roots, text):
    if not len(roots):
        return []
    if re.search("generat(ing|ors)", text, re.IGNORECASE):
        return [f"{len(roots)} more roots, as the list has one of each orbit"]
    conditions = {
        "lie within 1e-4 of a listed point": KDTree(listed_roots.view(float)).query(roots.view(float))[0] < 1e-4,
        "have a zero coordinate": (roots == 0).any(axis=1),
        "lie beyond 1e6": np.abs(roots).max(axis=1) > 1e6,
    }
    causes = np.select(list(conditions.values()), list(conditions), "are missing from the list")
    return [f"{count} more roots {cause}" for cause, count in Counter(causes.tolist()).items()]


def compare_example(system, text):
    listed_roots = parse_listed_roots(text, system.variables)
    start_time = time.process_time()
    result = hml.solve(system, seed=1, threads=1)
    cpu_seconds = time.process_time() - start_time

    nearest = np.zeros(len(listed_roots), int)
    is_matched = np.zeros(len(listed_roots), bool)
    if len(result) and len(listed_roots):
        nearest = KDTree(result.points.view(float)).query(listed_roots.view(float))[1]
        distances = np.abs(result.points[nearest] - listed_roots).max(axis=1) / (1 + np.abs(listed_roots).max(axis=1))
        is_matched = distances < 1e-6 ** (1 / np.minimum(result.multiplicities[nearest], 3))

    causes = Counter(explain_unmatched_point(system, point, result) for point in listed_roots[~is_matched])
    differences = [f"{count} {cause}" for cause, count in causes.items()]
    duplicate_count = is_matched.sum() - len(set(nearest[is_matched]))
    if duplicate_count:
        differences.append(f"{duplicate_count} listed points repeat a root")
    differences += explain_unlisted_roots(np.delete(result.points, nearest[is_matched], axis=0), listed_roots, text)
    if result.reason:
        differences.append(result.reason)
    return {
        "listed": len(listed_roots),
        "matched": is_matched.sum(),
        "roots": len(result),
        "with_multiplicity": result.multiplicities.sum(),
        "certified": result.certified.sum(),
        "components": " ".join(f"{component.dimension}:{component.degree}" for component in result.components),
        "paths": result.paths,
        "failed": result.failed,
        "completeness": result.completeness,
        "seconds": f"{cpu_seconds:.2f}",
        "differences": "; ".join(differences),
    }


def count_with_singular(system, timeout):
    counts = run_singular_modulo_prime(system, "vdim(std(I));", timeout) if timeout else None
    if not counts:
        return ""
    return "infinite" if counts[0] < 0 else counts[0]


def raise_timeout(*_):
    raise TimeoutError


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--directory", type=Path, default=Path("/usr/share/doc/phcpack-doc/examples"))
    parser.add_argument("--seconds", type=float, default=600, help="the limit on CPU time for each system")
    parser.add_argument("--singular-seconds", type=float, default=5)
    options = parser.parse_args()
    writer = csv.DictWriter(sys.stdout, COLUMNS.split(), lineterminator="\n")
    writer.writeheader()
    hml.solve("x*y - 1; (x*y + x - 4)*(x - 2)*(x - 2 - 1e-25)", threads=1)  # loads every kernel
    signal.signal(signal.SIGPROF, raise_timeout)
    for path in sorted(options.directory.iterdir()):
        if path.name == "READ_ME" or (options.names and path.name not in options.names):
            continue
        system = hml.read_system(path)
        row = {"name": path.name, "unknowns": len(system.unknowns)}
        signal.setitimer(signal.ITIMER_PROF, options.seconds)
        try:
            row |= compare_example(system, path.read_text("utf-8"))
        except TimeoutError:
            row["differences"] = f"not solved in {options.seconds:g} s"
        signal.setitimer(signal.ITIMER_PROF, 0)
        row["exact"] = count_with_singular(system, options.singular_seconds)
        writer.writerow(row)
        sys.stdout.flush()


if __name__ == "__main__":
    main()

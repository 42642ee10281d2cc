"""Compute, with three seeds each, the six ML degrees that Boege, Petrović and Sturmfels mark as uncertain.

python scripts/marginal_independence.py
"""

import sys
from pathlib import Path

from reproduce import compute_timed_degree, get_evidence_columns, write_rows

# The lower bound for each list of facets, from "Marginal independence models" (2022), arXiv:2112.10287.
PUBLISHED_BOUNDS = {
    "123,14,34": 1737,
    "13,14,23,24": 1937,
    "123,124,34": 2121,
    "12,13,14,23,24": 4480,
    "123,14,24,34": 8551,
    "12,13,14,23,24,34": 11885,
}
TIME_LIMIT_SECONDS = 600
COLUMNS = "name published_bound computed certified completeness evidence seed cpu_seconds paths reason"
OUTPUT_PATH = Path(__file__).parent.parent / "results" / "marginal-independence.csv"


def main():
    rows = []
    is_verified = True
    for facets, bound in PUBLISHED_BOUNDS.items():
        runs = [
            compute_timed_degree(f"marginal-independence:{facets}", TIME_LIMIT_SECONDS, seed=seed) for seed in (1, 2, 3)
        ]
        for run, seconds in runs:
            print(f"{bound:>6}?  {run.format_line(40)}", flush=True)
            rows.append(
                {"name": run.model, "published_bound": bound, "paths": run.paths} | get_evidence_columns(run, seconds)
            )
        first_run, _ = runs[0]
        is_verified &= all(run.verified and run.degree == first_run.degree for run, _ in runs)
    write_rows(OUTPUT_PATH, COLUMNS, rows)
    sys.exit(0 if is_verified else 1)


if __name__ == "__main__":
    main()

"""Count published ML degrees on many seeds, with default settings.

python scripts/many_seeds.py > results/seeds.csv
"""

import argparse
import csv
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

import homotopy_ml as hml

# Model: (degree, seeds). docs/results.md gives the sources.
RUNS = {
    "rank:3,3,2": (10, 1000),
    "coin-mixture": (12, 1000),
    "rank:4,4,2": (191, 1000),
    "chy:8": (120, 1000),
    "rank:4,5,2": (843, 100),
    "rank:5,5,2": (6776, 5),
    **{f"gaussian-cycle:{n}": ((n - 3) * 2 ** (n - 2) + 1, seeds) for n, seeds in enumerate([100] * 4 + [10, 3], 4)},
}


COLUMNS = "model expected seeds wrong unverified median_seconds most_seconds slowest_seed bad_seeds"


def count_with_seed(name, seed):
    example = Path(__file__).parent.parent / "examples" / f"{name}.toml"
    return hml.ml_degree(hml.load_model(example if example.exists() else name), seed=seed, threads=1).as_dict()


def summarize_runs(name, expected_degree, results):
    wrong_seeds = set()
    unverified_seeds = set()
    for result in results:
        if result["degree"] != expected_degree:
            wrong_seeds.add(result["seed"])
        if result["completeness"] == "unknown" or result["certified"] != result["degree"]:
            unverified_seeds.add(result["seed"])
    slowest = max(results, key=lambda result: result["seconds"])
    median_seconds = statistics.median(result["seconds"] for result in results)
    return {
        "model": name,
        "expected": expected_degree,
        "seeds": len(results),
        "wrong": len(wrong_seeds),
        "unverified": len(unverified_seeds),
        "median_seconds": f"{median_seconds:.2f}",
        "most_seconds": f"{slowest['seconds']:.2f}",
        "slowest_seed": slowest["seed"],
        "bad_seeds": " ".join(map(str, sorted(wrong_seeds | unverified_seeds))),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(RUNS))
    parser.add_argument("--share", type=float, default=1.0, help="run this fraction of the seeds")
    parser.add_argument("--processes", type=int)
    options = parser.parse_args()
    writer = csv.DictWriter(sys.stdout, COLUMNS.split(), lineterminator="\n")
    writer.writeheader()
    has_failures = False
    with ProcessPoolExecutor(options.processes) as pool:
        for name in options.models:
            expected_degree, seed_count = RUNS[name]
            seeds = range(max(1, int(seed_count * options.share)))
            row = summarize_runs(name, expected_degree, list(pool.map(count_with_seed, repeat(name), seeds)))
            writer.writerow(row)
            sys.stdout.flush()
            if row["bad_seeds"]:
                has_failures = True
    sys.exit(1 if has_failures else 0)


if __name__ == "__main__":
    main()

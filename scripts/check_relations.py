"""Test what each relation in the catalogue claims against computed degrees.

python scripts/check_relations.py --output results/relations.csv

Verified counts in results/published.csv are reused unless --fresh is given. No published value enters a test.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from reproduce import AGREES, DIFFERS, compute_timed_degree, read_rows, write_rows

import homotopy_ml as hml

VERDICTS = {True: "holds", False: "fails", None: "untested"}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", help="families, names or sweeps")
    parser.add_argument("--time-limit", type=float, default=20, help="CPU seconds per model")
    parser.add_argument("--fresh", action="store_true")
    parser.add_argument("--output", type=Path)
    options = parser.parse_args()
    graph = hml.catalogue.select(hml.catalogue.graph(), *options.patterns, steps=1)
    stored_rows = [] if options.fresh else read_rows(Path(__file__).parent.parent / "results" / "published.csv")
    # A row that the reproduction could not finish would not finish here.
    degrees = {
        row["name"]: int(row["computed"]) if row["outcome"] in (AGREES, DIFFERS) else None for row in stored_rows
    }
    for source, relation, target, *_ in hml.catalogue.related(graph):
        if relation == "submodel-of":  # it implies nothing about the degrees
            continue
        for name in (source, target):
            if name not in degrees:
                run, _ = compute_timed_degree(name, options.time_limit, seed=1)
                degrees[name] = run.degree if run.verified else None
                print(run.format_line(50), file=sys.stderr, flush=True)
    rows = [claim._asdict() | {"verdict": VERDICTS[claim.holds]} for claim in hml.catalogue.check(graph, degrees)]
    if options.output:
        write_rows(options.output, "source relation target statement verdict", rows)
    for (relation, verdict), count in sorted(Counter((row["relation"], row["verdict"]) for row in rows).items()):
        print(f"{relation:<20}{verdict:<10}{count:>5}")
    sys.exit(1 if any(row["holds"] is False for row in rows) else 0)


if __name__ == "__main__":
    main()

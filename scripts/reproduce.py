"""Compute published degrees, smallest first, and compare them with the published values.

python scripts/reproduce.py                                  the quick tier
python scripts/reproduce.py rank chy --paper Hauenstein      by family, table or name, and by paper
python scripts/reproduce.py --tier full --output results/published.csv

With --output, a run resumes: it keeps the rows of that file that have an outcome. It never uses the result store.
"""

import argparse
import csv
import sys
import time
from collections import Counter
from pathlib import Path

import homotopy_ml as hml
from homotopy_ml.catalogue.literature import published
from homotopy_ml.catalogue.patterns import build_name_matcher
from homotopy_ml.persistence.tables import format_table
from homotopy_ml.storage import write_atomically

# The largest published degree, and the CPU seconds that one row may take.
TIERS = {"quick": (100, 20), "full": (30_000, 600)}
COLUMNS = (
    "name published computed outcome certified completeness evidence seed cpu_seconds reason table source checked note"
)
AGREES = "agrees"
DIFFERS = "differs"
LOWER_BOUND = "lower bound"
FAILED = "no result"
NOT_RUN = "not run"


def compute_timed_degree(name, cpu_time_limit, **options):
    """Compute the ML degree on one thread. Return the run and its CPU time, which is independent of the load."""
    hml.ml_degree(hml.load_model("binomial:1"), threads=1)  # loads the kernels before the timing starts
    start_time = time.process_time()

    def check_cpu_time(text):
        if time.process_time() - start_time > cpu_time_limit:
            raise hml.HomotopyError(f"stopped after {cpu_time_limit:g} CPU seconds, at {text.partition(': ')[2]}")

    (run,) = hml.sweep(name, store=False, threads=1, progress=check_cpu_time, **options)
    return run, round(time.process_time() - start_time, 2)


def classify_run(run, expected):
    if not run.verified:
        return FAILED if run.degree is None else LOWER_BOUND
    return AGREES if run.degree == expected else DIFFERS


def get_evidence_columns(run, seconds):
    keys = ("certified", "completeness", "evidence", "seed", "reason")
    return {"computed": run.degree, "cpu_seconds": seconds} | {key: getattr(run, key) for key in keys}


def read_rows(path):
    if not path or not path.exists():
        return []
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, columns, rows):
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(format_table(columns.split(), list(rows), "csv") + "\n", "utf-8")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", help="families, tables, names or sweeps")
    parser.add_argument("--paper", default="", help="text in the source, such as an author or an arXiv number")
    parser.add_argument("--tier", choices=TIERS, default="quick")
    parser.add_argument("--max-degree", type=int, help="overrides the tier's limit")
    parser.add_argument("--time-limit", type=float, help="CPU seconds per row; overrides the tier's limit")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--output", type=Path)
    parser.add_argument(
        "--again", nargs="+", default=[], choices=[AGREES, DIFFERS, LOWER_BOUND, FAILED], metavar="OUTCOME"
    )
    return parser.parse_args()


def main():
    options = parse_arguments()
    tier_max_degree, tier_time_limit = TIERS[options.tier]
    max_degree = options.max_degree or tier_max_degree
    time_limit = options.time_limit or tier_time_limit
    matches_pattern = build_name_matcher(options.patterns)
    stored_rows = {row["name"]: row for row in read_rows(options.output)}

    rows = {}
    selected_entries = []
    for entry in published().values():
        row = stored_rows.get(entry.name, {"outcome": NOT_RUN}) | entry._asdict() | {"published": entry.value}
        rows[entry.name] = row
        has_matching_name = matches_pattern(entry.name) or matches_pattern(entry.table)
        if not has_matching_name or options.paper.lower() not in entry.source.lower():
            continue
        selected_entries.append(entry)
        if row["outcome"] == NOT_RUN:
            is_too_large = entry.value > max_degree
            row["reason"] = (
                f"the degree is over this run's limit of {max_degree:,}" if is_too_large else "not reached yet"
            )
    if not selected_entries:
        sys.exit("No published row matches.")

    for entry in sorted(selected_entries, key=lambda entry: entry.value):
        row = rows[entry.name]
        if entry.value <= max_degree and row["outcome"] in (NOT_RUN, *options.again):
            run, cpu_seconds = compute_timed_degree(entry.name, time_limit, seed=options.seed)
            row |= get_evidence_columns(run, cpu_seconds) | {"outcome": classify_run(run, entry.value)}
            print(f"{row['outcome']:<12}{entry.value:>8}  {run.format_line(50)}", flush=True)
            if options.output:
                write_rows(options.output, COLUMNS, rows.values())
    if options.output:
        write_rows(options.output, COLUMNS, rows.values())
    outcome_counts = Counter(rows[entry.name]["outcome"] for entry in selected_entries)
    print(", ".join(f"{count} {outcome}" for outcome, count in outcome_counts.items()))


if __name__ == "__main__":
    main()

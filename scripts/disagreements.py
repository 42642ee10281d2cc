"""Count again, by other methods, each row of results/published.csv that differs from its published value.

python scripts/disagreements.py

Gaussian rows also get a Gröbner basis modulo a prime, if the program Singular is installed. It differentiates the
model's text itself, and counts parameter values, with none of them left out or identified.
"""

import random
import shutil
from pathlib import Path

from compare_with_singular import PRIME, run_singular
from reproduce import DIFFERS, compute_timed_degree, read_rows, write_rows

import homotopy_ml as hml

RESULTS_DIRECTORY = Path(__file__).parent.parent / "results"
TIME_LIMIT = 30
COLUMNS = "name published computed method count completeness fibre cpu_seconds reason"
PROGRAM = """
ring r = {prime}, (k(1..{n})(1..{n}), {x}), dp; ideal x = {x}; matrix A[{n}][{n}] = {entries};
matrix S[{n}][{n}] = {data}; S = S + transpose(S); matrix K[{n}][{n}] = k(1..{n})(1..{n}); matrix G = K - K * S * K;
ideal critical = ideal(K - transpose(K)), ideal(A * K - freemodule({n})); int i;
for (i = 1; i <= size(x); i++) {{ critical = critical, trace(G * diff(A, x[i])); }}
vdim(slimgb(critical)); quit;
"""


def count_with_singular(model):
    if list(model.tables) != ["covariance"] or model.is_dual or not shutil.which("Singular"):
        return None
    rng = random.Random(1)
    n = model.size
    entries = ",".join(entry for row in model.definition["covariance"] for entry in row)
    data = ",".join(str(rng.randrange(PRIME)) for _ in range(n * n))
    counts = run_singular(PROGRAM.format(prime=PRIME, n=n, x=",".join(model.parameters), entries=entries, data=data))
    return counts[0] if counts else None


def recount_model(name):
    for method, seed in (("monodromy", 2), ("monodromy", 3), ("total-degree", 1)):
        run, seconds = compute_timed_degree(name, TIME_LIMIT, method=method, seed=seed)
        evidence = {"count": run.degree, "completeness": run.completeness, "fibre": run.details.get("fibre")}
        yield evidence | {"method": f"{method}, seed {seed}", "cpu_seconds": seconds, "reason": run.reason}
    count = count_with_singular(hml.load_model(name))
    yield {"method": "Singular, parameter values", "count": count, "reason": None if count else "no answer"}


def main():
    rows = []
    for row in read_rows(RESULTS_DIRECTORY / "published.csv"):
        if row["outcome"] != DIFFERS:
            continue
        for recount in recount_model(row["name"]):
            rows.append({key: row[key] for key in ("name", "published", "computed")} | recount)
            print(*rows[-1].values(), flush=True)
    write_rows(RESULTS_DIRECTORY / "disagreements.csv", COLUMNS, rows)


if __name__ == "__main__":
    main()

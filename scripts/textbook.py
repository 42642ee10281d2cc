"""Compare the worked examples of a first course in algebraic statistics with their known answers.

python scripts/textbook.py > results/textbook.csv
"""

import sys
from fractions import Fraction
from pathlib import Path

import numpy as np

import homotopy_ml as hml
from homotopy_ml.persistence.tables import format_table

COLUMNS = ["example", "name", "known", "computed", "agrees", "evidence", "seed", "seconds"]
TRIAL_DATA_PATH = Path(__file__).parent.parent / "examples" / "data" / "trial.csv"
# Each case has a description, a catalogue name and the expected ML degree.
DEGREE_CASES = [
    ("ML degree of the twisted cubic", "twisted-cubic", 3),
    ("the same from its equations", "twisted-cubic:implicit", 3),
    ("ML degree of sigma12 = sigma34 = 0", "covariance-graph:13,14,23,24", 17),
    ("ML degree of a 2 x 2 independence table", "independence:2,2", 1),
    ("ML degree of Bin(2, t)", "binomial:2", 1),
]
# Each case has a description, a catalogue name, data, a key of the result's `exact`, and the expected fractions.
# A cell's probability is its row total times its column total over n^2, and t is the fraction of heads in all tosses.
FIT_CASES = [
    ("MLE of the table 45, 15, 30, 30", "independence:2,2", TRIAL_DATA_PATH, "estimate", "5/16 3/16 5/16 3/16"),
    ("MLE of t for 8, 6, 5", "binomial:2", [8, 6, 5], "parameters", "8/19"),
    ("MLE of t for 4, 20, 8", "binomial:2", [4, 20, 8], "parameters", "9/16"),
    ("fitted probabilities for 4, 20, 8", "binomial:2", [4, 20, 8], "estimate", "49/256 63/128 81/256"),
]


def generate_rows():
    for example, name, expected in DEGREE_CASES:
        (run,) = hml.sweep(name, store=False, seed=1, threads=1)
        agrees = run.verified and run.degree == expected
        yield example, name, expected, run.degree, agrees, f"{run.completeness}: {run.evidence}", 1, run.seconds
    for example, name, data, key, expected in FIT_CASES:
        fit = hml.fit(hml.load_model(name), data, seed=1, threads=1)
        exact = fit.exact[key]
        actual = np.ravel(list(exact.values()) if isinstance(exact, dict) else exact).tolist()
        agrees = list(map(Fraction, actual)) == list(map(Fraction, expected.split()))
        yield example, name, expected, " ".join(actual), agrees, f"the maximum is {fit.maximum}", 1, fit.seconds


if __name__ == "__main__":
    table = [dict(zip(COLUMNS, row)) for row in generate_rows()]
    print(format_table(COLUMNS, table, "csv"))
    sys.exit(0 if all(row["agrees"] for row in table) else 1)

"""Plot the figures of the README and of docs/results.md.

python scripts/plot_figures.py
"""

from pathlib import Path

from matplotlib.figure import Figure
from reproduce import read_rows

import homotopy_ml as hml

ROOT = Path(__file__).parent.parent


def plot_benchmark_ratios():
    rows = [row for row in read_rows(ROOT / "results" / "benchmark.csv") if row["count"]][::-1]
    figure = Figure((7, 3.6), layout="constrained")
    axes = figure.subplots()
    ratios = [float(row["times_as_fast_as_peer"]) for row in rows]
    bars = axes.barh([row["job"] for row in rows], ratios)
    labels = [f"{ratio:.1f}×, {float(row['seconds']):.2f} s" for ratio, row in zip(ratios, rows)]
    axes.bar_label(bars, labels, padding=3)
    axes.margins(x=0.2)
    axes.set_xlabel("times as fast as HomotopyContinuation.jl 3, by way of release 0.1.0")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "docs" / "speed.png", dpi=110)


def plot_correlation_likelihood():
    model = hml.GaussianModel([["1", "r"], ["r", "1"]], name="a correlation r")
    fit = hml.fit(model, [[0.25, 0.02], [0.02, 0.25]], covariance=True, samples=50, seed=1)
    hml.plot_fit(fit, ROOT / "docs" / "likelihood.png")


if __name__ == "__main__":
    plot_benchmark_ratios()
    plot_correlation_likelihood()

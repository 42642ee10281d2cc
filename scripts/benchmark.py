"""Time verified counts and the command beside the release, on one thread, and fail if a ratio misses its target.

    python scripts/benchmark.py > results/benchmark.csv

The release is extracted from git. Each version runs in a process of its own, and the two alternate on every seed, so
that a drift in the machine's speed affects both. Times are CPU seconds, as medians over the seeds.
"""

import argparse
import csv
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(__file__).parent.parent
RELEASE = "e850710"
MAX_SLOWDOWN = 1.25
# The count, and the time of HomotopyContinuation.jl 3.0.0-DEV over that of the release. docs/results.md has the method.
JOBS = {
    "chy:9": (720, 14),
    "rank:4,4,2": (191, 3.6),
    "rank:4,5,2": (843, 4.7),
    "gaussian-cycle:7": (129, 6.6),
    "correlation:4": (109, 4.5),
    "binomial-mixture:2,6": (82, 8.8),
    "toeplitz:5": (13, 2.5),
    "linear-covariance:5,8": (1625, 2.8),
    "katsura-12": (4096, 2.7),
    "cyclic-7": (924, 4.5),
}
COLUMNS = "job count seconds release_seconds slowdown times_as_fast_as_peer met"
MODEL_TEMPLATE = 'kind = "discrete"\nprobabilities = ["1 + x", "x*y", "{} + y^2", "x^2 + 3*y", "y"]\n'


def write_report(rows, columns="job seconds against its_seconds ratio target met"):
    """Stream `rows` to standard output as CSV, and exit with status 1 if the last cell of any row is False."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    has_missed_target = False
    writer.writerow(columns.split())
    for row in rows:
        writer.writerow(f"{cell:.3g}" if isinstance(cell, float) else cell for cell in row)
        sys.stdout.flush()
        if row[-1] is False:
            has_missed_target = True
    sys.exit(1 if has_missed_target else 0)


def extract_release(commit, directory):
    archive = subprocess.run(["git", "archive", commit, "homotopy_ml"], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-x", "-C", directory], input=archive.stdout, check=True)


def build_environment(package_parent, cache_directory):
    variables = {"PYTHONPATH": str(package_parent), "HOMOTOPY_ML_CACHE": cache_directory, "OPENBLAS_NUM_THREADS": "1"}
    return os.environ | variables


def time_job(worker, name, seed):
    print(json.dumps([name, seed]), file=worker.stdin, flush=True)
    count, seconds = json.loads(worker.stdout.readline())
    expected_count, _ = JOBS[name]
    assert count == expected_count, f"{name} returned {count} with seed {seed}, expected {expected_count}"
    return seconds


def get_child_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_command(environment, directory, model_number):
    Path(directory, "model.toml").write_text(MODEL_TEMPLATE.format(model_number + 2))
    command = [sys.executable, "-m", "homotopy_ml", "degree", "model.toml", "--no-store", "--threads", "1"]
    previous_seconds = get_child_cpu_seconds()
    subprocess.run(command, cwd=directory, env=environment, capture_output=True, check=True)
    return get_child_cpu_seconds() - previous_seconds


def compare_commands(environments, directory, repeat_count):
    """Yield the rows for the command, which has no target. Its first run compiles the kernels into an empty cache."""
    times = [[time_command(env, directory, number) for env in environments] for number in range(repeat_count + 1)]
    for job, rows in (("command, first run", times[:1]), ("command, new model", times[1:])):
        seconds, release_seconds = map(statistics.median, zip(*rows))
        yield job, "", seconds, release_seconds, seconds / release_seconds, "", ""


def compare_counts(environments, names, seed_count):
    command = [sys.executable, ROOT / "scripts" / "benchmark_worker.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    slowdowns = []
    peer_ratios = []
    with ExitStack() as stack:
        workers = [stack.enter_context(subprocess.Popen(command, env=env, **pipes)) for env in environments]
        for name in names:
            # The first run loads any kernel that the job needs.
            times = [[time_job(worker, name, seed) for worker in workers] for seed in range(seed_count + 1)][1:]
            seconds, release_seconds = map(statistics.median, zip(*times))
            count, release_peer_ratio = JOBS[name]
            slowdown = seconds / release_seconds
            peer_ratio = release_peer_ratio / slowdown
            slowdowns.append(slowdown)
            peer_ratios.append(peer_ratio)
            yield name, count, seconds, release_seconds, slowdown, peer_ratio, slowdown <= MAX_SLOWDOWN
    yield "geometric mean", "", "", "", *map(statistics.geometric_mean, (slowdowns, peer_ratios)), ""


def generate_rows(options):
    with tempfile.TemporaryDirectory() as directory:
        release_directory = Path(directory, "release")
        release_directory.mkdir()
        extract_release(options.release, release_directory)
        environments = [build_environment(parent, directory) for parent in (ROOT.resolve(), release_directory)]
        yield from compare_commands(environments, directory, options.seeds)
        yield from compare_counts(environments, options.jobs, options.seeds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS))
    parser.add_argument("--seeds", type=int, default=7)
    parser.add_argument("--release", default=RELEASE, help="the commit to compare with")
    write_report(generate_rows(parser.parse_args()), COLUMNS)


if __name__ == "__main__":
    main()

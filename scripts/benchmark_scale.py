"""Measure threads, the tracker's fraction of peak flops, checkpoints, a cluster, set-up and `fit_many`.

    python scripts/benchmark_scale.py > results/benchmark-scale.csv

It needs two idle cores and the extra `all`.
"""

import argparse
import os
import tempfile
import time
import tracemalloc
from itertools import product
from typing import NamedTuple
from unittest.mock import patch

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np  # noqa: E402
from benchmark import write_report  # noqa: E402
from distributed import Client, LocalCluster  # noqa: E402

import homotopy_ml as hml  # noqa: E402
from homotopy_ml.runtime.checkpoint import Checkpoint  # noqa: E402
from homotopy_ml.runtime.context import Context  # noqa: E402
from homotopy_ml.tracking.adaptive_tracker import AdaptivePrecisionTracker  # noqa: E402
from homotopy_ml.tracking.parameter_homotopy import ParameterHomotopy  # noqa: E402
from homotopy_ml.tracking.state import STEP_COUNT  # noqa: E402

# The number of real floating-point operations in a complex one, indexed by the tape's opcode.
FLOPS_BY_OPCODE = np.array([8, 8, 6, 2, 2, 6, 0])


class Measurement(NamedTuple):
    """A row of the report. Without a target, the last two cells are empty."""

    description: str
    value: float
    unit: str
    target: str = ""
    is_target_met: bool | str = ""


def compute_degree(name, threads=1, **options):
    result = hml.ml_degree(hml.load_model(name), seed=1, threads=threads, **options)
    assert not result.reason
    return result


def measure_threads():
    """Alternate between one and two threads, because the speed of a shared machine drifts."""
    times = [[compute_degree("chy:11", threads).seconds for threads in (1, 2)] for _ in range(5)]
    serial_seconds, parallel_seconds = np.median(times, axis=0)
    speedup = serial_seconds / parallel_seconds
    yield Measurement("chy:11, one thread", serial_seconds, "s")
    yield Measurement("chy:11, speed on two threads", speedup, "times", ">= 1.8", bool(speedup >= 1.8))


def measure_peak_flops():
    """Return the floating-point operations per second that BLAS reaches in a large real matrix product."""
    matrix = np.ones((2_000, 2_000))
    times = []
    for _ in range(3):
        start_time = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - start_time)
    return 2 * len(matrix) ** 3 / min(times)


def count_step_flops(homotopy):
    """Count two evaluations and two dense eliminations. The predictor and the norms are not counted."""
    tape = homotopy.tape
    n = homotopy.layout.n
    opcodes = np.concatenate([tape.code[tape.stage_offsets[k] : tape.stage_offsets[k + 3], 0] for k in (2, 3)])
    return FLOPS_BY_OPCODE[opcodes].sum() + 2 * 8 * (n**3 / 3 + n**2)


def profile_tracker(name):
    """Return the result for the model `name`, and a row (terms, seconds, steps, flops) per call of the kernel."""
    original_method = AdaptivePrecisionTracker.track_at_level
    calls = []

    def record_call(self, level, homotopy, parameters, rows, points, records, *arguments):
        previous_step_count = records[:, STEP_COUNT].sum()
        start_time = time.perf_counter()
        velocities = original_method(self, level, homotopy, parameters, rows, points, records, *arguments)
        seconds = time.perf_counter() - start_time
        step_count = records[:, STEP_COUNT].sum() - previous_step_count
        calls.append((level.term_count, seconds, step_count, step_count * count_step_flops(homotopy)))
        return velocities

    with patch.object(AdaptivePrecisionTracker, original_method.__name__, record_call):
        result = compute_degree(name)
    return result, np.array(calls)


def measure_tracker():
    peak_flops = measure_peak_flops()
    yield Measurement("peak, by BLAS", peak_flops / 1e9, "Gflop/s")
    for name in ("chy:10", "rank:4,5,2", "gaussian-cycle:8"):
        result, calls = profile_tracker(name)
        is_double_precision = calls[:, 0] == 1
        _, seconds, step_count, flops = calls[is_double_precision].sum(axis=0)
        higher_precision_seconds = calls[:, 1].sum() - seconds
        for description, value, unit in (
            ("paths a critical point", result.paths / result.degree, ""),
            ("steps a path", step_count / result.paths, ""),
            ("a step", seconds / step_count * 1e6, "us"),
            ("tracking in doubles", 100 * seconds / result.seconds, "% of the time"),
            ("tracking in higher precision", 100 * higher_precision_seconds / result.seconds, "% of the time"),
            ("tracker in doubles, idle lanes included", 100 * flops / seconds / peak_flops, "% of peak"),
        ):
            yield Measurement(f"{name}, {description}", value, unit)


def measure_checkpoint():
    original_method = Checkpoint._write_archive
    save_times = []

    def record_call(self):
        start_time = time.perf_counter()
        original_method(self)
        save_times.append(time.perf_counter() - start_time)

    with tempfile.TemporaryDirectory() as directory, patch.object(Checkpoint, original_method.__name__, record_call):
        first_run = compute_degree("chy:11", checkpoint=directory)
        resumed_run = compute_degree("chy:11", checkpoint=directory)
    save_percentage = 100 * sum(save_times) / first_run.seconds
    yield Measurement("chy:11, saving checkpoints", save_percentage, "% of the time", "< 5", bool(save_percentage < 5))
    yield Measurement("chy:11, resuming at the end", 100 * resumed_run.seconds / first_run.seconds, "% of the time")


def get_worker_cpu_seconds(client):
    return sum(client.run(time.process_time).values())


def measure_cluster():
    """Measure the coordinator as the CPU time of this process, which runs the scheduler and the driver."""
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        compute_degree("chy:9", scheduler=client)
        for name in ("chy:11", "rank:5,5,2"):
            coordinator_start_time = time.process_time()
            worker_start_time = get_worker_cpu_seconds(client)
            compute_degree(name, scheduler=client)
            coordinator_seconds = time.process_time() - coordinator_start_time
            worker_seconds = get_worker_cpu_seconds(client) - worker_start_time
            yield Measurement(f"{name}, coordinator", coordinator_seconds, "CPU s")
            yield Measurement(f"{name}, worker threads that it could feed", worker_seconds / coordinator_seconds, "")


def measure_setup():
    cells = [f"1 + {i}*x + {j}*y" for i, j in product(range(100), repeat=2)]
    chain = [f"x{k} + x{k + 1}^2" for k in range(49)] + [f"x{k}" for k in range(50)]
    for name, functions in (("1,000 cells", cells[:1_000]), ("10,000 cells", cells), ("50 parameters", chain)):
        start_time = time.perf_counter()
        with Context(seed=1) as context:
            ParameterHomotopy(hml.DiscreteModel(functions).build_problem().system, context)
        yield Measurement(f"setting up {name}", time.perf_counter() - start_time, "s")


def measure_fit_many():
    model = hml.load_model("rank:4,4,2")
    tables = np.random.default_rng(1).integers(1, 100, (10_000, 4, 4))
    hml.fit(model, tables[0])
    start_time = time.perf_counter()
    hml.fit_many(model, tables[:500], seed=1, threads=1)
    milliseconds_per_table = (time.perf_counter() - start_time) / 500 * 1e3
    yield Measurement(
        "fit_many, rank:4,4,2", milliseconds_per_table, "ms a table", "<= 15", milliseconds_per_table <= 15
    )
    working_bytes = []
    for table_count in (500, 10_000):
        tracemalloc.start()
        fits = hml.fit_many(model, tables[:table_count], seed=1, threads=1)
        result_bytes, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        working_bytes.append(peak_bytes - result_bytes)
        yield Measurement(f"fit_many, {len(fits):,} tables, working memory", working_bytes[-1] / 1e6, "MB")
    yield Measurement("fit_many, the results", result_bytes / len(fits) / 1e3, "kB a table")
    growth = working_bytes[1] / working_bytes[0]
    yield Measurement("fit_many, growth of working memory", growth, "times", "<= 1.5", growth <= 1.5)


BENCHMARKS = {
    "threads": measure_threads,
    "tracker": measure_tracker,
    "checkpoint": measure_checkpoint,
    "cluster": measure_cluster,
    "setup": measure_setup,
    "fit_many": measure_fit_many,
}


def generate_rows(benchmark_names):
    compute_degree("chy:8")  # loads the kernels
    for name in benchmark_names:
        yield from BENCHMARKS[name]()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(BENCHMARKS), help=", ".join(BENCHMARKS))
    write_report(generate_rows(parser.parse_args().parts), "what value unit target met")


if __name__ == "__main__":
    main()

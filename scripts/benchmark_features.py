"""Time each feature on a small and a large input, through Python and through the command, on one thread.

    python scripts/benchmark_features.py > results/benchmark-features.csv

The Python time is that of the second of two calls. The command's time is that of the entire process, with kernels and
start solutions cached.

A job is a tuple of the feature, the input's name, a Python call, and the command's arguments or None.
"""

import os
import sys
import tempfile
import time
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from benchmark import write_report
from external_solvers import build_cyclic_system, build_katsura_system
from large_counts import measure_process

import homotopy_ml as hml

OPTIONS = {"seed": 1, "threads": 1}
FLAGS = ["--seed", "1", "--threads", "1"]
MODELS_BY_KIND = {
    "discrete": ["binomial-mixture:2,4", "symmetric-rank:5,2"],
    "implicit": ["fermat:2,3", "complete-intersection:4,3,3"],
    "master": ["chy:6", "cegm:3,7"],
    "toric": ["scroll:2,4,6", "veronese:3,8,generic"],
    "gaussian": ["toeplitz:3", "linear-concentration:5,7"],
    "distance": ["ed-ellipse", "ed-multiview:4"],
    "objective": ["missing-normal", "one-way-layout:2,3,4,5,6"],
}
LARGE_MODEL_BY_METHOD = {"total-degree": "chy:9", "multihomogeneous": "chy:8", "polyhedral": "veronese:2,8,generic"}
COUNT_SHAPE_BY_MODEL = {"binomial:2": (3,), "rank:4,4,2": (4, 4), "hierarchical:20x20x20,12,13,23": (400, 20)}
VARIABLE_COUNT_BY_MODEL = {"toeplitz:3": 3, "correlation:4": 4, "gaussian-cycle:30": 30}
GENERATOR = np.random.default_rng(1)


def build_model_call(function, name, *arguments, **options):
    """Return a call that loads the model `name` and passes it to `function`."""
    return lambda: function(hml.load_model(name), *arguments, **OPTIONS, **options)


def generate_degree_jobs():
    for kind, names in MODELS_BY_KIND.items():
        for name in names:
            yield f"degree, {kind}", name, build_model_call(hml.ml_degree, name), ["degree", name, *FLAGS]
    for method, large_model in LARGE_MODEL_BY_METHOD.items():
        for name in ("twisted-cubic", large_model):
            command = ["degree", name, "--method", method, *FLAGS]
            yield f"degree, {method}", name, build_model_call(hml.ml_degree, name, method=method), command
    for function, names in ((hml.euler, ["chy:6", "chy:9"]), (hml.horn, ["binomial:2", "independence:6,6"])):
        for name in names:
            yield function.__name__, name, build_model_call(function, name), [function.__name__, name, *FLAGS]


def generate_fit_jobs():
    data_by_model = {name: GENERATOR.integers(1, 50, shape) for name, shape in COUNT_SHAPE_BY_MODEL.items()}
    data_by_model |= {name: GENERATOR.normal(size=(200, size)) for name, size in VARIABLE_COUNT_BY_MODEL.items()}
    for name, values in data_by_model.items():
        np.savetxt("data.txt", values.ravel() if "hierarchical" in name else values, "%.6g")
        yield "fit", name, build_model_call(hml.fit, name, Path("data.txt")), ["fit", name, "data.txt", *FLAGS]
    for name, shape in (("rank:3,3,2", (10, 3, 3)), ("rank:4,4,2", (200, 4, 4))):
        yield (
            "fit_many",
            f"{shape[0]} of {name}",
            build_model_call(hml.fit_many, name, GENERATOR.integers(1, 50, shape)),
            None,
        )


def generate_file_jobs():
    for name, equations in (("cyclic-5", build_cyclic_system(5)), ("katsura-11", build_katsura_system(11))):
        Path("system.txt").write_text("\n".join(equations))
        yield "solve", name, partial(hml.solve, equations, **OPTIONS), ["solve", "system.txt", *FLAGS]
    for name in ("twisted-cubic", "chy:9"):
        result = build_model_call(hml.ml_degree, name)()
        hml.write_certificate(result, "proof.json")
        yield "check", name, partial(hml.check_certificate, "proof.json"), ["check", "proof.json"]
    for run_count in (10, 2_000):
        store = hml.ResultStore(f"{run_count}.sqlite")
        for _ in range(run_count):
            store.record(result)
        yield "store, record", f"{run_count} runs", partial(store.record, result), None
        command = ["results", "export", "--store", f"{run_count}.sqlite"]
        yield "store, export", f"{run_count} runs", lambda store=store: store.runs().table("csv"), command


def time_job(feature, name, call, command):
    """Return the CSV row of one job."""
    call()
    start_time = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start_time
    assert feature == "fit" or not getattr(result, "reason", None)
    if not command:
        return feature, name, seconds, ""
    output, command_seconds, *_ = measure_process([sys.executable, "-m", "homotopy_ml", *command])
    assert output
    return feature, name, seconds, command_seconds


def main():
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        os.environ["HOMOTOPY_ML_STORE"] = str(Path(directory, "results.sqlite"))
        jobs = chain(generate_degree_jobs(), generate_fit_jobs(), generate_file_jobs())
        rows = (time_job(*job) for job in jobs)
        write_report(rows, "feature input python_seconds command_seconds")


if __name__ == "__main__":
    main()

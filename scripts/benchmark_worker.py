"""For benchmark.py: read a job and a seed from each line, and print the verified count and its CPU seconds."""

import json
import sys
import time

from external_solvers import build_cyclic_system, build_katsura_system

import homotopy_ml as hml

SYSTEMS = {"cyclic-7": build_cyclic_system(7), "katsura-12": build_katsura_system(12)}


def count_certified_solutions(name, seed):
    """Return None if the result is incomplete."""
    if name in SYSTEMS:
        result = hml.solve(SYSTEMS[name], seed=seed, threads=1)
        return None if result.reason else int(result.certified.sum())
    result = hml.ml_degree(hml.load_model(name), seed=seed, threads=1)
    return None if result.reason else result.certified


if __name__ == "__main__":
    for line in sys.stdin:
        start_time = time.process_time()
        count = count_certified_solutions(*json.loads(line))
        print(json.dumps([count, time.process_time() - start_time]), flush=True)

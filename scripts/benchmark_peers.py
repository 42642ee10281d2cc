"""Compare the time of verified counts with msolve, Macaulay2 and PHCpack, on the best polynomial form that we know.

    python scripts/benchmark_peers.py > results/benchmark-peers.csv

msolve and Macaulay2 count by a Gröbner basis modulo a prime, and return no points. A program that is not installed is
skipped, and one that times out is not run on larger members of that family. Times are CPU seconds.
"""

import argparse
import random
import re
import shutil
import statistics
import time
from itertools import combinations

import numpy as np
import sympy
from benchmark import write_report
from external_solvers import (
    PHCPACK_COMMAND,
    build_cyclic_system,
    build_katsura_system,
    format_solver_input,
    time_external_solver,
)

import homotopy_ml as hml

PRIME = 1_073_741_827
# The target speedup over msolve applies to the jobs on which msolve takes longer than MSOLVE_MIN_SECONDS.
MSOLVE_TARGET_SPEEDUP = 2
MSOLVE_MIN_SECONDS = 0.5
COLUMNS = "job count seconds against its_count its_seconds ratio target met"
RNG = random.Random(1)


def sample_integers(*shape):
    return np.array([RNG.randint(1, 9_999) for _ in range(np.prod(shape))], object).reshape(shape)


def format_expanded(expressions):
    return [str(sympy.expand(expression)) for expression in np.ravel(expressions)]


def build_scattering_equations(n):
    """Return the scattering equations in Dolan and Goddard's polynomial form, with degrees 1 to n - 3."""
    points = ["1", *(f"x{k}" for k in range(n - 3))]
    invariants = sample_integers(n - 1, n - 1)

    def format_term(subset):
        coefficient = sum(invariants[i, j] for i, j in combinations((*subset, n - 2), 2))
        return "*".join([str(coefficient), *(points[k] for k in subset)])

    return [" + ".join(map(format_term, combinations(range(n - 2), degree))) for degree in range(1, n - 2)]


def build_rank_equations(m, n, r):
    """Return the equations for m by n tables of rank r, in the kernel form of Hauenstein, Rodriguez and Sturmfels."""
    top_left_block = sympy.symarray("p", (r, r))
    left = sympy.symarray("l", (m - r, r))
    right = sympy.symarray("r", (r, n - r))
    multipliers = sympy.symarray("m", (n - r, m - r))
    table = np.vstack([np.eye(r, dtype=int), left]) @ top_left_block @ np.hstack([np.eye(r, dtype=int), right])
    kernel = np.vstack([right, -np.eye(n - r, dtype=int)])
    cokernel = np.hstack([left, -np.eye(m - r, dtype=int)])
    data = sample_integers(m, n)
    return format_expanded(table * ((kernel @ multipliers @ cokernel).T + data.sum()) - data)


def build_gaussian_cycle_equations(n):
    """Return covariance * concentration = I. The covariance equals the data wherever the concentration is nonzero."""
    data = sample_integers(n, n)
    covariance = np.zeros((n, n), object)
    concentration = np.zeros((n, n), object)
    for i, j in zip(*np.triu_indices(n)):
        symbol = sympy.Symbol(f"x{i}_{j}")
        is_vertex_or_edge = j - i in (0, 1, n - 1)
        if is_vertex_or_edge:
            covariance[i, j] = covariance[j, i] = data[i, j]
            concentration[i, j] = concentration[j, i] = symbol
        else:
            covariance[i, j] = covariance[j, i] = symbol
    return format_expanded(covariance @ concentration - np.eye(n, dtype=int))


# Each job is a name, a function that builds its equations, and the arguments of that function.
FAMILIES = [
    [(f"chy:{n}", build_scattering_equations, [n]) for n in (8, 9, 10)],
    [(f"rank:{m},{n},2", build_rank_equations, [m, n, 2]) for m, n in ((3, 3), (3, 6), (4, 4), (4, 5))],
    [(f"gaussian-cycle:{n}", build_gaussian_cycle_equations, [n]) for n in (6, 7, 8, 9, 10)],
    [(f"cyclic-{n}", build_cyclic_system, [n]) for n in (6, 7)],
    [(f"katsura-{n}", build_katsura_system, [n]) for n in (8, 10, 11)],
]


def format_for_msolve(equations):
    """Return the comma-separated variables and the comma-separated polynomials."""
    variables, _, polynomials = format_solver_input(equations, "msolve").split("\n", 2)
    return variables, polynomials


def run_msolve(equations, timeout):
    variables, polynomials = format_for_msolve(equations)
    command = ["msolve", "-f", "input", "-o", "output"]
    seconds, output = time_external_solver(command, f"{variables}\n{PRIME}\n{polynomials}", timeout)
    return seconds, output and int(re.findall(r"\d+", output)[3])


def run_macaulay2(equations, timeout):
    variables, polynomials = (text.replace("_", "u") for text in format_for_msolve(equations))
    basis = f'groebnerBasis(ideal({polynomials}), Strategy => "F4")'
    program = f'R = ZZ/32003[{variables}]; "output" << degree ideal leadTerm {basis} << close;'
    seconds, output = time_external_solver(["M2", "--script", "input"], program, timeout)
    return seconds, output and int(output)


def run_phcpack(equations, timeout):
    """Return None for an overdetermined system, whose roots the blackbox solver does not count."""
    variables, _ = format_for_msolve(equations)
    if len(equations) > len(variables.split(",")):
        return None
    seconds, output = time_external_solver(PHCPACK_COMMAND, format_solver_input(equations, "phcpack"), timeout)
    return seconds, output and int(re.findall(r"Number of regular solutions *: *(\d+)", output)[-1])


# The executable of each peer, and a function that returns its CPU seconds and its count, which is None on a timeout.
PEERS = {"msolve": ("msolve", run_msolve), "Macaulay2": ("M2", run_macaulay2), "PHCpack": ("phc", run_phcpack)}


def run_homotopy_ml(name, equations, seed):
    """Return the CPU seconds and the certified count. A catalogue model is solved by its `name`."""
    start_time = time.process_time()
    if ":" in name:
        result = hml.ml_degree(hml.load_model(name), seed=seed, threads=1)
        count = result.certified
    else:
        result = hml.solve(equations, seed=seed, threads=1)
        count = int(result.certified.sum())
    assert not result.reason
    return time.process_time() - start_time, count


def generate_rows(seed_count, min_timeout):
    run_homotopy_ml("chy:6", None, 0)  # loads the kernels
    for family in FAMILIES:
        peers = {peer: run_peer for peer, (executable, run_peer) in PEERS.items() if shutil.which(executable)}
        for name, build_equations, arguments in family:
            equations = build_equations(*arguments)
            times, counts = zip(*(run_homotopy_ml(name, equations, seed) for seed in range(seed_count)))
            seconds = statistics.median(times)
            for peer, run_peer in list(peers.items()):
                peer_result = run_peer(equations, max(min_timeout, round(3 * seconds)))
                if peer_result is None:
                    continue
                peer_seconds, peer_count = peer_result
                if peer_count is None:
                    del peers[peer]
                speedup = peer_seconds / seconds
                target_cells = ["", ""]
                if peer == "msolve" and peer_seconds > MSOLVE_MIN_SECONDS:
                    target_cells = [f">= {MSOLVE_TARGET_SPEEDUP}", speedup >= MSOLVE_TARGET_SPEEDUP]
                yield name, counts[0], seconds, peer, peer_count or "stopped", peer_seconds, speedup, *target_cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument(
        "--limit", type=int, default=10, help="a peer's timeout in seconds, or three times our time if that is longer"
    )
    options = parser.parse_args()
    write_report(generate_rows(options.seeds, options.limit), COLUMNS)


if __name__ == "__main__":
    main()

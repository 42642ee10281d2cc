"""Run `homotopy-ml degree` on large models, and record its evidence, time and memory.

    python scripts/large_counts.py chy:12 cegm:3,8 --threads 2 --output results/large.csv

A row replaces an earlier one for the same command.
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from reproduce import read_rows, write_rows

COLUMNS = (
    "command degree certified completeness evidence reason paths seconds cpu_seconds peak_gb cpu_us_a_path machine"
)


def describe_machine():
    cpuinfo = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return f"{match[1] if match else platform.machine()}, {os.cpu_count()} cores"


def measure_process(arguments):
    """Run a process, and return its output, wall time, CPU time and peak memory in bytes."""
    start_time = time.perf_counter()
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return output, time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime, peak_bytes


def measure_count(name, threads, seed, time_limit):
    arguments = ["degree", name, "--threads", str(threads), "--seed", str(seed)]
    if time_limit:
        arguments += ["--time-limit", str(time_limit)]
    with tempfile.TemporaryDirectory() as directory:
        output_arguments = ["--json", "--store", Path(directory, "results.sqlite")]
        output, seconds, cpu_seconds, peak_bytes = measure_process(
            [sys.executable, "-m", "homotopy_ml", *arguments, *output_arguments]
        )
    result = json.loads(output)
    return {key: result.get(key) for key in COLUMNS.split()} | {
        "command": " ".join(["homotopy-ml", *arguments]),
        "seconds": round(seconds, 1),
        "cpu_seconds": round(cpu_seconds, 1),
        "peak_gb": round(peak_bytes / 1e9, 2),
        "cpu_us_a_path": round(cpu_seconds / result["paths"] * 1e6),
        "machine": describe_machine(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--time-limit", type=int)
    parser.add_argument("--output", type=Path, required=True)
    options = parser.parse_args()
    for name in options.models:
        new_row = measure_count(name, options.threads, options.seed, options.time_limit)
        print(*new_row.values(), flush=True)
        rows = {row["command"]: row for row in read_rows(options.output)} | {new_row["command"]: new_row}
        write_rows(options.output, COLUMNS, rows.values())


if __name__ == "__main__":
    main()

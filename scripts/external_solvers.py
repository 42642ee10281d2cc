"""Benchmark systems, and the CPU time that other solvers take for them."""

import resource
import subprocess
import tempfile
from pathlib import Path

import homotopy_ml as hml

PHCPACK_COMMAND = ["phc", "-b", "input", "output"]

# A run that ends within this many seconds of its CPU limit counts as a timeout.
_TIMEOUT_MARGIN_SECONDS = 0.1


def build_cyclic_system(n):
    """Return the equations of the cyclic n-roots problem."""

    def format_monomial(start, length):
        return "*".join(f"x{(start + offset) % n}" for offset in range(length))

    equations = [" + ".join(format_monomial(start, length) for start in range(n)) for length in range(1, n)]
    return [*equations, format_monomial(0, n) + " - 1"]


def build_katsura_system(n):
    """Return the Katsura system in the n + 1 unknowns x0, ..., xn."""
    equations = []
    for m in range(n):
        convolution = " + ".join(f"x{abs(i)}*x{abs(m - i)}" for i in range(m - n, n + 1))
        equations.append(f"{convolution} - x{m}")
    normalization = " + ".join(f"x{abs(i)}" for i in range(-n, n + 1)) + " - 1"
    return [*equations, normalization]


def _get_child_cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_external_solver(command, input_text, cpu_timeout):
    """Run `command` in a temporary directory whose file "input" holds `input_text`.

    Return its CPU seconds and the content of its file "output". The content is None if a signal ended the process, or
    if it reached `cpu_timeout` seconds.
    """

    def set_cpu_limit():
        resource.setrlimit(resource.RLIMIT_CPU, (cpu_timeout, cpu_timeout))

    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "input").write_text(input_text)
        initial_cpu_seconds = _get_child_cpu_seconds()
        process = subprocess.run(command, cwd=directory, input=b"", preexec_fn=set_cpu_limit, capture_output=True)
        cpu_seconds = _get_child_cpu_seconds() - initial_cpu_seconds
        if process.returncode < 0 or cpu_seconds > cpu_timeout - _TIMEOUT_MARGIN_SECONDS:
            return cpu_seconds, None
        process.check_returncode()
        return cpu_seconds, Path(directory, "output").read_text()


def format_solver_input(equations, system_format):
    """Return the content of an input file for `equations` in `system_format`."""
    return hml.write_system(equations, format=system_format)

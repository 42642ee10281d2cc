"""The shared state of one computation: its random generator, its executor, its progress and its time limit."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf
from time import perf_counter
from typing import Any, Self

import numpy as np

from homotopy_ml.arithmetic.jit.timing import COMPILE_TIMER
from homotopy_ml.array_types import ComplexArray
from homotopy_ml.errors import HomotopyError
from homotopy_ml.runtime.budget import WorkBudget
from homotopy_ml.runtime.executor import BatchCache, BatchExecutor

# Normal samples are rounded to multiples of this, so that their sums are exact in doubles.
_GRID_SPACING = 2.0**-32


class TimeLimitExceeded(HomotopyError):
    """The time limit has passed. The driver that catches this builds a partial result from its own state."""


def _read_clock() -> float:
    """Return a time in seconds that excludes compiling and loading kernels, which happens at their first use."""
    return perf_counter() - COMPILE_TIMER.seconds


@dataclass
class _SharedState:
    """The time limit in seconds and the description of the current step. Copies of a context share one instance."""

    time_limit: float
    is_enforced: bool = False
    activity: str = "Setting up"


class Context:
    """The state of one computation. Leaving its `with` block cancels pending batches and stops the threads.

    `digits` makes all tracking use mpmath. `progress` is called periodically with a status line.
    Polling the executor or a work budget raises TimeLimitExceeded after `time_limit` seconds. `client` and `cache` are
    those of `BatchExecutor`.
    """

    def __init__(
        self,
        seed: int,
        threads: int = 1,
        digits: int | None = None,
        progress: Callable[[str], None] | None = None,
        time_limit: float = inf,
        client: Any = None,
        cache: BatchCache | None = None,
    ) -> None:
        self.seed = seed
        self.generator = np.random.default_rng(seed)
        self.digits = digits
        self.executor = BatchExecutor(threads, self._report_progress, client, cache)
        self._shared = _SharedState(time_limit)
        self._progress_callback = progress
        self._start_time = _read_clock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.executor.__exit__(*exception_info)

    def copy_with_seed(self, seed: int) -> Self:
        """Return a copy with a new random generator, which shares the executor and the time limit."""
        context = copy.copy(self)
        context.seed = seed
        context.generator = np.random.default_rng(seed)
        return context

    def start_clock(self, elapsed_seconds: float) -> None:
        """Restart the clock at `elapsed_seconds`."""
        self._start_time = _read_clock() - elapsed_seconds

    @property
    def activity(self) -> str:
        """The description of the current step, for the status line."""
        return self._shared.activity

    @activity.setter
    def activity(self, description: str) -> None:
        self._shared.activity = description

    @property
    def elapsed_seconds(self) -> float:
        return max(0.0, _read_clock() - self._start_time)

    @contextmanager
    def suspend_deadline(self) -> Iterator[None]:
        """Disable the time limit, for work that builds a result from the solutions already found."""
        time_limit = self._shared.time_limit
        if not self._shared.is_enforced:
            self._shared.time_limit = inf
        try:
            yield
        finally:
            self._shared.time_limit = time_limit

    @contextmanager
    def enforce_deadline(self) -> Iterator[None]:
        """Make `suspend_deadline` have no effect, for work whose partial result would be discarded."""
        was_enforced = self._shared.is_enforced
        self._shared.is_enforced = True
        try:
            yield
        finally:
            self._shared.is_enforced = was_enforced

    def create_budget(self, seconds: float) -> WorkBudget:
        """Return a budget of this many estimated seconds, which also reports progress and enforces the time limit."""
        return WorkBudget(seconds, self.executor.poll_cancellation)

    def _format_status(self) -> str:
        return f"{self.activity}; {self.executor.path_count:,} paths"

    def describe_timeout(self) -> str:
        """Return the reason for a result that the time limit has interrupted."""
        return f"stopped at the time limit of {self._shared.time_limit:g} s ({self._format_status()})"

    def check_time_limit(self) -> None:
        """Raise TimeLimitExceeded if the time limit has passed."""
        if self.elapsed_seconds > self._shared.time_limit:
            raise TimeLimitExceeded(self.describe_timeout())

    def _report_progress(self) -> None:
        self.check_time_limit()
        if self._progress_callback:
            self._progress_callback(self._format_status())

    def sample_complex_normal(self, *shape: int) -> ComplexArray:
        """Sample complex normal numbers with mean 0 and variance 1."""
        grid_coordinates = self.generator.normal(scale=0.5**0.5 / _GRID_SPACING, size=(*shape, 2)).round()
        return (grid_coordinates * _GRID_SPACING).view(complex)[..., 0]

    def sample_unit_circle(self, *shape: int) -> ComplexArray:
        """Sample complex numbers of modulus 1 with uniformly distributed arguments."""
        return np.exp(2j * np.pi * self.generator.random(shape))

    def sample_log_normal(self, point_count: int, dimension: int, log10_std: float) -> ComplexArray:
        """Sample points with uniform phases, and normal log10 moduli of standard deviation 0.1 + `log10_std`."""
        phases = self.sample_unit_circle(point_count, dimension)
        return phases * 10 ** ((0.1 + log10_std) * self.generator.normal(size=(point_count, dimension)))

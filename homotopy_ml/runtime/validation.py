"""Validate the options that all computations share, and create their context."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from numbers import Integral, Real
from typing import Any

from homotopy_ml.errors import InputError
from homotopy_ml.extras import import_optional
from homotopy_ml.runtime.context import Context
from homotopy_ml.runtime.executor import BatchCache, count_available_cores

MAX_DIGITS = 100_000
MAX_THREADS = 4_096
_CONNECT_TIMEOUT_SECONDS = 10

ProgressCallback = Callable[[str], None] | None


def validate_integer(name: str, value: Any, minimum: int, maximum: int) -> int:
    """Return `value` as an int, or raise an InputError that names the option `name`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not minimum <= int(value) <= maximum:
        raise InputError(f"{name} must be an integer from {minimum} to {maximum:,}, not {value!r}")
    return int(value)


def validate_time_limit(time_limit: Any) -> float:
    """Return `time_limit` in seconds, which is infinite for None."""
    if time_limit is not None and not (isinstance(time_limit, Real) and float(time_limit) > 0):
        raise InputError(f"the time limit must be a positive number of seconds, not {time_limit!r:.40}")
    return inf if time_limit is None else float(time_limit)


@contextmanager
def create_context(
    seed: int | None,
    threads: int | None,
    digits: int | None,
    progress: ProgressCallback,
    time_limit: float | None = None,
    scheduler: Any = None,
    cache: BatchCache | None = None,
) -> Iterator[Context]:
    """Yield the context for the user's options. The defaults are a random seed and one thread per available core."""
    seed = secrets.randbelow(10**9) if seed is None else validate_integer("seed", seed, 0, 2**128)
    threads = count_available_cores() if threads is None else validate_integer("threads", threads, 1, MAX_THREADS)
    if digits is not None:
        digits = validate_integer("digits", digits, 1, MAX_DIGITS)
    time_limit = validate_time_limit(time_limit)
    with (
        _connect_to_scheduler(scheduler) as client,
        Context(seed, threads, digits, progress, time_limit, client, cache) as context,
    ):
        yield context


@contextmanager
def _connect_to_scheduler(scheduler: Any) -> Iterator[Any]:
    """Yield `scheduler` if it is None or a Dask client. For an address, yield a new client and close it afterwards."""
    if not isinstance(scheduler, str):
        if scheduler is not None and not hasattr(scheduler, "nthreads"):
            raise InputError(f"scheduler must be an address or a Dask client, not {scheduler!r:.60}")
        yield scheduler
        return
    distributed = import_optional("distributed", "a cluster")
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        yield client

"""Run a job on batches of rows: serially, on threads or on a Dask cluster, with progress, cancellation and caching."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple, Protocol, Self

from homotopy_ml.array_types import NumericArray

ArrayTuple = tuple[NumericArray, ...]
Job = Callable[..., ArrayTuple]

# Costs are in operations of one lane, each about a nanosecond. Lanes are idle at the end of a batch, so batches are
# large.
_MAX_LOCAL_BATCH_COST = 400_000_000
_MAX_CACHED_BATCH_COST = 150_000_000
_MAX_CLUSTER_BATCH_COST = 1_000_000_000
# Below these costs, dispatching a batch takes more time than it saves.
_MIN_THREAD_COST = 1_000_000
_MIN_CLUSTER_COST = 20_000_000
_MIN_BATCH_ROWS = 16
_MAX_BATCH_ROWS = 16_384
_MAX_BATCH_BYTES = 8_000_000  # Dask warns about a task over 10 MB
_MAX_PENDING_BATCHES_PER_WORKER = 3
_PROGRESS_INTERVAL_SECONDS = 0.1

_thread_state = threading.local()


class BatchCache(Protocol):
    """A store of batch results, keyed by a hash of their inputs."""

    def compute_key(self, *inputs: Any) -> str: ...
    def load_batch(self, key: str) -> ArrayTuple | None: ...
    def store_batch(self, key: str, result: ArrayTuple) -> None: ...


class _PendingBatch(NamedTuple):
    """`result` is a tuple of arrays or a future of one. It is stored under `cache_key` unless that is None."""

    first_row: int
    cache_key: str | None
    result: Any


def count_available_cores() -> int:
    """Return the number of cores on which this process may run."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def is_inside_job() -> bool:
    """Return whether this thread is running a job. A nested job is neither split nor cached."""
    return getattr(_thread_state, "is_inside_job", False)


def _run_job(job: Job, *batch: NumericArray) -> ArrayTuple:
    was_inside_job = is_inside_job()
    _thread_state.is_inside_job = True
    try:
        return job(*batch)
    finally:
        _thread_state.is_inside_job = was_inside_job


def _call_directly(function: Job, *arguments: Any) -> ArrayTuple:
    return function(*arguments)


class BatchExecutor:
    """Distributes batches over `thread_count` threads, or over the Dask `client` if one is set.

    A long job must call `poll_cancellation` between kernel calls. `report_progress` is called only on the thread that
    created the executor. `cached_row_count` counts the rows whose results were loaded from `cache`, and
    `path_count` the paths that trackers have started.
    """

    def __init__(
        self,
        thread_count: int = 1,
        report_progress: Callable[[], None] = lambda: None,
        client: Any = None,
        cache: BatchCache | None = None,
    ) -> None:
        self.thread_count = thread_count
        self.report_progress = report_progress
        self.cached_row_count = 0
        self.path_count = 0
        self.client = client
        self.cache = cache
        self._cancelled = threading.Event()
        self._pool = ThreadPoolExecutor(thread_count)
        self._owner_thread = threading.current_thread()

    def __reduce__(self) -> tuple:
        """Pickle as a serial executor, since a job runs on one thread of a cluster worker."""
        return BatchExecutor, ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cancelled.set()
        self._pool.shutdown(cancel_futures=True)

    def poll_cancellation(self) -> bool:
        """Report progress if called on the owner's thread. Return True to continue, and False after cancellation."""
        if threading.current_thread() is self._owner_thread:
            self.report_progress()
        return not self._cancelled.is_set()

    def map_batches(
        self, job: Job, columns: ArrayTuple, row_cost: float, cache_inputs: tuple | None = None, parallel: bool = True
    ) -> Iterator[tuple[int, ArrayTuple]]:
        """Split `columns` into batches of rows, and yield the first row index and the result of each, in order.

        A row takes about `row_cost` operations, and its result must not depend on other rows. Results are cached only
        if `cache_inputs` is given, which must hold everything else that they depend on.
        """
        if is_inside_job():
            yield 0, job(*columns)
            return
        row_count = len(columns[0])
        cache = self.cache if cache_inputs else None
        use_cluster = parallel and self.client is not None and row_count * row_cost > _MIN_CLUSTER_COST
        worker_count = self._count_workers(use_cluster, parallel)
        batch_size = self._choose_batch_size(columns, row_cost, worker_count, use_cluster, cache is not None)
        submit = self._select_submit_function(use_cluster, use_threads=worker_count > 1 and batch_size < row_count)
        job_key = cache.compute_key(*cache_inputs) if cache and cache_inputs else None
        max_pending_count = _MAX_PENDING_BATCHES_PER_WORKER * worker_count
        pending = deque[_PendingBatch]()
        for first_row in range(0, max(row_count, 1), batch_size):
            batch = tuple(column[first_row : first_row + batch_size] for column in columns)
            cache_key = None
            cached_result = None
            if cache:
                cache_key = cache.compute_key(job_key, *batch)
                cached_result = cache.load_batch(cache_key)
            if cached_result:
                self.cached_row_count += len(batch[0])
                pending.append(_PendingBatch(first_row, None, cached_result))
            else:
                pending.append(_PendingBatch(first_row, cache_key, submit(_run_job, job, *batch)))
            while pending and (len(pending) > max_pending_count or isinstance(pending[0].result, tuple)):
                yield self._wait_for_batch(pending.popleft())
        while pending:
            yield self._wait_for_batch(pending.popleft())

    def _count_workers(self, use_cluster: bool, parallel: bool) -> int:
        if use_cluster:
            return max(1, sum(self.client.nthreads().values()))
        return self.thread_count if parallel else 1

    def _choose_batch_size(
        self, columns: ArrayTuple, row_cost: float, worker_count: int, use_cluster: bool, use_cache: bool
    ) -> int:
        """Return the rows per batch. With `use_cache` it is independent of the workers, which may differ on resume."""
        if use_cache:
            max_batch_cost = _MAX_CACHED_BATCH_COST
        elif use_cluster:
            max_batch_cost = _MAX_CLUSTER_BATCH_COST
        else:
            max_batch_cost = _MAX_LOCAL_BATCH_COST
        row_count = len(columns[0])
        byte_count = sum(column.nbytes for column in columns)
        max_batch_rows = int(min(max(max_batch_cost / row_cost, 4 * _MIN_BATCH_ROWS), _MAX_BATCH_ROWS))
        batch_count = max(
            _divide_rounding_up(byte_count, _MAX_BATCH_BYTES), _divide_rounding_up(row_count, max_batch_rows)
        )
        if not use_cache:
            # Round up to a multiple of the number of workers that the job can occupy.
            min_batch_cost = _MIN_CLUSTER_COST if use_cluster else _MIN_THREAD_COST
            usable_workers = min(worker_count, row_count // _MIN_BATCH_ROWS, int(row_count * row_cost / min_batch_cost))
            batch_count += -batch_count % max(usable_workers, 1)
        return max(1, _divide_rounding_up(row_count, max(batch_count, 1)))

    def _select_submit_function(self, use_cluster: bool, use_threads: bool) -> Callable[..., Any]:
        if use_cluster:
            return lambda *call: self.client.submit(*call, pure=False)
        return self._pool.submit if use_threads else _call_directly

    def _wait_for_batch(self, batch: _PendingBatch) -> tuple[int, ArrayTuple]:
        """Report progress until the result is available, cache it, and return it with its first row index."""
        result = batch.result
        while not isinstance(result, tuple):
            self.report_progress()
            with suppress(TimeoutError):
                result = result.result(_PROGRESS_INTERVAL_SECONDS)
        if batch.cache_key and self.cache:
            self.cache.store_batch(batch.cache_key, result)
        return batch.first_row, result


def _divide_rounding_up(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def group_by_output(batch_results: Iterable[tuple[int, ArrayTuple]]) -> list[list[NumericArray]]:
    """Transpose the results of `map_batches`: return, for each output of the job, its array from every batch."""
    results = [result for _, result in batch_results]
    return [list(output_batches) for output_batches in zip(*results)]

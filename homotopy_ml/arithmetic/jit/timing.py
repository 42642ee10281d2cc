"""Measure the time spent compiling or loading kernels, which the `seconds` of a result exclude."""

from time import perf_counter

from numba.core import event


class _CompilerLockTimer(event.Listener):
    """The total time for which Numba's compiler lock was held, which covers both compiling and loading.

    The lock is reentrant, so only the outermost acquisition is timed.
    """

    def __init__(self) -> None:
        self.seconds = 0.0
        self._lock_depth = 0
        self._start_time = 0.0

    def on_start(self, _: event.Event) -> None:
        self._lock_depth += 1
        if self._lock_depth == 1:
            self._start_time = perf_counter()

    def on_end(self, _: event.Event) -> None:
        self._lock_depth -= 1
        if self._lock_depth == 0:
            self.seconds += perf_counter() - self._start_time


COMPILE_TIMER = _CompilerLockTimer()
event.register("numba:compiler_lock", COMPILE_TIMER)

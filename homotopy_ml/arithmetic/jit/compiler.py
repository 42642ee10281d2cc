"""Compile kernels at their first use, and cache the machine code on disk.

Each kernel has a cache directory that is named by the fingerprint of its module and of that module's imports. A kernel
need not import the number types that it is called with, so their fingerprints are part of its signature instead.
"""

import inspect
import os
import pickle
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.caching import FunctionCache

from homotopy_ml.arithmetic.jit.fingerprint import compute_fingerprint

_DISPATCHER_LOCK = threading.Lock()
# Unpickling an index raises the last two if it names a number type that was renamed or moved.
_CACHE_ERRORS = (OSError, EOFError, pickle.UnpicklingError, AttributeError, ImportError)


def _list_cache_roots() -> list[Path]:
    """Return the candidate parents of the kernel cache, in order of preference."""
    preferred_root = Path(os.environ.get("HOMOTOPY_ML_CACHE") or platformdirs.user_cache_dir("homotopy_ml"))
    if not hasattr(os, "getuid"):
        return [preferred_root]
    return [preferred_root, Path(tempfile.gettempdir(), f"homotopy_ml-{os.getuid()}")]


@cache
def get_cache_directory() -> Path | None:
    """Return the directory of the kernel cache under the first writable root, or None if there is none.

    The cache holds machine code, so a root that another user owns is skipped.
    """
    for cache_root in _list_cache_roots():
        with suppress(OSError):
            cache_root.mkdir(mode=0o700, parents=True, exist_ok=True)
            if hasattr(os, "getuid") and cache_root.lstat().st_uid != os.getuid():
                continue
            directory = cache_root / "kernels"
            directory.mkdir(mode=0o700, exist_ok=True)
            tempfile.TemporaryFile(dir=directory).close()
            return directory
    return None


class _FaultTolerantCache(FunctionCache):
    """A Numba cache that treats a corrupt file as a miss, and ignores a failed write."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(*_CACHE_ERRORS):
            return super().load_overload(signature, context)
        with suppress(OSError):
            self.flush()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(*_CACHE_ERRORS):
            super().save_overload(signature, result)


class Kernel:
    """A decorator for a function that is generic over a number type.

    `python_function` runs interpreted on the numbers of mpmath and Arb. `get_dispatcher()` runs compiled on lanes.
    """

    def __init__(self, python_function: Callable) -> None:
        self.python_function = python_function
        # Computed at import, so that a later edit cannot store the loaded code under the key of the edited sources.
        self.fingerprint = compute_fingerprint(Path(inspect.getfile(python_function)))
        self._dispatcher: Callable | None = None

    def get_dispatcher(self) -> Callable:
        """Return the Numba dispatcher, which compiles or loads each signature at its first call."""
        with _DISPATCHER_LOCK:
            if self._dispatcher is None:
                dispatcher = numba.njit(nogil=True, error_model="numpy", _nrt=False)(self.python_function)
                if cache_directory := get_cache_directory():
                    # Numba's `enable_caching` sets the same attribute.
                    dispatcher._cache = self._create_cache(cache_directory / self.fingerprint)
                self._dispatcher = dispatcher
            return self._dispatcher

    def _create_cache(self, directory: Path) -> _FaultTolerantCache:
        # Numba reads this setting only while it constructs a cache.
        previous_directory = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(directory)
        try:
            return _FaultTolerantCache(self.python_function)
        finally:
            numba.config.CACHE_DIR = previous_directory

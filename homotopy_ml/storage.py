"""Atomic writes and error reporting, shared by all file readers and writers."""

import os
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from homotopy_ml.errors import InputError

# The exceptions that NumPy and zipfile raise for a corrupt archive.
ARCHIVE_READ_ERRORS = (
    OSError,
    ValueError,
    KeyError,
    TypeError,
    EOFError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)


@contextmanager
def prefix_errors_with_path(path: Path) -> Iterator[None]:
    """Re-raise an InputError or OSError from the block as an InputError whose message starts with `path`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, and rename it to `path` if the block succeeds.

    A device or pipe, such as /dev/null or /dev/stdout, must not be replaced, so it is written directly.
    """
    with prefix_errors_with_path(path):
        if path.exists() and not path.is_file():
            yield path
            return
        target_path = Path(os.path.realpath(path))  # Path.resolve raises RuntimeError for a symlink loop
        temporary_path = target_path.parent / f".{target_path.name:.40}.{os.getpid()}-{threading.get_ident()}.part"
        try:
            yield temporary_path
            temporary_path.replace(target_path)
        finally:
            temporary_path.unlink(missing_ok=True)

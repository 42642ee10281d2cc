"""A checkpoint is an on-disk cache of tracked batches. A run with the same seed requests the same batches.

Another release requests different batches, so it uses the stored points instead. In both cases the points are
certified and tested like newly computed ones.
"""

import hashlib
import json
import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from homotopy_ml.array_types import ExpansionArray, NumericArray
from homotopy_ml.errors import InputError
from homotopy_ml.runtime.executor import ArrayTuple
from homotopy_ml.storage import ARCHIVE_READ_ERRORS, prefix_errors_with_path, write_atomically
from homotopy_ml.version import __version__

FORMAT_NAME = "homotopy-ml checkpoint"
FORMAT_VERSION = 1
_FIRST_SAVE_DELAY_SECONDS = 0.2
_MIN_SAVE_INTERVAL_SECONDS = 1.0
# The interval after a save, as a multiple of its duration. This limits saving to 4% of the run time.
_SAVE_INTERVAL_FACTOR = 25


class Checkpoint:
    """A `BatchCache` in a directory of NumPy archives, each written atomically.

    Array k of a batch is stored as "<key>-<k>". `seed` is the seed of the saved run, or None for an empty directory.
    `other_release_archives` lists the archives that a different release wrote.
    """

    def __init__(self, directory: str | os.PathLike[str], model_identity: dict[str, Any]) -> None:
        self.directory = Path(directory)
        self.seed: int | None = None
        self.other_release_archives: list[Path] = []
        self._header: dict[str, Any] = {
            "format": FORMAT_NAME,
            "version": FORMAT_VERSION,
            "model": json.loads(json.dumps(model_identity)),
            "release": __version__,
        }
        self._archive_by_key: dict[str, Path] = {}
        self._unsaved_arrays: dict[str, NumericArray] = {}
        self._next_save_time = 0.0
        with prefix_errors_with_path(self.directory):
            self.directory.mkdir(parents=True, exist_ok=True)
            if not os.access(self.directory, os.W_OK):
                raise InputError("the `checkpoint` directory is not writable")
            for path in sorted(self.directory.glob("batches-*.npz"), key=lambda path: path.stat().st_mtime):
                self._index_archive(path)

    def _index_archive(self, path: Path) -> None:
        """Validate the header of an archive and record its keys. An unreadable archive is ignored."""
        try:
            with path.open("rb") as file, np.load(file) as archive:
                header = dict(json.loads(str(archive["header"])))
                array_names = archive.files
        except ARCHIVE_READ_ERRORS:
            return
        version = header.get("version")
        if version != FORMAT_VERSION:
            raise InputError(f"this release reads checkpoints of version {FORMAT_VERSION}, not {version!r:.20}")
        if header.get("model") != self._header["model"]:
            raise InputError(
                "the checkpoint was written for a different model. Pass another directory as `checkpoint`, or delete "
                "its batches-*.npz files."
            )
        self.seed = header.get("seed")
        if header.get("release") != __version__:
            self.other_release_archives.append(path)
        self._archive_by_key |= {name.partition("-")[0]: path for name in array_names}

    def iterate_other_release_points(self, unknown_count: int) -> Iterator[ExpansionArray]:
        """Yield the batches of points that other releases stored. Each belongs to one data vector, which is unknown."""
        for path in self.other_release_archives:
            with suppress(*ARCHIVE_READ_ERRORS), path.open("rb") as file, np.load(file) as archive:
                for array in archive.values():
                    if array.dtype == complex and array.ndim == 3 and array.shape[1] == unknown_count and array.size:
                        yield array

    @contextmanager
    def record_run(self, seed: int) -> Iterator[None]:
        """Record the batches of a run with this `seed`, and save the unsaved ones on exit."""
        self._header["seed"] = seed
        self._next_save_time = monotonic() + _FIRST_SAVE_DELAY_SECONDS
        try:
            yield
        finally:
            self._write_archive()

    def compute_key(self, *inputs: Any) -> str:
        """Hash arrays by shape, type and content, and all other `inputs` by their `repr`."""
        digest = hashlib.sha256()
        for value in inputs:
            if isinstance(value, np.ndarray):
                digest.update(repr((value.shape, value.dtype.str)).encode())
                if value.size:
                    digest.update(np.ascontiguousarray(value).data)
            else:
                digest.update(repr(value).encode())
        return digest.hexdigest()[:32]

    def load_batch(self, key: str) -> ArrayTuple | None:
        """Return the stored arrays, or None if they are missing or corrupted."""
        if key in self._archive_by_key:
            with suppress(*ARCHIVE_READ_ERRORS), self._archive_by_key[key].open("rb") as file, np.load(file) as archive:
                return tuple(archive[name] for name in archive.files if name.startswith(key))
        return None

    def store_batch(self, key: str, result: ArrayTuple) -> None:
        """Buffer a copy of `result`, and write the buffer if the save interval has elapsed."""
        self._unsaved_arrays |= {f"{key}-{index}": array.copy() for index, array in enumerate(result)}
        if monotonic() >= self._next_save_time:
            self._write_archive()

    def _write_archive(self) -> None:
        start_time = monotonic()
        arrays = self._unsaved_arrays
        self._unsaved_arrays = {}
        if arrays:
            path = self.directory / f"batches-{secrets.token_hex(8)}.npz"
            try:
                with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
                    np.savez(file, header=json.dumps(self._header), **arrays)  # type: ignore[arg-type]
            except InputError as error:  # a full disk must not abort a long run
                logging.getLogger("homotopy_ml").warning("The checkpoint was not saved: %s", error)
        duration = monotonic() - start_time
        self._next_save_time = monotonic() + max(_MIN_SAVE_INTERVAL_SECONDS, _SAVE_INTERVAL_FACTOR * duration)

"""Content hashes of a source file and of the package modules that it imports, transitively.

Numba invalidates a cached function only when its own file changes, although the machine code also contains the
functions and constants that the file imports. These hashes key the cache by all of them.
"""

import hashlib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).parents[__name__.count(".") - 1]
# 64 bits make an accidental collision negligible, and keep directory names short.
_HEX_DIGIT_COUNT = 16
# Matches `import NAMES` and `from BASE import NAMES` at the start of a line. `ast.parse` would cost tens of
# milliseconds at each start. A false match, in a docstring for example, can only add a dependency.
_IMPORT_STATEMENT = re.compile(r"\n[ \t]*(?:from +([\w.]+) +)?import +(\([^)]*\)|(?:[^\n\\]|\\\n)*)")
_COMMENT = re.compile(r"#.*")
_IMPORTED_NAME = re.compile(r"([\w.]+|\*)(?:\s+as\s+\w+)?")


def compute_fingerprint(source_file: Path) -> str:
    """Return a hash of the contents of `source_file` and of all package modules that it imports, transitively."""
    file_digests = sorted(_scan_source_file(path)[0] for path in find_dependencies(source_file))
    return hashlib.sha256(b"".join(file_digests)).hexdigest()[:_HEX_DIGIT_COUNT]


def find_dependencies(source_file: Path) -> set[Path]:
    """Return `source_file` and the files of all package modules that it imports, transitively."""
    dependencies = {source_file}
    pending_files = [source_file]
    while pending_files:
        _, imported_files = _scan_source_file(pending_files.pop())
        pending_files.extend(imported_files - dependencies)
        dependencies |= imported_files
    return dependencies


@cache
def _scan_source_file(path: Path) -> tuple[bytes, frozenset[Path]]:
    """Return the digest of the file at `path`, and the files of the package modules that it imports directly."""
    source = path.read_text("utf-8")
    return hashlib.sha256(source.encode()).digest(), frozenset(_iterate_imported_files(source, path))


def _iterate_imported_files(source: str, path: Path) -> Iterator[Path]:
    for base, name_list in _IMPORT_STATEMENT.findall("\n" + _COMMENT.sub("", source)):
        names = _IMPORTED_NAME.findall(name_list)
        if not base:
            module_paths = [_resolve_module_name(name, path) for name in names]
        else:
            base_path = _resolve_module_name(base, path)
            if base_path is not None and base_path.is_dir():
                # Each name is either a submodule or an attribute of the package's __init__.py.
                module_paths = [
                    base_path / name if _find_module_file(base_path / name) else base_path for name in names
                ]
            else:
                module_paths = [base_path]
        for module_path in filter(None, module_paths):
            if module_file := _find_module_file(module_path):
                yield module_file


def _resolve_module_name(name: str, importing_file: Path) -> Path | None:
    """Return the path, without a suffix, of the module with this absolute or relative `name` in the package."""
    dot_count = len(name) - len(name.lstrip("."))
    components = name[dot_count:].split(".")
    if dot_count:
        return importing_file.parents[dot_count - 1].joinpath(*components)
    if components[0] == _PACKAGE_DIRECTORY.name:
        return _PACKAGE_DIRECTORY.joinpath(*components[1:])
    return None


@cache
def _find_module_file(module_path: Path) -> Path | None:
    for candidate in (module_path.with_suffix(".py"), module_path / "__init__.py"):
        if candidate.is_file():
            return candidate
    return None

import importlib
import inspect
import shutil
import sys
from pathlib import Path

import pytest

import homotopy_ml
from homotopy_ml.arithmetic.ball_precision import DOUBLE_BALLS, DOUBLE_DOUBLE_BALLS
from homotopy_ml.arithmetic.jit import compiler, fingerprint
from homotopy_ml.arithmetic.jit.compiler import Kernel, get_cache_directory
from homotopy_ml.arithmetic.jit.simd import Lanes
from homotopy_ml.arithmetic.precision import LANE_LEVELS, LaneLevel

PACKAGE_DIRECTORY = Path(homotopy_ml.__file__).parent
SIMD_LEVELS = [*LANE_LEVELS, DOUBLE_BALLS, DOUBLE_DOUBLE_BALLS]


def find_kernels():
    kernels = {}
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.py")):
        if "Kernel" in path.read_text("utf-8"):
            module = importlib.import_module(".".join(path.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("").parts))
            for value in vars(module).values():
                if isinstance(value, Kernel):
                    kernels[value.python_function.__name__] = value
    return kernels


KERNELS = find_kernels()


def get_source_file(function_or_class):
    return Path(inspect.getfile(function_or_class))


def trace_source_files(function, number_type=None):
    """Return the files of the package code that `function` reaches, from its bytecode and not from import statements.

    A primitive reaches its default implementation, and its overloads for `number_type` and for all SIMD types.
    """
    visited = set()
    pending = [function, number_type]
    while pending:
        item = pending.pop()
        is_code = inspect.isfunction(item) or inspect.isclass(item)
        if not is_code or not item.__module__.startswith("homotopy_ml.") or item in visited:
            continue
        if hasattr(item, "registry"):
            pending += [item.dispatch(dispatch_type) for dispatch_type in (object, Lanes, number_type or object)]
            continue
        visited.add(item)
        if inspect.isclass(item):
            pending += [*item.__bases__, *vars(item).values()]
        else:
            function = inspect.unwrap(item)
            pending += [function.__globals__.get(name) for name in function.__code__.co_names]
    return {Path(sys.modules[item.__module__].__file__) for item in visited}


def clear_fingerprint_caches():
    fingerprint._scan_source_file.cache_clear()
    fingerprint._find_module_file.cache_clear()


def compute_fingerprint_after_edit(source_file, edited_files):
    """Append a comment to each of `edited_files`, and restore them after computing the fingerprint."""
    original_contents = {path: path.read_bytes() for path in edited_files}
    for path, content in original_contents.items():
        path.write_bytes(content + b"# edited\n")
    clear_fingerprint_caches()
    result = fingerprint.compute_fingerprint(source_file)
    for path, content in original_contents.items():
        path.write_bytes(content)
    return result


@pytest.fixture(scope="module")
def package_copy(tmp_path_factory):
    destination = tmp_path_factory.mktemp("copy") / PACKAGE_DIRECTORY.name
    return shutil.copytree(PACKAGE_DIRECTORY, destination, ignore=shutil.ignore_patterns("__pycache__"))


@pytest.fixture
def get_copied_path(package_copy, monkeypatch):
    monkeypatch.setattr(fingerprint, "_PACKAGE_DIRECTORY", package_copy)
    yield lambda path: package_copy / path.relative_to(PACKAGE_DIRECTORY)
    clear_fingerprint_caches()


def test_all_decorated_kernels_are_found():
    sources = [path.read_text("utf-8") for path in PACKAGE_DIRECTORY.rglob("*.py")]
    assert len(KERNELS) == sum(source.count("\n@Kernel\n") for source in sources) > 0


@pytest.mark.parametrize("name", KERNELS)
def test_editing_any_dependency_changes_the_fingerprint_of_a_kernel(name, get_copied_path):
    kernel = KERNELS[name]
    source_file = get_copied_path(get_source_file(kernel.python_function))
    assert compute_fingerprint_after_edit(source_file, []) == kernel.fingerprint
    traced_files = trace_source_files(kernel.python_function) | {get_source_file(Kernel)}
    for path in fingerprint.find_dependencies(source_file) | set(map(get_copied_path, traced_files)):
        assert compute_fingerprint_after_edit(source_file, [path]) != kernel.fingerprint, path


def test_editing_all_other_files_changes_no_fingerprint(package_copy, get_copied_path):
    source_files = {kernel: get_copied_path(get_source_file(kernel.python_function)) for kernel in KERNELS.values()}
    dependencies = set().union(*map(fingerprint.find_dependencies, source_files.values()))
    other_files = set(package_copy.rglob("*.py")) - dependencies
    for public_function in (homotopy_ml.ml_degree, homotopy_ml.solve, homotopy_ml.fit, homotopy_ml.load_model):
        assert get_copied_path(get_source_file(public_function)) in other_files
    for kernel, source_file in source_files.items():
        assert compute_fingerprint_after_edit(source_file, other_files) == kernel.fingerprint


@pytest.mark.parametrize("level", SIMD_LEVELS, ids=lambda level: level.number_type.__name__)
def test_the_signature_covers_the_sources_of_the_number_type(level: LaneLevel):
    type_file = get_source_file(level.number_type)
    assert fingerprint.compute_fingerprint(type_file) in level.as_packed(level.allocate_array(1, 1)).numba_type.name
    for kernel in KERNELS.values():
        kernel_file = get_source_file(kernel.python_function)
        covered_files = fingerprint.find_dependencies(kernel_file) | fingerprint.find_dependencies(type_file)
        assert trace_source_files(kernel.python_function, level.number_type) <= covered_files


@pytest.fixture
def write_package(tmp_path, monkeypatch):
    """Return a function that writes files into the package `sample`, which replaces homotopy_ml for fingerprints."""
    directory = tmp_path / "sample"
    monkeypatch.setattr(fingerprint, "_PACKAGE_DIRECTORY", directory)

    def write_files(sources):
        for name, source in sources.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text(source)
        clear_fingerprint_caches()
        return directory

    return write_files


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("from sample.sub.b import value", {"sub/b.py"}),
        ("from sample.sub import b as alias", {"sub/b.py"}),
        ("from sample.sub import value", {"sub/__init__.py"}),
        ("from sample.sub import *", {"sub/__init__.py"}),
        ("from sample.sub import (\n    b,  # (comment)\n    c,\n)", {"sub/b.py", "sub/c.py"}),
        ("from sample.sub import b, \\\n    c", {"sub/b.py", "sub/c.py"}),
        ("import os, sample.sub.b as alias", {"sub/b.py"}),
        ("from . import b", {"sub/b.py"}),
        ("from ..a import value", {"a.py", "sub/b.py"}),
        ("def function():\n    from sample import a", {"a.py", "sub/b.py"}),
        ("from numpy import a\n# import sample.a", set()),
    ],
)
def test_dependencies_follow_every_form_of_import(statement, expected, write_package):
    empty_files = dict.fromkeys(["__init__.py", "sub/__init__.py", "sub/b.py", "sub/c.py"], "")
    directory = write_package(empty_files | {"a.py": "import sample.sub.b, sample.a", "sub/main.py": statement})
    dependencies = fingerprint.find_dependencies(directory / "sub/main.py")
    assert dependencies == {directory / name for name in {"sub/main.py", *expected}}


def test_only_an_edit_to_an_imported_module_recompiles(write_package, tmp_path, monkeypatch):
    monkeypatch.setattr(compiler, get_cache_directory.__name__, lambda: tmp_path / "cache")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)

    def run_kernel():
        """Import the package again, and return the kernel's result and whether it was loaded from the cache."""
        try:
            dispatcher = Kernel(importlib.import_module("sample.main").scale).get_dispatcher()
            return dispatcher(10), bool(dispatcher.stats.cache_hits)
        finally:
            for name in ("sample", "sample.main", "sample.constants"):
                sys.modules.pop(name, None)

    main_source = "from sample.constants import FACTOR\ndef scale(x):\n    return FACTOR * x"
    write_package({"__init__.py": "", "main.py": main_source, "constants.py": "FACTOR = 2", "unused.py": ""})
    assert run_kernel() == (20, False)
    write_package({"unused.py": "FACTOR = 5"})
    assert run_kernel() == (20, True)
    write_package({"constants.py": "FACTOR = 3"})
    assert run_kernel() == (30, False)


def test_an_unwritable_cache_root_falls_back_to_the_temporary_directory(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HOMOTOPY_ML_CACHE", str(tmp_path / "file" / "cache"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert get_cache_directory.__wrapped__().parent.parent == tmp_path


def double_value(x):
    return 2 * x


def test_a_corrupt_cache_index_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setattr(compiler, get_cache_directory.__name__, lambda: tmp_path)
    assert Kernel(double_value).get_dispatcher()(2) == 4
    (index_file,) = tmp_path.rglob("*.nbi")
    index_file.write_bytes(b"")
    assert Kernel(double_value).get_dispatcher()(3) == 6
    assert index_file.stat().st_size

"""Full disks, closed pipes, Ctrl-C and unusual names."""

import errno
import io
import os
import re
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import click
import pytest
from click.testing import CliRunner

import homotopy_ml as hml
from homotopy_ml.cli import main
from homotopy_ml.report import progress

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX files or limits")
SYSTEM = Path(__file__).parents[2] / "examples/circle-and-hyperbola.txt"
COMMANDS_THAT_WRITE = [
    ("degree chy:5 --no-store --certificate", "proof.json"),
    ("points binomial:2 8,6,5 --certificate", "proof.json"),
    ("fit binomial:2 8,6,5 --plot", "fit.jpg"),
    ("solve - --plot", "roots.pdf"),
]


def run_command(command_line, *extra_arguments):
    return CliRunner().invoke(main, [*command_line.split(), *map(str, extra_arguments)], input="x^2 = 1")


def run_python(code, **options):
    return subprocess.run([sys.executable, "-c", code], stderr=subprocess.PIPE, timeout=300, **options)


def make_raising_function(error):
    def fail(*_, **__):
        raise error

    return fail


@contextmanager
def simulate_full_disk():
    import resource

    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, original_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)


def iterate_commands(command):
    yield command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from iterate_commands(command.get_command(context, name))


def test_each_command_has_examples():
    for command in iterate_commands(main):
        assert re.search(r"Examples?:\n.*homotopy-ml ", command.help), command.name


@posix_only
@pytest.mark.parametrize(("command_line", "name"), COMMANDS_THAT_WRITE)
def test_a_result_is_saved_with_a_closed_pipe_and_survives_a_full_disk(command_line, name, tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    with monkeypatch.context() as patch:
        patch.setattr(click, "echo", make_raising_function(BrokenPipeError(errno.EPIPE, "Broken pipe")))
        run_command(command_line, tmp_path / name)
    expected_bytes = (tmp_path / name).read_bytes()
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # Python would leave truncated files in its own cache
    with simulate_full_disk():
        result = run_command(command_line, tmp_path / name)
    assert result.exit_code == 2 and result.stdout and f"{name}: File too large" in result.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [expected_bytes]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs /dev/full")
@pytest.mark.parametrize("command_line", ["--help", "catalogue list"])
def test_output_to_a_full_disk(command_line):
    with Path("/dev/full").open("w") as full:
        process = run_python(f"from homotopy_ml.cli import main; main({command_line.split()})", stdout=full)
    assert process.returncode == 2 and process.stderr.count(b"\n") == 1 and b"No space" in process.stderr


@posix_only
def test_a_pipe_is_written_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        assert run_command("results export -o", pipe, "nothing").exit_code == 0
        assert stat.S_ISFIFO(pipe.stat().st_mode) and reader.read().startswith(b"id,model")


@posix_only
def test_a_long_name_and_a_symlink_loop(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    assert [run_command("results export -o", tmp_path / name).exit_code for name in ("a" * 250, "loop")] == [0, 0]


def test_output_is_utf8_under_any_code_page():
    result = CliRunner(charset="cp1252").invoke(main, ["solve", "-", "--write", "text"], input="θ - 1".encode())
    assert result.stdout_bytes.decode().strip() == "θ - 1 = 0"


def test_closed_input(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", None)
    with pytest.raises(SystemExit, match="2"):
        main(["solve", "-"])
    assert "standard input is closed" in capsys.readouterr().err


def test_memory_error_has_status_2(monkeypatch):
    monkeypatch.setattr("homotopy_ml.persistence.model_file.load_model", make_raising_function(MemoryError()))
    result = run_command("degree chy:5")
    assert result.exit_code == 2 and "memory" in result.stderr


@pytest.mark.parametrize(
    "code",
    [
        "class Hook:\n def find_spec(name, *_):\n  if name == 'click': raise KeyboardInterrupt\n"
        "import sys; sys.meta_path.insert(0, Hook); import homotopy_ml.cli",
        "class Interrupting:\n def __del__(self): raise KeyboardInterrupt\n"
        "import homotopy_ml.cli as cli, homotopy_ml as hml\n"
        "hml.check_certificate = lambda *_, **__: bool(Interrupting()); cli.main(['check', 'proof.json'])",
    ],
    ids=["import", "finalizer"],
)
def test_ctrl_c_during_an_import_or_a_finalizer(code):
    process = run_python(code)
    assert process.returncode == 130 and b"Traceback" not in process.stderr


def test_concurrent_calls_after_an_interrupt_match_serial_calls():
    model, counts = hml.load_model("rank:3,3,2"), [[1, 2, 3], [4, 9, 6], [7, 8, 2]]
    jobs = [
        lambda: hml.ml_degree(model, seed=1).degree,
        lambda: hml.fit(model, counts, seed=1).log_likelihood,
        lambda: hml.solve(SYSTEM, seed=1).points.tolist(),
    ]
    serial_results = [job() for job in jobs]
    with pytest.raises(KeyboardInterrupt):
        hml.ml_degree(model, progress=make_raising_function(KeyboardInterrupt()))
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda job: job(), jobs * 2)) == serial_results * 2


def test_progress_accepts_markup_and_a_failing_stream(monkeypatch):
    monkeypatch.setattr(progress, "_INITIAL_DELAY_SECONDS", 0)
    for methods in ({"isatty": lambda _: True}, {"write": make_raising_function(OSError(errno.ENOSPC, "No space"))}):
        monkeypatch.setattr(sys, "stderr", type("Stream", (io.StringIO,), methods)())
        with progress.ProgressDisplay() as display:
            display("[/a]")
            display("[/b]")


def test_a_name_stays_text_in_a_plot(tmp_path):
    pytest.importorskip("matplotlib")
    model = hml.DiscreteModel(["1", "2t", "t^2"], name="<script> $\\frac$ a_b&%\\x \x01")
    hml.plot_fit(hml.fit(model, [8, 6, 5]), tmp_path / "fit.svg")
    assert not any(element.tag.endswith("script") for element in ElementTree.parse(tmp_path / "fit.svg").iter())


def test_nothing_is_read_with_pickle():
    for path in Path(hml.__file__).parent.rglob("*.py"):
        assert not re.search(r"pickle\.load|allow_pickle|read_pickle|import (marshal|shelve)", path.read_text("utf-8"))

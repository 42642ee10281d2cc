import json
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from homotopy_ml.cli import main


def run_command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_degree_as_json_and_its_certificate(tmp_path):
    record = json.loads(
        run_command("degree", "rank:3,3,2", "--json", "--seed", 4, "--certificate", tmp_path / "c.json").stdout
    )
    expected = {"degree": 10, "certified": 10, "completeness": "tested", "fibre": 1, "method": "monodromy", "seed": 4}
    assert expected.items() <= record.items() and record["paths"] > 0
    assert json.loads(run_command("check", tmp_path / "c.json", "--json").stdout)["certified"] == 10


@pytest.mark.parametrize(
    ("arguments", "key", "value"),
    [
        ("euler chy:6", "euler_characteristic", -6),
        ("horn binomial:2", "coefficients", [1, 2, 1]),
        ("degree gaussian-cycle:4 --dual", "degree", 17),
        ("points twisted-cubic 2,5,7,11", "certified", 3),
    ],
)
def test_json(arguments, key, value):
    assert json.loads(run_command(*arguments.split(), "--json").stdout)[key] == value


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('probabilities = ["1", "t +* 2"]', "entry 2: line 1, column 4"),
        ('probabilities = ["1", "exp(t)"]', "exp(...) is a function"),
        ('probabilites = ["1", "t"]', "Did you mean 'probabilities'"),
        ('probabilities = ["t", "1 - t", "-1"]', "sum to zero"),
    ],
)
def test_bad_input_has_status_2(line, message, tmp_path):
    (tmp_path / "model.toml").write_text(f'kind = "discrete"\n{line}\n')
    result = run_command("degree", tmp_path / "model.toml")
    assert (result.exit_code, result.stdout) == (2, "") and message in result.stderr


def test_a_count_that_fails_its_test_is_a_lower_bound(monkeypatch):
    monkeypatch.setattr("homotopy_ml.monodromy.driver._run_trace_test", lambda *_: False)
    monkeypatch.setattr("homotopy_ml.likelihood.count.compute_exact_count", lambda *_: None)
    result = run_command("degree", "rank:3,3,2")
    assert result.exit_code == 3 and "at least" in result.stdout


@pytest.mark.skipif(sys.platform == "win32", reason="signals differ")
def test_a_long_run_shows_progress_and_stops_on_ctrl_c():
    command = [sys.executable, "-m", "homotopy_ml", "degree", "chy:13"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        try:
            assert any("paths" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130 and "Traceback" not in process.stderr.read()
        finally:
            process.kill()

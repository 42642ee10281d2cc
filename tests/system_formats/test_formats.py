import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import homotopy_ml as hml
from homotopy_ml.system_formats.dispatch import parse_system

SAMPLE_PATHS = sorted((Path(__file__).parents[1] / "cases/systems").iterdir())
# Names that other programs reserve, a denominator, and one that cancels and removes the root e = 3.
EXPORT_EDGE_CASES = ["(e^2 - 2)*(e - 3)", "i*θ - e/3", "θ/(x[1] - 1) - 2 + 0/(e - 3)", "x[1] - 10^12/7^14*e"]


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
@pytest.mark.parametrize("sample_path", SAMPLE_PATHS, ids=lambda path: path.suffix)
def test_sample_files_have_the_expected_roots(sample_path, line_ending, tmp_path):
    (tmp_path / "input").write_text(sample_path.read_text("utf-8"), "utf-8-sig", newline=line_ending)
    result = hml.solve(tmp_path / "input", seed=1)
    assert result.variables == ["x", "y"]
    np.testing.assert_allclose(result.real_points, [[-2, -1], [-1, -2], [1, 2], [2, 1]])


@pytest.mark.parametrize("system_format", ["text", "phcpack", "bertini", "msolve"])
def test_round_trip_preserves_the_roots(system_format):
    result = hml.solve(
        parse_system(hml.write_system(EXPORT_EDGE_CASES, format=system_format, variables="e i x[1] θ")), seed=1
    )
    np.testing.assert_allclose(result.real_points[:, 0], [-(2**0.5), 2**0.5])
    assert hml.solve(hml.write_system("x^2 - 4 + 0*y", format=system_format) + "\n", seed=1).positive_dimensional


def test_each_format_has_its_own_imaginary_unit():
    assert parse_system("1\nx - i;\n").variables == parse_system("x - I").variables == ["x"]
    assert parse_system("I,i\n0\nI-i").variables == ["I", "i"]
    assert parse_system("variable_group i; function f; f = i - I;").variables == ["i"]


def test_bertini_and_julia_exports_preserve_parameters():
    text = hml.write_system("x^2 - a/3", format="bertini", parameters="a")
    assert hml.SystemFamily(text, seed=1).solve([12]).real_points.round(12).tolist() == [[-2], [2]]
    julia_script = hml.write_system("x^2 - a/3 + I", format="julia", parameters="a")
    assert "x^2 - (1//3)*a + im," in julia_script
    assert "variables = [x], parameters = [a]" in julia_script


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3\nx - 1;\ny - 2;\n", "declares 3 polynomials"),
        ("2\nx - i;\ni - 2;\n", "i is the imaginary unit"),
        ("2\nx - 1;\ny $ 2;\n", "line 3, column 3"),
        ("x,y\n101\nx,\ny", "characteristic 101 is not supported"),
        ("x,y\n0\nx,\nz", "line 4, column 1: z is not among"),
        ("hom_variable_group x, y; function f; f = x;", "hom_variable_group is not supported"),
        ("INPUT\nvariable x; pathvariable t;", "line 2, column 13: Bertini's pathvariable"),
        ("variable_group x; random r;", "random is not supported"),
        ("variable_group x; function f; f = sin(x);", "sin is not supported"),
        ("variable_group x; function f; f = x - Pi;", "Pi is not supported"),
        ("variable_group x; function f, g; f = x;", "g is declared but never defined"),
        ("variable_group x; constant c; function f; f = x - c;", "c is used before it is defined"),
        ("variable_group x\nfunction f; f = x;", "then a semicolon"),
    ],
)
def test_invalid_files_are_rejected(text, message):
    with pytest.raises(hml.InputError, match=message):
        parse_system(text)


def test_systems_that_a_format_cannot_represent_are_rejected():
    with pytest.raises(hml.InputError, match="complex"):
        hml.write_system("x - I", format="msolve")
    with pytest.raises(hml.InputError, match="give values to a"):
        hml.write_system("x - a", format="phcpack", parameters="a")


@pytest.mark.parametrize(
    ("system_format", "command", "count_pattern"),
    [
        ("phcpack", ["phc", "-b", "-0", "input", "output"], r"Number of regular solutions +: (\d+)"),
        ("msolve", ["msolve", "-v", "1", "-f", "input"], r"degree of ideal +(\d+)"),
        ("macaulay2", ["M2", "--script", "input"], r"dimension 0, degree (\d+)"),
    ],
)
def test_other_programs_count_the_same_roots(system_format, command, count_pattern, tmp_path):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    texts = [
        hml.write_system(EXPORT_EDGE_CASES, format=system_format, variables="e i x[1] θ"),
        hml.equations(hml.load_model("chy:5"), system_format),
    ]
    expected_root_count = 2
    for text in texts:
        (tmp_path / "input").write_text(text + "\n", "utf-8")
        (tmp_path / "output").unlink(missing_ok=True)
        process = subprocess.run(command, cwd=tmp_path, input="", capture_output=True, text=True, timeout=120)
        output = process.stdout + process.stderr + "".join(path.read_text("utf-8") for path in tmp_path.glob("output"))
        assert int(re.findall(count_pattern, output)[-1]) == expected_root_count

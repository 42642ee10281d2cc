"""Reading and writing model files."""

import pytest

import homotopy_ml as hml
from homotopy_ml.persistence.model_file import format_model_file


def load_model_text(tmp_path, text):
    (tmp_path / "model.toml").write_bytes(text.encode())
    return hml.load_model(tmp_path / "model.toml")


def test_byte_order_mark_crlf_and_capitalized_keys_are_accepted(tmp_path):
    model = load_model_text(tmp_path, '\ufeffKind = "Discrete"\r\n\r\nProbabilities = [0.1, "t"]\r\n')
    assert model.definition == {"kind": "discrete", "probabilities": ["1/10", "t"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "'kind' is missing"),
        ('kind = "discrete"\nprobabilities = ["1", "t"', "not valid TOML"),
        ('kind = "gausian"', "Did you mean 'gaussian'"),
        ('kind = "discrete"\nprobabilities = [["1", "t"], ["t"]]', "not rectangular"),
        ('kind = "discrete"\ncoordinates = ["x"]', "'coordinates' and 'equations'"),
        ('kind = "discrete"\ncoordinates = ["p0", "p1"]\nequations = ["p0 = p2"]', "p2 is not one of the coordinates"),
        ('kind = "distance"\ncoordinates = ["x"]\nequations = ["x = 1 +* 2"]', "column 8"),
        ('kind = "toric"\nmatrix = [[0, 0.5]]', "entry 1,2: expected (an integer|a whole number)"),
        ('kind = "toric"\nfacets = [[0, 1]]\nlevels = [2, 2]', "from 1 to 2"),
        ('kind = "gaussian"\ncovariance = [["a", "b"], ["c", "a"]]', "symmetric"),
        ('kind = "gaussian"\ncovariance = [["a", "a"], ["a", "a"]]', "singular"),
        ('kind = "objective"\nobjective = "u^2 x"\ndata = ["u"]', "not linear in the datum u"),
        ('kind = "objective"\nobjective = "u x log(x)"\ndata = ["u"]', "logarithm"),
        ('kind = "horn"\nmatrix = [[1, 0], [0, 1], [-1, -1]]\ncoefficients = [1, 1]', "not a Horn pair"),
    ],
)
def test_invalid_model_file_error_names_the_cause(text, message, tmp_path):
    with pytest.raises(hml.InputError, match=message):
        load_model_text(tmp_path, text)


@pytest.mark.parametrize(
    "line_suffix",
    [
        ' = ["1", "t^9^9^9"]',
        f' = ["1", "{"(" * 100_000}t{")" * 100_000}"]',
        f" = {'[' * 100_000}{']' * 100_000}",
        f"{'.a' * 100_000} = 1",
        ' = [1e9999999999999999999999, "t"]',
    ],
    ids=["tower", "parentheses", "lists", "dotted key", "exponent"],
)
def test_oversized_input_is_rejected(line_suffix, tmp_path):
    with pytest.raises(hml.InputError, match=r"over the limit|too deeply|too large"):
        load_model_text(tmp_path, f'kind = "discrete"\nprobabilities{line_suffix}')


def test_formatted_model_round_trips(tmp_path):
    labels = [{"Arm θ": ["a\x7f", 'b"\\']}, {"Dose": [1, 2]}]
    model = hml.ToricModel(facets=[[1], [2]], levels=[2, 2], labels=labels, name="=1+1\n")
    assert load_model_text(tmp_path, format_model_file(model.definition)).definition == model.definition


def test_single_inequality_is_wrapped_in_a_list(tmp_path):
    model = load_model_text(tmp_path, 'kind = "discrete"\nprobabilities = ["1", "t"]\ndomain = "0 < t < 1"')
    assert model.definition["domain"] == ["0 < t < 1"]

"""Writing and checking certificate files."""

import json
from pathlib import Path

import pytest

import homotopy_ml as hml

CASES_DIRECTORY = Path(__file__).parent.parent / "cases"


@pytest.mark.parametrize(
    ("name", "degree"),
    [
        ("coin-mixture", 12),
        ("wide-scales", 14),
        ("twisted-cubic-ideal", 3),
        ("scaled-segre", 3),
        ("gaussian-4-cycle", 5),
        ("cardioid", 3),
        ("no-critical-points", 0),
    ],
)
def test_written_certificate_is_valid(name, degree, tmp_path):
    model = hml.load_model(CASES_DIRECTORY / "models" / f"{name}.toml")
    hml.write_certificate(hml.ml_degree(model, seed=1), tmp_path / "certificate.json")
    result = hml.check_certificate(tmp_path / "certificate.json")
    assert result.valid
    assert result.certified == degree


@pytest.mark.parametrize("path", sorted(CASES_DIRECTORY.glob("certificates/*.json")), ids=lambda path: path.name)
def test_version_1_certificates_are_valid(path):
    result = hml.check_certificate(path)
    assert result.valid
    assert result.certified == 3


def perturb_first_centre(document):
    point = document["points"][0]
    point["centre"] = [[f"{float(part) + 1e-9:.15f}" for part in point["centre"][0]]]


def check_modified_certificate(tmp_path, modify):
    document = json.loads((CASES_DIRECTORY / "certificates" / "version-1-twisted-cubic.json").read_text())
    modify(document)
    (tmp_path / "certificate.json").write_text(json.dumps(document))
    return hml.check_certificate(tmp_path / "certificate.json")


@pytest.mark.parametrize(
    "modify",
    [
        lambda document: document["points"].append(document["points"][0]),
        perturb_first_centre,
        lambda document: document["points"][0].update(centre=[["-1", "0"]], radii=["1"]),
        lambda document: document["data"].reverse(),
        lambda document: document["model"].update(probabilities=["1", "2t", "t^2", "t^3"]),
    ],
    ids=["duplicate", "perturbed", "pole", "data", "model"],
)
def test_modified_certificate_is_invalid(modify, tmp_path):
    assert not check_modified_certificate(tmp_path, modify).valid


def test_both_overlapping_points_are_flagged_outside_the_json(tmp_path):
    result = check_modified_certificate(tmp_path, lambda document: document["points"].append(document["points"][1]))
    assert result.overlapping_points == {2, 4}
    assert list(result.faults) == [4]
    assert list(result.as_dict()) == ["valid", "claimed", "certified", "faults", "squared_up"]
    assert not check_modified_certificate(tmp_path, perturb_first_centre).overlapping_points


@pytest.mark.parametrize(
    ("modify", "message"),
    [
        (lambda document: document.update(version=2), "version 1"),
        (lambda document: document["data"].pop(), "list of 4"),
        (lambda document: document.update(multipliers=1), "multipliers"),
    ],
)
def test_malformed_certificate_raises_input_error(modify, message, tmp_path):
    with pytest.raises(hml.InputError, match=message):
        check_modified_certificate(tmp_path, modify)


def check_distance_certificate(tmp_path, equations, multiplier_count, data, centres):
    document = {
        "format": "homotopy-ml certificate",
        "version": 1,
        "model": {"kind": "distance", "coordinates": ["x", "y"], "equations": equations},
        "unknowns": ["x", "y", *(f"lambda[{k + 1}]" for k in range(multiplier_count))],
        "multipliers": multiplier_count,
        "fixed": {},
        "data": [[value, "0"] for value in data],
        "points": [
            {"centre": [[value, "0"] for value in centre], "radii": ["1e-9"] * len(centre), "bits": 100}
            for centre in centres
        ],
    }
    (tmp_path / "certificate.json").write_text(json.dumps(document))
    return hml.check_certificate(tmp_path / "certificate.json")


def test_points_on_a_lower_dimensional_component_are_rejected(tmp_path):
    # The line y = 0 has degree 1, and the two isolated points do not count.
    centres = [["1", "1", "-2", "-8"], ["-1", "1", "4", "-8"]]
    result = check_distance_certificate(tmp_path, ["y*(x^2-1)", "y*(y-1)"], 2, ["3", "5"], centres)
    assert result.certified == 0
    assert "codimension 1" in result.faults[1]


def test_omitted_equation_must_hold_exactly(tmp_path):
    def build_model(offset):
        parabola = "(y - x^2)"
        equations = [f"{parabola}({parabola} - 1)", "z - x y", f"{parabola}(z - x y - {offset})"]
        return hml.DistanceModel(coordinates=["x", "y", "z"], equations=equations)

    # Two twisted cubics of degree 5 each. The offset removes one, by less than the enclosures resolve.
    hml.write_certificate(hml.ml_degree(build_model("0"), seed=1), tmp_path / "certificate.json")
    assert hml.check_certificate(tmp_path / "certificate.json").certified == 10
    document = json.loads((tmp_path / "certificate.json").read_text())
    document["model"] = build_model("1e-200").definition
    (tmp_path / "certificate.json").write_text(json.dumps(document))
    assert hml.check_certificate(tmp_path / "certificate.json").certified <= 5


def test_parameter_values_with_the_same_image_count_once():
    # The concentration is t^2 + t, which is 2 at both centres, although the error's concentration differs.
    path = CASES_DIRECTORY / "false-certificates" / "twins.json"
    assert hml.check_certificate(path).certified == 1

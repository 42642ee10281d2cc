import pytest

import homotopy_ml as hml


def test_behrens_fisher_has_degree_three():
    terms = [f"-n{k} log(v{k}) - (t{k} - 2 x{k} m + n{k} m^2)/v{k}" for k in (1, 2)]
    assert hml.ml_degree(hml.ObjectiveModel(terms, ["n1", "n2", "t1", "t2", "x1", "x2"]), seed=1).degree == 3


@pytest.mark.parametrize(("point", "degree"), [(None, 2), (["x^2"], 1)])
def test_point_determines_which_critical_points_are_distinct(point, degree, tmp_path):
    result = hml.ml_degree(hml.ObjectiveModel("a log(x^2) + b log(1 - x^2)", ["a", "b"], point=point), seed=1)
    hml.write_certificate(result, tmp_path / "certificate.json")
    assert result.degree == hml.check_certificate(tmp_path / "certificate.json").certified == degree


def test_parameter_not_determined_by_data_terms_is_rejected():
    with pytest.raises(hml.InputError, match="parameter y"):
        hml.ml_degree(hml.ObjectiveModel("u x - x^2 + (x - y)^2", ["u"]))


def test_datum_inside_logarithm_is_rejected():
    with pytest.raises(hml.InputError, match="not linear in the datum a"):
        hml.ObjectiveModel("a log(x/a) + b log((1 - x)/b)", ["a", "b"])

"""Data with two readings are rejected, and each option that the error names selects its reading."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import homotopy_ml as hml
from homotopy_ml.data import DataOptions, read_counts, read_numbers, read_sample

UNIVARIATE_MODEL = hml.GaussianModel(concentration=[["a"]])
BIVARIATE_MODEL = hml.GaussianModel(concentration=[["a", "b"], ["b", "c"]], labels=["x", "y"])
POINTS = [[6.1, 3.3], [5.5, 3.1], [7.2, 3.6], [4.8, 2.4], [16.6, 13.8], [5.9, 2.9], [7.0, 4.1], [5.2, 3.0]]
POINT_LINES = [f"{x},{y}" for x, y in POINTS]
WEIGHTED_CSV = "a,b,weight\nx,u,2.5\nx,v,1\ny,u,3\ny,v,0.5\nx,u,1.5\ny,v,2\nx,u,4"


def make_table_model(*shape, labels=None):
    return hml.DiscreteModel(np.full(shape, "t").tolist(), labels=labels)


def assert_error_names_option(error, option):
    ((name, value),) = option.items()
    assert f"({name}={value!r})" in str(error.value)


@pytest.mark.parametrize(
    ("text", "option", "expected"),
    [
        ("a,b,n\n0,0,1,200\n0,1,3,400\n1,0,2,100\n1,1,1,050", {"thousands": ","}, [[1200, 3400], [2100, 1050]]),
        ("a,b,n\n0,0,950\n0,1,3,400\n1,0,2,100\n1,1,75", {"thousands": ","}, [[950, 3400], [2100, 75]]),
        ("a,b,n\nx,u,1,5\nx,v,3,25\ny,u,2,5\ny,v,1,75", {"decimal": ","}, [[1.5, 3.25], [2.5, 1.75]]),
        ("1,200\n3,400\n2,100", {"thousands": ","}, [1200, 3400, 2100]),
        ("1,200\n3,400\n2,100", {"decimal": ","}, [1.2, 3.4, 2.1]),
        ("1,200\n3,400\n2,100", {"separator": ","}, [200, 100, 400]),
        ("1,200; 3,400; 2,100", {"thousands": ","}, [1200, 3400, 2100]),
        ("count\n1,200\n3,400\n2,100", {"thousands": ","}, [1200, 3400, 2100]),
        ("1,5\n3,25\n2,5", {"decimal": ","}, [1.5, 3.25, 2.5]),
        ("2 200\n1 400\n3 100", {"thousands": " "}, [2200, 1400, 3100]),
        ("2 200\n1 400\n3 100", {"separator": " "}, [400, 200, 100]),
        ("x 1,25\ny 3,5\nz 2,75", {"separator": " "}, [1.25, 3.5, 2.75]),
        ("a  n\nx  1 200\ny  3 400", {"thousands": " "}, [1200, 3400]),
        (",y,n\nAnn,45,15\nBob,30,31\nMax,60,60", {"keep_rows": 4}, [[45, 15], [30, 31], [60, 60]]),
        ("AA,1,200\nAa,3,400\naa,2,100", {"thousands": ","}, [1200, 3400, 2100]),
        (";a;b\nx;1.045;3.150\ny;3.300;12.100", {"thousands": "."}, [[1045, 3150], [3300, 12100]]),
        (";a;b\nx;1.045;3.150\ny;3.300;12.100", {"decimal": "."}, [[1.045, 3.15], [3.3, 12.1]]),
        ("1.045 3.150 7.020", {"thousands": "."}, [1045, 3150, 7020]),
        (",y,n\nAnn,45,15\nBob,30,31\nMax,45,31", {"keep_rows": 4}, [[45, 15], [30, 31], [45, 31]]),
        (",y,n\nMin,30,15\nAnn,45,15\nBob,30,31", {"keep_rows": 2}, [[30, 15], [45, 15], [30, 31]]),
        (",y,n\na,45,15\nb,30,31\nPeak,45,31", {"keep_rows": 4}, [[45, 15], [30, 31], [45, 31]]),
        ("g,count\nred,4\npink,20\nMaximum,20", {"keep_rows": 4}, [4, 20, 20]),
        ("45,15,60\n30,31,61\n75,46,121", {"keep_rows": 3}, [[45, 15, 60], [30, 31, 61], [75, 46, 121]]),
        ("Dose,10,20,50\nDrug,45,15,7", {"header": False}, [[10, 20, 50], [45, 15, 7]]),
        ("g,cases,controls\nAA,10,40\nAa,20,30\naa,30,9", {"count_column": "cases"}, [10, 20, 30]),
        ("a,b\nx,u\nx,v\ny,u\ny,v", {"layout": "observations"}, [[1, 1], [1, 1]]),
        (WEIGHTED_CSV, {"count_column": "weight"}, [[8, 1], [3, 2.5]]),
        (WEIGHTED_CSV, {"layout": "observations"}, [[3, 1], [1, 2]]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_named_option_resolves_ambiguous_counts(text, option, expected):
    model = make_table_model(*np.shape(expected))
    with pytest.raises(hml.InputError) as error:
        read_counts(text, model)
    assert_error_names_option(error, option)
    assert read_counts(text, model, DataOptions(**option)).values.tolist() == expected


@pytest.mark.parametrize(
    ("index", "line"), [(8, "7.3,4.5"), (8, "8,8"), (0, "8,8"), (0, "7.3,4.5"), (3, "7.2875,4.525"), (5, "8,8")]
)
def test_unlabelled_mean_or_sample_size_needs_an_option(index, line):
    text = "\n".join(["x,y", *POINT_LINES[:index], line, *POINT_LINES[index:]])
    line_number = index + 2
    with pytest.raises(hml.InputError, match=f"--skip-rows {line_number} .* --keep-rows {line_number} "):
        read_sample(text, BIVARIATE_MODEL)
    sample = read_sample(text, BIVARIATE_MODEL, options=DataOptions(skip_rows=line_number))
    assert np.allclose(sample.covariance, np.cov(np.transpose(POINTS), bias=True))
    assert sample.skipped_rows == [(f"line {line_number}", "requested")]
    assert read_sample(text, BIVARIATE_MODEL, options=DataOptions(keep_rows=line_number)).observation_count == 9


def test_gaussian_weight_column_needs_an_option():
    weights = [1, 3, 2, 0, 1, 4, 1, 2]
    frame = pd.DataFrame(POINTS, columns=["x", "y"]).assign(weight=weights)
    with pytest.raises(hml.InputError, match="--count-column 'weight' .* --layout 'observations'"):
        read_sample(frame, BIVARIATE_MODEL)
    assert read_sample(frame, BIVARIATE_MODEL, options=DataOptions(layout="observations")).observation_count == 8
    sample = read_sample(frame, BIVARIATE_MODEL, options=DataOptions(count_column="weight"))
    expected = np.cov(np.transpose(POINTS), fweights=weights, bias=True)
    assert sample.observation_count == 14
    assert np.allclose(sample.mean, np.average(POINTS, axis=0, weights=weights))
    assert np.allclose(sample.covariance, expected)
    assert np.allclose(np.array(sample.to_rationals(), float), expected)
    with pytest.raises(hml.InputError, match="row 1, column 'weight': .* nonnegative integer"):
        read_sample(frame.assign(weight=0.5), BIVARIATE_MODEL, options=DataOptions(count_column=3))


def test_weight_column_with_a_missing_value_is_not_ignored():
    with pytest.raises(hml.InputError, match="--count-column 'weight'"):
        read_counts(WEIGHTED_CSV + "\nx,v,NA", make_table_model(2, 2, labels=["a", "b"]))


def test_unlabelled_mean_above_a_total_is_rejected():
    with pytest.raises(hml.InputError, match="line 10: .* the mean"):
        read_sample("\n".join(["x,y", *POINT_LINES, "7.3,4.5", "65.6,40.7"]), BIVARIATE_MODEL)


def test_inline_rows_are_searched_for_a_mean_unless_they_are_few():
    with pytest.raises(hml.InputError, match="row 9: .* the mean"):
        read_sample("; ".join([*POINT_LINES, "7.3,4.5"]), BIVARIATE_MODEL)
    assert read_sample("0 0; 1000 1001; 2000 2000; 3000 3001", BIVARIATE_MODEL).observation_count == 4


def test_random_tables_without_a_header_need_no_option():
    rng = np.random.default_rng(1)
    for _ in range(100):
        counts = rng.integers(1, rng.choice([10, 1000]), rng.integers(2, 5, 2))
        text = "\n".join(",".join(map(str, row)) for row in counts)
        assert np.array_equal(read_counts(text, make_table_model(*counts.shape)).values, counts)


def test_equivalent_readings_are_not_ambiguous():
    text = "a,b,weight\nx,u,1.0\nx,v,1\ny,u,1\nx,u,1"
    assert read_counts(text, make_table_model(2, 2, labels=["a", "b"])).values.tolist() == [[2, 1], [1, 0]]


def test_decimal_commas_in_one_column_are_not_row_names():
    text = "x\n1,5\n2,25\n3,75"
    with pytest.raises(hml.InputError, match="--decimal ','"):
        read_sample(text, UNIVARIATE_MODEL)
    assert read_sample(text, UNIVARIATE_MODEL, options=DataOptions(decimal=",")).mean.tolist() == [2.5]
    assert read_numbers(text, (3,), None, DataOptions(decimal=",")).values.tolist() == [1.5, 2.25, 3.75]


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (",y,n\na,45,15\nb,30,31\nMax,45,31", {"skip_rows": "4"}),
        ([[45, 15], [0, 0], [30, 31]], {"skip_rows": [2]}),
        (
            pd.DataFrame([[45, 15], [9, 9], [30, 31]], list("abc"), list("yn")).rename_axis(columns="k"),
            {"skip_rows": 2},
        ),
        ("7,9\n45,15\n30,31", {"header": True}),
        ("a:y:45\na:n:15\nb:y:30\nb:n:31", {"separator": ":", "layout": "long"}),
        ("yes,count\n45,15\n30,31", {"layout": "grid"}),
        ("45,a,y\n15,a,n\n30,b,y\n31,b,n", {"count_column": 1}),
    ],
)
def test_options_override_inference(source, options):
    assert read_counts(source, make_table_model(2, 2), DataOptions(**options)).values.tolist() == [[45, 15], [30, 31]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layout": "wide"}, "layout must be one of"),
        ({"header": "yes"}, "header must be one of"),
        ({"separator": ",,"}, "separator must be one"),
        ({"decimal": ",", "thousands": ","}, "must differ"),
        ({"layout": "grid", "count_column": "n"}, "requires the layout 'long'"),
        ({"count_column": "m"}, "the columns are 'a', 'n'"),
        ({"skip_rows": 0}, "row numbers from 1"),
        ({"skip_rows": 9}, "the last row is 3"),
        ({"skip_rows": 2, "keep_rows": "2,3"}, "both contain 2"),
        ({"decimal": ","}, "line 2, column 2: 1.5 has a decimal point"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(hml.InputError, match=message):
        read_counts("a,n\nx,1.5\ny,2", make_table_model(2), DataOptions(**options))


def test_fields_that_join_in_several_ways_are_rejected():
    with pytest.raises(hml.InputError, match="line 2: the fields can be joined into numbers in several ways"):
        read_sample("x,y\n1,5,2\n3,5,4,5\n2,5,7,5", BIVARIATE_MODEL, options=DataOptions(decimal=","))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("     [,1] [,2]\n[1,]   45   15\n[2,]   30   31", [[45, 15], [30, 31]]),
        ("Arm,Outcome,,Total\n,yes,no,\na,45,15,60\nb,30,31,61\nTotal,75,46,121", [[45, 15], [30, 31]]),
        (",A,,B,\nMode,u,v,u,v\nbus,1,2,3,4\ncar,9,7,5,8", [[[1, 2], [3, 4]], [[9, 7], [5, 8]]]),
        (
            "          S u v\nMode Town\nbus  Ash    1 2\n     Elm    3 4\ncar  Ash    9 7\n     Elm    5 8",
            [[[1, 2], [3, 4]], [[9, 7], [5, 8]]],
        ),
        ("Table 1, the trial\n,0,1\n0,45,15\n1,30,31", [[45, 15], [30, 31]]),
        ("smoker,ill,n\n0,0,40\n1,0,25\n1,1,35", [[40, 0], [25, 35]]),
        ("region,arm,count\nNA,A,45\nNA,B,30\nEU,A,15\nEU,B,31\nAS,A,7\nAS,B,12", [[45, 30], [15, 31], [7, 12]]),
        ("smoker,ill,n\nsmoker,y,45\nsmoker,n,15\nother,y,30\nother,n,31", [[45, 15], [30, 31]]),
        ("smoker,ill\n" + "other,no\n" * 9 + "other,yes\n" * 4 + "smoker,yes\n" * 8, [[9, 4], [0, 8]]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_printed_and_exported_tables_need_no_option(text, expected):
    assert read_counts(text, make_table_model(*np.shape(expected))).values.tolist() == expected


def test_missing_genotype_is_not_a_level():
    with pytest.raises(hml.InputError, match="the value of 'g' is missing"):
        read_counts("g,count\nAA,4\nAG,20\nNA,8", make_table_model(3))


def test_covariance_symmetric_to_its_printed_digits_uses_the_longer_entry():
    sample = read_sample("0.6123 0.235\n0.2346 0.988", BIVARIATE_MODEL, covariance=True)
    assert sample.to_rationals()[0][1] == sample.to_rationals()[1][0] == Fraction("0.2346")
    with pytest.raises(hml.InputError, match="not symmetric"):
        read_sample("0.6123 0.234\n0.2346 0.988", BIVARIATE_MODEL, covariance=True)

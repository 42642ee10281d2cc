"""Input that parses but that a naive reader would misinterpret. Each case must be read correctly or rejected."""

import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import homotopy_ml as hml
from homotopy_ml.data import read_counts, read_sample

BIVARIATE_MODEL = hml.GaussianModel(concentration=[["a", "b"], ["b", "c"]])
LEAF_SIZES = np.array([[61, 33], [55, 31], [72, 36], [48, 24], [66, 38], [59, 29], [70, 41], [52, 30]])
LETTERED_CSV = "leaf,length,width\n" + "".join(f"{label},{x},{y}\n" for label, (x, y) in zip("abcdefgh", LEAF_SIZES))
ROW_NAMES = ["Ann", "Bob", "Cleo", "Dan", "Eve", "Finn", "Gus", "Hal"]
NAMED_CSV = "name,length,width\n" + "".join(f"{label},{x},{y}\n" for label, (x, y) in zip(ROW_NAMES, LEAF_SIZES))
UNLABELLED_CSV = "length,width\n" + "".join(f"{x},{y}\n" for x, y in LEAF_SIZES)
LEAF_FRAME = pd.DataFrame(LEAF_SIZES, columns=["length", "width"])
EXPECTED_COUNTS = [[45, 15, 7], [30, 31, 12]]


def make_table_model(*shape, labels=None):
    return hml.DiscreteModel(np.full(shape, "t").tolist(), labels=labels)


def write_workbook(rows, path):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(path)
    return path


@pytest.mark.parametrize(
    ("source", "skipped_count"),
    [
        (LETTERED_CSV + "Mean,60.375,32.75\nSD,8.57,5.39", 2),
        (LETTERED_CSV + "SD,8.6,5.4", 1),
        (NAMED_CSV + "\nN,8,8\nMin,48,24\nMax,72,41\nMedian,60,32\nStd. Deviation,8.568,5.392\nSE,3.03,1.91", 6),
        (LETTERED_CSV + "Summe,483,262\nMittelwert,60.4,32.8\nStandardabweichung,8.6,5.4", 3),
        (LETTERED_CSV + "Moyenne,60.4,32.8\nÉcart-type,8.6,5.4", 2),
        (LETTERED_CSV + "Total,483,\nAverage,,32.75", 2),
        (LETTERED_CSV.replace("a,61", "Mean,60.4,32.8\na,61"), 1),
        (LETTERED_CSV.replace("e,66", "Ash Total,236,124\ne,66") + "Elm Total,247,138\nGrand Total,483,262", 3),
        (LETTERED_CSV.replace("e,66", "Mean,59,31\ne,66") + "Mean,61.75,34.5", 2),
        (UNLABELLED_CSV + "483,262", 1),
        (pd.concat([LEAF_FRAME, LEAF_FRAME.describe()]), 8),
        (pd.concat([LEAF_FRAME, LEAF_FRAME.agg(["mean", "var", "sem"])]).to_csv(), 3),
        ("2019,2020\n" + UNLABELLED_CSV.partition("\n")[2], 0),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_summary_rows_are_skipped_and_reported(source, skipped_count):
    sample = read_sample(source, BIVARIATE_MODEL)
    assert np.allclose(sample.covariance, np.cov(LEAF_SIZES.T, bias=True))
    assert [row.reason for row in sample.skipped_rows] == ["summary"] * skipped_count


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (LETTERED_CSV + "Mean,90,10", "line 10: 'Mean' labels a summary row"),
        (LETTERED_CSV + "Mean,60.4,32.8\nSchiefe,0.1,0.2", "line 11: this row follows the summary row 'Mean'"),
        (LETTERED_CSV + "Vidurkis,60,33", "line 10: 60 and the rest of this row are the mean"),
        (LETTERED_CSV + ",60.4,32.8", "line 10: .* the mean"),
        (NAMED_CSV + "Vidurkis,60.375,32.75", "line 10: .* the mean"),
        (UNLABELLED_CSV + "60.4,32.8\n8.6,5.4", "line 10: .* the mean"),
        (UNLABELLED_CSV + "\n60,33", "line 11: .* the mean"),
        (UNLABELLED_CSV + "8.57,5.44", "line 10: .* the standard deviation"),
        (pd.concat([LEAF_FRAME, LEAF_FRAME.agg(["mean"])], ignore_index=True).to_csv(), "line 10: .* the mean"),
        (LETTERED_CSV + "i,60.375,32.75\nj,8.57,5.44", "line 10: .* the mean"),
        (",x,y\nMin.,1,2\n1st Qu.,2,4\nMedian,4,5\nMean,9,7\n3rd Qu.,12,9\nMax.,30,20", "labels a summary row"),
        ("x,y,z\n61,33,14,a\n55,31,11,b\n72,36,18,c", "line 2 has 4 fields"),
        (LEAF_FRAME.describe(), "labels a summary row"),
        ("8,10\n" + "".join(f"{x}.5,{y}.25\n" for x, y in LEAF_SIZES), "line 1: '8, 10' may be a header"),
        ("x,y\n1,5,2,25\n1,75,3,5\n1,5,4,1", "line 2 has 4 fields"),
        ("id,x\n1,5\n2,3\n3,8", "'id' numbers the rows"),
        ("x;y\n1.045;3.150\n3.300;2.031\n7.020;12.100", "line 2, column 1: 1.045 is ambiguous"),
        ("x\ty\n1.045\t980\n3.300\t2.031\n7.020\t12.100", "1.045 is ambiguous"),
        ('site,x,y\nA,1,2\n",5,3\n",6,9\nB,2,7', "line 3: a quote joins this line to line 4"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_ambiguous_samples_are_rejected(source, message):
    with pytest.raises(hml.InputError, match=message):
        read_sample(source, BIVARIATE_MODEL)


@pytest.mark.parametrize(
    "text",
    [
        LETTERED_CSV + "i,60.375,32.75",
        NAMED_CSV + "Ida,60,33",
        NAMED_CSV + "Max,60,32",
        NAMED_CSV + "SD,50,40",
        NAMED_CSV.replace("Dan", "Total Energy") + "Ida,50,40",
        UNLABELLED_CSV + "60,33",
        "x,y\n1,2\n3,4\n5,9\n3,5",
        "rating,x,y\nGood,1,2\nAverage,3,7\nPoor,5,9\nGood,3,6\nAverage,3,6",
        "1990,1995\n1950,2001\n1961,1999\n1972,2011",
        "1,2\n2,4\n3,5\n4,9\n5,10\n6,13",
        "x\ty\n1.045\t3.150\n3.300\t2.031\n7.020\t12.100",
    ],
    ids=lambda text: text[-30:],
)
def test_observations_that_resemble_statistics_are_retained(text):
    header_line_count = 1 if text[0].isalpha() else 0
    assert read_sample(text, BIVARIATE_MODEL).observation_count == len(text.splitlines()) - header_line_count


def test_no_row_of_a_random_sample_is_skipped():
    rng = np.random.default_rng(1)
    for _ in range(300):
        values = rng.normal(rng.choice([0, 5, 50]), rng.choice([1, 10]), (rng.integers(4, 30), 2))
        frame = pd.DataFrame(values.round(rng.integers(3)), columns=["x", "y"])
        frame["sex"] = rng.choice(["M", "F"], len(frame))
        frame["rating"] = ["Good", *rng.choice(["Good", "Average", "Poor"], len(frame) - 1)]
        text = frame.to_csv(index=bool(rng.integers(2)))
        assert read_sample(text, BIVARIATE_MODEL).observation_count == len(frame)


def test_a_numbered_observation_may_equal_the_mean():
    frame = pd.concat([LEAF_FRAME, LEAF_FRAME.agg(["mean"])], ignore_index=True)
    with pytest.raises(hml.InputError, match="--keep-rows 9"):
        read_sample(frame, BIVARIATE_MODEL)
    frame.insert(0, "id", range(1, 10))
    assert read_sample(frame, BIVARIATE_MODEL).observation_count == 9


def test_standard_deviations_below_a_covariance_matrix_are_rejected():
    model = hml.GaussianModel([["a", "b"], ["b", "c"]], mean=["m", "m"])
    with pytest.raises(hml.InputError, match="line 4: .* must hold the sample mean, not 'SD'"):
        read_sample(",u,v\nu,1,0.5\nv,0.5,1\nSD,2,3", model, covariance=True)


def test_numbered_columns_out_of_order_are_rejected():
    model = hml.GaussianModel(concentration=[["a", "b"], ["b", "c"]], labels=["1", "2"])
    with pytest.raises(hml.InputError, match="numbered out of order"):
        read_sample("X2,X1\n1,2\n3,5\n4,4", model)


def test_a_formula_without_a_stored_value_is_rejected(tmp_path):
    rows = [["u", "v"], [1, 2], [3, 1], [4, 7], ["=A2*100", "=B3*100"], [2, 9]]
    path = write_workbook(rows, tmp_path / "book.xlsx")
    with pytest.raises(hml.InputError, match="row 5, column 1: the formula has no stored value"):
        read_sample(path, BIVARIATE_MODEL)
    # XlsxWriter stores a zero for each formula.
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(tmp_path / "zeros.xlsx", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"<v />", b"<v>0</v>").replace(b"<v></v>", b"<v>0</v>"))
    assert openpyxl.load_workbook(tmp_path / "zeros.xlsx", data_only=True).active["A5"].value == 0
    with pytest.raises(hml.InputError, match="the formula has no stored value"):
        read_sample(tmp_path / "zeros.xlsx", BIVARIATE_MODEL)


def test_grouped_thousands_in_a_workbook_are_ambiguous_only_as_text(tmp_path):
    with pytest.raises(hml.InputError, match="1.045 is ambiguous"):
        read_counts(write_workbook([["1.045", "3.150"]], tmp_path / "text.xlsx"), make_table_model(2))
    counts = read_counts(write_workbook([[1.045, 3.125]], tmp_path / "numbers.xlsx"), make_table_model(2))
    assert counts.values.tolist() == [1.045, 3.125]


@pytest.mark.parametrize(
    "text",
    [
        "Region,2019,2020,2021\nNorth,45,15,7\nSouth,30,31,12",
        "Region,2020,2010,2000,Total\nNorth,45,15,7,67\nSouth,30,31,12,73",
        "Region,2019/20,2020/21,2021/22\nNorth,45,15,7\nSouth,30,31,12",
        "Grade,3,2,1\nNorth,45,15,7\nSouth,30,31,12",
        "Strength,0.1,0.5,2\nDrug,45,15,7\nPlacebo,30,31,12",
        "Sex,a,b,c\n1,45,15,7\n2,30,31,12",
        "a,b,c\n45,15,7,67\n30,31,12,73",
        "2019,2020,2021\n45,15,7\n30,31,12",
        "Dose,10,20,50\nDrug,45,15,7\nPlacebo,30,31,12",
        "Age,18,19,20\nMen,45,15,7\nWomen,30,31,12",
        "Year,a,b,c\n2019,45,15,7\n2020,30,31,12",
        "2019,45,15,7\n2020,30,31,12",
        "Region,Year,a,b,c\nNorth,2020,45,15,7\nSouth,2020,30,31,12",
        "dose,a,b,c\n10,45,15,7\n25,30,31,12",
        ",a,b,c,Razem\nx,45,15,7,67\ny,30,31,12,73",
    ],
    ids=lambda text: text[:30],
)
def test_numeric_labels_and_totals_are_never_counts(text):
    assert read_counts(text, make_table_model(2, 3)).values.tolist() == EXPECTED_COUNTS
    for shape in [(3, 3), (2, 4), (9,), (8,)]:
        with pytest.raises(hml.InputError):
            read_counts(text, make_table_model(*shape))


@pytest.mark.parametrize(
    ("source", "shape", "message"),
    [
        (";a;b;c\nx;1.045;3.150;7.020\ny;3.300;2.031;12.100", (2, 3), "line 2, column 2: 1.045 is ambiguous"),
        ("1.045\t3150\n3.300\t2.031", (2, 2), "1.045 is ambiguous"),
        ("1.045 3.150 7.020", (3,), "entry 1: 1.045 is ambiguous"),
        ("Region,2019,2020,2021\nNorth,45,15,7\nSouth,30,31,12", (3, 3), "is read as a header of years"),
        ("Dose,10,20,50\nDrug,45,15,7\nPlacebo,30,31,12", (3, 3), "line 1: 'Dose, 10, 20, 50' may be a header"),
        (",y,n\na,45,15\nb,30,31\nMean,37.5,23", (3, 2), "line 4, column 2: 'Mean' names a statistic"),
        (",y,n\na,45,15\nb,30,31\nAverage,38,23", (3, 2), "'Average' names a statistic"),
        ("arm,y,%\na,45,60\nb,30,40", (2, 2), "'%' names a statistic"),
        (",y,n\na,45,15\nb,30,31\nKokku,75,46", (3, 2), "'Kokku' holds the totals"),
        (",y,n\nKokku,75,46\na,45,15\nb,30,31", (3, 2), "'Kokku' holds the totals"),
        (",y,n\na,45,15\nb,30,32\nVidurkis,37.5,23.5", (3, 2), "'Vidurkis' holds fractions"),
        ("45,15,60\n30,31,61\n75,46,121", (3, 3), "line 3, column 3: 121 ends a last row and column"),
        ("g,count\nAa,20\naa,8\nAA,4", (3,), "line 2, column 1: the levels 'Aa', 'aa', 'AA' are not in their natural"),
        ("MM,NN,MN\n4,8,20", (3,), "natural order"),
        ({"het": 20, "hom_alt": 8, "hom_ref": 4}, (3,), "natural order"),
        ("size,n\nhigh,3\nlow,9\nmedium,5", (3,), "natural order"),
        ("heads,count\n1 head,20\n2 heads,8\n0 heads,4", (3,), "natural order"),
        ("colour,count\npink,20\nwhite,8\nred,4", (3,), "sorted by count"),
        ("colour,Freq\npink,20\nred,4\nwhite,8", (3,), "sorted alphabetically"),
        ("A,B,count\na,y,45\nb,n,31\nb,y,30\na,n,15", (4,), "line 2, column 3: the rows are sorted by count"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_ambiguous_counts_are_rejected(source, shape, message):
    with pytest.raises(hml.InputError, match=message):
        read_counts(source, make_table_model(*shape))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("g,count\nAA,50\nAa,30\naa,5", [50, 30, 5]),
        ("g,count\naa,50\nAa,30\nAA,5", [50, 30, 5]),
        ("size,count\nlow,50\nmedium,30\nhigh,5", [50, 30, 5]),
        ("age,count\n<5,50\n5-9,30\n10+,5", [50, 30, 5]),
        ("colour,count\nred,4\npink,20\nwhite,8", [4, 20, 8]),
        ("1 0 1 2 2 1 0 1 1 1 2 0 1 1 2 1 1 0 2 1", [4, 11, 5]),
        ("red=50,pink=30,white=5", [50, 30, 5]),
        ("1.045,3.150,7.020", [1.045, 3.15, 7.02]),
        ("1.045;3.1500\n7.020;1", [[1.045, 3.15], [7.02, 1]]),
        ("a,1,2,3\nb,45,15,7", [[1, 2, 3], [45, 15, 7]]),
        ("North,10,20,30\nSouth,15,25,5", [[10, 20, 30], [15, 25, 5]]),
        ("North,2010,2015\nSouth,1985,2120", [[2010, 2015], [1985, 2120]]),
        (",y,n\nPoor,45,15\nAverage,38,23\nGood,30,31", [[45, 15], [38, 23], [30, 31]]),
        (",y,n\na,45,15\nb,30,31\nc,75,46", [[45, 15], [30, 31], [75, 46]]),
        ("11,22,33\n22,44,66\n33,66,99", [[11, 22, 33], [22, 44, 66], [33, 66, 99]]),
        (",b,a\na,2,1\nb,4,3", [[1, 2], [3, 4]]),
        ("A,B,count\nb,n,45\na,y,31\nb,y,30\na,n,15", [[15, 31], [45, 30]]),
        ("g\nrare\n" + "common\n" * 70 + "rare", [70, 2]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_counts_that_resemble_labels_or_totals_are_read(source, expected):
    assert read_counts(source, make_table_model(*np.shape(expected))).values.tolist() == expected


def test_counts_are_matched_to_coordinates_and_labels():
    assert read_counts("cell,count\np1,20\np2,8\np0,4", hml.load_model("hardy-weinberg")).to_rationals() == [4, 20, 8]
    labelled_model = make_table_model(3, labels=["AA", "Aa", "aa"])
    assert read_counts("g,count\nAa,20\naa,8\nAA,4", labelled_model).to_rationals() == [4, 20, 8]
    with pytest.raises(hml.InputError, match="taken by position"):
        hml.critical_points(labelled_model, pd.Series({"Aa": 20, "aa": 8, "AA": 4}))


def test_fit_reports_data_shape_and_skipped_rows():
    text = "The trial\n# checked\n,y,n,Total\na,45,15,60\nb,30,31,61\nTotal,75,46,121\n\nSource: our own"
    result = hml.fit(hml.load_model("segre:2,2"), text)
    record = result.as_dict()
    assert record["sample_size"] == 121
    assert record["data_shape"] == [2, 2]
    assert {row["location"]: row["reason"] for row in record["skipped_rows"]} == {
        "line 1": "title",
        "line 2": "comment",
        "line 8": "note",
        "line 6": "total",
        "column 4": "total",
    }
    assert "2 x 2 counts, sample size 121" in repr(result)
    assert "line 1 (title), line 2 (comment)" in repr(result)
    assert "8 x 2 observations by variables, sample size 8" in repr(
        hml.fit(BIVARIATE_MODEL, LETTERED_CSV + "Mean,60.4,32.8")
    )


@pytest.mark.parametrize(
    ("text", "shape", "message"),
    [
        ("genotype,n\nAA,20 (10%)\nAa,150 (75%)\naa,30 (15%)", (3,), "line 2, column 2: expected a number"),
        ("genotype,share\nAA,20%\nAa,50%\naa,30%", (3,), "line 2, column 2: expected a number"),
        ("a,b,size\nx,u,1 cow\nx,v,2 cows\ny,u,3 cows\ny,v,7 cows", (2, 2), "line 2, column 3: expected a number"),
        ("genotype,plants\nAA,#REF!\nAa,#REF!\naa,#REF!", (3,), "no known column of counts"),
        ("genotype,plants\nAA,20\nAa,50\naa,30\nAA,21\nAa,52\naa,33", (3,), "this column may hold counts"),
        ("a,b,people,age\nx,u,10,41\nx,v,20,32\ny,u,30,53\ny,v,40,44", (2, 2), "'people', 'age' may hold the counts"),
        ("genotype,cases,controls\nAA,10,40\nAa,20,30\naa,30,9", (3,), "'cases', 'controls' may hold the counts"),
        ("arm,events,n\nA,3,20\nB,8,25", (2, 2), "'n' may be the number of trials"),
        ("arm,successes,trials\nA,3,20\nB,8,25", (2, 2), "'trials' may be the number of trials"),
    ],
)
def test_ambiguous_count_columns_are_rejected(text, shape, message, tmp_path):
    path = tmp_path / "counts.csv"
    path.write_text(text)
    with pytest.raises(hml.InputError, match=message):
        read_counts(path, make_table_model(*shape))


@pytest.mark.parametrize("name", ["expected", "proportion", "Valid Percent", "% of total"])
def test_derived_column_is_not_the_count_column(name):
    frame = pd.DataFrame({"a": list("xxyy"), "b": list("uvuv"), "people": [5, 10, 15, 20], name: [10, 20, 30, 40]})
    assert read_counts(frame, make_table_model(2, 2)).values.tolist() == [[5, 10], [15, 20]]


def test_observations_with_age_groups_are_counted():
    frame = pd.DataFrame({"id": range(1, 6), "sex": list("mmfff"), "age": ["<30", "30+", "<30", "<30", "30+"]})
    assert read_counts(frame, make_table_model(2, 2)).values.tolist() == [[1, 1], [2, 1]]


def test_percentages_beside_a_total_row_are_ignored():
    frame = pd.DataFrame({"g": ["AA", "Aa", "aa", "Total"], "count": [5, 15, 30, 50], "percent": [10, 30, 60, 100]})
    assert read_counts(frame, make_table_model(3)).values.tolist() == [5, 15, 30]


def test_constant_sample_size_is_not_the_count_column():
    frame = pd.DataFrame({"a": list("xxyy"), "b": list("uvuv"), "people": [5, 10, 15, 20], "N": 50})
    assert read_counts(frame, make_table_model(2, 2)).values.tolist() == [[5, 10], [15, 20]]


def test_small_counts_and_an_exposure_column_are_read():
    frame = pd.DataFrame({"n": [1, 2, 3, 4], "exp": [0, 0, 1, 1], "ill": [0, 1, 0, 1]})
    assert read_counts(frame, make_table_model(2, 2)).values.tolist() == [[1, 2], [3, 4]]


def test_stacked_tables_in_a_data_frame_are_not_observations():
    frame = pd.DataFrame({"genotype": ["AA", "Aa", "aa"] * 2, "plants": [20, 50, 30, 21, 52, 33]})
    with pytest.raises(hml.InputError, match="this column may hold counts"):
        read_counts(frame, make_table_model(3))


def test_yes_no_columns_are_counts():
    frame = pd.DataFrame({"arm": ["A", "B"], "Y": [3, 8], "N": [20, 25]})
    assert read_counts(frame, make_table_model(2, 2)).values.tolist() == [[3, 20], [8, 25]]


@pytest.mark.parametrize(
    "text",
    [
        NAMED_CSV + "CV,0.142,0.165",
        NAMED_CSV + "CV,0.142,0.165\nCI,7.2,4.5",
        NAMED_CSV + "95% CI,7.2,4.5",
        NAMED_CSV + "Skewness,-0.02,0.02",
        NAMED_CSV + "Sum of squares,29675,8788",
        LEAF_FRAME.to_csv(index_label="id") + "Modus,61,33",
        pd.DataFrame(LEAF_SIZES).to_csv(index=False),
    ],
)
def test_unverified_statistics_and_default_headers_are_rejected(text, tmp_path):
    path = tmp_path / "sample.csv"
    path.write_text(text)
    with pytest.raises(hml.InputError, match="summary row|may be a header"):
        read_sample(path, BIVARIATE_MODEL)


def test_repeated_indices_do_not_make_a_long_table():
    with pytest.raises(hml.InputError, match="4 x 2 entries"):
        read_counts("1 200\n3 400\n2 100\n1 050\n", make_table_model(4))
    assert read_counts("2 20\n1 400\n3 10\n", make_table_model(3)).values.tolist() == [400, 20, 10]


@pytest.mark.parametrize(
    "footer",
    [
        "# ℹ 26 more rows",
        "# … with 26 more rows",
        "\n [ reached 'max' -- omitted 9 rows ]",
        "\n9 rows omitted",
        "---\n149: 61,33",
    ],
)
def test_a_truncated_table_is_rejected(footer):
    with pytest.raises(hml.InputError, match="rows are omitted"):
        read_sample(UNLABELLED_CSV + footer, BIVARIATE_MODEL)


def test_a_first_row_of_dimensions_is_rejected():
    with pytest.raises(hml.InputError, match="'8, 2' may be a header"):
        read_sample(UNLABELLED_CSV.replace("length,width", "8,2"), BIVARIATE_MODEL)


@pytest.mark.parametrize("separator", [",", " "])
def test_split_thousands_are_not_read_beside_row_names(separator):
    text = "genotype,count\nAA,1,200\nAa,3,400\naa,2,100\n".replace(",", separator)
    with pytest.raises(hml.InputError, match=f"line 2: 1{separator}200 may be one number"):
        read_counts(text, make_table_model(3))


@pytest.mark.parametrize("text", ['"no","yes"\n"A",45,150\n"B",30,310\n', "no yes\nA 45 150\nB 30 310\n"])
def test_row_names_from_r_are_read_beside_three_digits(text):
    assert read_counts(text, make_table_model(2, 2)).values.tolist() == [[45, 150], [30, 310]]


def test_grouping_points_in_a_single_column_are_rejected():
    model = hml.GaussianModel(concentration=[["a"]])
    with pytest.raises(hml.InputError, match=r"1\.200 is ambiguous"):
        read_sample("income\n1.200\n2.300\n950\n870\n", model)
    assert read_sample("length\n1.200\n2.300\n", model).mean.tolist() == [1.75]


@pytest.mark.parametrize("row", ["St. Dev.,8.57,5.44", "Anzahl,8,8", "Máximo,72,41", "Spannweite,24,17"])
def test_abbreviated_and_translated_statistics_are_skipped(row):
    assert read_sample(LETTERED_CSV + row, BIVARIATE_MODEL).observation_count == 8


@pytest.mark.parametrize(
    "source", ["p11,p21,p12,p22\n8,5,3,9\n", {"HH": 5, "TT": 8, "HT": 3, "TH": 9}, "m.no=5,fem.no=8,m.yes=3,fem.yes=9"]
)
def test_cell_labels_out_of_row_major_order_are_rejected(source):
    with pytest.raises(hml.InputError, match="not in row-major order"):
        read_counts(source, make_table_model(2, 2))


@pytest.mark.parametrize("source", ["AB=9,Ab=3,aB=4,ab=1", "TP=9,FN=3,FP=4,TN=1"])
def test_cell_labels_in_row_major_order_are_read(source):
    assert read_counts(source, make_table_model(2, 2)).values.tolist() == [[9, 3], [4, 1]]


def test_split_thousands_after_row_numbers_are_rejected():
    with pytest.raises(hml.InputError, match="1,200 may be one number"):
        read_sample("id,income\n1,1,200\n2,2,300\n3,1,100\n", hml.GaussianModel(concentration=[["a"]]))


@pytest.mark.parametrize("name", ["Freq", "n", "patients"])
def test_split_thousands_in_a_long_table_are_rejected(name):
    text = f"arm,outcome,{name}\nA,yes,1,200\nA,no,3,400\nB,yes,2,100\nB,no,1,050\n"
    with pytest.raises(hml.InputError, match="line 2 has 4 fields, but the header has 3"):
        read_counts(text, make_table_model(2, 2))


def test_split_thousands_after_levels_from_zero_are_rejected():
    with pytest.raises(hml.InputError, match="1,200 may be one number"):
        read_counts("boys,families\n0,1,200\n1,3,400\n2,2,100\n", make_table_model(3))


def test_ordinal_level_that_equals_the_sum_of_the_others_is_counted():
    model = hml.ToricModel(facets=[[1], [2]], levels=[2, 3])
    counts = read_counts(",Low,Medium,High\nx,10,20,30\ny,5,15,20\n", model)
    assert counts.values.tolist() == [[10, 20, 30], [5, 15, 20]]

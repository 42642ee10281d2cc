"""Reading counts from files, inline text and Python objects."""

from collections import Counter
from fractions import Fraction
from itertools import product

import numpy as np
import openpyxl
import pandas as pd
import pytest

import homotopy_ml as hml
from homotopy_ml.data import read_counts, read_numbers

TRIAL_COUNTS = [[45, 15], [30, 31]]
LEVELS = [["Treatment", "Control"], ["Success", "Failure"]]
LONG_ROWS = [
    ("Treatment", "Success", 45),
    ("Control", "Success", 30),
    ("Treatment", "Failure", 15),
    ("Control", "Failure", 31),
]
LONG_FRAME = pd.DataFrame(LONG_ROWS, columns=["Arm", "Outcome", "Freq"])
OBSERVATIONS = LONG_FRAME.loc[LONG_FRAME.index.repeat(LONG_FRAME.Freq), ["Arm", "Outcome"]].reset_index(drop=True)
GENOTYPES = ["AA", "Aa", "aa"]


def make_table_model(*shape, labels=None):
    return hml.DiscreteModel(np.full(shape, "t").tolist(), labels=labels)


@pytest.fixture
def write_data_file(tmp_path):
    def write_text(text):
        (tmp_path / "data.csv").write_text(text, "utf-8")
        return tmp_path / "data.csv"

    return write_text


@pytest.mark.parametrize(
    "text",
    [
        "45,15\n30,31",
        "45 15 30 31",
        "45\n15\n30\n31",
        "count\n45\n15\n30\n31",
        "45,15,60\n30,31,61\n75,46,121",
        "45,15,60\n30,31,61",
        "45,15\n30,31\n75,46",
        ",0,1\n0,45,15\n1,30,31",
        "x,0,1\n0,45,15\n1,30,31",
        "x,0,1\na,45,15\nb,30,31",
        "x,0,1,Total\na,45,15,60\nb,30,31,61",
        ",2019,2020\na,45,15\nb,30,31",
        "dose,yes,no\n1,45,15\n2,30,31",
        "yes,no\n45,15\n30,31",
        ",y,n\ny,45,15\nn,30,31",
        "a,45,15\nb,30,31",
        ",yes,no,Total\na,45,15,60\nb,30,31,61\nTotal,75,46,",
        ",Sum,yes,no\nSum,121,75,46\na,60,45,15\nb,61,30,31",
        ",ja,nein,Gesamt\na,45,15,60\nb,30,31,61\nGesamt,75,46,121",
        ",yes,no,\na,45,15,60\nb,30,31,61\n,75,46,121",
        "Table 1, the trial of 2020\n\n,Outcome,\n,yes,no\na,45,15\n\nb,30,31\n\nSource: our own",
        "The trial\n45,15\n30,31",
        '# a comment, with "a quote\n45,15 # treated\n30,31\n',
        ";yes;no\na;45,0;15,0\nb;30,0;31,0",
        "\tyes\tno\na\t45\t15\nb\t30\t31",
        "   yes no\na   45 15\nb   30 31",
        "Outcome  yes  no\nArm\na   45 15\nb   30 31",
        "          yes  no\nnew drug   45  15\nplacebo    30  31",
        '"yes" "no"\n"new drug" 45 15\n"b" 30 31',
        "| | yes | no |\n|---|---|---|\n| a | 45 | 15 |\n| b | 30 | 31 |",
        '"","A","B","Freq"\n"1","a","y",45\n"2","b","y",30\n"3","a","n",15\n"4","b","n",31',
        '"A" "B" "Freq"\n"1" "a" "y" 45\n"2" "b" "y" 30\n"3" "a" "n" 15\n"4" "b" "n" 31',
        ",A,B,people\n0,1,1,45\n1,2,1,30\n2,1,2,15\n3,2,2,31",
        "A,B,people\n1,1,31\n0,1,15\n1,0,30\n0,0,45",
        "people,A,B\n45,a,y\n15,a,n\n30,b,y\n31,b,n",
        "1,1,45\n1,2,15\n2,1,30\n2,2,31",
        "a,y,45\na,n,15\nb,y,30\nb,n,31",
        "A,B,n,percent\na,y,45,37.2\na,n,15,12.4\nb,y,30,24.8\nb,n,31,25.6",
        "A,B,Freq\na,y,40\na,n,15\nb,y,30\nb,n,31\na,y,5\nTotal,,121",
        "A,B,Freq\na,y,45\na,n,15\na,Sum,60\nb,y,30\nb,n,31\nb,Sum,61",
        OBSERVATIONS.to_csv(),
        OBSERVATIONS.to_csv(index=False),
        OBSERVATIONS.to_csv(index=False, header=False),
        OBSERVATIONS.to_csv(index_label="id"),
    ],
    ids=lambda text: text[:40],
)
def test_text_layouts_give_the_same_counts(text, write_data_file):
    counts = read_counts(write_data_file(text), make_table_model(2, 2))
    assert counts.values.tolist() == TRIAL_COUNTS
    assert counts.to_rationals() == [45, 15, 30, 31]


@pytest.mark.parametrize("labels", [LEVELS, [{"arm": LEVELS[0]}, {"OUTCOME": LEVELS[1]}]])
@pytest.mark.parametrize(
    "source",
    [
        TRIAL_COUNTS,
        np.array(TRIAL_COUNTS),
        "45,15;30,31",
        "[[45, 15], [30, 31]]",
        [["45", Fraction(15)], ["60/2", 31.0]],
        [["", "Failure", "Success"], ["Control", 31, 30], ["Treatment", 15, 45]],
        {"Control": {"failure": 31, "success": 30}, "Treatment": {"success": 45, "failure": 15}},
        {"Control": [30, 31], "Treatment": [45, 15]},
        {(arm, outcome): count for arm, outcome, count in LONG_ROWS},
        LONG_ROWS,
        LONG_FRAME.to_dict("list"),
        LONG_FRAME.to_dict("records"),
        LONG_FRAME.iloc[::-1, ::-1],
        LONG_FRAME.set_index(["Outcome", "Arm"]).Freq,
        OBSERVATIONS.sample(frac=1, random_state=1),
        OBSERVATIONS.value_counts(),
        OBSERVATIONS.groupby(["Outcome", "Arm"]).size(),
        OBSERVATIONS.astype("category"),
        pd.crosstab(OBSERVATIONS.Arm, OBSERVATIONS.Outcome),
        pd.crosstab(OBSERVATIONS.Outcome, OBSERVATIONS.Arm, margins=True),
        pd.crosstab(OBSERVATIONS.Arm, OBSERVATIONS.Outcome, margins=True, margins_name="Both"),
        pd.DataFrame(TRIAL_COUNTS),
        pd.DataFrame(TRIAL_COUNTS, *LEVELS).T,
        pd.DataFrame(TRIAL_COUNTS, *LEVELS).astype("Int64"),
    ],
    ids=lambda source: type(source).__name__,
)
def test_python_objects_are_matched_by_name(source, labels):
    counts = read_counts(source, make_table_model(2, 2, labels=labels))
    assert counts.values.tolist() == TRIAL_COUNTS
    assert [levels for _, levels in counts.axes] == LEVELS


@pytest.mark.parametrize("labels", [None, GENOTYPES])
@pytest.mark.parametrize(
    "source",
    [
        "4,20,8",
        "4 20 8",
        "4;20;8",
        "4,20,8,32",
        "AA=4, Aa=20, aa=8",
        "AA,Aa,aa\n4,20,8",
        "AA,Aa,aa,Total\n4,20,8,32",
        "0,1,2\n4,20,8",
        "AA,4\nAa,20\naa,8\nTotal,32",
        "genotype,people\nAA,4\nAa,20\naa,8",
        "k,people\n2,8\n0,4\n1,20",
        "genotype\n" + "Aa\n" * 19 + "aa\n" * 8 + "AA\n" * 4 + "Aa",
        "id,k\n" + "".join(f"{i + 1},{k}\n" for i, k in enumerate([1] * 20 + [2] * 8 + [0] * 4)),
        ["aa", "Aa", "AA", "Aa"] * 4 + ["aa"] * 4 + ["Aa"] * 12,
        np.repeat([1, 0, 2], [20, 4, 8]),
        Counter({"aa": 8, "Aa": 20, "AA": 4}),
        pd.Series(np.repeat(GENOTYPES, [4, 20, 8])).value_counts(),
        pd.Series(np.repeat([0, 1, 2], [4, 20, 8])).value_counts(),
        pd.Series([4, 20, 8], GENOTYPES),
        pd.Series([4, 20, 8], name="people"),
    ],
    ids=lambda source: str(source)[:30],
)
def test_sources_for_one_axis_give_the_same_counts(source, labels):
    assert read_counts(source, make_table_model(3, labels=labels)).to_rationals() == [4, 20, 8]


def test_integer_levels_are_completed():
    counts = read_counts("heads\n3\n1\n3\n", make_table_model(5))
    assert counts.to_rationals() == [0, 1, 0, 2, 0]
    assert counts.axes == [("heads", ["0", "1", "2", "3", "4"])]
    assert read_counts("face,n\n6,2\n1,5\n", make_table_model(6)).to_rationals() == [5, 0, 0, 0, 0, 2]
    assert read_counts("k,people\n0,7\n2,5\n5,1", make_table_model(6)).to_rationals() == [7, 0, 5, 0, 0, 1]


def test_square_table_axes_share_their_level_order():
    counts = read_counts("before,after,n\nlow,high,1\nhigh,low,2\nhigh,high,3", make_table_model(2, 2))
    assert counts.values.tolist() == [[0, 1], [2, 3]]


def test_row_numbers_of_many_observations_are_ignored():
    observations = pd.concat([OBSERVATIONS] * 20, ignore_index=True)
    assert read_counts(observations.to_csv(), make_table_model(2, 2)).to_rationals() == [620, 600, 300, 900]


def test_label_all_is_a_level_unless_it_holds_totals():
    assert read_counts(",none,some,all\na,1,2,4\nb,5,6,7", make_table_model(2, 3)).to_rationals() == [1, 2, 4, 5, 6, 7]


def test_flat_model_reads_a_table_in_file_order():
    counts = read_counts(LONG_FRAME, make_table_model(4))
    assert counts.to_rationals() == [45, 30, 15, 31]
    assert read_counts(LONG_FRAME, make_table_model(4, labels=LEVELS)).to_rationals() == [45, 15, 30, 31]
    assert read_counts(",y,n,Total\na,45,15,60\nb,30,31,61", make_table_model(4)).to_rationals() == [45, 15, 30, 31]


def test_levels_are_matched_to_cell_labels():
    cells = [[f"{arm} {outcome}" for outcome in LEVELS[1]] for arm in LEVELS[0]]
    count_by_cell = {f"{arm} {outcome}": count for arm, outcome, count in LONG_ROWS}
    for labels in (cells, cells[0] + cells[1]):
        assert read_counts(LONG_FRAME[::-1], make_table_model(2, 2, labels=labels)).values.tolist() == TRIAL_COUNTS
        assert read_counts(count_by_cell, make_table_model(2, 2, labels=labels)).values.tolist() == TRIAL_COUNTS


@pytest.mark.parametrize("seed", range(10))
def test_random_tables_are_read_in_every_layout(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(2, 5, 3))
    counts = rng.poisson(3, shape)
    levels = [[f"{prefix}{index}" for index in range(length)] for prefix, length in zip("abc", shape)]
    long_frame = pd.DataFrame(product(*levels), columns=list("ABC")).assign(Freq=counts.ravel())
    observations = (
        long_frame.loc[long_frame.index.repeat(long_frame.Freq), list("ABC")]
        .sample(frac=1, random_state=seed)
        .reset_index(drop=True)
    )
    crosstab = pd.crosstab([observations.A, observations.B], observations.C, margins=True)
    for source in (
        long_frame,
        long_frame.to_csv(),
        observations,
        observations.to_csv(sep="\t"),
        observations.value_counts(),
        crosstab,
        crosstab.to_csv(),
    ):
        assert np.array_equal(read_counts(source, make_table_model(*shape)).values, counts)
    for source in (long_frame[long_frame.Freq > 0], observations.assign(age=rng.integers(20, 80, len(observations)))):
        model = make_table_model(shape[2], shape[0], labels=[{"c": levels[2]}, {"a": levels[0]}])
        assert np.array_equal(read_counts(source, model).values, counts.sum(axis=1).T)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.1,1/3,1e-2", ["1/10", "1/3", "1/100"]),
        ("0,5;1,25;1.000,5", ["1/2", "5/4", "2001/2"]),
        ('"1,343",7,"12,000,000"', [1343, 7, 12_000_000]),
        ("1 343;7;１２", [1343, 7, 12]),
        ("9007199254740993,1,1e-999999999", [2**53 + 1, 1, 0]),
    ],
)
def test_number_formats_are_parsed_exactly(text, expected, write_data_file):
    assert read_counts(write_data_file(text), make_table_model(3)).to_rationals() == list(map(Fraction, expected))


def test_workbook_sheet_is_selected_by_content_or_name(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Some notes"])
    sheet = workbook.create_sheet("Counts")
    for row in (
        ["The trial"],
        [],
        [None, None, "y", "n", "Total"],
        [None, "a", 45, 15, "=C4+D4"],
        [None, "b", 30, "31", 61],
    ):
        sheet.append(row)
    workbook.create_sheet("More").append([1, 2, 3, 4])
    workbook.save(tmp_path / "book.xlsx")
    assert read_counts(tmp_path / "book.xlsx", make_table_model(2, 2)).values.tolist() == TRIAL_COUNTS
    assert read_counts(f"{tmp_path}/book.xlsx#more", make_table_model(2, 2)).to_rationals() == [1, 2, 3, 4]
    (tmp_path / "broken.xlsx").write_text("1,2")
    with pytest.raises(hml.InputError, match="not a valid xlsx"):
        read_counts(tmp_path / "broken.xlsx", make_table_model(2))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no data"),
        ("A,B,Freq\n", "no data"),
        (",y,n\na,45,-15\nb,30,31", r"line 2, column 3 \(a, n\): the count -15 is negative"),
        (",y,n\na,45,\nb,30,31", "line 2, column 3 .* missing"),
        ("45,15\n30", "line 2, column 2: the count is missing"),
        (",15\n30,31", "line 1, column 1: the count is missing"),
        ("45,15\n30,many", "line 2, column 2: expected a number, not 'many'"),
        ("45,15\n30,31²", "expected a number"),
        ("45,inf\n30,31", "not a finite number"),
        ("45,1/0\n30,31", "expected a number"),
        ("0,0\n0,0", "all counts are zero"),
        ("1,2,3\n4,5,6", "2 x 3 entries, but the model needs 2 x 2.* line 2, column 3"),
        (",y,n,Total\na,45,15,61\nb,30,31,61", "line 2, column 4: the total is 61, but its cells sum to 60"),
        (",y,Total\na,45,45\nb,30,30", "needs 2 x 2"),
        ("A,B,Freq\na,y,NA\na,n,15\nb,y,30\nb,n,31", "line 2, column 3 .* missing"),
        ("a,y,about 5\na,n,15\nb,y,30\nb,n,31", "line 1, column 3: expected a number"),
        ("A,B,Freq\na,y,1\na,,15\nb,y,30\nb,n,31", "line 3, column 2: the value of 'B' is missing"),
        ("A,B,Freq\na,y,1\na,n,1,500\nb,y,30\nb,n,31", "line 3 has 4 fields"),
        ("A,B,Freq\na,y,1\nb,n,2\nc,y,3", "'A' has 3 levels"),
        ("A,B,C,Freq\na,y,u,1\na,y,v,2\nb,n,u,3", "3 variables"),
        ("1.343;15\n30;31", "line 1, column 1: 1.343 is ambiguous"),
        ("1,343;15\n30;31", "line 1, column 1: 1,343 is ambiguous"),
        ('45,"15\n30,31\n', "quote"),
    ],
)
def test_invalid_files_raise_errors_with_locations(text, message, write_data_file):
    with pytest.raises(hml.InputError, match=f"data.csv: .*{message}"):
        read_counts(write_data_file(text), make_table_model(2, 2))


@pytest.mark.parametrize(
    ("source", "labels", "message"),
    [
        ("8,6", None, "2 entries, but the model needs 3"),
        ("1,2,1,0", None, "4 entries"),
        ("8,x,5", None, "entry 2: expected a number"),
        ("8,,5", None, "entry 2: the count is missing"),
        ("", None, "no data"),
        ([], None, "no data"),
        ([[]], None, "no data"),
        ({}, None, "no data"),
        (None, None, "expected a path"),
        ("absent.csv", None, "absent.csv: No such file"),
        ([1, None, 2], None, "entry 2: the count is missing"),
        ([1, [2], 3], None, "not rectangular"),
        (np.array([1, np.nan, 2]), None, "entry 2: the count is missing"),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), None, "entry 2: the count is missing"),
        (np.array([1, -2, 2]), None, "entry 2: the count -2 is negative"),
        (["low", "high", "medium", "low"], None, "order of the levels"),
        ({"AA": 1, "AB": 2}, GENOTYPES, "'AB' is none of the model's labels"),
        ("AA,Aa\n1,2", GENOTYPES, "no entries for the model's labels 'aa'"),
        ("x,n\n0,1\n1,2", ["y"], "labels name 'y'"),
        ("1,2,3", ["a", "b"], "labels do not fit"),
    ],
)
def test_invalid_inline_data_and_objects_are_rejected(source, labels, message):
    with pytest.raises(hml.InputError, match=message):
        read_counts(source, make_table_model(3, labels=labels))


def test_structural_zeros_must_be_missing_or_zero():
    model = hml.DiscreteModel([[0, "a"], ["b", 1]])
    assert read_counts(",y,n\na,-,2\nb,3,4", model).to_rationals() == [0, 2, 3, 4]
    with pytest.raises(hml.InputError, match="row 1, column 1: the model gives this cell probability zero"):
        read_counts(np.ones((2, 2)), model)


def test_read_numbers_accepts_any_sign():
    assert read_numbers("y,x\n-0.5,0", (2,), ["x", "y"]).to_rationals() == [0, Fraction(-1, 2)]
    assert read_numbers("-1,0", (2,), None).to_rationals() == [-1, 0]
    for source in ("1,2,3", {"x": 1}):
        with pytest.raises(hml.InputError):
            read_numbers(source, (2,), ["x", "y"])

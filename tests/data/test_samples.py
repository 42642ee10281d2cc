"""Reading Gaussian samples from observations and covariance matrices."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import homotopy_ml as hml
from homotopy_ml.data import read_sample

SYMBOLIC_COVARIANCE = [["a", "b", "c"], ["b", "d", "e"], ["c", "e", "f"]]
UNLABELLED_MODEL = hml.GaussianModel(SYMBOLIC_COVARIANCE)
LABELLED_MODEL = hml.GaussianModel(SYMBOLIC_COVARIANCE, labels=["u", "v", "w"])
OBSERVATIONS = np.random.default_rng(1).normal(5, 1, (9, 3)).round(2)
OBSERVATION_FRAME = pd.DataFrame(OBSERVATIONS, columns=["U", "V", "W"])
COVARIANCE = [[4, 1, -0.5], [1, 3, 0], [-0.5, 0, 2]]


@pytest.mark.parametrize("model", [UNLABELLED_MODEL, LABELLED_MODEL])
@pytest.mark.parametrize(
    "source",
    [
        OBSERVATIONS,
        OBSERVATIONS.tolist(),
        OBSERVATION_FRAME,
        OBSERVATION_FRAME.to_dict("list"),
        OBSERVATION_FRAME.assign(group="x"),
        OBSERVATION_FRAME.to_csv(),
        OBSERVATION_FRAME.to_csv(index_label="id"),
        OBSERVATION_FRAME.to_csv(index_label=False, sep=" "),
        OBSERVATION_FRAME.to_csv(index=False, header=False),
        OBSERVATION_FRAME.to_csv(index=False, sep=";", decimal=","),
        OBSERVATION_FRAME.to_string(),
        pd.DataFrame(OBSERVATIONS),
        pd.DataFrame(OBSERVATIONS).to_csv(),
        pd.DataFrame(OBSERVATIONS).to_csv(index=False),
        pd.concat([OBSERVATION_FRAME, OBSERVATION_FRAME.sum().to_frame("Total").T]).to_csv(),
        pd.concat([OBSERVATION_FRAME, OBSERVATION_FRAME.sum().to_frame().T]).to_csv(index=False),
    ],
    ids=lambda source: str(source)[:20],
)
def test_observations_are_read_from_every_source(source, model):
    sample = read_sample(source, model)
    assert sample.observation_count == 9
    assert np.allclose(sample.mean, OBSERVATIONS.mean(axis=0))
    assert np.allclose(sample.covariance, np.cov(OBSERVATIONS.T, bias=True))
    assert np.allclose(np.array(sample.to_rationals(), float), sample.covariance)


def test_columns_are_matched_by_name():
    for source in (
        OBSERVATION_FRAME.assign(x=1.5).iloc[:, ::-1],
        "# " + OBSERVATION_FRAME.iloc[:, ::-1].to_csv(index=False),
    ):
        assert np.allclose(read_sample(source, LABELLED_MODEL).mean, OBSERVATIONS.mean(axis=0))


def test_large_offsets_do_not_reduce_accuracy():
    model = hml.GaussianModel([["s"]], mean=["m"])
    sample = read_sample("x\n1000000000000.1\n1000000000000.2\n1000000000000.3", model)
    assert sample.covariance[0, 0] == pytest.approx(1 / 150, rel=1e-14)
    assert sample.to_rationals() == [[Fraction(1, 150)], [Fraction("1000000000000.2")]]
    assert read_sample(np.array([1.0, 2, 3]) + 1e15, model).covariance[0, 0] == pytest.approx(2 / 3, rel=1e-14)


@pytest.mark.parametrize("model", [UNLABELLED_MODEL, LABELLED_MODEL])
@pytest.mark.parametrize(
    "source",
    [
        COVARIANCE,
        "4,1,-1/2,1,3,0,-1/2,0,2",
        "4;1,3;-0.5,0,2",
        "4\n1 3\n-0.5 0 2",
        "4\n1,3\n-0.5,0,2",
        "4,1,-0.5\n3,0\n2",
        "4,1,-0.5\n,3,0\n,,2",
        "u,v,w\n4\n1,3\n-0.5,0,2",
        "u 4\nv 1 3\nw -0.5 0 2",
        ",u,v,w\nu,4,,\nv,1,3,\nw,-0.5,0,2",
        ",u,v,w\nw,-0.5,0,2\nv,1,3,0\nu,4,1,-0.5",
        "0,1,2\n4,1,-0.5\n1,3,0\n-0.5,0,2",
        [[4], [1, 3], [-0.5, 0, 2]],
        pd.DataFrame(COVARIANCE, list("uvw"), list("uvw")),
    ],
    ids=lambda source: str(source)[:20],
)
def test_covariance_is_read_in_every_layout(source, model):
    sample = read_sample(source, model, covariance=True, samples=20)
    assert sample.covariance.tolist() == COVARIANCE
    assert sample.to_rationals() == COVARIANCE
    assert sample.mean is None
    assert sample.observation_count == 20


def test_labels_select_a_covariance_submatrix():
    model = hml.GaussianModel([["a", "b"], ["b", "c"]], labels=["w", "u"])
    assert read_sample("u,v,w\n4\n1,3\n-0.5,0,2", model, covariance=True).to_rationals() == [[2, -0.5], [-0.5, 4]]


def test_mean_is_read_from_the_row_below_a_covariance():
    zero_mean_model = hml.GaussianModel(SYMBOLIC_COVARIANCE, mean=[0, 0, 0])
    assert read_sample(COVARIANCE, zero_mean_model, covariance=True).to_rationals() == [*COVARIANCE, [0, 0, 0]]
    model = hml.GaussianModel(SYMBOLIC_COVARIANCE, mean=["m"] * 3)
    assert read_sample([*COVARIANCE, [1, 2, 3]], model, covariance=True).mean.tolist() == [1, 2, 3]
    with pytest.raises(hml.InputError, match="sample mean"):
        read_sample(COVARIANCE, model, covariance=True)


def test_singular_covariance_is_accepted():
    rank_one_covariance = np.cov(OBSERVATIONS[:2].T * [[1e12], [1], [1e-12]])
    assert read_sample(rank_one_covariance, UNLABELLED_MODEL, covariance=True).observation_count is None


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("u,v,w\n1,2,3\n4,NA,6", {}, "line 3, column 2: the value is missing"),
        (",2,3\n4,5,6\n7,8,8", {}, "line 1, column 1: the value is missing"),
        ("x,2,4\n4,5,6\n7,8,8", {}, "line 1, column 1: expected a number"),
        ("u,v,x\n1,2,3\n4,5,6", {}, "no column is named 'w'"),
        (OBSERVATIONS[:, :2], {}, "2 columns of numbers, but the model has 3"),
        (OBSERVATIONS, {"samples": 5}, "9 observations"),
        (np.zeros((4, 3)), {}, "all the data are zero"),
        (COVARIANCE, {}, "--covariance"),
        (COVARIANCE, {"covariance": True, "samples": 0}, "positive integer"),
        (OBSERVATIONS, {"covariance": True}, "must be square"),
        (np.tril(COVARIANCE), {"covariance": True}, "row 1, column 2: the matrix is not symmetric"),
        (-np.eye(3), {"covariance": True}, "variance -1 is negative"),
        (1.9 * np.eye(3) - 0.9, {"covariance": True}, "not positive semidefinite"),
    ],
)
def test_invalid_samples_are_rejected(source, options, message):
    with pytest.raises(hml.InputError, match=message):
        read_sample(source, LABELLED_MODEL, **options)

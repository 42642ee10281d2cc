import pytest

import homotopy_ml as hml


def build_plane_curve(equation):
    return hml.DiscreteModel(coordinates=["x", "y", "z"], equations=[equation])


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (hml.load_model("chy:7"), 24),
        (hml.load_model("independence:2,3"), -1),
        (hml.MasterModel(["x", "y", "x^2 + y^2 - 1"]), 4),  # the torus, less a circle without four points
        (hml.MasterModel(["x^2", "x^2 - 1"]), -1),  # the image is a line without two points
        (hml.DiscreteModel(["1 + t^2", "t^2 + t + 3", "2t^2 - 5"]), -6),  # t = infinity is a point of this conic
        (build_plane_curve("x^3 + 2y^3 + 5z^3 + x y z"), -12),  # a torus without twelve points
        (build_plane_curve("y^2 = 4x z"), -1),
    ],
    ids=repr,
)
def test_smooth_varieties(model, expected):
    assert hml.euler(model, seed=1).euler_characteristic == expected


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (hml.DiscreteModel(["1+t^2", "2+t^3", "3-t^2+5*t^3"]), "is singular"),
        (hml.DiscreteModel(["t^3", "3t(1-t)", "(1-t)^3"]), "is singular"),
        (build_plane_curve("(y-2z)^2 z - (x-3z)^2 (x+4z)"), "is singular"),
        (build_plane_curve("(x - 2y)(x - 3z)"), "is singular"),
        (hml.load_model("rank:3,3,2"), "could not be shown"),
        (hml.load_model("toeplitz:3"), "no very affine variety"),
    ],
    ids=repr,
)
def test_singular_undecided_and_gaussian_models_are_rejected(model, message):
    with pytest.raises(hml.InputError, match=message):
        hml.euler(model, seed=1)


def test_large_singular_locus_is_found_within_the_budget():
    # The symmetric 4 by 4 determinant is singular at the matrices of rank 2, which have codimension 3 in P^9.
    determinant = (
        "a(e(h j - i^2) - f(f j - i g) + g(f i - h g)) - b(b(h j - i^2) - f(c j - i d) + g(c i - h d))"
        " + c(b(f j - g i) - e(c j - i d) + g(c g - f d)) - d(b(f i - g h) - e(c i - h d) + f(c g - f d))"
    )
    with pytest.raises(hml.InputError, match="a set of dimension 6"):
        hml.euler(hml.DiscreteModel(coordinates=list("abcdefghij"), equations=[determinant]), seed=1)


def test_singular_point_outside_the_torus_is_ignored():
    # The node (0 : 0 : 1) has two branches. The normalization, a projective line with parameter t = y / x, loses them,
    # t = 0 and t = infinity, the three zeros of z, and three points on x + y + z = 0.
    model = build_plane_curve("(y - 2x)(y - 3x) z - x^3 - 5y^3")
    assert hml.euler(model, seed=1).euler_characteristic == 2 - 10


def test_conic_with_coordinates_of_different_degrees_is_smooth():
    # The projective line loses t = 0, 1, -1, i, -i and infinity.
    assert hml.euler(hml.DiscreteModel(["1 + t^2", "1 - t^2", "2t"]), seed=1).euler_characteristic == -4
    assert hml.euler(hml.MasterModel(["t^2", "t^4 + 1"]), seed=1).euler_characteristic == -2

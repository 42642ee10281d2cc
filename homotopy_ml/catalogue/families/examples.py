"""Single models that papers and textbooks use as examples."""

from homotopy_ml.models.base import Model
from homotopy_ml.models.discrete import DiscreteModel
from homotopy_ml.models.distance import DistanceModel
from homotopy_ml.models.gaussian import GaussianModel


def hardy_weinberg() -> Model:
    """The genotypes at a locus with two alleles, under random mating."""
    return DiscreteModel(coordinates=["p0", "p1", "p2"], equations="p1^2 = 4 p0 p2")


def random_censoring() -> Model:
    """Two events and a censoring time that are independent and exponential, as a cubic surface."""
    cubic = "2 p0 p1 p2 + p1^2 p2 + p1 p2^2 - p0^2 p12 + p1 p2 p12"
    return DiscreteModel(coordinates=["p0", "p1", "p2", "p12"], equations=cubic)


def cubic_curve() -> Model:
    """Probabilities t, t^2, t^3 and 1 minus their sum."""
    return DiscreteModel(["1 - t - t^2 - t^3", "t", "t^2", "t^3"])


def diana_dice() -> Model:
    """A letter of DNA from one of three tetrahedral dice, of which the last is fair."""
    face_probabilities = zip(["0.15", "0.33", "0.36", "0.16"], ["0.27", "0.24", "0.23", "0.26"])
    return DiscreteModel(
        [f"{first} t1 + {second} t2 + 0.25 (1 - t1 - t2)" for first, second in face_probabilities],
        labels=list("ACGT"),
        domain=["t1 >= 0", "t2 >= 0", "t1 + t2 <= 1"],
    )


def flip_again() -> Model:
    """A staged tree: toss a coin, and once more if it shows heads."""
    return DiscreteModel(["s^2", "s (1 - s)", "1 - s"])


def sharp_curve() -> Model:
    """A cubic curve of distributions on three states."""
    return DiscreteModel(["t^3", "3 t (1 - t)", "(1 - t)^3"])


def frets() -> Model:
    """The coloured 4-cycle for Frets's heads of two sons, in the order length 1, length 2, breadth 2, breadth 1."""
    return GaussianModel(concentration=[list("ac0d"), list("cad0"), list("0dbe"), list("d0eb")])


def concentration_net() -> Model:
    """A 3 x 3 concentration matrix whose diagonal entries all equal the sum of the three others."""
    return GaussianModel(concentration=[["a + b + c", "c", "b"], ["c", "a + b + c", "a"], ["b", "a", "a + b + c"]])


def _build_hypersurface_model(coordinates: str, equation: str) -> Model:
    return DistanceModel(coordinates=coordinates.split(), equations=equation)


def ed_circle() -> Model:
    """The unit circle."""
    return _build_hypersurface_model("x y", "x^2 + y^2 = 1")


def ed_ellipse() -> Model:
    """An ellipse with half-axes 2 and 1."""
    return _build_hypersurface_model("x y", "x^2 + 4 y^2 = 4")


def ed_parabola() -> Model:
    """The parabola y = x^2."""
    return _build_hypersurface_model("x y", "y = x^2")


def ed_cardioid() -> Model:
    """The cardioid."""
    return _build_hypersurface_model("x y", "(x^2 + y^2 + x)^2 = x^2 + y^2")


def ed_sextic() -> Model:
    """A smooth plane curve of degree six."""
    return _build_hypersurface_model("x y", "(x^4 + y^4 - 1) (x^2 + y^2 - 2) + x^5 y")


def ed_circular_cone() -> Model:
    """The cone x^2 = y^2 + z^2."""
    return _build_hypersurface_model("x y z", "x^2 = y^2 + z^2")


def ed_cayley_cubic() -> Model:
    """The singular symmetric 3 x 3 matrices with a constant diagonal."""
    return _build_hypersurface_model("a b c d", "a^3 + 2 b c d = a (b^2 + c^2 + d^2)")


def ed_twisted_cubic() -> Model:
    """The cone over the twisted cubic."""
    return DistanceModel(["s^3", "s^2 t", "s t^2", "t^3"])


def ed_nodal_cubic() -> Model:
    """The cone over a plane cubic with a node."""
    return _build_hypersurface_model("x0 x1 x2", "x0^2 x2 = x1^2 (x1 + x2)")


def ed_whitney_umbrella() -> Model:
    """The cone over Whitney's umbrella."""
    return _build_hypersurface_model("x0 x1 x2 x3", "x0^2 x1 = x2 x3^2")

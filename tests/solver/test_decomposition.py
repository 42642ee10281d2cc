"""The decomposition from witness sets agrees with the exact one, for systems and for implicit models."""

import pytest

import homotopy_ml as hml
from homotopy_ml.runtime.context import Context
from homotopy_ml.solver import decomposition
from homotopy_ml.solver.decomposition import DecompositionOptions, decompose_variety


@pytest.fixture(params=[True, False], ids=["exact", "numerical"])
def is_exact(request, monkeypatch):
    if not request.param:
        monkeypatch.setattr(decomposition, "_OPTIONS", DecompositionOptions(0, 0, 0))
    return request.param


def decompose_equations(equations, context):
    model = hml.DistanceModel(coordinates=["x", "y", "z"], equations=equations)
    return decompose_variety(model.build_variety(), context)


def test_model_has_a_twisted_cubic_and_a_line(is_exact):
    with Context(seed=1) as context:
        result = decompose_equations(["x*z - y^2", "y - x^2"], context)
        assert (result.dimension, result.codimension, sorted(result.degrees)) == (1, 2, [1, 3])
        assert (result.is_exact, result.lower_dimensions, result.min_searched_dimension) == (is_exact, [], 0)
        assert sorted(result.get_witness_set().degrees) == [1, 3]


def test_smaller_component_of_a_model_is_listed_or_marked_as_not_searched(is_exact):
    with Context(seed=1) as context:
        result = decompose_equations(["x*z", "y*z"], context)
    assert (result.dimension, result.degrees) == (2, [1])
    assert (result.lower_dimensions, result.min_searched_dimension) == (([1], 0) if is_exact else ([], 2))


@pytest.mark.usefixtures("is_exact")
def test_empty_and_nonreduced_models():
    with Context(seed=1) as context:
        assert decompose_equations(["x*y - 1", "x*y - 2"], context) is None
        with pytest.raises(hml.InputError, match="not reduced"):
            decompose_equations(["y - x^2", "y + z^2 - x^2"], context)


def test_system_has_components_of_two_dimensions_and_multiplicities(is_exact):
    result = hml.solve("z*(x^2 + y^2 - 1)*(x - 3)^2; z*(z - 1)", seed=1, threads=1)
    components = {(component.dimension, component.degree, component.reduced) for component in result.components}
    assert components == {(2, 1, True), (1, 2, True), (1, 1, False)}
    assert (result.reason is None) == is_exact

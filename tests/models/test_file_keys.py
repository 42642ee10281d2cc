"""The parameter names of the model constructors are the keys of model files, so renaming one breaks users' files."""

import inspect

from homotopy_ml.models.registry import MODEL_CLASSES

COMMON_KEYS = {"name", "labels", "domain"}
# From docs/models.md.
DOCUMENTED_KEYS = {
    "discrete": {"probabilities", "coordinates", "equations", "groups"},
    "master": {"factors"},
    "toric": {"matrix", "scaling", "facets", "levels"},
    "gaussian": {"covariance", "concentration", "mean", "regression", "dual", "groups"},
    "distance": {"point", "coordinates", "equations", "weights"},
    "objective": {"objective", "data", "point", "eliminated"},
    "horn": {"matrix", "coefficients"},
}


def test_constructor_parameters_are_the_documented_keys():
    actual_keys = {kind: set(inspect.signature(model_class).parameters) for kind, model_class in MODEL_CLASSES.items()}
    assert actual_keys == {kind: keys | COMMON_KEYS for kind, keys in DOCUMENTED_KEYS.items()}

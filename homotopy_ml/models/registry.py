"""The registry of model classes by `kind`, and the serialisation and hash of a model definition."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from homotopy_ml.models.base import NON_IDENTITY_KEYS, Model
from homotopy_ml.models.discrete import DiscreteModel, MasterModel
from homotopy_ml.models.distance import DistanceModel
from homotopy_ml.models.gaussian import GaussianModel
from homotopy_ml.models.horn import HornModel
from homotopy_ml.models.objective import ObjectiveModel
from homotopy_ml.models.toric import ToricModel

MODEL_CLASSES: dict[str, type[Model]] = {
    model_class.kind: model_class
    for model_class in (DiscreteModel, MasterModel, ToricModel, GaussianModel, DistanceModel, ObjectiveModel, HornModel)
}


def serialise_definition(definition: dict[str, Any]) -> str:
    """Return `definition` as JSON. Labels that JSON cannot represent, such as dates, become strings."""
    return json.dumps(definition, default=str)


def hash_definition(definition: Mapping[str, Any]) -> str:
    """Return the SHA-256 hash of the keys of `definition` that determine the critical points."""
    identity = {key: value for key, value in definition.items() if key not in NON_IDENTITY_KEYS}
    return hashlib.sha256(serialise_definition(identity).encode()).hexdigest()

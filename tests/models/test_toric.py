import pytest

import homotopy_ml as hml


@pytest.mark.parametrize(
    ("arguments", "degree", "volume"),
    [
        ({"facets": [[1, 2], [2, 3], [3, 4], [1, 4]], "levels": [2] * 4}, 13, 64),
        ({"facets": [[1, 2], [2, 3], [1, 3]], "levels": [2] * 3}, 3, 4),
        ({"matrix": [[0, 2, 4, 6], [6, 4, 2, 0], [1, 1, 1, 1]]}, 3, 3),
        ({"matrix": [[0, 1, 2, 3]], "scaling": [1, 3, 3, 1]}, 1, 3),
        ({"matrix": [[0, 1, 2, 3]], "scaling": [1, 0, 1, 0]}, 1, 1),
        ({"matrix": [[1, 1]]}, 1, 1),
    ],
)
def test_degree_and_volume(arguments, degree, volume):
    result = hml.ml_degree(hml.ToricModel(**arguments), seed=1)
    assert (result.degree, result.volume, result.drop, result.fibre) == (degree, volume, volume - degree, 1)
    assert result.completeness == "proved" or degree < volume

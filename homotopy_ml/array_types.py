"""Array annotations that name what an array holds. NumPy's types do not check shapes, so docstrings state them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.floating[Any]]
ComplexArray: TypeAlias = NDArray[np.complexfloating[Any, Any]]
IntegerArray: TypeAlias = NDArray[np.integer[Any]]

# Indices into another array or sequence.
IndexArray: TypeAlias = NDArray[np.integer[Any]]

# One flag per element of another array.
Mask: TypeAlias = NDArray[np.bool_]

# Complex numbers in any precision: each is the exact sum of the complex doubles along the last axis.
ExpansionArray: TypeAlias = NDArray[np.complexfloating[Any, Any]]

# Real or complex values, where a function accepts both.
NumericArray: TypeAlias = NDArray[Any]

# Python objects: fractions, expressions, or the numbers of mpmath and Arb.
ObjectArray: TypeAlias = NDArray[Any]

"""Read data from files, text and Python objects into the shape that a model requires.

`sources` converts the input to columns, `layout_inference` converts the columns to a long table, and `alignment` maps
the entries of that table to the model's cells. `ambiguity` rejects data that have a second reading, and `options` holds
the explicit choices that select one.
"""

from homotopy_ml.data.counts import Counts, read_counts, read_numbers
from homotopy_ml.data.options import DataOptions
from homotopy_ml.data.samples import Sample, read_sample

__all__ = ["Counts", "DataOptions", "Sample", "read_counts", "read_numbers", "read_sample"]

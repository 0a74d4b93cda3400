"""The array and table types that every layer shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]

# Columns of one length: float (NaN is an empty cell), int, bool or str.
Table = Arrays

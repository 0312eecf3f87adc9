"""Arrays in, arrays out. Nothing here knows of HIV, files or pandas."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Flags = NDArray[np.bool_]

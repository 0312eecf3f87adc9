"""Arrays in, arrays out. Nothing here knows of HIV, files or pandas."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Flags = NDArray[np.bool_]

# Freeing one large block teaches glibc to keep freed memory. Otherwise each temporary array of
# a likelihood is mapped afresh, which can take a third of a fit's time.
np.empty(3_000_000)

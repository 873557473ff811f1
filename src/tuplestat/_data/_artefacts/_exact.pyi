import numpy as np
from numpy.typing import NDArray

def equilibrium_pvalues(counts: NDArray[np.int64]) -> NDArray[np.float64]: ...

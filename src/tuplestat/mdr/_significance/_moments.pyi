import numpy as np
from numpy.typing import NDArray

def sum_powers(
    cells: NDArray[np.int32], y: NDArray[np.float64], n_cells: int
) -> NDArray[np.float64]: ...

import numpy as np
from numpy.typing import NDArray

def count_picks(bits: NDArray[np.uint32], count: int, size: int) -> NDArray[np.float64]: ...

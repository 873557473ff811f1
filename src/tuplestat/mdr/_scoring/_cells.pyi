import numpy as np
from numpy.typing import NDArray

def reorder_subjects(
    planes: NDArray[np.uint64],
    subjects: NDArray[np.int64],
    reordered: NDArray[np.uint64],
) -> None: ...

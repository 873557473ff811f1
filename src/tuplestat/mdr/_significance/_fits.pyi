from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

def orthonormalise(
    grams: NDArray[np.float64], floors: NDArray[np.float64]
) -> NDArray[np.float64]: ...
def fit_logistic(
    sample: Any, cells: NDArray[np.int32], designs: Sequence[NDArray[np.int32]], by_subject: bool
) -> tuple[
    NDArray[np.float64],
    NDArray[np.int64],
    NDArray[np.float64],
    NDArray[np.int64],
    NDArray[np.float64],
]: ...

import numpy as np
from numpy.typing import NDArray

MAX_DEGREE: int

def _combinations(first: int, count: int, size: int) -> NDArray[np.intp]: ...
def _compiled_tile(
    capsule: object,
    data: NDArray[np.float64],
    heads: NDArray[np.intp],
    last: NDArray[np.intp],
    slots: NDArray[np.intp],
) -> NDArray[np.float64]: ...
def _reduce_tile(
    tile: NDArray[np.float64],
    heads: NDArray[np.intp],
    first: int,
    labels: NDArray[np.intp],
    starts: NDArray[np.intp],
    out: NDArray[np.float64],
) -> None: ...
def _scatter(
    reduced: NDArray[np.float64],
    heads: NDArray[np.intp],
    labels: NDArray[np.intp],
    offsets: NDArray[np.intp],
    sums: NDArray[np.float64],
) -> None: ...

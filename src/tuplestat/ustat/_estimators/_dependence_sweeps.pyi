import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Indices = NDArray[np.intp]

DIGIT_BITS: int

def digit_pairs(
    x: _Floats, y: _Floats, ranks: _Indices, labels: _Indices, count: int, shift: int
) -> _Floats: ...
def leaf_pairs(
    x: _Floats, y: _Floats, ranks: _Indices, labels: _Indices, count: int, shift: int
) -> _Floats: ...
def weighted_minima(x: _Floats, weights: _Floats, labels: _Indices, count: int) -> _Floats: ...
def dominated_counts(x_ranks: _Indices, y_ranks: _Indices) -> NDArray[np.int64]: ...

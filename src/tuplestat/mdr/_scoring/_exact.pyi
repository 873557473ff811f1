import numpy as np
from numpy.typing import NDArray

from tuplestat.mdr._scoring._criteria import Scoring
from tuplestat.mdr._scoring._set_scorer import SetScorer
from tuplestat.mdr._scoring._sorted_planes import Layout

class ErrorScorer(SetScorer):
    def __init__(self, layout: Layout, scoring: Scoring, max_cells: int) -> None: ...
    def score_sets(
        self,
        members: NDArray[np.int32],
        first_member: NDArray[np.int64],
        first_cell: NDArray[np.int64],
        values: NDArray[np.float64],
        tables: NDArray[np.int32],
        high: NDArray[np.uint8],
    ) -> None: ...
    def score_training(
        self,
        members: NDArray[np.int32],
        first_member: NDArray[np.int64],
        scores: NDArray[np.float64],
    ) -> None: ...

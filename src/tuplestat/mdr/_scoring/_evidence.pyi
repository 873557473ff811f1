import numpy as np
from numpy.typing import NDArray

from tuplestat.mdr._scoring._criteria import Scoring
from tuplestat.mdr._scoring._set_scorer import SetScorer
from tuplestat.mdr._scoring._sorted_planes import Layout

def surprises(statistics: NDArray[np.float64], df: int) -> NDArray[np.float64]: ...

class EvidenceScorer(SetScorer):
    def __init__(self, layout: Layout, scoring: Scoring, max_cells: int) -> None: ...
    def score_singles(
        self, first: int, count: int, n_levels: int
    ) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]: ...

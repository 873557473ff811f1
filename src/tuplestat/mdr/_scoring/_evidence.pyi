import numpy as np
from numpy.typing import NDArray

from tuplestat.mdr._scoring._criteria import Scoring
from tuplestat.mdr._scoring._set_scorer import SetScorer
from tuplestat.mdr._scoring._sorted_planes import Layout

class EvidenceScorer(SetScorer):
    def __init__(self, layout: Layout, scoring: Scoring, max_cells: int) -> None: ...
    def score_sets(self, sets: NDArray[np.int32]) -> NDArray[np.float64]: ...

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tuplestat.mdr._engine._plan import Plan, Task
from tuplestat.mdr._scoring._criteria import Scoring
from tuplestat.mdr._scoring._sorted_planes import Layout

class Scanner:
    def __init__(self, layout: Layout, scoring: Scoring, plan: Plan) -> None: ...
    def use_planes(self, planes: NDArray[np.uint64]) -> None: ...
    def scan(self, task: Task, floors: Sequence[int]) -> tuple[int, list[NDArray[np.int64]]]: ...

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tuplestat.mdr._engine._plan import Plan, Task
from tuplestat.mdr._engine._tiles import Screen
from tuplestat.mdr._scoring._set_scorer import SetScorer
from tuplestat.mdr._scoring._sorted_planes import Layout

class Scanner:
    def __init__(self, plan: Plan, scorer: SetScorer, screen: Screen | None) -> None: ...
    def use(self, layout: Layout) -> None: ...
    def scan(self, task: Task, floors: Sequence[int]) -> tuple[int, list[NDArray[np.int64]]]: ...

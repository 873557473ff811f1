from tuplestat.mdr._engine._plan import Plan
from tuplestat.mdr._engine._tiles import Screen
from tuplestat.mdr._scoring._criteria import Scoring
from tuplestat.mdr._scoring._sorted_planes import Layout

class ErrorScreen(Screen):
    def __init__(self, layout: Layout, scoring: Scoring, plan: Plan) -> None: ...

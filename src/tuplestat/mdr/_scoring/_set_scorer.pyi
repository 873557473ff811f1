from tuplestat.mdr._scoring._sorted_planes import Layout

class SetScorer:
    def use(self, layout: Layout) -> None: ...

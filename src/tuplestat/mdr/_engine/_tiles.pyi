from tuplestat.mdr._scoring._sorted_planes import Layout

class Screen:
    def use(self, layout: Layout) -> None: ...

from tuplestat.ustat._data._types import Floats, Indices

MAX_DEGREE: int

def _combinations(first: int, count: int, size: int) -> Indices: ...
def _compiled_tile(
    capsule: object, data: Floats, heads: Indices, last: Indices, slots: Indices
) -> Floats: ...
def _reduce_tile(
    tile: Floats, heads: Indices, first: int, labels: Indices, starts: Indices, out: Floats
) -> None: ...
def _scatter(
    reduced: Floats, heads: Indices, labels: Indices, offsets: Indices, sums: Floats
) -> None: ...

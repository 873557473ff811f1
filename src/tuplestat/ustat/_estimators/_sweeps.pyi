from collections.abc import Callable, Sequence

from tuplestat.ustat._data._ranking import Ranking
from tuplestat.ustat._data._types import Floats, Indices

LANES: int

class BlockedWindow:
    def __init__(
        self,
        source_block: Indices,
        query_block: Indices,
        low: Indices,
        high: Indices,
        value: Floats | float,
        factor: Floats | float,
    ) -> None: ...
    def sweep(self, weights: Floats, out: Floats) -> None: ...
    def add_matrix(self, out: Floats) -> None: ...
    def own_block_sums(self, count: int) -> Floats: ...

class SignProducts:
    def __init__(
        self,
        rankings: Sequence[Ranking],
        own_signs: Sequence[Floats],
        labels: Indices,
        lengths: Floats,
    ) -> None: ...
    def products(self, weights: Floats, out: Floats) -> None: ...
    def gradient(self, weights: Floats, out: Floats) -> None: ...

def inversion_sweep(
    rank: Indices,
    block: Indices,
    block_by_rank: Indices,
    factor: float,
    weights: Floats,
    out: Floats,
) -> None: ...
def inversion_matrix(rank: Indices, block: Indices, count: int) -> Floats: ...
def tuple_sweep(packed: Floats, degree: int, weights: Floats, out: Floats) -> None: ...
def in_lanes(sweep: Callable[[Floats, Floats], None], weights: Floats) -> Floats: ...

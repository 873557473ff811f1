"""Why columns were left out."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._data._catalogue._names import take_names

Part = tuple[Sequence[Any], str]
# So many names are looked up by a scan. Whoever wants more gets an index.
_MOST_SCANS = 100


class LeftOut(Mapping[Any, str]):
    """Acts as a dict from names to reasons, and holds the names by reason."""

    def __init__(self, *parts: Part) -> None:
        self.parts = tuple(part for part in parts if len(part[0]))
        self._index: dict[Any, str] | None = None
        self._n_scans = 0

    def plus(self, names: Sequence[Any], reason: str) -> "LeftOut":
        return LeftOut(*self.parts, (names, reason))

    def plus_marked(
        self, names: Sequence[Any], marked: NDArray[np.bool_], reason: str
    ) -> "LeftOut":
        return self.plus(take_names(names, marked), reason) if marked.any() else self

    def counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for names, reason in self.parts:
            counts[reason] += len(names)
        return counts

    def first(self, limit: int) -> list[tuple[Any, str]]:
        """Names and reasons, with at most ``limit`` names for each reason."""
        return [
            (name, reason)
            for reason in self.counts()
            for name in islice(chain(*(x for x, why in self.parts if why == reason)), limit)
        ]

    def __getitem__(self, name: Any) -> str:
        self._n_scans += 1
        if self._n_scans > _MOST_SCANS:
            if self._index is None:
                self._index = {x: why for names, why in reversed(self.parts) for x in names}
            return self._index[name]
        for names, reason in self.parts:
            if name in names:
                return reason
        raise KeyError(name)

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(names for names, _ in self.parts)

    def __len__(self) -> int:
        return sum(len(names) for names, _ in self.parts)

    def __repr__(self) -> str:
        shown = dict(self.first(1000))
        return repr(shown) if len(shown) == len(self) else f"{repr(shown)[:-1]}, ...}}"

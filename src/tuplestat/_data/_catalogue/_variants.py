"""The places and alleles of variants."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

NO_POSITION = -1
# An array that is asked for more often than this, as in a loop, is kept.
_MOST_REQUESTS = 20
_KEYS = ("chromosome", "position", "allele_1", "allele_2")


@dataclass(frozen=True, eq=False)
class Texts:
    """A column of few distinct texts: ``values[codes]``."""

    values: NDArray[np.object_]
    codes: NDArray[np.unsignedinteger]

    @classmethod
    def of(cls, texts: Iterable[str | None]) -> "Texts":
        builder = TextsBuilder()
        builder.extend(texts)
        return builder.finish()

    @classmethod
    def join(cls, parts: Sequence["Texts"]) -> "Texts":
        merged = cls.of(text for part in parts for text in part.values)
        tables = np.split(merged.codes, np.cumsum([len(part.values) for part in parts[:-1]]))
        codes = [table[part.codes] for table, part in zip(tables, parts, strict=True)]
        return cls(merged.values, np.concatenate(codes))

    def __getitem__(self, at: Any) -> Any:
        return self.values[self.codes[at]]

    def take(self, chosen: Any) -> "Texts":
        return Texts(self.values, self.codes[chosen])

    def occurring(self) -> list[Any]:
        return list(self.values[np.flatnonzero(np.bincount(self.codes))])

    def map(self, function: Callable[[Any], Any], dtype: Any) -> NDArray[Any]:
        """``function`` of each text, called once for each distinct one."""
        return np.array([function(text) for text in self.values], dtype)[self.codes]


class TextsBuilder:
    def __init__(self) -> None:
        self._numbers: defaultdict[Any, int] = defaultdict(count().__next__)
        self._codes = array("I")

    def extend(self, texts: Iterable[str | None]) -> None:
        self._codes.extend(map(self._numbers.__getitem__, texts))

    def finish(self) -> Texts:
        codes = np.frombuffer(self._codes, np.uintc).astype(np.min_scalar_type(len(self._numbers)))
        return Texts(np.array(list(self._numbers), object), codes)


@dataclass(frozen=True, eq=False, repr=False)
class Variants(Mapping[str, NDArray[Any]]):
    """Acts as a dict of arrays. An array of texts is made when it is asked for."""

    chromosome: Texts
    position: NDArray[np.int64]
    allele_1: Texts
    allele_2: Texts
    _requests: Counter[str] = field(default_factory=Counter, init=False)
    _kept: dict[str, NDArray[Any]] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, chromosome: Any, position: Any, allele_1: Any, allele_2: Any) -> "Variants":
        positions = np.asarray(position, np.int64)
        return cls(Texts.of(chromosome), positions, Texts.of(allele_1), Texts.of(allele_2))

    @classmethod
    def unplaced(cls, count: int) -> "Variants":
        """For factors that are not variants."""
        return cls.of([None] * count, [NO_POSITION] * count, [None] * count, [None] * count)

    @classmethod
    def join(cls, parts: Sequence["Variants"]) -> "Variants":
        return cls(
            Texts.join([part.chromosome for part in parts]),
            np.concatenate([part.position for part in parts]),
            Texts.join([part.allele_1 for part in parts]),
            Texts.join([part.allele_2 for part in parts]),
        )

    def take(self, chosen: Any) -> "Variants":
        return Variants(
            self.chromosome.take(chosen),
            self.position[chosen],
            self.allele_1.take(chosen),
            self.allele_2.take(chosen),
        )

    def __getitem__(self, key: str) -> NDArray[Any]:
        if key not in _KEYS:
            raise KeyError(key)
        if key == "position":
            return self.position
        if key in self._kept:
            return self._kept[key]
        texts = getattr(self, key)[:]
        self._requests[key] += 1
        if self._requests[key] > _MOST_REQUESTS:
            self._kept[key] = texts
        return texts

    def __iter__(self) -> Iterator[str]:
        return iter(_KEYS)

    def __len__(self) -> int:
        return len(_KEYS)

    def __repr__(self) -> str:
        return repr(dict(self))

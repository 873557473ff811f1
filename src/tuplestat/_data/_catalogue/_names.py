"""Many names in one block of text."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, islice
from operator import eq, index
from typing import Any

import numpy as np
from numpy.typing import NDArray

_STEP = 1 << 15


def encode_names(names: Sequence[str]) -> bytes:
    """Each name with a zero byte after it."""
    text = "\0".join([*names, ""])
    if text.count("\0") != len(names):
        raise ValueError("A variant's name holds a zero byte.")
    return text.encode(errors="surrogatepass")


class Names(Sequence[str]):
    """Acts as a tuple of strings, in a fifth of the memory. A slice is a real tuple."""

    def __init__(self, encoded: Iterable[bytes | bytearray] = ()) -> None:
        """From the parts that `encode_names` gives."""
        self._text = b"".join(chain([b"\0"], encoded))
        marks = np.flatnonzero(np.frombuffer(self._text, np.uint8) == 0)
        self._marks = marks.astype(np.uint32) if len(self._text) < 2**32 else marks

    @classmethod
    def of(cls, names: Iterable[str]) -> "Names":
        if isinstance(names, Names):
            return names
        rest = iter(names)
        return cls(map(encode_names, iter(lambda: list(islice(rest, _STEP)), [])))

    @classmethod
    def join(cls, parts: Iterable["Names"]) -> "Names":
        return cls(part._text[1:] for part in parts)

    def __len__(self) -> int:
        return len(self._marks) - 1

    def _run(self, start: int, stop: int) -> list[str]:
        text = self._text[int(self._marks[start]) + 1 : int(self._marks[stop]) + 1]
        return text.decode(errors="surrogatepass").split("\0")[:-1]

    def __getitem__(self, at: Any) -> Any:
        if not isinstance(at, slice):
            at = range(len(self))[index(at)]
            return self._run(at, at + 1)[0]
        span = range(len(self))[at]
        if span.step == 1:
            return tuple(self._run(span.start, span.start + len(span)))
        return tuple(map(self.__getitem__, span))

    def __iter__(self) -> Iterator[str]:
        starts = range(0, len(self), _STEP)
        return chain.from_iterable(self._run(x, min(x + _STEP, len(self))) for x in starts)

    def _find(self, name: object, start: int = 0) -> int:
        if not isinstance(name, str) or "\0" in name:
            return -1
        at = self._text.find(b"\0" + encode_names([name]), self._marks[start])
        return at if at < 0 else int(np.searchsorted(self._marks, self._marks.dtype.type(at)))

    def __contains__(self, name: object) -> bool:
        return self._find(name) >= 0

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        span = range(len(self))[start:stop]
        if (at := self._find(value, span.start)) not in span:
            raise ValueError(f"{value!r} is not among the names")
        return at

    def take(self, chosen: NDArray[np.bool_]) -> "Names":
        text = np.frombuffer(self._text, np.uint8)[1:]

        def part(start: int) -> bytes:
            marks = self._marks[start : start + _STEP + 1]
            wanted = np.repeat(chosen[start : start + _STEP], np.diff(marks))
            return text[marks[0] : marks[-1]][wanted].tobytes()

        return Names(map(part, range(0, len(self), _STEP)))

    def hashes(self) -> NDArray[np.int64]:
        """These take a tenth of the memory of a set. They differ from process to process."""
        return np.fromiter(map(hash, self), np.int64, len(self))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Names):
            return self._text == other._text
        if not isinstance(other, tuple):
            return NotImplemented
        return len(self) == len(other) and all(map(eq, self, other))

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __add__(self, other: Sequence[Any]) -> Sequence[Any]:
        if not isinstance(other, tuple | Names):
            return NotImplemented
        if all(isinstance(name, str) and "\0" not in name for name in other):
            return Names.join([self, Names.of(other)])
        return (*self, *other)

    def __radd__(self, other: tuple[Any, ...]) -> tuple[Any, ...]:
        return other + tuple(self)

    def __repr__(self) -> str:
        if len(self) <= 1000:
            return repr(tuple(self))
        return f"{repr(self[:3])[:-1]}, ..., {repr(self[-3:])[1:]}"


def take_names(names: Sequence[Any], chosen: NDArray[np.bool_]) -> Sequence[Any]:
    return names.take(chosen) if isinstance(names, Names) else tuple(compress(names, chosen.data))


def join_names(first: Sequence[Any], second: Sequence[Any]) -> Sequence[Any]:
    return first + tuple(second) if isinstance(first, Names) else (*first, *second)

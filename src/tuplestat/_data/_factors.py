"""Factors in packed form, about two bits a call.

A factor with L levels stores code 0 for a missing call and codes 1 to L for its levels, in
``max(1, L.bit_length())`` planes, least significant bit first. Subject i is bit ``i % 64`` of word
``i // 64`` of each plane, and the bits past the last subject are 0.
"""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tuplestat._data import _packing

MAX_LEVELS = 32
MAX_SUBJECTS = 10_000_000

Levels = tuple[Any, ...]
# New levels, and the new stored code of each old one (so its first entry, for missing, is 0).
Recoding = tuple[Levels, Sequence[int]]

_N_PLANES = np.array([max(1, count.bit_length()) for count in range(MAX_LEVELS + 1)], np.uint8)


def check_subject_count(count: int) -> None:
    if count > MAX_SUBJECTS:
        raise ValueError(f"A study can have at most {MAX_SUBJECTS:,} subjects, not {count:,}.")
    if count == 0:
        raise ValueError("There are no subjects.")


def _layout(
    label_sets: Sequence[Levels], label_index: NDArray[np.int32]
) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    n_levels = np.array([len(levels) for levels in label_sets], np.int32)[label_index]
    first_plane = np.zeros(len(n_levels) + 1, np.int64)
    first_plane[1:] = _N_PLANES[n_levels]
    np.cumsum(first_plane, out=first_plane)
    return first_plane, n_levels


def _indices(chosen: ArrayLike, size: int) -> NDArray[np.int64]:
    """Positions or a mask, as positions that the kernels can trust."""
    positions = np.asarray(chosen)
    if positions.dtype == bool and positions.shape == (size,):
        return np.flatnonzero(positions).astype(np.int64, copy=False)
    if positions.size and (
        positions.dtype.kind not in "iu" or positions.min() < 0 or positions.max() >= size
    ):
        raise IndexError(f"Expected positions from 0 to {size - 1}, or a mask of length {size}.")
    return np.ascontiguousarray(positions, np.int64)


@dataclass(frozen=True, eq=False, repr=False)
class Factors:
    """Bit planes, and the labels of their levels. Factors with the same labels share them."""

    planes: NDArray[np.uint64]
    first_plane: NDArray[np.int64]
    n_levels: NDArray[np.int32]
    n_subjects: int
    label_sets: tuple[Levels, ...]
    label_index: NDArray[np.int32]

    @classmethod
    def from_planes(
        cls,
        planes: NDArray[np.uint64],
        n_subjects: int,
        label_sets: Sequence[Levels],
        label_index: ArrayLike,
    ) -> "Factors":
        index = np.asarray(label_index, np.int32)
        first_plane, n_levels = _layout(label_sets, index)
        if planes.shape != (first_plane[-1], (n_subjects + 63) // 64):
            raise ValueError("The planes do not fit the numbers of levels and subjects.")
        return cls(planes, first_plane, n_levels, n_subjects, tuple(label_sets), index)

    @classmethod
    def blank(
        cls, n_subjects: int, label_sets: Sequence[Levels], label_index: ArrayLike
    ) -> "Factors":
        """With every call missing."""
        n_planes = _layout(label_sets, np.asarray(label_index, np.int32))[0][-1]
        planes = np.zeros((n_planes, (n_subjects + 63) // 64), np.uint64)
        return cls.from_planes(planes, n_subjects, label_sets, label_index)

    @classmethod
    def join(cls, parts: Sequence["Factors"]) -> "Factors":
        """The factors of all ``parts``, which have the same subjects."""
        if len(parts) == 1:
            return parts[0]
        offsets = np.cumsum([0] + [len(part.label_sets) for part in parts[:-1]])
        return cls.from_planes(
            np.concatenate([part.planes for part in parts]),
            parts[0].n_subjects,
            [levels for part in parts for levels in part.label_sets],
            np.concatenate([p.label_index + at for p, at in zip(parts, offsets, strict=True)]),
        )

    def __len__(self) -> int:
        return len(self.n_levels)

    def __repr__(self) -> str:
        return f"<Factors: {len(self):,} factors of {self.n_subjects:,} subjects>"

    def levels(self, column: int) -> Levels:
        """The labels of stored codes 1, 2 and so on."""
        return self.label_sets[self.label_index[column]]

    def level_counts(self, subjects: NDArray[np.bool_] | None = None) -> NDArray[np.int32]:
        """For each factor, the subjects (all, or those of a mask) with each stored code."""
        chosen = np.zeros(64 * self.planes.shape[1], bool)
        chosen[: self.n_subjects] = True if subjects is None else subjects
        mask = np.packbits(chosen, bitorder="little").view(np.uint64)
        counts = np.zeros((len(self), self.n_levels.max(initial=0) + 1), np.int32)
        total = int(np.count_nonzero(chosen))
        _packing.count_levels(self.planes, self.first_plane, self.n_levels, mask, total, counts)
        return counts

    def codes(self, columns: ArrayLike) -> NDArray[np.uint8]:
        """The stored codes of ``columns``, a row each."""
        positions = _indices(columns, len(self))
        return _packing.unpack(self.planes, self.first_plane, positions, self.n_subjects)

    def only(self, chosen: NDArray[np.bool_], *, overwrite: bool) -> "Factors":
        """As `take`, but factors that stand together share this object's memory."""
        start = int(chosen.argmax())
        stop = start + int(np.count_nonzero(chosen))
        if not chosen[start:stop].all():
            return self.take(chosen, overwrite=overwrite)
        planes = self.planes[self.first_plane[start] : self.first_plane[stop]]
        return self.from_planes(
            planes, self.n_subjects, self.label_sets, self.label_index[start:stop]
        )

    def take(
        self,
        columns: ArrayLike | None = None,
        subjects: ArrayLike | None = None,
        *,
        recodings: Sequence[Recoding] = (),
        recoding_of: NDArray[np.int32] | None = None,
        overwrite: bool = False,
    ) -> "Factors":
        """Some factors and subjects, by position or mask.

        The k-th factor taken gets ``recodings[recoding_of[k]]``, unless that number is -1.
        ``overwrite`` lets the result reuse this object's memory, which ruins this object: the
        columns and subjects must then be in order, and no factor may gain levels.
        """
        chosen = np.arange(len(self)) if columns is None else _indices(columns, len(self))
        rows = None if subjects is None else _indices(subjects, self.n_subjects)
        n_subjects = self.n_subjects if rows is None else len(rows)
        if recoding_of is None:
            recoding_of = np.full(len(chosen), -1, np.int32)
        tables = np.zeros((len(recodings), MAX_LEVELS + 1), np.uint8)
        for table, (_, codes) in zip(tables, recodings, strict=True):
            table[: len(codes)] = codes
        label_sets = self.label_sets + tuple(levels for levels, _ in recodings)
        index = self.label_index[chosen]
        np.add(recoding_of, len(self.label_sets), out=index, where=recoding_of >= 0)
        first_plane, n_levels = _layout(label_sets, index)
        shape = (int(first_plane[-1]), (n_subjects + 63) // 64)
        size = shape[0] * shape[1]
        if overwrite and 2 * size > self.planes.size:  # a small result must not pin a large buffer
            planes = self.planes.reshape(-1)[:size].reshape(shape)
        else:
            planes = np.empty(shape, np.uint64)
        if size:
            _packing.rearrange(
                self.planes,
                self.first_plane,
                chosen,
                rows,
                tables,
                recoding_of,
                first_plane,
                planes,
            )
        return Factors(planes, first_plane, n_levels, n_subjects, label_sets, index)


class FactorStack:
    """Gathers factors in memory that grows in place. Joining many parts would take twice that."""

    def __init__(self, n_subjects: int) -> None:
        self._n_subjects = n_subjects
        self._planes, self._label_index = bytearray(), array("i")
        self._numbers: dict[Levels, int] = {}

    def __len__(self) -> int:
        return len(self._label_index)

    def _number(self, levels: Levels) -> int:
        return self._numbers.setdefault(levels, len(self._numbers))

    def append(self, levels: Levels, planes: NDArray[np.uint64]) -> None:
        self._planes += planes.data
        self._label_index.append(self._number(levels))

    def extend(self, factors: Factors) -> None:
        if len(factors):
            self._planes += factors.planes.data
            numbers = np.array([*map(self._number, factors.label_sets)], np.intc)
            self._label_index.frombytes(numbers[factors.label_index].tobytes())

    def finish(self) -> Factors:
        planes = np.frombuffer(self._planes, np.uint64).reshape(-1, (self._n_subjects + 63) // 64)
        return Factors.from_planes(planes, self._n_subjects, list(self._numbers), self._label_index)

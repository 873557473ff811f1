"""What the compiled code works on: the factors, with their subjects sorted."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._threads import map_tasks
from tuplestat._data._factors import Factors
from tuplestat.mdr._scoring._cells import reorder_subjects
from tuplestat.mdr._scoring._residuals import Residuals

_PLANES_AT_ONCE = 512  # in reorder_subjects
_FEW_SUBJECTS = 1024
_WORDS_A_TASK = 1 << 17
_SCRATCH_BYTES = 1 << 25  # for all threads; each holds its planes twice


@dataclass(frozen=True, eq=False)
class Layout:
    """Factors with their subjects sorted into segments: by stratum, then class, then fold."""

    planes: NDArray[np.uint64]
    first_plane: NDArray[np.int64]
    n_levels: NDArray[np.int32]
    n_seen: NDArray[np.int32]  # levels that some subject has
    seen_codes: NDArray[np.uint8]  # their codes, the commonest first
    n_uncommon: NDArray[np.int32]  # subjects that do not have the commonest level
    has_missing: NDArray[np.bool_]
    bounds: NDArray[np.int32]  # where each segment starts, and the last one ends
    n_strata: int
    n_folds: int
    residuals: Residuals | None = None  # if each subject has a weight of its own

    @property
    def n_subjects(self) -> int:
        return int(self.bounds[-1])

    @property
    def n_words(self) -> int:
        """Of a mask."""
        return _words_of_mask(self.n_subjects)

    @property
    def stratum_starts(self) -> NDArray[np.int32]:
        return np.ascontiguousarray(self.bounds[:: 2 * self.n_folds])

    @property
    def stratum_of(self) -> NDArray[np.int32]:
        """By place."""
        return np.repeat(np.arange(self.n_strata, dtype=np.int32), np.diff(self.stratum_starts))

    @property
    def risks(self) -> NDArray[np.float64]:
        """Each stratum's share of cases."""
        sizes = np.diff(self.bounds[:: self.n_folds])
        return sizes[1::2] / (sizes[::2] + sizes[1::2])

    def with_residuals(self, values: NDArray[np.float64]) -> Layout:
        """``values`` are in the layout's order."""
        return replace(self, residuals=Residuals.of(values, self.stratum_starts, self.n_words))

    def drop_partners_of_missing(self) -> None:
        """For strata of two. One who is left alone has no one to compare, and counts as missing."""
        firsts = np.uint64(0x5555555555555555)
        for n_planes in np.unique(np.diff(self.first_plane)[self.has_missing]):
            chosen = self.first_plane[:-1][
                self.has_missing & (np.diff(self.first_plane) == n_planes)
            ]
            for start in range(0, len(chosen), _PLANES_AT_ONCE):
                rows = chosen[start : start + _PLANES_AT_ONCE, None] + np.arange(n_planes)
                called = np.bitwise_or.reduce(self.planes[rows], axis=1, keepdims=True)
                self.planes[rows] &= (called & (called >> np.uint64(1)) & firsts) * np.uint64(3)


def sorted_subjects(segments: NDArray[np.int32]) -> NDArray[np.int64]:
    """The subject at each place in the layout."""
    # NumPy sorts narrow integers by radix.
    return np.argsort(segments.astype(np.min_scalar_type(segments.max())), kind="stable")


def make_layout(
    factors: Factors, segments: NDArray[np.int32], n_strata: int, n_folds: int, workers: int
) -> Layout:
    def by_factor() -> dict[str, Any]:
        counts = factors.level_counts()
        return {
            "n_seen": np.count_nonzero(counts[:, 1:], axis=1).astype(np.int32),
            "seen_codes": np.argsort(-counts[:, 1:], 1, "stable").astype(np.uint8, "C") + 1,
            "n_uncommon": factors.n_subjects - counts[:, 1:].max(axis=1),
            "has_missing": counts[:, 0] > 0,
        }

    sizes = np.bincount(segments, minlength=2 * n_strata * n_folds)
    return Layout(
        **by_factor(),
        first_plane=factors.first_plane,
        n_levels=factors.n_levels,
        bounds=np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32),
        n_strata=n_strata,
        n_folds=n_folds,
        # Last, so that the temporary arrays above are gone by the time of this large one.
        planes=reordered(factors.planes, sorted_subjects(segments), workers),
    )


def _words_of_mask(n_subjects: int) -> int:
    """Whole cache lines, with room for a bit past the last subject."""
    return 8 * (n_subjects // 512 + 1)


def reordered(
    planes: NDArray[np.uint64], subjects: NDArray[np.int64], workers: int = 1
) -> NDArray[np.uint64]:
    # Short planes lie close together. Each is read as far as a mask reaches, so spare ones follow.
    n_words, n_spare = _words_of_mask(len(subjects)), 0
    if len(subjects) < _FEW_SUBJECTS:
        n_words, n_spare = -(-len(subjects) // 64), 8
    result = np.zeros((len(planes) + n_spare, n_words), np.uint64)
    step = _PLANES_AT_ONCE * max(1, _WORDS_A_TASK // (_PLANES_AT_ONCE * n_words))

    def reorder_from(first: int) -> None:
        reorder_subjects(planes[first : first + step], subjects, result[first : first + step])

    workers = min(workers, max(1, _SCRATCH_BYTES // (2 * _PLANES_AT_ONCE * 8 * n_words)))
    list(map_tasks(reorder_from, range(0, len(planes), step), workers))
    return result

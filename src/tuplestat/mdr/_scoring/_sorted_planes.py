"""What the compiled code works on: the factors, with their subjects sorted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._threads import map_tasks
from tuplestat._data._factors import Factors
from tuplestat.mdr._scoring._cells import reorder_subjects

_PLANES_AT_ONCE = 512  # in reorder_subjects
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
    n_uncommon: NDArray[np.int64]  # subjects that do not have the commonest level
    has_missing: NDArray[np.bool_]
    bounds: NDArray[np.int32]  # where each segment starts, and the last one ends
    n_strata: int
    n_folds: int

    @property
    def n_subjects(self) -> int:
        return int(self.bounds[-1])


def make_layout(
    factors: Factors, segments: NDArray[np.int32], n_strata: int, n_folds: int, workers: int
) -> Layout:
    counts = factors.level_counts()
    sizes = np.bincount(segments, minlength=2 * n_strata * n_folds)
    # NumPy sorts narrow integers by radix.
    narrow = segments.astype(np.min_scalar_type(len(sizes)))
    return Layout(
        first_plane=factors.first_plane,
        n_levels=factors.n_levels,
        n_seen=np.count_nonzero(counts[:, 1:], axis=1).astype(np.int32),
        seen_codes=(1 + np.argsort(-counts[:, 1:], axis=1, kind="stable")).astype(np.uint8, "C"),
        n_uncommon=factors.n_subjects - counts[:, 1:].max(axis=1),
        has_missing=counts[:, 0] > 0,
        bounds=np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32),
        n_strata=n_strata,
        n_folds=n_folds,
        # Last, so that the temporary arrays above are gone by the time of this large one.
        planes=reordered(factors.planes, np.argsort(narrow, kind="stable"), workers),
    )


def reordered(
    planes: NDArray[np.uint64], subjects: NDArray[np.int64], workers: int = 1
) -> NDArray[np.uint64]:
    # Whole cache lines, with room for a bit past the last subject.
    n_words = 8 * (len(subjects) // 512 + 1)
    result = np.zeros((len(planes), n_words), np.uint64)
    step = _PLANES_AT_ONCE * max(1, _WORDS_A_TASK // (_PLANES_AT_ONCE * n_words))

    def reorder_from(first: int) -> None:
        reorder_subjects(planes[first : first + step], subjects, result[first : first + step])

    workers = min(workers, max(1, _SCRATCH_BYTES // (2 * _PLANES_AT_ONCE * 8 * n_words)))
    list(map_tasks(reorder_from, range(0, len(planes), step), workers))
    return result

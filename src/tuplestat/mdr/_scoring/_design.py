"""The study and the options that decide how any set is scored."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._checks import as_generator
from tuplestat._data._study import Study
from tuplestat.mdr._scoring._criteria import Scoring
from tuplestat.mdr._scoring._folds import assign_folds
from tuplestat.mdr._scoring._sorted_planes import Layout, make_layout, sorted_subjects

MAX_STRATA_TIMES_FOLDS = 100_000
_FEW_STRATA = 16


@dataclass(frozen=True, eq=False)
class Design:
    study: Study
    scoring: Scoring
    folds: NDArray[np.int32]
    n_folds: int
    split: str  # one of SPLITS, or "labels"
    residuals: NDArray[np.float64] | None = None  # of a quantitative response; mean square 1

    @property
    def n_strata(self) -> int:
        return 1 if self.study.strata is None else int(self.study.strata.max()) + 1

    @property
    def segments(self) -> NDArray[np.int32]:
        study = self.study
        classes = study.is_case if study.strata is None else 2 * study.strata + study.is_case
        return classes.astype(np.int32) * self.n_folds + self.folds

    def layout(self, columns: NDArray[np.int64] | None = None, workers: int = 1) -> Layout:
        """These factors, or all of them, ready for the compiled code."""
        factors = self.study.factors if columns is None else self.study.factors.take(columns)
        layout = make_layout(factors, self.segments, self.n_strata, self.n_folds, workers)
        if self.residuals is None:
            return layout
        return layout.with_residuals(self.residuals[sorted_subjects(self.segments)])

    def scan_layout(self, workers: int) -> Layout:
        """All factors. With many strata, a weight for each subject beats a count by class."""
        layout, scoring = self.layout(workers=workers), self.scoring
        by_class = scoring.criterion.allowances or scoring.penalty or scoring.by_fold
        if layout.residuals is None and self.n_strata > _FEW_STRATA and not by_class:
            layout = layout.with_residuals(
                self.study.is_case[sorted_subjects(self.segments)].astype(float)
            )
        if layout.residuals is not None and (np.diff(layout.stratum_starts) == 2).all():
            layout.drop_partners_of_missing()  # then no set needs its residuals centred again
        return layout

    def exchangeable(self, layout: Layout) -> NDArray[np.int32] | None:
        """For each place in the layout, which places a permutation may exchange it with.

        Subjects stay in their strata. They also stay in folds that were not drawn at random,
        since those may differ in their factors.
        """
        segments = np.repeat(
            np.arange(len(layout.bounds) - 1, dtype=np.int32), np.diff(layout.bounds)
        )
        strata = segments // (2 * self.n_folds)
        if self.split != "stratified":
            return strata * self.n_folds + segments % self.n_folds
        return strata if self.n_strata > 1 else None


def make_design(study: Study, scoring: Scoring, folds: Any, split: str, rng: Any) -> Design:
    assigned, n_folds = assign_folds(study, folds, split, as_generator(rng))
    design = Design(study, scoring, assigned, n_folds, "labels" if np.ndim(folds) else split)
    if design.n_strata * n_folds > MAX_STRATA_TIMES_FOLDS:
        raise ValueError(
            f"{design.n_strata:,} strata times {n_folds} folds is over the limit of "
            f"{MAX_STRATA_TIMES_FOLDS:,}. Merge strata, or use fewer folds."
        )
    return design


def automatic_epsilon(study: Study) -> float:
    n, share = study.n_subjects, study.n_cases / study.n_subjects
    return 0.25 * math.sqrt(share * (1 - share) * math.log(math.log(max(n, 3))) / n)

"""The study and the options that decide how any set is scored."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._checks import as_generator
from tuplestat._data._study import Study
from tuplestat.mdr._scoring._adjusted import Adjusted
from tuplestat.mdr._scoring._criteria import Criterion, Scoring
from tuplestat.mdr._scoring._folds import assign_folds
from tuplestat.mdr._scoring._sign_flips import SignFlips
from tuplestat.mdr._scoring._sorted_planes import Layout, make_layout, sorted_subjects
from tuplestat.mdr._scoring._trait_cells import Trait, standardised

MAX_STRATA_TIMES_FOLDS = 100_000
_FEW_STRATA = 56
_SMALL_STRATUM = 32  # subjects

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Design:
    study: Study  # as it is scored: under covariates, its strata are the bands
    adjusted: Adjusted
    scoring: Scoring
    folds: NDArray[np.int32]
    n_folds: int
    split: str  # one of SPLITS, or "labels"
    residuals: Floats | None = None  # of a quantitative response, in standard deviations

    @property
    def n_strata(self) -> int:
        return 1 if self.study.strata is None else int(self.study.strata.max()) + 1

    @cached_property
    def trait(self) -> Trait | None:
        return None if self.residuals is None else Trait.of(self.adjusted)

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
        """All factors. With small strata, a weight for each subject beats a count by class."""
        layout, scoring = self.layout(workers=workers), self.scoring
        by_class = scoring.criterion.allowances or scoring.penalty or scoring.by_fold
        if layout.residuals is None and not by_class and self._has_small_strata():
            is_case = self.study.is_case[sorted_subjects(self.segments)]
            layout = layout.with_residuals(is_case.astype(float))
        if layout.residuals is not None and (np.diff(layout.stratum_starts) == 2).all():
            layout.drop_partners_of_missing()  # then no set needs its residuals centred again
        return layout

    def _has_small_strata(self) -> bool:
        """Weights cost by the subject, and counts by the stratum. Missing calls loosen the bound
        on weights, until at about sqrt(n) of them a factor it strikes few sets."""
        n = self.study.n_subjects
        if self.n_strata <= _FEW_STRATA:
            return False
        n_missing = self.study.factors.level_counts()[:, 0].astype(float)
        looseness = min(np.square(n_missing).mean() / n, 1.5)
        return bool(n / self.n_strata <= _SMALL_STRATUM / (1 + 2 * looseness))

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

    def sign_flips(self, count: int) -> SignFlips | None:
        if self.residuals is None:
            return None
        return SignFlips(self.adjusted, sorted_subjects(self.segments), count)


def make_design(adjusted: Adjusted, scoring: Scoring, folds: Any, split: str, rng: Any) -> Design:
    study, residuals = adjusted.study, None
    if study.trait is not None:
        residuals = standardised(adjusted.model.residuals)
    elif adjusted.covariates is not None:
        study = replace(study, strata=adjusted.bands, strata_labels=None)
    assigned, n_folds = assign_folds(study, folds, split, as_generator(rng))
    split = "labels" if np.ndim(folds) else split
    design = Design(study, adjusted, scoring, assigned, n_folds, split, residuals)
    if design.n_strata * n_folds > MAX_STRATA_TIMES_FOLDS:
        raise ValueError(
            f"{design.n_strata:,} strata times {n_folds} folds is over the limit of "
            f"{MAX_STRATA_TIMES_FOLDS:,}. Merge strata, or use fewer folds."
        )
    return design


def ranking_design(adjusted: Adjusted, criterion: Criterion) -> Design:
    """For ranking by tests, which takes no folds. Its study holds only what the ranking reads."""
    study, residuals = replace(adjusted.study, strata=None, groups=None), None
    if study.trait is not None:
        model = adjusted.model
        residuals = model.unexplained(_normal_scores(model.residuals))
        residuals = standardised(residuals, len(residuals) - model.n_parameters)
    else:
        bands = adjusted.bands
        cases = np.bincount(bands, study.is_case)
        has_both = (cases > 0) & (cases < np.bincount(bands))
        if not has_both.any():
            raise ValueError("The covariates separate the cases from the controls. Use fewer.")
        if not (kept := has_both[bands]).all():
            factors = study.factors.take(subjects=kept)
            study = replace(study, factors=factors, is_case=study.is_case[kept])
        study = replace(study, strata=(np.cumsum(has_both, dtype=np.int32) - 1)[bands[kept]])
    folds = np.zeros(study.n_subjects, np.int32)
    return Design(study, adjusted, Scoring(criterion, 0, True, None), folds, 1, "labels", residuals)


def automatic_epsilon(study: Study) -> float:
    n, share = study.n_subjects, study.n_cases / study.n_subjects
    variance = share * (1 - share) if study.trait is None else 1
    return 0.25 * math.sqrt(variance * math.log(math.log(max(n, 3))) / n)


def _normal_scores(residuals: Floats) -> Floats:
    """Ties share a score, even where rounding has parted them."""
    rounded = standardised(residuals).round(9)
    _, places, counts = np.unique(rounded, return_inverse=True, return_counts=True)
    shares = (np.cumsum(counts) - counts / 2) / len(residuals)
    return np.array([*map(NormalDist().inv_cdf, shares.tolist())])[places]

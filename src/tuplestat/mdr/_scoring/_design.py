"""The study and the options that decide how any set is scored."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._checks import check_choice, check_number
from tuplestat._data._study import Study
from tuplestat._data._table import is_name
from tuplestat.mdr._scoring._folds import SPLITS, assign_folds
from tuplestat.mdr._scoring._sorted_planes import Layout, Scoring, make_layout

RANKINGS = ("cv", "fit", "gain")
MAX_STRATA_TIMES_FOLDS = 100_000
MAX_PENALTY_RATIO = 1e6


@dataclass(frozen=True, eq=False)
class Design:
    study: Study
    folds: NDArray[np.int32]
    n_folds: int
    epsilon: float
    pooled: bool
    penalty: tuple[float, float] | None
    rank_by: str
    settings: dict[str, Any]

    @property
    def n_strata(self) -> int:
        return 1 if self.study.strata is None else int(self.study.strata.max()) + 1

    @property
    def scoring(self) -> Scoring:
        return Scoring(self.rank_by, self.epsilon, self.pooled, self.penalty)

    def recording(self, missing: Any, bins: Any, strata: Any, groups: Any) -> Design:
        """Notes how the data were read, so that a saved result can read them again."""
        settings = {
            **self.settings,
            "missing": missing if is_name(missing) else tuple(missing),
            "bins": bins,
            "strata": strata if is_name(strata) else None,
            "groups": groups if is_name(groups) else None,
        }
        return replace(self, settings=settings)

    def layout(self, columns: NDArray[np.int64] | None = None, workers: int = 1) -> Layout:
        """These factors, or all of them, ready for the compiled code."""
        study = self.study
        classes = study.is_case if study.strata is None else 2 * study.strata + study.is_case
        segments = classes.astype(np.int32) * self.n_folds + self.folds
        factors = study.factors if columns is None else study.factors.take(columns)
        return make_layout(factors, segments, self.n_strata, self.n_folds, workers)

    def exchangeable(self, layout: Layout) -> NDArray[np.int32] | None:
        """For each place in the layout, which places a permutation may exchange it with.

        Subjects stay in their strata. They also stay in folds that were not drawn at random,
        since those may differ in their factors.
        """
        segments = np.repeat(
            np.arange(len(layout.bounds) - 1, dtype=np.int32), np.diff(layout.bounds)
        )
        strata = segments // (2 * self.n_folds)
        if self.settings["split"] != "stratified":
            return strata * self.n_folds + segments % self.n_folds
        return strata if self.n_strata > 1 else None


def make_design(
    study: Study,
    *,
    folds: Any = 10,
    split: str = "stratified",
    epsilon: float | str = "auto",
    pooled: bool = True,
    penalty: Any = None,
    rank_by: str = "cv",
    rng: Any = 0,
) -> Design:
    check_choice("split", split, SPLITS)
    check_choice("rank_by", rank_by, RANKINGS)
    if not isinstance(pooled, bool | np.bool_):
        raise TypeError(f"pooled must be True or False, not {pooled!r}.")
    threshold, penalties = _resolve_epsilon(epsilon, study), _check_penalty(penalty)
    assigned, n_folds = assign_folds(study, folds, split, np.random.default_rng(rng))
    settings = {
        "folds": n_folds,
        "split": "labels" if np.ndim(folds) else split,
        "epsilon": threshold,
        "pooled": bool(pooled),
        "penalty": penalties,
        "rank_by": rank_by,
        "rng": int(rng) if isinstance(rng, Integral) else None,
    }
    design = Design(study, assigned, n_folds, threshold, bool(pooled), penalties, rank_by, settings)
    if design.n_strata * n_folds > MAX_STRATA_TIMES_FOLDS:
        raise ValueError(
            f"{design.n_strata:,} strata times {n_folds} folds is over the limit of "
            f"{MAX_STRATA_TIMES_FOLDS:,}. Merge strata, or use fewer folds."
        )
    return design


def _resolve_epsilon(epsilon: float | str, study: Study) -> float:
    if isinstance(epsilon, str):
        if epsilon != "auto":
            raise ValueError(f"epsilon must be 'auto' or a number, not {epsilon!r}.")
        n, share = study.n_subjects, study.n_cases / study.n_subjects
        return 0.25 * math.sqrt(share * (1 - share) * math.log(math.log(max(n, 3))) / n)
    number = check_number("epsilon", epsilon)
    if not 0 <= number < 1:
        raise ValueError(f"epsilon must be at least 0 and less than 1, not {epsilon!r}.")
    return number


def _check_penalty(penalty: Any) -> tuple[float, float] | None:
    if penalty is None:
        return None
    if np.shape(penalty) != (2,):
        raise TypeError(f"penalty must be a pair (for a control, for a case), not {penalty!r}.")
    control, case = (check_number("Each penalty", value) for value in penalty)
    if min(control, case) <= 0 or max(control, case) > MAX_PENALTY_RATIO * min(control, case):
        raise ValueError(
            f"The penalties must be positive, and neither over {MAX_PENALTY_RATIO:,.0f} times the "
            f"other, not {penalty!r}."
        )
    return control, case

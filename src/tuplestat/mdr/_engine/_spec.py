"""One description of a search: every option that decides its result."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any

import numpy as np

from tuplestat._core._checks import check_choice, check_flag, check_integer, check_number
from tuplestat._core._errors import InputError, Option
from tuplestat._data._prepare import in_subjects_order
from tuplestat._data._table import list_names
from tuplestat.mdr._scoring._adjusted import Adjusted, adjust, with_components
from tuplestat.mdr._scoring._criteria import RANKINGS, TEST_RANKINGS, Scoring
from tuplestat.mdr._scoring._design import Design, automatic_epsilon, make_design, ranking_design
from tuplestat.mdr._scoring._folds import SPLITS
from tuplestat.mdr._scoring._singles import Ranked, Singles

MAX_TOP = 1_000_000
MAX_PERMUTATIONS = 1_000_000
MAX_PENALTY_RATIO = 1e6
MAX_SIGNALS = 10_000
USUAL_COMPONENTS = 10
_SUBJECTS_A_COMPONENT = 10

# The options that `prepare_study` takes.
_DATA_OPTIONS = (
    "among",
    "exclude",
    "include",
    "case",
    "quantitative",
    "missing",
    "bins",
    "strata",
    "groups",
    "covariates",
    "keep_sex_chromosomes",
    "keep_uneven_calls",
)
_OF_ERRORS = ("epsilon", "pooled", "penalty")


@dataclass(kw_only=True)
class SearchSpec:
    """`search` describes the options. All that can be checked without the data is checked here."""

    order: Any = 2
    top: int = 100
    among: Any = None
    exclude: Any = None
    include: Any = None
    case: Any = None
    quantitative: bool | None = None
    missing: Any = None
    bins: Any = None
    strata: Any = None
    groups: Any = None
    covariates: Any = None
    pcs: Any = None
    between: Any = None
    keep_sex_chromosomes: bool | None = None
    keep_uneven_calls: bool | None = None
    folds: Any = 10
    split: str = "stratified"
    epsilon: float | str = "auto"
    pooled: bool = True
    penalty: tuple[float, float] | None = None
    rank_by: str = "cv"
    consistency: bool = False
    rng: Any = 0
    n_resamples: int = 0
    window: int | str | None = "auto"

    @classmethod
    def of_call(cls, arguments: Mapping[str, Any]) -> SearchSpec:
        """From the arguments of a public function, which may have fewer options, and others."""
        check_choice(
            "rank_by", arguments["rank_by"], TEST_RANKINGS if "window" in arguments else RANKINGS
        )
        if "n_resamples" in arguments:
            check_integer("n_resamples", arguments["n_resamples"], high=MAX_PERMUTATIONS)
        return cls(**{x.name: arguments[x.name] for x in fields(cls) if x.name in arguments})

    def __post_init__(self) -> None:
        self.order = _check_orders(self.order)
        self.top = check_integer("top", self.top, high=MAX_SIGNALS if self.discovers else MAX_TOP)
        self.include = list_names(self.include, "include")
        check_choice("split", self.split, SPLITS)
        self.epsilon = _check_epsilon(self.epsilon)
        self.pooled = check_flag("pooled", self.pooled)
        self.penalty = _check_penalty(self.penalty)
        self.pcs, self.between = _check_components(self.pcs), _check_between(self.between)
        if isinstance(self.window, str):
            check_choice("window", self.window, ["auto"])
        elif self.window is not None:
            self.window = check_integer("window", self.window, 0, 2**62)
        self.consistency = check_flag("consistency", self.consistency)
        self.n_resamples = int(self.n_resamples)

    @property
    def discovers(self) -> bool:
        return self.rank_by in TEST_RANKINGS

    def bind(self, X: Any, y: Any, workers: int) -> tuple[Design, Ranked, dict[str, Any]]:
        """The design on these data, what ranks its sets, and the settings that a result records."""
        data_options = {name: getattr(self, name) for name in _DATA_OPTIONS}
        adjusted = adjust(X, y, data_options, 0 if self.pcs == "auto" else self.pcs or 0, workers)
        if adjusted.study.trait is not None:
            self._refuse_options_of_classes()
        ranked = self._ranked(adjusted, workers) if self.discovers or self.pcs == "auto" else None
        if ranked and self.pcs == "auto":
            whole = adjusted.whole
            judged = ranked if whole is adjusted.study else self._ranked(Adjusted(whole), workers)
            if judged.singles.need_components:
                adjusted, ranked = _with_usual_components(adjusted, judged.singles, workers), None
        study = adjusted.study
        epsilon = automatic_epsilon(study) if isinstance(self.epsilon, str) else self.epsilon
        criterion = RANKINGS["cv" if self.discovers else self.rank_by]
        scoring = Scoring(criterion, epsilon, self.pooled, self.penalty)
        folds = in_subjects_order(self.folds, "folds", X, study)
        design = make_design(adjusted, scoring, folds, self.split, self.rng)
        settings = {
            "folds": design.n_folds,
            "split": design.split,
            "epsilon": epsilon,
            "pooled": self.pooled,
            "penalty": self.penalty,
            "rank_by": self.rank_by,
            "rng": int(self.rng) if isinstance(self.rng, Integral) else None,
            **study.settings,
            **({} if self.pcs is None else {"pcs": self.pcs}),
        }
        if not self.discovers:
            return design, Ranked(design, workers), settings
        settings = {name: x for name, x in settings.items() if name not in _OF_ERRORS}
        return design, ranked or self._ranked(adjusted, workers), settings | {"window": self.window}

    def _refuse_options_of_classes(self) -> None:
        for option, is_given in (
            (Option("penalty"), self.penalty is not None),
            (Option("pooled", False), not self.pooled),
            (Option("consistency", True), self.consistency),
        ):
            if is_given:
                raise InputError(
                    "{option} is for cases and controls, and the response is a quantitative "
                    "trait. Leave it out.",
                    option=option,
                )

    def _ranked(self, adjusted: Adjusted, workers: int) -> Ranked:
        criterion = TEST_RANKINGS[self.rank_by if self.discovers else "joint"]
        return Ranked(ranking_design(adjusted, criterion), workers)


def _with_usual_components(adjusted: Adjusted, singles: Singles, workers: int) -> Adjusted:
    study = adjusted.study
    if study.n_subjects < _SUBJECTS_A_COMPONENT * USUAL_COMPONENTS:
        return adjusted
    note = (
        f"The single SNPs had an inflation factor of {singles.inflation:.2f}, so "
        f"{USUAL_COMPONENTS} principal components are adjusted for. pcs=0 (--pcs 0) turns that off."
    )
    noted = replace(study, notes=(*study.notes, note))
    return with_components(replace(adjusted, study=noted), USUAL_COMPONENTS, workers)


def _check_components(pcs: Any) -> int | str | None:
    if isinstance(pcs, str):
        return check_choice("pcs", pcs, ["auto"])
    return None if pcs is None else check_integer("pcs", pcs, 0)


def _check_between(between: Any) -> tuple[tuple[Any, ...], ...] | None:
    if between is None:
        return None
    if not isinstance(between, tuple | list) or len(between) != 2:
        raise TypeError(
            f"between must be a pair, each a name, a region or a list of them, not {between!r:.80}."
        )
    return tuple(tuple(map(_plain, list_names(side, "between"))) for side in between)


def _plain(name: Any) -> Any:
    return name.item() if isinstance(name, np.generic) else name


def _check_orders(order: Any) -> tuple[int, ...]:
    given = [order] if np.ndim(order) == 0 else list(order)
    if not given:
        raise ValueError("order must be a number of factors, or a list of at least one.")
    return tuple(sorted({check_integer("order", value) for value in given}))


def _check_epsilon(epsilon: float | str) -> float | str:
    checked = epsilon if isinstance(epsilon, str) else check_number("epsilon", epsilon)
    if not (checked == "auto" if isinstance(checked, str) else 0 <= checked < 1):
        raise InputError(
            "{option:name} must be 'auto' or a number, at least 0 and below 1, not {epsilon!r}.",
            option=Option("epsilon"),
            epsilon=epsilon,
        )
    return checked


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

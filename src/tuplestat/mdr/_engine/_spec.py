"""One description of a search: every option that decides its result."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

import numpy as np

from tuplestat._core._checks import check_choice, check_flag, check_integer, check_number
from tuplestat._core._errors import InputError, Option
from tuplestat._data._prepare import prepare_study
from tuplestat._data._table import list_names
from tuplestat.mdr._scoring._criteria import RANKINGS, Scoring
from tuplestat.mdr._scoring._design import Design, automatic_epsilon, make_design
from tuplestat.mdr._scoring._folds import SPLITS

MAX_TOP = 1_000_000
MAX_PERMUTATIONS = 1_000_000
MAX_PENALTY_RATIO = 1e6

# The options that `prepare_study` takes.
_DATA_OPTIONS = ("among", "exclude", "include", "case", "missing", "bins", "strata", "groups")


@dataclass(kw_only=True)
class SearchSpec:
    """`search` describes the options. All that can be checked without the data is checked here."""

    order: Any = 2
    top: int = 100
    among: Any = None
    exclude: Any = None
    include: Any = None
    case: Any = None
    missing: Any = None
    bins: Any = None
    strata: Any = None
    groups: Any = None
    folds: Any = 10
    split: str = "stratified"
    epsilon: float | str = "auto"
    pooled: bool = True
    penalty: tuple[float, float] | None = None
    rank_by: str = "cv"
    consistency: bool = False
    rng: Any = 0
    n_resamples: int = 0

    @classmethod
    def of_call(cls, arguments: Mapping[str, Any]) -> SearchSpec:
        """From the arguments of a public function, which may have fewer options, and others."""
        if "n_resamples" in arguments:
            check_integer("n_resamples", arguments["n_resamples"], high=MAX_PERMUTATIONS)
        return cls(**{x.name: arguments[x.name] for x in fields(cls) if x.name in arguments})

    def __post_init__(self) -> None:
        self.order = _check_orders(self.order)
        self.top = check_integer("top", self.top, high=MAX_TOP)
        self.include = list_names(self.include, "include")
        check_choice("split", self.split, SPLITS)
        self.epsilon = _check_epsilon(self.epsilon)
        self.pooled = check_flag("pooled", self.pooled)
        self.penalty = _check_penalty(self.penalty)
        check_choice("rank_by", self.rank_by, RANKINGS)
        self.consistency = check_flag("consistency", self.consistency)
        self.n_resamples = int(self.n_resamples)

    def design(self, X: Any, y: Any, workers: int) -> tuple[Design, dict[str, Any]]:
        """The design on these data, and the settings that a result records of it."""
        data_options = {name: getattr(self, name) for name in _DATA_OPTIONS}
        study = prepare_study(X, y, workers=workers, **data_options)
        epsilon = automatic_epsilon(study) if isinstance(self.epsilon, str) else self.epsilon
        scoring = Scoring(RANKINGS[self.rank_by], epsilon, self.pooled, self.penalty)
        design = make_design(study, scoring, self.folds, self.split, self.rng)
        return design, {
            "folds": design.n_folds,
            "split": design.split,
            "epsilon": epsilon,
            "pooled": self.pooled,
            "penalty": self.penalty,
            "rank_by": self.rank_by,
            "rng": int(self.rng) if isinstance(self.rng, Integral) else None,
            **study.settings,
        }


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

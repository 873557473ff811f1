"""What a search result stores, and how it finds a set's table, its rule and its subjects."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._format import TRANSIENT
from tuplestat._core._result import Result
from tuplestat._data._prepare import prepare_study
from tuplestat._data._study import Study
from tuplestat.mdr._comparisons import FactorSet, label
from tuplestat.mdr._inference import _intervals
from tuplestat.mdr._inference._fit import Fit, Floats, Mask, Penalty
from tuplestat.mdr._inference._influence import InfluenceValues
from tuplestat.mdr._inference._listing import Listing, Rows, Shape
from tuplestat.mdr._inference._multiplicity import Multiplicity, share_looks
from tuplestat.mdr._scoring._design import Design, make_design
from tuplestat.mdr._scoring._tabulate import Scores, score_sets

if TYPE_CHECKING:
    import pandas as pd

SetKey = int | str | Sequence[Any]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ScoredSets(Result):
    """The fields of ``SearchResult``, which describes the public ones."""

    sets: list[FactorSet]
    error: Floats
    balanced_accuracy: Floats
    fit_error: Floats
    chance: Floats
    gain: Floats
    n_subjects: NDArray[np.integer]
    score: Floats
    consistency: NDArray[np.integer] | None

    searched: bool
    orders: tuple[int, ...]
    n_searched_by_order: tuple[int, ...]
    penalty: Penalty
    study: dict[str, Any]  # what was studied, in counts and words

    # The factors that occur in the sets: their names, their levels and their loci.
    factor_names: tuple[Any, ...]
    factor_levels: tuple[tuple[Any, ...], ...]
    loci: dict[str, list[Any]] | None

    counts: NDArray[np.integer]
    first_cell: NDArray[np.integer]
    high_risk: Mask
    group_effects: Floats | None = None  # the rows of InfluenceValues.group_effects

    design: Design | None = field(metadata=TRANSIENT)

    @property
    def n_searched(self) -> int:
        return sum(self.n_searched_by_order)

    def rule(self, set: SetKey = 0) -> pd.DataFrame:
        """A set's whole-sample rule: ``cases``, ``controls`` and ``risk``, indexed by cell.

        A cell is high risk when it holds a larger share of the cases than of the controls, after
        weighting for strata and a penalty. Empty and tied cells are low risk.
        """
        import pandas as pd

        row = self._row(set)
        cells = pd.MultiIndex.from_product(self._levels(row), names=self.sets[row])
        return pd.DataFrame(self._rule_columns(row), index=cells)

    def _rule_columns(self, row: int) -> dict[str, Any]:
        cells = slice(*self.first_cell[row : row + 2])
        controls, cases = self.counts[cells].sum(1).T
        risk = np.where(self.high_risk[cells], "high", "low")
        return {"cases": cases, "controls": controls, "risk": risk}

    def _levels(self, row: int) -> list[tuple[Any, ...]]:
        return [self.factor_levels[self._factor_index[name]] for name in self.sets[row]]

    @cached_property
    def _factor_index(self) -> dict[Any, int]:
        return {name: index for index, name in enumerate(self.factor_names)}

    @cached_property
    def _order_of_sets(self) -> Rows:
        return np.fromiter(map(len, self.sets), np.intp, len(self.sets))

    @property
    def _all_rows(self) -> Rows:
        return np.arange(len(self.sets))

    @property
    def _rank_by(self) -> str:
        return self.settings["rank_by"]

    @property
    def _n_by_order(self) -> dict[int, int]:
        return dict(zip(self.orders, self.n_searched_by_order, strict=True))

    def _looks(self, order: int) -> float:
        """In effect, how many sets a listed one was picked from with the data in view."""
        return share_looks(self._n_by_order)[order] if self.searched else 1

    @cached_property
    def _multiplicity(self) -> Multiplicity:
        if not self.searched:
            return Multiplicity.none(np.ones(len(self.sets)))
        by_gain = self._rank_by == "gain"
        return Multiplicity.by_search(
            self._listing, self.score, self._order_of_sets, self._n_by_order, by_gain
        )

    def _row(self, key: SetKey) -> int:
        n = len(self.sets)
        if isinstance(key, Integral) and not isinstance(key, bool):
            if not -n <= int(key) < n:
                raise ValueError(f"There is no set {key}: the {n:,} listed are 0 to {n - 1:,}.")
            return int(key) % n
        members = _members(key)
        wanted = frozenset(members)
        for row, listed in enumerate(self.sets):
            if len(listed) == len(members) and wanted == frozenset(listed):
                return row
        raise ValueError(
            f"{label(members)} is not among the {n:,} listed sets. Score it with mdr.evaluate."
        )

    def _keys(self, keys: Sequence[SetKey]) -> Sequence[SetKey]:
        """``keys``, or the rows that it marks if it is a mask such as the confidence set."""
        if isinstance(keys, np.ndarray) and keys.dtype == bool and keys.shape == (len(self.sets),):
            keys = np.flatnonzero(keys).tolist()
        if isinstance(keys, str) or not hasattr(keys, "__len__") or len(keys) == 0:
            raise TypeError(f"sets must be a list of one or more sets, not {keys!r}.")
        return keys

    def _rows(self, keys: Sequence[SetKey]) -> Rows:
        return np.array([self._row(key) for key in self._keys(keys)], dtype=np.intp)

    @cached_property
    def _listing(self) -> Listing:
        n_levels = dict(zip(self.factor_names, map(len, self.factor_levels), strict=True))
        shapes = [tuple(map(n_levels.__getitem__, members)) for members in self.sets]
        effects = () if self.group_effects is None else self.group_effects[1:]
        return Listing(self.counts, self.first_cell, shapes, self.penalty, *effects)

    @cached_property
    def _variance(self) -> Floats:
        if self.group_effects is not None:
            return self.group_effects[0]
        return self._listing.map(lambda fit, _: fit.variance_of(fit.influence(fit.high)))

    def _interval(self, alpha: float, scale: str, rows: Rows, simultaneous: bool = False) -> Floats:
        formula = _intervals.error_interval if scale == "error" else _intervals.accuracy_interval
        n_jointly = len(rows) if simultaneous else 1
        return self._listing.map(
            lambda fit, shape: formula(fit, alpha, self._looks(len(shape)), n_jointly), rows
        )

    def _gain_interval(self, alpha: float, rows: Rows) -> Floats:
        in_error = self._listing.map(
            lambda fit, shape, own: _intervals.gain_interval(fit, shape, alpha, own),
            rows,
            self._multiplicity.alphas(alpha),
        )
        return in_error / 4

    def _beats_chance(self, alpha: float, rows: Rows) -> Mask:
        def shown(fit: Fit, shape: Shape) -> Mask:
            looks = self._looks(len(shape)) if self.searched else self.n_searched
            return _intervals.beats_chance(fit, alpha, looks)

        return self._listing.map(shown, rows).astype(bool)

    def _influence(self, data: Any) -> InfluenceValues:
        study = self._design(data).study
        return InfluenceValues(study, study.locate(self.sets), self._listing)

    def _influence_of(self, keys: Sequence[SetKey], data: Any) -> InfluenceValues:
        """For any sets of the study's factors, listed or not."""
        named = [
            self.sets[self._row(key)] if isinstance(key, Integral) else _members(key)
            for key in self._keys(keys)
        ]
        names = [*itertools.chain(*named)]
        if data is None and not self.searched and not set(names) <= set(self.factor_names):
            raise ValueError("evaluate keeps only its sets' factors. For others, pass data=.")
        design = self._design(data, also=names)
        study = design.study
        sets = study.locate(named)
        scores = score_sets(design, sets)
        shapes = [tuple(study.factors.n_levels[list(members)].tolist()) for members in sets]
        return InfluenceValues(
            study, sets, Listing(scores.counts, scores.first_cell, shapes, self.penalty)
        )

    def _design(self, data: Any, also: Sequence[Any] = ()) -> Design:
        """The design that made this result, or one on ``data`` that gives the same tables."""
        if data is None:
            if self.design is None:
                raise ValueError(
                    "This needs the subjects, which a pickled or saved result does not hold. "
                    "Pass data=study, or data=(X, y)."
                )
            return self.design
        study = self._prepare(data, also)
        design = make_design(study, folds=2, penalty=self.penalty)
        sets = study.locate(self.sets)
        scores = score_sets(design, sets)
        same_groups = count_labels(study.groups) == self.study["n_groups"]
        if not (same_groups and np.array_equal(scores.counts, self.counts)):
            raise ValueError(
                "data does not give this result's count tables. Pass the same subjects; if the "
                "search had strata or groups, pass data=dict(X=X, y=y, strata=..., groups=...)."
            )
        if self.group_effects is not None:
            variance = InfluenceValues(study, sets, self._listing).group_effects()[0]
            if not np.allclose(variance, self._variance, atol=1e-12 * self._variance.max()):
                raise ValueError(
                    "data has this result's subjects, but groups them differently. Pass the groups "
                    "that the search had."
                )
        return design

    def _prepare(self, data: Any, also: Sequence[Any]) -> Study:
        """``data``, read as the search read it."""
        if isinstance(data, Study):
            data = {"X": data}
        elif isinstance(data, tuple | list) and len(data) == 2:
            data = {"X": data[0], "y": data[1]}
        if not isinstance(data, dict) or not {"X"} <= set(data) <= {"X", "y", "strata", "groups"}:
            raise TypeError(
                "data must be a Study or (X, y), or a dict with the keys X and y, and if need be "
                "strata and groups."
            )
        return prepare_study(
            data["X"],
            data.get("y"),
            among=list(dict.fromkeys([*self.factor_names, *also])),
            case=self.study["case"],
            missing=self.settings.get("missing"),
            bins=self.settings.get("bins"),
            strata=data.get("strata", self.settings.get("strata")),
            groups=data.get("groups", self.settings.get("groups")),
        )


def _members(key: Any) -> FactorSet:
    if isinstance(key, str):
        return (key,)
    if not isinstance(key, Sequence | np.ndarray) or len(key) == 0:
        raise TypeError(f"Give a set as its place in .sets or as a tuple of names, not {key!r}.")
    if len(frozenset(key)) < len(key):
        raise ValueError(f"A set needs different factors, not {key!r}.")
    return tuple(key)


def count_labels(codes: NDArray[np.integer] | None) -> int | None:
    return None if codes is None else int(np.count_nonzero(np.bincount(codes)))


def scored_fields(design: Design, scores: Scores) -> dict[str, Any]:
    """The fields of ``ScoredSets`` that the design and the scores give."""
    study = design.study
    used = sorted({*itertools.chain(*scores.sets)})
    loci = None
    if study.variants is not None:
        placed = np.not_equal(study.variants["chromosome"][used], np.array(None))
        loci = {
            key: np.where(placed, values[used], np.array(None)).tolist()
            for key, values in study.variants.items()
        }
    return {
        "sets": [tuple(map(study.names.__getitem__, members)) for members in scores.sets],
        "error": scores.error,
        "balanced_accuracy": scores.balanced_accuracy,
        "fit_error": scores.fit_error,
        "chance": scores.chance,
        "gain": scores.gain / 4,
        "n_subjects": scores.n_subjects,
        "score": scores.score,
        "penalty": design.penalty,
        "study": {
            "n_subjects": study.n_subjects,
            "n_cases": study.n_cases,
            "n_controls": study.n_controls,
            "response": study.response,
            "case": study.case,
            "control": study.control,
            "n_factors": len(study.names),
            "n_strata": count_labels(study.strata),
            "n_groups": count_labels(study.groups),
            "n_folds": design.n_folds,
            "left_out": list(study.left_out.items()),
            "notes": list(study.notes),
        },
        "factor_names": tuple(study.names[position] for position in used),
        "factor_levels": tuple(study.factors.levels(position) for position in used),
        "loci": loci,
        "counts": scores.counts,
        "first_cell": scores.first_cell,
        "high_risk": scores.high,
        "design": design,
        "settings": design.settings,
    }

"""The result of a replication."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._checks import check_choice, check_flag, check_fraction, check_integer
from tuplestat._core._format import stored_as
from tuplestat._core._report import Report
from tuplestat._core._result import ConfidenceInterval, Result
from tuplestat.mdr._inference._fit import Floats
from tuplestat.mdr._replication import _effects
from tuplestat.mdr._replication._words import replication_report
from tuplestat.mdr._rules import FactorSet, label
from tuplestat.mdr._significance import holm

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_LIMITS = {
    "accuracy": _effects.accuracy_limits,
    "odds_ratio": _effects.odds_ratio_limits,
    "mean_difference": _effects.difference_limits,
}
_COUNTS = (
    *("high_risk_cases", "high_risk_controls", "low_risk_cases", "low_risk_controls"),
    *("high_subjects", "low_subjects", "n_subjects"),
)


@stored_as("mdr.ReplicationResult")
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ReplicationResult(Result):
    """What ``replicate`` returns. Arrays hold one value for each of ``sets``.

    Attributes
    ----------
    sets : list of tuple
        Those that were tried, in the discovery's order and by its names.
    balanced_accuracy : ndarray
        Of the frozen rule. It is below 0.5 where the effect is the opposite.
    odds_ratio : ndarray
        Of high against low risk, by Mantel and Haenszel.
    mean_difference : ndarray
        Of a quantitative trait, in its units: high less low. The two above are then None, as this
        is for cases and controls.
    pvalue, nominal_pvalue : ndarray
        One-sided. The first is family-wise over ``sets``, by Holm's method.
    n_subjects : ndarray
        Subjects with no missing call in the set.
    skipped : dict
        By set, why it could not be tried.
    mended : dict
        By factor, what was done to match it.
    """

    sets: list[FactorSet]
    skipped: dict[FactorSet, str]
    mended: dict[Any, str]
    effects: dict[str, Floats]
    log_pvalue: Floats
    interaction_log_pvalue: Floats
    method: str  # of the one-sided test
    study: dict[str, Any]  # as in a SearchResult

    @property
    def balanced_accuracy(self) -> Floats | None:
        return None if "trait" in self.study else _effects.accuracy(self.effects)

    @property
    def odds_ratio(self) -> Floats | None:
        return None if "trait" in self.study else _effects.odds_ratio(self.effects)

    @property
    def mean_difference(self) -> Floats | None:
        return self.effects.get("mean_difference")

    @property
    def pvalue(self) -> Floats:
        return holm(self.log_pvalue, len(self.sets))

    @property
    def nominal_pvalue(self) -> Floats:
        return np.exp(self.log_pvalue)

    @property
    def n_subjects(self) -> NDArray[np.int64]:
        return self.effects["n_subjects"].astype(np.int64)

    def interaction_pvalue(self, *, adjusted: bool = True) -> Floats:
        """The discovery's test of interaction, on the new subjects. It takes no direction.

        Parameters
        ----------
        adjusted : bool
            Family-wise over ``sets``. Otherwise nominal.
        """
        logs = self.interaction_log_pvalue
        return holm(logs, len(logs)) if check_flag("adjusted", adjusted) else np.exp(logs)

    def confidence_interval(
        self, level: float = 0.95, *, scale: str | None = None, simultaneous: bool = False
    ) -> ConfidenceInterval:
        """Two-sided intervals for what each frozen rule does in the cohort's population.

        Parameters
        ----------
        level : float
        scale : {"accuracy", "odds_ratio", "mean_difference"}, optional
            By default the balanced accuracy; for a quantitative trait, the difference in means.
        simultaneous : bool
            Cover all of ``sets`` at once.
        """
        alpha = 1 - check_fraction("level", level)
        if check_flag("simultaneous", simultaneous):
            alpha /= len(self.sets)
        return ConfidenceInterval(*_LIMITS[self._scale(scale)](self.effects, alpha))

    def to_frame(self) -> pd.DataFrame:
        """One row for each of ``sets``, with 95% intervals."""
        import pandas as pd

        return pd.DataFrame(self._columns())

    def plot(self, *, scale: str | None = None, top: int = 15, ax: Axes | None = None) -> Axes:
        """Draw the first sets, and any others that replicate, with their 95% intervals.

        Parameters
        ----------
        scale : str, optional
            As in `confidence_interval`.
        top : int
            How many sets to draw.
        ax : matplotlib.axes.Axes, optional
        """
        from tuplestat.plot._replication import plot_replication

        scale, rows = self._scale(scale), self._shown(check_integer("top", top, high=200))
        low, high = self.confidence_interval(scale=scale)
        return plot_replication(
            [label(self.sets[row]) for row in rows],
            self._estimates(scale)[rows],
            low[rows],
            high[rows],
            self.pvalue[rows],
            scale=scale,
            ax=ax,
        )

    @property
    def _scales(self) -> tuple[str, ...]:
        return ("mean_difference",) if "trait" in self.study else ("accuracy", "odds_ratio")

    def _scale(self, scale: str | None) -> str:
        return self._scales[0] if scale is None else check_choice("scale", scale, self._scales)

    def _estimates(self, scale: str) -> Floats:
        return getattr(self, _name_of(scale))

    def _shown(self, limit: int) -> NDArray[np.intp]:
        """Those that replicate have the first claim to a place."""
        return np.sort(np.argsort(~(self.pvalue <= 0.05), kind="stable")[:limit])

    def _columns(self) -> dict[str, Any]:
        table: dict[str, Any] = {"set": self.sets, "order": [*map(len, self.sets)]}
        for scale in self._scales:
            name, (low, high) = _name_of(scale), self.confidence_interval(scale=scale)
            table |= {name: self._estimates(scale), f"{name}_low": low, f"{name}_high": high}
        return table | {
            "pvalue": self.pvalue,
            "nominal_pvalue": self.nominal_pvalue,
            "interaction_pvalue": self.interaction_pvalue(adjusted=False),
            "interaction_pvalue_adjusted": self.interaction_pvalue(),
            **{
                name: self.effects[name].astype(np.int64)
                for name in _COUNTS
                if name in self.effects
            },
        }

    def _summary(self) -> dict[str, Any]:
        table = self._columns()
        return {
            "sets": table.pop("set"),
            **table,
            "skipped": [{"set": names, "reason": why} for names, why in self.skipped.items()],
            "mended": self.mended,
            "method": self.method,
            "study": {**self.study, "left_out": dict(self.study["left_out"])},
        }

    def _report(self) -> Report:
        return replication_report(
            self._columns(),
            self._shown(20).tolist(),
            skipped=self.skipped,
            mended=self.mended,
            method=self.method,
            study=self.study,
            settings=self.settings,
        )


def _name_of(scale: str) -> str:
    return "balanced_accuracy" if scale == "accuracy" else scale

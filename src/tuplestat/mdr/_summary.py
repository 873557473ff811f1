"""Scored sets in words and figures."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._report import Report
from tuplestat._core._text import pvalue_text, some
from tuplestat.mdr._inference._fit import Floats, Penalty
from tuplestat.mdr._inference._limits import Limits
from tuplestat.mdr._inference._listing import Rows
from tuplestat.mdr._rules import FactorSet, label
from tuplestat.mdr._scoring._criteria import RANKINGS
from tuplestat.mdr._studied import accuracy_in_words, sets_in_words, study_facts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ALPHA = 0.05
_PRINTED_SETS = 10
_LOOK_PAST = (
    "If {} is a confounder, give it as strata. If it is a main effect, discover looks past it."
)


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What there is to tell. Arrays have one value a set, as in `SearchResult`."""

    sets: list[FactorSet]
    limits: Limits
    error: Floats
    balanced_accuracy: Floats
    chance: Floats
    gain: Floats
    n_subjects: NDArray[np.integer]
    consistency: NDArray[np.integer] | None
    best: int
    leading: int  # the row to print first
    study: Mapping[str, Any]
    settings: Mapping[str, Any]
    penalty: Penalty
    uneven_losses: tuple[float, float] | None
    interaction: Callable[
        [], Floats | None
    ]  # the family-wise p-values, which a figure does without
    nearby: tuple[NDArray[np.bool_], int] | None

    @property
    def accuracy(self) -> str:
        return f"{'weighted ' * ('trait' in self.study)}balanced accuracy"

    def report(self) -> Report:
        rows, searched = self._printed_rows(), self.limits.searched
        return Report.of_columns(
            "MDR search" if searched else "MDR evaluation of named sets",
            self.facts(),
            self.table(rows),
            [*self._findings(), self._legend(len(rows))],
        )

    def plot(self, top: int, ax: Axes | None) -> Axes:
        from tuplestat.plot._mdr import plot_intervals

        rows = self.shown_rows(top)
        estimates, (low, high), chance = self._estimates(rows)
        return plot_intervals(
            [label(self.sets[row]) for row in rows],
            estimates,
            low,
            high,
            reference=chance,
            reference_label="chance",
            xlabel=self.accuracy.capitalize() if self.penalty is None else "Prediction error",
            level=1 - _ALPHA,
            ax=ax,
        )

    def shown_rows(self, limit: int) -> Rows:
        """The leading set, then the best of each order in the list's order."""
        if not self.limits.searched:
            return np.arange(len(self.sets))[:limit]
        orders = self.limits.n_by_order
        each = max(limit // len(orders), 1)
        best = [np.flatnonzero(self.limits.orders == order)[:each] for order in orders]
        others = np.sort(np.concatenate(best))
        return np.array([self.leading, *others[others != self.leading]][:limit], dtype=np.intp)

    def facts(self) -> list[tuple[str, str]]:
        facts = study_facts(self.study, self.settings)
        if self.penalty is not None:
            control, case = self.penalty
            facts.append(("Penalty", f"{control:g} for a misjudged control, {case:g} for a case"))
        sets = sets_in_words(self.limits.n_by_order, self.settings)
        if self.limits.searched:
            ranking = RANKINGS[self.settings["rank_by"]].words
            facts.append(("Sets searched", f"{sets}; ranked by {ranking}"))
        else:
            facts.append(("Sets scored", sets))
        facts.append(("Validation", f"{self.study['n_folds']:,} folds"))
        return facts + [("Note", note) for note in self.study["notes"]]

    def table(self, rows: Rows) -> dict[str, list[str]]:
        estimates, ends, chance = self._estimates(rows)
        table = {
            "Set": [label(self.sets[row]) for row in rows],
            "Accuracy" if self.penalty is None else "Error": _numbers(estimates),
            "95% interval": _ranges(ends),
        }
        if self.penalty is not None:
            table["Chance"] = _numbers(chance)
            table["Accuracy"] = _numbers(self.balanced_accuracy[rows])
        table["Gain"] = _numbers(self.gain[rows])
        table["Gain, 95%"] = _ranges(self.limits.gain_interval(_ALPHA, rows))
        if max(self.limits.n_by_order) > 1 and (pvalues := self.interaction()) is not None:
            table["Interaction p"] = [
                "nearby" if self._is_nearby(row) else pvalue_text(pvalues[row]) for row in rows
            ]
        if (self.n_subjects[rows] < self.study["n_subjects"]).any():
            table["Subjects"] = [f"{n:,}" for n in self.n_subjects[rows]]
        if self.consistency is not None:
            table["Consistency"] = [f"{n}/{self.study['n_folds']}" for n in self.consistency[rows]]
        return table

    def why_it_leads(self) -> list[str]:
        """Nothing, if the set printed first is the best."""
        row = self.leading
        if row == self.best:
            return []
        name = label(self.sets[row])
        if self.limits.beats_chance(_ALPHA, np.array([row]))[0]:
            return [
                f"{name} is the smallest set that beats chance and cannot be told from the best: "
                f"{self._estimate_in_words(row)}."
            ]
        return [
            f"{name} is the smallest set that cannot be told from the best, but its interval does "
            "not show that it beats chance."
        ]

    def uneven_calls(self) -> list[str]:
        """Calls that fail more often in one class are the commonest source of a false finding."""
        if (lost := self.uneven_losses) is None:
            return []
        return [
            f"{label(self.sets[self.leading])} has a missing call in {lost[1]:.1%} of cases and "
            f"{lost[0]:.1%} of controls. Check the genotyping: the results assume that calls are "
            "missing at random."
        ]

    def haplotypes(self, rows: Rows) -> list[str]:
        names = [label(self.sets[row]) for row in rows if self._is_nearby(row)]
        if self.nearby is None or not names:
            return []
        return [
            f"No more than possible haplotypes: {some(names)}. Their factors lie within "
            f"{self.nearby[1]:,} bases, where one untyped variant can pass for several."
        ]

    def _is_nearby(self, row: int) -> bool:
        return self.nearby is not None and bool(self.nearby[0][row])

    def _interacts(self, row: int) -> str:
        if (
            (pvalues := self.interaction()) is None
            or self._is_nearby(row)
            or np.isnan(pvalues[row])
        ):
            return ""
        shown = "interact" if pvalues[row] <= _ALPHA else "are not shown to interact"
        return f" Its factors {shown}: the family-wise p-value is {pvalue_text(pvalues[row])}."

    def _printed_rows(self) -> Rows:
        return self.shown_rows(_PRINTED_SETS if self.limits.searched else 2 * _PRINTED_SETS)

    def _estimates(self, rows: Rows) -> tuple[Floats, Floats, Floats]:
        """Estimates, intervals and chance: as balanced accuracy, or as error under a penalty."""
        if self.penalty is None:
            ends = self.limits.interval(_ALPHA, "accuracy", rows)
            return self.balanced_accuracy[rows], ends, np.full(len(rows), 0.5)
        return self.error[rows], self.limits.interval(_ALPHA, "error", rows), self.chance[rows]

    def _findings(self) -> list[str]:
        row, best = self.leading, self.best
        shown = self.limits.beats_chance(_ALPHA, np.array([best, row]))
        n_scored = sum(self.limits.n_by_order.values())
        among = "searched" if self.limits.searched else "scored"
        verdict = (
            f"{'The best set, ' if len(self.sets) > 1 else 'The set, '}{label(self.sets[best])}, "
            f"is {'' if shown[0] else 'not '}shown to beat chance"
            + (f", allowing for the {n_scored:,} sets {among}" if n_scored > 1 else "")
            + f": {self._estimate_in_words(best)}, where chance is "
            + f"{self._estimates(np.array([best]))[2][0]:.3f}."
        )
        if not shown[0] and (self.study["n_groups"] is None or "trait" in self.study):
            verdict += " A permutation test can detect a weaker effect than this interval."
        findings = [verdict, *self.why_it_leads()]
        if len(self.sets[row]) > 1:
            findings.append(self._main_effect(row, shown[1]))
        elif shown[1] and max(self.limits.n_by_order) > 1:
            findings.append(_LOOK_PAST.format(label(self.sets[row])))
        if not shown.any():
            findings += self._others_that_beat_chance()
        if not self.limits.searched:
            findings.append(
                "Each rule was refitted to these subjects, so an effect in any direction counts. "
                "To test an earlier finding on them, use replicate."
            )
        return findings + self.haplotypes(self._printed_rows()) + self.uneven_calls()

    def _others_that_beat_chance(self) -> list[str]:
        """A set with fewer cells, or from a smaller order, can pass where the best one fails."""
        rows = self._printed_rows()
        names = [label(self.sets[row]) for row in rows[self.limits.beats_chance(_ALPHA, rows)]]
        return [f"Shown to beat chance all the same: {some(names)}."] if names else []

    def _estimate_in_words(self, row: int) -> str:
        estimate, ends, chance = self._estimates(np.array([row]))
        quantity = self.accuracy if self.penalty is None else "error"
        # A limit that only just clears chance must not read as equal to it.
        digits = 4 if 0 < np.abs(ends - chance).min() < 5e-4 else 3
        low, high = (f"{end:z.{digits}f}" for end in ends[:, 0])
        return f"{quantity} {estimate[0]:.3f} (95% interval {low} to {high})"

    def _main_effect(self, row: int, beats_chance: bool) -> str:
        """How much of the set's accuracy one of its factors gives alone, on the same subjects."""
        rows, members = np.array([row]), self.sets[row]
        profile = self.limits.profile
        place, alone, error = (
            profile.best_single[row],
            profile.single_error[row],
            profile.error[row],
        )

        def value(error: float) -> float:
            return 1 - error / 4 if self.penalty is None else error

        text = (
            f"Its best single factor, {members[place]}, has a whole-sample "
            f"{'accuracy' if self.penalty is None else 'error'} of {value(alone):.3f} "
            f"alone, against {value(error):.3f} for the set."
        )
        verdict = self._interacts(row)
        if self.limits.gain_interval(_ALPHA, rows)[0, 0] > 0:
            return f"{text} The set is shown to do better than any of its subsets.{verdict}"
        text += f" The set is not shown to do better than its best subset.{verdict}"
        chance = self.chance[row]
        if beats_chance and chance - alone > 2 / 3 * (chance - error):
            text += " " + _LOOK_PAST.format(members[place])
        return text

    def _legend(self, n_shown: int) -> str:
        gain = "the whole-sample rise in accuracy"
        if self.penalty is not None:
            gain = "a quarter of the whole-sample fall in error"
        n = len(self.sets)
        return (
            f"{accuracy_in_words(self.study)} Gain is {gain} over the best subset, "
            "which main effects give too. Interaction p-values are family-wise. "
            "Intervals are for a set's best rule in the population, and are not centred on the "
            "estimates." + (f" {n_shown} of {n:,} sets are shown." if n_shown < n else "")
        )


def _numbers(values: Floats) -> list[str]:
    return [f"{value:z.3f}" for value in values]


def _ranges(ends: Floats) -> list[str]:
    return [f"{low:z.3f} to {high:z.3f}" for low, high in ends.T]

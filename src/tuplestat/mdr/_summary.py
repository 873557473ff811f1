"""A search result in words, columns and figures."""

from __future__ import annotations

import itertools
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np

from tuplestat._core._report import Report
from tuplestat.mdr._comparisons import label
from tuplestat.mdr._inference._fit import Fit, Floats
from tuplestat.mdr._inference._listing import Rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from tuplestat.mdr._result import SearchResult

_ALPHA = 0.05
_PRINTED_SETS = 10
_PRINTED_NAMES = 6
_UNEVEN_Z, _UNEVEN_SHARE = 4, 0.02
_RANKINGS = {
    "cv": "cross-validated error",
    "fit": "whole-sample error",
    "gain": "gain over their best subsets",
}
_LOOK_PAST = (
    "If {} is a confounder, give it as strata. If it is a main effect, rank by gain to look past "
    "it."
)
_FACTOR_COLUMNS = ("chromosome", "position", "allele_1", "allele_2")


def columns(found: SearchResult) -> dict[str, Any]:
    """The main table."""
    table: dict[str, Any] = {"set": found.sets, "order": found._order_of_sets}
    for name, (low, high) in {
        "balanced_accuracy": found.confidence_interval(scale="accuracy"),
        "error": found.confidence_interval(),
        "gain": found.gain_interval(),
    }.items():
        table |= {name: getattr(found, name), f"{name}_low": low, f"{name}_high": high}
    table |= {
        "fit_error": found.fit_error,
        "beats_chance": found.beats_chance(),
        "n_subjects": found.n_subjects,
    }
    if found.consistency is not None:
        table["consistency"] = found.consistency
    for place in range(int(found._order_of_sets.max())):
        at = [found._factor_index[s[place]] if place < len(s) else None for s in found.sets]
        loci = found.loci or {}
        facts = {"factor": found.factor_names, **{k: loci[k] for k in _FACTOR_COLUMNS if k in loci}}
        for key, values in facts.items():
            name = f"factor_{place + 1}" + ("" if key == "factor" else f"_{key}")
            # Objects, so that whole numbers stay whole beside the gaps of lower orders.
            table[name] = np.fromiter((None if i is None else values[i] for i in at), object)
    return table


def plain(found: SearchResult) -> dict[str, Any]:
    """What ``to_dict`` gives: each column of the main table, and the leading set's rule."""
    table, row = columns(found), found._leading
    return {
        "sets": table.pop("set"),
        **table,
        "n_searched": found.n_searched,
        "smallest_sufficient": found.smallest_sufficient(),
        "rule": {
            "set": found.sets[row],
            "cell": list(itertools.product(*found._levels(row))),
            **found._rule_columns(row),
        },
        "study": {**found.study, "left_out": dict(found.study["left_out"])},
    }


def shown_rows(found: SearchResult, limit: int) -> Rows:
    """The leading set, then the best of each order in the list's order."""
    if not found.searched:
        return found._all_rows[:limit]
    each = max(limit // len(found.orders), 1)
    best = [np.flatnonzero(found._order_of_sets == order)[:each] for order in found.orders]
    others = np.sort(np.concatenate(best))
    return np.array([found._leading, *others[others != found._leading]][:limit], dtype=np.intp)


def report(found: SearchResult) -> Report:
    rows = shown_rows(found, _PRINTED_SETS if found.searched else 2 * _PRINTED_SETS)
    table = _table(found, rows)
    return Report(
        title="MDR search" if found.searched else "MDR evaluation of named sets",
        facts=_facts(found),
        header=list(table),
        rows=list(zip(*table.values(), strict=True)),
        notes=[*_findings(found), _legend(found, len(rows))],
    )


def _count(n: int, noun: str, plural: str | None = None) -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def _facts(found: SearchResult) -> list[tuple[str, str]]:
    study = found.study
    response = "y" if study["response"] is None else study["response"]
    subjects = (
        f"{study['n_subjects']:,}: {_count(study['n_cases'], 'case')} ({response} = "
        f"{study['case']}) and {_count(study['n_controls'], 'control')} ({response} = "
        f"{study['control']})"
    )
    facts = [("Subjects", subjects), ("Factors", f"{study['n_factors']:,}")]
    by_reason = defaultdict(list)
    for name, reason in study["left_out"]:
        by_reason[reason].append(str(name))
    parts = [f"{_some(names, ', ')} ({reason})" for reason, names in by_reason.items()]
    if parts:
        facts.append(("Left out", f"{_count(len(study['left_out']), 'factor')}: {_some(parts)}"))
    if study["n_strata"] is not None:
        facts.append(
            ("Strata", f"{study['n_strata']:,}; cases and controls are compared within each")
        )
    if study["n_groups"] is not None:
        facts.append(
            ("Groups", f"{study['n_groups']:,} of related subjects, each kept in one fold")
        )
    if found.penalty is not None:
        control, case = found.penalty
        facts.append(("Penalty", f"{control:g} for a misjudged control, {case:g} for a case"))
    sets = ", ".join(
        f"{n:,} of order {order}"
        for order, n in sorted(zip(found.orders, found.n_searched_by_order, strict=True))
    )
    if found.settings.get("include"):
        sets += f", all with {label(found.settings['include'])}"
    if found.searched:
        facts.append(("Sets searched", f"{sets}; ranked by {_RANKINGS[found._rank_by]}"))
    else:
        facts.append(("Sets scored", sets))
    facts.append(("Validation", f"{study['n_folds']:,} folds"))
    return facts + [("Note", note) for note in study["notes"]]


def _some(items: list[str], separator: str = "; ") -> str:
    more = f" and {len(items) - _PRINTED_NAMES:,} more" if len(items) > _PRINTED_NAMES else ""
    return separator.join(items[:_PRINTED_NAMES]) + more


def _numbers(values: Floats) -> list[str]:
    return [f"{value:z.3f}" for value in values]


def _ranges(ends: Floats) -> list[str]:
    return [f"{low:z.3f} to {high:z.3f}" for low, high in ends.T]


def _estimates(found: SearchResult, rows: Rows) -> tuple[Floats, Floats, Floats]:
    """Estimates, intervals and chance: as balanced accuracy, or as error under a penalty."""
    if found.penalty is None:
        ends = found._interval(_ALPHA, "accuracy", rows)
        return found.balanced_accuracy[rows], ends, np.full(len(rows), 0.5)
    return found.error[rows], found._interval(_ALPHA, "error", rows), found.chance[rows]


def _table(found: SearchResult, rows: Rows) -> dict[str, list[str]]:
    estimates, ends, chance = _estimates(found, rows)
    table = {
        "Set": [label(found.sets[row]) for row in rows],
        "Accuracy" if found.penalty is None else "Error": _numbers(estimates),
        "95% interval": _ranges(ends),
    }
    if found.penalty is not None:
        table["Chance"] = _numbers(chance)
        table["Accuracy"] = _numbers(found.balanced_accuracy[rows])
    table["Gain"] = _numbers(found.gain[rows])
    table["Gain, 95%"] = _ranges(found._gain_interval(_ALPHA, rows))
    if (found.n_subjects[rows] < found.study["n_subjects"]).any():
        table["Subjects"] = [f"{n:,}" for n in found.n_subjects[rows]]
    if found.consistency is not None:
        table["Consistency"] = [f"{n}/{found.study['n_folds']}" for n in found.consistency[rows]]
    return table


def _findings(found: SearchResult) -> list[str]:
    row, best = found._leading, int(found.score.argmax())
    name, shown = label(found.sets[row]), found._beats_chance(_ALPHA, np.array([best, row]))
    among = "searched" if found.searched else "scored"
    verdict = (
        f"{'The best set, ' if len(found.sets) > 1 else 'The set, '}{label(found.sets[best])}, is "
        f"{'' if shown[0] else 'not '}shown to beat chance"
        + (f", allowing for the {found.n_searched:,} sets {among}" if found.n_searched > 1 else "")
        + f": {_estimate_in_words(found, best)}, where chance is "
        + f"{_estimates(found, np.array([best]))[2][0]:.3f}."
    )
    if not shown[0] and found.study["n_groups"] is None:
        verdict += " A permutation test can detect a weaker effect than this interval."
    findings = [verdict, *why_it_leads(found)]
    if len(found.sets[row]) > 1:
        findings.append(_main_effect(found, row, shown[1]))
    elif shown[1] and max(found.orders) > 1:
        findings.append(_LOOK_PAST.format(name))
    if not shown.any():
        findings += _others_that_beat_chance(found)
    return findings + uneven_calls(found, row)


def why_it_leads(found: SearchResult) -> list[str]:
    """Nothing, if the set printed first is the best."""
    row = found._leading
    if row == found.score.argmax():
        return []
    name = label(found.sets[row])
    if found._beats_chance(_ALPHA, np.array([row]))[0]:
        return [
            f"{name} is the smallest set that beats chance and cannot be told from the best: "
            f"{_estimate_in_words(found, row)}."
        ]
    return [
        f"{name} is the smallest set that cannot be told from the best, but its interval does not "
        "show that it beats chance."
    ]


def _others_that_beat_chance(found: SearchResult) -> list[str]:
    """A set with fewer cells, or from a smaller order, can pass where the best one fails."""
    rows = shown_rows(found, _PRINTED_SETS if found.searched else 2 * _PRINTED_SETS)
    names = [label(found.sets[row]) for row in rows[found._beats_chance(_ALPHA, rows)]]
    return [f"Shown to beat chance all the same: {_some(names)}."] if names else []


def uneven_calls(found: SearchResult, row: int) -> list[str]:
    """Calls that fail more often in one class are the commonest source of a false association."""
    if found.study["n_strata"] is not None:
        return []  # the tables also drop those whom missing calls leave with no one to compare
    sizes = np.array([found.study["n_controls"], found.study["n_cases"]])
    lost = 1 - found._listing.fit(np.array([row])).sizes[0, 0] / sizes
    overall = lost @ sizes / sizes.sum()
    spread = np.sqrt(overall * (1 - overall) * (1 / sizes).sum())
    if abs(lost[1] - lost[0]) <= max(_UNEVEN_Z * spread, _UNEVEN_SHARE):
        return []
    return [
        f"{label(found.sets[row])} has a missing call in {lost[1]:.1%} of cases and {lost[0]:.1%} "
        "of controls. Check the genotyping: the results assume that calls are missing at random."
    ]


def _estimate_in_words(found: SearchResult, row: int) -> str:
    estimate, ends, chance = _estimates(found, np.array([row]))
    quantity = "balanced accuracy" if found.penalty is None else "error"
    # A limit that only just clears chance must not read as equal to it.
    digits = 4 if 0 < np.abs(ends - chance).min() < 5e-4 else 3
    low, high = ends[:, 0]
    return f"{quantity} {estimate[0]:.3f} (95% interval {low:z.{digits}f} to {high:z.{digits}f})"


def _main_effect(found: SearchResult, row: int, beats_chance: bool) -> str:
    """How much of the set's accuracy one of its factors gives alone, on the same subjects."""
    rows, members = np.array([row]), found.sets[row]
    fit, shape = found._listing.fit(rows), found._listing.shapes[row]
    singles = [fit.subset([place], shape) for place in range(len(shape))]
    place = int(np.argmin([single.error[0] for single in singles]))

    def value(of: Fit) -> float:
        return float(1 - of.error[0] / 4 if found.penalty is None else of.error[0])

    text = (
        f"Its best single factor, {members[place]}, has a whole-sample "
        f"{'accuracy' if found.penalty is None else 'error'} of {value(singles[place]):.3f} alone, "
        f"against {value(fit):.3f} for the set."
    )
    if found._gain_interval(_ALPHA, rows)[0, 0] > 0:
        return f"{text} The set is shown to do better than any of its subsets."
    text += " The set is not shown to do better than its best subset."
    chance = found.chance[row]
    if beats_chance and chance - singles[place].error[0] > 2 / 3 * (chance - fit.error[0]):
        text += " " + _LOOK_PAST.format(members[place])
    return text


def _legend(found: SearchResult, n_shown: int) -> str:
    gain = "the whole-sample rise in accuracy"
    if found.penalty is not None:
        gain = "a quarter of the whole-sample fall in error"
    return (
        f"Accuracy is cross-validated balanced accuracy. Gain is {gain} over the best subset. "
        "Intervals are for a set's best rule in the population, and are not centred on the "
        "estimates."
        + (
            f" {n_shown} of {len(found.sets):,} sets are shown."
            if n_shown < len(found.sets)
            else ""
        )
    )


def draw_sets(found: SearchResult, top: int, ax: Axes | None) -> Axes:
    from tuplestat.plot._mdr import plot_intervals

    rows = shown_rows(found, top)
    estimates, (low, high), chance = _estimates(found, rows)
    return plot_intervals(
        [label(found.sets[row]) for row in rows],
        estimates,
        low,
        high,
        reference=chance,
        reference_label="chance",
        xlabel="Balanced accuracy" if found.penalty is None else "Prediction error",
        level=1 - _ALPHA,
        ax=ax,
    )


def draw_rule(found: SearchResult, row: int, ax: Axes | None) -> Axes:
    from tuplestat.plot._mdr import plot_rule

    rule = found._rule_columns(row)
    return plot_rule(
        found.sets[row],
        found._levels(row),
        rule["cases"],
        rule["controls"],
        rule["risk"] == "high",
        ax=ax,
    )

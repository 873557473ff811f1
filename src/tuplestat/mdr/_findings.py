"""A discovery in plain words. Each table is a dictionary of columns, as in its frames."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from tuplestat._core._report import Report
from tuplestat._core._text import counted, pvalue_text, some
from tuplestat.mdr._genetics._linkage import LINKED_R2
from tuplestat.mdr._rules import label
from tuplestat.mdr._scoring._criteria import TEST_RANKINGS
from tuplestat.mdr._scoring._singles import is_inflated
from tuplestat.mdr._studied import accuracy_in_words, mean_in_words, sets_in_words, study_facts

Table = Mapping[str, Any]

_ALPHA = 0.05
_PRINTED_SETS = 10


def discovery_report(
    *,
    signals: Table,
    nearby: Table,
    singles: Table,
    inflation: float,
    method: str,
    is_cut_short: bool,
    reach: int | None,
    n_by_order: Mapping[int, int],
    study: Mapping[str, Any],
    settings: Mapping[str, Any],
) -> Report:
    ranking = TEST_RANKINGS[settings["rank_by"]].words
    facts = [
        *study_facts(study, settings),
        ("Sets searched", f"{sets_in_words(n_by_order, settings)}; ranked by {ranking}"),
        ("Tests", method),
        ("Inflation", f"{inflation:.2f}, of the single factors"),
        *([("Nearby", f"within {reach:,} bases; listed apart")] if len(nearby["set"]) else []),
        *(("Note", note) for note in study["notes"]),
    ]
    notes = [*_of_signals(signals), *_of_nearby(nearby, reach), *_of_singles(singles)]
    if not notes:
        notes = [
            "Nothing was found: no interaction, no set that acts together, and no main effect "
            "stands out from what a search of this size gives by chance."
        ]
    elif not _significant(signals, "interaction"):
        notes.insert(0, "No interaction was found.")
    if is_inflated(inflation, study["n_factors"]):
        notes.append(
            "The single factors are inflated. That comes of a polygenic trait, but also of "
            "ancestry, batches or relatives, which can give false findings: give those as "
            "covariates or groups."
        )
    if is_cut_short:
        notes.append(
            "Proxies and nearby sets filled the list, so it ends early. To see further, thin the "
            "factors for linkage, or leave out the strongest region."
        )
    table = _table(signals)
    notes += [_legend(len(table["Set"]), len(signals["set"]), study)] if table["Set"] else []
    return Report.of_columns("MDR discovery", facts, table, notes)


def _p(pvalue: float) -> str:
    return f"p = {pvalue_text(pvalue)}".replace("= <", "< ")


def _significant(table: Table, test: str) -> list[int]:
    return [row for row, p in enumerate(table[f"{test}_pvalue_adjusted"]) if p <= _ALPHA]


def _named(table: Table, rows: Sequence[int], test: str) -> str:
    pvalues = table[f"{test}_pvalue_adjusted"]
    rows = sorted(rows, key=pvalues.__getitem__)
    return some([f"{label(table['set'][row])} ({_p(pvalues[row])})" for row in rows])


def _of_signals(signals: Table) -> list[str]:
    interacting = _significant(signals, "interaction")
    together = [
        row
        for row in _significant(signals, "conditional")
        if row not in interacting and signals["order"][row] > 1
    ]
    notes = []
    if interacting:
        notes.append(
            f"{counted(len(interacting), 'interaction')}: "
            f"{_named(signals, interacting, 'interaction')}. The effect of one factor depends on "
            "the others, beyond what their lower-order effects add up to."
        )
    if linked := [row for row in interacting if signals["r2"][row] >= LINKED_R2]:
        notes.append(
            f"The factors of {some([label(signals['set'][row]) for row in linked])} are "
            "correlated, so they may only tag one variant that was not typed."
        )
    if together:
        notes.append(
            f"Factors that act together: {_named(signals, together, 'conditional')}. Each adds to "
            "what the others tell, but they are not shown to interact."
        )
    return notes


def _of_nearby(nearby: Table, reach: int | None) -> list[str]:
    if not (rows := _significant(nearby, "conditional")) and not _significant(
        nearby, "interaction"
    ):
        return []
    test = "conditional" if rows else "interaction"
    return [
        f"Possible haplotypes: {_named(nearby, _significant(nearby, test), test)}. Their factors "
        f"lie within {reach:,} bases, where one variant that was not typed can pass "
        "for an interaction."
    ]


def _of_singles(singles: Table) -> list[str]:
    found = [
        f"{name} ({_p(p)})"
        for name, p in zip(singles["factor"], singles["pvalue_adjusted"], strict=True)
        if p <= _ALPHA
    ]
    more = " or more" if len(found) == len(singles["factor"]) > 10 else ""
    return [f"{counted(len(found), 'main effect')}{more}: {some(found)}."] if found else []


def _table(signals: Table) -> dict[str, list[str]]:
    def column(name: str, text: Any) -> list[str]:
        return [*map(text, signals[name][:_PRINTED_SETS])]

    ends = (column(f"balanced_accuracy_{end}", "{:.3f}".format) for end in ("low", "high"))
    table = {
        "Set": column("set", label),
        "Interaction": column("interaction_pvalue_adjusted", pvalue_text),
        "(nominal)": column("interaction_pvalue", pvalue_text),
        "Conditional": column("conditional_pvalue_adjusted", pvalue_text),
        "Joint": column("joint_pvalue_adjusted", pvalue_text),
        "Accuracy": column("balanced_accuracy", "{:.3f}".format),
        "95% interval": [*map(" to ".join, zip(*ends, strict=True))],
    }
    if "odds_ratio" in signals:
        table["Odds ratio"] = column("odds_ratio", lambda x: "-" if math.isnan(x) else f"{x:.2f}")
    else:
        table["Difference"] = column(
            "mean_difference", lambda x: "-" if math.isnan(x) else f"{x:#.3g}"
        )
    if any(signals["n_proxies"][:_PRINTED_SETS]):
        table["Proxies"] = column("n_proxies", "{:,}".format)
    return table


def _legend(n_shown: int, n_listed: int, study: Mapping[str, Any]) -> str:
    effect = "The effect of high against low risk is"
    if "trait" in study:
        effect = (
            f"Difference is the {mean_in_words(study)} in high cells less that in low ones. It is"
        )
    return (
        "P-values are family-wise, over all sets or all single factors, unless marked nominal. "
        f"{accuracy_in_words(study)} {effect} "
        "flattered by the search: replicate it in other subjects."
        + (f" {n_shown} of {n_listed:,} signals are shown." if n_shown < n_listed else "")
    )

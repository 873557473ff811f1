"""A replication in words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tuplestat._core._report import Report
from tuplestat._core._text import counted, pvalue_text, some
from tuplestat.mdr._rules import FactorSet, label
from tuplestat.mdr._studied import study_facts

_ALPHA = 0.05
_NAMED = 3
# By the words that mark it, each kind of mending.
_MENDS = {
    "strand flipped": "on the other strand",
    "alleles swapped": "with swapped alleles",
    "by its position": "matched by position",
    "by its ID": "at another position",
    "new level": "with new levels",
}
# By column: its heading, its format, and its value if the rule tells nothing.
_ESTIMATES = {
    "balanced_accuracy": ("Accuracy", ".3f", 0.5),
    "odds_ratio": ("Odds ratio", ".2f", 1.0),
    "mean_difference": ("High less low", ".3g", 0.0),
}


def reasons_in_words(skipped: Mapping[FactorSet, str]) -> str:
    counts = Counter(skipped.values())
    first = {why: names for names, why in reversed([*skipped.items()])}
    sets = {why: label(first[why]) if n == 1 else counted(n, "set") for why, n in counts.items()}
    return some([f"{names}, as {why}" for why, names in sets.items()], limit=_NAMED)


def _mends_in_words(mended: Mapping[Any, str]) -> str:
    text = some([f"{name} ({mend})" for name, mend in mended.items()], limit=_NAMED)
    if len(mended) <= _NAMED:
        return text
    counts = {kind: sum(words in x for x in mended.values()) for words, kind in _MENDS.items()}
    return f"{text}. In all: {', '.join(f'{n:,} {kind}' for kind, n in counts.items() if n)}"


def replication_report(
    columns: Mapping[str, Any],
    rows: Sequence[int],
    *,
    skipped: Mapping[FactorSet, str],
    mended: Mapping[Any, str],
    method: str,
    study: Mapping[str, Any],
    settings: Mapping[str, Any],
) -> Report:
    n_sets = len(columns["set"])
    facts = [
        (name, text.removesuffix(", each kept in one fold"))
        for name, text in study_facts(study, settings)
        if name not in ("Factors", "Left out")
    ]
    facts += [("Sets tried", f"{n_sets:,} of {n_sets + len(skipped):,}"), ("Test", method)]
    if skipped:
        facts.append(("Skipped", reasons_in_words(skipped)))
    if mended:
        facts.append(("Mended", _mends_in_words(mended)))
    facts += [("Note", note) for note in study["notes"]]
    legend = (
        "The rules are the discovery's, and nothing is refitted. The p-value is one-sided. Both "
        "p-values are family-wise over the sets tried; the intervals are for each set alone. "
        "They hold only if none of these subjects took part in the discovery."
    )
    if len(rows) < n_sets:
        legend += f" {len(rows)} of {n_sets:,} sets are shown."
    if max(len(skipped), len(mended)) > _NAMED:
        legend += " .skipped and .mended (--json) have all that was skipped and mended."
    table = _table(columns, rows, study["n_subjects"])
    return Report.of_columns("MDR replication", facts, table, [*_findings(columns), legend])


def _table(columns: Mapping[str, Any], rows: Sequence[int], n_all: int) -> dict[str, list[str]]:
    table = {"Set": [label(columns["set"][row]) for row in rows]}
    for name, (heading, form, _) in _ESTIMATES.items():
        if name in columns:
            ends = zip(*(columns[name + end][rows] for end in ("", "_low", "_high")), strict=True)
            table[f"{heading} (95%)"] = [
                f"{x:{form}} ({a:{form}} to {b:{form}})" for x, a, b in ends
            ]
    table["p"] = [*map(pvalue_text, columns["pvalue"][rows])]
    if max(columns["order"]) > 1:
        table["Interaction p"] = [*map(pvalue_text, columns["interaction_pvalue_adjusted"][rows])]
    if (columns["n_subjects"][rows] < n_all).any():
        table["Subjects"] = [f"{n:,}" for n in columns["n_subjects"][rows]]
    return table


def _findings(columns: Mapping[str, Any]) -> list[str]:
    def named(chosen: Any) -> str:
        return some([label(columns["set"][row]) for row in np.flatnonzero(chosen)])

    n_sets, holds = len(columns["set"]), columns["pvalue"] <= _ALPHA
    allowing = f", allowing for the {n_sets:,} tried" if n_sets > 1 else ""
    if not holds.any():
        findings = [f"No rule is shown to replicate at the 5% level{allowing}."]
    else:
        findings = [f"Shown to replicate at the 5% level{allowing}: {named(holds)}."]
        interacts = holds & (columns["interaction_pvalue_adjusted"] <= _ALPHA)
        if interacts.any():
            findings.append(f"Of those, the factors are shown to interact in {named(interacts)}.")
        if (holds & ~interacts & (np.array(columns["order"]) > 1)).any():
            findings.append(
                "A rule also replicates if just one of its factors has an effect. Only the "
                "interaction p speaks for epistasis."
            )
    name = next(name for name in _ESTIMATES if name in columns)
    is_below = columns[f"{name}_high"] < _ESTIMATES[name][2]
    if (opposite := is_below & (n_sets * (1 - columns["nominal_pvalue"]) <= _ALPHA / 2)).any():
        findings.append(
            f"The effect is the opposite of the discovery's in {named(opposite)}. Check how the "
            "response and the factors are coded."
        )
    return findings

"""What a result records of its study, and how it knows that study again."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._text import counted, some
from tuplestat._data._study import Study
from tuplestat.mdr._rules import rounded
from tuplestat.mdr._scoring._adjusted import Adjusted, adjust

# Of the factors left out for one reason. The rest are only counted.
_MOST_NAMED = 1000
# The notes of format version 1 that listed subjects or strata, and what is kept of each.
_OLD_NOTES = {
    r"(Left out \S+ subjects? (?:with no row in .+?|in strata with only .+?)): .*": r"\1.",
    r"(Did not find \S+ listed subjects?|No genotypes for \S+ IDs? of .+?): .*": r"\1.",
    r"More than one row has the ID .*\. (The results assume .*)": r"Some rows share an ID. \1",
}


def without_subjects(old_note: str) -> str:
    for pattern, kept in _OLD_NOTES.items():
        if match := re.fullmatch(pattern, old_note):
            return match.expand(kept)
    return old_note


def describe_study(adjusted: Adjusted) -> dict[str, Any]:
    """In counts and words."""
    study, components = adjusted.study, adjusted.components
    return {
        "n_subjects": study.n_subjects,
        "n_cases": study.n_cases,
        "n_controls": study.n_controls,
        "response": study.response,
        "case": study.case,
        "control": study.control,
        **({} if study.trait is None else {"trait": _describe_trait(study.trait)}),
        "n_factors": len(study.names),
        "n_strata": count_labels(study.strata),
        "n_groups": count_labels(study.groups),
        "covariates": list(study.adjustment.names if study.adjustment else ()),
        "n_components": 0 if components is None else components.shape[1],
        "left_out": study.left_out.first(_MOST_NAMED),
        "n_left_out": dict(study.left_out.counts()),
        "notes": list(study.notes),
    }


def _describe_trait(trait: NDArray[np.float64]) -> dict[str, float]:
    spread = trait.std(ddof=1)
    mean, sd = rounded(np.array([trait.mean(), spread]), np.full(2, spread / len(trait) ** 0.5))
    return {"mean": float(mean), "sd": float(sd)}


def is_adjusted(study: Mapping[str, Any]) -> bool:
    return any(study.get(name) for name in ("n_strata", "covariates", "n_components"))


def mean_in_words(study: Mapping[str, Any]) -> str:
    """What a cell's mean is the mean of."""
    name = "y" if study["response"] is None else study["response"]
    return f"{'adjusted ' * is_adjusted(study)}mean of {name}"


def accuracy_in_words(study: Mapping[str, Any]) -> str:
    if "trait" not in study:
        return "Accuracy is cross-validated balanced accuracy."
    return (
        "Accuracy is how well a set's cells tell subjects above the "
        f"{mean_in_words(study)} from those below it, each weighted by its distance from that "
        "mean. It is cross-validated: 0.5 is chance, and 1 is perfect."
    )


def count_labels(codes: NDArray[np.integer] | None) -> int | None:
    return None if codes is None else int(np.count_nonzero(np.bincount(codes)))


def loci_of(study: Study, positions: Sequence[int]) -> dict[str, list[Any]] | None:
    if study.variants is None:
        return None
    variants = study.variants.take(list(positions))
    placed = np.not_equal(variants["chromosome"], np.array(None))
    return {
        key: np.where(placed, values, np.array(None)).tolist() for key, values in variants.items()
    }


def study_facts(study: Mapping[str, Any], settings: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The opening lines of a report, from `describe_study`."""
    response = "y" if study["response"] is None else study["response"]
    subjects = (
        f"{study['n_subjects']:,}: {counted(study['n_cases'], 'case')} ({response} = "
        f"{study['case']}) and {counted(study['n_controls'], 'control')} ({response} = "
        f"{study['control']})"
    )
    facts = [("Subjects", subjects), ("Factors", f"{study['n_factors']:,}")]
    if trait := study.get("trait"):
        described = f"mean {trait['mean']:z.10g}, standard deviation {trait['sd']:.10g}"
        facts[:1] = [
            ("Subjects", f"{study['n_subjects']:,}"),
            ("Response", f"{response}, taken as a quantitative trait: {described}"),
        ]
    by_reason = defaultdict(list)
    for name, reason in study["left_out"]:
        by_reason[reason].append(str(name))
    counts = study.get("n_left_out") or {reason: len(x) for reason, x in by_reason.items()}
    if parts := [
        f"{', '.join(by_reason[reason]) if n <= 6 else f'{n:,}'} ({reason})"
        for reason, n in counts.items()
    ]:
        facts.append(("Left out", f"{counted(sum(counts.values()), 'factor')}: {'; '.join(parts)}"))
    if study["n_strata"] is not None:
        strata = f"{study['n_strata']:,}{_by(settings.get('strata'))}"
        compared = "subjects" if trait else "cases and controls"
        facts.append(("Strata", f"{strata}; {compared} are compared within each"))
    if study["n_groups"] is not None:
        groups = f"{study['n_groups']:,} of related subjects{_by(settings.get('groups'))}"
        facts.append(("Groups", f"{groups}, each kept in one fold"))
    adjusted_for = [some([*map(str, study["covariates"])], ", ")] if study.get("covariates") else []
    if study.get("n_components"):
        adjusted_for.append(counted(study["n_components"], "principal component"))
    if adjusted_for:
        facts.append(("Adjusted for", "; ".join(adjusted_for)))
    return facts


def _by(columns: Any) -> str:
    """``columns`` is a name, several that are crossed, or None if values were passed."""
    if columns is None:
        return ""
    names = columns if isinstance(columns, tuple | list) else [columns]
    return ", by " + " x ".join(map(str, names))


def sets_in_words(n_by_order: Mapping[int, int], settings: Mapping[str, Any]) -> str:
    text = ", ".join(f"{n:,} of order {order}" for order, n in sorted(n_by_order.items()))
    if settings.get("include"):
        text += f", all with {' x '.join(map(str, settings['include']))}"
    if settings.get("between"):
        first, second = (some([*map(str, side)], ", ", 3) for side in settings["between"])
        text += f", between ({first}) and ({second})"
    return text


def read_again(
    data: Any, names: Sequence[Any], study: Mapping[str, Any], settings: Mapping[str, Any]
) -> Adjusted:
    """These factors of ``data``, read as the search of this study with these settings read them."""
    if isinstance(data, Study):
        data = {"X": data}
    elif isinstance(data, tuple | list) and len(data) == 2:
        data = {"X": data[0], "y": data[1]}
    roles = ("strata", "groups", "covariates")
    if not isinstance(data, dict) or not {"X"} <= set(data) <= {"X", "y", "exclude", *roles}:
        raise TypeError(
            "data must be a Study or (X, y), or a dict with the keys X and y, and if need be "
            "strata, groups, covariates and exclude."
        )
    options = {
        "among": list(dict.fromkeys(names)),
        "exclude": data.get("exclude"),
        "case": study["case"],
        "quantitative": "trait" in study,
        "missing": settings.get("missing"),
        "bins": settings.get("bins"),
        "keep_sex_chromosomes": True,
        "keep_uneven_calls": True,
        **{role: data.get(role, settings.get(role)) for role in roles},
    }
    return adjust(data["X"], data.get("y"), options, study.get("n_components", 0), 1)

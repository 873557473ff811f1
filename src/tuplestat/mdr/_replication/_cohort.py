"""The cohort as a study, adjusted as the discovery was unless the user says otherwise.

A confounder replicates as well as a true effect, so no adjustment is dropped in silence.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tuplestat._core._checks import check_integer
from tuplestat._core._errors import InputError, Option, Remedy
from tuplestat._core._text import counted, listing
from tuplestat._data._labels import label_key
from tuplestat._data._prepare import prepare_study
from tuplestat._data._study import Study, find_names
from tuplestat._data._table import Table, list_names
from tuplestat.mdr._replication._finding import Finding
from tuplestat.mdr._scoring._adjusted import Adjusted, with_components

_FEWEST_FOR_COMPONENTS = 1000


def components_wanted(finding: Finding, pcs: Any) -> int:
    if pcs is None:
        return finding.study.get("n_components", 0)
    if pcs == "auto":
        raise InputError(
            "Leave out {pcs:name} to have as many components as the discovery, or give a number.",
            pcs=Option("pcs"),
        )
    return check_integer("pcs", pcs, 0)


def response_name(before: Mapping[str, Any]) -> str | None:
    """None unless it tells what was measured, as PLINK's name for any response does not."""
    name = before["response"]
    return name if isinstance(name, str) and name != "PHENOTYPE" else None


def response_in(source: Table, finding: Finding) -> Any:
    """The frame's column that is named like the discovery's response, if it has one."""
    name = finding.study["response"]
    names = source.spelt([name]) if isinstance(name, str) else []
    return next(iter(find_names(source.names, names)), None)


def with_same_cases(read: Callable[[Any], Study], case: Any, before: Mapping[str, Any]) -> Study:
    """``read`` takes ``case``. The discovery's choice settles labels that are not plain."""
    if case is not None or "trait" in before:
        return read(case)
    old = [label_key(before["control"]), label_key(before["case"])]
    try:
        study = read(None)
    except InputError as error:
        labels = {label_key(error.parts.get(which)) for which in ("first", "second")}
        if error.parts.get("case") != Option("case") or labels != set(old):
            raise
        return read(before["case"])
    if [label_key(study.case), label_key(study.control)] == old:
        raise InputError(
            "The cases were {old!r} in the discovery, but seem to be {new!r} here. Name this "
            "cohort's label of the cases with {case}.",
            old=before["case"],
            new=study.case,
            case=Option("case"),
        )
    return study


def _inherited(role: str, finding: Finding, source: Table, X: Any) -> Any:
    """The columns that had this role in the discovery, unless the cohort fills it itself."""
    if not finding.study.get(role if role == "covariates" else f"n_{role}"):
        return None
    own = "adjustment" if role == "covariates" else role
    if isinstance(X, Study) and getattr(X, own) is not None:
        return None
    names = source.spelt(list_names(finding.settings.get(role), role))
    present = {*find_names(source.names, names), *source.covariates}
    constant = {name for name in names if source.left_out.get(name) == "constant"}
    lacking = [name for name in names if name not in present | constant]
    if names and not lacking:
        return [name for name in names if name not in constant]
    if role == "groups":  # who is related is a fact about one cohort
        return None
    raise InputError(
        "The discovery was adjusted for {role}{lacking}. Give this cohort's with {option}, or go "
        "without them by {none}, at the risk that a confounder is what replicates.",
        role=role,
        lacking=f", and this cohort has no column {listing(lacking)}" if names else "",
        option=Option(role),
        none=Remedy(f"{role}=[]", f'--{role} ""'),
    )


def prepare_cohort(
    finding: Finding,
    source: Table,
    X: Any,
    y: Any,
    options: Mapping[str, Any],
    factors: Mapping[str, Any],
    workers: int,
) -> Adjusted:
    """``options`` are the user's, and ``factors`` has the ``among`` and ``bins`` to prepare."""
    given = dict(options)
    case, pcs = given.pop("case"), given.pop("pcs")
    for role in ("strata", "groups", "covariates"):
        if given[role] is None:
            given[role] = _inherited(role, finding, source, X)
    if given["missing"] is None and not isinstance(X, Study):
        given["missing"] = finding.settings.get("missing")

    is_trait = "trait" in finding.study
    if is_trait and not isinstance(X, Study):
        given["quantitative"] = True

    def read(case: Any) -> Study:
        return prepare_study(X, y, case=case, workers=workers, **given, **factors)

    study = with_same_cases(read, case, finding.study)
    if is_trait != (study.trait is not None):
        kinds = ["cases and controls", "a quantitative trait"]
        raise ValueError(
            f"The discovery's response was {kinds[is_trait]}, but this cohort's is "
            f"{kinds[not is_trait]}. Give the same kind of response."
        )
    if study.groups is not None and not study.groups.any():
        raise InputError(
            "All subjects are in one group. If they are unrelated, pass {none}.",
            none=Remedy("groups=[]", '--groups ""'),
        )
    n_components = components_wanted(finding, pcs)
    study = replace(study, notes=(*study.notes, *_differences(finding.study, study, n_components)))
    if not n_components:
        return Adjusted(study)
    if pcs is None and len(source.names) < _FEWEST_FOR_COMPONENTS:
        raise InputError(
            "The discovery was adjusted for {components}, but this cohort's {factors} are too few "
            "to show ancestry. Give its ancestry with {covariates} or {strata}, and pass {none}.",
            components=counted(n_components, "principal component"),
            factors=counted(len(source.names), "factor"),
            covariates=Option("covariates"),
            strata=Option("strata"),
            none=Option("pcs", 0),
        )
    given |= {"keep_sex_chromosomes": None, "keep_uneven_calls": None}
    wide = [source.names[position] for position in source.unpacked]
    whole = prepare_study(X, y, case=study.case, exclude=wide or None, workers=workers, **given)
    return with_components(Adjusted(study, None, lambda: whole), n_components, workers)


def _differences(before: Mapping[str, Any], study: Study, n_components: int) -> Sequence[str]:
    kinds = {
        "strata": (before["n_strata"], study.strata is not None),
        "groups of related subjects": (before["n_groups"], study.groups is not None),
        "covariates": (before.get("covariates"), study.adjustment is not None),
        "principal components": (before.get("n_components"), n_components),
    }
    dropped = [kind for kind, (then, now) in kinds.items() if then and not now]
    notes = [f"Unlike the discovery, this has no {' and no '.join(dropped)}."] if dropped else []
    old, new = response_name(before), study.response
    if old and isinstance(new, str) and old.lower() != new.lower():
        notes.append(f"The response is {new!r} here, but was {old!r} in the discovery.")
    return notes


def rows_kept(X: Any, study: Study) -> Any:
    """The place of each of the study's subjects among those of ``X``."""
    return np.searchsorted(X.rows, study.rows) if isinstance(X, Study) else study.rows

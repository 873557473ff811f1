"""Leaves the known artefacts out of a study."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tuplestat._core._errors import InputError, Option
from tuplestat._core._text import listing
from tuplestat._data._artefacts._call_rates import uneven_call_rates
from tuplestat._data._artefacts._sex import proxies_of_sex
from tuplestat._data._catalogue._names import take_names
from tuplestat._data._study import Study, find_names

# By the option that keeps them: how they are found, the reason, and the better remedy.
_ARTEFACTS = {
    "keep_sex_chromosomes": (
        proxies_of_sex,
        "on a sex chromosome, and sex is not accounted for",
        "Give the sex as a stratum or a covariate",
    ),
    "keep_uneven_calls": (
        uneven_call_rates,
        "the call rate differs between {classes}",
        "Give the batch as a stratum",
    ),
}


def without_artefacts(study: Study, include: Sequence[Any], *, overwrite: bool) -> Study:
    """``include`` cannot be left out, so it is refused. ``overwrite`` may ruin ``study``."""
    if study.screened:  # a second look at fewer factors would be stricter
        return study
    chosen, left_out, notes = np.ones(len(study.names), bool), study.left_out, study.notes
    for option, (find, reason, remedy) in _ARTEFACTS.items():
        if getattr(study, option) or not (found := find(study) & chosen).any():
            continue
        classes = (
            "cases and controls" if study.trait is None else "high and low values of the trait"
        )
        reason = reason.format(classes=classes)
        names = take_names(study.names, found)
        chosen &= ~found
        if (needed := list(find_names(names, include))) or not chosen.any():
            raise InputError(
                "{names} cannot be searched: {reason}. {remedy}, or accept that with {option}.",
                names=listing(needed or names, 3),
                reason=reason,
                remedy=remedy,
                option=Option(option, True),
            )
        left_out = left_out.plus(names, reason)
        flag = option.replace("_", "-")
        notes += (f"{remedy}, or pass {option}=True (--{flag}), to search what was left out.",)
    if chosen.all():
        return replace(study, screened=True)
    return replace(
        study,
        names=take_names(study.names, chosen),
        factors=study.factors.only(chosen, overwrite=overwrite),
        variants=study.variants and study.variants.take(chosen),
        left_out=left_out,
        notes=notes,
        screened=True,
    )

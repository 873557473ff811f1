"""Calls that fail more often in one class. Arrays of sizes end in (stratum, class)."""

from __future__ import annotations

import numpy as np

from tuplestat._data._study import Study
from tuplestat.mdr._inference._fit import Floats, Mask, ratio

_NOTED_Z, _NOTED_SHARE = 4, 0.02


def count_subjects(study: Study, chosen: Mask | None = None) -> Floats:
    """By (stratum, class)."""
    strata = np.zeros(study.n_subjects, np.intp) if study.strata is None else study.strata
    places = 2 * strata.astype(np.intp) + study.is_case
    return np.bincount(places, chosen, 2 * int(strata.max()) + 2).reshape(-1, 2).astype(float)


def excess_of_cases(kept: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """The cases kept beyond their strata's shares, and the variance that shuffling gives this."""
    n, n_kept = sizes.sum(-1), kept.sum(-1)
    share = ratio(sizes[:, 1], n)
    variance = n_kept * share * (1 - share) * ratio(n - n_kept, n - 1)
    return (kept[..., 1] - n_kept * share).sum(-1), variance.sum(-1)


def uneven_losses(kept: Floats, sizes: Floats) -> tuple[float, float] | None:
    """The shares of controls and of cases that a set loses, if they differ much within strata."""
    excess, variance = excess_of_cases(kept, sizes)
    precision = ratio(sizes.prod(-1), sizes.sum(-1)).sum()
    if abs(excess) <= max(_NOTED_Z * np.sqrt(variance), _NOTED_SHARE * precision):
        return None
    controls, cases = (1 - kept.sum(0) / sizes.sum(0)).tolist()
    return controls, cases

"""The test of interaction, on the cohort's own levels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tuplestat._core._errors import InputError
from tuplestat._data._factors import Factors
from tuplestat.mdr._genetics._dosages import dosage_matrix
from tuplestat.mdr._inference._fit import Floats
from tuplestat.mdr._scoring._adjusted import Adjusted
from tuplestat.mdr._significance import NullModel, test_sets


def interaction_log_pvalues(
    adjusted: Adjusted,
    factors: Factors,
    sets: Sequence[Sequence[int]],
    main_effects: Sequence[int],
    workers: int,
) -> Floats:
    """``sets`` are places in ``factors``, and ``main_effects`` in the study.

    SNPs that tag a strong main effect together seem to interact in every cohort, so an interaction
    must also hold beside those.
    """

    def under(model: NullModel) -> Floats:
        tests = test_sets(model, factors, sets, workers=workers, which=["interaction"])
        return tests.log_pvalue["interaction"]

    logs = under(adjusted.model)
    if main_effects:
        dosages = dosage_matrix(adjusted.study, main_effects).T
        means = np.nansum(dosages, 0) / np.maximum(np.isfinite(dosages).sum(0), 1)
        others = () if adjusted.components is None else (adjusted.components,)
        wider = Adjusted(adjusted.study, np.hstack([*others, np.nan_to_num(dosages - means)]))
        try:
            logs = np.maximum(logs, under(wider.model))
        except InputError:  # they leave nothing of the response to explain
            logs = np.zeros(len(sets))
    return np.where([len(members) > 1 for members in sets], logs, np.nan)

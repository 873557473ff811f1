"""The test of interaction, on the cohort's own levels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tuplestat._data._factors import Factors
from tuplestat.mdr._inference._fit import Floats
from tuplestat.mdr._scoring._adjusted import Adjusted, log_pvalues_beside
from tuplestat.mdr._significance import test_sets


def interaction_log_pvalues(
    adjusted: Adjusted,
    factors: Factors,
    sets: Sequence[Sequence[int]],
    main_effects: Sequence[int],
    workers: int,
) -> Floats:
    """``sets`` are places in ``factors``, and ``main_effects`` in the study."""
    tests = test_sets(adjusted.model, factors, sets, workers=workers, which=["interaction"])
    logs = tests.log_pvalue["interaction"]
    if main_effects:
        logs = np.maximum(logs, log_pvalues_beside(main_effects, adjusted, factors, sets, workers))
    return np.where([len(members) > 1 for members in sets], logs, np.nan)

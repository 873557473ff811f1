"""Puts observed scores on the footing that they would have in shuffled data.

Shuffling spreads missing calls over both classes, so a set's share of cases among its complete
subjects is not the one that it has in a permutation. Two things follow.

- Its noise differs. A set that has lost mostly the rarer class is noisier than any shuffled one.
- A penalty calls a cell high risk above a fixed share of cases, its *threshold*. A set whose share
  has moved towards that gains from noise, where a shuffled one gains next to nothing.

No discount exceeds 1, so the test stays valid when calls are missing at random.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tuplestat.mdr._inference._fit import Fit, Floats, ratio
from tuplestat.mdr._inference._listing import Listing
from tuplestat.mdr._inference._missing_calls import count_subjects, excess_of_cases
from tuplestat.mdr._scoring._design import Design
from tuplestat.mdr._scoring._tabulate import score_sets

_UNEVEN_Z = 3
_LOG_ODDS_STEP = 0.005  # sets whose thresholds agree this closely are scored together
_LEAST_THRESHOLD = 1e-9


def discount_for_missing_calls(
    design: Design, sets: Sequence[tuple[int, ...]], listing: Listing, score: Floats
) -> Floats | None:
    """What to multiply each score by, or None if that is 1 for all."""
    sizes = count_subjects(design.study)
    by_stratum = ratio(sizes[:, 1], sizes.sum(-1))

    def of_sets(fit: Fit) -> tuple[Floats, ...]:
        kept = fit.sizes.sum(-1)
        precision = ratio(fit.sizes.prod(-1), kept).sum(-1)
        shuffled = (kept * by_stratum * (1 - by_stratum)).sum(-1)
        excess, variance = excess_of_cases(fit.sizes, sizes)
        return np.sqrt(precision / shuffled), excess, variance, fit.class_shares[:, 1], fit.n

    scale, excess, variance, share, n = listing.map(of_sets)
    if design.scoring.penalty is None:
        discount = np.where(excess**2 > _UNEVEN_Z**2 * variance + 1e-9, scale, 1)
    else:
        # Even a shift that chance could explain moves the threshold, so every one counts.
        shifted = np.flatnonzero((score > 0) & (np.abs(excess) > 1e-9))
        discount = np.ones(len(score))
        own = (values[shifted] for values in (share, share - excess / n, scale))
        discount[shifted] = (
            _rescore(design, [sets[i] for i in shifted.tolist()], *own) / score[shifted]
        )
    discount = np.where(score > 0, np.clip(discount, 0, 1), 1)
    return discount if (discount < 1).any() else None


def _rescore(
    design: Design,
    sets: Sequence[tuple[int, ...]],
    share: Floats,
    shuffled_share: Floats,
    scale: Floats,
) -> Floats:
    """The scores under penalties that give each cell's evidence its shuffled mean and variance.

    With penalties that sum to S and a threshold t, a cell's evidence has a mean in proportion to
    S (share - t), and a standard error in proportion to S ``scale``.
    """
    assert design.scoring.penalty is not None
    control, total = design.scoring.penalty[0], sum(design.scoring.penalty)
    threshold = share - scale * (shuffled_share - control / total)
    threshold = np.clip(threshold, _LEAST_THRESHOLD, 1 - _LEAST_THRESHOLD)
    steps = np.round(np.log(threshold / (1 - threshold)) / _LOG_ODDS_STEP)
    score = np.empty(len(sets))
    for step in np.unique(steps):
        rows = np.flatnonzero(steps == step)
        own = float(1 / (1 + np.exp(-step * _LOG_ODDS_STEP)))
        moved = replace(design, scoring=replace(design.scoring, penalty=(own, 1 - own)))
        score[rows] = score_sets(moved, [sets[row] for row in rows.tolist()]).score
    return score * total / scale

"""Tests of whether the subjects that a rule calls high have the higher risk, or trait."""

from __future__ import annotations

import math
from functools import reduce

import numpy as np

from tuplestat._data._factors import Factors
from tuplestat.mdr._inference._fit import Floats
from tuplestat.mdr._replication._effects import Effects, Integers, Layers
from tuplestat.mdr._significance import NullModel, test_sets

_NEGLIGIBLE = 1e-100

# The least value of a count, and the chances of that and of the next values.
Law = tuple[int, Floats]


def one_sided_tests(
    layers: Layers, verdicts: Factors, effects: Effects, workers: int
) -> tuple[Floats, str]:
    """Log p-values, and the test's name. ``verdicts`` has each rule's calls: low, then high."""
    adjusted = layers.adjusted
    if adjusted.study.trait is not None:
        return _difference_log_pvalue(effects), "robust t test of the difference in means"
    if adjusted.covariates is not None or adjusted.study.groups is not None:
        return _regression_log_pvalue(adjusted.model, verdicts, workers)
    calls = (verdicts.codes([place])[0] for place in range(len(verdicts)))
    logs = np.array([_exact_log_pvalue(layers.table(x == 2, x > 0)) for x in calls])
    if layers.count == 1:
        return logs, "Fisher's exact test"
    return logs, f"exact conditional test, within {layers.count:,} strata"


def _trimmed(least: int, chances: Floats) -> Law:
    kept = np.flatnonzero(chances > _NEGLIGIBLE)
    return least + int(kept[0]), chances[kept[0] : kept[-1] + 1]


def _sum_of(first: Law, second: Law) -> Law:
    return _trimmed(first[0] + second[0], np.convolve(first[1], second[1]))


def _repeated(law: Law, times: int) -> Law:
    if times == 1:
        return law
    half = _repeated(_sum_of(law, law), times // 2)
    return _sum_of(half, law) if times % 2 else half


def _exact_log_pvalue(table: Integers) -> float:
    """Of so many high-risk cases or more, given all margins of `Layers.table`.

    It is Fisher's test for one stratum, and McNemar's for pairs. The law of the count is tilted
    towards what was seen, so that the far tail neither underflows nor is trimmed away.
    """
    table = table[table.sum(axis=2).all(axis=1)]
    n, seen = table.sum(axis=(1, 2)), int(table[:, 1, 1].sum())
    agree, disagree = ((table[:, 1, k] * table[:, 0, 1 - k] / n).sum() for k in (1, 0))
    tilt = max(math.log((agree + 0.5) / (disagree + 0.5)), 0)
    margins = np.column_stack([n, table[:, 1].sum(axis=1), table[:, :, 1].sum(axis=1)])
    kinds, repeats = np.unique(margins, axis=0, return_counts=True)
    laws, log_scale = [], 0.0
    for (size, high, cases), times in zip(kinds.tolist(), repeats.tolist(), strict=True):
        k = np.arange(max(high + cases - size, 0), min(high, cases) + 1.0)
        steps = (high - k) * (cases - k) / ((k + 1) * (size - high - cases + k + 1))
        logs = np.append(0, np.log(steps[:-1]).cumsum())
        tilted = logs + tilt * k
        total = np.logaddexp.reduce(tilted)
        log_scale += times * (total - np.logaddexp.reduce(logs))
        laws.append(_repeated(_trimmed(int(k[0]), np.exp(tilted - total)), times))
    least, chances = reduce(_sum_of, laws)
    beyond = least + np.arange(len(chances)) - seen
    tail = chances[beyond >= 0] @ np.exp(-tilt * beyond[beyond >= 0])
    return min(math.log(max(tail, _NEGLIGIBLE)) + log_scale - tilt * seen, 0)


def _difference_log_pvalue(effects: Effects) -> Floats:
    """The level at which the lower of `difference_limits` reaches 0."""
    from scipy.special import stdtr

    seen = effects["mean_difference"] / np.maximum(effects["standard_error"], 1e-150)
    bend = effects["skew_below"] / 3
    excess = seen - bend / 2
    t = 2 * excess / (1 + np.sqrt(1 + 4 * bend * np.maximum(excess, 0)))
    return np.log(np.maximum(stdtr(effects["df"], -t), 1e-308))


def _regression_log_pvalue(model: NullModel, verdicts: Factors, workers: int) -> tuple[Floats, str]:
    """One side of the logistic test of each factor, whose levels are low and high; and its name."""
    alone = [(place,) for place in range(len(verdicts))]
    tests = test_sets(model, verdicts, alone, workers=workers, which=["joint"])
    is_upward = [_goes_upward(model, verdicts.codes(own)[0]) for own in alone]
    half = tests.log_pvalue["joint"] - math.log(2)
    return np.where(is_upward, half, np.log1p(-np.exp(half))), tests.method


def _goes_upward(model: NullModel, codes: Integers) -> bool:
    called = codes > 0
    return bool(model.residuals[called] @ (codes[called] - codes[called].mean()) > 0)

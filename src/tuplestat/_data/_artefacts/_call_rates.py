"""Factors whose call rate differs between cases and controls, within strata.

Calls seldom fail at random: heterozygotes fail first. A batch with most of the cases then shifts
the cases' genotypes. The test shuffles the classes within strata, so the number of missing calls
among cases is a sum of hypergeometric counts. Its mean and variance settle nearly all factors, and
the rest get its exact tail, since the normal one is far too thin when few calls are missing.
For a quantitative trait, the classes are the upper and the lower half of each stratum.
"""

from dataclasses import replace
from functools import cached_property
from math import lgamma
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from tuplestat._data import _packing
from tuplestat._data._study import Study

# At most the chance that a study with calls missing at random loses any factor.
LEVEL = 0.05
# Among a handful of factors, each is too dear to lose on weak evidence.
LARGEST_PVALUE = 0.001

Floats = NDArray[np.float64]


def _moments(study: Study) -> Floats:
    """Each factor's missing calls in cases less those expected, and the variance."""
    factors, n = study.factors, study.n_subjects
    if study.strata is not None:
        is_case = study.is_case.view(np.uint8)
        return _packing.missing_among_cases(
            factors.planes, factors.first_plane, study.strata, is_case
        )
    share, gaps = study.n_cases / n, factors.level_counts()[:, 0].astype(np.float64)
    excess = factors.level_counts(study.is_case)[:, 0] - share * gaps
    return np.array([excess, gaps * (n - gaps) * share * (1 - share) / (n - 1)])


class _ExactTest:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.strata = np.zeros(study.n_subjects, np.int32) if study.strata is None else study.strata
        self.sizes = np.bincount(self.strata)
        self.cases = np.bincount(self.strata[study.is_case], minlength=len(self.sizes))

    @cached_property
    def _log_factorial(self) -> Floats:
        return np.fromiter(map(lgamma, range(1, self.sizes.max() + 2)), np.float64)

    def _hypergeometric(self, size: int, cases: int, gaps: int) -> Floats:
        k = np.arange(max(0, gaps - size + cases), min(gaps, cases) + 1)
        cells = [k, cases - k, gaps - k, size - cases - gaps + k]
        logs = -self._log_factorial[cells].sum(axis=0)
        chances = np.zeros(gaps + 1)
        chances[k] = np.exp(logs - logs.max())
        return chances / float(chances.sum())

    def pvalue(self, position: int) -> float:
        """Twice the smaller tail."""
        is_gap = self.study.factors.codes([position])[0] == 0
        gaps = np.bincount(self.strata[is_gap], minlength=len(self.sizes))
        tables = np.column_stack([self.sizes, self.cases, gaps])[gaps > 0]
        length = 1 << int(gaps.sum()).bit_length()
        spectrum = np.ones(length // 2 + 1, complex)
        for table, count in zip(*np.unique(tables, axis=0, return_counts=True), strict=True):
            spectrum *= np.fft.rfft(self._hypergeometric(*table), length) ** count
        chances = np.fft.irfft(spectrum, length)
        seen = np.count_nonzero(is_gap & self.study.is_case)
        return 2 * float(min(chances[: seen + 1].sum(), chances[seen:].sum()))


def _upper_halves(trait: Floats, strata: NDArray[np.int32] | None) -> NDArray[np.bool_]:
    """Equal values stay together, on the side of their middle rank."""
    strata = np.zeros(len(trait), np.int32) if strata is None else strata
    keys = strata.astype(np.int64) * len(trait) + np.unique(trait, return_inverse=True)[1]
    ordered, sizes = np.sort(keys), np.bincount(strata)
    twice_rank = np.searchsorted(ordered, keys) + np.searchsorted(ordered, keys, "right")
    return np.asarray(twice_rank > (2 * np.cumsum(sizes) - sizes)[strata])


def uneven_call_rates(study: Study) -> NDArray[np.bool_]:
    """By Bonferroni's rule, over all the source's factors that have a missing call."""
    uneven = np.zeros(len(study.names), bool)
    if not study.n_incomplete:
        return uneven
    if study.trait is not None:
        study = replace(study, is_case=_upper_halves(study.trait, study.strata))
    level = min(LEVEL / study.n_incomplete, LARGEST_PVALUE)
    excess, variance = _moments(study)
    # The exact tail can be the thinner one too, but not by a whole standard deviation.
    least_z = -NormalDist().inv_cdf(level / 2) - 1
    suspects = np.flatnonzero((excess**2 > least_z**2 * variance) & (variance > 0))
    excess, variance = np.abs(excess[suspects]), variance[suspects]
    # A hypergeometric count is a sum of independent indicators, so Bennett's bound holds.
    bound = 2 * np.exp(excess - (variance + excess) * np.log1p(excess / variance))
    uneven[suspects[bound <= level]] = True
    test = _ExactTest(study)
    for position in suspects[bound > level].tolist():
        uneven[position] = test.pvalue(position) <= level
    return uneven

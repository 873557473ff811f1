"""Each factor by itself: its evidence, and how far all of them are inflated."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._threads import map_tasks
from tuplestat.mdr._genetics._dosages import code_dosages, dosage_matrix, is_snp
from tuplestat.mdr._scoring._criteria import TEST_RANKINGS, Scoring
from tuplestat.mdr._scoring._design import Design
from tuplestat.mdr._scoring._evidence import EvidenceScorer, surprises
from tuplestat.mdr._scoring._sorted_planes import Layout
from tuplestat.mdr._significance import NullModel

_CALLS_A_TASK = 1 << 22
_SAMPLED_SNPS = 96
_FEWEST_SNPS = 1000
_TOLERATED = 1.1
# The median of m chi-squared values errs by 2.33 / sqrt(m) of itself. This is three times that.
_CHANCE = 7.0
_MEDIAN_Z = NormalDist().inv_cdf(0.75)


@dataclass(frozen=True)
class Singles:
    """-log p by factor, on the ranking's terms. NaN where no subjects can be compared."""

    joint: NDArray[np.float64]
    trend: NDArray[np.float64]  # in the dosage; for a factor that is no SNP, the joint test again
    n_snps: int

    @classmethod
    def of(cls, ranking: Design, layout: Layout, workers: int) -> Singles:
        study, scoring = ranking.study, Scoring(TEST_RANKINGS["joint"], 0, True, None)
        dosages = code_dosages(study)
        spread = _variance_left(ranking, dosages)
        step, n_levels = max(1, _CALLS_A_TASK // study.n_subjects), int(layout.n_levels.max())

        scores = np.empty((2, len(dosages)))

        def score_from(first: int) -> int:
            own = dosages[first : first + step]
            scorer = EvidenceScorer(layout, scoring, n_levels)
            joint, sizes, excess = scorer.score_singles(first, len(own), n_levels)
            values = np.nan_to_num(own[:, 1 : 1 + n_levels]).astype(float)
            values -= ((values * sizes).sum(1) / np.maximum(sizes.sum(1), 1))[:, None]
            variance = np.maximum(spread * (values**2 * sizes).sum(1), 1e-12)
            trend = surprises((values * excess).sum(1) ** 2 / variance, 1)
            snps = is_snp(own)
            scores[:, first : first + step] = (
                joint,
                np.where(snps & np.isfinite(joint), trend, joint),
            )
            return int(np.count_nonzero(snps))

        n_snps = sum(map_tasks(score_from, range(0, len(dosages), step), workers))
        return cls(scores[0], scores[1], n_snps)

    @property
    def inflation(self) -> float:
        """The median test, as a chi-squared value with one degree of freedom, over its due."""
        scored = self.trend[np.isfinite(self.trend)]
        if not len(scored):
            return math.nan
        pvalue = math.exp(-min(float(np.median(scored)), 700))
        return (NormalDist().inv_cdf(pvalue / 2) / _MEDIAN_Z) ** 2

    @property
    def need_components(self) -> bool:
        return self.n_snps >= _FEWEST_SNPS and is_inflated(self.inflation, self.n_snps)


def _variance_left(ranking: Design, dosages: NDArray[np.float32]) -> float:
    """A trend score's variance over its SNP's sum of squares. Adjustment takes some of a SNP's
    variance, and a sample of them shows how much, at a small part of the cost of all."""
    study, snps = ranking.study, np.flatnonzero(is_snp(dosages))
    share = study.n_cases / study.n_subjects
    if not len(snps) or (
        ranking.adjusted.covariates is None and ranking.adjusted.study.strata is None
    ):
        return share * (1 - share) if ranking.residuals is None else 1.0
    model = ranking.adjusted.model
    if ranking.residuals is None:
        model = NullModel.fit(study.is_case, None, study.strata)
    ratios = []
    for block in np.array_split(snps[:: -(-len(snps) // _SAMPLED_SNPS)], 8):
        values = dosage_matrix(study, block, dosages).T
        called = np.maximum(np.isfinite(values).sum(0), 1)
        centred = np.nan_to_num(values - np.nansum(values, 0) / called)
        centred = centred[:, centred.any(0)]
        ratios.append(model.weights @ model.unexplained(centred) ** 2 / (centred**2).sum(0))
    sampled = np.concatenate(ratios)
    return float(sampled.mean()) if len(sampled) else 1.0


def is_inflated(inflation: float, n_factors: int) -> bool:
    return inflation > max(_TOLERATED, 1 + _CHANCE / math.sqrt(n_factors))


@dataclass(frozen=True, eq=False)
class Ranked:
    """The design that sets are ranked on, with what is made of it once."""

    design: Design
    workers: int

    @cached_property
    def layout(self) -> Layout:
        return self.design.scan_layout(self.workers)

    @cached_property
    def singles(self) -> Singles:
        """For a design from `ranking_design`."""
        return Singles.of(self.design, self.layout, self.workers)

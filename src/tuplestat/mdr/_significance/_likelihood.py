"""Likelihood-ratio tests of a binary response."""

import numpy as np

from tuplestat.mdr._significance._designs import Batch, Design, Outcome
from tuplestat.mdr._significance._fits import fit_logistic
from tuplestat.mdr._significance._sample import Sample
from tuplestat.mdr._significance._sandwich import grouped_log_pvalue
from tuplestat.mdr._significance._tails import log_chi2_tail


def likelihood_ratio_tests(sample: Sample, batch: Batch, reduced: list[Design]) -> list[Outcome]:
    """The full design against each of ``reduced``."""
    designs = [batch.null, *(design for design in reduced if design is not batch.null), batch.full]
    grouped = sample.groups is not None
    deviance, rank, excess, counts, fits = fit_logistic(sample, batch.cells, designs, grouped)
    n_subjects, n_strata, n_conditioned = counts.T

    # Fitted nuisance parameters inflate G as they deflate a residual variance.
    n_free = n_subjects - n_conditioned
    n_left = n_subjects - n_strata - rank[:, -1]
    has_nuisance = (rank[:, 0] > 0) | (n_strata - n_conditioned > 1)
    shrinkage = np.where(has_nuisance, np.maximum(n_left, 0) / np.maximum(n_free, 1), 1)

    # Conditioning leaves fewer independent terms. For pairs, this gives McNemar's test its factor.
    excess = excess * (n_subjects / np.maximum(n_free, 1))[:, None]

    df = np.maximum(rank[:, -1:] - rank, 0)
    statistic = np.where(df > 0, np.maximum(deviance - deviance[:, -1:], 0), 0)
    corrected = statistic * shrinkage[:, None] / (1 + excess / np.maximum(df, 1))
    log_pvalue = log_chi2_tail(corrected, df)
    outcomes = []
    for design in reduced:
        d = next(place for place, other in enumerate(designs) if other is design)
        log_p = log_pvalue[:, d]
        if grouped:  # each test is too bold where the other is not: relatives, and rare classes
            risks, weights = fits[:2, d]
            robust = grouped_log_pvalue(sample, batch, design, sample.y - risks, weights)
            log_p = np.maximum(log_p, robust)
        outcomes.append(Outcome(statistic[:, d], df[:, d], log_p))
    return outcomes

"""Tests that a kernel's mean is 0, where the kernel is not degenerate."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from tuplestat.ustat._blocks._automatic import MOST_AUTO_BLOCKS, Choice
from tuplestat.ustat._blocks._weights import efron
from tuplestat.ustat._estimators._estimator import Estimator, Run
from tuplestat.ustat._estimators._moments import Mean
from tuplestat.ustat._estimators._replicates import Blocked, Draws, replicate
from tuplestat.ustat._estimators._seasonal import over_whole_cycles
from tuplestat.ustat._hypothesis._resampler import Resampler, Verdict
from tuplestat.ustat._intervals import DegenerateError, normal_pvalue, pvalue, summarise
from tuplestat.ustat._kernels._kernel import Kernel


def first_order_verdict(
    kernel: Kernel, estimator: Estimator, degree: int, resampler: Resampler, run: Run
) -> Verdict:
    """The default p-value is the one that the kernel's bootstrap would give."""
    series, options = resampler.series, resampler.options
    choice, estimator = Choice(resampler.blocks), over_whole_cycles(estimator, series)
    if resampler.chooses_blocks:
        choice = kernel.choose_blocks(series, estimator, estimator.influence())
        resampler.blocks = choice.blocks
    kept, labels = choice.blocks.restrict(series)
    on_kept = estimator if kept is series else over_whole_cycles(kernel.bind(kept, run), kept)
    blocked = Blocked.of(on_kept, labels)
    count, shares = len(blocked.influence), np.bincount(labels) / kept.n
    effects = blocked.influence * (count - 1) / (count - degree)
    (verdict,) = resampler.ranked([blocked.centre * shares + effects])
    if options.method == "bootstrap":
        return verdict
    error = kernel.null_error(series, estimator) if resampler.chooses_blocks else None
    if error is not None:
        return verdict._replace(
            pvalue=normal_pvalue(estimator.value() / error, options.alternative)
        )
    if count > MOST_AUTO_BLOCKS:  # its linear part is then as good, and far quicker
        blocked = Blocked.of(Mean(blocked.centre + (effects / shares)[labels]), labels)
    draws = Draws(efron(), options.n_resamples, int(options.generator.integers(2**63)))
    replicates = replicate(blocked, draws, options.workers)
    with suppress(DegenerateError):  # the multipliers need no standard error
        estimate = summarise(kernel, kept, blocked, replicates, choice, c=1.0)
        return verdict._replace(pvalue=pvalue(estimate, 0.0, options.alternative))
    return verdict

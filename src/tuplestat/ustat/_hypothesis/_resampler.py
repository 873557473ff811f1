"""What the tests share: their units, their blocks and their null distribution."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tuplestat._core._threads import map_tasks
from tuplestat.ustat._blocks import Blocks
from tuplestat.ustat._blocks._automatic import merge_units, merged_blocks
from tuplestat.ustat._blocks._rules import cycles, is_automatic, require_length, resolve_blocks
from tuplestat.ustat._data._drift import check_drift
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._estimators._replicates import keep_pages
from tuplestat.ustat._hypothesis._options import ResamplingOptions
from tuplestat.ustat._hypothesis._result import HypothesisResult
from tuplestat.ustat._hypothesis._saddlepoint import deflated, memory_divisor, sphere_pvalue
from tuplestat.ustat._hypothesis._sums import (
    count_tuples,
    main_effects,
    merged,
    multiplied,
    tuple_counts,
)

_FEWEST_TEST_BLOCKS = 8
MOST_UNITS = 1000
_AUTO_UNITS = 240
_BATCH_ENTRIES = 2**18


class Verdict(NamedTuple):
    """A between-block mean, set against its null distribution."""

    observed: float
    null: Floats
    pvalue: float

    def scaled(self, factor: float) -> Verdict:
        return self._replace(observed=self.observed * factor, null=self.null * factor)


class Resampler:
    """One call of a test.

    ``units`` labels the rows, ``lengths`` counts the rows of each unit, and ``block_of`` gives each
    unit's block, or -1 if its rows are in none.
    """

    def __init__(
        self,
        series: Series,
        options: ResamplingOptions,
        *,
        most_units: int = MOST_UNITS,
    ) -> None:
        self.series, self.options = series, options
        self.chooses_blocks, self._divisor = False, 1.0
        series.require_variation()
        keep_pages(16 * _BATCH_ENTRIES)
        if is_automatic(options.blocks):
            require_length(series, _FEWEST_TEST_BLOCKS)
            if not options.assume_stationary:
                check_drift(series)
            pieces = np.arange(series.n) if series.seasons is None else _whole_cycles(series)
            most = min(most_units, _AUTO_UNITS, int(pieces[-1]) + 1)
            self.chooses_blocks = len(series.chain_starts) < most
            found = Blocks(merge_units(pieces, series, most), "auto", "whole chains")
        else:
            found = resolve_blocks(
                options.blocks, series, fewest=_FEWEST_TEST_BLOCKS, rng=options.generator
            )
        self.blocks = _at_most(found, most_units)
        # Rows in no block form a last unit: they help to centre the kernel, and are then left out.
        count = self.blocks.count
        self.units = np.where(self.blocks.labels < 0, count, self.blocks.labels)
        self.lengths = np.bincount(self.units)
        self.block_of = np.arange(len(self.lengths))
        self.block_of[count:] = -1

    def choose_blocks(self, kappa: float, skewness: float = 0.0) -> None:
        """Merges the units for a memory of ``kappa`` units, unless the user chose the blocks."""
        if self.chooses_blocks:
            what = "runs of rows" if self.series.seasons is None else "whole seasonal cycles"
            self.blocks = merged_blocks(self.units, what, kappa, self.series)
            self.block_of = self.blocks.labels[np.cumsum(self.lengths) - 1]
            self._divisor = memory_divisor(kappa, len(self.lengths), self.blocks.leftover, skewness)

    def compare(self, unit_sums: Sequence[Floats], divisor: float = 1.0) -> Verdict:
        """The least significant verdict on degenerate kernels, given by their sums over units.

        The default p-value takes the discrepancy to be ``divisor`` times smaller than it looks.
        """
        order, lengths = unit_sums[0].ndim, self.block_totals(self.lengths)
        tuples = count_tuples(lengths, order)
        means = [merged(sums, self.block_of) / tuples for sums in unit_sums]
        if self.options.method == "bootstrap":
            return max(self.ranked(means), key=lambda verdict: verdict.pvalue)
        if order == 2:
            pvalues = [self._sided(lambda side: sphere_pvalue(side * each)) for each in means]  # noqa: B023
            verdict = self.ranked([means[np.argmax(pvalues)]])[0]._replace(pvalue=max(pvalues))
        else:
            (verdict,) = self.ranked(means)
            if verdict.pvalue <= 2 / (1 + len(verdict.null)):
                beyond = min(verdict.pvalue, _gross_pvalue(means[0], lengths))
                verdict = verdict._replace(pvalue=beyond)
        pvalue = deflated(verdict.pvalue, len(lengths), divisor * self._divisor)
        return verdict._replace(pvalue=pvalue)

    def ranked(self, means: Sequence[Floats]) -> list[Verdict]:
        """The paper's verdicts on the same multipliers. Each array sums to a between-block mean."""
        count, total = len(means[0]), self.options.n_resamples
        size = max(1, _BATCH_ENTRIES // count ** max(means[0].ndim - 1, 1))
        batches = (self._multipliers(min(size, total - at), count) for at in range(0, total, size))

        def replicate(multipliers: Floats) -> list[Floats]:
            return [multiplied(mean, multipliers) for mean in means]

        nulls = np.hstack(list(map_tasks(replicate, batches, self.options.workers)))
        return list(map(self._rank, means, nulls))

    def block_totals(self, by_unit: Floats | Indices) -> Floats:
        return np.bincount(self.block_of + 1, by_unit)[1:].astype(float)

    def result(
        self,
        test: str,
        verdict: Verdict,
        *,
        null_hypothesis: str,
        statistic_name: str,
        statistic: float,
        settings: dict[str, Any] | None = None,
    ) -> HypothesisResult:
        return HypothesisResult(
            test=test,
            null_hypothesis=null_hypothesis,
            columns=tuple(self.series.names),
            n_chains=len(self.series.chain_starts),
            statistic_name=statistic_name,
            statistic=statistic,
            regenerative=verdict.observed,
            pvalue=verdict.pvalue,
            # In the order drawn, the seed would make them equations for the blocks' sums.
            null_distribution=np.sort(verdict.null),
            blocks=self.blocks.in_input_order(self.series),
            settings={
                **self.series.options,
                **(settings or {}),
                "blocks": self.blocks.method,
                **self.options.settings(),
            },
        )

    def _multipliers(self, size: int, count: int) -> Floats:
        """Uncorrelated draws of variance 1, which stand for (weight - 1) / c."""
        if self.options.weights is None:
            flips = self.options.generator.integers(2, size=(size, count), dtype=bool)
            return (2 * flips.view(np.int8) - 1).astype(float)
        deviations = self.options.weights.draw(self.options.generator, size, count) - 1
        # Deviations sum to 0, which would centre the kernel. A common term undoes that.
        common = self.options.generator.standard_normal((size, 1)) / math.sqrt(count)
        return deviations / self.options.weights.constant(count) + common

    def _sided(self, beyond: Callable[[int], float]) -> float:
        """``beyond`` gives the p-value for a larger mean from 1, and for a smaller from -1."""
        if self.options.alternative == "two-sided":
            return min(1.0, 2 * min(beyond(1), beyond(-1)))
        return beyond(1 if self.options.alternative == "greater" else -1)

    def _rank(self, means: Floats, null: Floats) -> Verdict:
        observed = float(means.sum())
        rounding = 1e-10 * np.abs(means).sum()  # exact ties must count

        def beyond(side: int) -> float:
            return (1 + int(np.sum(side * (null - observed) >= -rounding))) / (1 + len(null))

        return Verdict(observed, null, self._sided(beyond))


def _whole_cycles(series: Series) -> Indices:
    """Labels for the cycles of the seasons, from each chain's first row."""
    assert series.seasons is not None
    first = np.repeat(series.seasons[series.chain_starts], series.chain_lengths)
    age = (series.seasons - first) % (series.seasons.max() + 1)
    labels = cycles(np.diff(age, append=0) < 0, series)
    if labels[-1] + 1 < _FEWEST_TEST_BLOCKS:
        raise ValueError(
            f"This test needs {_FEWEST_TEST_BLOCKS} cycles of the seasons, and the series has "
            f"{labels[-1] + 1}. Use a longer series, or test each season's anomalies."
        )
    return labels


def _gross_pvalue(means: Floats, lengths: Floats) -> float:
    """Student's test on the blocks' main effects. It errs on the safe side at any order."""
    from scipy.special import stdtr

    count, order = len(lengths), means.ndim
    mean, effects = main_effects(means, tuple_counts(lengths, order))
    spread = math.hypot(*(effects * lengths)) * math.sqrt(count / (count - 1)) / lengths.sum()
    return float(2 * stdtr(count - 1, -abs(mean) / (order * spread + 1e-15 * abs(mean))))


def _at_most(blocks: Blocks, most: int) -> Blocks:
    """Unions of independent blocks are independent, and lose only one tuple in ``most`` or so."""
    count = blocks.count
    if count <= most:
        return blocks
    labels = np.where(blocks.labels < 0, -1, blocks.labels * most // count)
    return replace(blocks, labels=labels, reason=f"{blocks.reason} ({count:,}, pooled in order)")

"""What the tests share: their units, their blocks and their null distribution."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tuplestat._core._threads import map_tasks
from tuplestat.ustat._blocks import Blocks
from tuplestat.ustat._blocks._automatic import merge_units
from tuplestat.ustat._blocks._rules import resolve_blocks
from tuplestat.ustat._data._drift import check_drift
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._hypothesis._options import ResamplingOptions
from tuplestat.ustat._hypothesis._result import HypothesisResult
from tuplestat.ustat._hypothesis._skew import coincidence_allowance, discounted, skew_allowance
from tuplestat.ustat._hypothesis._sums import count_tuples, merged, multiplied

_FEWEST_TEST_BLOCKS = 8
MOST_UNITS = 1000
_AUTO_UNITS = 240
_LENGTH_FACTOR = 1.5
_GAP_FACTOR = 6.0
_LARGEST_GAP = 0.5  # as a share of the distance from one block's start to the next
_BATCH_ENTRIES = 2**18


class Verdict(NamedTuple):
    """A between-block mean, set against its null distribution."""

    observed: float
    null: Floats
    pvalue: float
    allowance: float

    def scaled(self, factor: float) -> Verdict:
        return self._replace(observed=self.observed * factor, null=self.null * factor)


class Resampler:
    """One call of a test.

    ``units`` labels the rows, ``lengths`` counts the rows of each unit, and ``block_of`` gives each
    unit's block, or -1 in a gap.
    """

    def __init__(
        self,
        series: Series,
        options: ResamplingOptions,
        *,
        most_units: int = MOST_UNITS,
        paired: bool = False,
    ) -> None:
        self.series, self.options = series, options
        self._automatic = self._chooses_blocks = False
        self._kappa = 0.0
        series.require_variation()
        self._least_allowance = (
            coincidence_allowance(series.ranking(0), series.ranking(1)) if paired else 0.0
        )

        def short_units() -> Blocks:
            if not options.assume_stationary:
                check_drift(series)
            most = min(most_units, _AUTO_UNITS)
            self._automatic, self._chooses_blocks = True, len(series.chain_starts) < most
            units = merge_units(np.arange(series.n), series, 0.0, factor=1, fewest=1, most=most)
            return Blocks(units, "auto", "whole chains")

        found = resolve_blocks(
            options.blocks,
            series,
            auto=short_units,
            fewest=_FEWEST_TEST_BLOCKS,
            rng=self.options.generator,
        )
        self.blocks = _at_most(found, most_units)
        # Rows in no block form a last unit: they help to centre the kernel, and are then left out.
        count = self.blocks.count
        self.units = np.where(self.blocks.labels < 0, count, self.blocks.labels)
        self.lengths = np.bincount(self.units)
        self.block_of = np.arange(len(self.lengths))
        self.block_of[count:] = -1

    def choose_blocks(self, kappa: float, *, leave_gaps: bool = True) -> None:
        """Merges the units for a memory of ``kappa`` units, unless the user chose the blocks.

        The blocks are equally long, since the skewed sums of cycles make the tests over-reject.
        Where the series is too short for blocks many memories long, gaps keep neighbours apart.
        """
        if not self._chooses_blocks:
            return
        self._kappa = kappa
        labels = merge_units(
            self.units, self.series, kappa, factor=_LENGTH_FACTOR, fewest=_FEWEST_TEST_BLOCKS
        )
        block_of = labels[np.cumsum(self.lengths) - 1]
        sizes = np.bincount(block_of)
        gaps = np.floor(sizes * np.minimum((_GAP_FACTOR * kappa / sizes) ** 2, _LARGEST_GAP))
        gaps[labels[self.series.chain_starts]] = 0
        age = np.arange(len(block_of)) - (np.cumsum(sizes) - sizes)[block_of]
        self.block_of = np.where(age < gaps[block_of], -1, block_of) if leave_gaps else block_of
        reason = f"runs of rows, for a memory of {kappa * self.lengths.mean():.3g} rows"
        skipped = self.lengths[self.block_of < 0].sum()
        if skipped:
            reason += f", with {skipped:,} rows left as gaps between them"
        self.blocks = Blocks(self.block_of[self.units], "auto", reason)

    def compare(self, unit_sums: Sequence[Floats]) -> list[Verdict]:
        """Tests each kernel, given by its sums over units, on the same multipliers."""
        order, count = unit_sums[0].ndim, int(self.block_of.max()) + 1
        lengths = self.block_totals(self.lengths)
        tuples = count_tuples(lengths, order)
        plain = [merged(sums, self.block_of) / tuples for sums in unit_sums]
        allowances = list(map(self._allowance, unit_sums, plain))
        means = [discounted(each, lengths, by) for each, by in zip(plain, allowances, strict=True)]
        size = max(1, _BATCH_ENTRIES // count ** max(order - 1, 1))
        batches = (
            self._multipliers(min(size, self.options.n_resamples - done), count)
            for done in range(0, self.options.n_resamples, size)
        )

        def replicate(multipliers: Floats) -> list[Floats]:
            return [multiplied(mean, multipliers) for mean in means]

        nulls = np.hstack(list(map_tasks(replicate, batches, self.options.workers)))
        return list(map(self._verdict, plain, means, nulls, allowances))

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
            null_distribution=verdict.null.copy(),
            blocks=self.blocks.in_input_order(self.series),
            settings={
                **(settings or {}),
                "blocks": self.blocks.method,
                "skew_allowance": verdict.allowance,
                **self.options.settings(),
            },
        )

    def _allowance(self, unit_sums: Floats, means: Floats) -> float:
        """Skew is measured on short units, which the user's own blocks do not have."""
        side = "greater" if means.sum() > 0 else "less"
        if self.options.alternative not in (side, "two-sided"):
            return 0.0
        measured = skew_allowance(unit_sums, self.lengths, self._kappa) if self._automatic else 0.0
        return max(measured, self._least_allowance)

    def _multipliers(self, size: int, count: int) -> Floats:
        """Uncorrelated draws of variance 1, which stand for (weight - 1) / c."""
        if self.options.weights is None:
            return self.options.generator.integers(2, size=(size, count), dtype=bool) * 2.0 - 1.0
        deviations = self.options.weights.draw(self.options.generator, size, count) - 1
        # Deviations sum to 0, which would centre the kernel. A common term undoes that.
        common = self.options.generator.standard_normal((size, 1)) / math.sqrt(count)
        return deviations / self.options.weights.constant(count) + common

    def _verdict(self, plain: Floats, means: Floats, null: Floats, allowance: float) -> Verdict:
        """``means`` is ``plain`` less the allowance, and ``null`` holds its replicates."""
        observed = float(plain.sum())
        null = null + (observed - means.sum())
        rounding = 1e-10 * np.abs(plain).sum()  # exact ties must count
        greater = (1 + np.sum(null >= observed - rounding)) / (1 + len(null))
        less = (1 + np.sum(null <= observed + rounding)) / (1 + len(null))
        pvalues = {"greater": greater, "less": less, "two-sided": min(1, 2 * min(greater, less))}
        return Verdict(observed, null, float(pvalues[self.options.alternative]), allowance)


def _at_most(blocks: Blocks, most: int) -> Blocks:
    """Unions of independent blocks are independent, and lose only one tuple in ``most`` or so."""
    count = blocks.count
    if count <= most:
        return blocks
    labels = np.where(blocks.labels < 0, -1, blocks.labels * most // count)
    return replace(blocks, labels=labels, reason=f"{blocks.reason} ({count:,}, pooled in order)")

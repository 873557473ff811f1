"""What the tests share: their options, their blocks and their null distribution.

A test sums its kernel once, over a few hundred short units. The memory seen in those sums decides
how the units merge into blocks, and every replicate is then a product of small matrices.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tuplestat._core._checks import check_choice, check_integer
from tuplestat._core._threads import map_tasks, resolve_workers
from tuplestat.ustat._blocks import Blocks
from tuplestat.ustat._blocks._automatic import merge_units
from tuplestat.ustat._blocks._rules import resolve_blocks
from tuplestat.ustat._blocks._weights import WEIGHT_NAMES, as_weights
from tuplestat.ustat._data._drift import check_drift
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats, Indices
from tuplestat.ustat._hypothesis._result import HypothesisResult
from tuplestat.ustat._hypothesis._skew import coincidence_allowance, discounted, skew_allowance
from tuplestat.ustat._hypothesis._sums import count_tuples, merged, multiplied

ALTERNATIVES = ("two-sided", "greater", "less")
MULTIPLIER_NAMES = ("signs", *WEIGHT_NAMES)
FEWEST_BLOCKS = 8
MOST_BLOCKS = 1000
MAX_RESAMPLES = 1_000_000
_AUTO_UNITS = 240
_LENGTH_FACTOR = 1.5
_GAP_FACTOR = 6.0
_LARGEST_GAP = 0.5  # as a share of the distance from one block's start to the next
_BATCH_ENTRIES = 2**18


class Outcome(NamedTuple):
    """A between-block mean, set against its null distribution."""

    observed: float
    null: Floats
    pvalue: float
    allowance: float

    def scaled(self, factor: float) -> Outcome:
        return self._replace(observed=self.observed * factor, null=self.null * factor)


class Design:
    """One call of a test. ``units`` labels the rows, and ``lengths`` counts the rows of each."""

    def __init__(
        self,
        series: Series,
        *,
        blocks: object,
        weights: object,
        n_resamples: int,
        assume_stationary: bool,
        rng: Any,
        workers: int,
        alternative: str = "greater",
        most_units: int = MOST_BLOCKS,
        paired: bool = False,
    ) -> None:
        self.series, self.workers = series, resolve_workers(workers)
        self._alternative = check_choice("alternative", alternative, ALTERNATIVES)
        self._n_resamples = check_integer("n_resamples", n_resamples, 19, MAX_RESAMPLES)
        if isinstance(weights, str):
            check_choice("weights", weights, MULTIPLIER_NAMES)
        self._weights = (
            None if isinstance(weights, str) and weights == "signs" else as_weights(weights)
        )
        self._rng = np.random.default_rng(rng)
        self._settings = {
            "alternative": alternative,
            "weights": "signs" if self._weights is None else self._weights.name,
            "n_resamples": self._n_resamples,
            "assume_stationary": bool(assume_stationary),
            "rng": int(rng) if isinstance(rng, int | np.integer) else None,
        }
        self._automatic = self._chooses_blocks = False
        self._kappa = 0.0
        series.require_variation()
        self._least_allowance = (
            coincidence_allowance(series.ranking(0), series.ranking(1)) if paired else 0.0
        )

        def short_units() -> Blocks:
            if not assume_stationary:
                check_drift(series)
            most = min(most_units, _AUTO_UNITS)
            self._automatic, self._chooses_blocks = True, len(series.chain_starts) < most
            units = merge_units(np.arange(series.n), series, 0.0, factor=1, fewest=1, most=most)
            return Blocks(units, "auto", "whole chains")

        found = resolve_blocks(
            blocks, series, auto=short_units, fewest=FEWEST_BLOCKS, rng=self._rng
        )
        self.blocks = _at_most(found, most_units)
        # Rows in no block form a last unit: they help to centre the kernel, and are then left out.
        count = self.blocks.count
        self.units = np.where(self.blocks.labels < 0, count, self.blocks.labels)
        self.lengths = np.bincount(self.units)
        self.groups = np.arange(len(self.lengths))
        self.groups[count:] = -1

    def choose_blocks(self, kappa: float, *, leave_gaps: bool = True) -> None:
        """Merges the units for a memory of ``kappa`` units, unless the user chose the blocks.

        The blocks are equally long, since the skewed sums of cycles make the tests over-reject.
        Where the series is too short for blocks many memories long, gaps keep neighbours apart.
        """
        if not self._chooses_blocks:
            return
        self._kappa = kappa
        labels = merge_units(
            self.units, self.series, kappa, factor=_LENGTH_FACTOR, fewest=FEWEST_BLOCKS
        )
        groups = labels[np.cumsum(self.lengths) - 1]
        sizes = np.bincount(groups)
        gaps = np.floor(sizes * np.minimum((_GAP_FACTOR * kappa / sizes) ** 2, _LARGEST_GAP))
        gaps[labels[self.series.chain_starts]] = 0
        age = np.arange(len(groups)) - (np.cumsum(sizes) - sizes)[groups]
        self.groups = np.where(age < gaps[groups], -1, groups) if leave_gaps else groups
        reason = f"runs of rows, for a memory of {kappa * self.lengths.mean():.3g} rows"
        skipped = self.lengths[self.groups < 0].sum()
        if skipped:
            reason += f", with {skipped:,} rows left as gaps between them"
        self.blocks = Blocks(self.groups[self.units], "auto", reason)

    def compare(self, unit_sums: Sequence[Floats]) -> list[Outcome]:
        """Tests each kernel, given by its sums over units, on the same multipliers."""
        order, count = unit_sums[0].ndim, int(self.groups.max()) + 1
        lengths = self.block_totals(self.lengths)
        tuples = count_tuples(lengths, order)
        plain = [merged(sums, self.groups) / tuples for sums in unit_sums]
        allowances = list(map(self._allowance, unit_sums, plain))
        means = [discounted(each, lengths, by) for each, by in zip(plain, allowances, strict=True)]
        size = max(1, _BATCH_ENTRIES // count ** max(order - 1, 1))
        batches = (
            self._multipliers(min(size, self._n_resamples - done), count)
            for done in range(0, self._n_resamples, size)
        )

        def replicate(multipliers: Floats) -> list[Floats]:
            return [multiplied(mean, multipliers) for mean in means]

        nulls = np.hstack(list(map_tasks(replicate, batches, self.workers)))
        return list(map(self._outcome, plain, means, nulls, allowances))

    def block_totals(self, by_unit: Floats | Indices) -> Floats:
        return np.bincount(self.groups + 1, by_unit)[1:].astype(float)

    def result(
        self,
        test: str,
        outcome: Outcome,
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
            regenerative=outcome.observed,
            pvalue=outcome.pvalue,
            null_distribution=outcome.null.copy(),
            blocks=self.blocks.in_input_order(self.series),
            settings={
                **(settings or {}),
                "blocks": self.blocks.method,
                "skew_allowance": outcome.allowance,
                **self._settings,
            },
        )

    def _allowance(self, unit_sums: Floats, means: Floats) -> float:
        """Skew is measured on short units, which the user's own blocks do not have."""
        side = "greater" if means.sum() > 0 else "less"
        if self._alternative not in (side, "two-sided"):
            return 0.0
        measured = skew_allowance(unit_sums, self.lengths, self._kappa) if self._automatic else 0.0
        return max(measured, self._least_allowance)

    def _multipliers(self, size: int, count: int) -> Floats:
        """Uncorrelated draws of variance 1, which stand for (weight - 1) / c."""
        if self._weights is None:
            return self._rng.integers(2, size=(size, count), dtype=bool) * 2.0 - 1.0
        deviations = self._weights.draw(self._rng, size, count) - 1
        # Deviations sum to 0, which would centre the kernel. A common term undoes that.
        common = self._rng.standard_normal((size, 1)) / math.sqrt(count)
        return deviations / self._weights.constant(count) + common

    def _outcome(self, plain: Floats, means: Floats, null: Floats, allowance: float) -> Outcome:
        """``means`` is ``plain`` less the allowance, and ``null`` holds its replicates."""
        observed = float(plain.sum())
        null = null + (observed - means.sum())
        rounding = 1e-10 * np.abs(plain).sum()  # exact ties must count
        greater = (1 + np.sum(null >= observed - rounding)) / (1 + len(null))
        less = (1 + np.sum(null <= observed + rounding)) / (1 + len(null))
        pvalues = {"greater": greater, "less": less, "two-sided": min(1, 2 * min(greater, less))}
        return Outcome(observed, null, float(pvalues[self._alternative]), allowance)


def _at_most(blocks: Blocks, most: int) -> Blocks:
    """Unions of independent blocks are independent, and lose only one tuple in ``most`` or so."""
    count = blocks.count
    if count <= most:
        return blocks
    labels = np.where(blocks.labels < 0, -1, blocks.labels * most // count)
    return replace(blocks, labels=labels, reason=f"{blocks.reason} ({count:,}, pooled in order)")

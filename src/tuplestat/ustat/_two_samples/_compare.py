"""How two series differ in one statistic."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from tuplestat._core._checks import as_generator, check_choice, check_integer, check_number
from tuplestat._core._progress import Progress
from tuplestat._core._threads import resolve_workers
from tuplestat.ustat._blocks._automatic import Choice, auto_blocks
from tuplestat.ustat._blocks._rules import is_automatic, require_length, resolve_blocks
from tuplestat.ustat._blocks._weights import Weights, efron
from tuplestat.ustat._data._drift import check_drift
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats
from tuplestat.ustat._estimators._estimator import Estimator, Run
from tuplestat.ustat._estimators._replicates import Blocked, Draws, replicate
from tuplestat.ustat._hypothesis._options import MAX_RESAMPLES
from tuplestat.ustat._intervals import ALTERNATIVES, Estimate, summarise
from tuplestat.ustat._kernels._builtin import SHARE
from tuplestat.ustat._kernels._catalog import NAMED, as_kernel
from tuplestat.ustat._kernels._distribution import Quantile
from tuplestat.ustat._kernels._kernel import UNBOUNDED, Kernel
from tuplestat.ustat._two_samples._estimators import Difference, FunctionAcross, Share, Shifts
from tuplestat.ustat._two_samples._result import CompareResult
from tuplestat.ustat._two_samples._samples import Samples, calm_factors, read_samples

ACROSS = ("auc", "shift")
_UNSEEN_ROWS = 0.4


def compare(
    x: Any,
    y: Any,
    statistic: Any = "auc",
    *,
    paired: bool = False,
    null: float | None = None,
    alternative: str = "two-sided",
    blocks: Any = "auto",
    chains: Any = None,
    missing: Any = None,
    nan_policy: str = "raise",
    n_resamples: int = 1999,
    assume_stationary: bool = False,
    rng: Any = 0,
    workers: int = -1,
    progress: bool = True,
) -> CompareResult:
    """Compare two stationary series by one statistic, with its interval and its p-value.

    Parameters
    ----------
    x, y : array_like, or pandas or polars objects
        Each in time order. Their lengths and their memories may differ.
    statistic : str, Kernel or callable
        "auc" is P(x < y) + P(x = y) / 2, whose test is Mann and Whitney's. "shift" is Hodges and
        Lehmann's median of y - x over all pairs. Another name, or a kernel from `kernel`, `smooth`,
        `cdf` or `quantile`, gives y's statistic less x's. A plain ``function(a, b)`` is averaged
        over every row a of x with every row b of y, and gets arrays that broadcast.
    paired : bool
        Whether x and y were observed together, row by row. They may then depend on each other.
    null : float, optional
        The value to test. The default is 0.5 for "auc", and otherwise 0.
    alternative : {"two-sided", "greater", "less"}
        Where the statistic lies if the null is false. "greater" says that y is the larger.
    blocks, chains
        As for `bootstrap`. A rule or a name applies to both series; only pairs can take labels.
    missing, nan_policy, n_resamples, assume_stationary, rng, workers, progress
        As for `bootstrap`.

    Returns
    -------
    CompareResult

    Examples
    --------
    >>> from tuplestat import simulate, ustat
    >>> x, y = simulate.ar1(400, 0.5, rng=1), simulate.ar1(900, 0.3, rng=2) + 0.5
    >>> shift = ustat.compare(x, y, "shift")
    >>> low, high = shift.confidence_interval()
    >>> shift.pvalue < 0.01 and low < 0.5 < high
    True
    """
    check_choice("alternative", alternative, ALTERNATIVES)
    n_resamples = check_integer("n_resamples", n_resamples, 99, MAX_RESAMPLES)
    generator, run = as_generator(rng), Run(resolve_workers(workers), bool(progress))
    samples = read_samples(x, y, paired, blocks, chains, missing, nan_policy)
    described, estimator = _bind(statistic, samples, run)
    null = described.usual if null is None else check_number("null", null)
    choices = _choose_blocks(samples, estimator, blocks, assume_stationary, generator)
    estimate = _estimate(described, estimator, samples, choices, n_resamples, generator, run)
    return CompareResult(
        estimate=replace(estimate, null=null),
        names=samples.names,
        lengths=(samples.x.n, samples.y.n),
        own=(estimator.x.value(), estimator.y.value())
        if isinstance(estimator, Difference)
        else None,
        blocks=tuple(
            c.blocks.in_input_order(s) for c, s in zip(choices, samples.blocked, strict=True)
        ),
        samples=(samples.x.columns[0], samples.y.columns[0]),
        settings={
            "paired": bool(paired),
            "alternative": alternative,
            "blocks": choices[0].blocks.method,
            "n_resamples": n_resamples,
            "assume_stationary": bool(assume_stationary),
            "rng": int(rng) if isinstance(rng, int | np.integer) else None,
        },
    )


@dataclass(repr=False, eq=False)
class _Described(Kernel):
    """What intervals need to know of a statistic of two samples."""

    name: str
    bounds: tuple[float, float] = UNBOUNDED
    usual: float = 0.0  # its null

    def _bind(self, series: Series, run: Run) -> NoReturn:
        raise TypeError(f"{self.name!r} needs two samples.")


def _bind(statistic: Any, samples: Samples, run: Run) -> tuple[_Described, Estimator]:
    x, y = samples.x, samples.y
    for series in (x, y):
        require_length(series)
    if (
        isinstance(statistic, str)
        and check_choice("statistic", statistic, [*ACROSS, *NAMED]) in ACROSS
    ):
        samples.require_one_column(repr(statistic))
        if statistic == "auc":
            return _Described("auc", SHARE, 0.5), Share(x.ranking(0), y.ranking(0), 0.0, above=True)
        x.require_distances("a shift")
        return _Described("shift"), Quantile(Shifts(x.ranking(0), y.ranking(0)), 0.5, x.n + y.n)
    kernel = as_kernel(statistic)
    if not isinstance(statistic, str | Kernel):
        x.require_distances("your own kernel")
        return _Described(kernel.name), FunctionAcross(statistic, samples, run)
    width = kernel.bounds[1] - kernel.bounds[0]
    difference = Difference(kernel.bind(x, run), kernel.bind(y, run), x.n)
    return _Described(f"difference in {kernel.name}", (-width, width)), difference


def _choose_blocks(
    samples: Samples, estimator: Estimator, blocks: Any, stationary: bool, rng: np.random.Generator
) -> list[Choice]:
    for series in samples.blocked:
        series.require_variation()
        if is_automatic(blocks) and not stationary:
            check_drift(series)
    if not is_automatic(blocks):
        choices = [Choice(resolve_blocks(blocks, series, rng=rng)) for series in samples.blocked]
        if any(choice.blocks.labels.min() < 0 for choice in choices):
            raise ValueError(
                "These blocks leave some rows out. Drop those rows, or use other blocks."
            )
        return choices
    parts = np.split(estimator.influence(), [samples.x.n])
    parts = parts if samples.joint is None else [parts[0] + parts[1]]
    choices = [
        auto_blocks(series, influence, estimator.most_blocks)
        for series, influence in zip(samples.blocked, parts, strict=True)
    ]
    factors = calm_factors([c.widening for c in choices], [float(part.std()) for part in parts])
    return [c._replace(widening=c.widening * k) for c, k in zip(choices, factors, strict=True)]


@dataclass(frozen=True)
class _Stratified(Weights):
    """Efron's weights, drawn for each series' blocks on their own."""

    counts: Sequence[int]
    name = "efron"
    c = 1.0

    def draw(self, rng: np.random.Generator, size: int, count: int) -> Floats:
        return self.draw_columns(rng, count, size).T

    def draw_columns(self, rng: np.random.Generator, count: int, size: int) -> Floats:
        return np.vstack([efron().draw_columns(rng, own, size) for own in self.counts])


def _estimate(
    described: _Described,
    estimator: Estimator,
    samples: Samples,
    choices: list[Choice],
    n_resamples: int,
    rng: np.random.Generator,
    run: Run,
) -> Estimate:
    counts = [choice.blocks.count for choice in choices]
    offset = counts[0] if samples.joint is None else 0
    blocked = Blocked.of(
        estimator, np.append(choices[0].blocks.labels, choices[-1].blocks.labels + offset)
    )
    draws = Draws(_Stratified(counts), n_resamples, int(rng.integers(2**63)))
    with Progress(n_resamples, "replicates", show=run.progress) as progress:
        replicates = replicate(blocked, draws, run.workers, progress.advance)
    # Each series' part of the variance takes its own leftover and its own widening.
    shares = np.add.reduceat(blocked.influence**2, [0, offset][: len(counts)]) + 1e-300
    shares /= shares.sum()
    whole = shares * [1 + choice.blocks.leftover for choice in choices]
    widened = whole * [choice.widening**2 for choice in choices]
    joined = Choice(
        replace(choices[0].blocks, leftover=float(whole.sum() - 1)),
        widening=math.sqrt(widened.sum() / whole.sum()),
    )
    if described.bounds is SHARE:
        blocked, replicates = _with_unseen_overlap(blocked, replicates, samples, choices, rng)
    estimate = summarise(described, samples.x, blocked, replicates, joined, c=1.0)
    degrees = widened.sum() ** 2 / np.sum(widened**2 / np.subtract(counts, 1))  # Welch's
    return replace(estimate, count=1 + round(degrees))


def _with_unseen_overlap(
    blocked: Blocked,
    replicates: Floats,
    samples: Samples,
    choices: list[Choice],
    rng: np.random.Generator,
) -> tuple[Blocked, Floats]:
    """Samples that hardly overlap leave reweighting nothing to vary, yet their laws may overlap.

    So the AUC gets further noise, which is a part of one independent row at complete separation.
    """
    rows = [
        series.n / (1 + 2 * series.ranking(0).memory)
        if choice.memory is not None
        else choice.blocks.count
        for series, choice in zip(samples.blocked, choices, strict=True)
    ]
    error = _UNSEEN_ROWS * (2 * blocked.centre - 1) ** 4 / min(rows)
    values = replicates[0] + error * rng.standard_normal(replicates.shape[1])
    influence = np.append(blocked.influence, np.array([error, -error]) / math.sqrt(2))
    return replace(blocked, influence=influence), np.array([values, np.hypot(replicates[1], error)])

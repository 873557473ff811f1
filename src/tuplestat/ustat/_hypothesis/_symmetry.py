"""Whether a series' marginal distribution is symmetric."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tuplestat._core._checks import check_number
from tuplestat._core._errors import InputError, Option
from tuplestat._core._threads import map_tasks
from tuplestat.ustat._data._series import as_series
from tuplestat.ustat._data._types import Floats
from tuplestat.ustat._hypothesis._gridding import HALF_WIDTH, STEP, add_bumps
from tuplestat.ustat._hypothesis._options import ResamplingOptions
from tuplestat.ustat._hypothesis._resampler import Resampler, Verdict
from tuplestat.ustat._hypothesis._result import HypothesisResult
from tuplestat.ustat._hypothesis._sums import memory_of, without_repeats

_KNOWN_BANDWIDTH, _ESTIMATED_BANDWIDTH = 1.0, 0.5
_WIDEST_BANDWIDTH = 100
_MAX_GRID_ENTRIES = 50_000_000
_CENTER_SHIFTS = (-2, -1.5, -1, -0.5, 0.5, 1, 1.5, 2)  # in standard errors of the mean


def symmetry_test(
    x: ArrayLike,
    center: float | None = None,
    bandwidth: float | None = None,
    *,
    method: str = "calibrated",
    blocks: object = "auto",
    weights: object = "signs",
    n_resamples: int = 1999,
    chains: ArrayLike | None = None,
    period: float | str | None = None,
    missing: Any = None,
    nan_policy: str = "raise",
    assume_stationary: bool = False,
    rng: Any = 0,
    workers: int = -1,
) -> HypothesisResult:
    """Test whether the marginal distribution of a stationary series is symmetric.

    The statistic estimates the integral of (f(center + u) - f(center - u))^2 with a Gaussian
    kernel, for the density f. The series need not have a density: ties are allowed.

    Parameters
    ----------
    x : array_like
        One column, in time order.
    center : float, optional
        The centre of symmetry. By default it is unknown: the p-value is then the largest over
        centres within two standard errors of the mean.
    bandwidth : float, optional
        In units of the root mean square about the centre. The default is 1 for a known centre and
        0.5 for an estimated one.
    method : {"calibrated", "bootstrap"}
        The default p-value allows for the memory left between blocks, and has no floor.
        "bootstrap" is the paper's: the rank of the between-block value among its replicates.
    blocks : "auto", "iid", rule or array_like
        "auto" takes equal runs of rows, as long as the memory of the series requires. Otherwise
        give a rule from `ustat.blocks`, or one label a row. At least 8 blocks are needed.
    weights : str or Weights
        Of the replicates. "signs" flips whole blocks; any scheme of `ustat.weights` serves too.
    n_resamples : int
        The size of the null distribution.
    period : number or str, optional
        As for `bootstrap`. The law is that over whole cycles, of which the blocks are then made.
    chains, missing, nan_policy
        As for `bootstrap`.
    assume_stationary : bool
        Skip the check that refuses a drifting series under automatic blocks.
    rng : optional
        Whatever `numpy.random.default_rng` takes.
    workers : int
        Threads, or -1 for all CPUs. They do not change the result.

    Returns
    -------
    HypothesisResult

    Examples
    --------
    >>> from tuplestat import simulate, ustat
    >>> ustat.symmetry_test(simulate.queue(2000, load=0.3)).pvalue < 0.01
    True
    """
    series = as_series(
        x, chains, period=period, missing=missing, nan_policy=nan_policy, blocks=blocks
    )
    series = series.select(series.measured())
    if len(series.names) != 1:
        raise ValueError(
            f"symmetry_test takes one column, but the data have {len(series.names)}: "
            f"{list(series.names[:8])}. Select one."
        )
    series.require_distances("the test of symmetry")
    known = center is not None
    if bandwidth is None:
        bandwidth = _KNOWN_BANDWIDTH if known else _ESTIMATED_BANDWIDTH
    if not 0 < check_number("bandwidth", bandwidth) <= _WIDEST_BANDWIDTH:
        raise InputError(
            "{option:name} must be above 0 and at most {widest}, not {bandwidth!r}. "
            "Its unit is the root mean square of the series about the centre.",
            option=Option("bandwidth"),
            widest=_WIDEST_BANDWIDTH,
            bandwidth=bandwidth,
        )
    middle = check_number("center", center) if known else float(series.columns[0].mean())
    options = ResamplingOptions(
        method=method,
        blocks=blocks,
        weights=weights,
        n_resamples=n_resamples,
        assume_stationary=assume_stationary,
        rng=rng,
        workers=workers,
    )
    resampler = Resampler(series, options)
    z = series.columns[0] - middle
    if not known:
        z -= z.mean()  # what rounding left of a large offset
    width = _to_bandwidths(z, float(bandwidth), len(resampler.lengths))
    bumps = _Bumps(z, resampler)
    verdict = _about_known(bumps, resampler) if known else _about_estimated(bumps, resampler)
    about = f"{middle:g}" if known else f"some centre (the mean is {middle:.5g})"
    result = resampler.result(
        "Symmetry test",
        verdict.scaled(2 / width),
        null_hypothesis=f"{series.names[0]} is distributed symmetrically about {about}",
        statistic_name="Squared asymmetry",
        statistic=2 * bumps.total() / (series.n**2 * width),
        settings={"center": middle if known else None, "bandwidth": float(bandwidth)},
    )
    return replace(result, center=middle)


def _to_bandwidths(z: Floats, bandwidth: float, units: int) -> float:
    """Rescales ``z`` in place, and returns the bandwidth in its old units."""
    largest = float(np.abs(z).max())
    z /= largest  # the squares must neither overflow nor vanish
    width = bandwidth * math.sqrt(np.mean(z**2))
    farthest = _MAX_GRID_ENTRIES * STEP / units
    if width * farthest < 1:
        raise InputError(
            "{option} is too narrow: the farthest value lies more than {farthest:,.0f} "
            "bandwidths from the centre. Use a wider one.",
            option=Option("bandwidth", bandwidth),
            farthest=farthest,
        )
    z /= width
    return width * largest


class _Bumps:
    """The kernel K(z_s - z_t) - K(z_s + z_t), for the normal density K, as a dot product."""

    def __init__(self, z: Floats, resampler: Resampler) -> None:
        nodes = int(np.abs(z).max() / STEP) + 2 * HALF_WIDTH + 2
        bumps, slopes = np.zeros((len(resampler.lengths), nodes)), np.zeros(nodes)
        add_bumps(z, resampler.units, bumps, slopes)
        self.z, self.z_by_unit = z, np.bincount(resampler.units, z).astype(float)
        self._features, self._slope = _odd_part(bumps), _odd_part(slopes) / len(z)

    def total(self) -> float:
        """The kernel summed over all ordered pairs of distinct rows."""
        diagonal = -np.expm1(-2 * self.z**2).sum() / math.sqrt(2 * math.pi)
        return float(np.sum(self._features.sum(axis=0) ** 2) - diagonal)

    def sums(self, *, projected: bool) -> Floats:
        """Between units. Once projected, their total ignores a small shift of the centre."""
        features = self._features
        if projected:
            features = features - np.outer(self.z_by_unit, self._slope)
        return without_repeats(features @ features.T)


def _odd_part(on_grid: Floats) -> Floats:
    """Reflects the nodes below 0, and scales by the weight of the trapezoid rule."""
    odd = on_grid[..., HALF_WIDTH:].copy()
    odd[..., :HALF_WIDTH] -= on_grid[..., HALF_WIDTH - 1 :: -1]
    odd *= math.sqrt(STEP / math.pi)
    return odd


def _about_known(bumps: _Bumps, resampler: Resampler) -> Verdict:
    sums = bumps.sums(projected=False)
    resampler.choose_blocks(memory_of(sums, resampler.lengths))
    return resampler.compare([sums])


def _about_estimated(bumps: _Bumps, resampler: Resampler) -> Verdict:
    """The least significant verdict over the plausible centres.

    One long excursion drags the mean, and every other block then leans the opposite way. The
    projection removes that only to first order. Flipping blocks about the true centre is valid
    however far they stray, so the test must fail at every centre that could be the true one.
    """
    sums = bumps.sums(projected=True)
    kappa = max(memory_of(each, resampler.lengths) for each in (sums, bumps.z_by_unit))
    resampler.choose_blocks(kappa)
    totals, lengths = (
        resampler.block_totals(bumps.z_by_unit),
        resampler.block_totals(resampler.lengths),
    )
    error = math.sqrt(np.sum(totals**2) * len(totals) / (len(totals) - 1)) / lengths.sum()

    def shifted(shift: float) -> Floats:
        return _Bumps(bumps.z - shift * error, resampler).sums(projected=True)

    threads = resampler.options.workers if len(bumps.z) > 20_000 else 1
    return resampler.compare([sums, *map_tasks(shifted, _CENTER_SHIFTS, threads)])

"""Refuses series that are not stationary, which no block bootstrap can serve, and says why.

Everything is judged on ranks, and all but seasons on their means over up to 100 stretches.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from functools import cache
from typing import NoReturn

import numpy as np

from tuplestat._core._errors import InputError, Option, Remedy
from tuplestat.ustat._data._cosines import Noise, excursion, without_step
from tuplestat.ustat._data._memory import periodogram
from tuplestat.ustat._data._ranking import Ranking, rank_scores
from tuplestat.ustat._data._seasons import CYCLE_DAYS
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._times import in_days
from tuplestat.ustat._data._types import Floats, Indices

_FEWEST_ROWS, _STRETCHES, _CHAIN_STRETCHES = 20, 100, 20
# Von Neumann ratios. Independent stretches give about 2, and a random walk about 0.07.
_WANDERING, _WARMING_UP, _SETTLED = 0.14, 0.8, 1.4
_LEVEL, _CHAINS_LEVEL = 0.002, 0.01  # for all the columns together
_DRAWS = 2000
_NOTABLE_EXCURSION = 1.36  # Kolmogorov's 5% point
_SEASONS_SHARE, _SEASONS_PEAK, _SEASON_ROWS = 0.1, 50, 2**14
_PARTS, _SHORTEST_COMPARED = 5, 50

_DIFFERENCE = Remedy(
    "Difference or detrend it (for prices, take log returns). "
    "To test it for a trend, use ustat.trend_test",
    "Pass --difference, or --log-returns for prices, or detrend it. "
    "To test it for a trend, run tuplestat trend",
)
_SPLIT = Remedy(
    "To test and place the change, use ustat.change_test, and to measure it, ustat.compare. "
    "Otherwise analyse the two parts separately",
    "To test and place the change, run tuplestat change, and to measure it, tuplestat compare "
    "with --split. Otherwise analyse the two parts separately",
)


def check_drift(series: Series, columns: int | None = None) -> None:
    """Raises for the first column with seasons, a shift, a trend, or chains that disagree.

    ``columns`` is how many the call checks in all, if it checks them one by one.
    """
    series, columns = series.within_seasons(), columns or len(series.names)
    for column, name in enumerate(series.names if series.n >= _FEWEST_ROWS else ()):
        ranking = series.ranking(column)
        if len(series.chain_starts) > 1:
            _check_chains(name, series, column)
        if (period := _season(ranking)) is not None:
            fault = f"has seasons: it repeats about every {period:,.{int(period < 20)}f} rows"
            _refuse(name, fault, _name_period(period, series))
        _check_level(name, ranking, columns)


def _name_period(rows: float, series: Series) -> Remedy:
    """A cycle of the calendar, if the dates show one of about that length."""
    period: object = round(rows) if abs(rows / round(rows) - 1) < 0.01 else round(rows, 1)
    if series.times is not None and series.times.dtype.kind == "M":
        days = rows * in_days(np.ptp(series.times)) / (series.chain_lengths.max() - 1)
        for cycle, span in CYCLE_DAYS.items():
            if abs(days / span - 1) < 0.1:
                steps = round(span * rows / days)
                return Remedy(
                    f"Pass period={cycle!r}, or period={steps} to ustat.trend_test or "
                    "ustat.change_test",
                    f"Pass --period {cycle}, or --period {steps} to tuplestat trend or "
                    "tuplestat change",
                )
    return Remedy(
        f"Pass period={period!r}, which ustat.trend_test and ustat.change_test take too",
        f"Pass --period {period}, as you would to run tuplestat trend or tuplestat change",
    )


def _refuse(name: Hashable, fault: str, remedy: str | Remedy, counter: bool = False) -> NoReturn:
    hint = "If it is a time or a counter, name the other columns with --columns. " * counter
    raise InputError(
        "Column {name!r} {fault}. {remedy}. "
        "{columns}If you know that it is stationary, pass {option}.",
        name=name,
        fault=fault,
        remedy=remedy,
        columns=Remedy("", hint),
        option=Option("assume_stationary", True),
    )


def _edges(n: int, count: int) -> Indices:
    return -(-np.arange(count + 1) * n // count)


def _stretch_means(values: Floats, count: int) -> Floats:
    edges = _edges(len(values), count)
    return np.add.reduceat(values, edges[:-1]) / (edges[1:] - edges[:-1])


def _von_neumann_ratio(centred: Floats) -> float:
    steps, spread = centred[1:] - centred[:-1], centred @ centred
    return float(steps @ steps / spread) if spread > 1e-20 else math.inf


@cache
def _noise(count: int) -> Noise:
    return Noise(count)


def _is_trend(residuals: Floats, time: Floats, lean: float, level: float) -> bool:
    if not _is_settled(residuals):
        return False
    noise = _noise(len(residuals))
    return bool(2 * noise.fit(residuals).contrast_tail(noise.variances_of(time), lean) < level)


def _check_level(name: Hashable, ranking: Ranking, columns: int) -> None:
    n = len(ranking.order)
    count, level = min(n, _STRETCHES), _LEVEL / columns
    means = _stretch_means(ranking.scores, count)
    means -= means.mean()
    farthest = excursion(means)[1]
    if farthest > _NOTABLE_EXCURSION * math.sqrt(means @ means) + 1e-9:
        time: Floats = np.arange(count, dtype=float) - (count - 1) / 2
        lean = float(time @ means)
        stepped, sloped = (
            without_step(means, _best_step(means)),
            means - time * (lean / (time @ time)),
        )
        if stepped @ stepped < sloped @ sloped and _is_shift(stepped, farthest, level):
            rows = _best_step(ranking.scores)
            fault = f"drifts: its level shifts after about {rows:,} of its {n:,} rows"
            _refuse(name, fault, _SPLIT)
        if _is_trend(sloped, time, lean, level):
            side = "an upward" if lean > 0 else "a downward"
            _refuse(name, f"drifts: it has {side} trend", _DIFFERENCE, counter=True)
    ratio = _von_neumann_ratio(means)
    if ratio < _WANDERING / columns**0.25:
        fault = (
            "drifts: it wanders like a random walk or a trend, too slowly for a stationary series "
            f"of this length (von Neumann ratio {ratio:.2g})"
        )
        _refuse(name, fault, _DIFFERENCE, counter=True)


def _best_step(centred: Floats) -> int:
    """How many values come before it, by least squares."""
    before = np.arange(1.0, len(centred))
    return int(np.argmax(np.cumsum(centred[:-1]) ** 2 / (before * before[::-1]))) + 1


def _is_settled(residuals: Floats) -> bool:
    """Where a step or a slope leaves memory behind, more of that could explain them."""
    return _von_neumann_ratio(residuals) > _SETTLED


def _is_shift(residuals: Floats, farthest: float, level: float) -> bool:
    if not _is_settled(residuals):
        return False
    fit = _noise(len(residuals)).fit(residuals)
    if fit.least_excursion_pvalue(farthest) >= level:  # a lower bound, and far quicker
        return False
    return fit.excursion_pvalue(farthest, _DRAWS, np.random.default_rng(0)) < level


def _season(ranking: Ranking) -> float | None:
    """In a long series, short periods are sought in its first rows, and long ones in its means."""
    scores = ranking.scores
    if len(scores) <= 2 * _SEASON_ROWS:
        return _period(scores, ranking.periodogram)
    step = len(scores) // _SEASON_ROWS
    means = np.add.reduceat(scores, np.arange(0, len(scores) - step + 1, step))[:-1] / step
    for rows, part in ((1, scores[:_SEASON_ROWS]), (step, means)):
        centred = part - part.mean()
        if (period := _period(centred, periodogram(centred))) is not None:
            return rows * period
    return None


def _period(scores: Floats, power: Floats) -> float | None:
    """That of a sinusoid of three cycles or more which stands far above its neighbours."""
    n, size = len(scores), 2 * (len(power) - 1)
    first = 3 * size // n
    peak = first + int(power[first:].argmax())
    if 2 * power[peak] < 0.75 * _SEASONS_SHARE * n**2:  # the grid may miss a quarter of a peak
        return None
    near = np.sort(power[max(peak - 12, 1) : peak + 13])
    if power[peak] < _SEASONS_PEAK / 4 * near[len(near) // 2]:
        return None
    fits = {}
    for frequency in np.minimum(peak + np.arange(-2, 3) / 4, size / 2) / size:
        angles = 2 * np.pi * frequency * np.arange(n)
        design = np.array([np.ones(n), np.cos(angles), np.sin(angles)])
        slopes = np.linalg.lstsq(design @ design.T, design @ scores, rcond=1e-9)[0]
        fits[frequency] = slopes @ design
    frequency, fit = max(fits.items(), key=lambda item: float(item[1] @ item[1]))
    lowest = max(1, min(round(frequency * n) - 5, n // 2 - 10))
    background = np.sum(np.abs(np.fft.rfft(scores - fit)[lowest : lowest + 11]) ** 2) / (10 * n)
    is_season = fit @ fit > max(_SEASONS_PEAK * background, _SEASONS_SHARE * n)
    return float(1 / frequency) if is_season else None


def _check_chains(name: Hashable, series: Series, column: int) -> None:
    ranking, columns = series.ranking(column), len(series.names)
    course = _shared_course(ranking.scores, series)
    # The ratio's lower tail falls off as about its eighth power.
    least = _WARMING_UP * min(1.0, 2 / columns) ** (1 / 8)
    if course is not None and _von_neumann_ratio(course - course.mean()) < least:
        _refuse(name, "drifts within its chains", "Drop the warm-up, or detrend")
    distances = Ranking.of(np.abs(series.columns[column] - ranking.ascending[series.n // 2]))
    for feature, ranks in (("level", ranking.scores), ("spread", rank_scores(distances))):
        if _chains_disagree(ranks, series):
            fault = f"is not one process: its chains disagree in {feature}"
            _refuse(name, fault, "Run the chains for longer, or analyse them separately")


def _by_chain(values: Floats, series: Series, count: int, shortest: int) -> Floats:
    """The means over ``count`` stretches of each chain that has ``shortest`` rows or more."""
    kept = series.chain_lengths >= shortest
    starts, lengths = series.chain_starts[kept, None], series.chain_lengths[kept, None]
    edges = starts - (-np.arange(count + 1) * lengths // count)
    return np.diff(np.append(0.0, np.cumsum(values))[edges]) / np.diff(edges)


def _shared_course(ranks: Floats, series: Series) -> Floats | None:
    """The chains' average stretch means, if chains follow them more closely than chance allows.

    One chain's stretches are short, so memory alone makes them wander, but each in its own way.
    """
    means = _by_chain(ranks, series, _CHAIN_STRETCHES, _CHAIN_STRETCHES)
    if len(means) < 2:
        return None
    means -= means.mean(axis=1, keepdims=True)
    course = means.mean(axis=0)
    by_chance = means.var(axis=0, ddof=1).mean() / len(means)
    # Roughly the 99% point of an F ratio whose 20 stretches are worth four independent ones.
    return course if course.var() > (4 + 8 / (len(means) - 1)) * by_chance else None


def _chains_disagree(ranks: Floats, series: Series) -> bool:
    """Whether some chain's mean is farther from the others' than its own fifths can explain."""
    fifths = _by_chain(ranks, series, _PARTS, _SHORTEST_COMPARED)
    count = len(fifths)
    if count < 2:
        return False
    means, noise = fifths.mean(axis=1), fifths.var(axis=1, ddof=1) / _PARTS
    noise = np.maximum(noise, noise.mean()) * (count - 1) / count + 1e-20
    worst = np.max(np.abs(means - means.mean()) / np.sqrt(noise)) / 1.5  # fifths are related
    if worst < 2.5:  # below every critical value, which saves importing SciPy
        return False
    from scipy.special import stdtr

    tail = 2 * stdtr((_PARTS - 1) * count, -worst)
    return bool(tail < _CHAINS_LEVEL / (count * len(series.names)))

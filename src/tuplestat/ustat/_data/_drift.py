"""Refuses series whose level wanders, which no block bootstrap can serve."""

from collections.abc import Hashable
from typing import NoReturn

import numpy as np

from tuplestat._core._errors import InputError, Option, Remedy
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats

_STRETCHES = 20
_LEAST_RATIO = 0.8  # independent stretches give about 2


def _stretch_means(values: Floats) -> Floats:
    starts = -(-np.arange(_STRETCHES + 1) * len(values) // _STRETCHES)
    return np.add.reduceat(values, starts[:-1]) / np.diff(starts)


def _von_neumann_ratio(means: Floats) -> float:
    spread = np.sum((means - means.mean()) ** 2)
    return float(np.sum(np.diff(means) ** 2) / spread) if spread > 0 else np.inf


def _shared_course(ranks: Floats, series: Series) -> Floats | None:
    """The chains' average stretch means, if chains follow them more closely than chance allows.

    One chain's stretches are short, so memory alone makes them wander, but each in its own way.
    """
    chains = [c for c in np.split(ranks, series.chain_starts[1:]) if len(c) >= _STRETCHES]
    if len(chains) < 2:
        return None
    means = np.array([_stretch_means(chain - chain.mean()) for chain in chains])
    course = means.mean(axis=0)
    by_chance = means.var(axis=0, ddof=1).mean() / len(chains)
    # Roughly the 99% point of an F ratio whose 20 stretches are worth four independent ones.
    return course if course.var() > (4 + 8 / (len(chains) - 1)) * by_chance else None


def _refuse(
    name: Hashable, fault: str, ratio: float, least: float, remedy: str | Remedy
) -> NoReturn:
    raise InputError(
        "Column {name!r} {fault}: its level moves too slowly for a stationary series of this "
        "length (von Neumann ratio {ratio:.2f}, below {least:.2g}). {remedy}. "
        "{columns}If you know that it is stationary, pass {option}.",
        name=name,
        fault=fault,
        ratio=ratio,
        least=least,
        remedy=remedy,
        columns=Remedy("", "If it is a time or a counter, name the other columns with --columns. "),
        option=Option("assume_stationary", True),
    )


def check_drift(series: Series) -> None:
    """Compares the mean ranks of neighbouring stretches with their overall spread."""
    if series.n < _STRETCHES:
        return
    fault = "drifts"
    remedy: str | Remedy = Remedy(
        "Difference or detrend it (for prices, take log returns)",
        "Pass --difference, or --log-returns for prices, or detrend it",
    )
    if len(series.chain_starts) > 1:
        fault, remedy = "drifts, or its chains disagree", "Run the chains for longer"
    # The ratio's lower tail falls off as about its eighth power. This keeps false refusals of
    # a wide table as rare as those of a pair of columns.
    least = _LEAST_RATIO * min(1.0, 2 / len(series.names)) ** (1 / 8)
    for column, name in enumerate(series.names):
        ranks = series.ranking(column).midranks()
        if (ratio := _von_neumann_ratio(_stretch_means(ranks))) < least:
            _refuse(name, fault, ratio, least, remedy)
        course = _shared_course(ranks, series)
        if course is not None and (ratio := _von_neumann_ratio(course)) < least:
            _refuse(name, "drifts within its chains", ratio, least, "Drop the warm-up, or detrend")

"""Gives each row its season: its place in a cycle of so many steps, or of the calendar."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from tuplestat._core._checks import check_choice, check_number, out_of_range
from tuplestat._core._errors import InputError, Option
from tuplestat._core._series._dates import Times
from tuplestat.ustat._data._ranking import Ranking
from tuplestat.ustat._data._times import count_steps, grid_places, in_days
from tuplestat.ustat._data._types import Floats, Indices

CYCLE_DAYS = {
    "year": 365.25,
    "quarter": 365.25 / 4,
    "month": 365.25 / 12,
    "week": 7.0,
    "day": 1.0,
    "hour": 1 / 24,
    "minute": 1 / 1440,
}
_CYCLE_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_SHORTEST_MONTH = 27  # days


def check_period(period: object) -> float | None:
    """The length of a cycle in steps, if there is one."""
    if period is None:
        return None
    if (length := check_number("period", period)) < 2:
        raise out_of_range("period", "be at least 2", repr(period))
    return length


def seasons_of(period: object, times: Times | None, chain: Indices) -> Indices:
    """For rows by chain and time. The numbers rise through a cycle."""
    if len(chain) < 2:
        raise ValueError("One row has no seasons. Use a longer series.")
    if isinstance(period, str):
        return _of_calendar(check_choice("period", period, CYCLE_DAYS), times, chain)
    length = check_period(period)
    assert length is not None
    if times is None:
        ticks = np.arange(len(chain)) - np.searchsorted(chain, chain)
    else:
        distinct, places = np.unique(times, return_inverse=True)
        steps = count_steps(distinct, np.ones(len(distinct) - 1, bool), False)
        if steps is None:
            raise InputError(
                "{option} counts steps, but the times are on no grid. With dates, name the "
                "cycle, as in {named}.",
                option=Option("period", period),
                named=Option("period", "year"),
            )
        ticks = grid_places(distinct, steps)[places]
    return (ticks % length).astype(np.intp) % min(round(length), int(ticks.max()) + 1)


def _of_calendar(cycle: str, times: Times | None, chain: Indices) -> Indices:
    if times is None or times.dtype.kind != "M":
        raise InputError(
            "{option} needs dates, and the series has none. Give a number of rows, as in {rows}.",
            option=Option("period", cycle),
            rows=Option("period", 12),
        )
    spans = in_days(np.diff(times))
    is_step = (spans > 0) & (np.diff(chain) == 0)  # chains may be sampled on different days
    spans = spans[is_step]
    step = float(np.median(spans)) if len(spans) else np.inf
    if (count := round(CYCLE_DAYS[cycle] / step)) < 2:
        raise InputError(
            "{option} has no seasons, since the rows are {step:.3g} day(s) apart.",
            option=Option("period", cycle),
            step=step,
        )
    if cycle in _CYCLE_MONTHS:
        months = times.astype("M8[M]")
        month = months.astype(np.intp) % _CYCLE_MONTHS[cycle]
        if step > _SHORTEST_MONTH or (months[1:] > months[:-1])[is_step].all():
            return month
        days = in_days(times - (months - month.astype("m8[M]")))
        if cycle == "year" and step < 1.5:  # 29 February joins the 28th, and moves no later day
            years = times.astype("M8[Y]")
            is_leap = in_days((years + np.timedelta64(1, "Y")).astype("M8[D]") - years) > 365
            days = days - (is_leap & (days >= 59))
    else:
        days = in_days(times - times[0]) % CYCLE_DAYS[cycle]
    return np.round((days - days[0] % step) / step).astype(np.intp) % count


def numbered(seasons: Indices, period: object) -> Indices:
    """Numbers the seasons that occur from 0. They must recur."""
    codes = np.unique(seasons, return_inverse=True)[1]
    if len(codes) < 2 * (count := codes.max() + 1):
        raise InputError(
            "{option} gives {count:,} seasons, and {rows:,} rows are fewer than two for each. "
            "Use a longer series.",
            option=Option("period", period),
            count=count,
            rows=len(codes),
        )
    return codes


def ranks_within(column: Ranking, seasons: Indices) -> Floats:
    """Each row's midrank in its season, as a share that averages a half."""
    sizes = np.bincount(seasons)
    ranks = Ranking.of(seasons * (len(seasons) + 1.0) + column.midranks()).midranks()
    return (ranks - (np.cumsum(sizes) - sizes + 0.5)[seasons]) / sizes[seasons]


def describe_seasons(settings: Mapping[str, Any]) -> list[tuple[str, str]]:
    """A report's fact, if there is a period."""
    if (period := settings.get("period")) is None:
        return []
    return [("Period", f"one {period}" if isinstance(period, str) else f"{period:g} steps")]

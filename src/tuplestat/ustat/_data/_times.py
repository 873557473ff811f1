"""Puts rows into time order, and finds the rows that are some steps apart."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from tuplestat._core._errors import InputError, Option
from tuplestat._core._series._dates import OWN_ORDER, Times, find_times
from tuplestat.ustat._data._types import Floats, Indices

# An index of numbers tells the time only under such a name: others may be old row numbers.
_TIME_NAMES = frozenset(
    ["time", "times", "t", "year", "date", "day", "week", "period", "step", "draw", "iteration"]
)
_MOST_TIES = 0.1  # as a share of the rows; a panel has a half or more
_JITTER = 0.15  # of a step: months differ in length, and clocks change
_LONGEST_HOLIDAY = 4  # working days


def times_of_index(index: Any, chains: object) -> Times | None:
    levels = {
        "the index" if name is None and index.nlevels == 1 else name or k: index.get_level_values(k)
        for k, name in enumerate(index.names)
        if not (isinstance(chains, str) and name == chains)
    }
    if found := find_times(levels, numbered=True):
        return found[1]
    for name, level in levels.items():
        if level.dtype.kind == "m":
            return np.asarray(level.total_seconds())
        if level.dtype.kind in "iuf" and str(name).lower() in _TIME_NAMES:
            return np.asarray(level, float)
    return None


def times_of_columns(columns: Mapping[Any, Any], chain: Indices) -> tuple[list[Any], Times] | None:
    """Columns of numbers that are named as the time, and give each row of a chain its own."""
    named = {name: values for name, values in columns.items() if isinstance(name, str)}
    found = find_times(named, numbered=True)
    for name in named:
        if found is None and name.lower() in ("draw", "iteration"):
            found = [name], named[name]
    if found is None or len(found[0]) == len(columns) or (found[1] != found[1]).any():
        return None
    order = np.lexsort([found[1], chain])
    times = found[1][order]
    return None if ((times[1:] == times[:-1]) & (np.diff(chain[order]) == 0)).any() else found


def time_order(times: Times, chain: Indices) -> Indices:
    """The rows by chain, and in each by time."""
    if (absent := times != times).any():
        raise InputError(
            "Row {row} (from 0) has no valid date. Correct or drop it. To keep the rows in "
            "their order, use {remedy}.",
            row=absent.argmax(),
            remedy=OWN_ORDER,
        )
    rows = np.arange(len(times))
    order = np.lexsort([-rows if times[0] > times[-1] else rows, times, chain])
    tied = (times[order][1:] == times[order][:-1]) & (np.diff(chain[order]) == 0)
    if tied.sum() > _MOST_TIES * len(times):
        raise InputError(
            "The times repeat: {count:,} rows share theirs with an earlier row, as at {time}. If "
            "the rows are of several series, label those with {chains}. If they are one series, "
            "and in order, use {remedy}.",
            count=tied.sum(),
            time=str(times[order][tied.argmax()]).split("T00:00:00")[0],
            chains=Option("chains"),
            remedy=OWN_ORDER,
        )
    return order


def in_days(span: Any) -> Floats:
    return span.astype("m8[us]") / np.timedelta64(1, "D")


def count_steps(times: Times | None, within: Any, holidays: bool) -> Indices | None:
    """The number of steps from each row to the next, or None if the times are on no grid."""
    if times is None or not within.any():
        return None
    dated = times.dtype.kind == "M"
    elapsed = in_days(times - times[0]) if dated else times
    spans = np.diff(elapsed)[within]
    short = np.quantile(spans, 0.25, method="lower")
    if short <= 0:
        return None
    step = spans[np.abs(spans - short) <= 2 * _JITTER * short].mean()
    counts = np.round(spans / step)
    if np.mean(np.abs(spans / step - counts) <= _JITTER) < 0.95 or np.mean(counts == 1) < 1 / 3:
        return None
    if dated and abs(step - 1) < _JITTER:
        weeks, weekday = np.divmod(np.round(elapsed).astype(np.intp), 7)
        worked = np.bincount(weekday, minlength=7) > 0
        if worked.sum() in (5, 6) and np.ptp(elapsed) >= 14:  # a weekend is no gap
            counts = np.diff(weeks * worked.sum() + np.cumsum(worked)[weekday])[within]
            if holidays:
                counts[counts <= 1 + _LONGEST_HOLIDAY] = 1
    steps = np.ones(len(within), np.intp)
    steps[within] = np.clip(counts, 1, 2**31)
    return steps


def grid_places(times: Times, steps: Indices) -> Indices:
    """Each row's place on the grid. A repeated time, or a row between two places, adds no step."""
    spans = in_days(np.diff(times)) if times.dtype.kind == "M" else np.diff(times)
    spans = spans / np.median(spans[steps == 1])
    is_near_extra = np.convolve(spans < 0.85, np.ones(3), "same") > 0
    # A weekend is a long span of one step.
    exact = np.where(is_near_extra & (spans < steps + 0.5), spans, steps)
    return np.append(0, np.round(np.cumsum(exact))).astype(np.intp)


def rows_apart(
    chain: Indices, times: Times | None, lag: int, *, holidays: bool = False
) -> tuple[Indices, Indices]:
    """Of rows in order, those with a row ``lag`` steps later in their chain, and those rows.

    With ``holidays``, a few absent days in a calendar of working days are no gap.
    """
    steps = count_steps(times, np.diff(chain) == 0, holidays)
    ticks = np.arange(len(chain)) if steps is None else np.concatenate([[0], np.cumsum(steps)])
    wanted = ticks + min(lag, int(ticks[-1]) + 1)
    later = np.minimum(wanted if steps is None else np.searchsorted(ticks, wanted), len(ticks) - 1)
    earlier = np.flatnonzero((ticks[later] == wanted) & (chain[later] == chain))
    if not len(earlier):
        raise ValueError(f"No two rows of one chain are {lag:,} apart. Use a longer series.")
    return earlier, later[earlier]

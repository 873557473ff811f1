"""Reads a record: columns in time order that keep their gaps, their times and their seasons."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuplestat._core._errors import InputError, Option, Remedy
from tuplestat._core._series._dates import OWN_ORDER, Times, find_times, holds_dates, names_dates
from tuplestat._core._series._missing_codes import MissingCodes, may_be_code
from tuplestat.ustat._data._columns import (
    Named,
    as_floats,
    check_one_a_row,
    named_columns,
    unstack_chains,
)
from tuplestat.ustat._data._index import align_labels, index_of
from tuplestat.ustat._data._input import LARGEST_VALUE, Input, Names, read_input
from tuplestat.ustat._data._times import (
    count_steps,
    grid_places,
    in_days,
    time_order,
    times_of_index,
)
from tuplestat.ustat._data._types import Floats, Indices

FEWEST_ROWS = 10
_WIDE = 50  # columns, from which they are checked together
_YEAR = 365.25


@dataclass
class Record(Input):
    unit: str = "unit of time"  # of times that are numbers


def read_record(
    x: Any,
    times: Any,
    missing: Any,
    nan_policy: str,
    used: Callable[[Names], Collection[int]] | None = None,
) -> Record:
    """The rows in time order, with NaN in the gaps."""
    if hasattr(x, "dims"):
        x = unstack_chains(x, None, "x")[0]
    if isinstance(times, str) and times in getattr(getattr(x, "index", None), "names", ()):
        times = x.index.get_level_values(times)
    try:
        found = _read(x, times, missing, nan_policy, used)
    except InputError as error:
        if "chains" not in error.parts:
            raise
        raise InputError(  # these tests take no chains
            "The times repeat: {count:,} rows share theirs with an earlier row, as at {time}. If "
            "the rows are of several series, give each a column. If they are one series, give "
            "finer times, or keep the rows in their order: use {remedy}.",
            count=error.parts["count"],
            time=error.parts["time"],
            remedy=OWN_ORDER,
        ) from None
    record = Record(**vars(found))
    is_numbered = record.times is not None and record.times.dtype.kind != "M"
    if is_numbered and getattr(_time_dtype(x, times), "kind", None) == "m":
        record.unit = "second"
    return record


def _time_dtype(x: Any, times: Any) -> Any:
    """As given: reading the times turns durations into numbers."""
    if isinstance(times, str):
        times = dict(named_columns(x, "x"))[times]
    if times is not None:
        return times.dtype if hasattr(times, "dtype") else np.asarray(times).dtype
    for index in index_of(x):
        for dtype in (index.get_level_values(k).dtype for k in range(index.nlevels)):
            if dtype.kind in "Mm":
                return dtype
    return None


def _tells_time(indexes: tuple[Any, ...]) -> bool:
    return any(times_of_index(index, None) is not None for index in indexes)


def _read(
    x: Any,
    times: Any,
    missing: Any,
    nan_policy: str,
    used: Callable[[Names], Collection[int]] | None,
) -> Input:
    found = None if isinstance(times, str) else _read_wide(x, missing, nan_policy, times is None)
    if found is None:
        named, times = _without_times(named_columns(x, "x"), times, index_of(x))
        found = read_input(named, None, missing, nan_policy, used=used, ordered=times is None)
    if found.chain is not None:
        raise ValueError("x holds several chains. Pass one, or give each a column.")
    if times is not None:
        found.times = _as_times(align_labels(times, found.indexes, "times"), found.n_given)
        found.take(time_order(found.times, np.zeros(found.n_given, np.intp)))
    found.rows = None
    return found


def _read_wide(x: Any, missing: Any, nan_policy: str, ordered: bool) -> Input | None:
    """A short cut for many columns of floats. Only those that raise a question are read singly."""
    is_frame = bool(index_of(x))
    if not (is_frame or type(x) is np.ndarray) or x.ndim != 2 or missing is not None:
        return None
    kinds = {dtype.kind for dtype in set(x.dtypes)} if is_frame else {x.dtype.kind}
    if x.shape[1] < _WIDE or len(x) < FEWEST_ROWS or kinds != {"f"}:
        return None
    labels = list(x.columns) if is_frame else range(x.shape[1])
    names = tuple(name if isinstance(name, str | int) else str(name) for name in labels)
    if len(set(names)) < len(names) or any(map(_names_time, names)):
        return None
    values = np.array((x.to_numpy(float, na_value=np.nan) if is_frame else x).T, float, order="C")
    extremes = (np.fmin, np.fmax) if nan_policy == "omit" else (np.minimum, np.maximum)
    for extreme in extremes:
        ends = extreme.reduce(values, axis=1)
        for j in np.flatnonzero(~(np.abs(ends) < 9)).tolist():
            if not abs(ends[j]) < LARGEST_VALUE or may_be_code(float(ends[j])):
                read_input([(names[j], values[j])], None, None, nan_policy)
    first = x.iloc[:, 0] if is_frame else values[0]
    found = read_input([(names[0], first)], None, None, nan_policy, ordered=ordered)
    found.names, found.used = names, range(len(names))
    found.values = values if found.rows is None else values[:, found.rows]
    return found


def _names_time(name: object) -> bool:
    return isinstance(name, str) and (name.lower() in ("year", "time") or names_dates(name))


def _without_times(named: Named, times: Any, indexes: tuple[Any, ...] = ()) -> tuple[Named, Any]:
    """The other columns, and the times: as given, or a column that is named or plainly is one."""
    if isinstance(times, str):
        if times not in dict(named):
            raise ValueError(
                f"times={times!r} names no column. The columns are {list(dict(named))[:20]}."
            )
        return [pair for pair in named if pair[0] != times], dict(named)[times]
    if times is not None or len(named) < 2 or not any(_names_time(name) for name, _ in named):
        return named, times
    if (found := find_times(dict(named), numbered=True)) is not None:  # such as year and month
        rest, times = [pair for pair in named if pair[0] not in found[0]], found[1]
        if rest:
            is_dated = any(holds_dates(column) for _, column in named)
            if (is_dated or len(np.unique(times)) < len(times)) and _tells_time(indexes):
                times = None  # the index comes before other dates, and before its own years
            return _without_times(rest, None)[0], times
    for name, column in named:
        if _names_time(name) and np.asarray(column).dtype.kind in "iuf":
            steps = np.diff(np.asarray(column, float))
            if (steps >= 0).all() or (steps <= 0).all():
                return _without_times(named, name)
    return named, None


def _as_times(times: Any, n: int) -> Times:
    check_one_a_row(values := np.asarray(times), n, "times")
    if values.dtype.kind == "m":
        return values / np.timedelta64(1, "s")
    if values.dtype.kind not in "iuf" and (
        found := find_times({"times": times if hasattr(times, "dtype") else values})
    ):
        return found[1]
    numbers = as_floats("times", values, MissingCodes.of([]))
    if (bad := ~(np.abs(numbers) < LARGEST_VALUE)).any():
        raise ValueError(f"times has {numbers[bad][0]} at row {bad.argmax()} (from 0). Correct it.")
    return numbers


def _months(times: Times) -> Indices:
    return times.astype("M8[M]").astype(np.intp)


def _is_monthly(times: Times) -> bool:
    """Whether the dates only name months: all are at one place in theirs, give or take a day."""
    months = times.astype("M8[M]")
    return bool(np.ptp(in_days(times - months)) <= 3 and (np.diff(_months(times)) > 0).all())


def elapsed(record: Record, period: float | None) -> tuple[Floats, str]:
    """The time since the first row, and its unit."""
    times = record.times
    if times is None:
        rows = np.arange(record.values.shape[1], dtype=float)
        return (rows, "row") if period is None else (rows / period, f"cycle of {period:g} rows")
    if times[0] == times[-1]:
        raise ValueError("Every row has the same time.")
    if times.dtype.kind != "M":
        return np.asarray(times - times[0], float), record.unit
    if _is_monthly(times):
        return (_months(times) - _months(times[:1])) / 12, "year"
    return in_days(times - times[0]) / _YEAR, "year"


def seasons_of(record: Input, period: float | None) -> tuple[Indices, str | None]:
    """Each row's season, and what the seasons are."""
    n, times = record.values.shape[1], record.times
    if period is None:
        return np.zeros(n, np.intp), None
    steps = (
        np.ones(n - 1, np.intp)
        if times is None
        else count_steps(times, np.ones(n - 1, bool), False)
    )
    if times is not None and times.dtype.kind == "M":
        day = in_days(times[-1] - times[0]) / (n - 1 if steps is None else steps.sum())
        is_year = steps is None or abs(day * period / _YEAR - 1) < 0.03
        if period in (2, 3, 4, 6, 12) and (is_year or (period == 12 and 0.9 < day < 28)):
            what = "the calendar's months" if period == 12 else f"{period:g} parts of the year"
            return _months(times) % 12 * int(period) // 12, what
        if is_year and day > 0.9:
            days = np.minimum(in_days(times - times.astype("M8[Y]")), 364)
            return (days * round(period) / 365).astype(np.intp), f"{period:.0f} parts of the year"
    if steps is None:
        raise InputError(
            "{period} counts steps, but the times are on no grid. {remedy}.",
            period=Option("period", f"{period:g}" if period % 1 else int(period)),
            remedy=Remedy(
                "Give dates, or round the times to whole steps", "Round the times to whole steps"
            ),
        )
    ticks = np.arange(n) if times is None else grid_places(times, steps)
    return (ticks % period).astype(np.intp), f"the places in a cycle of {period:g} steps"


def time_label(times: Times | None, row: int) -> Any:
    """A time as results keep it: a number or a year, or else a date in ISO form."""
    if times is None:
        return None
    if times.dtype.kind == "M":
        if (times[:100] == times[:100].astype("M8[Y]")).all():
            return 1970 + int(times[row].astype("M8[Y]").astype(int))
        return str(times[row].astype("M8[us]")).removesuffix(".000000").removesuffix("T00:00:00")
    return int(times[row]) if times[row] % 1 == 0 else float(times[row])

"""The user's rows on their way to a series: checked, ordered, changed, paired and closed up."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from tuplestat._core._checks import check_choice, check_integer
from tuplestat._core._errors import InputError, Option, Remedy
from tuplestat._core._result import to_plain
from tuplestat._core._series._dates import Times, find_times, holds_clock, holds_dates, local_times
from tuplestat._core._series._missing_codes import MissingCodes
from tuplestat.ustat._data._columns import Named, as_floats, is_ordinal, number_labels
from tuplestat.ustat._data._index import align_columns, align_labels
from tuplestat.ustat._data._seasons import seasons_of
from tuplestat.ustat._data._times import rows_apart, time_order, times_of_columns, times_of_index
from tuplestat.ustat._data._types import Floats, Indices

MAX_ROWS = 50_000_000
LARGEST_VALUE = 1e60  # fourth powers, summed over pairs, must not overflow
NAN_POLICIES = ("raise", "omit")

_MOST_LAGS = 20_000

Names = tuple[Hashable, ...]


def recorded_options(
    missing: Any = None, nan_policy: str = "raise", period: Any = None
) -> dict[str, Any]:
    """How a series was read, in types that a result can store."""
    if np.iterable(missing) and not isinstance(missing, str):
        missing = list(missing)
    return {
        "lag": None,
        **to_plain({"missing": missing, "nan_policy": nan_policy, "period": period}),
    }


DEFAULT_OPTIONS = recorded_options()


def as_lags(lag: Any) -> list[Any]:
    """None, one lag or several, as a list."""
    if not np.iterable(lag) or isinstance(lag, str):
        return [None if lag is None else check_integer("lag", lag, 0)]
    lags = [check_integer("lag", step, 0) for step in islice(lag, _MOST_LAGS + 1)]
    if not 0 < len(set(lags)) == len(lags) <= _MOST_LAGS:
        raise InputError(
            "{option:name} must hold from 1 to {most:,} lags, each once.",
            option=Option("lag"),
            most=_MOST_LAGS,
        )
    return lags


@dataclass
class Input:
    """Rows by chain and time. Missing values are NaN until `close_up`."""

    names: Names
    values: Floats  # (d, n)
    ordinal: frozenset[Hashable]
    used: Collection[int]
    omits: bool
    n_given: int
    indexes: tuple[Any, ...]
    chain: Indices | None = None
    times: Times | None = None
    rows: Indices | None = None  # the latest given row that each one uses, if any has moved
    clock: frozenset[Hashable] = frozenset()  # columns of numbers that tell the time, as years do
    dates: Any = None  # the index or the column that gave the times, as it was given
    seasons: Indices | None = None
    echoes: bool = False  # whether a column is paired with itself in the same season
    options: Mapping[str, Any] = field(default_factory=DEFAULT_OPTIONS.copy)

    @property
    def chain_numbers(self) -> Indices:
        return np.zeros(self.values.shape[1], np.intp) if self.chain is None else self.chain

    def select(self, positions: Sequence[int]) -> Input:
        names = tuple(self.names[j] for j in positions)
        values = self.values[list(positions)]
        return replace(self, names=names, values=values, used=range(len(names)), clock=frozenset())

    def read_clock(self, *, orders: bool) -> None:
        columns = dict(zip(self.names, self.values, strict=True))
        if len(columns) > 1 and (found := times_of_columns(columns, self.chain_numbers)):
            self.clock = frozenset(found[0])
            if orders and self.times is None:
                self.times = found[1]
                self.take(time_order(self.times, self.chain_numbers))

    def read_seasons(self, period: object) -> None:
        times = self.times
        if isinstance(period, str) and self.dates is not None:
            local = local_times("the dates", self.dates)  # days follow the local clock
            if local is not None:
                times = local if self.rows is None else local[self.rows]
        self.seasons = seasons_of(period, times, self.chain_numbers)
        self.options = {**self.options, "period": to_plain(period)}

    def take(self, rows: Indices) -> None:
        self.values = self.values[:, rows]
        self.rows = rows if self.rows is None else self.rows[rows]
        self.chain = None if self.chain is None else self.chain[rows]
        self.times = None if self.times is None else self.times[rows]
        self.seasons = None if self.seasons is None else self.seasons[rows]

    def _step(self, lag: int, holidays: bool = False) -> Floats:
        """Keeps the rows that have one ``lag`` steps before them, and gives the values there."""
        earlier, later = rows_apart(self.chain_numbers, self.times, lag, holidays=holidays)
        if self.seasons is not None and np.array_equal(self.values[0], self.values[-1], True):
            self.echoes = bool(np.mean(self.seasons[earlier] == self.seasons[later]) > 0.5)
        before = self.values[:, earlier]
        self.take(later)
        return before

    def difference(self) -> None:
        before = self._step(1, holidays=True)
        self.values = self.values - before

    def pair(self, lag: int) -> None:
        if 0 < len(self.clock) < len(self.names):
            kept = self.select([j for j, name in enumerate(self.names) if name not in self.clock])
            self.names, self.values, self.clock = kept.names, kept.values, kept.clock
        if len(self.names) > 2:
            raise InputError(
                "{option:name} needs one or two columns, not {names}. {remedy}.",
                option=Option("lag"),
                names=list(self.names),
                remedy=Remedy("Select them", "Use --columns"),
            )
        old = self.names[0], self.names[-1]
        lag = check_integer("lag", lag, int(old[0] == old[1]))
        before = self._step(lag)
        self.options = {**self.options, "lag": lag}
        self.names, self.used = (old[0], f"{old[1]}[t+{lag}]" if lag else old[1]), (0, 1)
        self.ordinal = frozenset(self.names[j] for j in (0, 1) if old[j] in self.ordinal)
        self.values = np.array([before[0], self.values[-1]])

    def close_up(self) -> None:
        if self.omits and (absent := np.isnan(self.values[list(self.used)]).any(axis=0)).any():
            if absent.all():
                raise ValueError("Every row has a missing value, so none is left.")
            self.take(np.flatnonzero(~absent))


def _check_values(name: Hashable, values: Floats, codes: MissingCodes, omits: bool) -> None:
    low, high = values.min(), values.max()
    if high != high:
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    elif low > -LARGEST_VALUE and high < LARGEST_VALUE:
        return codes.ask(name, values, low, high)
    codes.ask(name, values, low, high)
    large = np.abs(values) >= LARGEST_VALUE
    bad = np.flatnonzero(large if omits else large | np.isnan(values))
    if not len(bad):
        return None
    value = values[bad[0]]
    raise InputError(
        "Column {name!r} has {what} at row {row} (from 0){more}. {remedy}{omit}.",
        name=name,
        what="a missing value (NaN)" if np.isnan(value) else f"the value {value:g}",
        row=bad[0],
        more=f", and {len(bad) - 1:,} more such rows ({len(bad):,} in all)" if len(bad) > 1 else "",
        remedy="To leave such rows out, pass "
        if np.isnan(value)
        else f"Rescale the column to below {LARGEST_VALUE:g}"
        if np.isfinite(value)
        else "Fill or drop those rows first",
        omit=Option("nan_policy", "omit") if np.isnan(value) else "",
    )


def _chain_labels(named: Named, indexes: tuple[Any, ...], chains: Any) -> tuple[Named, Any]:
    """The other columns, and the labels: as given, or a column, or a level of the index."""
    levels = list(indexes[0].names) if indexes else []
    if chains is None and len(levels) > 1 and "chain" in levels:
        chains = "chain"
    if not isinstance(chains, str):
        return named, align_labels(chains, indexes, "chains")
    if chains in (columns := dict(named)):
        return [pair for pair in named if pair[0] != chains], columns[chains]
    if chains in levels:
        return named, indexes[0].get_level_values(chains)
    raise ValueError(
        f"chains={chains!r} names no column. The columns are {list(columns)[:20]}. For a plain "
        "array with a chain in each row or column, pass 'rows' or 'columns'."
    )


def _unchecked(name: Hashable, column: Any, codes: MissingCodes) -> Floats:
    try:
        return as_floats(name, column, codes)
    except (TypeError, ValueError):
        return np.full(len(column), np.nan)


def read_input(
    named: Named,
    chains: Any,
    missing: Any,
    nan_policy: str,
    *,
    used: Callable[[Names], Collection[int]] | None = None,
    ordered: bool = True,
) -> Input:
    """``used`` picks the columns to check. Time is read only for ``ordered`` rows."""
    omits = check_choice("nan_policy", nan_policy, NAN_POLICIES) == "omit"
    codes = MissingCodes.of(missing)
    named, indexes = align_columns(named, omit=omits)
    named, labels = _chain_labels(named, indexes, chains)
    dated = [len(named) > 1 and (holds_dates(x) or holds_clock(name, x)) for name, x in named]
    given = named
    if any(dated) and not all(dated):
        named = [pair for pair, is_dated in zip(named, dated, strict=True) if not is_dated]
    names: Names = tuple(name if isinstance(name, str | int) else str(name) for name, _ in named)
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"Two columns are named {repeated!r}. Rename one of them.")
    wanted = range(len(names)) if used is None or len(names) < 2 else used(names)
    columns = [
        (as_floats if j in wanted else _unchecked)(names[j], column, codes)
        for j, (_, column) in enumerate(named)
    ]
    lengths = {name: len(column) for name, column in zip(names, columns, strict=True)}
    if named is not given:
        lengths = {name: len(column) for name, column in given}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The columns must be equally long, but their lengths are {lengths}.")
    n = len(columns[0]) if columns else 0
    if n == 0:
        raise ValueError("The series is empty.")
    if n > MAX_ROWS:
        raise ValueError(f"The series has {n:,} rows, and the limit is {MAX_ROWS:,}. Thin it.")
    ordinal = frozenset(names[j] for j in wanted if is_ordinal(named[j][1]))
    for j in sorted(wanted):
        _check_values(names[j], columns[j], codes, omits)
    found = Input(names, np.array(columns), ordinal, wanted, omits, n, indexes)
    found.options = recorded_options(missing, nan_policy)
    if labels is not None:
        found.chain = number_labels(labels, n, "chains")
    if ordered and indexes:
        found.times = times_of_index(indexes[0], chains)
        if found.times is not None and indexes[0].nlevels == 1:
            found.dates = indexes[0]
    if ordered and found.times is None and named is not given:
        sources, found.times = find_times(dict(given)) or ([], None)
        found.dates = dict(given)[sources[0]] if len(sources) == 1 else None
    if found.times is not None:
        order = time_order(found.times, found.chain_numbers)
        if (np.diff(order) != 1).any():
            found.take(order)
    elif found.chain is not None and (np.diff(found.chain) < 0).any():
        found.take(np.argsort(found.chain, kind="stable"))
    return found

"""Turns what users pass into validated columns of floats."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._series._dates import Times
from tuplestat._core._series._missing_codes import may_be_code
from tuplestat.ustat._data._columns import check_one_a_row, named_columns, unstack_chains
from tuplestat.ustat._data._index import align_labels
from tuplestat.ustat._data._input import (
    DEFAULT_OPTIONS,
    LARGEST_VALUE,
    MAX_ROWS,
    Input,
    Names,
    read_input,
)
from tuplestat.ustat._data._ranking import Ranking
from tuplestat.ustat._data._seasons import numbered, ranks_within
from tuplestat.ustat._data._types import Floats, Indices, Mask

Made = TypeVar("Made")


@dataclass(frozen=True, eq=False)
class Series:
    """Finite observations in time order. The rows of each chain are adjacent."""

    columns: Floats  # (d, n), read-only
    names: tuple[Hashable, ...]  # positions, where the input had no names
    chain_starts: Indices  # the first row of each chain
    source_rows: Indices | None = None  # each row's place among the kept ones, if any has moved
    times: Times | None = field(default=None, repr=False)  # dates or numbers, one a row
    ordinal: frozenset[Hashable] = frozenset()  # the columns that hold places in a declared order
    kept_rows: Mask | None = field(default=None, repr=False)  # of the input, if some were dropped
    indexes: tuple[Any, ...] = field(default=(), repr=False)  # pandas' names for the input's rows
    clock: frozenset[Hashable] = frozenset()  # the columns that tell the time
    seasons: Indices | None = field(default=None, repr=False)  # each row's, from 0
    echoes: bool = False  # whether a column is paired with itself in the same season
    n_ranked: int = 0  # the number of seasons, where values are ranks within them
    options: Mapping[str, Any] = field(default_factory=DEFAULT_OPTIONS.copy)  # how it was read
    _rankings: dict[Hashable, Ranking] = field(default_factory=dict, repr=False)
    _memos: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @property
    def n(self) -> int:
        return self.columns.shape[1]

    @property
    def rows(self) -> Floats:
        """As users' functions see it: (n,) for one column, and otherwise (n, d)."""
        return self.columns[0] if len(self.names) == 1 else self.columns.T

    @property
    def chain_lengths(self) -> Indices:
        return np.diff(self.chain_starts, append=self.n)

    @property
    def inflation(self) -> float:
        """Of any variance. A season's ranks have a fixed sum, so they oppose each other."""
        n, count = self.n, self.n_ranked
        return n / max(n - count, 1) + self.echoes * count**2 / n

    def ranking(self, column: int) -> Ranking:
        name = self.names[column]
        if name not in self._rankings:
            self._rankings[name] = Ranking.of(self.columns[column])
        return self._rankings[name]

    def remember(self, key: Hashable, make: Callable[[], Made]) -> Made:
        """Lets the kernels of one call share their work on this series."""
        if key not in self._memos:
            self._memos[key] = make()
        return self._memos[key]

    def position(self, column: Hashable) -> int:
        """Where a column is, given its name or else its position."""
        if column in self.names:
            return self.names.index(column)
        if isinstance(column, int | np.integer) and 0 <= column < len(self.names):
            return int(column)
        raise ValueError(f"There is no column {column!r}. The columns are {list(self.names)}.")

    def select(self, positions: Sequence[int]) -> Series:
        """Some of the columns. Their sorts are shared with this series."""
        names = tuple(self.names[position] for position in positions)
        if names == self.names:
            return self
        columns = _read_only(self.columns[list(positions)])
        memos: dict[Hashable, Any] = self.remember(names, dict)
        return replace(self, columns=columns, names=names, _memos=memos)

    def measured(self) -> list[int]:
        """The positions of the columns that do not tell the time."""
        return [j for j, name in enumerate(self.names) if name not in self.clock]

    def within_seasons(self) -> Series:
        """The series without its seasons: each value is replaced by its rank in its own."""
        if (seasons := self.seasons) is None:
            return self

        def ranked() -> Series:
            ranks = [ranks_within(self.ranking(j), seasons) for j in range(len(self.names))]
            for name, column in zip(self.names, ranks, strict=True):
                if np.ptp(column) == 0:
                    raise ValueError(f"Column {name!r} is constant within each of its seasons.")
            columns, count = _read_only(np.array(ranks)), int(seasons.max()) + 1
            return replace(
                self.bare(), columns=columns, seasons=None, ordinal=frozenset(), n_ranked=count
            )

        return self.remember("within seasons", ranked)

    def bare(self) -> Series:
        """The same data, for whoever must not keep the shared work alive."""
        return replace(self, _rankings={}, _memos={})

    def keep(self, kept: Mask) -> Series:
        """Some of the rows."""
        starts: Indices = np.unique((np.cumsum(kept) - kept)[self.chain_starts])
        return Series(
            _read_only(self.columns[:, kept]),
            self.names,
            starts[starts < kept.sum()],
            times=None if self.times is None else self.times[kept],
            ordinal=self.ordinal,
            seasons=None if self.seasons is None else self.seasons[kept],
            echoes=self.echoes,
            n_ranked=self.n_ranked,
        )

    def align(self, labels: Any, what: str = "The array") -> NDArray[Any]:
        """Puts an array with one value for each input row into the order of this series."""
        values = np.asarray(align_labels(labels, self.indexes, what))
        if self.kept_rows is not None and values.shape != (self.n,):
            check_one_a_row(values, len(self.kept_rows), what)
            values = values[self.kept_rows]
        check_one_a_row(values, self.n, what)
        return values if self.source_rows is None else values[self.source_rows]

    def require_distances(self, what: str) -> None:
        for name in self.ordinal.intersection(self.names):
            raise ValueError(
                f"Column {name!r} holds ordered categories, and {what} needs distances between "
                "values. Use a statistic of ranks, such as 'kendall', or give the levels numbers."
            )

    def require_variation(self) -> None:
        for name, column in zip(self.names, self.columns, strict=True):
            spread = np.ptp(column)
            if spread == 0:
                raise ValueError(
                    f"Column {name!r} is constant (every value is {column[0]:g}), so it has no "
                    "dependence or sampling error to measure. Check that you meant this column."
                )
            if spread < 1 / LARGEST_VALUE:
                raise ValueError(
                    f"Column {name!r} spans only {spread:g}. "
                    f"Rescale it to span at least {1 / LARGEST_VALUE:g}."
                )


def needs_order(blocks: object) -> bool:
    """Rows that are independent, or that carry their blocks' labels, may come in any order."""
    return blocks == "auto" if isinstance(blocks, str) else not np.iterable(blocks)


def _of_plain_array(x: NDArray[Any], name: str) -> Series | None:
    """A short cut for the usual input: floats that raise no question."""
    if x.dtype != np.float64 or x.ndim not in (1, 2) or not 10 <= len(x) <= MAX_ROWS or not x.size:
        return None
    columns = np.array(x.T, order="C", ndmin=2)
    ends = columns.min(axis=1).tolist() + columns.max(axis=1).tolist()
    if not all(abs(end) < LARGEST_VALUE and not may_be_code(end) for end in ends):
        return None
    names = (name,) if x.ndim == 1 else tuple(range(len(columns)))
    return Series(_read_only(columns), names, np.zeros(1, np.intp))


def as_series(
    x: object,
    chains: object = None,
    name: str = "x",
    *,
    missing: Any = None,
    nan_policy: str = "raise",
    lag: Any = None,
    period: object = None,
    blocks: object = "auto",
    used: Callable[[Series], Collection[int]] | None = None,
) -> Series:
    """Validates an array, a list, a mapping of columns, or a pandas, polars or xarray object.

    ``used`` gives the columns that matter, of a series without rows. The others go unchecked.
    """
    if isinstance(x, Series):
        return x
    is_default = chains is None and missing is None and lag is None and nan_policy == "raise"
    is_default = is_default and period is None
    if is_default and type(x) is np.ndarray and (plain := _of_plain_array(x, name)):
        return plain
    table = read_table(
        x,
        chains,
        name,
        missing=missing,
        nan_policy=nan_policy,
        period=period,
        blocks=blocks if lag is None else "auto",
        used=used if lag is None else None,
    )
    return finish_series(table, lag)


def read_table(
    x: object,
    chains: object = None,
    name: str = "x",
    *,
    missing: Any = None,
    nan_policy: str = "raise",
    period: object = None,
    blocks: object = "auto",
    used: Callable[[Series], Collection[int]] | None = None,
) -> Input:
    """What `as_series` has before it forms pairs and closes the gaps."""
    x, chains = unstack_chains(x, chains, name)

    def positions(names: Names) -> Collection[int]:
        assert used is not None
        return used(Series(np.empty((len(names), 0)), names, np.zeros(1, np.intp)))

    named, ordered = named_columns(x, name), period is not None or needs_order(blocks)
    found = read_input(
        named, chains, missing, nan_policy, used=positions if used else None, ordered=ordered
    )
    # `read_series` marks its frames, whose order it has settled.
    found.read_clock(orders=ordered and "time" not in getattr(named[0][1], "attrs", ()))
    if period is not None:
        found.read_seasons(period)
    return found


def paired_series(
    x: object,
    y: object,
    chains: object = None,
    *,
    missing: Any = None,
    nan_policy: str = "raise",
    lag: Any = None,
    period: object = None,
    blocks: object = "auto",
) -> Series:
    """Two single columns side by side, paired by their indexes, or else by position.

    With a period, they are ranked within their seasons.
    """
    pair, labels = [], []
    for name, values in (("x", x), ("y", y)):
        values, own = unstack_chains(values, chains, name)
        columns = named_columns(values, name)
        if len(columns) != 1:
            raise ValueError(f"{name} must be one column, but it has {len(columns)}.")
        pair += columns
        labels.append(own)
    if labels[0] is not labels[1] and not np.array_equal(*labels):
        raise ValueError("x and y must have the same numbers of chains and of draws.")
    is_own_past = lag is not None and pair[0][1] is pair[1][1]
    if is_own_past:
        del pair[1]
    elif pair[0][0] == pair[1][0]:
        pair = [("x", pair[0][1]), ("y", pair[1][1])]
    ordered = lag is not None or period is not None or needs_order(blocks)
    found = read_input(pair, labels[0], missing, nan_policy, ordered=ordered)
    if len(found.names) != len(pair):
        raise TypeError("x and y must both hold numbers, but one holds dates or labels chains.")
    if period is not None:
        found.read_seasons(period)
    return finish_series(found, lag).within_seasons()


def finish_series(found: Input, lag: int | None) -> Series:
    if lag is not None:
        found.pair(lag)
    found.close_up()
    starts = np.zeros(1, np.intp)
    if found.chain is not None:
        starts = np.flatnonzero(np.diff(found.chain, prepend=-1))
    source_rows = kept_rows = None
    if found.rows is not None:
        kept = np.zeros(found.n_given, bool)
        kept[found.rows] = True
        kept_rows = None if kept.all() else kept
        if (np.diff(found.rows) < 0).any():
            source_rows = (np.cumsum(kept) - 1)[found.rows]
    return Series(
        _read_only(found.values),
        found.names,
        starts,
        source_rows,
        times=found.times,
        ordinal=found.ordinal,
        kept_rows=kept_rows,
        indexes=found.indexes,
        clock=found.clock,
        seasons=None if found.seasons is None else numbered(found.seasons, found.options["period"]),
        echoes=found.echoes,
        options=found.options,
    )


def _read_only(values: Floats) -> Floats:
    values = np.ascontiguousarray(values)
    values.flags.writeable = False
    return values

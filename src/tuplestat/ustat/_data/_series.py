"""Turns what users pass into validated columns of floats."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tuplestat.ustat._data._ranking import Ranking
from tuplestat.ustat._data._types import Floats, Indices, Mask

Made = TypeVar("Made")

MAX_ROWS = 50_000_000
_LARGEST_VALUE = 1e60  # fourth powers, summed over pairs, must not overflow


@dataclass(frozen=True, eq=False)
class Series:
    """Finite observations in time order. The rows of each chain are adjacent."""

    columns: Floats  # (d, n), read-only
    names: tuple[Hashable, ...]  # positions, where the input had no names
    chain_starts: Indices  # the first row of each chain
    source_rows: Indices | None = None  # each row's place in the input, if chains were interleaved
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
        return Series(columns, names, self.chain_starts, self.source_rows, self._rankings, memos)

    def bare(self) -> Series:
        """The same data, for whoever must not keep the shared work alive."""
        return Series(self.columns, self.names, self.chain_starts, self.source_rows)

    def keep(self, kept: Mask) -> Series:
        """Some of the rows."""
        starts: Indices = np.unique((np.cumsum(kept) - kept)[self.chain_starts])
        return Series(_read_only(self.columns[:, kept]), self.names, starts[starts < kept.sum()])

    def align(self, values: NDArray[Any], what: str = "The array") -> NDArray[Any]:
        """Puts an array with one value for each input row into the order of this series."""
        _check_one_a_row(values, self.n, what)
        return values if self.source_rows is None else values[self.source_rows]

    def require_variation(self) -> None:
        for name, column in zip(self.names, self.columns, strict=True):
            spread = np.ptp(column)
            if spread == 0:
                raise ValueError(
                    f"Column {name!r} is constant (every value is {column[0]:g}), so it has no "
                    "dependence or sampling error to measure. Check that you meant this column."
                )
            if spread < 1 / _LARGEST_VALUE:
                raise ValueError(
                    f"Column {name!r} spans only {spread:g}. "
                    f"Rescale it to span at least {1 / _LARGEST_VALUE:g}."
                )


def as_series(x: object, chains: object = None, name: str = "x") -> Series:
    """Validates an array, a list, a mapping of columns, or a pandas or polars object."""
    return _assemble(_named_columns(x, name), chains)


def paired_series(x: object, y: object, chains: object = None) -> Series:
    """Two single columns side by side, paired by position."""
    pair = []
    for name, values in (("x", x), ("y", y)):
        columns = _named_columns(values, name)
        if len(columns) != 1:
            raise ValueError(f"{name} must be one column, but it has {len(columns)}.")
        pair += columns
    if pair[0][0] == pair[1][0]:
        pair = [("x", pair[0][1]), ("y", pair[1][1])]
    return _assemble(pair, chains)


def number_labels(labels: object, n: int, what: str) -> Indices:
    """Numbers the distinct labels 0, 1, ... in order of first appearance."""
    values = np.asarray(labels)
    _check_one_a_row(values, n, what)
    if values.dtype == object:
        missing = np.array([_is_missing(value) for value in values])
        values = values.astype(str)
    else:
        missing = values != values
    if missing.any():
        raise ValueError(f"{what} has no label at row {missing.argmax()}. Label every row.")
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def _check_one_a_row(values: NDArray[Any], n: int, what: str) -> None:
    if values.shape != (n,):
        raise ValueError(
            f"{what} must have one value for each of the {n:,} rows, "
            f"but its shape is {values.shape}."
        )


def _read_only(values: Floats) -> Floats:
    values = np.ascontiguousarray(values)
    values.flags.writeable = False
    return values


def _named_columns(x: Any, name: str) -> list[tuple[Hashable, Any]]:
    if isinstance(x, Mapping):
        return list(x.items())
    if hasattr(x, "iter_columns"):  # polars
        return [(column.name, column) for column in x.iter_columns()]
    if hasattr(x, "columns") and hasattr(x, "items"):  # pandas
        return list(x.items())
    if hasattr(x, "to_numpy") and len(getattr(x, "shape", ())) == 1:
        label = getattr(x, "name", None)
        return [(name if label is None or label == "" else label, x)]
    try:
        array = np.asanyarray(x)
        if array.dtype.kind in "US":  # one word in a list must not turn its numbers into text
            array = np.array(x, dtype=object)
    except ValueError as error:
        raise ValueError(f"The rows of {name} must all have the same length.") from error
    if array.dtype.names:
        return [(column, array[column]) for column in array.dtype.names]
    if array.ndim == 0:
        raise TypeError(f"{name} must be an array, a list or a frame, not a {type(x).__name__}.")
    if array.ndim == 1:
        return [(name, array)]
    if array.ndim > 2 or (len(array) < 10 and array.shape[1] > 100):
        raise ValueError(
            f"{name} must have shape (n,) or (n, d), with time down the rows, not {array.shape}. "
            "Put series side by side with numpy.column_stack, or chains end to end with chains=."
        )
    return [(j, array[:, j]) for j in range(array.shape[1])]


def _is_missing(value: object) -> bool:
    return value is None or str(value) in ("nan", "<NA>", "NaT")


def _as_floats(name: Hashable, column: Any) -> Floats:
    values = np.asarray(column)
    if values.ndim != 1:
        raise ValueError(f"Column {name!r} must hold one number a row, not shape {values.shape}.")
    if values.dtype.kind in "OUS":
        cells = np.array(column, dtype=object)
        return np.array([_as_float(name, row, value) for row, value in enumerate(cells)])
    if values.dtype.kind not in "biuf":
        raise TypeError(
            f"Column {name!r} holds {values.dtype} values, not real numbers. "
            "Leave it out, or convert it."
        )
    floats = values.astype(float, copy=False)
    if values.dtype.kind in "iu" and np.abs(floats).max(initial=0) > 2**53:
        _check_distinct(name, values, floats)
    return np.where(column.mask, np.nan, floats) if np.ma.is_masked(column) else floats


def _check_distinct(name: Hashable, integers: NDArray[Any], floats: Floats) -> None:
    if len(np.unique(floats)) < len(np.unique(integers)):
        raise ValueError(
            f"Column {name!r} holds integers such as {integers[np.abs(floats).argmax()]}, which "
            "floating point cannot tell apart. Subtract an offset first."
        )


def _as_float(name: Hashable, row: int, value: Any) -> float:
    if _is_missing(value):
        return np.nan
    if isinstance(value, str | bytes | complex) or not hasattr(value, "__float__"):
        raise TypeError(
            f"Column {name!r} holds {value!r} at row {row}, which is not a number. "
            "Leave the column out, or convert it."
        )
    return float(value)


def _check_finite(name: Hashable, values: Floats) -> None:
    if values.min() > -_LARGEST_VALUE and values.max() < _LARGEST_VALUE:
        return
    bad = np.flatnonzero(~(np.abs(values) < _LARGEST_VALUE))
    value = values[bad[0]]
    more = f", and {len(bad) - 1:,} more such rows" if len(bad) > 1 else ""
    what = "a missing value (NaN)" if np.isnan(value) else f"the value {value:g}"
    remedy = (
        f"Rescale the column to below {_LARGEST_VALUE:g}."
        if np.isfinite(value)
        else "Fill or drop those rows first."
    )
    raise ValueError(f"Column {name!r} has {what} at row {bad[0]} (from 0){more}. {remedy}")


def _assemble(named: list[tuple[Hashable, Any]], chains: object) -> Series:
    names = tuple(name if isinstance(name, str | int) else str(name) for name, _ in named)
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"Two columns are named {repeated!r}. Rename one of them.")
    columns = [_as_floats(name, column) for name, column in named]
    lengths = {name: len(column) for name, column in zip(names, columns, strict=True)}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The columns must be equally long, but their lengths are {lengths}.")
    n = len(columns[0]) if columns else 0
    if n == 0:
        raise ValueError("The series is empty.")
    if n > MAX_ROWS:
        raise ValueError(f"The series has {n:,} rows, and the limit is {MAX_ROWS:,}. Thin it.")
    for name, column in zip(names, columns, strict=True):
        _check_finite(name, column)
    values = np.array(columns)
    if chains is None:
        return Series(_read_only(values), names, np.zeros(1, np.intp))
    chain = number_labels(chains, n, "chains")
    lengths_of_chains = np.bincount(chain)
    starts = np.cumsum(lengths_of_chains) - lengths_of_chains
    if (np.diff(chain) >= 0).all():
        return Series(_read_only(values), names, starts)
    source_rows = np.argsort(chain, kind="stable")
    return Series(_read_only(values[:, source_rows]), names, starts, source_rows)

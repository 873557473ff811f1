"""Differences, log returns and lagged pairs, none of which spans two chains."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuplestat._core._checks import check_choice, check_integer
from tuplestat._core._errors import InputError, Option, Remedy
from tuplestat.ustat._data._series import as_series, number_labels
from tuplestat.ustat._data._types import Floats, Indices

# Each change, and what a report calls its values.
CHANGES = {"difference": "differences", "log_returns": "log returns"}

Columns = dict[Hashable, Floats]


@dataclass(frozen=True, eq=False)
class Transformed:
    """What `transform` returns.

    Attributes
    ----------
    columns : dict of ndarray
        The new series by name, as `bootstrap` takes it.
    chains : ndarray or None
        Each new row's chain, numbered from 0, to pass as ``chains``.
    rows : ndarray
        For each new row, the latest row of the input that it uses. ``labels[rows]`` carries
        labels, such as dates or blocks, over to the new series.
    """

    columns: Columns
    chains: Indices | None
    rows: Indices


def transform(
    x: Any, change: str | None = None, *, lag: int | None = None, chains: Any = None
) -> Transformed:
    """Difference a series, or pair it with its future, without stepping from chain to chain.

    Parameters
    ----------
    x : array_like, or a pandas or polars object
        Shape (n,) or (n, d), with rows in time order.
    change : {"difference", "log_returns"}, optional
        Replace each column by x[t] - x[t-1], or by log(x[t] / x[t-1]).
    lag : int, optional
        Then pair the first column with the second, or with itself, this many rows later.
    chains : array_like, optional
        One label a row, for independent runs. Their rows may be interleaved.

    Returns
    -------
    Transformed

    Examples
    --------
    >>> from tuplestat import ustat
    >>> steps = ustat.transform([1, 2, 4, 50, 53], "difference", chains=list("aaabb"))
    >>> steps.columns["x"].tolist(), steps.chains.tolist(), steps.rows.tolist()
    ([1.0, 2.0, 3.0], [0, 0, 1], [1, 2, 4])
    """
    series = as_series(x)  # before any change, so that errors give the rows of the input
    columns: Columns = dict(zip(series.names, series.columns, strict=True))
    rows = np.arange(series.n)
    chain = np.zeros_like(rows) if chains is None else number_labels(chains, series.n, "chains")
    if change is not None:
        if check_choice("change", change, CHANGES) == "log_returns":
            columns = {name: _logarithm(name, values) for name, values in columns.items()}
        earlier, rows = steps_within_chains(chain, 1)
        columns = {name: values[rows] - values[earlier] for name, values in columns.items()}
    if lag is not None:
        earlier, later = steps_within_chains(chain[rows], check_integer("lag", lag))
        columns, rows = _lagged(columns, earlier, later, lag), rows[later]
    return Transformed(columns, None if chains is None else chain[rows], rows)


def steps_within_chains(chain: Indices, lag: int) -> tuple[Indices, Indices]:
    """Rows, and the rows ``lag`` later in the same chain, in the order of the latter."""
    order = np.argsort(chain, kind="stable")
    same = chain[order[:-lag]] == chain[order[lag:]]
    if not same.any():
        raise ValueError(f"No two rows of one chain are {lag:,} apart. Use a longer series.")
    earlier, later = order[:-lag][same], order[lag:][same]
    return earlier[np.argsort(later)], np.sort(later)


def _logarithm(name: Hashable, values: Floats) -> Floats:
    if values.min() <= 0:
        raise InputError(
            "Column {name!r} has {least:g} at row {row} (from 0), and log returns need positive "
            "values. Use {remedy}.",
            name=name,
            least=values.min(),
            row=values.argmin(),
            remedy=Remedy("change='difference'", "--difference"),
        )
    return np.log(values)


def _lagged(columns: Columns, earlier: Indices, later: Indices, lag: int) -> Columns:
    if len(columns) > 2:
        raise InputError(
            "{option:name} needs one or two columns, not {names}. {remedy}.",
            option=Option("lag"),
            names=list(columns),
            remedy=Remedy("Select them", "Use --columns"),
        )
    first, second = next(iter(columns)), next(reversed(columns))
    return {first: columns[first][earlier], f"{second}[t+{lag}]": columns[second][later]}

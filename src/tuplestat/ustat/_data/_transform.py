"""Differences, log returns and lagged pairs, none of which spans two chains."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuplestat._core._checks import check_choice
from tuplestat._core._errors import InputError, Remedy
from tuplestat._core._series._dates import Times
from tuplestat.ustat._data._input import Input
from tuplestat.ustat._data._series import read_table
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
    times : ndarray or None
        The date or time of each of those rows, if the input has them.
    """

    columns: Columns
    chains: Indices | None
    rows: Indices
    times: Times | None = None


def transform(
    x: Any,
    change: str | None = None,
    *,
    lag: int | None = None,
    chains: Any = None,
    missing: Any = None,
    nan_policy: str = "raise",
) -> Transformed:
    """Difference a series, or pair it with its future, without stepping from chain to chain.

    Parameters
    ----------
    x : array_like, or a pandas, polars or xarray object
        Shape (n,) or (n, d). Dates set the order of the rows, which are otherwise in time order.
    change : {"difference", "log_returns"}, optional
        Replace each column by x[t] - x[t-1], or by log(x[t] / x[t-1]).
    lag : int, optional
        Then pair the first column with the second, or with itself, this many steps later.
    chains, missing, nan_policy
        As for `bootstrap`. No change or pair spans a gap.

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
    found = read_table(x, chains, missing=missing, nan_policy=nan_policy)
    if change is not None:
        apply_change(found, change)
    if lag is not None:
        found.pair(lag)
    found.close_up()
    if found.times is None and found.rows is not None:  # interleaved chains stay so
        found.take(np.argsort(found.rows))
    columns = {
        name: _categories(values) if name in found.ordinal else values
        for name, values in zip(found.names, found.values, strict=True)
    }
    rows = np.arange(found.n_given) if found.rows is None else found.rows
    return Transformed(columns, found.chain, rows, found.times)


def apply_change(found: Input, change: str) -> None:
    check_choice("change", change, CHANGES)
    for name in found.ordinal:
        raise ValueError(f"Column {name!r} holds ordered categories, which have no changes.")
    if change == "log_returns":
        _check_positive(found)
        found.values = np.log(found.values)
    found.difference()


def _categories(places: Floats) -> Any:
    import pandas as pd

    return pd.Categorical(places.astype(np.intp), ordered=True)


def _check_positive(found: Input) -> None:
    for name, values in zip(found.names, found.values, strict=True):
        if (values <= 0).any():
            row = np.nanargmin(values)
            raise InputError(
                "Column {name!r} has {least:g} at row {row} (from 0), and log returns need "
                "positive values. Use {remedy}.",
                name=name,
                least=values[row],
                row=row if found.rows is None else found.rows[row],
                remedy=Remedy("change='difference'", "--difference"),
            )

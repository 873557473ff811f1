"""Which rows each statistic of a call gets.

Statistics at different lags, or of columns with different gaps, rest on different rows. A *part*
is the kernels that share theirs, so that each statistic is what it would be alone.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from tuplestat.ustat._blocks._rules import BlockRule, Fixed
from tuplestat.ustat._data._drift import check_drift
from tuplestat.ustat._data._input import Input, as_lags
from tuplestat.ustat._data._series import Series, as_series, finish_series, read_table
from tuplestat.ustat._kernels._catalog import MAX_KERNELS, as_kernels, is_family
from tuplestat.ustat._kernels._kernel import Kernel
from tuplestat.ustat._kernels._user import KendallPairs, OnColumns, members_of


class Part(NamedTuple):
    kernels: list[Kernel]
    series: Series


class Plan(NamedTuple):
    parts: Iterable[Part]  # made as they are needed
    size: int  # the number of statistics
    is_family: bool
    used: Series  # the columns that are read. With several parts, they are unpaired and have gaps
    table: Input | None = None  # with several parts

    def check(self, *, drift: bool) -> None:
        if self.table is None:
            columns: Iterable[Series] = [self.used]
        else:
            table = self.table
            columns = (
                finish_series(table.select([table.names.index(x)]), None) for x in self.used.names
            )
        for series in columns:
            series.require_variation()
            if drift:
                check_drift(series, len(self.used.names))


def make_plan(x: Any, kernel: Any, *, lag: Any, blocks: Any, **reading: Any) -> Plan:
    """``reading`` holds the other options that `as_series` takes."""
    asked, lags = as_kernels(kernel), as_lags(lag)
    reads_rows = lag is None and isinstance(blocks, BlockRule) and not isinstance(blocks, Fixed)
    is_within = isinstance(kernel, KendallPairs)

    def columns_of(member: Kernel, series: Series) -> tuple[int, ...]:
        if isinstance(member, OnColumns):
            return tuple(map(series.position, member.columns))
        return tuple(series.measured() if lag is not None else sorted(member.columns_used(series)))

    def used(series: Series, kernels: list[Kernel] = asked) -> list[int]:
        return sorted({j for member in kernels for j in columns_of(member, series)})

    table, wanted = None, None if reads_rows else used
    if lag is None and reading["nan_policy"] == "raise":
        whole = as_series(x, blocks=blocks, used=wanted, **reading)
    else:
        table = read_table(x, blocks=blocks if lag is None else "auto", used=wanted, **reading)
        whole = finish_series(replace(table, omits=False), None)
    kernels = [member for each in asked for member in members_of(each, whole, lag is not None)]
    if (size := len(kernels) * len(lags)) > MAX_KERNELS:
        raise ValueError(f"That makes {size:,} statistics, and the limit is {MAX_KERNELS:,}.")
    several = is_family(kernel) or is_within or size > 1 or np.iterable(lag)
    read = used(whole, kernels)

    if table is not None and lag is None:
        gappy = {j for j in read if np.isnan(whole.columns[j]).any()}
        if reads_rows or all(gappy.issubset(columns_of(k, whole)) for k in kernels):
            whole, table = finish_series(table, None), None
    if table is None:
        whole = whole.within_seasons() if is_within else whole
        return Plan([Part(kernels, whole)], size, several, whole.select(read))
    groups = [
        (*key, list(group))
        for key, group in groupby(
            kernels, lambda k: (columns_of(k, whole), isinstance(k, OnColumns))
        )
    ]

    def parts(table: Input) -> Iterator[Part]:
        for step in lags:
            suffix = f", lag {step}" if np.iterable(lag) else ""
            for columns, is_named, group in groups:
                own = table.select(columns) if is_named else replace(table, used=columns)
                series = finish_series(own, step)
                members = [_on_own_series(member, suffix) for member in group]
                yield Part(members, series.within_seasons() if is_within else series)

    options = {**whole.options, "lag": lags if np.iterable(lag) else lags[0]}
    if len(groups) * len(lags) == 1:
        (part,) = parts(table)
        return Plan([part], size, several, replace(part.series, options=options))
    return Plan(parts(table), size, several, replace(whole.select(read), options=options), table)


def _on_own_series(kernel: Kernel, suffix: str) -> Kernel:
    member = copy.copy(kernel.inner if isinstance(kernel, OnColumns) else kernel)
    member.name, member.bounds = kernel.name + suffix, kernel.bounds
    if suffix:
        member.place = None  # the points are no longer of one curve
    return member

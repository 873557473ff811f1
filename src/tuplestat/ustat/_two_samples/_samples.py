"""Reads two series that are to be compared."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tuplestat._core._checks import check_flag
from tuplestat._core._errors import InputError, Option
from tuplestat._core._series._dates import holds_dates
from tuplestat.ustat._blocks._rules import BlockRule
from tuplestat.ustat._data._columns import is_ordinal, named_columns, unstack_chains
from tuplestat.ustat._data._index import index_of, refuse_shifted
from tuplestat.ustat._data._input import read_input
from tuplestat.ustat._data._series import Series, as_series, finish_series, needs_order
from tuplestat.ustat._data._types import Floats

_CALMEST = 3.0


@dataclass(frozen=True)
class Samples:
    x: Series
    y: Series
    joint: Series | None  # of paired samples: x's columns, and then y's

    @property
    def blocked(self) -> tuple[Series, ...]:
        """The series that are cut into blocks."""
        return (self.x, self.y) if self.joint is None else (self.joint,)

    @property
    def names(self) -> tuple[str, str]:
        x, y = (", ".join(map(str, each.names[:8])) for each in (self.x, self.y))
        return ("x", "y") if x == y else (x, y)

    @cached_property
    def pooled(self) -> Series:
        columns = np.hstack([self.x.columns, self.y.columns])
        return Series(columns, self.x.names, np.zeros(1, np.intp), ordinal=self.x.ordinal)

    def require_one_column(self, what: str) -> None:
        if len(self.x.names) > 1:
            raise ValueError(
                f"{what} compares one column with one, but each sample has {len(self.x.names)}: "
                f"{list(self.x.names[:8])}. Select one."
            )


def calm_factors(widenings: Sequence[float], spreads: Sequence[float]) -> Floats:
    """What each series' widening is multiplied by, given how much each one's rows vary.

    A series that is short for its memory may lack its share of excursions, and then understates
    its error just when it is farthest off. One series cannot show that, but here the other one
    can. So the calmer series' error moves towards the other's spread, the more the shorter it is.
    """
    ratios = (max(spreads) + 1e-300) / np.add(spreads, 1e-300 + max(spreads) * 1e-9)
    return ratios.clip(1, _CALMEST) ** np.minimum(1.0, 2 * np.subtract(widenings, 1))


def read_samples(
    x: Any, y: Any, paired: bool, blocks: object, chains: Any, missing: Any, nan_policy: str
) -> Samples:
    joint = None
    if check_flag("paired", paired):
        joint = _side_by_side(x, y, blocks, chains, missing, nan_policy)
        first, second = (_side(joint, side) for side in "xy")
    else:
        if not isinstance(blocks, str | BlockRule) or not isinstance(chains, str | None):
            raise TypeError(
                "Independent samples take blocks as 'auto', 'iid' or a rule such as "
                "ustat.blocks.fixed(10), and chains by a name, not as labels."
            )
        first, second = (
            as_series(each, chains, name, missing=missing, nan_policy=nan_policy, blocks=blocks)
            for name, each in (("x", x), ("y", y))
        )
    if len(first.names) != len(second.names):
        raise ValueError(
            f"x has {len(first.names)} column(s) and y has {len(second.names)}. Give them the same."
        )
    if set(first.names) == set(second.names):
        second = second.select([*map(second.position, first.names)])
    if (first.ordinal or second.ordinal) and _levels(x) != _levels(y):
        raise ValueError("x and y must have the same ordered categories, or both hold numbers.")
    return Samples(first, second, joint)


def _levels(x: Any) -> list[list[Any]]:
    return [list(each.dtype.categories) for _, each in named_columns(x, "x") if is_ordinal(each)]


def _side_by_side(
    x: Any, y: Any, blocks: object, chains: Any, missing: Any, nan_policy: str
) -> Series:
    """Its columns are named as in "x: flow"."""
    (x, labels), (y, _) = unstack_chains(x, chains, "x"), unstack_chains(y, chains, "y")
    first, second = named_columns(x, "x"), named_columns(y, "y")
    if len(first[0][1]) != len(second[0][1]) and not (index_of(x) and index_of(y)):
        raise InputError(
            "{paired} needs a row of y for each row of x, but they have {n:,} and {m:,}.",
            paired=Option("paired", True),
            n=len(first[0][1]),
            m=len(second[0][1]),
        )
    refuse_shifted(x, y)
    dates = [[column for _, column in side if holds_dates(column)] for side in (first, second)]
    if all(dates) and not np.array_equal(dates[0][0], dates[1][0]):
        raise ValueError("The dates of x and y differ. To pair rows by date, make it their index.")
    named: list[tuple[Any, Any]] = [
        (name if isinstance(labels, str) and name == labels else f"{side}: {name}", column)
        for side, columns in (("x", first), ("y", second))
        for name, column in columns
    ]
    return finish_series(
        read_input(named, labels, missing, nan_policy, ordered=needs_order(blocks)), None
    )


def _side(joint: Series, side: str) -> Series:
    own = {j: str(name)[3:] for j, name in enumerate(joint.names) if str(name)[0] == side}
    names = tuple(int(name) if name.isdecimal() else name for name in own.values())
    ordinal = frozenset(
        x for j, x in zip(own, names, strict=True) if joint.names[j] in joint.ordinal
    )
    return replace(joint.select(list(own)).bare(), names=names, ordinal=ordinal)

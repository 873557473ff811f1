"""What the user wants of a table: which columns have roles, and which are to be searched."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuplestat._core._text import counted
from tuplestat._data._columns import Column, as_column
from tuplestat._data._quality import MAX_MISSING, check_missing
from tuplestat._data._table import Table, is_name


@dataclass(frozen=True)
class Request:
    """The options of `io.read_study` that choose and code the factors, and name the cases."""

    among: Any = None
    exclude: Any = None
    exposures: Any = None  # factors whatever ``among`` says
    case: Any = None
    missing: Any = None
    bins: Any = None
    min_maf: float = 0.0
    max_missing: float = MAX_MISSING

    @property
    def missing_codes(self) -> frozenset[Any] | None:
        """None if the user has said nothing, and empty if no code means missing."""
        return None if self.missing is None else check_missing(self.missing)


@dataclass(frozen=True)
class Roles:
    """The columns that have another use than as factors."""

    response: Column
    response_name: Any
    strata: Column | None
    groups: Column | None
    # By role, the name of the table's column that fills it, unless the values came separately.
    taken: Mapping[str, Any]
    # By name, the role that bars a column from being an exposure.
    barred: Mapping[Any, str]
    # The factors that repeat a response that came separately.
    copies: tuple[Any, ...]


def names_a_column(given: Any) -> bool:
    return given is not None and not isinstance(given, Column) and is_name(given)


def check_alignment(frame: Any, series: Any, what: str) -> None:
    if hasattr(frame, "iloc") and hasattr(series, "iloc") and not frame.index.equals(series.index):
        first, second = frame.index, series.index
        if len(first) == len(second) and first.is_unique and first.isin(second).all():
            raise ValueError(
                f"X and {what} have the same index in different orders. Pass {what}.loc[X.index] "
                f"to match them by label, or {what}.to_numpy() to match them by position."
            )


def subject_column(given: Any, n_subjects: int, what: str) -> Column:
    column = given if isinstance(given, Column) else as_column(given, what)
    if len(column) != n_subjects:
        raise ValueError(
            f"X has {counted(n_subjects, 'row')} but {what} has "
            f"{counted(len(column), 'value')}. Give one a subject."
        )
    return column


def find_roles(table: Table, y: Any, strata: Any, groups: Any) -> Roles:
    """Each is the name of one of the table's columns, or has a value for each of its subjects."""

    def find(given: Any, what: str) -> Column:
        if names_a_column(given):
            return table.column(given)
        return subject_column(given, table.factors.n_subjects, what)

    response = find(y, "y")
    given = {"strata": strata, "groups": groups, "response": y}
    taken = {role: name for role, name in given.items() if names_a_column(name)}
    is_copy = (
        hasattr(y, "name")
        and y.name in table.names
        and np.array_equal(table.column(y.name).levels()[0], response.levels()[0])
    )
    return Roles(
        response,
        taken.get("response", getattr(y, "name", None)),
        None if strata is None else find(strata, "strata"),
        None if groups is None else find(groups, "groups"),
        taken,
        barred={name: role for role, name in taken.items()},
        copies=(y.name,) if is_copy else (),
    )

"""What the user wants of a table: which columns have roles, and which are to be searched."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tuplestat._core._checks import check_flag
from tuplestat._data._columns import Column, categorical_names, check_names
from tuplestat._data._quality import MAX_MISSING, check_missing
from tuplestat._data._subjects._identity import Aligner
from tuplestat._data._table import Table, is_name, list_names

_MOST_NAMES = 1000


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
    keep_sex_chromosomes: bool = False
    keep_uneven_calls: bool = False
    quantitative: bool | None = None
    min_hwe: float = 0.0
    max_subject_missing: float = 1.0

    def __post_init__(self) -> None:
        check_flag("keep_sex_chromosomes", self.keep_sex_chromosomes)
        check_flag("keep_uneven_calls", self.keep_uneven_calls)
        if self.quantitative is not None:
            check_flag("quantitative", self.quantitative)

    def spelt_as(self, table: Table) -> "Request":
        """With all names in the table's letter case."""
        changes: dict[str, Any] = {
            option: table.spelt(list_names(names, option))
            for option in ("among", "exclude", "exposures")
            if (names := getattr(self, option)) is not None
        }
        if isinstance(self.bins, Mapping):
            changes["bins"] = dict(zip(table.spelt(self.bins), self.bins.values(), strict=True))
        return replace(self, **changes)

    @property
    def missing_codes(self) -> frozenset[Any] | None:
        """None if the user has said nothing, and empty if no code means missing."""
        return None if self.missing is None else check_missing(self.missing)


@dataclass(frozen=True)
class Roles:
    """The columns that have another use than as factors."""

    response: Column
    response_name: Any
    # Each by name. The strata are the combinations of their columns' values.
    strata: Mapping[Any, Column]
    groups: Mapping[Any, Column]
    covariates: Mapping[Any, Column]
    categorical: frozenset[Any]
    # By role, the names of the table's columns that fill it, unless the values came separately.
    taken: Mapping[str, tuple[Any, ...]]
    # By name, the role that bars a column from being an exposure.
    barred: Mapping[Any, str]
    # The factors that repeat a response that came separately.
    copies: tuple[Any, ...]


def names_a_column(given: Any) -> bool:
    return given is not None and not isinstance(given, Column) and is_name(given)


def column_names(given: Any, n_subjects: int = _MOST_NAMES) -> tuple[Any, ...]:
    """The name or names that ``given`` is; none if it holds a value for each subject."""
    if names_a_column(given):
        return (given,)
    is_list = isinstance(given, list | tuple) or type(given).__name__ == "Index"
    if is_list and len(given) < min(n_subjects, _MOST_NAMES) and all(map(names_a_column, given)):
        names = tuple(dict.fromkeys(given))
        return names if 2 * len(names) >= len(given) else ()
    return ()


def _split(given: Any, what: str) -> dict[Any, Any]:
    """The columns of a frame, dict or matrix by name; or the one column that ``given`` is."""
    if isinstance(given, list | tuple) and not given:
        return {}
    if hasattr(given, "columns"):
        check_names(list(given.columns))
        return {name: given[name] for name in given.columns}
    if isinstance(given, Mapping) and not any(map(names_a_column, given.values())):
        return dict(given)
    if isinstance(given, list | tuple) and all(hasattr(x, "iloc") for x in given):
        check_names([x.name for x in given])
        return {x.name: x for x in given}
    if isinstance(given, list | tuple) and not is_name(given[0]) and what == "covariates":
        given = np.array(given, object)
    if isinstance(given, np.ndarray) and given.ndim == 2:
        return {f"{what}[{k}]": given[:, k] for k in range(given.shape[1])}
    return {getattr(given, "name", None) or what: given}


def find_roles(aligner: Aligner, y: Any, strata: Any, groups: Any, covariates: Any = None) -> Roles:
    """Each names columns of the aligner's table, or has values for each of its subjects."""
    table = aligner.table
    y = table.spelt([y])[0] if names_a_column(y) else y
    response = table.column(y) if names_a_column(y) else aligner.column(y, "y")
    taken: dict[str, tuple[Any, ...]] = {}
    columns: dict[str, dict[Any, Column]] = {}
    categorical = table.categorical
    for role, given in (("strata", strata), ("groups", groups), ("covariates", covariates)):
        if names := tuple(table.spelt(column_names(given, table.factors.n_subjects))):
            taken[role], columns[role] = names, {name: table.column(name) for name in names}
            continue
        parts = {} if given is None else _split(given, role)
        columns[role] = {name: aligner.column(part, role) for name, part in parts.items()}
        if role == "covariates":
            categorical = categorical_names(parts)
    if len(columns["groups"]) > 1:
        raise ValueError("groups takes one column, in which related subjects share a value.")
    if names_a_column(y):
        taken["response"] = (y,)
    is_copy = (
        hasattr(y, "name")
        and y.name in table.names
        and np.array_equal(table.column(y.name).levels()[0], response.levels()[0])
    )
    return Roles(
        response,
        y if names_a_column(y) else getattr(y, "name", None),
        columns["strata"],
        columns["groups"],
        columns["covariates"],
        categorical,
        taken,
        barred={name: role for role, names in taken.items() for name in names},
        copies=(y.name,) if is_copy else (),
    )

"""From the ``X`` and ``y`` of a search to a `Study` with nothing left to decide."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tuplestat._data._binning import refuse_wide_columns
from tuplestat._data._build import build_study, settings_of
from tuplestat._data._columns import Column, as_column
from tuplestat._data._exposures import find_exposures
from tuplestat._data._request import Request, check_alignment, find_roles
from tuplestat._data._study import Study
from tuplestat._data._table import Table, is_name, list_names


def prepare_study(
    X: Any,
    y: Any = None,
    *,
    among: Any = None,
    exclude: Any = None,
    include: Any = None,
    case: Any = None,
    missing: Any = None,
    bins: Any = None,
    strata: Any = None,
    groups: Any = None,
    workers: int = 1,
) -> Study:
    """Check and pack an array, a frame or a study.

    ``y``, ``strata`` and ``groups`` are sequences, or names of columns of ``X``. The columns of
    ``include`` are factors whatever ``among`` says.
    """
    include = list_names(include, "include")
    request = Request(among, exclude, include, case, missing, bins)
    if isinstance(X, Study):
        if y is not None:
            raise TypeError("A Study has its own response, so y must be left out.")
        untouched = all(x is None for x in (among, exclude, case, missing, bins, strata, groups))
        ready = not X.unpacked and not set(include).difference(X.names if include else ())
        study = X if untouched and ready else _revise(X, request, strata, groups)
    else:
        table = Table.pack(X, workers)
        if y is None:
            raise TypeError("y is needed: the response of each subject, or the name of its column.")
        for what, values in (("y", y), ("strata", strata), ("groups", groups)):
            check_alignment(X, values, what)
        study = build_study(table, find_roles(table, y, strata, groups), request)
    refuse_wide_columns(study)
    return study


def _revise(study: Study, request: Request, strata: Any, groups: Any) -> Study:
    """Apply further options to a study."""

    def on_subjects(given: Any, held: Any, labels: Sequence[Any] | None, what: str) -> Any:
        if given is None:
            return None if held is None else Column(held, labels)
        if is_name(given):
            return given
        column = as_column(given, what)
        return column.take(study.rows) if len(column) == study.n_input_rows else column

    table = Table.of(study)
    roles = find_roles(
        table,
        Column(study.is_case.view("u1"), (study.control, study.case)),
        on_subjects(strata, study.strata, study.strata_labels, "strata"),
        on_subjects(groups, study.groups, None, "groups"),
    )
    if study.response is not None:
        barred = {**roles.barred, study.response: "response"}
        roles = replace(roles, response_name=study.response, barred=barred)
    revised = build_study(table, roles, _on_top_of(study, table, request))
    given = {"missing": request.missing, "bins": request.bins, "strata": strata, "groups": groups}
    settings = {
        key: study.settings.get(key) if given[key] is None else value
        for key, value in settings_of(roles, request).items()
    }
    rows = study.rows[revised.rows]
    return replace(revised, rows=rows, n_input_rows=study.n_input_rows, settings=settings)


def _on_top_of(study: Study, table: Table, request: Request) -> Request:
    """The request, with the study's own choices wherever it makes none."""
    missing = study.missing
    if (given := request.missing_codes) is not None:
        missing = given and given | (missing or given)
    bins = study.bins if request.bins is None else request.bins
    if isinstance(bins, Mapping) and bins == study.bins:  # its factors have been cut already
        bins = {name: bins[name] for name in find_exposures(table, bins)}
    case = study.case if request.case is None else request.case
    return replace(request, case=case, missing=missing, bins=bins)

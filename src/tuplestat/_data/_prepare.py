"""From the ``X`` and ``y`` of a search to a `Study` with nothing left to decide."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tuplestat._data._artefacts._screen import without_artefacts
from tuplestat._data._binning import refuse_wide_columns
from tuplestat._data._build import build_study, settings_of
from tuplestat._data._columns import Column
from tuplestat._data._exposures import find_exposures
from tuplestat._data._request import Request, find_roles
from tuplestat._data._study import Study, as_written
from tuplestat._data._subjects._identity import (
    Aligner,
    frame_keys,
    index_of,
    refuse_repeated_subjects,
)
from tuplestat._data._table import Table, list_names


def prepare_study(
    X: Any,
    y: Any = None,
    *,
    among: Any = None,
    exclude: Any = None,
    include: Any = None,
    case: Any = None,
    quantitative: bool | None = None,
    missing: Any = None,
    bins: Any = None,
    strata: Any = None,
    groups: Any = None,
    covariates: Any = None,
    keep_sex_chromosomes: bool | None = None,
    keep_uneven_calls: bool | None = None,
    workers: int = 1,
) -> Study:
    """Check and pack an array, a frame or a study.

    ``y``, ``strata``, ``groups`` and ``covariates`` are values, or names of columns of ``X``. The
    columns of ``include`` are factors whatever ``among`` says. Known artefacts are left out,
    or refused if they are in ``include``; where their options are None, a study's own hold.
    """
    include = list_names(include, "include")
    keep: dict[str, Any] = {
        option: getattr(X, option) if value is None and isinstance(X, Study) else value
        for option, value in (
            ("keep_sex_chromosomes", keep_sex_chromosomes),
            ("keep_uneven_calls", keep_uneven_calls),
        )
        if value is not None or isinstance(X, Study)
    }
    request = Request(
        among, exclude, include, case, missing, bins, quantitative=quantitative, **keep
    )
    keys = None
    if isinstance(X, Study):
        if y is not None:
            raise TypeError("A Study has its own response, so y must be left out.")
        if quantitative is not None and quantitative != (X.trait is not None):
            raise ValueError(
                "A Study keeps its kind of response. Give quantitative= as you read it."
            )
        options = (among, exclude, case, missing, bins, strata, groups, covariates)
        untouched = all(x is None for x in options)
        ready = not X.unpacked and not set(include).difference(X.names if include else ())
        study = X if untouched and ready else _revise(X, request, strata, groups, covariates)
        if any(getattr(study, option) != value for option, value in keep.items()):
            study = replace(study, **keep)
    else:
        table = Table.pack(X, workers)
        if y is None:
            raise TypeError("y is needed: the response of each subject, or the name of its column.")
        roles = find_roles(Aligner(table, index_of(X)), y, strata, groups, covariates)
        keys = frame_keys(table, index_of(X))
        study = build_study(table, roles, request)
    refuse_repeated_subjects(study, keys)
    refuse_wide_columns(study)
    is_shared = isinstance(X, Study) and study.factors is X.factors
    return without_artefacts(study, as_written(include, study.names), overwrite=not is_shared)


def in_subjects_order(given: Any, what: str, X: Any, study: Study) -> Any:
    """A pandas series, aligned with the study that was prepared from ``X``, or refused."""
    if (index := index_of(given)) is None:
        return given
    aligner = Aligner(Table.of(study), index_of(X), study if isinstance(X, Study) else None)
    rows = aligner.rows(index, what)
    return given if rows is None else given.reset_index(drop=True).reindex(rows)


def in_rows_order(given: Any, what: str, X: Any) -> Any:
    """A pandas series, aligned with the rows of ``X`` as in `prepare_study`, or refused."""
    index, study = index_of(given), X if isinstance(X, Study) else None
    if (
        index is None
        or index.equals(index_of(X))
        or not (isinstance(X, Study) or hasattr(X, "columns"))
    ):
        return given
    table = Table.pack(X) if study is None else Table.of(study)
    rows = Aligner(table, index_of(X), study).rows(index, what)
    if rows is not None and (rows < 0).any():
        raise ValueError(f"The index of {what} lacks some subjects of X. Give a value for each.")
    return given if rows is None else given.iloc[rows]


def _revise(study: Study, request: Request, strata: Any, groups: Any, covariates: Any) -> Study:
    """Apply further options to a study."""
    given = {"strata": strata, "groups": groups, "covariates": covariates}
    if strata is None and study.strata is not None:
        strata = Column(study.strata, study.strata_labels)
    if groups is None and study.groups is not None:
        groups = Column(study.groups)
    table = Table.of(study)
    response = Column(study.is_case.view("u1"), (study.control, study.case))
    if study.trait is not None:
        response = Column(study.trait)
    roles = find_roles(Aligner(table, study=study), response, strata, groups, covariates)
    if study.response is not None:
        barred = {**roles.barred, study.response: "response"}
        roles = replace(roles, response_name=study.response, barred=barred)
    revised = build_study(table, roles, _on_top_of(study, table, request))
    if covariates is None and (held := study.adjustment) is not None:
        revised = replace(revised, adjustment=replace(held, matrix=held.matrix[revised.rows]))
    given |= {"missing": request.missing, "bins": request.bins}
    changed = {key: x for key, x in settings_of(roles, request).items() if given[key] is not None}
    settings = {**study.settings, **changed}
    return replace(
        revised,
        rows=study.rows[revised.rows],
        n_input_rows=study.n_input_rows,
        settings=settings,
        strata_names=(study if given["strata"] is None else revised).strata_names,
        n_incomplete=max(study.n_incomplete, revised.n_incomplete),
        screened=study.screened,
    )


def _on_top_of(study: Study, table: Table, request: Request) -> Request:
    """The request, with the study's own choices wherever it makes none."""
    missing = study.missing
    if (given := request.missing_codes) is not None:
        missing = given and given | (missing or given)
    bins = study.bins if request.bins is None else request.bins
    if isinstance(bins, Mapping) and bins == study.bins:  # its factors have been cut already
        bins = {name: bins[name] for name in find_exposures(table, bins)}
    case = study.case if request.case is None else request.case
    return replace(
        request, case=case, missing=missing, bins=bins, quantitative=study.trait is not None
    )

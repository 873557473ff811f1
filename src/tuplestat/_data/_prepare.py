"""From what the user passes to a `Study`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._text import counted
from tuplestat._data._binning import check_bins, settle_wide_columns
from tuplestat._data._columns import Column, as_column, pack_columns
from tuplestat._data._exposures import add_covariates, named_covariates
from tuplestat._data._quality import (
    MAX_MISSING,
    Tally,
    check_missing,
    refuse_doubtful_levels,
    tally_levels,
    unfit_factors,
)
from tuplestat._data._response import read_response
from tuplestat._data._study import Study
from tuplestat._data._subjects import choose_subjects
from tuplestat._data._table import Table, is_name, list_names

# Ends the notes that no longer apply once there are groups.
GROUPS_ADVICE = "The results assume independent subjects, unless groups= (--groups) joins them."


@dataclass(frozen=True)
class Options:
    """What `prepare_study` takes beside the data, and the limits that readers can set."""

    among: Any = None
    exclude: Any = None
    case: Any = None
    missing: Any = None
    bins: Any = None
    strata: Any = None
    groups: Any = None
    include: Any = None
    typed: bool = False  # whether people may have typed the calls, and mistyped some
    max_missing: float = MAX_MISSING
    # Given the counts of stored codes, says by position why to leave factors out.
    screen: Callable[[Tally], Mapping[int, str]] | None = None
    # Masks of subjects to leave out, each with its reason.
    dropped: Sequence[tuple[NDArray[np.bool_], str]] = ()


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
    options = Options(among, exclude, case, missing, bins, strata, groups, include)
    if isinstance(X, Study):
        if y is not None:
            raise TypeError("A Study has its own response, so y must be left out.")
        untouched = all(x is None for x in (among, exclude, case, missing, bins, strata, groups))
        ready = not X.unpacked and not set(include).difference(X.names if include else ())
        return X if untouched and ready else _revise(X, options)
    names, packer = pack_columns(X, workers=workers)
    if y is None:
        raise TypeError("y is needed: the response of each subject, or the name of its column.")
    for what, values in (("y", y), ("strata", strata), ("groups", groups)):
        _check_alignment(X, values, what)
    return build_study(Table(names, packer.factors(), packer.unpacked), y, options, fresh=True)


def _check_alignment(frame: Any, series: Any, what: str) -> None:
    if hasattr(frame, "iloc") and hasattr(series, "iloc") and not frame.index.equals(series.index):
        first, second = frame.index, series.index
        if len(first) == len(second) and first.is_unique and first.isin(second).all():
            raise ValueError(
                f"X and {what} have the same index in different orders. Pass {what}.loc[X.index] "
                f"to match them by label, or {what}.to_numpy() to match them by position."
            )


def _revise(study: Study, options: Options) -> Study:
    """Apply further options to a study."""

    def on_subjects(given: Any, held: Any, labels: Sequence[Any] | None, what: str) -> Any:
        if given is None:
            return None if held is None else Column(held, labels)
        if is_name(given):
            return given
        column = as_column(given, what)
        return column.take(study.rows) if len(column) == study.n_input_rows else column

    table, missing, bins = Table.of(study), study.missing, options.bins
    settings = {
        key: study.settings.get(key) if getattr(options, key) is None else value
        for key, value in _settings(options).items()
    }
    if options.missing is not None:
        given = check_missing(options.missing)
        missing = given and given | (missing or given)
    if bins is None:
        bins = study.bins
    if isinstance(bins, Mapping) and bins == study.bins:  # its factors have been cut already
        bins = {name: bins[name] for name in named_covariates(table, bins)}
    options = replace(
        options,
        case=study.case if options.case is None else options.case,
        missing=missing,
        bins=bins,
        strata=on_subjects(options.strata, study.strata, study.strata_labels, "strata"),
        groups=on_subjects(options.groups, study.groups, None, "groups"),
    )
    response = Column(study.is_case.view(np.uint8), (study.control, study.case))
    revised = build_study(table, response, options, response_name=study.response)
    rows = study.rows[revised.rows]
    return replace(revised, rows=rows, n_input_rows=study.n_input_rows, settings=settings)


def _resolve(table: Table, given: Any, what: str) -> Column | None:
    if given is None or isinstance(given, Column):
        column = given
    else:
        column = table.column(given) if is_name(given) else as_column(given, what)
    if column is not None and len(column) != table.factors.n_subjects:
        raise ValueError(
            f"X has {counted(table.factors.n_subjects, 'row')} but {what} has "
            f"{counted(len(column), 'value')}. Give one a subject."
        )
    return column


def _roles(y: Any, options: Options, response_name: Any) -> dict[Any, str]:
    """The columns that have another use than as factors."""
    given = {"the strata": options.strata, "the groups": options.groups, "the response": y}
    roles = {
        name: role
        for role, name in given.items()
        if name is not None and not isinstance(name, Column) and is_name(name)
    }
    if isinstance(y, Column) and response_name is not None:
        roles[response_name] = "the response"
    return roles


def build_study(
    table: Table,
    y: Any,
    options: Options,
    *,
    response_name: Any = None,
    fresh: bool = False,
    postpone: bool = False,
) -> Study:
    """Choose the subjects and factors of a table.

    The planes of a ``fresh`` table may be overwritten. ``postpone`` keeps continuous columns for
    the search to bin, exclude or refuse.
    """
    missing = check_missing(options.missing)
    stated = None if options.missing is None else missing
    if not isinstance(y, Column):
        response_name = y if is_name(y) else getattr(y, "name", None)
    column = _resolve(table, y, "y")
    assert column is not None
    wanted = np.ones(len(column), bool)
    for unwanted, _ in options.dropped:
        wanted &= ~unwanted
    response = read_response(column, response_name, options.case, missing, wanted)
    strata = _resolve(table, options.strata, "strata")
    groups = _resolve(table, options.groups, "groups")
    subjects = choose_subjects(response, strata, groups, missing, options.dropped)
    kept = subjects.kept
    rows = np.flatnonzero(kept)

    roles = _roles(y, options, response_name)
    include, exclude = (
        list_names(options.include, "include"),
        list_names(options.exclude, "exclude"),
    )
    for name in include:
        if name in roles or name in exclude:
            raise ValueError(
                f"{name!r} cannot be a factor, as it is {roles.get(name, 'excluded')}."
            )
    named = [*list_names(options.among, "among"), *include]
    chosen = table.mask(named, "among") | (options.among is None)
    chosen &= ~table.mask(exclude, "exclude")
    covariates = dict(table.covariates)
    for role, given in ((None, y), (strata, options.strata), (groups, options.groups)):
        if given is not None and not isinstance(given, Column) and is_name(given):
            chosen &= ~table.mask([given], "")
            if role is not None:
                covariates[given] = role
    left_out = dict(table.left_out)
    if hasattr(y, "name") and y.name in table.names and _is_copy(table.column(y.name), column):
        chosen[table.names.index(y.name)] = False
        left_out[y.name] = "it is the response"
    table = replace(table, covariates=covariates, left_out=left_out)
    bins, n_own = check_bins(options.bins), len(table.names)
    table = settle_wide_columns(table, chosen, kept, bins, stated, postpone)
    if added := named_covariates(table, set(named).difference(roles, exclude)):
        table, usable = add_covariates(table, added, kept, bins, stated, postpone)
        chosen, fresh = np.append(chosen, usable), True

    tally = tally_levels(table.factors, kept, missing)
    packed = chosen.copy()
    packed[list(table.unpacked)] = False
    refuse_doubtful_levels(tally, packed, table.names, stated, options.typed)
    if added:
        is_added = np.arange(len(packed)) >= n_own
        refuse_doubtful_levels(tally, packed & is_added, table.names, stated, typed=True)
    unfit = unfit_factors(tally, packed, len(rows), options.max_missing)
    if options.screen:
        screened = options.screen(tally).items()
        unfit = {j: why for j, why in screened if packed[j] and j < n_own} | unfit
    chosen[list(unfit)] = False
    left_out = {**table.left_out, **{table.names[j]: why for j, why in sorted(unfit.items())}}
    if not chosen.any():
        reasons = "; ".join(f"{name!r}: {why}" for name, why in list(left_out.items())[:5])
        raise ValueError(f"No factor is left to search. {reasons}".strip())

    factors, everyone = table.factors, len(rows) == len(kept)
    kinds, recoding_of = tally.kinds, np.where(tally.complete, np.int32(-1), tally.kind_of)[chosen]
    del tally  # 20 bytes a factor, which counts with millions of them
    if not (everyone and chosen.all() and (recoding_of < 0).all()):
        factors = factors.take(
            chosen,
            None if everyone else rows,
            recodings=kinds,
            recoding_of=recoding_of,
            overwrite=fresh,
        )
    notes = tuple(x for x in table.notes if groups is None or not x.endswith(GROUPS_ADVICE))
    new_position = np.cumsum(chosen[: max(table.unpacked, default=0) + 1]) - 1
    names, variants = table.names, table.variants
    if not chosen.all():
        names = tuple(compress(names, chosen.data))
        variants = variants and {key: x[chosen] for key, x in variants.items()}
    return Study(
        names=names,
        factors=factors,
        is_case=response.is_case[rows],
        response=response_name,
        case=response.case,
        control=response.control,
        rows=rows,
        n_input_rows=len(kept),
        left_out=left_out,
        notes=notes + subjects.notes,
        variants=variants,
        subject_ids=table.subject_ids and tuple(compress(table.subject_ids, kept.tolist())),
        strata=subjects.strata,
        strata_labels=subjects.strata_labels,
        groups=subjects.groups,
        bin_edges=table.bin_edges,
        unpacked={int(new_position[j]): x.take(rows) for j, x in table.unpacked.items()},
        covariates={name: x.take(rows) for name, x in table.covariates.items()},
        missing=stated,
        bins=bins,
        settings=_settings(options),
    )


def _settings(options: Options) -> dict[str, Any]:
    def name(given: Any) -> Any:
        return given if is_name(given) and not isinstance(given, Column) else None

    return {
        "missing": options.missing if is_name(options.missing) else tuple(options.missing),
        "bins": options.bins,
        "strata": name(options.strata),
        "groups": name(options.groups),
    }


def _is_copy(first: Column, second: Column) -> bool:
    return np.array_equal(first.levels()[0], second.levels()[0])

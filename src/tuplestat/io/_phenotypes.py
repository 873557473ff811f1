"""Phenotypes: a table joined by subject ID, and PLINK's coding of cases and controls."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._errors import InputError, Option
from tuplestat._core._text import counted, listing
from tuplestat._data._columns import Column
from tuplestat._data._subjects._identity import (
    FAMILY_NAMES,
    Key,
    comparable,
    find_rows,
    index_of,
    is_unnamed_numbers,
    make_keys,
    named_like,
    repeated_keys,
    shown,
    subject_keys,
)
from tuplestat._data._table import Table
from tuplestat.io._files import as_path, format_of
from tuplestat.io._genotypes._plink import PEDIGREE
from tuplestat.io._genotypes._tables import id_columns, is_row_names
from tuplestat.io._tabular._sheets import (
    FrameSheet,
    Sheet,
    is_text,
    match_name,
    read_sheet,
)

_KEY_CANDIDATES = 20
_PLINK_MISSING = (-9, "-9", "NONE")


@dataclass(frozen=True)
class Phenotypes:
    """The columns of one table but for its IDs, in the order of the genotyped subjects."""

    source: str
    columns: dict[Any, Column]
    from_plink: bool


def _starts_with_family(sheet: Sheet, ours: Sequence[Key]) -> bool:
    """Whether a table with no header is PLINK's FID IID VALUE ..., and not ID VALUE ...."""
    if len(sheet.names) < 3:
        return False
    keys = make_keys(sheet.texts(1), sheet.texts(0))
    mine, theirs = comparable(ours, keys)
    if not set(mine).isdisjoint(theirs) and not repeated_keys(theirs):
        return True
    mine, firsts = comparable(ours, make_keys(sheet.texts(0)))
    return bool(repeated_keys(firsts)) or set(mine).isdisjoint(firsts)


def _open(given: Any, ours: Sequence[Key], decimal: str | None, n_unnamed: int) -> Sheet:
    if hasattr(given, "to_frame") and not hasattr(given, "columns"):
        given = given.to_frame(given.name or "phenotype")
    if hasattr(given, "columns"):
        if len(given.columns) == 1 and is_unnamed_numbers(index_of(given)):
            raise ValueError(
                "The phenotypes have no subject IDs: an unnamed index of numbers may only number "
                "the rows. Keep the column of IDs, or if the index holds them, name it with "
                ".rename_axis('ID')."
            )
        return FrameSheet("the phenotypes", given, numbers_are_ids=True)
    if not isinstance(given, str | os.PathLike):
        raise TypeError(
            "phenotypes must be a file or a data frame with subject IDs, "
            f"not {type(given).__name__}."
        )
    path, ids = as_path(given), frozenset(x for key in ours for x in (key[-1], "_".join(key)))
    sheet = read_sheet(path, decimal=decimal, ids=ids - {""})
    firsts = sheet.texts(0)
    if (
        is_text(path)
        and ids.isdisjoint(firsts)
        and all(x.partition(" ")[2] in ids for x in firsts[:1])
    ):
        sheet = read_sheet(path, decimal=decimal, ids=ids - {""}, sep=" ")  # FID IID<tab>VALUE
    width = len(sheet.names)
    if not sheet.has_header and format_of(path) == ".fam" and width >= 6:
        sheet.names = [*PEDIGREE, *(f"PHENO{k}" for k in range(2, width - 4))]
    elif not sheet.has_header:
        keys = ["FID", "IID"] if _starts_with_family(sheet, ours) else ["ID"]
        stem, first = ("PC", 1) if format_of(path) == ".eigenvec" else ("PHENO", n_unnamed + 1)
        sheet.names = keys + [f"{stem}{first + k}" for k in range(width - len(keys))]
    return sheet


def _only_counts_rows(sheet: Sheet, name: Any) -> bool:
    texts = sheet.texts(sheet.names.index(name))
    is_typed_text = isinstance(sheet, FrameSheet) and sheet.frame[name].dtype.kind not in "iu"
    return is_row_names(name) and not is_typed_text and all(map(str.isdigit, texts))


def _choose_key(
    sheet: Sheet, ours: Sequence[Key], source: str, id_column: str | None
) -> tuple[list[Any], NDArray[np.int64]]:
    """The columns that join the table, and each subject's row. Asks unless there is one reading."""
    ids, family = id_columns(sheet, id_column), named_like(sheet.names, FAMILY_NAMES)[0][:1]
    families = sheet.texts(sheet.names.index(family[0])) if family else None
    if id_column is not None or match_name("IID", ids) in ids:
        candidates = ids[:1]
    else:
        named = [name for name in ids if not is_row_names(name)]
        candidates = named or [x for x in sheet.names[:_KEY_CANDIDATES] if x not in family]
    readings = {
        name: comparable(ours, make_keys(sheet.texts(sheet.names.index(name)), families))
        for name in candidates or sheet.names[:1]
    }
    found = {name: find_rows(*keys) for name, keys in readings.items()}
    matching = [name for name, rows in found.items() if (rows >= 0).any()]
    if not matching:
        mine, theirs = next(iter(readings.values()))
        raise InputError(
            "No ID of {source} ({ours}) is among those of {other} ({theirs}). {remedy}",
            source=source,
            ours=shown(mine, 3),
            other=sheet.source,
            theirs=shown(theirs, 3),
            remedy="As in PLINK, the family (FID) must match too. Correct it, or drop its column."
            if len(mine[0]) == 2
            else InputError("Name the column of IDs with {option}.", option=Option("id_column")),
        )
    name, *others = [x for x in matching if not repeated_keys(readings[x][1])] or matching[:1]
    if name not in ids and 2 * len(set(readings[name][1])) < len(readings[name][1]):
        raise InputError(
            "{other} seems to have no column of subject IDs. Add one, or name it with {option}.",
            other=sheet.source,
            option=Option("id_column"),
        )
    for where, keys in zip((source, sheet.source), readings[name], strict=True):
        if repeated := repeated_keys(keys):
            raise ValueError(
                f"Duplicate subject IDs in {where}: {shown(repeated)}. "
                "Each subject needs one row, and an ID of its own."
            )
    if any(not np.array_equal(found[x], found[name]) for x in others) or (
        id_column is None and not others and _only_counts_rows(sheet, name)
    ):
        raise InputError(
            "It is not clear which column of {other} holds the subjects' IDs: {names} {doubt}. "
            "Name it with {option}.",
            other=sheet.source,
            names=listing([name, *others]),
            doubt="all match some" if others else "may only number the rows",
            option=Option("id_column"),
        )
    return [*family, name] if len(readings[name][0][0]) == 2 else [name], found[name]


def _reordered(column: Column, rows: NDArray[np.int64], from_plink: bool) -> Column:
    """Row -1 gives a missing value, and so do PLINK's codes."""
    codes, levels = column.levels()
    values = [None if from_plink and level in _PLINK_MISSING else level for level in levels]
    return Column(np.append(codes, np.int32(0))[rows], (None, *values))


def _join(
    table: Table, source: str, sheet: Sheet, ours: Sequence[Key], id_column: str | None
) -> tuple[Table, Phenotypes]:
    key, rows = _choose_key(sheet, ours, source, id_column)
    note = f"Joined {sheet.source} by {' and '.join(map(repr, key))}."
    if spare := len(sheet.column(0)) - int(np.count_nonzero(rows >= 0)):
        note += f" It has {counted(spare, 'row')} with no genotypes."
    from_plink = match_name("IID", sheet.names) in sheet.names
    ids = {*key, *id_columns(sheet, None)}
    if named_like(list(table.covariates), FAMILY_NAMES)[0] or len(ours[0]) == 2:
        ids.update(named_like(sheet.names, FAMILY_NAMES)[0])
    columns = {
        name: _reordered(sheet.column(j), rows, from_plink)
        for j, name in enumerate(sheet.names)
        if name not in ids
    }
    table = replace(
        table,
        covariates={**table.covariates, **columns},
        categorical=table.categorical.difference(columns) | sheet.categorical,
        notes=(*table.notes, *sheet.notes, note),
        dropped=(*table.dropped, (rows < 0, f"with no row in {sheet.source}")),
    )
    traits = {name: x for name, x in columns.items() if not named_like([name], FAMILY_NAMES)[0]}
    return table, Phenotypes(sheet.source, traits, from_plink)


def join_phenotypes(
    table: Table, source: str, phenotypes: Any, id_column: str | None, decimal: str | None
) -> tuple[Table, list[Phenotypes]]:
    """The table with the columns of one or more tables among its covariates."""
    if table.subject_ids is None:
        raise InputError(
            "Phenotypes are joined by ID, and {source} has no ID column. Name one with {option}.",
            source=source,
            option=Option("id_column"),
        )
    ours, sheets, n_unnamed = subject_keys(table), [], 0
    for given in phenotypes if isinstance(phenotypes, list | tuple) else [phenotypes]:
        sheets.append(sheet := _open(given, ours, decimal, n_unnamed))
        n_unnamed += sum(str(name).startswith("PHENO") for name in sheet.names)
    # The name may be that of one table's column alone.
    has_it = [match_name(id_column, sheet.names) in sheet.names for sheet in sheets]
    is_known = any(has_it) or match_name(id_column, table.covariates) in table.covariates
    joined: list[Phenotypes] = []
    for sheet, has in zip(sheets, has_it, strict=True):
        table, new = _join(table, source, sheet, ours, id_column if has or not is_known else None)
        for earlier in joined:
            _check_agreement(earlier, new)
        joined.append(new)
    return table, joined


def _check_agreement(first: Phenotypes, second: Phenotypes) -> None:
    for name in first.columns.keys() & second.columns.keys():
        pairs = zip(first.columns[name].texts(), second.columns[name].texts(), strict=True)
        if any(a != b for a, b in pairs if a and b):
            raise ValueError(
                f"{first.source} and {second.source} both have a column {name!r}, with different "
                "values. Rename one."
            )


def plink_response(
    column: Column, source: str, zero_is_missing: bool
) -> tuple[Column, tuple[str, ...]]:
    """PLINK codes 1 as control, 2 as case, and 0 or -9 as missing; but 0/1 files are common."""
    codes, levels = column.levels()
    known = set(levels) - {-9}
    absent, notes = {-9}, []
    if known in ({0, 1, 2}, {0, 2}) and zero_is_missing:
        absent.add(0)
        notes.append(f"As in PLINK, a phenotype of 0 in {source} is missing.")
    elif known == {0, 1} and zero_is_missing:
        notes.append(
            f"{source} has only the phenotypes 0 and 1, so it was read as coded 0/1, "
            "not 1/2 with 0 for missing."
        )
    return Column(codes, [None, *(None if x in absent else x for x in levels)]), tuple(notes)

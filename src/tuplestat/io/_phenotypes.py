"""Phenotypes: a table joined by subject ID, and PLINK's coding of cases and controls."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._errors import InputError, Option
from tuplestat._core._text import counted, listing
from tuplestat._data._columns import Column
from tuplestat._data._table import Table
from tuplestat.io._files import as_path, format_of
from tuplestat.io._genotypes._plink import PEDIGREE
from tuplestat.io._genotypes._tables import id_columns, is_row_names
from tuplestat.io._lists import subject_keys
from tuplestat.io._tabular._sheets import FrameSheet, Sheet, match_name, read_sheet

_KEY_CANDIDATES = 20


@dataclass(frozen=True)
class Phenotypes:
    """Columns in the order of the genotyped subjects."""

    source: str
    columns: dict[Any, Column]
    ids: list[Any]
    matched: NDArray[np.bool_]
    notes: tuple[str, ...]
    from_plink: bool


def _open(phenotypes: Any, ids: Sequence[str], decimal: str | None) -> Sheet:
    if hasattr(phenotypes, "to_frame") and not hasattr(phenotypes, "columns"):
        phenotypes = phenotypes.to_frame(phenotypes.name or "phenotype")
    if hasattr(phenotypes, "columns"):
        return FrameSheet("the phenotypes", phenotypes, numbers_are_ids=True)
    if not isinstance(phenotypes, str | os.PathLike):
        raise TypeError(
            "phenotypes must be a file or a data frame with subject IDs, "
            f"not {type(phenotypes).__name__}."
        )
    path = as_path(phenotypes)
    sheet = read_sheet(path, decimal=decimal, ids=frozenset(ids) - {""})
    width = len(sheet.names)
    if not sheet.has_header and format_of(path) == ".fam" and width == 6:
        sheet.names = list(PEDIGREE)
    elif not sheet.has_header:  # PLINK's FID IID PHENO1 ..., or just an ID and a value
        keys = ["FID", "IID"] if width > 2 and set(ids) & set(sheet.texts(1)) else ["ID"]
        sheet.names = keys + [f"PHENO{k}" for k in range(1, width - len(keys) + 1)]
    return sheet


def _repeated(keys: Sequence[Any]) -> list[Any]:
    return [key for key, count in Counter(keys).items() if count > 1 and key != ""]


def _best_key(sheet: Sheet, named: list[Any], ids: set[str]) -> Any:
    """The column that holds most of ``ids``. One called ID or index may only count the rows."""
    if all(map(is_row_names, named)):
        named = [name for name in sheet.names[:_KEY_CANDIDATES] if name not in named] + named
    found = [len(ids.intersection(sheet.texts(sheet.names.index(name)))) for name in named]
    return named[found.index(max(found))]


def _reordered(column: Column, rows: NDArray[np.int64], from_plink: bool) -> Column:
    """Row -1 gives a missing value, and so does PLINK's -9."""
    codes, levels = column.levels()
    values = [None if from_plink and level == -9 else level for level in levels]
    return Column(np.append(codes, np.int32(0))[rows], (None, *values))


def join_phenotypes(
    table: Table, source: str, phenotypes: Any, id_column: str | None, decimal: str | None
) -> Phenotypes:
    if table.subject_ids is None:
        raise InputError(
            "Phenotypes are joined by ID, and {source} has no ID column. Name one with {option}.",
            source=source,
            option=Option("id_column"),
        )
    sheet = _open(phenotypes, table.subject_ids, decimal)
    if id_column is not None and match_name(id_column, sheet.names) not in sheet.names:
        # It may name the column of the genotype table alone.
        id_column = None if id_column in table.covariates else id_column
    ids = id_columns(sheet, id_column)
    if id_column is None:
        ids = list(dict.fromkeys([_best_key(sheet, ids, set(table.subject_ids)), *ids]))
    theirs: Sequence[Any] = sheet.texts(sheet.names.index(ids[0]))
    ours: Sequence[Any] = table.subject_ids
    family = match_name("FID", sheet.names)
    if family in sheet.names:
        ids.append(family)
        if "FID" in table.covariates and (_repeated(ours) or _repeated(theirs)):
            ours = [" ".join(key) for key in subject_keys(table)]
            families = sheet.texts(sheet.names.index(family))
            theirs = [f"{fid} {iid}" for fid, iid in zip(families, theirs, strict=True)]
    for where, keys in ((source, ours), (sheet.source, theirs)):
        if repeated := _repeated(keys):
            raise ValueError(
                f"Duplicate subject IDs in {where}: {listing(repeated)}. "
                "Each subject needs one row, and an ID of its own."
            )
    row_of = {key: row for row, key in enumerate(theirs) if key != ""}
    rows = np.array([row_of.pop(key, -1) for key in ours], np.int64)
    if (rows < 0).all():
        raise InputError(
            "No ID of {source} ({ours}) is among those of {other} ({theirs}). "
            "Name the column of IDs with {option}.",
            source=source,
            ours=listing(ours, 3),
            other=sheet.source,
            theirs=listing(theirs, 3),
            option=Option("id_column"),
        )
    notes = []
    if row_of:
        notes.append(
            f"No genotypes for {counted(len(row_of), 'ID')} of {sheet.source}: {listing(row_of)}."
        )
    from_plink = match_name("IID", sheet.names) in sheet.names
    columns = {
        name: _reordered(sheet.column(j), rows, from_plink) for j, name in enumerate(sheet.names)
    }
    return Phenotypes(sheet.source, columns, ids, rows >= 0, tuple(notes), from_plink)


def plink_response(
    column: Column, source: str, zero_is_missing: bool
) -> tuple[Column, tuple[str, ...]]:
    """PLINK codes 1 as control, 2 as case, and 0 or -9 as missing; but 0/1 files are common."""
    codes, levels = column.levels()
    known = set(levels) - {-9}
    absent, notes = {-9}, []
    if known == {0, 1, 2} and zero_is_missing:
        absent.add(0)
        notes.append(f"As in PLINK, a phenotype of 0 in {source} is missing.")
    elif known == {0, 1} and zero_is_missing:
        notes.append(
            f"{source} has only the phenotypes 0 and 1, so it was read as coded 0/1, "
            "not 1/2 with 0 for missing."
        )
    return Column(codes, [None, *(None if x in absent else x for x in levels)]), tuple(notes)

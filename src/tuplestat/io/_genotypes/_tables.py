"""A study in a table: a row a subject, with its ID and response among the columns."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from tuplestat._core._errors import InputError, Option
from tuplestat._core._text import listing
from tuplestat._data._study import unknown_names
from tuplestat._data._subjects._identity import FAMILY_NAMES, ID_NAMES, named_like
from tuplestat._data._table import Table
from tuplestat.io._genotypes._plink import PEDIGREE
from tuplestat.io._genotypes._variants import VariantFilter, nothing_selected
from tuplestat.io._tabular._sheets import Sheet, match_name

# An unnamed first column holds the row names of R or pandas.
_ROW_NAMES = (re.compile("column1|unnamed0|index|row|rownames?"),)
_RESPONSE_NAMES = (
    re.compile("class|response|target|status|pheno(type)?1?|outcome|case(control|status)?|y"),
    re.compile("affect(ed|ion)(status)?|disease(status)?|diagnosis|trait|label|cc"),
)


def is_row_names(name: Any) -> bool:
    return bool(named_like([name], _ROW_NAMES)[0])


def id_columns(sheet: Sheet, given: str | None) -> list[Any]:
    """The columns that identify subjects, the likeliest first."""
    found = [name for names in named_like(sheet.names, ID_NAMES + _ROW_NAMES) for name in names]
    if given is None:
        return found
    name = match_name(given, sheet.names)
    if name not in sheet.names:
        raise unknown_names([given], sheet.names)
    return [name, *(other for other in found if other != name)]


def named_like_response(names: Sequence[Any]) -> list[Any]:
    return next(filter(None, named_like(names, _RESPONSE_NAMES)), [])


def guess_response(names: Sequence[Any], binary: Sequence[Any], source: str) -> Any:
    """The one column named like a response, or else the one column with two values."""
    named = named_like_response(names)
    binary = [name for name in binary if str(name).lower() not in ("sex", "gender")]
    for candidates in (named, [name for name in named if name in binary] if named else binary):
        if len(candidates) == 1:
            return candidates[0]
    candidates = named or binary
    hint = f"It could be {listing(candidates)}." if candidates else "No column has two values."
    raise InputError(
        "Name the response of {source} with {response}. {hint}",
        source=source,
        response=Option("response"),
        hint=hint,
    )


def sheet_table(
    sheet: Sheet, selection: VariantFilter, id_column: str | None, needed: Collection[Any]
) -> Table:
    """``needed`` names the columns that the user wants for something, which no filter drops."""
    selection.require_places(sheet.source)
    if not sheet.has_header:
        raise ValueError(f"{sheet.source} has no header. Its first row must name the columns.")
    ids = id_columns(sheet, id_column)
    aside = {*ids, *(named_like(sheet.names, FAMILY_NAMES)[0] if ids else ())}
    upper = [str(name).upper() for name in sheet.names[:6]]
    if upper[:2] == ["FID", "IID"]:
        aside.update(name for name, key in zip(sheet.names, upper, strict=False) if key in PEDIGREE)
        aside.update(name for name in sheet.names if str(name).endswith("_HET"))
    if selection.snps is not None:
        aside.update(name for name in sheet.names if str(name) not in selection.snps)
    aside -= {match_name(name, sheet.names) for name in needed}
    positions = [j for j, name in enumerate(sheet.names) if name not in aside]
    if not positions:
        raise (
            ValueError(f"{sheet.source} has no factors.")
            if selection.everything
            else nothing_selected(sheet.source)
        )
    packer = sheet.pack(positions)
    return Table(
        tuple(sheet.names[j] for j in positions),
        packer.factors(),
        packer.unpacked,
        covariates={name: sheet.column(j) for j, name in enumerate(sheet.names) if name in aside},
        subject_ids=tuple(sheet.texts(sheet.names.index(ids[0]))) if ids else None,
        left_out={name: "it identifies subjects" for name in ids if name in aside},
        categorical=sheet.categorical,
        typed=True,
    )

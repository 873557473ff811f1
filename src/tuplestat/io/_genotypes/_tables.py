"""A study in a table: a row a subject, with its ID and response among the columns."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from tuplestat._core._errors import InputError, Option
from tuplestat._core._text import listing
from tuplestat._data._catalogue._left_out import LeftOut
from tuplestat._data._factors import Levels
from tuplestat._data._quality import alleles_of_levels
from tuplestat._data._response import MOST_LABELS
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
    return [name for named in named_like(names, _RESPONSE_NAMES) for name in named]


def may_be_response(name: Any, levels: Levels) -> bool:
    """A response may have a label or two for 'unknown'. Sex and a SNP's calls are none."""
    if not 2 <= len(levels) <= MOST_LABELS or str(name).lower() in ("sex", "gender"):
        return False
    if any(isinstance(level, str) for level in levels):
        return alleles_of_levels(levels) is None
    return len(levels) == 2 or not any(map(str.isdigit, str(name)))


def guess_response(names: Sequence[Any], possible: Sequence[Any], source: str) -> Any:
    """The one column named like a response, or else the one that may be one."""
    named = named_like_response(names)
    candidates = [name for name in named if name in possible] or named or possible
    if len(candidates) == 1:
        return candidates[0]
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
        raise InputError(
            "{source} seems to have no header, and a study's columns need names. If some line "
            "holds them, give its number, as in {header}.",
            source=sheet.source,
            header=Option("header", 1),
        )
    ids = id_columns(sheet, id_column)
    aside = {*ids, *(named_like(sheet.names, FAMILY_NAMES)[0] if ids else ())}
    upper = [str(name).upper() for name in sheet.names[:6]]
    if upper[:2] == ["FID", "IID"]:
        aside.update(name for name, key in zip(sheet.names, upper, strict=False) if key in PEDIGREE)
        aside.update(name for name in sheet.names if str(name).endswith("_HET"))
    if selection.snps is not None:
        aside.update(name for name in sheet.names if not selection.wants(str(name)))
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
        left_out=LeftOut(([name for name in ids if name in aside], "it identifies subjects")),
        categorical=sheet.categorical,
        notes=sheet.notes,
        typed=True,
    )

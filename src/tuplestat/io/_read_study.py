"""Reads a study in any format, joins its phenotypes and applies the filters."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from tuplestat._core._checks import check_number
from tuplestat._core._text import counted, listing
from tuplestat._data._prepare import GROUPS_ADVICE, Options, build_study
from tuplestat._data._quality import MAX_MISSING
from tuplestat._data._study import Study, find_names
from tuplestat._data._table import Table, is_name, list_names
from tuplestat.io._files import PathLike, as_path, companion, format_of
from tuplestat.io._genotypes._bed import read_bed
from tuplestat.io._genotypes._ped import read_ped, read_raw
from tuplestat.io._genotypes._plink import PEDIGREE
from tuplestat.io._genotypes._tables import guess_response, named_like_response, sheet_table
from tuplestat.io._genotypes._variants import VariantFilter, parse_regions, rare_variants
from tuplestat.io._genotypes._vcf import read_bcf, read_vcf
from tuplestat.io._lists import Names, listed_subjects, read_list, subject_keys
from tuplestat.io._phenotypes import Phenotypes, join_phenotypes, plink_response
from tuplestat.io._tabular._sheets import check_decimal, match_name, read_sheet

_READERS = {
    ".bed": read_bed,
    ".ped": read_ped,
    ".raw": read_raw,
    ".vcf": read_vcf,
    ".bcf": read_bcf,
}
_MAIN_FILE = {".bim": ".bed", ".fam": ".bed", ".map": ".ped"}


def _main_file(path: Path) -> Path:
    """A PLINK set can be named by any of its files, or by their common start."""
    if format_of(path) in _MAIN_FILE:
        return companion(path, _MAIN_FILE[format_of(path)])
    if format_of(path) in (".pgen", ".bgen"):
        raise ValueError(f"{path.name} cannot be read. Convert it with plink2 --make-bed.")
    sets = (Path(f"{path}{suffix}") for suffix in (".bed", ".ped"))
    return path if path.is_file() else next(filter(Path.is_file, sets), path)


def _default_response(
    table: Table, joined: Phenotypes | None, taken: Collection[Any], source: str
) -> Any:
    """``taken`` names the columns that the user wants for something else."""
    is_table = table.variants is None and "PHENOTYPE" not in table.covariates
    others = (name for name in table.covariates if name not in table.left_out)
    names = [*table.names, *others] if is_table else []
    if joined is not None:
        if is_table:
            own = named_like_response([name for name in names if name not in joined.columns])
        else:
            fam = table.covariates.get("PHENOTYPE")
            own = ["PHENOTYPE"] if fam and len(set(fam.levels()[1]) - {-9}) > 1 else []
        names = [name for name in joined.columns if name not in joined.ids and name not in taken]
        if len(names) == 1 and not own:
            return names[0]
        binary = [name for name in names if len(joined.columns[name].levels()[1]) == 2]
        # The table may hold only exposures, so its name must speak for a column to replace `own`.
        return guess_response(names, [*own, *binary], joined.source)
    if "PHENOTYPE" in table.covariates:
        return "PHENOTYPE"
    if table.variants is not None:
        raise ValueError(
            f"{source} holds no phenotypes. Give a table of subject IDs and responses with "
            "phenotypes= (--phenotypes)."
        )
    two_levels = (table.factors.level_counts()[:, 1:] > 0).sum(axis=1) == 2
    binary = [table.names[j] for j in np.flatnonzero(two_levels)]
    return guess_response(names, [name for name in binary if name not in taken], source)


def _dependence_notes(table: Table) -> list[str]:
    """What the file shows of subjects that are not independent draws."""
    if table.subject_ids is None:
        return []
    keys, notes = subject_keys(table), []
    if repeated := [" ".join(key) for key, n in Counter(keys).items() if n > 1 and key[-1]]:
        notes.append(f"More than one row has the ID {listing(repeated)}. {GROUPS_ADVICE}")
    if {"FID", "PAT", "MAT"} <= table.covariates.keys():
        sizes = Counter(key[0] for key in keys)
        has_parent = np.zeros(len(keys), bool)
        for parent in ("PAT", "MAT"):
            codes, levels = table.covariates[parent].levels()
            has_parent |= np.array([False, *(str(x) not in ("0", "-9") for x in levels)])[codes]
        families = {keys[i][0] for i in np.flatnonzero(has_parent) if sizes[keys[i][0]] > 1}
        if families:
            count = counted(sum(sizes[family] for family in families), "subject")
            notes.append(f"The pedigree puts {count} in families (FID). {GROUPS_ADVICE}")
    return notes


def _check_limit(name: str, value: object, high: float) -> float:
    number = check_number(name, value)
    if not 0 <= number <= high:
        raise ValueError(f"{name} must lie between 0 and {high:g}, not {value!r}.")
    return number


def _as_written(table: Table, given: Any) -> Any:
    """A name, or a list of names, in the letter case of the file."""
    if given is None:
        return None
    names = [given] if is_name(given) else list(given)
    unknown = {name for name in names if isinstance(name, str)}.difference(table.covariates)
    if unknown := unknown.difference(find_names(table.names, unknown)):
        alike: dict[str, set[Any]] = {name.strip().lower(): set() for name in unknown}
        for other in chain(table.names, table.covariates):
            alike.get(str(other).lower(), set()).add(other)
        meant = {name: match_name(name, alike[name.strip().lower()]) for name in unknown}
        names = [meant.get(name, name) if isinstance(name, str) else name for name in names]
    return names[0] if is_name(given) else names


def read_study(
    path: PathLike,
    response: str | None = None,
    case: Any = None,
    phenotypes: Any = None,
    *,
    among: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    exposures: Sequence[str] | None = None,
    missing: Any = None,
    bins: int | Mapping[str, int] | None = None,
    strata: Any = None,
    groups: Any = None,
    min_maf: float = 0.0,
    max_missing: float = MAX_MISSING,
    region: str | Sequence[str] | None = None,
    snps: Names | None = None,
    subjects: Names | None = None,
    exclude_subjects: Names | None = None,
    id_column: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Study:
    """Read a case-control study.

    Parameters
    ----------
    path : str or path
        PLINK .bed, .ped or .raw; VCF or BCF; Excel; Parquet; anything else is delimited text.
    response : str, optional
        The column with cases and controls, in the file or in ``phenotypes``. By default it is
        PLINK's phenotype, the one column named like ``class`` or ``status``, or the one column
        with two values. Where the file and ``phenotypes`` both offer one, it is asked for.
    case : optional
        The label of the cases, where the two labels do not make it plain.
    phenotypes : path or data frame, optional
        A table that is joined to the genotypes by subject ID.
    among, exclude, missing, bins, strata, groups : optional
        As in `mdr.search`. Strata, groups and ``among`` can name columns of ``phenotypes``, or
        PLINK's ``FID`` and ``SEX``.
    exposures : str or sequence of str, optional
        Columns of ``phenotypes``, or PLINK's ``SEX``, to search beside the file's own factors.
    min_maf : float
        Leave out variants with a lower minor allele frequency among the subjects kept.
    max_missing : float
        Leave out factors that are missing in a larger share of subjects; at most 0.25.
    region : str or sequence of str, optional
        Read only variants here: ``"6"`` or ``"6:29000000-34000000"``, ends included.
    snps : path or sequence of str, optional
        Read only these variants. Unlike ``among``, it may name some that the file lacks.
    subjects, exclude_subjects : path or sequence, optional
        The IDs of the subjects to keep, or to drop. A file has an ID, or a family and an ID, on
        each line.
    id_column : str, optional
        The column of subject IDs, if it is not named like ``ID``, ``IID`` or ``sample``.
    sheet : str, optional
        The sheet to read, if a workbook has several.
    decimal : {".", ","}, optional
        The decimal mark, for a file that leaves it in doubt.

    Returns
    -------
    Study
        Its ``notes`` and ``left_out`` tell what was dropped, and why.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from tuplestat import io
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "study.csv")
    ...     _ = path.write_text("rs1,rs2,status\\nAG,CC,case\\nGG,C/T,control\\n")
    ...     study = io.read_study(path)
    >>> study.names, study.n_cases, study.factors.levels(1)
    (('rs1', 'rs2'), 1, ('CC', 'CT'))
    """
    path = _main_file(as_path(path))
    check_decimal(decimal)
    min_maf = _check_limit("min_maf", min_maf, 0.5)
    max_missing = _check_limit("max_missing", max_missing, MAX_MISSING)
    if not is_name(response):
        raise TypeError("response must name a column. Pass other responses in phenotypes=.")
    selection = VariantFilter(
        None if snps is None else frozenset(name for line in read_list(snps) for name in line),
        None if region is None else parse_regions(region),
    )
    if reader := _READERS.get(format_of(path)):
        table = reader(path, selection)
    else:
        roles = [name for name in (response, strata, groups) if isinstance(name, str)]
        table = sheet_table(
            read_sheet(path, sheet=sheet, decimal=decimal), selection, id_column, roles
        )
    notes = [*table.notes, *_dependence_notes(table)]
    if selection.snps and (absent := selection.snps.difference(table.names, table.left_out)):
        notes.append(
            f"Did not find {counted(len(absent), 'listed SNP')}: {listing(sorted(absent))}."
        )

    dropped = []
    for names, keep in ((subjects, True), (exclude_subjects, False)):
        if names is not None:
            listed, unknown = listed_subjects(table, names, path.name)
            if keep and not listed.any():
                raise ValueError(
                    f"None of the listed subjects ({listing(unknown, 3)}) is among those of "
                    f"{path.name} ({listing(table.subject_ids or (), 3)})."
                )
            dropped.append((listed != keep, "by request"))
            if unknown:
                notes.append(
                    f"Did not find {counted(len(unknown), 'listed subject')}: {listing(unknown)}."
                )
    joined = None
    if phenotypes is not None:
        joined = join_phenotypes(table, path.name, phenotypes, id_column, decimal)
        unmatched = listing(np.array(table.subject_ids, object)[~joined.matched])
        dropped.append((~joined.matched, f"with no row in {joined.source}: {unmatched}"))
        notes += joined.notes
        columns = {name: x for name, x in joined.columns.items() if name not in joined.ids}
        table = replace(table, covariates={**table.covariates, **columns})

    among = _as_written(table, among)
    exposures = _as_written(table, list_names(exposures, "exposures"))
    strata, groups = (_as_written(table, x) if is_name(x) else x for x in (strata, groups))
    if response is None:
        taken = {x for x in (strata, groups) if is_name(x)}
        taken.update(list_names(among, "among"), exposures or ())
        response = _default_response(table, joined, taken, path.name)
    response = _as_written(table, response)
    plink: tuple[str, bool] | None
    if joined is not None and response in joined.columns:
        plink = joined.source, joined.from_plink
    else:
        plink = (
            (path.name, True) if response == PEDIGREE[-1] and "IID" in table.covariates else None
        )
    if plink and (reader or plink[1]):
        column, coding = plink_response(table.column(response), *plink)
        table = replace(table, covariates={**table.covariates, response: column})
        notes += coding

    options = Options(
        among=among,
        include=exposures,
        exclude=_as_written(table, exclude),
        case=case,
        missing=missing,
        bins=bins,
        strata=strata,
        groups=groups,
        typed=reader is None,
        max_missing=max_missing,
        screen=partial(rare_variants, min_maf=min_maf) if min_maf else None,
        dropped=dropped,
    )
    return build_study(
        replace(table, notes=tuple(notes)), response, options, fresh=True, postpone=True
    )

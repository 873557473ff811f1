"""Reads a study in any format, joins its phenotypes and applies the filters."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tuplestat._core._errors import InputError, Option
from tuplestat._data._build import build_study
from tuplestat._data._quality import MAX_MISSING, tally_levels
from tuplestat._data._request import Request, column_names, find_roles
from tuplestat._data._study import Study
from tuplestat._data._subjects._identity import Aligner
from tuplestat._data._table import Table, is_name, list_names
from tuplestat.io._files import PathLike
from tuplestat.io._filters import Filters
from tuplestat.io._genotypes._formats import (
    Paths,
    holds_genotypes,
    read_genotypes,
    source_name,
    study_files,
)
from tuplestat.io._genotypes._plink import PEDIGREE
from tuplestat.io._genotypes._tables import (
    guess_response,
    may_be_response,
    named_like_response,
    sheet_table,
)
from tuplestat.io._genotypes._variants import HARD_CALL_THRESHOLD
from tuplestat.io._lists import Names
from tuplestat.io._phenotypes import Phenotypes, join_phenotypes, plink_response
from tuplestat.io._tabular._sheets import check_decimal, check_header, check_separator, read_sheet


def _with_plink_coding(
    table: Table, response: Any, joined: Sequence[Phenotypes], source: str, quantitative: bool
) -> Table:
    """Reads the response as PLINK would, where it comes from or goes with a file of genotypes."""
    if owner := next((x for x in reversed(joined) if response in x.columns), None):
        source, from_plink = owner.source, owner.from_plink
        if table.typed and not from_plink:
            return table
    elif "IID" in table.covariates and (
        re.fullmatch("PHENOTYPE|PHENO[0-9]+", str(response))
        or (not table.typed and response in table.covariates)
    ):
        from_plink = True
    else:
        return table
    column, notes = plink_response(table.column(response), source, from_plink and not quantitative)
    return replace(
        table, covariates={**table.covariates, response: column}, notes=table.notes + notes
    )


def _default_response(
    table: Table,
    joined: Sequence[Phenotypes],
    taken: Collection[Any],
    source: str,
    quantitative: bool,
) -> Any:
    """``taken`` names the columns that the user wants for something else."""
    is_table = table.variants is None and "PHENOTYPE" not in table.covariates
    others = (name for name in table.covariates if name not in table.left_out)
    names = [*table.names, *others] if is_table else []
    if joined:
        columns = {name: column for x in joined for name, column in x.columns.items()}
        if is_table:
            own = named_like_response([name for name in names if name not in columns])
        else:
            fam = table.covariates.get("PHENOTYPE")
            own = ["PHENOTYPE"] if fam and len(set(fam.levels()[1]) - {-9}) > 1 else []
        names = [name for name in columns if name not in taken]
        if len(names) == 1 and not own:
            return names[0]
        possible = [name for name in names if may_be_response(name, columns[name].levels()[1])]
        possible = names if quantitative else possible
        # The table may hold only exposures, so its name must speak for a column to replace `own`.
        return guess_response(names, [*own, *possible], " and ".join(x.source for x in joined))
    if "PHENOTYPE" in table.covariates:
        return "PHENOTYPE"
    traits = [name for name in table.covariates if name not in (*PEDIGREE, *taken)]
    if traits and table.variants is not None:  # the named columns of a .psam or .sample
        possible = [x for x in traits if may_be_response(x, table.covariates[x].levels()[1])]
        return guess_response(traits, possible, source)
    if table.variants is not None:
        raise InputError(
            "{source} holds no phenotypes. "
            "Give a table of subject IDs and responses with {option}.",
            source=source,
            option=Option("phenotypes"),
        )
    if quantitative:
        return guess_response(
            names, [x for j in table.unpacked if (x := table.names[j]) not in taken], source
        )
    tally = tally_levels(table.factors, np.ones(table.factors.n_subjects, bool), ())
    # Columns of calls come in few kinds, and a name without digits rules none out.
    kinds = tally.with_levels(partial(may_be_response, ""))
    possible = [
        name
        for j in np.flatnonzero(kinds).tolist()
        if (name := table.names[j]) not in taken
        and may_be_response(name, tally.kinds[tally.kind_of[j]][0])
    ]
    return guess_response(names, possible, source)


def read_study(
    path: Paths,
    response: str | None = None,
    case: Any = None,
    phenotypes: Any = None,
    *,
    quantitative: bool | None = None,
    among: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    exposures: Sequence[str] | None = None,
    missing: Any = None,
    bins: int | Mapping[str, int] | None = None,
    strata: Any = None,
    groups: Any = None,
    min_maf: float = 0.0,
    max_missing: float = MAX_MISSING,
    min_hwe: float = 0.0,
    max_subject_missing: float = 1.0,
    region: str | Sequence[str] | None = None,
    exclude_region: str | Sequence[str] | None = None,
    snps: Names | None = None,
    subjects: Names | None = None,
    exclude_subjects: Names | None = None,
    min_info: float = 0.0,
    keep_filtered: bool = False,
    hard_call_threshold: float = HARD_CALL_THRESHOLD,
    literal_calls: bool = False,
    sample_file: PathLike | None = None,
    id_column: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    header: bool | int | None = None,
    sep: str | None = None,
    autosomes: int | None = None,
    keep_sex_chromosomes: bool = False,
    keep_uneven_calls: bool = False,
) -> Study:
    """Read a study of cases and controls, or of a quantitative trait.

    Parameters
    ----------
    path : str, path or a list of them
        PLINK .bed, .pgen, .ped or .raw; VCF or BCF; BGEN; Excel; Parquet; anything else is
        delimited text. A list or a pattern, such as ``"chr*.pgen"``, makes one study of files of
        genotypes that are split by variant or by subject.
    response : str, optional
        The column with the outcome, in the file or in ``phenotypes``. By default it is
        PLINK's phenotype, the one column named like ``class`` or ``status``, or the one column
        that could be one. Where there are two readings, it is asked for.
    case : optional
        The label of the cases, where the two labels do not make it plain.
    phenotypes : path, data frame or a list of them, optional
        Tables that are joined to the genotypes by subject ID, such as PLINK's .eigenvec.
    quantitative : bool, optional
        Whether the response is a count or a measurement. By default it is if it has five or more
        different numbers, not counting usual codes for 'unknown'.
    among, exclude, missing, bins, strata, groups : optional
        As in `mdr.search`. Strata, groups and ``among`` can name columns of ``phenotypes``, or
        PLINK's ``FID`` and ``SEX``.
    exposures : str or sequence of str, optional
        Columns of ``phenotypes``, or PLINK's ``SEX``, to search beside the file's own factors.
    min_maf : float
        Leave out variants with a lower minor allele frequency among the subjects kept.
    max_missing : float
        Leave out factors that are missing in a larger share of subjects; at most 0.25.
    min_hwe : float
        Leave out variants with a lower p-value in the exact test of Hardy-Weinberg equilibrium,
        among controls, or among all subjects for a quantitative trait.
    max_subject_missing : float
        Leave out subjects who miss a larger share of calls.
    region, exclude_region : str or sequence of str, optional
        Read only variants here, or none here: ``"6"``, ``"1-22"`` or ``"6:29000000-34000000"``,
        ends included.
    snps : path or sequence of str, optional
        Read only these variants. Unlike ``among``, it may name some that the file lacks.
    subjects, exclude_subjects : path or sequence, optional
        The IDs of the subjects to keep, or to drop. A file has an ID, or a family and an ID, on
        each line.
    min_info : float
        Leave out variants with a lower imputation quality: INFO's ``R2``, ``DR2`` or ``INFO``, or
        else MaCH's r2 of the dosages.
    keep_filtered : bool
        Keep the sites that fail FILTER in a VCF, BCF or .pvar.
    hard_call_threshold : float
        A dosage farther than this from a whole number is a missing call; 0.5 makes every call.
    literal_calls : bool
        Take a VCF's GT and a .pgen's hard calls as they are written: not from the dosages, and with
        haploid calls as levels of their own.
    sample_file : path, optional
        The .sample file of BGEN files, if it has another name than they have.
    id_column : str, optional
        The column of subject IDs, if it is not named like ``ID``, ``IID`` or ``sample``.
    sheet : str, optional
        The sheet to read, if a workbook has several.
    decimal : {".", ","}, optional
        The decimal mark, for a file that leaves it in doubt.
    header : bool or int, optional
        The number of the line that names the columns of ``path``, from 1. True is the first line
        that is neither empty nor a comment.
    sep : str, optional
        The character between its cells. ``" "`` stands for any run of spaces and tabs.
    autosomes : int, optional
        The species' number of autosomes, after which PLINK numbers X, Y, XY and MT. By default
        22, unless the file's chromosomes cannot be human.
    keep_sex_chromosomes : bool
        Let searches use variants on X and Y, though sex is neither a stratum nor a covariate.
    keep_uneven_calls : bool
        Let searches use factors whose call rate differs between cases and controls.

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
    paths = study_files(path)
    source = source_name(paths)
    check_decimal(decimal)
    filters = Filters.check(
        min_maf,
        max_missing,
        region,
        snps,
        subjects,
        exclude_subjects,
        autosomes,
        exclude_region,
        min_hwe,
        max_subject_missing,
        keep_filtered=keep_filtered,
        min_info=min_info,
        hard_call_threshold=hard_call_threshold,
        literal_calls=literal_calls,
        sample_file=sample_file,
    )
    if not is_name(response):
        raise TypeError("response must name a column. Pass other responses in phenotypes=.")
    header, sep = check_header(header), check_separator(sep)
    needed = [name for x in (response, strata, groups) for name in column_names(x)]
    if holds_genotypes(paths[0]):
        table = filters.read(partial(read_genotypes, paths), source)
    else:
        cells = read_sheet(paths[0], sheet=sheet, decimal=decimal, header=header, sep=sep)
        table = sheet_table(cells, filters.variants, id_column, needed)
        del cells
    table = filters.apply(table, source, needed)
    joined: list[Phenotypes] = []
    if phenotypes is not None:
        table, joined = join_phenotypes(table, source, phenotypes, id_column, decimal)

    if response is None:
        taken = [*needed, *list_names(among, "among"), *list_names(exposures, "exposures")]
        response = _default_response(
            table, joined, set(table.spelt(taken)), source, bool(quantitative)
        )
    response = table.spelt([response])[0]
    table = _with_plink_coding(table, response, joined, source, bool(quantitative))
    request = Request(
        among,
        exclude,
        exposures,
        case,
        missing,
        bins,
        filters.min_maf,
        filters.max_missing,
        keep_sex_chromosomes,
        keep_uneven_calls,
        quantitative,
        min_hwe=filters.min_hwe,
        max_subject_missing=filters.max_subject_missing,
    )
    return build_study(table, find_roles(Aligner(table), response, strata, groups), request)

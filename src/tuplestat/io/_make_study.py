"""Makes a study of arrays, as `read_study` does of a file."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._text import counted
from tuplestat._data._build import build_study
from tuplestat._data._catalogue._variants import NO_POSITION, Variants
from tuplestat._data._columns import Column, as_column, categorical_names, check_names
from tuplestat._data._quality import MAX_MISSING
from tuplestat._data._request import Request, column_names, find_roles
from tuplestat._data._study import Study, find_names
from tuplestat._data._subjects._identity import ID_NAMES, Aligner, holds_ids, index_of, named_like
from tuplestat._data._table import Table, is_name, list_names
from tuplestat.io._files import cell_text
from tuplestat.io._filters import Filters, only_factors
from tuplestat.io._genotypes._variants import VariantFilter, nothing_selected
from tuplestat.io._lists import Names


def make_study(
    X: Any,
    y: Any,
    *,
    names: Sequence[Any] | None = None,
    subject_ids: Sequence[Any] | None = None,
    chromosome: Any = None,
    position: Any = None,
    allele_1: Any = None,
    allele_2: Any = None,
    covariates: Any = None,
    case: Any = None,
    quantitative: bool | None = None,
    among: Sequence[Any] | None = None,
    exclude: Sequence[Any] | None = None,
    exposures: Sequence[Any] | None = None,
    missing: Any = None,
    bins: int | Mapping[Any, int] | None = None,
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
    autosomes: int | None = None,
    keep_sex_chromosomes: bool = False,
    keep_uneven_calls: bool = False,
) -> Study:
    """Make a study of data in memory.

    Rows are matched by position. A pandas index is matched with the subjects' IDs, or refused.

    Parameters
    ----------
    X : array or data frame
        A row a subject, and a column a factor.
    y : sequence or name
        The response of each subject, or its column in ``X`` or ``covariates``.
    names : sequence, optional
        One for each column of ``X``. By default a frame's own names, or an array's positions.
    subject_ids : sequence, optional
        One for each row; by default a frame's index, if it has a name or holds text. ``subjects``
        and ``exclude_subjects`` need them.
    chromosome, position : sequence, optional
        The place of each column of ``X``: both or neither. ``region`` needs them. A column that is
        not a variant has the chromosome None and the position -1.
    allele_1, allele_2 : sequence of str, optional
        The alleles at each place. Results report them; the calls keep their own labels.
    covariates : data frame or dict of sequences, optional
        Further columns, which ``y``, ``strata``, ``groups`` and ``exposures`` can name. They are
        joined by a column of IDs, if they have one.
    case, quantitative, among, exclude, exposures, missing, bins, strata, groups : optional
        As in `read_study`.
    min_maf, max_missing, region, snps, subjects, exclude_subjects : optional
        The filters of `read_study`.
    min_hwe, max_subject_missing, exclude_region : optional
        Likewise.
    autosomes, keep_sex_chromosomes, keep_uneven_calls : optional
        As in `read_study`.

    Returns
    -------
    Study
        Its ``notes`` and ``left_out`` tell what was dropped, and why.

    Examples
    --------
    >>> from tuplestat import io
    >>> calls = [[0, 1, 2], [1, 1, 0], [2, 1, 0], [0, 1, 1]]
    >>> study = io.make_study(calls, [1, 0, 1, 0], names=["rs1", "rs2", "rs3"])
    >>> study.names, study.left_out
    (('rs1', 'rs3'), {'rs2': 'constant'})
    """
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
    )
    if isinstance(X, Study):
        raise TypeError("X is a Study already. Pass an array or a data frame.")
    if y is None:
        raise TypeError("y is needed: the response of each subject, or the name of its column.")
    if subject_ids is None and holds_ids(index_of(X)):
        subject_ids = X.index
    if subject_ids is None and (subjects is not None or exclude_subjects is not None):
        raise ValueError("Subjects are listed by ID, so subject_ids= is needed.")
    table = Table.pack(X)
    n_subjects, n_columns = table.factors.n_subjects, len(table.names)
    if names is not None:
        names = tuple(list_names(_listed(names, n_columns, "names"), "names"))
        check_names(names)
        renamed = (b for a, b in zip(table.names, names, strict=True) if a in table.categorical)
        table = replace(table, names=names, categorical=frozenset(renamed))
    aligner = Aligner(table, index_of(X))
    if subject_ids is not None:
        ids = aligner.column(subject_ids, "subject_ids").texts()
        aligner.table = table = replace(table, subject_ids=tuple(ids))
    table = replace(
        table,
        variants=_variants(n_columns, chromosome, position, allele_1, allele_2),
        covariates={} if covariates is None else _covariates(covariates, aligner),
        categorical=table.categorical | categorical_names(covariates),
    )
    needed = [name for x in (y, strata, groups) for name in column_names(x, n_subjects)]
    needed += list_names(exposures, "exposures")
    if table.variants is not None:
        table = replace(table, chromosomes=frozenset(table.variants.chromosome.values) - {None})
    table = _select_variants(table, filters.for_species(table.chromosomes, "X"), needed)
    table = filters.apply(table, "X", needed)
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
    return build_study(table, find_roles(replace(aligner, table=table), y, strata, groups), request)


def _listed(given: Any, n_columns: int, what: str) -> list[Any]:
    if is_name(given) or isinstance(given, Mapping | set | frozenset):
        raise TypeError(f"{what} must be a sequence, with a value for each column of X.")
    values = given.tolist() if hasattr(given, "tolist") else list(given)
    if len(values) != n_columns:
        raise ValueError(
            f"X has {counted(n_columns, 'column')} but {what} has "
            f"{counted(len(values), 'value')}. Give one a column."
        )
    return values


def _positions(given: Any, n_columns: int) -> NDArray[np.int64]:
    values = _listed(given, n_columns, "position")
    for x in values:
        is_number = isinstance(x, int | float | np.integer | np.floating)
        if not (is_number and NO_POSITION <= x < 2**63 and x % 1 == 0):
            raise ValueError(f"A position is a whole number, or -1 for none, not {x!r}.")
    return np.array(values, np.int64)


def _variants(
    n_columns: int, chromosome: Any, position: Any, allele_1: Any, allele_2: Any
) -> Variants | None:
    def texts(given: Any, what: str) -> NDArray[Any]:
        values = [None] * n_columns if given is None else _listed(given, n_columns, what)
        distinct = {value: cell_text(value) or None for value in set(values)}
        return np.array([distinct[value] for value in values], object)

    if all(x is None for x in (chromosome, position, allele_1, allele_2)):
        return None
    if chromosome is None or position is None:
        raise ValueError("Variants need both chromosome= and position=.")
    if (allele_1 is None) != (allele_2 is None):
        raise ValueError("Give both allele_1= and allele_2=, or neither.")
    return Variants.of(
        texts(chromosome, "chromosome"),
        _positions(position, n_columns),
        texts(allele_1, "allele_1"),
        texts(allele_2, "allele_2"),
    )


def _covariates(given: Any, aligner: Aligner) -> dict[Any, Column]:
    if not isinstance(given, Mapping) and not hasattr(given, "columns"):
        raise TypeError(
            f"covariates must be a data frame or a dict of columns, not {type(given).__name__}."
        )
    names = list(given if isinstance(given, Mapping) else given.columns)
    check_names([*names, *find_names(aligner.table.names, names)])
    columns = {name: given[name] for name in names}
    ids = [name for fitting in named_like(names, ID_NAMES) for name in fitting]
    may_join = ids or not isinstance(given, Mapping)
    if not may_join or (rows := aligner.rows_by_column(columns, "covariates")) is None:
        return {name: aligner.column(x, f"covariates[{name!r}]") for name, x in columns.items()}
    key = (ids or names)[0]
    key_index, joined = index_of(columns[key]), {}
    for name, values in columns.items():
        what, index = f"covariates[{name!r}]", index_of(values)
        # Unlike a frame's columns, a dict's entries need not share their rows.
        is_apart = index is not None and not index.equals(key_index)
        if is_apart and holds_ids(index):
            joined[name] = aligner.column(values, what)
            continue
        column = as_column(values, what)
        if len(column) != len(columns[key]) or (is_apart and key_index is not None):
            raise ValueError(f"{what} and covariates[{key!r}] differ in length or in index.")
        joined[name] = column.reordered(rows)
    return joined


def _select_variants(table: Table, selection: VariantFilter, needed: Collection[Any]) -> Table:
    """What a reader does as it goes."""
    if selection.everything:
        return table
    names, variants = table.names, table.variants
    if variants is None:
        selection.require_places("X")
        wanted = np.fromiter(map(selection.wants, map(str, names)), bool)
    else:
        chromosomes = (x or "" for x in variants["chromosome"])
        positions = variants["position"].tolist()
        wanted = np.fromiter(map(selection.wants, map(str, names), chromosomes, positions), bool)
    if not wanted.any():
        raise nothing_selected("X")
    return only_factors(replace(table, n_unwanted=int((~wanted).sum())), wanted, needed)

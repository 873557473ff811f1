"""BGEN, through the bgen library, with its subjects in a .sample file or in its header."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tuplestat._core._errors import InputError, Option
from tuplestat._core._extras import import_extra
from tuplestat._data._table import Table
from tuplestat.io._files import companion, damaged
from tuplestat.io._genotypes._plink import Subjects, named_pedigree, read_cells
from tuplestat.io._genotypes._sites import MAX_PLOIDY, Calls, Site, expected_copies, pack_sites
from tuplestat.io._genotypes._variants import VariantFilter

_FAILURES = (ValueError, RuntimeError, IndexError, OverflowError, ArithmeticError)


def _read_sample_file(path: Path) -> Subjects:
    """Its first line names the columns, and its second gives their types."""
    cells = read_cells(path, comments=False)
    if len(cells) < 3 or cells[1, 0] != "0":
        raise ValueError(
            f"{path.name} is not a .sample file, which has a line of names, a line of types that "
            "starts with 0, and then a line a subject."
        )
    names, types, rows = cells[0].tolist(), cells[1].tolist(), cells[2:]
    has_families = names[1:2] != ["missing"] and types[1:2] == ["0"]
    columns = {"FID": rows[:, 0], "IID": rows[:, 1]} if has_families else {"IID": rows[:, 0]}
    for name, kind, values in zip(names, types, rows.T, strict=True):
        if kind == "B":  # PLINK's coding
            values = np.array([{"0": "1", "1": "2"}.get(x, x) for x in values], object)
        if kind != "0" or name.upper() == "SEX":
            columns[name] = values
    return named_pedigree(columns)


def _subjects(path: Path, reader: Any, selection: VariantFilter) -> Subjects:
    inside = tuple(reader.samples) if reader.header.has_sample_ids else None
    try:
        source = selection.sample_file or companion(path, ".sample")
    except FileNotFoundError:
        if inside is not None:
            return inside, {}
        raise InputError(
            "{name} holds no subject IDs, and has no .sample file beside it. Name one with {file}.",
            name=path.name,
            file=Option("sample_file"),
        ) from None
    ids, columns = _read_sample_file(source)
    if len(ids) != reader.header.nsamples:
        raise ValueError(
            f"{source.name} does not go with {path.name}: it has {len(ids):,} subjects, "
            f"not {reader.header.nsamples:,}."
        )
    joint = tuple(map("_".join, zip(columns["FID"].codes, ids, strict=True)))
    for spelt in (ids, joint):
        if inside is not None and inside not in (ids, joint) and set(inside) == set(spelt):
            raise ValueError(f"{source.name} has the subjects of {path.name} in another order.")
    return ids, columns


def _calls(variant: Any, n_alleles: int) -> Calls:
    """PLINK writes the reference last, so the last allele is taken as the first."""
    ploidies = variant.ploidy
    if ploidies.max() > MAX_PLOIDY:
        raise OverflowError
    if n_alleles == 2:
        dosages = (ploidies - variant.alt_dosage)[:, None]
    elif variant.is_phased:
        haplotypes = variant.probabilities.reshape(len(ploidies), -1, n_alleles)
        dosages = np.nansum(haplotypes, axis=1)[:, :-1]
        dosages[np.isnan(haplotypes[:, 0, 0])] = np.nan
    else:
        dosages = expected_copies(variant.probabilities, ploidies, n_alleles)[:, :-1]
    return Calls(np.zeros(len(ploidies), np.uint64), ploidies, np.ascontiguousarray(dosages))


def _sites(path: Path, reader: Any) -> Iterator[Site]:
    end, size = 0, path.stat().st_size
    try:
        for variant in reader:
            if (end := variant.next_variant_offset) > size:
                break
            alleles = variant.alleles
            name = next((x for x in (variant.rsid, variant.varid) if x not in ("", ".")), None)
            # The UK Biobank writes 01 for chromosome 1.
            chromosome = variant.chrom.lstrip("0") or "0"
            read = partial(_calls, variant, len(alleles)) if len(alleles) > 1 else lambda: None
            yield Site(chromosome, variant.pos, name, [*alleles[-1:], *alleles[:-1]], read)
    except _FAILURES as error:
        raise damaged(path, error, is_cut="truncated" in str(error)) from None
    if end > size:
        raise damaged(path, "it ends within a variant", is_cut=True)


def read_bgen(path: Path, selection: VariantFilter) -> Table:
    bgen = import_extra("bgen", "genetics")
    with path.open("rb") as stream:
        if stream.read(20)[16:] not in (b"bgen", bytes(4)):
            raise ValueError(f"{path.name} does not start as a BGEN file does.")
    try:
        reader = bgen.BgenReader(str(path.resolve()), delay_parsing=True)
        if reader.header.has_sample_ids:
            len(reader.samples)
    except Exception as error:  # also of SQLite, from an index beside the file
        raise damaged(path, f"its header or its index cannot be read ({error})") from None
    with reader:
        ids, columns = _subjects(path, reader, selection)
        try:
            table = pack_sites(path, ids, _sites(path, reader), selection)
        except RuntimeError as error:
            raise damaged(path, error) from None
    if "SEX" in table.covariates and columns and not columns["SEX"].levels()[1]:
        del columns["SEX"]
    return replace(table, covariates={**table.covariates, **columns})

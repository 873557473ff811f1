"""What PLINK's formats share: the six columns on a subject, and the list of variants."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from sys import intern

import numpy as np
from numpy.typing import NDArray

from tuplestat._data._columns import Column
from tuplestat._data._factors import check_subject_count
from tuplestat._data._labels import parse_number
from tuplestat._data._table import Table
from tuplestat.io._files import as_matrix, line_chunks, plink_rows, wrong_width
from tuplestat.io._genotypes._variants import (
    VariantFilter,
    Variants,
    distinct_names,
    label_genotypes,
    nothing_selected,
    variant_name,
)

PEDIGREE = ("FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE")
_SEXES = {"1": 1, "M": 1, "m": 1, "2": 2, "F": 2, "f": 2}
# Each cell of a chunk becomes a string, and the names that stay pin the memory around them.
_VARIANT_CHUNK_BYTES = 1 << 18


def read_fam(path: Path) -> NDArray[np.object_]:
    """The pedigree, and after it any further phenotypes that all lines have."""
    chunks = list(plink_rows(path))
    if not chunks:
        raise ValueError(f"{path.name} is empty.")
    check_subject_count(sum(len(rows.widths) for rows in chunks))
    width, parts = max(len(PEDIGREE), min(rows.widths.min() for rows in chunks)), []
    for rows in chunks:
        if rows.widths.min() < width:
            as_matrix(path, rows.keep(rows.widths <= width), width)
        starts = np.cumsum(rows.widths) - rows.widths
        parts.append(np.array(rows.texts, object)[rows.cells[starts[:, None] + np.arange(width)]])
    return np.concatenate(parts)


def _variant_cells(
    path: Path, text: str, line: int, width: int, widths: range
) -> tuple[list[str], int]:
    """The cells of a chunk, and how many a line has. Comments and further columns do not count."""
    lines = text.split("\n")
    if "#" in text:
        lines = ["" if row.lstrip().startswith("#") else row for row in lines]
    counts = [len(row.split()) for row in lines]
    width = width or next((min(max(count, widths[0]), widths[-1]) for count in counts if count), 0)
    if "#" not in text and set(counts) <= {0, width}:
        return text.split(), width
    for at, count in enumerate(counts):
        if count and min(count, widths[-1]) != width:
            raise wrong_width(path, line + at, count, width, at > 0 and not any(counts[at + 1 :]))
    return [cell for row in lines for cell in row.split()[:width]], width


def read_variants(
    path: Path, selection: VariantFilter, *, with_alleles: bool
) -> tuple[tuple[str, ...], Variants, NDArray[np.bool_], frozenset[str]]:
    """The chosen variants of a .bim or .map; a mask of them over all; and all the chromosomes."""
    n_alleles = 2 * with_alleles
    widths = range(3 + n_alleles, 5 + n_alleles)  # the centimorgans may be left out
    seen: set[str] = set()
    # These grow in place. Joining the arrays of many chunks would take twice the memory.
    names: list[str] = []
    texts: dict[str, list[str]] = {"chromosome": [], "allele_1": [], "allele_2": []}
    packed_positions, chosen = bytearray(), bytearray()
    line, width = 1, 0
    for chunk in line_chunks(path, _VARIANT_CHUNK_BYTES):
        text = chunk.decode(errors="replace")
        cells, width = _variant_cells(path, text, line, width, widths)
        line += text.count("\n")
        if not cells:
            continue
        places = cells[width - n_alleles - 1 :: width]
        try:
            positions = np.fromiter(map(int, places), np.int64, len(places))
        except (ValueError, OverflowError):
            positions = np.array([_position(path, place) for place in places], np.int64)
        chromosomes, given = list(map(intern, cells[::width])), cells[1::width]
        seen.update(chromosomes)
        alleles = [
            list(map(intern, cells[k::width])) if with_alleles else ["0"] * len(given)
            for k in (width - 2, width - 1)
        ]
        if "." in given:
            given = list(map(variant_name, given, chromosomes, positions.tolist()))
        wanted = positions >= 0  # PLINK's way to switch a variant off
        if not selection.everything:
            wanted &= np.fromiter(
                map(selection.wants, given, chromosomes, positions.tolist()), bool
            )
        for kept, new in zip((names, *texts.values()), (given, chromosomes, *alleles), strict=True):
            kept += new if wanted.all() else compress(new, wanted.data)
        packed_positions += positions[wanted].data
        chosen += wanted.data
    if not names:
        raise (
            ValueError(f"{path.name} lists no variants.")
            if selection.everything
            else nothing_selected(path.name, seen)
        )
    variants: Variants = {
        "chromosome": np.array(texts.pop("chromosome"), object),
        "position": np.frombuffer(packed_positions, np.int64),
        "allele_1": np.array(texts.pop("allele_1"), object),
        "allele_2": np.array(texts.pop("allele_2"), object),
    }
    return tuple(names), variants, np.frombuffer(chosen, bool), frozenset(seen)


def _position(path: Path, text: str) -> int:
    """R writes 100000 as 1e+05."""
    number = parse_number(text)
    if not isinstance(number, int) or abs(number) >= 2**63:
        raise ValueError(f"{path.name} has {text!r} as a position, which is not a whole number.")
    return number


def plink_table(
    pedigree: NDArray[np.object_],
    names: Sequence[str],
    variants: Variants,
    planes: NDArray[np.uint64],
    chromosomes: frozenset[str],
) -> Table:
    """``planes`` are as `label_genotypes` takes them. A .raw has no ``chromosomes``."""
    covariates = {name: Column(pedigree[:, k]) for k, name in enumerate(PEDIGREE)}
    sex = np.array([_SEXES.get(code) for code in pedigree[:, 4]], object)
    covariates |= {"SEX": Column(sex), "PHENOTYPE": Column(pedigree[:, 5], typed=True)}
    for k in range(len(PEDIGREE), pedigree.shape[1]):
        values = np.where(pedigree[:, k] == "-9", "", pedigree[:, k])
        covariates[f"PHENO{k - 4}"] = Column(values, typed=True)
    return Table(
        distinct_names(names, variants),
        label_genotypes(planes, len(pedigree), variants),
        covariates=covariates,
        variants=variants if chromosomes else None,
        chromosomes=chromosomes,
        subject_ids=tuple(pedigree[:, 1].tolist()),
    )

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
# Each cell of a chunk becomes a string, and the names that stay pin the memory around them.
_VARIANT_CHUNK_BYTES = 1 << 18


def read_fam(path: Path) -> NDArray[np.object_]:
    parts = [np.array(rows.texts, object)[as_matrix(path, rows, 6)] for rows in plink_rows(path)]
    if not parts:
        raise ValueError(f"{path.name} is empty.")
    check_subject_count(sum(map(len, parts)))
    return np.concatenate(parts)


def read_variants(
    path: Path, widths: Sequence[int], selection: VariantFilter
) -> tuple[tuple[str, ...], Variants, NDArray[np.bool_]]:
    """The chosen variants of a .bim or .map file, and a mask of them over all its variants."""
    # These grow in place. Joining the arrays of many chunks would take twice the memory.
    names: list[str] = []
    texts: dict[str, list[str]] = {"chromosome": [], "allele_1": [], "allele_2": []}
    packed_positions, chosen = bytearray(), bytearray()
    line, width = 1, 0
    for chunk in line_chunks(path, _VARIANT_CHUNK_BYTES):
        text = chunk.decode(errors="replace")
        counts = [len(row.split()) for row in text.split("\n")]
        width = width or next((count for count in counts if count in widths), widths[0])
        if set(counts) - {0, width}:
            at = next(k for k, count in enumerate(counts) if count not in (0, width))
            raise wrong_width(path, line + at, counts[at], width)
        line += len(counts) - 1
        cells = text.split()
        places = cells[min(width, 4) - 1 :: width]
        try:
            positions = np.fromiter(map(int, places), np.int64, len(places))
        except (ValueError, OverflowError):
            positions = np.array([_position(path, place) for place in places], np.int64)
        chromosomes, given = list(map(intern, cells[::width])), cells[1::width]
        alleles = [
            list(map(intern, cells[k::6])) if width == 6 else ["0"] * len(given) for k in (4, 5)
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
            else nothing_selected(path.name)
        )
    variants: Variants = {
        "chromosome": np.array(texts.pop("chromosome"), object),
        "position": np.frombuffer(packed_positions, np.int64),
        "allele_1": np.array(texts.pop("allele_1"), object),
        "allele_2": np.array(texts.pop("allele_2"), object),
    }
    return tuple(names), variants, np.frombuffer(chosen, bool)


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
    *,
    placed: bool = True,
) -> Table:
    """``planes`` are as `label_genotypes` takes them."""
    covariates = {name: Column(pedigree[:, k]) for k, name in enumerate(PEDIGREE)}
    sex = np.array([{"1": 1, "2": 2}.get(code) for code in pedigree[:, 4]], object)
    covariates |= {"SEX": Column(sex), "PHENOTYPE": Column(pedigree[:, 5], typed=True)}
    return Table(
        distinct_names(names, variants),
        label_genotypes(planes, len(pedigree), variants),
        covariates=covariates,
        variants=variants if placed else None,
        subject_ids=tuple(pedigree[:, 1].tolist()),
    )

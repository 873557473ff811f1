"""What PLINK's formats share: the six columns on a subject, and the list of variants."""

from collections.abc import Iterator, Mapping
from itertools import chain, compress, repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tuplestat._data._columns import Column
from tuplestat._data._factors import check_subject_count
from tuplestat._data._labels import parse_number
from tuplestat.io._files import as_matrix, damaged, format_of, line_chunks, plink_rows, wrong_width
from tuplestat.io._genotypes._variants import (
    VariantFilter,
    VariantList,
    passes_filter,
    stated_quality,
    variant_name,
)

Subjects = tuple[tuple[str, ...], dict[str, Column]]  # the IDs, and the columns beside them

PEDIGREE = ("FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE")
_SEXES = {"1": 1, "M": 1, "m": 1, "2": 2, "F": 2, "f": 2}
# Each cell of a chunk becomes a string.
_VARIANT_CHUNK_BYTES = 1 << 18


def read_cells(path: Path, least_width: int = 1, *, comments: bool = True) -> NDArray[np.object_]:
    """A row a subject, with the columns that all lines have."""
    chunks = list(plink_rows(path, comments=comments))
    if not chunks:
        raise ValueError(f"{path.name} is empty.")
    check_subject_count(sum(len(rows.widths) for rows in chunks))
    width, parts = max(least_width, min(rows.widths.min() for rows in chunks)), []
    for rows in chunks:
        if rows.widths.min() < width:
            as_matrix(path, rows.keep(rows.widths <= width), width)
        starts = np.cumsum(rows.widths) - rows.widths
        parts.append(np.array(rows.texts, object)[rows.cells[starts[:, None] + np.arange(width)]])
    return np.concatenate(parts)


def pedigree_columns(pedigree: NDArray[np.object_]) -> Subjects:
    """Of PLINK's six columns, and any further phenotypes."""
    further = (f"PHENO{k}" for k in range(2, pedigree.shape[1] - 4))
    return named_pedigree(dict(zip(chain(PEDIGREE, further), pedigree.T, strict=True)))


def read_fam(path: Path) -> Subjects:
    return pedigree_columns(read_cells(path, len(PEDIGREE)))


def named_pedigree(given: Mapping[str, NDArray[np.object_]]) -> Subjects:
    """Of columns under a header. Only IID is needed, and PHENO1 is PLINK's phenotype."""
    columns = {name: Column(np.full(len(given["IID"]), "0", object)) for name in PEDIGREE[:4]}
    columns["SEX"] = Column(np.full(len(given["IID"]), None))
    for name, values in given.items():
        if name.upper() == "SEX":
            columns["SEX"] = Column(np.array([_SEXES.get(code) for code in values], object))
        elif name in PEDIGREE[:4]:
            columns[name] = Column(values)
        elif name == "PHENOTYPE":
            columns[name] = Column(values, typed=True)
        else:
            is_missing = (values == "-9") | (values == "NONE")
            columns[name] = Column(np.where(is_missing, "", values), typed=True)
    if "PHENO1" in columns:
        columns.setdefault("PHENOTYPE", columns["PHENO1"])
    return tuple(given["IID"].tolist()), columns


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


def _pvar_header(path: Path) -> list[str] | None:
    for chunk in line_chunks(path, 1 << 12):
        for line in filter(None, map(bytes.strip, chunk.splitlines())):
            if not line.startswith(b"#"):
                return None
            if line.startswith(b"#CHROM"):
                names = line[1:].decode(errors="replace").partition("FORMAT")[0].split()
                if lacking := [x for x in ("CHROM", "POS", "ID", "REF", "ALT") if x not in names]:
                    raise damaged(path, f"its header lacks {lacking[0]}")
                return names
    return None


def _variant_columns(path: Path, with_alleles: bool) -> Iterator[dict[str, list[str]]]:
    """By chunk, the columns under the names that a .pvar gives them."""
    header = _pvar_header(path) if format_of(path) == ".pvar" else None
    last = ["POS", "ALT", "REF"] if with_alleles else ["POS"]
    # The centimorgans may be left out.
    widths = range(len(header), len(header) + 1) if header else range(2 + len(last), 4 + len(last))
    line, width = 1, 0
    for chunk in line_chunks(path, _VARIANT_CHUNK_BYTES):
        text = chunk.decode(errors="replace")
        cells, width = _variant_cells(path, text, line, width, widths)
        line += text.count("\n")
        if cells:
            names = header or ["CHROM", "ID", "CM"][: width - len(last)] + last
            yield {name: cells[k::width] for k, name in enumerate(names)}


class Listing(NamedTuple):
    listed: VariantList
    # Over all the file's variants:
    chosen: NDArray[np.bool_]
    n_alleles: NDArray[np.uint8]
    # Over the chosen, whether the file states the imputation quality.
    is_rated: NDArray[np.bool_]


def read_variants(path: Path, selection: VariantFilter, *, with_alleles: bool) -> Listing:
    """The chosen variants of a .bim, .pvar or .map."""
    listed = VariantList(selection)
    chosen, n_alleles, is_rated = bytearray(), bytearray(), bytearray()
    for columns in _variant_columns(path, with_alleles):
        chromosomes, names, count = columns["CHROM"], columns["ID"], len(columns["ID"])
        try:
            positions = list(map(int, columns["POS"]))
            wanted = np.array(positions, np.int64) >= 0  # PLINK's way to switch a variant off
        except (ValueError, OverflowError):
            positions = [_position(path, place) for place in columns["POS"]]
            wanted = np.array(positions, np.int64) >= 0
        listed.chromosomes.update(chromosomes)
        if "." in names:
            names = list(map(variant_name, names, chromosomes, positions))
        if not selection.everything:
            is_named = np.fromiter(map(selection.wants, names, chromosomes, positions), bool)
            listed.n_unwanted += int(np.count_nonzero(wanted & ~is_named))
            wanted &= is_named
        rated, infos = np.zeros(count, bool), columns.get("INFO") if selection.min_info else None
        verdicts = columns.get("FILTER", ["."] * count)
        if infos or not all(map(passes_filter, set(verdicts))):
            for j in np.flatnonzero(wanted).tolist():
                quality = stated_quality(infos[j]) if infos else None
                rated[j] = quality is not None
                if fault := listed.fault(passes_filter(verdicts[j]), quality):
                    listed.leave_out(names[j], fault)
                    wanted[j] = False
        alleles = [columns.get(key, ["0"] * count) for key in ("ALT", "REF")]
        if "," in "".join(alleles[0]):
            n_alleles.extend(
                min(255, 2 + commas) for commas in map(str.count, alleles[0], repeat(","))
            )
        else:
            n_alleles += b"\2" * count
        parts: list[list[Any]] = [names, positions, chromosomes, *alleles]
        listed.extend(*(parts if wanted.all() else (list(compress(x, wanted.data)) for x in parts)))
        chosen += wanted.data
        is_rated += rated[wanted].data
    if not chosen:
        raise ValueError(f"{path.name} lists no variants.")
    mask, counts = np.frombuffer(chosen, bool), np.frombuffer(n_alleles, np.uint8)
    return Listing(listed, mask, counts, np.frombuffer(is_rated, bool))


def _position(path: Path, text: str) -> int:
    """R writes 100000 as 1e+05."""
    number = parse_number(text)
    if not isinstance(number, int) or abs(number) >= 2**63:
        raise ValueError(f"{path.name} has {text!r} as a position, which is not a whole number.")
    return number

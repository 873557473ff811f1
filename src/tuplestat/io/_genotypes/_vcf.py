"""VCF and BCF. A sample's DS comes first, then its GP, and then its GT.

BCF goes through cyvcf2. VCF text does not: we need few fields, which are quick to scan, and
cyvcf2 hands out half-parsed records for some malformed lines, which crash the interpreter.
"""

import gzip
import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from math import comb
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._extras import import_extra
from tuplestat._data._table import Table
from tuplestat.io._files import damaged, line_chunks
from tuplestat.io._genotypes._calls import genotype_keys, text_genotype_keys, text_numbers
from tuplestat.io._genotypes._sites import Calls, Floats, Site, expected_copies, pack_sites
from tuplestat.io._genotypes._variants import (
    QUALITY_KEYS,
    VariantFilter,
    passes_filter,
    stated_quality,
)

_BGZF_START = re.compile(rb"\x1f\x8b\x08\x04.{8}BC", re.DOTALL)
_BGZF_END = bytes.fromhex("1b0003000000000000000000")  # of the empty block that closes the file
_WHOLE_LAST_CELL = re.compile(rb"([\r\n] *|\t[0-9.]+[/|][0-9.]+|\t[0-9./|]+:[^\t]*)\Z")
# A site with more is read by its GT alone.
_MOST_ALLELES_WITH_DOSAGES = 8


def _check_ending(path: Path) -> None:
    """A cut between two blocks, or within the last call, leaves a file that still parses."""
    with path.open("rb") as stream:
        start = stream.read(16)
        stream.seek(max(0, path.stat().st_size - 4096))
        end = stream.read()
    if _BGZF_START.match(start) and not end.endswith(_BGZF_END):
        raise damaged(path, "its end-of-file block is missing", is_cut=True)
    if b"##" in start[:5] and not _WHOLE_LAST_CELL.search(end):
        raise damaged(path, "it ends in the middle of a line", is_cut=True)


def _calls(
    fields: Collection[str],
    n_subjects: int,
    n_alleles: int,
    read_keys: Callable[[NDArray[np.uint8]], NDArray[np.uint64]],
    read_numbers: Callable[[str, int], Floats],
) -> Calls | None:
    ploidies, dosages = np.full(n_subjects, 2, np.uint8), None
    keys = read_keys(ploidies) if "GT" in fields else None
    if 1 < n_alleles <= _MOST_ALLELES_WITH_DOSAGES:
        if "DS" in fields:
            dosages = read_numbers("DS", n_alleles - 1)
        elif "GP" in fields:
            ploidy = max(2, int(ploidies.max()))
            chances = read_numbers("GP", comb(n_alleles + ploidy - 1, ploidy))
            dosages = np.ascontiguousarray(expected_copies(chances, ploidies, n_alleles)[:, 1:])
    if keys is None and dosages is None:
        return None
    return Calls(np.zeros(n_subjects, np.uint64) if keys is None else keys, ploidies, dosages)


def _text_calls(fields: list[str], cells: bytes, n_subjects: int, n_alleles: int) -> Calls | None:
    def read_numbers(field: str, width: int) -> Floats:
        return text_numbers(cells, n_subjects, fields.index(field), width)

    return _calls(fields, n_subjects, n_alleles, partial(text_genotype_keys, cells), read_numbers)


def _text_sites(
    path: Path, lines: Iterator[tuple[int, bytes]], n_subjects: int, rate: bool
) -> Iterator[Site]:
    for number, line in lines:
        cells = line.rstrip().split(b"\t", 9)
        if cells == [b""]:
            continue
        if len(cells) < 10 or not cells[1].isdigit() or len(cells[1]) > 15:
            raise damaged(path, f"line {number:,} is not a variant with a position and calls")
        text = line[: sum(map(len, cells[:9])) + 8].decode(errors="replace")
        chromosome, position, name, reference, others, _, verdict, info, layout = text.split("\t")
        fields = layout.split(":")
        if "GT" in fields[1:]:
            raise damaged(path, f"GT is not the first key of FORMAT on line {number:,}")
        alleles = [reference] + ([] if others == "." else others.split(","))
        read = partial(_text_calls, fields, cells[9], n_subjects, len(alleles))
        quality = stated_quality(info) if rate else None
        yield Site(chromosome, int(position), name, alleles, read, passes_filter(verdict), quality)


def read_vcf(path: Path, selection: VariantFilter) -> Table:
    _check_ending(path)
    lines = enumerate((line for chunk in line_chunks(path) for line in chunk.splitlines()), 1)
    header = next((line for _, line in lines if line.strip() and line[:2] != b"##"), b"")
    if not header.startswith(b"#CHROM\t"):
        raise ValueError(
            f"{path.name} lacks the #CHROM line of a VCF, whose cells are set apart by tabs."
        )
    ids = tuple(header.rstrip().decode(errors="replace").split("\t")[9:])
    return pack_sites(
        path, ids, _text_sites(path, lines, len(ids), selection.min_info > 0), selection
    )


def _binary_calls(record: Any, n_subjects: int) -> Calls | None:
    def read_numbers(field: str, width: int) -> Floats:
        given = record.format(field)
        if given is not None and given.dtype == np.float32 and given.shape[1] == width:
            return np.ascontiguousarray(given)
        numbers = np.full((n_subjects, width), np.nan, np.float32)
        if given is not None and given.dtype.kind in "if":
            is_given = given[:, :width] > -(2**31) + 1  # neither NaN nor htslib's missing integers
            np.copyto(numbers[:, : given.shape[1]], given[:, :width], "unsafe", is_given)
        return numbers

    def read_keys(ploidies: NDArray[np.uint8]) -> NDArray[np.uint64]:
        return genotype_keys(record.genotype.array(), ploidies)

    return _calls(record.FORMAT, n_subjects, 1 + len(record.ALT), read_keys, read_numbers)


def _binary_quality(record: Any) -> float | None:
    for key in QUALITY_KEYS:
        if (value := record.INFO.get(key)) is not None:
            # Through text, so that a float32 equals the limit that it was written as.
            values = value if isinstance(value, tuple) else (value,)
            texts = (f"{x:.6g}" if isinstance(x, float) else str(x) for x in values)
            return stated_quality(f"{key}={','.join(texts)}")
    return None


def _binary_sites(path: Path, reader: Any, rate: bool) -> Iterator[Site]:
    place, n_subjects = "the header", len(reader.samples)
    try:
        for record in reader:
            yield Site(
                record.CHROM,
                record.POS,
                record.ID,
                [record.REF, *record.ALT],
                partial(_binary_calls, record, n_subjects),
                record.FILTER is None,
                _binary_quality(record) if rate else None,
            )
            place = f"{record.CHROM}:{record.POS}"
    except Exception:  # cyvcf2 raises nothing more specific
        raise damaged(path, f"the record after {place} cannot be read") from None


def read_bcf(path: Path, selection: VariantFilter) -> Table:
    cyvcf2 = import_extra("cyvcf2", "genetics")
    _check_ending(path)
    with path.open("rb") as stream:
        compressed = stream.read(2) == b"\x1f\x8b"
    try:
        with gzip.open(path) if compressed else path.open("rb") as unpacked:
            if unpacked.read(3) != b"BCF":
                raise ValueError
        reader = cyvcf2.VCF(str(path.resolve()))
        ids = tuple(reader.samples)
    except Exception:  # as in _binary_sites
        raise ValueError(
            f"{path.name} has no valid BCF header. Text needs the suffix .vcf."
        ) from None
    try:
        return pack_sites(path, ids, _binary_sites(path, reader, selection.min_info > 0), selection)
    finally:
        reader.close()

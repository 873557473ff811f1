"""PLINK 2's .pgen, through pgenlib, with its .pvar and .psam, or its .bim and .fam."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._extras import import_extra
from tuplestat._data import _packing
from tuplestat._data._catalogue._variants import Variants
from tuplestat._data._chromosomes import chromosome_key
from tuplestat._data._columns import Column
from tuplestat._data._factors import Factors, FactorStack
from tuplestat._data._table import Table
from tuplestat.io._files import companion, damaged, line_chunks
from tuplestat.io._genotypes._calls import dosage_quality, round_dosages
from tuplestat.io._genotypes._plink import (
    Subjects,
    named_pedigree,
    read_cells,
    read_fam,
    read_variants,
)
from tuplestat.io._genotypes._sites import pack_keys
from tuplestat.io._genotypes._variants import VariantFilter, label_genotypes

_CALLS_AT_ONCE = 1 << 20
_READ_FAILURE = "error 4"  # in pgenlib's words
_CODES = [-9, 2, 1, 0]


def _read_psam(path: Path) -> Subjects:
    """Without a header it is a .fam."""
    lines = (line for chunk in line_chunks(path, 1 << 12) for line in chunk.splitlines())
    for line in filter(None, map(bytes.strip, lines)):
        if not line.startswith(b"#"):
            break
        if line.startswith((b"#FID", b"#IID")):
            names, cells = line[1:].decode(errors="replace").split(), read_cells(path)
            if "IID" not in names or len(set(names)) < len(names) or len(names) > cells.shape[1]:
                raise damaged(path, "its header lacks IID, repeats a name or outruns its lines")
            return named_pedigree(dict(zip(names, cells.T, strict=False)))
    return read_fam(path)


def _check_header(path: Path, n_subjects: int, n_variants: int) -> bool:
    """Whether the file can hold dosages, which it cannot if a variant's type has four bits."""
    with path.open("rb") as stream:
        header = stream.read(12)
    if header[:2] != b"\x6c\x1b" or len(header) < 4:
        raise ValueError(f"{path.name} does not start as a PLINK .pgen file does.")
    if header[2] == 1:  # a .bed by another name
        return False
    if len(header) < 12:
        raise damaged(path, "it ends within its header", is_cut=True)
    p, n = np.frombuffer(header[3:11], "<u4").tolist()
    if (n, p) != (n_subjects, n_variants):
        raise ValueError(
            f"{path.name} has {n:,} subjects and {p:,} variants, but the files beside it list "
            f"{n_subjects:,} and {n_variants:,}."
        )
    return header[2] != 2 and not (header[2] == 0x10 and header[11] & 15 < 4)


def _check_ending(path: Path, reader: Any, n_subjects: int) -> None:
    """The wanted variants may all lie before a cut."""
    try:
        reader.read(reader.get_variant_ct() - 1, np.empty(n_subjects, np.int8))
    except RuntimeError as error:
        is_cut = str(error).endswith(_READ_FAILURE)
        raise damaged(path, "its last variant cannot be read", is_cut=is_cut) from None


class _Decoder:
    def __init__(
        self, reader: Any, selection: VariantFilter, sex: Column, has_dosages: bool
    ) -> None:
        self.reader, self.selection, self.has_dosages = reader, selection, has_dosages
        self.n = len(sex)
        self.diploid = np.full(self.n, 2, np.uint8)
        self.on_x = self.diploid - (sex.codes == 1)

    def _quality(self, dosages: NDArray[np.float32], chromosome: str) -> float:
        if chromosome_key(chromosome, self.selection.autosomes) != "x":
            return dosage_quality(dosages[:, None], self.diploid)
        return dosage_quality((dosages * self.on_x / 2)[:, None], self.on_x)

    def biallelic(
        self, rows: NDArray[np.uint32], variants: Variants, unrated: NDArray[np.bool_]
    ) -> tuple[Factors, dict[int, float]]:
        """The factors, and by position the quality of the ``unrated``."""
        selection, qualities = self.selection, {}
        if self.has_dosages:
            dosages = np.empty((len(rows), self.n), np.float32)
            self.reader.read_dosages_list(rows, dosages)
            for j in np.flatnonzero(unrated).tolist():
                qualities[j] = self._quality(dosages[j], variants.chromosome[j])
        if self.has_dosages and not selection.literal_calls:
            calls = round_dosages(dosages, selection.hard_call_threshold)
        else:
            calls = np.empty((len(rows), self.n), np.int8)
            self.reader.read_list(rows, calls)
        return label_genotypes(_packing.pack_three(calls.T, _CODES)[0], self.n, variants), qualities

    def multiallelic(self, row: int, alleles: tuple[str, ...]) -> Any:
        """The format has no dosages for these."""
        pairs = np.empty((self.n, 2), np.int32)
        self.reader.read_alleles(row, pairs.reshape(-1))
        keys = ((pairs[:, 0] + 1 << 16) + pairs[:, 1] + 1) * (pairs[:, 0] >= 0)
        return pack_keys(keys.astype(np.uint64), alleles)


def read_pgen(path: Path, selection: VariantFilter) -> Table:
    pgenlib = import_extra("pgenlib", "genetics")
    path.stat()
    ids, columns = _read_psam(companion(path, ".psam", ".fam"))
    listing = read_variants(companion(path, ".pvar", ".bim"), selection, with_alleles=True)
    listed, (names, variants) = listing.listed, listing.listed.finish()
    has_dosages = _check_header(path, len(ids), len(listing.chosen))
    rows = np.flatnonzero(listing.chosen).astype(np.uint32)
    unrated = ~listing.is_rated & bool(selection.min_info)
    is_multiallelic = listing.n_alleles[rows] > 2
    offsets = np.append(np.uintp(0), np.cumsum(listing.n_alleles, dtype=np.uintp))
    stack, kept = FactorStack(len(ids)), np.ones(len(rows), bool)
    step = max(1, _CALLS_AT_ONCE // len(ids))
    try:
        with pgenlib.PgenReader(
            os.fsencode(path),
            len(ids),
            len(listing.chosen),
            allele_idx_offsets=offsets if listing.n_alleles.max() > 2 else None,
        ) as reader:
            _check_ending(path, reader, len(ids))
            decoder = _Decoder(reader, selection, columns["SEX"], has_dosages)
            for start in range(0, len(rows), step):
                span = slice(start, start + step)
                some, to_rate = variants.take(span), unrated[span] & ~is_multiallelic[span]
                factors, qualities = decoder.biallelic(rows[span], some, to_rate)
                faults = {j: listed.fault(True, x) for j, x in qualities.items()}
                order, others = np.arange(len(factors)), FactorStack(len(ids))
                for j in np.flatnonzero(is_multiallelic[span]).tolist():
                    alleles = (some.allele_2[j], *some.allele_1[j].split(","))
                    packed = decoder.multiallelic(int(rows[start + j]), alleles)
                    if isinstance(packed, str):
                        faults[j] = packed
                    else:
                        order[j] = len(factors) + len(others)
                        others.append(*packed)
                for j, fault in faults.items():
                    if fault:
                        kept[start + j] = False
                        listed.leave_out(names[start + j], fault)
                if len(others) or not kept[span].all():
                    factors = Factors.join([factors, others.finish()]).take(order[kept[span]])
                stack.extend(factors)
    except RuntimeError as error:
        cause = str(error).strip(" b'\\n") or "its calls cannot be decoded"
        raise damaged(path, cause) from None
    if not kept.all():
        names, variants = names.take(kept), variants.take(kept)
    return listed.table(names, variants, stack.finish(), ids, columns)

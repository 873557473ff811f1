"""VCF and BCF. Each distinct unordered genotype of a site is a level.

BCF goes through cyvcf2. VCF text does not: we need only the GT field, which is quick to scan, and
cyvcf2 hands out half-parsed records for some malformed lines, which crash the interpreter.
"""

import gzip
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from sys import intern
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._extras import import_extra
from tuplestat._data import _packing
from tuplestat._data._factors import MAX_LEVELS, Factors, Levels, check_subject_count
from tuplestat._data._labels import genotype_label, sort_levels
from tuplestat._data._table import Table
from tuplestat.io._files import damaged, line_chunks
from tuplestat.io._genotypes._calls import genotype_keys, text_genotype_keys
from tuplestat.io._genotypes._variants import (
    VariantFilter,
    distinct_names,
    make_variants,
    nothing_selected,
    variant_name,
)

_BGZF_START = re.compile(rb"\x1f\x8b\x08\x04.{8}BC", re.DOTALL)
_BGZF_END = bytes.fromhex("1b0003000000000000000000")  # of the empty block that closes the file
_WHOLE_LAST_CELL = re.compile(rb"([\r\n] *|\t[0-9.]+[/|][0-9.]+|\t[0-9./|]+:[^\t]*)\Z")


class _Site(NamedTuple):
    chromosome: str
    position: int
    given_name: str | None
    alleles: list[str]
    read_keys: Callable[[], NDArray[np.uint64]] | None  # None without a GT field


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


@lru_cache(maxsize=4096)
def _levels(alleles: tuple[str, ...], keys: tuple[int, ...]) -> tuple[Levels, NDArray[np.uint8]]:
    calls = ([key >> shift & 0xFFFF for shift in range(0, key.bit_length(), 16)] for key in keys)
    labels = [genotype_label(alleles[k - 1] for k in call) if call else None for call in calls]
    levels, codes = sort_levels(labels)
    return levels, np.array(codes, np.uint8)


def _pack_site(site: _Site, alleles: tuple[str, ...]) -> tuple[Levels, NDArray[np.uint64]] | str:
    """The levels and planes of a site, or why it has none."""
    if site.read_keys is None:
        return "no genotypes"
    try:
        keys = site.read_keys()
    except OverflowError:
        return "more than four alleles in a call"
    if found := _packing.distinct_keys(keys):
        try:
            levels, table = _levels(alleles, tuple(keys.take(found[1]).tolist()))
        except IndexError:
            if len(alleles) == 1:
                return "its calls have an alternative allele, but ALT names none"
            raise ValueError("a call has an allele that its ALT lacks") from None
        if len(levels) <= MAX_LEVELS:
            return levels, _packing.pack_codes(found[0], table, max(1, len(levels).bit_length()))
    return f"more than {MAX_LEVELS} genotypes"


def _pack_sites(
    path: Path, ids: tuple[str, ...], sites: Iterable[_Site], selection: VariantFilter
) -> Table:
    if not ids:
        raise ValueError(f"{path.name} has no samples.")
    check_subject_count(len(ids))
    packed, label_index, names, left_out = bytearray(), [], [], {}
    chromosomes, positions, alternatives, references = [], [], [], []
    label_sets: dict[Levels, int] = {}
    seen = set()
    for site in sites:
        seen.add(site.chromosome)
        name = variant_name(site.given_name, site.chromosome, site.position)
        if not selection.wants(name, site.chromosome, site.position):
            continue
        alleles = tuple(allele.upper() for allele in site.alleles)
        if len(set(alleles)) < len(alleles):  # PLINK passes on alleles such as D and d
            alleles = tuple(site.alleles)
        try:
            outcome = _pack_site(site, alleles)
        except ValueError as error:
            raise damaged(path, f"at {site.chromosome}:{site.position}, {error}") from None
        if isinstance(outcome, str):
            left_out[name] = outcome
            continue
        packed += outcome[1].data
        label_index.append(label_sets.setdefault(outcome[0], len(label_sets)))
        names.append(name)
        chromosomes.append(intern(site.chromosome))
        positions.append(site.position)
        alternatives.append(intern(",".join(alleles[1:]) or "0"))
        references.append(intern(alleles[0]))
    if not names and (left_out or selection.everything):
        raise ValueError(f"{path.name} has no variant with genotypes (a GT field).")
    if not names:
        raise nothing_selected(path.name, seen)
    # As in PLINK's conversion, allele 1 is the alternative.
    variants = make_variants(chromosomes, positions, alternatives, references)
    planes = np.frombuffer(packed, np.uint64).reshape(-1, (len(ids) + 63) // 64)
    return Table(
        distinct_names(names, variants),
        Factors.from_planes(planes, len(ids), list(label_sets), label_index),
        variants=variants,
        subject_ids=ids,
        left_out=left_out,
        chromosomes=frozenset(seen),
    )


def _text_sites(path: Path, lines: Iterator[tuple[int, bytes]], n_subjects: int) -> Iterator[_Site]:
    for number, line in lines:
        fields = line.rstrip().split(b"\t", 9)
        if fields == [b""]:
            continue
        if len(fields) < 10 or not fields[1].isdigit() or len(fields[1]) > 15:
            raise damaged(path, f"line {number:,} is not a variant with a position and calls")
        chromosome, position, name, reference, others = (
            x.decode(errors="replace") for x in fields[:5]
        )
        keys = fields[8].split(b":")
        if b"GT" in keys[1:]:
            raise damaged(path, f"GT is not the first key of FORMAT on line {number:,}")
        alleles = [reference] + ([] if others == "." else others.split(","))
        read = partial(text_genotype_keys, fields[9], n_subjects) if keys[0] == b"GT" else None
        yield _Site(chromosome, int(position), name, alleles, read)


def read_vcf(path: Path, selection: VariantFilter) -> Table:
    _check_ending(path)
    lines = enumerate((line for chunk in line_chunks(path) for line in chunk.splitlines()), 1)
    header = next((line for _, line in lines if line.strip() and line[:2] != b"##"), b"")
    if not header.startswith(b"#CHROM\t"):
        raise ValueError(
            f"{path.name} lacks the #CHROM line of a VCF, whose cells are set apart by tabs."
        )
    ids = tuple(header.rstrip().decode(errors="replace").split("\t")[9:])
    return _pack_sites(path, ids, _text_sites(path, lines, len(ids)), selection)


def _binary_keys(record: Any) -> NDArray[np.uint64]:
    return genotype_keys(record.genotype.array())


def _binary_sites(path: Path, reader: Any) -> Iterator[_Site]:
    place = "the header"
    try:
        for record in reader:
            read = partial(_binary_keys, record) if "GT" in record.FORMAT else None
            yield _Site(record.CHROM, record.POS, record.ID, [record.REF, *record.ALT], read)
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
        return _pack_sites(path, ids, _binary_sites(path, reader), selection)
    finally:
        reader.close()

"""Packs the formats that come a site at a time. Each distinct unordered genotype is a level.

A *key* is one call as a number: one more than the number of each of its alleles, in 16 bits each,
or 0 if it is missing. A *dosage* is the expected number of copies of an allele.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import combinations_with_replacement
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tuplestat._data import _packing
from tuplestat._data._chromosomes import chromosome_key
from tuplestat._data._columns import Column
from tuplestat._data._factors import MAX_LEVELS, FactorStack, Levels, check_subject_count
from tuplestat._data._labels import genotype_label, sort_levels
from tuplestat._data._table import Table
from tuplestat.io._files import damaged
from tuplestat.io._genotypes._calls import call_dosages, dosage_quality
from tuplestat.io._genotypes._variants import VariantFilter, VariantList, variant_name

Floats = NDArray[np.float32]
MAX_PLOIDY = 4
NO_GENOTYPES = "no genotypes"


class Calls(NamedTuple):
    keys: NDArray[np.uint64]
    ploidies: NDArray[np.uint8]
    dosages: Floats | None = None  # a column for each allele but the first; NaN if unknown


class Site(NamedTuple):
    chromosome: str
    position: int
    given_name: str | None
    alleles: Sequence[str]  # the first is the reference
    read_calls: Callable[[], Calls | None]
    passes: bool = True
    quality: float | None = None  # of imputation, if the file states it


@lru_cache(maxsize=4096)
def _levels(
    alleles: tuple[str, ...], keys: tuple[int, ...], keep_haploid: bool
) -> tuple[Levels, NDArray[np.uint8]]:
    calls = ([key >> shift & 0xFFFF for shift in range(0, key.bit_length(), 16)] for key in keys)
    calls = (call if keep_haploid or len(call) > 1 else 2 * call for call in calls)
    labels = [genotype_label(alleles[k - 1] for k in call) if call else None for call in calls]
    levels, codes = sort_levels(labels)
    return levels, np.array(codes, np.uint8)


def pack_keys(
    keys: NDArray[np.uint64], alleles: tuple[str, ...], keep_haploid: bool = False
) -> tuple[Levels, NDArray[np.uint64]] | str:
    """The levels and planes of a site, or why it has none."""
    if found := _packing.distinct_keys(keys):
        try:
            levels, table = _levels(alleles, tuple(keys.take(found[1]).tolist()), keep_haploid)
        except IndexError:
            if len(alleles) == 1:
                return "its calls have an alternative allele, but ALT names none"
            raise ValueError("a call has an allele that its ALT lacks") from None
        if len(levels) <= MAX_LEVELS:
            return levels, _packing.pack_codes(found[0], table, max(1, len(levels).bit_length()))
    return f"more than {MAX_LEVELS} genotypes"


@lru_cache(maxsize=64)
def _copies(n_alleles: int, ploidy: int) -> Floats:
    """A row a genotype, in the order of VCF and BGEN: its copies of each allele."""
    genotypes = sorted(x[::-1] for x in combinations_with_replacement(range(n_alleles), ploidy))
    return np.array([np.bincount(x, minlength=n_alleles) for x in genotypes], np.float32)


def expected_copies(chances: Floats, ploidies: NDArray[np.uint8], n_alleles: int) -> Floats:
    """Dosages of all alleles. NaN where a row holds no probabilities, but zeros or Phred scores."""
    dosages = np.full((len(chances), n_alleles), np.nan, np.float32)
    lowest, highest = int(ploidies.min()), int(ploidies.max())
    for ploidy in range(max(lowest, 1), highest + 1):
        copies = _copies(n_alleles, ploidy)
        if len(copies) <= chances.shape[1]:
            rows = slice(None) if lowest == highest else ploidies == ploidy
            given = chances[rows, : len(copies)]
            with np.errstate(all="ignore"):
                total = given @ np.ones(len(copies), np.float32)
                total[np.abs(total - 1) > 0.05] = np.nan
                dosages[rows] = given @ copies / total[:, None]
    return dosages


class _Packer:
    def __init__(self, n_subjects: int, selection: VariantFilter) -> None:
        self.selection = selection
        self.listed, self.stack = VariantList(selection), FactorStack(n_subjects)
        self.haploid, self.diploid = np.zeros((2, n_subjects), bool)

    def _note_sexes(self, calls: Calls) -> None:
        is_called = calls.keys > 0
        if (haploid := is_called & (calls.ploidies == 1)).any():
            self.haploid |= haploid
            self.diploid |= is_called & ~haploid

    def sexes(self) -> dict[str, Column]:
        """As PLINK codes them. Males show by their haploid calls on X."""
        codes = np.where(self.haploid, 1, 2 * self.diploid).astype(np.uint8)
        return {"SEX": Column(codes, (None, 1, 2))} if self.haploid.any() else {}

    def add(self, site: Site, name: str) -> str | None:
        """Why the site is left out, if it is."""
        selection = self.selection
        if fault := self.listed.fault(site.passes, site.quality):
            return fault
        if (calls := site.read_calls()) is None:
            return NO_GENOTYPES
        if calls.dosages is not None:
            if selection.min_info and site.quality is None:
                quality = dosage_quality(calls.dosages, calls.ploidies)
                if fault := self.listed.fault(True, quality):
                    return fault
            if not selection.literal_calls or not calls.keys.any():
                threshold = selection.hard_call_threshold
                call_dosages(calls.dosages, calls.ploidies, threshold, calls.keys)
        alleles = tuple(allele.upper() for allele in site.alleles)
        if len(set(alleles)) < len(alleles):  # PLINK passes on alleles such as D and d
            alleles = tuple(site.alleles)
        packed = pack_keys(calls.keys, alleles, selection.literal_calls)
        if isinstance(packed, str):
            return packed
        if chromosome_key(site.chromosome, selection.autosomes) == "x":
            self._note_sexes(calls)
        self.stack.append(*packed)
        # As in PLINK's conversion, allele 1 is the alternative.
        others = ",".join(alleles[1:]) or "0"
        self.listed.extend([name], [site.position], [site.chromosome], [others], alleles[:1])
        return None


def pack_sites(
    path: Path, ids: tuple[str, ...], sites: Iterable[Site], selection: VariantFilter
) -> Table:
    if not ids:
        raise ValueError(f"{path.name} has no samples.")
    check_subject_count(len(ids))
    packer = _Packer(len(ids), selection)
    listed = packer.listed
    for site in sites:
        listed.chromosomes.add(site.chromosome)
        name = variant_name(site.given_name, site.chromosome, site.position)
        if not selection.wants(name, site.chromosome, site.position):
            listed.n_unwanted += 1
            continue
        try:
            fault = packer.add(site, name)
        except OverflowError:
            fault = "more than four alleles in a call"
        except ValueError as error:
            raise damaged(path, f"at {site.chromosome}:{site.position}, {error}") from None
        if fault:
            listed.leave_out(name, fault)
    names, variants = listed.finish()
    if not names and not listed.n_unwanted and set(listed.left_out().counts()) <= {NO_GENOTYPES}:
        raise ValueError(f"{path.name} has no variant with genotypes (a GT, DS or GP field).")
    return listed.table(names, variants, packer.stack.finish(), ids, packer.sexes())

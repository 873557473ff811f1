"""The names, places and genotype labels of variants, and the filters that choose among them."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._errors import InputError, Option
from tuplestat._data._catalogue._left_out import LeftOut
from tuplestat._data._catalogue._names import Names, encode_names
from tuplestat._data._catalogue._variants import TextsBuilder, Variants
from tuplestat._data._chromosomes import HUMAN_AUTOSOMES, chromosome_key
from tuplestat._data._columns import Column
from tuplestat._data._factors import Factors
from tuplestat._data._labels import genotype_label, parse_number, sort_levels
from tuplestat._data._table import Table

HARD_CALL_THRESHOLD = 0.1
# Of Minimac, Beagle and IMPUTE.
QUALITY_KEYS = ("R2", "DR2", "INFO")
_QUALITY = re.compile(rf"(?:^|;)(?:{'|'.join(QUALITY_KEYS)})=([^;]*)")
_ADDED_ALLELES = re.compile(r"(.+):[^:]+:[^:]+")


def stated_quality(info: str) -> float | None:
    """The imputation quality in an INFO cell; that of the best allele, if each has one."""
    match = _QUALITY.search(info)
    numbers = map(parse_number, match[1].split(",")) if match else ()
    return max((x for x in numbers if isinstance(x, int | float) and x == x), default=None)


def passes_filter(cell: str) -> bool:
    return cell.upper() in ("PASS", ".", "")


def variant_name(given: str | None, chromosome: str, position: int) -> str:
    return f"{chromosome}:{position}" if given in (None, ".") else given


def distinct_names(names: Names, variants: Variants) -> Names:
    """Variants that share a name get their alleles added, and if need be a number."""
    hashes = names.hashes()
    ordered = np.sort(hashes)
    if not len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
        return names
    shared = {j: names[j] for j in np.flatnonzero(np.isin(hashes, repeated)).tolist()}
    counts, renamed = Counter(shared.values()), {}
    repeats: Counter[str] = Counter()
    for j, name in shared.items():
        if counts[name] > 1:
            name = ":".join([name, *sorted([variants.allele_1[j], variants.allele_2[j]])])
            repeats[name] += 1
            is_taken = ordered[ordered.searchsorted(hash(name)) % len(ordered)] == hash(name)
            renamed[j] = f"{name}#{repeats[name]}" if is_taken or repeats[name] > 1 else name
    return Names.of(renamed.get(j, name) for j, name in enumerate(names))


def label_genotypes(planes: NDArray[np.uint64], n_subjects: int, variants: Variants) -> Factors:
    """Takes over planes whose codes 1, 2 and 3 are two copies of allele 1, one, and none."""
    firsts, seconds = variants.allele_1, variants.allele_2
    keys = np.left_shift(firsts.codes, 32, dtype=np.int64) | seconds.codes
    distinct = np.unique(keys)
    index = distinct.searchsorted(keys).astype(np.int32)
    del keys
    recodings = []
    for key in distinct.tolist():
        first, second = firsts.values[key >> 32], seconds.values[key & 0xFFFFFFFF]
        if first == second:  # the file does not tell them apart
            first, second = first + "1", second + "2"
        genotypes = [(first, first), (first, second), (second, second)]
        recodings.append(sort_levels([None, *map(genotype_label, genotypes)]))
    factors = Factors.from_planes(planes, n_subjects, [(2, 1, 0)], np.zeros_like(index))
    return factors.take(recodings=recodings, recoding_of=index, overwrite=True)


def spellings_of(name: str) -> list[str]:
    """How a list may name a variant, in lower case. A VCF can give it several IDs."""
    name = name.lower()
    return [name, *name.split(";")] if ";" in name else [name]


def name_in_file(name: str) -> str:
    """Less the alleles that `distinct_names` may have added."""
    return match[1] if (match := _ADDED_ALLELES.fullmatch(name)) else name


@dataclass(frozen=True)
class VariantFilter:
    """Which variants to read, and how. The *wanted* are among ``snps`` and in a region."""

    snps: frozenset[str] | None = None  # in lower case
    regions: tuple[tuple[str, int, float], ...] | None = None
    autosomes: int | None = HUMAN_AUTOSOMES
    keep_filtered: bool = False
    min_info: float = 0.0
    hard_call_threshold: float = HARD_CALL_THRESHOLD
    literal_calls: bool = False
    sample_file: Path | None = None

    @cached_property
    def _to_read(self) -> frozenset[str]:
        """Variants that share a name can be told apart only once all of them are read."""
        return frozenset(x for name in self.snps or () for x in (name, name_in_file(name)))

    @cached_property
    def spans(self) -> list[tuple[str, int, float]]:
        return [
            (chromosome_key(x, self.autosomes), start, end) for x, start, end in self.regions or ()
        ]

    @cached_property
    def _spans_on(self) -> dict[str, list[tuple[int, float]]]:
        return {}

    @property
    def everything(self) -> bool:
        return self.snps is None and self.regions is None

    def wants(self, name: str, chromosome: str = "", position: int = 0) -> bool:
        if self.snps is not None and self._to_read.isdisjoint(spellings_of(name)):
            return False
        if self.regions is None:
            return True
        if (spans := self._spans_on.get(chromosome)) is None:
            own = chromosome_key(chromosome, self.autosomes)
            spans = self._spans_on[chromosome] = [x[1:] for x in self.spans if x[0] == own]
        return bool(spans) and any(start <= position <= end for start, end in spans)

    def require_places(self, source: str) -> None:
        if self.regions is not None:
            raise InputError(
                "{source} has no positions, so {region} cannot apply. Use {snps}.",
                source=source,
                region=Option("region"),
                snps=Option("snps"),
            )


def nothing_selected(source: str) -> ValueError:
    return ValueError(f"No variant of {source} is among the given SNPs and regions.")


class VariantList:
    """What a reader gathers besides the calls: the variants that it keeps, and what it left out."""

    def __init__(self, selection: VariantFilter) -> None:
        self.selection = selection
        self.chromosomes: set[str] = set()
        self.n_unwanted = 0
        self._is_rated = False
        self._names, self._positions = bytearray(), array("q")
        self._texts = TextsBuilder(), TextsBuilder(), TextsBuilder()
        self._left_out: defaultdict[str, bytearray] = defaultdict(bytearray)

    def fault(self, passes: bool, quality: float | None) -> str | None:
        """Why a variant with this verdict in FILTER and this imputation quality is left out."""
        selection = self.selection
        self._is_rated |= quality is not None
        if not passes and not selection.keep_filtered:
            return "failed FILTER"
        if quality is not None and quality < selection.min_info:
            return f"imputation quality below {selection.min_info:g}"
        return None

    def leave_out(self, name: str, reason: str) -> None:
        self._left_out[reason] += encode_names([name])

    def extend(self, names: Sequence[str], positions: Sequence[int], *texts: Sequence[str]) -> None:
        """``texts`` are the chromosomes, the alleles 1 and the alleles 2."""
        self._names += encode_names(names)
        self._positions.extend(positions)
        for builder, new in zip(self._texts, texts, strict=True):
            builder.extend(new)

    def finish(self) -> tuple[Names, Variants]:
        """Variants can still be left out after this, but none added."""
        chromosomes, firsts, seconds = (builder.finish() for builder in self._texts)
        names, positions = Names([self._names]), np.frombuffer(self._positions, np.int64)
        del self._names, self._texts
        return names, Variants(chromosomes, positions, firsts, seconds)

    def left_out(self) -> LeftOut:
        return LeftOut(*((Names([text]), reason) for reason, text in self._left_out.items()))

    def table(
        self,
        names: Names,
        variants: Variants,
        factors: Factors,
        subject_ids: tuple[str, ...],
        covariates: Mapping[Any, Column],
    ) -> Table:
        return Table(
            names,
            factors,
            covariates=covariates,
            variants=variants,
            subject_ids=subject_ids,
            left_out=self.left_out(),
            chromosomes=frozenset(self.chromosomes),
            n_unwanted=self.n_unwanted,
            is_rated=self._is_rated,
        )

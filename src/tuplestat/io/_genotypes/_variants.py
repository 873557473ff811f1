"""The names, places and genotype labels of variants, and the filters that choose among them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._errors import InputError, Option
from tuplestat._data._chromosomes import HUMAN_AUTOSOMES, chromosome_key
from tuplestat._data._factors import Factors
from tuplestat._data._labels import genotype_label, sort_levels

Variants = dict[str, NDArray[Any]]

_ADDED_ALLELES = re.compile(r"(.+):[^:]+:[^:]+")


def make_variants(
    chromosome: Sequence[str], position: Any, allele_1: Sequence[str], allele_2: Sequence[str]
) -> Variants:
    return {
        "chromosome": np.array(chromosome, object),
        "position": np.array(position, np.int64),
        "allele_1": np.array(allele_1, object),
        "allele_2": np.array(allele_2, object),
    }


def variant_name(given: str | None, chromosome: str, position: int) -> str:
    return f"{chromosome}:{position}" if given in (None, ".") else given


def distinct_names(names: Sequence[str], variants: Variants) -> tuple[str, ...]:
    """Variants that share a name get their alleles added, and if need be a number."""
    # Sorted hashes take a tenth of the memory of a set.
    hashes = np.fromiter(map(hash, names), np.int64, len(names))
    hashes.sort()
    if (hashes[1:] != hashes[:-1]).all():
        return tuple(names)
    counts, distinct = Counter(names), list(names)
    repeats: Counter[str] = Counter()
    for j, name in enumerate(names):
        if counts[name] > 1:
            name = ":".join([name, *sorted([variants["allele_1"][j], variants["allele_2"][j]])])
            repeats[name] += 1
            distinct[j] = (
                name if repeats[name] == 1 and name not in counts else f"{name}#{repeats[name]}"
            )
    return tuple(distinct)


def label_genotypes(planes: NDArray[np.uint64], n_subjects: int, variants: Variants) -> Factors:
    """Takes over planes whose codes 1, 2 and 3 are two copies of allele 1, one, and none."""
    numbers: defaultdict[tuple[str, str], int] = defaultdict(count().__next__)
    pairs = zip(variants["allele_1"], variants["allele_2"], strict=True)
    index = np.fromiter(map(numbers.__getitem__, pairs), np.int32, len(planes) // 2)
    recodings = []
    for first, second in numbers:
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
    """Which variants to read: those that are among ``snps`` and in one of ``regions``."""

    snps: frozenset[str] | None = None  # in lower case
    regions: tuple[tuple[str, int, float], ...] | None = None
    autosomes: int | None = HUMAN_AUTOSOMES

    @cached_property
    def _to_read(self) -> frozenset[str]:
        """Variants that share a name can be told apart only once all of them are read."""
        return frozenset(x for name in self.snps or () for x in (name, name_in_file(name)))

    @cached_property
    def spans(self) -> list[tuple[str, int, float]]:
        return [
            (chromosome_key(x, self.autosomes), start, end) for x, start, end in self.regions or ()
        ]

    @property
    def everything(self) -> bool:
        return self.snps is None and self.regions is None

    def wants(self, name: str, chromosome: str = "", position: int = 0) -> bool:
        if self.snps is not None and self._to_read.isdisjoint(spellings_of(name)):
            return False
        return self.regions is None or any(
            start <= position <= end and chromosome_key(chromosome, self.autosomes) == key
            for key, start, end in self.spans
        )

    def require_places(self, source: str) -> None:
        if self.regions is not None:
            raise InputError(
                "{source} has no positions, so {region} cannot apply. Use {snps}.",
                source=source,
                region=Option("region"),
                snps=Option("snps"),
            )


class NothingSelected(InputError):
    """``chromosomes`` are the source's, since they decide what a region's name means."""

    chromosomes: frozenset[str] = frozenset()


def nothing_selected(source: str, chromosomes: Iterable[str] = ()) -> ValueError:
    error = NothingSelected(
        "No variant of {source} is among the given SNPs and regions.", source=source
    )
    error.chromosomes = frozenset(chromosomes)
    return error

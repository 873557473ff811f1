"""Two codings of one variant: which allele of the one is which of the other."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._data._factors import Levels
from tuplestat._data._quality import alleles_of_levels

_COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}
_UNNAMED = (None, "0", ".", "other", "counted")  # as in a .raw file, which may name one allele
_CLEAR_MAF = 0.4
_CLEAR_ERRORS = 3.0
_LIKE_MAF = 0.2

Alleles = tuple[str | None, str | None]


class Unmatched(Exception):
    """Why a factor cannot be used, in words that follow its name."""


@dataclass(frozen=True)
class Coding:
    alleles: Alleles  # None where the source does not say
    genotypes: list[tuple[int, int]]  # by level, the copies of the first allele and of both
    is_count: bool
    is_ordered: bool  # whether the source itself put one allele first
    sizes: NDArray[np.integer]  # by level

    @classmethod
    def of(
        cls, levels: Levels, locus: Mapping[str, Any], sizes: NDArray[np.integer]
    ) -> Coding | None:
        """None unless the levels are the calls of a variant with two alleles."""
        stated = [locus.get("allele_1"), locus.get("allele_2")]
        if all(str(level) in ("0", "1", "2") for level in levels):
            return cls(_named(stated), [(int(x), 2) for x in levels], True, True, sizes)
        calls = alleles_of_levels(levels)
        if calls is None or max(map(len, calls)) > 2:
            return None
        seen = sorted({allele for call in calls for allele in call})
        is_ordered = set(seen) <= set(stated)
        pair = stated if is_ordered else seen
        if len(pair) != 2:
            return None
        genotypes = [(list(call).count(pair[0] or ""), len(call)) for call in calls]
        return cls(_named(pair), genotypes, False, is_ordered, sizes)

    @property
    def frequency(self) -> float:
        """Of the first allele, in cases and controls together, so that no test is biased."""
        first, both = self.sizes @ np.array(self.genotypes)
        return float(first / both)

    @property
    def has_clear_minor(self) -> bool:
        error = math.sqrt(1 / (8 * self.sizes.sum()))
        return abs(self.frequency - 0.5) >= max(0.5 - _CLEAR_MAF, _CLEAR_ERRORS * error)

    def __str__(self) -> str:
        return "/".join(allele or "?" for allele in self.alleles)


def _named(pair: list[Any]) -> Alleles:
    first, second = (None if allele in _UNNAMED else str(allele) for allele in pair)
    if first and second and first.upper() == second.upper():  # the letter case is the allele
        return first, second
    return first and first.upper(), second and second.upper()


def _fits(old: Alleles, new: Alleles) -> bool:
    """Whether both can be the same two different alleles, in the same order."""
    agree = all(a is None or b is None or a == b for a, b in zip(old, new, strict=True))
    first, second = (a or b for a, b in zip(old, new, strict=True))
    return agree and (first is None or first != second)


def _readings(old: Coding, new: Coding, same_strand: bool) -> dict[bool, bool]:
    """For each order of the new alleles that fits (True if swapped), whether it needs a flip."""
    strands = {False: new.alleles}
    if not same_strand and {*old.alleles, *new.alleles} <= {*_COMPLEMENT, None}:
        first, second = (_COMPLEMENT.get(allele or "") for allele in new.alleles)
        strands[True] = first, second
    readings: dict[bool, bool] = {}
    for is_flipped, (first, second) in strands.items():
        for is_swapped, pair in ((False, (first, second)), (True, (second, first))):
            if _fits(old.alleles, pair):
                readings.setdefault(is_swapped, is_flipped)
    return readings


def _swapped_by_frequency(old: Coding, new: Coding) -> bool | None:
    """None if the frequencies do not tell."""
    ours, theirs = old.frequency - 0.5, new.frequency - 0.5
    if old.has_clear_minor and new.has_clear_minor and abs(abs(ours) - abs(theirs)) <= _LIKE_MAF:
        return ours * theirs < 0
    return None


def _orient(old: Coding, new: Coding, same_strand: bool) -> tuple[bool, list[str]]:
    """Whether the new coding's first allele is the old one's second, and what that mends."""
    readings, by_frequency = _readings(old, new, same_strand), _swapped_by_frequency(old, new)
    frequencies = f"{old.frequency:.2f} in the discovery and {new.frequency:.2f} here"
    is_unnamed = not (any(old.alleles) and any(new.alleles))
    if not readings:
        raise Unmatched(f"has the alleles {new} here, but {old} in the discovery")
    if is_unnamed and old.is_count != new.is_count:
        raise Unmatched("is a count in one study, which does not say of which allele")
    # Codings that look the same, and name too little to be checked, are taken at their word.
    is_presumed = is_unnamed or (old.alleles == new.alleles and None in old.alleles)
    is_open = len(readings) == 2 and not is_presumed
    if is_open and by_frequency is None:
        raise Unmatched(
            f"may be on either strand ({old} in the discovery, {new} here), and its frequencies "
            f"cannot settle which: {frequencies}"
        )
    is_swapped = bool(by_frequency) if is_open else not is_presumed and True in readings
    may_count_either = is_presumed or old.is_count or new.is_count
    if may_count_either and by_frequency not in (None, is_swapped):
        raise Unmatched(f"seems to count the other allele: its frequency is {frequencies}")
    mends = ["strand flipped"] if readings[is_swapped] else []
    if is_swapped and old.is_ordered and new.is_ordered:
        mends.append("alleles swapped")
    if is_open and mends:
        mends.append("as its frequencies show")
    return is_swapped, mends


def correspond(old: Coding, new: Coding, same_strand: bool) -> tuple[list[int | None], list[str]]:
    """The place of each new level among the old, or None; and what was mended."""
    is_swapped, mends = _orient(old, new, same_strand)
    # One source may write a haploid call as a homozygote, and another not.
    by_share = {first / both: place for place, (first, both) in enumerate(old.genotypes)}
    exact = {genotype: place for place, genotype in enumerate(old.genotypes)}
    turned = [(both - first if is_swapped else first, both) for first, both in new.genotypes]
    return [exact.get(x, by_share.get(x[0] / x[1])) for x in turned], mends

"""Which factors can be searched, and with which levels."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._errors import InputError, Remedy
from tuplestat._core._text import listing
from tuplestat._data._factors import Factors, Levels, Recoding
from tuplestat._data._labels import (
    HAPLOID,
    IUPAC,
    doubtful_no_call,
    is_iupac,
    label_key,
    stray_calls,
)

MAX_MISSING = 0.25
_FACTORS_AT_ONCE = 1 << 18
SUSPECT_CODES = {-1, -9, -99, -127, -128, -999, -9999, 9, 99, 255, 999, 9999}


def check_missing(missing: Any) -> frozenset[Any]:
    if isinstance(missing, Mapping):
        raise TypeError(
            f"missing takes a code or a list of codes for all columns, not {missing!r}."
        )
    codes = [missing] if isinstance(missing, str | bytes) or not np.iterable(missing) else missing
    keys = frozenset(label_key(code) for code in codes) - {None, "na"}
    return keys | {"-/-"} if "--" in keys else keys  # the label of a deletion's homozygote


@dataclass(frozen=True)
class Tally:
    """What the subjects of a study show of each factor."""

    counts: NDArray[np.int32]  # with the user's missing codes moved to column 0
    kinds: list[Recoding]  # the distinct ways to keep just the levels that occur
    kind_of: NDArray[np.int32]
    complete: NDArray[np.bool_]  # whether all declared levels occur

    def with_levels(self, test: Any) -> NDArray[np.bool_]:
        return np.array([test(levels) for levels, _ in self.kinds], bool)[self.kind_of]

    def by_kind(self) -> Iterator[tuple[Recoding, NDArray[np.intp]]]:
        """Each kind with the positions of its factors, a bounded number at a time."""
        for start in range(0, len(self.kind_of), _FACTORS_AT_ONCE):
            kinds = self.kind_of[start : start + _FACTORS_AT_ONCE]
            order = np.argsort(kinds, kind="stable")
            for members in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1):
                yield self.kinds[kinds[members[0]]], start + members


def _distinct(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    ordered = np.sort(keys)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]


def tally_levels(factors: Factors, subjects: NDArray[np.bool_], missing: Collection[Any]) -> Tally:
    counts = factors.level_counts(subjects)
    if missing:
        recoded = np.zeros((len(factors.label_sets), 64), bool)
        for row, levels in zip(recoded, factors.label_sets, strict=True):
            row[1 : len(levels) + 1] = [label_key(level) in missing for level in levels]
        moved = counts * recoded[:, : counts.shape[1]][factors.label_index]
        counts -= moved
        counts[:, 0] += moved.sum(axis=1)
    keys = np.left_shift(factors.label_index, 32, dtype=np.int64)
    n_occurring = np.zeros(len(factors), np.uint8)
    for code in range(1, counts.shape[1]):
        occurs = counts[:, code] > 0
        np.bitwise_or(keys, 1 << (code - 1), out=keys, where=occurs)
        n_occurring += occurs
    distinct = _distinct(keys)
    kinds: list[Recoding] = []
    for key in distinct.tolist():
        levels = factors.label_sets[key >> 32]
        kept = [k for k in range(len(levels)) if key >> k & 1]
        codes = [0] + [kept.index(k) + 1 if k in kept else 0 for k in range(len(levels))]
        kinds.append((tuple(levels[k] for k in kept), codes))
    complete = n_occurring == factors.n_levels
    return Tally(counts, kinds, np.searchsorted(distinct, keys).astype(np.int32), complete)


def _suspect_code(levels: Levels, beside_dosages: bool, typed: bool) -> Any:
    """A level that more likely means a missing call."""
    if typed and (strays := stray_calls(levels)):
        return strays[0]
    if typed and (mark := doubtful_no_call(levels)) is not None:
        return mark
    keys = {label_key(level) for level in levels}
    suspects, calls = keys & SUSPECT_CODES, keys - SUSPECT_CODES
    if not suspects or not calls:
        return None
    code = min(suspects)
    if all(isinstance(call, str) for call in calls):
        return code if code < 0 else None
    if code == -1:
        return code if calls <= {0, 1, 2} and (2 in calls or beside_dosages) else None
    if code < 0:
        return code if calls <= {0, 1, 2, 3} else None
    return code if calls <= {0, 1, 2} and len(calls) > 1 else None


def refuse_doubtful_levels(
    tally: Tally,
    chosen: NDArray[np.bool_],
    names: Sequence[Any],
    missing: Collection[Any] | None,
    typed: bool,
) -> None:
    """``missing`` is None if the user has said nothing, and empty if no code means missing."""
    used = {
        int(kind): tally.kinds[kind][0]
        for kind in np.flatnonzero(np.bincount(tally.kind_of[chosen]))
    }
    # -1, 0, 1 is a coding in its own right, but hardly where other columns have 0, 1, 2.
    beside_dosages = missing is None and (0, 1, 2) in used.values()
    beside_iupac = missing is None and any(len(x) == 3 and is_iupac(x) for x in used.values())
    for kind, levels in used.items():
        infinite = [level for level in levels if level in (np.inf, -np.inf)]
        code = _suspect_code(levels, beside_dosages, typed) if missing is None or missing else None
        if beside_iupac and len(levels) == 2 and set(levels) - set("ACGT") == {"N"}:
            code = "N"
        if code is None and not infinite:
            continue
        name = names[int(np.argmax(chosen & (tally.kind_of == kind)))]
        if infinite:
            raise ValueError(f"Column {name!r} holds {infinite[0]}. Use NaN for a missing call.")
        raise ask_about(code, f"Column {name!r} has the values {listing(levels)}")


def refuse_doubtful_code(levels: Levels, name: Any) -> None:
    if (code := _suspect_code(levels, beside_dosages=False, typed=False)) is not None:
        raise ask_about(code, f"Column {name!r} has the values {listing(levels)}")


def refuse_doubtful_number(numbers: NDArray[np.float64], name: Any) -> None:
    """-9 or 999 among ages would pass unseen into a bin or a regression."""
    numbers = numbers[~np.isnan(numbers)]
    for code in {numbers.min(initial=0), numbers.max(initial=0)} & (SUSPECT_CODES - {-1, 9}):
        rest = numbers[numbers != code]
        if code < 0 and not (rest < 0).any():
            finding = f"Column {name!r} has {code:g} as its only negative value"
            raise ask_about(int(code), finding)
        if len(rest) and np.abs(rest - code).min() > np.ptp(rest) > 0:
            raise ask_about(int(code), f"Column {name!r} has {code:g}, far from its other values")


def ask_about(code: Any, finding: str) -> ValueError:
    return InputError(
        "{finding}. If {code!r} means a missing call, pass {as_missing}. "
        "If it is a real value, pass {as_level}.",
        finding=finding,
        code=code,
        as_missing=Remedy(f"missing={code!r}", f"--missing={code!r}"),
        as_level=Remedy("missing=[]", "--missing=NA"),
    )


def unfit_factors(
    tally: Tally, n_subjects: int, max_missing: float
) -> dict[str, NDArray[np.bool_]]:
    """By reason, the factors that cannot be searched."""
    sparse = tally.counts[:, 0] > max_missing * n_subjects
    return {
        f"missing in more than {100 * max_missing:g}% of subjects": sparse,
        "constant": tally.with_levels(lambda levels: len(levels) < 2),
    }


def alleles_of_levels(levels: Levels) -> list[Sequence[str]] | None:
    """The alleles of each level, if the levels are genotypes or counts of an allele."""
    if all(type(level) is int and 0 <= level <= 2 for level in levels):
        return [("aa", "ab", "bb")[level] for level in levels]
    if is_iupac(levels) and not IUPAC.keys().isdisjoint(levels):
        return [IUPAC.get(level, 2 * level) for level in levels]
    alleles: list[Sequence[str]] = []
    is_biallelic = len(set("".join(map(str, levels)))) <= 2
    for level in map(str, levels):
        if level.endswith(HAPLOID):
            alleles.append([level.removesuffix(HAPLOID)])
        elif "/" in level:
            alleles.append(level.split("/"))
        elif (
            2 <= len(level) <= 4
            and level.isalpha()
            and (is_biallelic or set(level) <= set("ABCDGITN"))
        ):
            alleles.append(level)
        else:
            return None
    return alleles


def rare_variants(tally: Tally, min_maf: float) -> NDArray[np.bool_]:
    """The variants whose alleles, but for the commonest, have a frequency below ``min_maf``."""
    rare = np.zeros(len(tally.kind_of), bool)
    for (levels, codes), columns in tally.by_kind():
        if not (alleles := alleles_of_levels(levels)):
            continue
        names = {allele for genotype in alleles for allele in genotype}
        copies = np.array([[genotype.count(name) for name in names] for genotype in alleles])
        counts = tally.counts[columns][:, np.flatnonzero(codes)] @ copies
        total = counts.sum(axis=1)
        rare[columns] = (total - counts.max(axis=1)) / total < min_maf
    return rare

"""The filters that `read_study` and `make_study` share, and the notes that they leave."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tuplestat._core._checks import check_number, out_of_range
from tuplestat._core._text import counted, listing
from tuplestat._data._build import GROUPS_ADVICE
from tuplestat._data._quality import MAX_MISSING
from tuplestat._data._subjects._identity import subject_keys
from tuplestat._data._table import Table
from tuplestat.io._genotypes._variants import VariantFilter, parse_regions
from tuplestat.io._lists import Names, listed_subjects, read_list


@dataclass(frozen=True)
class Filters:
    """``variants`` acts as a table is made, the lists in `apply`, the limits in `build_study`."""

    min_maf: float
    max_missing: float
    variants: VariantFilter
    subjects: Names | None
    exclude_subjects: Names | None

    @classmethod
    def check(
        cls,
        min_maf: float,
        max_missing: float,
        region: str | Sequence[str] | None,
        snps: Names | None,
        subjects: Names | None,
        exclude_subjects: Names | None,
    ) -> "Filters":
        return cls(
            _check_limit("min_maf", min_maf, 0.5),
            _check_limit("max_missing", max_missing, MAX_MISSING),
            VariantFilter(
                None if snps is None else frozenset(x for line in read_list(snps) for x in line),
                None if region is None else parse_regions(region),
            ),
            subjects,
            exclude_subjects,
        )

    def apply(self, table: Table, source: str) -> Table:
        """Marks the subjects to drop. Notes related subjects, and listed names that are absent."""
        notes, dropped = [*table.notes, *_dependence_notes(table)], list(table.dropped)
        snps = self.variants.snps
        if snps and (absent := snps.difference(map(str, table.names), table.left_out)):
            notes.append(
                f"Did not find {counted(len(absent), 'listed SNP')}: {listing(sorted(absent))}."
            )
        for names, keep in ((self.subjects, True), (self.exclude_subjects, False)):
            if names is None:
                continue
            listed, unknown = listed_subjects(table, names, source)
            if keep and not listed.any():
                raise ValueError(
                    f"None of the listed subjects ({listing(unknown, 3)}) is among those of "
                    f"{source} ({listing(table.subject_ids or (), 3)})."
                )
            dropped.append((listed != keep, "by request"))
            if unknown:
                notes.append(f"Did not find {counted(len(unknown), 'listed subject')}.")
        return replace(table, notes=tuple(notes), dropped=tuple(dropped))


def _check_limit(name: str, value: object, high: float) -> float:
    number = check_number(name, value)
    if not 0 <= number <= high:
        raise out_of_range(name, f"lie between 0 and {high:g}", repr(value))
    return number


def _dependence_notes(table: Table) -> list[str]:
    """What the file shows of subjects that are not independent draws."""
    if table.subject_ids is None:
        return []
    keys, notes = subject_keys(table), []
    if {"FID", "PAT", "MAT"} <= table.covariates.keys() and len(keys[0]) == 2:
        sizes = Counter(key[0] for key in keys)
        has_parent = np.zeros(len(keys), bool)
        for parent in ("PAT", "MAT"):
            codes, levels = table.covariates[parent].levels()
            has_parent |= np.array([False, *(str(x) not in ("0", "-9") for x in levels)])[codes]
        families = {keys[i][0] for i in np.flatnonzero(has_parent) if sizes[keys[i][0]] > 1}
        if families:
            count = counted(sum(sizes[family] for family in families), "subject")
            notes.append(f"The pedigree puts {count} in families (FID). {GROUPS_ADVICE}")
    return notes

"""The filters that `read_study` and `make_study` share, and the notes that they leave."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._checks import check_integer, check_number, out_of_range
from tuplestat._core._errors import InputError, Option
from tuplestat._core._text import counted, listing
from tuplestat._data._build import GROUPS_ADVICE
from tuplestat._data._chromosomes import (
    AFTER_AUTOSOMES,
    MOST_AUTOSOMES,
    guess_autosomes,
    parse_regions,
    sex_chromosomes,
)
from tuplestat._data._quality import MAX_MISSING
from tuplestat._data._study import find_names
from tuplestat._data._subjects._identity import shown, subject_keys
from tuplestat._data._table import Table
from tuplestat.io._genotypes._variants import (
    NothingSelected,
    VariantFilter,
    name_in_file,
    nothing_selected,
    spellings_of,
)
from tuplestat.io._lists import Names, listed_snps, listed_subjects


@dataclass(frozen=True)
class Filters:
    """``variants`` acts as a table is made, the lists in `apply`, the limits in `build_study`."""

    min_maf: float
    max_missing: float
    variants: VariantFilter
    subjects: Names | None
    exclude_subjects: Names | None
    autosomes: int | None
    snps: Sequence[tuple[str, ...]]  # as `listed_snps` gives them

    @classmethod
    def check(
        cls,
        min_maf: float,
        max_missing: float,
        region: str | Sequence[str] | None,
        snps: Names | None,
        subjects: Names | None,
        exclude_subjects: Names | None,
        autosomes: int | None,
    ) -> "Filters":
        listed = [] if snps is None else listed_snps(snps)
        return cls(
            _check_limit("min_maf", min_maf, 0.5),
            _check_limit("max_missing", max_missing, MAX_MISSING),
            VariantFilter(
                frozenset(name.lower() for word in listed for name in word) or None,
                None if region is None else parse_regions(region),
            ),
            subjects,
            exclude_subjects,
            None if autosomes is None else check_integer("autosomes", autosomes, 1, MOST_AUTOSOMES),
            listed,
        )

    def for_species(self, chromosomes: Collection[str], source: str) -> VariantFilter:
        """The filter of variants, with PLINK's numbers read as they are meant in this source."""
        selection = replace(self.variants, autosomes=self.autosomes or guess_autosomes(chromosomes))
        is_numbered = all(x.lower().removeprefix("chr").isdecimal() for x in chromosomes)
        if selection.autosomes is None and is_numbered:
            for key in (key for key, _, _ in selection.spans if key in AFTER_AUTOSOMES):
                raise InputError(
                    "{source} numbers more chromosomes than humans have, so it is not clear which "
                    "is {name}. Give the species' number of autosomes, as in {option} for cattle.",
                    source=source,
                    name=key.upper(),
                    option=Option("autosomes", 29),
                )
        return selection

    def read(self, reader: Callable[[VariantFilter], Table], source: str) -> Table:
        """The species shows only once all variants are seen, so a region may take two readings."""
        first = self.for_species((), source)
        try:
            table = reader(first)
        except NothingSelected as error:
            if (selection := self.for_species(error.chromosomes, source)) == first:
                raise
            return reader(selection)
        selection = self.for_species(table.chromosomes, source)
        coded = any(key in AFTER_AUTOSOMES for key, _, _ in first.spans)
        return reader(selection) if coded and selection != first else table

    def _with_listed_snps(self, table: Table, source: str, needed: Collection[Any]) -> Table:
        """Drops the namesakes of listed variants, and notes the listed names that are absent."""
        assert self.variants.snps is not None
        spellings = [
            {*spellings_of(name), *spellings_of(name_in_file(name))}
            for name in map(str, (*table.names, *table.left_out))
        ]
        wanted = np.array([not self.variants.snps.isdisjoint(x) for x in spellings], bool)
        if not wanted.any():
            raise nothing_selected(source)
        found = set().union(*spellings)
        absent = {x for word, *parts in self.snps if word.lower() not in found for x in parts}
        if absent := {name for name in absent if name.lower() not in found}:
            note = f"Did not find {counted(len(absent), 'listed SNP')}: {listing(sorted(absent))}."
            table = replace(table, notes=(*table.notes, note))
        return only_factors(table, wanted[: len(table.names)], needed)

    def apply(self, table: Table, source: str, needed: Collection[Any]) -> Table:
        """Marks the subjects to drop. Notes related subjects, and listed names that are absent."""
        if self.snps:
            table = self._with_listed_snps(table, source, needed)
        autosomes = self.autosomes or guess_autosomes(table.chromosomes)
        table = replace(table, sex_chromosomes=sex_chromosomes(table.chromosomes, autosomes))
        notes, dropped = [*table.notes, *_dependence_notes(table)], list(table.dropped)
        for option, keep in (("subjects", True), ("exclude_subjects", False)):
            if (names := getattr(self, option)) is None:
                continue
            listed, unknown = listed_subjects(table, names, source, option)
            if keep and not listed.any():
                raise ValueError(
                    f"None of the listed subjects ({shown(unknown, 3)}) is among those of "
                    f"{source} ({listing(table.subject_ids or (), 3)})."
                )
            dropped.append((listed != keep, "by request"))
            if not unknown and not listed.any():
                notes.append("The list of subjects to leave out is empty.")
            if unknown:
                notes.append(f"Did not find {counted(len(unknown), 'listed subject')}.")
        return replace(table, notes=tuple(notes), dropped=tuple(dropped))


def only_factors(table: Table, wanted: NDArray[np.bool_], needed: Collection[Any]) -> Table:
    """No filter drops the ``needed`` columns."""
    wanted[list(find_names(table.names, table.spelt(needed)).values())] = True
    if wanted.all():
        return table
    new_position = np.cumsum(wanted) - 1
    return replace(
        table,
        names=tuple(compress(table.names, wanted.data)),
        factors=table.factors.take(wanted, overwrite=True),
        unpacked={int(new_position[j]): x for j, x in table.unpacked.items() if wanted[j]},
        variants=table.variants and {key: x[wanted] for key, x in table.variants.items()},
    )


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

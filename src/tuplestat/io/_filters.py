"""The filters that `read_study` and `make_study` share, and the notes that they leave."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._checks import check_flag, check_integer, check_number, out_of_range
from tuplestat._core._errors import InputError, Option
from tuplestat._core._text import counted, listing
from tuplestat._data._build import GROUPS_ADVICE
from tuplestat._data._catalogue._names import take_names
from tuplestat._data._chromosomes import (
    AFTER_AUTOSOMES,
    MOST_AUTOSOMES,
    chromosome_key,
    guess_autosomes,
    parse_regions,
    sex_chromosomes,
)
from tuplestat._data._quality import MAX_MISSING
from tuplestat._data._study import find_names
from tuplestat._data._subjects._identity import shown, subject_keys
from tuplestat._data._table import Table
from tuplestat.io._files import PathLike, as_path
from tuplestat.io._genotypes._variants import (
    HARD_CALL_THRESHOLD,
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
    excluded_regions: tuple[tuple[str, int, float], ...]
    min_hwe: float
    max_subject_missing: float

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
        exclude_region: str | Sequence[str] | None,
        min_hwe: float,
        max_subject_missing: float,
        *,
        keep_filtered: bool = False,
        min_info: float = 0.0,
        hard_call_threshold: float = HARD_CALL_THRESHOLD,
        literal_calls: bool = False,
        sample_file: PathLike | None = None,
    ) -> "Filters":
        check_flag("keep_filtered", keep_filtered)
        check_flag("literal_calls", literal_calls)
        listed = [] if snps is None else listed_snps(snps)
        return cls(
            _check_limit("min_maf", min_maf, 0.5),
            _check_limit("max_missing", max_missing, MAX_MISSING),
            VariantFilter(
                frozenset(name.lower() for word in listed for name in word) or None,
                None if region is None else parse_regions(region),
                keep_filtered=keep_filtered,
                min_info=_check_limit("min_info", min_info, 1),
                hard_call_threshold=_check_limit("hard_call_threshold", hard_call_threshold, 0.5),
                literal_calls=literal_calls,
                sample_file=None if sample_file is None else as_path(sample_file),
            ),
            subjects,
            exclude_subjects,
            None if autosomes is None else check_integer("autosomes", autosomes, 1, MOST_AUTOSOMES),
            listed,
            () if exclude_region is None else parse_regions(exclude_region),
            _check_limit("min_hwe", min_hwe, 1),
            _check_limit("max_subject_missing", max_subject_missing, 1),
        )

    def for_species(self, chromosomes: Collection[str], source: str) -> VariantFilter:
        """The filter of variants, with PLINK's numbers read as they are meant in this source."""
        selection = replace(self.variants, autosomes=self.autosomes or guess_autosomes(chromosomes))
        is_numbered = all(x.lower().removeprefix("chr").isdecimal() for x in chromosomes)
        if selection.autosomes is None and is_numbered:
            named = (*(selection.regions or ()), *self.excluded_regions)
            for key in {chromosome_key(x[0], None) for x in named}.intersection(AFTER_AUTOSOMES):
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
        table = reader(first)
        selection = self.for_species(table.chromosomes, source)
        coded = any(key in AFTER_AUTOSOMES for key, _, _ in first.spans)
        if coded and selection != first:
            table = reader(selection)
        if not table.names and not table.left_out:
            raise nothing_selected(source)
        if not table.names:
            counts = (f"{n:,}: {reason}" for reason, n in table.left_out.counts().items())
            raise ValueError(f"Every variant of {source} was left out ({'; '.join(counts)}).")
        return table

    def _without_regions(self, table: Table, source: str) -> Table:
        if (variants := table.variants) is None:
            raise InputError(
                "{source} has no positions, so {option} cannot apply.",
                source=source,
                option=Option("exclude_region"),
            )
        inside, position = np.zeros(len(table.names), bool), variants.position
        keys = np.array(
            [chromosome_key(x or "", table.autosomes) for x in variants.chromosome.values]
        )
        for name, start, end in self.excluded_regions:
            is_on = (keys == chromosome_key(name, table.autosomes))[variants.chromosome.codes]
            inside |= is_on & (start <= position) & (position <= end)
        if inside.all():
            raise ValueError(f"Every variant of {source} is in an excluded region.")
        left_out = table.left_out.plus_marked(table.names, inside, "in an excluded region")
        known = {chromosome_key(x, table.autosomes) for x in table.chromosomes}
        named = dict.fromkeys(name for name, _, _ in self.excluded_regions)
        if absent := [x for x in named if chromosome_key(x, table.autosomes) not in known]:
            note = f"Did not find {counted(len(absent), 'excluded chromosome')}: {listing(absent)}."
            table = replace(table, notes=(*table.notes, note))
        return only_factors(replace(table, left_out=left_out), ~inside, ())

    def _with_listed_snps(self, table: Table, source: str, needed: Collection[Any]) -> Table:
        """Drops the namesakes of listed variants, and notes the listed names that are absent."""
        assert self.variants.snps is not None
        spellings = [
            {*spellings_of(name), *spellings_of(name_in_file(name))}
            for name in map(str, (*table.names, *table.left_out))
        ]
        wanted = np.array([not self.variants.snps.isdisjoint(x) for x in spellings], bool)
        if not wanted[: len(table.names)].any():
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
        linked = sex_chromosomes(table.chromosomes, autosomes)
        table = replace(table, sex_chromosomes=linked, autosomes=autosomes)
        if self.excluded_regions:
            table = self._without_regions(table, source)
        if self.variants.min_info and not table.is_rated:
            raise InputError(
                "{source} has no dosages, and no R2, DR2 or INFO, so {option} cannot apply.",
                source=source,
                option=Option("min_info"),
            )
        notes, dropped = [*table.notes, *_dependence_notes(table)], list(table.dropped)
        if self.variants.regions is not None and table.n_unwanted:
            where = "the regions" + " or the list" * bool(self.snps)
            notes.append(f"Left out {counted(table.n_unwanted, 'variant')} outside {where}.")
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
        names=take_names(table.names, wanted),
        factors=table.factors.take(wanted, overwrite=True),
        unpacked={int(new_position[j]): x for j, x in table.unpacked.items() if wanted[j]},
        variants=table.variants and table.variants.take(wanted),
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

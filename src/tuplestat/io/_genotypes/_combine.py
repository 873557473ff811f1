"""One table of several files', which may split a study by variant, by subject, or both."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._text import counted
from tuplestat._data._catalogue._left_out import LeftOut
from tuplestat._data._catalogue._names import Names
from tuplestat._data._catalogue._variants import Variants
from tuplestat._data._chromosomes import chromosome_key
from tuplestat._data._columns import Column
from tuplestat._data._factors import MAX_LEVELS, Factors, Levels, check_subject_count
from tuplestat._data._labels import sort_levels
from tuplestat._data._quality import tally_levels
from tuplestat._data._subjects._identity import repeated_keys, shown, subject_keys
from tuplestat._data._table import Table

Positions = NDArray[np.int64]

_WORDS_AT_ONCE = 1 << 19
_NO_ALLELE = {"0", "."}
_UNKNOWN = ("", "0", "-9")


class _Part(NamedTuple):
    """One file's calls, and where its variants and its subjects stand among all."""

    source: str
    factors: Factors
    slots: Positions
    rows: Positions
    overlaps: bool  # whether an earlier file may have some of the same calls


def _identities(table: Table) -> tuple[Sequence[str], list[str] | None]:
    families = table.covariates.get("FID")
    return table.subject_ids or (), None if families is None else families.codes.tolist()


def _match_subjects(tables: Mapping[str, Table]) -> list[Positions]:
    """Where each table's subjects stand among all. Families count if all tables have them."""
    first, *others = map(_identities, tables.values())
    if all(other == first for other in others):
        return [np.arange(len(first[0]))] * len(tables)
    keys = {source: subject_keys(table) for source, table in tables.items()}
    width = min(len(own[0]) for own in keys.values())
    row_of: dict[Any, int] = {}
    rows = []
    for source, own in keys.items():
        own = [key[-width:] for key in own]
        if repeated := repeated_keys(own):
            raise ValueError(
                f"Subjects are matched between files by ID, but {source} repeats {shown(repeated)}."
            )
        rows.append(np.array([row_of.setdefault(key, len(row_of)) for key in own]))
    check_subject_count(len(row_of))
    return rows


def _merge_columns(tables: Mapping[str, Table], rows: list[Positions], n: int) -> dict[Any, Column]:
    """PLINK's 0 and -9 give way to a value in another file."""
    merged: dict[Any, NDArray[np.object_]] = defaultdict(lambda: np.full(n, "", object))
    first = next(iter(tables.values())).covariates
    if all(at is rows[0] for at in rows) and all(
        table.covariates.keys() == first.keys()
        and all(np.array_equal(table.covariates[x].codes, first[x].codes) for x in first)
        for table in tables.values()
    ):
        return dict(first)
    for (source, table), at in zip(tables.items(), rows, strict=True):
        for name, column in table.covariates.items():
            held, new = merged[name][at], np.array(column.texts(), object)
            is_known = ~np.isin(held, _UNKNOWN)
            if (differs := is_known & ~np.isin(new, _UNKNOWN) & (held != new)).any():
                assert table.subject_ids is not None
                raise ValueError(
                    f"{source} and an earlier file disagree on the {name} of subject "
                    f"{table.subject_ids[differs.argmax()]!r}."
                )
            merged[name][at] = np.where(is_known | (new == ""), held, new)
    as_text = ("FID", "IID", "PAT", "MAT")
    return {name: Column(values, typed=name not in as_text) for name, values in merged.items()}


def _alleles(variants: Variants, j: int) -> list[str]:
    texts = f"{variants.allele_2[j]},{variants.allele_1[j]}".split(",")
    return [allele for allele in texts if allele not in _NO_ALLELE]


def _are_one(first: list[str], second: list[str], same_name: bool) -> bool:
    """Whether these alleles at one place are one variant's. A file may list only those it has."""
    if not same_name and len({*map(len, first + second)}) > 1 and first[:1] != second[:1]:
        return False  # an insertion and a deletion
    return set(first) <= set(second) or set(second) <= set(first)


class _Union:
    """The variants of all tables, each once."""

    def __init__(self, autosomes: int | None) -> None:
        self.autosomes = autosomes
        self.names, self.variants = Names(), Variants.unplaced(0)
        self.places, self.marks = np.zeros((2, 0), np.int64)
        self.n_namesakes = 0

    def _fingerprints(self, names: Names, variants: Variants) -> tuple[Positions, Positions]:
        """A number for each place, or name if there is none; and one for that with all the rest."""
        hashes = names.hashes()
        chromosomes = variants.chromosome.map(
            lambda x: hash(chromosome_key(x, self.autosomes)), "i8"
        )
        places = np.where(variants.position > 0, chromosomes + variants.position, hashes)
        alleles = variants.allele_1.map(hash, "i8") + variants.allele_2.map(hash, "i8")
        return places, 3 * places + hashes + alleles

    def add(self, names: Names, variants: Variants) -> Positions:
        """Where each of these variants stands among all."""
        places, marks = self._fingerprints(names, variants)
        slots = np.full(len(names), -1)
        _, ours, theirs = np.intersect1d(self.marks, marks, return_indices=True)
        slots[theirs] = ours
        is_free = np.isin(self.places, places[slots < 0], kind="sort")
        is_free[ours] = False
        free = defaultdict(list)
        for slot in np.flatnonzero(is_free).tolist():
            free[self.places[slot]].append(slot)
        for j in np.flatnonzero((slots < 0) & np.isin(places, list(free), kind="sort")).tolist():
            alleles, near = _alleles(variants, j), free[places[j]]
            for slot in sorted(near, key=lambda slot: self.names[slot] != names[j]):
                if _are_one(_alleles(self.variants, slot), alleles, self.names[slot] == names[j]):
                    slots[j] = slot
                    near.remove(slot)
                    break
            else:
                self.n_namesakes += bool(near)
        is_new = slots < 0
        slots[is_new] = len(self.names) + np.arange(np.count_nonzero(is_new))
        self.names = Names.join([self.names, names.take(is_new)])
        self.variants = Variants.join([self.variants, variants.take(is_new)])
        self.places = np.append(self.places, places[is_new])
        self.marks = np.append(self.marks, marks[is_new])
        return slots


def _pairs(first: NDArray[Any], second: NDArray[Any]) -> tuple[list[tuple[int, int]], NDArray[Any]]:
    """The distinct pairs, and the number of each."""
    distinct, numbers = np.unique(first.astype(np.int64) << 32 | second, return_inverse=True)
    return [divmod(pair, 1 << 32) for pair in distinct.tolist()], numbers.astype(np.int32)


def _blank_factors(parts: Sequence[_Part], n: int, p: int) -> Factors:
    """All missing, with every genotype of any part as a level. So the alleles' order is lost."""
    numbers: dict[Levels, int] = {(): 0}
    index = np.zeros(p, np.int32)
    for _, part, at, *_ in parts:
        tally = tally_levels(part, np.ones(part.n_subjects, bool), ())
        held, (pairs, pair_of) = list(numbers), _pairs(index[at], tally.kind_of)
        unions = (sort_levels(held[a] + tally.kinds[b][0])[0] for a, b in pairs)
        index[at] = np.array([numbers.setdefault(x, len(numbers)) for x in unions])[pair_of]
    if max(map(len, numbers)) > MAX_LEVELS:
        raise ValueError(f"A variant has more than {MAX_LEVELS} genotypes in the files together.")
    return Factors.blank(n, list(numbers), index)


def _fill(whole: Factors, given: _Part) -> int | None:
    """Copies the part's calls. Stops at the first variant whose calls differ from those there."""
    _, part, slots, rows, overlaps = given
    source = np.full(whole.n_subjects, -1)
    source[rows] = np.arange(len(rows))
    mask = np.zeros(64 * whole.planes.shape[1], bool)
    mask[rows] = True
    words = np.packbits(mask, bitorder="little").view(np.uint64)
    is_same = np.array_equal(source, np.arange(len(source)))
    # Absent subjects are masked, so they take the rows that keep the runs long.
    subjects = None if is_same else np.where(source < 0, np.arange(len(source)) % len(rows), source)
    step = max(1, _WORDS_AT_ONCE // len(words))
    for start in range(0, len(slots), step):
        at = slots[start : start + step]
        columns = np.arange(start, start + len(at))
        pairs, pair_of = _pairs(whole.label_index[at], part.label_index[columns])
        recodings = []
        for a, b in pairs:
            codes = {level: code for code, level in enumerate(whole.label_sets[a], 1)}
            table = [0, *(codes.get(level, 0) for level in part.label_sets[b])]
            recodings.append((whole.label_sets[a], table))
        new = part.take(columns, subjects, recodings=recodings, recoding_of=pair_of)
        firsts, depths = new.first_plane[:-1], np.diff(new.first_plane)
        planes = new.planes & words
        targets = np.arange(len(planes)) + np.repeat(whole.first_plane[at] - firsts, depths)
        held = whole.planes[targets]
        if overlaps:
            ours, theirs, differ = (
                np.bitwise_or.reduceat(x, firsts) for x in (held, planes, held ^ planes)
            )
            if (clash := (ours & theirs & differ).any(axis=1)).any():
                return int(at[clash.argmax()])
        whole.planes[targets] = held | planes
    return None


def _still_left_out(tables: Mapping[str, Table], names: Names) -> LeftOut:
    """What no file has in use, and each name once."""
    parts, used, seen = [], None, np.zeros(0, np.int64)
    for table in tables.values():
        hashes = [Names.of(absent).hashes() for absent, _ in table.left_out.parts]
        for (absent, reason), own in zip(table.left_out.parts, hashes, strict=True):
            used = names.hashes() if used is None else used
            is_new = ~np.isin(own, np.append(used, seen), kind="sort")
            parts.append((Names.of(absent).take(is_new), reason))
        seen = np.concatenate([seen, *hashes])
    return LeftOut(*parts)


def _combined_labels(
    tables: Mapping[str, Table], autosomes: int | None
) -> tuple[Table, list[_Part]]:
    """A table of all subjects and variants, but with no calls yet."""
    rows = _match_subjects(tables)
    ids = np.empty(1 + max(int(at.max()) for at in rows), object)
    union, parts, is_seen = _Union(autosomes), [], np.zeros(len(ids), bool)
    for (source, table), at in zip(tables.items(), rows, strict=True):
        ids[at], n_before = table.subject_ids, len(union.names)
        assert table.variants is not None
        if len(slots := union.add(Names.of(table.names), table.variants)):
            overlaps = bool(is_seen[at].any() and (slots < n_before).any())
            parts.append(_Part(source, table.factors, slots, at, overlaps))
        is_seen[at] = True
    note = (
        f"Kept apart {counted(union.n_namesakes, 'variant')} with other alleles than an earlier "
        "file has at that place. The files may differ in strand."
    )
    return Table(
        union.names,
        Factors.blank(len(ids), [], []),
        covariates=_merge_columns(tables, rows, len(ids)),
        variants=union.variants,
        subject_ids=tuple(ids),
        notes=(note,) if union.n_namesakes else (),
    ), parts


def _gap_notes(tables: Mapping[str, Table], combined: Table, parts: Sequence[_Part]) -> list[str]:
    """What some files do not supply, whether they lack it or a filter took it from them alone."""
    notes, n_held = [], np.zeros(len(combined.names), np.int64)
    for part in parts:
        n_held[part.slots] += len(part.rows)
    if n_partial := int(np.count_nonzero(n_held < combined.factors.n_subjects)):
        bound = "at least " * any(part.overlaps for part in parts)
        notes.append(
            f"Some subjects have no calls of {bound}{counted(n_partial, 'variant')}, which their "
            "files lack or lost to a filter."
        )
    unused = (table.subject_ids or () for table in tables.values() if not len(table.names))
    if lost := set().union(*unused).difference(combined.subject_ids or ()):
        notes.append(
            f"Left out {counted(len(lost), 'subject')} whose files have none of the variants kept."
        )
    return notes


def combine_tables(tables: dict[str, Table], autosomes: int | None) -> Table:
    """``tables`` are by the files' names, and are used up. A call that no file has is missing."""
    if len(tables) == 1:
        return tables.popitem()[1]
    is_placed = [bool(table.chromosomes) for table in tables.values()]
    if any(is_placed) != all(is_placed):
        raise ValueError("A .raw file has no positions, so it goes only with other .raw files.")
    filled = {source: table for source, table in tables.items() if len(table.names)}
    combined, parts = _combined_labels(filled or tables, autosomes)
    first, *_, last = tables
    combined = replace(
        combined,
        left_out=_still_left_out(tables, Names.of(combined.names)),
        notes=(
            f"Combined {len(tables):,} files, from {first} to {last}.",
            *combined.notes,
            *_gap_notes(tables, combined, parts),
        ),
        chromosomes=frozenset().union(*(table.chromosomes for table in tables.values())),
        # Files of the same chromosomes are taken to have the same variants.
        n_unwanted=sum({x.chromosomes: x.n_unwanted for x in tables.values()}.values()),
        is_rated=any(table.is_rated for table in tables.values()),
    )
    del filled
    tables.clear()
    whole = _blank_factors(parts, combined.factors.n_subjects, len(combined.names))
    while parts:  # each is freed as the whole fills up
        source = parts[0].source
        if (clash := _fill(whole, parts.pop(0))) is not None:
            raise ValueError(
                f"{source} and an earlier file have different calls of {combined.names[clash]!r} "
                "for the same subject ID. If these are different people, give them different IDs."
            )
    return replace(combined, factors=whole)

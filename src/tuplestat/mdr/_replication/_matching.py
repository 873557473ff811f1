"""Which of the cohort's factors each of the discovery's is, and which level is which."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._text import counted, listing
from tuplestat._data._binning import as_numbers, bin_codes, bin_labels
from tuplestat._data._chromosomes import HUMAN_AUTOSOMES, chromosome_key
from tuplestat._data._factors import Levels
from tuplestat._data._quality import MAX_MISSING
from tuplestat._data._recode import codes_among
from tuplestat._data._study import Study, find_names
from tuplestat._data._table import Table
from tuplestat.mdr._genetics._places import are_placeholders
from tuplestat.mdr._replication._alleles import Coding, Unmatched, correspond
from tuplestat.mdr._replication._finding import Sought

_LASTING_ID = re.compile(r"rs[0-9]+", re.IGNORECASE)  # it names a variant in every genome build

Place = tuple[str, int]


@dataclass
class Candidates:
    """The cohort's factors that may be the one sought, each with what is to be said of it."""

    remarks: dict[Any, list[str]] = field(default_factory=dict)
    objection: str | None = None  # to the factor of the same name


@dataclass(frozen=True)
class Match:
    name: Any  # in the cohort
    levels: Levels
    codes: NDArray[np.uint8]  # by subject, as they are stored
    places: NDArray[np.intp]  # by stored code, among the discovery's levels; one past if it is new
    mends: list[str]


def place_of(locus: Mapping[str, Any]) -> Place | None:
    """PLINK writes 0 for what is unknown."""
    chromosome, position = locus.get("chromosome"), locus.get("position")
    if chromosome in (None, "", "0") or position is None or position <= 0:
        return None
    return chromosome_key(str(chromosome), HUMAN_AUTOSOMES), int(position)


def _locus(source: Table | Study, position: int | None) -> dict[str, Any]:
    if position is None or source.variants is None:
        return {}
    return {key: getattr(source.variants, key)[position] for key in source.variants}


def _names_at(source: Table, places: Sequence[Place | None]) -> dict[Place | None, list[Any]]:
    found = defaultdict(list)
    if source.variants is not None and not are_placeholders(source.variants):
        wanted = np.isin(source.variants["position"], [place[1] for place in places if place])
        for position in np.flatnonzero(wanted).tolist():
            if place := place_of(_locus(source, position)):
                found[place].append(source.names[position])
    return dict(found)


def find_candidates(sought: Sequence[Sought], source: Table) -> list[Candidates]:
    """By ID, and then by position. Neither the alleles nor the subjects are looked at yet."""
    names = source.spelt(factor.name for factor in sought)
    position_of = find_names(source.names, names)
    before = [place_of(factor.locus) for factor in sought]
    now = [place_of(_locus(source, position_of.get(name))) for name in names]
    found, n_moved, n_stayed = [Candidates() for _ in sought], 0, 0
    for name, old, new, own in zip(names, before, now, found, strict=True):
        position = position_of.get(name)
        if name in source.left_out:
            own.objection = f"was left out of this cohort: {source.left_out[name]}"
        elif position is None and name not in source.covariates:
            continue
        elif old is None or new is None or old == new:
            own.remarks[name] = []
            n_stayed += old is not None and new is not None
        else:
            moved = f"at {new[0]}:{new[1]} here, but at {old[0]}:{old[1]} in the discovery"
            if old[0] == new[0] and _LASTING_ID.fullmatch(str(name)):
                own.remarks[name] = [f"matched by its ID, {moved}"]
                n_moved += 1
            else:
                own.objection = f"is {moved}"
    if n_moved <= n_stayed:  # else the builds differ, and a shared position is an accident
        names_at = _names_at(source, before)
        for old, own in zip(before, found, strict=True):
            for name in names_at.get(old, ()):
                own.remarks.setdefault(name, [f"matched by its position with {name}"])
    return found


class Matcher:
    """``study`` was prepared from ``source``, and kept these ``rows`` of it."""

    def __init__(
        self, source: Table, study: Study, rows: NDArray[np.integer], same_strand: bool
    ) -> None:
        self._source, self._study, self._rows, self._same_strand = source, study, rows, same_strand
        self._position_of = {name: position for position, name in enumerate(study.names)}

    def match(self, sought: Sought, sizes: NDArray[np.integer], candidates: Candidates) -> Match:
        """``sizes`` counts the discovery's subjects by level. Raises `Unmatched`."""
        matches, objections = [], [candidates.objection] if candidates.objection else []
        for name, remarks in candidates.remarks.items():
            try:
                match = self._match(sought, sizes, name, remarks)
            except Unmatched as objection:
                is_namesake = str(name).lower() == str(sought.name).lower()
                objections.append(f"{'' if is_namesake else f'({name} here) '}{objection}")
                continue
            if str(name).lower() == str(sought.name).lower():
                return match
            matches.append(match)
        if len(matches) > 1:
            raise Unmatched(f"could be any of {listing(x.name for x in matches)}, at its position")
        if not matches:
            raise Unmatched(objections[0] if objections else "is absent")
        if objections:
            matches[0].mends.append(f"since the one of its own name {objections[0]}")
        return matches[0]

    def _match(
        self, sought: Sought, sizes: NDArray[np.integer], name: Any, remarks: list[str]
    ) -> Match:
        study = self._study
        if (position := self._position_of.get(name)) is None:
            why = study.left_out.get(name, "it is the response, or is adjusted for")
            raise Unmatched(f"was left out of this cohort: {why}")
        levels, codes = study.factors.levels(position), study.factors.codes([position])[0]
        if sought.edges is not None and has_numbers(self._source, name, sought):
            numbers = as_numbers(self._source.column(name), name, study.missing or ())
            levels, codes = bin_labels(sought.edges), bin_codes(numbers[self._rows], sought.edges)
        elif name in study.bin_edges and levels != sought.levels:
            raise Unmatched("was cut into other bins than the discovery's: read it without bins")
        counts = np.bincount(codes, minlength=len(levels) + 1)[1:]
        old = Coding.of(sought.levels, sought.locus, sizes)
        new = Coding.of(levels, _locus(study, position), counts)
        if old and new:
            places, mends = correspond(old, new, self._same_strand)
        else:
            places, mends = [x - 1 if x else None for x in codes_among(levels, sought.levels)], []
        if n_new := int(counts[[place is None for place in places]].sum()):
            lacking = sum(size for place, size in enumerate(sizes) if place not in places)
            if n_new > MAX_MISSING * counts.sum() or lacking > MAX_MISSING * sizes.sum():
                raise Unmatched(
                    f"has the levels {listing(levels)} here, but {listing(sought.levels)} in the "
                    "discovery"
                )
            mends.append(f"{counted(n_new, 'subject')} with a new level called low")
        known = [0, *(len(sought.levels) if place is None else place for place in places)]
        return Match(name, levels, codes, np.array(known, np.intp), [*remarks, *mends])


def has_numbers(source: Table, name: Any, sought: Sought) -> bool:
    """Whether the measurements behind a binned factor are still to be had."""
    if name in source.covariates:
        return True
    return name not in source.bin_edges and set(source.column(name).levels()[1]).isdisjoint(
        sought.levels
    )

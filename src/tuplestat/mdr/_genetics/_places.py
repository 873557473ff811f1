"""Where factors lie on the genome."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._errors import InputError, Option
from tuplestat._core._text import listing
from tuplestat._data._chromosomes import chromosome_key, guess_autosomes, parse_regions
from tuplestat._data._study import Study, as_written, find_names, unknown_names

WINDOW = 1_000_000
_FEWEST_TO_SUSPECT = 10
_FIRST_BASES = 100


@dataclass(frozen=True)
class Places:
    """By factor, the number of its chromosome, or -1 if it is not placed, and its position."""

    chromosome: NDArray[np.int64]
    position: NDArray[np.int64]

    @classmethod
    def of(cls, loci: Mapping[str, Any] | None, factors: NDArray[np.integer]) -> Places:
        """For some of the factors that ``loci`` describes. PLINK writes 0 for what is unknown."""
        if loci is None:
            return cls(np.full(len(factors), -1), np.zeros(len(factors), np.int64))
        names, positions = loci["chromosome"][factors].tolist(), loci["position"][factors]
        numbers = {name: number for number, name in enumerate(set(names))} | {None: -1, "0": -1}
        chromosomes = np.fromiter(map(numbers.__getitem__, names), np.int64, len(names))
        return cls(np.where(positions > 0, chromosomes, -1), positions.astype(np.int64))

    def within(self, first: Any, second: Any, window: int) -> NDArray[np.bool_]:
        same = (self.chromosome[first] == self.chromosome[second]) & (self.chromosome[first] >= 0)
        return same & (np.abs(self.position[first] - self.position[second]) <= window)

    def nearby(self, sets: NDArray[np.integer], window: int) -> NDArray[np.bool_]:
        """``sets`` has a row a set."""
        near = np.zeros(len(sets), bool)
        for first, second in combinations(sets.T, 2):
            near |= self.within(first, second, window)
        return near


def are_placeholders(variants: Mapping[str, NDArray[Any]] | None) -> bool:
    """Simulators and converters number the variants 1, 2, 3 in place of positions."""
    if variants is None:
        return False
    known = variants["position"][variants["position"] > 0]
    if 0 < known.max(initial=0) <= _FIRST_BASES:  # as in a few that were chosen from such a file
        return True
    steps = np.diff(known)
    return len(steps) >= _FEWEST_TO_SUSPECT and bool(np.mean(steps == 1) > 0.5)


def chromosome_extents(variants: Mapping[str, NDArray[Any]] | None) -> dict[str, tuple[int, int]]:
    """The first and last position on each chromosome, in the order of the file."""
    if variants is None or are_placeholders(variants):
        return {}
    extents: dict[str, tuple[int, int]] = {}
    for name, _, positions in chromosome_runs(variants):
        if name != "0" and len(known := positions[positions > 0]):
            first, last = extents.get(name, (known[0], known[0]))
            extents[name] = int(min(first, known.min())), int(max(last, known.max()))
    return extents


def chromosome_runs(
    variants: Mapping[str, NDArray[Any]],
) -> list[tuple[str, int, NDArray[np.int64]]]:
    """Of each run of variants on one chromosome: its name, where it starts, and the positions."""
    names = variants["chromosome"]
    starts = [0, *(1 + np.flatnonzero(names[1:] != names[:-1])).tolist()]
    runs = zip(starts, np.split(variants["position"], starts[1:]), strict=True)
    return [(names[start], start, own) for start, own in runs if names[start] is not None]


def factors_in(study: Study, side: Sequence[Any]) -> NDArray[np.int32]:
    """The positions of the factors that are named in ``side``, or lie in a region that is."""
    side = as_written(side, study.names, study.left_out)
    named = find_names(study.names, side)
    found = [np.array([*named.values()], np.intp)]
    others = [entry for entry in side if entry not in named and entry not in study.left_out]
    runs = chromosome_runs(study.variants) if others and study.variants else []
    autosomes = guess_autosomes([name for name, _, _ in runs])
    keys = [chromosome_key(name, autosomes) for name, _, _ in runs]
    for entry in others:
        spans = {}
        with suppress(InputError):
            spans = {chromosome_key(x, autosomes): (a, b) for x, a, b in parse_regions(str(entry))}
        if spans.keys().isdisjoint(keys):
            raise unknown_names([entry], study.names, "factor or region" if runs else "factor")
        for own_key, (_, start, positions) in zip(keys, runs, strict=True):
            if own_key in spans:
                first, last = spans[own_key]
                found.append(start + np.flatnonzero((first <= positions) & (positions <= last)))
    if not len(factors := np.unique(np.concatenate(found)).astype(np.int32)):
        raise InputError(
            "One side of {between:name} has no factor that can be searched: {side}.",
            between=Option("between"),
            side=listing(side) or "it is empty",
        )
    return factors

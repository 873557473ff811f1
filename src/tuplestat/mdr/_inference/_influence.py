"""Covariances of errors (Theorem 3), from the subjects' influence values.

A subject's influence value V depends only on its cell, stratum and class, so it is looked up in a
table made from the counts. It is 0 for a subject with a missing call in the set.

Related subjects get one exchangeable bootstrap weight a group. A replicate is then
sum_g (xi_g - 1) T_g / c, where T_g is the group's total of V / N, and for every scheme its variance
is sum_g T_g^2, up to a factor that tends to 1. We use that, so no Monte Carlo error enters.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from tuplestat.mdr._inference._fit import Fit, Floats, ratio
from tuplestat.mdr._inference._listing import Listing, Rows

if TYPE_CHECKING:
    from tuplestat._data._study import Study

_SETS_AT_ONCE = 128
_SUBJECTS_AT_ONCE = 4096
_PROBES = 4


class Influence(Protocol):
    """What comparisons need of the subjects, for any kind of response."""

    @property
    def positions(self) -> Sequence[Sequence[int]]: ...

    def covariance(self, rows: Rows, columns: Rows) -> Floats: ...


@dataclass(frozen=True)
class InfluenceValues:
    """A study, and the positions in it of the factors of each set in ``listing``."""

    study: Study
    positions: Sequence[Sequence[int]]
    listing: Listing

    def covariance(self, rows: Rows, columns: Rows) -> Floats:
        """The covariances of the errors of the sets ``rows`` with those of ``columns``."""
        matrix = np.zeros((len(rows), len(columns)))
        for across in blocks(len(columns), _SETS_AT_ONCE):
            right = self._lookup(columns[across], _own_rule)
            for down in blocks(len(rows), _SETS_AT_ONCE):
                same = np.array_equal(rows[down], columns[across])
                left = right if same else self._lookup(rows[down], _own_rule)
                for chunk in self._chunks:
                    totals = right.totals(*chunk)[0]
                    matrix[down, across] += (totals if same else left.totals(*chunk)[0]) @ totals.T
        return matrix * self._small_sample_factor

    def group_effects(self) -> tuple[Floats, Floats, Floats]:
        """By set: the error's variance, the groups' inflation of variances, degrees of freedom.

        The inflation is the larger of the rule's own and that of random contrasts of its cells.
        The latter governs optimism, and exists even when the rule is constant. It is at least 1,
        because strata have already taken out whatever variance matching saves.
        """
        rows = np.arange(len(self.positions))
        grouped = np.zeros((1 + _PROBES, len(rows)))
        unrelated = self.listing.map(
            lambda fit: [fit.variance_of(fit.influence(r)) for r in _rule_and_probes(fit)]
        )
        for block in blocks(len(rows), _SETS_AT_ONCE):
            lookup = self._lookup(rows[block], _rule_and_probes)
            for chunk in self._chunks:
                grouped[:, block] += (lookup.totals(*chunk) ** 2).sum(-1)
        grouped *= self._small_sample_factor
        cells = ratio(grouped[1:].sum(0), unrelated[1:].sum(0))
        own = grouped[0] / (
            unrelated[0] + 1e-9 * unrelated.sum(0) + 1e-300
        )  # a constant rule has 0
        inflation = np.maximum(np.maximum(own, cells), 1)
        return grouped[0], inflation, degrees_of_freedom(self._group_sizes, inflation)

    @cached_property
    def _group_sizes(self) -> Rows:
        assert self.study.groups is not None
        sizes = np.bincount(self.study.groups)
        return sizes[sizes > 0]

    @property
    def _small_sample_factor(self) -> float:
        if self.study.groups is None:
            return 1.0
        return len(self._group_sizes) / max(len(self._group_sizes) - 1, 1)

    @cached_property
    def _chunks(self) -> list[tuple[Rows | slice, Rows | None]]:
        """Subjects that fit in the cache, and where each group among them starts."""
        n, groups = self.study.n_subjects, self.study.groups
        if groups is None:
            return [(chunk, None) for chunk in blocks(n, _SUBJECTS_AT_ONCE)]
        order = np.argsort(groups, kind="stable")
        starts = np.cumsum(self._group_sizes) - self._group_sizes
        parts = np.split(starts, np.flatnonzero(np.diff(starts // _SUBJECTS_AT_ONCE)) + 1)
        ends = [part[0] for part in parts[1:]] + [n]
        return [(order[p[0] : end], p - p[0]) for p, end in zip(parts, ends, strict=True)]

    @cached_property
    def _places(self) -> Rows:
        """Each subject's place among a cell's (stratum, class) counts."""
        strata = 0 if self.study.strata is None else self.study.strata.astype(np.intp)
        return 2 * strata + self.study.is_case.astype(np.intp)

    @cached_property
    def _groups_by_place(self) -> Floats | None:
        """The effective number of groups, by (stratum, class)."""
        if self.study.groups is None or self.study.strata is None:
            return None
        n_places = self.listing.counts[0].size
        keys = self.study.groups.astype(np.int64) * n_places + self._places
        keys, sizes = np.unique(keys, return_counts=True)
        total, squares = (np.bincount(keys % n_places, sizes**k, n_places) for k in (1, 2))
        return ratio(total.astype(float) ** 2, squares.astype(float)).reshape(-1, 2)

    def _lookup(self, rows: Rows, rules_of: Callable[[Fit], list[Floats]]) -> _Lookup:
        sets = [self.positions[row] for row in rows]
        columns = sorted({position for members in sets for position in members})
        index = {position: place for place, position in enumerate(columns)}
        # Sets of a lower order are padded with their first factor, at a stride of 0.
        members = np.zeros((len(rows), max(map(len, sets))), dtype=np.intp)
        strides = np.zeros_like(members)
        offsets = np.zeros(len(rows), dtype=np.intp)
        tables, size = [], 1
        for places, fit, shape in self.listing.batches(rows):
            values = [fit.influence(rule, self._groups_by_place) for rule in rules_of(fit)]
            table = np.stack(values).reshape(len(values), -1)
            steps = fit.counts[0, 0].size * np.cumprod((1, *shape[:0:-1]))[::-1]
            own = np.array([[index[position] for position in sets[place]] for place in places])
            members[places] = own[:, :1]
            members[places, : len(shape)] = own
            strides[places, : len(shape)] = steps
            offsets[places] = size + np.arange(len(places)) * fit.counts[0].size - steps.sum()
            size += table.shape[1]
            tables.append(table)
        return _Lookup(
            table=np.hstack([np.zeros((len(tables[0]), 1)), *tables]),
            codes=self.study.factors.codes(columns),
            members=members,
            strides=strides,
            offsets=offsets,
            places=self._places,
        )


@dataclass(frozen=True)
class _Lookup:
    """Influence values of a block of sets. Column 0 of ``table`` is for missing calls."""

    table: Floats
    codes: NDArray[np.uint8]
    members: Rows
    strides: Rows
    offsets: Rows
    places: Rows

    def totals(self, subjects: Rows | slice, group_starts: Rows | None) -> Floats:
        """By (rule, set, independent unit)."""
        codes = self.codes[:, subjects]
        entries = self.offsets[:, None] + self.places[subjects]
        complete = np.ones(entries.shape, dtype=bool)
        for members, strides in zip(self.members.T, self.strides.T, strict=True):
            levels = codes[members]
            entries += levels * strides[:, None]
            complete &= levels > 0
        values = self.table.take(entries * complete, axis=1)
        return values if group_starts is None else np.add.reduceat(values, group_starts, axis=-1)


def degrees_of_freedom(group_sizes: Rows, inflation: Floats) -> Floats:
    """Satterthwaite's, if a group of n has variance n (1 + (n - 1) rho)."""
    n = group_sizes.astype(float)
    pairs = n * (n - 1)
    rho = np.clip(ratio((inflation - 1) * n.sum(), np.asarray(pairs.sum())), 0, 1)
    squares = n @ n + 2 * rho * (n @ pairs) + rho**2 * (pairs @ pairs)
    return np.maximum((n.sum() + rho * pairs.sum()) ** 2 / squares - 1, 1)


def blocks(n: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, n, size))


def _own_rule(fit: Fit) -> list[Floats]:
    return [fit.high.astype(float)]


def _rule_and_probes(fit: Fit) -> list[Floats]:
    return [*_own_rule(fit), *probes(fit.counts.sum((2, 3)))]


def probes(cell_sizes: Floats) -> list[Floats]:
    """Fixed random contrasts, which weigh a cell's variance by its root, as optimism does."""
    signs = np.random.default_rng(0).choice([-0.5, 0.5], (_PROBES, cell_sizes.shape[-1]))
    signs[0] = np.resize([-0.5, 0.5], cell_sizes.shape[-1])  # at least one is never constant
    weights = ratio(1.0, cell_sizes**0.25)
    return [0.5 + sign * weights for sign in signs]

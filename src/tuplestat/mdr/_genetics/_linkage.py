"""Linkage between factors, and a ranked list of sets cut into one entry a signal."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._threads import poll
from tuplestat._data._study import Study
from tuplestat.mdr._genetics._dosages import code_dosages, is_snp
from tuplestat.mdr._genetics._places import WINDOW, Places, are_placeholders, chromosome_runs

LINKED_R2 = 0.2
_CALLS_AT_ONCE = 1 << 24
_SAMPLED_PAIRS, _FEWEST_PAIRS = 512, 3
_BEYOND_ANCESTRY = 0.15  # a mean |r|; an even mix of two continents gives about half of it
_BEYOND_CHANCE = 2.5
_SAMPLED_SUBJECTS = 16_384  # enough to tell an r² to within 0.01

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Signals:
    """Rows of a ranked list. ``end`` is the first that would have led one signal too many."""

    leaders: list[int]
    proxies: list[Rows]
    end: int | None


class Linkage:
    """With no window, no factor is linked to another, and no set is nearby.

    ``reach`` is how far apart the factors of a nearby set may lie. It is the window, unless that
    is "auto" and the study's linkage goes further, as in livestock and laboratory stocks.
    """

    def __init__(self, study: Study, window: int | str | None, whole: Study | None = None) -> None:
        """``whole`` is the study that this one was chosen from."""
        whole = whole or study
        self._factors, self._window = study.factors, WINDOW if isinstance(window, str) else window
        self._loci = None if are_placeholders(whole.variants) else study.variants
        self._dosages = code_dosages(study)
        self.is_snp = is_snp(self._dosages)
        # Other factors of up to three levels may well be genotypes, in some other coding.
        ordinal = ~self.is_snp & (study.factors.n_levels <= 3)
        self._dosages[ordinal, 1:4] = np.arange(min(3, self._dosages.shape[1] - 1))
        n = study.n_subjects
        self._n_sampled = min(n, _SAMPLED_SUBJECTS)
        self._sampled_subjects = None if n == self._n_sampled else _evenly(n, self._n_sampled)
        self.reach = self._window
        if window == "auto" and self._loci is not None:
            source = self if whole is study else Linkage(whole, WINDOW)
            self.reach = source._find_reach(chromosome_runs(whole.variants or self._loci))

    @property
    def is_long(self) -> bool:
        return self.reach != self._window

    @property
    def has_proxies(self) -> bool:
        """Whether neighbours in the file are often linked, so that a signal takes many sets."""
        firsts = _evenly(len(self._factors) - 1, min(len(self._factors) - 1, 32))
        r = np.einsum("ij,ij->i", self._standardised(firsts), self._standardised(firsts + 1))
        return bool(np.count_nonzero(r * r >= LINKED_R2) > len(r) / 16)

    def _find_reach(self, runs: Sequence[tuple[str, int, NDArray[np.int64]]]) -> int:
        """Doubles the distance while SNPs so far apart are more alike than any two are, or than
        ancestry could make them. Within one region, any two may be linked."""
        snps, along = [], []
        numbers: dict[str, int] = {}
        for name, start, positions in runs:
            kept = np.flatnonzero((positions > 0) & self.is_snp[start : start + len(positions)])
            if name != "0":
                snps.append(start + kept)
                along.append(positions[kept] + (numbers.setdefault(name, len(numbers)) << 40))
        if sum(map(len, snps)) < _FEWEST_PAIRS:
            return WINDOW
        ranking = np.argsort(np.concatenate(along), kind="stable")
        factors, at = np.concatenate(snps)[ranking], np.concatenate(along)[ranking]
        count = min(len(at), _SAMPLED_PAIRS)
        anchors = _evenly(len(at), count)
        own = self._standardised(factors[anchors])

        def likeness(partners: Rows) -> NDArray[np.float32]:
            return np.abs(np.einsum("ij,ij->i", own, self._standardised(factors[partners])))

        usual, reach = likeness(np.roll(anchors, count // 2)), WINDOW
        while True:
            partners = np.minimum(np.searchsorted(at, at[anchors] + reach), len(at) - 1)
            gaps = at[partners] - at[anchors]
            if (found := (reach <= gaps) & (gaps < 2 * reach)).sum() < _FEWEST_PAIRS:
                return reach
            alike = likeness(partners)[found]
            excess, chance = alike - usual[found], 1 / np.sqrt(self._n_sampled)
            error = excess.std() / np.sqrt(len(excess)) if len(excess) >= 20 else np.inf
            if excess.mean() <= _BEYOND_CHANCE * error and alike.mean() < _BEYOND_ANCESTRY + chance:
                return reach
            reach *= 2

    def nearby(self, sets: NDArray[np.integer]) -> NDArray[np.bool_]:
        if self.reach is None or self._loci is None:
            return np.zeros(len(sets), bool)
        used, members = np.unique(sets, return_inverse=True)
        return Places.of(self._loci, used).nearby(members.reshape(sets.shape), self.reach)

    def nearby_of_any_orders(self, sets: Sequence[Sequence[int]]) -> NDArray[np.bool_] | None:
        """None if the factors have no positions."""
        if self._loci is None:
            return None
        orders, near = np.fromiter(map(len, sets), np.intp), np.zeros(len(sets), bool)
        for order in np.unique(orders).tolist():
            near[orders == order] = self.nearby(np.array([s for s in sets if len(s) == order]))
        return near

    def frequencies(self, factors: Sequence[int]) -> NDArray[np.float64]:
        """Of the minor allele; NaN for a factor that is no SNP."""
        counts = self._factors.take(factors).level_counts()[:, 1:]
        dosages = np.nan_to_num(self._dosages[factors, 1 : 1 + counts.shape[1]]).astype(float)
        shares = (dosages * counts).sum(1) / (2 * counts.sum(1))
        return np.where(self.is_snp[factors], np.minimum(shares, 1 - shares), np.nan)

    def r2_within(self, members: Sequence[int], table: NDArray[np.integer]) -> float:
        """The largest between two of a set's factors, from the subjects in each of its cells."""
        shape = self._factors.n_levels[list(members)].tolist()
        codes = 1 + np.indices(shape).reshape(len(shape), -1)
        dosages = self._dosages[np.array(members)[:, None], codes].astype(float)
        centred = dosages - (dosages @ table / table.sum())[:, None]
        products = (centred * table) @ centred.T
        found = [
            products[i, j] ** 2 / (products[i, i] * products[j, j])
            for i, j in combinations(range(len(shape)), 2)
            if min(products[i, i], products[j, j]) > 1e-9 and np.isfinite(products[i, j])
        ]
        return max(found, default=np.nan)

    def signals(self, sets: NDArray[np.integer], top: int, *, by_place: bool = True) -> Signals:
        """``sets`` has a row a set, best first. Each joins the first leader that it matches."""
        if self._window is None:
            leaders = list(range(min(top, len(sets))))
            end = top if top < len(sets) else None
            return Signals(leaders, [np.zeros(0, np.intp)] * len(leaders), end)
        n_read = top + top // 2 + 1
        while (found := self._signals(sets[:n_read], top, by_place)).end is None:
            if n_read >= len(sets):
                break
            n_read *= 4
        return found

    def _signals(self, sets: NDArray[np.integer], top: int, by_place: bool) -> Signals:
        used, inverse = np.unique(sets, return_inverse=True)
        members, order = inverse.reshape(sets.shape), sets.shape[1]
        places = Places.of(self._loci if by_place else None, used)
        placed = places.chromosome >= 0
        by_place_alone = placed.all() and not self.is_long
        correlated = [] if by_place_alone else self._correlated(used)
        by_factor = np.argsort(members.ravel(), kind="stable") // order
        starts = np.searchsorted(np.sort(members.ravel()), np.arange(len(used) + 1))
        everyone, window, reach = np.arange(len(used)), self._window or 0, self.reach or 0

        def linked_to(factor: int) -> NDArray[np.bool_]:
            linked = places.within(factor, everyone, window)
            if correlated:
                others = correlated[factor]
                unplaced = ~(placed[others] & placed[factor])
                linked[others[unplaced | places.within(factor, others, reach)]] = True
            linked[factor] = True
            return linked

        is_free = np.ones(len(sets), bool)
        leaders: list[int] = []
        proxies = []
        while is_free.any() and len(leaders) < top:
            poll()
            leader = int(is_free.argmax())
            is_free[leader] = False
            links = [linked_to(factor) for factor in members[leader]]
            leaders.append(leader)
            if sum(map(np.count_nonzero, links)) == order:  # each factor is linked to itself alone
                proxies.append(everyone[:0])
                continue
            rarest = np.flatnonzero(min(links, key=np.count_nonzero))
            rows = np.concatenate([by_factor[starts[j] : starts[j + 1]] for j in rarest])
            rows = np.unique(rows[is_free[rows]])
            rows = rows[_match([link[members[rows]] for link in links])]
            is_free[rows] = False
            proxies.append(rows)
        end = int(is_free.argmax()) if is_free.any() else None
        return Signals(
            leaders, [rows if end is None else rows[rows < end] for rows in proxies], end
        )

    def _correlated(self, factors: NDArray[np.integer]) -> list[Rows]:
        """For each, the places in ``factors`` of those that its dosage is linked to."""
        step = _CALLS_AT_ONCE // max(self._n_sampled, 8192)
        blocks = [factors[first : first + step] for first in range(0, len(factors), step)]
        found: list[Rows] = []
        for block in blocks:
            own, linked = self._standardised(block), []
            for other in blocks:
                poll()
                r = own @ (own if other is block else self._standardised(other)).T
                linked.append(r * r >= LINKED_R2)
            found += map(np.flatnonzero, np.hstack(linked))
        return found

    def _standardised(self, factors: NDArray[np.integer]) -> NDArray[np.float32]:
        """Rows of length 1, in which a missing call has the mean."""
        chosen = self._factors.take(factors, self._sampled_subjects)
        counts = chosen.level_counts()
        values = self._dosages[factors, : counts.shape[1]].astype(float)
        counts = counts * np.isfinite(values)
        mean = (np.nan_to_num(values) * counts).sum(1) / np.maximum(counts.sum(1), 1)
        centred = np.nan_to_num(values - mean[:, None])
        length = np.sqrt(np.maximum((centred**2 * counts).sum(1), 1e-9))
        tables = (centred / length[:, None]).astype(np.float32)
        rows = np.empty((len(factors), chosen.n_subjects), np.float32)
        for row, table, codes in zip(rows, tables, chosen.codes(range(len(factors))), strict=True):
            table.take(codes, out=row, mode="clip")
        return rows


def _evenly(size: int, count: int) -> Rows:
    return np.arange(count) * size // max(count, 1)


def _match(links: list[NDArray[np.bool_]]) -> NDArray[np.bool_]:
    """Whether a set's factors can be paired off with a leader's. ``links[i][row, j]`` says whether
    the leader's i-th is linked to that row's j-th."""
    matched = np.zeros(len(links[0]), bool)
    possible = np.logical_and.reduce([link.any(1) for link in links])
    for pairing in permutations(range(len(links))) if possible.any() else ():
        matched |= np.logical_and.reduce([x[:, j] for x, j in zip(links, pairing, strict=True)])
        if np.array_equal(matched, possible):
            break
    return matched

"""From a result and new subjects to a replication."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._checks import check_flag
from tuplestat._core._errors import InputError, Option
from tuplestat._core._text import counted, some
from tuplestat._core._threads import resolve_workers
from tuplestat._data._factors import Factors, Levels
from tuplestat._data._packing import pack_codes
from tuplestat._data._study import Study, find_names
from tuplestat._data._table import Table
from tuplestat.mdr._inference._fit import Mask
from tuplestat.mdr._replication._alleles import Unmatched
from tuplestat.mdr._replication._cohort import prepare_cohort, response_in, rows_kept
from tuplestat.mdr._replication._effects import Layers, binary_effects, trait_effects
from tuplestat.mdr._replication._finding import Finding, Rule
from tuplestat.mdr._replication._interactions import interaction_log_pvalues
from tuplestat.mdr._replication._matching import (
    Candidates,
    Match,
    Matcher,
    find_candidates,
    has_numbers,
)
from tuplestat.mdr._replication._one_sided import one_sided_tests
from tuplestat.mdr._replication._result import ReplicationResult
from tuplestat.mdr._replication._words import reasons_in_words
from tuplestat.mdr._rules import FactorSet, SetKey, label
from tuplestat.mdr._scoring._adjusted import Adjusted
from tuplestat.mdr._studied import describe_study

_COHORT_OPTIONS = (
    *("case", "missing", "strata", "groups", "covariates", "pcs"),
    *("keep_sex_chromosomes", "keep_uneven_calls"),
)
_BEYOND_CHANCE = 1e-4
_NOT_STORED = (
    "its table is too sparse to be saved: replicate it with data=, the discovery's subjects"
)


class Replicable(ABC):
    """A result whose rules can be taken to new subjects."""

    @abstractmethod
    def _finding(self, data: Any = None) -> Finding: ...

    def replicate(
        self,
        X: Any,
        y: Any = None,
        *,
        sets: Sequence[SetKey] | None = None,
        case: Any = None,
        missing: Any = None,
        strata: Any = None,
        groups: Any = None,
        covariates: Any = None,
        pcs: int | None = None,
        same_strand: bool = False,
        keep_sex_chromosomes: bool | None = None,
        keep_uneven_calls: bool | None = None,
        data: Any = None,
        workers: int = -1,
    ) -> ReplicationResult:
        """Apply the frozen rules to new subjects, and test whether they still predict.

        Variants are matched by ID or else by position, and swapped alleles and strands are mended.
        A set that cannot be matched safely is skipped, with the reason.

        Parameters
        ----------
        X, y : Study, or array or frame and response
            Subjects that took no part in the discovery. An overlap cannot be seen, since results
            hold no IDs. For a frame, ``y`` is by default the column that the discovery named.
        sets : sequence, optional
            The listed sets to try, by place or by names; all by default. Fewer give more power,
            but choose them before you see the new subjects.
        case, missing, keep_sex_chromosomes, keep_uneven_calls : optional
            As in `search`.
        strata, groups, covariates : optional
            As in `search`. By default the study's own, or else the columns that the discovery
            named. If it had strata or covariates that cannot be found, they are asked for; ``[]``
            goes without.
        pcs : int, optional
            Principal components of the new subjects; by default as many as the discovery had.
        same_strand : bool
            Both studies are known to report one strand, so A/T and C/G variants need no settling.
        data : Study or (X, y), optional
            The discovery's subjects, for the sparse tables that a saved result does not hold.
        workers : int
            Threads; -1 is all CPUs.

        Returns
        -------
        ReplicationResult

        Examples
        --------
        >>> import numpy as np
        >>> from tuplestat import mdr
        >>> first, second = np.random.default_rng(0).integers(0, 3, (2, 400, 30))
        >>> found = mdr.discover(first, first[:, 3] == first[:, 17])
        >>> again = found.replicate(second, second[:, 3] == second[:, 17], sets=[0])
        >>> again.sets, float(again.balanced_accuracy[0]), bool(again.pvalue[0] < 1e-50)
        ([(3, 17)], 1.0, True)
        """
        given = locals()
        options = {name: given[name] for name in _COHORT_OPTIONS}
        same_strand, workers = check_flag("same_strand", same_strand), resolve_workers(workers)
        finding = self._finding(data)
        trial = _Trial(finding, finding.rows(sets))
        adjusted, matches = trial.match(X, y, options, same_strand, workers)
        return trial.conclude(adjusted, matches, {"same_strand": same_strand}, workers)


class _Trial:
    """The sets that are still in the running, and why the others are not."""

    def __init__(self, finding: Finding, rows: Mapping[FactorSet, int]) -> None:
        self.finding, self.rows = finding, rows
        rules = {names: finding.rule(row) for names, row in rows.items()}
        self.rules = {names: rule for names, rule in rules.items() if rule is not None}
        self._strong: list[Candidates] = []  # for each of the finding's main effects
        self.skipped: dict[FactorSet, str] = {}
        self._skip({names: _NOT_STORED for names in rules if names not in self.rules})

    def match(
        self, X: Any, y: Any, options: Mapping[str, Any], same_strand: bool, workers: int
    ) -> tuple[Adjusted, dict[Any, Match]]:
        source = Table.of(X) if isinstance(X, Study) else Table.pack(X, workers)
        if y is None and not isinstance(X, Study):
            y = response_in(source, self.finding)
        sizes = self._sizes_by_level()
        sought = [*map(self.finding.sought, sizes)]
        candidates = find_candidates(sought, source)
        wide = {source.names[position] for position in source.unpacked}
        cut, bins, objections = source.bin_edges, {}, {}
        for factor, own in zip(sought, candidates, strict=True):
            for name in list(own.remarks):
                if factor.edges is None and name in wide:
                    own.objection = "has too many values here to be a factor"
                    del own.remarks[name]
                elif factor.edges and name not in cut and has_numbers(source, name, factor):
                    bins[name] = len(factor.levels)
            if not own.remarks:
                objections[factor.name] = own.objection or "is absent"
        self._skip_factors(objections)
        self._strong = find_candidates(self.finding.main_effects, source)
        among = [name for own in (*candidates, *self._strong) for name in own.remarks]
        factors = {"among": [x for x in among if x in bins or x not in wide], "bins": bins or None}
        adjusted = prepare_cohort(self.finding, source, X, y, options, factors, workers)
        matcher = Matcher(source, adjusted.study, rows_kept(X, adjusted.study), same_strand)
        matches = {}
        for factor, own in zip(sought, candidates, strict=True):
            try:
                matches[factor.name] = matcher.match(factor, sizes[factor.name], own)
            except Unmatched as objection:
                objections[factor.name] = str(objection)
        self._skip_factors(objections)
        return adjusted, matches

    def conclude(
        self, adjusted: Adjusted, matches: Mapping[Any, Match], own: dict[str, Any], workers: int
    ) -> ReplicationResult:
        study, layers = adjusted.study, Layers(adjusted)
        measure = binary_effects if study.trait is None else trait_effects
        described = describe_study(adjusted)
        described["notes"] += self._check_new(study, described, matches)
        measured, verdicts, reasons = [], [], {}
        for names, rule in self.rules.items():
            high, called = _apply(rule, [matches[name] for name in names])
            try:
                measured.append(measure(layers, high, called))
            except Unmatched as objection:
                reasons[names] = str(objection)
                continue
            verdicts.append(_packed(called.view(np.uint8) + high, ("low", "high")))
        self._skip(reasons)
        sets = list(self.rules)
        effects = {name: np.array([x[name] for x in measured], float) for name in measured[0]}
        logs, method = one_sided_tests(layers, Factors.join(verdicts), effects, workers)
        used = {name: matches[name] for names in sets for name in names}
        factors = Factors.join([_packed(match.codes, match.levels) for match in used.values()])
        place = {name: k for k, name in enumerate(used)}
        members = [[place[name] for name in names] for names in sets]
        strong, notes = self._main_effects(study)
        interactions = interaction_log_pvalues(adjusted, factors, members, strong, workers)
        described["notes"] += notes
        is_nearby = self.finding.is_nearby
        if is_nearby is not None and (near := [label(x) for x in sets if is_nearby[self.rows[x]]]):
            described["notes"].append(
                f"Possible haplotypes: {some(near)}. One variant that was not typed can pass for "
                "an interaction of its neighbours, in every cohort."
            )
        return ReplicationResult(
            sets=sets,
            skipped={names: self.skipped[names] for names in self.rows if names in self.skipped},
            mended={name: ", ".join(x.mends) for name, x in used.items() if x.mends},
            effects=effects,
            log_pvalue=logs,
            interaction_log_pvalue=interactions,
            method=method,
            study=described,
            settings={**study.settings, "bins": None, **own},
        )

    def _check_new(
        self, study: Study, described: Mapping[str, Any], matches: Mapping[Any, Match]
    ) -> list[str]:
        """Refuses the discovery's own subjects, or gives a note if chance could make them alike."""
        # A trait's tables hold only sizes, which a designed experiment repeats.
        is_same_response = described.get("trait") == self.finding.study.get("trait")
        chances = {
            names: _chance_of_repeat(rule)
            for names, rule in self.rules.items()
            if _has_same_table(rule, [matches[name] for name in names], study)
        }
        if is_same_response and min(chances.values(), default=1) * len(self.rules) < _BEYOND_CHANCE:
            raise ValueError(
                f"These are the discovery's own subjects: the table of "
                f"{label(min(chances, key=chances.__getitem__))} is the same in every cell. Even "
                "noise replicates on them. Give subjects that took no part in the discovery."
            )
        if len(chances) < len(self.rules):
            return []
        return [
            "These seem to be the discovery's own subjects. If so, this is no replication, and "
            "its p-values and intervals do not hold."
        ]

    def _main_effects(self, study: Study) -> tuple[list[int], list[str]]:
        """Their places in the study, and what is to be said of them."""
        found = [[*find_names(study.names, own.remarks).values()] for own in self._strong]
        pairs = zip(self.finding.main_effects, found, strict=True)
        lacking, notes = [str(factor.name) for factor, own in pairs if not own], []
        if places := [own[0] for own in found if own]:
            notes.append(
                f"Interactions are also tested beside {counted(len(places), 'main effect')}."
            )
        if lacking:
            notes.append(
                f"This cohort lacks the discovery's main effects {some(lacking, ', ')}. Factors "
                "that tag one of them together can seem to interact."
            )
        return places, notes

    def _sizes_by_level(self) -> dict[Any, NDArray[np.int64]]:
        sizes = {}
        for names, rule in self.rules.items():
            for axis, name in enumerate(names):
                if name not in sizes:
                    sizes[name] = np.einsum(rule.sizes, range(len(names)), [axis])
        return sizes

    def _skip_factors(self, objections: Mapping[Any, str]) -> None:
        self._skip(
            {
                names: " and ".join(f"{x} {objections[x]}" for x in names if x in objections)
                for names in self.rules
                if not objections.keys().isdisjoint(names)
            }
        )

    def _skip(self, reasons: Mapping[FactorSet, str]) -> None:
        self.skipped |= reasons
        self.rules = {names: rule for names, rule in self.rules.items() if names not in reasons}
        if not self.rules:
            is_strand = any("either strand" in why for why in self.skipped.values())
            strand = InputError(
                " If both studies report the same strand, pass {option}.",
                option=Option("same_strand", True),
            )
            raise InputError(
                "No set can be tried on these subjects. Skipped: {reasons}.{advice}",
                reasons=reasons_in_words(self.skipped),
                advice=strand if is_strand else "",
            )


def _apply(rule: Rule, matches: Sequence[Match]) -> tuple[Mask, Mask]:
    """Who is high, and who has all the calls. A new level is low, like any cell that was empty."""
    called = np.logical_and.reduce([match.codes > 0 for match in matches])
    by_code = np.pad(rule.high, (0, 1))[np.ix_(*(match.places for match in matches))]
    return by_code[tuple(match.codes for match in matches)] & called, called


def _has_same_table(rule: Rule, matches: Sequence[Match], study: Study) -> bool:
    called = np.logical_and.reduce([match.codes > 0 for match in matches])
    if np.count_nonzero(called) != rule.counts.sum():
        return False
    before = rule.counts if study.trait is None else rule.sizes
    axes = [match.places[match.codes[called]] for match in matches]
    if study.trait is None:
        axes.append(study.is_case[called].astype(np.intp))
    before = np.pad(before, (0, 1))  # room for new levels
    cells = np.ravel_multi_index(axes, before.shape)
    return np.array_equal(np.bincount(cells, minlength=before.size), before.ravel())


def _chance_of_repeat(rule: Rule) -> float:
    """Roughly, that other subjects give this table, if a design fixes the size of each class."""
    by_class = rule.counts.reshape(-1, rule.counts.shape[-1])
    free = np.sort(by_class, axis=0)[:-1]
    return float(np.exp(-np.log1p(2 * np.pi * free).sum() / 2))


def _packed(codes: NDArray[np.uint8], levels: Levels) -> Factors:
    planes = pack_codes(codes, np.arange(256, dtype=np.uint8), len(levels).bit_length())
    return Factors.from_planes(planes, len(codes), [levels], [0])

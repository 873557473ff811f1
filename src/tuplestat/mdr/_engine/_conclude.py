"""From the final standings of a run to its result."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat.mdr._engine._checkpoint import run_to_end
from tuplestat.mdr._engine._job import NO_KEY
from tuplestat.mdr._engine._run import SearchRun
from tuplestat.mdr._engine._signals import conclude_discovery, list_signals
from tuplestat.mdr._engine._standings import Standings, best_entries
from tuplestat.mdr._inference._discount import discount_for_missing_calls
from tuplestat.mdr._permutation import PermutationResult
from tuplestat.mdr._result import SearchResult, build_result
from tuplestat.mdr._scoring._criteria import KEY_UNIT
from tuplestat.mdr._scoring._tabulate import score_sets, unscorable

Positions = tuple[int, ...]

_DEEPENING = 25


def run_search(run: SearchRun, executor: Any, checkpoint: Any, progress: bool) -> Any:
    """A discovery whose lists hold too few signals runs again, with longer ones."""
    if checkpoint is not None or not run.spec.discovers:
        return conclude(
            *run_to_end(replace(run, depth=run.greatest_depth), executor, checkpoint, progress)
        )
    while True:
        listed = list_signals(*run_to_end(run, executor, None, progress))
        if not listed.is_cut_short or run.depth == run.greatest_depth:
            return conclude_discovery(run, listed)
        run = replace(run, depth=min(_DEEPENING * run.depth, run.greatest_depth))


def conclude(run: SearchRun, standings: Standings) -> Any:
    if run.spec.discovers:
        return conclude_discovery(run, list_signals(run, standings))
    sets, keys = _ranked(run, standings)
    found = build_result(
        run.design,
        run.settings,
        score_sets(run.design, sets, run.workers),
        n_searched=run.n_searched,
        searched=True,
        workers=run.workers,
        consistency=_wins(run, standings, sets) if run.spec.consistency else None,
    )
    return _tested(run, found, sets, keys, standings.maxima) if run.spec.n_resamples else found


def _ranked(run: SearchRun, standings: Standings) -> tuple[list[Positions], NDArray[np.int64]]:
    """The listed sets of all orders, best first, and their keys."""
    stages = standings.lists[: len(run.spec.order)]
    lists = [best_entries(entries[0], run.spec.top) for entries in stages]
    keys = np.concatenate([entries[:, 0] for entries in lists])
    if len(keys) == 0:
        raise unscorable(run.design)
    by_order = [tuple(members) for entries in lists for members in entries[:, 1:].tolist()]
    ranking = np.argsort(-keys, kind="stable")
    return [by_order[place] for place in ranking.tolist()], keys[ranking]


def _wins(run: SearchRun, standings: Standings, sets: list[Positions]) -> NDArray[np.int64]:
    winners = Counter(
        tuple(members)
        for by_fold in standings.lists[len(run.spec.order) :]
        for entries in by_fold
        for members in best_entries(entries, 1)[:, 1:].tolist()
    )
    return np.array([winners[members] for members in sets])


def _tested(
    run: SearchRun,
    found: SearchResult,
    sets: list[Positions],
    keys: NDArray[np.int64],
    maxima: NDArray[np.int64],
) -> PermutationResult:
    discount = None
    # Sign flips leave each missing call with its subject, so a trait needs no discount.
    if found.listing is not None and (found.n_subjects < run.design.study.n_subjects).any():
        discount = discount_for_missing_calls(run.design, sets, found.listing, found.score)
    if discount is not None:
        keys = np.where(discount < 1, keys * discount, keys).astype(np.int64)
    is_doubled = len(maxima) > run.spec.n_resamples
    if is_doubled:  # by rank, so that a p-value is the larger of the flips' and the shuffles'
        maxima = np.sort(maxima.reshape(2, -1)).max(0)
    n_as_high = len(maxima) - np.searchsorted(np.sort(maxima), keys)
    unit = KEY_UNIT * run.design.scoring.unit
    return PermutationResult(
        found=found,
        pvalue=(1 + n_as_high) / (1 + len(maxima)),
        null_distribution=np.where(maxima == NO_KEY, -np.inf, maxima * unit),
        discount=discount,
        also_shuffled=is_doubled,
        settings=found.settings,
    )

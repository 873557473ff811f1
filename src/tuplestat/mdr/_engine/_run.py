"""One search, from its options to its top lists."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._progress import Progress
from tuplestat._core._threads import map_tasks
from tuplestat.mdr._engine._job import Job, Outcome, Runner, Stage
from tuplestat.mdr._engine._plan import Cuts, line_up, make_plan
from tuplestat.mdr._engine._standings import Standings, best_entries
from tuplestat.mdr._result import SearchResult, build_result
from tuplestat.mdr._scoring._design import Design
from tuplestat.mdr._scoring._tabulate import score_sets

SECONDS_BETWEEN_CHECKPOINTS = 15.0
_LOCAL_BATCH_CYCLES = 5e6
_REMOTE_BATCH_CYCLES = 1.5e9


@dataclass(frozen=True, eq=False)
class SearchRun:
    design: Design
    orders: tuple[int, ...]
    top: int
    included: tuple[int, ...]
    consistency: bool
    workers: int
    n_permutations: int = 0
    seed: int = 0
    shard: tuple[int, int] = (1, 1)
    source: Mapping[str, Any] | None = None
    cuts: Sequence[Sequence[int]] | None = None

    @property
    def n_searched(self) -> dict[int, int]:
        n_free = len(self.design.study.names) - len(self.included)
        return {order: math.comb(n_free, order - len(self.included)) for order in self.orders}

    @cached_property
    def job(self) -> Job:
        layout, scoring = self.design.layout(workers=self.workers), self.design.scoring
        passes = [(scoring, self.top, False)]
        if self.consistency:
            passes.append((replace(scoring, criterion="training"), 1, False))
        if self.n_permutations:
            passes.append((scoring, 1, True))
        free, shard = line_up(layout, self.included), (self.shard[0] - 1, self.shard[1])
        stages: list[Stage] = []
        for terms, top, permuted in passes:
            for order in self.orders:
                cuts = Cuts(*self.cuts[len(stages)]) if self.cuts else None
                plan = make_plan(
                    layout, terms, free, self.included, order, top, shard, permuted, cuts
                )
                stages.append(Stage(terms, plan, permuted))
        exchangeable = self.design.exchangeable(layout) if self.n_permutations else None
        return Job(layout, tuple(stages), self.n_permutations, self.seed, exchangeable)

    @property
    def n_sets(self) -> int:
        return sum(map(self.job.n_sets, range(len(self.job.stages))))

    def run(
        self,
        executor: Any = None,
        checkpoint: str | PathLike[str] | None = None,
        progress: bool = True,
    ) -> Standings:
        if checkpoint is None:
            return self.finish(Standings.at_start(self.job), executor, progress)
        from tuplestat.mdr._engine._checkpoint import Checkpoint

        file = Checkpoint(self, checkpoint)
        return file.run.finish(file.standings, executor, progress, file.save)

    def result(self, standings: Standings) -> tuple[SearchResult, NDArray[np.int64]]:
        """The result, and the keys of its sets."""
        lists = [best_entries(rows[0], self.top) for rows in standings.lists[: len(self.orders)]]
        keys = np.concatenate([rows[:, 0] for rows in lists])
        if len(keys) == 0:
            raise ValueError(
                "No set can be scored: among the subjects with no missing call in it, no case can "
                "be compared with a control."
            )
        by_order = [tuple(members) for rows in lists for members in rows[:, 1:].tolist()]
        ranking = np.argsort(-keys, kind="stable")
        sets = [by_order[place] for place in ranking.tolist()]
        consistency = None
        if self.consistency:
            winners = Counter(
                tuple(members)
                for by_fold in standings.lists[len(self.orders) :]
                for rows in by_fold
                for members in best_entries(rows, 1)[:, 1:].tolist()
            )
            consistency = np.array([winners[members] for members in sets])
        found = build_result(
            self.design,
            score_sets(self.design, sets, self.workers),
            n_searched=self.n_searched,
            searched=True,
            consistency=consistency,
        )
        return found, keys[ranking]

    def finish(
        self,
        standings: Standings,
        executor: Any,
        progress: bool,
        save: Callable[[], None] = lambda: None,
    ) -> Standings:
        job = self.job
        if executor is None:
            done = run_locally(job, standings, self.workers)
        else:
            from tuplestat._core._executors import map_remote

            batches = job.batches(standings.n_steps, _REMOTE_BATCH_CYCLES)
            done = map_remote(executor, Runner, job, map(standings.batch, batches))
        saved_at = time.monotonic()
        with (
            closing(done),
            Progress(self.n_sets, "sets", show=progress, done=standings.n_sets) as bar,
        ):
            for outcomes in done:
                for outcome in outcomes:
                    standings.add(job, outcome)
                bar.advance(sum(outcome.n_sets for outcome in outcomes))
                if time.monotonic() - saved_at > SECONDS_BETWEEN_CHECKPOINTS:
                    save()
                    saved_at = time.monotonic()
        save()
        return standings


def run_locally(
    job: Job, standings: Standings, workers: int
) -> Generator[list[Outcome], None, None]:
    """Runs the steps that are left, each against the standings as they are when it starts."""
    runner, batches = Runner(job), job.batches(standings.n_steps, _LOCAL_BATCH_CYCLES)
    return map_tasks(lambda steps: runner(standings.batch(steps)), batches, workers)

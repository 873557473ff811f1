"""The best sets so far."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._format import stored_as
from tuplestat.mdr._engine._job import NO_KEY, OBSERVED, Batch, Entries, Job, Outcome, Step


def best_entries(rows: Entries, top: int) -> Entries:
    """The highest keys first, and among equal keys the earliest columns."""
    return rows[np.lexsort((*rows[:, :0:-1].T, -rows[:, 0]))[:top]]


@stored_as("mdr.Standings")
@dataclass
class Standings:
    """All that a search has learnt from its first ``n_steps`` steps."""

    n_steps: int
    n_sets: int
    lists: list[list[Entries]]  # by stage; unsorted, and at times longer than the plan's top
    floors: list[list[int]]  # no set with a lower key can enter the list
    maxima: NDArray[np.int64]  # the best key of each permutation

    @classmethod
    def at_start(cls, job: Job) -> Standings:
        plans = [stage.plan for stage in job.stages if not stage.permuted]
        return cls(
            n_steps=0,
            n_sets=0,
            lists=[[np.empty((0, 1 + plan.order), np.int64)] * plan.n_lists for plan in plans],
            floors=[[NO_KEY] * plan.n_lists for plan in plans],
            maxima=np.full(job.n_permutations, NO_KEY, np.int64),
        )

    def batch(self, steps: list[Step]) -> Batch:
        floors = {
            step.target: list(self.floors[step.stage])
            if step.permutation == OBSERVED
            else [int(self.maxima[step.permutation])]
            for step in steps
        }
        return Batch(steps, floors)

    def add(self, job: Job, outcome: Outcome) -> None:
        stage, permutation, _ = outcome.step
        for number, rows in enumerate(outcome.lists):
            if len(rows) == 0:
                continue
            if permutation == OBSERVED:
                self._merge(stage, number, rows, job.stages[stage].plan.top)
            else:
                self.maxima[permutation] = max(self.maxima[permutation], rows[0, 0])
        self.n_steps += 1
        self.n_sets += outcome.n_sets

    def join(self, other: Standings) -> None:
        """Takes in another shard."""
        for mine, theirs in zip(self.lists, other.lists, strict=True):
            mine[:] = map(np.concatenate, zip(mine, theirs, strict=True))
        self.maxima = np.maximum(self.maxima, other.maxima)
        self.n_sets += other.n_sets

    def _merge(self, stage: int, number: int, new: Entries, top: int) -> None:
        rows = np.concatenate([self.lists[stage][number], new])
        if len(rows) >= top:
            floor = np.partition(rows[:, 0], -top)[-top]
            rows = rows[rows[:, 0] >= floor]
            self.floors[stage][number] = int(floor)
        self.lists[stage][number] = best_entries(rows, top) if len(rows) > 2 * top else rows

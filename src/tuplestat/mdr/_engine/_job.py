"""All the scanning that a search needs, as batches that any thread or process can run."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tuplestat.mdr._engine._bounds import ErrorScreen
from tuplestat.mdr._engine._plan import Method, Plan, Task
from tuplestat.mdr._engine._scan import Scanner
from tuplestat.mdr._engine._table_bounds import EvidenceScreen, ResidualScreen
from tuplestat.mdr._scoring._criteria import Scoring
from tuplestat.mdr._scoring._evidence import EvidenceScorer
from tuplestat.mdr._scoring._exact import ErrorScorer
from tuplestat.mdr._scoring._residual_score import ResidualScorer
from tuplestat.mdr._scoring._sorted_planes import Layout, reordered

# An entry of a top list is a key, then the set's factors in ascending order.
Entries = NDArray[np.int64]
NO_KEY = -(2**60)
OBSERVED = -1

_CYCLES_A_STEP = 3e5  # what a step costs in Python
# Checkpoints rely on the order of the steps, which these two fix.
_MOST_TOGETHER = 24
_SHUFFLED_BYTES = 1 << 28

# The exact scorer and the screen of each.
_METHODS: dict[Method, tuple[Any, Any]] = {
    Method.ERRORS: (ErrorScorer, ErrorScreen),
    Method.RESIDUALS: (ResidualScorer, ResidualScreen),
    Method.TESTS: (EvidenceScorer, EvidenceScreen),
}


class Stage(NamedTuple):
    scoring: Scoring
    plan: Plan
    permuted: bool = False


class Step(NamedTuple):
    stage: int
    permutation: int  # or OBSERVED
    task: Task

    @property
    def target(self) -> tuple[int, int]:
        """Steps that feed the same top lists. All orders of a permutation feed one maximum."""
        return self.stage if self.permutation == OBSERVED else -1, self.permutation


class Batch(NamedTuple):
    steps: list[Step]
    floors: dict[tuple[int, int], list[int]]  # by target


class Outcome(NamedTuple):
    step: Step
    n_sets: int
    lists: list[Entries]


@dataclass(frozen=True, eq=False)
class Job:
    layout: Layout
    stages: tuple[Stage, ...]
    n_permutations: int = 0
    seed: int = 0
    # For each place in the layout, the number of the places that it may be exchanged with.
    exchangeable: NDArray[np.int32] | None = None
    # Or what draws new residuals, in the layout's order, where the factors stay in place.
    redraw: Callable[[int, np.random.Generator], NDArray[np.float64]] | None = None

    @property
    def n_together(self) -> int:
        """Permutations that take each task in turn, to share its totals. Each copies the data."""
        n_bytes = 8 * self.layout.n_words * int(self.layout.first_plane[-1])
        return max(1, min(_MOST_TOGETHER, _SHUFFLED_BYTES // n_bytes))

    def n_sets(self, stage: int) -> int:
        _, plan, permuted = self.stages[stage]
        return plan.n_sets * (self.n_permutations if permuted else 1)

    def steps(self) -> Iterator[Step]:
        for number, stage in enumerate(self.stages):
            if not stage.permuted:
                yield from (Step(number, OBSERVED, task) for task in stage.plan.tasks())
        for first in range(0, self.n_permutations, self.n_together):
            together = range(first, min(first + self.n_together, self.n_permutations))
            for number, stage in enumerate(self.stages):
                for task in stage.plan.tasks() if stage.permuted else ():
                    yield from (Step(number, permutation, task) for permutation in together)

    def batches(self, n_done: int, cycles: float) -> Iterator[list[Step]]:
        """The steps after the first ``n_done``, in runs that cost at least about ``cycles``."""
        batch: list[Step] = []
        cost, n_together = 0.0, self.n_together
        for step in islice(self.steps(), n_done, None):
            batch.append(step)
            cost += self.stages[step.stage].plan.cycles(step.task) + _CYCLES_A_STEP
            ends_turn = (step.permutation + 1) % n_together == 0
            if cost >= cycles and (ends_turn or step.permutation + 1 == self.n_permutations):
                yield batch
                batch, cost = [], 0.0
        if batch:
            yield batch

    def rng(self, permutation: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, permutation])

    def permuted(self, permutation: int) -> Layout:
        if self.redraw is not None:
            return self.layout.with_residuals(self.redraw(permutation, self.rng(permutation)))
        planes = reordered(self.layout.planes, self.shuffled_subjects(permutation))
        return replace(self.layout, planes=planes)

    def shuffled_subjects(self, permutation: int) -> NDArray[np.int64]:
        """For each place in the layout, the place whose factors move there."""
        subjects = self.rng(permutation).permutation(self.layout.n_subjects)
        if self.exchangeable is not None:
            places = np.argsort(self.exchangeable, kind="stable")
            subjects[places] = subjects[np.argsort(self.exchangeable[subjects], kind="stable")]
        return subjects


@dataclass(eq=False)
class _Shuffle:
    lock: threading.Lock = field(default_factory=threading.Lock)
    layout: Layout | None = None


@dataclass(eq=False)
class _Workspace:
    scanners: dict[int, Scanner] = field(default_factory=dict)
    shuffles: dict[int, _Shuffle] = field(default_factory=dict)
    floors: dict[tuple[int, int], list[int]] = field(default_factory=dict)


class Runner:
    """Runs a job's batches in one process, on any number of threads."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._idle: list[_Workspace] = []
        # Threads at work on one permutation share its copy of the data.
        self._shuffles = weakref.WeakValueDictionary[int, _Shuffle]()
        self._lock = threading.Lock()

    def __call__(self, batch: Batch) -> list[Outcome]:
        with self._lock:
            workspace = self._idle.pop() if self._idle else _Workspace()
        # The last batch's outcomes may not have reached the standings yet.
        workspace.floors = floors = {
            target: list(map(max, given, workspace.floors.get(target, given)))
            for target, given in batch.floors.items()
        }
        outcomes = []
        for step in batch.steps:
            n_sets, lists = self._scanner(workspace, step).scan(step.task, floors[step.target])
            outcomes.append(Outcome(step, n_sets, lists))
            # A full list is a heap with its worst row first.
            top = self._job.stages[step.stage].plan.top
            floors[step.target] = [
                int(rows[0, 0]) if len(rows) == top else floor
                for rows, floor in zip(lists, floors[step.target], strict=True)
            ]
        self._idle.append(workspace)
        return outcomes

    def _scanner(self, workspace: _Workspace, step: Step) -> Scanner:
        if step.stage not in workspace.scanners:
            scoring, plan, permuted = self._job.stages[step.stage]
            if not permuted:  # earlier stages never come back
                workspace.scanners.clear()
            layout, (scorer, screen) = self._job.layout, _METHODS[plan.method]
            workspace.scanners[step.stage] = Scanner(
                plan,
                scorer(layout, scoring, plan.prefix_cells * plan.suffix_cells),
                screen(layout, scoring, plan) if plan.screened else None,
            )
        scanner = workspace.scanners[step.stage]
        if step.permutation != OBSERVED:
            with self._lock:
                shuffle = self._shuffles.setdefault(step.permutation, _Shuffle())
            workspace.shuffles[step.permutation % self._job.n_together] = shuffle
            with shuffle.lock:
                if shuffle.layout is None:
                    shuffle.layout = self._job.permuted(step.permutation)
            scanner.use(shuffle.layout)
        return scanner

"""A search that is bound to its study: its job, and the loop that works through it."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tuplestat._core._checks import as_generator
from tuplestat._core._errors import InputError, Option, Remedy
from tuplestat._core._progress import Progress
from tuplestat._core._text import counted
from tuplestat._core._threads import map_tasks, resolve_workers
from tuplestat.mdr._engine._job import Job, Outcome, Runner, Stage
from tuplestat.mdr._engine._line import Line
from tuplestat.mdr._engine._plan import Cuts, line_up, make_plan
from tuplestat.mdr._engine._spec import SearchSpec
from tuplestat.mdr._engine._standings import Standings
from tuplestat.mdr._genetics._linkage import Linkage
from tuplestat.mdr._genetics._places import WINDOW, factors_in
from tuplestat.mdr._scoring._criteria import CONSISTENCY
from tuplestat.mdr._scoring._design import Design
from tuplestat.mdr._scoring._singles import Ranked
from tuplestat.mdr._scoring._tabulate import check_table_sizes

MAX_SETS = 10**18
MAX_TESTED_CELLS = 1024
_SETS_A_SIGNAL, _SETS_A_LINKED_SIGNAL = 2, 30
_SETS_AN_ENTRY = 200_000  # a list of this share of the sets costs the search next to nothing
_DEEPEST_LIST = 200_000
_LOCAL_BATCH_CYCLES = 5e6
_REMOTE_BATCH_CYCLES = 1.5e9


@dataclass(frozen=True, eq=False)
class SearchRun:
    spec: SearchSpec
    design: Design
    ranked: Ranked
    settings: dict[str, Any]  # what a result or a checkpoint records
    included: tuple[int, ...]
    line: Line
    seed: int  # of the permutations
    workers: int
    depth: int  # of each top list; a discovery needs more sets than it has signals
    shard: tuple[int, int] = (1, 1)
    cuts: Sequence[Sequence[int]] | None = None  # by stage, if a checkpoint has fixed them

    @property
    def n_searched(self) -> dict[int, int]:
        return {order: self.line.n_sets(order - len(self.included)) for order in self.spec.order}

    @property
    def greatest_depth(self) -> int:
        """That of a run which cannot be made again with longer lists, should they prove short."""
        clumps = self.spec.discovers and self.spec.window is not None
        return _DEEPEST_LIST if clumps else self.spec.top

    @cached_property
    def job(self) -> Job:
        spec, scoring, layout = self.spec, self.ranked.design.scoring, self.ranked.layout
        passes = [(scoring, self.depth, False)]
        if spec.consistency:
            passes.append((replace(scoring, criterion=CONSISTENCY), 1, False))
        if spec.n_resamples:
            passes.append((scoring, 1, True))
        line, shard = line_up(self.line, layout), (self.shard[0] - 1, self.shard[1])
        stages: list[Stage] = []
        for terms, top, permuted in passes:
            for order in spec.order:
                cuts = Cuts(*self.cuts[len(stages)]) if self.cuts else None
                plan = make_plan(
                    layout, terms, line, self.included, order, top, shard, permuted, cuts
                )
                stages.append(Stage(terms, plan, permuted))
        if not spec.n_resamples:
            return Job(layout, tuple(stages))
        if flips := self.design.sign_flips(spec.n_resamples):
            return Job(layout, tuple(stages), flips.n_draws, self.seed, redraw=flips)
        exchangeable = self.design.exchangeable(layout)
        return Job(layout, tuple(stages), spec.n_resamples, self.seed, exchangeable)

    @property
    def n_sets(self) -> int:
        """In this shard, counting each pass over a set."""
        return sum(map(self.job.n_sets, range(len(self.job.stages))))

    def finish(
        self,
        standings: Standings,
        executor: Any,
        progress: bool,
        after_batch: Callable[[], None] = lambda: None,
    ) -> None:
        """Adds the steps that ``standings`` lacks."""
        job = self.job
        if executor is None:
            done = run_locally(job, standings, self.workers)
        else:
            from tuplestat._core._executors import map_remote

            batches = job.batches(standings.n_steps, _REMOTE_BATCH_CYCLES)
            done = map_remote(executor, Runner, job, map(standings.batch, batches))
        with (
            closing(done),
            Progress(self.n_sets, "sets", show=progress, done=standings.n_sets) as bar,
        ):
            for outcomes in done:
                for outcome in outcomes:
                    standings.add(job, outcome)
                bar.advance(sum(outcome.n_sets for outcome in outcomes))
                after_batch()
        self.check_count(standings)

    def check_count(self, standings: Standings) -> None:
        if standings.n_sets != self.n_sets:
            raise ValueError(
                f"{standings.n_sets:,} sets were scored, where the search has {self.n_sets:,}. Its "
                "parts took the sets in different orders. Run it afresh, with one release."
            )


def run_locally(
    job: Job, standings: Standings, workers: int
) -> Generator[list[Outcome], None, None]:
    """Runs the steps that are left, each against the standings as they are when it starts."""
    runner, batches = Runner(job), job.batches(standings.n_steps, _LOCAL_BATCH_CYCLES)
    return map_tasks(lambda steps: runner(standings.batch(steps)), batches, workers)


def plan_run(spec: SearchSpec, X: Any, y: Any, workers: int) -> SearchRun:
    """Binds a spec to data, and refuses a search that they do not allow."""
    workers = resolve_workers(workers)
    design, ranked, settings = spec.bind(X, y, workers)
    study = design.study
    included = tuple(sorted(set(study.positions(spec.include))))
    settings |= {
        "order": spec.order,
        "top": spec.top,
        "include": tuple(study.names[position] for position in included),
    }
    if not spec.discovers:
        settings["consistency"] = spec.consistency
    sides = None
    if spec.between:
        settings["between"] = spec.between
        sides = factors_in(study, spec.between[0]), factors_in(study, spec.between[1])
    line = Line.of(len(study.names), included, sides)
    seed = 0
    if spec.n_resamples:
        _check_exchangeable(design)
        settings["n_resamples"] = spec.n_resamples
        # The folds took the first draws of this seed, so permutations take a stream of their own.
        seed = int(as_generator(spec.rng).integers(2**63))
    run = SearchRun(spec, design, ranked, settings, included, line, seed, workers, spec.top)
    _check_orders(run)
    _check_size(run)
    if ranked.design.scoring.criterion.favours_many_levels:
        _check_levels_alike(run)
    if spec.discovers and spec.window is not None:
        each = _SETS_A_LINKED_SIGNAL if Linkage(study, WINDOW).has_proxies else _SETS_A_SIGNAL
        depth = max(each * spec.top, sum(run.n_searched.values()) // _SETS_AN_ENTRY)
        return replace(run, depth=min(depth, run.greatest_depth))
    return run


def _check_exchangeable(design: Design) -> None:
    groups = design.study.groups
    if groups is not None and design.trait is None and np.bincount(groups).max() > 1:
        raise InputError(
            "A permutation test is not valid with groups: relatives share both factors and "
            "status, so shuffling subjects would make chance look smaller than it is. Use the "
            "intervals of {search}, which allow for groups, or test one subject from each.",
            search=Remedy("search()", "a plain search"),
        )


def _check_orders(run: SearchRun) -> None:
    study, orders = run.design.study, run.spec.order
    if orders[-1] > len(study.names):
        raise InputError(
            "{option:name} is {order}, but the study has only {factors}{dropped}.",
            option=Option("order"),
            order=orders[-1],
            factors=counted(len(study.names), "factor"),
            dropped=f", with {len(study.left_out):,} left out" if study.left_out else "",
        )
    if orders[0] < len(run.included):
        raise InputError(
            "{option:name} counts the included factors too, so it must be at least {least}.",
            option=Option("order"),
            least=len(run.included),
        )
    sizes = [order - len(run.included) for order in orders]
    if run.spec.between and (sizes[0] < 2 or not run.line.n_sets(sizes[-1])):
        raise InputError(
            "{between:name} needs sets with a factor from each side, besides any included ones, "
            "and there are none of order {order}.",
            between=Option("between"),
            order=orders[0 if sizes[0] < 2 else -1],
        )


def _check_size(run: SearchRun) -> None:
    n_levels, orders = run.design.study.factors.n_levels, run.spec.order
    fixed = math.prod(n_levels[list(run.included)].tolist())
    widest = np.sort(n_levels[run.line.factors])[::-1][: orders[-1]].tolist()
    check_table_sizes(orders[-1], 0, 0)
    cells = {order: fixed * math.prod(widest[: order - len(run.included)]) for order in orders}
    n_searched = run.n_searched
    n_entries = sum(cells[order] * min(run.spec.top, n_searched[order]) for order in orders)
    check_table_sizes(orders[-1], cells[orders[-1]], n_entries * run.design.n_strata)
    if run.spec.discovers and cells[orders[-1]] > MAX_TESTED_CELLS:
        raise ValueError(
            f"A set of {orders[-1]} of these factors has up to {cells[orders[-1]]:,} cells, and "
            f"the tests take at most {MAX_TESTED_CELLS:,}. Lower the order, or merge levels."
        )
    # Sets between two sides are numbered among all those of their factors.
    n_numbered = sum(math.comb(len(run.line.factors), k - len(run.included)) for k in orders)
    if n_numbered > MAX_SETS:
        raise InputError(
            "That is {count:.3g} sets, over the limit of {limit:.0e}. Lower the order, or choose "
            "fewer factors with {among}.",
            count=n_numbered,
            limit=MAX_SETS,
            among=Option("among"),
        )


def _check_levels_alike(run: SearchRun) -> None:
    study = run.design.study
    free = run.line.factors
    n_levels = study.factors.n_levels[free]
    if len(free) and n_levels.max() > 2 * max(n_levels.min(), 3):
        raise InputError(
            "{given} favours factors with many levels, and {widest!r} has {most} where "
            "{narrowest!r} has {fewest}. Use {cv}, or exclude the factors with many levels.",
            given=Option("rank_by", run.spec.rank_by),
            widest=study.names[free[n_levels.argmax()]],
            most=n_levels.max(),
            narrowest=study.names[free[n_levels.argmin()]],
            fewest=n_levels.min(),
            cv=Option("rank_by", "cv"),
        )

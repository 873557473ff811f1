"""How long a search would take, from running a sample of it."""

from __future__ import annotations

import time
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from tuplestat._core._format import stored_as
from tuplestat._core._report import Report
from tuplestat._core._result import Result
from tuplestat.mdr._engine._job import Job
from tuplestat.mdr._engine._run import SearchRun, run_locally
from tuplestat.mdr._engine._standings import Standings

if TYPE_CHECKING:
    import pandas as pd

_SAMPLE_SECONDS = 2.0
_UNITS = (("years", 31_557_600), ("days", 86_400), ("hours", 3_600), ("minutes", 60))


@stored_as("mdr.TimeEstimate")
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class TimeEstimate(Result):
    """What `dry_run` returns.

    Attributes
    ----------
    n_subjects, n_factors, n_sets : int
    seconds : float
        The likely time of the search on ``workers`` threads, without reading the data.
    """

    n_subjects: int
    n_factors: int
    n_sets: int
    seconds: float
    workers: int

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame([self._summary()])

    def _summary(self) -> dict[str, Any]:
        names = ("n_subjects", "n_factors", "n_sets", "seconds", "workers")
        return {name: getattr(self, name) for name in names}

    def _report(self) -> Report:
        unit, size = next((u for u in _UNITS if self.seconds >= 2 * u[1]), ("seconds", 1))
        taken = f"{self.seconds / size:,.1f} {unit}" if self.seconds >= 1 else "under a second"
        facts = [
            ("Subjects", f"{self.n_subjects:,}"),
            ("Factors", f"{self.n_factors:,}"),
            ("Sets to search", f"{self.n_sets:,}"),
            ("Threads", f"{self.workers:,}"),
            ("Estimated time", f"{taken}, after reading the data"),
        ]
        note = "The time is scaled up from a sample of the search, run on this machine just now."
        return Report("Dry run of an MDR search", facts, notes=[note])


def estimate_time(run: SearchRun) -> TimeEstimate:
    job, workers = run.job, run.workers
    seconds = sum(
        job.n_sets(number) / _sets_a_second(replace(job, stages=(stage,)), workers, len(job.stages))
        for number, stage in enumerate(job.stages)
        if job.n_sets(number)
    )
    study = run.design.study
    return TimeEstimate(
        n_subjects=study.n_subjects,
        n_factors=len(run.line.factors) + len(run.included),
        n_sets=sum(stage.plan.n_sets for stage in job.stages[: len(run.spec.order)]),
        seconds=seconds,
        workers=workers,
        settings=run.settings,
    )


def _sets_a_second(job: Job, workers: int, n_stages: int) -> float:
    job = job if job.stages[0].permuted else replace(job, n_permutations=0)
    standings, start = Standings.at_start(job), time.perf_counter()
    # Outcomes come in order, so the clock is read after each thread has had as many turns.
    with closing(run_locally(job, standings, workers)) as done:
        for turn, outcomes in enumerate(done, 1):
            for outcome in outcomes:
                standings.add(job, outcome)
            elapsed = time.perf_counter() - start
            if turn % workers == 0 and elapsed > _SAMPLE_SECONDS / n_stages:
                break
    return standings.n_sets / elapsed

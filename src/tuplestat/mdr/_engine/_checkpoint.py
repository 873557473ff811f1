"""Searches that are not whole yet: checkpoints and shards."""

from __future__ import annotations

import errno
import hashlib
import json
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tuplestat._core._errors import InputError
from tuplestat._core._format import Fields, migrates, stored_as
from tuplestat._core._report import Report
from tuplestat._core._result import Result, to_plain
from tuplestat._core._storage import read
from tuplestat.mdr._engine._job import Job
from tuplestat.mdr._engine._plan import LANES
from tuplestat.mdr._engine._run import SearchRun
from tuplestat.mdr._engine._standings import Standings
from tuplestat.mdr._scoring._design import Design

if TYPE_CHECKING:
    import pandas as pd

SECONDS_BETWEEN_CHECKPOINTS = 15.0
# These settings only say how the data were read, and the data have their own digest.
READING_SETTINGS = ("missing", "bins", "strata", "groups", "covariates")

_TRIES_BEFORE_WARNING = 8
_SECONDS_BETWEEN_LAST_TRIES = 0.25
_REMEDY = "It was left as it is. Name another file, or delete this one to start afresh."
_OTHER_READING = (
    "other data, or from an earlier release that read them otherwise. That may have taken no-calls "
    "for genotypes or deletions for no-calls, chosen another response, or joined other subjects: "
    "if so, run the search again. If it only kept in sex chromosomes and factors with uneven call "
    "rates, the changelog tells how to keep them"
)
_OTHER_ORDER = "a release that takes the sets in another order"


@stored_as("mdr.PartialSearch")
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PartialSearch(Result):
    """A checkpoint, or a shard as `run_shard` returns it. It holds the best sets so far.

    Attributes
    ----------
    shard : (int, int)
        It is the i-th of n parts.
    finished : bool
    """

    data_digest: str
    folds_digest: str
    permutations_digest: str | None = None
    numbering_digest: str | None = None
    steps_digest: str | None = None  # of the steps that are done; only checkpoints need it
    shard: tuple[int, int]  # the i-th of n, from 1
    n_sets: int  # in this shard, counting each pass over a set
    cuts: list[tuple[int, ...]]  # by stage
    standings: Standings
    source: Mapping[str, Any] | None = None  # how the command read the study, for the merge

    @property
    def finished(self) -> bool:
        return self.standings.n_sets == self.n_sets

    @property
    def _is_early(self) -> bool:
        return self.numbering_digest is None

    @contextmanager
    def reading_again(self) -> Iterator[None]:
        """Explains why a study that the shards' release accepted may be refused now."""
        try:
            yield
        except ValueError as error:
            if not self._is_early:
                raise
            raise InputError(
                "{error} The shards are from an earlier release, which may have read the study "
                "otherwise. If the remedy changes the study, run the search again.",
                error=error,
            ) from error

    def difference(self, other: PartialSearch) -> str | None:
        """Why the two cannot belong to one search, if they cannot."""
        if self.data_digest != other.data_digest:
            if self._is_early != other._is_early:
                return _OTHER_READING
            return "other data (calls, names, response, strata, groups or covariates)"
        mine, theirs = to_plain(self.settings), to_plain(other.settings)
        for name in sorted((mine.keys() | theirs.keys()).difference(READING_SETTINGS)):
            if mine.get(name) != theirs.get(name):
                return f"other settings ({name} is {mine.get(name)!r}, not {theirs.get(name)!r})"
        if self.folds_digest != other.folds_digest:
            return "other folds or permutations (give the same seed or labels)"
        if _differ(self.permutations_digest, other.permutations_digest):
            return "other permutations (use the same releases of tuplestat and NumPy)"
        return None

    def other_numbering(self, other: PartialSearch) -> str | None:
        """As `difference`, for two parts that must not overlap or leave a gap."""
        return _OTHER_ORDER if _differ(self.numbering_digest, other.numbering_digest) else None

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame([self._summary()])

    def _summary(self) -> dict[str, Any]:
        return {
            "shard": self.shard[0],
            "n_shards": self.shard[1],
            "n_sets": self.n_sets,
            "n_sets_done": self.standings.n_sets,
        }

    def _report(self) -> Report:
        facts = [("Sets scored", f"{self.standings.n_sets:,} of {self.n_sets:,}")]
        advice = "Run the same search with this file as its checkpoint to get its result."
        if self.shard[1] > 1:
            facts.insert(0, ("Shard", f"{self.shard[0]} of {self.shard[1]}"))
        if self.finished and (self.shard[1] > 1 or self.source is not None):
            merger = "mdr.merge" if self.source is None else "'tuplestat merge'"
            advice = f"Give all the shards to {merger} to get the result."
        return Report("Part of an MDR search", facts, notes=[advice])


@migrates("mdr.PartialSearch", to=2)
def _keep_artefacts(stored: Fields) -> Fields:
    """The command's shards of version 1 read their files so, and their merge must too."""
    options = ("keep_sex_chromosomes", "keep_uneven_calls", "keep_filtered", "literal_calls")
    kept = dict.fromkeys(options, True)
    return stored | {"source": stored["source"] and stored["source"] | kept}


def partial_search(
    run: SearchRun, standings: Standings, source: Mapping[str, Any] | None = None
) -> PartialSearch:
    return PartialSearch(
        data_digest=_digest_data(run.design),
        folds_digest=_digest_folds(run.design, run.seed),
        permutations_digest=_digest_permutations(run),
        numbering_digest=_digest_numbering(run.job),
        shard=run.shard,
        n_sets=run.n_sets,
        cuts=[tuple(stage.plan.cuts) for stage in run.job.stages],
        standings=standings,
        source=source,
        settings=run.settings,
    )


def run_to_end(
    run: SearchRun,
    executor: Any,
    checkpoint: str | PathLike[str] | None,
    progress: bool,
    source: Mapping[str, Any] | None = None,
) -> tuple[SearchRun, Standings]:
    """The run as it was made, since a checkpoint fixes its cuts, and its final standings."""
    if checkpoint is None:
        standings = Standings.at_start(run.job)
        run.finish(standings, executor, progress)
        return run, standings
    file = _Checkpoint(Path(checkpoint), run, source)
    if not file.state.finished:
        file.run.finish(file.state.standings, executor, progress, file.save_if_due)
        file.save_at_end()
    return file.run, file.state.standings


class _StepsDigest:
    """Of a job's first steps. Resuming skips so many, and they must be those that were done."""

    def __init__(self, job: Job) -> None:
        self._steps, self._count, self._hash = job.steps(), 0, hashlib.sha256()

    def of_first(self, count: int) -> str:
        """``count`` may only grow from call to call."""
        for stage, permutation, task in islice(self._steps, count - self._count):
            self._hash.update(b"%d %d %d %d %d %d %d\n" % (stage, permutation, *task))
        self._count = count
        return self._hash.hexdigest()


class _Checkpoint:
    """The file of a search. ``run`` and ``state`` go on from where it stopped, if it exists."""

    def __init__(self, path: Path, run: SearchRun, source: Mapping[str, Any] | None) -> None:
        self._path, self.run = path, run
        self.state = partial_search(run, Standings.at_start(run.job), source)
        if path.exists():
            self._resume(self._read())
        else:
            self._steps = _StepsDigest(run.job)
            self._save()  # a bad path should fail now, not in an hour
        self._tried_at = time.monotonic()
        self._n_failures = 0

    def save_if_due(self) -> None:
        if time.monotonic() - self._tried_at > SECONDS_BETWEEN_CHECKPOINTS:
            self._try_to_save()

    def save_at_end(self) -> None:
        for _ in range(_TRIES_BEFORE_WARNING):
            if self._try_to_save():
                return
            time.sleep(_SECONDS_BETWEEN_LAST_TRIES)

    def _try_to_save(self) -> bool:
        """Windows cannot replace a file while a virus scanner or a backup has it open."""
        try:
            self._save()
            self._n_failures = 0
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EPERM, errno.EBUSY):
                raise
            self._n_failures += 1
            if self._n_failures == _TRIES_BEFORE_WARNING:
                warnings.warn(f"The checkpoint is out of date. {error.strerror}", stacklevel=1)
        self._tried_at = time.monotonic()
        return self._n_failures == 0

    def _save(self) -> None:
        digest = self._steps.of_first(self.state.standings.n_steps)
        replace(self.state, steps_digest=digest).save(self._path)

    def _read(self) -> PartialSearch:
        try:
            saved = read(self._path, Result)
        except ValueError as error:
            raise ValueError(f"{str(error).rstrip('.')}. {_REMEDY}") from error
        if not isinstance(saved, PartialSearch):
            raise ValueError(f"{self._path} holds a result, not a checkpoint. {_REMEDY}")
        return saved

    def _resume(self, saved: PartialSearch) -> None:
        if saved.shard != self.state.shard:
            self._refuse(f"shard {saved.shard[0]}/{saved.shard[1]}")
        self._refuse(saved.difference(self.state))
        if saved.cuts != self.state.cuts:
            self.run = replace(self.run, cuts=saved.cuts)
            self.state = partial_search(self.run, saved.standings, self.state.source)
        self.state = replace(self.state, standings=saved.standings)
        self._refuse(saved.other_numbering(self.state))
        self._steps = _StepsDigest(self.run.job)
        if not saved.finished:
            digest = self._steps.of_first(saved.standings.n_steps)
            self._refuse(_OTHER_ORDER if _differ(saved.steps_digest, digest) else None)

    def _refuse(self, difference: str | None) -> None:
        if difference:
            raise ValueError(f"The checkpoint {self._path} is from {difference}. {_REMEDY}")


def _differ(first: str | None, second: str | None) -> bool:
    """None is a digest that the file does not have."""
    return None not in (first, second) and first != second


def _digest_data(design: Design) -> str:
    study = design.adjusted.study
    # The JSON of [names, case, control, n_subjects], with the names a few at a time.
    digest = hashlib.sha256(b"[[")
    for start in range(0, len(study.names), 10_000):
        names = json.dumps(to_plain(study.names[start : start + 10_000]))[1:-1]
        digest.update(f"{', ' if start else ''}{names}".encode())
    labels = [study.case, study.control, study.factors.n_subjects]
    digest.update(f"], {json.dumps(to_plain(labels))[1:]}".encode())
    factors = study.factors
    for array in (factors.planes, factors.n_levels, study.is_case, study.strata, study.groups):
        digest.update(b"-" if array is None else np.ascontiguousarray(array).data)
    for values in (study.trait, None if study.adjustment is None else study.adjustment.matrix):
        digest.update(b"" if values is None else values.tobytes())
    return digest.hexdigest()


def _digest_folds(design: Design, seed: int) -> str:
    return hashlib.sha256(design.folds.tobytes() + str(seed).encode()).hexdigest()


def _digest_permutations(run: SearchRun) -> str:
    """Another NumPy may shuffle otherwise from the same seed. The first and last show it."""
    job, flips = run.job, run.design.sign_flips(run.spec.n_resamples)
    ends = (0, job.n_permutations - 1) if job.n_permutations else ()
    draws = (flips.choices(k, job.rng(k)) if flips else job.shuffled_subjects(k) for k in ends)
    return hashlib.sha256(b"".join(x.tobytes() for x in draws)).hexdigest()


def _digest_numbering(job: Job) -> str:
    """Of what turns a task's numbers into sets."""
    suffix_orders = [stage.plan.suffix_order for stage in job.stages]
    line = job.stages[0].plan.line.factors
    return hashlib.sha256(line.tobytes() + repr([LANES, suffix_orders]).encode()).hexdigest()

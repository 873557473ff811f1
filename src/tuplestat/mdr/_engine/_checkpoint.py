"""Searches that are not whole yet: checkpoints and shards."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tuplestat._core._format import stored_as
from tuplestat._core._report import Report
from tuplestat._core._result import Result, to_plain
from tuplestat._core._storage import read
from tuplestat.mdr._engine._run import SearchRun
from tuplestat.mdr._engine._standings import Standings
from tuplestat.mdr._scoring._design import Design

if TYPE_CHECKING:
    import pandas as pd


@stored_as("mdr.PartialSearch")
@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class PartialSearch(Result):
    """A checkpoint or a shard. It holds the keys and column numbers of the best sets so far."""

    data_digest: str
    folds_digest: str
    shard: tuple[int, int]  # the i-th of n, from 1
    n_sets: int  # in this shard, counting each pass over a set
    cuts: list[tuple[int, ...]]  # by stage
    standings: Standings
    source: Mapping[str, Any] | None = None  # the command's options, for the merge

    @property
    def finished(self) -> bool:
        return self.standings.n_sets == self.n_sets

    def difference(self, other: PartialSearch) -> str | None:
        """Why the two cannot belong to one search, if they cannot."""
        if self.data_digest != other.data_digest:
            return "other data (calls, names, response, strata or groups)"
        mine, theirs = to_plain(self.settings), to_plain(other.settings)
        for name in sorted(mine.keys() | theirs.keys()):
            if mine.get(name) != theirs.get(name):
                return f"other settings ({name} is {mine.get(name)!r}, not {theirs.get(name)!r})"
        if self.folds_digest != other.folds_digest:
            return "other folds or permutations (give the same seed or labels)"
        return None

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
        if self.finished and self.source is not None:
            advice = "Give all the shards to 'tuplestat merge' to get the result."
        return Report("Part of an MDR search", facts, notes=[advice])


def partial_search(run: SearchRun, standings: Standings) -> PartialSearch:
    return PartialSearch(
        data_digest=_digest_data(run.design),
        folds_digest=_digest_folds(run.design, run.seed),
        shard=run.shard,
        n_sets=run.n_sets,
        cuts=[tuple(stage.plan.cuts) for stage in run.job.stages],
        standings=standings,
        source=run.source,
        settings=run.design.settings,
    )


class Checkpoint:
    """The file of a search. ``run`` and ``standings`` go on from where it stopped, if it exists."""

    def __init__(self, run: SearchRun, path: str | PathLike[str]) -> None:
        self._path = Path(path)
        self._state = partial_search(run, Standings.at_start(run.job))
        if self._path.exists():
            saved = self._read()
            if saved.cuts != self._state.cuts:
                run = replace(run, cuts=saved.cuts)
            self._state = replace(self._state, cuts=saved.cuts, standings=saved.standings)
        else:
            self.save()  # a bad path should fail now, not in an hour
        self.run, self.standings = run, self._state.standings

    def save(self) -> None:
        self._state.save(self._path)

    def _read(self) -> PartialSearch:
        remedy = "It was left as it is. Name another file, or delete this one to start afresh."
        try:
            saved = read(self._path, Result)
        except ValueError as error:
            raise ValueError(f"{str(error).rstrip('.')}. {remedy}") from error
        if not isinstance(saved, PartialSearch):
            raise ValueError(f"{self._path} holds a result, not a checkpoint. {remedy}")
        difference = saved.difference(self._state)
        if saved.shard != self._state.shard:
            difference = f"shard {saved.shard[0]}/{saved.shard[1]}"
        if difference:
            raise ValueError(f"The checkpoint {self._path} is from {difference}. {remedy}")
        return saved


def _digest_data(design: Design) -> str:
    study = design.study
    labels = [study.names, study.case, study.control, study.factors.n_subjects]
    digest = hashlib.sha256(json.dumps(to_plain(labels)).encode())
    factors = study.factors
    for array in (factors.planes, factors.n_levels, study.is_case, study.strata, study.groups):
        digest.update(b"-" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _digest_folds(design: Design, seed: int) -> str:
    return hashlib.sha256(design.folds.tobytes() + str(seed).encode()).hexdigest()

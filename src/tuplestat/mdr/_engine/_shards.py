"""Joining the shards of one search."""

from __future__ import annotations

import copy
from collections.abc import Sequence

from tuplestat._core._result import Result
from tuplestat._core._storage import read
from tuplestat._core._text import listing
from tuplestat.mdr._engine._checkpoint import PartialSearch
from tuplestat.mdr._engine._standings import Standings


def merge_shards(paths: Sequence[str]) -> tuple[PartialSearch, Standings]:
    """One of the shards, which says what search they are from, and the standings of all."""
    by_number: dict[int, str] = {}
    first = _read_shard(paths[0])
    count, standings = first.shard[1], copy.deepcopy(first.standings)
    for place, path in enumerate(paths):
        shard = _read_shard(path) if place else first
        number = shard.shard[0]
        if difference := shard.difference(first):
            raise ValueError(f"Beside {paths[0]}, the shard {path} is from {difference}.")
        if shard.shard[1] != count:
            raise ValueError(
                f"{path} is one of {shard.shard[1]} shards, but {paths[0]} of {count}."
            )
        if number in by_number:
            raise ValueError(f"Shard {number}/{count} is repeated: {by_number[number]} and {path}.")
        by_number[number] = path
        if place:
            standings.join(shard.standings)
    if absent := [number for number in range(1, count + 1) if number not in by_number]:
        raise ValueError(f"Of {count} shards, these are missing: {listing(absent)}.")
    return first, standings


def _read_shard(path: str) -> PartialSearch:
    shard = read(path, Result)
    if not isinstance(shard, PartialSearch) or shard.source is None:
        raise ValueError(f"{path} is not a shard. 'tuplestat mdr --shard I/N' writes those.")
    if not shard.finished:
        raise ValueError(
            f"{path} is the checkpoint of an unfinished shard. Run its command again to finish it."
        )
    return shard

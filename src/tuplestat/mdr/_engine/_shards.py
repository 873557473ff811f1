"""Joining the shards of one search."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from os import PathLike

from tuplestat._core._errors import InputError, Remedy
from tuplestat._core._result import Result
from tuplestat._core._storage import read
from tuplestat._core._text import listing
from tuplestat.mdr._engine._checkpoint import PartialSearch
from tuplestat.mdr._engine._standings import Standings

Shard = PartialSearch | str | PathLike[str]


def join_shards(shards: Iterable[Shard]) -> tuple[PartialSearch, Standings]:
    """One of the shards, which says what search they are from, and the standings of all."""
    if isinstance(shards, PartialSearch | str | PathLike):
        shards = [shards]
    opened = (
        (f"shards[{place}]" if isinstance(shard, Result) else str(shard), open_shard(shard))
        for place, shard in enumerate(shards)
    )
    first_name, first = next(opened, ("", None))
    if first is None:
        raise ValueError("There are no shards to merge.")
    count, standings = first.shard[1], copy.deepcopy(first.standings)
    by_number = {first.shard[0]: first_name}
    for name, shard in opened:
        number = shard.shard[0]
        if difference := shard.difference(first) or shard.other_numbering(first):
            raise ValueError(f"Beside {first_name}, the shard {name} is from {difference}.")
        if shard.shard[1] != count:
            raise ValueError(
                f"{name} is one of {shard.shard[1]} shards, but {first_name} of {count}."
            )
        if number in by_number:
            raise ValueError(f"Shard {number}/{count} is repeated: {by_number[number]} and {name}.")
        by_number[number] = name
        standings.join(shard.standings)
    if absent := [number for number in range(1, count + 1) if number not in by_number]:
        raise ValueError(f"Of {count} shards, these are missing: {listing(absent)}.")
    return first, standings


def open_shard(given: Shard) -> PartialSearch:
    shard = given if isinstance(given, Result) else read(given, Result)
    name = f"A {type(given).__name__}" if shard is given else given
    if not isinstance(shard, PartialSearch):
        raise InputError(
            "{name} is not a shard. {writer} makes those.",
            name=name,
            writer=Remedy("mdr.run_shard", "The option --shard I/N"),
        )
    if not shard.finished:
        raise ValueError(
            f"{name} is the checkpoint of an unfinished shard. Run that shard again to finish it."
        )
    return shard

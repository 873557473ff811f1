"""Searches that are too long for one sitting: the dry run, shards and their merge."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from inspect import signature
from typing import Any

from tuplestat._core._checks import check_integer
from tuplestat._data._study import Study
from tuplestat.mdr._api import discover, permutation_test, search
from tuplestat.mdr._engine._checkpoint import (
    READING_SETTINGS,
    PartialSearch,
    partial_search,
    run_to_end,
)
from tuplestat.mdr._engine._conclude import conclude
from tuplestat.mdr._engine._dry_run import TimeEstimate, estimate_time
from tuplestat.mdr._engine._run import SearchRun, plan_run
from tuplestat.mdr._engine._shards import Shard, join_shards
from tuplestat.mdr._engine._spec import SearchSpec

MAX_SHARDS = 100_000

Search = Callable[..., Any]


def dry_run(
    X: Any, y: Any = None, *, of: Search = search, shard: tuple[int, int] = (1, 1), **options: Any
) -> TimeEstimate:
    """Count the sets of a search, and estimate its time from a sample of about two seconds.

    Parameters
    ----------
    X, y
        As in `search`.
    of : function
        `search`, `discover` or `permutation_test`.
    shard : (int, int)
        Time only this part, as in `run_shard`.
    **options
        Those of that function.

    Returns
    -------
    TimeEstimate

    Examples
    --------
    >>> from tuplestat import mdr, simulate
    >>> study = simulate.study(100, 100, 30)
    >>> mdr.dry_run(study.X, study.y, order=3).n_sets
    4060
    """
    return estimate_time(_plan(of, X, y, options, shard)[0])


def run_shard(
    X: Any,
    y: Any = None,
    *,
    shard: tuple[int, int],
    of: Search = search,
    source: Mapping[str, Any] | None = None,
    **options: Any,
) -> PartialSearch:
    """Run one of several even parts of a search. `merge` joins them.

    Parameters
    ----------
    X, y
        As in `search`.
    shard : (int, int)
        ``(i, n)`` is the i-th of n parts, with i from 1 to n.
    of : function
        `search`, `discover` or `permutation_test`.
    source : dict, optional
        Kept in the shard. The command notes here how it read the study.
    **options
        Those of that function. All shards must have the same, ``rng`` included.

    Returns
    -------
    PartialSearch
        It holds no subjects, and can be saved or pickled.
    """
    run, given = _plan(of, X, y, options, shard)
    run = replace(run, depth=run.greatest_depth)
    run, standings = run_to_end(
        run, given["executor"], given["checkpoint"], given["progress"], source
    )
    return partial_search(run, standings, source)


def merge(shards: Iterable[Shard], X: Any, y: Any = None, **options: Any) -> Any:
    """Join all the shards of a search into the result that one run would have given.

    Parameters
    ----------
    shards : iterable of PartialSearch or paths
        What `run_shard` returned, or the files that they were saved in.
    X, y
        The data that were searched. They are checked against the shards.
    **options
        The shards hold their settings. Repeat only ``among``, ``exclude``, ``case``, the two that
        keep artefacts, and the options that were arrays with a value a subject.

    Returns
    -------
    SearchResult, DiscoveryResult or PermutationResult

    Examples
    --------
    >>> from tuplestat import mdr, simulate
    >>> study = simulate.study(100, 100, 30)
    >>> parts = [mdr.run_shard(study.X, study.y, shard=(i, 3), order=3) for i in (1, 2, 3)]
    >>> mdr.merge(parts, study.X, study.y).sets == mdr.search(study.X, study.y, order=3).sets
    True
    """
    shard, standings = join_shards(shards)
    recorded = dict(shard.settings)
    if recorded["split"] == "labels":
        del recorded["split"]
    for name in READING_SETTINGS:
        if isinstance(X, Study) and X.settings.get(name) is not None:
            recorded.pop(name, None)
    of: Search = discover if "window" in recorded else search
    of = permutation_test if "n_resamples" in recorded else of
    with shard.reading_again():
        run = _plan(of, X, y, recorded | options)[0]
    run = replace(run, depth=run.greatest_depth)
    if difference := shard.difference(partial_search(run, standings)):
        raise ValueError(f"Beside the study as it is now, the shards are from {difference}.")
    run.check_count(standings)
    return conclude(run, standings)


def _plan(
    of: Search, X: Any, y: Any, options: Mapping[str, Any], shard: Any = (1, 1)
) -> tuple[SearchRun, Mapping[str, Any]]:
    """The run that this call would make, and its arguments with their defaults."""
    if of not in (search, discover, permutation_test):
        raise TypeError(f"of must be mdr.search, mdr.discover or mdr.permutation_test, not {of!r}.")
    if not isinstance(shard, tuple | list) or len(shard) != 2:
        raise TypeError(f"shard must be a pair (i, n), for the i-th of n parts, not {shard!r}.")
    count = check_integer("The number of shards", shard[1], high=MAX_SHARDS)
    number = check_integer("The shard's number", shard[0], high=count)
    call = signature(of).bind(X, y, **options)
    call.apply_defaults()
    given = call.arguments
    run = plan_run(SearchSpec.of_call(given), X, y, given["workers"])
    return replace(run, shard=(number, count)), given

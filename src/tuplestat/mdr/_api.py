"""The exhaustive searches, the permutation test, and the scoring of named sets."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from tuplestat._core._checks import check_flag
from tuplestat._core._threads import resolve_workers
from tuplestat._data._study import Study, as_written, find_names
from tuplestat._data._table import Table, is_name
from tuplestat.mdr._discovery import DiscoveryResult
from tuplestat.mdr._engine._conclude import run_search
from tuplestat.mdr._engine._run import plan_run
from tuplestat.mdr._engine._spec import SearchSpec
from tuplestat.mdr._permutation import PermutationResult
from tuplestat.mdr._replication._words import reasons_in_words
from tuplestat.mdr._result import SearchResult, build_result
from tuplestat.mdr._rules import FactorSet
from tuplestat.mdr._scoring._design import Design
from tuplestat.mdr._scoring._tabulate import count_wins, score_sets


def search(
    X: Any,
    y: Any = None,
    *,
    order: int | Sequence[int] = 2,
    top: int = 100,
    among: Any = None,
    exclude: Any = None,
    include: Any = None,
    between: Any = None,
    case: Any = None,
    quantitative: bool | None = None,
    missing: Any = None,
    bins: Any = None,
    strata: Any = None,
    groups: Any = None,
    covariates: Any = None,
    pcs: int | str | None = None,
    keep_sex_chromosomes: bool | None = None,
    keep_uneven_calls: bool | None = None,
    folds: Any = 10,
    split: str = "stratified",
    epsilon: float | str = "auto",
    pooled: bool = True,
    penalty: tuple[float, float] | None = None,
    rank_by: str = "cv",
    consistency: bool = False,
    rng: Any = 0,
    workers: int = -1,
    executor: Any = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: bool = True,
) -> SearchResult:
    """Score every set of factors of the given orders, and list the best.

    The list is the one that brute force gives. Equal scores are ranked by the smaller order, then
    by the earlier columns.

    Parameters
    ----------
    X : array, pandas or polars frame, or Study
        One row a subject and one column a factor, with up to 32 levels. Each set is scored on the
        subjects that have no missing call in it.
    y : array_like or column name, optional
        The response: two labels, or a quantitative trait. A ``Study`` has its own.
    order : int or sequence of int
        The number of factors in a set.
    top : int
        How many sets of each order to list.
    among, exclude : column names, optional
        Search only these, or all but these.
    include : column names, optional
        Put these in every set. They count towards ``order``. Here and in ``among``, a column of
        a study's ``phenotypes``, or PLINK's ``SEX``, becomes a factor.
    between : pair, optional
        Search only the sets with a factor from each side, and none from elsewhere. A side is a
        name, a region such as ``"6:29000000-34000000"``, or a list of them.
    case : optional
        The label of the cases, where the labels do not make it plain.
    quantitative : bool, optional
        Whether ``y`` is a count or a measurement. By default it is if it has five or more different
        numbers, not counting usual codes for 'unknown'.
    missing : optional
        Further codes for a missing call, such as -9.
    bins : int, optional
        Cut continuous columns at this many quantiles, ignoring the response.
    strata : array_like or column name, optional
        Compare cases with controls only within each stratum.
    groups : array_like or column name, optional
        Related subjects, who stay in one fold and count as one draw in the intervals.
    covariates : column names, frame or array, optional
        Numbers and categories to adjust for.
    pcs : int or "auto", optional
        Adjust for so many principal components of the SNPs; ``"auto"`` is as in `discover`.
    keep_sex_chromosomes, keep_uneven_calls : bool, optional
        Search sex chromosomes though sex is not accounted for, and factors whose call rate differs
        by class. Both give false findings, and are left out unless this or the study says so.
    folds : int or array_like
        The number of folds, or one label a subject.
    split : {"stratified", "consecutive"}
        Deal each class at random, or cut the rows in their order, as the paper does.
    epsilon : "auto" or float
        How far a cell's share of cases must exceed the study's for it to be high risk.
    pooled : bool
        Take the class weights from all of a set's subjects. ``False`` takes them from each fold
        and each training part: the paper's equation (4) to the letter, and slower.
    penalty : (float, float), optional
        The costs of misjudging a control and a case. By default both classes weigh the same.
    rank_by : {"cv", "fit", "gain"}
        Cross-validated error, whole-sample error, or its fall from the set's best subset.
    consistency : bool
        Also count the folds in whose training part each set is the best of its order.
    rng : optional
        Whatever ``numpy.random.default_rng`` takes. It draws the folds.
    workers : int
        Threads; -1 is all CPUs. The result does not depend on it.
    executor : concurrent.futures.Executor or distributed.Client, optional
        Runs the search in place of the threads.
    checkpoint : path, optional
        Save progress in this file, and resume from it if it exists.
    progress : bool
        Show a bar with the time left, if the search is long.

    Returns
    -------
    SearchResult

    Examples
    --------
    >>> import numpy as np
    >>> from tuplestat import mdr
    >>> X = np.random.default_rng(0).integers(0, 3, (400, 30))
    >>> found = mdr.search(X, X[:, 3] == X[:, 17])
    >>> found.sets[0], found.n_searched
    ((3, 17), 435)
    """
    return _run_search(**locals())


def discover(
    X: Any,
    y: Any = None,
    *,
    order: int | Sequence[int] = 2,
    top: int = 100,
    rank_by: str = "evidence",
    covariates: Any = None,
    pcs: int | str | None = "auto",
    between: Any = None,
    window: int | str | None = "auto",
    among: Any = None,
    exclude: Any = None,
    include: Any = None,
    case: Any = None,
    quantitative: bool | None = None,
    missing: Any = None,
    bins: Any = None,
    strata: Any = None,
    groups: Any = None,
    keep_sex_chromosomes: bool | None = None,
    keep_uneven_calls: bool | None = None,
    folds: Any = 10,
    split: str = "stratified",
    rng: Any = 0,
    workers: int = -1,
    executor: Any = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: bool = True,
) -> DiscoveryResult:
    """Find the factors that interact: rank every set by its evidence, and test the best.

    The ranking is the one that brute force gives. The list has one entry a signal, with linked
    sets behind it as its proxies. Main effects and nearby sets are listed apart.

    Parameters
    ----------
    top : int
        How many signals of each order to list.
    rank_by : {"evidence", "interaction", "conditional", "joint"}
        One test's -log p. The evidence is the lesser of the conditional test's and 4 more than
        the interaction test's.
    pcs : int or "auto"
        Principal components to adjust for. ``"auto"`` takes ten if there are 1,000 SNPs or more
        and their inflation factor is above 1.1, and beyond chance.
    window : int, "auto" or None
        Factors within so many bases are linked; without positions, those with r² of 0.2 or more.
        ``"auto"`` is 1,000,000, widened if the study's linkage reaches further. None lists every
        set by itself. The other options are those of `search`; ``folds``, ``split`` and ``rng``
        bear only on the accuracies.

    Returns
    -------
    DiscoveryResult

    Examples
    --------
    >>> from tuplestat import mdr, simulate
    >>> risk = [[0.1, 0.3, 0.1], [0.3, 0.1, 0.3], [0.1, 0.3, 0.1]]
    >>> study = simulate.study(500, 500, 200, penetrance=risk, causal=[7, 70])
    >>> found = mdr.discover(study.X, study.y)
    >>> found.sets[0], bool(found.pvalue("interaction")[0] < 0.05)
    ((7, 70), True)
    """
    return _run_search(**locals())


def permutation_test(
    X: Any,
    y: Any = None,
    *,
    n_resamples: int = 999,
    order: int | Sequence[int] = 2,
    top: int = 100,
    among: Any = None,
    exclude: Any = None,
    include: Any = None,
    between: Any = None,
    case: Any = None,
    quantitative: bool | None = None,
    missing: Any = None,
    bins: Any = None,
    strata: Any = None,
    groups: Any = None,
    covariates: Any = None,
    pcs: int | str | None = None,
    keep_sex_chromosomes: bool | None = None,
    keep_uneven_calls: bool | None = None,
    folds: Any = 10,
    split: str = "stratified",
    epsilon: float | str = "auto",
    pooled: bool = True,
    penalty: tuple[float, float] | None = None,
    rank_by: str = "cv",
    consistency: bool = False,
    rng: Any = 0,
    workers: int = -1,
    executor: Any = None,
    checkpoint: str | PathLike[str] | None = None,
    progress: bool = True,
) -> PermutationResult:
    """Search, and test each listed set against the best that the same search finds by chance.

    The null hypothesis is that no searched factor is related to the response, within strata if
    there are any. The p-values are family-wise. Related subjects are not exchangeable, so
    ``groups`` with several members are refused, unless the response is a quantitative trait. Its
    residuals have their signs flipped instead, a group at a time.

    Parameters
    ----------
    n_resamples : int
        The number of permutations. The other options are those of `search`.

    Returns
    -------
    PermutationResult

    Examples
    --------
    >>> import numpy as np
    >>> from tuplestat import mdr
    >>> X = np.random.default_rng(0).integers(0, 3, (400, 30))
    >>> tested = mdr.permutation_test(X, X[:, 3] == X[:, 17], n_resamples=99)
    >>> tested.sets[0], float(tested.pvalue[0])
    ((3, 17), 0.01)
    """
    return _run_search(**locals())


def evaluate(
    X: Any,
    y: Any = None,
    *,
    sets: Iterable[Any],
    skip_absent: bool = False,
    case: Any = None,
    quantitative: bool | None = None,
    missing: Any = None,
    bins: Any = None,
    strata: Any = None,
    groups: Any = None,
    covariates: Any = None,
    pcs: int | str | None = None,
    keep_sex_chromosomes: bool | None = None,
    keep_uneven_calls: bool | None = None,
    folds: Any = 10,
    split: str = "stratified",
    epsilon: float | str = "auto",
    pooled: bool = True,
    penalty: tuple[float, float] | None = None,
    rank_by: str = "cv",
    consistency: bool = False,
    rng: Any = 0,
    workers: int = -1,
) -> SearchResult:
    """Score sets that were named before the data were seen, in the given order.

    The intervals allow for no search. For sets that a search of these subjects suggested, use that
    search's result. Each rule is refitted to these subjects, so an effect in any direction beats
    chance. To test an earlier finding on new subjects, use its `SearchResult.replicate`.

    Parameters
    ----------
    sets : iterable of tuples
        Column names, or positions for an array. Other columns are ignored.
    skip_absent : bool
        Skip the sets with a factor that is absent or was left out, and say so in the report. The
        other options are those of `search`.

    Returns
    -------
    SearchResult

    Examples
    --------
    >>> import numpy as np
    >>> from tuplestat import mdr
    >>> X = np.random.default_rng(0).integers(0, 3, (400, 30))
    >>> named = mdr.evaluate(X, X[:, 3] == X[:, 17], sets=[(3, 17), (3,)])
    >>> float(named.balanced_accuracy[0])
    1.0
    """
    options, named, workers = locals(), _check_sets(sets), resolve_workers(workers)
    members = list(dict.fromkeys(name for names in named for name in names))
    if check_flag("skip_absent", skip_absent):
        members = _present(members, X, workers) or members
    needed = None if skip_absent else members
    spec = SearchSpec.of_call({**options, "among": members, "include": needed})
    design, _, settings = spec.bind(X, y, workers)
    if skip_absent:
        named, design = _skip_absent(named, design)
    positions = design.study.locate(named)
    return build_result(
        design,
        settings,
        score_sets(design, positions, workers),
        n_searched=dict(Counter(map(len, named))),
        searched=False,
        workers=workers,
        consistency=count_wins(design, positions) if spec.consistency else None,
    )


def _run_search(
    X: Any, y: Any, *, workers: int, executor: Any, checkpoint: Any, progress: bool, **options: Any
) -> Any:
    run = plan_run(SearchSpec.of_call(options), X, y, workers)
    return run_search(run, executor, checkpoint, progress)


def _present(names: Sequence[Any], X: Any, workers: int) -> list[Any]:
    table = Table.of(X) if isinstance(X, Study) else Table.pack(X, workers)
    spelt = table.spelt(names)
    known = {*find_names(table.names, spelt), *table.covariates}
    return [name for name in spelt if name in known or name in table.left_out]


def _skip_absent(named: list[FactorSet], design: Design) -> tuple[list[FactorSet], Design]:
    """The sets that can be scored, and the design with a note on the others."""
    study, skipped = design.study, {}
    given = list(dict.fromkeys(name for names in named for name in names))
    spelt = dict(zip(given, as_written(given, study.left_out, study.names), strict=True))
    usable = set(study.names)
    for names in named:
        for name in (spelt[x] for x in names if spelt[x] not in usable):
            why = f"was left out: {study.left_out[name]}" if name in study.left_out else "is absent"
            skipped[names] = f"{name} {why}"
    if not skipped:
        return named, design
    note = f"Skipped {reasons_in_words(skipped)}."
    if not (kept := [names for names in named if names not in skipped]):
        raise ValueError(f"No set can be scored. {note}")
    noted = replace(design.adjusted.study, notes=(*study.notes, note))
    return kept, replace(design, adjusted=replace(design.adjusted, study=noted))


def _check_sets(sets: Iterable[Any]) -> list[tuple[Any, ...]]:
    named = [] if is_name(sets) else list(sets)
    if not named or any(map(is_name, named)):
        raise TypeError(
            "sets must be a list of tuples of columns, such as [('a', 'b'), ('a',)], "
            f"not {sets!r:.80}."
        )
    named = [tuple(names.tolist() if isinstance(names, np.ndarray) else names) for names in named]
    for names in named:
        if not names or len(set(names)) < len(names):
            raise ValueError(f"A set needs one or more different factors, not {names!r}.")
    return named

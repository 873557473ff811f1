"""From the top lists of a discovery to its signals, their tests and its result."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._text import counted
from tuplestat.mdr._discovery import DiscoveryResult
from tuplestat.mdr._engine._run import SearchRun
from tuplestat.mdr._engine._standings import Standings, best_entries
from tuplestat.mdr._genetics._linkage import Linkage
from tuplestat.mdr._genetics._places import chromosome_extents
from tuplestat.mdr._inference._fit import Fit, Floats, ratio
from tuplestat.mdr._result import SearchResult, build_result
from tuplestat.mdr._rules import FEWEST_FOR_MEAN
from tuplestat.mdr._scoring._adjusted import log_pvalues_beside
from tuplestat.mdr._scoring._criteria import KEY_UNIT
from tuplestat.mdr._scoring._tabulate import score_sets, unscorable
from tuplestat.mdr._scoring._trait_cells import Trait
from tuplestat.mdr._significance import SetTests, holm, test_sets
from tuplestat.mdr._studied import loci_of

_QUANTILES = 1500
_MAIN_EFFECTS_GIVEN = 10
_NEARBY_READ = 20  # times top
_SINGLES_LISTED, _SINGLES_READ = 50, 20_000


@dataclass(frozen=True)
class _Signal:
    key: int
    leader: tuple[int, ...]
    proxies: NDArray[np.int64]


@dataclass
class Listed:
    """The signals of all orders, and the sets that are listed apart."""

    linkage: Linkage
    signals: list[_Signal] = field(default_factory=list)
    nearby: list[_Signal] = field(default_factory=list)
    is_cut_short: bool = False  # a longer list may hold more signals


def list_signals(run: SearchRun, standings: Standings) -> Listed:
    """What is listed does not depend on how long the top lists were, if they were long enough."""
    study, top = run.design.study, run.spec.top
    linkage = Linkage(study, run.spec.window, run.design.adjusted.whole if study.variants else None)
    listed = Listed(linkage)

    def signals_of(entries: NDArray[np.int64], by_place: bool) -> tuple[list[_Signal], int | None]:
        keys, sets = entries[:, 0].tolist(), entries[:, 1:]
        found = linkage.signals(sets, top, by_place=by_place)
        pairs = zip(found.leaders, found.proxies, strict=True)
        return [_Signal(keys[i], tuple(sets[i].tolist()), sets[own]) for i, own in pairs], found.end

    for order, lists in zip(run.spec.order, standings.lists, strict=True):
        entries = best_entries(lists[0], run.depth)
        is_near = linkage.nearby(entries[:, 1:])
        signals, end = signals_of(entries[~is_near], by_place=True)
        listed.signals += signals
        if end is not None:
            is_near[np.flatnonzero(~is_near)[end] :] = False
        elif len(entries) == run.depth < run.n_searched[order]:
            listed.is_cut_short = True
        # By place, all the nearby sets of a gene would be one entry.
        listed.nearby += signals_of(entries[is_near][: _NEARBY_READ * top], by_place=False)[0]
    for signals in (listed.signals, listed.nearby):
        signals.sort(key=lambda signal: -signal.key)
    return listed


def conclude_discovery(run: SearchRun, listed: Listed) -> DiscoveryResult:
    design, linkage, everything = run.design, listed.linkage, listed.signals + listed.nearby
    if not everything:
        raise unscorable(run.design)
    names, sets = design.study.names, [signal.leader for signal in everything]
    scores = score_sets(design, sets, run.workers)
    described = build_result(
        design,
        run.settings | {"rank_by": design.scoring.criterion.name},
        replace(scores, score=np.zeros(len(sets))),  # no set leads by its accuracy
        n_searched=run.n_searched,
        searched=True,
        workers=run.workers,
    )
    object.__setattr__(described, "nearby", None)  # the discovery has a window of its own
    searched = np.sort(np.append(run.line.factors, run.included).astype(np.int64))
    if linkage.is_long:
        assert described.tests is not None
        anywhere = _main_effects(run, linkage, np.arange(len(names)))
        object.__setattr__(described, "tests", _given(anywhere, run, sets, described.tests))
    sizes = np.split(scores.counts.sum((1, 2)), scores.first_cell[1:-1])
    singles = run.ranked.singles
    effects = _mean_differences(design.trait, sets) if design.trait else _odds_ratios(described)
    return DiscoveryResult(
        described=described,
        scores=np.array([x.key for x in everything]) * (KEY_UNIT * run.ranked.design.scoring.unit),
        proxies=[
            [tuple(map(names.__getitem__, members)) for members in signal.proxies.tolist()]
            for signal in everything
        ],
        effects={**effects, "r2": np.array([*map(linkage.r2_within, sets, sizes)])},
        n_signals=len(listed.signals),
        reach=linkage.reach,
        is_cut_short=listed.is_cut_short and len(listed.signals) < run.spec.top,
        frequencies=linkage.frequencies(sorted({j for members in sets for j in members})),
        main_effects=_main_effects(run, linkage, searched),
        inflation=singles.inflation,
        quantiles=_quantiles(singles.trend),
        chromosomes=chromosome_extents(design.study.variants),
        settings=run.settings,
    )


def _mean_differences(trait: Trait, sets: list[tuple[int, ...]]) -> dict[str, Any]:
    """Of high against low cells, unless one side is so small that this would give it away."""
    differences, sizes = np.empty(len(sets)), np.empty((2, len(sets)), np.int64)
    for row, table in enumerate(map(trait.in_cells, sets)):
        differences[row] = table.difference()
        sizes[:, row] = np.bincount(~table.is_high(table.sums), table.sizes, 2)
    differences[sizes.min(0) < FEWEST_FOR_MEAN] = np.nan
    return {"mean_difference": differences, "high_subjects": sizes[0], "low_subjects": sizes[1]}


def _odds_ratios(described: SearchResult) -> dict[str, Any]:
    """The odds ratio of high against low risk, by Mantel and Haenszel, and its four counts."""

    def of_sets(fit: Fit) -> tuple[Floats, ...]:
        high = np.einsum("mcsy,mc->ysm", fit.counts, fit.high)
        low = fit.sizes.T - high
        share = ratio(1.0, fit.sizes.sum(-1).T)
        agree, disagree = (high[1] * low[0] * share).sum(0), (high[0] * low[1] * share).sum(0)
        odds = np.where(disagree > 0, ratio(agree, disagree), np.where(agree > 0, np.inf, np.nan))
        return odds, *high.sum(1)[::-1], *low.sum(1)[::-1]

    assert described.listing is not None
    odds, *counts = described.listing.map(of_sets)
    names = ("high_risk_cases", "high_risk_controls", "low_risk_cases", "low_risk_controls")
    return {"odds_ratio": odds, **dict(zip(names, np.array(counts, np.int64), strict=True))}


def _main_effects(
    run: SearchRun, linkage: Linkage, searched: NDArray[np.int64]
) -> dict[str, list[Any]]:
    """The best of these factors by themselves, one a signal."""
    study, evidence = run.design.study, run.ranked.singles.joint
    scored = searched[np.isfinite(evidence[searched])]
    ranked = scored[np.argsort(-evidence[scored], kind="stable")[:_SINGLES_READ]]
    found = linkage.signals(ranked[:, None], _SINGLES_LISTED)
    leaders = ranked[found.leaders].tolist()
    model, sets = run.design.adjusted.model, [(j,) for j in leaders]
    tests = test_sets(model, study.factors, sets, workers=run.workers, which=["joint"])
    logs = tests.log_pvalue["joint"]
    table = {
        "factor": [study.names[j] for j in leaders],
        **(loci_of(study, leaders) or {}),
        "maf": linkage.frequencies(leaders).tolist(),
        "statistic": tests.statistic["joint"].tolist(),
        "df": tests.df["joint"].tolist(),
        "pvalue": np.exp(logs).tolist(),
        "pvalue_adjusted": holm(logs, len(searched)).tolist(),
        "n_proxies": [*map(len, found.proxies)],
    }
    ranking = np.argsort(logs, kind="stable").tolist()
    return {name: [values[row] for row in ranking] for name, values in table.items()}


def _given(
    main_effects: dict[str, list[Any]], run: SearchRun, sets: list[tuple[int, ...]], tests: SetTests
) -> SetTests:
    """Each interaction must also hold beside the significant main effects."""
    adjusted = run.design.adjusted
    pairs = zip(main_effects["factor"], main_effects["pvalue_adjusted"], strict=True)
    names = [name for name, pvalue in pairs if pvalue <= 0.05][:_MAIN_EFFECTS_GIVEN]
    if not names:
        return tests
    study = adjusted.study
    beside = log_pvalues_beside(study.positions(names), adjusted, study.factors, sets, run.workers)
    logs = np.maximum(tests.log_pvalue["interaction"], beside)
    method = f"{tests.method}; interactions also beside {counted(len(names), 'main effect')}"
    return replace(tests, log_pvalue=tests.log_pvalue | {"interaction": logs}, method=method)


def _quantiles(evidence: Floats) -> Floats:
    """Enough for a figure: every one of the highest, and fewer and fewer of the rest."""
    observed = np.sort(evidence[np.isfinite(evidence)])[::-1] / np.log(10)
    ranks = np.unique(np.geomspace(1, max(len(observed), 1), _QUANTILES).round().astype(np.int64))
    ranks = ranks[ranks <= len(observed)]
    return np.array([-np.log10((ranks - 0.5) / len(observed)), observed[ranks - 1]])

"""Checks the options that choose a search's sets."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from tuplestat._core._checks import check_integer
from tuplestat._core._text import counted
from tuplestat._data._table import is_name
from tuplestat.mdr._engine._run import SearchRun
from tuplestat.mdr._scoring._design import Design
from tuplestat.mdr._scoring._tabulate import check_table_sizes

MAX_SETS = 10**18
MAX_TOP = 1_000_000


def plan_search(
    design: Design, order: Any, top: Any, include: Any, consistency: Any, workers: int = 1
) -> SearchRun:
    study = design.study
    names = [] if include is None else [include] if is_name(include) else list(include)
    included = tuple(sorted(set(study.positions(names))))
    given = [order] if np.ndim(order) == 0 else list(order)
    orders = tuple(sorted({check_integer("order", value) for value in given}))
    top = check_integer("top", top, high=MAX_TOP)
    if not orders:
        raise ValueError("order must be a number of factors, or a list of at least one.")
    if orders[-1] > len(study.names):
        dropped = f", with {len(study.left_out):,} left out" if study.left_out else ""
        factors = counted(len(study.names), "factor")
        raise ValueError(f"order is {orders[-1]}, but the study has only {factors}{dropped}.")
    if orders[0] < len(included):
        raise ValueError(
            f"order counts the included factors too, so it must be at least {len(included)}."
        )
    if not isinstance(consistency, bool | np.bool_):
        raise TypeError(f"consistency must be True or False, not {consistency!r}.")

    settings = {
        **design.settings,
        "order": orders,
        "top": top,
        "include": tuple(study.names[position] for position in included),
        "consistency": bool(consistency),
    }
    run = SearchRun(
        replace(design, settings=settings), orders, top, included, bool(consistency), workers
    )
    _check_size(run)
    if design.rank_by != "cv":
        _check_levels_alike(design, included)
    return run


def _check_size(run: SearchRun) -> None:
    n_levels = run.design.study.factors.n_levels
    fixed = math.prod(n_levels[list(run.included)].tolist())
    widest = np.sort(np.delete(n_levels, run.included))[::-1][: run.orders[-1]].tolist()
    check_table_sizes(run.orders[-1], 0, 0)
    cells = {order: fixed * math.prod(widest[: order - len(run.included)]) for order in run.orders}
    n_searched = run.n_searched
    n_entries = sum(cells[order] * min(run.top, n_searched[order]) for order in run.orders)
    check_table_sizes(run.orders[-1], cells[run.orders[-1]], n_entries * run.design.n_strata)
    if sum(n_searched.values()) > MAX_SETS:
        raise ValueError(
            f"That is {sum(n_searched.values()):.3g} sets, over the limit of {MAX_SETS:.0e}. "
            "Lower the order, or choose fewer factors with among=."
        )


def _check_levels_alike(design: Design, included: tuple[int, ...]) -> None:
    study = design.study
    free = np.delete(np.arange(len(study.names)), included)
    if len(free) == 0:
        return
    n_levels = study.factors.n_levels[free]
    if n_levels.max() > 2 * max(n_levels.min(), 3):
        widest, narrowest = free[n_levels.argmax()], free[n_levels.argmin()]
        raise ValueError(
            f"rank_by={design.rank_by!r} favours factors with many levels, and "
            f"{study.names[widest]!r} has {n_levels.max()} where {study.names[narrowest]!r} has "
            f"{n_levels.min()}. Use rank_by='cv', or exclude the factors with many levels."
        )

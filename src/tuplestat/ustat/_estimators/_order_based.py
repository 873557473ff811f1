"""Kernels of degree 2 that depend on how rows are ordered, written as sums of terms."""

from __future__ import annotations

from typing import Any

import numpy as np

from tuplestat.ustat._data._order import partners_up_to
from tuplestat.ustat._data._ranking import Ranking
from tuplestat.ustat._data._types import Floats
from tuplestat.ustat._estimators._terms import (
    Inversions,
    PairStatistic,
    Product,
    Term,
    Window,
    invert,
    ties,
)


def gini_mean_difference(x: Ranking) -> PairStatistic:
    """|x_s - x_t| = 2 (x_s - x_t) 1{t before s in the order} - x_s + x_t."""
    n = len(x.order)
    ascending = x.ascending - x.ascending[n // 2]
    centred = np.empty(n)
    centred[x.order] = ascending
    first, place = np.zeros(n, dtype=np.intp), np.arange(n)
    terms = [
        Window(x.order, x.order, first, place, factor=2 * ascending),
        Window(x.order, x.order, first, place, factor=-2.0, value=ascending),
    ]
    products = [Product(-centred), Product(1.0, centred)]
    return PairStatistic(n, products, terms, scale=float(np.abs(ascending).mean()))


def _sums_up_to(x: Ranking, limit: float, factor: float) -> tuple[Window, Floats]:
    """The term factor 1{x_s + x_t <= limit}, and its diagonal."""
    n = len(x.order)
    high = partners_up_to(x.ascending, 1.0, limit)
    diagonal = np.empty(n)
    diagonal[x.order] = factor * (np.arange(n) < high)
    return Window(x.order, x.order[::-1], np.zeros_like(high), high[::-1], factor), diagonal


def wilcoxon(x: Ranking) -> PairStatistic:
    """1 - (1{x_s + x_t <= 0} + 1{x_s + x_t < 0}) / 2."""
    at_most, first_diagonal = _sums_up_to(x, 0.0, -0.5)
    below, second_diagonal = _sums_up_to(x, np.nextafter(0.0, -1.0), -0.5)
    diagonal = 1 + first_diagonal + second_diagonal
    return PairStatistic(len(x.order), [Product(1.0)], [at_most, below], diagonal)


def averages_up_to(x: Ranking, limit: float) -> PairStatistic:
    """1{(x_s + x_t) / 2 <= limit}."""
    term, diagonal = _sums_up_to(x, 2 * limit, 1.0)
    return PairStatistic(len(x.order), [], [term], diagonal)


def distances_up_to(x: Ranking, limit: float) -> PairStatistic:
    """1{|x_s - x_t| <= limit}."""
    n = len(x.order)
    if limit < 0:
        return PairStatistic(n, [])
    high = partners_up_to(x.ascending, -1.0, limit)
    low = np.cumsum(np.bincount(high, minlength=n + 1))[:n]  # the rows that do not reach s
    return PairStatistic(n, [], [Window(x.order, x.order, low, high)], 1.0)


def _is_tied(x: Ranking) -> Any:
    return x.by_row((x.sizes > 1).astype(float)).astype(np.int8) if x.has_ties else 0


def untied(x: Ranking) -> PairStatistic:
    """1{x_s != x_t}."""
    products, terms = ties(x, -1.0)
    return PairStatistic(len(x.order), [Product(1.0), *products], terms, 1 - _is_tied(x))


def concordance(x: Ranking, y: Ranking, discordant: float = 0.0) -> PairStatistic:
    """1 on concordant pairs, 0 on tied ones and ``discordant`` on the rest.

    In the order by (x, y), the discordant pairs are the inversions of the order by (y, x).
    """
    by_x, by_y = x.refined_by(y), y.refined_by(x)
    terms: list[Term] = [Inversions(by_x.order, invert(by_y.order)[by_x.order], discordant - 1)]
    del by_y
    products = [Product(1.0)]
    for tied_products, tied_terms in (ties(x, -1.0), ties(y, -1.0), ties(by_x, 1.0)):
        products += tied_products
        terms += tied_terms
    diagonal = 1 - _is_tied(x) - _is_tied(y) + _is_tied(by_x)
    return PairStatistic(len(x.order), products, terms, diagonal)


def kendall_a(x: Ranking, y: Ranking) -> PairStatistic:
    """sign(x_s - x_t) sign(y_s - y_t)."""
    return concordance(x, y, discordant=-1.0)

"""The errors and count tables of given sets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._threads import map_tasks
from tuplestat.mdr._scoring._criteria import CONSISTENCY, KEY_UNIT
from tuplestat.mdr._scoring._design import Design
from tuplestat.mdr._scoring._exact import ErrorScorer
from tuplestat.mdr._scoring._residual_score import ResidualScorer
from tuplestat.mdr._scoring._sorted_planes import Layout

MAX_ORDER = 16
MAX_CELLS = 65_536
MAX_TABLE_ENTRIES = 100_000_000
_WORDS_A_TASK = 20_000_000


@dataclass(frozen=True, eq=False)
class Scores:
    """One value a set, and the sets' tables end to end, each in C order over its levels."""

    sets: Sequence[tuple[int, ...]]
    error: NDArray[np.float64]
    balanced_accuracy: NDArray[np.float64]
    fit_error: NDArray[np.float64]
    chance: NDArray[np.float64]
    gain: NDArray[np.float64]
    n_subjects: NDArray[np.int64]
    score: NDArray[np.float64]
    counts: NDArray[np.int32]  # (cell, stratum, class); a stratum with one class holds zeros
    first_cell: NDArray[np.int64]
    high: NDArray[np.bool_]
    # Of a quantitative trait: `TraitCells.means`. Its counts are as of controls in one stratum.
    means: NDArray[np.float64] | None = None


def unscorable(design: Design, names: tuple[object, ...] = ()) -> ValueError:
    """For the set of these factors, or for all sets."""
    lack = "the trait does not vary" if design.trait else "no case can be compared with a control"
    subject = f"The set {names} cannot" if names else "No set can"
    return ValueError(
        f"{subject} be scored: among the subjects with no missing call in it, {lack}."
    )


def check_table_sizes(order: int, n_cells: float, n_entries: float) -> None:
    if order > MAX_ORDER:
        raise ValueError(f"A set may hold at most {MAX_ORDER} factors, not {order}.")
    if n_cells > MAX_CELLS:
        raise ValueError(
            f"A set of {order} of these factors has up to {n_cells:,.0f} cells, over the limit of "
            f"{MAX_CELLS:,}. Lower the order, or leave out or merge factors with many levels."
        )
    if n_entries > MAX_TABLE_ENTRIES:
        raise ValueError(
            f"The listed sets' tables would have {n_entries:,.0f} rows (cells times strata), over "
            f"the limit of {MAX_TABLE_ENTRIES:,}. List fewer sets, with a smaller top."
        )


def _lay_out(
    design: Design, sets: Sequence[tuple[int, ...]]
) -> tuple[Layout, NDArray[np.int32], NDArray[np.int64]]:
    """The sets' factors alone; their members end to end; and where each set's members start."""
    orders = np.fromiter(map(len, sets), np.int64, len(sets))
    first_member = np.concatenate([[0], np.cumsum(orders)])
    columns, inverse = np.unique(
        np.fromiter(chain.from_iterable(sets), np.int64), return_inverse=True
    )
    return design.layout(columns), inverse.astype(np.int32), first_member


def count_wins(design: Design, sets: Sequence[tuple[int, ...]]) -> NDArray[np.int64]:
    """The folds in whose training part each set is the best of these sets of its order."""
    layout, members, first_member = _lay_out(design, sets)
    scores = np.full((len(sets), design.n_folds), -np.inf)
    scorer = ErrorScorer(layout, replace(design.scoring, criterion=CONSISTENCY), 0)
    scorer.score_training(members, first_member, scores)
    keys, orders = np.floor(scores / KEY_UNIT + 0.5), np.diff(first_member)
    winners = [
        np.where(orders[:, None] == order, keys, -np.inf).argmax(axis=0) for order in set(orders)
    ]
    return np.bincount(np.concatenate(winners), minlength=len(sets))


def score_sets(design: Design, sets: Sequence[tuple[int, ...]], workers: int = 1) -> Scores:
    layout, members, first_member = _lay_out(design, sets)
    scoring, orders = design.scoring, np.diff(first_member)
    n_cells = np.multiply.reduceat(layout.n_levels[members].astype(float), first_member[:-1])
    check_table_sizes(orders.max(), n_cells.max(), n_cells.sum() * layout.n_strata)

    first_cell = np.concatenate([[0], np.cumsum(n_cells)]).astype(np.int64)
    values = np.empty((len(sets), 7))
    trait = design.trait
    counts = np.zeros((first_cell[-1], 1 if trait else layout.n_strata, 2), np.int32)
    means = np.empty((first_cell[-1], 2)) if trait else None
    high = np.zeros(first_cell[-1], np.bool_)
    max_cells = int(n_cells.max())
    step = 1 + _WORDS_A_TASK // (max_cells * (layout.n_words + 4 * len(layout.bounds)))

    def score_from(start: int) -> None:
        ErrorScorer(layout, scoring, max_cells).score_sets(
            members,
            first_member[start:],
            first_cell[start:],
            values[start : start + step],
            counts,
            high.view(np.uint8),
        )

    def sum_residuals_from(start: int) -> None:
        own = values[start : start + step]
        ResidualScorer(layout, scoring, max_cells).score_sets(members, first_member[start:], own)
        assert trait is not None
        assert means is not None
        for row in (start + np.flatnonzero(~np.isnan(own[:, 0]))).tolist():
            table, cells = trait.in_cells(sets[row]), slice(*first_cell[row : row + 2])
            counts[cells, 0, 0], high[cells] = table.sizes, table.is_high(table.sums)
            means[cells] = table.means()

    list(map_tasks(sum_residuals_from if trait else score_from, range(0, len(sets), step), workers))
    unscored = np.flatnonzero(np.isnan(values[:, 0]))
    if len(unscored):
        names = tuple(design.study.names[column] for column in sets[unscored[0]])
        raise unscorable(design, names)
    error, fit_error, chance, gain, score = np.ascontiguousarray(values[:, :5].T) * scoring.unit
    return Scores(
        sets=sets,
        error=error,
        balanced_accuracy=values[:, 6].copy(),
        fit_error=fit_error,
        chance=chance,
        gain=gain,
        n_subjects=values[:, 5].astype(np.int64),
        score=score,
        counts=counts,
        first_cell=first_cell,
        high=high,
        means=means,
    )

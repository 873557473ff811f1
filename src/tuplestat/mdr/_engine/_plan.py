"""How the sets of one order are numbered, and cut into tasks.

The factors stand in a line, and a set is a prefix followed by a suffix of one or two later
factors. Prefixes are ranked in colexicographic order. So are suffixes, but from the far end of the
line, so that those which may follow any prefix are the first so many. A task joins a block of
prefixes with a range of tiles, each of 256 suffixes. Checkpoints rely on this numbering.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tuplestat.mdr._engine._line import Line
from tuplestat.mdr._scoring._criteria import Scoring
from tuplestat.mdr._scoring._residuals import MOST_DIGITS
from tuplestat.mdr._scoring._sorted_planes import Layout

LANES = 256

_TASK_CYCLES = 3e8
_FEWEST_SETS_TO_SCREEN = 64
_SCREEN_BYTES = 1 << 28  # beyond this a thread does without the screen
_LIST_BYTES = 1 << 27
_MEMO_BYTES = 1 << 25
_MAX_LIST = 65_528  # as in csrc/lists.h
_FEWEST_TILES = 32
_FEWEST_TILES_WITH_MEMO = 8
_DIGIT_LISTS = 16
_CACHED_TILE_BYTES = 1 << 20


class Method(Enum):
    """What a set's score is computed from."""

    ERRORS = auto()  # counts by segment
    RESIDUALS = auto()  # a weight for each subject
    TESTS = auto()  # the deviances of its table

    @classmethod
    def of(cls, layout: Layout, scoring: Scoring) -> Method:
        if scoring.criterion.allowances:
            return cls.TESTS
        return cls.ERRORS if layout.residuals is None or scoring.by_fold else cls.RESIDUALS


class Task(NamedTuple):
    first_prefix: int
    prefix_stride: int
    n_prefixes: int
    first_tile: int
    stop_tile: int


class Cuts(NamedTuple):
    """The choices that fix the tasks."""

    suffix_order: int
    block_size: int
    tiles_a_task: int


@dataclass(frozen=True, eq=False)
class Plan:
    order: int
    included: tuple[int, ...]
    line: Line  # of the other factors
    method: Method
    has_losses: bool  # cross-validation can be seen to fall short of the fit, cell by cell
    top: int
    n_lists: int
    shard: tuple[int, int]  # every n-th prefix, from the i-th; i counts from 0
    suffix_order: int
    block_size: int
    tiles_a_task: int
    screened: bool
    memo_bytes: int  # for the totals that a task's permutations share; 0 if none are kept
    prefix_cells: int
    suffix_cells: int
    binomials: NDArray[np.int64]  # [k, n] is n choose k
    visit_cycles: float  # rough costs: of one prefix with one tile, and of one exact score
    exact_cycles: float

    @property
    def n_chosen(self) -> int:
        """The members of a prefix, besides the included ones."""
        return self.order - len(self.included) - self.suffix_order

    @property
    def cuts(self) -> Cuts:
        return Cuts(self.suffix_order, self.block_size, self.tiles_a_task)

    @property
    def n_sets(self) -> int:
        """In this shard."""
        index, count = self.shard
        size, n_free = self.n_chosen + self.suffix_order, len(self.line.factors)
        if count == 1 or self.n_chosen == 0:
            return self.line.n_sets(size) if index == 0 else 0
        # By the place of a prefix's last factor.
        n_later = np.minimum(np.arange(n_free - 1, -1, -1), self.line.n_trailing)
        n_suffixes = self.binomials[self.suffix_order, n_later]
        if self.line.is_open:
            n_before = (self.binomials[self.n_chosen] + count - 1 - index) // count
            return int(np.diff(n_before) @ n_suffixes)
        places, n_starts = np.arange(n_free), self.binomials[self.n_chosen - 1]
        n_past_leading = places - self.line.n_leading
        n_prefixes = n_starts[places] - np.where(n_past_leading < 0, 0, n_starts[n_past_leading])
        return int((n_prefixes * n_suffixes)[index::count].sum())

    def tasks(self) -> Iterator[Task]:
        for ranks in self._prefix_ranks():
            for block in _scrambled(-(-len(ranks) // self.block_size)):
                prefixes = ranks[block * self.block_size : (block + 1) * self.block_size]
                n_tiles = -(-self._n_suffixes(prefixes[0]) // LANES)
                for tile in range(0, n_tiles, self.tiles_a_task):
                    stop = min(tile + self.tiles_a_task, n_tiles)
                    yield Task(prefixes[0], ranks.step, len(prefixes), tile, stop)

    def _prefix_ranks(self) -> Iterator[range]:
        index, stride = self.shard
        if self.line.is_open or self.n_chosen == 1:
            yield range(index, self.line.n_prefixes(self.n_chosen, self.suffix_order), stride)
            return
        # Only some of these prefixes start a set. A shard that takes them by their last factor
        # can still count its sets.
        places = range(index, len(self.line.factors) - self.suffix_order, stride)
        for turn in _scrambled(len(places)):
            yield range(*self.binomials[self.n_chosen, places[turn] : places[turn] + 2].tolist())

    def cycles(self, task: Task) -> float:
        return task.n_prefixes * (task.stop_tile - task.first_tile) * self.visit_cycles

    def _n_suffixes(self, prefix: int) -> int:
        n_passed = (
            self.binomials[self.n_chosen].searchsorted(prefix, "right") if self.n_chosen else 0
        )
        return math.comb(
            min(len(self.line.factors) - int(n_passed), self.line.n_trailing), self.suffix_order
        )


def _scrambled(count: int) -> Iterator[int]:
    """Later prefixes cost more. Mixing them in lets the early pace foretell the time left."""
    if count < 16:
        return iter(range(count))
    step = count * 382 // 1000
    while math.gcd(step, count) > 1:
        step += 1
    return (turn * step % count for turn in range(1, count + 1))


def line_up(line: Line, layout: Layout) -> Line:
    """A prefix costs by its uncommon subjects, and a suffix by its levels."""
    return line.sorted_by(layout.n_uncommon, -np.maximum(layout.n_seen, 3))


def make_plan(
    layout: Layout,
    scoring: Scoring,
    line: Line,
    included: tuple[int, ...],
    order: int,
    top: int,
    shard: tuple[int, int],
    permuted: bool,
    cuts: Cuts | None = None,
) -> Plan:
    """``cuts`` are given when a checkpoint has fixed them."""
    n, n_free, size = layout.n_subjects, len(line.factors), order - len(included)
    n_sets, levels, method = (
        line.n_sets(size),
        layout.n_levels[line.factors],
        Method.of(layout, scoring),
    )
    weighted = layout.residuals is not None and method is not Method.ERRORS
    if cuts and (cuts.suffix_order not in _suffix_orders(size) or min(cuts[1:]) < 1):
        raise ValueError(f"The checkpoint is damaged: no search is cut as {cuts}.")
    suffix_order = cuts.suffix_order if cuts else _suffix_order(layout, scoring, line, size)
    n_chosen = size - suffix_order
    included_cells = math.prod(layout.n_levels[list(included)].tolist())
    prefix_cells = included_cells * _most_cells(levels, n_chosen)
    suffix_cells = _most_cells(levels[n_chosen:], suffix_order)
    if method is not Method.ERRORS:  # every lane of a tile then takes the same shape
        suffix_cells = int(levels[n_chosen:].max(initial=1)) ** suffix_order

    n_segments = 2 * layout.n_strata * (layout.n_folds if scoring.by_fold else 1)
    lines_a_subject = 1
    if weighted:  # a list for each signed digit
        n_segments, lines_a_subject = _DIGIT_LISTS, 1 + MOST_DIGITS
    rows_a_cell = 2 * n_segments if method is Method.ERRORS else 3 * prefix_cells
    screen_bytes = suffix_cells * (32 * n + 1024 * rows_a_cell)
    screened = size > 1 and n_sets >= _FEWEST_SETS_TO_SCREEN and screen_bytes <= _SCREEN_BYTES
    memo_a_visit = 2 * LANES * min(n, prefix_cells * layout.n_strata) * suffix_cells
    remembers = permuted and screened and not scoring.by_fold and n <= _MAX_LIST
    most_visits = _MEMO_BYTES // memo_a_visit if remembers and method is Method.ERRORS else 0

    usual = int(levels[n_free // 2]) if n_free else 1
    n_rows, n_columns = included_cells * usual**n_chosen, usual**suffix_order
    exact_cycles = min(n_rows * n_columns, n) * (50 + n / 32 + 8 * len(layout.bounds))
    if weighted:
        exact_cycles = min(n_rows * n_columns, n) * n / 16 + 4 * n
    visit_cycles = LANES * exact_cycles
    if screened:
        # The more cells a table has, the more its fit flatters it, and the more sets pass.
        passing = min(1, n_rows * n_columns / min(600, n / 3)) ** 2
        visit_cycles *= passing if scoring.criterion.validated else 0
        visit_cycles += n_columns * (lines_a_subject * n / 2 + 200 * min(n, n_rows * n_segments))

    if cuts is None:
        n_prefixes = -(-line.n_prefixes(n_chosen, suffix_order) // shard[1])
        n_tiles = -(-math.comb(min(n_free - n_chosen, line.n_trailing), suffix_order) // LANES)
        most_prefixes = _LIST_BYTES // (
            4 * (lines_a_subject * n + 13 * min(n, (prefix_cells + 1) * n_segments))
        )
        sizes = _task_sizes(n_prefixes, n_tiles, visit_cycles, screened, most_prefixes, most_visits)
        cuts = Cuts(suffix_order, *sizes)
    visits_a_task = cuts.block_size * cuts.tiles_a_task

    return Plan(
        order=order,
        included=included,
        line=line,
        method=method,
        has_losses=method is Method.ERRORS and scoring.criterion.validated and scoring.pooled,
        top=min(top, n_sets),
        n_lists=layout.n_folds if scoring.criterion.by_training_part else 1,
        shard=shard,
        suffix_order=suffix_order,
        block_size=cuts.block_size,
        tiles_a_task=cuts.tiles_a_task,
        screened=screened,
        memo_bytes=visits_a_task * memo_a_visit if visits_a_task <= most_visits else 0,
        prefix_cells=prefix_cells,
        suffix_cells=suffix_cells,
        binomials=_binomials(max(n_chosen, suffix_order), n_free),
        visit_cycles=visit_cycles,
        exact_cycles=exact_cycles,
    )


def _most_cells(levels: NDArray[np.int32], size: int) -> int:
    return math.prod(np.sort(levels)[::-1][:size].tolist())


def _task_sizes(
    n_prefixes: int,
    n_tiles: int,
    visit_cycles: float,
    screened: bool,
    most_prefixes: int,
    most_visits: int,
) -> tuple[int, int]:
    """Many prefixes spread the cost of each tile, and many tiles that of each prefix's lists. But
    tasks must be short, enough for the threads, and within the memory for lists and the memo."""
    fewest_tiles = min(_FEWEST_TILES if screened else 1, n_tiles)
    block_size = 512 if n_tiles >= _FEWEST_TILES else 1024
    block_size = min(block_size, max(n_prefixes // 16, 256))
    in_time = int(4 * _TASK_CYCLES / (fewest_tiles * visit_cycles))
    block_size = max(1, min(block_size, n_prefixes, most_prefixes, in_time))
    visits = min(_TASK_CYCLES / visit_cycles, n_prefixes * n_tiles / 32)
    tiles_a_task = min(max(int(visits / block_size), fewest_tiles), n_tiles)
    if most_visits >= 64 * _FEWEST_TILES_WITH_MEMO:
        tiles_a_task = min(tiles_a_task, max(most_visits // block_size, _FEWEST_TILES_WITH_MEMO))
        block_size = min(block_size, most_visits // tiles_a_task)
    return block_size, tiles_a_task


def _suffix_orders(size: int) -> tuple[int, ...]:
    return (1, 2) if size >= 3 else (min(size, 1),)


def _suffix_order(layout: Layout, scoring: Scoring, line: Line, size: int) -> int:
    """Suffixes of two factors fill the lanes where single ones would leave most of them empty."""
    levels = layout.n_levels[line.factors]
    by_errors = Method.of(layout, scoring) is Method.ERRORS
    allowed = not scoring.criterion.over_subsets if by_errors else levels.max(initial=0) <= 4
    if 2 not in _suffix_orders(size) or not allowed or not line.is_open:
        return _suffix_orders(size)[0]
    lanes_a_prefix = (len(levels) - size + 1) / size
    tile_bytes = 32 * layout.n_subjects * int(levels[len(levels) // 2]) ** 2
    return 2 if lanes_a_prefix < LANES * (1.5 if tile_bytes <= _CACHED_TILE_BYTES else 0.75) else 1


def _binomials(max_size: int, n: int) -> NDArray[np.int64]:
    table = np.zeros((max_size + 1, n + 1), np.int64)
    table[0] = 1
    for size in range(1, max_size + 1):
        np.cumsum(table[size - 1, :-1], out=table[size, 1:])
    return table

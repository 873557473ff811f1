"""The error of a measure of dependence between two rare events that hardly ever coincide.

A sample with no coincidence has a slightly negative correlation, and so has every reweighting of
it. Its replicates agree closely, although one coincidence would outweigh all that they show.
"""

from collections.abc import Callable

import numpy as np

from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Mask

# With no event seen, up to three are plausible at 95%, and that is about two standard errors.
_UNSEEN_EVENTS = 1.5
_ENOUGH_COINCIDENCES = 10


def _median(series: Series, column: int) -> float:
    return float(series.ranking(column).ascending[series.n // 2])


def _events(series: Series, column: int) -> Mask | None:
    """The rows that differ from a value held by most rows, if there is such a value."""
    ranking = series.ranking(column)
    if ranking.n_groups > (series.n + 1) // 2:
        return None
    events: Mask = series.columns[column] != _median(series, column)
    return events if 0 < 2 * events.sum() < series.n else None


def _typical(series: Series, column: int, events: Mask) -> int:
    """The event whose size is nearest to their root mean square."""
    rows = np.flatnonzero(events)
    values = series.columns[column]
    sizes = np.abs(values[rows] - _median(series, column))
    return int(rows[np.abs(sizes - np.sqrt(np.mean(sizes**2))).argmin()])


def _run_length(events: Mask) -> float:
    return float(events.sum() / max(np.sum(events & ~np.roll(events, 1)), 1))


def coincidence_error(series: Series, statistic: Callable[[Series], float]) -> float:
    """The least standard error, from what one more coincidence would change. Usually it is 0."""
    x, y = _events(series, 0), _events(series, 1)
    if x is None or y is None or (x & y).sum() >= _ENOUGH_COINCIDENCES:
        return 0.0
    if not (x & ~y).any() or not (y & ~x).any():
        return 0.0
    rows = [_typical(series, 0, x & ~y), _typical(series, 1, y & ~x)]
    columns = series.columns.copy()
    columns[1, rows] = columns[1, rows[::-1]]
    swapped = Series(columns, series.names, series.chain_starts)
    # Events that come in runs coincide in runs.
    rows_at_once = min(_run_length(x), _run_length(y))
    return _UNSEEN_EVENTS * rows_at_once * abs(statistic(swapped) - statistic(series))

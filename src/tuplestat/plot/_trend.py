"""Figures of a trend, of a change and of two samples."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tuplestat.plot._bootstrap import Floats, _axes, _legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_MARKED = 400  # values; more are only joined by a line
_MOST_BAND_POINTS = 500


def _series(ax: Axes, places: NDArray[Any], values: Floats, name: str, timed: bool) -> None:
    marker = "." if len(values) <= _MOST_MARKED else ""
    ax.plot(places, values, marker=marker, markersize=4, linewidth=0.7, color="0.45")
    ax.set_xlabel("Time" if timed else "Row")
    ax.set_ylabel(name, parse_math=False)
    ax.margins(x=0.01)
    if places.dtype.kind == "M":
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))


def plot_trend(
    times: NDArray[Any] | None,
    values: Floats,
    lines: Floats,
    name: str,
    label: str,
    level: float,
    ax: Axes | None,
) -> Axes:
    """``lines`` are those of the slope and of its interval's two ends."""
    ax = _axes(ax)
    places = np.arange(len(values)) if times is None else times
    _series(ax, places, values, name, times is not None)
    drawn = np.unique(np.linspace(0, len(values) - 1, _MOST_BAND_POINTS).astype(np.intp))
    line = ax.plot(places[drawn], lines[0, drawn], color="C3", linewidth=2)[0]
    band = ax.fill_between(
        places[drawn], *lines[1:, drawn], color="C3", alpha=0.2, linewidth=0, zorder=2
    )
    _legend(ax, [line, band], [label, f"Slopes in the {100 * level:g}% interval"])
    return ax


def plot_slopes(
    names: Sequence[str],
    slopes: Floats,
    ends: Floats,
    marked: NDArray[np.bool_],
    unit: str,
    level: float,
    ax: Axes | None,
) -> Axes:
    """A row for each column, with the ``marked`` ones in colour."""
    ax, rows = _axes(ax), np.arange(len(names))
    ax.axvline(0, color="0.75", linewidth=0.8)
    handles = [
        ax.hlines(rows, *ends, color="0.45", linewidth=1),
        ax.plot(slopes[marked], rows[marked], "o", color="C3", markersize=5)[0],
    ]
    ax.plot(slopes[~marked], rows[~marked], "o", color="0.45", markersize=3)
    ax.set_yticks(rows, names, parse_math=False, fontsize=10 if len(names) <= 20 else 6)
    ax.set(xlabel=f"Slope per {unit}", ylim=(len(names) - 0.5, -0.5))
    _legend(ax, handles, [f"{100 * level:g}% interval", "Trend at a false discovery rate of 5%"])
    return ax


def plot_change(
    places: NDArray[Any],
    values: Floats,
    before: int,
    levels: tuple[float, float] | None,
    name: str,
    label: str,
    timed: bool,
    ax: Axes | None,
) -> Axes:
    """A series or its cumulative sum, with a line after the first ``before`` values."""
    ax = _axes(ax)
    _series(ax, places, values, name, timed)
    handles, labels = [ax.axvline(places[before - 1], color="C3", linewidth=1.5)], [label]
    if levels is not None:
        for ends, level in zip(([0, before - 1], [before, -1]), levels, strict=True):
            (line,) = ax.plot(places[ends], [level, level], color="C0", linewidth=2)
        handles, labels = [*handles, line], [*labels, "Medians"]
    _legend(ax, handles, labels)
    return ax


def plot_sides(estimates: tuple[float, float], name: str, label: str, ax: Axes | None) -> Axes:
    """The estimates before and after a change, without the series."""
    ax = _axes(ax)
    ax.hlines(estimates, [-1, 0], [0, 1], color="C0", linewidth=2)
    ax.set_xticks([-0.5, 0.5], ["Before", "After"])
    ax.set_ylabel(name, parse_math=False)
    _legend(ax, [ax.axvline(0, color="C3", linewidth=1.5)], [label])
    return ax


def plot_samples(
    samples: Sequence[Floats], names: Sequence[str], label: str, ax: Axes | None
) -> Axes:
    """The distribution functions of two samples."""
    ax = _axes(ax)
    _legend(ax, [ax.ecdf(sample, compress=False) for sample in samples], names)
    ax.set_xlabel(label, parse_math=False)
    ax.set_ylabel("Share at or below")
    return ax

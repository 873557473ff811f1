"""Figures of a bootstrap: its blocks, its replicates, a band and a matrix."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._extras import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Floats = NDArray[np.float64]
_MOST_BOUNDARIES = 400
_MOST_LABELS = 40
_MOST_WRITTEN_COLUMNS = 10


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        _, ax = import_extra("matplotlib.pyplot", "plot").subplots(layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Above the axes, where it hides no data."""
    legend = ax.legend(
        handles, labels, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def plot_blocks(
    columns: Floats, names: Sequence[str], labels: NDArray[np.intp] | None, ax: Axes | None = None
) -> Axes:
    """The first few columns against time, with a line where the block changes, if known."""
    ax = _axes(ax)
    lines = [ax.plot(column, linewidth=0.7)[0] for column in columns[:5]]
    ax.set_xlabel("Row")
    ax.margins(x=0)
    if labels is None:
        _legend(ax, lines, names[:5])
        return ax
    changes = np.flatnonzero(np.diff(labels)) + 0.5
    shown = changes[:: -(-max(len(changes), 1) // _MOST_BOUNDARIES)]
    cuts = ax.vlines(
        shown, 0, 1, transform=ax.get_xaxis_transform(), color="0.75", linewidth=0.6, zorder=0
    )
    thinned = f" ({len(shown):,} of {len(changes):,})" if len(shown) < len(changes) else ""
    _legend(ax, [*lines, cuts], [*names[:5], f"Block boundaries{thinned}"])
    return ax


def plot_distribution(
    name: str, replicates: Floats, statistic: float, ends: Floats, level: float, ax: Axes | None
) -> Axes:
    """A histogram of the replicates, over the interval."""
    ax = _axes(ax)
    bars = ax.hist(replicates, bins=min(50, int(len(replicates) ** 0.5)), color="0.7")[2]
    finite = np.where(np.isfinite(ends), ends, ax.get_xlim())
    span = ax.axvspan(*finite, color="C0", alpha=0.2, zorder=0)
    line = ax.axvline(statistic, color="C3", linewidth=2)
    _legend(ax, [bars, line, span], ["Replicates", "Statistic", f"{100 * level:g}% interval"])
    ax.set_xlabel(name, parse_math=False)
    ax.set_ylabel("Replicates")
    return ax


def plot_band(
    names: Sequence[str],
    grid: Floats | None,
    statistics: Floats,
    pointwise: Floats,
    band: Floats,
    level: float,
    ax: Axes | None,
) -> Axes:
    """A curve over ``grid`` if the statistics are its points, and otherwise a row for each."""
    ax = _axes(ax)
    drawn = np.concatenate([statistics, pointwise.ravel(), band.ravel()])
    drawn = drawn[np.isfinite(drawn)]
    limits = drawn.min() - 0.05 * np.ptp(drawn), drawn.max() + 0.05 * np.ptp(drawn)
    band, pointwise = band.clip(*limits), pointwise.clip(*limits)  # infinite ends reach the edge
    handles: list[Any]
    curves = {re.sub(r"(<=|,) [-+.e\d]+\)(?=\(|$)", r"\1 t)", name) for name in names}
    if grid is not None and len(grid) > 1 and len(curves) == 1:
        order = np.argsort(grid)
        handles = [
            ax.plot(grid[order], statistics[order], ".-", color="C0")[0],
            ax.fill_between(grid[order], *pointwise[:, order], color="C0", alpha=0.3, linewidth=0),
            ax.fill_between(grid[order], *band[:, order], color="C0", alpha=0.15, linewidth=0),
        ]
        ax.set_ylabel(curves.pop(), parse_math=False)
        ax.set(xlabel="t", ylim=limits)
    else:
        rows = np.arange(len(names))
        handles = [
            ax.plot(statistics, rows, "o", color="k", markersize=4, zorder=3)[0],
            ax.hlines(rows, *pointwise, color="C0", linewidth=4),
            ax.hlines(rows, *band, color="C0", linewidth=1),
        ]
        step = -(-len(names) // _MOST_LABELS)
        ax.set_yticks(rows[::step], names[::step], parse_math=False)
        ax.set(xlim=limits, ylim=(len(names) - 0.5, -0.5))
    percent = f"{100 * level:g}%"
    _legend(ax, handles, ["Statistic", f"{percent} pointwise", f"{percent} simultaneous"])
    return ax


def plot_matrix(
    names: Sequence[str], values: Floats, marked: NDArray[np.bool_], alpha: float, ax: Axes | None
) -> Axes:
    """A heat map of correlations, with a star on the marked entries."""
    ax = _axes(ax)
    image = ax.imshow(values, cmap="RdBu_r", vmin=-1, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="Kendall's tau-b")
    ticks = range(0, len(names), -(-len(names) // _MOST_LABELS))
    shown, size = [names[tick] for tick in ticks], 10 if len(ticks) <= 20 else 6
    ax.set_xticks(ticks, shown, rotation=90, fontsize=size, parse_math=False)
    ax.set_yticks(ticks, shown, fontsize=size, parse_math=False)
    colours = np.where(np.abs(values) > 0.6, "white", "black")
    if len(names) <= _MOST_WRITTEN_COLUMNS:
        for row, column in np.argwhere(np.isfinite(values)):
            text = f"{values[row, column]:.2f}" + "*" * int(marked[row, column])
            colour = colours[row, column]
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=8)
    else:
        rows, columns = np.nonzero(marked)
        area = (100 / len(names)) ** 2
        ax.scatter(columns, rows, area, colours[marked].tolist(), marker="*", linewidths=0)
    ax.spines[:].set_visible(False)
    ax.set_title(f"* family-wise p at most {alpha:g}")
    return ax

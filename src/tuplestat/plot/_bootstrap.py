"""Figures of a bootstrap: its series, its replicates, a band, a correlogram and a matrix."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._extras import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from tuplestat.ustat._data._series import Series
    from tuplestat.ustat._intervals import Estimate

Floats = NDArray[np.float64]
_MOST_BOUNDARIES = 400
_MOST_LABELS = 40
_MOST_PANELS = 8
_MOST_NAMED_CHAINS = 10
_LONGEST_LABEL = 40
_LIKE_SCALE = 30  # a panel's span, over the narrowest of its intervals
_MOST_WRITTEN_COLUMNS = 10


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        _, ax = import_extra("matplotlib.pyplot", "plot").subplots(layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str], columns: int = 3) -> None:
    """Above the axes, where it hides no data."""
    legend = ax.legend(
        handles, labels, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def _short(name: object, most: int = _LONGEST_LABEL) -> str:
    text = str(name)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def _panels(ax: Axes | None, heights: Sequence[float], *, sharex: bool = False) -> list[Axes]:
    """Axes above each other, in a new figure or in the place of ``ax``. Heights are in inches."""
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "plot")
        figure = pyplot.figure(figsize=(6.4, max(2.2, sum(heights) + 0.8)), layout="constrained")
        ax = figure.add_subplot()
    panels, place = [ax], ax.get_subplotspec()
    if len(heights) > 1:
        if place is None:
            raise ValueError("This figure has several panels, so ax must be a subplot.")
        grid = place.subgridspec(len(heights), 1, height_ratios=heights)
        ax.set_subplotspec(grid[0])
        panels += [
            ax.figure.add_subplot(grid[k], sharex=ax if sharex else None)
            for k in range(1, len(heights))
        ]
    for panel in panels[:-1] if sharex else ():
        panel.tick_params(labelbottom=False)
    return [_axes(panel) for panel in panels]


def _time_axis(series: Series, ax: Axes) -> tuple[NDArray[Any], str]:
    if series.times is None:
        steps = np.arange(series.n) - np.repeat(series.chain_starts, series.chain_lengths)
        return steps, "Row" if len(series.chain_starts) == 1 else "Row of the chain"
    if series.times.dtype.kind != "M":
        return series.times, "Time"
    dates = import_extra("matplotlib.dates", "plot")
    ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(maxticks=9))
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    return dates.date2num(series.times), "Date"


def plot_series(series: Series, labels: NDArray[np.intp] | None, ax: Axes | None) -> Axes:
    """The first few columns against time: chains in their own colours, or the blocks of one."""
    names, count = series.names[:5], len(series.chain_starts)
    panels = _panels(ax, [max(1.3, 3.4 / len(names))] * len(names), sharex=True)
    times, what = _time_axis(series, panels[-1])
    spans = np.diff(times)
    breaks = np.flatnonzero(spans > 5 * np.median(np.abs(spans))) + 1  # no line crosses a long gap
    chain = np.insert(np.repeat(np.arange(count), series.chain_lengths), breaks, -1)
    along = np.insert(times.astype(float), breaks, np.nan)
    edges = np.append(np.flatnonzero(np.diff(np.maximum.accumulate(chain), prepend=-1)), len(chain))
    changes = np.flatnonzero(np.diff(labels)) if labels is not None and count == 1 else np.arange(0)
    shown = changes[:: -(-max(len(changes), 1) // _MOST_BOUNDARIES)]
    for panel, name, column in zip(panels, names, series.columns, strict=False):
        values = np.insert(column, breaks, np.nan)
        style: dict[str, Any] = {"linewidth": 0.7, "alpha": 1 if count == 1 else 0.7}
        lines = [panel.plot(along[a:b], values[a:b], **style)[0] for a, b in pairwise(edges)]
        panel.set_ylabel(_short(name, 16 if len(names) > 1 else 36), parse_math=False)
        panel.margins(x=0)
        if len(shown):
            at, across = (times[shown] + times[shown + 1]) / 2, panel.get_xaxis_transform()
            cuts = panel.vlines(at, 0, 1, transform=across, color="0.75", linewidth=0.6, zorder=0)
    panels[-1].set_xlabel(what)
    if len(shown):
        thinned = f" ({len(shown):,} of {len(changes):,})" if len(shown) < len(changes) else ""
        _legend(panels[0], [cuts], [f"Block boundaries{thinned}"])
    elif 1 < count <= _MOST_NAMED_CHAINS:
        _legend(panels[0], lines, [f"Chain {k + 1}" for k in range(count)], columns=5)
    return panels[0]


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
    ax.set_xlabel(_short(name, 70), parse_math=False)
    ax.locator_params(axis="x", nbins=6)
    ax.set_ylabel("Replicates")
    return ax


def _curve(estimate: Estimate) -> str | None:
    """The name that the points of one curve share."""
    name = re.sub(r"(<=|,) [-+.e\d]+\)(?=\(|$)", r"\1 t)", estimate.name)
    return None if estimate.place is None or name == estimate.name else name


def _fitted(numbers: Floats) -> tuple[Floats, tuple[float, float]]:
    """The limits of an axis, and the numbers with infinite ends brought to them."""
    drawn = numbers[np.isfinite(numbers)]
    margin = 0.05 * (np.ptp(drawn) or 1.0)
    limits = float(drawn.min() - margin), float(drawn.max() + margin)
    return numbers.clip(*limits), limits


def _of_like_scale(estimates: Sequence[Estimate], numbers: Floats) -> list[list[int]]:
    """Each curve, and the statistics of one range whose intervals all show on a common axis."""
    curves = Counter(map(_curve, estimates))
    groups: list[tuple[object, list[int]]] = []
    for k, estimate in enumerate(estimates):
        is_point = _curve(estimate) is not None and curves[_curve(estimate)] > 1
        kind = _curve(estimate) if is_point else estimate.bounds
        for own, members in groups:
            if own == kind and (is_point or np.isfinite(estimate.bounds).all()):
                break
            if own == kind:
                narrowest = 4 * min(estimates[j].standard_error for j in (k, *members))
                if np.ptp(_fitted(numbers[:, [k, *members]])[1]) <= _LIKE_SCALE * narrowest:
                    break
        else:
            groups.append((kind, members := []))
        members.append(k)
        if len(groups) > _MOST_PANELS:
            return [list(range(len(estimates)))]
    return [members for _, members in groups]


def _interval_legend(ax: Axes, handles: Sequence[Any], level: float) -> None:
    percent = f"{100 * level:g}%"
    _legend(ax, handles, ["Statistic", f"{percent} pointwise", f"{percent} simultaneous"])


def plot_band(
    estimates: Sequence[Estimate], numbers: Floats, level: float, ax: Axes | None
) -> Axes:
    """Curves, and a row for each other statistic.

    ``numbers`` holds the statistics, the two pointwise ends and the two ends of the band.
    """
    groups = _of_like_scale(estimates, numbers)
    curves = [{_curve(estimates[k]) for k in group} for group in groups]
    names = [
        found.pop() if len(found) == 1 < len(group) else None
        for found, group in zip(curves, groups, strict=True)
    ]
    heights = [
        max(2, 3.6 / len(groups)) if name else 0.5 + 0.22 * min(len(group), _MOST_LABELS)
        for name, group in zip(names, groups, strict=True)
    ]
    panels = _panels(ax, heights)
    handles: list[Any]
    for panel, group, name in zip(panels, groups, names, strict=True):
        own, limits = _fitted(numbers[:, group])
        if name:
            grid = np.array([estimates[k].place for k in group])
            grid, own = np.sort(grid), own[:, np.argsort(grid)]
            handles = [
                panel.plot(grid, own[0], ".-", color="C0")[0],
                panel.fill_between(grid, *own[1:3], color="C0", alpha=0.3, linewidth=0),
                panel.fill_between(grid, *own[3:], color="C0", alpha=0.15, linewidth=0),
            ]
            panel.set_ylabel(
                textwrap.fill(_short(name), 40 // min(len(groups), 2)), parse_math=False
            )
            panel.set(xlabel="t", ylim=limits)
        else:
            rows = np.arange(len(group))
            handles = [
                panel.plot(own[0], rows, "o", color="k", markersize=4, zorder=3)[0],
                panel.hlines(rows, *own[1:3], color="C0", linewidth=4),
                panel.hlines(rows, *own[3:], color="C0", linewidth=1),
            ]
            step = -(-len(group) // _fitting_labels(panel, ax is None))
            labels = [_short(estimates[k].name) for k in group[::step]]
            panel.set_yticks(rows[::step], labels, parse_math=False)
            panel.set(xlim=limits, ylim=(len(group) - 0.5, -0.5))
            panel.locator_params(axis="x", nbins=5)
        if panel is panels[0]:
            _interval_legend(panel, handles, level)
            panel.get_legend().set_loc("lower right")  # type: ignore[union-attr]
            panel.get_legend().set_bbox_to_anchor((1, 1))  # type: ignore[union-attr]
    return panels[0]


def _fitting_labels(ax: Axes, is_sized: bool) -> int:
    """Our own figures are sized for their labels. A user's axes take as many as fit."""
    return _MOST_LABELS if is_sized else max(1, int(ax.bbox.height / ax.figure.dpi / 0.17))


def plot_correlogram(
    estimates: Sequence[Estimate],
    lags: Sequence[int],
    numbers: Floats,
    level: float,
    ax: Axes | None,
) -> Axes:
    """The first few statistics against the lag. ``numbers`` is as for `plot_band`."""
    width = len(estimates) // len(lags)
    count = min(width, _MOST_PANELS)
    panels = _panels(ax, [max(1.4, 3.4 / count)] * count, sharex=True)
    for k, panel in enumerate(panels):
        own = _fitted(numbers[:, k::width])[0]
        handles = [
            panel.plot(lags, own[0], "o", color="k", markersize=min(4, 2 + 60 / len(lags)))[0],
            panel.vlines(lags, *own[1:3], color="C0", linewidth=min(4, 160 / len(lags)), zorder=1),
            panel.vlines(lags, *own[3:], color="C0", linewidth=min(1, 40 / len(lags)), zorder=1),
        ]
        if (null := estimates[k].null) is not None:
            panel.axhline(null, color="0.5", linewidth=0.8, zorder=0)
        name = estimates[k].name.removesuffix(f", lag {lags[0]}")
        panel.set_ylabel(_short(name).replace("(", "\n(", int(count > 1)), parse_math=False)
        panel.locator_params(axis="x", integer=True)
    panels[-1].set_xlabel("Lag")
    _interval_legend(panels[0], handles, level)
    return panels[0]


def plot_matrix(
    names: Sequence[str],
    lags: Sequence[int],
    values: Floats,
    marked: NDArray[np.bool_],
    alpha: float,
    ax: Axes | None,
) -> Axes:
    """A heat map of correlations, with a star on the marked entries. Lags stack their rows."""
    ax, names = _axes(ax), [_short(name, 20) for name in names]
    image = ax.imshow(values, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto" if lags else "equal")
    ax.figure.colorbar(image, ax=ax, label="Kendall's tau-b")
    by_row = [f"{name}[t-{lag}]" for lag in lags for name in names] or names
    for axis, labels, angle in ((ax.xaxis, names, 90), (ax.yaxis, by_row, 0)):
        step, size = -(-len(labels) // 30), 10 if len(labels) <= 16 else 6
        ticks = range(0, len(labels), step)
        axis.set_ticks(ticks, labels[::step], rotation=angle, fontsize=size, parse_math=False)
    colours = np.where(np.abs(values) > 0.6, "white", "black")
    if len(names) <= _MOST_WRITTEN_COLUMNS and len(values) <= 2 * _MOST_WRITTEN_COLUMNS:
        size = 8 if len(names) <= 7 else 6
        for row, column in np.argwhere(np.isfinite(values)):
            text = f"{values[row, column]:.2f}" + "*" * int(marked[row, column])
            colour = colours[row, column]
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=size)
    else:
        rows, columns = np.nonzero(marked)
        area = (100 / len(values)) ** 2
        ax.scatter(columns, rows, area, colours[marked].tolist(), marker="*", linewidths=0)
    ax.spines[:].set_visible(False)
    ax.set_title(f"* family-wise p at most {alpha:g}")
    return ax

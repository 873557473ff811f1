"""Figures of MDR results: a rule's grid of bars, and sets with their intervals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tuplestat._core._errors import InputError, Remedy
from tuplestat._core._extras import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RED, BLUE = "#b2182b", "#2166ac"
_CASE, _CONTROL = RED, BLUE
_HIGH, _LOW, _EMPTY = "#bdbdbd", "#f0f0f0", "white"
_PANEL_GAP = 0.25  # in cells
_MOST_CELLS = 1024
_BAR_ROOM = 0.3  # of a cell, on either side of its middle
_SUBJECTS_TO_SCALE = 5


def new_axes(width: float, height: float) -> Axes:
    pyplot = import_extra("matplotlib.pyplot", "plot")
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def plot_intervals(
    labels: Sequence[str],
    estimates: ArrayLike,
    low: ArrayLike,
    high: ArrayLike,
    *,
    reference: ArrayLike,
    reference_label: str,
    xlabel: str,
    level: float,
    ax: Axes | None = None,
) -> Axes:
    """One row a label, from the top. An estimate may lie outside its interval."""
    ax = new_axes(7.5, 1.5 + 0.28 * len(labels)) if ax is None else ax
    rows = np.arange(len(labels))
    ax.hlines(rows, low, high, color=_CONTROL, linewidth=2.5, label=f"{100 * level:g}% interval")
    ax.plot(estimates, rows, "o", color="black", markersize=4.5, label="cross-validated")
    edges = np.column_stack([rows - 0.5, rows + 0.5]).ravel()
    ax.plot(np.repeat(reference, 2), edges, "--", color=_CASE, linewidth=1, label=reference_label)
    ax.set_yticks(rows, labels, parse_math=False)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.set_xlabel(xlabel)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, fontsize="small")
    return ax


def _draw_grid(
    names: Sequence[Any],
    levels: Sequence[Sequence[Any]],
    occupied: NDArray[np.bool_],
    high: NDArray[np.bool_],
    ax: Axes | None,
) -> tuple[Axes, NDArray[np.floating], NDArray[np.floating], int]:
    """The shaded cells, in C order over ``levels``; their left and lower edges; a size of font.

    The first factor runs across and the second down. The third and the fourth repeat that panel
    across and down.
    """
    if len(names) > 4 or len(high) > _MOST_CELLS:
        raise InputError(
            "A rule's grid shows at most 4 factors and {most:,} cells, not {order} and {cells:,}. "
            "Read this one as a table, with {rule}.",
            most=_MOST_CELLS,
            order=len(names),
            cells=len(high),
            rule=Remedy("rule()", "--rule"),
        )
    shape = [*map(len, levels), 1, 1, 1][:4]
    column, row, panel_column, panel_row = np.indices(shape).reshape(4, -1)
    left = column + panel_column * (shape[0] + _PANEL_GAP)
    floor = -(row + panel_row * (shape[1] + _PANEL_GAP)) - 1
    width, height = left.max() + 1, -floor.min()
    if ax is None:
        inches = min(max(4.5 / max(width, height), 0.85), 1.6, 30 / max(width, height))
        ax = new_axes(max(width * inches + 1.2, 5), height * inches + 1.4)

    shades = np.where(high, _HIGH, np.where(occupied, _LOW, _EMPTY))
    ax.bar(left, 1, 1, floor, align="edge", color=shades, edgecolor="#555555", linewidth=0.6)
    ax.set(xlim=(-0.02, width + 0.02), ylim=(-height - 0.02, 0.02), xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    _label_factors(ax, names, levels, np.unique(left) + 0.5, np.unique(floor)[::-1] + 0.5)
    return ax, left, floor, 9 if width <= 5 else 7


def plot_rule(
    names: Sequence[Any],
    levels: Sequence[Sequence[Any]],
    cases: NDArray[np.integer],
    controls: NDArray[np.integer],
    high: NDArray[np.bool_],
    *,
    ax: Axes | None = None,
) -> Axes:
    """The classic grid, with a bar for each class in each cell."""
    occupied = cases + controls > 0
    ax, left, floor, font = _draw_grid(names, levels, occupied, high, ax)
    # Scaled by class, the taller bar marks the risk even when controls far outnumber cases.
    shares = [counts / max(counts.sum(), 1) for counts in (cases, controls)]
    tallest = max(np.max(shares), 1e-12)
    for counts, share, centre, color in zip(
        (cases, controls), shares, (0.3, 0.7), (_CASE, _CONTROL), strict=True
    ):
        heights = 0.78 * share / tallest
        ax.bar(left + centre, heights, 0.3, floor, color=color)
        for x, y, n in np.column_stack([left + centre, floor + heights + 0.01, counts])[occupied]:
            ax.text(x, y, f"{n:.0f}", ha="center", va="bottom", fontsize=font)
    entries = {"cases": _CASE, "controls": _CONTROL, "high risk": _HIGH, "low risk": _LOW}
    _add_key(ax, entries, "Bars: share of the class. Numbers: subjects.")
    return ax


def decimals_for(errors: NDArray[np.floating]) -> int:
    """Enough to show two digits of a typical standard error."""
    known = errors[errors > 0]
    return max(1 - math.floor(math.log10(np.median(known))), 0) if len(known) else 3


def plot_means(
    names: Sequence[Any],
    levels: Sequence[Sequence[Any]],
    sizes: NDArray[np.integer],
    means: NDArray[np.floating],
    errors: NDArray[np.floating],
    high: NDArray[np.bool_],
    *,
    quantity: str,
    ax: Axes | None = None,
) -> Axes:
    """The grid of a quantitative trait. In each cell a bar runs from the mean of all to its own."""
    ax, left, floor, font = _draw_grid(names, levels, sizes > 0, high, ax)
    known, decimals = ~np.isnan(means), decimals_for(errors)
    overall = np.average(means[known], weights=sizes[known]) if known.any() else 0.0
    above, reach = np.nan_to_num(means - overall), np.nan_to_num(errors)
    # A cell of a few subjects may lie far out, and would flatten all the other bars.
    telling = known & (sizes >= min(_SUBJECTS_TO_SCALE, sizes.max()))
    scale = _BAR_ROOM / ((np.abs(above) + reach)[telling].max(initial=0) or 1)
    tips, lows, highs = np.clip(
        scale * (above + np.outer([0, -1, 1], reach)), -_BAR_ROOM, _BAR_ROOM
    )
    centre, base = left + 0.5, floor + 0.5
    ax.bar(centre, tips, 0.36, base, color=np.where(high, _CASE, _CONTROL))
    ax.vlines(centre[known], (base + lows)[known], (base + highs)[known], "black", linewidth=1)
    ax.hlines(base[known], left[known] + 0.15, left[known] + 0.85, "#555555", linewidth=0.6)
    for k in np.flatnonzero(sizes):
        text = f"{means[k]:z.{decimals}f}" if known[k] else ""
        if not np.isnan(errors[k]):
            text += f" \N{PLUS-MINUS SIGN} {errors[k]:.{decimals}f}"
        size = min(font, 15 * font / max(len(text), 1))
        ax.text(centre[k], floor[k] + 0.96, text, ha="center", va="top", fontsize=size)
        ax.text(
            centre[k], floor[k] + 0.03, f"n = {sizes[k]}", ha="center", va="bottom", fontsize=font
        )
    title = f"The {quantity} \N{PLUS-MINUS SIGN} its standard error."
    if known.any():
        title += f"\nBars start at that of all cells, {overall:z.{decimals}f}."
    _add_key(ax, {"high": _HIGH, "low": _LOW}, title)
    return ax


def _label_factors(
    ax: Axes,
    names: Sequence[Any],
    levels: Sequence[Sequence[Any]],
    across: NDArray[np.floating],
    down: NDArray[np.floating],
) -> None:
    """The inner factors at the bottom and on the left; the outer ones opposite."""
    for place, (name, labels) in enumerate(zip(names, levels, strict=True)):
        centres = (across, down)[place % 2].reshape(-1, len(levels[place % 2]))
        texts = [str(label) for label in labels]
        if place < 2:
            axis, ticks, texts = (ax.xaxis, ax.yaxis)[place], centres.ravel(), texts * len(centres)
        else:
            outer = ax.secondary_xaxis("top") if place == 2 else ax.secondary_yaxis("right")
            outer.spines[:].set_visible(False)
            axis, ticks = (outer.xaxis, outer.yaxis)[place % 2], centres.mean(1)
        axis.set_ticks(ticks, texts, parse_math=False)
        axis.set_tick_params(length=0)
        if place % 2 == 0 and len(ticks) > 4 and max(map(len, texts)) > 8:
            axis.set_tick_params(labelrotation=90)
        axis.set_label_text(str(name), parse_math=False, fontweight="bold")


def _add_key(ax: Axes, entries: dict[str, str], title: str) -> None:
    from matplotlib.patches import Patch
    from matplotlib.transforms import offset_copy

    figure, labels = ax.get_figure(root=True), ax.xaxis.get_tightbbox()
    assert figure is not None
    below = 0 if labels is None else (ax.bbox.y0 - labels.y0) / figure.dpi
    legend = ax.legend(
        handles=[Patch(fc=c, ec="#555555", lw=0.6, label=text) for text, c in entries.items()],
        title=title,
        title_fontsize="small",
        fontsize="small",
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=offset_copy(ax.transAxes, figure, y=-below),
        ncols=4,
        frameon=False,
    )
    legend.get_title().set(parse_math=False, multialignment="center")

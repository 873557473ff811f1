"""Figures of a discovery: its signals on the genome, their tests, and the single factors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tuplestat.plot._mdr import BLUE, RED, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Floats = NDArray[np.float64]

_LOG_P = "\N{MINUS SIGN}log\N{SUBSCRIPT ONE}\N{SUBSCRIPT ZERO} p"
_GREY, _AMBER = "#8c8c8c", "#e08214"
_NAMED_SIGNALS = 6
_MOST_TICKS = 24


def plot_quantiles(
    expected: Floats, observed: Floats, inflation: float, *, ax: Axes | None = None
) -> Axes:
    ax = new_axes(5, 4.6) if ax is None else ax
    end = expected.max(initial=1)
    ax.plot([0, end], [0, end], color=RED, linewidth=1, label="chance")
    ax.plot(expected, observed, "o", color=BLUE, markersize=3, label="single factors")
    ax.set(xlabel=f"Expected {_LOG_P}", ylabel=f"Observed {_LOG_P}", xlim=(0, None), ylim=(0, None))
    ax.set_title(f"Inflation factor {inflation:.2f}")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, fontsize="small", loc="upper left")
    return ax


def plot_tests(
    labels: Sequence[str],
    heights: Mapping[str, Floats],
    threshold: float,
    *,
    ax: Axes | None = None,
) -> Axes:
    """One row a label, from the top, with a mark for each test."""
    ax = new_axes(7.5, 1.5 + 0.28 * len(labels)) if ax is None else ax
    rows = np.arange(len(labels))
    styles = {"joint": ("s", _GREY), "conditional": ("^", BLUE), "interaction": ("o", RED)}
    for test, (marker, color) in styles.items():
        ax.plot(heights[test], rows, marker, color=color, markersize=5, label=test)
    ax.axvline(threshold, color="black", linestyle="--", linewidth=1, label="5%, family-wise")
    ax.set_yticks(rows, labels, parse_math=False)
    ax.set(ylim=(len(labels) - 0.5, -0.5), xlim=(0, None), xlabel=f"Nominal {_LOG_P}")
    ax.grid(axis="y", color="#eeeeee")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, frameon=False, fontsize="small")
    return ax


def plot_map(
    labels: Sequence[str],
    places: Sequence[Sequence[tuple[str, int]]],
    heights: Floats,
    threshold: float,
    is_nearby: NDArray[np.bool_],
    chromosomes: Mapping[str, tuple[int, int]],
    *,
    ax: Axes | None = None,
) -> Axes:
    """A point for every two factors of a set, below the diagonal. ``heights`` are -log10 p."""
    ax = new_axes(7, 6.6) if ax is None else ax
    lengths = np.array([max(last - first, 1) for first, last in chromosomes.values()], float)
    edges = np.concatenate([[0], np.cumsum(lengths)])
    # One chromosome keeps its own positions.
    edges += next(iter(chromosomes.values()))[0] if len(chromosomes) == 1 else 0
    shift = {name: at - chromosomes[name][0] for name, at in zip(chromosomes, edges, strict=False)}
    points = [
        (row, *sorted([shift[a[0]] + a[1], shift[b[0]] + b[1]], reverse=True))
        for row, own in enumerate(places)
        for a, b in combinations(own if len(own) > 1 else [*own, *own], 2)
    ]
    rows, x, y = np.array(points, float).reshape(-1, 3).T / [[1], [1e6], [1e6]]
    rows, edges = rows.astype(int), edges / 1e6
    heights = np.nan_to_num(heights)
    passes = (heights >= threshold) & ~is_nearby
    sizes = 8 + 55 * np.minimum(heights / threshold, 1.5) ** 3
    for name, chosen, color in (
        ("not significant", ~passes & ~is_nearby, _GREY),
        ("nearby: a possible haplotype", is_nearby, _AMBER),
        ("interaction at 5%, family-wise", passes, RED),
    ):
        if (own := chosen[rows]).any():
            look = {"color": color, "alpha": 0.75, "linewidths": 0, "zorder": 3, "clip_on": False}
            ax.scatter(x[own], y[own], sizes[rows[own]], label=name, **look)  # type: ignore[arg-type]

    named = [row for row in np.argsort(-heights, kind="stable") if passes[row] and row in rows]
    for number, row in enumerate(named[:_NAMED_SIGNALS], 1):
        ax.plot([], [], " ", marker=f"${number}$", color=RED, label=f" {labels[row]}")
        for point in np.flatnonzero(rows == row):
            at = (x[point], y[point])
            ax.annotate(str(number), at, (0, 0), textcoords="offset points", ha="center",
                        va="center_baseline", color="white", fontsize=7, zorder=4)  # fmt: skip
    _draw_genome(ax, list(chromosomes), edges)
    if len(rows):
        title = f"Area grows with {_LOG_P}"
        look = {"frameon": False, "fontsize": "small", "title_fontsize": "small"}
        for text in ax.legend(loc="upper left", title=title, alignment="left", **look).get_texts():
            text.set_parse_math(False)
    return ax


def _draw_genome(ax: Axes, names: Sequence[str], edges: Floats) -> None:
    start, end = edges[0], edges[-1]
    ax.plot([start, end], [start, end], color="#555555", linewidth=0.8)
    ax.set(xlim=(start, end), ylim=(start, end), aspect="equal")
    ax.spines[["top", "left"]].set_visible(False)
    ax.yaxis.tick_right()
    ax.yaxis.set_label_position("right")
    title = "Chromosome" if len(names) > 1 else f"Chromosome {names[0]} (Mb)"
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_label_text(title, parse_math=False)
    if len(names) == 1:
        return
    ax.vlines(edges[1:-1], start, edges[1:-1], color="#e4e4e4", linewidth=0.6)
    ax.hlines(edges[1:-1], edges[1:-1], end, color="#e4e4e4", linewidth=0.6)
    ticks: dict[float, str] = {}
    for name, centre in zip(names, (edges[1:] + edges[:-1]) / 2, strict=True):
        if centre - max(ticks, default=-np.inf) > (end - start) / (1.5 * _MOST_TICKS):
            ticks[centre] = name.removeprefix("chr")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(list(ticks), list(ticks.values()), fontsize="small", parse_math=False)
        axis.set_tick_params(length=0)

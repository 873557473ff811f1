"""The figure of a replication."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._text import pvalue_text
from tuplestat.plot._mdr import BLUE, RED, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Floats = NDArray[np.float64]

# By scale: the axis's label, and the value of a rule that tells nothing.
_SCALES = {
    "accuracy": ("Balanced accuracy of the frozen rule", 0.5),
    "odds_ratio": ("Odds ratio of high against low risk", 1.0),
    "mean_difference": ("Mean of the high cells less the low", 0.0),
}


def plot_replication(
    labels: Sequence[str],
    estimates: Floats,
    low: Floats,
    high: Floats,
    pvalues: Floats,
    *,
    scale: str,
    ax: Axes | None = None,
) -> Axes:
    """One row a label, from the top. An interval without an end runs to the edge."""
    ax = new_axes(7.5, 1.5 + 0.28 * len(labels)) if ax is None else ax
    (xlabel, null), rows, holds = _SCALES[scale], np.arange(len(labels)), pvalues <= 0.05
    if scale == "odds_ratio":
        ends = np.concatenate([low, high, [null]])
        ends = ends[np.isfinite(ends) & (ends > 0)]
        edges = ends.min() / 1.3, ends.max() * 1.3
        low, high = np.clip([low, high], *edges)
        ax.set(xscale="log", xlim=edges)
        _mark_ratios(ax, edges[1] / edges[0])
    for chosen, colour, name in ((holds, BLUE, "replicates"), (~holds, "#969696", "not shown to")):
        if chosen.any():
            ax.hlines(rows[chosen], low[chosen], high[chosen], colour, linewidth=2.5, label=name)
    ax.plot(estimates, rows, "o", color="black", markersize=4.5)
    ax.axvline(null, linestyle="--", color=RED, linewidth=1, label="chance")
    ax.set_yticks(rows, labels, parse_math=False)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.set_xlabel(f"{xlabel}, with its 95% interval")
    ax.spines[["top", "right"]].set_visible(False)
    right = ax.secondary_yaxis("right")
    right.set_ticks(rows, [f"p = {pvalue_text(p)}".replace("= <", "< ") for p in pvalues])
    right.tick_params(length=0, labelsize="small")
    right.spines["right"].set_visible(False)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, fontsize="small")
    return ax


def _mark_ratios(ax: Axes, span: float) -> None:
    from matplotlib.ticker import LogLocator

    steps = (1, 1.5, 2, 3, 5, 7) if span < 30 else (1, 3) if span < 1000 else (1,)
    ax.xaxis.set_major_locator(LogLocator(subs=steps))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.minorticks_off()

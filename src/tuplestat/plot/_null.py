"""A test's null distribution, with the observed value."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from tuplestat._core._extras import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_BINS = 50


def plot_null(
    values: ArrayLike, observed: float, *, xlabel: str, title: str, ax: Axes | None = None
) -> Axes:
    """Draw a histogram of the finite resampled ``values`` and a line at ``observed``."""
    if ax is None:
        _, ax = import_extra("matplotlib.pyplot", "plot").subplots(layout="constrained")
    resampled = np.asarray(values, dtype=float).ravel()
    resampled = resampled[np.isfinite(resampled)]
    bins = min(_MAX_BINS, max(1, round(len(resampled) ** 0.5)))
    ax.hist(resampled, bins=bins, color="0.7", label=f"Null ({len(resampled):,} resamples)")
    ax.axvline(observed, ymax=0.86, color="C3", linewidth=2, label=f"Observed ({observed:.4g})")
    ax.set_xlabel(xlabel, parse_math=False)
    ax.locator_params(axis="x", nbins=6)  # small values make long labels
    ax.set_ylabel("Resamples")
    ax.set_title(title, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.margins(y=0.2)  # room for the legend
    ax.legend(loc="upper center", ncols=2, frameon=False)
    return ax

"""The listed sets by name: finding one, and reading its rule."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._errors import InputError, Remedy
from tuplestat.mdr._inference._fit import Floats, Mask
from tuplestat.mdr._inference._listing import Rows

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

FactorSet = tuple[Any, ...]
SetKey = int | str | Sequence[Any]

_FACTOR_COLUMNS = ("chromosome", "position", "allele_1", "allele_2")
_FEW_CELLS, _SUBJECTS_A_CELL = 100, 5
FEWEST_FOR_MEAN = 3


def is_sparse(n_cells: Any, n_subjects: Any) -> Any:
    """Such a table is little more than a list of its subjects' calls, so it is never stored."""
    return (n_cells > _FEW_CELLS) & (n_subjects < _SUBJECTS_A_CELL * n_cells)


def rounded(values: Floats, errors: Floats) -> Floats:
    """To the place of each standard error's first digit."""
    places = -np.floor(np.log10(np.where(errors > 0, errors, 1e-300)))
    scale = 10.0 ** np.clip(places, -100, 100)
    return np.where(errors > 0, np.round(values * scale) / scale, values)


def _storable_means(cell_means: Floats, shown: Mask) -> Floats:
    """Exact means would give back those that are withheld, by subtraction from the total."""
    means, errors = np.where(shown & ~np.isnan(cell_means[:, 1]), cell_means.T, np.nan)
    return np.column_stack([rounded(means, errors), rounded(errors, errors / 10)])


def storable_tables(
    counts: NDArray[np.integer],
    high_risk: Mask,
    first_cell: NDArray[np.integer],
    n_subjects: NDArray[np.integer],
    cell_means: Floats | None = None,
) -> dict[str, Any]:
    """``counts`` summed over the strata, and ``high_risk``, with zeros for sparse tables."""
    n_cells = np.diff(first_cell)
    kept = np.repeat(~is_sparse(n_cells, n_subjects), n_cells)
    summed = np.einsum("csy->cy", counts) * kept[:, None]
    if cell_means is not None:
        cell_means = _storable_means(cell_means, summed[:, 0] >= FEWEST_FOR_MEAN)
    return {"counts": summed, "high_risk": high_risk & kept, "cell_means": cell_means}


def label(members: FactorSet) -> str:
    return " x ".join(map(str, members))


@dataclass(frozen=True)
class Rules:
    """The fields are those of a `SearchResult`."""

    sets: list[FactorSet]
    factor_names: tuple[Any, ...]
    factor_levels: tuple[tuple[Any, ...], ...]
    loci: dict[str, list[Any]] | None
    counts: NDArray[np.integer]
    first_cell: NDArray[np.integer]
    high_risk: Mask
    cell_means: Floats | None

    @cached_property
    def factor_index(self) -> dict[Any, int]:
        return {name: index for index, name in enumerate(self.factor_names)}

    def row(self, key: SetKey) -> int:
        n = len(self.sets)
        if isinstance(key, Integral) and not isinstance(key, bool):
            if not -n <= int(key) < n:
                raise ValueError(f"There is no set {key}: the {n:,} listed are 0 to {n - 1:,}.")
            return int(key) % n
        members = _members(key)
        wanted = frozenset(members)
        for row, listed in enumerate(self.sets):
            if len(listed) == len(members) and wanted == frozenset(listed):
                return row
        raise InputError(
            "{set} is not among the {n:,} listed sets. {remedy}.",
            set=label(members),
            n=n,
            remedy=Remedy(
                "Score it with mdr.evaluate", "Raise --top, or name both sets with --evaluate"
            ),
        )

    def rows(self, keys: Sequence[SetKey]) -> Rows:
        return np.array([self.row(key) for key in self._keys(keys)], dtype=np.intp)

    def named(self, keys: Sequence[SetKey]) -> list[FactorSet]:
        """The members of each set, listed or not."""
        return [
            self.sets[self.row(key)] if isinstance(key, Integral) else _members(key)
            for key in self._keys(keys)
        ]

    def levels(self, row: int) -> list[tuple[Any, ...]]:
        return [self.factor_levels[self.factor_index[name]] for name in self.sets[row]]

    def columns(self, row: int) -> dict[str, Any]:
        cells = slice(*self.first_cell[row : row + 2])
        controls, cases = self.counts[cells].T.astype(np.int64)
        risk = np.where(self.high_risk[cells], "high", "low")
        if self.cell_means is not None:
            mean, error = self.cell_means[cells].T
            return {"subjects": controls, "mean": mean, "standard_error": error, "level": risk}
        return {"cases": cases, "controls": controls, "risk": risk}

    def frame(self, row: int) -> pd.DataFrame:
        import pandas as pd

        cells = pd.MultiIndex.from_product(self.levels(row), names=self.sets[row])
        return pd.DataFrame(self.columns(row), index=cells)

    def plain(self, row: int) -> dict[str, Any]:
        cells = list(itertools.product(*self.levels(row)))
        return {"set": self.sets[row], "cell": cells, **self.columns(row)}

    def plot(self, row: int, quantity: str, ax: Axes | None) -> Axes:
        from tuplestat.plot._mdr import plot_means, plot_rule

        rule = self.columns(row)
        if self.cell_means is not None:
            cells = rule["subjects"], rule["mean"], rule["standard_error"], rule["level"] == "high"
            return plot_means(self.sets[row], self.levels(row), *cells, quantity=quantity, ax=ax)
        cases, controls, high = rule["cases"], rule["controls"], rule["risk"] == "high"
        return plot_rule(self.sets[row], self.levels(row), cases, controls, high, ax=ax)

    def factor_columns(self, **more: Sequence[Any]) -> dict[str, Any]:
        """For a table with a row a set: each member's name, its locus, and ``more`` by factor."""
        loci, table = self.loci or {}, {}
        facts = {
            "factor": self.factor_names,
            **{k: loci[k] for k in _FACTOR_COLUMNS if k in loci},
            **more,
        }
        for place in range(max(map(len, self.sets))):
            at = [self.factor_index[s[place]] if place < len(s) else None for s in self.sets]
            for key, values in facts.items():
                name = f"factor_{place + 1}" + ("" if key == "factor" else f"_{key}")
                # Objects, so that whole numbers stay whole beside the gaps of lower orders.
                table[name] = np.fromiter((None if i is None else values[i] for i in at), object)
        return table

    def _keys(self, keys: Sequence[SetKey]) -> Sequence[SetKey]:
        """``keys``, or the rows that it marks if it is a mask such as the confidence set."""
        if isinstance(keys, np.ndarray) and keys.dtype == bool and keys.shape == (len(self.sets),):
            keys = np.flatnonzero(keys).tolist()
        if isinstance(keys, str) or not hasattr(keys, "__len__") or len(keys) == 0:
            raise TypeError(f"sets must be a list of one or more sets, not {keys!r}.")
        return keys


def _members(key: Any) -> FactorSet:
    if isinstance(key, str):
        return (key,)
    if not isinstance(key, Sequence | np.ndarray) or len(key) == 0:
        raise TypeError(f"Give a set as its place in .sets or as a tuple of names, not {key!r}.")
    if len(frozenset(key)) < len(key):
        raise ValueError(f"A set needs different factors, not {key!r}.")
    return tuple(key)

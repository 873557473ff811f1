"""Evaluates a user's kernel on tiles of tuples, and makes it symmetric."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import permutations
from typing import Any

import numpy as np

from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Floats, Indices, Mask
from tuplestat.ustat.summation import _compiled_tile

# Numbers in a tile. Smaller tiles suit the cache better, but then threads wait for the GIL.
_TILE_NUMBERS = 128_000
COMPILED_SIGNATURE = "double (double *, int, int, void *)"
MAX_SYMMETRISED_DEGREE = 7
_PROBED_TUPLES = 2**20
_FEWEST_PARTNERS, _MOST_PARTNERS = 16, 256

# (heads (r, degree - 1), last (1, c) or (r, 1), the argument that each member becomes) -> (r, c)
_Evaluate = Callable[[Indices, Indices, Sequence[int]], Floats]


def is_compiled(function: object) -> bool:
    """Whether it is a scipy.LowLevelCallable, without importing scipy."""
    return any(kind.__name__ == "LowLevelCallable" for kind in type(function).__mro__)


def _compiled(function: Any, series: Series) -> _Evaluate:
    capsule, data = tuple.__getitem__(function, 0), np.ascontiguousarray(series.columns.T)

    def evaluate(heads: Indices, last: Indices, slots: Sequence[int]) -> Floats:
        last = np.broadcast_to(last, (len(heads), last.shape[1]))
        return _compiled_tile(capsule, data, heads, last, np.array(slots, dtype=np.intp))

    return evaluate


def _broadcasting(function: Callable[..., Any], series: Series) -> _Evaluate:
    columns = series.columns
    hint = "x[..., 0] for a column and axis=-1 in sums" if len(columns) > 1 else "numpy.where"
    advice = f"It must work elementwise on arrays that broadcast: use NumPy's functions, and {hint}"

    def gather(rows: Indices) -> Floats:
        # Columns stay contiguous, so NumPy's inner loops run along the tile, not along a row.
        points = columns[0][rows] if len(columns) == 1 else columns.take(rows, 1).transpose(1, 2, 0)
        points.flags.writeable = False
        return points

    def evaluate(heads: Indices, last: Indices, slots: Sequence[int]) -> Floats:
        members = [*(heads[:, j, None] for j in range(heads.shape[1])), last]
        arguments = [gather(members[slots.index(slot)]) for slot in range(len(slots))]
        shape = (len(heads), last.shape[1])
        try:
            # Tiles include tuples that repeat a row, on which a kernel need not be defined.
            with np.errstate(all="ignore"):
                values = np.asanyarray(function(*arguments))
        except (TypeError, ValueError, IndexError) as error:
            raise TypeError(
                f"The kernel failed on {len(slots)} array(s) of observations ({error}). {advice}. "
                "Check also that its degree is its number of arguments."
            ) from error
        if values.dtype.kind not in "biuf":
            raise TypeError(f"The kernel must return real numbers, not {values.dtype} values.")
        if isinstance(values, np.ma.MaskedArray):
            values = np.where(values.mask, np.nan, values.data)
        if values.shape == shape:
            return np.ascontiguousarray(values, dtype=float)
        if values.shape not in ((shape[0], 1), (1, shape[1])):
            raise ValueError(
                f"The kernel returned shape {values.shape} for {shape} tuples. {advice}."
            )
        return np.broadcast_to(values, shape).astype(float, order="C")

    return evaluate


def distinct_tuples(rng: np.random.Generator, n: int, count: int, size: int) -> Indices:
    """Uniform ordered tuples of distinct rows."""
    tuples = np.empty((count, size), dtype=np.intp)
    for j in range(size):
        row = rng.integers(n - j, size=count)
        for taken in np.sort(tuples[:, :j], axis=1).T:
            row += row >= taken
        tuples[:, j] = row
    return tuples


class Tiles:
    """A kernel bound to a series. Calling it gives the symmetric kernel's values on a tile."""

    def __init__(self, function: Any, degree: int, symmetric: bool | None, series: Series) -> None:
        self.degree, self.series, self._declared = degree, series.bare(), symmetric
        self._evaluate = (_compiled if is_compiled(function) else _broadcasting)(function, series)
        self.size = max(_TILE_NUMBERS // len(series.names), 1)  # tuples in a tile
        self._transform: Callable[[Floats], Floats] | None = None
        self._check_elementwise()

    def __call__(self, heads: Indices, last: Indices) -> Floats:
        first, *others = self.orderings
        values = self._evaluate(heads, last, first)
        for slots in others:
            values = values + self._evaluate(heads, last, slots)
        if others:
            values /= len(self.orderings)
        if self._transform is None:
            return values
        with np.errstate(invalid="ignore"):
            return self._transform(values)

    def then(self, transform: Callable[[Floats], Floats]) -> Tiles:
        """The kernel that applies ``transform`` to this one's symmetric values."""
        tiles = copy.copy(self)
        tiles.orderings, tiles._transform = self.orderings, transform
        return tiles

    @cached_property
    def orderings(self) -> list[tuple[int, ...]]:
        """The orders of the arguments that are averaged over."""
        if self._looks_symmetric() if self._declared is None else self._declared:
            return [tuple(range(self.degree))]
        if self.degree > MAX_SYMMETRISED_DEGREE:
            raise ValueError(
                f"The kernel is not symmetric, and averaging over {math.factorial(self.degree):,} "
                f"orders is past the limit (degree {MAX_SYMMETRISED_DEGREE}). Symmetrise it."
            )
        return list(permutations(range(self.degree)))

    def probes(self) -> Iterator[tuple[Indices, Indices, Mask]]:
        """Tiles that join every row to one fixed panel of heads, and which tuples are proper."""
        n, size = self.series.n, self.degree - 1
        partners = min(max(_PROBED_TUPLES // n, _FEWEST_PARTNERS), _MOST_PARTNERS)
        if size == 1:
            heads = np.random.default_rng(0).permutation(n)[:partners, None]
        else:
            heads = distinct_tuples(np.random.default_rng(0), n, partners if size else 1, size)
        step = max(self.size // len(heads), 1)
        for first in range(0, n, step):
            last = np.arange(first, min(first + step, n))[None]
            yield heads, last, (heads.T[:, :, None] != last).all(axis=0)

    def require_finite(self, values: Floats, heads: Indices, last: Indices, proper: Any) -> None:
        bad = np.argwhere(~np.isfinite(values) & proper)
        if len(bad):
            r, c = bad[0]
            rows = np.append(heads[r], np.broadcast_to(last, values.shape)[r, c])
            raise ValueError(
                f"The kernel is {values[r, c]} on the observations "
                f"{self.series.rows[rows].tolist()}. It must be finite on every tuple of distinct "
                "rows: check how it treats ties and extreme values."
            )

    def _looks_symmetric(self) -> bool:
        same = list(range(self.degree))
        # One swap and one rotation generate every order.
        moves = {(*same[1::-1], *same[2:]), (*same[1:], 0)} - {tuple(same)}
        for heads, last, proper in self.probes() if moves else ():
            values = np.where(proper, self._evaluate(heads, last, same), 0.0)
            self.require_finite(values, heads, last, proper)
            tolerance = 1e-12 * np.abs(values).mean()
            for slots in moves:
                moved = np.where(proper, self._evaluate(heads, last, slots), 0.0)
                if not (np.abs(moved - values) <= tolerance + 1e-12 * np.abs(values)).all():
                    return False
        return True

    def _check_elementwise(self) -> None:
        """A kernel that sums or indexes along the wrong axis can still return the right shape."""
        tuples = distinct_tuples(np.random.default_rng(0), self.series.n, 7, self.degree)
        heads, last = np.ascontiguousarray(tuples[:, :-1]), tuples[None, :, -1]
        same = range(self.degree)
        together = self._evaluate(heads, last, same).diagonal()
        alone = [self._evaluate(heads[r : r + 1], last[:, r : r + 1], same)[0, 0] for r in range(7)]
        tolerance = 1e-6 * np.abs(np.nan_to_num(together)).max()
        if not np.allclose(together, alone, atol=tolerance, equal_nan=True):
            raise ValueError(
                "The kernel's value on a tuple changes with the other tuples passed beside it. "
                "It must not be random, and may reduce only along the last axis (axis=-1)."
            )

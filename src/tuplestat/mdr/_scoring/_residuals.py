"""A weight for each subject, and the same in whole numbers that the screen can add up."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MOST_DIGITS = 4  # that are not 0, on average over the subjects
_MOST_TOTAL = 2**29  # signed digits come to at most 5/3 of a number's size, and must fit 31 bits


@dataclass(frozen=True, eq=False)
class Residuals:
    """In the layout's order. ``values`` is ``step`` times a whole number, but for a small error.

    Each whole number is written in the binary digits 1, 0 and -1. ``masks[k]`` marks the subjects
    that have the digit ``signs[k]`` at the place ``places[k]``.
    """

    values: NDArray[np.float64]  # they sum to 0 in each stratum
    step: float
    masks: NDArray[np.uint64]
    places: NDArray[np.int32]
    signs: NDArray[np.int32]
    error_sum: float  # of the errors' magnitudes
    error_norm: float

    @classmethod
    def of(cls, values: NDArray[np.float64], starts: NDArray[np.int32], n_words: int) -> Residuals:
        """``starts`` has the first place of each stratum, and then the number of subjects."""
        sizes = np.diff(starts)
        values = values - np.repeat(np.add.reduceat(values, starts[:-1]) / sizes, sizes)
        step = _choose_step(values)
        whole = np.rint(values / step).astype(np.int64)
        errors = values - step * whole
        masks, places, signs = [], [], []
        ones, minus_ones = _signed_digits(whole)
        for place in range(int((ones | minus_ones).max()).bit_length()):
            for sign, digits in ((1, ones), (-1, minus_ones)):
                mask = np.zeros(64 * n_words, bool)
                mask[: len(values)] = digits >> place & 1
                masks.append(np.packbits(mask, bitorder="little").view(np.uint64))
                places.append(place)
                signs.append(sign)
        return cls(
            values=values,
            step=step,
            masks=np.array(masks, np.uint64).reshape(-1, n_words),
            places=np.array(places, np.int32),
            signs=np.array(signs, np.int32),
            error_sum=float(np.abs(errors).sum()),
            error_norm=float(np.sqrt(np.square(errors).sum())),
        )


def _signed_digits(whole: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The places of 1 and of -1, as bits. No two are neighbours, which makes them fewest."""
    half = whole >> 1
    three_halves = whole + half
    changed = half ^ three_halves
    return three_halves & changed, half & changed


def _choose_step(values: NDArray[np.float64]) -> float:
    """The coarsest that errs by 0.35 deviations in all. Matched pairs then take one digit."""
    step = float(np.abs(values).max()) or 1.0
    # A few wild values must not set the deviation, or all the others round to nothing.
    allowed = 0.125 * min(np.square(values).mean(), 4 * np.abs(values).mean() ** 2)
    while np.square(values - step * np.rint(values / step)).sum() > allowed:
        finer = np.rint(values / (step / 2)).astype(np.int64)
        n_digits = np.bitwise_count(np.bitwise_or(*_signed_digits(finer))).sum(dtype=np.int64)
        if n_digits > MOST_DIGITS * len(values) or np.abs(finer).sum() > _MOST_TOTAL:
            break
        step /= 2
    return step

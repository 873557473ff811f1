"""The options that every test takes, validated in one place."""

from __future__ import annotations

from typing import Any

import numpy as np

from tuplestat._core._checks import as_generator, check_choice, check_integer
from tuplestat._core._threads import resolve_workers
from tuplestat.ustat._blocks._weights import WEIGHT_NAMES, as_weights

ALTERNATIVES = ("two-sided", "greater", "less")
MULTIPLIER_NAMES = ("signs", *WEIGHT_NAMES)
PVALUE_METHODS = ("calibrated", "bootstrap")
MAX_RESAMPLES = 1_000_000


class ResamplingOptions:
    """How one call resamples. ``blocks`` is checked later, against the series that it cuts."""

    def __init__(
        self,
        *,
        blocks: object,
        weights: object,
        n_resamples: int,
        assume_stationary: bool,
        rng: Any,
        workers: int,
        alternative: str = "greater",
        method: str = "calibrated",
    ) -> None:
        self.blocks = blocks
        self.workers = resolve_workers(workers)
        self.alternative = check_choice("alternative", alternative, ALTERNATIVES)
        self.method = check_choice("method", method, PVALUE_METHODS)
        self.n_resamples = check_integer("n_resamples", n_resamples, 19, MAX_RESAMPLES)
        signs = (
            isinstance(weights, str)
            and check_choice("weights", weights, MULTIPLIER_NAMES) == "signs"
        )
        self.weights = None if signs else as_weights(weights)
        self.assume_stationary = bool(assume_stationary)
        self.generator = as_generator(rng)
        self._seed = int(rng) if isinstance(rng, int | np.integer) else None

    def settings(self) -> dict[str, Any]:
        """What a result records of them."""
        return {
            "alternative": self.alternative,
            "method": self.method,
            "weights": "signs" if self.weights is None else self.weights.name,
            "n_resamples": self.n_resamples,
            "assume_stationary": self.assume_stationary,
            "rng": self._seed,
        }

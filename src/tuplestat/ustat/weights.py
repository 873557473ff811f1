"""Exchangeable weight schemes, for the ``weights`` option."""

from tuplestat.ustat._blocks._weights import (
    Weights,
    bayesian,
    custom,
    efron,
    hypergeometric,
    jackknife,
)

__all__ = ["Weights", "bayesian", "custom", "efron", "hypergeometric", "jackknife"]

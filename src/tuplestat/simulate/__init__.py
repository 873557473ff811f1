"""Simulated data whose true values are known."""

from tuplestat.simulate._series import ar1, markov_chain, queue
from tuplestat.simulate._study import SimulatedStudy, SimulatedTrait, study

__all__ = ["SimulatedStudy", "SimulatedTrait", "ar1", "markov_chain", "queue", "study"]

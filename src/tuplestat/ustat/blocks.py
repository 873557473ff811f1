"""Ways to cut a series into blocks, for the ``blocks`` option."""

from tuplestat.ustat._blocks import Blocks
from tuplestat.ustat._blocks._nummelin import nummelin
from tuplestat.ustat._blocks._rules import atom, fixed

__all__ = ["Blocks", "atom", "fixed", "nummelin"]

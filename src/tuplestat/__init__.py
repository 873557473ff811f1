"""Trustworthy error bars for statistics over tuples.

``tuplestat.mdr`` searches tuples of factors, and ``tuplestat.ustat`` bootstraps U-statistics of
dependent data. ``tuplestat.io`` reads their files and ``tuplestat.simulate`` makes test data.
"""

from os import PathLike
from typing import Any

from tuplestat._core._config import show_config
from tuplestat._version import __version__

__all__ = ["__version__", "load", "show_config"]


def load(path: str | PathLike[str]) -> Any:
    """Open a saved result, shard or checkpoint. No code in the file is run.

    Parameters
    ----------
    path : str or path
        A file written by a result's ``save``, by ``--output`` or by ``checkpoint=``.

    Returns
    -------
    result
        Of the class that was saved.
    """
    from tuplestat import mdr, ustat  # noqa: F401 - they declare the stored classes
    from tuplestat._core._result import Result
    from tuplestat._core._storage import read

    return read(path, Result)

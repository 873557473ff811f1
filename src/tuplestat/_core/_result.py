"""What every result can do."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tuplestat._core._format import stored_fields
from tuplestat._core._report import Report
from tuplestat._version import __version__

if TYPE_CHECKING:
    import pandas as pd


class ConfidenceInterval(NamedTuple):
    """The ends of an interval: numbers, or arrays with one value a statistic."""

    low: Any
    high: Any


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result(ABC):
    """Base of the results, which repeat this decorator under their `stored_as`.

    Fields hold only what can be stored without pickle: None, numbers, strings, numeric arrays,
    and tuples, lists, dictionaries and `stored_as` dataclasses of those.
    """

    settings: Mapping[str, Any]
    version: str = field(default=__version__)

    @abstractmethod
    def _report(self) -> Report:
        """What printing shows."""

    @abstractmethod
    def _summary(self) -> dict[str, Any]:
        """What ``to_dict`` gives, besides the settings and the version."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The main table, as a pandas frame."""

    def to_dict(self) -> dict[str, Any]:
        """The result in plain types, ready for ``json.dumps``. Non-finite numbers become None."""
        return to_plain({**self._summary(), "settings": self.settings, "version": self.version})

    def save(self, path: str | PathLike[str]) -> None:
        """Write the result to a file that ``tuplestat.load`` opens, in any later release."""
        from tuplestat._core._storage import write

        write(self, path)

    def to_tsv(self, path: str | PathLike[str]) -> None:
        """Write the main table as tab-separated UTF-8 text.

        Text that a spreadsheet would take for a formula gets a leading apostrophe.
        """
        from tuplestat._core._tsv import write_tsv

        write_tsv(self.to_frame(), path)

    def __repr__(self) -> str:
        return self._report().text()

    def _repr_html_(self) -> str:
        return self._report().html()


def to_plain(value: Any) -> Any:
    """``value`` in the types of JSON."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if is_dataclass(value):
        value = stored_fields(value)
    if isinstance(value, Mapping):
        return {str(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)

"""The ``missing`` option of series, and the numbers that look like codes for a missing value."""

import re
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._errors import InputError, Remedy

# Nines, their kin, and the fill values of 16-bit grids and netCDF.
_CODE = re.compile(
    r"-?99+(\.9+)?|-9(\.9+)?|-?(8888|7777)+|-(888|777)|-?3276[78]|-?1e\+[23]\d|9\.969\d*e\+36"
    r"|6553\.?5|-999+0+|-?9\.99+e\+\d+"
)


def may_be_code(value: float) -> bool:
    return abs(value) >= 9 and bool(_CODE.fullmatch(f"{value:.7g}"))


@dataclass(frozen=True)
class MissingCodes:
    numbers: tuple[float, ...]
    texts: frozenset[str]
    asks: bool  # only an empty list says that every number is real

    @classmethod
    def of(cls, missing: Any) -> "MissingCodes":
        if missing is None:
            return _DEFAULT
        codes = (
            list(missing) if np.iterable(missing) and not isinstance(missing, str) else [missing]
        )
        if not all(isinstance(code, str | Real) and not isinstance(code, bool) for code in codes):
            raise TypeError(f"missing must be a number, a text or a list of them, not {missing!r}.")
        numbers, texts = [], set()
        for code in codes:
            try:
                numbers.append(float(code))
            except ValueError:
                texts.add(code.strip().lower())
        return cls(tuple(numbers), frozenset(texts), bool(codes) and "na" not in texts)

    def blank(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """NaN for the codes, also where single precision has rounded them."""
        if not self.numbers:
            return values
        codes = [*self.numbers, *(float(np.float32(x)) for x in self.numbers if abs(x) < 3e38)]
        return np.where(np.isin(values, codes), np.nan, values)

    def ask(self, name: Any, values: NDArray[np.float64], low: float, high: float) -> None:
        """Refuses a code that lies far from all other values, or is the only negative one."""
        for end in (low, high):
            if not (self.asks and may_be_code(end)):
                continue
            text = f"{end:.7g}"
            if abs(end) < 1e19 and np.float32(text) != np.float32(end):
                continue
            inner = values[np.isfinite(values) & (values != end)]
            for extreme in (np.min, np.max):  # a second code must not hide the first
                if len(inner) and may_be_code(extreme(inner)):
                    inner = inner[inner != extreme(inner)]
            if not len(inner):
                continue
            gap = max(inner.min() - end, end - inner.max())
            if (
                gap > max(np.ptp(inner), abs(end) / 2) and abs(end) >= 99
            ) or end < 0 <= inner.min():
                raise InputError(
                    "Column {name!r} has {code} in {count:,} row(s), and otherwise runs from "
                    "{low:g} to {high:g}. If {code} means a missing value, pass {as_missing}. "
                    "If it is real, pass {as_real}.",
                    name=name,
                    code=text,
                    count=int((values == end).sum()),
                    low=inner.min(),
                    high=inner.max(),
                    as_missing=Remedy(f"missing={text}", f"--missing={text}"),
                    as_real=Remedy("missing=[]", "--missing=NA"),
                )


_DEFAULT = MissingCodes((), frozenset(), True)

"""From the text of cells to numbers."""

import re
from collections.abc import Container, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._data._labels import NO_CALL_TEXT
from tuplestat.io._tabular._numbers import decimal_mark, is_number, plain_number

_MINUS = "-\N{MINUS SIGN}\N{EN DASH}\N{HYPHEN}\N{FULLWIDTH HYPHEN-MINUS}"
_NEGATIVE = re.compile(rf"\( ?([\d.,].*?) ?\)|([\d.,].*?) ?[{_MINUS}]|[{_MINUS}] ?([\d.,].*)")
_INFINITY = re.compile("[-+]?inf(?:inity)?", re.IGNORECASE)
SHEET_ERRORS = ("#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!")
MISSING_CELLS = NO_CALL_TEXT.union(SHEET_ERRORS)


def _signed(text: str) -> str:
    """With a plain minus in front, for (1.5), 1.5- and the typographer's dashes."""
    match = _NEGATIVE.fullmatch(text)
    return f"-{match[match.lastindex or 0]}" if match else text.replace("\N{MINUS SIGN}", "-")


def is_value(text: str) -> bool:
    return is_number(_signed(text)) or bool(_INFINITY.fullmatch(text))


def mostly_values(texts: Sequence[str], absent: Container[str]) -> bool:
    present = [text for text in texts if text.lower() not in absent]
    return 2 * sum(map(is_value, present)) >= len(present)


def mark_of(texts: Sequence[str], separator: str | None) -> str:
    return decimal_mark(map(_signed, texts), separator)


def to_numbers(
    what: str, texts: list[str], lines: NDArray[Any], mark: str, absent: Container[str]
) -> NDArray[np.float64]:
    numbers = dict.fromkeys(texts, np.nan)
    for text in numbers:
        if plain := plain_number(_signed(text), mark):
            numbers[text] = float(plain)
        elif _INFINITY.fullmatch(text):
            numbers[text] = float(text)
        elif text.lower() not in absent:
            raise ValueError(
                f"{what} has {text!r} on line {lines[texts.index(text)]:,}, which is not a number"
                f"{f' with {mark!r} as its decimal mark' if is_value(text) else ''}. "
                "Correct it, name it as a missing code, or choose other columns."
            )
    return np.fromiter(map(numbers.__getitem__, texts), np.float64, len(texts))

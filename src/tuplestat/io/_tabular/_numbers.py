"""Numbers written with a decimal comma, or with their thousands set apart."""

import re
from collections.abc import Iterable

from tuplestat._core._errors import InputError, Remedy

EITHER_MARK = Remedy("decimal='.' or decimal=','", "--decimal . or --decimal ,")

_GAP = "[ '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:(?:[{thousands}]|{_GAP})[0-9]{{3}})+"
    digits = rf"(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return re.compile(rf"[-+\N{{MINUS SIGN}}]?(?:{digits})(?:[eE][-+]?[0-9]+)?")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_NOT_PLAIN = re.compile(r"[^-+0-9eE.]")


def is_number(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in _PATTERNS.values())


def plain_number(text: str, decimal: str) -> str | None:
    """``text`` as Python writes a number, or None if it is not one."""
    if not _PATTERNS[decimal].fullmatch(text):
        return None
    if decimal == ",":
        text = text.replace(".", "").replace(",", ".")
    return _NOT_PLAIN.sub("", text.replace("\N{MINUS SIGN}", "-"))


def decimal_mark(texts: Iterable[str], separator: str | None) -> str:
    """The mark that the numbers among ``texts`` use. Refuses to guess at 1,234."""
    doubtful = None
    for text in texts:
        if "," in text or "." in text:
            fits = [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(text)]
            if len(fits) == 1:
                return fits[0]
            if fits and ("," in text or separator == ";"):
                doubtful = text
    if doubtful:
        raise InputError(
            "It is not clear whether {text!r} has a decimal mark or sets thousands apart. "
            "Name the decimal mark with {marks}.",
            text=doubtful,
            marks=EITHER_MARK,
        )
    return "."

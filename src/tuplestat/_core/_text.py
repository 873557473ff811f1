"""Words for messages and reports."""

from collections.abc import Iterable, Sequence, Sized
from itertools import islice


def listing(items: Iterable[object], limit: int = 8) -> str:
    """The first few of ``items``, for a message."""
    items = items if isinstance(items, Sized) else list(items)
    shown = ", ".join(
        text if len(text) <= 60 else text[:57] + "..." for text in map(repr, islice(items, limit))
    )
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(texts: Sequence[str], separator: str = "; ", limit: int = 6) -> str:
    """The first few of ``texts``, for a report."""
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return separator.join(texts[:limit]) + more


def pvalue_text(pvalue: float) -> str:
    if pvalue != pvalue:
        return "-"
    return "<1e-300" if pvalue < 1e-300 else f"{pvalue:.2g}"

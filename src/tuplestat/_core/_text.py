"""Words for messages and reports."""

from collections.abc import Iterable


def listing(items: Iterable[object], limit: int = 8) -> str:
    """The first few of ``items``, for a message."""
    items = list(items)
    shown = ", ".join(
        text if len(text) <= 60 else text[:57] + "..." for text in map(repr, items[:limit])
    )
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

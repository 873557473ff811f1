"""The slow wanders that the tests allow for, beside the autoregressions of `Noise`."""

from tuplestat.ustat._data._cosines import Slow

MEMORIES = ("slow", "short")
ALLOWANCES = {"slow": "short memory, or a slow wander under noise", "short": "short memory only"}
_SHORT_ROWS = 200


def slow_models(n: int, memory: str, odds: tuple[float, float]) -> list[Slow]:
    """A walk under noise, which only a short series can hide, and a wander that grows with n."""
    if memory == "short":
        return []
    return [Slow(1.0, 4.5, odds[0]), Slow(5.0, (n / 80) ** 2, odds[1])]


def power_notes(memory: str, n: int, pvalue: float) -> list[str]:
    note = (
        "So few rows can hardly rule out a slow wander, which costs power. If you know that the "
        'noise has none, set memory to "short".'
    )
    return [note] * (memory == "slow" and n < _SHORT_ROWS and 0.05 <= pvalue < 0.5)

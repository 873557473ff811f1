"""What chromosomes' names mean. PLINK numbers X, Y, XY and MT after a species' autosomes."""

from collections.abc import Collection

HUMAN_AUTOSOMES = 22
MOST_AUTOSOMES = 95
AFTER_AUTOSOMES = ("x", "y", "xy", "mt")


def chromosome_key(name: str, autosomes: int | None) -> str:
    """One spelling. Numbers stay numbers where the count of ``autosomes`` is not known."""
    name = name.lower().removeprefix("chr")
    if autosomes is not None and name.isdecimal() and 0 < int(name) - autosomes <= 4:
        return AFTER_AUTOSOMES[int(name) - autosomes - 1]
    return "mt" if name == "m" else name


def guess_autosomes(chromosomes: Collection[str]) -> int | None:
    """The human count, unless a number is too high for it, or X goes by its letter."""
    keys = {chromosome_key(name, None) for name in chromosomes}
    highest = max((int(key) for key in keys if key.isdecimal()), default=0)
    if highest > HUMAN_AUTOSOMES and not keys.isdisjoint("xz"):
        return None
    return HUMAN_AUTOSOMES if highest <= HUMAN_AUTOSOMES + len(AFTER_AUTOSOMES) else None


def sex_chromosomes(chromosomes: Collection[str], autosomes: int | None) -> frozenset[str]:
    """Birds have Z and W. The pseudo-autosomal XY has two copies in both sexes."""
    return frozenset(x for x in chromosomes if chromosome_key(x, autosomes) in ("x", "y", "z", "w"))

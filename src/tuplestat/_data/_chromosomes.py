"""What chromosomes' names mean. PLINK numbers X, Y, XY and MT after a species' autosomes."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from tuplestat._core._errors import InputError, Remedy

HUMAN_AUTOSOMES = 22
MOST_AUTOSOMES = 95
AFTER_AUTOSOMES = ("x", "y", "xy", "mt")
_RANGE = re.compile(r"(?:chr)?([0-9]{1,2})-(?:chr)?([0-9]{1,2})", re.IGNORECASE)
# RefSeq's accessions of the human chromosomes, and of the mouse's X and Y.
_REFSEQ = {f"nc_{k:06}": str(k) for k in range(1, HUMAN_AUTOSOMES + 1)}
_REFSEQ |= {"nc_000023": "x", "nc_000024": "y", "nc_012920": "mt"}
_REFSEQ |= {"nc_000086": "x", "nc_000087": "y"}
_SEX_KEY = re.compile("[xyzw](_(?!par).*)?")  # with its unplaced pieces, such as X_random
# Neither "1 2" nor "1-X" is one chromosome's name.
_SEVERAL = re.compile(
    r"\s*(chr\s*)?(?!chr|\s)([^:\s]+\s+[^:\s]|([0-9]+|[xy])-(chr)?([xyzwm]|xy|mt)\s*$)",
    re.IGNORECASE,
)
_REGION = re.compile(r"([^:,;\s]+)(?::([0-9]{1,15})(-([0-9]{1,15})?)?)?")


def chromosome_key(name: str, autosomes: int | None) -> str:
    """One spelling. Numbers stay numbers where the count of ``autosomes`` is not known."""
    name = name.lower().removeprefix("chr")
    name = _REFSEQ.get(name.partition(".")[0], name)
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
    return frozenset(x for x in chromosomes if _SEX_KEY.fullmatch(chromosome_key(x, autosomes)))


def parse_regions(region: str | Sequence[str]) -> tuple[tuple[str, int, float], ...]:
    regions = []
    for text in [region] if isinstance(region, str) or not np.iterable(region) else region:
        ends = _RANGE.fullmatch(str(text).replace(" ", ""))
        if ends and (numbers := range(int(ends[1]), int(ends[2]) + 1)):
            regions += [(str(number), 0, np.inf) for number in numbers]
            continue
        match = _REGION.fullmatch(re.sub(r"[,_ ](?=[0-9]{3}\b)|\s", "", str(text)))
        start = int(match[2] or 0) if match else 0
        end = np.inf
        if match and match[2] and match[3] != "-":
            end = int(match[4] or start)
        if ends or not match or end < start or _SEVERAL.match(str(text)):
            raise InputError(
                "A region is written '6', '1-22' or '6:29000000-34000000', not {text!r}. "
                "For several, {remedy}.",
                text=text,
                remedy=Remedy("give a list", "repeat the flag"),
            )
        regions.append((match[1], start, end))
    return tuple(regions)

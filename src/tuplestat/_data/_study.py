"""A study, ready to search."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, islice
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._text import counted, listing
from tuplestat._data._catalogue._left_out import LeftOut
from tuplestat._data._catalogue._names import Names
from tuplestat._data._catalogue._variants import Variants
from tuplestat._data._columns import Column
from tuplestat._data._factors import Factors

if TYPE_CHECKING:
    import pandas as pd


class UnknownNames(ValueError):
    names: Sequence[Any] = ()


def unknown_names(names: Sequence[Any], known: Iterable[Any], what: str = "column") -> ValueError:
    from difflib import get_close_matches

    names, known = list(dict.fromkeys(names)), list(known)
    folded = {str(name).lower(): name for name in known[:20_000]}
    close = get_close_matches(str(names[0]).lower(), folded, n=1)
    if close:
        hint = f"Did you mean {folded[close[0]]!r}?"
    elif len(known) > 8:  # a response is often the last column
        hint = f"There are {len(known):,}: {listing(known[:4])}, ..., {listing(known[-4:])}."
    else:
        hint = f"There are {listing(known)}."
    error = UnknownNames(f"There is no {what} named {listing(names)}. {hint}")
    error.names = names
    return error


def find_names(names: Sequence[Any], wanted: Iterable[Any]) -> dict[Any, int]:
    """The positions of those wanted that occur. An index of millions of names would be large."""
    wanted = set(wanted)
    if isinstance(names, Names) and len(wanted) <= 8:
        return dict(sorted(((x, names.index(x)) for x in wanted if x in names), key=itemgetter(1)))
    found = compress(range(len(names)), map(wanted.__contains__, names)) if wanted else ()
    return {names[position]: position for position in found}


def as_written(given: Iterable[Any], *known: Collection[Any]) -> list[Any]:
    """Each name, or else the one known name that differs from it only in letter case or spaces."""
    names = list(given)
    unknown = {name for name in names if isinstance(name, str)}
    for part in known:
        if unknown:
            few = len(unknown) <= 8
            unknown -= {x for x in unknown if x in part} if few else unknown.intersection(part)
    if not unknown:
        return names
    alike: dict[str, set[Any]] = {name.strip().lower(): set() for name in unknown}
    for other in chain(*known):
        if isinstance(other, str):
            alike.get(other.lower(), set()).add(other)
    meant = {x: next(iter(hits)) for x in unknown if len(hits := alike[x.strip().lower()]) == 1}
    return [meant.get(name, name) if isinstance(name, str) else name for name in names]


@dataclass(frozen=True, eq=False)
class Adjustment:
    """What a search adjusts for. ``matrix`` has a row a subject, and no intercept.

    A covariate with categories has several columns, and a constant one has none.
    """

    names: tuple[Any, ...]
    matrix: NDArray[np.float64]


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """Factors and a response, from `io.read_study` or `io.make_study`.

    A study stands for ``X`` and ``y`` in every function of `tuplestat.mdr`.

    Attributes
    ----------
    names : tuple
        The factors' names; their positions, if they came as an array. From a file of genotypes it
        is a compact sequence that acts as a tuple.
    factors : Factors
        The calls, at about two bits each.
    is_case : ndarray of bool
        One value a subject; all False for a quantitative trait.
    trait : ndarray of float or None
        Each subject's value, if the response is quantitative.
    response, case, control
        The name of the response, if it has one, and the labels of its two classes.
    left_out : dict
        Why each column that is not among ``names`` was dropped, unless it was by request. It
        is read-only, and its ``counts()`` gives the number for each reason.
    notes : tuple of str
        What else was decided on the way, such as subjects dropped.
    variants : dict or None
        Arrays ``chromosome``, ``position``, ``allele_1`` and ``allele_2``, one value a factor.
        A factor that is not a variant has None, and the position -1.
    subject_ids : tuple of str or None
    strata, groups : ndarray of int32 or None
        Each subject's stratum or group, from 0. ``strata_labels`` names the strata.
    rows : ndarray of int
        The row of each subject among the ``n_input_rows`` of the input.
    bin_edges : dict
        For each factor cut by ``bins=``, the upper edges of all its bins but the last.
    unpacked : dict
        By position, the columns with too many values to be factors. A search cuts them if it is
        given ``bins=``, and otherwise refuses them unless they are excluded.
    covariates : dict
        By name, columns beside the factors, which can serve as strata or groups. One is searched,
        as an exposure, only if ``include``, ``among`` or ``sets`` names it.
    categorical : frozenset
        The names of the columns whose numbers were declared to be categories.
    adjustment : Adjustment or None
        The ``names`` of the covariates that a search was given, and their ``matrix``.
    keep_sex_chromosomes, keep_uneven_calls : bool
        Whether a search lets these artefacts in, unless it is told otherwise.
    sex_chromosomes : frozenset of str
        Those values of ``variants["chromosome"]`` that stand for X, Y, Z or W.
    missing, bins
        These options as the study was read with them. They hold for its covariates too.
    settings : dict
        ``missing``, ``bins``, and the ``strata``, ``groups`` and ``covariates`` that were given by
        name. Results repeat them, so that they can read the same data again.
    """

    names: Sequence[Any]
    factors: Factors
    is_case: NDArray[np.bool_]
    response: Any
    case: Any
    control: Any
    rows: NDArray[np.int64]
    n_input_rows: int
    left_out: LeftOut = field(default_factory=LeftOut)
    notes: tuple[str, ...] = ()
    variants: Variants | None = None
    subject_ids: tuple[str, ...] | None = None
    strata: NDArray[np.int32] | None = None
    strata_labels: tuple[Any, ...] | None = None
    groups: NDArray[np.int32] | None = None
    bin_edges: Mapping[Any, tuple[float, ...]] = field(default_factory=dict)
    unpacked: Mapping[int, Column] = field(default_factory=dict)
    covariates: Mapping[Any, Column] = field(default_factory=dict)
    missing: frozenset[Any] | None = None
    bins: int | Mapping[Any, int] | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    categorical: frozenset[Any] = frozenset()
    adjustment: Adjustment | None = None
    keep_sex_chromosomes: bool = False
    keep_uneven_calls: bool = False
    sex_chromosomes: frozenset[str] = frozenset()
    # For the search of artefacts: the columns behind the strata, however they came; how many of
    # the source's factors have a missing call; and whether that search has been made.
    strata_names: tuple[Any, ...] = ()
    n_incomplete: int = 0
    screened: bool = False
    trait: NDArray[np.float64] | None = None

    def __post_init__(self) -> None:
        given: Any = self.variants
        if isinstance(given, dict):  # as from `dataclasses.replace`
            object.__setattr__(self, "variants", Variants.of(**given))

    @property
    def n_subjects(self) -> int:
        return len(self.is_case)

    @property
    def n_cases(self) -> int:
        return int(np.count_nonzero(self.is_case))

    @property
    def n_controls(self) -> int:
        return self.n_subjects - self.n_cases

    def positions(self, names: Iterable[Any]) -> list[int]:
        """Where the factors with these names stand."""
        given = list(names)
        names = as_written(given, self.left_out, self.names)
        if len(set(names)) < len(set(given)):
            raise ValueError(f"{listing(dict.fromkeys(given))} spell one factor in two ways.")
        position_of = find_names(self.names, names)
        absent = [name for name in names if name not in position_of]
        if absent and absent[0] in self.left_out:
            raise ValueError(f"Factor {absent[0]!r} was left out: {self.left_out[absent[0]]}.")
        if absent:
            raise unknown_names(absent, self.names, "factor")
        return [position_of[name] for name in names]

    def locate(self, sets: Sequence[Sequence[Any]]) -> list[tuple[int, ...]]:
        """The `positions` of each set's factors."""
        found = iter(self.positions(name for members in sets for name in members))
        return [tuple(islice(found, len(members))) for members in sets]

    def to_frame(self, names: Iterable[Any] | None = None) -> "pd.DataFrame":
        """The calls of the named factors, or of all, as categorical columns."""
        import pandas as pd

        columns = {}
        for position in range(len(self.names)) if names is None else self.positions(names):
            if position in self.unpacked:
                codes, levels = self.unpacked[position].levels()
            else:
                codes = self.factors.codes([position])[0].astype(np.int32)
                levels = self.factors.levels(position)
            columns[self.names[position]] = pd.Categorical.from_codes(codes - 1, list(levels))
        return pd.DataFrame(columns, index=self.subject_ids)

    def __repr__(self) -> str:
        named = "" if self.response is None else f" ({self.response!r})"
        lines = [
            f"Study of {counted(self.n_cases, 'case')} ({self.case!r}) and "
            f"{counted(self.n_controls, 'control')} ({self.control!r})"
            if self.trait is None
            else f"Study of {counted(self.n_subjects, 'subject')} with a quantitative trait{named}",
            f"{counted(len(self.names), 'factor')}: {listing(self.names)}",
        ]
        if self.left_out:
            lines.append(f"Left out: {listing(self.left_out)}")
            if len(self.left_out) > 8:
                lines += (f"  {n:,}: {reason}" for reason, n in self.left_out.counts().items())
        if self.unpacked:
            lines.append(f"To bin or exclude: {listing(self.names[j] for j in self.unpacked)}")
        return "\n".join([*lines, *self.notes])

"""The packed columns of an array, frame or file, on their way to being a study."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._text import listing
from tuplestat._data._catalogue._left_out import LeftOut
from tuplestat._data._catalogue._variants import Variants
from tuplestat._data._columns import Column, categorical_names, pack_columns
from tuplestat._data._factors import Factors
from tuplestat._data._study import Study, as_written, find_names, unknown_names


def is_name(value: Any) -> bool:
    return isinstance(value, str) or not isinstance(value, Iterable)


def list_names(names: Any, option: str) -> list[Any]:
    """None, one name or several, as a list."""
    listed = [] if names is None else [names] if is_name(names) else list(names)
    if any(
        isinstance(name, bool | np.bool_) or (not is_name(name) and not isinstance(name, tuple))
        for name in listed
    ):
        raise TypeError(f"{option} takes the names of columns, not {listing(listed, 3)}.")
    return listed


@dataclass(frozen=True)
class Table:
    """Packed columns, before any is chosen or checked. The first fields are those of a `Study`."""

    names: Sequence[Any]
    factors: Factors
    unpacked: Mapping[int, Column] = field(default_factory=dict)
    covariates: Mapping[Any, Column] = field(default_factory=dict)
    variants: Variants | None = None
    subject_ids: tuple[str, ...] | None = None
    left_out: LeftOut = field(default_factory=LeftOut)
    notes: tuple[str, ...] = ()
    bin_edges: Mapping[Any, tuple[float, ...]] = field(default_factory=dict)
    categorical: frozenset[Any] = frozenset()
    sex_chromosomes: frozenset[str] = frozenset()
    # The chromosomes of all the source's variants, wanted or not.
    chromosomes: frozenset[str] = frozenset()
    # The species' number, if it is known.
    autosomes: int | None = None
    # How many variants ``snps`` and ``region`` passed over.
    n_unwanted: int = 0
    # Whether the source tells any variant's imputation quality.
    is_rated: bool = False
    # Masks of subjects to leave out, each with its reason.
    dropped: tuple[tuple[NDArray[np.bool_], str], ...] = ()
    # Whether people may have typed the calls, and mistyped some.
    typed: bool = False
    # The factors of the study that this table came from, whose planes must not be overwritten.
    borrowed: Factors | None = None

    @classmethod
    def pack(cls, X: Any, workers: int = 1) -> "Table":
        names, packer = pack_columns(X, workers=workers)
        return cls(names, packer.factors(), packer.unpacked, categorical=categorical_names(X))

    @classmethod
    def of(cls, study: Study) -> "Table":
        return cls(
            study.names,
            study.factors,
            study.unpacked,
            study.covariates,
            study.variants,
            study.subject_ids,
            study.left_out,
            study.notes,
            study.bin_edges,
            study.categorical,
            study.sex_chromosomes,
            borrowed=study.factors,
        )

    def spelt(self, names: Iterable[Any]) -> list[Any]:
        return as_written(names, self.covariates, self.left_out, self.names)

    def column(self, name: Any) -> Column:
        if name in self.covariates:
            return self.covariates[name]
        if name in self.left_out:
            raise ValueError(f"Column {name!r} was left out: {self.left_out[name]}.")
        if name not in self.names:
            raise unknown_names([name], [*self.covariates, *self.names])
        position = self.names.index(name)
        if position in self.unpacked:
            return self.unpacked[position]
        return Column(self.factors.codes([position])[0], (None, *self.factors.levels(position)))

    def mask(self, names: Any, option: str) -> NDArray[np.bool_]:
        """The factors with these names. Other columns may be named too, to no effect."""
        listed = list_names(names, option)
        found = find_names(self.names, listed)
        unknown = set(listed).difference(found, self.covariates)
        if unknown and (unknown := unknown.difference(self.left_out)):
            known = [*self.covariates, *self.names]
            raise unknown_names([name for name in listed if name in unknown], known)
        mask = np.zeros(len(self.names), bool)
        mask[list(found.values())] = True
        return mask

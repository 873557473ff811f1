"""The packed columns of an array, frame or file, on their way to being a study."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._text import listing
from tuplestat._data._columns import Column
from tuplestat._data._factors import Factors
from tuplestat._data._study import Study, find_names, unknown_names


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
    """Packed columns, before any is chosen or checked. The fields are those of a `Study`."""

    names: tuple[Any, ...]
    factors: Factors
    unpacked: Mapping[int, Column] = field(default_factory=dict)
    covariates: Mapping[Any, Column] = field(default_factory=dict)
    variants: Mapping[str, NDArray[Any]] | None = None
    subject_ids: tuple[str, ...] | None = None
    left_out: Mapping[Any, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    bin_edges: Mapping[Any, tuple[float, ...]] = field(default_factory=dict)

    @classmethod
    def of(cls, study: Study) -> "Table":
        return cls(**{item.name: getattr(study, item.name) for item in fields(cls)})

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
        if unknown := set(listed).difference(found, self.left_out, self.covariates):
            known = [*self.covariates, *self.names]
            raise unknown_names([name for name in listed if name in unknown], known)
        mask = np.zeros(len(self.names), bool)
        mask[list(found.values())] = True
        return mask

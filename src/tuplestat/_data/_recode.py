"""Codes new subjects by the levels of an earlier study, for prediction."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._data._binning import as_numbers, bin_codes
from tuplestat._data._factors import Levels
from tuplestat._data._labels import label_key, read_values
from tuplestat._data._quality import check_missing
from tuplestat._data._study import Study
from tuplestat._data._table import Table


def codes_among(new: Levels, known: Levels) -> list[int]:
    exact = {level: code for code, level in enumerate(known, 1)}
    # Read together, GA finds AG and "1" finds 1.
    meanings = [label_key(label) for label in read_values([*known, *new])]
    alike = {meaning: code for code, meaning in enumerate(meanings[: len(known)], 1)}
    if len(alike) < len(known):  # the levels differ in letter case, so that it matters
        alike = {}
    return [
        exact.get(level) or alike.get(meaning, 0)
        for level, meaning in zip(new, meanings[len(known) :], strict=True)
    ]


def encode(
    X: Any,
    names: Sequence[Any],
    levels: Sequence[Levels],
    *,
    bin_edges: Mapping[Any, Sequence[float]] | None = None,
    missing: Any = None,
) -> NDArray[np.uint8]:
    """The stored codes of the named columns of ``X``, a row each; 0 if missing or unseen."""
    table = Table.of(X) if isinstance(X, Study) else Table.pack(X)
    codes = np.empty((len(names), table.factors.n_subjects), np.uint8)
    for row, name, known in zip(codes, names, levels, strict=True):
        column = table.column(name)
        if bin_edges and name in bin_edges and table.bin_edges.get(name) != tuple(bin_edges[name]):
            row[:] = bin_codes(as_numbers(column, name, check_missing(missing)), bin_edges[name])
        else:
            new_codes, new_levels = column.levels()
            row[:] = np.array([0, *codes_among(new_levels, known)], np.uint8)[new_codes]
    return codes

"""Columns with too many values to be factors: cut at quantiles, set aside, or refused."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._checks import check_integer
from tuplestat._core._errors import InputError, Option
from tuplestat._core._text import listing
from tuplestat._data import _packing
from tuplestat._data._columns import Column, Packer
from tuplestat._data._factors import MAX_LEVELS, Factors, Levels
from tuplestat._data._labels import NO_CALL_TEXT, label_key, parse_number
from tuplestat._data._quality import refuse_doubtful_number
from tuplestat._data._study import Study
from tuplestat._data._subjects._identity import ID_NAMES, named_like
from tuplestat._data._table import Table

Bins = int | Mapping[Any, int] | None

_SNP_LEVELS = 3  # so few subjects may all differ at a real factor


def check_bins(bins: Any) -> Bins:
    if isinstance(bins, Mapping):
        return {name: check_integer("bins", n, 2, MAX_LEVELS) for name, n in bins.items()}
    return None if bins is None else check_integer("bins", bins, 2, MAX_LEVELS)


def looks_continuous(levels: Levels, n_subjects: int) -> bool:
    """Measurements on so few subjects that they do not exceed the limit on levels."""
    return len(levels) > max(8, n_subjects / 2) and any(isinstance(x, float) for x in levels)


def as_numbers(column: Column, name: Any, missing: Collection[Any]) -> NDArray[np.float64]:
    """The column with NaN for missing values. Refuses one that is not numeric."""
    if column.values is None and column.codes.dtype.kind == "f":
        numbers = column.codes.astype(np.float64)
    else:
        codes, levels = column.levels()
        keys = [label_key(level) for level in levels]
        values = [np.nan if key in missing or key in NO_CALL_TEXT else key for key in keys]
        if words := [x for x, key in zip(levels, values, strict=True) if isinstance(key, str)]:
            raise InputError(
                "Column {name!r} cannot be cut into bins, because it holds text: {words}. "
                "Correct it, or leave it out with {exclude}.",
                name=name,
                words=listing(words, 3),
                exclude=Option("exclude"),
            )
        numbers = np.array([np.nan, *values], np.float64)[codes]
    numbers[np.isin(numbers, [code for code in missing if not isinstance(code, str)])] = np.nan
    return numbers


def quantile_edges(numbers: NDArray[np.float64], count: int) -> tuple[float, ...]:
    """Upper edges of all bins but the last. Ties can leave fewer bins than ``count``."""
    present = np.sort(numbers[~np.isnan(numbers)])
    if not len(present):
        return ()
    edges = np.unique(present[(np.arange(1, count) * len(present) - 1) // count])
    below_top = present[present < present[-1]]
    # An edge at the largest value would leave its bin empty, so it moves down one value.
    return tuple(np.unique(np.minimum(edges, below_top[-1])).tolist()) if len(below_top) else ()


def bin_codes(numbers: NDArray[np.float64], edges: Sequence[float]) -> NDArray[np.uint8]:
    """Stored codes: 0 for NaN, and 1 for the lowest bin."""
    return np.where(np.isnan(numbers), 0, np.searchsorted(edges, numbers) + 1).astype(np.uint8)


def bin_labels(edges: Sequence[float]) -> Levels:
    if not edges:
        return ("all",)
    digits = next(d for d in range(4, 18) if len({f"{x:.{d}g}" for x in edges}) == len(edges))
    shown = [f"{edge:.{digits}g}" for edge in edges]
    middle = (f"({low}, {high}]" for low, high in pairwise(shown))
    return (f"<= {shown[0]}", *middle, f"> {shown[-1]}")


def is_numeric(levels: Levels) -> bool:
    """Whether most of the values are numbers."""
    numbers = sum(not isinstance(x, str) or parse_number(x) is not None for x in levels)
    return 2 * numbers > len(levels)


def refuse_wide_columns(study: Study) -> None:
    """Names the columns that still have too many values, as no search can take them."""
    if not study.unpacked:
        return
    continuous: list[Any] = []
    wordy: list[Any] = []
    for position, column in study.unpacked.items():
        if not (column.plainly_wide and (continuous or wordy)):
            numeric = _survey(column, study.missing or frozenset())[1]
        (continuous if numeric else wordy).append(study.names[position])
    numbers = InputError(
        "These columns are continuous, or have more than {limit} values: {names}. "
        "Cut them at quantiles with {bins}, or leave them out with {exclude}.",
        limit=MAX_LEVELS,
        names=listing(continuous, 30),
        bins=Option("bins", 3),
        exclude=Option("exclude"),
    )
    words = InputError(
        "These columns have more than {limit} levels: {names}. "
        "Merge rare levels, or leave them out with {exclude}.",
        limit=MAX_LEVELS,
        names=listing(wordy, 30),
        exclude=Option("exclude"),
    )
    if continuous and wordy:
        raise InputError("{numbers} {words}", numbers=numbers, words=words)
    raise numbers if continuous else words


def settle_wide_columns(
    table: Table,
    chosen: NDArray[np.bool_],
    kept: NDArray[np.bool_],
    bins: Bins,
    missing: frozenset[Any] | None,
) -> tuple[Table, NDArray[np.bool_]]:
    """Bin, pack or set aside the chosen columns that have too many values.

    ``missing`` is None if the user has said nothing, and empty if no code means missing.
    """
    ask, missing = missing is None or bool(missing), missing or frozenset()
    n_kept, factors = int(np.count_nonzero(kept)), table.factors
    wide = set(table.unpacked)
    many = [
        k
        for k, x in enumerate(factors.label_sets)
        if looks_continuous(x, n_kept) or len(x) >= n_kept > _SNP_LEVELS
    ]
    if many:
        wide.update(np.flatnonzero(np.isin(factors.label_index, many)).tolist())
    if isinstance(bins, Mapping):
        wide.update(np.flatnonzero(table.mask(list(bins), "bins")).tolist())
    if not wide:
        return table, chosen
    packer, chosen = Packer(factors.n_subjects), chosen.copy()
    settled, unpacked = [], {}
    edges, left_out = dict(table.bin_edges), []
    covariates = dict(table.covariates)
    for position in sorted(j for j in wide if chosen[j]):
        name = table.names[position]
        column = table.unpacked[position] if position in table.unpacked else table.column(name)
        count = bins.get(name) if isinstance(bins, Mapping) else bins
        if column.plainly_wide and not count:
            unpacked[position] = column
            continue
        try:
            levels, numeric = _survey(column.take(kept), missing)
        except TypeError as error:
            raise TypeError(f"Column {name!r} cannot be a factor ({error}). Exclude it.") from None
        few = len(levels) <= MAX_LEVELS and not looks_continuous(levels, n_kept)
        if count and (isinstance(bins, Mapping) or (numeric and not few)):
            numbers = as_numbers(column, name, missing)
            if ask:
                refuse_doubtful_number(numbers[kept], name)
            edges[name] = quantile_edges(numbers[kept], count)
            levels, codes = (
                bin_labels(edges[name]),
                bin_codes(numbers, edges[name]),
            )
        elif len(levels) == n_kept and (not numeric or (few and any(named_like([name], ID_NAMES)))):
            left_out.append(name)
            covariates[name] = column
            chosen[position] = False
            continue
        elif few:
            all_codes, all_levels = column.levels()
            number = {level: code for code, level in enumerate(levels, 1)}
            codes = np.array([0, *(number.get(x, 0) for x in all_levels)], np.uint8)[all_codes]
        else:
            unpacked[position] = column
            continue
        planes = _packing.pack_codes(
            codes, np.arange(256, dtype=np.uint8), max(1, len(levels).bit_length())
        )
        packer.add_factors([position], Factors.from_planes(planes, len(codes), [levels], [0]))
        settled.append(position)
    if settled:
        others = np.delete(np.arange(len(factors)), settled)
        packer.add_factors(others, factors.take(others))
        factors = packer.factors()
    notes = table.notes
    if cut := [name for name in edges if name not in table.bin_edges]:
        notes += (f"Cut at quantiles: {listing(cut)}.",)
    table = replace(
        table,
        factors=factors,
        unpacked=unpacked,
        covariates=covariates,
        left_out=table.left_out.plus(left_out, "different for every subject, like an ID"),
        notes=notes,
        bin_edges=edges,
    )
    return table, chosen


def _survey(column: Column, missing: frozenset[Any]) -> tuple[tuple[Any, ...], bool]:
    """The levels (of plainly continuous numbers, only some), and whether they are numbers."""
    if column.values is None and column.codes.dtype.kind in "iuf" and not column.few_levels():
        return tuple(range(MAX_LEVELS + 1)), True
    levels = column.levels()[1]
    if missing:
        levels = tuple(level for level in levels if label_key(level) not in missing)
    return levels, is_numeric(levels)

"""Covariates as a matrix: numbers as they are, and an indicator for each category but the first."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._errors import InputError, Option
from tuplestat._core._text import listing
from tuplestat._data._columns import Column
from tuplestat._data._factors import Levels
from tuplestat._data._labels import TYPED_NO_CALL_TEXT, label_key
from tuplestat._data._quality import refuse_doubtful_code, refuse_doubtful_number
from tuplestat._data._response import Response
from tuplestat._data._study import Adjustment
from tuplestat._data._subjects._identity import FAMILY_NAMES, ID_NAMES, named_like

MAX_COLUMNS = 1000
_FEW_LEVELS = 8


@dataclass(frozen=True)
class Covariate:
    """``values`` are numbers, or the codes of categories; NaN where they are missing."""

    name: Any
    values: NDArray[np.float64]
    is_category: bool


def _absent_keys(keys: Collection[Any], missing: Collection[Any]) -> set[Any]:
    """A missing call's code such as 0 or 9 is a real value in all but a column like a SNP's."""
    small = {code for code in missing if not isinstance(code, str) and 0 <= code <= 9}
    if len(keys) > _FEW_LEVELS or len(rest := set(keys) - small) < 2 or not rest <= {0, 1, 2, 3}:
        return set(missing) - small
    return set(missing)


def _read_levels(
    name: Any, levels: Levels, declared: bool, missing: frozenset[Any] | None
) -> tuple[list[float], bool]:
    keys = [label_key(level) for level in levels]
    absent = _absent_keys(keys, missing or ())
    n_numbers = sum(not isinstance(key, str) for key in keys)
    is_category = declared or 2 * n_numbers <= len(keys)
    if not is_category:
        absent |= TYPED_NO_CALL_TEXT
    present = tuple(x for x, key in zip(levels, keys, strict=True) if key not in absent)
    if (missing is None or missing) and len(present) <= _FEW_LEVELS:
        refuse_doubtful_code(present, name)
    words = [x for x in present if isinstance(label_key(x), str)]
    if not is_category and words and len(present) > _FEW_LEVELS:
        raise InputError(
            "The covariate {name!r} holds text among its numbers: {words}. Correct it, or name "
            "a code that means 'unknown' with {missing}.",
            name=name,
            words=listing(words, 3),
            missing=Option("missing"),
        )
    is_text = len(present) <= _FEW_LEVELS and any(isinstance(x, str) for x in present)
    is_category |= is_text
    values = (np.nan if key in absent else k if is_category else key for k, key in enumerate(keys))
    return list(values), is_category


def read_covariates(
    columns: Mapping[Any, Column], categorical: Collection[Any], missing: frozenset[Any] | None
) -> list[Covariate]:
    _check_width(len(columns), MAX_COLUMNS)
    covariates = []
    for name, column in columns.items():
        if column.values is None and column.codes.dtype.kind == "f" and not column.few_levels():
            values, is_category = column.codes.astype(np.float64), False
            codes = [x for x in missing or () if not isinstance(x, str) and not 0 <= x <= 9]
            values[np.isin(values, codes)] = np.nan
        else:
            stored, levels = column.levels()
            meanings, is_category = _read_levels(name, levels, name in categorical, missing)
            values = np.array([np.nan, *meanings], np.float64)[stored]
        if np.isinf(values).any():
            raise ValueError(f"The covariate {name!r} holds inf. Use NaN for a missing value.")
        if np.isnan(values).all():
            raise ValueError(f"The covariate {name!r} has no values.")
        if not is_category and (missing is None or missing):
            refuse_doubtful_number(values, name)
        covariates.append(Covariate(name, values, is_category))
    return covariates


def _check_width(width: int, limit: int) -> None:
    if width > limit:
        raise InputError(
            "The covariates make {width:,} columns, but at most {limit:,} can be fitted to these "
            "subjects. Give fewer, or pass a column of many categories as {strata}.",
            width=width,
            limit=limit,
            strata=Option("strata"),
        )


def _is_like_id(covariate: Covariate, distinct: NDArray[np.float64], n_subjects: int) -> bool:
    if 2 * len(distinct) <= max(n_subjects, 2 * _FEW_LEVELS):
        return False
    counts_rows = len(distinct) == n_subjects and bool((np.diff(distinct) == 1).all())
    named = any(named_like([covariate.name], (*ID_NAMES, *FAMILY_NAMES)))
    return covariate.is_category or counts_rows or named


def _is_response(values: NDArray[np.float64], response: NDArray[np.float64]) -> bool:
    """Whether one is the other in other units."""
    ours, theirs = ((x - x.min()) / np.ptp(x) for x in (values, response))
    return bool(min(np.abs(ours - theirs).max(), np.abs(1 - ours - theirs).max()) < 1e-9)


def make_adjustment(
    covariates: Collection[Covariate], kept: NDArray[np.bool_], response: Response
) -> Adjustment:
    """A covariate that is constant among the ``kept`` subjects gives no column."""
    outcome = (response.is_case if response.trait is None else response.trait)[kept].astype(float)
    n_subjects = len(outcome)
    parts, width = [np.empty((n_subjects, 0))], 0
    for covariate in covariates:
        name, values = covariate.name, covariate.values[kept]
        distinct = np.unique(values)
        if _is_like_id(covariate, distinct, n_subjects):
            raise ValueError(
                f"The covariate {name!r} has {len(distinct):,} values in {n_subjects:,} subjects, "
                "like an ID. Leave it out; a data frame is matched by ID through its index."
            )
        if len(distinct) > 1 and _is_response(values, outcome):
            raise ValueError(f"The covariate {name!r} is the response. Leave it out.")
        if len(distinct) > 1:
            width += len(distinct) - 1 if covariate.is_category else 1
            _check_width(width, min(MAX_COLUMNS, n_subjects // 2))
            column = values[:, None]
            parts.append(column == distinct[1:] if covariate.is_category else column)
    return Adjustment(tuple(x.name for x in covariates), np.hstack(parts, dtype=np.float64))

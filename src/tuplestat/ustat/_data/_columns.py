"""Takes arrays, frames and MCMC output apart into named columns, and makes floats of them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._series._missing_codes import MissingCodes
from tuplestat.ustat._data._index import index_of
from tuplestat.ustat._data._types import Floats, Indices

Named = list[tuple[Hashable, Any]]

_CHAIN_AXES = {"rows": 0, "columns": 1}


def unstack_chains(x: Any, chains: Any, name: str) -> tuple[Any, Any]:
    """MCMC output as a table with its chains end to end, and their labels."""
    if type(x) is not np.ndarray:
        x = x["posterior"] if "posterior" in getattr(x, "children", ()) else x
        if hasattr(x, "dims") and hasattr(x, "coords"):
            return _from_xarray(x, chains, name), chains
        if not isinstance(x, list | tuple) and not hasattr(x, "__array_namespace__"):
            return x, chains
    by_axis = isinstance(chains, str) and chains in _CHAIN_AXES
    if not by_axis and (chains is not None or getattr(x, "ndim", 0) != 3):
        return x, chains
    array = np.asanyarray(x)
    if array.ndim not in (2, 3):
        raise ValueError(
            f"chains={chains!r} needs 2 or 3 axes, but {name} has shape {array.shape}."
        )
    if not by_axis and array.shape[0] >= array.shape[1]:
        raise ValueError(
            f"{name} has shape {array.shape}, which as (chain, draw, variable) has no more draws "
            "than chains. Pass chains='rows' if so, or chains='columns' if the draws come first."
        )
    if by_axis:
        array = array.swapaxes(0, _CHAIN_AXES[chains])
    count, length = array.shape[:2]
    return array.reshape(count * length, *array.shape[2:]), np.repeat(np.arange(count), length)


def _from_xarray(x: Any, chains: Any, name: str) -> Any:
    import pandas as pd

    variables = dict(x.data_vars) if hasattr(x, "data_vars") else {x.name or name: x}
    dims = list(x.dims)
    chain = [dim for dim in dims if dim == (chains if isinstance(chains, str) else "chain")]
    others = [dim for dim in dims if dim not in chain]
    time = [dim for dim in others if dim in ("draw", "time") or x[dim].dtype.kind == "M"] or others
    if len(time) != 1:
        raise ValueError(f"{name} has the dimensions {dims}. Name one of them 'draw' or 'time'.")
    along = [*chain, *time]
    index = pd.MultiIndex.from_product([x[dim].to_index() for dim in along], names=along)
    columns = {}
    for label, variable in variables.items():
        if set(along) <= set(variable.dims):
            ordered = variable.transpose(*along, ...)
            cells, rest = ordered.to_numpy().reshape(len(index), -1), ordered.dims[len(along) :]
            for j, place in enumerate(np.ndindex(ordered.shape[len(along) :])):
                at = ", ".join(str(x[dim].values[k]) for dim, k in zip(rest, place, strict=True))
                columns[f"{label}[{at}]" if at else label] = cells[:, j]
    return pd.DataFrame(columns, index)


def named_columns(x: Any, name: str) -> Named:
    if type(x) is not np.ndarray:
        if isinstance(x, Mapping):
            return list(x.items())
        if hasattr(x, "iter_columns"):  # polars
            return [(column.name, column) for column in x.iter_columns()]
        if hasattr(x, "columns") and hasattr(x, "items"):  # pandas
            return list(x.items())
        if hasattr(x, "to_numpy") and len(getattr(x, "shape", ())) == 1:
            label = getattr(x, "name", None)
            return [(name if label is None or label == "" else label, x)]
        if isinstance(x, list | tuple) and x and (index_of(x[0]) or index_of(x[-1])):
            return _listed_series(x, name)
    try:
        array = np.asanyarray(x)
        if array.dtype.kind in "US":  # one word in a list must not turn its numbers into text
            array = np.array(x, dtype=object)
    except ValueError as error:
        raise ValueError(f"The rows of {name} must all have the same length.") from error
    if array.dtype.names:
        return [(column, array[column]) for column in array.dtype.names]
    if array.ndim == 0:
        raise TypeError(f"{name} must be an array, a list or a frame, not a {type(x).__name__}.")
    if array.ndim == 1:
        return [(name, array)]
    if array.ndim > 2 or (len(array) < 10 and array.shape[1] > 100):
        raise ValueError(
            f"{name} must have shape (n,) or (n, d), with time down the rows, not {array.shape}. "
            "Put series side by side with numpy.column_stack. If each row is a chain, pass "
            "chains='rows'."
        )
    return [(j, array[:, j]) for j in range(array.shape[1])]


def _listed_series(items: Any, name: str) -> Named:
    """A few long pandas series are columns, and many short ones are rows."""
    import pandas as pd

    if len(items) >= np.size(items[0]):
        return named_columns(pd.DataFrame(list(items)), name)
    names = [getattr(item, "name", None) for item in items]
    distinct = None not in names and len(set(names)) == len(names)
    return list(zip(names if distinct else range(len(items)), items, strict=True))


def is_ordinal(column: Any) -> bool:
    dtype = getattr(column, "dtype", None)
    return bool(getattr(dtype, "ordered", False)) or type(dtype).__name__ == "Enum"


def _is_missing(value: object) -> bool:
    return value is None or str(value) in ("nan", "<NA>", "NaT")


def as_floats(name: Hashable, column: Any, codes: MissingCodes) -> Floats:
    """NaN where a value is missing. Ordered categories give their places in the order."""
    if is_ordinal(column):
        return _places(column, codes)
    values = np.asarray(column)
    if values.ndim != 1:
        raise ValueError(f"Column {name!r} must hold one number a row, not shape {values.shape}.")
    if values.dtype.kind in "OUS":
        cells = enumerate(np.array(column, dtype=object))
        return codes.blank(np.array([_as_float(name, row, value, codes) for row, value in cells]))
    if values.dtype.kind not in "biuf":
        raise TypeError(
            f"Column {name!r} holds {values.dtype} values, not real numbers. "
            "Leave it out, or convert it."
        )
    floats = values.astype(float, copy=False)
    if values.dtype.kind in "iu" and np.abs(floats).max(initial=0) > 2**53:
        _check_distinct(name, values, floats)
    return codes.blank(np.where(column.mask, np.nan, floats) if np.ma.is_masked(column) else floats)


def _places(column: Any, codes: MissingCodes) -> Floats:
    if hasattr(column, "to_physical"):  # polars
        places = column.to_physical().to_numpy().astype(float)
    else:
        places = getattr(column, "array", column).codes.astype(float)
    absent = [
        place
        for place, level in enumerate(column.dtype.categories)
        if level in codes.numbers or str(level).lower() in codes.texts
    ]
    return np.where(np.isin(places, [-1, *absent]), np.nan, places)


def _check_distinct(name: Hashable, integers: NDArray[Any], floats: Floats) -> None:
    if len(np.unique(floats)) < len(np.unique(integers)):
        raise ValueError(
            f"Column {name!r} holds integers such as {integers[np.abs(floats).argmax()]}, which "
            "floating point cannot tell apart. Subtract an offset first."
        )


def _as_float(name: Hashable, row: int, value: Any, codes: MissingCodes) -> float:
    if _is_missing(value) or (isinstance(value, str) and value.strip().lower() in codes.texts):
        return np.nan
    if isinstance(value, str | bytes | complex) or not hasattr(value, "__float__"):
        raise TypeError(
            f"Column {name!r} holds {value!r} at row {row}, which is not a number. "
            "Leave the column out, or convert it."
        )
    return float(value)


def number_labels(labels: object, n: int, what: str) -> Indices:
    """Numbers the distinct labels 0, 1, ... in order of first appearance."""
    values = np.asarray(labels)
    check_one_a_row(values, n, what)
    if values.dtype == object:
        missing = np.array([_is_missing(value) for value in values])
        values = values.astype(str)
    else:
        missing = values != values
    if missing.any():
        raise ValueError(f"{what} has no label at row {missing.argmax()}. Label every row.")
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def check_one_a_row(values: NDArray[Any], n: int, what: str) -> None:
    if values.shape != (n,):
        raise ValueError(
            f"{what} must have one value for each of the {n:,} rows, "
            f"but its shape is {values.shape}."
        )

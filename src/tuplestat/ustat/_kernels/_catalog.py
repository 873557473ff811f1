"""The public ways to name and to make kernels."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tuplestat._core._checks import check_choice, check_fraction, check_integer, check_number
from tuplestat.ustat._estimators._tiles import COMPILED_SIGNATURE, is_compiled
from tuplestat.ustat._kernels._builtin import BUILTIN
from tuplestat.ustat._kernels._distribution import (
    DISTANCE,
    NAMED_QUANTILES,
    QuantileKernel,
    ShareKernel,
    require_values,
)
from tuplestat.ustat._kernels._kernel import UNBOUNDED, Kernel
from tuplestat.ustat._kernels._user import FunctionKernel, OnColumns, SmoothKernel, on_columns
from tuplestat.ustat.summation import MAX_DEGREE

NAMED: dict[str, Kernel] = {k.name: k for k in (*BUILTIN.values(), DISTANCE, *NAMED_QUANTILES)}
MAX_KERNELS = 20_000


def as_kernel(value: object) -> Kernel:
    """A name, a kernel, or a function of two observations."""
    if isinstance(value, Kernel):
        return value
    if isinstance(value, str):
        return NAMED[check_choice("kernel", value, NAMED)]
    return kernel(value)


def is_family(value: object) -> bool:
    return isinstance(value, list | tuple) and not is_compiled(value)


def as_kernels(value: Any) -> list[Kernel]:
    """One kernel, or a list that may hold lists, as a flat list."""
    if not is_family(value):
        return [as_kernel(value)]
    kernels = [member for item in value for member in as_kernels(item)]
    if not 0 < len(kernels) <= MAX_KERNELS:
        raise ValueError(f"Give between 1 and {MAX_KERNELS:,} kernels, not {len(kernels):,}.")
    return kernels


def _name_of(function: object, name: str | None, fallback: str) -> str:
    own = getattr(function, "__name__", "<lambda>")
    return str(name) if name is not None else fallback if own == "<lambda>" else own


def _as_bounds(bounds: tuple[float, float]) -> tuple[float, float]:
    if np.shape(bounds) != (2,) or not float(bounds[0]) < float(bounds[1]):
        raise ValueError(f"bounds must be (low, high) with low < high, not {bounds!r}.")
    return float(bounds[0]), float(bounds[1])


def _check_function(function: Any) -> None:
    if is_compiled(function):
        # ctypes calls an int a long where the two have the same size.
        aliases = "int|long" if np.dtype("l").itemsize == 4 else "int"
        if re.sub(aliases, "int", function.signature.replace("const ", "")) != COMPILED_SIGNATURE:
            raise ValueError(
                f"A compiled kernel must have the signature {COMPILED_SIGNATURE!r}, for (points, "
                f"degree, dimension, user_data), not {function.signature!r}."
            )
    elif not callable(function):
        raise TypeError(
            "A kernel must be a name, a function or a scipy.LowLevelCallable, "
            f"not a {type(function).__name__}."
        )


def kernel(
    function: Any,
    degree: int = 2,
    *,
    symmetric: bool | None = None,
    columns: Hashable | Sequence[Hashable] | None = None,
    name: str | None = None,
    bounds: tuple[float, float] = UNBOUNDED,
) -> Kernel:
    """Make a kernel from a function, or point a named kernel at some columns.

    Parameters
    ----------
    function : callable, scipy.LowLevelCallable, str or Kernel
        ``function(x1, ..., xm)`` gets arrays of observations that broadcast against each other,
        and may be called from several threads. With several columns, they lie along the last
        axis. A compiled kernel has the C signature
        ``double (double *points, int degree, int dimension, void *user_data)``.
    degree : int
        The function's number of observations.
    symmetric : bool, optional
        False averages the function over all orders of its arguments, and True trusts it. By
        default that is decided by trying every row against a panel of others.
    columns : name or list of names, optional
        The columns that the kernel reads. Positions serve too.
    name : str, optional
        How results refer to it.
    bounds : (float, float)
        The range of the statistic, to which intervals are clipped.

    Examples
    --------
    >>> import numpy as np
    >>> from tuplestat import ustat
    >>> spread = ustat.kernel(lambda a, b, c: np.maximum(np.maximum(a, b), c) - a, degree=3)
    >>> round(ustat.statistic([1, 2, 4, 9], spread), 2)
    3.75
    """
    if isinstance(function, str | Kernel):
        made = as_kernel(function)
    else:
        _check_function(function)
        degree = check_integer("degree", degree, 1, MAX_DEGREE)
        made = FunctionKernel(function, degree, symmetric, _name_of(function, None, "kernel"))
    if columns is not None:
        chosen = (columns,) if np.ndim(columns) == 0 else tuple(columns)  # type: ignore[arg-type]
        if not chosen:
            raise ValueError("columns is empty. Name at least one.")
        made = on_columns(made, chosen)
    if name is not None or bounds is not UNBOUNDED:
        made = copy.copy(made)
        made.name = made.name if name is None else str(name)
        made.bounds = made.bounds if bounds is UNBOUNDED else _as_bounds(bounds)
    return made


def smooth(
    function: Callable[..., Any],
    kernels: Sequence[Any],
    *,
    name: str | None = None,
    bounds: tuple[float, float] = UNBOUNDED,
) -> Kernel:
    """A differentiable function of several statistics, as one kernel.

    Parameters
    ----------
    function : callable
        Takes one array for each kernel, and works elementwise. It is differentiated numerically.
    kernels : list
        Names or kernels. They share the blocks and the weights.
    name : str, optional
        How results refer to it.
    bounds : (float, float)
        The range of the statistic, to which intervals are clipped.

    Examples
    --------
    >>> from tuplestat import ustat
    >>> variation = ustat.smooth(lambda v, m: v**0.5 / m, ["variance", "mean"])
    >>> ustat.statistic([2, 4, 6], variation)
    0.5
    """
    if not callable(function):
        raise TypeError(f"function must be callable, not a {type(function).__name__}.")
    parts = as_kernels(kernels)
    return SmoothKernel(function, parts, _name_of(function, name, "smooth"), _as_bounds(bounds))


def _derived(base: object, make: Callable[[Kernel], list[Kernel]]) -> list[Kernel]:
    inner = as_kernel(base)
    if isinstance(inner, OnColumns):
        bounded = kernel(inner.inner, bounds=inner.bounds)
        return [on_columns(made, inner.columns) for made in _derived(bounded, make)]
    require_values(inner)
    return make(inner)


def _points(name: str, values: ArrayLike, check: Callable[[str, object], float]) -> list[float]:
    if np.ndim(values) > 1 or not 0 < np.size(values) <= MAX_KERNELS:
        raise ValueError(f"{name} must be a number, or a list of 1 to {MAX_KERNELS:,} numbers.")
    return [check(name, value) for value in np.ravel(values).tolist()]


def cdf(kernel: Any, grid: ArrayLike) -> Kernel | list[Kernel]:
    """The share of tuples on which a kernel is at most each point of a grid.

    Parameters
    ----------
    kernel : str, callable or Kernel
        "distance", which gives the correlation integral; "gini_mean_difference" (the same, for
        one column); "walsh_average"; "mean" (the observations themselves); or your own.
    grid : number or array_like
        A list of points gives a list of kernels.

    Examples
    --------
    >>> from tuplestat import ustat
    >>> ustat.statistic([0, 1, 3, 7, 8], ustat.cdf("distance", [1, 4]))
    array([0.2, 0.5])
    """
    points = tuple(_points("grid", grid, check_number))
    made = _derived(
        kernel, lambda k: [ShareKernel(k, r, points, f"P({k.name} <= {r:g})") for r in points]
    )
    return made if np.ndim(grid) else made[0]


def quantile(kernel: Any, q: ArrayLike) -> Kernel | list[Kernel]:
    """Quantiles of a kernel's values over all tuples.

    The kernels "hodges_lehmann" and "qn" are two such quantiles with names.

    Parameters
    ----------
    kernel : str, callable or Kernel
        As for `cdf`.
    q : number or array_like
        Strictly between 0 and 1. The quantile is NumPy's ``"averaged_inverted_cdf"``.

    Examples
    --------
    >>> from tuplestat import ustat
    >>> ustat.statistic([0, 1, 3, 7, 8], ustat.quantile("distance", 0.5))
    4.5
    """
    shares = _points("q", q, check_fraction)
    made = _derived(
        kernel, lambda k: [QuantileKernel(k, p, f"quantile({k.name}, {p:g})") for p in shares]
    )
    return made if np.ndim(q) else made[0]

"""Validators for the options that many functions share."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from tuplestat._core._errors import InputError, Option, Remedy


def out_of_range(name: str, demand: str, shown: str) -> InputError:
    return InputError(
        "{option:name} must {demand}, not {shown}.", option=Option(name), demand=demand, shown=shown
    )


def check_integer(name: str, value: object, low: int = 1, high: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    number = int(value)
    if number < low:
        raise out_of_range(name, f"be at least {low:,}", f"{number:,}")
    if high is not None and number > high:
        raise out_of_range(name, f"be at most {high:,}", f"{number:,}")
    return number


def check_number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not abs(float(value)) < float("inf"):
        raise out_of_range(name, "be finite", repr(value))
    return float(value)


def check_fraction(name: str, value: object) -> float:
    """A number strictly between 0 and 1, such as a confidence level."""
    number = check_number(name, value)
    if not 0 < number < 1:
        raise out_of_range(name, "lie strictly between 0 and 1", repr(value))
    return number


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise out_of_range(name, f"be one of {', '.join(map(repr, choices))}", repr(value))
    return value


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def as_generator(rng: Any) -> np.random.Generator:
    """NumPy's own errors do not name the option."""
    if isinstance(rng, np.random.RandomState):  # which default_rng takes only from NumPy 2.2
        return np.random.Generator(rng._bit_generator)
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        demand = Remedy("a numpy.random.Generator, None, or a whole number", "a whole number")
        raise InputError(
            "{option:name} must be {demand} of at least 0, not {rng!r}.",
            option=Option("rng"),
            demand=demand,
            rng=rng,
        ) from None

"""The rules that cut a series into blocks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tuplestat._core._checks import check_choice, check_integer
from tuplestat._core._errors import InputError, Remedy
from tuplestat.ustat._blocks import Blocks
from tuplestat.ustat._data._columns import number_labels
from tuplestat.ustat._data._series import Series
from tuplestat.ustat._data._types import Indices, Mask

FEWEST_BLOCKS = 10
DEFAULT_BLOCKS = Remedy("blocks='auto'", "the default blocks")


class BlockRule(ABC):
    """A way to cut a series. No block may span two chains."""

    @abstractmethod
    def split(self, series: Series, rng: np.random.Generator) -> Blocks:
        """The blocks of ``series``."""


def cycles(ends_block: Mask, series: Series) -> Indices:
    """Labels that end a block at each marked row, and at the end of each chain."""
    starts_block = np.roll(ends_block, 1)
    starts_block[series.chain_starts] = True
    return np.cumsum(starts_block, dtype=np.intp) - 1


@dataclass(frozen=True, eq=False)
class _Atom(BlockRule):
    where: Any
    drop_ends: bool

    def split(self, series: Series, rng: np.random.Generator) -> Blocks:
        visits, what = self._visits(series)
        if not visits.any():
            raise InputError(
                "The series never visits {what}. Choose another, or {default}.",
                what=what,
                default=DEFAULT_BLOCKS,
            )
        labels = cycles(visits, series)
        reason = f"cycles between {visits.sum():,} visits to {what}"
        if self.drop_ends:
            last_rows = series.chain_starts + series.chain_lengths - 1
            complete = np.ones(labels[-1] + 1, dtype=bool)
            complete[labels[series.chain_starts]] = False
            complete[labels[last_rows[~visits[last_rows]]]] = False
            labels = np.where(complete, np.cumsum(complete) - 1, -1)[labels]
            reason += ", without the incomplete ends"
        return Blocks(labels, "atom", reason, marks_rows=True)

    def _visits(self, series: Series) -> tuple[Mask, str]:
        if callable(self.where):
            mask = np.asarray(self.where(series.rows))
            if mask.dtype != bool or mask.shape != (series.n,):
                raise ValueError(
                    f"The atom's predicate must return one boolean for each of the {series.n:,} "
                    f"rows, not {mask.dtype} values of shape {mask.shape}."
                )
            return mask, "the atom"
        is_set = isinstance(self.where, set | frozenset)
        states = np.asarray(sorted(self.where) if is_set else self.where)
        width = len(series.names)
        if states.dtype == bool and states.ndim == 1 and not is_set and len(states) != width:
            return series.align(self.where, "The atom's mask"), "the marked rows"
        fits = states.ndim <= 1 if width == 1 else False
        if states.dtype.kind not in "biuf" or not (fits or states.shape[-1:] == (width,)):
            raise InputError(
                "The atom {where!r} is not a state of this series, whose rows hold {width} "
                "number(s). {remedy}.",
                where=self.where,
                width=width,
                remedy=Remedy(
                    "Give a row, a set of rows, a boolean mask, or a predicate such as "
                    "lambda x: x[:, 0] == 0",
                    "Give --atom one value for each column",
                ),
            )
        states = states.reshape(-1, width)
        if width == 1 and len(states) == series.n > 2 and np.isin(states, (0, 1)).all():
            raise ValueError("The atom looks like a mask of 0 and 1. Pass it as booleans.")
        visits = np.zeros(series.n, dtype=bool)
        for state in states:
            visits |= (series.columns == state[:, None]).all(axis=0)
        shown = format_state(states[0]) if len(states) == 1 else f"of {len(states):,} states"
        return visits, f"the atom {shown}"


def format_state(state: Any) -> str:
    text = ", ".join(f"{float(value):g}" for value in state)
    return text if len(state) == 1 else f"({text})"


@dataclass(frozen=True)
class Fixed(BlockRule):
    length: int

    def split(self, series: Series, rng: np.random.Generator) -> Blocks:
        age = np.arange(1, series.n + 1) - np.repeat(series.chain_starts, series.chain_lengths)
        labels = cycles(age % min(self.length, series.n) == 0, series)
        return Blocks(labels, "fixed", "a fixed length, as asked")


def atom(where: object, *, drop_ends: bool = False) -> BlockRule:
    """Regeneration cycles: a block ends at each visit to an atom of the chain.

    Parameters
    ----------
    where : value, set, callable or boolean array
        A state (a number, or a row of numbers), a set of states, a predicate that maps the whole
        series to one boolean a row, or a mask of the rows at which the chain regenerates.
        The future must not depend on how the chain got there.
    drop_ends : bool
        Leave out the rows up to the first visit and after the last, as Algorithm 1 of the paper
        does. Keeping them gives less bias.

    Examples
    --------
    >>> from tuplestat import ustat
    >>> empty_queue = ustat.blocks.atom(0)
    >>> dry_day = ustat.blocks.atom(lambda x: x[:, 0] == 0)
    """
    return _Atom(where, bool(drop_ends))


def fixed(length: int) -> BlockRule:
    """Consecutive blocks of one length. The last block of each chain may be shorter.

    Parameters
    ----------
    length : int
        Rows in a block. It should be several times the memory of the series.

    Examples
    --------
    >>> from tuplestat import ustat
    >>> weeks = ustat.blocks.fixed(7)
    """
    return Fixed(check_integer("length", length))


def _labelled(labels: object, series: Series) -> Blocks:
    if np.ndim(labels) == 0:  # type: ignore[arg-type]
        raise TypeError(
            f"blocks must be 'auto', 'iid', a rule from ustat.blocks or one label a row, not "
            f"{labels!r}. For blocks of one length, use ustat.blocks.fixed(length)."
        )
    if np.asarray(labels).dtype == bool:
        raise TypeError("blocks is a boolean mask. For regenerations, use ustat.blocks.atom(mask).")
    codes = number_labels(series.align(labels, "blocks"), series.n, "blocks")
    if len(series.chain_starts) > 1:
        chain = np.repeat(np.arange(len(series.chain_starts)), series.chain_lengths)
        codes = number_labels(chain * series.n + codes, series.n, "blocks")
    return Blocks(codes, "labels", "the labels given", marks_rows=True)


def is_automatic(blocks: object) -> bool:
    return isinstance(blocks, str) and blocks == "auto"


def require_length(series: Series, fewest: int = FEWEST_BLOCKS) -> None:
    if series.n < fewest:
        raise ValueError(
            f"The series has {series.n} rows, and at least {fewest} blocks are needed. "
            "Use a longer series."
        )


def resolve_blocks(
    blocks: object,
    series: Series,
    *,
    fewest: int = FEWEST_BLOCKS,
    rng: np.random.Generator | None = None,
) -> Blocks:
    """The blocks that the ``blocks`` option asks for, unless `is_automatic`."""
    require_length(series, fewest)
    if isinstance(blocks, BlockRule):
        found = blocks.split(series, np.random.default_rng(0) if rng is None else rng)
    elif isinstance(blocks, Blocks):
        if blocks.tally is not None:
            raise ValueError(
                f"These blocks ({blocks.reason}) were pickled or saved, which leaves out their "
                "labels. Pass the rule or the labels that made them."
            )
        found = replace(blocks, labels=series.align(blocks.labels, "blocks"))
    elif not isinstance(blocks, str):
        found = _labelled(blocks, series)
    else:
        check_choice("blocks", blocks, ("auto", "iid"))
        found = Blocks(np.arange(series.n), "iid", "rows taken as independent, as asked")
    if found.count < fewest:
        raise InputError(
            "Too few blocks: there are {count} ({reason}), and at least {fewest} are "
            "needed. Use shorter blocks, a longer series, or {default}.",
            count=found.count,
            reason=found.reason,
            fewest=fewest,
            default=DEFAULT_BLOCKS,
        )
    return found

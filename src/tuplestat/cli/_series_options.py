"""Options that every command on a series shares: its file, its transforms and its blocks."""

from __future__ import annotations

import unicodedata
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tuplestat import ustat
from tuplestat._core._errors import InputError
from tuplestat.cli._shared import keywords
from tuplestat.cli._study_options import add_table_options
from tuplestat.ustat._blocks._weights import WEIGHT_NAMES
from tuplestat.ustat._data._series import number_labels
from tuplestat.ustat._data._transform import CHANGES, Columns
from tuplestat.ustat._data._types import Indices

if TYPE_CHECKING:
    import pandas as pd


def add_series_options(parser: ArgumentParser, weights: Sequence[str] = WEIGHT_NAMES) -> None:
    """The first of ``weights`` is the default."""
    parser.add_argument(
        "file", metavar="FILE", help="a table with a header, and rows in time order"
    )
    group = parser.add_argument_group("series")
    group.add_argument(
        "--columns", nargs="+", metavar="NAME", help="the columns to use (default all with numbers)"
    )
    change = group.add_mutually_exclusive_group()
    change.add_argument(
        "--difference",
        dest="change",
        action="store_const",
        const="difference",
        help="use x[t] - x[t-1]",
    )
    change.add_argument(
        "--log-returns",
        dest="change",
        action="store_const",
        const="log_returns",
        help="use log(x[t] / x[t-1])",
    )
    group.add_argument(
        "--lag",
        type=int,
        metavar="K",
        help="pair the first column with the second, or with itself, K rows later",
    )
    group.add_argument("--chains", metavar="NAME", help="a column that labels independent runs")
    group.add_argument("--assume-stationary", action="store_true", help="skip the check for drift")
    add_table_options(parser)

    group = parser.add_argument_group("resampling (blocks are automatic by default)")
    blocks = group.add_mutually_exclusive_group()
    blocks.add_argument(
        "--block-length", dest="length", type=int, metavar="N", help="blocks of N rows"
    )
    blocks.add_argument(
        "--atom", type=float, nargs="+", metavar="X", help="end a block at each row equal to X"
    )
    blocks.add_argument("--clusters", metavar="NAME", help="a column that labels the blocks")
    blocks.add_argument("--nummelin", action="store_true", help="blocks by Nummelin splitting")
    blocks.add_argument("--iid", action="store_true", help="take the rows as independent")
    group.add_argument(
        "--weights",
        choices=weights,
        default=weights[0],
        help="the random weights on the blocks (default %(default)s)",
    )
    group.add_argument(
        "--resamples",
        dest="n_resamples",
        type=int,
        default=1999,
        metavar="N",
        help="replicates to draw (default 1999)",
    )


def _check_spellings(name: str, labels: Iterable[str]) -> None:
    """A label typed in two ways would split its chain in silence."""
    seen: dict[str, str] = {}
    for label in labels:
        key = unicodedata.normalize("NFKC", label).casefold().rstrip(". ")
        if seen.setdefault(key, label) != label:
            raise ValueError(
                f"Column {name!r} has both {seen[key]!a} and {label!a}. Spell them alike if they "
                "are one label, and otherwise rename one."
            )


def _read(arguments: Namespace) -> tuple[pd.DataFrame, dict[str, Indices]]:
    """The file's columns of numbers, and its numbered labels by the names that were typed."""
    from tuplestat.io import read_series

    names = list(dict.fromkeys(filter(None, (arguments.chains, arguments.clusters))))
    try:
        frame = read_series(
            arguments.file, labels=names, **keywords(arguments, "columns", "sheet", "decimal")
        )
    except ValueError as error:
        if any("," in name and repr(name) in str(error) for name in arguments.columns or ()):
            raise InputError(
                "{error} Put spaces, not commas, between --columns.", error=error
            ) from error
        raise
    by_spelling = {str(name).strip().casefold(): name for name in frame}
    labels = {}
    for name in names:
        column = frame.pop(name if name in frame else by_spelling[name.strip().casefold()])
        labels[name] = number_labels(column, len(frame), f"Column {name!r}")
        _check_spellings(name, map(str, column.unique()))
    numbers = frame.select_dtypes("number")
    if numbers.columns.empty:
        raise ValueError(f"{arguments.file} has no column of numbers, only {list(frame)}.")
    return numbers.rename(columns=str), labels


def load_series(arguments: Namespace) -> tuple[Columns, dict[str, Any]]:
    """The transformed columns by name, and the keyword options of the call."""
    numbers, labels = _read(arguments)
    series = ustat.transform(
        numbers, arguments.change, lag=arguments.lag, chains=labels.get(arguments.chains)
    )
    blocks: Any = "iid" if arguments.iid else "auto"
    if arguments.length is not None:
        blocks = ustat.blocks.fixed(arguments.length)
    elif arguments.atom is not None:
        where = arguments.atom
        if arguments.lag == 1 and numbers.shape[1] == 1:
            # Pairs of a value and the next start afresh once the next one is at the atom.
            where = np.isin([*series.columns.values()][1], where)
        blocks = ustat.blocks.atom(where)
    elif arguments.nummelin:
        blocks = ustat.blocks.nummelin()
    elif arguments.clusters:
        blocks = labels[arguments.clusters][series.rows]
    options = keywords(
        arguments, "weights", "n_resamples", "assume_stationary", "rng", "workers", "progress"
    )
    return series.columns, {"blocks": blocks, "chains": series.chains, **options}


def transform_settings(arguments: Namespace) -> dict[str, Any]:
    """What was done to the file's columns, for the result's settings."""
    return {"transform": CHANGES.get(arguments.change), "lag": arguments.lag}

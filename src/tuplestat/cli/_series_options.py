"""Options that every command on a series shares: its file, its transforms and its blocks."""

from __future__ import annotations

import unicodedata
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tuplestat import ustat
from tuplestat._core._checks import check_integer
from tuplestat.cli._study_options import add_table_options
from tuplestat.ustat._blocks._weights import WEIGHT_NAMES
from tuplestat.ustat._data._series import as_series, number_labels
from tuplestat.ustat._data._types import Floats, Indices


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
    change.add_argument("--difference", action="store_true", help="use x[t] - x[t-1]")
    change.add_argument("--log-returns", action="store_true", help="use log(x[t] / x[t-1])")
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
    blocks.add_argument("--block-length", type=int, metavar="N", help="blocks of N rows")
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
        "--resamples", type=int, default=1999, metavar="N", help="replicates to draw (default 1999)"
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


def _steps_within_chains(chain: Indices, lag: int) -> tuple[Indices, Indices]:
    """Rows, and the rows ``lag`` later in the same chain, in the order of the latter."""
    order = np.argsort(chain, kind="stable")
    same = chain[order[:-lag]] == chain[order[lag:]]
    if not same.any():
        raise ValueError(f"No two rows of one chain are {lag:,} apart. Use a longer series.")
    earlier, later = order[:-lag][same], order[lag:][same]
    return earlier[np.argsort(later)], np.sort(later)


def _logarithm(name: str, values: Floats) -> Floats:
    if values.min() <= 0:
        raise ValueError(
            f"Column {name!r} has {values.min():g} at row {values.argmin()} (from 0), and log "
            "returns need positive values. Use --difference."
        )
    return np.log(values)


def _lagged(
    columns: dict[str, Floats], earlier: Indices, later: Indices, lag: int
) -> dict[str, Floats]:
    if len(columns) > 2:
        raise ValueError(f"--lag needs one or two columns, not {list(columns)}. Use --columns.")
    first, second = next(iter(columns)), next(reversed(columns))
    return {first: columns[first][earlier], f"{second}[t+{lag}]": columns[second][later]}


def load_series(arguments: Namespace) -> tuple[dict[str, Floats], dict[str, Any]]:
    """The transformed columns by name, and the keyword options of the call."""
    from tuplestat.io import read_series

    label_names = list(dict.fromkeys(filter(None, (arguments.chains, arguments.clusters))))
    try:
        frame = read_series(
            arguments.file,
            arguments.columns,
            labels=label_names,
            sheet=arguments.sheet,
            decimal=arguments.decimal,
        )
    except ValueError as error:
        if any("," in name and repr(name) in str(error) for name in arguments.columns or ()):
            raise ValueError(f"{error} Put spaces, not commas, between --columns.") from error
        raise
    by_spelling = {str(name).strip().casefold(): name for name in frame}
    labels = {}
    for name in label_names:
        column = frame.pop(name if name in frame else by_spelling[name.strip().casefold()])
        labels[name] = number_labels(column, len(frame), f"Column {name!r}")
        _check_spellings(name, map(str, column.unique()))
    numbers = frame.select_dtypes("number")
    if numbers.columns.empty:
        raise ValueError(f"{arguments.file} has no column of numbers, only {list(frame)}.")
    series = as_series(numbers)  # before any transform, so that errors give the file's rows
    columns = dict(zip(map(str, series.names), series.columns, strict=True))
    chain = labels.get(arguments.chains, np.zeros(series.n, dtype=np.intp))
    rows = np.arange(series.n)
    if arguments.log_returns:
        columns = {name: _logarithm(name, values) for name, values in columns.items()}
    if arguments.log_returns or arguments.difference:
        earlier, rows = _steps_within_chains(chain, 1)
        columns = {name: values[rows] - values[earlier] for name, values in columns.items()}
    if arguments.lag is not None:
        earlier, later = _steps_within_chains(chain[rows], check_integer("--lag", arguments.lag))
        columns, rows = _lagged(columns, earlier, later, arguments.lag), rows[later]

    blocks: Any = "iid" if arguments.iid else "auto"
    if arguments.block_length is not None:
        blocks = ustat.blocks.fixed(check_integer("--block-length", arguments.block_length))
    elif arguments.atom is not None:
        where = arguments.atom
        if arguments.lag == 1 and len(series.names) == 1:
            # Pairs of a value and the next start afresh once the next one is at the atom.
            where = np.isin([*columns.values()][1], where)
        blocks = ustat.blocks.atom(where)
    elif arguments.nummelin:
        blocks = ustat.blocks.nummelin()
    elif arguments.clusters:
        blocks = labels[arguments.clusters][rows]
    return columns, {
        "blocks": blocks,
        "chains": chain[rows] if arguments.chains else None,
        "weights": arguments.weights,
        "n_resamples": arguments.resamples,
        "assume_stationary": arguments.assume_stationary,
        "rng": check_integer("rng", arguments.rng, 0),
        "workers": arguments.workers,
        "progress": arguments.progress,
    }


def transform_settings(arguments: Namespace) -> dict[str, Any]:
    """What was done to the file's columns, for the result's settings."""
    change = "log returns" if arguments.log_returns else "differences"
    changed = arguments.log_returns or arguments.difference
    return {"transform": change if changed else None, "lag": arguments.lag}

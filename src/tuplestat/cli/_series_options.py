"""Options that every command on a series shares: its file, its transforms and its blocks."""

from __future__ import annotations

import re
import sys
import unicodedata
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tuplestat import ustat
from tuplestat._core._errors import InputError
from tuplestat._core._text import listing
from tuplestat.cli._shared import keywords
from tuplestat.cli._study_options import add_table_options, split_names
from tuplestat.ustat._blocks._weights import WEIGHT_NAMES
from tuplestat.ustat._data._columns import is_ordinal, number_labels
from tuplestat.ustat._data._input import NAN_POLICIES
from tuplestat.ustat._data._seasons import CYCLE_DAYS
from tuplestat.ustat._data._series import read_table
from tuplestat.ustat._data._transform import CHANGES, apply_change
from tuplestat.ustat._data._types import Indices

if TYPE_CHECKING:
    import pandas as pd


def _lags(text: str) -> list[int]:
    if not re.fullmatch(r"\d{1,9}(-\d{1,4})?(,\d{1,9}(-\d{1,4})?)*", text):
        raise ArgumentTypeError(f"give a lag, or several as in 1,2,12 or 1-10, not {text!r}")
    spans = [[*map(int, part.split("-"))] for part in text.split(",")]
    return [lag for span in spans for lag in range(min(span), max(span) + 1)]


def _period(text: str) -> float | str:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return text.lower()


def add_file_options(parser: ArgumentParser) -> Any:
    """How a series is read. Further options can join the group that this returns."""
    parser.add_argument(
        "file", metavar="FILE", help="a table with dates, or with its rows in time order"
    )
    group = parser.add_argument_group("series")
    group.add_argument(
        "--columns",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="the columns to use (default all with numbers)",
    )
    group.add_argument(
        "--missing",
        type=split_names,
        action="extend",
        metavar="CODE",
        help="further codes of a missing value, as in --missing=-9999",
    )
    group.add_argument(
        "--nan-policy",
        choices=NAN_POLICIES,
        default="raise",
        help="omit drops rows with a missing value, once pairs are formed (default raise)",
    )
    group.add_argument(
        "--time",
        metavar="NAME",
        help="the column that orders the rows, or none (default the dates)",
    )
    order = group.add_mutually_exclusive_group()
    for flag, dayfirst, date in (
        ("--day-first", True, "1 February"),
        ("--month-first", False, "January 2"),
    ):
        order.add_argument(
            flag,
            dest="dayfirst",
            action="store_const",
            const=dayfirst,
            help=f"01/02/2024 is {date}",
        )
    add_table_options(parser)
    return group


def add_change_options(group: Any) -> None:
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


def add_series_options(parser: ArgumentParser, weights: Sequence[str] = WEIGHT_NAMES) -> None:
    """The first of ``weights`` is the default."""
    group = add_file_options(parser)
    add_change_options(group)
    group.add_argument(
        "--lag",
        action="extend",
        type=_lags,
        metavar="K",
        help="pair the first column with the second, or with itself, K steps later; "
        "1,2,12 or 1-10 gives several",
    )
    group.add_argument(
        "--period",
        type=_period,
        metavar="P",
        help=f"the cycle of the seasons: a number of rows, or {', '.join(CYCLE_DAYS)}",
    )
    group.add_argument("--chains", metavar="NAME", help="a column that labels independent runs")
    group.add_argument("--assume-stationary", action="store_true", help="skip the check for drift")

    group = parser.add_argument_group("resampling (blocks are automatic by default)")
    blocks = group.add_mutually_exclusive_group()
    blocks.add_argument(
        "--block-length",
        dest="length",
        type=int,
        metavar="N",
        help="blocks of N rows",
    )
    blocks.add_argument(
        "--atom",
        type=float,
        nargs="+",
        metavar="X",
        help="end a block at each row equal to X",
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
    add_resamples_option(group)


def add_resamples_option(group: Any) -> None:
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


def _note(text: str) -> None:
    print(f"tuplestat: note: {text}", file=sys.stderr)


def _note_reading(frame: pd.DataFrame) -> None:
    if skipped := frame.attrs["skipped_lines"]:
        _note(f"skipped {len(skipped):,} line(s) that are no rows: {listing(skipped, 20)}.")
    if frame.attrs["reordered"]:
        _note(f"the rows were put in the order of {frame.attrs['time'][0]!r}.")


def read_numbers(arguments: Namespace) -> tuple[pd.DataFrame, dict[str, Indices]]:
    """The file's columns of numbers, and its numbered labels by the names that were typed."""
    from tuplestat.io import read_series

    names = list(dict.fromkeys(filter(None, (arguments.chains, arguments.clusters))))
    time = False if (arguments.time or "").lower() == "none" else arguments.time
    layout = keywords(arguments, "sheet", "decimal", "header", "sep", "dayfirst", "missing")
    try:
        frame = read_series(arguments.file, arguments.columns, labels=names, time=time, **layout)
    except ValueError as error:
        if any("," in name and repr(name) in str(error) for name in arguments.columns or ()):
            raise InputError(
                "{error} Put spaces, not commas, between --columns.", error=error
            ) from error
        raise
    _note_reading(frame)
    unused = [] if arguments.columns else frame.attrs["time"]
    by_spelling = {str(name).strip().casefold(): name for name in frame}
    labels = {}
    for name in names:
        column = frame[name if name in frame else by_spelling[name.strip().casefold()]]
        unused = [*unused, column.name]
        labels[name] = number_labels(column, len(frame), f"Column {name!r}")
        _check_spellings(name, map(str, column.unique()))
    numbers = frame.drop(columns=unused)
    numbers = numbers[
        [x for x in numbers if numbers[x].dtype.kind == "f" or is_ordinal(numbers[x])]
    ]
    if numbers.columns.empty:
        raise ValueError(f"{arguments.file} has no column of numbers, only {list(frame)}.")
    return numbers.rename(columns=str), labels


def load_series(arguments: Namespace) -> tuple[dict[Any, Any], dict[str, Any]]:
    """The columns by name, changed but not yet paired, and the keyword options of the call."""
    import pandas as pd

    numbers, labels = read_numbers(arguments)
    lag = arguments.lag[0] if len(arguments.lag or ()) == 1 else arguments.lag
    needs_order = arguments.change or lag is not None or arguments.period is not None
    if (arguments.iid or arguments.clusters) and not needs_order:
        numbers = numbers.reset_index(drop=True)  # the order does not matter, so dates may repeat
    count = int(numbers.isna().to_numpy().sum())
    # The reader has seen to the codes.
    reading = {"missing": [], "nan_policy": arguments.nan_policy}
    if arguments.change:
        found = read_table(numbers, labels.get(arguments.chains), **reading)
        apply_change(found, arguments.change)
        assert found.rows is not None
        found.take(np.argsort(found.rows))
        labels = {name: values[found.rows] for name, values in labels.items()}
        index = numbers.index[found.rows] if found.times is not None else None
        numbers = pd.DataFrame(found.values.T, index, list(found.names))
    if count and arguments.nan_policy == "omit":
        _note(f"{count:,} value(s) are missing. Each statistic leaves out the rows that need them.")
    numbers.attrs["time"] = []  # the order is settled
    columns = dict(numbers.items())
    blocks: Any = "iid" if arguments.iid else "auto"
    if arguments.length is not None:
        blocks = ustat.blocks.fixed(arguments.length)
    elif arguments.atom is not None:
        where = arguments.atom
        if lag == 1 and numbers.shape[1] == 1:
            # Pairs of a value and the next start afresh once the next one is at the atom.
            where = np.isin(numbers.iloc[:, 0], where)
        blocks = ustat.blocks.atom(where)
    elif arguments.nummelin:
        blocks = ustat.blocks.nummelin()
    elif arguments.clusters:
        blocks = labels[arguments.clusters]
    options = keywords(
        arguments, "weights", "n_resamples", "assume_stationary", "rng", "workers", "progress"
    )
    options |= {"chains": labels.get(arguments.chains), "lag": lag, "period": arguments.period}
    return columns, {"blocks": blocks, **reading, **options}


def transform_settings(arguments: Namespace) -> dict[str, Any]:
    """What was done to the file's columns, for the result's settings."""
    return {"transform": CHANGES.get(arguments.change), "missing": arguments.missing}

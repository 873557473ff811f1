"""``tuplestat compare`` and ``tuplestat two-sample``."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tuplestat import ustat
from tuplestat._core._checks import check_fraction
from tuplestat.cli._series_options import (
    add_change_options,
    add_file_options,
    add_resamples_option,
    read_numbers,
    transform_settings,
)
from tuplestat.cli._shared import add_output_options, add_run_options, keywords, write_result
from tuplestat.cli._shifts import (
    KERNELS,
    add_interval_options,
    as_name,
    changed,
)
from tuplestat.ustat._two_samples._compare import ACROSS
from tuplestat.ustat._two_samples._discrepancy import DISCREPANCIES

if TYPE_CHECKING:
    import pandas as pd

_SAMPLES = (
    "x and y are two files, the rows before and after --split, the two groups of --by, or else "
    "the first and the second half of the columns."
)


def _add_command(commands: Any, name: str, summary: str) -> tuple[ArgumentParser, Any]:
    parser = commands.add_parser(
        name, help=summary, description=f"{summary.capitalize()}. {_SAMPLES}"
    )
    parser.set_defaults(chains=None, clusters=None, lag=None)
    add_change_options(add_file_options(parser))
    parser.add_argument("data", nargs="?", metavar="OTHER", help="y's table, if FILE is x's")
    group = parser.add_argument_group("samples")
    group.add_argument(
        "--split", metavar="TIME", help="x's last time or date; without times, its number of rows"
    )
    group.add_argument(
        "--by", metavar="NAME", help="a column of two labels; x has the one that comes first"
    )
    group.add_argument("--paired", action="store_true", help="x and y were observed together")
    group.add_argument("--assume-stationary", action="store_true", help="skip the check for drift")
    blocks = group.add_mutually_exclusive_group()
    blocks.add_argument(
        "--block-length", dest="length", type=int, metavar="N", help="blocks of N rows"
    )
    blocks.add_argument("--iid", action="store_true", help="take the rows as independent")
    test = parser.add_argument_group("test")
    add_resamples_option(test)
    add_run_options(parser)
    add_output_options(parser)
    return parser, test


def add_commands(commands: Any) -> None:
    parser, test = _add_command(commands, "compare", "compare two series by one statistic")
    test.add_argument(
        "--statistic",
        choices=[*ACROSS, *KERNELS],
        default="auc",
        type=as_name,
        metavar="NAME",
        help=f"auc (the default), shift, or y's less x's: {', '.join(KERNELS)}",
    )
    test.add_argument(
        "--null", type=float, metavar="X", help="the value to test (default no difference)"
    )
    add_interval_options(test, "a larger y")
    parser.set_defaults(run=_run_compare)

    parser, test = _add_command(
        commands, "two-sample", "test whether two series have one distribution"
    )
    test.add_argument(
        "--kernel", choices=DISCREPANCIES, default="energy", type=as_name, help="(default energy)"
    )
    test.add_argument(
        "--bandwidth",
        type=float,
        metavar="H",
        help="of the Gaussian kernel (default the median distance)",
    )
    parser.set_defaults(run=_run_test)


def _split(numbers: pd.DataFrame, last: str) -> list[pd.DataFrame]:
    import pandas as pd

    index = numbers.index
    try:
        if isinstance(index, pd.DatetimeIndex):
            is_first = index <= pd.Period(last).end_time  # so 1898 takes in that whole year
        else:
            is_first = (index if index.name else np.arange(1, len(index) + 1)) <= float(last)
    except (ValueError, AttributeError):  # an empty text is NaT, which has no end
        raise ValueError(
            f"--split {last} is no time of this series. Write dates as 2024-01-31."
        ) from None
    if is_first.all() or not is_first.any():
        raise ValueError(f"--split {last} leaves no rows on one side.")
    return [numbers[is_first], numbers[~is_first]]


def _samples(arguments: Namespace) -> list[pd.DataFrame]:
    if sum(getattr(arguments, name) is not None for name in ("data", "split", "by")) > 1:
        raise ValueError("Give only one of a second file, --split and --by.")
    numbers, labels = read_numbers(Namespace(**{**vars(arguments), "chains": arguments.by}))
    if arguments.data is not None:
        return [numbers, read_numbers(Namespace(**{**vars(arguments), "file": arguments.data}))[0]]
    if arguments.split is not None:
        return _split(numbers, arguments.split)
    if arguments.by is not None:
        groups = labels[arguments.by]
        if groups.max() != 1:
            raise ValueError(
                f"--by needs two labels, but {arguments.by!r} has {groups.max() + 1:,}."
            )
        parts = [numbers[groups == group] for group in (0, 1)]
        return [part if _is_timed(part) else part.reset_index(drop=True) for part in parts]
    half, odd = divmod(numbers.shape[1], 2)
    if odd or (half > 1 and not arguments.columns):
        raise ValueError(
            f"There are {numbers.shape[1]} column(s): {list(numbers)[:8]}. {_SAMPLES} "
            "Name those with --columns."
        )
    parts = [numbers.iloc[:, :half], numbers.iloc[:, half:]]
    # The shorter of two columns has empty cells at its ends.
    return parts if arguments.paired else [_trimmed(part) for part in parts]


def _is_timed(part: pd.DataFrame) -> bool:
    return part.index.name is not None or part.index.dtype.kind == "M"


def _trimmed(part: pd.DataFrame) -> pd.DataFrame:
    filled = np.flatnonzero(part.notna().any(axis=1))
    return part.iloc[filled[0] : filled[-1] + 1] if len(filled) else part


def _call(function: Any, arguments: Namespace, *names: str) -> Any:
    blocks: Any = "iid" if arguments.iid else "auto"
    if arguments.length is not None:
        blocks = ustat.blocks.fixed(arguments.length)
    shared = (
        "paired",
        "nan_policy",
        "n_resamples",
        "assume_stationary",
        "rng",
        "workers",
        "progress",
    )
    x, y = (changed(part, arguments) for part in _samples(arguments))
    result = function(x, y, blocks=blocks, missing=[], **keywords(arguments, *shared, *names))
    return replace(result, settings={**result.settings, **transform_settings(arguments)})


def _run_compare(arguments: Namespace) -> None:
    level = check_fraction("confidence_level", arguments.confidence_level)
    result = _call(ustat.compare, arguments, "statistic", "null", "alternative")
    write_result(
        replace(result, settings={**result.settings, "confidence_level": level}), arguments
    )


def _run_test(arguments: Namespace) -> None:
    write_result(_call(ustat.two_sample_test, arguments, "kernel", "bandwidth"), arguments)

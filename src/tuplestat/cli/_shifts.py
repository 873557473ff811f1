"""``tuplestat trend`` and ``tuplestat change``."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING, Any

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
from tuplestat.ustat._intervals import ALTERNATIVES
from tuplestat.ustat._kernels._builtin import VALUE_ONLY
from tuplestat.ustat._kernels._catalog import NAMED
from tuplestat.ustat._shifts._noise import MEMORIES

if TYPE_CHECKING:
    import pandas as pd

KERNELS = [name for name in NAMED if name not in VALUE_ONLY]


def as_name(text: str) -> str:
    return text.lower().replace("-", "_")


def add_interval_options(group: Any, greater: str) -> None:
    group.add_argument(
        "--level",
        dest="confidence_level",
        type=float,
        default=0.95,
        metavar="LEVEL",
        help="confidence level (default 0.95)",
    )
    group.add_argument(
        "--alternative",
        choices=ALTERNATIVES,
        default="two-sided",
        help=f"greater tests for {greater} (default two-sided)",
    )


def _add_command(commands: Any, name: str, summary: str) -> tuple[ArgumentParser, Any, Any]:
    parser = commands.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
    )
    parser.set_defaults(chains=None, clusters=None)
    series, test = add_file_options(parser), parser.add_argument_group("test")
    series.add_argument(
        "--period", type=float, metavar="N", help="the steps in a seasonal cycle, such as 12"
    )
    test.add_argument(
        "--memory",
        choices=MEMORIES,
        default="slow",
        help="short does not allow for a slow wander under noise (default slow)",
    )
    add_run_options(parser)
    add_output_options(parser)
    return parser, series, test


def add_commands(commands: Any) -> None:
    parser, _, test = _add_command(
        commands, "trend", "test each column for a trend, and estimate Sen's slope"
    )
    add_interval_options(test, "a rise")
    parser.set_defaults(run=_run_trend)

    parser, series, test = _add_command(
        commands, "change", "test a series for a change, and say where"
    )
    add_change_options(series)
    series.add_argument(
        "--lag",
        type=int,
        metavar="K",
        help="pair the first column with the second, or with itself, K steps later",
    )
    test.add_argument(
        "--kernel",
        choices=KERNELS,
        type=as_name,
        metavar="NAME",
        help=f"what may have changed (default the level): {', '.join(KERNELS)}",
    )
    add_resamples_option(test)
    parser.set_defaults(run=_run_change)


def changed(numbers: pd.DataFrame, arguments: Namespace) -> pd.DataFrame:
    """The columns as differences or log returns, if either was asked for."""
    import pandas as pd

    if arguments.change is None:
        return numbers
    series = ustat.transform(numbers, arguments.change, missing=[], nan_policy=arguments.nan_policy)
    return pd.DataFrame(
        series.columns, None if series.times is None else numbers.index[series.rows]
    )


def _run_trend(arguments: Namespace) -> None:
    level = check_fraction("confidence_level", arguments.confidence_level)
    options = keywords(arguments, "period", "alternative", "memory", "nan_policy", "workers")
    # The reader has seen to the codes for missing values.
    result = ustat.trend_test(read_numbers(arguments)[0], missing=[], **options)
    write_result(
        replace(result, settings={**result.settings, "confidence_level": level}), arguments
    )


def _run_change(arguments: Namespace) -> None:
    options = keywords(
        arguments,
        "period",
        "lag",
        "memory",
        "nan_policy",
        "n_resamples",
        "rng",
        "workers",
        "progress",
    )
    numbers = changed(read_numbers(arguments)[0], arguments)
    result = ustat.change_test(numbers, arguments.kernel, missing=[], **options)
    write_result(
        replace(result, settings={**result.settings, **transform_settings(arguments)}), arguments
    )

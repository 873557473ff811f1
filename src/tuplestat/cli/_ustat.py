"""``tuplestat ustat``, ``kendall-matrix`` and ``autocorrelation``."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from typing import Any

from tuplestat import ustat
from tuplestat._core._checks import check_fraction
from tuplestat.cli._series_options import add_series_options, load_series, transform_settings
from tuplestat.cli._shared import add_output_options, add_run_options, keywords, write_result
from tuplestat.ustat._api import RESAMPLINGS
from tuplestat.ustat._intervals import ALTERNATIVES, METHODS
from tuplestat.ustat._kernels._builtin import VALUE_ONLY
from tuplestat.ustat._kernels._catalog import NAMED, as_kernels


def add_commands(commands: Any) -> None:
    summary = "a U-statistic of a series, with its interval"
    parser = commands.add_parser("ustat", help=summary, description=f"Estimate {summary}.")
    names = [name for name in NAMED if name not in VALUE_ONLY]
    group = parser.add_argument_group("statistic")
    group.add_argument(
        "--kernel",
        action="extend",
        nargs="+",
        required=True,
        choices=names,
        type=lambda name: name.lower().replace("-", "_"),
        metavar="NAME",
        help=f"one or more of: {', '.join(names)}",
    )
    derived = group.add_mutually_exclusive_group()
    derived.add_argument(
        "--cdf",
        action="extend",
        dest="grid",
        nargs="+",
        type=float,
        metavar="T",
        help="the kernel's distribution function at T",
    )
    derived.add_argument(
        "--quantile",
        action="extend",
        dest="q",
        nargs="+",
        type=float,
        metavar="Q",
        help="quantiles of the kernel's values",
    )
    add_series_options(parser)
    group = parser.add_argument_group("interval")
    group.add_argument(
        "--level",
        dest="confidence_level",
        metavar="LEVEL",
        type=float,
        default=0.95,
        help="confidence level (default 0.95)",
    )
    group.add_argument(
        "--method", choices=METHODS, help="how the ends are found (default studentized)"
    )
    group.add_argument(
        "--alternative",
        choices=ALTERNATIVES,
        default="two-sided",
        help="less or greater gives one bound (default two-sided)",
    )
    group.add_argument("--simultaneous", action="store_true", help="cover all statistics at once")
    group.add_argument(
        "--resampling",
        choices=RESAMPLINGS,
        default="blocks",
        help="weights on blocks (the default), or a classical block bootstrap",
    )
    add_run_options(parser)
    add_output_options(parser)
    parser.set_defaults(run=_run_ustat)

    summary = "Kendall's tau between all columns, with family-wise p-values"
    parser = commands.add_parser("kendall-matrix", help=summary, description=f"{summary}.")
    add_series_options(parser)
    add_run_options(parser)
    add_output_options(parser)
    parser.set_defaults(run=_run_matrix)

    summary = "Kendall's tau of a series with its own past, with family-wise p-values"
    parser = commands.add_parser("autocorrelation", help=summary, description=f"{summary}.")
    parser.add_argument(
        "--lags", type=int, metavar="N", help="lags 1 to N (default 20); --lag names single ones"
    )
    add_series_options(parser)
    add_run_options(parser)
    add_output_options(parser)
    parser.set_defaults(run=_run_autocorrelation)


def _run_ustat(arguments: Namespace) -> None:
    check_fraction("confidence_level", arguments.confidence_level)  # before the work, not after it
    interval = keywords(arguments, "confidence_level", "method", "alternative", "simultaneous")
    asked = arguments.kernel
    if arguments.grid:
        asked = [ustat.cdf(name, arguments.grid) for name in asked]
    elif arguments.q:
        asked = [ustat.quantile(name, arguments.q) for name in asked]
    kernels = as_kernels(asked)
    columns, options = load_series(arguments)
    result = ustat.bootstrap(
        columns,
        kernels if len(kernels) > 1 else kernels[0],
        resampling=arguments.resampling,
        **options,
    )
    settings = {**result.settings, **transform_settings(arguments), "interval": interval}
    write_result(replace(result, settings=settings), arguments)


def _run_autocorrelation(arguments: Namespace) -> None:
    if arguments.lag and arguments.lags is not None:
        raise ValueError("Give --lags or --lag, not both.")
    columns, options = load_series(arguments)
    del options["lag"]
    lags = arguments.lag or (20 if arguments.lags is None else arguments.lags)
    result = ustat.autocorrelation(columns, lags, **options)
    result = replace(result, settings={**result.settings, **transform_settings(arguments)})
    test = result.sup_test()
    more = {"pvalue": test.pvalue, "pvalues": test.pvalues}
    write_result(result, arguments, sections=[test._report()], more=more)


def _run_matrix(arguments: Namespace) -> None:
    columns, options = load_series(arguments)
    result = ustat.kendall_matrix(columns, **options)
    settings = {**result.settings, **transform_settings(arguments)}
    pairs = replace(result.pairs, settings=settings)
    write_result(replace(result, pairs=pairs, settings=settings), arguments)

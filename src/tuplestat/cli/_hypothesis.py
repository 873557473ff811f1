"""``tuplestat test symmetry``, ``independence`` and ``kendall``."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import Any

from tuplestat import ustat
from tuplestat.cli._series_options import add_series_options, load_series, transform_settings
from tuplestat.cli._shared import add_output_options, add_run_options, write_result
from tuplestat.ustat._hypothesis._independence import MEASURES
from tuplestat.ustat._hypothesis._options import ALTERNATIVES, MULTIPLIER_NAMES, PVALUE_METHODS


def add_commands(commands: Any) -> None:
    summary = "test a series for symmetry, or two for dependence"
    tests = commands.add_parser("test", help=summary, description=f"{summary.capitalize()}.")
    subcommands = tests.add_subparsers(required=True, metavar="TEST", dest="test")

    def add_test(name: str, summary: str) -> ArgumentParser:
        parser = subcommands.add_parser(name, help=summary, description=f"Test {summary}.")
        add_series_options(parser, MULTIPLIER_NAMES)
        parser.add_argument(
            "--method",
            choices=PVALUE_METHODS,
            default="calibrated",
            help="the p-value; bootstrap is the rank among the replicates (default calibrated)",
        )
        add_run_options(parser)
        add_output_options(parser)
        parser.set_defaults(run=_run)
        return parser

    parser = add_test("symmetry", "whether one column is distributed symmetrically")
    parser.add_argument("--center", type=float, metavar="X", help="the centre (default estimated)")
    parser.add_argument(
        "--bandwidth",
        type=float,
        metavar="H",
        help="kernel width, in root mean squares about the centre (default 0.5; 1 with --center)",
    )
    parser = add_test("independence", "whether two columns are independent at equal times")
    parser.add_argument(
        "--statistic",
        choices=list(MEASURES),
        default="hoeffding",
        type=lambda name: name.lower().replace("-", "_"),
        help="the measure of dependence (default hoeffding)",
    )
    parser = add_test("kendall", "whether Kendall's tau of two columns is 0")
    parser.add_argument(
        "--alternative",
        choices=ALTERNATIVES,
        default="two-sided",
        help="the side of 0 to test tau for (default two-sided)",
    )


def _run(arguments: Namespace) -> None:
    columns, options = load_series(arguments)
    del options["progress"]
    options["method"] = arguments.method
    needed = 1 if arguments.test == "symmetry" else 2
    if arguments.test == "symmetry" and options.pop("lag") is not None:
        raise ValueError("The symmetry test takes one column, and --lag would make two.")
    named: list[Any] = [{name: values} for name, values in columns.items()]
    if len(named) == 1 and arguments.lag:
        named *= 2
    if len(named) != needed:
        remedy = ", or pair a column with its own future by --lag" if len(columns) < needed else ""
        wanted = "one column" if needed == 1 else "two columns"
        raise ValueError(
            f"The {arguments.test} test takes {wanted}, not {len(columns)}: "
            f"{list(columns)[:8]}. Name them with --columns{remedy}."
        )
    if arguments.test == "symmetry":
        result = ustat.symmetry_test(named[0], arguments.center, arguments.bandwidth, **options)
    elif arguments.test == "independence":
        result = ustat.independence_test(*named, statistic=arguments.statistic, **options)
    else:
        result = ustat.kendall_test(*named, alternative=arguments.alternative, **options)
    settings = {**result.settings, **transform_settings(arguments)}
    write_result(replace(result, settings=settings), arguments)

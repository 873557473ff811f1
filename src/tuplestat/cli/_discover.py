"""``tuplestat discover``."""

from __future__ import annotations

from argparse import ArgumentTypeError, Namespace
from typing import Any

from tuplestat import mdr
from tuplestat.cli._mdr_answers import add_plot_kind
from tuplestat.cli._search_options import (
    SEARCH_OPTIONS,
    add_long_options,
    add_set_options,
    run_search,
)
from tuplestat.cli._shared import add_output_options, add_run_options, keywords
from tuplestat.mdr._discovery import PLOT_KINDS
from tuplestat.mdr._scoring._criteria import TEST_RANKINGS


def add_commands(commands: Any) -> None:
    summary = "the factors that interact, with p-values"
    parser = commands.add_parser("discover", help=summary, description=f"Find {summary}.")
    add = add_set_options(parser, pcs="auto")
    add(
        "--rank-by",
        choices=list(TEST_RANKINGS),
        default="evidence",
        help="the test that ranks the sets (default evidence, which blends the next two)",
    )
    add(
        "--window",
        type=_window,
        default="auto",
        metavar="BASES",
        help="factors this near are linked (default auto: 1,000,000 or more); none lists every set",
    )
    add = parser.add_argument_group("further answers").add_argument
    add("--rule", action="store_true", help="the leading set's table of high and low risk")
    add_plot_kind(add, PLOT_KINDS, "map, or sets without positions")
    add_long_options(parser)
    add_run_options(parser)
    add_output_options(parser)
    parser.set_defaults(run=_run)


def _window(text: str) -> int | str | None:
    if text.lower() == "auto":
        return "auto"
    try:
        return None if text.lower() == "none" else int(float(text.replace(",", "")))
    except (ValueError, OverflowError):
        raise ArgumentTypeError(f"expected a number of bases, auto or none, not {text!r}") from None


def _run(arguments: Namespace) -> None:
    run_search(mdr.discover, arguments, keywords(arguments, *SEARCH_OPTIONS, "window"))

"""``tuplestat mdr`` and ``tuplestat merge``."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

from tuplestat import mdr
from tuplestat.cli._mdr_answers import add_answer_options, check_answer_options, write_answers
from tuplestat.cli._search_options import (
    SEARCH_OPTIONS,
    add_long_options,
    add_set_options,
    load_searched,
    run_search,
    study_defaults,
)
from tuplestat.cli._shared import add_output_options, add_run_options, check_outputs, keywords
from tuplestat.cli._study_options import split_names
from tuplestat.mdr._engine._shards import open_shard
from tuplestat.mdr._scoring._criteria import RANKINGS


def add_commands(commands: Any) -> None:
    summary = "the sets of factors that best predict a response"
    parser = commands.add_parser("mdr", help=summary, description=f"Search for {summary}.")
    _add_search_options(parser)
    add_answer_options(parser)
    add_long_options(parser)
    add_run_options(parser)
    add_output_options(parser)
    parser.set_defaults(run=_run_mdr)

    summary = "the result of a search that was run in shards"
    parser = commands.add_parser("merge", help=summary, description=f"Give {summary}.")
    parser.add_argument("shards", nargs="+", metavar="SHARD", help="the files of all the shards")
    parser.add_argument(
        "--data", nargs="+", metavar="FILE", help="the study, if it has moved since"
    )
    parser.add_argument(
        "--phenotypes", action="append", metavar="FILE", help="likewise, its phenotypes"
    )
    parser.add_argument("--sample-file", metavar="FILE", help="likewise, its .sample file")
    parser.add_argument("--response", metavar="NAME", help="its response, if that is asked for")
    add_answer_options(parser)
    add_output_options(parser)
    parser.set_defaults(run=_run_merge)


def _add_search_options(parser: ArgumentParser) -> None:
    add = add_set_options(parser, pcs=None)
    add(
        "--evaluate",
        dest="sets",
        type=split_names,
        action="append",
        metavar="A,B",
        help="score this set, named in advance, in place of a search; may be repeated",
    )
    add("--skip-absent", action="store_true", help="with --evaluate, skip sets that lack a factor")
    add(
        "--rank-by",
        choices=list(RANKINGS),
        default="cv",
        help="cross-validated error (default), whole-sample error, or gain over the best subset",
    )
    add(
        "--epsilon",
        type=_epsilon,
        default="auto",
        metavar="E",
        help="a high-risk cell's share of cases exceeds the study's by this (default auto)",
    )
    add(
        "--unpooled",
        dest="pooled",
        action="store_false",
        help="take class weights fold by fold (slower)",
    )
    add(
        "--penalty",
        type=float,
        nargs=2,
        metavar=("CONTROL", "CASE"),
        help="the costs of misjudging a control and a case",
    )
    add("--consistency", action="store_true", help="count the folds in which each set is best")
    add(
        "--permutations",
        dest="n_resamples",
        type=int,
        metavar="B",
        help="test the search with B permutations",
    )


def _epsilon(text: str) -> float | str:
    try:
        return "auto" if text.lower() == "auto" else float(text)
    except ValueError:
        raise ArgumentTypeError(f"expected auto or a number, not {text!r}") from None


def _run_mdr(arguments: Namespace) -> None:
    options = keywords(arguments, *SEARCH_OPTIONS, "epsilon", "pooled", "penalty", "consistency")
    if arguments.sets:
        check_answer_options(arguments)
        _check_no_search(arguments)
        among = [name for names in arguments.sets for name in names]
        chosen = {"among": None if arguments.skip_absent else among}
        study, _ = load_searched(Namespace(**vars(arguments) | chosen), (), arguments.pcs)
        options |= keywords(arguments, "sets", "skip_absent")
        write_answers(mdr.evaluate(study, **options), arguments)
    elif arguments.skip_absent:
        raise ValueError("--skip-absent needs --evaluate.")
    elif arguments.n_resamples is None:
        run_search(mdr.search, arguments, options)
    else:
        run_search(mdr.permutation_test, arguments, options | keywords(arguments, "n_resamples"))


def _check_no_search(arguments: Namespace) -> None:
    for name in ("order", "include", "between", "n_resamples", "shard", "checkpoint", "dry_run"):
        if getattr(arguments, name):
            raise ValueError(f"--evaluate runs no search, so drop {arguments.flags[name]}.")


def _run_merge(arguments: Namespace) -> None:
    check_answer_options(arguments)
    shard = open_shard(arguments.shards[0])
    given = {"file": arguments.data, **keywords(arguments, "phenotypes", "sample_file", "response")}
    source = study_defaults() | dict(shard.source or {}) | {k: v for k, v in given.items() if v}
    if not source["file"]:
        raise ValueError("These shards do not say where their study is. Name it with --data.")
    check_outputs(Namespace(**source | {k: v for k, v in vars(arguments).items() if v}))
    try:
        settings = shard.settings
        with shard.reading_again():
            study, among = load_searched(
                Namespace(**source), settings["include"], settings.get("pcs")
            )
    except FileNotFoundError as error:
        raise ValueError(
            f"The merge reads the study again for its tables, but: {error}. If the files have "
            "moved, name them with --data, --phenotypes and --sample-file."
        ) from error
    write_answers(mdr.merge(arguments.shards, study, among=among), arguments)

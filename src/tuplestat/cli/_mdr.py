"""``tuplestat mdr`` and ``tuplestat merge``."""

from __future__ import annotations

import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

from tuplestat import mdr
from tuplestat.cli._mdr_answers import add_answer_options, check_answer_options, write_answers
from tuplestat.cli._shared import (
    STUDY_FILES,
    add_output_options,
    add_run_options,
    check_outputs,
    keywords,
    write_result,
)
from tuplestat.cli._study_options import add_study_options, load_study, split_names
from tuplestat.io._files import as_path
from tuplestat.mdr._engine._shards import open_shard
from tuplestat.mdr._scale import MAX_SHARDS
from tuplestat.mdr._scoring._criteria import RANKINGS
from tuplestat.mdr._scoring._folds import SPLITS

_SCORING = ("folds", "split", "epsilon", "pooled", "penalty", "rank_by", "consistency", "rng")


def add_commands(commands: Any) -> None:
    summary = "the sets of factors that best predict a yes/no response"
    parser = commands.add_parser("mdr", help=summary, description=f"Search for {summary}.")
    _add_search_options(parser)
    add_answer_options(parser)
    add = parser.add_argument_group("long searches").add_argument
    add("--dry-run", action="store_true", help="print the number of sets and the likely time")
    add("--checkpoint", metavar="FILE", help="save progress here, and resume from it")
    add("--shard", type=_shard, metavar="I/N", help="run the I-th of N even parts; needs --output")
    add_run_options(parser)
    add_output_options(parser)
    parser.set_defaults(run=_run_mdr)

    summary = "the result of a search that was run in shards"
    parser = commands.add_parser("merge", help=summary, description=f"Give {summary}.")
    parser.add_argument("shards", nargs="+", metavar="SHARD", help="the files of all the shards")
    parser.add_argument("--data", metavar="FILE", help="the study, if it has moved since")
    parser.add_argument(
        "--phenotypes", action="append", metavar="FILE", help="likewise, its phenotypes"
    )
    add_answer_options(parser)
    add_output_options(parser)
    parser.set_defaults(run=_run_merge)


def _add_search_options(parser: ArgumentParser) -> None:
    add_study_options(parser)
    add = parser.add_argument_group("search").add_argument
    add(
        "--order",
        type=_integers,
        nargs="+",
        metavar="K",
        help="factors in a set; one number or several (default 2)",
    )
    add(
        "--top",
        type=int,
        default=100,
        metavar="N",
        help="sets kept for each order (default 100); --tsv and --json give them all",
    )
    add(
        "--include",
        type=split_names,
        action="extend",
        metavar="A,B",
        help="factors to put in every set",
    )
    add(
        "--evaluate",
        dest="sets",
        type=split_names,
        action="append",
        metavar="A,B",
        help="score this set, named in advance, in place of a search; may be repeated",
    )
    add(
        "--rank-by",
        choices=list(RANKINGS),
        default="cv",
        help="cross-validated error (default), whole-sample error, or gain over the best subset",
    )
    add(
        "--folds",
        type=int,
        default=10,
        metavar="K",
        help="folds of the cross-validation (default 10)",
    )
    add(
        "--split",
        choices=SPLITS,
        default="stratified",
        help="folds at random within each class (the default), or as runs of rows",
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


def _integers(text: str) -> list[int]:
    try:
        return [int(part) for part in split_names(text)]
    except ValueError:
        raise ArgumentTypeError(f"expected whole numbers, such as 1,2,3, not {text!r}") from None


def _epsilon(text: str) -> float | str:
    try:
        return "auto" if text.lower() == "auto" else float(text)
    except ValueError:
        raise ArgumentTypeError(f"expected auto or a number, not {text!r}") from None


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= MAX_SHARDS:
        raise ArgumentTypeError(
            f"expected I/N with I from 1 to N, and N at most {MAX_SHARDS:,}, not {text!r}"
        )
    return int(match[1]), int(match[2])


def _run_mdr(arguments: Namespace) -> None:
    check_answer_options(arguments)
    options = keywords(arguments, *_SCORING, "workers")
    if arguments.sets:
        _check_no_search(arguments)
        among = [name for names in arguments.sets for name in names]
        study = load_study(Namespace(**vars(arguments) | {"among": among}))
        write_answers(mdr.evaluate(study, sets=arguments.sets, **options), arguments)
        return
    if arguments.shard and not (arguments.output or arguments.dry_run):
        raise ValueError("--shard needs --output FILE, which 'tuplestat merge' then reads.")
    study = load_study(arguments, arguments.include or ())
    study.positions([name for names in arguments.compare or () for name in names])
    options |= keywords(arguments, "top", "include", "checkpoint", "progress")
    options["order"] = [order for orders in arguments.order or [[2]] for order in orders]
    function: Any = mdr.search
    if arguments.n_resamples is not None:
        function, options["n_resamples"] = mdr.permutation_test, arguments.n_resamples
    if arguments.dry_run:
        estimate = mdr.dry_run(study, of=function, shard=arguments.shard or (1, 1), **options)
        write_result(estimate, _without(arguments, "output", "tsv", "plot"))
    elif arguments.shard:
        source = _source(arguments)
        part = mdr.run_shard(study, of=function, shard=arguments.shard, source=source, **options)
        write_result(part, _without(arguments, "tsv", "plot"))
    else:
        write_answers(function(study, **options), arguments)


def _check_no_search(arguments: Namespace) -> None:
    for name in ("order", "include", "n_resamples", "shard", "checkpoint", "dry_run"):
        if getattr(arguments, name):
            raise ValueError(f"--evaluate runs no search, so drop {arguments.flags[name]}.")


def _run_merge(arguments: Namespace) -> None:
    check_answer_options(arguments)
    shard = open_shard(arguments.shards[0])
    moved = {"file": arguments.data, "phenotypes": arguments.phenotypes}
    source = _study_defaults() | dict(shard.source or {}) | {k: v for k, v in moved.items() if v}
    if not source["file"]:
        raise ValueError("These shards do not say where their study is. Name it with --data.")
    check_outputs(Namespace(**source | {k: v for k, v in vars(arguments).items() if v}))
    try:
        study = load_study(Namespace(**source), shard.settings["include"])
    except FileNotFoundError as error:
        raise ValueError(
            f"The merge reads the study again for its tables, but: {error}. If the files have "
            "moved, name them with --data and --phenotypes."
        ) from error
    write_answers(mdr.merge(arguments.shards, study), arguments)


def _study_defaults() -> dict[str, Any]:
    parser = ArgumentParser()
    add_study_options(parser)
    return vars(parser.parse_args([""]))


def _source(arguments: Namespace) -> dict[str, Any]:
    """What the merge needs to read the same study."""
    source = keywords(arguments, *_study_defaults())
    return source | {name: _absolute(source[name]) for name in STUDY_FILES if source[name]}


def _absolute(files: str | list[str]) -> Any:
    return os.path.abspath(as_path(files)) if isinstance(files, str) else [*map(_absolute, files)]


def _without(arguments: Namespace, *names: str) -> Namespace:
    return Namespace(**vars(arguments) | dict.fromkeys(names))

"""``tuplestat mdr`` and ``tuplestat merge``."""

from __future__ import annotations

import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace
from typing import Any

from tuplestat import mdr
from tuplestat._core._checks import check_integer
from tuplestat._core._threads import resolve_workers
from tuplestat.cli._mdr_answers import add_answer_options, check_answer_options, write_answers
from tuplestat.cli._shared import add_output_options, add_run_options, check_outputs, write_result
from tuplestat.cli._study_options import add_study_options, load_study, split_names
from tuplestat.io._files import as_path
from tuplestat.mdr._engine._checkpoint import partial_search
from tuplestat.mdr._engine._run import SearchRun
from tuplestat.mdr._engine._spec import plan_search
from tuplestat.mdr._engine._standings import Standings
from tuplestat.mdr._permutation import permutation_result, with_permutations
from tuplestat.mdr._scoring._design import RANKINGS, make_design
from tuplestat.mdr._scoring._folds import SPLITS

MAX_SHARDS = 100_000
_PATH_OPTIONS = ("file", "phenotypes", "snps", "subjects", "exclude_subjects")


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
    parser.add_argument("--phenotypes", metavar="FILE", help="likewise, its phenotypes")
    add_answer_options(parser)
    add_output_options(parser)
    parser.set_defaults(run=_run_merge)


def _add_search_options(parser: ArgumentParser) -> None:
    """With the seed, these decide the result."""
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
        type=split_names,
        action="append",
        metavar="A,B",
        help="score this set, named in advance, in place of a search; may be repeated",
    )
    add(
        "--rank-by",
        choices=RANKINGS,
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
    add("--unpooled", action="store_true", help="take class weights fold by fold (slower)")
    add(
        "--penalty",
        type=float,
        nargs=2,
        metavar=("CONTROL", "CASE"),
        help="the costs of misjudging a control and a case",
    )
    add("--consistency", action="store_true", help="count the folds in which each set is best")
    add("--permutations", type=int, metavar="B", help="test the search with B permutations")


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
    workers = resolve_workers(arguments.workers)
    check_answer_options(arguments)
    if arguments.evaluate:
        write_answers(_evaluate(arguments), arguments)
        return
    if arguments.shard and not (arguments.output or arguments.dry_run):
        raise ValueError("--shard needs --output FILE, which 'tuplestat merge' then reads.")
    run = _plan(arguments, workers)
    if arguments.shard:
        run = replace(run, shard=arguments.shard, source=_source(arguments))
    if arguments.dry_run:
        from tuplestat.mdr._engine._dry_run import estimate_time

        write_result(estimate_time(run), _without(arguments, "output", "tsv", "plot"))
        return
    if arguments.compare:
        run.design.study.positions([name for names in arguments.compare for name in names])
    standings = run.run(None, arguments.checkpoint, arguments.progress)
    if arguments.shard:
        write_result(partial_search(run, standings), _without(arguments, "tsv", "plot"))
    else:
        write_answers(_result(run, standings), arguments)


def _run_merge(arguments: Namespace) -> None:
    from tuplestat.mdr._engine._shards import merge_shards

    check_answer_options(arguments)
    shard, standings = merge_shards(arguments.shards)
    moved = {"file": arguments.data, "phenotypes": arguments.phenotypes}
    source = _default_options() | dict(shard.source or {}) | {k: v for k, v in moved.items() if v}
    check_outputs(Namespace(**source | {k: v for k, v in vars(arguments).items() if v}))
    try:
        run = _plan(Namespace(**source), resolve_workers(-1))
    except FileNotFoundError as error:
        raise ValueError(
            f"The merge reads the study again for its tables, but: {error}. If the files have "
            "moved, name them with --data and --phenotypes."
        ) from error
    if difference := shard.difference(partial_search(run, standings)):
        raise ValueError(f"Beside {source['file']} as it is now, the shards are from {difference}.")
    write_answers(_result(run, standings), arguments)


def _scoring_options(arguments: Namespace) -> dict[str, Any]:
    return {
        "folds": arguments.folds,
        "split": arguments.split,
        "epsilon": arguments.epsilon,
        "pooled": not arguments.unpooled,
        "penalty": arguments.penalty,
        "rank_by": arguments.rank_by,
        "rng": check_integer("rng", arguments.rng, 0),
    }


def _evaluate(arguments: Namespace) -> mdr.SearchResult:
    for name in ("order", "include", "permutations", "shard", "checkpoint", "dry_run"):
        if getattr(arguments, name):
            raise ValueError(f"--evaluate runs no search, so drop --{name.replace('_', '-')}.")
    among = [name for names in arguments.evaluate for name in names]
    return mdr.evaluate(
        load_study(Namespace(**vars(arguments) | {"among": among})),
        sets=arguments.evaluate,
        consistency=arguments.consistency,
        workers=arguments.workers,
        **_scoring_options(arguments),
    )


def _plan(arguments: Namespace, workers: int) -> SearchRun:
    study = load_study(arguments, arguments.include or ())
    orders = [order for orders in arguments.order or [[2]] for order in orders]
    design = make_design(study, **_scoring_options(arguments))
    design = design.recording(arguments.missing, arguments.bins, arguments.strata, arguments.groups)
    run = plan_search(
        design, orders, arguments.top, arguments.include, arguments.consistency, workers
    )
    if arguments.permutations is None:
        return run
    count = check_integer("--permutations", arguments.permutations)
    return with_permutations(run, count, arguments.rng)


def _result(run: SearchRun, standings: Standings) -> mdr.SearchResult | mdr.PermutationResult:
    if run.n_permutations:
        return permutation_result(run, standings)
    return run.result(standings)[0]


def _default_options() -> dict[str, Any]:
    parser = ArgumentParser()
    _add_search_options(parser)
    return vars(parser.parse_args([""])) | {"rng": 0}


def _source(arguments: Namespace) -> dict[str, Any]:
    """What the merge needs to set up the same search."""
    source = {name: getattr(arguments, name) for name in _default_options()}
    return source | {
        name: os.path.abspath(as_path(source[name])) for name in _PATH_OPTIONS if source[name]
    }


def _without(arguments: Namespace, *names: str) -> Namespace:
    return Namespace(**vars(arguments) | dict.fromkeys(names))

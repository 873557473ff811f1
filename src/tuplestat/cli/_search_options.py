"""What ``mdr``, ``discover`` and ``merge`` share: their options, and the ways to run a search."""

from __future__ import annotations

import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Mapping
from typing import Any

from tuplestat import mdr
from tuplestat.cli._mdr_answers import check_answer_options, write_answers
from tuplestat.cli._shared import STUDY_FILES, keywords, write_result
from tuplestat.cli._study_options import add_study_options, load_study, split_names
from tuplestat.io import Study
from tuplestat.io._files import as_path
from tuplestat.io._lists import listed_snps
from tuplestat.mdr._scale import MAX_SHARDS
from tuplestat.mdr._scoring._folds import SPLITS

# The keywords that every search takes as the command has them.
SEARCH_OPTIONS = ("covariates", "pcs", "rank_by", "folds", "split", "rng", "workers")


def add_set_options(parser: ArgumentParser, *, pcs: str | None) -> Callable[..., Any]:
    """Returns what adds further options to the same group."""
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
    for flag, text in (
        ("--include", "factors to put in every set"),
        ("--covariates", "columns to adjust for: numbers or categories"),
    ):
        add(flag, type=split_names, action="extend", metavar="A,B", help=text)
    add(
        "--pcs",
        type=_components,
        default=pcs,
        metavar="K",
        help=f"principal components to adjust for, or auto (default {pcs or 0})",
    )
    add(
        "--between",
        nargs=2,
        metavar=("A", "B"),
        help="only sets with a factor from each: names, regions such as 6:1-2000, or @FILE",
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
    return add


def add_long_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("long searches").add_argument
    add("--dry-run", action="store_true", help="print the number of sets and the likely time")
    add("--checkpoint", metavar="FILE", help="save progress here, and resume from it")
    add("--shard", type=_shard, metavar="I/N", help="run the I-th of N even parts; needs --output")


def _integers(text: str) -> list[int]:
    try:
        return [int(part) for part in split_names(text)]
    except ValueError:
        raise ArgumentTypeError(f"expected whole numbers, such as 1,2,3, not {text!r}") from None


def _components(text: str) -> int | str:
    try:
        return "auto" if text.lower() == "auto" else int(text)
    except ValueError:
        raise ArgumentTypeError(f"expected auto or a whole number, not {text!r}") from None


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= MAX_SHARDS:
        raise ArgumentTypeError(
            f"expected I/N with I from 1 to N, and N at most {MAX_SHARDS:,}, not {text!r}"
        )
    return int(match[1]), int(match[2])


def _side(text: str) -> list[str]:
    if text.startswith("@"):
        return [spellings[0] for spellings in listed_snps(text[1:])]
    return split_names(re.sub(r"(?<=\d),(?=\d{3}\b)", "", text) if ":" in text else text)


def load_searched(arguments: Namespace, include: Any, pcs: Any) -> tuple[Study, Any]:
    """The study, and what is left of ``among`` for the search. Components need every SNP."""
    if pcs:
        return load_study(_without(arguments, "among"), include or ()), arguments.among
    return load_study(arguments, include or ()), None


def run_search(function: Callable[..., Any], arguments: Namespace, own: Mapping[str, Any]) -> None:
    """``own`` are the function's options besides those of `add_set_options` that choose sets."""
    check_answer_options(arguments)
    if arguments.shard and not (arguments.output or arguments.dry_run):
        raise ValueError("--shard needs --output FILE, which 'tuplestat merge' then reads.")
    study, among = load_searched(arguments, arguments.include, arguments.pcs)
    study.positions([name for names in getattr(arguments, "compare", None) or () for name in names])
    options = {
        **own,
        **keywords(arguments, "top", "include", "checkpoint", "progress"),
        "among": among,
        "order": [order for orders in arguments.order or [[2]] for order in orders],
        "between": arguments.between and tuple(map(_side, arguments.between)),
    }
    if arguments.dry_run:
        estimate = mdr.dry_run(study, of=function, shard=arguments.shard or (1, 1), **options)
        write_result(estimate, _without(arguments, "output", "tsv", "plot"))
    elif arguments.shard:
        source = _source(arguments)
        part = mdr.run_shard(study, of=function, shard=arguments.shard, source=source, **options)
        write_result(part, _without(arguments, "tsv", "plot"))
    else:
        write_answers(function(study, **options), arguments)


def study_defaults() -> dict[str, Any]:
    parser = ArgumentParser()
    add_study_options(parser)
    return vars(parser.parse_args([""]))


def _source(arguments: Namespace) -> dict[str, Any]:
    """What the merge needs to read the same study."""
    source = keywords(arguments, *study_defaults())
    return source | {name: _absolute(source[name]) for name in STUDY_FILES if source[name]}


def _absolute(files: str | list[str]) -> Any:
    return os.path.abspath(as_path(files)) if isinstance(files, str) else [*map(_absolute, files)]


def _without(arguments: Namespace, *names: str) -> Namespace:
    return Namespace(**vars(arguments) | dict.fromkeys(names))

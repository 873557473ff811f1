"""What the command line can ask of a search's result."""

from __future__ import annotations

import math
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from tuplestat._core._checks import check_fraction
from tuplestat._core._errors import for_command
from tuplestat._core._report import Report
from tuplestat.cli._shared import write_result
from tuplestat.cli._study_options import split_names
from tuplestat.mdr import DiscoveryResult, PermutationResult, SearchResult
from tuplestat.mdr._discovery import PLOT_KINDS
from tuplestat.mdr._rules import label
from tuplestat.plot._mdr import decimals_for

Answer = tuple[Report, Any]
_PRINTED_SETS = 10


def add_answer_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("further answers").add_argument
    add("--rule", action="store_true", help="the leading set's table of high and low cells")
    add("--intervals", choices=["calibrated", "clt"], help="simultaneous intervals for the errors")
    add("--confidence-set", action="store_true", help="the sets that cannot be told from the best")
    add("--compare", type=split_names, nargs=2, metavar="A,B", help="compare two listed sets")
    add("--covariance", action="store_true", help="the covariance of the listed sets' errors")
    add("--joint-test", action="store_true", help="test that no listed set beats chance")
    add("--level", type=float, default=0.95, help="the confidence of these answers (default 0.95)")
    add_plot_kind(add, dict.fromkeys([*PLOT_KINDS, "null"]), "sets, or null with --permutations")


def add_plot_kind(add: Callable[..., Any], kinds: Iterable[str], default: str) -> None:
    add("--plot-kind", choices=list(kinds), help=f"what --plot draws (default {default})")


def check_answer_options(arguments: Namespace) -> None:
    check_fraction("level", getattr(arguments, "level", 0.95))
    if arguments.plot_kind and not arguments.plot:
        raise ValueError("--plot-kind needs --plot FILE.")
    if arguments.plot_kind == "null" and not getattr(arguments, "n_resamples", True):
        raise ValueError("--plot-kind null needs --permutations.")
    if arguments.plot_kind in ("map", "qq") and hasattr(arguments, "n_resamples"):
        raise ValueError(f"--plot-kind {arguments.plot_kind} is for 'tuplestat discover'.")


def write_answers(result: Any, arguments: Namespace) -> None:
    """``result`` is that of a search, a permutation test or a discovery."""
    found = result.found if isinstance(result, PermutationResult) else result
    draw: Callable[[], Any] = result.plot
    if arguments.plot_kind not in (None, "null"):
        draw = partial(found.plot, arguments.plot_kind)
    answers: dict[str, Answer] = {}
    try:
        for name, answer in _ANSWERS.items():
            if getattr(arguments, name, None):
                if isinstance(found, DiscoveryResult) and name != "rule":
                    raise ValueError(f"{arguments.flags[name]} does not apply to a discovery.")
                answers[name] = answer(found, arguments)
    finally:  # a question that cannot be answered must not cost the search
        write_result(
            result,
            arguments,
            sections=[report for report, _ in answers.values()],
            more={name: plain for name, (_, plain) in answers.items() if plain is not None},
            draw=draw,
        )


def _rule(found: SearchResult | DiscoveryResult, arguments: Namespace) -> Answer:
    names = found.leading if isinstance(found, SearchResult) else found.described.sets[0]
    rule = found.rule(names)
    headings = ["Cases", "Controls", "Risk"]
    if "mean" in rule:
        headings = ["Subjects", "Mean", "Standard error", "Level"]
        decimals = decimals_for(rule["standard_error"].to_numpy())
        for name in ("mean", "standard_error"):
            rule[name] = ["-" if math.isnan(x) else f"{x:z.{decimals}f}" for x in rule[name]]
    rows = [[*map(str, (*cell, *counts))] for cell, *counts in rule.itertuples()]
    header = [*map(str, names), *headings]
    # The JSON always holds the rule.
    return Report(f"Rule of {label(names)}", (), header, rows, text_columns=len(names)), None


def _intervals(found: SearchResult, arguments: Namespace) -> Answer:
    level, method = arguments.level, arguments.intervals
    low, high = found.confidence_interval(level, method=method, simultaneous=True)
    rows = [
        [label(names), *(f"{value:.3f}" for value in values)]
        for names, *values in zip(found.sets[:_PRINTED_SETS], found.error, low, high, strict=False)
    ]
    title = f"Simultaneous {100 * level:g}% intervals for the error, by the {method} method"
    plain = {"method": method, "level": level, "low": low, "high": high}
    return Report(title, (), ["Set", "Error", "Low", "High"], rows), plain


def _confidence_set(found: SearchResult, arguments: Namespace) -> Answer:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        mask = found.confidence_set(arguments.level)
    notes = [for_command(warning.message, arguments.flags) for warning in caught]
    kept = [names for names, is_kept in zip(found.sets, mask, strict=True) if is_kept]
    title = (
        f"{100 * arguments.level:g}% confidence set: {len(kept):,} of the {len(mask):,} listed sets"
    )
    report = Report(title, notes=["; ".join(map(label, kept)), *notes])
    return report, {"level": arguments.level, "sets": kept, "notes": notes}


def _compare(found: SearchResult, arguments: Namespace) -> Answer:
    first, second = map(tuple, arguments.compare)
    comparison = found.compare(first, second, arguments.level)
    return comparison._report(), comparison._summary()


def _covariance(found: SearchResult, arguments: Namespace) -> Answer:
    matrix = found.covariance()
    shown = range(min(len(matrix), _PRINTED_SETS // 2))
    rows = [
        [f"{i + 1}: {label(found.sets[i])}", *(f"{matrix[i, j]:.3g}" for j in shown)] for i in shown
    ]
    notes = ["--json gives the matrix of all listed sets."] if len(matrix) > len(shown) else []
    header = ["Set", *(str(i + 1) for i in shown)]
    return Report("Covariance of the errors", (), header, rows, notes), matrix


def _joint_test(found: SearchResult, arguments: Namespace) -> Answer:
    test = found.joint_test()
    return test._report(), test._summary()


_ANSWERS = {
    "rule": _rule,
    "intervals": _intervals,
    "confidence_set": _confidence_set,
    "compare": _compare,
    "covariance": _covariance,
    "joint_test": _joint_test,
}

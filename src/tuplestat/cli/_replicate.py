"""``tuplestat replicate``."""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import tuplestat
from tuplestat._core._checks import check_integer
from tuplestat._data._study import UnknownNames
from tuplestat._data._table import Table
from tuplestat.cli._shared import add_output_options, keywords, write_result
from tuplestat.cli._study_options import add_study_options, load_study, split_names
from tuplestat.io import Study
from tuplestat.io._genotypes._formats import holds_genotypes, source_name, study_files
from tuplestat.io._genotypes._variants import nothing_selected
from tuplestat.mdr._replication import Replicable
from tuplestat.mdr._replication._cohort import components_wanted, response_name, with_same_cases
from tuplestat.mdr._replication._finding import Sought
from tuplestat.mdr._replication._matching import find_candidates, place_of

# Notes on a choice of variants that the user did not make.
_OF_SELECTION = re.compile("listed SNP|outside the regions")


def add_commands(commands: Any) -> None:
    summary = "whether the rules of a saved result hold in new subjects"
    parser = commands.add_parser("replicate", help=summary, description=f"Test {summary}.")
    parser.add_argument("result", metavar="RESULT", help="saved by --output, from discover or mdr")
    add_study_options(parser)
    add = parser.add_argument_group("replication").add_argument
    add(
        "--set",
        dest="sets",
        type=split_names,
        action="append",
        metavar="A,B",
        help="try this listed set; may be repeated (default all)",
    )
    add("--top", type=int, metavar="N", help="try only the first N sets")
    add(
        "--covariates",
        type=split_names,
        action="extend",
        metavar="A,B",
        help='columns to adjust for (default the discovery\'s); "" for none, as with --strata',
    )
    add("--pcs", type=int, metavar="K", help="principal components (default the discovery's)")
    add("--same-strand", action="store_true", help="both studies are known to report one strand")
    add("--workers", type=int, default=-1, metavar="N", help="threads (default all)")
    add_output_options(parser)
    parser.set_defaults(run=_run)


def _run(arguments: Namespace) -> None:
    found = tuplestat.load(arguments.result)
    if not isinstance(found, Replicable):
        raise ValueError(
            f"{arguments.result} holds no rules. Give the --output of discover, mdr or merge."
        )
    if arguments.bins is not None:
        raise ValueError("Columns are cut where the discovery cut them, so drop --bins.")
    if arguments.sets and arguments.top is not None:
        raise ValueError("Give either --set or --top.")
    finding, sets = found._finding(), None
    if arguments.top is not None:
        sets = [*range(min(check_integer("top", arguments.top), finding.n_listed))]
    elif arguments.sets:
        spelt = {str(name).lower(): name for name in finding.rules.factor_names}
        sets = [tuple(spelt.get(x.lower(), x) for x in names) for names in arguments.sets]
    names = dict.fromkeys(name for members in finding.rows(sets) for name in members)
    needed = [*map(finding.sought, names), *finding.main_effects]
    sought = None if components_wanted(finding, arguments.pcs) else needed
    if arguments.missing is None:
        arguments.missing = finding.settings.get("missing")
    if "trait" in finding.study:
        arguments.quantitative = True
    study = _with_same_response(arguments, sought, finding.study)
    again = found.replicate(
        study,
        sets=sets,
        case=arguments.case,
        strata=[] if arguments.strata == [] else None,
        groups=[] if arguments.groups == "" else None,
        **keywords(arguments, "covariates", "pcs", "same_strand", "workers"),
    )
    write_result(again, arguments)


def _with_same_response(
    arguments: Namespace, sought: Sequence[Sought] | None, before: Mapping[str, Any]
) -> Study:
    """The response is guessed only if the cohort has no column named like the discovery's."""

    def read(response: str | None) -> Study:
        given = Namespace(**vars(arguments) | {"response": response})
        return with_same_cases(partial(_read, given, sought), arguments.case, before)

    if arguments.response is None and (name := response_name(before)):
        try:
            return read(name)
        except UnknownNames as error:
            if name not in error.names:
                raise
    study = read(arguments.response)
    if arguments.response is None and study.trait is not None and set(study.trait) <= {0, 1, 2}:
        raise ValueError(
            f"The discovery's response was a quantitative trait, but {study.response!r} seems to "
            "hold cases and controls. Name this cohort's trait with --response, and give its "
            "table with --phenotypes."
        )
    return study


def _read(arguments: Namespace, sought: Sequence[Sought] | None, case: Any) -> Study:
    """Only the variants that are sought: by ID, and if some are lacking, by position too."""

    def read(**selection: Any) -> Study:
        roles = {"case": case, "groups": arguments.groups or None}
        study = load_study(Namespace(**vars(arguments) | roles | selection))
        notes = (x for x in study.notes if not (selection and _OF_SELECTION.search(x)))
        return replace(study, notes=tuple(notes))

    files = study_files(arguments.file)
    needs_all = not holds_genotypes(files[0]) or arguments.max_subject_missing < 1
    if sought is None or needs_all or arguments.snps or arguments.region:
        return read()
    places = [factor.locus for factor in sought if place_of(factor.locus)]
    try:
        study = read(snps=[str(factor.name) for factor in sought])
    except ValueError as error:
        if not places or error.args != nothing_selected(source_name(files)).args:
            raise
    else:
        candidates = find_candidates(sought, Table.of(study))
        pairs = zip(sought, candidates, strict=True)
        if study.variants is None or all(x.remarks or not place_of(y.locus) for y, x in pairs):
            return study
        found = zip(study.variants["chromosome"], study.variants["position"], strict=True)
        places += [{"chromosome": name, "position": position} for name, position in found]
    return read(region=[*{f"{x['chromosome']}:{x['position']}" for x in places if x["chromosome"]}])

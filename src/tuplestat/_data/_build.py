"""The steps from a table to a `Study`.

The steps mark factors in the mask ``chosen`` and subjects in ``kept``. Only the last one cuts the
planes down to those, so the genotypes are moved once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._data._artefacts._genotyping import missing_shares, out_of_equilibrium
from tuplestat._data._binning import check_bins, settle_wide_columns
from tuplestat._data._catalogue._names import take_names
from tuplestat._data._exposures import add_exposures, find_exposures
from tuplestat._data._factors import Factors, Recoding
from tuplestat._data._quality import (
    rare_variants,
    refuse_doubtful_levels,
    tally_levels,
    unfit_factors,
)
from tuplestat._data._request import Request, Roles
from tuplestat._data._response import Response, read_response
from tuplestat._data._study import Study
from tuplestat._data._subjects._adjustment import Covariate, make_adjustment, read_covariates
from tuplestat._data._subjects._roster import Roster, choose_subjects
from tuplestat._data._table import Table, is_name, list_names

# Ends the notes that no longer apply once there are groups.
GROUPS_ADVICE = "The results assume independent subjects, unless groups= (--groups) joins them."

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class _Searchable:
    """The factors that stay, and for each the recoding that drops its unused levels, or -1."""

    chosen: Mask
    recodings: Sequence[Recoding]
    recoding_of: NDArray[np.int32]
    n_incomplete: int


def build_study(table: Table, roles: Roles, request: Request) -> Study:
    """Uses the table up. Wide columns that ``bins`` does not cut stay in `Study.unpacked`."""
    request = request.spelt_as(table)
    bins, missing = check_bins(request.bins), request.missing_codes
    covariates = read_covariates(roles.covariates, roles.categorical, missing)
    table = _without_sparse_subjects(table, roles, request)
    response, roster = _choose_subjects(table, roles, covariates, request)
    adjustment = make_adjustment(covariates, roster.kept, response) if covariates else None
    table = _set_roles_aside(table, roles)
    chosen, named = _choose_factors(table, roles, request)
    table, chosen = settle_wide_columns(table, chosen, roster.kept, bins, missing)
    exposures = find_exposures(table, named)
    table, chosen = add_exposures(table, chosen, exposures, roster.kept, bins, missing)
    table, searchable = _judge_factors(
        table, chosen, len(exposures), roster.kept, response, request
    )
    table = _cut_down(table, searchable, roster.kept)

    rows = np.flatnonzero(roster.kept)
    notes = (x for x in table.notes if not roles.groups or not x.endswith(GROUPS_ADVICE))
    return Study(
        names=table.names,
        factors=table.factors,
        is_case=response.is_case[rows],
        response=roles.response_name,
        case=response.case,
        control=response.control,
        rows=rows,
        n_input_rows=len(roster.kept),
        left_out=table.left_out,
        notes=(*notes, *roster.notes),
        variants=table.variants,
        subject_ids=table.subject_ids,
        strata=roster.strata,
        strata_labels=roster.strata_labels,
        groups=roster.groups,
        bin_edges=table.bin_edges,
        unpacked=table.unpacked,
        covariates=table.covariates,
        missing=missing,
        bins=bins,
        settings=settings_of(roles, request),
        categorical=table.categorical,
        adjustment=adjustment,
        keep_sex_chromosomes=request.keep_sex_chromosomes,
        keep_uneven_calls=request.keep_uneven_calls,
        sex_chromosomes=table.sex_chromosomes,
        strata_names=tuple(roles.strata),
        n_incomplete=searchable.n_incomplete,
        trait=None if response.trait is None else response.trait[rows],
    )


def settings_of(roles: Roles, request: Request) -> dict[str, Any]:
    named = {role: x[0] if len(x) == 1 else x for role, x in roles.taken.items()}
    return {
        "missing": request.missing if is_name(request.missing) else tuple(request.missing),
        "bins": request.bins,
        "strata": named.get("strata"),
        "groups": named.get("groups"),
        **({"covariates": roles.taken.get("covariates")} if roles.covariates else {}),
    }


def _without_sparse_subjects(table: Table, roles: Roles, request: Request) -> Table:
    """As in PLINK, this comes before the factors are judged. ``among`` does not change it."""
    if (limit := request.max_subject_missing) >= 1:
        return table
    chosen = _choose_factors(table, roles, replace(request, among=None))[0]
    chosen[list(table.unpacked)] = False
    is_sparse = missing_shares(table, chosen, request.missing_codes or ()) > limit
    why = f"with more than {100 * limit:g}% of calls missing"
    return replace(table, dropped=(*table.dropped, (is_sparse, why)))


def _choose_subjects(
    table: Table, roles: Roles, covariates: Sequence[Covariate], request: Request
) -> tuple[Response, Roster]:
    missing = request.missing_codes
    wanted = np.ones(table.factors.n_subjects, bool)
    for unwanted, _ in table.dropped:
        wanted &= ~unwanted
    response = read_response(
        roles.response, roles.response_name, request.case, missing, wanted, request.quantitative
    )
    gaps = [(np.isnan(x.values), f"with no value of {x.name!r}") for x in covariates]
    groups = next(iter(roles.groups.values()), None)
    dropped = [*table.dropped, *gaps]
    return response, choose_subjects(response, roles.strata, groups, missing, dropped)


def _set_roles_aside(table: Table, roles: Roles) -> Table:
    """Columns that were named for a role are kept, so that the study can name them again."""
    covariates = dict(table.covariates)
    for role in ("strata", "groups", "covariates"):
        if role in roles.taken:
            covariates |= getattr(roles, role)
    left_out = table.left_out.plus(roles.copies, "it is the response")
    return replace(table, covariates=covariates, left_out=left_out)


def _choose_factors(table: Table, roles: Roles, request: Request) -> tuple[Mask, set[Any]]:
    """The table's factors that are wanted, and all names asked for, which may be of covariates."""
    exposures = list_names(request.exposures, "exposures")
    exclude = list_names(request.exclude, "exclude")
    for name in exposures:
        if name in roles.barred or name in exclude:
            use = f"the {roles.barred[name]}" if name in roles.barred else "excluded"
            raise ValueError(f"{name!r} cannot be a factor, as it is {use}.")
    named = [*list_names(request.among, "among"), *exposures]
    chosen = table.mask(named, "among") | (request.among is None)
    taken = [name for names in roles.taken.values() for name in names]
    chosen &= ~table.mask([*exclude, *taken, *roles.copies], "exclude")
    return chosen, set(named).difference(roles.barred, exclude)


def _judge_factors(
    table: Table, chosen: Mask, n_exposures: int, kept: Mask, response: Response, request: Request
) -> tuple[Table, _Searchable]:
    """Refuse doubtful codes, and leave out unfit factors. The exposures are the last factors."""
    missing, n_own = request.missing_codes, len(chosen) - n_exposures
    tally = tally_levels(table.factors, kept, missing or ())
    packed = chosen.copy()
    packed[list(table.unpacked)] = False
    refuse_doubtful_levels(tally, packed, table.names, missing, table.typed or not table.variants)
    if n_exposures:  # people type these, wherever the genotypes come from
        is_exposure = np.arange(len(packed)) >= n_own
        refuse_doubtful_levels(tally, packed & is_exposure, table.names, missing, typed=True)
    unfit = unfit_factors(tally, int(np.count_nonzero(kept)), request.max_missing)
    if request.min_hwe:
        controls, level = kept & ~response.is_case, request.min_hwe
        failed = out_of_equilibrium(table, controls, missing or (), level)
        failed[n_own:] = False
        unfit[f"out of Hardy-Weinberg equilibrium at p < {level:g}"] = failed
    if request.min_maf:
        rare = rare_variants(tally, request.min_maf)
        rare[n_own:] = False
        unfit[f"minor allele frequency below {request.min_maf:g}"] = rare
    chosen, left_out = chosen.copy(), table.left_out
    for reason, failed in unfit.items():
        failed &= packed & chosen
        left_out = left_out.plus_marked(table.names, failed, reason)
        chosen &= ~failed
    if not chosen.any():
        reasons = "; ".join(f"{name!r}: {why}" for name, why in left_out.first(5)[:10])
        raise ValueError(f"No factor is left to search. {reasons}".strip())
    recoding_of = np.where(tally.complete, np.int32(-1), tally.kind_of)[chosen]
    n_incomplete = int(np.count_nonzero((tally.counts[:, 0] > 0) & (table.factors.n_levels > 0)))
    searchable = _Searchable(chosen, tally.kinds, recoding_of, n_incomplete)
    return replace(table, left_out=left_out), searchable


def _cut_planes(table: Table, searchable: _Searchable, kept: Mask) -> Factors:
    if kept.all() and searchable.chosen.all() and (searchable.recoding_of < 0).all():
        return table.factors
    return table.factors.take(
        searchable.chosen,
        None if kept.all() else kept,
        recodings=searchable.recodings,
        recoding_of=searchable.recoding_of,
        overwrite=table.factors is not table.borrowed,
    )


def _cut_down(table: Table, searchable: _Searchable, kept: Mask) -> Table:
    factors = _cut_planes(table, searchable, kept)
    chosen, rows = searchable.chosen, np.flatnonzero(kept)
    new_position = np.cumsum(chosen[: max(table.unpacked, default=0) + 1]) - 1
    names, variants, everyone = table.names, table.variants, kept.all()
    if not chosen.all():
        names = take_names(names, chosen)
        variants = variants and variants.take(chosen)
    return replace(
        table,
        names=names,
        factors=factors,
        variants=variants,
        subject_ids=table.subject_ids and tuple(compress(table.subject_ids, kept.tolist())),
        unpacked={
            int(new_position[j]): x if everyone else x.take(rows) for j, x in table.unpacked.items()
        },
        covariates={name: x.take(rows) for name, x in table.covariates.items()},
        dropped=(),
    )

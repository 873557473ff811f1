"""The null model of a study: its covariates, its principal components, and its bands of risk."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tuplestat._core._errors import InputError, Option
from tuplestat._data._factors import Factors
from tuplestat._data._prepare import prepare_study
from tuplestat._data._study import Study
from tuplestat.mdr._genetics._dosages import code_dosages, dosage_matrix, is_snp
from tuplestat.mdr._significance import NullModel, test_sets

_FEW_RISKS = 24
_SNPS_A_COMPONENT = 20

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Adjusted:
    """A study, with all that its response is adjusted for."""

    study: Study
    components: Floats | None = None  # a column each
    read_whole: Callable[[], Study] | None = None  # the study before ``among`` chose from it

    @cached_property
    def whole(self) -> Study:
        """What tells of ancestry and linkage. A few chosen SNPs would not."""
        with suppress(ValueError):  # the columns that were not chosen need not be factors
            return self.read_whole() if self.read_whole else self.study
        return self.study

    @cached_property
    def covariates(self) -> Floats | None:
        given = None if self.study.adjustment is None else self.study.adjustment.matrix
        parts = [part for part in (given, self.components) if part is not None and part.size]
        return np.hstack(parts) if parts else None

    @cached_property
    def model(self) -> NullModel:
        study = self.study
        response = study.is_case if study.trait is None else study.trait
        return NullModel.fit(response, self.covariates, study.strata, study.groups)

    @cached_property
    def bands(self) -> NDArray[np.int32]:
        """For a yes/no response, each subject's band of like risk under the null model."""
        study = self.study
        if self.covariates is not None:
            risks = self.model.fitted.round(9)
        elif study.strata is not None:
            shares = np.bincount(study.strata, study.is_case) / np.bincount(study.strata)
            risks = shares[study.strata]
        else:
            return np.zeros(study.n_subjects, np.int32)
        edges = np.unique(risks)
        if len(edges) > _FEW_RISKS:
            # What a band leaves of the confounding shows sooner in a larger study.
            count = min(max(math.ceil(math.sqrt(study.n_subjects / 200)), 10), _FEW_RISKS)
            edges = np.sort(risks)[np.arange(1, count + 1) * len(risks) // count - 1]
            edges = np.append(0, edges)  # those who are sure to be controls stay apart
        return np.unique(np.searchsorted(edges, risks), return_inverse=True)[1].astype(np.int32)


def adjust(X: Any, y: Any, options: Mapping[str, Any], n_components: int, workers: int) -> Adjusted:
    """``options`` are those of `prepare_study`."""
    study, read_whole = prepare_study(X, y, workers=workers, **options), None
    if options.get("among") is not None:
        wider = {name: x for name, x in options.items() if not name.startswith(("among", "keep_"))}
        read_whole = cache(
            partial(prepare_study, X, y, workers=workers, **wider | {"include": None})
        )
    adjusted = Adjusted(study, None, read_whole)
    return with_components(adjusted, n_components, workers) if n_components else adjusted


def with_components(adjusted: Adjusted, count: int, workers: int) -> Adjusted:
    from tuplestat.mdr._genetics._components import principal_components

    source = adjusted.read_whole() if adjusted.read_whole else adjusted.study
    components = principal_components(source, count, workers)
    n_snps = int(np.count_nonzero(is_snp(code_dosages(source))))
    if n_snps < _SNPS_A_COMPONENT * count:
        raise InputError(
            "{pcs} would take up the effects of these {n_snps:,} SNPs themselves. Read SNPs from "
            "the whole genome and choose among them with {between}, or give components from "
            "elsewhere as {covariates:name}.",
            pcs=Option("pcs", count),
            n_snps=n_snps,
            between=Option("between"),
            covariates=Option("covariates"),
        )
    return replace(adjusted, components=components)


def log_pvalues_beside(
    main_effects: ArrayLike,
    adjusted: Adjusted,
    factors: Factors,
    sets: Sequence[Sequence[int]],
    workers: int,
) -> NDArray[np.float64]:
    """The interactions of ``sets``, which are places in ``factors``, beside some of the study's.

    Where linkage is long, SNPs on different chromosomes can tag a strong main effect together. They
    then seem to interact, and do so in every cohort.
    """
    dosages = dosage_matrix(adjusted.study, main_effects).T
    means = np.nansum(dosages, 0) / np.maximum(np.isfinite(dosages).sum(0), 1)
    others = () if adjusted.components is None else (adjusted.components,)
    wider = Adjusted(adjusted.study, np.hstack([*others, np.nan_to_num(dosages - means)]))
    try:
        model = wider.model
    except InputError:  # they leave nothing of the response to explain
        return np.zeros(len(sets))
    tests = test_sets(model, factors, sets, workers=workers, which=["interaction"])
    return tests.log_pvalue["interaction"]

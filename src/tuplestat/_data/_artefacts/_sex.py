"""Sex chromosomes. Where the classes differ in sex, every variant on them predicts the response."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tuplestat._data._catalogue._variants import Texts
from tuplestat._data._quality import alleles_of_levels
from tuplestat._data._study import Study
from tuplestat._data._subjects._identity import named_like
from tuplestat._data._table import Table

Mask = NDArray[np.bool_]

SEX_NAMES = (re.compile("(is|genetic|reported|inferred)?(sex|gender|(fe)?male)(code)?"),)
_SAMPLE = 200
_LEAST_KNOWN = 0.95
# PLINK numbers X, Y, XY and MT after the autosomes.
_N_LAST_CODES = 4


def _sample(variants: Mask) -> list[int]:
    positions = np.flatnonzero(variants)
    return list(positions[:: 1 + len(positions) // _SAMPLE].tolist())


def _recorded_sexes(study: Study) -> Iterator[NDArray[np.int32]]:
    """Columns named like sex, as codes with 0 for unknown."""
    not_variants = np.flatnonzero(study.variants["position"] < 0) if study.variants else ()
    names = [*study.covariates, *(study.names[int(j)] for j in not_variants)]
    for name in named_like(names, SEX_NAMES)[0]:
        codes, levels = Table.of(study).column(name).levels()
        yield codes * (codes != 1) if levels == (0, 1, 2) else codes


def _is_accounted_for(study: Study, sex: NDArray[np.int32]) -> bool:
    """Whether the strata and the covariates together tell each subject's sex."""
    known = sex > 0
    if known.mean() < _LEAST_KNOWN:
        return False
    strata = (np.zeros(len(sex), np.int32) if study.strata is None else study.strata)[known]
    adjusted = [] if study.adjustment is None else list(study.adjustment.matrix[known].T)
    sizes = np.maximum(np.bincount(strata), 1)
    left, *others = (x - (np.bincount(strata, x) / sizes)[strata] for x in (sex[known], *adjusted))
    if others:
        matrix = np.transpose(others)
        left = left - matrix @ np.linalg.lstsq(matrix, left, rcond=None)[0]
    return bool(np.abs(left).max() < 1e-6)


def _is_hemizygous(study: Study, variants: Mask, sex: NDArray[np.int32]) -> bool:
    """Whether one sex has next to no heterozygous calls there, and the other has many."""
    mixed = np.zeros(study.n_subjects)
    for j in _sample(variants):
        if alleles := alleles_of_levels(study.factors.levels(j)):
            mixed += np.array([0, *(len(set(x)) > 1 for x in alleles)])[study.factors.codes([j])[0]]
    sexes = [sex == code for code in np.unique(sex[sex > 0])]
    if len(sexes) != 2:
        return False
    fewer, more = sorted(sexes, key=lambda members: mixed[members].mean())
    expected = fewer.sum() * (mixed[more] > 0).mean()
    return bool(expected >= 10 and 10 * mixed[fewer].mean() < mixed[more].mean())


def _unnamed_x(study: Study, chromosome: Texts, sex: NDArray[np.int32]) -> Mask:
    """In other species X has some other number, and only its calls give it away."""
    found = np.zeros(len(study.names), bool)
    numbered = sorted((x for x in chromosome.occurring() if x and x.isdecimal()), key=int)
    for name in numbered[-_N_LAST_CODES:]:
        if _is_hemizygous(study, variants := (chromosome.values == name)[chromosome.codes], sex):
            found |= variants
    return found


def proxies_of_sex(study: Study) -> Mask:
    """The variants on sex chromosomes; none if sex is accounted for."""
    linked = np.zeros(len(study.names), bool)
    if study.variants is None:
        return linked
    sexes, chromosome = list(_recorded_sexes(study)), study.variants.chromosome
    adjusted = (*study.strata_names, *(study.adjustment.names if study.adjustment else ()))
    if named_like(adjusted, SEX_NAMES)[0] or any(_is_accounted_for(study, x) for x in sexes):
        return linked
    if not study.sex_chromosomes:
        return _unnamed_x(study, chromosome, sexes[0]) if sexes else linked
    return chromosome.map(study.sex_chromosomes.__contains__, bool)

"""Signs of bad genotyping, judged on request: Hardy-Weinberg's test, and subjects' call rates."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from tuplestat._data import _packing
from tuplestat._data._artefacts._exact import equilibrium_pvalues
from tuplestat._data._artefacts._sex import SEX_NAMES
from tuplestat._data._chromosomes import chromosome_key
from tuplestat._data._quality import alleles_of_levels, tally_levels
from tuplestat._data._subjects._identity import named_like
from tuplestat._data._table import Table

Mask = NDArray[np.bool_]

_WORDS_AT_ONCE = 1 << 19
_MALE, _FEMALE = 1, 2
_SEXES = {"1": _MALE, "m": _MALE, "male": _MALE, "2": _FEMALE, "f": _FEMALE, "female": _FEMALE}


def _on(table: Table, *keys: str) -> Mask:
    if table.variants is None:
        return np.zeros(len(table.names), bool)
    autosomes = table.autosomes
    return table.variants.chromosome.map(lambda x: chromosome_key(x or "", autosomes) in keys, bool)


def _sexes(table: Table) -> NDArray[np.int64]:
    """From words or PLINK's codes, with 0 for unknown. 0 and 1 could be meant either way."""
    for name in named_like(list(table.covariates), SEX_NAMES)[0]:
        codes, levels = table.covariates[name].levels()
        if levels and levels != (0, 1):
            return np.array([0, *(_SEXES.get(str(x).lower(), 0) for x in levels)])[codes]
    return np.zeros(table.factors.n_subjects, np.int64)


def _founders(table: Table) -> Mask:
    founders = np.ones(table.factors.n_subjects, bool)
    for parent in table.covariates.keys() & {"PAT", "MAT"}:
        founders &= np.isin(table.covariates[parent].texts(), ["0", "-9", ""])
    return founders


def _pvalues(table: Table, subjects: Mask, missing: Collection[object]) -> NDArray[np.float64]:
    """The least over a variant's alleles, each against the rest; 1 for other factors."""
    tally = tally_levels(table.factors, subjects, missing)
    pvalues = np.ones(len(table.names))
    for (levels, codes), columns in tally.by_kind():
        genotypes = alleles_of_levels(levels) or []
        alleles = sorted({allele for genotype in genotypes for allele in genotype})
        counts = tally.counts[columns][:, np.flatnonzero(codes)]
        for allele in alleles[1:] if len(alleles) == 2 else alleles:
            copies = [x.count(allele) if len(x) == 2 else -1 for x in genotypes]
            found = equilibrium_pvalues(counts @ np.equal.outer(copies, range(3)).astype(np.int64))
            pvalues[columns] = np.minimum(pvalues[columns], found)
    return pvalues


def out_of_equilibrium(
    table: Table, controls: Mask, missing: Collection[object], level: float
) -> Mask:
    """As in PLINK 1.9: among founders, and on X among the females alone."""
    subjects, sexes = controls & _founders(table), _sexes(table)
    failed = (_pvalues(table, subjects, missing) < level) & ~_on(table, "x", "y", "z", "w", "mt")
    for key, sex in (("x", _FEMALE), ("z", _MALE)):
        if (linked := _on(table, key)).any():
            failed |= linked & (_pvalues(table, subjects & (sexes == sex), missing) < level)
    return failed


def missing_shares(table: Table, chosen: Mask, missing: Collection[object]) -> NDArray[np.float64]:
    """For each subject, over the chosen factors but those on Y and W, which one sex lacks."""
    factors, columns = table.factors, np.flatnonzero(chosen & ~_on(table, "y", "w"))
    counts = np.zeros(factors.n_subjects, np.int64)
    tally = tally_levels(factors, np.ones(len(counts), bool), missing) if missing else None
    step = max(1, _WORDS_AT_ONCE // factors.planes.shape[1])
    for start in range(0, len(columns), step):
        some = columns[start : start + step]
        if tally is None:
            part = factors.take(some)
        else:
            part = factors.take(some, recodings=tally.kinds, recoding_of=tally.kind_of[some])
        _packing.count_missing(part.planes, part.first_plane, counts)
    return counts / max(1, len(columns))

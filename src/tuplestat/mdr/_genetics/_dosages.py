"""Which factors are SNPs with two alleles, and the dosage of each call, from the levels' labels.

A *dosage* counts the allele that sorts last: G of AG, 1 of 0/1, a of Aa. The numbers 0, 1 and 2 are
dosages already. A haploid call counts as a homozygote, as in PLINK.
"""

import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tuplestat._data._chromosomes import chromosome_key, guess_autosomes
from tuplestat._data._factors import Levels
from tuplestat._data._labels import HAPLOID
from tuplestat._data._study import Study, find_names

_COUNTS = {"0": 0, "1": 1, "2": 2, "0.0": 0, "1.0": 1, "2.0": 2}
_PAIR = re.compile(r"([^/|]+?) ?[/|] ?([^/|]+)|([A-Za-z1-4-])[ _:]?([A-Za-z1-4-])")


def _alleles(label: Any) -> tuple[str, ...]:
    """The two alleles of a genotype, or none if the label is something else."""
    text = str(label).strip()
    if text.endswith(HAPLOID) or text in ("A", "C", "G", "T"):
        return (text.removesuffix(HAPLOID),) * 2
    match = _PAIR.fullmatch(text)
    return tuple(filter(None, match.groups())) if match else ()


def snp_alleles(levels: Levels) -> tuple[str, str] | None:
    """The other allele and the counted one, if ``levels`` are genotypes that name two alleles."""
    genotypes = [_alleles(label) for label in levels]
    alleles = sorted({allele for genotype in genotypes for allele in genotype})
    # 11, 12 and 22 are genotypes, but 11 and 12 alone are as likely to be numbers.
    numbers = len(levels) < 3 and any(isinstance(label, int) for label in levels)
    return (
        (alleles[0], alleles[1]) if len(alleles) == 2 and all(genotypes) and not numbers else None
    )


def _as_counts(levels: Levels) -> list[int] | None:
    texts = [str(label).strip() for label in levels]
    return [_COUNTS[text] for text in texts] if _COUNTS.keys() >= set(texts) else None


def _label_set_dosages(study: Study) -> NDArray[np.float32]:
    """A row for each of the label sets, and a last one for factors that cannot be SNPs."""
    factors = study.factors
    width = factors.n_levels.max(initial=0) + 1
    table = np.full((len(factors.label_sets) + 1, width), np.nan, np.float32)
    used = np.flatnonzero(np.bincount(factors.label_index)).tolist()
    counts = {at: _as_counts(factors.label_sets[at]) for at in used}
    # Two of 0, 1 and 2 make a SNP only in a study that codes SNPs so.
    counted = any(len(set(found or ())) == 3 for found in counts.values())
    for at in used:
        levels = factors.label_sets[at]
        dosages = counts[at] if counted else None
        if alleles := snp_alleles(levels):
            dosages = [_alleles(label).count(alleles[1]) for label in levels]
        if dosages:
            table[at, 1 : len(levels) + 1] = dosages
    return table


def _table_rows(study: Study) -> NDArray[np.int32]:
    rows = study.factors.label_index.copy()
    others = find_names(study.names, [*study.covariates, *study.bin_edges])
    rows[[*others.values(), *study.unpacked]] = -1
    if study.variants is not None:
        rows[study.variants["position"] < 0] = -1
    return rows


def code_dosages(study: Study) -> NDArray[np.float32]:
    """For each factor, the dosage of each stored code, laid out as `Factors.level_counts`.

    NaN stands for the missing call, for codes past the last level, and for every code of a factor
    that is not a SNP with two alleles.
    """
    return _label_set_dosages(study).take(_table_rows(study), axis=0)


def is_snp(dosages: NDArray[np.float32]) -> NDArray[np.bool_]:
    """A mask of the factors that are SNPs with two alleles, from their `code_dosages`."""
    return np.asarray(np.isfinite(dosages[:, 1:2]).any(axis=1))


def dosage_matrix(
    study: Study, columns: ArrayLike, dosages: NDArray[np.float32] | None = None
) -> NDArray[np.float64]:
    """The dosages of ``columns``, a row each, with NaN where `code_dosages` has it.

    Passing those as ``dosages`` spares repeated calls a walk over all the factors.
    """
    codes = study.factors.codes(columns)
    table = code_dosages(study) if dosages is None else dosages
    chosen = table[np.asarray(columns)] if len(codes) else table[:0]
    return np.take_along_axis(chosen.astype(np.float64), codes, axis=1)


def is_autosomal(study: Study) -> NDArray[np.bool_]:
    """A mask of the factors that are not known to lie on X, Y or the mitochondrion."""
    if study.variants is None:
        return np.ones(len(study.names), bool)
    chromosomes = study.variants["chromosome"].tolist()
    names = set(chromosomes) - {None}
    count = guess_autosomes(names)
    others = study.sex_chromosomes | {
        x for x in names if chromosome_key(x, count) in ("x", "y", "mt")
    }
    autosomal = {name: name not in others for name in {None, *names}}
    return np.fromiter(map(autosomal.__getitem__, chromosomes), bool, len(chromosomes))

"""Studies whose true errors are known exactly.

A subject has two independent haplotypes, so every SNP is in Hardy-Weinberg equilibrium. Along a
haplotype the alleles are a Markov chain, which makes the joint law of any few SNPs a product of
2 x 2 matrices. The causal alleles are drawn given the subject's status, and the others given those.
A quantitative trait is drawn last, given the causal genotypes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tuplestat._core._checks import check_choice, check_integer, check_number
from tuplestat._data._columns import INT8_MISSING
from tuplestat._data._factors import check_subject_count
from tuplestat.simulate._noise import NOISES

Floats = NDArray[np.float64]

MAX_CALLS = 2**34
_MAX_CAUSAL = 8
_MAX_JOINT = 11
_BATCH_CALLS = 1 << 20


def _steps(frequencies: Floats, linkage: float) -> Floats:
    """steps[j, a, b] is the chance of allele b at SNP j, given allele a at SNP j - 1."""
    before, here = np.roll(frequencies, 1), frequencies
    coupled = np.stack(
        [np.maximum(here - before, 0) / (1 - before), np.minimum(here / before, 1)], 1
    )
    minor = linkage * coupled + (1 - linkage) * here[:, None]
    minor[0] = here[0]
    return np.stack([1 - minor, minor], axis=2)


def _haplotype_law(frequencies: Floats, linkage: float, snps: Sequence[int]) -> Floats:
    """The joint law of the alleles of ``snps``, which are in increasing order."""
    steps = _steps(frequencies, linkage) if linkage else None
    law = np.array([1 - frequencies[snps[0]], frequencies[snps[0]]])
    for left, right in pairwise(snps):
        if steps is None:
            step = np.array([1 - frequencies[right], frequencies[right]])
        else:
            step = reduce(np.matmul, steps[left + 1 : right + 1])
        law = law[..., None] * step
    return law


def _pairs_given_status(
    frequencies: Floats, linkage: float, snps: list[int], causal: Sequence[int], penetrance: Floats
) -> tuple[NDArray[np.int8], NDArray[np.int8], Floats]:
    """Every pair of haplotypes over ``snps``, and its chance among controls and among cases."""
    law = _haplotype_law(frequencies, linkage, snps).ravel()
    alleles = np.indices((2,) * len(snps), np.int8).reshape(len(snps), -1)
    first, second = np.repeat(alleles, len(law), axis=1), np.tile(alleles, len(law))
    risk = penetrance[tuple((first + second)[[snps.index(snp) for snp in causal]])]
    joint = np.outer(law, law).ravel() * np.stack([1 - risk, risk]).reshape(2, -1)
    return first, second, joint / joint.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class SimulatedStudy:
    """Genotypes and statuses, with the model that made them.

    Attributes
    ----------
    X : ndarray of int8
        Counts of the minor allele, a row a subject; -127 is a missing call.
    y : ndarray of int8
        1 for a case and 0 for a control, in random order.
    causal : tuple of int
        The column of each axis of ``penetrance``.
    penetrance, frequencies, linkage
        The model.
    """

    X: NDArray[np.int8]
    y: NDArray[np.int8]
    causal: tuple[int, ...]
    penetrance: Floats
    frequencies: Floats
    linkage: float

    def cell_probabilities(self, factors: Sequence[int]) -> Floats:
        """The law of a set's genotypes among controls and among cases: shape (2, 3, ..., 3)."""
        return _cell_law(self, self.penetrance, factors)

    def true_error(
        self, factors: Sequence[int], *, penalty: tuple[float, float] | None = None
    ) -> float:
        """The error of the best rule on a set of factors, which `mdr.search` estimates.

        Parameters
        ----------
        factors : sequence of int
            Columns of ``X``.
        penalty : (float, float), optional
            The fixed penalties for misclassifying a control and a case. The classes then count
            with their shares of this sample. By default chance is 2.
        """
        weighted = self.cell_probabilities(factors).reshape(2, -1)
        if penalty is not None:
            share = self.y.mean()
            weighted = weighted * np.multiply(penalty, [1 - share, share])[:, None]
        return float(2 * weighted.min(axis=0).sum())

    def true_balanced_accuracy(self, factors: Sequence[int]) -> float:
        """The balanced accuracy of the best rule on a set of factors."""
        return 1 - self.true_error(factors) / 4


@dataclass(frozen=True, eq=False)
class SimulatedTrait:
    """Genotypes and a quantitative trait, with the model that made them.

    Attributes
    ----------
    X : ndarray of int8
        Counts of the minor allele, a row a subject; -127 is a missing call.
    y : ndarray of float
    causal : tuple of int
        The column of each axis of ``means``.
    means, sd, noise, frequencies, linkage
        The model.
    """

    X: NDArray[np.int8]
    y: Floats
    causal: tuple[int, ...]
    means: Floats
    sd: Floats
    noise: str
    frequencies: Floats
    linkage: float

    def true_score(self, factors: Sequence[int]) -> float:
        """The residual score J of the best rule on a set of factors: 0 is chance, 1 perfect."""
        even = np.full(self.means.shape, 0.5)
        shares = _cell_law(self, even, self.causal)[0] if self.causal else np.ones(())
        mean, excess = float((shares * self.means).sum()), NOISES[self.noise].excess
        total = (shares * np.vectorize(excess)(self.means, self.sd, mean)).sum()
        # A cell's sum of residuals is what it holds more of "cases", at a risk linear in the mean.
        span = 4 * np.abs(self.means - mean).max() or 1.0
        controls, cases = _cell_law(self, even + (self.means - mean) / span, factors)
        return float(np.maximum(cases - controls, 0).sum() * span / 4 / total)

    def true_error(self, factors: Sequence[int]) -> float:
        """2 - 2 J, which `mdr.search` estimates."""
        return 2 - 2 * self.true_score(factors)

    def true_balanced_accuracy(self, factors: Sequence[int]) -> float:
        """(1 + J) / 2."""
        return (1 + self.true_score(factors)) / 2


def _cell_law(
    model: SimulatedStudy | SimulatedTrait, penetrance: Floats, factors: Sequence[int]
) -> Floats:
    factors = _check_columns("factors", factors, len(model.frequencies))
    snps = sorted({*factors, *model.causal})
    if not factors or len(snps) > _MAX_JOINT:
        raise ValueError(f"Give at least 1 factor, and at most {_MAX_JOINT} with the causal ones.")
    first, second, chances = _pairs_given_status(
        model.frequencies, model.linkage, snps, model.causal, penetrance
    )
    shape = (3,) * len(factors)
    cells = np.ravel_multi_index(tuple((first + second)[[snps.index(j) for j in factors]]), shape)
    return np.stack([np.bincount(cells, weights).reshape(shape) for weights in chances])


def _check_columns(name: str, columns: Sequence[int], n_factors: int) -> tuple[int, ...]:
    checked = tuple(check_integer(f"Each of {name}", j, 0, n_factors - 1) for j in columns)
    if len(set(checked)) < len(checked):
        raise ValueError(f"{name} names a column twice: {checked}.")
    return checked


def _check_share(name: str, value: object) -> float:
    share = check_number(name, value)
    if not 0 <= share < 1:
        raise ValueError(f"{name} must be at least 0 and below 1, not {value!r}.")
    return share


def _check_table(name: str, given: ArrayLike) -> Floats:
    table = np.asarray(given, np.float64)
    if table.shape != (3,) * table.ndim or table.ndim > _MAX_CAUSAL:
        raise ValueError(
            f"{name} needs an axis of length 3 for each of at most {_MAX_CAUSAL} causal SNPs, "
            f"not the shape {table.shape}."
        )
    return table


def _check_trait(
    means: ArrayLike | None, sd: ArrayLike | None, noise: str | None
) -> tuple[Floats, Floats, str]:
    noise = check_choice("noise", "normal" if noise is None else noise, NOISES)
    counts = noise == "poisson"
    table = _check_table("means", float(counts) if means is None else means)
    if not np.isfinite(table).all() or (counts and table.min() <= 0):
        raise ValueError("means must be finite, and those of counts positive.")
    if counts and sd is not None:
        raise ValueError("The mean of a Poisson count fixes its sd, so leave that out.")
    spread = np.sqrt(table) if counts else np.asarray(1.0 if sd is None else sd, np.float64)
    if spread.shape not in ((), table.shape) or not (np.isfinite(spread) & (spread > 0)).all():
        raise ValueError("sd must be one positive number, or a table of them like means.")
    return table, np.full(table.shape, spread), noise


def _check_penetrance(penetrance: ArrayLike | None) -> Floats:
    table = _check_table("penetrance", 0.5 if penetrance is None else penetrance)
    if not ((table >= 0) & (table <= 1)).all() or table.max() == 0 or table.min() == 1:
        raise ValueError("penetrance must hold probabilities that allow both cases and controls.")
    return table


def _draw_unlinked(X: NDArray[np.int8], frequencies: Floats, rng: np.random.Generator) -> None:
    one_or_two, two = 1 - (1 - frequencies) ** 2, frequencies**2
    step = max(1, _BATCH_CALLS // X.shape[1])
    for start in range(0, len(X), step):
        rows = X[start : start + step]
        draws = rng.random(rows.shape)
        np.add(draws < one_or_two, draws < two, out=rows, dtype=np.int8)


def _draw_linked(
    X: NDArray[np.int8], steps: Floats, fixed: dict[int, NDArray[np.int8]], rng: np.random.Generator
) -> None:
    """Walk along both haplotypes, each step conditioned on the next of the ``fixed`` alleles."""
    n, p = X.shape
    onward = np.ones((p, 2, 2))  # from the allele at j to that of the next fixed SNP
    for j in range(max(fixed, default=0) - 1, -1, -1):
        onward[j] = steps[j + 1] @ (np.eye(2) if j + 1 in fixed else onward[j + 1])
    weights = steps[:, :, :, None] * onward[:, None, :, :]
    minor = weights[:, :, 1] / weights.sum(axis=2)
    alleles = np.zeros((2, n), np.int8)
    for j in range(p):
        if j in fixed:
            alleles = fixed[j]
        else:
            ahead = next((fixed[snp] for snp in fixed if snp > j), 0)
            alleles = (rng.random((2, n)) < minor[j].ravel().take(2 * alleles + ahead)).view(
                np.int8
            )
        X[:, j] = alleles[0] + alleles[1]


def study(
    n_cases: int | None = None,
    n_controls: int | None = None,
    n_factors: int = 20,
    *,
    penetrance: ArrayLike | None = None,
    n_subjects: int | None = None,
    means: ArrayLike | None = None,
    sd: ArrayLike | None = None,
    noise: str | None = None,
    causal: Sequence[int] | None = None,
    frequencies: ArrayLike | None = None,
    missing: float = 0.0,
    linkage: float = 0.0,
    rng: Any = 0,
) -> SimulatedStudy | SimulatedTrait:
    """Simulate a study of SNPs in Hardy-Weinberg equilibrium.

    It has cases and controls, or a quantitative trait if one of the trait's options is given.

    Parameters
    ----------
    n_cases, n_controls, n_factors : int
        The size of the study; by default 1,000 of each class.
    penetrance : array_like, optional
        The chance of being a case, with an axis of length 3 (0, 1 or 2 minor alleles) for each
        causal SNP. By default no SNP matters.
    n_subjects : int, optional
        The size of a study of a trait; by default 2,000.
    means, sd : array_like, optional
        The trait's mean and standard deviation, as tables like ``penetrance`` or as numbers.
    noise : {"normal", "lognormal", "t3", "poisson"}, optional
        The trait's law in a cell. The last gives counts, and takes no ``sd``.
    causal : sequence of int, optional
        The columns of the causal SNPs; by default the first ones.
    frequencies : float or array_like, optional
        The population frequency of the minor allele, for all SNPs or for each. By default it is
        0.5 for the causal SNPs, and uniform on 0.05 to 0.5 for the others.
    missing : float
        The share of calls that are missing, completely at random.
    linkage : float
        The correlation between neighbouring SNPs, as a share of the largest that their
        frequencies allow (Lewontin's D').
    rng : optional
        Whatever `numpy.random.default_rng` takes.

    Returns
    -------
    SimulatedStudy or SimulatedTrait
        With ``X``, ``y`` and ``true_error(factors)``.

    Examples
    --------
    >>> from tuplestat import simulate
    >>> xor = [[0.2, 0.8, 0.2], [0.8, 0.2, 0.8], [0.2, 0.8, 0.2]]
    >>> data = simulate.study(500, 500, 10, penetrance=xor)
    >>> data.X.shape, round(data.true_error([0, 1]), 6), round(data.true_error([0]), 6)
    ((1000, 10), 0.8, 2.0)
    """
    of_trait = any(x is not None for x in (n_subjects, means, sd, noise))
    if of_trait and any(x is not None for x in (n_cases, n_controls, penetrance)):
        raise ValueError(
            "A quantitative trait has no n_cases, n_controls or penetrance. Give n_subjects=, "
            "n_factors= and means=."
        )
    if of_trait:  # everyone is a control, at the same risk
        trait = _check_trait(means, sd, noise)
        penetrance = np.full(trait[0].shape, 0.5)
        sizes = [check_integer("n_subjects", 2000 if n_subjects is None else n_subjects), 0]
    else:
        classes = {"n_controls": n_controls, "n_cases": n_cases}
        sizes = [check_integer(name, 1000 if n is None else n) for name, n in classes.items()]
    n, p = sum(sizes), check_integer("n_factors", n_factors)
    check_subject_count(n)
    if n * p > MAX_CALLS:
        raise ValueError(f"A simulated study has at most {MAX_CALLS:,} calls, not {n * p:,}.")
    table = _check_penetrance(penetrance)
    columns = _check_columns("causal", range(table.ndim) if causal is None else causal, p)
    if len(columns) != table.ndim:
        name = "means" if of_trait else "penetrance"
        raise ValueError(f"{name} has {table.ndim} axes, but causal names {len(columns)} SNPs.")
    missing, linkage = _check_share("missing", missing), _check_share("linkage", linkage)
    rng = np.random.default_rng(rng)
    if frequencies is None:
        minor = rng.uniform(0.05, 0.5, p)
        minor[list(columns)] = 0.5
    else:
        minor = np.array(frequencies, np.float64)
        if minor.shape not in ((), (p,)) or not ((minor > 0) & (minor < 1)).all():
            raise ValueError(f"frequencies must be 1 or {p} numbers, strictly between 0 and 1.")
        minor = np.full(p, minor)

    y = rng.permutation(np.repeat(np.array([0, 1], np.int8), sizes))
    fixed = {}
    if snps := sorted(columns):
        first, second, chances = _pairs_given_status(minor, linkage, snps, columns, table)
        pair = np.empty(n, np.intp)
        for status, size in enumerate(sizes):
            pair[y == status] = rng.choice(chances.shape[1], size, p=chances[status])
        fixed = {snp: np.stack([first[k, pair], second[k, pair]]) for k, snp in enumerate(snps)}
    X = np.empty((n, p), np.int8)
    if linkage:
        _draw_linked(X, _steps(minor, linkage), fixed, rng)
    else:
        _draw_unlinked(X, minor, rng)
        for snp, alleles in fixed.items():
            X[:, snp] = alleles[0] + alleles[1]
    if of_trait:
        cells = tuple(X[:, list(columns)].T)
        values = NOISES[trait[2]].draw(rng, *(np.full(n, x[cells]) for x in trait[:2]))
    if missing:
        calls = X.reshape(-1)
        for start in range(0, n * p, _BATCH_CALLS):
            batch = calls[start : start + _BATCH_CALLS]
            batch[rng.random(len(batch), np.float32) < missing] = INT8_MISSING
    if of_trait:
        return SimulatedTrait(X, values, columns, *trait, minor, linkage)
    return SimulatedStudy(X, y, columns, table, minor, linkage)

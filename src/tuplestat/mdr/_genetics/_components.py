"""Principal components of the autosomal SNPs: the leading eigenvectors of the relationship matrix.

As in ``plink2 --pca``, a call is standardised as ``(dosage - 2 p) / sqrt(2 p (1 - p))``, and the
relationship of two subjects is the mean product over the SNPs at which both are called. The matrix
is never formed, so the share of such SNPs is taken to be the product of the two call rates. That
departs from PLINK where many subjects lack the same SNPs, but less than filling in means does.
Frequencies come from all subjects, as with PLINK's ``--nonfounders``.

Block Lanczos iteration finds the eigenvectors. Beside one packed copy of the SNPs, it holds about
``100 + 2 k`` vectors.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._checks import check_integer
from tuplestat._core._errors import InputError, Option
from tuplestat._core._text import counted
from tuplestat._core._threads import map_tasks
from tuplestat._data._factors import Factors
from tuplestat._data._study import Study
from tuplestat.mdr._genetics import _tiles
from tuplestat.mdr._genetics._dosages import code_dosages, is_autosomal, is_snp
from tuplestat.mdr._genetics._tiles import BLOCK_WIDTH, TILE_SNPS

Floats = NDArray[np.float64]

MAX_COMPONENTS = 200
# A residual's share of its eigenvalue. The error of a component is at most this over the relative
# gap to the next eigenvalue, which among components of pure noise is about 1e-3.
_TOLERANCE = 1e-7
# Below this share of the largest eigenvalue, there is only rounding.
_ROUNDING = 1e-12
_MAX_PRODUCTS = 2000
_MISSING = 3  # in a tile; the other calls are dosages
_UNPACKED_CALLS = 1 << 20


class _Relationships:
    """The relationship matrix of some SNPs, as something to multiply by."""

    def __init__(
        self,
        factors: Factors,
        columns: NDArray[np.intp],
        dosages: NDArray[np.float32],
        frequencies: Floats,
        workers: int,
    ) -> None:
        n_subjects, n_snps = factors.n_subjects, len(columns)
        n_tiles = -(-n_snps // TILE_SNPS)
        self.workers = workers
        step = min(max(64, (1 << 19) // n_subjects), 1024)
        self.tasks = [slice(first, first + step) for first in range(0, n_tiles, step)]

        self.tiles = np.zeros((n_tiles, n_subjects, 4), np.uint8)
        calls = np.nan_to_num(dosages, nan=_MISSING).astype(np.uint8)
        unpacked = TILE_SNPS * max(1, _UNPACKED_CALLS // (TILE_SNPS * n_subjects))

        def fill(first: int) -> None:
            codes = factors.codes(columns[first : first + unpacked])
            _tiles.fill(codes, calls[first:], self.tiles[first // TILE_SNPS :])

        list(map_tasks(fill, range(0, n_snps, unpacked), workers))

        values = np.zeros((n_tiles * TILE_SNPS, 4))
        p = frequencies[:, None]
        values[:n_snps, :_MISSING] = (np.arange(3) - 2 * p) / np.sqrt(2 * p * (1 - p))
        self.values = values.reshape(n_tiles, TILE_SNPS, 4)

        squares, n_missing = self._total(self._squares_and_missing).T[:2]
        n_called = np.maximum(n_snps - n_missing, 1)
        self.scale = (np.sqrt(n_snps) / n_called)[:, None]
        # A subject shares all its calls with itself, so the diagonal takes the call rate once.
        self.diagonal = (squares / n_called * (1 - n_snps / n_called))[:, None]

    def _squares_and_missing(self, task: slice) -> Floats:
        terms = np.zeros((*self.values[task].shape, BLOCK_WIDTH))
        terms[..., 0] = self.values[task] ** 2
        terms[:, :, _MISSING, 1] = 1
        return _tiles.add_terms(self.tiles[task], terms)

    def _total(self, function: Callable[[slice], Floats]) -> Floats:
        parts = map_tasks(function, self.tasks, self.workers)
        total = next(parts)
        for part in parts:
            total += part
        return total

    def times(self, block: Floats) -> Floats:
        """The product with at most `BLOCK_WIDTH` columns."""
        width = block.shape[1]
        scaled = _tiles.zero_block(len(block))
        np.multiply(block, self.scale, out=scaled[:, :width])
        total = self._total(lambda at: _tiles.multiply(self.tiles[at], self.values[at], scaled))
        return self.scale * total[:, :width] + self.diagonal * block


def _next_block(residual: Floats, basis: Floats) -> Floats:
    """Orthonormal rows that span those of ``residual``, and are orthogonal to ``basis``."""
    block = np.linalg.qr(residual.T)[0].T
    # Where the residual had only rounding left, its direction may lie mostly within the basis.
    for _ in range(3):
        overlap = block @ basis.T
        block = block - overlap @ basis
        if np.abs(overlap).max(initial=0) < 1e-8:  # its square is lost in rounding
            break
        block = np.linalg.qr(block.T)[0].T
    return block


def _leading_eigenpairs(
    times: Callable[[Floats], Floats], size: int, k: int
) -> tuple[Floats, Floats]:
    """The ``k`` largest eigenvalues of a symmetric matrix, and its eigenvectors as columns."""
    n_kept = BLOCK_WIDTH * (k // BLOCK_WIDTH + 4)
    capacity = 2 * n_kept + 5 * BLOCK_WIDTH
    if size <= capacity + BLOCK_WIDTH:  # the basis would fill the whole space
        blocks = np.split(np.eye(size), range(BLOCK_WIDTH, size, BLOCK_WIDTH), axis=1)
        values, vectors = np.linalg.eigh(np.hstack([times(block) for block in blocks]))
        return values[::-1][:k], vectors[:, ::-1][:, :k]

    basis, projected = np.empty((capacity, size)), np.zeros((capacity, capacity))
    residual = np.random.default_rng(0).random((BLOCK_WIDTH, size)) - 0.5
    end = 0
    for _ in range(_MAX_PRODUCTS):
        start, end = end, end + BLOCK_WIDTH
        basis[start:end] = _next_block(residual, basis[:start])
        product = times(basis[start:end].T).T
        projected[start:end, :end] = product @ basis[:end].T
        residual = product - projected[start:end, :end] @ basis[:end]
        if end < capacity:
            continue
        values, vectors = np.linalg.eigh(projected)  # reads the lower triangle
        values, vectors = values[::-1][:n_kept], vectors[:, ::-1][:, :n_kept]
        # Start again from the best vectors so far, whose residuals all lie in the next block.
        basis[:n_kept] = vectors.T @ basis
        projected[:n_kept, :n_kept], end = np.diag(values), n_kept
        errors = np.linalg.norm(vectors[start:, :k].T @ residual, axis=1)
        if (errors <= _TOLERANCE * np.abs(values[:k]) + _ROUNDING * values[0]).all():
            return values[:k], basis[:k].T
    raise InputError(
        "The principal components did not converge for {pcs}. Ask for fewer.", pcs=Option("pcs", k)
    )


def _varying_snps(study: Study) -> tuple[NDArray[np.intp], NDArray[np.float32], Floats]:
    """The autosomal SNPs with both alleles: positions, dosages by stored code, and frequencies."""
    dosages = code_dosages(study)
    columns = np.flatnonzero(is_snp(dosages) & is_autosomal(study))
    dosages, counts = dosages[columns], study.factors.level_counts()[columns, 1:]
    copies = (np.nan_to_num(dosages[:, 1:]).astype(np.int32) * counts).sum(axis=1)
    n_alleles = 2 * counts.sum(axis=1)
    varies = (copies > 0) & (copies < n_alleles)
    return columns[varies], dosages[varies], copies[varies] / n_alleles[varies]


def _too_many(k: int, most: int, cause: str) -> InputError:
    return InputError(
        "{pcs} asks for too many principal components: {cause}, so there can be at most {most}.",
        pcs=Option("pcs", k),
        cause=cause,
        most=most,
    )


def principal_components(study: Study, k: int, workers: int = 1) -> Floats:
    """The first ``k`` components, a column each, of length 1 like those of PLINK's ``.eigenvec``.

    In each, the entry that is largest in size is positive; of several, the first.
    """
    k = check_integer("pcs", k, 1, MAX_COMPONENTS)
    n_subjects = study.n_subjects
    columns, dosages, frequencies = _varying_snps(study)
    if not len(columns):
        raise InputError(
            "{pcs} needs autosomal SNPs with two alleles, coded 0, 1 and 2 or like AA, AG and GG, "
            "and the study has none.",
            pcs=Option("pcs", k),
        )
    if k > len(columns) and len(columns) < n_subjects:
        snps = counted(len(columns), "autosomal SNP")
        raise _too_many(k, len(columns), f"the study has {snps} with two alleles")
    if k >= n_subjects:
        raise _too_many(k, n_subjects - 1, f"the study has {counted(n_subjects, 'subject')}")

    matrix = _Relationships(study.factors, columns, dosages, frequencies, workers)
    values, vectors = _leading_eigenpairs(matrix.times, n_subjects, k)
    rank = int(np.count_nonzero(values > 1000 * _ROUNDING * max(values[0], 1)))
    if rank < k:
        raise _too_many(k, rank, f"the SNPs vary in only {counted(rank, 'direction')}")
    sizes = np.abs(vectors)
    # The margin keeps rounding from choosing between entries of equal size.
    largest = np.argmax(sizes >= 0.999 * sizes.max(axis=0), axis=0)
    return np.ascontiguousarray(vectors * np.sign(vectors[largest, np.arange(k)]))

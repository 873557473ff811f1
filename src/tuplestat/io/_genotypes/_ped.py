"""PLINK's text formats with a line a subject: .ped with its .map, and .raw."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._data import _packing
from tuplestat._data._catalogue._variants import Texts
from tuplestat._data._factors import check_subject_count
from tuplestat._data._labels import MISSING_TEXT, parse_number
from tuplestat._data._table import Table
from tuplestat.io._files import RaggedCells, as_matrix, companion, damaged, plink_rows
from tuplestat.io._genotypes._plink import PEDIGREE, pedigree_columns, read_variants
from tuplestat.io._genotypes._variants import VariantFilter, VariantList, label_genotypes

_NO_ALLELE = (".", "?", "NA", "-9")
_RAW_NAME = re.compile(r"(.+)_([^_(]+)(?:\(/(.+)\))?")
_BAD_DOSAGE = 4


class _Subjects:
    """Packs the codes of subjects as they arrive, a whole number of words at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.pedigree: list[list[str]] = []
        self.waiting: list[NDArray[np.uint8]] = []
        self.packed: list[NDArray[np.uint64]] = []

    def add(self, pedigree: NDArray[Any], texts: list[str], codes: NDArray[np.uint8]) -> None:
        self.pedigree += [[texts[cell] for cell in row] for row in pedigree.tolist()]
        check_subject_count(len(self.pedigree))
        self.waiting.append(codes)
        if (count := sum(map(len, self.waiting))) >= 64:
            self._pack(count - count % 64)

    def _pack(self, count: int) -> None:
        codes = np.ascontiguousarray(np.concatenate(self.waiting))
        self.packed.append(_packing.pack_three(codes[:count], [0, 1, 2, 3])[0])
        self.waiting = [codes[count:].copy()]

    def finish(self) -> tuple[NDArray[np.object_], NDArray[np.uint64]]:
        if not self.pedigree:
            raise ValueError(f"{self.path.name} has no subjects.")
        if count := sum(map(len, self.waiting)):
            self._pack(count)
        planes, self.packed = np.concatenate(self.packed, axis=1), []
        return np.array(self.pedigree, object), planes


def _translate(cells: NDArray[Any], texts: list[str], meaning: Any, dtype: Any) -> NDArray[Any]:
    """``meaning(text)`` for each cell, asked once for each text that occurs."""
    occurs = np.zeros(len(texts), bool)
    occurs[cells] = True
    table = np.zeros(len(texts), dtype)
    table[occurs] = [meaning(texts[cell]) for cell in np.flatnonzero(occurs).tolist()]
    return table.take(cells)


def _allele_pairs(
    path: Path, rows: RaggedCells, chosen: NDArray[np.bool_], numbers: dict[str, int]
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The pedigree cells, and the number of each call's two alleles: 0 if either is missing."""

    def number(allele: str) -> int:
        return 0 if allele in _NO_ALLELE else numbers.setdefault(allele, len(numbers))

    def check_pair(text: str) -> bool:
        if len(text) != 2:
            raise damaged(path, f"it has {text!r} where other calls have two letters")
        return True

    p = len(chosen)
    compound = rows.widths[0] == 6 + p and all(len(text) == 2 for text in rows.head(1)[0][6:])
    cells = as_matrix(path, rows, 6 + (p if compound else 2 * p))
    calls = cells[:, 6:] if chosen.all() else cells[:, 6:][:, np.repeat(chosen, 2 - compound)]
    if compound:
        _translate(calls, rows.texts, check_pair, np.bool_)
        first = _translate(calls, rows.texts, lambda text: number(text[:1]), np.int32)
        second = _translate(calls, rows.texts, lambda text: number(text[1]), np.int32)
    else:
        alleles = _translate(calls, rows.texts, number, np.int32)
        first, second = alleles[:, ::2], alleles[:, 1::2]
    called = (first > 0) & (second > 0)
    return cells[:, :6], first * called, second * called


class _ThirdAllele(ValueError):
    pass


def read_ped(path: Path, selection: VariantFilter) -> Table:
    """As in PLINK, 0 is no allele, unless the file shows that it was written with another code."""
    numbers = {"0": 0}
    try:
        table = _read_ped(path, selection, numbers)
    except _ThirdAllele as error:
        if "N" not in numbers:
            raise ValueError(*error.args) from None
        code = "N"
    else:
        if (
            "1" not in numbers
            or len(others := set(numbers) - {"0", "1"}) > 1
            or others - {"9", "N"}
        ):
            return table
        code = min(others, default=".")  # --recode 01
    try:
        return _read_ped(path, selection, {code: 0})
    except _ThirdAllele as error:
        raise ValueError(*error.args) from None


def _read_ped(path: Path, selection: VariantFilter, numbers: dict[str, int]) -> Table:
    """``numbers`` holds the code of a missing allele, and receives the alleles."""
    listed, chosen, *_ = read_variants(companion(path, ".map"), selection, with_alleles=False)
    names, variants = listed.finish()
    subjects = _Subjects(path)
    one, other, surplus = np.zeros((3, len(names)), np.int32)
    for rows in plink_rows(path):
        pedigree, first, second = _allele_pairs(path, rows, chosen, numbers)
        one = np.where(one > 0, one, first.max(axis=0))
        first_differs, second_differs = first != one, second != one
        strangers = np.maximum(first * first_differs, second * second_differs)
        other = np.where(other > 0, other, strangers.max(axis=0))
        third = (first > 0) & (
            first_differs & (first != other) | second_differs & (second != other)
        )
        if third.any():
            column = np.argwhere(third)[0, 1]
            raise _ThirdAllele(
                f"{names[column]!r} has more than two alleles by line {rows.lines[-1]:,} of "
                f"{path.name}. Correct it, or store the study as VCF."
            )
        codes = (1 + first_differs.view(np.uint8) + second_differs.view(np.uint8)) * (first > 0)
        surplus += (codes == 1).sum(axis=0, dtype=np.int32) - (codes == 3).sum(
            axis=0, dtype=np.int32
        )
        subjects.add(pedigree, rows.texts, codes)
    pedigree, planes = subjects.finish()
    # As in a .bim that PLINK writes, allele 1 is the minor one. Swapping exchanges codes 1 and 3.
    swap = surplus > 0
    for j in np.flatnonzero(swap).tolist():
        planes[2 * j + 1] ^= planes[2 * j]
    alleles = np.array(list(numbers), object)
    variants = replace(
        variants,
        allele_1=Texts.of(alleles[np.where(swap, other, one)]),
        allele_2=Texts.of(alleles[np.where(swap, one, other)]),
    )
    factors = label_genotypes(planes, len(pedigree), variants)
    return listed.table(names, variants, factors, *pedigree_columns(pedigree))


def _dosage_code(text: str) -> int:
    if text.lower() in MISSING_TEXT:
        return 0
    return {2: 1, 1: 2, 0: 3}.get(parse_number(text), _BAD_DOSAGE)  # type: ignore[arg-type]


def _header_and_rest(path: Path) -> tuple[list[str], Iterable[RaggedCells]]:
    chunks: Iterator[RaggedCells] = plink_rows(path, comments=False)
    first = next(chunks, None)
    header = first.head(1)[0] if first else []
    if first is None or tuple(name.lstrip("#").upper() for name in header[:6]) != PEDIGREE:
        raise ValueError(f"A .raw file starts with {' '.join(PEDIGREE)}, and {path.name} does not.")
    rest = first.keep(np.arange(len(first.widths)) > 0)
    return header, chain([rest] if len(rest.widths) else [], chunks)


def read_raw(path: Path, selection: VariantFilter) -> Table:
    selection.require_places(path.name)
    header, chunks = _header_and_rest(path)
    columns, names, counted, others = [], [], [], []
    for column, title in enumerate(header[6:], 6):
        match = _RAW_NAME.fullmatch(title)
        name, allele, other = match.groups() if match else (title, "counted", None)
        if allele.upper() != "HET" and selection.wants(name):
            columns.append(column)
            names.append(name)
            counted.append(allele)
            others.append(other or "other")
    if not columns and selection.everything:
        raise damaged(path, "it has no variants")
    subjects, positions = _Subjects(path), np.array(columns, np.intp)
    for rows in chunks:
        cells = as_matrix(path, rows, len(header))
        codes = _translate(cells.take(positions, axis=1), rows.texts, _dosage_code, np.uint8)
        if codes.max(initial=0) == _BAD_DOSAGE:
            row, at = np.argwhere(codes == _BAD_DOSAGE)[0]
            raise ValueError(
                f"{names[at]!r} has {rows.texts[cells[row, columns[at]]]!r} on line "
                f"{rows.lines[row]:,} of {path.name}, but a call is 0, 1, 2 or NA. "
                "Export hard calls, not dosages."
            )
        subjects.add(cells[:, :6], rows.texts, codes)
    pedigree, planes = subjects.finish()
    listed = VariantList(selection)
    listed.extend(names, [0] * len(names), [""] * len(names), counted, others)
    packed_names, variants = listed.finish()
    factors = label_genotypes(planes, len(pedigree), variants)
    return listed.table(packed_names, variants, factors, *pedigree_columns(pedigree))

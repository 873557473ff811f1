"""PLINK's binary .bed, with its .bim and .fam. Its two bits a call become our two planes."""

from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from tuplestat._data import _packing
from tuplestat._data._table import Table
from tuplestat.io._files import companion, damaged
from tuplestat.io._genotypes._calls import planes_from_bed
from tuplestat.io._genotypes._plink import read_fam, read_variants
from tuplestat.io._genotypes._variants import VariantFilter, label_genotypes

_MAGIC = b"\x6c\x1b"
_CHUNK_BYTES = 1 << 19


def _read_rows(stream: IO[bytes], count: int, row_bytes: int) -> NDArray[np.uint8]:
    return np.frombuffer(stream.read(count * row_bytes), np.uint8).reshape(count, row_bytes)


def _by_variant(
    stream: IO[bytes], n: int, chosen: NDArray[np.bool_], planes: NDArray[np.uint64]
) -> None:
    row_bytes, done = (n + 3) // 4, 0
    step = max(1, _CHUNK_BYTES // row_bytes)
    for start in range(0, len(chosen), step):
        wanted = chosen[start : start + step]
        if count := int(np.count_nonzero(wanted)):
            stream.seek(3 + start * row_bytes)
            rows = _read_rows(stream, len(wanted), row_bytes)
            rows = rows if count == len(wanted) else rows[wanted]
            planes_from_bed(rows, n, planes[2 * done : 2 * (done + count)])
            done += count


def _by_subject(
    stream: IO[bytes], n: int, chosen: NDArray[np.bool_], planes: NDArray[np.uint64]
) -> None:
    """The layout of PLINK before version 1.0."""
    columns = np.flatnonzero(chosen)
    shifts = (2 * (columns % 4)).astype(np.uint8)
    for word in range(planes.shape[1]):
        rows = _read_rows(stream, min(64, n - 64 * word), (len(chosen) + 3) // 4)
        calls = rows.take(columns // 4, axis=1) >> shifts & 3
        planes[:, word : word + 1] = _packing.pack_three(calls, [1, 0, 2, 3])[0]


def read_bed(path: Path, selection: VariantFilter) -> Table:
    with path.open("rb") as stream:
        header = stream.read(3)
        if header not in (_MAGIC + b"\0", _MAGIC + b"\1"):
            raise ValueError(f"{path.name} does not start as a PLINK .bed file does.")
        ids, columns = read_fam(companion(path, ".fam"))
        listed, chosen, *_ = read_variants(companion(path, ".bim"), selection, with_alleles=True)
        names, variants = listed.finish()
        n, p = len(ids), len(chosen)
        expected = 3 + (p * ((n + 3) // 4) if header[2] else n * ((p + 3) // 4))
        if (size := path.stat().st_size) != expected:
            cause = "seems truncated, or " if size < expected else ""
            raise ValueError(
                f"{path.name} {cause}does not go with its .fam and .bim: it has {size:,} bytes, "
                f"but their {n:,} subjects and {p:,} variants need {expected:,}."
            )
        if header[2] and n % 4:
            _check_padding(path, stream, n, p)
        planes = np.empty((2 * len(names), (n + 63) // 64), np.uint64)
        (_by_variant if header[2] else _by_subject)(stream, n, chosen, planes)
    return listed.table(names, variants, label_genotypes(planes, n, variants), ids, columns)


def _check_padding(path: Path, stream: IO[bytes], n: int, p: int) -> None:
    """A .fam that lost a line or two can still fit the size. Calls then show in the padding."""
    row_bytes = (n + 3) // 4
    rows = _read_rows(stream, min(p, max(64, _CHUNK_BYTES // row_bytes)), row_bytes)
    padding = rows[:, -1] >> 2 * (n % 4)
    if padding.min() != padding.max():
        raise damaged(
            companion(path, ".fam"),
            f"{path.name} has calls for more than its {n:,} subjects",
            is_cut=True,
        )

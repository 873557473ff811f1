"""Opens files, compressed or not, and turns text into rows of numbered cells."""

import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._extras import import_extra
from tuplestat._data._labels import cell_text as cell_text
from tuplestat.io._cells import Splitter

PathLike = str | os.PathLike[str]

MAX_TABLE_BYTES = 2**31
CHUNK_BYTES = 1 << 22
# Each distinct text takes some 150 bytes. The rest of a wide table is judged by its first rows.
MAX_WIDE_VALUES, _WIDE_ROW, _WIDE_SAMPLE = 20_000_000, 10_000, 1_000_000
_COMMENT = re.compile(rb"^[ \t]*#.*", re.MULTILINE)
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_COMPRESSIONS = {".gz": "gzip", ".bgz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": _ZSTD}


def as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"Expected the path of a file, not {type(path).__name__}.")
    return Path(path).expanduser()


def uncompressed_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSIONS else path


def format_of(path: Path) -> str:
    return uncompressed_name(path).suffix.lower()


def companion(path: Path, *suffixes: str) -> Path:
    """The file of the same set with the first of these suffixes that there is one for."""
    start = uncompressed_name(path).with_suffix("")
    candidates = [file for suffix in suffixes for file in spellings(start, suffix)]
    for candidate in filter(Path.exists, candidates):
        return candidate
    raise FileNotFoundError(
        f"{path.name} needs {candidates[0].name} beside it, which is not there."
    )


def spellings(start: Path, suffix: str) -> list[Path]:
    return [
        Path(f"{start}{ending}")
        for ending in (suffix, suffix.upper(), suffix + ".gz", suffix + ".zst")
    ]


def damaged(path: Path, cause: object, *, is_cut: bool = False) -> ValueError:
    state = "truncated" if is_cut else "damaged"
    return ValueError(f"{path.name} is {state}: {str(cause).rstrip('.')}.")


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as raw:
        module = _COMPRESSIONS.get(path.suffix.lower())
        if module is None:
            yield raw
            return
        codec = import_extra(module, "genetics")
        failure = getattr(codec, "LZMAError", getattr(codec, "ZstdError", EOFError))
        try:
            with codec.open(raw) as stream:
                yield stream
        except (EOFError, OSError, zlib.error, failure) as error:
            raise damaged(path, error, is_cut=isinstance(error, EOFError)) from None


def _with_newlines(data: bytes) -> bytes:
    """A lone carriage return ends a line only where most lines end so."""
    if b"\r" not in data:
        return data
    data = data.replace(b"\r\n", b"\n")
    return data.replace(b"\r", b"\n" if data.count(b"\r") >= data.count(b"\n") else b" ")


def read_text(path: Path) -> bytes:
    """A file that people may have saved, as UTF-8 with plain newlines."""
    from charset_normalizer import from_bytes

    too_large = ValueError(
        f"{path.name} holds more than {MAX_TABLE_BYTES >> 30} GiB of text. "
        "Store a study of that size as PLINK .bed, .raw or VCF."
    )
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise too_large
    data = bytearray()
    with open_bytes(path) as stream:
        while chunk := stream.read(CHUNK_BYTES):
            data += chunk
            if len(data) > MAX_TABLE_BYTES:
                raise too_large
    # Tables are no prose, so nothing is to be rejected for looking unlike a language.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1e9, preemptive_behaviour=False)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    text = b"\0" if match is None else str(match).encode()
    if b"\0" in text:
        raise ValueError(
            f"{path.name} is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark. "
            "If it is compressed or has another format, give it the usual suffix."
        )
    return _with_newlines(text)


@dataclass(frozen=True)
class RaggedCells:
    """Rows of any lengths, end to end. ``texts[cell]`` is a cell's text, and cell 0 is empty."""

    cells: NDArray[Any]
    widths: NDArray[np.int64]
    lines: NDArray[np.int64]
    texts: list[str]

    def head(self, count: int) -> list[list[str]]:
        ends = np.cumsum(self.widths[:count]).tolist()
        texts = [self.texts[cell] for cell in self.cells[: ends[-1] if ends else 0].tolist()]
        return [texts[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    def keep(self, chosen: NDArray[np.bool_]) -> "RaggedCells":
        if chosen.all():
            return self
        cells = self.cells[np.repeat(chosen, self.widths)]
        return RaggedCells(cells, self.widths[chosen], self.lines[chosen], self.texts)

    def first_cells(self) -> NDArray[Any]:
        return np.asarray(self.cells[np.cumsum(self.widths) - self.widths])

    def are_comments(self) -> NDArray[np.bool_]:
        firsts = self.first_cells().tolist()
        return np.array([self.texts[cell].startswith("#") for cell in firsts], bool)

    def without_empty(self) -> "RaggedCells":
        rows = self.keep(self.widths > 0)
        if not len(rows.widths):
            return rows
        return rows.keep(np.maximum.reduceat(rows.cells, np.cumsum(rows.widths) - rows.widths) > 0)


def _unclosed_quote(path: Path, line: int) -> ValueError:
    return damaged(path, f"line {line:,} opens a quote that is never closed")


def split_text(path: Path, text: bytes, separator: str) -> RaggedCells:
    """The rows of ``text``, which ends in a newline, less the empty ones."""
    splitter, parts, at, line = Splitter(separator), [], 0, 1
    while at < len(text):
        cells, widths, lines, reached, n_lines = splitter.split(text, at, CHUNK_BYTES)
        if reached == at:
            raise _unclosed_quote(path, line)
        parts.append((cells.astype(np.min_scalar_type(len(splitter.texts))), widths, lines + line))
        at, line = reached, line + n_lines
        n_distinct = len(splitter.texts)
        if (
            widths.max() > _WIDE_ROW
            and n_distinct > _WIDE_SAMPLE
            and n_distinct * len(text) > MAX_WIDE_VALUES * at
        ):
            raise ValueError(
                f"{path.name} has {widths.max():,} columns, and they are continuous: too many "
                "to read as text. Load them as an array, and cut them with bins=."
            )
    cells, widths, lines = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return RaggedCells(cells, widths, lines, splitter.texts).without_empty()


def line_chunks(path: Path, size: int | None = None) -> Iterator[bytes]:
    """A file that a program wrote, in chunks of whole lines."""
    size = size or CHUNK_BYTES
    with open_bytes(path) as stream:
        chunk = stream.read(size).removeprefix(b"\xef\xbb\xbf")
        while chunk:
            if b"\0" in chunk:
                raise ValueError(
                    f"{path.name} is not plain text. If it is gzipped, add .gz to its name."
                )
            text = _with_newlines(chunk + stream.readline())
            yield text if text.endswith(b"\n") else text + b"\n"
            chunk = stream.read(size)


def plink_rows(path: Path, *, comments: bool = True) -> Iterator[RaggedCells]:
    """The rows of a file that PLINK wrote, a few megabytes at a time."""
    splitter, line = Splitter(" "), 1
    for text in line_chunks(path):
        if comments and b"#" in text:
            text = _COMMENT.sub(b"", text)
        cells, widths, lines, reached, n_lines = splitter.split(text)
        if reached < len(text):
            raise _unclosed_quote(path, line + n_lines)
        rows = RaggedCells(cells, widths, lines + line, splitter.texts).without_empty()
        if len(rows.widths):
            yield rows
        line += n_lines


def _ends_midway(path: Path) -> bool:
    """A compressed file that was cut does not get this far."""
    if path.suffix.lower() in _COMPRESSIONS or not path.is_file():
        return False
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - 2))
        return not stream.read().rstrip(b"\0").endswith((b"\n", b"\r"))


def wrong_width(
    path: Path, line: int, width: int, expected: int, is_last: bool = False
) -> ValueError:
    cut = (
        " The file seems truncated." if is_last and width < expected and _ends_midway(path) else ""
    )
    return ValueError(
        f"Line {line:,} of {path.name} has {width:,} {'cell' if width == 1 else 'cells'} where "
        f"{expected:,} are expected.{cut}"
    )


def as_matrix(path: Path, rows: RaggedCells, width: int) -> NDArray[Any]:
    if (wrong := np.flatnonzero(rows.widths != width)).size:
        is_last = 0 < wrong[0] == len(rows.widths) - 1
        raise wrong_width(path, rows.lines[wrong[0]], rows.widths[wrong[0]], width, is_last)
    return rows.cells.reshape(-1, width)

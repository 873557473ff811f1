"""Tables as text that is safe to open in a spreadsheet."""

from os import PathLike, linesep
from typing import Any

import pandas as pd

from tuplestat._core._storage import write_atomically


def _as_text(value: Any) -> Any:
    if isinstance(value, tuple):
        value = ", ".join(map(str, value))
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value


def write_tsv(frame: pd.DataFrame, path: str | PathLike[str]) -> None:
    if not isinstance(frame.index, pd.RangeIndex):
        frame = frame.reset_index(allow_duplicates=True)
    columns = [
        column if pd.api.types.is_numeric_dtype(column) else column.astype(object).map(_as_text)
        for _, column in frame.items()
    ]
    safe = pd.concat(columns, axis=1).rename(columns=_as_text)
    # The writer quotes a line break only if it is part of the terminator. So it gets both kinds,
    # and the terminators, which lie outside the quotes, are put right afterwards.
    parts = safe.to_csv(sep="\t", index=False, lineterminator="\r\n").split('"')
    parts[::2] = [part.replace("\r\n", linesep) for part in parts[::2]]
    write_atomically(path, lambda file: file.write('"'.join(parts).encode()))

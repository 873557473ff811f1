from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

TYPES: tuple[str, ...]

def pack_three(
    calls: NDArray[Any], known: Sequence[Any] | NDArray[Any], workers: int = 1
) -> tuple[NDArray[np.uint64], NDArray[np.bool_]]: ...
def pack_codes(
    codes: NDArray[np.uint8], table: NDArray[np.uint8], n_planes: int
) -> NDArray[np.uint64]: ...
def distinct_keys(keys: NDArray[Any]) -> tuple[NDArray[np.uint8], list[int]] | None: ...
def short_texts(
    offsets: NDArray[np.int64], data: NDArray[np.uint8], keys: NDArray[np.uint64]
) -> bool: ...
def distinct_objects(objects: list[Any]) -> tuple[NDArray[np.int32], list[Any]]: ...
def count_levels(
    planes: NDArray[np.uint64],
    first_plane: NDArray[np.int64],
    n_levels: NDArray[np.int32],
    mask: NDArray[np.uint64],
    n_subjects: int,
    counts: NDArray[np.int32],
) -> None: ...
def unpack(
    planes: NDArray[np.uint64],
    first_plane: NDArray[np.int64],
    columns: NDArray[np.int64],
    n_subjects: int,
) -> NDArray[np.uint8]: ...
def rearrange(
    planes: NDArray[np.uint64],
    first_plane: NDArray[np.int64],
    columns: NDArray[np.int64],
    subjects: NDArray[np.int64] | None,
    tables: NDArray[np.uint8],
    table_of: NDArray[np.int32],
    new_first_plane: NDArray[np.int64],
    out: NDArray[np.uint64],
) -> None: ...
def missing_among_cases(
    planes: NDArray[np.uint64],
    first_plane: NDArray[np.int64],
    strata: NDArray[np.int32],
    is_case: NDArray[np.uint8],
) -> NDArray[np.float64]: ...
def count_missing(
    planes: NDArray[np.uint64], first_plane: NDArray[np.int64], counts: NDArray[np.int64]
) -> None: ...

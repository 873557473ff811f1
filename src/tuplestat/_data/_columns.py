"""Packs the columns of arrays and data frames, whatever their types."""

import sys
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._text import listing
from tuplestat._data import _packing
from tuplestat._data._factors import MAX_LEVELS, Factors, Levels, check_subject_count
from tuplestat._data._labels import cell_text, find_levels

INT8_MISSING = -127
_SAMPLE_SIDE = 16
_BATCH_BYTES = 1 << 20
_MANY_WIDE = 1000
_WIDE_SAMPLE_ROWS = 64

_Seen = dict[bytes, tuple[Levels, NDArray[np.uint8]]]


@dataclass(frozen=True)
class Column:
    """One value a subject: ``values[codes]``, or ``codes`` itself if ``values`` is None."""

    codes: NDArray[Any]
    values: Sequence[Any] | None = None
    typed: bool = False
    # One of so many columns with too many values that none is worth a closer look yet.
    plainly_wide: bool = False

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: NDArray[Any]) -> "Column":
        return Column(self.codes[rows], self.values, self.typed, self.plainly_wide)

    def reordered(self, rows: NDArray[np.int64]) -> "Column":
        """As `take`, but row -1 gives a missing value."""
        if (rows >= 0).all():
            return self.take(rows)
        codes, levels = self.levels()
        return Column(np.append(codes, np.int32(0))[rows], (None, *levels))

    def texts(self) -> list[str]:
        """The values as they are written, for IDs."""
        keys, values = self.codes.tolist(), self.values
        return [cell_text(key if values is None else values[key]) for key in keys]

    def few_levels(
        self, seen: _Seen | None = None
    ) -> tuple[NDArray[np.uint8], Levels, NDArray[np.uint8]] | None:
        """Small codes, the levels, and the stored code of each small code; None if too many.

        Columns of one matrix can share ``seen``, which spares reading the same values again.
        """
        array, values = self.codes, self.values
        if array.dtype.hasobject or array.itemsize not in (1, 2, 4, 8):
            array, values = _packing.distinct_objects(array.tolist())
            seen = None
        elif not array.flags.aligned:
            array = array.copy()
        found = _packing.distinct_keys(array)
        if found is None:
            return None
        keys, seen = array.take(found[1]), {} if seen is None else seen
        if (key := keys.tobytes()) not in seen:
            levels, table = find_levels(_meanings(keys, values), self.typed)
            seen[key] = levels, np.array(table, np.uint8)
        return found[0], *seen[key]

    def levels(self) -> tuple[NDArray[np.int32], Levels]:
        """Each subject's stored code (0 for missing), and the levels, however many they are."""
        if few := self.few_levels():
            return few[2].astype(np.int32).take(few[0]), few[1]
        array, values = self.codes, self.values
        if array.dtype.hasobject:
            array, values = _packing.distinct_objects(array.tolist())
        distinct, codes = np.unique(array, return_inverse=True)
        if values is None and distinct.dtype.kind in "iu" and distinct.itemsize > 1:
            return codes.astype(np.int32) + 1, tuple(distinct.tolist())
        levels, table = find_levels(_meanings(distinct, values), self.typed)
        return np.array(table, np.int32)[codes], levels


def _meanings(keys: NDArray[Any], values: Sequence[Any] | None) -> list[Any]:
    if values is not None:
        return [values[key] for key in keys.tolist()]
    if keys.dtype == np.int8:
        return [None if key == INT8_MISSING else key for key in keys.tolist()]
    return list(keys) if keys.dtype.kind in "mM" else keys.tolist()


def _is_instance(value: object, module: str, *classes: str) -> bool:
    """Asks without importing the module, which whoever made the value has done."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, c) for c in classes))


def _short_texts(array: Any) -> Column | None:
    """Arrow strings of under eight bytes, such as genotypes, with no Python object for each."""
    import pyarrow as pa

    texts = pa.array(array)
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    if texts.type != pa.large_string() or not len(texts):
        return None
    if texts.null_count:
        texts = texts.fill_null("")  # which is missing too
    _, offsets, data = texts.buffers()
    keys = np.empty(len(texts), np.uint64)
    starts = np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset)
    if not _packing.short_texts(starts, np.frombuffer(data or b"", np.uint8), keys):
        return None
    return Column(keys.view("S8"))


def as_column(data: Any, what: str) -> Column:
    """A sequence, array or series as a column."""
    if _is_instance(data, "pandas", "Series", "Index"):
        data = data.to_numpy() if isinstance(data.dtype, np.dtype) else data.array
    if _is_instance(data, "pandas", "Categorical"):
        return Column(data.codes, [*data.categories.tolist(), None])
    if _is_instance(data, "pandas.api.extensions", "ExtensionArray"):
        if getattr(data.dtype, "storage", None) == "pyarrow" and (short := _short_texts(data)):
            return short
        codes, values = data.factorize()
        return Column(codes, [*values.tolist(), None])
    if _is_instance(data, "polars", "Series") and not data.dtype.is_numeric():
        return Column(np.fromiter(data.to_list(), object, len(data)))
    array = _as_array(data)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{what} must hold one value a subject, but has the shape {array.shape}.")
    return Column(_unmasked(array))


def _as_array(data: Any) -> NDArray[Any]:
    if isinstance(data, np.ndarray):
        return np.asarray(data) if isinstance(data, np.matrix) else data
    if _is_instance(data, "scipy.sparse", "sparray", "spmatrix"):
        return data.toarray()
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError("The rows differ in length. Give every subject every column.") from None
    # NumPy would turn a NaN among strings into the string "nan".
    return np.asarray(data, object) if array.dtype.kind in "US" else array


def _unmasked(array: NDArray[Any]) -> NDArray[Any]:
    """A plain array in native byte order, with a missing code under any mask."""
    plain = np.asarray(array, array.dtype.newbyteorder("=") if not array.dtype.isnative else None)
    if not _is_instance(array, "numpy.ma", "MaskedArray") or not np.ma.getmask(array).any():
        return plain
    mask = np.ma.getmask(array)
    if plain.dtype == np.int8:
        return plain ^ ((plain ^ np.int8(INT8_MISSING)) & -np.asarray(mask).view(np.int8))
    if plain.dtype.kind == "f" or (plain.dtype.kind in "iu" and plain.itemsize < 8):
        return np.where(mask, np.float32("nan"), plain)
    if plain.dtype.kind in "iu" and -(2**53) < int(plain.min()) <= int(plain.max()) < 2**53:
        return np.where(mask, np.nan, plain)
    return np.where(mask, np.array(None), plain.astype(object))


@dataclass
class Packer:
    """Gathers columns in any order. Those that cannot be factors as they stand are ``unpacked``."""

    n_subjects: int
    workers: int = 1
    unpacked: dict[int, Column] = field(default_factory=dict)
    _parts: list[tuple[Sequence[int] | NDArray[Any], Factors]] = field(default_factory=list)
    _singles: list[tuple[int, NDArray[np.uint64], Levels]] = field(default_factory=list)

    def add_factors(self, positions: Sequence[int] | NDArray[Any], factors: Factors) -> None:
        self._parts.append((positions, factors))

    def add_column(self, position: int, column: Column, seen: _Seen | None = None) -> None:
        try:
            few = column.few_levels(seen)
        except TypeError:  # lists, say: an error only if the column is searched
            few = None
        if few is None or len(few[1]) > MAX_LEVELS:
            self.unpacked[position] = column
            few = np.zeros(self.n_subjects, np.uint8), (), np.zeros(1, np.uint8)
        codes, levels, table = few
        planes = _packing.pack_codes(codes, table, max(1, len(levels).bit_length()))
        self._singles.append((position, planes, levels))

    def add_matrix(
        self,
        positions: NDArray[Any],
        matrix: NDArray[Any],
        values: Sequence[Any] | None = None,
        typed: bool = False,
    ) -> None:
        """Columns of one type, or of codes into ``values``. Three common numbers go fastest."""
        rest = np.arange(matrix.shape[1])
        if matrix.dtype == np.float16:
            matrix = matrix.astype(np.float32)
        if (wide := _plainly_wide(matrix)) is not None:
            columns = (Column(matrix[:, j], values, typed, True) for j in np.flatnonzero(wide))
            self.unpacked.update(zip(positions[wide].tolist(), columns, strict=True))
            count = int(np.count_nonzero(wide))
            blank = np.zeros((count, (len(matrix) + 63) // 64), np.uint64)
            self.add_factors(
                positions[wide], Factors.from_planes(blank, len(matrix), [()], np.zeros(count))
            )
            if not wide.all():
                self.add_matrix(positions[~wide], matrix[:, ~wide], values, typed)
            return
        if known := _three_common(matrix, values, typed):
            if matrix.itemsize not in matrix.strides or not matrix.flags.aligned:
                matrix = matrix.copy(order="K")
            calls = matrix.view(np.uint8) if matrix.dtype == bool else matrix
            planes, other = _packing.pack_three(calls, known[0], self.workers)
            factors = Factors.from_planes(planes, len(matrix), [known[1]], np.zeros(len(rest)))
            rest = np.flatnonzero(other)
            if len(rest):
                factors = factors.take(~other, overwrite=True)
            self.add_factors(positions[~other], factors)
        step = max(64 // matrix.itemsize, _BATCH_BYTES // (len(matrix) * matrix.itemsize))
        seen: _Seen = {}
        for start in range(0, len(rest), step):
            batch = rest[start : start + step]
            adjacent = batch[-1] - batch[0] == len(batch) - 1
            block = matrix[:, batch[0] : batch[-1] + 1] if adjacent else matrix[:, batch]
            for position, keys in zip(positions[batch].tolist(), block.T, strict=True):
                self.add_column(position, Column(keys, values, typed), seen)

    def factors(self) -> Factors:
        """All columns by position, with a factor of no levels in place of each unpacked one."""
        parts = list(self._parts)
        if self._singles:
            positions, planes, levels = zip(*self._singles, strict=True)
            # Keyed by identity and then by text, because True equals 1.
            objects = {id(labels): labels for labels in levels}
            distinct = {repr(labels): labels for labels in objects.values()}
            number = {text: k for k, text in enumerate(distinct)}
            number_of = {key: number[repr(labels)] for key, labels in objects.items()}
            index = [number_of[id(labels)] for labels in levels]
            singles = Factors.from_planes(
                np.concatenate(planes), self.n_subjects, list(distinct.values()), index
            )
            parts.append((positions, singles))
        joined = Factors.join([factors for _, factors in parts])
        order = np.concatenate([positions for positions, _ in parts])
        return joined if (order[1:] > order[:-1]).all() else joined.take(np.argsort(order))


def _plainly_wide(matrix: NDArray[Any]) -> NDArray[np.bool_] | None:
    """The columns with far too many values in their first rows, if there are many of them."""

    def is_wide(columns: NDArray[Any]) -> NDArray[np.bool_]:
        ordered = np.sort(np.ascontiguousarray(columns[:_WIDE_SAMPLE_ROWS].T))
        return np.asarray((ordered[:, 1:] > ordered[:, :-1]).sum(axis=1) > MAX_LEVELS + 8)

    step = matrix.shape[1] // _SAMPLE_SIDE
    if matrix.shape[1] < _MANY_WIDE or matrix.dtype.kind not in "iuf":
        return None
    if not is_wide(matrix[:, step // 2 :: step]).any():
        return None
    return wide if np.count_nonzero(wide := is_wide(matrix)) >= _MANY_WIDE else None


def _three_common(
    matrix: NDArray[Any], values: Sequence[Any] | None, typed: bool
) -> tuple[list[Any], Levels] | None:
    """A guess at the keys of missing and of three numbers that most columns keep to."""
    if matrix.dtype == bool:
        return [255, 0, 1, 2], (False, True, 2)
    if matrix.dtype.str[1:].replace("u", "i") not in _packing.TYPES:
        return None
    n, p = matrix.shape
    sample = matrix[:: max(1, n // _SAMPLE_SIDE), :: max(1, p // _SAMPLE_SIDE)].ravel()
    keys = np.array([key for key, _ in Counter(sample.tolist()).most_common(8)], matrix.dtype)
    key_of: dict[Any, Any] = {}
    for key, value in zip(keys.tolist(), _meanings(keys, values), strict=True):
        levels = find_levels([value], typed)[0]
        if not levels or not isinstance(levels[0], str):
            key_of.setdefault(levels[0] if levels else None, key)
    missing = key_of.pop(None, None)
    if values is None:
        key_of |= {0: 0, 1: 1, 2: 2}
    levels = tuple(sorted(list(key_of)[:3]))
    if len(levels) < 3:
        return None
    known = [key_of[level] for level in levels]
    if values is None and matrix.dtype.kind == "f":
        missing = np.nan
    elif values is None and matrix.dtype == np.int8:
        missing = INT8_MISSING
    return [known[0] if missing is None else missing, *known], levels


def _polars_texts(series: Sequence[Any]) -> Column:
    """Columns of text as one matrix of codes, since each call into polars has its price."""
    import polars as pl

    texts = pl.concat(
        [column if column.dtype == pl.String else column.cast(str) for column in series]
    )
    values = texts.unique().drop_nulls()
    codes = texts.cast(pl.Enum(values)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    return Column(codes.reshape(len(series), -1).T, [*values.to_list(), None])


def _frame_blocks(frame: Any, is_pandas: bool) -> Iterator[tuple[list[int], Column]]:
    """The positions of some columns, and their values: as a matrix, where they are alike."""
    alike: dict[Any, list[int]] = {}
    loose: list[int] = []
    texts: list[int] = []
    for position, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, np.dtype) or (
            not is_pandas and (dtype.is_integer() or dtype.is_float())
        ):
            alike.setdefault(dtype, []).append(position)
        else:
            is_text = not is_pandas and type(dtype).__name__ in ("String", "Categorical", "Enum")
            (texts if is_text else loose).append(position)
    for positions in alike.values():
        whole = len(positions) == frame.shape[1]
        part = frame if whole else (frame.iloc if is_pandas else frame)[:, positions]
        yield positions, Column(_unmasked(part.to_numpy()))
    if loose or texts:
        series = [column for _, column in frame.items()] if is_pandas else frame.get_columns()
        yield from (([position], as_column(series[position], "A column")) for position in loose)
        step = max(1, _BATCH_BYTES // len(frame))
        for start in range(0, len(texts), step):
            batch = texts[start : start + step]
            yield batch, _polars_texts([series[position] for position in batch])


def categorical_names(data: Any) -> frozenset[Any]:
    """The columns of a frame or dict whose type says that their numbers are only labels."""
    if isinstance(data, Mapping):
        types = [(name, getattr(column, "dtype", None)) for name, column in data.items()]
    elif _is_instance(data, "pandas", "DataFrame"):
        types = list(zip(data.columns.tolist(), data.dtypes.tolist(), strict=True))
    else:
        return frozenset()
    return frozenset(name for name, dtype in types if type(dtype).__name__ == "CategoricalDtype")


def check_names(names: Sequence[Hashable]) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"More than one column is named {listing(repeated)}. Rename them.")


def pack_columns(
    data: Any, typed: bool = False, workers: int = 1
) -> tuple[tuple[Any, ...], Packer]:
    """The names of the columns of an array or frame, and the columns."""
    is_pandas = _is_instance(data, "pandas", "DataFrame")
    is_frame = is_pandas or _is_instance(data, "polars", "DataFrame")
    table = data if is_frame else _as_array(data)
    fields = None if is_frame else table.dtype.names
    if len(table.shape) != (1 if fields else 2):
        if not table.shape:
            hint = (
                " Read a file with io.read_study."
                if hasattr(data, "__fspath__") or isinstance(data, str)
                else ""
            )
            raise TypeError(
                f"X must be an array, a data frame or a Study, not {type(data).__name__}.{hint}"
            )
        raise ValueError(
            f"X must have a row a subject and a column a factor, not the shape {table.shape}."
        )
    check_subject_count(len(table))
    if not fields and table.shape[1] == 0:
        raise ValueError("X has no columns.")
    packer = Packer(len(table), workers)
    if fields:
        for position, name in enumerate(fields):
            packer.add_column(position, as_column(table[name], f"Column {name!r}"))
        return fields, packer
    if not is_frame:
        packer.add_matrix(np.arange(table.shape[1]), _unmasked(table))
        return tuple(range(table.shape[1])), packer
    names = tuple(data.columns.tolist() if is_pandas else data.columns)
    check_names(names)
    seen: _Seen = {}
    for positions, block in _frame_blocks(table, is_pandas):
        if block.codes.ndim == 2:
            packer.add_matrix(np.array(positions), block.codes, block.values, typed)
        else:
            column = Column(block.codes, block.values, typed)
            packer.add_column(positions[0], column, seen if block.codes.dtype == "S8" else None)
    return names, packer

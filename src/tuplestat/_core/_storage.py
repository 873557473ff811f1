"""The file format of saved results, shards and checkpoints. docs/storage.md describes it."""

import json
import math
import os
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._format import (
    CLASS_OF_TAG,
    FORMAT_VERSION,
    TAG_OF_CLASS,
    NewerFormatError,
    check_version,
    restore,
    stored_fields,
)

FORMAT = "tuplestat"
_MANIFEST = "manifest.json"


def write_atomically(path: str | PathLike[str], fill: Callable[[BinaryIO], object]) -> None:
    """The file is either whole or as it was, even if the disk fills or the process is killed."""
    target = Path(path)
    if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
        with target.open("wb") as file:
            fill(file)
        return
    target = target.resolve()
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            fill(file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        kept = " The earlier file is unchanged" if target.exists() else ""
        raise OSError(error.errno, f"Could not write {path}: {error.strerror}.{kept}") from error
    finally:
        if draft.exists():
            draft.unlink()


def write(result: Any, path: str | PathLike[str]) -> None:
    arrays: list[NDArray[Any]] = []
    manifest = {"format": FORMAT, "version": FORMAT_VERSION, "content": _encode(result, arrays)}

    def fill(file: BinaryIO) -> None:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(_MANIFEST, json.dumps(manifest, allow_nan=False))
            for number, array in enumerate(arrays):
                with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)

    write_atomically(path, fill)


def read(path: str | PathLike[str], kind: type) -> Any:
    """What the file holds, which must be of this kind. Its classes must have been imported."""
    if Path(path).exists() and not Path(path).is_file():  # a device may never end
        raise ValueError(f"{path} is not a regular file.")
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = json.loads(archive.read(_MANIFEST))
                if manifest["format"] != FORMAT or manifest["version"] < 1:
                    raise ValueError("its format is another")
                check_version(manifest["version"])
                content = _decode(manifest["content"], archive, manifest["version"])
            if not isinstance(content, kind):
                raise ValueError("it holds no result")
        except NewerFormatError as error:
            raise ValueError(f"{path} is from a later release. {error}") from error
        except _DAMAGE as error:
            raise ValueError(f"{path} is damaged, or is not a tuplestat file: {error}") from error
    return content


_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def _encode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """JSON's own values stand for themselves, and every object is a tag for another type."""
    if isinstance(value, np.generic):
        value = value.item() if value.dtype.kind in "biufU" else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": repr(value)}
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": [_encode(item, arrays) for item in value]}
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biufU":
            return {"objects": _encode(value.tolist(), arrays)}
        arrays.append(value)
        return {"array": f"{len(arrays) - 1}.npy"}
    if isinstance(value, Mapping):
        return {"dict": [_encode(list(pair), arrays) for pair in value.items()]}
    if type(value) in TAG_OF_CLASS:
        stored = {key: _encode(item, arrays) for key, item in stored_fields(value).items()}
        return {"class": TAG_OF_CLASS[type(value)], "fields": stored}
    if is_dataclass(value) and type(value).__module__.startswith("tuplestat."):
        raise TypeError(f"{type(value).__name__} cannot be saved, as it has no stored_as tag.")
    return str(value)  # a label of another type, such as a date


def _decode(value: Any, archive: zipfile.ZipFile, version: int) -> Any:
    def decode(part: Any) -> Any:
        return _decode(part, archive, version)

    match value:
        case list():
            return [*map(decode, value)]
        case {"tuple": items}:
            return tuple(decode(items))
        case {"float": text}:
            return float(text)
        case {"dict": pairs}:
            return dict(decode(pairs))
        case {"objects": items}:
            return np.array(decode(items), dtype=object)
        case {"array": name}:
            # Reading the member whole checks its CRC before NumPy trusts its header.
            return np.load(BytesIO(archive.read(name)), allow_pickle=False)
        case {"class": str(tag), "fields": dict(stored)}:
            if tag not in CLASS_OF_TAG:
                raise NewerFormatError(f"It holds the unknown class {tag!r}. Upgrade tuplestat.")
            instance: Any = object.__new__(CLASS_OF_TAG[tag])
            restore(instance, tag, version, {name: decode(x) for name, x in stored.items()})
            return instance
        case dict():
            raise ValueError(f"unknown entry {list(value)}")
    return value

"""The file format of saved results, shards and checkpoints. docs/storage.md describes it."""

import json
import math
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from importlib import import_module
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._result import Result, stored_fields

FORMAT = "tuplestat"
FORMAT_VERSION = 1
_MANIFEST = "manifest.json"
# The module that brings in all the stored classes of each half.
_HALVES = {"mdr": "tuplestat.mdr._engine._checkpoint", "ustat": "tuplestat.ustat"}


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


def write(result: Result, path: str | PathLike[str]) -> None:
    arrays: list[NDArray[Any]] = []
    manifest = {"format": FORMAT, "version": FORMAT_VERSION, "content": _encode(result, arrays)}

    def fill(file: BinaryIO) -> None:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(_MANIFEST, json.dumps(manifest, allow_nan=False))
            for number, array in enumerate(arrays):
                with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)

    write_atomically(path, fill)


def read(path: str | PathLike[str]) -> Any:
    if Path(path).exists() and not Path(path).is_file():  # a device may never end
        raise ValueError(f"{path} is not a regular file.")
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = json.loads(archive.read(_MANIFEST))
                if manifest["format"] != FORMAT:
                    raise ValueError("its format is another")
                if (version := manifest["version"]) <= FORMAT_VERSION:
                    if isinstance(content := _decode(manifest["content"], archive), Result):
                        return content
                    raise ValueError("it holds no result")
        except _DAMAGE as error:
            raise ValueError(f"{path} is damaged, or is not a tuplestat file: {error}") from error
    raise ValueError(
        f"{path} has format version {version}, and this tuplestat reads up to {FORMAT_VERSION}. "
        "Upgrade tuplestat."
    )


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
    if is_dataclass(value) and type(value).__module__.startswith("tuplestat."):
        name = f"{type(value).__module__.split('.')[1]}.{type(value).__name__}"
        stored = {key: _encode(item, arrays) for key, item in stored_fields(value).items()}
        return {"class": name, "fields": stored}
    return str(value)  # a label of another type, such as a date


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    match value:
        case list():
            return [_decode(item, archive) for item in value]
        case {"tuple": items}:
            return tuple(_decode(items, archive))
        case {"float": text}:
            return float(text)
        case {"dict": pairs}:
            return dict(_decode(pairs, archive))
        case {"objects": items}:
            return np.array(_decode(items, archive), dtype=object)
        case {"array": name}:
            # Reading the member whole checks its CRC before NumPy trusts its header.
            return np.load(BytesIO(archive.read(name)), allow_pickle=False)
        case {"class": str(name), "fields": stored}:
            instance = object.__new__(_find_class(name))
            for item in fields(instance):
                object.__setattr__(instance, item.name, _decode(stored[item.name], archive))
            return instance
        case dict():
            raise ValueError(f"unknown entry {list(value)}")
    return value


def _find_class(name: str) -> type[Any]:
    """Classes are stored by half and name, so that they may move between modules."""
    half, _, class_name = name.partition(".")
    if half in _HALVES:
        import_module(_HALVES[half])
        for module_name, module in list(sys.modules.items()):
            if module_name.startswith(f"tuplestat.{half}."):
                found = vars(module).get(class_name)
                if isinstance(found, type) and is_dataclass(found):
                    return found
    raise ValueError(f"unknown class {name!r}")

"""Which classes can be stored, under which tags, and how their old fields become today's.

Saved files and pickles both pass through `restore`. docs/storage.md lists each tag's fields.

- A new field needs only a default, which files without it take.
- A field that is renamed, dropped or given another meaning needs an entry in `MIGRATIONS`.
"""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields
from typing import Any, TypeVar

Fields = dict[str, Any]
Class = TypeVar("Class", bound=type)

# MIGRATIONS[0] takes version 1 to version 2, and so on: by tag, a function of the stored fields.
MIGRATIONS: list[Mapping[str, Callable[[Fields], Fields]]] = []

# Metadata of a field that holds subjects' data. Pickles and saved files hold None in its place.
TRANSIENT = {"transient": True}

CLASS_OF_TAG: dict[str, type] = {}
TAG_OF_CLASS: dict[type, str] = {}
_PICKLED_VERSION = "format version"  # no field can have this name


class NewerFormatError(ValueError):
    """What is stored needs a later release."""


def format_version() -> int:
    return 1 + len(MIGRATIONS)


def stored_as(tag: str) -> Callable[[Class], Class]:
    """Lets a dataclass be saved. The tag is part of the format, and outlives any rename."""

    def register(cls: Class) -> Class:
        CLASS_OF_TAG[tag], TAG_OF_CLASS[cls] = cls, tag

        def get_state(self: Any) -> Fields:
            return {**stored_fields(self), _PICKLED_VERSION: format_version()}

        def set_state(self: Any, state: Fields) -> None:
            stored = dict(state)
            restore(self, tag, stored.pop(_PICKLED_VERSION, 1), stored)

        cls.__getstate__, cls.__setstate__ = get_state, set_state  # type: ignore[attr-defined, method-assign, assignment]
        return cls

    return register


def stored_fields(instance: Any) -> Fields:
    """A dataclass's fields, with None for the transient ones."""
    return {
        item.name: None if item.metadata.get("transient") else getattr(instance, item.name)
        for item in fields(instance)
    }


def check_version(version: int) -> None:
    if version > format_version():
        raise NewerFormatError(
            f"It has format version {version}, and this tuplestat reads up to {format_version()}. "
            "Upgrade tuplestat."
        )


def restore(instance: Any, tag: str, version: int, stored: Fields) -> None:
    """Fills a blank instance from the fields that some version stored."""
    check_version(version)
    for migration in MIGRATIONS[version - 1 :]:
        stored = migration[tag](stored) if tag in migration else stored
    known = {item.name: item for item in fields(instance)}
    if unknown := sorted(stored.keys() - known.keys()):  # passing over it could change a meaning
        raise NewerFormatError(
            f"Its {tag} has the field {unknown[0]!r}, which is new to this release. "
            "Upgrade tuplestat."
        )
    for name, item in known.items():
        if name in stored:
            value = stored[name]
        elif item.default_factory is not MISSING:
            value = item.default_factory()
        elif (value := item.default) is MISSING:
            raise ValueError(f"its {tag} lacks the field {name!r}")
        object.__setattr__(instance, name, value)

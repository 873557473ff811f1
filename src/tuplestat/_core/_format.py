"""Which classes can be stored, under which tags, and how their old fields become today's.

Saved files and pickles both pass through `restore`. docs/storage.md lists each tag's fields.

- A new field needs only a default, which files without it take.
- A field that is renamed, dropped or given another meaning needs a new `FORMAT_VERSION`, and a
  function under `migrates` beside its class.
"""

from collections.abc import Callable
from dataclasses import MISSING, fields
from typing import Any, TypeVar

Fields = dict[str, Any]
Migration = Callable[[Fields], Fields]
Class = TypeVar("Class", bound=type)

FORMAT_VERSION = 2
MIGRATIONS: list[tuple[str, int, Migration]] = []  # a tag, the version that it leads to, and how

# Metadata of a field that holds subjects' data. Pickles and saved files hold None in its place.
TRANSIENT = {"transient": True}

CLASS_OF_TAG: dict[str, type] = {}
TAG_OF_CLASS: dict[type, str] = {}
_PICKLED_VERSION = "format version"  # no field can have this name


class NewerFormatError(ValueError):
    """What is stored needs a later release."""


def stored_as(tag: str) -> Callable[[Class], Class]:
    """Lets a dataclass be saved. The tag is part of the format, and outlives any rename."""

    def register(cls: Class) -> Class:
        CLASS_OF_TAG[tag], TAG_OF_CLASS[cls] = cls, tag

        def get_state(self: Any) -> Fields:
            return {**stored_fields(self), _PICKLED_VERSION: FORMAT_VERSION}

        def set_state(self: Any, state: Fields) -> None:
            stored = dict(state)
            restore(self, tag, stored.pop(_PICKLED_VERSION, 1), stored)

        cls.__getstate__, cls.__setstate__ = get_state, set_state  # type: ignore[attr-defined, method-assign, assignment]
        return cls

    return register


def migrates(tag: str, *, to: int) -> Callable[[Migration], Migration]:
    """Lists a function that turns the tag's fields of the version before into those of ``to``."""

    def register(migration: Migration) -> Migration:
        MIGRATIONS.append((tag, to, migration))
        return migration

    return register


def stored_fields(instance: Any) -> Fields:
    """A dataclass's fields: None for transient ones, and what its ``_stored_instead`` gives."""
    stored = {
        item.name: None if item.metadata.get("transient") else getattr(instance, item.name)
        for item in fields(instance)
    }
    return stored | getattr(instance, "_stored_instead", dict)()


def check_version(version: int) -> None:
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"It has format version {version}, and this tuplestat reads up to {FORMAT_VERSION}. "
            "Upgrade tuplestat."
        )


def restore(instance: Any, tag: str, version: int, stored: Fields) -> None:
    """Fills a blank instance from the fields that some version stored."""
    check_version(version)
    for own_tag, to, migration in sorted(MIGRATIONS, key=lambda entry: entry[1]):
        if own_tag == tag and to > version:
            stored = migration(stored)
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

"""The declared format: tags, defaults, migrations, and the page that lists the fields."""

import pickle
import re
from dataclasses import dataclass, field, fields
from pathlib import Path

import pytest

from tuplestat import mdr, ustat  # noqa: F401 - they declare the stored classes
from tuplestat._core import _format
from tuplestat._core._storage import read, write

PAGE = Path(__file__).parents[2] / "docs" / "storage.md"


@dataclass(frozen=True)
class Old:
    size: int


@dataclass(frozen=True)
class Grown:
    size: int
    unit: str = "m"
    notes: list = field(default_factory=list)


@dataclass(frozen=True)
class Renamed:
    length: int


@pytest.fixture(params=["file", "pickle"])
def reopen(request, tmp_path, monkeypatch):
    """Stores an instance, and opens it in a release whose class for the same tag is another."""

    def reopen(instance, later, migration=None):
        for cls in (type(instance), later):
            monkeypatch.setitem(_format.TAG_OF_CLASS, cls, None)
        monkeypatch.setitem(_format.CLASS_OF_TAG, "test.Thing", None)
        _format.stored_as("test.Thing")(type(instance))
        write(instance, tmp_path / "thing")
        state = pickle.dumps(instance.__getstate__())
        _format.stored_as("test.Thing")(later)
        if migration:
            later_version = _format.FORMAT_VERSION + 1
            monkeypatch.setattr(_format, "FORMAT_VERSION", later_version)
            monkeypatch.setattr(_format, "MIGRATIONS", [])
            _format.migrates("test.Thing", to=later_version)(migration)
        if request.param == "file":
            return read(tmp_path / "thing", later)
        opened = object.__new__(later)
        opened.__setstate__(pickle.loads(state))
        return opened

    return reopen


def test_a_new_field_takes_its_default(reopen):
    assert reopen(Old(3), Grown) == Grown(3, "m", [])


def test_a_migration_renames_a_field(reopen):
    assert reopen(Old(3), Renamed, lambda stored: {"length": stored["size"]}) == Renamed(3)


def test_a_field_from_a_later_release_is_not_passed_over(reopen):
    with pytest.raises(ValueError, match=r"'notes'.*Upgrade tuplestat"):
        reopen(Grown(3), Old)


@pytest.mark.parametrize("tag", sorted(_format.CLASS_OF_TAG))
def test_the_manual_lists_every_stored_field(tag):
    (row,) = [line for line in PAGE.read_text("utf-8").splitlines() if f"| `{tag}` |" in line]
    stored = {item.name for item in fields(_format.CLASS_OF_TAG[tag])} - {"settings", "version"}
    assert stored <= set(re.findall(r"`(\w+)`", row))

import json
import os
import pickle
import zipfile
from contextlib import suppress
from dataclasses import fields, is_dataclass

import numpy as np
import pandas as pd
import pytest

import tuplestat
from reference.every_result import every_result
from tuplestat import mdr
from tuplestat._core._format import stored_fields

RESULTS = every_result()


def assert_equal(first, second):
    if is_dataclass(first):
        assert type(first) is type(second)
        first, second = stored_fields(first), stored_fields(second)
    if isinstance(first, dict):
        assert list(first) == list(second)
        first, second = list(first.values()), list(second.values())
    if isinstance(first, list | tuple):
        assert isinstance(second, tuple) == isinstance(first, tuple)
        for pair in zip(first, second, strict=True):
            assert_equal(*pair)
    else:
        np.testing.assert_equal(first, second)


@pytest.mark.parametrize("name", RESULTS)
def test_a_saved_result_opens_whole(name, tmp_path):
    RESULTS[name].save(tmp_path / "result")
    for opened in (tuplestat.load(tmp_path / "result"), pickle.loads(pickle.dumps(RESULTS[name]))):
        assert_equal(RESULTS[name], opened)
        assert str(opened) == str(RESULTS[name])
        assert opened.to_dict() == RESULTS[name].to_dict()
    RESULTS[name].to_tsv(tmp_path / "table")
    assert len(pd.read_csv(tmp_path / "table", sep="\t")) == len(RESULTS[name].to_frame())


def test_a_saved_search_holds_no_subjects(tmp_path):
    X = np.random.default_rng(0).integers(0, 3, (50_000, 4))
    mdr.search(X, X[:, 0] > 0).save(tmp_path / "result")
    opened = tuplestat.load(tmp_path / "result")
    mdr.search(X[:100], X[:100, 0] > 0).save(tmp_path / "small")
    assert (tmp_path / "result").stat().st_size < (tmp_path / "small").stat().st_size + 1_000
    assert all(np.size(getattr(opened, f.name)) < 200 for f in fields(opened) if f.name != "sets")


def test_damage_is_an_error_or_changes_nothing(tmp_path):
    path, rng = tmp_path / "result", np.random.default_rng(0)
    RESULTS["search"].save(path)
    whole, n_refused = path.read_bytes(), 0
    for trial in range(300):
        damaged = bytearray(whole[: rng.integers(len(whole))] if trial % 5 == 0 else whole)
        if damaged:
            damaged[rng.integers(len(damaged))] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        n_refused += 1
        with suppress(ValueError):
            assert_equal(RESULTS["search"], tuplestat.load(path))
            n_refused -= 1
    assert n_refused > 150


@pytest.mark.parametrize(
    ("version", "content", "message"),
    [
        (99, None, "Upgrade tuplestat"),
        (1, {"class": "os.system", "fields": {}}, "unknown class"),
        (1, {"class": "mdr.SearchResult", "fields": {}}, "damaged"),
        (1, [1], "holds no result"),
    ],
)
def test_other_content_is_refused(tmp_path, version, content, message):
    with zipfile.ZipFile(tmp_path / "result", "w") as archive:
        manifest = {"format": "tuplestat", "version": version, "content": content}
        archive.writestr("manifest.json", json.dumps(manifest))
    with pytest.raises(ValueError, match=message):
        tuplestat.load(tmp_path / "result")


def test_a_full_disk_leaves_the_last_good_file(tmp_path):
    resource = pytest.importorskip("resource")
    path = tmp_path / "result"
    RESULTS["comparison"].save(path)
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"Could not write .* earlier file is unchanged"):
            RESULTS["search"].save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == before
    assert os.listdir(tmp_path) == ["result"]


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    names = ["=1+1", "@a", "-b", "+c", "d\t=e"]
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (100, 5)), columns=names)
    mdr.search(X, np.arange(100) % 2, order=[1, 2]).to_tsv(tmp_path / "table")
    table = pd.read_csv(tmp_path / "table", sep="\t")
    assert set(table["factor_1"]) == {"'=1+1", "'@a", "'-b", "'+c", "d\t=e"}
    assert not table["set"].str.startswith(("=", "@", "-", "+")).any()


def test_a_line_break_in_a_name_stays_in_its_cell(tmp_path):
    names = ["a\rb", "c\nd", 'e"\r\nf', "g\th", "plain"]
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (100, 5)), columns=names)
    mdr.search(X, np.arange(100) % 2, order=1).to_tsv(tmp_path / "table")
    assert sorted(pd.read_csv(tmp_path / "table", sep="\t")["factor_1"]) == names

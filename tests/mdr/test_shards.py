"""Shards, their merge and the dry run, from Python."""

import inspect
import pickle
from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest

from tuplestat import io, mdr, simulate
from tuplestat.cli._main import main
from tuplestat.mdr._engine import _run
from tuplestat.mdr._engine._spec import SearchSpec

STUDY = simulate.study(120, 180, 30, missing=0.01)
FRAME = pd.DataFrame(STUDY.X).add_prefix("s").assign(site=np.arange(300) % 3, y=STUDY.y)


def shards(count, **options):
    return [mdr.run_shard(FRAME, "y", shard=(i + 1, count), **options) for i in range(count)]


@pytest.mark.parametrize(
    ("of", "recorded", "repeated"),
    [
        (mdr.search, {"order": [1, 3], "top": 7, "strata": "site", "consistency": True}, {}),
        (mdr.search, {"include": "s1", "penalty": (1, 2), "rng": 4}, {"exclude": "site"}),
        (mdr.permutation_test, {"n_resamples": 9}, {"folds": np.arange(300) % 5}),
    ],
)
def test_merged_shards_are_the_whole_search(of, recorded, repeated, tmp_path):
    first, second, third = shards(3, of=of, **recorded, **repeated)
    second.save(tmp_path / "part")
    parts = [third, tmp_path / "part", pickle.loads(pickle.dumps(first))]
    whole = of(FRAME, "y", **recorded, **repeated)
    assert mdr.merge(parts, FRAME, "y", **repeated).to_dict() == whole.to_dict()


def test_what_does_not_make_one_search_is_refused(monkeypatch):
    first, second = shards(2)
    short = replace(second, n_sets=5, standings=replace(second.standings, n_sets=5))
    with monkeypatch.context() as patch:
        patch.setattr(_run, "line_up", lambda line, _: line)
        renumbered = shards(2)[1]
    for parts, frame, message in [
        ([], FRAME, "no shards"),
        (first, FRAME, "missing: 2"),
        ([first, mdr.search(FRAME, "y")], FRAME, "SearchResult is not a shard"),
        ([first, second], FRAME[1:], "other data"),
        ([first, renumbered], FRAME, "another order"),
        ([first, short], FRAME, "where the search has 465"),
    ]:
        with pytest.raises(ValueError, match=message):
            mdr.merge(parts, frame, "y")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shard": 3}, "must be a pair"),
        ({"shard": (0, 2)}, "at least 1"),
        ({"shard": (3, 2)}, "at most 2"),
        ({"shard": (1, 2), "of": mdr.evaluate}, "of must be"),
        ({"shard": (1, 2), "n_resamples": 9}, "n_resamples"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mdr.run_shard(FRAME, "y", **options)


def test_a_dry_run_counts_the_sets():
    estimate = mdr.dry_run(FRAME, "y", order=[1, 2], exclude="site")
    assert (estimate.n_sets, estimate.n_factors) == (30 + 435, 30)


@pytest.mark.parametrize("function", [mdr.search, mdr.permutation_test, mdr.evaluate])
def test_every_option_reaches_the_spec_with_its_default(function):
    defaults = {item.name: item.default for item in fields(SearchSpec)}
    own = {"X", "y", "sets", "n_resamples", "workers", "executor", "checkpoint", "progress"}
    own.add("skip_absent")
    for name, parameter in inspect.signature(function).parameters.items():
        assert name in own or parameter.default == defaults[name]


def test_shards_of_an_earlier_reading_say_to_run_again(tmp_path, capsys):
    calls = np.random.default_rng(0).integers(3, size=(60, 3))
    frame = pd.DataFrame(calls, columns=["rs1", "rs2", "rs3"]).assign(ill=np.arange(60) % 2)
    frame["smokes"] = np.arange(60) // 30
    source = {"file": str(tmp_path / "a.csv")}
    frame.to_csv(source["file"], index=False)
    study = io.read_study(source["file"], response="ill")
    early = replace(mdr.run_shard(study, shard=(1, 1), source=source), numbering_digest=None)
    early.save(path := tmp_path / "shard")
    with pytest.raises(ValueError, match=r"no-calls.*run the search again"):
        mdr.merge([early], frame[2:], "ill")
    with pytest.raises(ValueError, match=r"no-calls.*run the search again"):
        mdr.search(frame[2:], "ill", checkpoint=path)
    with pytest.raises(ValueError, match=r"More than one row.*earlier release"):
        mdr.merge([early], frame.set_axis([*"ab"] * 30), "ill")
    assert main(["merge", str(path)])
    assert "--response" in capsys.readouterr().err
    assert not main(["merge", str(path), "--response", "ill"])

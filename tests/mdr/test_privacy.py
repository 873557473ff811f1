"""Attempts to rebuild the subjects from what is saved, pickled or given as JSON."""

import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tuplestat
from tuplestat import mdr

N = 422  # twice a prime, so that no other array has a multiple of the number of pairs
PAIRS, Y = np.arange(N) // 2, np.arange(N) % 2
X = np.random.default_rng(0).integers(0, 3, (N, 12))
STORED = Path(__file__).parents[1] / "stored" / "version_1"


def pickled_arrays(thing):
    arrays = []

    class Collector(pickle.Pickler):
        def persistent_id(self, value):
            if isinstance(value, np.ndarray) or (isinstance(value, list) and len(value) >= N // 2):
                arrays.append(np.asarray(value, dtype=getattr(value, "dtype", object)))

    Collector(io.BytesIO()).dump(thing)
    return arrays


def saved_arrays(result, path):
    result.save(path)
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        return [np.load(io.BytesIO(archive.read(name))) for name in names]


def calls_in(arrays):
    """The most subjects' cells that any array gives for the first set, read as a table by pair."""
    tables = [a.reshape(-1, N) for a in arrays if a.size and a.size % N == 0]
    return max((int((table[:9].sum(0) == 1).sum()) for table in tables), default=0)


def test_the_attempt_succeeds_on_tables_by_stratum():
    found = mdr.search(X, Y, strata=PAIRS)
    assert calls_in([found.listing.counts]) == N
    first, second = X[:, found.sets[0]].T
    assert_array_equal(found.listing.counts[:9].reshape(9, N).argmax(0), 3 * first + second)


@pytest.mark.parametrize("penalty", [None, (1, 2)])
def test_nothing_is_stored_by_pair_or_by_subject(penalty, tmp_path):
    options = {"strata": PAIRS, "penalty": penalty, "top": 20}
    found = mdr.search(X, Y, groups=PAIRS, checkpoint=tmp_path / "checkpoint", **options)
    results = [
        found,
        found.compare(0, 1),
        found.joint_test(),
        mdr.evaluate(X, Y, sets=[(0, 1)], strata=PAIRS, penalty=penalty),
        mdr.permutation_test(X, Y, n_resamples=9, **options),
        mdr.run_shard(X, Y, shard=(1, 2), folds=PAIRS % 5, **options),
        tuplestat.load(tmp_path / "checkpoint"),
    ]
    for result in results:
        plain = json.loads(json.dumps(result.to_dict()))
        arrays = saved_arrays(result, tmp_path / "file") + pickled_arrays([result, plain])
        assert calls_in(arrays) == 0
        assert not [a.shape for a in arrays if a.size and a.size % (N // 2) == 0]


def test_a_classifier_stores_nothing_by_pair():
    pytest.importorskip("sklearn")
    arrays = pickled_arrays(mdr.MDRClassifier().fit(X, Y, strata=PAIRS))
    assert arrays
    assert not [a.shape for a in arrays if a.size and a.size % (N // 2) == 0]


@pytest.mark.parametrize("penalty", [None, (1, 2)])
def test_the_profile_is_the_same_if_the_pairs_swap_their_calls(penalty):
    """So no reading of it can tell which pair has which calls."""
    moved = X.reshape(-1, 2, 12)[np.random.default_rng(1).permutation(N // 2)].reshape(N, 12)
    options = {"sets": [(0, 1), (2, 3, 4)], "strata": PAIRS, "penalty": penalty}
    profiles = [mdr.evaluate(calls, Y, **options).profile for calls in (X, moved)]
    for first, second in zip(*map(pickled_arrays, profiles), strict=True):
        np.testing.assert_allclose(np.sort(first, axis=None), np.sort(second, axis=None), atol=1e-9)


def test_a_sparse_table_is_not_stored():
    named = mdr.evaluate(X, Y, sets=[tuple(range(8)), (0, 1)])
    cells = np.ravel_multi_index(X[:, :8].T, (3,) * 8)
    assert_array_equal(named.rule(0)["cases"], np.bincount(cells, Y, 3**8))
    loaded = pickle.loads(pickle.dumps(named))
    assert not loaded.counts[: 3**8].any()
    assert not loaded.high_risk[: 3**8].any()
    assert mdr.evaluate(X, Y, sets=named.sets[:1]).to_dict()["rule"] is None
    assert loaded.rule(1).equals(named.rule(1))
    assert loaded.rule(0, data=(X, Y)).equals(named.rule(0))
    with pytest.raises(ValueError, match="data="):
        loaded.rule(0)


@pytest.mark.parametrize("penalty", [None, (1, 2)])
def test_a_loaded_result_gives_the_same_limits_at_any_level(penalty):
    found = mdr.search(X, Y, order=[1, 2], top=5, strata=PAIRS, penalty=penalty)
    loaded = pickle.loads(pickle.dumps(found))
    for level in (0.5, 0.999):
        assert_array_equal(loaded.gain_interval(level), found.gain_interval(level))
        assert_array_equal(
            *(result.confidence_interval(level, scale="accuracy") for result in (loaded, found))
        )
    data = {"X": X, "y": Y, "strata": PAIRS}
    assert loaded.compare(0, 1, data=data).low == found.compare(0, 1).low


def test_data_must_have_the_same_pairs():
    loaded = pickle.loads(pickle.dumps(mdr.search(X, Y, strata=PAIRS)))
    with pytest.raises(ValueError, match="groups them differently"):
        loaded.compare(0, 1, data={"X": X, "y": Y, "strata": np.roll(PAIRS, 1)})


def test_an_old_file_loses_its_tables_by_stratum_when_saved_again(tmp_path):
    old = tuplestat.load(STORED / "permutation.zip")
    assert old.found.listing.counts.shape[1:] == (2, 2)
    assert (
        max(array.ndim for array in saved_arrays(old, tmp_path / "new") + pickled_arrays(old)) < 3
    )
    assert str(tuplestat.load(tmp_path / "new")) == str(old)


@pytest.mark.parametrize(
    "note",
    [
        "Left out 2 subjects with no row in a.phe: 'ann: 1', 'bob'.",
        "Left out 1,002 subjects in strata with only cases or only controls: 'ann' and 9 more.",
        "Did not find 1 listed subject: 'ann'.",
        "No genotypes for 2 IDs of a.phe: 'ann', 'bob'.",
        "More than one row has the ID 'ann'. The results assume independent subjects.",
    ],
)
def test_an_old_note_is_printed_but_its_subjects_are_not_saved_again(note, tmp_path):
    with zipfile.ZipFile(STORED / "search.zip") as old, zipfile.ZipFile(tmp_path / "a", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(name, content.replace(b'["notes", [', f'["notes", ["{note}"'.encode()))
    opened = tuplestat.load(tmp_path / "a")
    assert "'ann" in str(opened)
    opened.save(tmp_path / "b")
    for again in (tuplestat.load(tmp_path / "b"), pickle.loads(pickle.dumps(opened))):
        assert len(again.study["notes"]) == 1
        assert "'ann" not in str(again) + json.dumps([again.to_dict(), opened.to_dict()])

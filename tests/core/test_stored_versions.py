"""Files that earlier releases saved, which are kept in tests/stored, must still open.

To add those of a new version of the format, run this file with PYTHONPATH=tests.
"""

import json
import pickle
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tuplestat
from reference.every_result import every_result, fitted_classifier, long_test, small_study
from tuplestat import mdr
from tuplestat._core._format import FORMAT_VERSION
from tuplestat.cli import main
from tuplestat.mdr._engine import _checkpoint, _job, _plan, _run
from tuplestat.mdr._engine._standings import Standings

STORED = Path(__file__).parents[1] / "stored"
VERSIONS = sorted(STORED.glob("version_*"))
COMMAND = "mdr study.csv --response y --order 2 3 --top 4 --split consecutive --folds 4"


def search(**options):
    X, y, folds = small_study()
    return mdr.search(X, y, order=[2, 3], top=4, folds=folds, consistency=True, **options)


def write_study():
    X, y, _ = small_study()
    X.assign(y=y).to_csv("study.csv", index=False)


def test_every_version_has_its_files():
    assert {x.name for x in VERSIONS} == {f"version_{n + 1}" for n in range(FORMAT_VERSION)}


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
class TestStored:
    def test_results_hold_their_numbers(self, folder):
        pickled = pickle.loads((folder / "results.pickle").read_bytes())
        expected = json.loads((folder / "tables.json").read_text())
        assert expected.keys() >= {"search", "bootstrap"}
        for name, table in expected.items():
            opened = tuplestat.load(folder / f"{name}.zip")
            assert str(opened) == str(pickled[name])
            assert opened.to_frame().equals(pickled[name].to_frame())
            assert opened.to_dict()["version"]
            for column, values in table.items():
                np.testing.assert_allclose(opened.to_frame()[column], values, atol=1e-9)

    def test_a_checkpoint_resumes(self, folder, tmp_path):
        path = shutil.copy(folder / "checkpoint.zip", tmp_path)
        assert 0 < tuplestat.load(path).standings.n_sets < tuplestat.load(path).n_sets
        assert search(checkpoint=path).to_dict() == search().to_dict()
        assert tuplestat.load(path).finished

    @pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
    def test_a_classifier_predicts_as_it_did(self, folder):
        pytest.importorskip("sklearn")
        model, risks = pickle.loads((folder / "classifier.pickle").read_bytes())
        np.testing.assert_array_equal(model.predict_proba(small_study()[0]), risks)
        assert "s1 x s2" in str(model.result_)

    @pytest.mark.parametrize(
        ("name", "owner", "constant", "changed"),
        [
            ("amid_blocks", _plan, "_scrambled", range),
            ("amid_permutations", _job, "_MOST_TOGETHER", 16),
        ],
    )
    def test_the_order_of_work_is_as_it_was(
        self, folder, tmp_path, monkeypatch, name, owner, constant, changed
    ):
        def resumes():
            path = shutil.copy(folder / f"{name}.zip", tmp_path)
            with suppress(ValueError):
                return long_test(checkpoint=path).to_dict() == whole
            return False

        whole = long_test().to_dict()
        assert resumes()
        monkeypatch.setattr(owner, constant, changed)
        assert not resumes()  # so this file is large enough to notice

    def test_shards_merge(self, folder, tmp_path, monkeypatch, capsys):
        monkeypatch.chdir(tmp_path)
        write_study()
        assert main(["merge", *map(str, folder.glob("shard_*.zip"))]) == 0
        merged = capsys.readouterr().out
        main(COMMAND.split())
        assert merged == capsys.readouterr().out


def store(folder):
    folder.mkdir(parents=True)
    tables, results, (model, X) = {}, every_result(), fitted_classifier()
    (folder / "results.pickle").write_bytes(pickle.dumps(results))
    (folder / "classifier.pickle").write_bytes(pickle.dumps((model, model.predict_proba(X))))
    for name, result in results.items():
        result.save(folder / f"{name}.zip")
        tables[name] = result.to_frame().select_dtypes("float").to_dict("list")
    (folder / "tables.json").write_text(json.dumps(tables) + "\n")

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        write_study()
        for number in (1, 2):
            path = f"shard_{number}.zip"
            main([*COMMAND.split(), "--shard", f"{number}/2", "--output", path])
            shard = tuplestat.load(path)
            replace(shard, source={**shard.source, "file": "study.csv"}).save(path)
        Path("study.csv").unlink()

    interrupt(
        search, folder / "checkpoint.zip", lambda n, step: step.stage == 1 and step.task[0] > 3
    )
    interrupt(long_test, folder / "amid_blocks.zip", lambda n, step: n == 17)
    late = folder / "amid_permutations.zip"
    interrupt(long_test, late, lambda n, step: step.permutation == 30 and step.task[0] == 9)


def interrupt(call, checkpoint, stops):
    add = Standings.add

    def add_or_stop(standings, job, outcome):
        if stops(standings.n_steps, outcome.step):
            raise KeyboardInterrupt
        add(standings, job, outcome)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Standings, "add", add_or_stop)
        patch.setattr(_plan, "_TASK_CYCLES", 2e4)
        patch.setattr(_run, "_LOCAL_BATCH_CYCLES", 1)
        patch.setattr(_checkpoint, "SECONDS_BETWEEN_CHECKPOINTS", 0)
        with pytest.raises(KeyboardInterrupt):
            call(checkpoint=checkpoint)


if __name__ == "__main__":
    store((STORED / f"version_{FORMAT_VERSION}").resolve())

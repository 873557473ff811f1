"""Files that earlier releases saved, which are kept in tests/stored, must still open.

To add those of a new version of the format, run this file with PYTHONPATH=tests.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tuplestat
from reference.every_result import every_result, small_study
from tuplestat import mdr
from tuplestat._core._format import format_version
from tuplestat.cli import main
from tuplestat.mdr._engine import _plan, _run
from tuplestat.mdr._engine._standings import Standings

STORED = Path(__file__).parents[1] / "stored"
VERSIONS = [STORED / f"version_{number}" for number in range(1, format_version() + 1)]
COMMAND = "mdr study.csv --response y --order 2 3 --top 4 --split consecutive --folds 4"


def search(**options):
    X, y, folds = small_study()
    return mdr.search(X, y, order=[2, 3], top=4, folds=folds, consistency=True, **options)


def write_study():
    X, y, _ = small_study()
    X.assign(y=y).to_csv("study.csv", index=False)


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
class TestStored:
    def test_results_hold_their_numbers(self, folder):
        expected = json.loads((folder / "tables.json").read_text())
        assert expected.keys() >= {"search", "bootstrap"}
        for name, table in expected.items():
            opened = tuplestat.load(folder / f"{name}.zip")
            assert str(opened)
            assert opened.to_dict()["version"]
            for column, values in table.items():
                np.testing.assert_allclose(opened.to_frame()[column], values, atol=1e-9)

    def test_a_checkpoint_resumes(self, folder, tmp_path):
        path = shutil.copy(folder / "checkpoint.zip", tmp_path)
        assert 0 < tuplestat.load(path).standings.n_sets < tuplestat.load(path).n_sets
        assert search(checkpoint=path).to_dict() == search().to_dict()
        assert tuplestat.load(path).finished

    def test_shards_merge(self, folder, tmp_path, monkeypatch, capsys):
        monkeypatch.chdir(tmp_path)
        write_study()
        assert main(["merge", *map(str, folder.glob("shard_*.zip"))]) == 0
        merged = capsys.readouterr().out
        main(COMMAND.split())
        assert merged == capsys.readouterr().out


def store(folder):
    folder.mkdir(parents=True)
    tables = {}
    for name, result in every_result().items():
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

        add = Standings.add

        def add_or_stop(standings, job, outcome):
            if outcome.step.stage == 1 and outcome.step.task.first_prefix > 3:
                raise KeyboardInterrupt
            add(standings, job, outcome)

        patch.setattr(Standings, "add", add_or_stop)
        patch.setattr(_plan, "_TASK_CYCLES", 2e4)
        patch.setattr(_run, "_LOCAL_BATCH_CYCLES", 1)
        patch.setattr(_run, "SECONDS_BETWEEN_CHECKPOINTS", 0)
        with pytest.raises(KeyboardInterrupt):
            search(checkpoint="checkpoint.zip")


if __name__ == "__main__":
    store(VERSIONS[-1].resolve())

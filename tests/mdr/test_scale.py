"""Executors, checkpoints and interruptions."""

import errno
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tuplestat
from tuplestat import mdr, simulate
from tuplestat.mdr._engine import _checkpoint, _job, _plan, _run
from tuplestat.mdr._engine._standings import Standings

posix = pytest.mark.skipif(os.name != "posix", reason="sends signals")
OPTIONS = {"order": [1, 2, 3], "top": 20, "consistency": True, "progress": False}


@pytest.fixture(scope="module")
def study():
    return simulate.study(200, 300, 70, missing=0.01)


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(_plan, "_TASK_CYCLES", 2e4)
    monkeypatch.setattr(_run, "_REMOTE_BATCH_CYCLES", 1)
    monkeypatch.setattr(_run, "_LOCAL_BATCH_CYCLES", 1)


def same(first, second):
    return first.to_dict() == second.to_dict()


def test_the_number_of_threads_changes_nothing(study, small_steps):
    results = [mdr.search(study.X, study.y, workers=workers, **OPTIONS) for workers in (1, 2, 7)]
    assert same(results[0], results[1])
    assert same(results[0], results[2])


class CountingPool(ProcessPoolExecutor):
    n_tasks = n_with_data = 0

    def submit(self, function, token, shared, parcel):
        self.n_tasks += 1
        self.n_with_data += shared is not None
        return super().submit(function, token, shared, parcel)


def test_executors_give_the_local_result(study, small_steps):
    local = mdr.permutation_test(study.X, study.y, n_resamples=5, **OPTIONS)
    processes = CountingPool(2, multiprocessing.get_context("spawn"))
    for pool in (ThreadPoolExecutor(3), processes):
        with pool:
            remote = mdr.permutation_test(study.X, study.y, n_resamples=5, executor=pool, **OPTIONS)
        assert same(remote, local)
    assert processes.n_tasks > 50
    assert processes.n_with_data < processes.n_tasks / 10


@posix
@pytest.mark.parametrize("n_workers", [2, 1])
def test_a_dask_worker_may_be_killed(study, small_steps, monkeypatch, n_workers, tmp_path):
    distributed = pytest.importorskip("distributed")
    local, add, killed = mdr.search(study.X, study.y, **OPTIONS), Standings.add, []
    cluster = distributed.LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path),
    )
    with cluster, distributed.Client(cluster) as client:

        def add_and_kill(standings, job, outcome):
            add(standings, job, outcome)
            if standings.n_steps == 10:
                killed.append(min(client.run(os.getpid).values()))
                os.kill(killed[0], signal.SIGKILL)

        monkeypatch.setattr(Standings, "add", add_and_kill)
        remote = mdr.search(study.X, study.y, executor=client, **OPTIONS)
    assert killed
    assert same(remote, local)


def stop_after(monkeypatch, n_steps):
    add = Standings.add

    def add_or_stop(standings, job, outcome):
        if standings.n_steps == n_steps:
            raise KeyboardInterrupt
        add(standings, job, outcome)

    monkeypatch.setattr(Standings, "add", add_or_stop)
    monkeypatch.setattr(_checkpoint, "SECONDS_BETWEEN_CHECKPOINTS", 0)


@pytest.mark.parametrize("n_steps", [9, 100])
def test_a_search_resumes_even_if_it_would_now_be_cut_otherwise(study, tmp_path, n_steps):
    path, options = tmp_path / "state", {**OPTIONS, "order": [2, 3], "n_resamples": 4}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_plan, "_TASK_CYCLES", 2e4)
        patch.setattr(_run, "_LOCAL_BATCH_CYCLES", 1)
        stop_after(patch, n_steps)
        with pytest.raises(KeyboardInterrupt):
            mdr.permutation_test(study.X, study.y, checkpoint=path, **options)
    assert 0 < tuplestat.load(path).standings.n_steps <= n_steps
    resumed = mdr.permutation_test(study.X, study.y, checkpoint=path, **options)
    assert tuplestat.load(path).finished
    assert same(resumed, mdr.permutation_test(study.X, study.y, **options))


@posix
def test_a_search_resumes_after_kill_9(tmp_path):
    path = tmp_path / "state"
    script = f"""
import time
from tuplestat import mdr, simulate
from tuplestat.mdr._engine import _checkpoint, _standings
_checkpoint.SECONDS_BETWEEN_CHECKPOINTS = 0
add = _standings.Standings.add
def slowly(self, *arguments):
    if self.n_steps == 4:
        print("under way", flush=True)
    time.sleep(0.2 * (self.n_steps > 4))
    add(self, *arguments)
_standings.Standings.add = slowly
study = simulate.study(300, 300, 300)
mdr.search(study.X, study.y, order=3, checkpoint={str(path)!r})
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.kill()
    saved = tuplestat.load(path)
    assert 0 < saved.standings.n_sets < saved.n_sets
    study = simulate.study(300, 300, 300)
    resumed = mdr.search(study.X, study.y, order=3, checkpoint=path)
    assert same(resumed, mdr.search(study.X, study.y, order=3))


def test_a_finished_checkpoint_is_not_searched_again(study, tmp_path, monkeypatch):
    first = mdr.search(study.X, study.y, checkpoint=tmp_path / "state")
    monkeypatch.setattr(_job, "Scanner", None)
    assert same(mdr.search(study.X, study.y, checkpoint=tmp_path / "state"), first)


def test_a_checkpoint_of_another_search_is_refused_and_kept(study, tmp_path):
    path = tmp_path / "state"
    mdr.search(study.X, study.y, checkpoint=path)
    before, changed = path.read_bytes(), study.X.copy()
    changed[0, 0] = (changed[0, 0] + 1) % 2
    for X, options, message in [
        (changed, {}, "other data"),
        (study.X, {"top": 5}, "top is 100, not 5"),
        (study.X, {"rng": 1}, "rng is 0, not 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            mdr.search(X, study.y, checkpoint=path, **options)
    assert path.read_bytes() == before
    path.write_bytes(before[:-30])
    with pytest.raises(ValueError, match="damaged"):
        mdr.search(study.X, study.y, checkpoint=path)
    assert path.read_bytes() == before[:-30]


@posix
@pytest.mark.parametrize("workers", [1, 2])
def test_a_huge_search_shows_its_size_and_stops_at_ctrl_c(workers, capsys):
    X = np.random.default_rng(0).integers(0, 3, (400, 4000), dtype=np.int8)
    shown, finished = [], threading.Event()

    def interrupt_once_shown():
        while not finished.wait(0.05):
            shown.append(capsys.readouterr().err)
            if "sets" in "".join(shown):
                os.kill(os.getpid(), signal.SIGINT)
                return

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt_once_shown).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            mdr.search(X, np.arange(400) % 2, order=4, workers=workers)
    finally:
        finished.set()
        signal.signal(signal.SIGINT, previous)
    assert "/10.7T" in "".join(shown)


def interrupted(study, path, **options):
    with pytest.MonkeyPatch.context() as patch:
        stop_after(patch, 200)
        with pytest.raises(KeyboardInterrupt):
            mdr.permutation_test(study.X, study.y, checkpoint=path, **options)


@pytest.mark.parametrize(
    ("owner", "name", "value", "message"),
    [
        (_plan, "_scrambled", range, "another order"),
        (_job, "_MOST_TOGETHER", 3, "another order"),
        (_run, "line_up", lambda line, _: line, "another order"),
        (_job.Job, "shuffled_subjects", lambda job, _: np.arange(500), "other permutations"),
    ],
)
def test_a_checkpoint_is_pinned_to_its_order_of_work(
    study, small_steps, tmp_path, monkeypatch, owner, name, value, message
):
    path, options = tmp_path / "state", {"order": 3, "n_resamples": 8}
    interrupted(study, path, **options)
    before = path.read_bytes()
    monkeypatch.setattr(owner, name, value)
    with pytest.raises(ValueError, match=message):
        mdr.permutation_test(study.X, study.y, checkpoint=path, **options)
    assert path.read_bytes() == before


@pytest.mark.parametrize("n_refusals", [3, 10**6])
def test_a_checkpoint_that_cannot_be_replaced_does_not_end_the_search(
    study, small_steps, tmp_path, monkeypatch, recwarn, n_refusals
):
    path, rename, refusals = tmp_path / "state", Path.replace, iter(range(n_refusals))

    def rename_unless_held(draft, target):
        if target.exists() and next(refusals, None) is not None:
            raise PermissionError(errno.EACCES, "Access is denied")
        return rename(draft, target)

    monkeypatch.setattr(Path, "replace", rename_unless_held)
    monkeypatch.setattr(_checkpoint, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(_checkpoint, "_SECONDS_BETWEEN_LAST_TRIES", 0)
    assert same(mdr.search(study.X, study.y, checkpoint=path), mdr.search(study.X, study.y))
    assert tuplestat.load(path).finished == (n_refusals == 3)
    assert sum("out of date" in str(w.message) for w in recwarn) == (n_refusals > 3)
    assert os.listdir(tmp_path) == ["state"]

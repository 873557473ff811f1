import itertools
import os
import subprocess
import sys
import threading
import time

import pytest

import tuplestat
from tuplestat._core._progress import Progress
from tuplestat._core._report import Report
from tuplestat._core._threads import map_tasks, poll, resolve_workers


def test_show_config_names_the_forced_path(cpu_path, capsys):
    tuplestat.show_config()
    assert f"CPU path: {cpu_path} " in capsys.readouterr().out


def test_a_path_that_the_cpu_lacks_is_refused(monkeypatch):
    monkeypatch.setenv("TUPLESTAT_CPU", "abacus")
    with pytest.raises(ValueError, match=r"abacus.*portable"):
        tuplestat.show_config()


@pytest.mark.parametrize("workers", [1, 3])
def test_tasks_are_drawn_lazily_and_come_back_in_order(workers):
    squares = map_tasks(lambda task: task * task, itertools.count(), workers)
    assert list(itertools.islice(squares, 50)) == [task * task for task in range(50)]


def test_a_task_that_polls_ends_when_its_outcome_is_not_wanted():
    started, finished = threading.Event(), []

    def task(number):
        if number == 0:
            return started.wait(30)
        started.set()
        for _ in range(1000):
            poll()
            time.sleep(0.01)
        finished.append(number)

    outcomes = map_tasks(task, range(2), 2)
    assert next(outcomes)
    outcomes.close()
    assert not finished
    poll()  # the caller's own thread goes on


@pytest.mark.parametrize("workers", [0, -2, 1.5, "2"])
def test_bad_thread_counts_are_refused(workers):
    with pytest.raises((ValueError, TypeError), match="workers"):
        resolve_workers(workers)


@pytest.mark.parametrize(("total", "shown"), [(10**13, True), (1000, False)])
def test_only_long_work_shows_its_count_and_time_left(total, shown, capsys):
    with Progress(total, "sets") as progress:
        for _ in range(2):
            time.sleep(0.3)
            progress.advance(500)
        line = capsys.readouterr().err
    assert ("10.0T" in line and "?" not in line) if shown else line == ""


def test_users_text_stays_text():
    hostile = "<script>\x1b[2J"
    report = Report(hostile, [(hostile, hostile)], [hostile], [[hostile]], [hostile])
    assert "<script>" not in report.html()
    assert "\x1b" not in report.text()


def test_tqdm_can_be_switched_off_from_the_environment():
    script = """
import time
from tuplestat._core._progress import Progress
with Progress(10**13, "sets") as progress:
    for _ in range(3):
        time.sleep(0.3)
        progress.advance(1)
"""
    environment = {**os.environ, "TQDM_DISABLE": "1"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    assert (done.returncode, done.stderr) == (0, b"")

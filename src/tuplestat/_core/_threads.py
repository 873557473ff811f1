"""Python threads over kernels that release the GIL.

Work is cut into the same tasks whatever the number of threads, so the answer does not depend on
that number. A task that can be long calls `poll` often, so that Ctrl-C need not wait for its end.
"""

import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from functools import cache
from itertools import chain, islice
from threading import Event, local
from typing import TypeVar

from tuplestat._core._checks import check_integer

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")

MAX_WORKERS = 1024
_QUEUED_PER_WORKER = 4
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))  # cgroup 2, 1


def _read_control_file(name: str) -> str:
    with open(f"/sys/fs/cgroup/{name}") as file:
        return file.read()


@cache
def _quota_cpus() -> int:
    """The CPUs that a container may use. Reading them anew would slow every small call."""
    for names in _QUOTA_FILES:
        try:
            text = " ".join(map(_read_control_file, names))
            quota, period = map(int, text.split())
        except (OSError, ValueError):  # no such control group, or its quota is "max"
            continue
        if quota > 0:
            return math.ceil(quota / period)
    return MAX_WORKERS


def resolve_workers(workers: object) -> int:
    """The number of threads to use; -1 stands for every CPU that this process may use."""
    count = check_integer("workers", workers, -1, MAX_WORKERS)
    if count == 0:
        raise ValueError("workers must be a positive number of threads, or -1 for all CPUs.")
    if count > 0:
        return count
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cpus or 1, _quota_cpus())


class _Worker(local):
    stop: Event | None = None


_worker = _Worker()


def poll() -> None:
    """Ends a task whose outcome is no longer wanted. On the main thread, running any Python is
    enough to let Ctrl-C through."""
    if _worker.stop is not None and _worker.stop.is_set():
        raise InterruptedError


def map_tasks(
    function: Callable[[Task], Outcome], tasks: Iterable[Task], workers: int
) -> Generator[Outcome, None, None]:
    """Yield ``function(task)`` in the order of ``tasks``, which are drawn only as needed."""
    tasks = iter(tasks)
    first = list(islice(tasks, 2))
    if workers == 1 or len(first) < 2:
        for task in chain(first, tasks):
            poll()
            yield function(task)
        return

    from concurrent.futures import Future, ThreadPoolExecutor

    # A pool for each call keeps no threads alive across a fork.
    stop = Event()
    pool = ThreadPoolExecutor(workers, initializer=lambda: setattr(_worker, "stop", stop))
    queued: deque[Future[Outcome]] = deque()
    try:
        for task in chain(first, tasks):
            queued.append(pool.submit(function, task))
            if len(queued) >= _QUEUED_PER_WORKER * workers:
                yield queued.popleft().result()
        while queued:
            yield queued.popleft().result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)

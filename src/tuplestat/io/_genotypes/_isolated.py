"""Runs a reader in a process of its own, where a C library's crash on a bad file does no harm."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar

from tuplestat.io._files import damaged

T = TypeVar("T")

_START = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
    "from tuplestat.io._genotypes._isolated import serve; serve()"
)
_KILLED = -9


def serve() -> None:
    function, arguments = pickle.load(sys.stdin.buffer)
    with open(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # what a library prints must not get into the answer
        try:
            outcome = function(*arguments)
        except Exception as error:
            outcome = error
        pickle.dump(outcome, answer, protocol=5)


def isolated(function: Callable[..., T], path: Path, *arguments: Any) -> T:
    """``function(path, *arguments)``, or its error."""
    request = pickle.dumps(sys.path) + pickle.dumps((function, (path, *arguments)))
    with TemporaryFile() as given, TemporaryFile() as printed:
        given.write(request)
        given.seek(0)
        command = [sys.executable, "-P", "-c", _START]
        threads = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        with subprocess.Popen(
            command, stdin=given, stdout=subprocess.PIPE, stderr=printed, env=os.environ | threads
        ) as child:
            assert child.stdout is not None
            try:
                outcome = pickle.load(child.stdout)
            except (EOFError, pickle.UnpicklingError):
                outcome = None
            except BaseException:
                child.kill()
                raise
        if isinstance(outcome, Exception):
            raise outcome
        if child.returncode == _KILLED:
            raise MemoryError(f"The reader of {path.name} was killed.")
        if child.returncode == 1:
            printed.seek(0)
            last = b"".join(printed.read().splitlines()[-1:]).decode(errors="replace")
            raise OSError(f"The process that reads {path.name} failed: {last}")
        if child.returncode or outcome is None:
            raise damaged(path, "its calls cannot be decoded")
    return outcome

"""Each stated limit of a search from both sides, in a process with capped memory and time."""

import os
import subprocess
import sys

import pytest

pytestmark = [
    pytest.mark.limits,
    pytest.mark.skipif(sys.platform != "linux", reason="caps the address space"),
]

SCRIPT = """
import resource
import numpy as np
from tuplestat import mdr

def cap(megabytes, seconds):
    for kind, most in ((resource.RLIMIT_AS, megabytes << 20), (resource.RLIMIT_CPU, seconds)):
        resource.setrlimit(kind, (most, resource.RLIM_INFINITY))

def data(n, levels):
    rng = np.random.default_rng(0)
    X = [rng.integers(count, size=n, dtype=np.int8) for count in levels]
    return np.array(X).T, np.arange(n) % 2 == 0

def search(n, levels, **options):
    return mdr.search(*data(n, levels), workers=1, progress=False, **options)

def start(n, levels, order, n_resamples=1):
    options = dict(order=order, top=1, n_resamples=n_resamples, workers=1)
    return mdr.dry_run(*data(n, levels), of=mdr.permutation_test, **options)

cap(1000, 10)
try:
    {past}
except ValueError as error:
    print(error)
cap({megabytes}, 90)
assert str({within})
"""


@pytest.mark.parametrize(
    ("call", "within", "past", "message", "megabytes"),
    [
        ("search({}, [3, 3])", 10**7, 10**7 + 1, "at most 10,000,000 subjects", 3000),
        ("search(2000, [{}] * 20)", 32, 33, "more than 32 values", 1000),
        ("search(2000, [32, 32, 32, {}], order=4)", 2, 3, "over the limit of 65,536", 1000),
        ("search(60, [2] * 17, order={}, top=2)", 16, 17, "at most 16 factors", 1000),
        ("start(60, [2] * {}, order=7)", 1262, 1263, "over the limit of 1e+18", 1000),
        ("search(40, [2] * 1420, top={})", 10**6, 10**6 + 1, "at most 1,000,000", 2000),
        ("start(60, [3] * 9, 2, {})", 10**6, 10**6 + 1, "at most 1,000,000", 1000),
        ("search(60, [2] * 20, order=16, top={})", 1525, 1526, "smaller top", 3000),
        ("search(2100, [3] * 20, folds={})", 1000, 1001, "at most 1,000", 1000),
        (
            "search(24_000, [3] * 12, folds=1000, strata=np.arange(24_000) // 2 % {})",
            100,
            101,
            "over the limit of 100,000",
            1000,
        ),
        ("search(200, [3] * 20, penalty=(1, {}))", 10**6, 10**6 + 1, "1,000,000 times", 1000),
    ],
)
def test_a_limit_from_both_sides(call, within, past, message, megabytes):
    script = SCRIPT.format(past=call.format(past), within=call.format(within), megabytes=megabytes)
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    assert done.returncode == 0, done.stderr.decode()
    assert message in done.stdout.decode()

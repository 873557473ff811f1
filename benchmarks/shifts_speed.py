"""The tests for a trend, a change and two samples beside their peers: CPU time, on one thread.

Needs pymannkendall, pyhomogeneity and arch. Peers that loop are timed on a part, and scaled up.
"""

import subprocess
import sys
import time

from _timing import print_row  # isort: skip

import numpy as np
import pandas as pd
import pyhomogeneity
import pymannkendall
from arch.bootstrap import StationaryBootstrap
from scipy import stats

from tuplestat import simulate, ustat

REPLICATES = 1999
PEAK_MEMORY = """
import resource, sys
from tuplestat import simulate, ustat
x = simulate.ar1(1_000_000, 0.5)
ustat.trend_test(x, workers=1).confidence_interval()
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024))
"""


def seconds(call, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def beside(work, ours, peer, target):
    print_row(work, f"{1e3 * ours:,.1f} ms; peer {1e3 * peer:,.0f} ms", peer / ours, target)


def trend_seconds(x):
    return seconds(lambda: ustat.trend_test(x, workers=1).confidence_interval())


def arch_around_scipy(x, y, timed=100):
    def run():
        draws = (StationaryBootstrap(20, each, seed=0).bootstrap(timed) for each in (x, y))
        return [stats.mannwhitneyu(b[0][0], a[0][0]).statistic for a, b in zip(*draws, strict=True)]

    return seconds(run, 2) * REPLICATES / timed


def main():
    # First, because a child's peak counts that of its parent so far.
    peak = float(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY]))
    x = simulate.ar1(1_000_000, 0.5) + 1e-5 * np.arange(1_000_000)
    peer = seconds(lambda: pymannkendall.hamed_rao_modification_test(x[:10_000]), 2)
    beside("Trend, slope and interval, n = 10,000", trend_seconds(x[:10_000]), peer, 50)
    short, long = trend_seconds(x[:100_000]), trend_seconds(x)
    print_row(
        "The same, n = 1,000,000 over 100,000",
        f"{long:.2f} s; {short:.3f} s",
        long / short,
        25,
        at_most=True,
    )
    print_row("The same, peak of the process", "gigabytes", peak, 1, at_most=True)

    grid = simulate.ar1(60, 0.3, columns=10_000)
    peer = 20 * seconds(lambda: [pymannkendall.original_test(column) for column in grid.T[:500]])
    holed = np.where(np.random.default_rng(0).random(grid.shape) < 0.05, np.nan, grid)
    for kind, data in (("array", grid), ("frame with gaps", pd.DataFrame(holed))):
        ours = seconds(
            lambda x=data: ustat.trend_test(x, nan_policy="omit", workers=1).false_discovery_pvalue
        )
        beside(f"10,000 columns of 60 rows, {kind}", ours, peer, 30)
    print(f"  with all their intervals, which the peer lacks: {trend_seconds(grid):.2f} s")

    peer = seconds(lambda: pyhomogeneity.pettitt_test(x[:1000], sim=REPLICATES))
    beside("Change, n = 1,000", seconds(lambda: ustat.change_test(x[:1000], workers=1)), peer, 10)

    x, y = (simulate.ar1(20_000, 0.5, rng=seed) for seed in (1, 2))
    ours = seconds(lambda: ustat.compare(x, y, workers=1).confidence_interval())
    beside("AUC and interval, 20,000 rows each", ours, arch_around_scipy(x, y), 100)


if __name__ == "__main__":
    main()

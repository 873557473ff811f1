"""Size, power and coverage of the tests for a trend, a change and two samples, beside their peers.

Needs pymannkendall and arch. Prints the tables of docs/calibration/shifts.md.
"""

import argparse
import warnings
import zlib

import _timing  # noqa: F401 - one thread for BLAS

import numpy as np  # isort: skip
from _chains import CHAINS, long_run
from scipy import signal, stats

from tuplestat import ustat

LEVEL = 0.05
PEER_SAMPLES = 300  # the peers cost n^2, or a bootstrap


def arma(phi, theta=0.0):
    return lambda n, rng: signal.lfilter([1, theta], [1, -phi], rng.standard_normal(n + 300))[300:]


def zeros(x):
    """70% of an AR(0.6) with unit innovations."""
    return np.maximum(x - 0.655, 0)


def same(x):
    return x


# A series, and what is done to it once the trend or the step is added.
SERIES = {
    "independent": (arma(0), same),
    "AR 0.3": (arma(0.3), same),
    "AR 0.6": (arma(0.6), same),
    "AR 0.8": (arma(0.8), same),
    "ARMA(0.95, -0.7)": (arma(0.95, -0.7), same),
    "ARMA(0.8, -0.5)": (arma(0.8, -0.5), same),
    "AR 0.6, lognormal": (arma(0.6), np.exp),
    "AR 0.6, 70% zeros": (arma(0.6), zeros),
    "hidden Markov": (CHAINS["hidden Markov"].draw, same),
}
USUAL = ("independent", "AR 0.6", "AR 0.8", "ARMA(0.95, -0.7)")
CASES = [
    (n, name)
    for n in (50, 100, 300, 1000)
    for name in SERIES
    if n == 100 or name in USUAL or (n > 100 and name == "hidden Markov")
]


def generator(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def rate(pvalues):
    return 100 * np.mean(np.asarray(pvalues) < LEVEL)


def row(*cells):
    print(
        "| " + " | ".join(f"{x:.1f}" if isinstance(x, float) else str(x) for x in cells) + " |",
        flush=True,
    )


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def with_effect(x, shape, errors):
    """Adds so many true standard errors of the least-squares fit of ``shape``."""
    shape = shape - shape.mean()
    return x + errors * np.std(x @ shape) / (shape @ shape) * shape


def both(test, null, moved):
    return f"{rate(test(null)):.1f} ({rate(test(moved)):.0f})"


def trend(samples):
    import pymannkendall as mk

    def ours(memory):
        return lambda x: ustat.trend_test(x.T, memory=memory, workers=1).pvalue

    def peer(test):
        return lambda x: [test(each).p for each in x[: PEER_SAMPLES // (1 + x.shape[1] // 500)]]

    peers = (mk.hamed_rao_modification_test, mk.pre_whitening_modification_test)
    header("n", "Series", "Ours", '`"short"`', "Hamed-Rao", "Prewhitened", "Covers", "scipy's")
    for n, name in CASES:
        (draw, after), rng = SERIES[name], generator("trend", n, name)
        x = np.array([draw(n, rng) for _ in range(2 * samples)])
        null, moved = after(x), after(with_effect(x, np.arange(n), 2.8))
        tests = [ours("slow"), ours("short"), *map(peer, peers)]
        sloped = null[:samples] + (0.01 * np.arange(n) if after is not zeros else 0)
        truth = 0.01 * (after is not zeros)
        low, high = ustat.trend_test(sloped.T, workers=1).confidence_interval()
        usual = np.array(
            [stats.theilslopes(each)[2:] for each in sloped[: 100 + 200 * (n < 500)]]
        ).T
        covers = [100 * np.mean((a <= truth) & (truth <= b)) for a, b in ((low, high), usual)]
        row(n, name, *(both(test, null, moved) for test in tests), *covers)


def seasonal(samples):
    import pymannkendall as mk

    header("Cycles", "Period", "Series", "Ours", "pymannkendall")
    for cycles, period, name in (
        (3, 12, "independent"), (5, 12, "AR 0.6"), (20, 12, "independent"), (20, 12, "AR 0.8"),
        (20, 12, "ARMA(0.95, -0.7)"), (4, 365, "AR 0.8"),
    ):  # fmt: skip
        n, rng = cycles * period, generator("seasonal", cycles, name)
        x = np.array([SERIES[name][0](n, rng) for _ in range(samples)])
        season = 3 * np.sin(2 * np.pi * np.arange(n) / period)
        null, moved = x + season, with_effect(x, np.arange(n), 2.8) + season
        tests = [
            lambda x, period=period: ustat.trend_test(x.T, period=period, workers=1).pvalue,
            lambda x, period=period: [mk.seasonal_test(each, period).p for each in x[:150]],
        ]
        row(cycles, period, name, *(both(test, null, moved) for test in tests))


def change(samples):
    def ours(memory="slow", kernel=None):
        options = {"memory": memory, "n_resamples": 299, "workers": 1}
        return lambda x: [ustat.change_test(each, kernel, **options).pvalue for each in x]

    def pettitt(x):
        """pyhomogeneity's statistic and null, which is that of independent rows."""

        def statistic(rows):
            return np.abs(np.cumsum(stats.rankdata(rows, axis=1) - (rows.shape[1] + 1) / 2, 1)).max(
                1
            )

        null = np.sort(statistic(generator("pettitt").standard_normal((2000, x.shape[1]))))
        return 1 - np.searchsorted(null, statistic(x), "right") / len(null)

    header("n", "Series", "Ours", '`"short"`', "Pettitt")
    for n, name in CASES:
        (draw, after), rng = SERIES[name], generator("step", n, name)
        x = np.array([draw(n, rng) for _ in range(samples)])
        null, moved = after(x), after(with_effect(x, 1.0 * (np.arange(n) >= n // 2), 3.2))[:300]
        row(n, name, *(both(test, null, moved) for test in (ours(), ours("short"), pettitt)))
    header("Kernel", "Series", "n = 100", "300", "1,000")
    for kernel, name, width in (
        ("gini_mean_difference", "AR(1), 0.5", 1),
        ("gini_mean_difference", "GARCH(0.1, 0.85)", 1),
        ("kendall", "AR(1), 0.5", 2),
    ):
        rng, test = generator("step", kernel, name), ours(kernel=kernel)
        draws = (
            [CHAINS[name].sample(n, rng, width) for _ in range(samples)] for n in (100, 300, 1000)
        )
        row(kernel, name, *(rate(test(x)) for x in draws))


def two_samples(samples):
    from arch.bootstrap import StationaryBootstrap, optimal_block_length

    def law(name, after=same):
        """The series, and independent draws from its law."""
        pool = long_run(CHAINS[name])
        return (
            lambda n, rng: after(CHAINS[name].draw(n, rng)),
            lambda n, rng: after(rng.choice(pool, n)),
        )

    def arch_pvalue(x, y):
        replicates = []
        for seed, each in enumerate((x, y)):
            length = max(1.0, float(optimal_block_length(each)["stationary"].iloc[0]))
            replicates.append(
                [d[0][0] for d in StationaryBootstrap(length, each, seed=seed).bootstrap(199)]
            )
        auc = stats.mannwhitneyu(*replicates[::-1], axis=1).statistic / len(x) / len(y)
        return 2 * min(np.mean(auc <= 0.5), np.mean(auc >= 0.5))

    options = {"assume_stationary": True, "n_resamples": 399, "workers": 1}
    header("x", "y", "AUC", "Shift", "Gini difference", "Energy", "scipy's Mann-Whitney", "arch")
    for name, after, n, m, second in (
        ("independent", same, 50, 50, "same"),
        ("AR(1), 0.5", same, 50, 50, "same"),
        ("AR(1), 0.5", same, 100, 300, "same"),
        ("AR(1), 0.5", np.exp, 100, 100, "same"),
        ("AR(1), 0.5", zeros, 200, 200, "same"),
        ("AR(1), 0.9", same, 100, 300, "independent"),
        ("AR(1), 0.9", same, 1000, 1000, "same"),
        ("hidden Markov", same, 300, 200, "same"),
        ("M/M/1, load 0.8", same, 300, 100, "independent"),
        ("M/M/1, load 0.8", same, 1000, 1000, "same"),
        ("AR(1), 0.5", same, 300, 300, "paired"),
    ):
        draws, rng, paired = law(name, after), generator(name, n, m), second == "paired"
        x = np.array([draws[0](n, rng) for _ in range(samples)])
        y = np.array([draws[second == "independent"](m, rng) for _ in range(samples)])
        y = 0.6 * x + 0.8 * y if paired else y
        errors = np.std(y.mean(axis=1) - x.mean(axis=1))
        null, moved = (
            list(zip(x, y, strict=True)),
            list(zip(x, y + 2.8 * errors, strict=True))[:200],
        )

        def ours(statistic, paired=paired):
            function = ustat.two_sample_test if statistic == "energy" else ustat.compare
            return lambda pairs: [
                function(*pair, statistic, paired=paired, **options).pvalue for pair in pairs
            ]

        what = {np.exp: ", lognormal", zeros: ", 74% zeros"}.get(after, "")
        row(
            f"{name}{what}; {n:,}",
            f"{second}; {m:,}",
            both(ours("auc"), null, moved),
            rate(ours("shift")(null)),
            rate(ours("gini_mean_difference")(null)),
            both(ours("energy"), null, moved),
            both(lambda pairs: [stats.mannwhitneyu(*pair).pvalue for pair in pairs], null, moved),
            both(lambda pairs: [arch_pvalue(*pair) for pair in pairs[:100]], null, moved),
        )


def coverage(samples):
    """Away from the null: normal laws a given distance apart."""
    header("Rows each", "AR", "True AUC", "AUC covers", "Shift covers")
    for n, phi, shift in ((50, 0, 1), (50, 0.5, 3), (300, 0.8, 1), (300, 0.8, 3), (1000, 0.5, 4)):
        rng, auc, hits = generator("coverage", n, shift), stats.norm.cdf(shift / 2**0.5), []
        for _ in range(samples):
            x, y = (arma(phi)(n, rng) * (1 - phi**2) ** 0.5 + mean for mean in (0, shift))
            options = {"assume_stationary": True, "n_resamples": 399, "workers": 1}
            ends = [
                ustat.compare(x, y, name, **options).confidence_interval()
                for name in ("auc", "shift")
            ]
            hits.append([a <= truth <= b for (a, b), truth in zip(ends, (auc, shift), strict=True)])
        row(n, str(phi), f"{auc:.3f}", *(100 * np.mean(hits, axis=0)))


PARTS = {part.__name__: part for part in (trend, seasonal, change, two_samples, coverage)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--samples", type=int, default=1000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", RuntimeWarning)  # Hamed and Rao's variance can be negative
    for part in arguments.parts:
        PARTS[part](arguments.samples)

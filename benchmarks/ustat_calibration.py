"""Coverage of the bootstrap's 95% intervals and bands, and its refusals, as Markdown tables.

    python benchmarks/ustat_calibration.py [PART ...] [--samples N] [--seed S]

"Classical" is the normal interval that takes the rows as independent. "arch" is its stationary
bootstrap, with its own choice of block length and percentile ends, on fewer samples.
"""

from functools import partial
from statistics import NormalDist

import _timing  # noqa: F401

# isort: split
import numpy as np
from _chains import (
    CALENDARS,
    CHAINS,
    HARDER,
    Chain,
    long_run,
    print_header,
    print_line,
    run_parts,
    seasonal,
)

from tuplestat import simulate, ustat
from tuplestat.ustat._kernels._user import KendallPairs

SHORT_LIST = ("AR(1), 0.5", "AR(1), 0.9", "hidden Markov", "GARCH(0.1, 0.85)", "M/M/1, load 0.5")
SERIES = CHAINS | HARDER
GINI = "gini_mean_difference"
TARGET = 93
SERIAL = KendallPairs(ustat.kernel("kendall"), crossed=False)  # what `autocorrelation` bootstraps


def attempt(x, kernel, rng, n_resamples=399, **options):
    """The result, or None if the series is refused."""
    try:
        options |= {"n_resamples": n_resamples, "workers": 1, "progress": False}
        return ustat.bootstrap(x, kernel, rng=rng, **options)
    except ValueError:
        return None


def covered(ends, truth) -> float:
    low, high = np.moveaxis(np.array(ends), 1, 0)
    inside = (low <= truth) & (truth <= high)
    return 100 * inside.reshape(len(inside), -1).all(axis=1).mean()


def coverage(boots, truth, **interval) -> str:
    """Among the samples not refused, with the share refused if it is 1% or more."""
    ends = [boot.confidence_interval(**interval) for boot in boots if boot is not None]
    refused, share = 100 * (1 - len(ends) / len(boots)), covered(ends, truth)
    shown = f"{share:.1f}" if share >= TARGET else f"**{share:.1f}**"
    return shown + (f" ({refused:.0f})" if refused >= 1 else "")


def columns_of(kernel) -> int:
    return 2 if kernel in ("kendall", "pearson", "spearman", "spearman_u") else 1


def arch_interval(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    from arch.bootstrap import StationaryBootstrap, optimal_block_length

    n, length = len(x), max(1.0, optimal_block_length(x)["stationary"].max())
    weights = (2 * np.arange(n) - n + 1.0) * 2 / (n * (n - 1))
    scheme = StationaryBootstrap(length, x, seed=rng)
    return scheme.conf_int(lambda x: np.sort(x) @ weights, 199, "percentile").ravel()


def beside_classical(samples, name, chain, kernel, n=1000, truth=None, **options) -> list[str]:
    """Our coverage, the classical one on a quarter of the samples, and the ratio of the widths."""
    truth = chain.truth(kernel, columns_of(kernel)) if truth is None else truth
    boots, plain = [], []
    for k, rng in enumerate(samples(f"{name} {n} {getattr(kernel, 'name', kernel)}")):
        x = chain.sample(n, rng, columns_of(kernel))
        boots.append(attempt(x, kernel, rng, **options))
        if k % 4 == 0 and (boot := attempt(x, kernel, rng, 1, blocks="iid")):
            plain.append(boot.confidence_interval(method="normal"))
    ours = [boot.confidence_interval() for boot in boots if boot is not None]
    ratio = np.median(np.diff(ours)) / np.median(np.diff(plain))
    return [coverage(boots, truth), f"{covered(plain, truth):.0f}", f"{ratio:.2f}"]


def default(samples) -> None:
    beside = ("Classical", "Width ratio")
    print_header("n = 1,000", "Gini", *beside, "arch", "Kendall", *beside)
    for name in (*CHAINS, "faint hidden Markov"):
        chain = SERIES[name]
        peer = [arch_interval(chain.draw(1000, rng), rng) for rng in samples(name, 0.2)]
        print_line(
            name,
            *beside_classical(samples, name, chain, GINI),
            f"{covered(peer, chain.truth(GINI)):.0f}",
            *beside_classical(samples, name, chain, "kendall"),
        )


def spread(a, b, c):
    return np.maximum(np.maximum(a, b), c) - np.minimum(np.minimum(a, b), c)


def hard(samples) -> None:
    print_header("Series", "Statistic", "n", "Coverage", "Classical", "Width ratio")
    cases = [
        ("M/M/1, load 0.8", "pearson", 1000),
        ("GARCH(0.1, 0.85)", "variance", 1000),
        ("AR(1), 0.9", "mean", 100),
        ("AR(1), 0.9", GINI, 100),
        ("independent", "mean", 100),
        ("slow memory, fixed cycle", "mean", 8760),
        ("slow memory, random cycle", "mean", 8760),
        ("long memory, H = 0.7", "mean", 1000),
        ("long memory, H = 0.8", "mean", 1000),
        ("M/M/1, load 0.9", GINI, 1000),
    ]
    for name, kernel, n in cases:
        options = {"assume_stationary": "fixed" in name}  # which is otherwise refused as seasons
        cells = beside_classical(samples, name, SERIES[name], kernel, n, **options)
        print_line(name, kernel, f"{n:,}", *cells)
    # The range of three is 1.5 times their mean difference.
    kernel = ustat.kernel(spread, 3, symmetric=True)
    for name in ("GARCH(0.1, 0.85)", "hidden Markov"):
        boots = [attempt(SERIES[name].draw(200, rng), kernel, rng) for rng in samples(name)]
        print_line(
            name, "range of three", 200, coverage(boots, 1.5 * SERIES[name].truth(GINI)), "", ""
        )


def held_out(samples) -> None:
    """Series that played no part in choosing the constants of the default."""
    chains = {
        "M/M/1, load 0.65": Chain(lambda n, rng: simulate.queue(n, 0.65, rng=rng), False),
        "exp of AR(1), 0.7": Chain(lambda n, rng: np.exp(simulate.ar1(n, 0.7, rng=rng)), False),
        "independent Pareto, index 3": Chain(lambda n, rng: rng.pareto(3, n), False),
        "stochastic volatility": Chain(
            lambda n, rng: np.exp(simulate.ar1(n, 0.9, rng=rng) / 2) * rng.standard_normal(n), True
        ),
    }
    print_header("n = 1,000", "Gini", "Classical", "Width ratio")
    for name, chain in chains.items():
        print_line(name, *beside_classical(samples, name, chain, GINI))


def others(samples) -> None:
    sampled = ustat.kernel(spread, 3, symmetric=True)
    cases = {
        **{name: (name, 1, {}) for name in ("mean", "variance", "pearson", "spearman_u")},
        **{name: (name, 1, {}) for name in ("spearman", "hodges_lehmann", "qn")},
        "Gini, 4 chains of 250": (GINI, 4, {}),
        "Gini, Bayesian weights": (GINI, 1, {"weights": "bayesian"}),
        "Gini, jackknife weights": (GINI, 1, {"weights": "jackknife"}),
        "Gini, stationary resampling": (GINI, 1, {"resampling": "stationary"}),
        "range of three, 3,000 tuples": (sampled, 1, {"n_tuples": 3000}),
    }
    print_header("n = 1,000", *SHORT_LIST)
    for label, (kernel, runs, options) in cases.items():
        cells, columns, labels = [], columns_of(kernel), np.arange(1000) * runs // 1000
        for name in SHORT_LIST:
            chain, boots = CHAINS[name], []
            for rng in samples(label + name, 0.3):
                x = np.concatenate([chain.sample(1000 // runs, rng, columns) for _ in range(runs)])
                boots.append(attempt(x, kernel, rng, chains=labels, **options))
            truth = 1.5 * chain.truth(GINI) if kernel is sampled else chain.truth(kernel, columns)
            cells.append(coverage(boots, truth))
        print_line(label, *cells)


def bands(samples) -> None:
    print_header("n = 1,000", "Distribution of distances, 5 points", "Kendall matrix, 6 pairs")
    pairs = [ustat.kernel("kendall", columns=[j, k]) for k in range(4) for j in range(k)]
    for name in ("independent", *SHORT_LIST):
        chain = CHAINS[name]
        x = long_run(chain)[:1_000_000]
        curve = ustat.cdf("distance", np.quantile(np.abs(x - x[::-1]), [0.3, 0.45, 0.6, 0.75, 0.9]))
        curves = [attempt(chain.draw(1000, rng), curve, rng) for rng in samples(name, 0.4)]
        # Two independent series, each beside its next value: two pairs depend, and four do not.
        taus = chain.truth("kendall", 2) * np.array([1, 0, 0, 0, 0, 1])
        matrices = [
            attempt(np.hstack([chain.sample(1000, rng, 2) for _ in range(2)]), pairs, rng)
            for rng in samples(name, 0.4)
        ]
        print_line(
            name,
            coverage(curves, ustat.statistic(x, curve), simultaneous=True),
            coverage(matrices, taus, simultaneous=True),
        )


def few_rows(samples) -> None:
    """Statistics that rest on a few rows."""

    def events(rng, shared=0.0):
        return (rng.random((1000, 2)) < 0.02) | (rng.random((1000, 1)) < shared)

    def runs(rng):
        chain = [[0.99, 0.01], [0.2, 0.8]]
        return np.column_stack([simulate.markov_chain(1000, chain, rng=rng) for _ in range(2)])

    def upper(share, phi):
        kernel, truth = ustat.quantile("mean", share), NormalDist().inv_cdf(share)
        return lambda rng: simulate.ar1(1000, phi, rng=rng), kernel, truth

    rate = 1 - 0.98 * 0.998
    related = (0.002 + 0.998 * 0.02**2 - rate**2) / (rate * (1 - rate))
    cases = {
        "Kendall, independent events in 2% of rows": (events, "kendall", 0.0),
        "The same, with a common cause in 0.2%": (lambda r: events(r, 0.002), "kendall", related),
        "Kendall, independent events in runs of 5": (runs, "kendall", 0.0),
        "Pearson, independent events of exponential size": (
            lambda rng: events(rng) * rng.exponential(size=(1000, 2)),
            "pearson",
            0.0,
        ),
        "Mean, events in 0.5% of rows": (lambda rng: rng.random(1000) < 0.005, "mean", 0.005),
        "99% quantile, independent": upper(0.99, 0.0),
        "95% quantile, AR(1), 0.5": upper(0.95, 0.5),
        "95% quantile, AR(1), 0.9": upper(0.95, 0.9),
        "Median of 30 independent rows": (
            lambda rng: rng.standard_normal(30),
            ustat.quantile("mean", 0.5),
            0.0,
        ),
    }
    print_header("n = 1,000", "Coverage", "With an infinite end, %")
    for label, (draw, kernel, truth) in cases.items():
        boots = [attempt(draw(rng), kernel, rng) for rng in samples(label, 0.5)]
        ends = [boot.confidence_interval() for boot in boots if boot is not None]
        print_line(label, coverage(boots, truth), f"{100 * np.isinf(ends).any(axis=1).mean():.0f}")


def nummelin(samples) -> None:
    print_header("Gini, n = 1,000", "Estimated density", "The same, unmerged")
    rules = ustat.blocks.nummelin(), ustat.blocks.nummelin(merge=False)
    for name in SHORT_LIST[:4]:
        chain = CHAINS[name]
        boots = (
            [attempt(chain.draw(1000, rng), GINI, rng, blocks=rule) for rng in samples(name, 0.15)]
            for rule in rules
        )
        print_line(name, *(coverage(each, chain.truth(GINI)) for each in boots))


def refused(samples, label, draw, share=1.0, **options) -> str:
    boots = [attempt(draw(rng), "mean", rng, 1, **options) for rng in samples(label, share)]
    return f"{100 * boots.count(None) / len(boots):.1f}"


def drift(samples) -> None:
    noise = CHAINS["independent"].draw
    series = {
        **{name: SERIES[name].draw for name in (*CHAINS, "faint hidden Markov")},
        "random walk": lambda n, rng: np.cumsum(noise(n, rng)),
        "step of 2 deviations": lambda n, rng: noise(n, rng) + 2 * (np.arange(n) >= n / 3),
        "trend of 2 deviations": lambda n, rng: noise(n, rng) + 2 * np.arange(n) / n,
        "monthly season": lambda n, rng: noise(n, rng) + 2 * np.sin(np.arange(n) * np.pi / 6),
    }
    print_header("Refused, %", "n = 100", "500", "1,000")
    for name, draw in series.items():
        print_line(name, *(refused(samples, name, partial(draw, n)) for n in (100, 500, 1000)))


def chains(samples) -> None:
    def draw(name, count, change, rng):
        runs = np.array([CHAINS[name].draw(500, rng) for _ in range(count)])
        return rng.permutation(change(runs)).ravel()

    def first(runs):
        return np.arange(len(runs))[:, None] == 0

    cases = {
        "two modes": ("AR(1), 0.5", lambda runs: runs + 4 * (np.arange(len(runs))[:, None] % 2)),
        "one shifted by a deviation": ("AR(1), 0.5", lambda runs: runs + first(runs)),
        "one three times wider": ("AR(1), 0.5", lambda runs: runs * (1 + 2 * first(runs))),
        **{
            f"alike: {name}": (name, lambda runs: runs)
            for name in ("AR(1), 0.9", "hidden Markov", "M/M/1, load 0.8")
        },
    }
    print_header("Refused, %; chains of 500", "2 chains", "8", "64")
    for label, (name, change) in cases.items():
        print_line(
            label,
            *(
                refused(
                    samples,
                    label,
                    partial(draw, name, count, change),
                    0.2,
                    chains=np.arange(500 * count) // 500,
                )
                for count in (2, 8, 64)
            ),
        )


def seasons(samples) -> None:
    """The targets are over whole cycles, but the autocorrelation is that of the anomalies."""
    kernels = ["mean", "median", GINI]
    print_header("Anomalies; rows, period", "Mean", "Median", "Gini", "Autocorrelation", "Width")
    for n, period in (*CALENDARS, (1640, 365)):
        for name in ("independent", "AR(1), 0.5", "AR(1), 0.9")[: 2 if n < 100 else 3]:
            chain, label = CHAINS[name], f"{name}; {n:,}, {period}"
            cycles = long_run(CHAINS["independent"])[: 3_000_000 // period * period]
            truths = [*ustat.statistic(seasonal(cycles, period), kernels), chain.exact["kendall"]]
            boots, widths = [], []
            for k, rng in enumerate(samples(label, 0.5)):
                x = seasonal(chain.draw(n, rng), period)
                boots.append([attempt(x, kernel, rng, period=period) for kernel in kernels])
                boots[-1].append(attempt(x, SERIAL, rng, period=period, lag=1))
                if k % 10 == 0 and boots[-1][0]:
                    pair = boots[-1][0], attempt(x, "mean", rng, assume_stationary=True)
                    widths.append(np.divide(*(np.ptp(boot.confidence_interval()) for boot in pair)))
            cells = map(coverage, zip(*boots, strict=True), truths)
            print_line(label, *cells, f"{np.median(widths):.2f}")


if __name__ == "__main__":
    run_parts(default, hard, held_out, others, bands, few_rows, nummelin, drift, chains, seasons)

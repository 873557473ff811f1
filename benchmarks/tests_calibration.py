"""Size and power of the hypothesis tests at a nominal 5%, and coverage with Nummelin's blocks.

Prints Markdown tables of percentages. A sample that a test refuses for drift is not counted as an
acceptance: the rates are among the samples that got a p-value.
"""

import argparse
from functools import cache, partial

import _timing  # noqa: F401  # isort: skip

import numpy as np
from _chains import CHAINS, long_run
from scipy import special, stats

from tuplestat import simulate, ustat
from tuplestat.ustat._data._series import as_series
from tuplestat.ustat._hypothesis._options import ResamplingOptions
from tuplestat.ustat._hypothesis._projection import projected_verdict
from tuplestat.ustat._hypothesis._resampler import Resampler

LEVEL = 0.05
SIZE_TARGETS = {500: 9.0, 3000: 7.5}
EFFECT = 0.25
OPTIONS = {"n_resamples": 199, "workers": 1}  # 5% of 200 is whole, so the level is exact
TESTS = ("Known centre", "Estimated centre", "Kendall", "Hoeffding", "Distance")
KERNEL_TESTS = ("Degree 2", "Degree 3")
MEAN = ustat.kernel(lambda x: x, degree=1)


class FitKernel:
    """A goodness-of-fit kernel: f(x1) . f(x2), times 1 + f(x3)[0] at degree 3.

    f is (t, t^2) for t = tanh of the standardised value, less its true mean. The block sums have a
    closed form, which saves n^3 evaluations a sample; `check` compares it with the public call.
    """

    def __init__(self, run, degree):
        self.degree, self.mean, self.scale, self.offset = degree, run.mean(), run.std(), 0.0
        self.offset = self.features(run).mean(axis=0)

    def features(self, x):
        t = np.tanh((x - self.mean) / self.scale)
        return np.stack([t, t * t], axis=-1) - self.offset

    def function(self, x1, x2, x3=None):
        pair = (self.features(x1) * self.features(x2)).sum(axis=-1)
        return pair if x3 is None else pair * (1 + self.features(x3)[..., 0])

    def pair_sums(self, labels, count):
        f = np.column_stack([np.bincount(labels, column) for column in self.features(self.x).T])
        sums = f @ f.T
        np.fill_diagonal(sums, 0)
        if self.degree == 3:
            third = np.bincount(labels) + f[:, 0]
            apart = (sums.sum(axis=1)[:, None] - sums) * third
            sums = (sums * (third.sum() - third[:, None] - third) + apart + apart.T) / 3
            np.fill_diagonal(sums, 0)
        return sums

    def test(self, x, **options):
        self.x = x
        defaults = {"blocks": "auto", "weights": "signs", "assume_stationary": False}
        units = 200 if self.degree == 3 else 1000
        resampler = Resampler(
            as_series(x), ResamplingOptions(**(defaults | options)), most_units=units
        )
        return projected_verdict(self, 2, resampler)

    def check(self):
        x, options = simulate.ar1(210), {"rng": 0, **OPTIONS}
        public = ustat.degenerate_test(x, ustat.kernel(self.function, self.degree), **options)
        np.testing.assert_allclose(self.test(x, **options).null, public.null_distribution, 1e-6)


@cache
def fit_kernels(chain):
    return [FitKernel(long_run(chain), degree) for degree in (2, 3)]


def pvalue(test, *data, **options):
    try:
        return test(*data, **OPTIONS, **options).pvalue
    except ValueError as error:
        if "drifts" not in str(error):
            raise
        return np.nan


@cache
def spread(chain):
    return long_run(chain).std()


def named_tests(chain, n, effect, rng, **options):
    """Each test's p-value on one sample, and then scipy's for Kendall's tau."""
    x, y = chain.draw(n, rng), chain.draw(n, rng)
    symmetric = x if chain.symmetric else (x - y) / np.sqrt(2)
    related = y + effect * x
    run = partial(pvalue, rng=rng, **options)
    return [
        run(ustat.symmetry_test, symmetric + effect * spread(chain), 0.0),
        run(ustat.symmetry_test, symmetric + 2 * effect * np.maximum(symmetric, 0)),
        run(ustat.kendall_test, x, related),
        run(ustat.independence_test, x, related),
        run(ustat.independence_test, x, related, statistic="distance_covariance"),
        stats.kendalltau(x, related).pvalue,
    ]


def kernel_tests(chain, n, effect, rng):
    x = chain.draw(n, rng) + effect * spread(chain)
    return [pvalue(kernel.test, x, rng=rng) for kernel in fit_kernels(chain)]


def rejections(sample, samples):
    """The percentages rejected and refused, for each p-value that ``sample`` gives."""
    pvalues = np.array([sample() for _ in range(samples)])
    answered = np.isfinite(pvalues)
    return 100 * (pvalues <= LEVEL).sum(axis=0) / answered.sum(axis=0), 100 * (~answered).mean(
        axis=0
    )


def print_cells(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(title, *cells):
    print(f"\n{title}\n")
    print_cells(*cells)
    print_cells(*["---"] * len(cells))


def size_and_power(tests, names, samples, rng):
    for n, target in SIZE_TARGETS.items():
        title = f"Size (power) at n = {n:,}; sizes above {target:g} are in bold"
        print_header(title, "Series", *names, "Refused")
        for name, chain in CHAINS.items():
            sizes, refused = rejections(partial(tests, chain, n, 0.0, rng), samples)
            powers, _ = rejections(partial(tests, chain, n, EFFECT, rng), samples // 4)
            shown = [f"**{size:.1f}**" if size > target else f"{size:.1f}" for size in sizes]
            cells = [f"{size} ({power:.0f})" for size, power in zip(shown, powers, strict=True)]
            print_cells(name, *cells, f"{refused.max():.0f}")


def default_tests(samples, rng):
    size_and_power(named_tests, (*TESTS, "scipy's Kendall"), samples, rng)


def users_kernels(samples, rng):
    for kernel in fit_kernels(CHAINS["independent"]):
        kernel.check()
    size_and_power(kernel_tests, KERNEL_TESTS, samples, rng)


def other_settings(samples, rng):
    print_header("Size in other settings", "Setting", *TESTS)
    cases = [(f"independent, n = {n}", "independent", n, {}) for n in (20, 100)]
    for weights in ("efron", "bayesian", "jackknife", "hypergeometric"):
        cases.append((f"AR(1), 0.9, n = 500, {weights}", "AR(1), 0.9", 500, {"weights": weights}))
    for label, name, n, options in cases:
        sizes, _ = rejections(
            partial(named_tests, CHAINS[name], n, 0.0, rng, **options), samples // 2
        )
        print_cells(label, *(f"{size:.1f}" for size in sizes[:-1]))


def other_nulls(samples, rng):
    """True nulls that independent copies of one chain do not reach."""

    def both_centres(x, **options):
        return [pvalue(ustat.symmetry_test, x, c, rng=rng, **options) for c in (0.0, None)]

    def signed_queue(n):
        waits = simulate.queue(n, 0.8, rng=rng)
        return both_centres(waits * rng.choice([-1, 1], n + 1)[np.cumsum(waits == 0)])

    def normal_scores_of_queue(n):
        waits = simulate.queue(n, 0.8, rng=rng)
        tails = np.where(waits > 0, 0.8 * np.exp(-0.2 * waits), rng.uniform(0.8, 1, n))
        return both_centres(special.ndtri(tails))

    def four_chains(n):
        x, y = np.hstack([simulate.ar1(n // 4, 0.9, columns=2, rng=rng).T for _ in range(4)])
        chains = np.arange(n) // (n // 4)
        pair_tests = (ustat.kendall_test, ustat.independence_test)
        related = [pvalue(test, x, y, chains=chains, rng=rng) for test in pair_tests]
        return both_centres(x, chains=chains) + related

    def lagged_garch(n):
        x = CHAINS["GARCH(0.1, 0.85)"].draw(n + 1, rng)
        return [pvalue(ustat.kendall_test, x[:-1], x[1:], rng=rng)]

    def zero_mean(x):
        return [
            pvalue(ustat.degenerate_test, x, MEAN, projection=1, alternative="two-sided", rng=rng)
        ]

    def queue_mean(n):
        return zero_mean(simulate.queue(n, 0.8, rng=rng) - 4)

    def lognormal_mean(n):
        return zero_mean(np.exp(simulate.ar1(n, 0.9, rng=rng)) - np.exp(0.5))

    def rare_events(share, spell, n):
        """Each spell is an event by chance, and one for sure, since a flat series is refused."""
        events = rng.random((2, n // spell)) < share
        events[[0, 1], rng.integers(n // spell, size=2)] = True
        x, y = np.repeat(events, spell, axis=1)
        return [
            pvalue(test, x, y, rng=rng) for test in (ustat.kendall_test, ustat.independence_test)
        ]

    lengths = (f"n = {n:,}" for n in SIZE_TARGETS)
    print_header("Size under other nulls", "Series", "Tests", *lengths, "Refused")
    centres = "known centre, estimated centre"
    for label, tests, sample in (
        ("Queue at load 0.8, a random sign each busy period", centres, signed_queue),
        ("Normal scores of that queue", centres, normal_scores_of_queue),
        ("Independent Cauchy", centres, lambda n: both_centres(rng.standard_cauchy(n))),
        ("Four chains of AR(1), 0.9", f"{centres}, Kendall, Hoeffding", four_chains),
        ("GARCH against its next value", "Kendall", lagged_garch),
        ("Queue at load 0.8", "its mean", queue_mean),
        ("exp of AR(1), 0.9", "its mean", lognormal_mean),
        ("Events in 2% of rows", "Kendall, Hoeffding", partial(rare_events, 0.02, 1)),
        ("Events in 5%, in spells of 5", "Kendall, Hoeffding", partial(rare_events, 0.05, 5)),
    ):
        rates = [rejections(partial(sample, n), samples) for n in SIZE_TARGETS]
        cells = [", ".join(f"{size:.1f}" for size in sizes) for sizes, _ in rates]
        print_cells(label, tests, *cells, ", ".join(f"{refused.max():.0f}" for _, refused in rates))


def covers(x, rule, truth, rng):
    try:
        result = ustat.bootstrap(
            x, "gini_mean_difference", blocks=rule, assume_stationary=True, rng=rng, **OPTIONS
        )
    except ValueError as error:
        if "degenerate" not in str(error):
            raise
        return np.nan
    low, high = result.confidence_interval()
    return low <= truth <= high


def nummelin(samples, rng):
    title = "Coverage of 95% intervals for Gini's mean difference, n = 1,000"
    print_header(
        title, "Series", "auto", "Estimated", "Estimated, unmerged", "Given density", "Refused"
    )
    autoregressions = {"AR(1), 0.5": 0.5, "AR(1), 0.9": 0.9}
    for name in (*autoregressions, "MA(3)", "hidden Markov", "GARCH(0.1, 0.85)"):
        rules = ["auto", ustat.blocks.nummelin(), ustat.blocks.nummelin(merge=False)]
        if phi := autoregressions.get(name):
            density = partial(
                lambda x, y, phi: np.exp(-((y - phi * x) ** 2) / (2 - 2 * phi**2)), phi=phi
            )
            rules.append(ustat.blocks.nummelin(density))
        truth = CHAINS[name].truth("gini_mean_difference")
        series = (CHAINS[name].draw(1000, rng) for _ in range(samples * 2 // 5))
        covered = np.array([[covers(x, rule, truth, rng) for rule in rules] for x in series])
        rates = [f"{100 * rate:.1f}" for rate in np.nanmean(covered, axis=0)]
        print_cells(name, *rates, *[""] * (4 - len(rates)), f"{100 * np.isnan(covered).mean():.1f}")


PARTS = {
    "defaults": default_tests,
    "kernels": users_kernels,
    "settings": other_settings,
    "nulls": other_nulls,
    "nummelin": nummelin,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--samples", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=31)
    parser.add_argument("--lengths", nargs="+", type=int, choices=SIZE_TARGETS)
    arguments = parser.parse_args()
    SIZE_TARGETS = {n: SIZE_TARGETS[n] for n in arguments.lengths or SIZE_TARGETS}
    for part in arguments.parts:
        PARTS[part](arguments.samples, np.random.default_rng(arguments.seed))

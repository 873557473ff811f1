"""Size and power of the hypothesis tests at a nominal 5%, beside the classical tests.

    python benchmarks/tests_calibration.py [PART ...] [--samples N] [--seed S]

Prints Markdown tables of percentages. A sample that a test refuses for drift is not counted as an
acceptance: the rates are among the samples that got a p-value.
"""

from functools import cache, partial
from itertools import combinations

import _timing  # noqa: F401  # isort: skip

import numpy as np
from _chains import CALENDARS, CHAINS, long_run, print_header, print_line, run_parts, seasonal
from scipy import special, stats

from tuplestat import simulate, ustat
from tuplestat.ustat._data._series import as_series
from tuplestat.ustat._hypothesis._options import ResamplingOptions
from tuplestat.ustat._hypothesis._projection import projected_verdict
from tuplestat.ustat._hypothesis._resampler import Resampler

LEVEL, SIZE_TARGET = 0.05, 7.0
LENGTHS = {500: 1.0, 3000: 0.6}  # with the share of the samples that each gets
EFFECT = 0.25
OPTIONS = {"n_resamples": 199, "workers": 1}  # 5% of 200 is whole, so a rank's level is exact
TESTS = ("Known centre", "Estimated centre", "Kendall", "Hoeffding", "Distance")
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
        np.testing.assert_allclose(self.test(x, **options).pvalue, public.pvalue, 1e-6)


@cache
def fit_kernels(chain):
    return [FitKernel(long_run(chain), degree) for degree in (2, 3)]


def pvalue(test, *data, **options):
    try:
        return test(*data, **OPTIONS, **options).pvalue
    except ValueError as error:
        if "assume_stationary" not in str(error):
            raise
        return np.nan


@cache
def spread(chain):
    return long_run(chain).std()


def named_tests(chain, n, effect, rng, **options):
    """Each test's p-value on one sample, and then scipy's for symmetry and for Kendall's tau."""
    x, y = chain.draw(n, rng), chain.draw(n, rng)
    symmetric = x if chain.symmetric else (x - y) / np.sqrt(2)
    shifted, related = symmetric + effect * spread(chain), y + effect * x
    run = partial(pvalue, rng=rng, **options)
    return [
        run(ustat.symmetry_test, shifted, 0.0),
        run(ustat.symmetry_test, symmetric + 2 * effect * np.maximum(symmetric, 0)),
        run(ustat.kendall_test, x, related),
        run(ustat.independence_test, x, related),
        run(ustat.independence_test, x, related, statistic="distance_covariance"),
        signed_rank_pvalue(shifted),
        stats.kendalltau(x, related).pvalue,
    ]


def signed_rank_pvalue(x):
    """Wilcoxon's, by the normal approximation."""
    ranks = np.sign(x) * stats.rankdata(np.abs(x))
    return 2 * special.ndtr(-abs(ranks.sum()) / np.linalg.norm(ranks))


def t_pvalues(x):
    return 2 * special.stdtr(len(x) - 1, -np.abs(x.mean(0)) / x.std(0, ddof=1) * len(x) ** 0.5)


def zero_mean(x, rng):
    return pvalue(ustat.degenerate_test, x, MEAN, projection=1, alternative="two-sided", rng=rng)


def kernel_tests(chain, n, effect, rng):
    x = chain.draw(n, rng) + effect * spread(chain)
    centred = x - long_mean(chain)
    fits = [pvalue(kernel.test, x, rng=rng) for kernel in fit_kernels(chain)]
    return [*fits, zero_mean(centred, rng), t_pvalues(centred)]


@cache
def long_mean(chain):
    return chain.truth("mean")


def rejected(sample, generators):
    """The percentages rejected and refused, for each p-value that ``sample`` gives."""
    pvalues = np.array([sample(rng) for rng in generators])
    answered = np.isfinite(pvalues)
    return 100 * (pvalues <= LEVEL).sum(0) / answered.sum(0), 100 * (~answered).mean(0)


def print_rates(samples, label, sample, effect, n_classical=1, share=1.0, power_share=0.25):
    """A row of sizes with their powers. ``sample`` takes an effect and a generator."""
    sizes, refused = rejected(partial(sample, 0.0), samples(label, share))
    powers, _ = rejected(partial(sample, effect), samples(f"{label} power", power_share))
    cells = [
        (
            f"**{size:.1f}**"
            if size > SIZE_TARGET and k < len(sizes) - n_classical
            else f"{size:.1f}"
        )
        + f" ({power:.0f})"
        for k, (size, power) in enumerate(zip(sizes, powers, strict=True))
    ]
    print_line(label, *cells, f"{refused.max():.0f}")


def defaults(samples):
    for n in LENGTHS:
        print_header(f"n = {n:,}", *TESTS, "Signed rank", "scipy's Kendall", "Refused")
        for name, chain in CHAINS.items():
            print_rates(samples, name, partial(named_tests, chain, n), EFFECT, 2, LENGTHS[n], 0.1)


def kernels(samples):
    for kernel in fit_kernels(CHAINS["independent"]):
        kernel.check()
    for n in LENGTHS:
        print_header(f"n = {n:,}", "Degree 2", "Degree 3", "Mean", "t test", "Refused")
        for name, chain in CHAINS.items():
            print_rates(samples, name, partial(kernel_tests, chain, n), EFFECT, 1, LENGTHS[n], 0.1)


def settings(samples):
    print_header("Setting", *TESTS, "Signed rank", "scipy's Kendall", "Refused")
    cases = [(f"independent, n = {n}", "independent", n, {}) for n in (20, 50)]
    cases.append(("AR(1), 0.5, n = 100", "AR(1), 0.5", 100, {}))
    for weights in ("signs", "efron"):
        options = {"weights": weights, "method": "bootstrap"}
        cases.append((f"AR(1), 0.9, n = 500, bootstrap, {weights}", "AR(1), 0.9", 500, options))
    for label, name, n, options in cases:
        sample = partial(named_tests, CHAINS[name], n, **options)
        print_rates(samples, label, sample, EFFECT, 2, share=0.5)


def kendall(samples):
    """On independent rows, at a correlation that scipy finds about four times in five."""

    def sample(n, effect, rng):
        x, y = simulate.ar1(n, 0.0, columns=2, correlation=effect, rng=rng).T
        return [pvalue(ustat.kendall_test, x, y, rng=rng), stats.kendalltau(x, y).pvalue]

    print_header("Independent rows", "kendall_test", "scipy", "Refused")
    for n in (30, 50, 100, 500, 5000):
        print_rates(samples, f"n = {n:,}", partial(sample, n), np.tanh(3 / n**0.5), power_share=1)


def family(x, members, rng, classical):
    """The least family-wise p-value, and Bonferroni's from the classical ones."""

    def test(**options):
        return ustat.bootstrap(
            x, members, progress=False, **options | {"n_resamples": 999}
        ).sup_test()

    return [pvalue(test, rng=rng), len(members) * np.min(classical)]


def kendall_family(x, pairs, rng):
    members = [ustat.kernel("kendall", columns=pair) for pair in pairs]
    n, taus = len(x), ustat.statistic(x, members)
    # scipy's asymptotic p-value without ties, which would take most of the time.
    scores = np.abs(taus) / np.sqrt((4 * n + 10) / (9 * n * (n - 1)))
    return family(x, members, rng, 2 * special.ndtr(-scores))


def families(samples):
    def matrix(name, n, columns, effect, rng):
        x = np.column_stack([CHAINS[name].draw(n, rng) for _ in range(columns)])
        x[:, 1] += effect * x[:, 0]
        return kendall_family(x, [*combinations(range(columns), 2)], rng)

    def lags(effect, rng):
        x = rng.standard_normal(505)
        x = x[5:] + effect * x[:-5]

        def test(**options):
            return ustat.autocorrelation(x, 20, progress=False, **options).sup_test()

        classical = min(stats.kendalltau(x[:-k], x[k:]).pvalue for k in range(1, 21))
        return [pvalue(test, rng=rng), 20 * classical]

    def means(name, n, effect, rng):
        chain = CHAINS[name]
        x = np.column_stack([chain.draw(n, rng) for _ in range(10)]) - chain.exact["mean"]
        x[:, 0] += effect * spread(chain)
        return family(x, [ustat.kernel("mean", columns=j) for j in range(10)], rng, t_pvalues(x))

    print_header("Family", "Holm", "Classical, with Bonferroni", "Refused")
    for label, sample, effect, share in (
        (
            "Kendall, 10 independent columns of 250",
            partial(matrix, "independent", 250, 10),
            0.3,
            0.5,
        ),
        ("Autocorrelation, 20 lags of 500 independent rows", lags, 0.2, 0.5),
        ("Kendall, 6 columns of AR(1), 0.9, 500", partial(matrix, "AR(1), 0.9", 500, 6), 0.6, 0.5),
        ("10 means of 250 independent rows", partial(means, "independent", 250), 0.23, 1),
        ("10 means of hidden Markov, 500", partial(means, "hidden Markov", 500), 1.5, 1),
        ("10 means of M/M/1, load 0.8, 500", partial(means, "M/M/1, load 0.8", 500), 1.5, 1),
    ):
        print_rates(samples, label, sample, effect, share=share, power_share=share / 2)


def nulls(samples):
    """True nulls that independent copies of one chain do not reach, at n = 500."""
    n = 500

    def centre(draw, effect, rng):
        x = draw(rng)
        x = x + effect * np.mean(np.abs(x))
        skewed = x + 2 * effect * np.maximum(x, 0)
        ours = (pvalue(ustat.symmetry_test, *data, rng=rng) for data in ((x, 0.0), (skewed,)))
        return [*ours, signed_rank_pvalue(x)]

    def signed_queue(rng):
        waits = simulate.queue(n, 0.8, rng=rng)
        return waits * rng.choice([-1, 1], n + 1)[np.cumsum(waits == 0)]

    def normal_scores(rng):
        waits = simulate.queue(n, 0.8, rng=rng)
        return special.ndtri(
            np.where(waits > 0, 0.8 * np.exp(-0.2 * waits), rng.uniform(0.8, 1, n))
        )

    print_header("n = 500", "Known centre", "Estimated centre", "Signed rank", "Refused")
    for label, draw in (
        ("Queue at load 0.8, a random sign each busy period", signed_queue),
        ("Normal scores of that queue", normal_scores),
        ("Independent Cauchy", lambda rng: rng.standard_cauchy(n)),
    ):
        print_rates(samples, label, partial(centre, draw), 0.5)

    def pair(draw, options, effect, rng):
        x, y = draw(rng)
        y = np.where(rng.random(n) < effect, x, y)
        tests = (ustat.kendall_test, ustat.independence_test)
        ours = (pvalue(test, x, y, rng=rng, **options) for test in tests)
        return [*ours, stats.kendalltau(x, y).pvalue]

    def four_chains(rng):
        return np.hstack([simulate.ar1(n // 4, 0.9, columns=2, rng=rng).T for _ in range(4)])

    def events(share, spell, rng):
        """Each spell is an event by chance, and two for sure, since a flat series is refused."""
        found = rng.random((2, n // spell)) < share
        found[[0, 0, 1, 1], rng.integers(n // spell, size=4)] = True
        return np.repeat(found, spell, axis=1)

    print_header("n = 500", "Kendall", "Hoeffding", "scipy's Kendall", "Refused")
    for label, draw, options in (
        ("Four chains of AR(1), 0.9", four_chains, {"chains": np.arange(n) // (n // 4)}),
        ("Events in 2% of rows", partial(events, 0.02, 1), {}),
        ("Events in 5%, in spells of 5", partial(events, 0.05, 5), {}),
    ):
        print_rates(samples, label, partial(pair, draw, options), 0.3)

    def uncorrelated(draw, effect, rng):
        x, y = draw(rng)
        y = y + effect * x
        return [pvalue(ustat.kendall_test, x, y, rng=rng), stats.kendalltau(x, y).pvalue]

    def changing_sign(size, rng):
        x, noise = rng.standard_normal((2, n))
        signs = (-1) ** (np.cumsum(rng.random(n) < 0.02) + rng.integers(2))
        return x, size * signs * x + noise

    def lagged_garch(rng):
        return CHAINS["GARCH(0.1, 0.85)"].sample(n, rng, 2).T

    print_header("n = 500", "Kendall", "scipy's Kendall", "Refused")
    for label, draw in (
        ("GARCH against its next value", lagged_garch),
        *(
            (f"A slope of {b} that changes sign", partial(changing_sign, b))
            for b in (0.1, 0.2, 0.4)
        ),
    ):
        print_rates(samples, label, partial(uncorrelated, draw), EFFECT)


def seasons(samples):
    """Two series under one season, whose anomalies are independent."""

    def sample(name, n, period, effect, rng):
        x, y = CHAINS[name].draw(n, rng), CHAINS[name].draw(n, rng)
        x, y = seasonal(x, period), seasonal(y + effect * x, period)
        tests = (ustat.kendall_test, ustat.independence_test)
        ours = (pvalue(test, x, y, period=period, rng=rng) for test in tests)
        return [*ours, stats.kendalltau(x, y).pvalue]

    print_header("Anomalies; rows, period", "Kendall", "Hoeffding", "scipy's Kendall", "Refused")
    for n, period in CALENDARS:
        for name in ("independent", "AR(1), 0.5", "AR(1), 0.9")[: 2 if n < 100 else 3]:
            label = f"{name}; {n:,}, {period}"
            print_rates(samples, label, partial(sample, name, n, period), EFFECT, power_share=0.2)


if __name__ == "__main__":
    run_parts(defaults, kernels, settings, kendall, families, nulls, seasons)

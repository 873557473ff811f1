"""Size and power of the tests of listed sets, far into the tail.

    python benchmarks/significance_calibration.py [TABLE ...]

The tables are binary, adjusted, quantitative, linear, power, relatives, relatives_power and speed.

Sizes come from multilevel splitting. The responses and covariates of a study are drawn once, and
sets are then drawn from the null's law of the genotypes given those. The tenth of the sets with
the least p-values breed the next generation, by moves that redraw some subjects' genotypes and
are kept if the p-value stays as small. The product of the shares kept estimates the tail.

The target: no size above twice the nominal one. The tables of relatives need ../shared/data.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
from scipy import stats
from scipy.special import expit

from tuplestat._data._factors import Factors
from tuplestat.mdr._significance import TESTS, NullModel, log_chi2_tail, test_sets
from tuplestat.mdr._significance._moments import sum_powers

LEVELS = np.array([0.05, 1e-3, 1e-5, 1e-8])
CHAINS, STEPS = 100, 10
MICE = Path(__file__).resolve().parents[2] / "shared" / "data" / "cohorts" / "mice"


def pack(codes):
    """Planes by set, of stored codes by set, SNP and subject."""
    codes = np.pad(codes.astype(np.uint8), [(0, 0), (0, 0), (0, -codes.shape[2] % 64)])
    bits = np.stack([codes & 1, codes & 2], axis=2).reshape(len(codes), -1, codes.shape[2])
    return np.ascontiguousarray(np.packbits(bits, axis=2, bitorder="little")).view(np.uint64)


def as_sets(planes, n):
    count = len(planes) * planes.shape[1] // 2
    factors = Factors.from_planes(planes.reshape(2 * count, -1), n, [(0, 1, 2)], [0] * count)
    return factors, np.arange(count).reshape(len(planes), -1).tolist()


def tuplestat_test(model, factors, sets, test):
    return test_sets(model, factors, sets, which=[test]).log_pvalue[test]


def plain_sandwich(model, factors, sets, test):
    tests = test_sets(model, factors, sets, which=[test])
    return log_chi2_tail(tests.statistic[test], tests.df[test])


def f_test(model, factors, sets, test="interaction"):
    """The classical test of two SNPs' interaction, without covariates."""
    codes = factors.codes(np.ravel(sets)).astype(np.int32) - 1
    cells = np.where((codes[::2] < 0) | (codes[1::2] < 0), -1, 3 * codes[::2] + codes[1::2])
    n, sums, squares, _ = sum_powers(cells, model.residuals, 9)
    z = sums / np.sqrt(np.maximum(n, 1))
    u, s, _ = np.linalg.svd(np.sqrt(n)[:, :, None] * reduced(2, test), full_matrices=False)
    explained = (np.einsum("bc,bcj->bj", z, u) ** 2 * (s > 1e-8)).sum(axis=1)
    full, seen = (z**2).sum(axis=1), (n > 0).sum(axis=1)
    df, left = np.maximum(seen - (s > 1e-8).sum(axis=1), 1), n.sum(axis=1) - seen
    return stats.f.logsf((full - explained) / df / ((squares.sum(axis=1) - full) / left), df, left)


def reduced(order, test):
    parts = [[np.ones((3, 1)) if i == j else np.eye(3) for i in range(order)] for j in range(order)]
    lower = np.hstack([reduce(np.kron, part) for part in parts])
    return lower if test == "interaction" else np.ones((3**order, 1))


def draw_cells(chances, rng, count):
    """``chances`` are by cell and subject."""
    limits = (np.cumsum(chances, axis=0) / chances.sum(axis=0)).astype(np.float32)
    uniform = rng.random((count, chances.shape[1]), np.float32)
    return sum((uniform > limit).view(np.uint8) for limit in limits[:-1])


def choose(rarity, n_words, groups, rng):
    """For each chain, the bits of one subject or group in 2**rarity."""
    if groups is None:
        return np.bitwise_and.reduce(
            rng.integers(0, 2**64, (rarity, CHAINS, 1, n_words), np.uint64)
        )
    return pack((rng.random((CHAINS, 1, groups.max() + 1)) < 0.5**rarity)[:, :, groups])[:, :1]


def split_tail(log_pvalues, pool, rng, groups=None):
    """The chances of p-values under LEVELS. ``pool`` has the planes of sets from the null."""
    planes, logs = pool, log_pvalues(pool)
    share, rarity, chances = 1.0, 1, np.zeros(len(LEVELS))
    is_open = np.ones(len(LEVELS), bool)
    while share > LEVELS[-1] / 100:
        limit = np.quantile(logs, 1 / STEPS, method="lower")
        reached = is_open & (np.log(LEVELS) >= limit)
        chances[reached] = share * (logs <= np.log(LEVELS[reached, None])).mean(axis=1)
        is_open &= ~reached
        seeds = np.flatnonzero(logs < limit)
        if not is_open.any() or not len(seeds):
            break
        share *= len(seeds) / len(logs)
        chosen = np.resize(rng.permutation(seeds), CHAINS)
        chain = [(planes[chosen], logs[chosen])]
        for _ in range(STEPS):
            now, now_logs = chain[-1]
            redrawn = choose(rarity, pool.shape[2], groups, rng)
            moved = now & ~redrawn | pool[rng.integers(len(pool), size=CHAINS)] & redrawn
            moved_logs = log_pvalues(moved)
            kept = moved_logs < limit
            chain.append(
                (np.where(kept[:, None, None], moved, now), np.where(kept, moved_logs, now_logs))
            )
            rarity = min(max(rarity + int(kept.mean() < 0.25) - int(kept.mean() > 0.55), 1), 7)
        planes, logs = (np.concatenate(parts) for parts in zip(*chain[1:], strict=True))
    return chances


def sd_by_snp(g, z):
    return 1 + 0.5 * g[0]


def sd_by_both(g, z):
    return (1 + 0.5 * g[0]) * (1 + 0.5 * g[1])


def sd_by_cell(g, z):
    return 1 + 1.0 * ((g[0] > 0) & (g[1] > 0))


def sd_in_rare_cells(g, z):
    return 1 + 2.0 * (g[0] + g[1] > 2)


def sd_by_covariate(g, z):
    return np.exp(0.5 * z)


def shifted(family, spread=lambda g, z: 1):
    """The law of a trait with this shape of error, given its mean."""
    return lambda mean, g, z: family.dist(
        *family.args, loc=mean - family.mean() * spread(g, z), scale=spread(g, z)
    )


def counts(mean, g, z):
    return stats.poisson(np.maximum(0.3 + mean, 0.01))


NORMAL, LOGNORMAL, T3 = stats.norm(), stats.lognorm(1), stats.t(3)


@dataclass(frozen=True)
class Null:
    """Studies in which the tested effect is absent."""

    name: str
    n: int = 2000
    maf: float = 0.3
    law: Callable | None = None  # of a quantitative trait
    cases: float = 0.5  # their share, where the other effects are zero
    order: int = 2
    r: float = 0  # between the first two SNPs
    missing: float = 0
    n_covariates: int = 0  # the first affects the response, and the allele frequencies
    curvature: float = 0  # an effect of its square, which the model leaves out
    stratum_size: int = 0
    matched: bool = False  # one case in each stratum
    test: str = "interaction"
    # Each set has calls for a share of this many times n subjects. Where the variance depends on
    # the cell, the responses tell of the cells, and a fixed n of them would hide part of the tail.
    reservoir: int = 1

    def frequencies(self, genotypes, z):
        p = self.maf * 2 * expit(0.5 * z)
        each = stats.binom.pmf(genotypes, 2, p)
        both = each[0] * each[1]
        if self.r:
            d, q = self.r * self.maf * (1 - self.maf), self.maf
            gamete = np.outer([1 - q, q], [1 - q, q]) + d * np.array([[1, -1], [-1, 1]])
            table = np.zeros((3, 3))
            for i, j in np.ndindex(2, 2):
                table[i : i + 2, j : j + 2] += gamete[i, j] * gamete
            both = table[genotypes[0], genotypes[1]] + 0 * z
        return both * each[2:].prod(axis=0)

    def draw(self, rng):
        """A null model, and the planes of sets that might have come with its responses."""
        n = self.n * self.reservoir
        genotypes = np.indices([3] * self.order).reshape(self.order, -1, 1)
        Z = rng.normal(size=(n, self.n_covariates))
        z = Z[:, 0] if self.n_covariates else np.zeros(n)
        strata = np.arange(n) // (self.stratum_size or n)
        offset = 0.5 * z + self.curvature * (z**2 - 1)
        if self.stratum_size:  # strata differ in the response and in the alleles
            ancestry = rng.normal(size=n)[strata]
            offset, z = offset + 0.5 * ancestry, (z + ancestry) / 2**0.5
        main = {"interaction": genotypes, "conditional": genotypes[:1], "joint": genotypes[:0]}
        effects = 0.3 * main[self.test].sum(axis=0)
        prior = self.frequencies(genotypes, z)
        if self.law:
            law = self.law(effects + offset, genotypes, z)
        else:
            centre = np.log(self.cases / (1 - self.cases)) - (prior * effects).sum(axis=0).mean()
            law = stats.bernoulli(expit(centre + effects + offset))
        y = law.rvs(prior.shape, random_state=rng)[draw_cells(prior, rng, 1)[0], np.arange(n)]
        if self.matched:
            y = np.arange(n) % self.stratum_size == 0
        density = law.pdf(y) if hasattr(law.dist, "pdf") else law.pmf(y)
        cells = draw_cells(prior * density, rng, CHAINS * STEPS)
        codes = np.stack([(g[:, 0] + 1).astype(np.uint8).take(cells) for g in genotypes], axis=1)
        if self.reservoir > 1:
            codes *= rng.integers(self.reservoir, size=(len(codes), 1, n), dtype=np.uint8) == 0
        if self.missing:  # twice as often where the response is high
            rates = self.missing * np.where(y > y.mean(), 4 / 3, 2 / 3)
            codes *= rng.random(codes.shape, np.float32) > rates
        return NullModel.fit(y.astype(float if self.law else bool), Z, strata), pack(codes)


def size(null, studies, method=tuplestat_test):
    """Cells of a table: size over nominal, with the standard error at the last level."""
    rng, ratios = np.random.default_rng(list(null.name.encode())), []
    for _ in range(studies):
        model, pool = null.draw(rng)

        def log_pvalues(planes, model=model):
            return method(model, *as_sets(planes, len(model.fitted)), null.test)

        ratios.append(split_tail(log_pvalues, pool, rng) / LEVELS)
    return summarise(ratios)


def summarise(ratios):
    cells = [number(x) for x in np.mean(ratios, axis=0)]
    cells[-1] += f" ± {number(stats.sem(ratios)[-1])}"
    return cells


def number(x):
    return f"{float(f'{x:.2g}'):,.0f}" if x >= 10 else f"{x:.2f}"


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


HEADINGS = ("0.05", "1e-3", "1e-5", "1e-8")


def sizes(nulls, studies):
    header("Study", *HEADINGS)
    for null in nulls:
        row(null.name, *size(null, studies))


def binary():
    nulls = [
        Null("1,000:1,000"),
        Null("1,000:1,000, MAF 0.05", maf=0.05),
        Null("200:200, MAF 0.5", n=400, maf=0.5),
        Null("50:50, MAF 0.5", n=100, maf=0.5),
        Null("100:2,000", n=2100, cases=1 / 21),
        Null("100:2,000, MAF 0.1", n=2100, cases=1 / 21, maf=0.1),
        Null("1,000:1,000, r = 0.9", r=0.9),
        Null("1,000:1,000, 5% missing", missing=0.05),
        Null("Conditional, 200:200, MAF 0.5", n=400, maf=0.5, test="conditional"),
        Null("Conditional, 100:2,000", n=2100, cases=1 / 21, test="conditional"),
        Null("Joint, 200:200, MAF 0.5", n=400, maf=0.5, test="joint"),
        Null("Joint, 100:2,000", n=2100, cases=1 / 21, test="joint"),
    ]
    triples = [
        Null("Triples, 1,000:1,000", order=3),
        Null("Triples, 1,000:1,000, MAF 0.5", order=3, maf=0.5),
        Null("Triples, 200:200, MAF 0.5", order=3, n=400, maf=0.5),
        Null("Triples, 100:2,000", order=3, n=2100, cases=1 / 21),
        Null("Triples, joint, 200:200, MAF 0.5", order=3, n=400, maf=0.5, test="joint"),
    ]
    sizes(nulls + triples, 12)


def adjusted():
    nulls = [
        Null("12 covariates, 500:500", n=1000, n_covariates=12),
        Null("12 covariates, 150:150, MAF 0.5", n=300, maf=0.5, n_covariates=12),
        Null("12 covariates, 50:1,000", n=1050, cases=1 / 21, n_covariates=12),
        Null("A covariate's square left out", n=1000, n_covariates=1, curvature=0.3),
        Null("25 strata of 40", n=1000, stratum_size=40),
        Null("60 strata of 10", n=600, stratum_size=10),
        Null("500 pairs", n=1000, stratum_size=2, matched=True),
        Null("150 pairs, MAF 0.5", n=300, maf=0.5, stratum_size=2, matched=True),
        Null(
            "150 sets of 1:3, 3 covariates, 5% missing",
            n=600,
            stratum_size=4,
            matched=True,
            n_covariates=3,
            missing=0.05,
        ),
    ]
    sizes(nulls, 5)


def quantitative():
    header("Trait", "MAF", *HEADINGS, "Plain sandwich, 1e-8", "F test, 1e-8")
    for name, law, mafs, reservoir in [
        ("Normal", shifted(NORMAL), (0.1, 0.3), 1),
        ("Lognormal", shifted(LOGNORMAL), (0.1, 0.3), 1),
        ("t, 3 df", shifted(T3), (0.1, 0.3), 1),
        ("Counts", counts, (0.1, 0.3), 4),
        ("SD by one SNP", shifted(NORMAL, sd_by_snp), (0.3,), 4),
        ("SD by both SNPs", shifted(NORMAL, sd_by_both), (0.1,), 4),
        ("SD doubled in carriers of both", shifted(NORMAL, sd_by_cell), (0.1,), 8),
        ("SD tripled in the rarest cells", shifted(NORMAL, sd_in_rare_cells), (0.1,), 8),
        ("Lognormal, SD by both SNPs", shifted(LOGNORMAL, sd_by_both), (0.1,), 4),
        ("Lognormal, SD doubled in carriers of both", shifted(LOGNORMAL, sd_by_cell), (0.1,), 8),
    ]:
        for maf in mafs:
            null = Null(name, maf=maf, law=law, reservoir=reservoir)
            others = [size(null, 3, method)[-1] for method in (plain_sandwich, f_test)]
            row(name, maf, *size(null, 6), *others)


def linear():
    normal, skewed = shifted(NORMAL), shifted(LOGNORMAL)
    nulls = [
        Null("100 subjects, MAF 0.5", n=100, maf=0.5, law=normal),
        Null("Lognormal, 5% missing", law=skewed, missing=0.05),
        Null("Lognormal, conditional", law=skewed, test="conditional"),
        Null("Lognormal, joint", law=skewed, test="joint"),
        Null("Counts, joint", law=counts, test="joint"),
        Null("Triples", law=normal, order=3),
        Null("12 covariates, 300 subjects", n=300, law=normal, n_covariates=12),
        Null("SD by a covariate", n=1000, law=shifted(NORMAL, sd_by_covariate), n_covariates=1),
        Null("A covariate's square left out", n=1000, law=normal, n_covariates=1, curvature=0.3),
        Null("300 strata of 2", n=600, law=normal, stratum_size=2),
        Null("Lognormal, 120 strata of 5", n=600, law=skewed, stratum_size=5),
    ]
    sizes(nulls, 4)


def power(n=2000, noncentrality=50, studies=500):
    """Random tables of cell means, with their margins removed."""
    header("Errors", "MAF", "tuplestat", "Plain sandwich", "F test")
    for name, errors in [("Normal", NORMAL), ("Lognormal", LOGNORMAL), ("t, 3 df", T3)]:
        for maf in (0.1, 0.3):
            rng, p, found = np.random.default_rng(2), stats.binom.pmf(range(3), 2, maf), []
            for _ in range(studies):
                means = rng.normal(size=(3, 3))
                means -= p @ means
                means -= (means @ p)[:, None]
                means *= errors.std() * np.sqrt(noncentrality / n / (p @ means**2 @ p))
                g = rng.binomial(2, maf, (2, n))
                model = NullModel.fit(means[g[0], g[1]] + errors.rvs(n, random_state=rng))
                given = (model, *as_sets(pack(g[None] + 1), n), "interaction")
                logs = [method(*given)[0] for method in (tuplestat_test, plain_sandwich, f_test)]
                found.append(np.array(logs) < np.log(1e-8))
            row(name, maf, *(f"{share:.0%}" for share in np.mean(found, axis=0)))


def read_mice():
    """The sibships, and the stored codes of the SNPs with over 10% heterozygotes."""
    parents = np.loadtxt(MICE.with_suffix(".fam"), str)[:, 2:4]
    groups = np.unique(parents, axis=0, return_inverse=True)[1].ravel()
    n_snps = len(MICE.with_suffix(".bim").read_text().splitlines())
    packed = np.fromfile(MICE.with_suffix(".bed"), np.uint8, offset=3).reshape(n_snps, -1, 1)
    calls = (packed >> np.array([0, 2, 4, 6], np.uint8) & 3).reshape(n_snps, -1)
    codes = np.array([3, 0, 2, 1], np.uint8)[calls[:, : len(groups)]]
    return groups, codes[(codes == 2).mean(axis=1) > 0.1]


def family_trait(groups, rng):
    """Sibships share 40% of its variance."""
    n = len(groups)
    return 0.4**0.5 * rng.normal(size=n)[groups] + 0.6**0.5 * rng.normal(size=n)


def relatives_power(studies=200):
    (groups, codes), rng = read_mice(), np.random.default_rng(5)
    header("Variance explained", "Found at 1e-3", "At 1e-5", "At 1e-8")
    for share in (0.025, 0.05, 0.1):
        logs = []
        for _ in range(studies):
            pair = codes[rng.integers(len(codes), size=2)]
            effect = stats.zscore(stats.zscore(pair, axis=1).prod(axis=0))
            y = share**0.5 * effect + (1 - share) ** 0.5 * family_trait(groups, rng)
            model = NullModel.fit(y, groups=groups)
            logs.append(tuplestat_test(model, *as_sets(pack(pair[None]), len(y)), "interaction"))
        row(f"{share:.1%}", *(f"{x:.0%}" for x in np.mean(logs < np.log(LEVELS[1:]), axis=0)))


def relatives(traits=50, pairs=300, studies=3):
    (groups, codes), rng = read_mice(), np.random.default_rng(3)
    n = len(groups)

    def real_pairs(count):
        return codes[rng.integers(len(codes), size=(count, 2))]

    def liability():
        return family_trait(groups, rng)

    print(f"\n{n:,} mice in {groups.max() + 1} sibships")
    header("Trait", "Ignored, 1e-3", "Real, 0.05", "Real, 1e-3", *HEADINGS)
    for name, trait in [
        ("Normal", liability),
        ("Lognormal", lambda: np.exp(liability())),
        ("Binary, 1:1", lambda: liability() > 0),
        ("Binary, 1:9", lambda: liability() > 1.28),
    ]:
        logs, ratios = [], []
        for _ in range(traits):
            y, sets = trait(), as_sets(pack(real_pairs(pairs)), n)
            models = (NullModel.fit(y), NullModel.fit(y, groups=groups))
            logs.append([tuplestat_test(model, *sets, "interaction") for model in models])
        ignored, real = np.mean(np.hstack(logs)[..., None] < np.log(LEVELS), axis=1) / LEVELS
        for _ in range(studies):  # each sibship's genotypes come from its own pair of SNPs
            model, pool = NullModel.fit(trait(), groups=groups), real_pairs(CHAINS * STEPS)
            for group in range(groups.max() + 1):
                pool[:, :, groups == group] = rng.permutation(pool[:, :, groups == group])

            def log_pvalues(planes, model=model):
                return tuplestat_test(model, *as_sets(planes, n), "interaction")

            ratios.append(split_tail(log_pvalues, pack(pool), rng, groups) / LEVELS)
        row(name, *map(number, [ignored[1], *real[:2]]), *summarise(ratios))


def speed():
    """Milliseconds of CPU time for 100 pairs. At 2,000 subjects, the first four have targets of 5,
    150, 20 and 80."""
    header("Study", "2,000 subjects", "Interaction alone", "20,000 subjects")
    rng, table = np.random.default_rng(4), {}
    for n in (2000, 20_000):
        sets = as_sets(
            pack(1 + rng.binomial(2, rng.uniform(0.05, 0.5, (100, 2, 1)), (100, 2, n))), n
        )
        Z, each = rng.normal(size=(n, 12)), np.arange(n)
        y = 0.2 * Z.sum(axis=1) + rng.logistic(size=n)
        for name, given in {
            "Binary": (y > 0,),
            "Binary, 12 covariates": (y > 0, Z),
            "Quantitative": (y,),
            "Quantitative, 12 covariates": (y, Z),
            "Matched pairs": (each % 2 == 0, None, each // 2),
            "Binary, groups of 4": (y > 0, None, None, each // 4),
        }.items():
            for which in [TESTS, ["interaction"]][: 2 if n == 2000 else 1]:
                times = []
                for _ in range(3):
                    start = time.process_time()
                    test_sets(NullModel.fit(*given), *sets, which=which)
                    times.append(time.process_time() - start)
                table.setdefault(name, []).append(f"{1000 * min(times):.1f}")
    for name, cells in table.items():
        row(name, *cells)


if __name__ == "__main__":
    tables = [binary, adjusted, quantitative, linear, power, relatives, relatives_power, speed]
    for name in sys.argv[1:] or [table.__name__ for table in tables]:
        {table.__name__: table for table in tables}[name]()

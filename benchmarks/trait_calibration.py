"""Quantitative traits: coverage, size, power beside ``plink1.9 --epistasis``, and real families.

Run it with the names of some tables, or with none for all: coverage, size, adjusted, strong, power,
families. The last needs ../shared/data. Coverage must be 93.5% or more, and sizes 6.5% or less.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from _plink import PLINK, write_bed
from discovery import FIRST, QUIET, SECOND, hardy_weinberg
from significance_calibration import MICE, family_trait, read_mice

from tuplestat import mdr, simulate
from tuplestat.mdr._engine._checkpoint import run_to_end
from tuplestat.mdr._engine._run import plan_run
from tuplestat.mdr._engine._spec import SearchSpec

XOR, FLAT = (FIRST + SECOND) % 2, np.zeros((3, 3))
# Each is added to a table of effects.
TRAITS = {
    "Normal": {},
    "Lognormal": {"noise": "lognormal"},
    "SD by both SNPs": {"sd": (1 + FIRST + SECOND) / 2},
    "Both": {"noise": "lognormal", "sd": (1 + FIRST + SECOND) / 2},
    "t, 3 df": {"noise": "t3"},
    "Counts, mean 0.5": {"noise": "poisson"},
}
DESIGNS = [(trait, design) for design in ("plain", "adjusted") for trait in TRAITS]
DESIGNS += [("Lognormal", "pairs")]


def print_row(*cells):
    print("|", " | ".join(x if isinstance(x, str) else f"{100 * x:.1f}" for x in cells), "|")
    sys.stdout.flush()


def print_header(*names):
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def draw(trait, design, effects, n_factors, rng):
    """The model, its trait after confounders have acted, and the options that undo them."""
    n, adjusted = 1000 if design == "adjusted" else 400, design == "adjusted"
    frequencies = np.append([0.3, 0.3], rng.uniform(0.1, 0.5, n_factors - 2))
    data = simulate.study(
        n_subjects=n,
        n_factors=n_factors,
        means=0.5 + effects,
        frequencies=frequencies,
        missing=0.05 * adjusted,
        rng=rng,
        **TRAITS[trait],
    )
    options = {"quantitative": True, **QUIET}
    if design == "plain":
        return data, data.y, options
    strata = np.arange(n) // {"adjusted": n // 4, "pairs": 2}[design]
    y = data.y + rng.normal(size=n)[strata]
    if adjusted:
        covariates = rng.normal(size=(n, 5))
        covariates[:, 0] += data.X[:, 2] > 0  # a confounder of a SNP without an effect
        y, options = y + covariates.sum(1), options | {"covariates": covariates}
    return data, y, options | {"strata": strata}


def covers(found, data, shrinkage=1):
    low, high = found.confidence_interval()
    truth = 2 - 2 * shrinkage * np.array([*map(data.true_score, found.sets)])
    return (low - 1e-9 <= truth) & (truth <= high + 1e-9)


def coverage(designs=DESIGNS[:6], n_studies=200, seed=1):
    rng = np.random.default_rng(seed)
    named = ["Named: null", "weak", "strong"]
    print_header("Trait", "Design", *named, "Winner: null", "weak", "strong", "Width")
    for trait, design in designs:
        by_size = []
        for size in (0, 0.25, 1):
            runs = []
            for _ in range(n_studies):
                data, y, options = draw(trait, design, size * XOR, 30, rng)
                found = mdr.search(data.X, y, top=1, **options)
                del options["progress"]
                named = mdr.evaluate(data.X, y, sets=[(0, 1)], keep_uneven_calls=True, **options)
                width = np.ptp(named.confidence_interval(scale="accuracy"))
                runs.append([*covers(named, data), *covers(found, data), width])
            by_size.append(np.mean(runs, axis=0))
        named, winner, width = np.transpose(by_size)
        print_row(trait, design, *named, *winner, f"{width[-1]:.3f}")


def flips_reject(X, y, options):
    """Whether the flips reject, and whether the shuffles do; without those, the flips again.

    The test needs both. With 19 of each it is therefore stricter than with the usual 999, where
    its size comes near the lesser of the two.
    """
    options = {name: x for name, x in options.items() if name not in QUIET}
    run = plan_run(SearchSpec(top=1, n_resamples=19, **options), X, y, 1)
    standings = run_to_end(run, None, None, False)[1]
    best = standings.lists[0][0][:, 0].max()
    return best > standings.maxima[:19].max(), best > standings.maxima[-19:].max()


def discovers(X, y, options, test):
    return np.nanmin(mdr.discover(X, y, top=10, **options).pvalue(test), initial=1) <= 0.05


def size(designs=DESIGNS[:6], n_flipped=800, n_discovered=200, seed=2):
    rng = np.random.default_rng(seed)
    print_header("Trait", "Design", "Flips", "Shuffles, where used", "`discover`")

    def rate(rejects, trait, design, effects, n_studies):
        studies = (draw(trait, design, effects, 40, rng) for _ in range(n_studies))
        return np.mean([rejects(data.X, y, x | {"rng": rng}) for data, y, x in studies], axis=0)

    interacts = partial(discovers, test="interaction")
    for row in designs:
        flips = rate(flips_reject, *row, FLAT, n_flipped)
        print_row(*row, *flips, rate(interacts, *row, 0.4 * (FIRST + SECOND), n_discovered))


def adjusted():
    coverage(DESIGNS[6:12], 120, seed=6)
    size(DESIGNS[6:], 300, 100, seed=5)


def strong():
    """Where no cell is in doubt, the intervals have least to spare."""
    rng = np.random.default_rng(7)
    print_header("Trait", "Design", "Studies", "Named: strong")
    y = simulate.study(
        n_subjects=10**6, n_factors=2, means=XOR, noise="lognormal", frequencies=0.3
    ).y
    # A residual in a pair is half of a difference, so the score has another true value.
    in_pairs = np.abs(y - y.mean()).mean() / np.abs(np.diff(y)).mean()
    for design, shrinkage, count in (("adjusted", 1, 2000), ("pairs", in_pairs, 1000)):
        runs = []
        for _ in range(count):
            data, y, options = draw("Lognormal", design, XOR, 3, rng)
            del options["progress"]
            named = mdr.evaluate(data.X, y, sets=[(0, 1)], keep_uneven_calls=True, **options)
            runs.append(covers(named, data, shrinkage))
        print_row("Lognormal", design, f"{count:,}", np.mean(runs))


MODELS = {
    "XOR, 0.5": (0.5, XOR),
    "Pure, 0.3": (0.3, None),
    "Pure, 0.1": (0.1, None),
    "Dominant threshold, 0.3": (0.3, (FIRST > 0) & (SECOND > 0)),
    "Multiplicative, 0.2": (0.2, FIRST * SECOND),
    "No interaction, 0.2": (0.2, FLAT),
}


def plink_best(X, y, folder):
    """The pair with the least p-value, and that p-value."""
    stem = str(write_bed(folder, X, y + 100).with_suffix(""))
    words = [PLINK, "--bfile", stem, "--epistasis", "--epi1", "0.01", "--allow-no-sex"]
    words += ["--threads", "1", "--memory", "900", "--out", stem]
    subprocess.run(words, check=True, capture_output=True)
    rows = [line.split() for line in Path(f"{stem}.epi.qt").read_text().splitlines()[1:]]
    best = min(rows, key=lambda words: float(words[-1]))
    return (int(best[1][3:]) - 1, int(best[3][3:]) - 1), float(best[-1])


def contest(model, trait, folder, rng, n=2000, n_factors=100, noncentrality=30):
    """The interaction's own part has this noncentrality, whatever main effects come with it."""
    frequency, effects = MODELS[model]
    one = hardy_weinberg(frequency)
    table = rng.normal(size=(3, 3)) if effects is None else 1.0 * effects
    pure = table - one @ table
    pure -= (pure @ one)[:, None]
    scale = np.sqrt(noncentrality / n / (one @ pure**2 @ one or 1))
    data = simulate.study(
        n_subjects=n,
        n_factors=n_factors,
        means=scale * (pure if effects is None else table),
        frequencies=np.append([frequency] * 2, rng.uniform(0.05, 0.5, n_factors - 2)),
        rng=rng,
        **TRAITS[trait],
    )
    found = mdr.discover(data.X, data.y, top=10, **QUIET)
    significant = [s for s, p in zip(found.sets, found.pvalue(), strict=True) if p <= 0.05]
    pair, pvalue = plink_best(data.X, data.y, folder)
    passes = pvalue * found.n_searched <= 0.05
    if effects is FLAT:
        return np.nan, np.nan, bool(significant), passes
    return found.sets[0] == (0, 1), pair == (0, 1), (0, 1) in significant, passes and pair == (0, 1)


def power(n_studies=100):
    rng = np.random.default_rng(3)
    print_header(
        "Trait", "Model, MAF", "First: `discover`", "PLINK", "Significant: `discover`", "PLINK"
    )
    with tempfile.TemporaryDirectory() as folder:
        for trait in ("Normal", "Lognormal"):
            for model in MODELS:
                rates = np.mean([contest(model, trait, folder, rng) for _ in range(n_studies)], 0)
                print_row(trait, model, *("-" if np.isnan(x) else f"{100 * x:.0f}" for x in rates))


def families(n_studies=120):
    if not MICE.with_suffix(".bed").exists():
        return
    (groups, codes), rng = read_mice(), np.random.default_rng(4)
    print_header("Trait", "Groups", "`discover`", "Flips", "Winner's interval misses")
    for trait, transform in (("Normal", np.asarray), ("Lognormal", np.exp)):
        for given, count in ((None, n_studies // 4), (groups, n_studies)):
            runs, options = [], {"groups": given, "rng": rng, **QUIET}
            for _ in range(count):
                X = codes[rng.choice(len(codes), 300, replace=False)].T.astype(np.int8) - 1
                X[X < 0], y = -127, transform(family_trait(groups, rng))
                flips = flips_reject(X[:, :40], y, options)[0]
                misses = mdr.search(X, y, top=1, **options).beats_chance()[0]
                runs.append([discovers(X, y, options, "interaction"), flips, misses])
            print_row(trait, "ignored" if given is None else "given", *np.mean(runs, axis=0))


if __name__ == "__main__":
    tables = {
        table.__name__: table for table in (coverage, size, adjusted, strong, power, families)
    }
    for name in sys.argv[1:] or tables:
        tables[name]()
    print(f"\n{time.process_time():.0f} s of CPU time")

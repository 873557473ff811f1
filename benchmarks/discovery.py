"""Discovery beside PLINK's ``--fast-epistasis boost``: power, family-wise size, coverage and speed.

Run it with the names of some parts, or with none for all: power, size, linkage, speed. The parts on
real genotypes need ../shared/data, and are left out without it.
"""

import math
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from _timing import best_seconds, print_row

# isort: split
import numpy as np
import pandas as pd
from _plink import PLINK, write_bed
from scipy.optimize import brentq
from scipy.special import expit, logit

from tuplestat import io, mdr, show_config, simulate
from tuplestat._core._cpu import AVAILABLE_PATHS

COHORTS = Path(__file__).resolve().parents[2] / "shared/data/cohorts"
QUIET = {"workers": 1, "progress": False}
PREVALENCE, NONCENTRALITY = 0.1, 40
FIRST, SECOND = np.indices((3, 3))
# The minor allele frequency, and the effect on the log odds; None is a table without margins.
MODELS = {
    "XOR, 0.5": (0.5, (FIRST + SECOND) % 2),
    "Pure, 0.5": (0.5, None),
    "Pure, 0.2": (0.2, None),
    "Pure, 0.1": (0.1, None),
    "Dominant threshold, 0.3": (0.3, (FIRST > 0) & (SECOND > 0)),
    "Recessive threshold, 0.3": (0.3, (FIRST == 2) & (SECOND == 2)),
    "Multiplicative, 0.2": (0.2, FIRST * SECOND),
}


def boost(bed, *more):
    stem = str(bed.with_suffix(""))
    words = [
        PLINK,
        "--bfile",
        stem,
        "--fast-epistasis",
        "boost",
        "--threads",
        "1",
        "--memory",
        "900",
    ]
    subprocess.run(
        [*words, "--allow-no-sex", "--out", stem, *more], check=True, capture_output=True
    )
    return Path(f"{stem}.epi.cc")


def hardy_weinberg(frequency):
    return np.array([(1 - frequency) ** 2, 2 * frequency * (1 - frequency), frequency**2])


def penetrance(model, rng):
    """Scaled so that the joint test of 1,000 cases and 1,000 controls has the same power in all."""
    frequency, effect = MODELS[model]
    one = hardy_weinberg(frequency)
    shares = np.outer(one, one)
    while True:
        pure = rng.normal(size=(3, 3))
        pure -= one @ pure
        pure -= (pure @ one)[:, None]

        def table(size, pure=pure):
            if effect is None:
                return PREVALENCE + size * pure
            return expit(logit(PREVALENCE) + size * (effect - (shares * effect).sum()))

        def excess(size):
            cases, controls = shares * table(size), shares * (1 - table(size))
            cases, controls = cases / cases.sum(), controls / controls.sum()
            return 1000 * ((cases - controls) ** 2 / (cases + controls)).sum() - NONCENTRALITY

        most = 5 if effect is not None else min(PREVALENCE / -pure.min(), 0.9 / pure.max())
        if excess(most) > 0:
            return table(brentq(excess, 0, most) * (1 - 1e-9))


def add_main_effects(X, y, columns, odds_ratio, rng):
    for column in columns:
        frequency = rng.uniform(0.2, 0.5)
        raised = expit(logit(frequency) + math.log(odds_ratio))
        X[:, column] = rng.binomial(2, np.where(y, raised, frequency))


def one_contest(model, with_main_effects, folder, rng):
    frequencies = rng.uniform(0.05, 0.5, 500)
    frequencies[:2] = MODELS[model][0]
    study = simulate.study(
        1000, 1000, 500, penetrance=penetrance(model, rng), frequencies=frequencies, rng=rng
    )
    X = study.X.copy()
    add_main_effects(X, study.y, range(2, 7) if with_main_effects else (), 1.4, rng)
    found = mdr.discover(X, study.y, top=5, **QUIET)
    low, high = found.confidence_interval(scale="accuracy")
    truth = study.true_balanced_accuracy(found.sets[0])
    covered = np.nan if with_main_effects else low[0] <= truth <= high[0]
    listed = boost(write_bed(folder, X, study.y), "--epi1", "0.001").read_text().splitlines()[1:]
    best = min((line.split() for line in listed), key=lambda words: float(words[-1]))
    return found.sets[0] == (0, 1), (best[1], best[3]) == ("sid1", "sid2"), covered


def power(n_studies=150):
    print(f"Percent of {n_studies} studies with the planted pair first, without/with main effects")
    print("| Model, MAF | `discover` | `boost` | Winner's interval covers |")
    rng, rows = np.random.default_rng(12), {}
    with tempfile.TemporaryDirectory() as folder:
        for model in [*MODELS, "Mean"]:
            if model in MODELS:
                runs = [
                    [one_contest(model, with_main, folder, rng) for _ in range(n_studies)]
                    for with_main in (False, True)
                ]
                rows[model] = 100 * np.mean(runs, axis=1)
            ours, theirs, covered = rows.get(model, np.mean([*rows.values()], axis=0)).T
            cells = (f"{x[0]:.0f}/{x[1]:.0f}" for x in (ours, theirs))
            print(f"| {model} | {' | '.join(cells)} | {covered[0]:.1f} |", flush=True)
    ours, theirs, _ = np.array([*rows.values()]).T
    print(
        f"Mean {ours.mean():.1f} (at least 65); worst gap {(ours - theirs).min():.1f} (at least -7)"
    )


def simulated(n_cases, n_controls, n_main_effects, missing):
    def draw(rng):
        study = simulate.study(n_cases, n_controls, 300, rng=rng)
        X = study.X.copy()
        add_main_effects(X, study.y, range(n_main_effects), 1.4, rng)
        X[rng.random(X.shape) < missing] = -127
        return mdr.discover(X, study.y, top=20, **QUIET)

    return draw


def cohort(name, **options):
    """Any response will do for reading, since each study draws its own."""
    lines = (COHORTS / f"{name}.fam").read_text().splitlines()
    table = {"FID": [x.split()[0] for x in lines], "IID": [x.split()[1] for x in lines]}
    frame = pd.DataFrame(table).assign(y=np.arange(len(lines)) % 2)
    frame["parents"] = [" ".join(line.split()[2:4]) for line in lines]
    return io.read_study(COHORTS / f"{name}.bed", "y", phenotypes=frame, **options)


def with_risks(study, log_odds, rng):
    return replace(study, is_case=rng.random(study.n_subjects) < expit(log_odds))


def dosages(study, position):
    codes = study.factors.codes([position])[0].astype(float)
    return np.where(codes > 0, codes - codes[codes > 0].mean(), 0)


def ancestry(**options):
    study = cohort("two_ancestries")
    study = cohort("two_ancestries", among=study.names[::24])
    rows = [line.split() for line in (COHORTS / "two_ancestries.tsv").read_text().splitlines()[1:]]
    is_european = np.array(["CEU" in row for row in rows])[study.rows]
    return lambda rng: mdr.discover(
        with_risks(study, 1.5 * is_european - 0.75, rng), top=20, **options, **QUIET
    )


def sex(**options):
    study = cohort("with_x")
    on_x = [*np.array(study.names, object)[np.isin(study.variants["chromosome"], ["X", "23"])]]
    study = cohort("with_x", among=[*study.names[:500], *on_x])
    is_male = study.covariates["SEX"].levels()[0] == 1
    return lambda rng: mdr.discover(
        with_risks(study, 2.0 * is_male - 1, rng), top=20, **options, **QUIET
    )


def untyped_cause(name, odds_ratio, groups=None, **options):
    """One SNP has an additive effect. The 400 around it are searched, and 300 from elsewhere."""
    study = cohort(name, min_maf=0.05, keep_sex_chromosomes=True, groups=groups)
    n_snps = len(study.names)

    def draw(rng):
        cause = int(rng.integers(200, n_snps - 200))
        kept = np.union1d(np.arange(cause - 200, cause + 200), rng.choice(n_snps, 300))
        kept = kept[kept != cause]
        near = replace(
            with_risks(study, math.log(odds_ratio) * dosages(study, cause), rng),
            names=tuple(study.names[j] for j in kept),
            factors=study.factors.take(kept),
            variants={key: values[kept] for key, values in study.variants.items()},
        )
        return mdr.discover(near, top=20, **options, **QUIET)

    return draw


def print_sizes(designs, n_studies):
    print(f"Percent of {n_studies} studies with a false interaction at 5%, family-wise (at most 6)")
    for name, make in designs.items():
        draw, rng = make(), np.random.default_rng(12)
        rejected = [(draw(rng).pvalue("interaction") <= 0.05).any() for _ in range(n_studies)]
        print(f"| {name} | {100 * np.mean(rejected):.1f} |", flush=True)


def size(n_studies=400):
    designs = {
        "No effect": lambda: simulated(1000, 1000, 0, 0),
        "20 additive main effects": lambda: simulated(1000, 1000, 20, 0),
        "The same, 2% missing calls": lambda: simulated(1000, 1000, 20, 0.02),
        "The same, 1 case to 20 controls": lambda: simulated(100, 2000, 20, 0),
    }
    if COHORTS.exists():
        designs |= {
            "Ancestry": ancestry,
            "Sex": sex,
            "Sex as a covariate, with X searched": lambda: sex(covariates="SEX"),
        }
    print_sizes(designs, n_studies)


def linkage(n_studies=200):
    designs = {
        f"Untyped cause, {name}, {options}": partial(untyped_cause, name, 2.5, **options)
        for name, options in [
            ("two_ancestries", {"window": 0}),
            ("two_ancestries", {}),
            ("mice", {"window": 10**6}),
            ("mice", {}),
            ("mice", {"window": 10**6, "groups": "parents"}),
            ("mice", {"groups": "parents"}),
        ]
    }
    print_sizes(designs if COHORTS.exists() else {}, n_studies)


def speed():
    covariates = np.random.default_rng(0).normal(size=(2000, 12))
    for work, shape, target, adjusted in [
        ("2,000 x 12,000", {"n_factors": 12_000}, 25, 8),
        ("16,000 x 4,000", {"n_cases": 8000, "n_controls": 8000, "n_factors": 4000}, 14, None),
        ("2,000 x 12,000, 1% missing", {"n_factors": 12_000, "missing": 0.01}, 14, None),
    ]:
        study = simulate.study(**shape)
        with tempfile.TemporaryDirectory() as folder:
            bed = write_bed(folder, study.X, study.y)
            theirs = best_seconds(lambda bed=bed: boost(bed), repeats=1)
        rows = [
            (work, None, target),
            *[("The same, 12 covariates", covariates, adjusted)][: bool(adjusted)],
        ]
        for name, given, goal in rows:
            for path in [path for path in AVAILABLE_PATHS if path != "portable"]:
                os.environ["TUPLESTAT_CPU"] = path
                ours = seconds(mdr.discover, study, covariates=given)
                detail = f"{ours:.2f} s; boost {theirs:.1f} s"
                print_row(f"{name}, {path}", detail, theirs / ours, goal)
    study = simulate.study(n_factors=750)
    for path in [path for path in AVAILABLE_PATHS if path != "portable"]:
        os.environ["TUPLESTAT_CPU"] = path
        ours, search = (seconds(call, study, order=3) for call in (mdr.discover, mdr.search))
        detail = f"{ours:.2f} s; search {search:.2f} s"
        print_row(f"Triples, 2,000 x 750, {path}", detail, search / ours, 0.5)
    os.environ.pop("TUPLESTAT_CPU", None)


def seconds(function, study, **options):
    """With the report, since a result works out its tests only when they are read."""
    return best_seconds(lambda: str(function(study.X, study.y, **options, **QUIET)), repeats=3)


if __name__ == "__main__":
    show_config()
    parts = {part.__name__: part for part in (power, size, linkage, speed)}
    for part in sys.argv[1:] or parts:
        parts[part]()

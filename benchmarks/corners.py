"""Every public function and command, on tiny, usual, large and awkward inputs.

Each line gives a time, and its ratio to the group's first line. Name some groups to run only
those: imports, search, discover, traits, replicate, inference, files, ustat, tests, shifts,
simulate, commands.
"""

import compileall
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

from _timing import best_seconds, print_row

# isort: split
import numpy as np
import pandas as pd
from bed_reader import to_bed

import tuplestat
from tuplestat import io, mdr, simulate, ustat

COHORT = Path(__file__).resolve().parents[2] / "shared/data/cohorts/two_ancestries.bed"
RNG = np.random.default_rng(0)
QUIET = {"workers": 1, "progress": False}


def show(title, calls):
    print(f"\n{title}")
    usual = None
    for name, call in calls.items():
        seconds = best_seconds(call, repeats=3, budget=1.0)
        usual = usual or seconds
        print(f"  {name:<58} {seconds * 1e3:>10,.2f} ms {seconds / usual:>9.2f} x", flush=True)


def python(*words):
    return partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True)


def imports():
    # pip compiles what it installs, NumPy too, but not an editable checkout.
    compileall.compile_dir(Path(mdr.__file__).parents[1], quiet=1)
    ours, numpy = (
        best_seconds(python("-c", line), repeats=15)
        for line in ("from tuplestat import mdr, ustat", "import numpy")
    )
    detail = f"{ours * 1e3:.0f} ms; numpy {numpy * 1e3:.0f} ms"
    print_row("from tuplestat import mdr, ustat", detail, ours / numpy, 2, at_most=True)


def search():
    def of(X, y, call=mdr.search, **options):
        return partial(call, X, y, **QUIET, **options)

    def simulated(*sizes, **options):
        study = simulate.study(*sizes, **options)
        return study.X, study.y

    X, y = simulated(1000, 1000, 1000)
    letters = np.array(["AA", "AG", "GG"], dtype=object)[X]
    one_wide = np.column_stack([X, RNG.integers(20, size=2000).astype(np.int8)])
    show(
        "Pairs of 1,000 factors, 2,000 subjects",
        {
            "int8": of(X, y),
            "Fortran order": of(np.asfortranarray(X), y),
            "float64": of(X.astype(float), y),
            "frame of int64": of(pd.DataFrame(X.astype(int)), y),
            "frame of strings": of(pd.DataFrame(letters, dtype="string"), y),
            "frame of objects": of(pd.DataFrame(letters, dtype=object), y),
            "frame of categoricals": of(pd.DataFrame(letters).astype("category"), y),
            "2% missing": of(*simulated(1000, 1000, 1000, missing=0.02)),
            **{
                f"{levels} levels": of(RNG.integers(levels, size=X.shape, dtype=np.int8), y)
                for levels in (2, 5, 20)
            },
            "one factor of 20 levels": of(one_wide, y),
            "10 SNPs, 100 copies each": of(np.tile(X[:, :10], 100), y),
            "all columns alike": of(np.tile(X[:, :1], 1000), y),
            "top=100,000": of(X, y, top=100_000),
            "rank_by='gain'": of(X, y, rank_by="gain"),
            "pooled=False": of(X, y, pooled=False),
            "100 folds": of(X, y, folds=100),
            "100 strata": of(X, y, strata=np.arange(2000) % 100),
            "500 groups": of(X, y, groups=np.arange(2000) % 500),
            "order=[1, 2]": of(X, y, order=[1, 2]),
            "order=3 with one included": of(X, y, order=3, include=0),
            "19 permutations": of(X, y, mdr.permutation_test, n_resamples=19),
            "10 factors, 200 subjects": of(*simulated(100, 100, 10)),
            "10,000 factors": of(*simulated(1000, 1000, 10_000)),
            "200 subjects": of(*simulated(100, 100, 1000)),
            "200,000 subjects": of(np.tile(X, (100, 1)), RNG.permutation(np.tile(y, 100))),
            "order 1 of 100,000 factors": of(np.tile(X, 100), y, order=1),
            "order 6 of 20 factors": of(X[:, :20], y, order=6),
        },
    )


def discover():
    def of(*data, **options):
        return lambda: str(mdr.discover(*data, **QUIET, **options))

    study = simulate.study(1000, 1000, 1000)
    X, y, place = study.X, study.y, np.arange(1000)
    linked = simulate.study(1000, 1000, 1000, penetrance=np.eye(3) * 0.3 + 0.1, linkage=0.99)
    liability = X[:, :300] @ RNG.normal(size=300)
    large = np.tile(X, (100, 1)), RNG.permutation(np.tile(y, 100))
    calls = {
        "int8": of(X, y),
        "2% missing": of(simulate.study(1000, 1000, 1000, missing=0.02).X, y),
        **{f"rank_by={name!r}": of(X, y, rank_by=name) for name in ("interaction", "joint")},
        "300 main effects": of(X, liability > np.median(liability), pcs=0),
        "20 cases": of(X, np.arange(2000) < 20),
        "12 covariates": of(X, y, covariates=RNG.normal(size=(2000, 12))),
        "pcs=10": of(X, y, pcs=10),
        "100 strata": of(X, y, strata=RNG.integers(100, size=2000)),
        "matched pairs": of(X, np.arange(2000) % 2, strata=np.arange(2000) // 2),
        "500 groups": of(X, y, groups=np.arange(2000) % 500),
        "between 100 and 900": of(X, y, between=(range(100), range(100, 1000))),
        "top=10,000": of(X, y, top=10_000),
        "tight linkage, no positions": of(linked.X, linked.y),
        "all within one window": of(
            io.make_study(X, y, chromosome=[1] * 1000, position=99 * place + 1)
        ),
        "10 SNPs, 100 copies each": of(np.tile(X[:, :10], 100), y),
        "5 levels": of(RNG.integers(5, size=X.shape, dtype=np.int8), y),
        "one factor of 20 levels": of(np.column_stack([X, RNG.integers(20, size=2000)]), y),
        "order 4 of 40 factors": of(X[:, :40], y, order=4),
        "order 5 of 15 factors": of(X[:, :15], y, order=5),
        "10 factors, 200 subjects": of(X[::10, :10], y[::10]),
        "200,000 subjects": of(*large),
    }
    if COHORT.exists():
        real = io.read_study(COHORT, region="10:1-25000000")
        calls[f"real linkage, 1,000 x {len(real.names):,}"] = of(real, pcs=0)
    show("Discovery and its report: pairs of 1,000 factors, 2,000 subjects", calls)


def traits():
    def of(call, *data, **options):
        return lambda: str(call(*data, **QUIET, **options))

    X, y = simulate.study(1000, 1000, 1000).X, RNG.normal(size=2000)
    gappy = simulate.study(1000, 1000, 1000, missing=0.02).X
    real = io.read_study(COHORT, region="10:1-25000000") if COHORT.exists() else None
    for call in (mdr.discover, mdr.search):
        calls = {
            "normal": of(call, X, y),
            "lognormal": of(call, X, np.exp(y)),
            "one wild value": of(call, X, np.where(np.arange(2000), y, 1e4)),
            "counts, mostly 0": of(call, X, RNG.poisson(0.3, 2000), quantitative=True),
            "2% missing": of(call, gappy, y),
            "12 covariates": of(call, X, y, covariates=RNG.normal(size=(2000, 12))),
            "500 groups": of(call, X, y, groups=np.arange(2000) % 500),
            "5 levels": of(call, RNG.integers(5, size=X.shape, dtype=np.int8), y),
            "order 3 of 100 factors": of(call, X[:, :100], y, order=3),
            "10 factors, 200 subjects": of(call, X[::10, :10], y[::10]),
            "200,000 subjects": of(call, np.tile(X, (100, 1)), RNG.normal(size=200_000)),
        }
        if real:
            codes = real.factors.codes(range(len(real.names))).T
            linked = np.where(codes > 0, codes - 1.0, np.nan)
            calls[f"real linkage, 1,000 x {len(real.names):,}"] = of(call, linked, y[:1000], pcs=0)
        show(f"{call.__name__} of a trait, and its report: 1,000 factors, 2,000 subjects", calls)


def replicate():
    first, second = (simulate.study(1000, 1000, 1000, rng=seed) for seed in (1, 2))
    X, y, trait = second.X, second.y, RNG.normal(size=2000)

    def of(*data, response=first.y, top=100, **options):
        found = mdr.discover(first.X, response, top=top, **QUIET)
        return lambda: str(found.replicate(*data, workers=1, **options))

    show(
        "Replication of 100 pairs in 2,000 x 1,000, and its report",
        {
            "cases and controls": of(X, y),
            "one pair": of(X, y, top=1),
            "10,000 pairs": of(X, y, top=10_000),
            "a trait": of(X, trait, response=trait),
            "12 covariates": of(X, y, covariates=RNG.normal(size=(2000, 12))),
            "matched pairs": of(X, np.arange(2000) % 2, strata=np.arange(2000) // 2),
            "200,000 subjects": of(np.tile(X, (100, 1)), np.tile(y, 100)),
        },
    )


def inference():
    study = simulate.study(1000, 1000, 500)
    for top in (100, 10_000):
        found = mdr.search(study.X, study.y, order=[1, 2], top=top, **QUIET)
        with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            path = Path(folder, "result")
            few = found.sets[:100]
            show(
                f"A result with top={top:,}",
                {
                    "search": partial(mdr.search, study.X, study.y, order=[1, 2], top=top, **QUIET),
                    "evaluate": partial(mdr.evaluate, study.X, study.y, sets=found.sets, workers=1),
                    "print": partial(str, found),
                    "rule": found.rule,
                    "confidence_interval": found.confidence_interval,
                    "gain_interval": found.gain_interval,
                    "compare": partial(found.compare, 0, 1),
                    "confidence_set": found.confidence_set,
                    "covariance of 100": partial(found.covariance, few),
                    "joint_test of 100": partial(found.joint_test, sets=few),
                    "to_frame": found.to_frame,
                    "to_dict": found.to_dict,
                    "to_tsv": partial(found.to_tsv, path),
                    "save": partial(found.save, path),
                    "load": partial(tuplestat.load, path),
                },
            )
    model = mdr.MDRClassifier().fit(study.X, study.y)
    calls = {name: partial(getattr(model, name), study.X) for name in ("predict", "transform")}
    show("MDRClassifier, 2,000 x 500", {"fit": partial(model.fit, study.X, study.y), **calls})


def write_files(folder, n_factors):
    study = simulate.study(1000, 1000, n_factors)
    paths = {name: str(Path(folder, f"{n_factors}.{name}")) for name in ("bed", "tsv", "parquet")}
    frame = pd.DataFrame(study.X).add_prefix("rs").assign(status=study.y)
    to_bed(paths["bed"], study.X, {"pheno": study.y + 1})
    frame.to_csv(paths["tsv"], sep="\t", index=False)
    frame.to_parquet(paths["parquet"])
    paths["series"] = str(Path(folder, f"{n_factors}.csv"))
    pd.DataFrame(pair(10 * n_factors), columns=["a", "b"]).to_csv(paths["series"], index=False)
    return paths


def files():
    with tempfile.TemporaryDirectory() as folder:
        for n_factors in (10, 1000, 10_000):
            paths = write_files(folder, n_factors)
            series = partial(io.read_series, paths.pop("series"))
            calls = {name: partial(io.read_study, path) for name, path in paths.items()}
            calls[f"read_series, {10 * n_factors:,} x 2"] = series
            show(f"read_study, 2,000 x {n_factors:,}", calls)


def pair(n):
    series = simulate.ar1(n + 1, 0.5)
    return np.column_stack([series[:-1], series[1:]])


def ustat_():
    gini, kendall = "gini_mean_difference", "kendall"
    for n in (100, 10_000, 100_000):
        xy = pair(n)
        x, of = xy[:, 0], partial(partial, ustat.bootstrap, **QUIET)
        two = (kendall, "kendall_a", "concordance", "covariance", "pearson", "spearman_u")
        one = (gini, "mean", "variance", "wilcoxon")
        calls = {
            **{name: of(xy, name) for name in two},
            **{name: of(x, name) for name in one},
            "gini_coefficient": of(np.exp(x), "gini_coefficient"),
            "statistic, kendall": partial(ustat.statistic, xy, kendall),
            "median": of(x, "median"),
            "spearman": of(xy, "spearman"),
            "mean, period=12": of(x, "mean", period=12),
            "autocorrelation at 10 lags": partial(ustat.autocorrelation, x, 10, **QUIET),
            "kendall, heavy ties": of(xy.round(), kendall),
            "kendall, a frame of float32": of(pd.DataFrame(xy.astype("f4")), kendall),
            "kendall, lists": of(xy.tolist(), kendall),
            "kendall, blocks='iid'": of(xy, kendall, blocks="iid"),
            "kendall, stationary resampling": of(xy, kendall, resampling="stationary"),
            **{
                f"gini, {name} weights": of(x, gini, weights=name)
                for name in ("bayesian", "jackknife", "hypergeometric")
            },
            "gini, Nummelin blocks": of(x, gini, blocks=ustat.blocks.nummelin(), rng=1),
            "cdf of gini's kernel at 20 points": of(x, ustat.cdf(gini, np.linspace(0.3, 2.5, 20))),
            "quantile of gini's kernel": of(x, ustat.quantile(gini, 0.25)),
            "a NumPy kernel on 10,000 rows at most": of(x[:10_000], lambda a, b: np.abs(a - b)),
            "kendall_matrix of 10": partial(ustat.kendall_matrix, RNG.random((n, 10)), **QUIET),
        }
        if n < 1000:
            del calls["gini, Nummelin blocks"]
        show(f"bootstrap, n = {n:,}", calls)


def tests():
    for n in (200, 10_000, 100_000):
        x, y = simulate.ar1(n, 0.3, rng=1), simulate.ar1(n, 0.3, rng=2)
        of = partial(partial, workers=1)
        show(
            f"Tests, n = {n:,}",
            {
                "kendall_test": of(ustat.kendall_test, x, y),
                "independence_test": of(ustat.independence_test, x, y),
                "independence_test, heavy ties": of(ustat.independence_test, x.round(), y.round()),
                "independence_test, distance covariance": of(
                    ustat.independence_test, x, y, statistic="distance_covariance"
                ),
                "symmetry_test": of(ustat.symmetry_test, x),
                "symmetry_test, Cauchy tails": of(ustat.symmetry_test, x / y),
                "degenerate_test on 10,000 rows at most": of(
                    ustat.degenerate_test, x[:10_000], np.multiply, progress=False
                ),
            },
        )


def shifts():
    def of(call, *data, **options):
        return lambda: str(call(*data, workers=1, **options))

    for n in (100, 10_000, 100_000):
        x, y = simulate.ar1(n, 0.3, rng=1), simulate.ar1(n, 0.3, rng=2)
        uneven = np.cumsum(RNG.exponential(size=n))
        show(
            f"Trends, changes and two samples, with their reports, n = {n:,}",
            {
                "trend_test": of(ustat.trend_test, x),
                "trend_test, heavy ties": of(ustat.trend_test, x.round()),
                "trend_test, uneven times": of(ustat.trend_test, x, uneven),
                "trend_test, period=12": of(ustat.trend_test, x, period=12),
                "change_test": of(ustat.change_test, x),
                "change_test, gini": of(ustat.change_test, x, "gini_mean_difference"),
                "change_test, kendall": of(ustat.change_test, np.column_stack([x, y]), "kendall"),
                "compare": of(ustat.compare, x, y),
                "compare, shift": of(ustat.compare, x, y, "shift"),
                "two_sample_test": of(ustat.two_sample_test, x, y),
            },
        )


def simulate_():
    chain = [[0.9, 0.1], [0.2, 0.8]]
    show(
        "Simulators",
        {
            "study, 2,000 x 1,000": partial(simulate.study, 1000, 1000, 1000),
            "with linkage and missing calls": partial(
                simulate.study, 1000, 1000, 1000, linkage=0.8, missing=0.02
            ),
            "study, 200 x 10": partial(simulate.study, 100, 100, 10),
            "ar1, 1,000,000": partial(simulate.ar1, 1_000_000, 0.5),
            "queue, 1,000,000": partial(simulate.queue, 1_000_000, 0.5),
            "markov_chain, 1,000,000": partial(simulate.markov_chain, 1_000_000, chain),
        },
    )


def commands():
    def command(line):
        return python("-m", "tuplestat", *line.split())

    with tempfile.TemporaryDirectory() as folder:
        for n_factors in (10, 10_000):
            paths = write_files(folder, n_factors)
            new = simulate.study(1000, 1000, n_factors, rng=1)
            to_bed(f"{folder}/new.bed", new.X, {"pheno": new.y + 1})
            bed, series = f"{paths['bed']} --workers 1", f"{paths['series']} --workers 1"
            show(
                f"Commands: 2,000 x {n_factors:,}, and a series of {10 * n_factors:,}",
                {
                    "--version": command("--version"),
                    "mdr, .bed": command(f"mdr {bed}"),
                    "mdr, .tsv": command(f"mdr {paths['tsv']} --workers 1"),
                    "mdr --json": command(f"mdr {bed} --json"),
                    "mdr --shard": command(f"mdr {bed} --shard 1/1 --output {folder}/shard"),
                    "merge": command(f"merge {folder}/shard"),
                    "discover": command(f"discover {bed} --output {folder}/found"),
                    "replicate": command(f"replicate {folder}/found {folder}/new.bed --workers 1"),
                    **{
                        name: command(f"{name} {series} --columns {columns}")
                        for name, columns in [
                            ("trend", "a"),
                            ("change", "a"),
                            ("autocorrelation", "a"),
                            ("compare", "a b --paired"),
                            ("two-sample", "a b --paired"),
                        ]
                    },
                    "ustat": command(f"ustat {series} --kernel kendall"),
                    "kendall-matrix": command(f"kendall-matrix {series}"),
                    "test independence": command(f"test independence {series}"),
                },
            )


if __name__ == "__main__":
    tuplestat.show_config()
    every = [imports, search, discover, traits, replicate, inference, files]
    every += [ustat_, tests, shifts, simulate_, commands]
    groups = {group.__name__.rstrip("_"): group for group in every}
    for name in sys.argv[1:] or groups:
        groups[name]()

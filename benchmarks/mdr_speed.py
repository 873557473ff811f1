"""The search beside PLINK's pairwise scan, which does not cross-validate, on the same genotypes.

Run it with the names of some parts, or with none for all: search, options, command, dask, avx2,
linked, quantitative, strata. The last four take about two minutes together.
"""

import math
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from _timing import best_seconds, print_row

# isort: split
import numpy as np
from _plink import PLINK, plink_seconds, write_bed
from bed_reader import open_bed

from tuplestat import mdr, show_config, simulate
from tuplestat._core._cpu import AVAILABLE_PATHS

STUDIES = {
    "2,000 x 12,000": {"n_factors": 12_000},
    "16,000 x 4,000": {"n_cases": 8000, "n_controls": 8000, "n_factors": 4000},
    "2,000 x 12,000, 1% missing": {"n_factors": 12_000, "missing": 0.01},
    "16,000 x 4,000, 1% missing": {
        "n_cases": 8000,
        "n_controls": 8000,
        "n_factors": 4000,
        "missing": 0.01,
    },
    "2,000 x 12,000, main effect": {"n_factors": 12_000, "penetrance": [0.1, 0.4, 0.8]},
    "2,000 x 12,000, 203 cases": {"n_cases": 203, "n_controls": 1797, "n_factors": 12_000},
}
USUAL = "2,000 x 12,000"
SHARED = Path(__file__).resolve().parents[2] / "shared/data"


def seconds(study, repeats=3, **options):
    options = {"workers": 1, "progress": False, **options}
    call = mdr.permutation_test if "n_resamples" in options else mdr.search
    return best_seconds(lambda: call(study.X, study.y, **options), repeats=repeats)


def rate(study, order=2, **options):
    return math.comb(study.X.shape[1], order) / seconds(study, order=order, **options)


@cache
def plink_rate(name):
    study = simulate.study(**STUDIES[name])
    with tempfile.TemporaryDirectory() as folder:
        return math.comb(study.X.shape[1], 2) / plink_seconds(write_bed(folder, study.X, study.y))


def beside_plink(work, ours, name, target):
    theirs = plink_rate(name)
    print_row(work, f"{ours / 1e6:.1f} M/s; PLINK {theirs / 1e6:.2f} M/s", ours / theirs, target)


def search():
    for name, target in zip(STUDIES, (15, 8, 8, 8, 10, 10), strict=True):
        beside_plink(f"Pairs, {name}", rate(simulate.study(**STUDIES[name])), name, target)
    beside_plink("Triples, 2,000 x 800", rate(simulate.study(n_factors=800), 3), USUAL, 6)
    few = simulate.study(n_factors=160)
    beside_plink("Quadruples, 2,000 x 160", rate(few, 4), USUAL, 1)
    beside_plink("Quadruples, by fit", rate(few, 4, rank_by="fit"), USUAL, 2)

    study = simulate.study(**STUDIES[USUAL])
    one, two = rate(study), rate(study, workers=2)
    print_row("Two threads against one", f"{two / 1e6:.1f} M/s", two / one, 1.8)


@contextmanager
def avx2_path():
    """Where the CPU has it."""
    with patch.dict(os.environ, {"TUPLESTAT_CPU": "avx2"} if "avx2" in AVAILABLE_PATHS else {}):
        yield


@avx2_path()
def avx2():
    beside_plink(f"AVX2: pairs, {USUAL}", rate(simulate.study(**STUDIES[USUAL])), USUAL, 15)
    for name, target in ("16,000 x 4,000", 20), ("2,000 x 12,000, 1% missing", 24):
        beside_plink(f"AVX2: pairs, {name}", rate(simulate.study(**STUDIES[name])), name, target)
    beside_plink("AVX2: triples, 2,000 x 750", rate(simulate.study(n_factors=750), 3), USUAL, 11)
    few = simulate.study(n_factors=150)
    beside_plink("AVX2: quadruples, 2,000 x 150", rate(few, 4), USUAL, 2.6)


@avx2_path()
def linked():
    rng, n, n_snps = np.random.default_rng(0), 16_000, 4000
    cohorts = {"blocks of 8 haplotypes": haplotype_blocks(rng, n, n_snps)}
    if (path := SHARED / "cohorts/mice.bed").exists():
        mice = open_bed(path).read(np.s_[:, :n_snps], dtype="int8")
        cohorts["mice, resampled"] = np.ascontiguousarray(rng.choice(mice, n))
    for name, X in cohorts.items():
        ours, unlinked = (
            rate(SimpleNamespace(X=calls, y=np.arange(n) % 2), repeats=5)
            for calls in (X, rng.permuted(X, axis=0))
        )
        detail = f"{ours / 1e6:.1f} M/s; unlinked {unlinked / 1e6:.1f} M/s"
        print_row(f"AVX2: 16,000 x 4,000, {name}", detail, ours / unlinked, 1.5)


def haplotype_blocks(rng, n, n_snps, block=50):
    """Each SNP marks a branch of its block's tree of haplotypes. One call in 200 is redrawn."""
    blocks = []
    for _ in range(n_snps // block):
        branches, roots = list(np.eye(8, dtype=np.int8)), list(range(8))
        while len(roots) > 2:
            rng.shuffle(roots)
            branches.append(branches[roots.pop()] + branches[roots.pop()])
            roots.append(len(branches) - 1)
        alleles = rng.choice(branches, block).T
        blocks.append(alleles[rng.choice(8, (2, n), p=rng.dirichlet([4] * 8))].sum(0, np.int8))
    X = np.hstack(blocks)
    redrawn = rng.integers(X.size, size=X.size // 200)
    X.flat[redrawn] = rng.integers(3, size=len(redrawn))
    return X


@avx2_path()
def quantitative():
    rng = np.random.default_rng(0)
    trait, covariates = rng.normal(size=2000), rng.normal(size=(2000, 12))
    # PLINK's time goes with the number of pairs, so a ninth of them serves.
    with tempfile.TemporaryDirectory() as folder:
        stem = str(write_bed(folder, simulate.study(n_factors=2000).X, trait).with_suffix(""))
        words = [PLINK, "--bfile", stem, "--epistasis", "--threads", "1", "--allow-no-sex"]
        run = partial(subprocess.run, [*words, "--out", stem], check=True, capture_output=True)
        theirs = math.comb(2000, 2) / best_seconds(run, repeats=2, budget=10)
    for work, missing, chosen, target in [
        ("2,000 x 6,000", 0, {}, 60),
        ("twelve covariates, 1% missing", 0.01, {"covariates": covariates}, 30),
    ]:
        X = simulate.study(n_factors=6000, missing=missing).X
        call = partial(mdr.discover, X, trait, workers=1, progress=False, **chosen)
        ours = math.comb(6000, 2) / best_seconds(call)
        detail = f"{ours / 1e6:.1f} M/s; PLINK --epistasis {theirs / 1e6:.2f} M/s"
        print_row(f"AVX2: quantitative, {work}", detail, ours / theirs, target)


@avx2_path()
def strata():
    """In plain searches of the study without missing calls."""
    plain = seconds(simulate.study(n_factors=6000), repeats=9)
    designs = {
        "100 strata": np.random.default_rng(0).permutation(2000) % 100,
        "1,000 matched pairs": np.arange(2000) // 2,
    }
    for missing, target in (0, 6), (0.01, 12):
        X = simulate.study(n_factors=6000, missing=missing).X
        for name, labels in designs.items():
            taken = seconds(SimpleNamespace(X=X, y=np.arange(2000) % 2), strata=labels)
            detail = f"{taken * 1e3:,.0f} ms; a search {plain * 1e3:.0f} ms"
            work = f"AVX2: {name}, {missing:.0%} missing, in searches"
            print_row(work, detail, taken / plain, target, at_most=True)


def options():
    study = simulate.study(n_factors=2000)
    plain = seconds(study, repeats=15)
    for work, chosen, target in [
        ("199 permutations, 2,000 x 2,000, in searches", {"n_resamples": 199}, 120),
        ("consistency=True", {"consistency": True}, 6),
        ("8 strata", {"strata": np.arange(2000) % 8}, 3),
    ]:
        taken = seconds(study, repeats=15, **chosen)
        detail = f"{taken * 1e3:,.0f} ms; a search {plain * 1e3:.1f} ms"
        print_row(work, detail, taken / plain, target, at_most=True)

    study = gametes_pair()
    ours, theirs = seconds(study, n_resamples=999), scikit_mdr_seconds(study)
    detail = f"{ours * 1e3:.0f} ms; scikit-mdr {theirs * 1e3:.0f} ms"
    print_row("999 permutations of 190 pairs, against its 10 pairs", detail, theirs / ours, 1)


def gametes_pair():
    """The public file where it is at hand, and otherwise a study of its size."""
    path = SHARED / "studies/gametes_pair.tsv.gz"
    if not path.exists():
        return simulate.study(800, 800, 20)
    table = np.loadtxt(path, np.int8, skiprows=1)
    return SimpleNamespace(X=table[:, :-1], y=table[:, -1])


def scikit_mdr_seconds(study):
    from mdr import MDRClassifier
    from sklearn.model_selection import StratifiedKFold

    splits = list(StratifiedKFold(10).split(study.X, study.y))
    y = study.y.astype(int)

    def ten_pairs():
        for first in range(10):
            X = study.X[:, first : first + 2]
            for train, test in splits:
                model = MDRClassifier()
                model.fit(X[train], y[train])
                model.predict(X[test])

    return best_seconds(ten_pairs)


def command():
    study = simulate.study(n_factors=40_000)
    with tempfile.TemporaryDirectory() as folder:
        bed = write_bed(folder, study.X, study.y)
        words = [sys.executable, "-m", "tuplestat", "mdr", bed, "--workers", "1"]
        ours = best_seconds(lambda: subprocess.run(words, check=True, capture_output=True))
        theirs = plink_seconds(bed)
    detail = f"{ours:.2f} s; PLINK {theirs:.1f} s"
    print_row("The whole command on a .bed, 2,000 x 40,000", detail, theirs / ours, 12)


def dask():
    from distributed import Client, LocalCluster

    study = simulate.study(n_factors=4000)
    local = seconds(study, repeats=1, order=3, workers=2)
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None)
    with cluster, Client(cluster) as client:
        start = time.perf_counter()
        mdr.search(study.X, study.y, order=3, executor=client, progress=False)
        remote = time.perf_counter() - start
    detail = f"{remote:.1f} s; threads {local:.1f} s"
    print_row("Two Dask workers against two threads, triples", detail, local / remote, 0.8)
    print(f"Triples of 4,000 SNPs: {math.comb(4000, 3) / local / 2e6:.1f} M/s a thread")


if __name__ == "__main__":
    show_config()
    everything = search, options, command, dask, avx2, linked, quantitative, strata
    parts = {part.__name__: part for part in everything}
    for part in sys.argv[1:] or parts:
        parts[part]()

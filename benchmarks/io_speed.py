"""How fast studies are packed and read, and in how much memory.

Run: python benchmarks/io_speed.py [packing] [files] [bed] [biobank] [memory]
"""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from _timing import best_seconds, print_row  # isort: skip

import numpy as np
import pandas as pd
import polars as pl
from bed_reader import open_bed, to_bed

from tuplestat import io, simulate
from tuplestat._data._prepare import prepare_study

# VmHWM, unlike ru_maxrss, does not start from the parent's size.
PEAK_MEMORY = """
import re, sys
from tuplestat import io
from tuplestat.cli._main import main
if sys.argv[2] == "read_study":
    io.read_study(sys.argv[1], min_maf=0.1)
elif main([*sys.argv[2].split(), sys.argv[1], "--quiet"]):
    sys.exit(1)
print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
"""


def timed(call: Callable[[], object]) -> float:
    return best_seconds(call, repeats=7, budget=0.5)


def show(work: str, seconds: float, cells: int, beside: str = "") -> None:
    print(f"{work:<46} {1e3 * seconds:>9.2f} ms {1e9 * seconds / cells:>7.2f} ns a cell  {beside}")


def packing() -> None:
    data = simulate.study(1000, 1000, 12_000)
    part = data.X[:, :2000]
    letters = np.array(["AA", "AG", "GG"], object)[part]
    forms = {
        "int8, C order": data.X,
        "int8, Fortran order": np.asfortranarray(data.X),
        "int8, small": data.X[:1600, :20].copy(),
        "float64": part.astype(float),
        "pandas, int64": pd.DataFrame(part.astype(np.int64)),
        "five levels": part + part[::-1],
        "pandas, strings": pd.DataFrame(letters),
        "pandas, categorical": pd.DataFrame(letters).astype("category"),
        "polars, strings": pl.DataFrame(letters.astype("U2")),
    }
    for name, X in forms.items():
        n, p = X.shape
        show(f"Pack {n:,} x {p:,}: {name}", timed(partial(prepare_study, X, data.y[:n])), n * p)


def write_bed(folder: Path, n: int, p: int) -> Path:
    """The first 1,000 SNPs are simulated, and the rest repeat them."""
    data, path = simulate.study(n // 2, n // 2, 1000), folder / f"study{p}.bed"
    to_bed(path, data.X, {"pheno": (data.y + 1).astype(str)})
    calls = path.read_bytes()[3:]
    with path.open("ab") as stream:
        for _ in range(p // 1000 - 1):
            stream.write(calls)
    alleles = ["A\tG", "T\tC", "G\tA", "C\tT"]
    lines = (f"1\trs{j}\t0\t{j + 1}\t{alleles[j % 4]}\n" for j in range(p))
    path.with_suffix(".bim").write_text("".join(lines))
    return path


def convert(bed: Path, *recode: str) -> None:
    stem = str(bed.with_suffix(""))
    command = ["plink1.9", "--bfile", stem, "--allow-no-sex", "--memory", "500", "--out", stem]
    subprocess.run([*command, "--recode", *recode], check=True, capture_output=True)


def read_with_cyvcf2(path: Path) -> object:
    from cyvcf2 import VCF

    return [record.gt_types.astype(np.int8) for record in VCF(str(path), gts012=True)]


def compare(
    work: str, cells: int, ours: Callable[[], object], peer: str, theirs: Callable[[], object]
) -> None:
    show(work, timed(ours), cells, f"{peer}: {1e3 * timed(theirs):,.0f} ms")


def files(folder: Path) -> None:
    n, p = 2000, 4000
    bed = write_bed(folder, n, p)
    for recode in ([], ["A"], ["vcf-iid"]):
        convert(bed, *recode)
    study = io.read_study(bed)
    phenotypes = pd.Series(study.is_case, study.subject_ids)
    frame = pd.DataFrame(study.factors.codes(range(p)).T - 1, columns=study.names)
    frame.assign(status=study.is_case).to_parquet(bed.with_suffix(".parquet"))
    pl.read_parquet(bed.with_suffix(".parquet")).write_csv(bed.with_suffix(".csv"))
    spaced = partial(pd.read_csv, sep=" ", header=None, low_memory=False)
    for suffix, peer, read in (
        (".csv", "pandas", pd.read_csv),
        (".parquet", "pandas", pd.read_parquet),
        (".raw", "pandas", partial(pd.read_csv, sep=" ")),
        (".ped", "pandas", spaced),
        (".vcf", "cyvcf2", read_with_cyvcf2),
    ):
        path = bed.with_suffix(suffix)
        ours = partial(io.read_study, path, phenotypes=phenotypes if suffix == ".vcf" else None)
        compare(f"Read {n:,} x {p:,}: {suffix}", n * p, ours, peer, partial(read, path))

    for width in (10_000, 100_000):
        X = simulate.study(50, 50, width).X
        lines = [",".join(f"rs{j}" for j in range(width)) + ",status"]
        lines += [",".join(map(str, [*row, i % 2])) for i, row in enumerate(X.tolist())]
        (path := folder / "wide.csv").write_text("\n".join(lines) + "\n")
        show(f"Read 100 x {width:,}: .csv", timed(partial(io.read_study, path)), X.size)

    series = np.random.default_rng(0).normal(size=(1_000_000, 2))
    pl.DataFrame(series).write_csv(path := folder / "series.csv")
    compare(
        "Read a series of 1,000,000 x 2: .csv",
        series.size,
        partial(io.read_series, path),
        "pandas",
        partial(pd.read_csv, path),
    )


def bed(folder: Path) -> None:
    path = write_bed(folder, 2000, 40_000)
    compare(
        "Read 2,000 x 40,000: .bed",
        80_000_000,
        partial(io.read_study, path),
        "bed-reader",
        lambda: open_bed(path, num_threads=1).read(dtype="int8"),
    )
    code = "import sys; from tuplestat import io; io.read_study(sys.argv[1])"
    whole = best_seconds(partial(subprocess.run, [sys.executable, "-c", code, path], check=True))
    bare = best_seconds(partial(subprocess.run, [sys.executable, "-c", "import numpy"], check=True))
    detail = f"{whole:.3f} s; importing NumPy alone {bare:.3f} s"
    print_row("The same in a new process, over 0.3 s", detail, whole / 0.3, 1, at_most=True)


def cpu_seconds(call: Callable[[], object]) -> float:
    """The least of three, with that of child processes."""

    def now() -> float:
        kinds = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        return sum(sum(resource.getrusage(kind)[:2]) for kind in kinds)

    times = []
    for _ in range(3):
        start = now()
        call()
        times.append(now() - start)
    return min(times)


def biobank(folder: Path) -> None:
    """PLINK 2 does the like work: hard calls from the file, written as a .bed."""

    def plink(arguments: str) -> None:
        command = ["plink2", *arguments.split(), "--threads", "1", "--memory", "2000"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    n = 10_000
    for name, p, making, importing in (
        ("calls.pgen", 40_000, "--make-pgen erase-dosage", "--pfile calls"),
        ("dosages.pgen", 20_000, "--make-pgen", "--pfile dosages --hard-call-threshold 0.1"),
        ("a.bgen", 10_000, "--export bgen-1.2 bits=8", "--bgen a.bgen ref-last --sample a.sample"),
        ("ds.vcf", 2000, "--export vcf vcf-dosage=DS-force", "--vcf ds.vcf dosage=DS"),
        ("ds.bcf", 2000, "--export bcf vcf-dosage=DS-force", "--bcf ds.bcf dosage=DS"),
    ):
        share = "" if "erase" in making else "dosage-freq=0.2"
        plink(f"--dummy {n} {p} 0.01 acgt {share} --seed 1 --out source")
        plink(f"--pfile source {making} --out {name.partition('.')[0]}")
        table = folder / "source.psam" if name.endswith("cf") else None
        ours = cpu_seconds(partial(io.read_study, folder / name, phenotypes=table))
        theirs = cpu_seconds(partial(plink, f"{importing} --make-bed --out out"))
        show(f"Read {n:,} x {p:,}: {name}", ours, n * p, f"plink2: {1e3 * theirs:,.0f} ms")


def memory(folder: Path) -> None:
    """Linux only. A filter and a subject with no phenotype make the reader rearrange all data."""
    for n, p in ((4000, 500_000), (2000, 1_000_000), (200, 2_000_000)):
        path = write_bed(folder, n, p)
        fam = path.with_suffix(".fam")
        first, rest = fam.read_text().split("\n", 1)
        fam.write_text(f"{first[:-1]}-9\n{rest}")
        size = path.stat().st_size / 1e6
        for what in (
            "read_study",
            "mdr --order 1 --min-maf 0.1",
            "mdr --order 1 --min-maf 0",
            "discover --dry-run --min-maf 0",
        ):
            command = [sys.executable, "-c", PEAK_MEMORY, path, what]
            output = subprocess.run(command, check=True, capture_output=True).stdout
            peak = int(output.split()[-1]) * 1024 / 1e6
            work = f"Peak of {what}, {n:,} x {p:,}, over 2 x file + 300 MB"
            print_row(
                work, f"{peak:.0f} MB for {size:.0f} MB", peak / (2 * size + 300), 1, at_most=True
            )
        path.unlink()


if __name__ == "__main__":
    chosen = sys.argv[1:] or ["packing", "files", "bed", "biobank", "memory"]
    if "packing" in chosen:
        packing()
    for part in (files, bed, biobank, memory):
        if part.__name__ in chosen:
            with tempfile.TemporaryDirectory() as name:
                part(Path(name))

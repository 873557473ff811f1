"""Principal components beside ``plink2 --pca``, on one thread each, from the .bed file on.

Run: python benchmarks/components_speed.py [SUBJECTSxSNPS ...]

Three populations give two real components. The other eight are noise, the slowest to converge.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from _timing import print_row  # isort: skip

import numpy as np
from _plink import write_bed

from tuplestat import io
from tuplestat.mdr._genetics._components import principal_components

PLINK2 = shutil.which("plink2") or sys.exit("This needs plink2.")
SHAPES = ("1000x28501", "2000x12000", "16000x4000")
MAX_EXACT_SUBJECTS = 5000  # PLINK's advice; its time grows with their cube


def populations(n_subjects: int, n_snps: int) -> np.ndarray:
    """With 1% of the calls missing."""
    rng = np.random.default_rng(0)
    common = rng.uniform(0.05, 0.5, n_snps)
    frequencies = rng.beta(99 * common, 99 * (1 - common), (3, n_snps))
    calls = np.empty((n_subjects, n_snps), np.int8)
    for subject, row in enumerate(calls):
        row[:] = (rng.random((2, n_snps)) < frequencies[subject % 3]).sum(axis=0)
        row[rng.integers(n_snps, size=n_snps // 100)] = -127
    return calls


def plink_components(bed: Path, *modifiers: str) -> tuple[float, np.ndarray]:
    stem = str(bed.with_suffix(""))
    command = [PLINK2, "--bfile", stem, "--pca", "10", *modifiers, "--threads", "1", "--out", stem]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, capture_output=True)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return seconds, np.loadtxt(f"{stem}.eigenvec", usecols=range(-10, 0))


def compare(n_subjects: int, n_snps: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        bed = write_bed(folder, populations(n_subjects, n_snps), np.arange(n_subjects) % 2)
        start = time.process_time()
        ours = principal_components(io.read_study(bed), 10)
        seconds = time.process_time() - start
        for modifiers in [[], ["approx"]][n_subjects > MAX_EXACT_SUBJECTS :]:
            peer_seconds, theirs = plink_components(bed, *modifiers)
            cosine = np.abs((ours * theirs).sum(axis=0)).min()
            print_row(
                f"{n_subjects:,} x {n_snps:,}, beside --pca {' '.join(modifiers)}",
                f"{seconds:.2f} s, {peer_seconds:.2f} s; least cosine {cosine:.5f}",
                peer_seconds / seconds,
                1,
            )


if __name__ == "__main__":
    for shape in sys.argv[1:] or SHAPES:
        compare(*map(int, shape.split("x")))

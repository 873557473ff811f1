"""Both halves of tuplestat, on simulated data. ``make demo`` runs this."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import tuplestat
from tuplestat import simulate, ustat


def search_a_study_file(folder: Path) -> None:
    # Risk is raised where exactly one of two SNPs is heterozygous, so neither shows alone.
    penetrance = [[0.1, 0.2, 0.1], [0.2, 0.1, 0.2], [0.1, 0.2, 0.1]]
    frequencies = np.random.default_rng(0).uniform(0.05, 0.5, 1000)
    frequencies[[122, 455]] = 0.5
    study = simulate.study(
        1000, 1000, 1000, penetrance=penetrance, causal=[122, 455], frequencies=frequencies
    )
    table = pd.DataFrame(study.X, columns=[f"snp{number}" for number in range(1, 1001)])
    table.assign(status=np.where(study.y, "case", "control")).to_csv(
        folder / "study.tsv", sep="\t", index=False
    )
    accuracy = 1 - study.true_error(study.causal) / 4
    print(f"\nPlanted: snp123 with snp456, whose true balanced accuracy is {accuracy:.3f}.")

    command = ["tuplestat", "discover", "study.tsv", "--response", "status"]
    print(f"\n$ {' '.join(command)}\n", flush=True)
    subprocess.run([sys.executable, "-m", *command], cwd=folder, check=True)


def bootstrap_a_series() -> None:
    series = simulate.ar1(5000, 0.5)
    print(f"\nAn AR(1) series, whose true tau at lag 1 is {2 / np.pi * np.arcsin(0.5):.3f}.\n")
    print(ustat.bootstrap({"now": series[:-1], "next": series[1:]}, "kendall"))


if __name__ == "__main__":
    tuplestat.show_config()
    with tempfile.TemporaryDirectory() as temporary:
        search_a_study_file(Path(temporary))
    bootstrap_a_series()

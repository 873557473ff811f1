import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest


class Cohort:
    """Imputed and phased calls of both sexes, with missing ones and two sites of three alleles."""

    def __init__(self, folder):
        rng = np.random.default_rng(16)
        self.folder, self.n = folder, 150
        self.ids = [f"S{i}" for i in range(self.n)]
        sex = rng.integers(1, 3, self.n)
        self.subjects = pd.DataFrame(
            {"IID": self.ids, "SEX": sex, "PHENO1": rng.integers(1, 3, self.n)}
        )
        self.subjects.rename(columns={"IID": "#IID"}).to_csv(
            folder / "subjects.psam", sep="\t", index=False
        )
        self.phenotypes = pd.DataFrame({"ID": self.ids, "status": self.subjects.PHENO1 - 1})
        self.sites = []
        for j, chromosome in enumerate(["1"] * 14 + ["2"] * 12 + ["10"] * 8 + ["X"] * 6):
            others = "G,T" if j in (3, 20) else "GTT" if j == 5 else "CGT"[j % 3]
            n_alleles, cells = 2 + others.count(","), []
            for i in range(self.n):
                ploidy = 1 if chromosome == "X" and sex[i] == 1 else 2
                call = rng.integers(n_alleles, size=ploidy)
                if j % 7 == 2 and i % 2:  # too few heterozygotes
                    call[:] = call[0]
                text = "/|"[j % 2].join(map(str, call))
                if rng.random() < 0.02 + 0.3 * (i < 4):
                    text = "/".join("." * ploidy)
                elif n_alleles == 2:
                    shift = abs(rng.normal(0, 0.3 if j % 5 == 1 else 0.04)) * ploidy / 2
                    dosage = call.sum() + min(shift, 0.9) * (-1 if call.sum() else 1)
                    text += f":{dosage:.3f}"
                cells.append(text)
            layout = "GT:DS" if n_alleles == 2 else "GT"
            place = [chromosome, str(5_000_000 + 1000 * j), f"rs{j}", "A", others]
            self.sites.append([*place, ".", "PASS", ".", layout, *cells])
        self.vcf = self.write("all.vcf")
        # PLINK 2 takes dosages or sites of three alleles, but not both.
        self.imputed = self.write("imputed.vcf", [x for x in self.sites if "," not in x[4]])
        typed = [[*x[:8], *(cell.partition(":")[0] for cell in x[8:])] for x in self.sites]
        self.typed = self.write("typed.vcf", typed)

    def write(self, name, sites=None, subjects=None):
        subjects = range(self.n) if subjects is None else subjects
        lines = ["##fileformat=VCFv4.2", *(f"##contig=<ID={x}>" for x in ("1", "2", "10", "X"))]
        lines += [
            '##FILTER=<ID=low,Description="">',
            *(f'##INFO=<ID={x},Number=A,Type=Float,Description="">' for x in ("R2", "DR2", "ER2")),
            '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
            '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">',
            '##FORMAT=<ID=GP,Number=G,Type=Float,Description="">',
        ]
        header = [
            "#CHROM",
            "POS",
            "ID",
            "REF",
            "ALT",
            "QUAL",
            "FILTER",
            "INFO",
            "FORMAT",
            *self.ids,
        ]
        for row in (header, *(self.sites if sites is None else sites)):
            lines.append("\t".join([*row[:9], *(row[9 + i] for i in subjects)]))
        (path := self.folder / name).write_text("\n".join(lines) + "\n")
        return path

    def plink(self, arguments, program="plink2"):
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
        command = [program, *arguments.split(), "--threads", "1", "--memory", "700"]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def convert(self, name, arguments, source="imputed"):
        if not (self.folder / f"{source}.pgen").exists():
            given = f"--vcf {source}.vcf {'dosage=DS' * (source == 'imputed')}"
            self.plink(f"{given} --psam subjects.psam --make-pgen --out {source}")
        self.plink(f"--pfile {source} {arguments} --out {name.partition('.')[0]}")
        return self.folder / name


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return Cohort(tmp_path_factory.mktemp("cohort"))

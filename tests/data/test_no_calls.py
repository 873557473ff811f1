"""A mark of no call does not become a genotype."""

import numpy as np
import pandas as pd
import pytest

from tuplestat import io


def readers(levels, folder):
    frame = pd.DataFrame({"g": [*levels[:-1] * 5, levels[-1]] * 4})
    frame["status"] = np.arange(len(frame)) // 2 % 2
    frame.to_csv(folder / "a.csv", index=False)
    yield lambda **options: io.make_study(frame, "status", **options)
    yield lambda **options: io.read_study(folder / "a.csv", response="status", **options)


@pytest.mark.parametrize(
    "levels",
    [
        ["1/1", "1/2", "2/2", "0/0"],
        ["1 1", "1 2", "2 2", "0 0"],
        [11, 12, 22, 0],
        [*"AHB-"],
        [*"AHBU"],
        ["Allele X", "Both", "Allele Y", "Undetermined"],
    ],
)
def test_a_mark_among_genotypes_is_asked_about(tmp_path, levels):
    for read in readers(levels, tmp_path):
        with pytest.raises(ValueError, match=f"If {levels[-1]!r} means a missing call"):
            read()
        assert len(read(missing=levels[-1]).factors.levels(0)) == 3
        assert len(read(missing=[]).factors.levels(0)) == 4


@pytest.mark.parametrize(
    "levels",
    [
        ["0/1", "1/1", "1/2", "0/0"],
        ["1/1", "0/0"],
        [12, 24, 36, 0],
        [*"ABHW"],
        ["yes", "no", "unknown"],
    ],
)
def test_real_levels_are_not(tmp_path, levels):
    for read in readers(levels, tmp_path):
        assert len(read().factors.levels(0)) == len(levels)

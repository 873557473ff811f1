import numpy as np
import pandas as pd
import polars as pl
import pytest

from reference.studies import Sample, calls_of, write
from tuplestat import io
from tuplestat._data._prepare import prepare_study

SAMPLE = Sample()
FLIPPED = ~SAMPLE.is_case
FRAME = pd.DataFrame({"who": SAMPLE.ids, "asthma": FLIPPED.astype(int)})[::-1]
PLINK = [f"F{i // 3} {SAMPLE.ids[i]} {1 + FLIPPED[i]}" for i in reversed(SAMPLE.rows)]


@pytest.mark.parametrize(
    "make",
    [
        lambda _: FRAME,
        lambda _: FRAME.set_index("who"),
        lambda _: FRAME.set_index("who").asthma.rename_axis(None),
        lambda _: pl.from_pandas(FRAME),
        lambda _: FRAME[["asthma", "who"]],
        lambda _: FRAME.rename(columns={"who": "sample"}).assign(ID=range(70)),
        lambda folder: write(folder / "p.txt", PLINK),
        lambda folder: write(folder / "p.txt", ["#FID IID asthma", *PLINK]),
        lambda folder: write(folder / "p.txt", [line.split(" ", 1)[1] for line in PLINK]),
        lambda folder: write(folder / "p.csv", FRAME.to_csv().splitlines()),
    ],
)
def test_joined_by_id_and_not_by_position(tmp_path, make):
    study = io.read_study(SAMPLE.write_vcf(tmp_path), phenotypes=make(tmp_path))
    assert np.array_equal(study.is_case, FLIPPED)


def test_numbers_in_the_index_can_be_ids(tmp_path):
    path = SAMPLE.write_bed(tmp_path)
    write(tmp_path / "s.fam", (f"0 {100 + i} 0 0 0 -9" for i in SAMPLE.rows))
    for phenotypes in (
        pd.Series(FLIPPED, np.arange(100, 170)).rename_axis("ID")[::-1],
        pd.DataFrame({"ID": np.arange(100.0, 170), "y": FLIPPED}),
    ):
        assert np.array_equal(io.read_study(path, phenotypes=phenotypes).is_case, FLIPPED)


def test_unmatched_ids_are_reported_and_strata_come_from_the_table(tmp_path):
    lines = SAMPLE.write_phenotypes(tmp_path).read_text().splitlines()
    table = write(tmp_path / "p.csv", [*lines[:-1], "stranger,unsure,site9"])
    study = io.read_study(SAMPLE.write_bed(tmp_path), phenotypes=table, strata="Site")
    assert calls_of(study) == {name: calls[1:] for name, calls in SAMPLE.calls().items()}
    assert study.strata.tolist() == [i % 3 for i in range(1, 70)]
    assert study.notes == (
        "Joined p.csv by 'sample'. It has 1 row with no genotypes.",
        "Left out 1 subject with no row in p.csv.",
    )


def test_an_exposure_does_not_become_the_response_unasked(tmp_path):
    smoke = FRAME.rename(columns={"asthma": "smoke"})
    for path, own in (
        (SAMPLE.write_bed(tmp_path), "PHENOTYPE"),
        (SAMPLE.write_csv(tmp_path), "status"),
    ):
        with pytest.raises(ValueError, match=f"It could be '{own}', 'smoke'"):
            io.read_study(path, phenotypes=smoke)
        assert io.read_study(path, phenotypes=smoke, groups="Smoke").response == own
        assert io.read_study(path, phenotypes=smoke.assign(smoke=range(70))).response == own
    replaced = io.read_study(path, phenotypes=FRAME.rename(columns={"asthma": "outcome"}))
    assert np.array_equal(replaced.is_case, FLIPPED)


@pytest.mark.parametrize(
    "lines",
    [
        ['"x"', '"S001"', '"S002"', '"S003"'],
        ["S001,S002,S003"],
        ["ID;reason", "S001;low call rate", "S002;twin", "S003;twin"],
        ["F0 S001", "F0 S002", "F1 S003", "S004 absent"],
    ],
)
def test_lists_of_subjects_as_people_save_them(tmp_path, lines):
    listed = write(tmp_path / "list.txt", lines)
    for path in (SAMPLE.write_bed(tmp_path), SAMPLE.write_csv(tmp_path)):
        study = io.read_study(path, exclude_subjects=listed)
        assert set(SAMPLE.ids) - set(study.subject_ids) == {"S001", "S002", "S003"}
    with pytest.raises(ValueError, match="None of the listed subjects"):
        io.read_study(path, subjects=["nobody"])


def test_relatives_and_repeated_ids_are_reported_until_groups_join_them(tmp_path):
    path = SAMPLE.write_bed(tmp_path)
    assert io.read_study(path).notes == ()
    lines = [SAMPLE.pedigree(i) for i in SAMPLE.rows]
    lines[2], lines[69] = lines[2].replace(" 0 0 ", " S000 S001 "), lines[68]
    write(tmp_path / "s.fam", lines)
    study = io.read_study(path)
    with pytest.raises(ValueError, match=r"'F22 S068'.*groups="):
        prepare_study(study)
    assert "3 subjects in families" in study.notes[0]
    assert prepare_study(study, groups="FID").notes == ()


def test_a_table_cut_within_its_last_label(tmp_path):
    table = SAMPLE.write_phenotypes(tmp_path)
    whole = table.read_bytes()
    table.write_bytes(whole[:-1])
    assert io.read_study(SAMPLE.write_bed(tmp_path), phenotypes=table).n_subjects == 70
    table.write_bytes(whole[:-3])
    with pytest.raises(ValueError, match="seems truncated: it ends in 'sit'"):
        io.read_study(tmp_path / "s.bed", phenotypes=table)


def test_ids_that_repeat_across_families_are_joined_with_the_family(tmp_path):
    path = SAMPLE.write_bed(tmp_path)
    write(tmp_path / "s.fam", (f"F{i // 3} {i % 3} 0 0 0 -9" for i in SAMPLE.rows))
    lines = [f"F{i // 3} {i % 3} {1 + FLIPPED[i]}" for i in reversed(SAMPLE.rows)]
    study = io.read_study(path, phenotypes=write(tmp_path / "p.txt", lines))
    assert np.array_equal(study.is_case, FLIPPED)


@pytest.mark.parametrize(
    ("phenotypes", "message"),
    [
        (pd.concat([FRAME, FRAME[:1]]), "Duplicate subject IDs.*'S069'"),
        (FRAME.assign(who=FRAME.who + "x"), "No ID of s.bed"),
        (FRAME.assign(eczema=FRAME.asthma), "'asthma', 'eczema'"),
        (FLIPPED, "with subject IDs"),
    ],
)
def test_refusals(tmp_path, phenotypes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        io.read_study(SAMPLE.write_bed(tmp_path), phenotypes=phenotypes)

"""Subjects are never matched by position or by score where they have IDs."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

from reference.studies import Sample, write
from tuplestat import io, mdr
from tuplestat._data._prepare import prepare_study

NAMED, NUMBERED = Sample(), Sample()
NUMBERED.ids = [str(i + 1) for i in NUMBERED.rows]
ORDER = np.random.default_rng(0).permutation(70)
STATUS = pd.DataFrame({"ID": np.arange(1, 71), "y": ~NUMBERED.is_case}).iloc[ORDER]
SITE = pd.Series(np.arange(70) // 35, NAMED.ids, name="site")


@pytest.mark.parametrize("key", ["ID", "IID", "Sample ID"])
@pytest.mark.parametrize("first", [0, 1])
def test_a_named_id_column_beats_row_numbers(tmp_path, key, first):
    table = STATUS.rename(columns={"ID": key})[:60].set_axis(range(first, first + 60))
    table.to_csv(tmp_path / "p.csv")
    study = io.read_study(NUMBERED.write_vcf(tmp_path), phenotypes=tmp_path / "p.csv")
    assert np.array_equal(study.is_case, ~NUMBERED.is_case[np.sort(ORDER[:60])])
    assert study.notes[0] == f"Joined p.csv by {key!r}."


@pytest.mark.parametrize(
    "table",
    [STATUS.rename(columns={"ID": "who"}), STATUS[["y"]], STATUS.assign(sample=range(1, 71))],
)
def test_two_readings_of_the_key_are_asked_about(tmp_path, table):
    table.set_axis(range(1, 71)).to_csv(tmp_path / "p.csv")
    with pytest.raises(ValueError, match=r"not clear which column.*id_column="):
        io.read_study(NUMBERED.write_vcf(tmp_path), phenotypes=tmp_path / "p.csv")


@pytest.mark.parametrize(
    "lines",
    [
        ["ID,age", "17,45", "20,61", "33,52"],
        ["age;Subject ID", "45;17", "61;20", ";33"],
        ["Withdrawn in May", "ID\tage", "17\t45", "20\t61", "33\t52"],
        ['"","ID"', '"1",17', '"2",20', '"3",33'],
        ['"","x"', '"1",17', '"2",20', '"3",33'],
        ['"ID" "age"', '"1" 17 45', '"2" 20 61', '"3" 33 52'],
        ["17.0", "20.0", "33.0"],
        ["#FID IID", "F5 17", "F6\t20", "F10 33"],
        ["#IID", "17", "20", "33"],
        ["F5 17", "F6 20", "F10 33"],
        ["# withdrawn", "17 moved", "20 died", "33"],
    ],
)
def test_the_listed_subjects_and_no_others_are_dropped(tmp_path, lines):
    listed = write(tmp_path / "list.txt", lines)
    for path in (NUMBERED.write_bed(tmp_path), NUMBERED.write_csv(tmp_path)):
        study = io.read_study(path, exclude_subjects=listed)
        assert set(NUMBERED.ids) - set(study.subject_ids) == {"17", "20", "33"}
        assert study.notes == ("Left out 3 subjects by request.",)


def test_lists_as_frames_and_workbooks_and_in_doubt(tmp_path):
    path, frame = NUMBERED.write_csv(tmp_path), pd.DataFrame({"age": [45, 61], "ID": [17, 20]})
    frame.to_excel(tmp_path / "list.xlsx", index=False)
    for listed in (frame, frame.ID, tmp_path / "list.xlsx"):
        assert io.read_study(path, exclude_subjects=listed).n_subjects == 68
    assert "is empty" in io.read_study(path, exclude_subjects=[]).notes[0]
    with pytest.raises(ValueError, match="Both of the first two columns"):
        io.read_study(path, exclude_subjects=write(tmp_path / "l.csv", ["17,45", "99,61", "98,52"]))
    with pytest.raises(TypeError, match="exclude_subjects takes"):
        io.read_study(path, exclude_subjects=NUMBERED.is_case)
    bed = NAMED.write_bed(tmp_path)
    write(tmp_path / "s.fam", (f"F{i // 2} {1 + i % 2} 0 0 0 {1 + i % 2}" for i in NAMED.rows))
    with pytest.raises(ValueError, match="several families"):
        io.read_study(bed, exclude_subjects=["1"])


def test_the_family_counts_when_both_sides_have_one(tmp_path):
    path = NAMED.write_ped(tmp_path)
    lines = [f"other {name} {1 + i % 2}" for i, name in enumerate(NAMED.ids)]
    for header in ([], ["FID IID status"]):
        with pytest.raises(ValueError, match=r"No ID.*family"):
            io.read_study(path, phenotypes=write(tmp_path / "p.txt", header + lines))
    lines[:6] = [f"F{i // 3} {NAMED.ids[i]} {1 + i % 2}" for i in range(6)]
    study = io.read_study(path, phenotypes=write(tmp_path / "p.txt", lines))
    assert study.subject_ids == tuple(NAMED.ids[:6])
    assert "by 'FID' and 'IID'" in study.notes[0]


def test_ids_that_passed_through_floats(tmp_path):
    STATUS.astype({"ID": float}).to_csv(tmp_path / "p.csv", index=False)
    study = io.read_study(NUMBERED.write_vcf(tmp_path), phenotypes=tmp_path / "p.csv")
    assert np.array_equal(study.is_case, ~NUMBERED.is_case)


@pytest.mark.parametrize("role", ["strata", "groups"])
def test_a_series_is_aligned_by_id(tmp_path, role):
    path, shuffled = NAMED.write_bed(tmp_path), SITE.iloc[ORDER]
    families = [f"F{i // 3}" for i in ORDER]
    X, y = NAMED.dosages % 3, NAMED.is_case
    for study in (
        io.read_study(path, **{role: shuffled}),
        prepare_study(io.read_study(path), **{role: shuffled}),
        prepare_study(io.read_study(path), **{role: shuffled.set_axis([families, shuffled.index])}),
        io.make_study(X, y, subject_ids=NAMED.ids, **{role: shuffled}),
        prepare_study(io.make_study(pd.DataFrame(X, NAMED.ids), y), **{role: shuffled}),
        prepare_study(pd.DataFrame(X).assign(who=NAMED.ids), y, **{role: shuffled}),
    ):
        assert getattr(study, role).tolist() == SITE.tolist()


def test_an_index_that_cannot_be_aligned_is_refused(tmp_path):
    X, y = NAMED.dosages % 3, NAMED.is_case
    for call, message in (
        (lambda: prepare_study(io.make_study(X, y), strata=SITE), "no subject IDs"),
        (lambda: prepare_study(X, pd.Series(y, NAMED.ids), strata=SITE[::-1]), "different orders"),
        (lambda: prepare_study(pd.DataFrame(X, NUMBERED.ids), y, strata=SITE), "different indexes"),
        (lambda: io.read_study(NUMBERED.write_bed(tmp_path), strata=STATUS.y), "lacks the subj"),
    ):
        with pytest.raises(ValueError, match=message):
            call()


def test_strata_are_crossed_and_named(tmp_path):
    study = io.read_study(NAMED.write_bed(tmp_path), phenotypes=SITE, response="PHENOTYPE")
    crossed = prepare_study(study, strata=["site", "sex"])
    assert crossed.settings["strata"] == ("site", "SEX")
    labels = [crossed.strata_labels[code] for code in crossed.strata]
    assert labels == [f"{i // 35}, {1 + i % 2}" for i in NAMED.rows]
    with pytest.raises(ValueError, match="missing=-9"):
        prepare_study(study, strata=SITE.replace(0, -9))
    with pytest.raises(ValueError, match="groups takes one column"):
        prepare_study(study, groups=["site", "FID"])


def test_repeated_ids_need_groups_that_cover_them(tmp_path):
    header, *rows = NAMED.table()
    study = io.read_study(write(tmp_path / "a.csv", map(",".join, [header, *rows, *rows])))
    for groups in (None, np.arange(140) // 2):
        with pytest.raises(ValueError, match=r"More than one row has the ID 'S000'.*groups="):
            mdr.search(study, groups=groups)
    assert prepare_study(study, groups="ID").groups.max() == 69


def test_no_id_or_small_stratum_reaches_a_result(tmp_path):
    table = pd.DataFrame({"ID": [*NAMED.ids[2:], "stranger"], "site": ["Tinyville", *"ab" * 34]})
    study = io.read_study(
        NAMED.write_bed(tmp_path), phenotypes=table, strata="site", exclude_subjects=["ghost"]
    )
    result = mdr.search(study, folds=2)
    assert len(study.notes) == 4
    for text in (json.dumps(result.to_dict()), str(pickle.dumps(result))):
        assert not any(word in text for word in ("S000", "S001", "stranger", "ghost", "Tinyville"))


@pytest.mark.parametrize("rows", [slice(None), slice(1, None)])
@pytest.mark.parametrize("columns", ["y", ["y"], ["y", "age"]])
def test_phenotypes_are_not_joined_by_a_frames_row_numbers(tmp_path, rows, columns):
    table = STATUS.reset_index(drop=True).assign(y=lambda x: x.y + 1, age=0.5)[rows]
    path = NUMBERED.write_vcf(tmp_path)
    with pytest.raises(ValueError, match=r"only number the rows|no column of subject IDs"):
        io.read_study(path, phenotypes=table[columns], response="y")
    study = io.read_study(path, phenotypes=table.set_index("ID")[columns], response="y")
    assert study.n_subjects == len(table)


def small_frame(n=70):
    calls = np.random.default_rng(0).integers(3, size=(n, 3))
    return pd.DataFrame(calls, columns=[*"abc"]).assign(y=np.arange(n) % 2)


def test_a_frame_with_repeated_ids_is_not_searched():
    once = small_frame().assign(ID=NAMED.ids)
    twice = pd.concat([once, once])
    for frame, options in (
        (twice.set_index("ID"), {}),
        (twice.set_index("ID").rename_axis(None), {}),
        (twice.assign(FID="F").set_index(["FID", "ID"]), {}),
        (twice, {"exclude": ["ID"]}),
    ):
        with pytest.raises(ValueError, match="More than one row has the ID"):
            mdr.search(frame, "y", **options)
    assert prepare_study(twice, "y", groups="ID").n_subjects == 140
    assert prepare_study(twice.drop(columns="ID"), "y").n_subjects == 140
    families = twice.assign(FID=np.repeat(["F", "G"], 70))
    assert prepare_study(families, "y", exclude=["FID", "ID"]).n_subjects == 140


def test_an_index_from_zero_that_could_be_the_ids_is_refused():
    frame, site = small_frame(), pd.Series(np.arange(70) // 35, ORDER)
    study = io.make_study(frame.to_numpy(), 3, subject_ids=ORDER)
    with pytest.raises(ValueError, match="may number the rows or hold the subjects' IDs"):
        prepare_study(study, strata=site.sort_index())
    named = prepare_study(study, strata=site.sort_index().rename_axis("ID"))
    assert np.array_equal(named.strata, site)
    in_order = io.make_study(frame.to_numpy(), 3, subject_ids=range(70))
    assert np.array_equal(
        prepare_study(in_order, strata=site.sort_index()).strata, site.sort_index()
    )


@pytest.mark.parametrize("key", ["ID", "IID", "who"])
def test_covariates_with_a_column_of_ids_are_joined_by_it(key):
    frame = small_frame()
    shuffled = SITE.iloc[ORDER].rename_axis(key).reset_index()
    options = {"subject_ids": NAMED.ids, "strata": "site"}
    study = io.make_study(frame, "y", covariates=shuffled, **options)
    assert np.array_equal(study.strata, SITE)
    with pytest.raises(ValueError, match="more than once"):
        io.make_study(frame, "y", covariates=pd.concat([shuffled, shuffled[:1]]), **options)
    with pytest.raises(ValueError, match="none of the subjects' IDs"):
        io.make_study(frame, "y", covariates=shuffled[["site"]].assign(ID=ORDER), **options)


def test_a_dict_of_covariates_is_joined_by_its_ids():
    def strata(covariates):
        options = {"subject_ids": NAMED.ids, "strata": "site"}
        return io.make_study(small_frame(), "y", covariates=covariates, **options).strata

    shuffled = SITE.iloc[ORDER].rename_axis("ID").reset_index()
    lists = shuffled.to_dict("list")
    for given in (lists, dict(shuffled), {**lists, "site": SITE}):
        assert np.array_equal(strata(given), SITE)
    for site in (lists["site"][1:], shuffled.site[::-1]):
        with pytest.raises(ValueError, match="differ in length or in index"):
            strata({"ID": shuffled.ID, "site": site})


@pytest.mark.parametrize("n", [8, 32, 33])
def test_the_ids_of_a_small_study_are_not_searched_or_saved(n):
    frame = small_frame(n).assign(who=[f"person{k}" for k in range(n)])
    found = mdr.search(frame, "y", order=1, folds=2)
    assert ("who",) not in found.sets
    assert b"person1" not in pickle.dumps(found)
    numbered = small_frame(min(n, 32)).assign(ID=lambda x: x.index + 1001)
    assert prepare_study(numbered, "y").names == ("a", "b", "c")


@pytest.mark.parametrize("name", ["famid", "Family ID"])
def test_the_family_counts_under_its_other_names(tmp_path, name):
    table = pd.DataFrame({name: "other", "IID": NAMED.ids, "y": NAMED.is_case})
    with pytest.raises(ValueError, match=r"family \(FID\) must match"):
        io.read_study(NAMED.write_bed(tmp_path), phenotypes=table)


def test_the_classifier_scores_by_the_index_of_y():
    pytest.importorskip("sklearn")
    X = small_frame().drop(columns="y").set_axis(NAMED.ids)
    y = (X.a + X.b) % 2
    model = mdr.MDRClassifier().fit(X, y)
    assert model.score(X, y) == model.score(io.make_study(X, y), y.iloc[ORDER]) == 1
    with pytest.raises(ValueError, match="same index in different orders"):
        model.score(X, y.iloc[ORDER])


def test_the_regressor_scores_by_the_index_of_y():
    pytest.importorskip("sklearn")
    X = small_frame().drop(columns="y").set_axis(NAMED.ids)
    y = X.a * X.b + np.linspace(0, 0.1, 70)
    model = mdr.MDRRegressor().fit(X, y)
    assert model.score(io.make_study(X, y), y.iloc[ORDER]) == model.score(X, y)
    with pytest.raises(ValueError, match="same index in different orders"):
        model.score(X, y.iloc[ORDER])

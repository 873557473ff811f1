"""What a search result shows and keeps."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from reference.mdr_population import Population
from tuplestat import io, load, mdr
from tuplestat._data._prepare import prepare_study


@pytest.fixture
def frame():
    population = Population(n=900, n_snps=6, interaction=0.9, missing=0.02)
    X, y, _ = population.draw(np.random.default_rng(0))
    letters = np.array(["AA", "AG", "GG", None], dtype=object)[np.where(X < 0, 3, X)]
    return pd.DataFrame(letters, columns=[f"rs{j}" for j in range(6)]).assign(
        flat=1, status=np.where(y, "case", "control")
    )


def words(result):
    return " ".join(str(result).split())


def test_rule_is_the_cross_tabulation(frame):
    rule = mdr.search(frame, "status").rule(0)
    counts = pd.crosstab([frame.rs0, frame.rs1], frame.status)
    assert rule.index.names == ["rs0", "rs1"]
    assert rule.index.tolist() == counts.index.tolist()
    assert rule[["cases", "controls"]].to_numpy().tolist() == counts.to_numpy().tolist()
    shares = counts / counts.sum()
    assert (rule["risk"] == "high").tolist() == (shares["case"] > shares["control"]).tolist()


def test_report_says_what_was_done_and_what_it_means(frame):
    found = mdr.search(frame, "status", order=[1, 2, 3])
    text, n_cases = words(found), (frame.status == "case").sum()
    low, high = found.confidence_interval(scale="accuracy")
    row = found.sets.index(("rs0", "rs1"))
    for part in (
        f"900: {n_cases} cases (status = case)",
        "flat (constant)",
        "6 of order 1, 15 of order 2, 20 of order 3",
        f"Subjects rs0 x rs1 {found.balanced_accuracy[row]:.3f} {low[row]:.3f} to {high[row]:.3f}",
        "is shown to beat chance, allowing for the 41 sets searched",
        "is shown to do better than any of its subsets",
    ):
        assert part in text
    assert "is not shown to beat chance" in words(mdr.search(frame, "status", exclude=["rs0"]))


def test_report_exposes_a_main_effect():
    X, y, _ = Population(n_snps=8, main_effect=1.2).draw(np.random.default_rng(1))
    alone = 1 - mdr.evaluate(X, y, sets=[(0,)]).fit_error[0] / 4
    text = words(mdr.search(X, y))
    assert f"best single factor, 0, has a whole-sample accuracy of {alone:.3f}" in text
    assert "If 0 is a confounder" in text


def test_names_stay_text_in_html(frame):
    html = mdr.search(frame.rename(columns={"rs0": "<script>"}), "status")._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script>" not in html


def test_frame_and_dict(frame):
    study = prepare_study(frame, "status")
    loci = {
        "chromosome": np.array(list("112233")),
        "position": np.arange(6) * 1000,
        "allele_1": np.full(6, "A"),
        "allele_2": np.full(6, "G"),
    }
    named = mdr.evaluate(replace(study, variants=loci), sets=[("rs4",), ("rs0", "rs1")])
    table = named.to_frame()
    assert table["set"].tolist() == named.sets
    assert table["factor_1_chromosome"].tolist() == ["3", "1"]
    assert table["factor_2_position"].tolist() == [None, 1000]
    assert_allclose(table[["error_low", "error_high"]].T, named.confidence_interval())
    summary = json.loads(json.dumps(named.to_dict(), allow_nan=False))
    assert summary["sets"] == [["rs4"], ["rs0", "rs1"]]
    assert summary["rule"]["cell"][1] == ["AA", "AG"]
    assert summary["study"]["left_out"] == {"flat": "constant"}
    for part in (named.compare(0, 1), named.joint_test()):
        assert json.loads(json.dumps(part.to_dict()))["pvalue"] == part.pvalue
        assert str(pickle.loads(pickle.dumps(part))) == str(part)
        assert "low" in part.to_frame()


def test_a_pickle_holds_no_subjects_and_takes_them_back(frame):
    found = mdr.search(frame, "status", order=[1, 2, 3])
    loaded = pickle.loads(pickle.dumps(found))
    assert loaded.design is None
    assert str(loaded) == str(found)
    assert loaded.to_dict() == found.to_dict()
    with pytest.raises(ValueError, match="data=study"):
        loaded.compare(0, 1)
    study = prepare_study(frame, "status")
    for data in (study, (frame, "status"), (frame.iloc[::-1, :6], frame.status[::-1])):
        assert_allclose(loaded.covariance(data=data), found.covariance(), atol=1e-15)
    with pytest.raises(ValueError, match="same subjects"):
        loaded.covariance(data=(frame[1:], "status"))
    with pytest.raises(TypeError, match="Study or"):
        loaded.covariance(data=frame)


def test_a_pickle_keeps_what_groups_did_to_the_intervals():
    X, y, options = Population(n_snps=6, family_sizes=(5,)).draw(np.random.default_rng(2))
    found = mdr.search(X, y, **options)
    loaded = pickle.loads(pickle.dumps(found))
    assert_allclose(loaded.confidence_interval(), found.confidence_interval())
    with pytest.raises(ValueError, match="strata or groups"):
        loaded.covariance(data=(X, y))
    data = {"X": X, "y": y, "groups": options["groups"]}
    assert_allclose(loaded.covariance(data=data), found.covariance())


def test_a_saved_result_reads_a_study_as_the_search_did(frame, tmp_path):
    extra = {"age": np.linspace(20, 70, 900), "centre": np.arange(900) % 3}
    frame.assign(**extra).to_csv(tmp_path / "study.csv", index=False)
    study = io.read_study(tmp_path / "study.csv", response="status")
    found = mdr.search(study, bins=3, strata="centre")
    found.save(tmp_path / "found.npz")
    assert_allclose(load(tmp_path / "found.npz").covariance(data=study), found.covariance())


def test_a_pickle_refuses_other_groups():
    X, y, options = Population(n_snps=6, family_sizes=(5,)).draw(np.random.default_rng(2))
    loaded = pickle.loads(pickle.dumps(mdr.search(X, y, **options)))
    with pytest.raises(ValueError, match="groups them differently"):
        loaded.covariance(data={"X": X, "y": y, "groups": np.arange(len(y)) % 200})


def test_report_points_out_calls_that_fail_in_one_class(frame):
    assert "missing call in" not in words(mdr.search(frame, "status"))
    frame.loc[frame.index[frame.status == "case"][::4], "rs0"] = None
    study = io.make_study(frame, "status", keep_uneven_calls=True)
    assert "rs0 x rs1 has a missing call in" in words(mdr.search(study))


def test_report_does_not_promote_a_small_set_that_shows_nothing(frame):
    text = words(mdr.search(frame, "status", order=[1, 2], exclude=["rs0", "rs1"]))
    assert "told from the best, but its interval does not show that it beats chance" in text


def test_names_may_be_tuples(frame):
    X = frame.iloc[:, :6].set_axis(pd.MultiIndex.from_product([["a", "b"], range(3)]), axis=1)
    assert mdr.search(X, frame.status).to_frame()["factor_2"][0] == ("a", 1)

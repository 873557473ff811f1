"""What a discovery tells, on studies whose truth is known."""

import json
import pickle
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tuplestat
from tuplestat import io, mdr, simulate
from tuplestat.cli import main

DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.exists(), reason="needs the public data")
XOR = [[0.1, 0.35, 0.1], [0.35, 0.1, 0.35], [0.1, 0.35, 0.1]]
ADDITIVE = 1 / (1 + np.exp(2.5 - 0.8 * np.add.outer(np.arange(3), np.arange(3))))


def words(result):
    return " ".join(str(result).split())


def placed(study, spacing=2_000_000):
    n = study.X.shape[1]
    return io.make_study(
        np.take(["AA", "AG", "GG"], study.X),
        study.y,
        names=[f"rs{j}" for j in range(n)],
        chromosome=1 + np.arange(n) // 20,
        position=spacing * (1 + np.arange(n) % 20),
    )


@pytest.mark.parametrize(
    ("penetrance", "said", "unsaid"),
    [
        (XOR, ["1 interaction: rs3 x rs30"], ["main effect", "act together"]),
        (ADDITIVE, ["No interaction", "act together: rs3 x rs30", "2 main effects"], ["haplotype"]),
        (np.full((3, 3), 0.2), ["Nothing was found"], ["No interaction was"]),
    ],
)
def test_the_report_says_what_was_found(penetrance, said, unsaid):
    study = simulate.study(800, 800, 40, penetrance=penetrance, causal=[3, 30])
    text = words(mdr.discover(placed(study)))
    assert [phrase for phrase in said if phrase not in text] == []
    assert [phrase for phrase in unsaid if phrase in text] == []


def test_a_search_does_not_take_main_effects_for_an_interaction():
    study = simulate.study(3000, 3000, 8, penetrance=ADDITIVE)
    found = mdr.search(study.X, study.y, order=[1, 2])
    row = found.sets.index((0, 1))
    assert found.gain_interval().low[row] > 0
    assert found.to_frame()["interaction_pvalue"][row] > 0.05
    assert np.isnan(found.pvalue()[found.sets.index((0,))])
    assert "not shown to interact" in words(found)


def test_nearby_sets_are_never_more_than_possible_haplotypes():
    study = placed(simulate.study(800, 800, 40, penetrance=XOR, causal=[3, 4]), 600_000)
    found = mdr.discover(study)
    assert ("rs3", "rs4") not in found.sets
    assert found.nearby["set"][0] == ("rs3", "rs4")
    assert found.rule(("rs3", "rs4"))["cases"].sum() == 800
    assert "No interaction was found. Possible haplotypes: rs3 x rs4" in words(found)
    assert mdr.discover(study, window=500_000).sets[0] == ("rs3", "rs4")
    for text in map(words, (mdr.search(study), mdr.permutation_test(study, n_resamples=19))):
        assert "No more than possible haplotypes: rs3 x rs4" in text
        assert "factors interact" not in text


def test_the_window_grows_with_the_linkage():
    reaches = [
        mdr.discover(placed(simulate.study(300, 300, 200, linkage=linkage), 1_000_000), top=3).reach
        for linkage in (0, 0.7)
    ]
    assert reaches[0] == 1_000_000
    assert reaches[1] >= 4_000_000


def test_the_table_has_what_a_paper_needs():
    study = simulate.study(500, 700, 40, penetrance=XOR, causal=[3, 30], frequencies=0.4)
    found = mdr.discover(placed(study))
    row, rule = found.to_frame().iloc[0], found.rule(0).groupby("risk").sum()
    assert (row["factor_2"], row["factor_2_chromosome"]) == ("rs30", "2")
    assert row["factor_2_position"] == 22_000_000
    assert row["factor_1_maf"] == pytest.approx(study.X[:, 3].mean() / 2)
    assert row["r2"] == pytest.approx(np.corrcoef(study.X[:, 3], study.X[:, 30])[0, 1] ** 2)
    assert (row["high_risk_cases"], row["low_risk_controls"]) == (rule.iloc[0, 0], rule.iloc[1, 1])
    odds = rule["cases"] / rule["controls"]
    assert row["odds_ratio"] == pytest.approx(odds["high"] / odds["low"])
    low, high = found.confidence_interval(scale="accuracy")
    assert low[0] < study.true_balanced_accuracy([3, 30]) < high[0]


@pytest.mark.parametrize("spacing", [2_000_000, 10])
def test_a_stored_discovery_tells_and_draws_the_same(spacing, tmp_path):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    study = simulate.study(400, 400, 20 if spacing == 10 else 40, penetrance=XOR, causal=[3, 13])
    found = mdr.discover(placed(study, spacing), covariates=np.arange(800) % 7)
    assert bool(found.sets) == (spacing > 10)
    found.save(tmp_path / "found")
    for opened in (tuplestat.load(tmp_path / "found"), pickle.loads(pickle.dumps(found))):
        assert str(opened) == str(found)
        assert json.dumps(opened.to_dict()) == json.dumps(found.to_dict())
        assert opened.singles.equals(found.singles)
        for kind in ("map", "qq", "sets", "rule"):
            assert opened.plot(kind).has_data()
        pyplot.close("all")


def two_populations(rng):
    population = np.arange(800) % 2
    frequencies = np.clip(rng.uniform(0.2, 0.8, 1200) + rng.normal(0, 0.1, (2, 1200)), 0.05, 0.95)
    X = rng.binomial(2, frequencies[population]).astype(np.int8)
    return X, rng.random(800) < 0.3 + 0.4 * population, population


def test_components_are_taken_when_the_single_snps_are_inflated():
    X, y, population = two_populations(np.random.default_rng(0))
    found, raw = mdr.discover(X, y, top=5), mdr.discover(X, y, top=5, pcs=0)
    assert raw.inflation > 2
    assert "The single factors are inflated" in words(raw)
    assert 0.8 < found.inflation < 1.2
    assert f"inflation factor of {raw.inflation:.2f}, so 10 principal components" in words(found)
    assert "Nothing was found" in words(found)
    assert "principal" not in words(mdr.discover(X, y, top=5, covariates=population))


def test_a_search_and_its_test_adjust_too():
    X, y, population = two_populations(np.random.default_rng(1))
    options = {"order": 1, "among": range(200), "n_resamples": 99}
    assert mdr.permutation_test(X, y, **options).pvalue[0] == 0.01
    noisy = population + np.random.default_rng(2).normal(0, 0.05, 800)
    for adjustment in ({"pcs": 2}, {"covariates": noisy}):
        tested = mdr.permutation_test(X, y, **options, **adjustment)
        assert tested.pvalue.min() > 0.05
        loaded = pickle.loads(pickle.dumps(tested.found))
        data = {"X": X, "y": y, "covariates": adjustment.get("covariates")}
        assert loaded.compare(0, 1, data=data).pvalue == tested.found.compare(0, 1).pvalue


def test_folds_in_a_series_are_aligned_or_refused():
    study, ids = simulate.study(50, 50, 5), [f"s{i}" for i in range(100)]
    folds = pd.Series(np.random.default_rng(0).integers(3, size=100), ids)
    named = io.make_study(study.X, study.y, subject_ids=ids)
    assert mdr.search(named, folds=folds[::-1]).error.tolist() == pytest.approx(
        mdr.search(named, folds=folds.to_numpy()).error.tolist()
    )
    with pytest.raises(ValueError, match="different orders"):
        mdr.search(pd.DataFrame(study.X, ids), study.y, folds=folds[::-1])


def test_the_command_gives_what_python_gives(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    study = simulate.study(300, 300, 30, penetrance=XOR, causal=[3, 20])
    frame = pd.DataFrame(study.X).add_prefix("rs").assign(age=np.arange(600) % 41, status=study.y)
    frame.to_csv("study.csv", index=False)
    Path("gene.txt").write_text("rs20\nrs21\n")
    command = "discover study.csv --response status --covariates age --between rs1,rs3 @gene.txt"

    def run(line):
        assert main(line.split()) == 0
        return capsys.readouterr().out

    between = ["rs1", "rs3"], ["rs20", "rs21"]
    found = mdr.discover(frame, "status", covariates="age", between=between)
    printed = json.loads(run(f"{command} --json"))
    assert printed["sets"] == [[*members] for members in found.sets]
    assert printed["interaction_pvalue"] == pytest.approx(found.pvalue(adjusted=False).tolist())
    assert json.loads(run(f"{command} --dry-run --json"))["n_sets"] == 4
    for number in (1, 2):
        run(f"{command} --shard {number}/2 --output part{number}")
    assert run("merge part1 part2 --rule") == run(f"{command} --rule --tsv table.tsv")
    assert pd.read_csv("table.tsv", sep="\t")["factor_1"][0] == "rs3"


@needs_data
def test_the_planted_effects_of_a_public_study_are_told_apart():
    study = io.read_study(DATA / "studies" / "main_effect.bed")
    pairs, triples = mdr.discover(study), mdr.discover(study, order=3)
    assert pairs.singles.query("pvalue_adjusted < 0.05")["factor"].tolist() == ["M0P1"]
    assert [s for s, p in zip(pairs.sets, pairs.pvalue(), strict=True) if p < 0.05] == [
        ("M1P2", "M1P3")
    ]
    assert triples.sets[0] == ("M2P4", "M2P5", "M2P6")
    assert triples.pvalue()[0] < 1e-6


def test_chosen_snps_are_adjusted_by_the_whole_study():
    X, y, _ = two_populations(np.random.default_rng(3))
    chosen = mdr.discover(X, y, among=range(100), top=3)
    assert "10 principal components" in words(chosen)
    assert (
        chosen.pvalue().tolist()
        == mdr.discover(X, y, among=range(100), top=3, pcs=10).pvalue().tolist()
    )
    with pytest.raises(ValueError, match="would take up the effects of these 100 SNPs"):
        mdr.discover(X[:, :100], y, pcs=10)


def test_long_linkage_shows_in_one_region_too():
    study = placed(simulate.study(300, 300, 16, frequencies=0.4, linkage=0.95), 500_000)
    assert mdr.discover(study).reach >= 8_000_000


def test_many_small_cells_keep_the_size():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    X = rng.integers(10, size=(400, 40))
    nominal = mdr.evaluate(X, y, sets=[*combinations(range(40), 2)]).pvalue(adjusted=False)
    assert 0.01 < np.mean(nominal <= 0.05) < 0.065


@needs_data
def test_placeholder_positions_stay_unknown_in_a_choice_of_snps():
    study = io.read_study(DATA / "studies" / "main_effect.bed")
    assert mdr.discover(study, among=["M1P2", "M1P3", "N1"]).sets[0] == ("M1P2", "M1P3")
    assert "Its factors interact" in words(mdr.evaluate(study, sets=[("M1P2", "M1P3")]))

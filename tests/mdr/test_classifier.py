import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from reference.mdr_population import Population
from tuplestat import io, mdr

pytest.importorskip("sklearn")

from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks


@pytest.fixture
def data():
    return Population(n=600, n_snps=6, interaction=1.5).draw(np.random.default_rng(0))[:2]


@parametrize_with_checks([mdr.MDRClassifier(), mdr.MDRClassifier(order=1, bins=3)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_importing_mdr_does_not_load_scikit_learn():
    code = "import sys; from tuplestat import mdr; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("penalty", [None, (1, 9)])
@pytest.mark.parametrize("labels", [(0, 1), ("control", "case"), ("x", "y")])
def test_predictions_follow_the_rule(data, labels, penalty):
    X, y = data
    model = mdr.MDRClassifier(penalty=penalty).fit(X, np.take(labels, y))
    risk = model.result_.rule(model.factors_)["risk"].to_dict()
    high = np.array([risk[tuple(cell)] == "high" for cell in X[:, model.factors_]], dtype=int)
    assert model.case_ == labels[1]
    assert model.predict(X).tolist() == np.take(labels, high).tolist()
    assert model.transform(X).tolist() == high[:, None].tolist()
    assert (model.classes_[model.predict_proba(X).argmax(1)] == model.predict(X)).all()


def test_unknown_cells_are_controls_and_genotypes_match_in_either_spelling(data):
    X, y = data
    frame = pd.DataFrame(np.take(["AA", "AG", "GG"], X[:, :2]), columns=["a", "b"])
    model = mdr.MDRClassifier().fit(frame, np.take(["control", "case"], y))
    new = pd.DataFrame({"a": ["GA", None, "TT"], "b": ["AA", "AG", "AG"]})
    assert model.predict(new).tolist() == ["case", "control", "control"]
    assert model.predict_proba(new)[1:] == pytest.approx(0.5)
    assert model.classes_[model.predict_proba(new).argmax(1)].tolist()[1:] == ["control"] * 2


def test_a_second_fit_forgets_the_first(data):
    X, y = data
    model = mdr.MDRClassifier().fit(X, y).fit(X[:, ::-1], 1 - y)
    fresh = mdr.MDRClassifier().fit(X[:, ::-1], 1 - y)
    assert model.factors_ == (4, 5)
    assert (model.predict_proba(X) == fresh.predict_proba(X)).all()
    assert model.result_.design is None


def test_continuous_columns_are_refused_or_cut_at_the_training_edges():
    X = np.random.default_rng(1).normal(size=(400, 2))
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0)
    with pytest.raises(ValueError, match="bins="):
        mdr.MDRClassifier().fit(X, y)
    model = mdr.MDRClassifier(bins=2).fit(X, y)
    assert model.predict([[5, 6], [7, -8], [9, 1]]).tolist() == [False, True, False]


def test_pipeline_and_grid_search(data):
    pipeline = make_pipeline(mdr.MDRClassifier(), LogisticRegression())
    grid = GridSearchCV(pipeline, {"mdrclassifier__order": [1, 2]}, cv=3, error_score="raise")
    assert grid.fit(*data).best_params_ == {"mdrclassifier__order": 2}
    assert grid.best_score_ > 0.75
    table = mdr.MDRClassifier().set_output(transform="pandas").fit_transform(*data)
    assert table.columns.tolist() == ["mdr_high_risk"]


def test_columns_and_codes_that_differ_from_training_are_noticed():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (200, 4)))
    model = mdr.MDRClassifier().fit(X, X[0] == X[1])
    with pytest.raises(ValueError, match="same order"):
        model.predict(X.iloc[:, ::-1])
    with pytest.warns(UserWarning, match="coded differently"):
        assert not model.predict(X + 10).any()


def test_a_study_serves_in_every_method(data):
    X, y = pd.DataFrame(data[0]).add_prefix("rs"), np.where(data[1], "case", "control")
    study = io.make_study(X.assign(constant=1), y)
    model, plain = mdr.MDRClassifier().fit(study), mdr.MDRClassifier().fit(X, y)
    assert (model.factors_, model.case_) == (plain.factors_, "case")
    for fitted, given in [(model, study), (model, X.iloc[:, ::-1]), (plain, study)]:
        np.testing.assert_array_equal(fitted.predict_proba(given), plain.predict_proba(X))
        np.testing.assert_array_equal(fitted.predict(given), plain.predict(X))
    assert model.score(study) == plain.score(X, y)
    np.testing.assert_array_equal(mdr.MDRClassifier().fit_transform(study), plain.transform(X))
    with pytest.raises(TypeError, match="own response"):
        model.fit(study, y)


def test_random_state_is_as_in_scikit_learn(data):
    def errors(random_state):
        return mdr.MDRClassifier(random_state=random_state).fit(*data).result_.error.tolist()

    for make in (int, np.random.RandomState, np.random.default_rng):
        assert errors(make(1)) == errors(make(1)) != errors(make(2))
    np.random.seed(1)  # noqa: NPY002
    assert errors(None) == errors(np.random.RandomState(1))
    for bad in ("one", -1, 1.5):
        with pytest.raises(ValueError, match="random_state"):
            errors(bad)

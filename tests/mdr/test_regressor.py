"""The scikit-learn regressor."""

import pickle

import numpy as np
import pandas as pd
import pytest

from tuplestat import io, mdr, simulate

pytest.importorskip("sklearn")

from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

XOR = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]


@parametrize_with_checks([mdr.MDRRegressor(), mdr.MDRRegressor(order=1, bins=5)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_it_predicts_cell_means():
    data = simulate.study(n_subjects=600, n_factors=8, means=XOR, causal=[2, 5])
    X, y = pd.DataFrame(data.X).add_prefix("s"), pd.Series(data.y)
    model = pickle.loads(pickle.dumps(mdr.MDRRegressor(order=[1, 2]).fit(X, y)))
    expected = y.groupby([X.s2, X.s5]).transform("mean")
    assert model.factors_ == ("s2", "s5")
    assert model.predict(X) == pytest.approx(expected)
    assert model.transform(X)[:, 0].tolist() == ((X.s2 + X.s5) % 2).tolist()
    assert model.predict(X.head(1).assign(s2=np.nan)) == pytest.approx([y.mean()])
    study = io.make_study(X, y)
    assert mdr.MDRRegressor().fit(study).score(study) == pytest.approx(model.score(X, y))
    assert GridSearchCV(model, {"order": [1, 2]}, cv=2).fit(X, y).best_params_ == {"order": 2}
    with pytest.raises(ValueError, match="Use MDRRegressor"):
        mdr.MDRClassifier().fit(study)


def test_a_lone_subject_is_not_given_away():
    X, y = np.append(np.arange(99) % 2, 2)[:, None], np.append(np.arange(99.0), 1e4)
    assert mdr.MDRRegressor(order=1).fit(X, y).predict([[2]]) == pytest.approx([49])

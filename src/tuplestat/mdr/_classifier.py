"""MDR as a scikit-learn classifier."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import validation
from sklearn.utils.multiclass import check_classification_targets

from tuplestat._data._columns import as_column
from tuplestat._data._prepare import in_rows_order, prepare_study
from tuplestat._data._response import read_response
from tuplestat._data._study import Study
from tuplestat.mdr._estimator import RuleEstimator
from tuplestat.mdr._inference._fit import Fit, Floats

_BELOW_HALF = 0.5 - 1e-12  # ties are low risk, whichever column holds the cases


class MDRClassifier(ClassifierMixin, RuleEstimator):  # type: ignore[misc]
    """Searches for the best set of factors in ``fit``, and predicts by that set's rule.

    A subject with a missing call, a new level or a cell that was empty in training is predicted
    to be a control. Every method takes a ``Study`` for ``X``, and then no ``y``. Where a study is
    fitted or predicted, factors are matched by name.

    Parameters
    ----------
    order : int or sequence of int
        With several orders, the smallest set that cannot be told from the best is used.
    top, folds, epsilon, rank_by, penalty, include, missing, bins, workers
        As in `search`. With fewer cases or controls than ``folds``, there is one fold for each.
    case : optional
        The label of the cases. If the labels do not make it plain, it is the greater one.
    random_state : int, RandomState, Generator or None
        Seeds the folds. As in scikit-learn, None is NumPy's global random state.

    Attributes
    ----------
    factors_ : tuple
        The chosen set.
    result_ : SearchResult
        The search, with its intervals. It holds no subjects.
    classes_, case_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> import numpy as np
    >>> from tuplestat import mdr
    >>> X = np.random.default_rng(0).integers(0, 3, (400, 6))
    >>> y = (X[:, 1] + X[:, 4]) % 2
    >>> model = mdr.MDRClassifier(order=2).fit(X[:300], y[:300])
    >>> model.factors_, model.score(X[300:], y[300:])
    ((1, 4), 1.0)
    """

    _feature, _fallback = "mdr_high_risk", "all are called controls"

    def __init__(
        self,
        order: int | Sequence[int] = 2,
        *,
        top: int = 100,
        folds: int = 10,
        epsilon: float | str = "auto",
        rank_by: str = "cv",
        penalty: tuple[float, float] | None = None,
        include: Sequence[Any] | None = None,
        case: Any = None,
        missing: Any = None,
        bins: int | Mapping[Any, int] | None = None,
        random_state: Any = 0,
        workers: int = -1,
    ) -> None:
        self.order = order
        self.top = top
        self.folds = folds
        self.epsilon = epsilon
        self.rank_by = rank_by
        self.penalty = penalty
        self.include = include
        self.case = case
        self.missing = missing
        self.bins = bins
        self.random_state = random_state
        self.workers = workers

    def fit(self, X: Any, y: Any = None, *, strata: Any = None, groups: Any = None) -> Self:
        """Search ``X``. ``strata`` and ``groups`` are as in `search`."""
        options = {"missing": self.missing, "bins": self.bins, "strata": strata, "groups": groups}
        if isinstance(X, Study):
            if X.trait is not None:
                raise ValueError("This study has a quantitative trait. Use MDRRegressor.")
            study = prepare_study(X, y, include=self.include, case=self.case, **options)
            self._learn_features(study, None)
            self.classes_, places = np.unique([study.control, study.case], return_inverse=True)
            self._case_index = int(places[1])
        else:
            X, y = self._learn_features(X, y)
            self._learn_classes(y)
            study = prepare_study(X, y, case=self.classes_[self._case_index], **options)
        self.case_ = self.classes_[self._case_index]
        found = self._search(X, study, min(study.n_cases, study.n_controls), penalty=self.penalty)
        assert found.listing is not None
        self._risks = _cell_risks(found.listing.fit(np.array([found._leading_row])))
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The case label for subjects in high-risk cells, and the control label for the rest."""
        high = self._risk(X) > 0.5
        return self.classes_[np.where(high, self._case_index, 1 - self._case_index)]

    def predict_proba(self, X: Any) -> Floats:
        """Each class's share of the subject's cell, with classes weighted as in the rule.

        By default that is the probability in a population with as many cases as controls. Shares
        in small cells are shrunk towards one half.
        """
        risk = self._risk(X)
        return np.column_stack([1 - risk, risk] if self._case_index else [risk, 1 - risk])

    def transform(self, X: Any) -> NDArray[np.int64]:
        """MDR's constructed attribute, as one column: 1 for high risk and 0 for low."""
        return (self._risk(X) > 0.5).astype(np.int64)[:, None]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of subjects whose class is predicted rightly. A ``Study`` has its own ``y``."""
        if y is None and isinstance(X, Study):
            y = np.array([X.control, X.case])[X.is_case.astype(np.intp)]
        y, weights = in_rows_order(y, "y", X), in_rows_order(sample_weight, "sample_weight", X)
        return float(super().score(X, y, weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _learn_classes(self, y: Any) -> None:
        labels = validation.column_or_1d(y)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(self.classes_) != 2:
            raise ValueError(
                f"Only binary classification is supported, but y has {len(self.classes_)} "
                f"class{'' if len(self.classes_) == 1 else 'es'}."
            )
        self._case_index = self._find_case()

    def _find_case(self) -> int:
        classes = as_column(self.classes_, "y")
        try:
            return int(
                read_response(classes, None, self.case, (), quantitative=False).is_case.argmax()
            )
        except ValueError:
            if self.case is not None:
                raise
            return 1

    def _risk(self, X: Any) -> Floats:
        validation.check_is_fitted(self)
        return self._look_up(X, self._risks, _BELOW_HALF)


def _cell_risks(fit: Fit) -> Floats:
    weighted = (fit.cell_shares * fit.costs[:, None])[0]
    padded = weighted + fit.costs.sum() / (2 * fit.n[0])  # half an average subject
    risks = padded[:, 1] / padded.sum(1)
    return np.where(fit.high[0], np.maximum(risks, 1 - _BELOW_HALF), np.minimum(risks, _BELOW_HALF))

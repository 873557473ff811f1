"""MDR of a quantitative trait as a scikit-learn regressor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.utils import validation

from tuplestat._data._prepare import in_rows_order, prepare_study
from tuplestat._data._study import Study
from tuplestat.mdr._estimator import RuleEstimator
from tuplestat.mdr._inference._fit import Floats, Mask
from tuplestat.mdr._rules import FEWEST_FOR_MEAN


class MDRRegressor(RegressorMixin, RuleEstimator):  # type: ignore[misc]
    """Searches for the best set of factors in ``fit``, and predicts the mean of a subject's cell.

    A cell that had one or two subjects in training gets the mean of the larger cells on its side,
    high or low. A missing call, a new level or an empty cell gets the mean of all larger cells. As
    in `MDRClassifier`, every method takes a ``Study``.

    Parameters
    ----------
    order, top, folds, epsilon, rank_by, include, missing, bins, random_state, workers
        As in `MDRClassifier`.

    Attributes
    ----------
    factors_ : tuple
        The chosen set.
    result_ : SearchResult
        The search, with its intervals. It holds no subjects.
    n_features_in_, feature_names_in_

    Examples
    --------
    >>> import numpy as np
    >>> from tuplestat import mdr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.integers(0, 3, (400, 6))
    >>> y = (X[:, 1] + X[:, 4]) % 2 + rng.normal(0, 0.1, 400)
    >>> model = mdr.MDRRegressor(order=2).fit(X[:300], y[:300])
    >>> model.factors_, model.score(X[300:], y[300:]) > 0.9
    ((1, 4), True)
    """

    _feature, _fallback = "mdr_high", "all get the same prediction"

    def __init__(
        self,
        order: int | Sequence[int] = 2,
        *,
        top: int = 100,
        folds: int = 10,
        epsilon: float | str = "auto",
        rank_by: str = "cv",
        include: Sequence[Any] | None = None,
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
        self.include = include
        self.missing = missing
        self.bins = bins
        self.random_state = random_state
        self.workers = workers

    def fit(self, X: Any, y: Any = None, *, strata: Any = None, groups: Any = None) -> Self:
        """Search ``X``. ``strata`` and ``groups`` are as in `search`."""
        options = {"missing": self.missing, "bins": self.bins, "strata": strata, "groups": groups}
        if isinstance(X, Study):
            if X.trait is None:
                raise ValueError("This study has cases and controls. Use MDRClassifier.")
            study = prepare_study(X, y, include=self.include, **options)
            self._learn_features(study, None)
        else:
            X, y = self._learn_features(X, y)
            if len(y) < 2:
                raise ValueError(f"A search needs more than {len(y)} sample.")
            study = prepare_study(X, y, quantitative=True, **options)
        found = self._search(X, study, study.n_subjects)
        rule = found._rules_with(found._leading_row, None).columns(found._leading_row)
        sizes, means, high = rule["subjects"], np.nan_to_num(rule["mean"]), rule["level"] == "high"
        shown = sizes >= FEWEST_FOR_MEAN

        def mean_of(cells: Mask, otherwise: float) -> float:
            """Of the larger cells alone, so that no subject's value can be had by subtraction."""
            weights = sizes * (cells & shown)
            return float(np.average(means, weights=weights)) if weights.any() else otherwise

        self._mean = mean_of(shown, float(np.average(means, weights=sizes)))
        by_side = np.where(high, mean_of(high, self._mean), mean_of(~high, self._mean))
        self._means = np.where(shown, means, np.where(sizes > 0, by_side, self._mean))
        self._high = high.astype(float)
        return self

    def predict(self, X: Any) -> Floats:
        """The mean of the trait in each subject's cell."""
        validation.check_is_fitted(self)
        return self._look_up(X, self._means, self._mean)

    def transform(self, X: Any) -> NDArray[np.int64]:
        """MDR's constructed attribute, as one column: 1 for a high cell and 0 for any other."""
        return self._look_up(X, self._high, 0).astype(np.int64)[:, None]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R². A ``Study`` has its own ``y``."""
        if y is None and isinstance(X, Study):
            y = X.trait
        y, weights = in_rows_order(y, "y", X), in_rows_order(sample_weight, "sample_weight", X)
        return float(super().score(X, y, weights))

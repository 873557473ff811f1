"""MDR as a scikit-learn estimator."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._checks import check_integer
from tuplestat._core._extras import import_extra
from tuplestat._data._columns import as_column
from tuplestat._data._prepare import prepare_study
from tuplestat._data._recode import encode
from tuplestat._data._response import read_response
from tuplestat._data._study import Study
from tuplestat.mdr._api import search
from tuplestat.mdr._inference._fit import Fit, Floats

import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin  # noqa: E402
from sklearn.utils import validation  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402

_BELOW_HALF = 0.5 - 1e-12  # ties are low risk, whichever column holds the cases
_ROWS_TO_SUSPECT = 20


class MDRClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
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

    _fitted_on_study = False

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
        rng = _rng_of(self.random_state)
        options = {"missing": self.missing, "bins": self.bins, "strata": strata, "groups": groups}
        self._fitted_on_study = isinstance(X, Study)
        if self._fitted_on_study:
            study = prepare_study(X, y, include=self.include, case=self.case, **options)
            if study.trait is not None:
                raise ValueError(
                    "MDRClassifier needs cases and controls, not a quantitative trait."
                )
            self._learn_study(study)
        else:
            X, y = self._learn_arrays(X, y)
            study = prepare_study(X, y, case=self.classes_[self._case_index], **options)
        self.case_ = self.classes_[self._case_index]
        folds = self.folds
        if isinstance(folds, Integral) and folds > (fewest := min(study.n_cases, study.n_controls)):
            folds = max(fewest, 2)
        found = search(
            study,
            order=self.order,
            top=self.top,
            folds=folds,
            epsilon=self.epsilon,
            rank_by=self.rank_by,
            penalty=self.penalty,
            include=self.include,
            rng=rng,
            workers=self.workers,
            progress=False,
        )
        row = found._leading_row
        self.result_ = replace(found, design=None, listing=None)
        self.factors_ = found.sets[row]
        self._columns = [*map(_names(study if self._fitted_on_study else X).index, self.factors_)]
        self._fitted_on_frame = hasattr(X, "columns")
        self._levels = found._rules.levels(row)
        self._edges = [study.bin_edges.get(name) for name in self.factors_]
        assert found.listing is not None
        self._risks = _cell_risks(found.listing.fit(np.array([row])))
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
        return float(super().score(X, y, sample_weight))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The name of the column that ``transform`` gives."""
        validation.check_is_fitted(self)
        known = getattr(self, "feature_names_in_", None)
        if input_features is not None:
            if known is not None and not np.array_equal(known, input_features):
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(input_features) != self.n_features_in_:
                raise ValueError(
                    f"input_features should have length equal to {self.n_features_in_}."
                )
        return np.array(["mdr_high_risk"], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_class = False
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _learn_study(self, study: Study) -> None:
        self.classes_, places = np.unique([study.control, study.case], return_inverse=True)
        self._case_index = int(places[1])
        self.n_features_in_ = len(study.names)
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in study.names):
            self.feature_names_in_ = np.array(study.names, dtype=object)

    def _learn_arrays(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Notes the features and the classes, and gives ``X`` and ``y`` as checked."""
        if y is None:
            raise ValueError("MDRClassifier requires y to be passed, but the target y is None.")
        X = self._checked(X, reset=True)
        if isinstance(self.order, Integral) and self.order > X.shape[1]:
            raise ValueError(f"order={self.order} is too high for X with {X.shape[1]} feature(s).")
        labels = validation.column_or_1d(y, warn=True)
        validation.assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(self.classes_) != 2:
            raise ValueError(
                f"Only binary classification is supported, but y has {len(self.classes_)} "
                f"class{'' if len(self.classes_) == 1 else 'es'}."
            )
        self._case_index = self._find_case()
        return X, y if hasattr(y, "iloc") else labels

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

    def _checked(self, X: Any, *, reset: bool) -> Any:
        """Frames and masked arrays pass as they are, since converting them would lose meaning."""
        if not hasattr(X, "columns") and not np.ma.isMaskedArray(X):
            if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
                X = np.asarray(X, dtype=object)
            X = validation.check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        return validation.validate_data(self, X, reset=reset, skip_check_array=True)

    def _chosen(self, X: Any) -> tuple[Any, list[Any]]:
        """Data that hold the chosen factors, and the names that these have there."""
        if isinstance(X, Study) or self._fitted_on_study:
            return X, list(self.factors_)
        X = self._checked(X, reset=False)
        chosen = getattr(X, "iloc", X)[:, self._columns]
        names = _names(chosen)
        # scikit-learn checks the names only if they are all strings.
        if self._fitted_on_frame and hasattr(X, "columns") and tuple(names) != self.factors_:
            raise ValueError(
                f"X has the columns {tuple(names)} where fit had {self.factors_}. Pass the columns "
                "in the same order."
            )
        return chosen, names

    def _risk(self, X: Any) -> Floats:
        validation.check_is_fitted(self)
        chosen, names = self._chosen(X)
        edges = {name: e for name, e in zip(names, self._edges, strict=True) if e is not None}
        codes = encode(chosen, names, self._levels, bin_edges=edges, missing=self.missing)
        if codes.shape[1] >= _ROWS_TO_SUSPECT and not codes.any(1).all():
            place = int(codes.any(1).argmin())
            warnings.warn(
                f"No subject has any of the levels {self._levels[place]} that fit saw in "
                f"{self.factors_[place]!r}, so all are called controls. Is it coded differently?",
                stacklevel=3,
            )
        shape = [len(levels) for levels in self._levels]
        cells = np.ravel_multi_index(tuple(np.maximum(codes, 1) - 1), shape)
        return np.where(codes.all(0), self._risks[cells], _BELOW_HALF)


def _rng_of(random_state: Any) -> int | np.random.Generator:
    """Before NumPy 2.2, ``default_rng`` takes no ``RandomState``."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    if isinstance(random_state, Integral):
        return check_integer("random_state", random_state, low=0)
    try:
        return int(validation.check_random_state(random_state).randint(2**31 - 1))
    except ValueError:
        raise ValueError(
            "random_state must be None, a whole number, or a RandomState or Generator of "
            f"numpy.random, not {random_state!r}."
        ) from None


def _names(X: Any) -> list[Any]:
    if isinstance(X, Study):
        return list(X.names)
    return list(getattr(X, "columns", range(X.shape[1])))


def _cell_risks(fit: Fit) -> Floats:
    weighted = (fit.cell_shares * fit.costs[:, None])[0]
    padded = weighted + fit.costs.sum() / (2 * fit.n[0])  # half an average subject
    risks = padded[:, 1] / padded.sum(1)
    return np.where(fit.high[0], np.maximum(risks, 1 - _BELOW_HALF), np.minimum(risks, _BELOW_HALF))

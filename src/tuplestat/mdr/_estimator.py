"""What the two estimators for scikit-learn share: the search, and finding each subject's cell."""

from __future__ import annotations

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import validation

from tuplestat._core._checks import check_integer
from tuplestat._data._recode import encode
from tuplestat._data._study import Study
from tuplestat.mdr._api import search
from tuplestat.mdr._inference._fit import Floats
from tuplestat.mdr._result import SearchResult

_ROWS_TO_SUSPECT = 20


class RuleEstimator(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    _fitted_on_study = False
    _feature: str  # the name of what `transform` gives
    _fallback: str  # in words, what is predicted where the rule does not apply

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
        return np.array([self._feature], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _learn_features(self, X: Any, y: Any) -> tuple[Any, Any]:
        """Notes the features, and gives ``X`` and ``y`` as checked."""
        self._fitted_on_study = isinstance(X, Study)
        if self._fitted_on_study:
            self.n_features_in_ = len(X.names)
            self.__dict__.pop("feature_names_in_", None)
            if all(isinstance(name, str) for name in X.names):
                self.feature_names_in_ = np.array(X.names, dtype=object)
            return X, y
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        X = self._checked(X, reset=True)
        if isinstance(self.order, Integral) and self.order > X.shape[1]:
            raise ValueError(f"order={self.order} is too high for X with {X.shape[1]} feature(s).")
        values = validation.column_or_1d(y, warn=True)
        validation.assert_all_finite(values, input_name="y")
        return X, y if hasattr(y, "iloc") else values

    def _search(self, X: Any, study: Study, most_folds: int, **options: Any) -> SearchResult:
        """Chooses the set. What is returned holds the subjects, and must not be kept."""
        folds = self.folds
        if isinstance(folds, Integral) and int(folds) > most_folds:
            folds = max(most_folds, 2)
        found = search(
            study,
            order=self.order,
            top=self.top,
            folds=folds,
            epsilon=self.epsilon,
            rank_by=self.rank_by,
            include=self.include,
            rng=_rng_of(self.random_state),
            workers=self.workers,
            progress=False,
            **options,
        )
        self.result_ = replace(found, design=None, listing=None)
        self.factors_ = found.leading
        self._columns = [*map(_names(study if self._fitted_on_study else X).index, self.factors_)]
        self._fitted_on_frame = hasattr(X, "columns")
        self._levels = found._rules.levels(found._leading_row)
        self._edges = [study.bin_edges.get(name) for name in self.factors_]
        return found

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

    def _look_up(self, X: Any, by_cell: Floats, otherwise: float) -> Floats:
        chosen, names = self._chosen(X)
        edges = {name: e for name, e in zip(names, self._edges, strict=True) if e is not None}
        codes = encode(chosen, names, self._levels, bin_edges=edges, missing=self.missing)
        if codes.shape[1] >= _ROWS_TO_SUSPECT and not codes.any(1).all():
            place = int(codes.any(1).argmin())
            warnings.warn(
                f"No subject has any of the levels {self._levels[place]} that fit saw in "
                f"{self.factors_[place]!r}, so {self._fallback}. Is it coded differently?",
                stacklevel=4,
            )
        shape = [len(levels) for levels in self._levels]
        cells = np.ravel_multi_index(tuple(np.maximum(codes, 1) - 1), shape)
        return np.where(codes.all(0), by_cell[cells], otherwise)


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

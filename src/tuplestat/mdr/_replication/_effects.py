"""What a rule does in the cohort, in the few numbers from which its limits follow at any level.

Cases are compared with controls within *layers*: the strata, or under covariates the bands of like
risk, as in a search. Variances count *units*: subjects, or groups, or small strata.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat.mdr._inference._count_profile import wilson_gaps
from tuplestat.mdr._inference._fit import Floats, Mask, ratio
from tuplestat.mdr._inference._profile import critical_value
from tuplestat.mdr._replication._alleles import Unmatched
from tuplestat.mdr._rules import FEWEST_FOR_MEAN
from tuplestat.mdr._scoring._adjusted import Adjusted
from tuplestat.mdr._significance import NullModel

_SMALL_LAYER = 10  # subjects on average; such layers would hide variance in their own means

Integers = NDArray[np.integer]
Effects = Mapping[str, NDArray[np.float64]]

NO_CONTRAST = "its rule calls all subjects that can be compared high, or all low"


@dataclass(frozen=True, eq=False)
class Layers:
    adjusted: Adjusted

    @cached_property
    def codes(self) -> Integers:
        study = self.adjusted.study
        if self.adjusted.covariates is not None:
            return self.adjusted.bands
        return np.zeros(study.n_subjects, np.int32) if study.strata is None else study.strata

    @cached_property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    @cached_property
    def matched_sets(self) -> Integers | None:
        strata = self.adjusted.study.strata
        if strata is None or strata.max() + 1 < max(len(strata) / _SMALL_LAYER, _SMALL_LAYER):
            return None
        return strata

    @cached_property
    def units(self) -> Integers | None:
        """None if each subject is one."""
        groups, matched = self.adjusted.study.groups, self.matched_sets
        if groups is None or matched is None:
            return matched if groups is None else groups
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        n = len(groups)
        ties = coo_array((np.ones(n), (groups, n + matched)), shape=(2 * n, 2 * n))
        return connected_components(ties, directed=False)[1][groups]

    def table(self, high: Mask, called: Mask) -> Integers:
        """By (layer, low or high, class). A layer that lacks a class is emptied."""
        keys = 4 * self.codes + 2 * high + self.adjusted.study.is_case
        table = np.bincount(keys[called], minlength=4 * self.count).reshape(-1, 2, 2)
        return table * table.sum(axis=1).all(axis=1)[:, None, None]


def clustered(influence: Floats, weights: Floats, units: Integers) -> tuple[float, float]:
    """The variance of a sum, and its degrees of freedom, which unequal units lower."""
    shares = np.bincount(units, weights) / weights.sum()
    if shares.max() > 1 - 1e-9:
        raise Unmatched("all subjects that can be compared are in one group")
    variance = (np.square(np.bincount(units, influence)) / (1 - shares)).sum()
    return float(variance), max(1 / np.square(shares).sum() - 1, 1)


def binary_effects(layers: Layers, high: Mask, called: Mask) -> dict[str, Any]:
    table = layers.table(high, called)
    (d, c), (b, a) = table.transpose(1, 2, 0).astype(float)  # a and b are high, a and c are cases
    cases, controls = a + c, b + d
    share = ratio(1.0, cases + controls)
    agree, disagree = a * d * share, b * c * share
    if not (agree + disagree).any():
        raise Unmatched(NO_CONTRAST)
    weights = cases * controls * share
    weights /= weights.sum()
    rates = np.array([weights @ ratio(a, cases), weights @ ratio(b, controls)])
    sizes = 1 / np.array([weights @ ratio(weights, cases), weights @ ratio(weights, controls)])
    # Sato's variance of agree - odds ratio x disagree, over the odds ratio.
    spread = (share * ((a + d + 1) * disagree + (b + c + 1) * agree)).sum()
    df = odds_df = np.inf
    if layers.count > 1 or layers.units is not None:
        codes, is_case = layers.codes, layers.adjusted.study.is_case
        centred = (is_case - (cases * share)[codes]) * (called & (share > 0)[codes])
        left = high - ((a + b) * share)[codes] - (rates[0] - rates[1]) * centred
        influence = centred * left / (centred @ centred)
        lost = np.where(cases + controls > 2, 1 - 2 * share, 0.5)[codes]  # to the layer's means
        variance = float(np.square(influence) @ (1 / lost))
        # Two subjects' worth a class steadies a ratio of variances where few are high.
        steady = 2 * float(np.square(1 / sizes).sum())
        if layers.units is not None:
            alone = variance
            variance, df = clustered(influence, np.square(centred), layers.units)
            if layers.matched_sets is not None and layers.adjusted.covariates is None:
                alone = clustered(influence, np.square(centred), layers.matched_sets)[0]
            if layers.adjusted.study.groups is not None:
                spread, odds_df = spread * (variance + steady) / (alone + steady), df
        sizes *= (float(rates * (1 - rates) @ (1 / sizes)) + steady) / (variance + steady)
    return {
        "high_risk_cases": a.sum(),
        "high_risk_controls": b.sum(),
        "low_risk_cases": c.sum(),
        "low_risk_controls": d.sum(),
        "n_subjects": table.sum(),
        "sensitivity": min(rates[0], 1),
        "specificity": max(1 - rates[1], 0),
        "case_size": sizes[0],
        "control_size": sizes[1],
        "df": df,
        "agree": agree.sum(),
        "disagree": disagree.sum(),
        "odds_spread": spread,
        "odds_df": odds_df,
    }


def trait_effects(layers: Layers, high: Mask, called: Mask) -> dict[str, Any]:
    """Least squares on the rule, beside the covariates and strata, with a robust variance."""
    high, model = high[called], _model_of(layers.adjusted, called)
    n, n_high = len(high), np.count_nonzero(high)
    contrast = model.unexplained(high)
    if (size := contrast @ contrast) < 1e-9:
        raise Unmatched(NO_CONTRAST)
    if min(n_high, n - n_high) < FEWEST_FOR_MEAN:
        raise Unmatched(f"its rule calls fewer than {FEWEST_FOR_MEAN} subjects high, or low")
    difference, weights = contrast @ model.residuals / size, np.square(contrast)
    influence = contrast * (model.residuals - difference * contrast) / size
    if layers.units is None:
        terms = influence / np.sqrt(np.maximum(1 - model.leverage - weights / size, 1e-9))
        variance, df = float(terms @ terms), max(size**2 / (weights @ weights) - 1, 1)
    else:
        terms = np.bincount(layers.units[called], influence).astype(float)
        variance, df = clustered(influence, weights, layers.units[called])
        n_left, covariates = max(n - model.n_parameters, 1), layers.adjusted.covariates
        variance *= 1 + (0 if covariates is None else covariates.shape[1]) / n_left
    terms = terms / (np.abs(terms).max() or 1)
    return {
        "high_subjects": n_high,
        "low_subjects": n - n_high,
        "n_subjects": n,
        "mean_difference": difference,
        "standard_error": np.sqrt(variance),
        "skewness": (terms**3).sum() / max(float(terms @ terms), 1) ** 1.5,
        "df": df,
    }


def _model_of(adjusted: Adjusted, called: Mask) -> NullModel:
    if called.all():
        return adjusted.model
    given = adjusted.study.trait, adjusted.covariates, adjusted.study.strata
    try:
        return NullModel.fit(*(None if x is None else x[called] for x in given))  # type: ignore[arg-type]
    except ValueError:
        raise Unmatched("the trait does not vary among the subjects with all its calls") from None


def difference_limits(effects: Effects, alpha: float) -> tuple[Floats, Floats]:
    """Student's, with Edgeworth's term for skewness added on the long side only."""
    t = critical_value(alpha, effects["df"])
    term = effects["skewness"] * (2 * t * t + 1) / 6
    difference, error = effects["mean_difference"], effects["standard_error"]
    low, high = t + np.maximum(-term, 0), t + np.maximum(term, 0)
    return difference - low * error, difference + high * error


def accuracy(effects: Effects) -> Floats:
    return (effects["sensitivity"] + effects["specificity"]) / 2


def accuracy_limits(effects: Effects, alpha: float) -> tuple[Floats, Floats]:
    """Newcombe's, from Wilson's limits of the two rates."""
    rates = np.column_stack([effects["sensitivity"], effects["specificity"]])
    sizes = np.column_stack([effects["case_size"], effects["control_size"]])
    z = critical_value(alpha, effects["df"])
    below, above = (np.hypot(*wilson_gaps(rates, sizes, side * z).T) / 2 for side in (-1, 1))
    return np.maximum(accuracy(effects) - below, 0), np.minimum(accuracy(effects) + above, 1)


def odds_ratio(effects: Effects) -> Floats:
    """Mantel and Haenszel's."""
    with np.errstate(divide="ignore"):
        return effects["agree"] / effects["disagree"]


def odds_ratio_limits(effects: Effects, alpha: float) -> tuple[Floats, Floats]:
    """Sato's: the roots of (agree - x disagree)^2 = z^2 x spread. An empty cell does no harm."""
    agree, disagree = effects["agree"], effects["disagree"]
    margin = critical_value(alpha, effects["odds_df"]) ** 2 * effects["odds_spread"]
    far = 2 * agree * disagree + margin + np.sqrt(margin * (4 * agree * disagree + margin))
    with np.errstate(divide="ignore"):
        return 2 * agree**2 / far, far / (2 * disagree**2)

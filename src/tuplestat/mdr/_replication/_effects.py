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
from tuplestat.mdr._significance._fits import fit_logistic
from tuplestat.mdr._significance._sample import centred, whitened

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
    counted = agree.sum(), disagree.sum(), spread
    if layers.matched_sets is not None and layers.adjusted.covariates is not None:
        counted = _as_discordant_pairs(layers.adjusted.model, high, called)
    df, odds_df, inflation = np.inf, np.inf, 1.0
    if layers.count > 1 or layers.units is not None:
        codes, is_case = layers.codes, layers.adjusted.study.is_case
        surplus = (is_case - (cases * share)[codes]) * (called & (share > 0)[codes])
        left = high - ((a + b) * share)[codes] - (rates[0] - rates[1]) * surplus
        influence = surplus * left / (surplus @ surplus)
        lost = np.where(cases + controls > 2, 1 - 2 * share, 0.5)[codes]  # to the layer's means
        variance = float(np.square(influence) @ (1 / lost))
        # Two subjects' worth a class steadies a ratio of variances where few are high.
        steady = 2 * float(np.square(1 / sizes).sum())
        if layers.units is not None:
            alone = variance
            variance, df = clustered(influence, np.square(surplus), layers.units)
            if layers.matched_sets is not None:
                alone = clustered(influence, np.square(surplus), layers.matched_sets)[0]
            if layers.adjusted.study.groups is not None:
                inflation, odds_df = (variance + steady) / (alone + steady), df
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
        "agree": counted[0],
        "disagree": counted[1],
        "odds_spread": counted[2] * inflation,
        "odds_df": odds_df,
    }


def _as_discordant_pairs(model: NullModel, high: Mask, called: Mask) -> tuple[float, float, float]:
    """The two counts that have the odds ratio of conditional logistic regression and its
    information, and their sum. Bands of risk would part the matched sets, and lower that ratio."""
    if (sample := model.sample) is None:
        raise Unmatched(NO_CONTRAST)
    cells = np.where(called, high, -1).astype(np.int32)[None, sample.subjects]
    designs = [np.zeros((2, 1), np.int32), np.array([[0], [1]], np.int32)]
    deviance, rank, *_, fits = fit_logistic(sample, cells, designs, True)
    if rank[0, 1] == rank[0, 0]:
        raise Unmatched(NO_CONTRAST)
    if np.isnan(deviance).any():
        raise Unmatched("its rule and the covariates separate the cases from the controls")
    (risks, _, predictor), starts = fits[:, 1, 0], sample.starts
    weights = np.maximum(risks * (1 - risks), 0)
    total, squares = (np.add.reduceat(x, starts[:-1]) for x in (weights, np.square(weights)))
    # Hajek's approximation to the information in a stratum, which is exact for a pair.
    kept = np.where(sample.conditioned, 1 - ratio(squares, np.square(total)), 1)
    weights = ratio(weights, np.repeat(kept, np.diff(starts)))
    basis = whitened(np.ascontiguousarray(sample.covariates.T), starts, weights, weights)
    contrast = centred(cells[0].astype(float), starts, weights)
    contrast -= (basis @ (weights * contrast)) @ basis
    information = float(weights @ np.square(contrast))
    if not information > 0:
        raise Unmatched("its rule and the covariates separate the cases from the controls")
    odds = np.exp(np.clip((weights * contrast) @ predictor / information, -50, 50))
    agree, disagree = information * (1 + odds), information * (1 + 1 / odds)
    return agree, disagree, agree + disagree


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
    # A small side that has missed the long tail by chance does not show it, but the rest do.
    pooled = _skew(contrast) * _skew(model.residuals - difference * contrast) * np.sqrt(n)
    return {
        "high_subjects": n_high,
        "low_subjects": n - n_high,
        "n_subjects": n,
        "mean_difference": difference,
        "standard_error": np.sqrt(variance),
        "skew_below": max(-_skew(terms), -pooled, 0),
        "skew_above": max(_skew(terms), pooled, 0),
        "df": df,
    }


def _skew(terms: Floats) -> float:
    """Of the sum of independent terms like these."""
    terms = terms / (np.abs(terms).max() or 1)
    return float((terms**3).sum()) / max(float(terms @ terms), 1) ** 1.5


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
    difference, error = effects["mean_difference"], effects["standard_error"]
    low, high = (t + effects[side] * (2 * t * t + 1) / 6 for side in ("skew_below", "skew_above"))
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

"""Calibrated intervals that need only a set's own count table.

The target is the error of the best rule on the set. The whole-sample error R lies below it by the
optimism of fitting, which is large where cells are nearly tied, so upper limits start from R + B.
A search flatters its winners, so upper limits also allow for ``n_searched`` looks.
"""

from __future__ import annotations

import numpy as np

from tuplestat.mdr._inference._fit import Fit, Floats, Mask, ratio


def critical_value(alpha: float | Floats, df: Floats) -> Floats:
    """The two-sided critical value of Student's t, which is the normal's at infinite ``df``."""
    if np.isinf(df).all():
        from statistics import NormalDist

        rates, places = np.unique(alpha, return_inverse=True)
        values = np.array([-NormalDist().inv_cdf(rate / 2) for rate in rates.tolist()])
        return values[places].reshape(np.shape(alpha)) + np.zeros(df.shape)
    from scipy.special import stdtrit

    return np.minimum(np.abs(stdtrit(df, alpha / 2)), 1e12)  # with two groups it would overflow


def _far_critical_value(fit: Fit, alpha: float, n_searched: float) -> Floats:
    # The factor 4 is calibrated, not proved: R + B has a heavier far tail than the normal.
    return critical_value(alpha / (4 * n_searched - 3), fit.df)


def _wilson_gaps(rates: Floats, sizes: Floats, z: Floats) -> Floats:
    """Distances from rates to their upper (z > 0) or lower (z < 0) Wilson limits."""
    z = z[:, None]
    spread = np.sqrt(rates * (1 - rates) / sizes + (z / (2 * sizes)) ** 2)
    return np.abs((rates + z * z / (2 * sizes) + z * spread) / (1 + z * z / sizes) - rates)


def _margin(fit: Fit, z: Floats, baseline: tuple[int, int] = (0, 0)) -> Floats:
    """Sampling margin of R, less the error of the constant rule with ``baseline`` as its rates."""
    gaps = 2 * fit.costs * _wilson_gaps(fit.rates, fit.binomial_sizes(fit.high), z)
    return np.sqrt((gaps**2).sum(-1) + z * z * fit.class_share_variance(fit.rates - baseline))


def greatest_variance(fit: Fit) -> Floats:
    """That of the error of a rule that misjudges half of each class, given the classes' sizes."""
    return (fit.costs**2 / fit.effective_sizes).sum(-1) * fit.inflation


def error_interval(
    fit: Fit, alpha: float, n_searched: float = 1, n_jointly: int = 1
) -> tuple[Floats, Floats]:
    """For a set picked from ``n_searched``, to hold together with ``n_jointly`` - 1 others."""
    z = critical_value(alpha / n_jointly, fit.df)
    # The true rule may differ in a doubtful cell and have more variance; no rule exceeds the cap.
    cap = greatest_variance(fit)
    cap += np.maximum(*(fit.class_share_variance(np.tile(r, (len(z), 1))) for r in np.eye(2)))
    below = np.sqrt(np.minimum(_margin(fit, -z) ** 2 + 2 * z * z * fit.tie_variance, z * z * cap))
    far = _far_critical_value(fit, alpha, max(n_searched, n_jointly))
    low, high = fit.error - below, fit.error + fit.optimism + _margin(fit, far)
    return np.clip(low, 0, fit.worst_error), np.minimum(high, fit.worst_error)


def beats_chance(fit: Fit, alpha: float, n_searched: float) -> Mask:
    """Whether the rule is shown to do better than calling everyone a case, or a control."""
    far = _far_critical_value(fit, alpha, n_searched)
    honest = fit.error + fit.optimism
    all_cases = honest + _margin(fit, far, (1, 0)) < 2 * fit.costs[:, 0]
    all_controls = honest + _margin(fit, far, (0, 1)) < 2 * fit.costs[:, 1]
    return all_cases & all_controls


def accuracy_interval(
    fit: Fit, alpha: float, n_searched: float = 1, n_jointly: int = 1
) -> tuple[Floats, Floats]:
    """For the balanced accuracy of the set's best rule."""
    if fit.penalty is None:
        low, high = error_interval(fit, alpha, n_searched, n_jointly)
        return 1 - high / 4, 1 - low / 4
    # A penalty's best rule does not maximise balanced accuracy, which therefore jumps when a tied
    # cell changes side. So span every rule that the doubtful cells leave open.
    near = critical_value(alpha / n_jointly, fit.df)
    far = _far_critical_value(fit, alpha, max(n_searched, n_jointly))
    helps = fit.cell_shares[..., 1] > fit.cell_shares[..., 0]
    distance = ratio(np.abs(fit.evidence), np.sqrt(fit.cell_variance))

    def limit(z: Floats, doubtful_as: Mask) -> Floats:
        rule = np.where(distance < np.abs(z)[:, None], doubtful_as, fit.high)
        rates = fit.rates_of(rule)
        margin = np.hypot(*_wilson_gaps(rates, fit.binomial_sizes(rule), z).T)
        return np.clip(1 - (rates.sum(-1) + np.sign(z) * margin) / 2, 0, 1)

    return limit(far, ~helps), limit(-near, helps)


def gain_interval(
    fit: Fit, shape: tuple[int, ...], alpha: float, alpha_low: float | Floats
) -> tuple[Floats, Floats]:
    """For the error of the best subset with one factor fewer, less that of the set.

    The gain is the least of one difference a subset. The least lower limit needs no allowance for
    the number of subsets; the least upper limit does. Only the lower limit is flattered by a
    search, and so it has a rate of its own.
    """
    z_low = critical_value(alpha_low, fit.df)
    z_high = critical_value(alpha / len(shape), fit.df)
    own = fit.influence(fit.high)
    low = high = np.full(len(own), fit.worst_error)
    for factor in range(len(shape)):
        subset = fit.subset(set(range(len(shape))) - {factor}, shape)
        slim = subset.high.reshape(-1, *shape[:factor], 1, *shape[factor + 1 :])
        rule = np.broadcast_to(slim, (len(own), *shape)).reshape(fit.high.shape)
        paired = fit.variance_of(fit.influence(rule) - own) * fit.inflation
        ties = 2 * np.maximum(fit.tie_variance, subset.tie_variance)
        spread = np.sqrt(paired + ties + fit.variance_floor)
        gap = subset.error - fit.error
        low = np.minimum(low, gap - fit.optimism - z_low * spread)
        high = np.minimum(high, gap + subset.optimism + z_high * spread)
    return np.maximum(low, 0), high

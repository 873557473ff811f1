"""Inference from count tables and residuals, in NumPy. Nothing here knows how a search runs.

A *listing* is the tables of the listed sets, and a *row* is a set's place in it. A *fit* is the
rule that a table gives on the whole sample. Its error is too low by its *optimism*, which comes
from cells that are nearly *tied* between high and low risk. A subject's *influence value* is what
it adds to the error's deviation. A *limit* is one end of an interval. A set that was picked as the
best of many has had that many *looks*, and its limits must allow for them. A *profile* is the
few numbers a set that its limits need; a result stores that, and never the listing.

    _fit            the rule of a table, its optimism and its influence values
    _listing        fits a listing in batches of one shape
    _profile        what any kind of score must tell of a set
    _count_profile  the profile of tables of cases and controls, and its calibrated limits
    _residual_fit, _residual_profile   the same two for a quantitative trait, from its subjects
    _multiplicity   the error rate that each listed set's limits may spend
    _limits         the limits of all listed sets
    _influence      covariances between sets, and related subjects; these need the subjects
    _missing_calls  whether a set loses more of one class
    _discount       what a permutation test takes off the score of such a set
"""

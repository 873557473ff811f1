"""How one set is scored.

A *set* is some factors, and its *order* is their number. A *cell* is one level of each. A *class*
is the controls or the cases of one stratum, and a *segment* is the part of a class that lies in one
fold. The *design* is a study with its folds and with all else that decides a score. A *criterion*
is what sets are ranked by; a *score* is its value, and higher is better. A *key* is a score as a
whole multiple of 2^-40, so that rounding breaks no ties. The *layout* is the study's bit planes
with the subjects sorted by segment, which lets one pass over a cell's mask count all its segments.

    _criteria       each criterion, declared once
    _folds          deals the subjects into folds
    _adjusted       the null model, with its components and its bands of risk
    _residuals      a weight for each subject, also in whole numbers for the screen
    _design         binds the options to a study
    _sorted_planes  the layout
    _cells          walks a set's cells, as masks over the layout
    _set_scorer     a set's score, in scalar code that is the same on every CPU; its kinds are
                    `_exact` for the errors, `_evidence` and `_residual_score`
    _singles        each factor by itself, and the inflation factor
    _trait_cells    a quantitative trait's sums and means in a set's cells
    _sign_flips     its draws under the null hypothesis
    _tabulate       the scores and count tables of given sets
"""

"""Factors that would predict the response for a reason that is no finding.

A search judges them as it prepares its study, since only then are the strata and covariates known.

    _screen       leaves them out, or refuses those that the user insists on
    _sex          variants on sex chromosomes, which stand in for sex
    _call_rates   factors whose calls fail more often in one class

`_genotyping` has the filters that act only on request, as the study is built. `_exact` is its test.
"""

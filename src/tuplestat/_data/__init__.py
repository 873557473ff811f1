"""From columns to a `Study`. This layer knows no file and no search, and imports only `_core`.

A *column* has one value a subject. Its distinct values, less those that mean missing, are its
*levels*. A *factor* is a column that is searched: each of its *calls* is a *stored code*, 0 for
missing and then one a level, and a *plane* holds one bit of every subject's code. A *wide* column
has too many levels to be a factor until it is cut into bins.

*Covariates* are the columns kept beside the factors. An *exposure* is one that the user names to
be searched, so that it becomes a factor too. A column has a *role* if it is the response, the
*strata* (within which cases are compared with controls) or the *groups* (of related subjects).

A `Table` is all that a source holds, packed, with nothing chosen or checked. A `Request` is what
the user wants of it. `_build.build_study` makes a `Study` of the two, and nothing else makes one.

    _labels, _columns    values to levels; arrays and frames to planes, by `_packing`
    _factors, _table     the planes with their levels; and with names, covariates and IDs
    _catalogue           the names and places of millions of variants, in arrays
    _request             the options, and the columns that have roles
    _build               the steps, in order, which call on:
      _response, _subjects   who is a case, who takes part, who is who, and covariates as numbers
      _binning, _exposures   wide columns, and covariates that become factors
      _quality               doubtful codes; sparse, constant and rare factors
    _chromosomes         what the names of chromosomes and regions mean
    _study               the outcome
    _artefacts           sex chromosomes and uneven call rates, which a search leaves out
    _prepare, _recode    for `mdr`: its ``X`` and ``y`` as a study; new subjects in old levels
"""

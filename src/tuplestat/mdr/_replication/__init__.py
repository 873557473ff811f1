"""Takes the rules of a result to new subjects. Nothing about a rule is fitted again.

The *discovery* is the search that made the rules, and the *cohort* is the new subjects. A *rule*
calls each cell of a set high or low, so it turns the cohort's calls into one yes/no factor. That
factor was fixed before the cohort was seen, and so needs no cross-validation and no allowance for
the search. A discovery's factor is *matched* with one of the cohort's, whose coding may have to be
*mended*. Where that cannot be done safely, its sets are *skipped*, each with its reason.

    _finding       what is taken from the discovery
    _alleles       the two codings of one variant, and how they correspond
    _matching      which of the cohort's factors is meant, and which level is which
    _cohort        the cohort's study, adjusted as the discovery was
    _effects       a rule's accuracy, odds ratio or difference in means, and their limits
    _one_sided     the test of a rule
    _interactions  the test of interaction
    _result        `ReplicationResult`; pickles name this module
    _words         its report
    _replicate     the method that results inherit, which joins all these
"""

from tuplestat.mdr._replication._finding import Finding, strong_factors
from tuplestat.mdr._replication._replicate import Replicable
from tuplestat.mdr._replication._result import ReplicationResult

__all__ = ["Finding", "Replicable", "ReplicationResult", "strong_factors"]

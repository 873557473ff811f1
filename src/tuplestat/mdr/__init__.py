"""Multifactor dimensionality reduction: which sets of factors predict an outcome?"""

from typing import TYPE_CHECKING, Any

from tuplestat._core._extras import import_extra
from tuplestat.mdr._api import discover, evaluate, permutation_test, search
from tuplestat.mdr._comparisons import Comparison, JointTest
from tuplestat.mdr._discovery import DiscoveryResult
from tuplestat.mdr._engine._checkpoint import PartialSearch
from tuplestat.mdr._engine._dry_run import TimeEstimate
from tuplestat.mdr._permutation import PermutationResult
from tuplestat.mdr._replication import ReplicationResult
from tuplestat.mdr._result import SearchResult
from tuplestat.mdr._scale import dry_run, merge, run_shard

if TYPE_CHECKING:
    from tuplestat.mdr._classifier import MDRClassifier as MDRClassifier
    from tuplestat.mdr._regressor import MDRRegressor as MDRRegressor

# Without the estimators, so that a star import does not need scikit-learn.
__all__ = [
    "Comparison",
    "DiscoveryResult",
    "JointTest",
    "PartialSearch",
    "PermutationResult",
    "ReplicationResult",
    "SearchResult",
    "TimeEstimate",
    "discover",
    "dry_run",
    "evaluate",
    "merge",
    "permutation_test",
    "run_shard",
    "search",
]


def __getattr__(name: str) -> Any:
    if name not in ("MDRClassifier", "MDRRegressor"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import_extra("sklearn", "sklearn")
    from tuplestat.mdr import _classifier, _regressor

    return _classifier.MDRClassifier if name == "MDRClassifier" else _regressor.MDRRegressor

"""What sets can be ranked by. The compiled code reads a criterion's fields, never its name."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

KEY_UNIT = 2.0**-40
_SURPRISE_UNIT = 1024.0


class Allowances(NamedTuple):
    """What is added to each test's -log p, before the least is taken."""

    joint: float = inf
    conditional: float = inf
    interaction: float = inf


@dataclass(frozen=True)
class Criterion:
    name: str
    words: str  # as in "ranked by ..."
    validated: bool = False  # the rule is tested on other folds than it was fitted to
    over_subsets: bool = False  # the baseline is the best subset, in place of chance
    by_training_part: bool = False  # one score for each fold's training part
    allowances: Allowances | None = None  # it ranks by tests, in place of errors

    @property
    def favours_many_levels(self) -> bool:
        return not self.validated and self.allowances is None


RANKINGS = {
    criterion.name: criterion
    for criterion in (
        Criterion("cv", "cross-validated error", validated=True),
        Criterion("fit", "whole-sample error"),
        Criterion("gain", "gain over their best subsets", over_subsets=True),
    )
}
TEST_RANKINGS = {
    criterion.name: criterion
    for criterion in (
        # Two main effects pass the conditional test, and the interaction test alone misses
        # thresholds and products. The 4 is rough: 7 does as well.
        Criterion("evidence", "evidence", allowances=Allowances(conditional=0, interaction=4)),
        Criterion("interaction", "the interaction test", allowances=Allowances(interaction=0)),
        Criterion("conditional", "the conditional test", allowances=Allowances(conditional=0)),
        Criterion("joint", "the joint test", allowances=Allowances(joint=0)),
    )
}
CONSISTENCY = Criterion("training", "error in each training part", by_training_part=True)


@dataclass(frozen=True)
class Scoring:
    """A criterion with its terms."""

    criterion: Criterion
    epsilon: float
    pooled: bool
    penalty: tuple[float, float] | None

    @property
    def by_fold(self) -> bool:
        """Whether a bound on the score needs each fold's table."""
        return self.criterion.by_training_part or (self.criterion.validated and not self.pooled)

    @property
    def unit(self) -> float:
        """The compiled code gives scores in this unit, so that none of them is large."""
        return _SURPRISE_UNIT if self.criterion.allowances else max(self.penalty or (1.0,))

    @property
    def relative_penalty(self) -> tuple[float, float]:
        control, case = self.penalty or (1.0, 1.0)
        return control / self.unit, case / self.unit

"""The three tests of each listed set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tuplestat._core._format import stored_as
from tuplestat._core._threads import map_tasks, resolve_workers
from tuplestat._data._factors import Factors
from tuplestat.mdr._significance._designs import (
    MAX_CELLS,
    TESTS,
    Batch,
    Outcome,
    make_batch,
    split,
)
from tuplestat.mdr._significance._likelihood import likelihood_ratio_tests
from tuplestat.mdr._significance._null import NullModel
from tuplestat.mdr._significance._sample import Floats, Integers
from tuplestat.mdr._significance._sandwich import sandwich_tests
from tuplestat.mdr._significance._tails import log_chi2_tail

# Subjects times cells in a batch. A sandwich by subject holds that many numbers, a few times over.
_BATCH_CALLS, _SANDWICH_BATCH_CALLS = 4_000_000, 200_000
_MAX_SANDWICH_WORK = 2e10  # subjects times the square of the cells
_FEW_GROUPS = 50


@stored_as("mdr.SetTests")
@dataclass(frozen=True, eq=False)
class SetTests:
    """By test, arrays in the order of the sets.

    ``statistic`` is uncorrected, and ``log_pvalue`` has every correction. Both are NaN where
    a set has too many cells to fit, or a fit does not converge. With nothing to test, p is 1.
    """

    statistic: dict[str, Floats]
    df: dict[str, Integers]
    log_pvalue: dict[str, Floats]
    method: str


def test_sets(
    model: NullModel,
    factors: Factors,
    sets: Sequence[Sequence[int]],
    *,
    workers: int = 1,  # noqa: PT028
    which: Sequence[str] = TESTS,  # noqa: PT028
) -> SetTests:
    """Tests sets of any orders, given as positions in ``factors``."""
    which, sample, workers = tuple(which), model.sample, resolve_workers(workers)
    if not set(which) <= set(TESTS):
        raise ValueError(f"The tests are {', '.join(TESTS)}, not {which}.")
    if factors.n_subjects != len(model.fitted):
        raise ValueError("The factors and the null model have different numbers of subjects.")
    tests = SetTests(
        {test: np.zeros(len(sets)) for test in which},
        {test: np.zeros(len(sets), np.int64) for test in which},
        {test: np.zeros(len(sets)) for test in which},
        _describe(model),
    )
    if sample is None:
        return tests
    in_order = np.array_equal(sample.subjects, np.arange(factors.n_subjects))
    by_subject = sample.groups is not None or not (model.is_binary or sample.is_table)
    compare = likelihood_ratio_tests if model.is_binary else sandwich_tests

    def run(places: Integers) -> tuple[Integers, dict[str, Outcome]]:
        chosen = np.array([sets[place] for place in places.tolist()], np.int64)
        batch = make_batch(factors, chosen, None if in_order else sample.subjects, which)
        fitted = [test for test in which if _is_feasible(model, batch, test, by_subject)]
        designs = {id(design): design for test in fitted for design in batch.reduced[test]}
        outcomes = compare(sample, batch, list(designs.values())) if designs else []
        by_design = dict(zip(designs, outcomes, strict=True))
        return places, {
            test: _least_significant([by_design[id(design)] for design in batch.reduced[test]])
            for test in fitted
        }

    batches = split(factors, sets, _SANDWICH_BATCH_CALLS if by_subject else _BATCH_CALLS)
    too_large = Outcome(np.array(np.nan), np.array(0), np.array(np.nan))
    for places, outcomes in map_tasks(run, batches, workers):
        for test in which:
            outcome = outcomes.get(test, too_large)
            tests.statistic[test][places] = outcome.statistic
            tests.df[test][places] = outcome.df
            tests.log_pvalue[test][places] = outcome.log_pvalue
    return tests


test_sets.__test__ = False  # type: ignore[attr-defined]  # pytest would collect it by its name


def _is_feasible(model: NullModel, batch: Batch, test: str, by_subject: bool) -> bool:
    sample = model.sample
    assert sample is not None
    if model.is_binary and sample.is_table and not by_subject and test != "interaction":
        return True
    if by_subject and len(sample.y) * batch.n_cells**2 > _MAX_SANDWICH_WORK:
        return False
    widest = max(int(design.max()) + 1 for design in batch.reduced[test])
    return batch.n_cells <= MAX_CELLS and widest <= 2 * MAX_CELLS


def _least_significant(outcomes: list[Outcome]) -> Outcome:
    if len(outcomes) == 1:
        return outcomes[0]
    logs = np.array([outcome.log_pvalue for outcome in outcomes])
    chosen = logs.argmax(axis=0), np.arange(logs.shape[1])
    statistics = np.array([outcome.statistic for outcome in outcomes])
    return Outcome(statistics[chosen], np.array([x.df for x in outcomes])[chosen], logs[chosen])


def _describe(model: NullModel) -> str:
    sample = model.sample
    if sample is None:
        return "no test, since no stratum has both cases and controls"
    n_covariates, n_strata = sample.covariates.shape[1], len(sample.conditioned)
    if not model.is_binary:
        parts = ["robust score test in linear regression"]
    elif sample.conditioned.any():
        parts = ["likelihood-ratio test in conditional logistic regression"]
    else:
        parts = ["likelihood-ratio test in logistic regression"]
    if n_strata > 1:
        parts.append(f"within {n_strata:,} strata")
    if n_covariates:
        parts.append(f"adjusted for {n_covariates:,} covariate{'s' * (n_covariates > 1)}")
    if sample.groups is not None:
        n_groups = int(sample.groups.max()) + 1
        parts.append(f"allowing for {n_groups:,} group{'s' * (n_groups > 1)}")
        if n_groups < _FEW_GROUPS:  # a sandwich statistic cannot exceed the number of its terms
            least = float(np.exp(log_chi2_tail(n_groups, 4)))
            parts.append(f"too few for two SNPs' interaction to reach a p-value below {least:.1g}")
    return ", ".join(parts)

"""Which fold each subject belongs to."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tuplestat._core._checks import check_integer
from tuplestat._core._errors import InputError, Option
from tuplestat._data._study import Study

MAX_FOLDS = 1_000
SPLITS = ("stratified", "consecutive")
_DEALT = Option("split", "stratified")


def assign_folds(
    study: Study, folds: Any, split: str, rng: np.random.Generator
) -> tuple[NDArray[np.int32], int]:
    """Each subject's fold, and the number of folds."""
    if np.ndim(folds) > 0:
        assigned, labels = _from_labels(study, folds)
        remedy: Any = "Give labels that put cases and controls in every fold"
    else:
        count = check_integer("folds", folds, 2, MAX_FOLDS)
        _check_class_sizes(study, count)
        labels = list(range(1, count + 1))
        if split == "consecutive":
            subjects = np.arange(study.n_subjects)
            assigned = np.minimum(subjects // (study.n_subjects // count), count - 1)
            remedy = InputError("The rows may be sorted by status: use {split}", split=_DEALT)
        else:
            assigned = _deal(study, rng) % count
            remedy = "Too few groups have one: use fewer folds"
    _check_both_classes(study, assigned, labels, remedy)
    _check_groups_whole(study, assigned)
    return assigned.astype(np.int32), len(labels)


def _deal(study: Study, rng: np.random.Generator) -> NDArray[np.int64]:
    """Each subject's place in a shuffled deck that is sorted by class, then by stratum."""
    strata = np.zeros(study.n_subjects, np.int32) if study.strata is None else study.strata
    if study.groups is None:
        # NumPy sorts narrow integers by radix.
        narrow = strata.astype(np.min_scalar_type(strata.max()))
        keys: tuple[NDArray[Any], ...] = (narrow, study.is_case)
    else:
        sizes = np.bincount(study.groups)
        cases = np.bincount(study.groups, study.is_case)
        group_strata = np.zeros(len(sizes), np.int32)
        group_strata[study.groups] = strata
        # Mixed groups lie in the middle, so those that hold either class are dealt in one run.
        keys = (cases, sizes, group_strata, np.sign(cases) + (cases == sizes))
    shuffled = rng.permutation(len(keys[0]))
    places = np.empty_like(shuffled)
    places[shuffled[np.lexsort([key[shuffled] for key in keys])]] = np.arange(len(shuffled))
    return places if study.groups is None else places[study.groups]


def _from_labels(study: Study, folds: Any) -> tuple[NDArray[np.int64], list[Any]]:
    import pandas as pd

    given = np.asarray(folds, dtype=None if hasattr(folds, "dtype") else object)
    if given.shape == (study.n_input_rows,):
        given = given[study.rows]
    elif given.shape != (study.n_subjects,):
        raise ValueError(
            f"folds must be a count, or one label for each of the {study.n_input_rows:,} subjects, "
            f"but it has the shape {given.shape}."
        )
    assigned, labels = pd.factorize(given.astype(given.dtype.newbyteorder("=")))
    if assigned.min() < 0:
        row = study.rows[assigned.argmin()]
        raise ValueError(f"folds has no label at position {row}. Every subject needs a fold.")
    if not 2 <= len(labels) <= MAX_FOLDS:
        raise ValueError(f"folds must have 2 to {MAX_FOLDS:,} labels, not {len(labels):,}.")
    return assigned, labels.tolist()


def _check_class_sizes(study: Study, count: int) -> None:
    size, name = min((study.n_cases, "case"), (study.n_controls, "control"))
    if study.trait is not None:
        size, name = study.n_subjects, "subject"
    if size < count:
        fewer = InputError("Use {folds} or fewer", folds=Option("folds", size))
        raise InputError(
            "Too few {name}s for {count} folds: there are {size}, and every fold needs one. "
            "{remedy}.",
            name=name,
            count=count,
            size=size,
            remedy=fewer if size > 1 else "Cross-validation needs two",
        )


def _check_both_classes(
    study: Study, assigned: NDArray[np.int64], labels: list[Any], remedy: Any
) -> None:
    sizes = np.bincount(2 * assigned + study.is_case, minlength=2 * len(labels))
    if study.trait is not None and sizes[::2].min() == 0:
        raise InputError(
            "There are too few groups for {count} folds. Use {folds} or fewer.",
            count=len(labels),
            folds=Option("folds", int(np.count_nonzero(sizes))),
        )
    if study.trait is None and sizes.min() == 0:
        fold, is_case = divmod(int(sizes.argmin()), 2)
        name = "case" if is_case else "control"
        raise InputError(
            "Fold {fold!r} of {count} has no {name}. {remedy}.",
            fold=labels[fold],
            count=len(labels),
            name=name,
            remedy=remedy,
        )


def _check_groups_whole(study: Study, assigned: NDArray[np.int64]) -> None:
    if study.groups is None:
        return
    fold_of_group = np.zeros(study.groups.max() + 1, np.int64)
    fold_of_group[study.groups] = assigned
    apart = np.flatnonzero(fold_of_group[study.groups] != assigned)
    if len(apart):
        raise InputError(
            "The group of the subject at position {row} lies in two folds. With groups, give a "
            "count of folds and leave {split}, or give labels that keep each group together.",
            row=study.rows[apart[0]],
            split=_DEALT,
        )
